from dataclasses import replace

import networkx as nx
import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import cocycle
from cocycle import gauge, ops
from cocycle.catalogue.gauge import Gauge
from cocycle.errors import InputError
from cocycle.pyg import Backbone
from cocycle.testing import Relabel, assert_batch_independent, assert_equivariant
from tests.gauge.dense import reference

EDGES = [(0, 1), (0, 2), (1, 2), (2, 4), (2, 5), (4, 5), (5, 6)]  # 3 and 7 are isolated
SMALL = Gauge(width=7, frame_rank=3, dropout=0.0, gamma=0.3, tau=0.7)
VARIANTS = [
    {},
    {"scorer": "raw", "residual": False, "reduction": "sum"},
    {"scorer_depth": 2, "scorer_width": 4, "scorer_activation": "gelu", "bias": False},
    {"residual_depth": 2, "residual_width": 5, "activation": "sigmoid", "gated_steps": 0, "depth": 3},
]


def graph(edges=EDGES, nodes=8, channels=4):
    return cocycle.graph(edges, x=torch.randn(nodes, channels)).to(dtype=torch.float64)


def built(options=SMALL):
    model = options.build({0: 4}, {}).double()
    for weights in model.parameters():
        weights.data += 0.2 * torch.randn_like(weights)
    return model


def gradients(model, z, loss):
    return torch.autograd.grad(z.sin().sum() + loss, list(model.parameters()))


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_network_is_the_dense_transcription(variant):
    options, K = replace(SMALL, **variant), graph()
    model = built(options)
    z, Q, loss, errors = reference(model, options, K.features[0], ops.Operator(K.arcs).to_dense())
    (h, own), trace = model.with_loss(K), model.trace(K)
    assert_close((h[0], model(K)[0], trace.states[-1], trace.frames[-1].mT, own), (z, z, z, Q, 0.1 * loss))
    assert_close(trace.errors()[[0, 1, 2, 4, 5, 6]], errors)
    assert trace.errors()[[3, 7]].isnan().all()
    expected = gradients(model, z, 0.1 * loss)
    assert_close(gradients(model, h[0], own), expected)
    with ops.plain_torch():
        h, own = model.with_loss(K)
        assert_close(gradients(model, h[0], own), expected)


def test_parameter_checksum():
    model = cocycle.build("gauge", 64)
    counts = [sum(p.numel() for p in part.parameters()) for part in (model, model.encode, model.layers[1])]
    assert counts == [678_560, 8_576, 334_992]


@pytest.mark.parametrize("edges", [[(0, 1), (1, 2), (2, 3), (0, 3)], []], ids=["cycle", "no edges"])
@pytest.mark.parametrize("x", [torch.ones(5, 4), torch.zeros(5, 4), torch.eye(5, 4)], ids=["equal", "zero", "distinct"])
@pytest.mark.parametrize("options", [{}, {"residual": False, "bias": False}], ids=str)
def test_degenerate_frames(edges, x, options):
    model, K = cocycle.build("gauge", 4, **options).eval(), cocycle.graph(edges, x=x)
    (h, loss), trace = model.with_loss(K), model.trace(K)
    for Q in trace.frames:
        assert_close(Q @ Q.mT, torch.eye(16).expand(5, 16, 16))
    assert all(values.isfinite().all() for values in (loss, *gradients(model, h[0], loss)))
    assert bool(loss > 0) == bool(edges)
    assert not trace.degenerate[0].any()
    assert trace.degenerate[1].tolist() == [bool(options and not edges)] * 4 + [bool(options)]
    exact, exact_loss = model.double().with_loss(K.to(dtype=torch.float64))
    assert_close((h[0], loss), (exact[0].float(), exact_loss.float()), atol=1e-4, rtol=0)


def test_float32_kernels_agree_with_float64_definitions_at_full_size():
    K, model = graph(list(nx.gnm_random_graph(90, 120, seed=0).edges), 90), cocycle.build("gauge", 4, dropout=0.0)
    h, loss = model.with_loss(K.to(dtype=torch.float32))
    fast = [values.double() for values in (h[0], *gradients(model, h[0], loss))]
    with ops.plain_torch():
        h, loss = model.double().with_loss(K)
        for rough, exact in zip(fast, (h[0], *gradients(model, h[0], loss)), strict=True):
            assert (rough - exact).norm() < 1e-3 * exact.norm() + 1e-4


def test_a_starved_head_still_averages_its_senders():
    model, K = built(replace(SMALL, scorer="raw")), graph()
    model.layers[0].frames.scorer.bias.data[0] = 200
    dense = reference(model, replace(SMALL, scorer="raw"), K.features[0], ops.Operator(K.arcs).to_dense())
    assert_close(model(K)[0], dense[0])
    assert model.float()(K.to(dtype=torch.float32))[0].isfinite().all()
    assert not model.trace(K.to(dtype=torch.float32)).degenerate[0].any()


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_symmetries(variant):
    model = built(replace(SMALL, **variant))
    assert_equivariant(model, graph(), under=Relabel())
    assert_batch_independent(model, graph(), graph([], 2), graph([(0, 1)], 3))


def test_loss_is_a_mean_over_the_seeds_that_have_neighbours():
    model, K = built(), graph()
    each = torch.stack([model.with_loss(K, seeds=torch.tensor([i]))[1] for i in range(8)])
    assert each[[3, 7]].tolist() == [0, 0] and each.max() <= 0.1 * 4
    assert_close(model.with_loss(K)[1], each.sum() / 6)
    assert_close(model.with_loss(K, seeds=torch.tensor([1, 3, 5]))[1], each[[1, 5]].mean())


def test_transports_are_contractions_and_mirror_each_other():
    K = graph()
    Q = built().trace(K).frames[0]
    P = gauge.transports(K.arcs, Q)
    assert_close(P[0], Q[0] @ Q[1].T)
    assert_close(K.arcs.mirror(P), P.mT)
    assert torch.linalg.svdvals(P).max() <= 1 + 1e-12


@pytest.mark.parametrize("options", [{}, {"scorer": "raw"}, {"scorer_depth": 1, "scorer_dropout": 0.5}], ids=str)
def test_no_tensor_of_edges_by_rank_by_width(options):
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            made = function(*arguments, **keywords or {})
            self.size = max(self.size, made.numel() if torch.is_tensor(made) else 0)
            return made

    K = graph(list(nx.complete_graph(100).edges), 100).to(dtype=torch.float32)
    model = cocycle.build("gauge", 4, width=32, frame_rank=4, **options)
    with Largest() as largest:
        h, loss = model.with_loss(K)
        gradients(model, h[0], loss)
    assert 0 < largest.size < K.count(1) * 4 * 32 / 4


def test_chunks_of_the_scorer_recompute_the_same_dropout():
    K = graph(list(nx.complete_graph(40).edges), 40)
    model = built(replace(SMALL, scorer_depth=1, scorer_dropout=0.5, depth=1))

    def loss(shift):
        torch.manual_seed(1)
        return model(K, {0: K.features[0] + shift})[0].sum()

    assert torch.autograd.gradcheck(loss, torch.zeros(1).double().requires_grad_())
    assert loss(0) != model.eval()(K)[0].sum()


def test_backbone_gives_the_same_embeddings_and_loss():
    K, backbone = graph(), Backbone("gauge", 4, width=8, frame_rank=2, scorer="raw", residual=False).double().eval()
    data, (h, loss) = cocycle.to_pyg(K), backbone.model.with_loss(K)
    assert_close(backbone.forward_with_loss(data.x, data.edge_index), (h[0], loss))


@pytest.mark.parametrize(
    "options",
    [
        {"frame_rank": 128},
        {"frame_rank": 0},
        {"gamma": 0.5},
        {"gamma": -0.1},
        {"tau": 0.0},
        {"gated_steps": -1},
        {"dirichlet": -1.0},
        {"scorer_depth": 1, "scorer": "raw"},
        {"residual_width": 0},
        {"width": 16_384},
    ],
    ids=str,
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        cocycle.build("gauge", 4, **options)
