"""A scheme's domain and receptive field, against what its network really reads."""

import networkx as nx
import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch_geometric.nn import SAGEConv, aggr

import cocycle
from cocycle import InputError, lift
from cocycle import scheme as s
from cocycle.catalogue import architecture, cell, hypergraph, simplicial
from cocycle.data.splitting.sampling import ALL, Sampler
from cocycle.scheme import MLP, Affine, Au, B, C, I, Linear, Mean, Route, Scheme, Stage, m, tanh, x, y, z

A = Au(0)


def one(*route, update=None, **keywords):
    return Scheme(Stage(Route(*route), update=tanh(Linear(x, m)) if update is None else update), **keywords)


def through_edges():
    edges = Stage(Route(s.faces(1), Linear(y)), update=tanh(x + m))
    return Scheme(edges, Stage(Route(s.cofaces(0), y[edges], Mean()), update=tanh(x + m)))


def with_memory():
    sums = Stage(Route(A, y * y.memory("sums")), update=tanh(m), memory="sums")
    return Scheme(sums, Stage(rank=0, update=Linear(x) * x.memory("sums")))


def by_layer(layer: int = 1):
    return one(A**layer)


ATTENTION = s.gat(A + I(0), Linear(x), Linear(y), heads=2)
# With the hops of one layer and of three.
LOCAL = {
    "nodes alone": (Scheme(Stage(rank=0, update=Affine(x))), 0, 0),
    "sum": (one(A), 1, 3),
    "sage": (one(A, y, Mean(), update=s.LayerNorm(x + tanh(Linear(x, m)))), 1, 3),
    "max of pairs": (one(A, tanh(Affine(x, y)), s.Max()), 1, 3),
    "power mean": (one(A, s.sigmoid(y), s.PowerMean(2)), 1, 3),
    "gcn": (one(s.sn(A + I(0)), Linear(y)), 2, 4),
    "row normalised": (one(s.rn(A)), 1, 3),
    "column normalised": (one(s.rn(A).T), 2, 4),
    "sender's degree": (one(A, y / y[s.degree(A)]), 2, 4),
    "own degree": (Scheme(Stage(rank=0, update=Linear(x, x[s.degree(A)]))), 1, 1),
    "degree of a square": (one(A, y / y[s.degree(A @ A)]), 3, 5),
    "square": (one(A**2), 2, 6),
    "square of gcn": (one(s.sn(A) ** 2), 3, 7),
    "pattern of a square": (one(s.pat(A @ A), tanh(Linear(x, y))), 2, 6),
    "laplacian": (one(s.L(0)), 1, 3),
    "attention": (one(ATTENTION, Linear(y)), 1, 3),
    "attention, transposed": (one(s.gat(A, Linear(x), Linear(y)).T), 2, 6),
    "learned diagonal": (one(A @ s.diag(s.sigmoid(Linear(x[Stage(Route(A))], out=1)), 0)), 2, 6),
    "two stages": (one(A, y[Stage(Route(A), update=tanh(m))]), 2, 6),
    "edge features and weights": (one(s.upper(0), z.weight * tanh(Linear(y, z))), 1, 3),
    "through edges": (through_edges(), 1, 3),
    "edges alone": (one(s.Ad(1), y, Mean()), 2, 4),
    "flows": (Scheme(Stage(Route(s.Ld(1), Linear(y)), update=tanh(x + m)), orientation="equivariant"), 2, 4),
    "initial": (one(A, y.initial), 1, 1),
    "memory": (with_memory(), 0, 2),
    "batch norm": (one(A, update=s.BatchNorm(x + m)), 1, 3),
    "dropped": (one(s.dropped(A, 0.5)), 1, 3),
    "promised": (
        one(A, s.Custom(nn.Softplus(), rowwise=True)(y), s.Custom(aggr.MeanAggregation(), rowwise=True)),
        1,
        3,
    ),
    "hyperconv": (hypergraph.hyperconv(tanh), 1, 3),
    "unigcn": (hypergraph.unigcn(), 2, 4),
    "by layer": (by_layer, 1, 6),
}


def with_data(G):
    rng, edges = np.random.default_rng(0), len(G.edges)
    features, (own, flows, weights) = rng.normal(size=(len(G), 3)), rng.uniform(0.5, 2, (3, edges))
    K = cocycle.graph(list(G.edges), nodes=len(G), x=features, edge_features=own, flows=flows, weights=weights)
    return K.to(dtype=torch.float64)


def differs(network, K, hops, rank, item):
    """Whether the prediction for a node or an edge changes when all but some hops round it are cut away."""
    sample = Sampler(K)(K.edges[item] if rank else np.array([item]), [ALL] * hops)
    sample = sample.with_edges(np.array([item])) if rank else sample
    readout = cocycle.nn.Readout(network, 4, rank).double()
    part, row = sample.of(K), np.searchsorted(sample.edges if rank else sample.nodes, item)
    return not torch.allclose(readout(part, network(part))[row], readout(K, network(K))[item], rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", LOCAL)
@pytest.mark.parametrize("depth", [1, 3])
def test_the_receptive_field_is_enough_and_no_smaller_one_is(name, depth):
    scheme, shallow, deep = LOCAL[name]
    model = architecture(scheme)(width=8, depth=depth)
    assert (model.domain, model.hops) == ("graph", shallow if depth == 1 else deep)
    network = model.build({0: 3, 1: 1}, {1: 1}).double().eval()
    path, tree = with_data(nx.path_graph(24)), with_data(nx.random_labeled_tree(60, seed=0))
    for K in (path, tree, with_data(nx.gnm_random_graph(80, 90, seed=1)), with_data(nx.ladder_graph(12))):
        assert model.lifting_for(K) is None
        assert not any(differs(network, K, model.hops, rank, item) for rank in (0, 1) for item in (0, 7, 12))
    assert model.hops == 0 or differs(network, path, model.hops - 1, 0, 12)


class Centred(s.Sum):
    def within(self, context, matrix, message):
        chain, values = super().within(context, matrix, message)
        return chain, values - values.mean(0)


@pytest.mark.parametrize(
    "scheme",
    [
        one(s.whole(0).T, y[Stage(Route(s.whole(0)))]),
        one(s.L(0, scale=True)),
        one(s.Fixed("F", 0, 0, lambda K: K.upper(0))),
        one(s.Computed(lambda _: "F", 0, 0, lambda context: context.K.upper(0))),
        one(A, s.Custom(nn.Softmax(dim=0))(y)),
        one(A, s.Function("centre", lambda rows: rows - rows.mean(0))(y)),
        one(s.Softmax(A, s.Custom(nn.Softmax(dim=0))(Linear(y, out=1)))),
        one(A, y, s.GraphNetwork(s.Custom(SAGEConv, rowwise=True))),
        one(A, y, Centred()),
        one(s.adjacent(0, 2)),
        one(C(0, 1), domain="hypergraph"),
        cell.can(keep=0.5),
    ],
    ids=lambda _: "",
)
def test_what_may_read_further_has_no_receptive_field(scheme):
    assert scheme.hops is None and architecture(scheme)().hops is None


GRAPH = cocycle.from_networkx(nx.complete_graph(4))
DATA = [GRAPH, lift.khop(GRAPH), lift.cliques(GRAPH), lift.combinatorial(GRAPH)]


@pytest.mark.parametrize(
    ("scheme", "domain", "liftings"),
    [
        (one(A), "graph", [None, None, None, None]),
        (one(B(1)), "graph", [None, "simplices:rank=1", None, "hyperedges"]),
        (one(A, domain="graph"), "graph", [None, "simplices:rank=1", None, "hyperedges"]),
        (one(C(0, 1), domain="hypergraph"), "hypergraph", ["khop", None, "hyperedges", "hyperedges"]),
        (one(s.upper(1), MLP(y)), "cell", ["cycles", "simplices:rank=2", None, None]),
        (one(s.adjacent(0, 2)), "cell", ["cycles", "simplices:rank=2", None, None]),
        (simplicial.scone(), "cell", ["cycles", "simplices:rank=2", None, "hyperedges"]),
        (one(s.Lu(1), domain="simplicial"), "simplicial", ["cliques", "simplices:rank=2", None, "hyperedges"]),
        (one(C(0, 3)), "simplicial", ["cliques:rank=3", "simplices:rank=3", "cliques:rank=3", "hyperedges"]),
        (one(C(0, 2), domain="combinatorial"), "combinatorial", ["combinatorial", "combinatorial", None, None]),
    ],
    ids=lambda _: "",
)
def test_a_scheme_is_lifted_only_to_what_it_needs(scheme, domain, liftings):
    model = architecture(scheme)(width=4)
    assert scheme.domain == model.domain == domain
    assert [model.lifting_for(K) for K in DATA] == liftings
    for K in DATA:
        for _ in range(2):
            K = lift.by_name(lifting)(K) if (lifting := model.lifting_for(K)) else K
        assert model.lifting_for(K) is None
        assert model.build({0: 4}, {})(K, {0: torch.eye(4)})[0].shape == (4, 4)


def test_the_domain_follows_the_options():
    def neighbours(rank: int = 0):
        return one(Au(rank))

    entry = architecture(neighbours)
    found = [(model.domain, model.hops, model.lifting_for(GRAPH)) for model in (entry(), entry(rank=1))]
    assert found == [("graph", 2, None), ("cell", None, "cycles")]


def test_a_domain_that_cannot_fit_is_refused():
    with pytest.raises(InputError, match="involves rank 2, which no graph has"):
        one(Au(1), domain="graph")
    with pytest.raises(InputError, match="Did you mean 'cell'"):
        one(A, domain="cells")


def test_on_samples_means_and_weighted_sums_are_unbiased_and_plain_sums_shrink():
    K = cocycle.graph([(0, leaf) for leaf in range(1, 21)], x=torch.arange(21.0)[:, None])
    samples = [Sampler(K)(np.array([0]), [5], seed).of(K) for seed in range(100)]
    for route, share in [(Route(A, y, Mean()), 1), (Route(s.upper(0), z.weight * y), 1), (Route(A), 5 / 20)]:
        layer = Scheme(Stage(route)).build(1)
        assert_close(sum(layer(part)[0][0] for part in samples) / 100, share * layer(K)[0][0], rtol=0.05, atol=0)


def test_residual_graphsage_is_pyg_s():
    K = with_data(nx.karate_club_graph())
    layer = one(A, y, Mean(), update=s.LayerNorm(x + s.relu(Linear(x, m)))).build(3).double()
    peer, h = SAGEConv(3, 3, bias=False).double(), K.features[0]
    peer.lin_r.weight.data, peer.lin_l.weight.data = layer.W_1.weight.data.split(3, dim=1)
    assert_close(layer(K)[0], nn.functional.layer_norm(h + peer(h, cocycle.to_pyg(K).edge_index).relu(), [3]))
