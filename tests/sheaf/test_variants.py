"""The cooperative, bundle, polynomial and hypergraph sheaf networks."""

import networkx as nx
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import cocycle
from cocycle import InputError
from cocycle.audit import audit
from cocycle.sheaf import HeatKernel, identity_maps, nearest_flat
from cocycle.sheaf.neighbours import Neighbours
from cocycle.testing import Relabel, assert_equivariant
from tests.catalogue.examples import perturbed
from tests.sheaf import dense, dense_variants

EDGES = [(0, 1), (0, 2), (1, 2), (1, 4), (2, 3), (3, 4), (4, 5)]
HYPEREDGES = [(0, 1, 2, 3), (2, 3, 4), (5,), (1, 4), (), (1, 4), (0, 5)]
CASES = [
    ("csnn", {"stalk": 3}),
    ("csnn", {"stalk": 2, "learner_hops": 2, "left_weights": False, "layer_norm": True}),
    ("bunn", {"time": 1.0, "order": 8}),
    ("bunn", {"time": 0.4, "order": 3, "learner_hops": 1}),
    ("polynsd", {"stalk": 3, "maps": "diagonal", "normalize": "augmented", "order": 8}),
    ("polynsd", {"stalk": 2, "maps": "general", "normalize": "plain", "order": 1, "fixed_sheaf": True}),
    ("sheafhyper", {"stalk": 3, "maps": "diagonal", "normalize": "augmented"}),
    ("sheafhyper", {"stalk": 2, "maps": "orthogonal", "normalize": "augmented", "authors_diagonal": True}),
    ("sheafhyper", {"stalk": 2, "maps": "general", "normalize": "plain"}),
]


def example(name):
    """Node 6 is isolated."""
    make, cells = (cocycle.hypergraph, HYPEREDGES) if name == "sheafhyper" else (cocycle.graph, EDGES)
    x, weights = torch.randn(7, 4).double(), torch.rand(7).double() + 0.5
    return make(cells, x=x.requires_grad_(), weights=weights.requires_grad_())


@pytest.mark.parametrize(("name", "options"), CASES)
def test_the_network_is_its_equations_and_is_equivariant(name, options):
    K, options = example(name), options | {"depth": 2, "width": 7}
    model, x, weights = perturbed(cocycle.build(name, 4, **options)), K.features[0], K.weights[1]
    p = dict(model.named_parameters())
    if name == "polynsd":
        expected = dense.network(name, options, p, x, EDGES, weights, None)
    else:
        expected = dense_variants.network(name, options, p, x, K.cells(1), weights)
    ours, probe = model(K)[0], torch.randn_like(expected)
    assert_close(ours, expected)
    assert_close(*(torch.autograd.grad(out, [x, weights, *p.values()], probe) for out in (ours, expected)))
    assert_equivariant(model, K, under=Relabel())


@pytest.mark.parametrize("name", ["csnn", "bunn", "polynsd", "sheafhyper"])
def test_no_nodes_and_zero_weights_leave_gradients_finite(name):
    make, model = cocycle.hypergraph if name == "sheafhyper" else cocycle.graph, cocycle.build(name, 4)
    for K in (make([], x=torch.zeros(0, 4)), make(EDGES, x=torch.zeros(7, 4), weights=torch.zeros(7))):
        gradients = torch.autograd.grad(model(K)[0].sum(), list(model.parameters()))
        assert all(gradient.isfinite().all() for gradient in gradients)


def test_csnn_caps_its_scales_and_gives_the_transports_that_it_computes_with():
    K, model = example("csnn"), perturbed(cocycle.build("csnn", 4, depth=1))
    model.sources[0].mlp[-1].bias.data[0] = 1000
    (sheaf,) = model.trace(K).sheaves
    assert_close(sheaf.source.scale, torch.full((7, 1, 1), 10.0).double())
    for transport, i, j in zip(sheaf.transports(), K.arcs.rows, K.arcs.columns, strict=True):
        assert_close(transport, sheaf.target.maps[i].T @ sheaf.source.maps[j])
    assert_close(model.under(identity_maps).trace(K).sheaves[0].transports(), torch.eye(3).double().expand(14, 3, 3))
    with pytest.raises(InputError, match="use identity_maps"):
        nearest_flat(sheaf)


def test_the_kernel_of_bunn_tends_to_the_matrix_exponential():
    K, identity = example("bunn"), torch.eye(7).double()
    neighbours = Neighbours.of(K, identity)
    assert_close(HeatKernel(2.0, 30)(neighbours, identity), (-2 * neighbours.laplacian(identity)).matrix_exp())


def test_the_laplacian_of_sheafhyper_is_symmetric_with_its_spectrum_in_the_unit_interval():
    model = perturbed(cocycle.build("sheafhyper", 4, maps="general", stalk=2, depth=1))
    (sheaf,) = model.trace(example("sheafhyper")).sheaves
    L = sheaf.diffuse(torch.eye(14).double().view(7, 2, 14), "plain").view(14, 14)
    assert_close(L, L.T)
    assert_close(spectrum := torch.linalg.eigvalsh(L), spectrum.clamp(0, 1))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("csnn", {"stalk": 1}, "at least 2"),
        ("csnn", {"channels": 0}, "channels"),
        ("csnn", {"learner_hops": -1}, "learner_hops"),
        ("bunn", {"time": 2}, "at most 1.6.*order=8"),
        ("bunn", {"time": 6, "order": 64}, "at most 5"),
        ("polynsd", {"order": 0}, "at least 1"),
        ("polynsd", {"normalize": "none"}, "spectrum"),
        ("sheafhyper", {"maps": "general", "stalk": 1}, "at least 2"),
    ],
)
def test_unsound_options_are_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        cocycle.catalogue.architecture(name)(**options)


@pytest.mark.parametrize(
    ("name", "refusal"),
    [("csnn", None), ("polynsd", None), ("bunn", "holonomy is trivial"), ("sheafhyper", "on a hypergraph")],
)
def test_a_trained_model_embeds_and_is_audited_or_told_why_not(name, refusal):
    K = cocycle.from_networkx(nx.gnp_random_graph(24, 0.3, seed=0)).with_features({0: torch.randn(24, 3)})
    data = cocycle.Dataset.of(K, np.arange(24) % 2)
    result = cocycle.train(data, name, depth=1, width=12, epochs=1, labels=False, degree=False, walk=0, progress=False)
    assert len(result.model.embed(data)) == 24
    if refusal:
        with pytest.raises(InputError, match=refusal):
            audit(result, data)
        return
    found = audit(result, data)
    assert found["layers"][0]["twist"] > 0 and found["flattened_score"] is not None
    assert ("one direction" in str(found)) == (name == "csnn")
