"""Our layers against TopoModelX's and PyG's, with the same weights."""

import networkx as nx
import pytest
import torch
from torch.testing import assert_close

import cocycle
from cocycle.catalogue import architecture
from cocycle.topology import Domain
from tests.catalogue.oracles import ORACLES, lifted

WIDTH = 16

# A tetrahedron, a triangle on one of its edges, a square, a pentagon and a loose edge.
EDGES = [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3), (2, 4), (3, 4), (4, 5), (5, 6), (3, 6)]
EDGES += [(6, 7), (7, 8), (8, 9), (5, 9), (9, 10)]
GRAPHS = {
    "graph": cocycle.graph(EDGES),
    "batch": cocycle.batch([cocycle.from_networkx(nx.wheel_graph(6)), cocycle.graph(EDGES)]),
}
# A graph's 1-hop hypergraph has a symmetric incidence matrix, which would hide a transposition.
HYPERGRAPH = cocycle.hypergraph([(0, 1, 2), (1, 2, 3, 4), (4, 5), (0, 2, 5, 6, 7), (7,)])


def assert_agree(ours, theirs):
    """To float32 rounding of the largest entry, since small ones are differences of large ones."""
    assert_close(ours, theirs, rtol=0, atol=1e-5 * theirs.abs().max().item())


@pytest.fixture(autouse=True, params=range(3), ids="seed{}".format)
def seed(request):
    """One draw is not enough: a receiver's term cancels in the softmax unless its row has scores of both signs."""
    torch.manual_seed(request.param)


def compare(oracle, K):
    pytest.importorskip(oracle.library)
    sides = oracle(K, WIDTH)
    h = oracle.features(K, sides[0])
    ours, theirs = (side.call(h) for side in sides)
    assert ours.keys() == theirs.keys()
    for rank in ours:
        assert_agree(ours[rank], theirs[rank])
        direction = torch.randn_like(ours[rank])
        our_gradients, their_gradients = (
            torch.autograd.grad(outputs[rank], list(h.values()), direction, retain_graph=True, materialize_grads=True)
            for outputs in (ours, theirs)
        )
        assert any(gradient.abs().max() > 1e-2 for gradient in their_gradients), (
            "the gradients vanish, and would agree trivially"
        )
        for pair in zip(our_gradients, their_gradients, strict=True):
            assert_agree(*pair)


def label(oracle):
    return "-".join(filter(None, (oracle.name, oracle.variant)))


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("oracle", ORACLES, ids=label)
def test_outputs_and_input_gradients_agree_on_lifted_graphs(oracle, graph):
    compare(oracle, lifted(oracle.name, GRAPHS[graph]))


@pytest.mark.parametrize("oracle", [o for o in ORACLES if architecture(o.name).domain is Domain.HYPERGRAPH], ids=label)
def test_outputs_and_input_gradients_agree_with_more_nodes_than_hyperedges(oracle):
    compare(oracle, HYPERGRAPH)
