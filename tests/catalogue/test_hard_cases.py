"""Small inputs with known answers, and large ones that must stay cheap or be refused."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import cocycle
from cocycle.errors import TooLarge
from cocycle.scheme import Ad, C, I, Ld, Route, Scheme, Softmax, Stage, rn, sn, y
from cocycle.testing import random_features
from cocycle.topology import batch, lift
from tests.catalogue.examples import NAMES, layer_of, lifted

B = C(0, 1)
HYPERGRAPH_LAYERS = [name for name in NAMES if cocycle.catalogue.architecture(name).domain == "hypergraph"]
MANY_HYPEREDGES = [(0,), (0, 1), (1, 2), (0, 2), (0, 1, 2)]
LARGE = 100_000


def column(*values):
    return torch.tensor(values, dtype=torch.float64)[:, None]


def close(found, expected):
    assert_close(found, expected, rtol=0, atol=1e-4)


def times(matrix, K, x):
    layer = Scheme(Stage(Route(matrix, y))).build(x.shape[1])
    return layer(K, {matrix.columns: x})[matrix.rows]


def plain(name):
    """The layer on one channel, with weights 1, biases 0 and no activation."""
    layer = layer_of(name, width=1, sigma="identity").double()
    for key, values in layer.named_parameters():
        values.data.fill_(0 if key.startswith("b_") else 1)
    return layer


def test_means_keep_a_last_empty_hyperedge_and_a_last_isolated_node():
    K = cocycle.hypergraph([(0, 1), (1, 2), ()], nodes=4)
    up = times(rn(B.T), K, column(1, 2, 4, 8))
    close(up, column(1.5, 3, 0))
    close(times(rn(B), K, up), column(1.5, 2.25, 3, 0))


@pytest.mark.parametrize(
    ("cells", "nodes"), [([(0, 1), (1, 2), ()], 4), (MANY_HYPEREDGES, 3), ([(0, 1)], 2)], ids=["empty", "many", "one"]
)
@pytest.mark.parametrize(
    ("name", "options"),
    [*((name, {}) for name in NAMES), ("hypersage", {"p": 0.5}), ("hypersage", {"p": 3.0})],
    ids=str,
)
def test_layer_keeps_every_row_with_finite_gradients(name, options, cells, nodes):
    K, layer = lifted(name, cocycle.hypergraph(cells, nodes=nodes)), layer_of(name, **options)
    h = {r: values.requires_grad_() for r, values in random_features(K, 8).items()}
    outputs = layer(K, h)
    assert [len(outputs[r]) for r in range(K.rank + 1)] == list(K.counts)
    loss = sum(values.square().sum() for values in outputs.values())
    gradients = torch.autograd.grad(loss, [*h.values(), *layer.parameters()], materialize_grads=True)
    assert all(values.isfinite().all() for values in [loss, *gradients])


@pytest.mark.parametrize("name", HYPERGRAPH_LAYERS)
def test_features_of_zero_give_finite_gradients(name):
    K = cocycle.hypergraph([(0, 1), (1, 2), ()], nodes=4)
    h = {r: torch.zeros(count, 8, requires_grad=True) for r, count in enumerate(K.counts)}
    loss = layer_of(name)(K, h)[0].sum()
    assert loss.isfinite() and torch.autograd.grad(loss, h[0])[0].isfinite().all()


def test_hyperedge_weights_count_in_the_product_too():
    K = cocycle.hypergraph([(0, 1), (1, 2)], weights=[1, 3])
    close(plain("hyperconv")(K, {0: column(1, 2, 4)})[0], column(1.5, 2.625, 3))


def test_more_hyperedges_than_nodes():
    close(plain("hyperconv")(cocycle.hypergraph(MANY_HYPEREDGES), {0: column(6, 12, 18)})[0], column(9.75, 12, 13))


def test_softmax_runs_over_the_members_of_a_hyperedge():
    close(plain("hypergat")(cocycle.hypergraph([(0, 1)]), {0: column(0, 1)})[1], column(0.7311))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_softmax_subtracts_each_rows_own_maximum(dtype):
    """The weighted mean of two scores, one apart, is the lower score plus the weight of the higher."""
    K, scores = cocycle.hypergraph([(0, 1), (2, 3)]), column(1000, 1001, -1000, -999).to(dtype)
    close(times(Softmax(B.T, y), K, scores).double() - column(1000, -1000), column(0.73106, 0.73106))


def test_laplacian_of_mixed_sizes_has_no_negative_eigenvalue():
    laplacian = times(I(0) - sn(B) @ sn(B).T, cocycle.hypergraph([(0, 1, 2, 3), (3, 4)]), torch.eye(5).double())
    close(torch.linalg.eigvalsh(laplacian), column(0, 0.375, 1, 1, 1)[:, 0])


def test_each_complex_of_a_batch_has_its_own_scale():
    star = cocycle.simplicial_complex([(0, i) for i in range(1, 51)], rank=2)
    K, x = batch([cocycle.simplicial_complex([(0, 1, 2)]), star]), torch.randn(53, 1).double()
    assert_close(times(Ld(1, scale=True), K, x) * column(*[7] * 3, *[51] * 50), times(Ld(1), K, x))


@pytest.fixture(scope="module")
def hub():
    return lift.cliques(cocycle.graph(np.stack([np.zeros(LARGE, int), np.arange(1, LARGE + 1)], axis=1)))


@pytest.mark.usefixtures("little_memory")
class TestLarge:
    @pytest.mark.parametrize(("matrix", "expected"), [(Ld(1), LARGE + 1), (Ad(1), LARGE - 1)], ids=["Ld", "Ad"])
    def test_products_relay_through_a_hub(self, hub, matrix, expected):
        ones = torch.ones(LARGE, 1).double()
        close(times(matrix, hub, ones), expected * ones)

    @pytest.mark.parametrize("name", ["can", "sat", "mpsn", "san", "sca_cmps", "scn"])
    def test_layers_that_need_the_pairs_at_a_hub_refuse(self, hub, name):
        with pytest.raises(TooLarge, match=r"(9,999,9|10,000,\d)\d\d,\d00.*50,000,000.*max_pairs"):
            layer_of(name, width=4)(hub, random_features(hub, 4))

    @pytest.mark.parametrize(
        "name",
        [
            *("mpsn_linear", "scconv", "bscnet", "snn", "scone", "scnn", "sccnn", "sccn", "cwn", "cccn"),
            *("ccxn_cmps", "ccxn_hcmps", "cellcnn_poly", "cellcnn_updown", "cellcnn_cross"),
        ],
    )
    def test_layers_of_products_run_at_a_hub(self, hub, name):
        assert layer_of(name, width=4)(hub, random_features(hub, 4))[1].isfinite().all()

    def test_hyperconv_averages_a_huge_hyperedge(self):
        x = torch.arange(LARGE).double()[:, None]
        close(plain("hyperconv")(cocycle.hypergraph([range(LARGE)]), {0: x})[0], torch.full_like(x, 49_999.5))

    @pytest.mark.parametrize("name", [name for name in HYPERGRAPH_LAYERS if name != "dhgnn"])
    def test_layers_run_on_a_huge_hyperedge(self, name):
        K = cocycle.hypergraph(np.arange(LARGE)[None])
        assert layer_of(name, width=4)(K, random_features(K, 4))[0].isfinite().all()
