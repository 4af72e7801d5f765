import pickle
from dataclasses import FrozenInstanceError
from itertools import permutations

import networkx as nx
import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch, Data

import cocycle
from cocycle import InputError, TooLarge, lift
from cocycle.nn import pool
from cocycle.sheaf import Sheaf
from cocycle.topology import neighbourhoods


def dense(operator):
    return operator.to_scipy().toarray()


@pytest.mark.parametrize("ids", [*permutations([9041, 17, 520]), *permutations("cab")])
def test_odd_ids(ids):
    K = cocycle.simplicial_complex([ids])
    assert K.counts == (3, 3, 1)
    assert not (dense(K.boundary(1)) @ dense(K.boundary(2))).any()
    assert set(K.ids) == set(K.cells(2)[0]) == set(ids)


def test_loops_and_repeats():
    K = cocycle.graph([(0, 1), (1, 0), (0, 1), (1, 1), (1, 2)])
    assert K.cells(1) == [(0, 1), (1, 2)]
    assert K.dropped == {"loops": 1, "repeats": 2}
    L = Sheaf(K.arcs, torch.ones(4, 1)).laplacian("none")
    assert L.to_dense().tolist() == [[1, -1, 0], [-1, 2, -1], [0, -1, 1]]


def test_both_directions():
    assert cocycle.graph([(0, 1), (1, 0)], weights=[5, 5]).weights[1].tolist() == [5]
    with pytest.raises(InputError, match=r"different weights.*merge"):
        cocycle.graph([(0, 1), (1, 0)], weights=[5, 7])
    for merge, expected in {"first": 5, "sum": 12, "mean": 6, "max": 7, "min": 5}.items():
        assert cocycle.graph([(0, 1), (1, 0)], weights=[5, 7], merge=merge).weights[1].tolist() == [expected]


def test_repeated_hyperedges():
    B = dense(cocycle.hypergraph([[0, 1], [1, 0], [0, 1, 1, 2]]).incidence())
    assert (B.sum(0).tolist(), B.sum(1).tolist(), B.max()) == ([2, 2, 3], [3, 3, 1], 1)


def test_signs():
    K = cocycle.simplicial_complex([(0, 1, 2)])
    B1, B2 = dense(K.boundary(1)), dense(K.boundary(2))
    assert B2.ravel().tolist() == [1, -1, 1]
    assert (3 * np.eye(3) == B1.T @ B1 + B2 @ B2.T).all()
    assert K.upper(1).pattern.entries == K.lower(1).pattern.entries == 6


def test_flows():
    K = lift.cliques(cocycle.graph([(0, 1), (1, 2), (2, 0)], flows=[1, 1, 1], edge_features=[1, 1, 1]))
    assert K.flows[1].ravel().tolist() == [1, -1, 1]
    assert K.features[1].ravel().tolist() == [1, 1, 1]
    assert not (K.boundary(1) @ K.flows[1]).any()
    assert (K.boundary(2).T @ K.flows[1]).item() == 3


def test_mobius_band():
    K = cocycle.simplicial_complex([(i, (i + 1) % 5, (i + 2) % 5) for i in range(5)])
    assert (K.counts, cocycle.betti(K)) == ((5, 10, 5), (1, 1, 0))


def test_combinatorial_adjacency():
    A = dense(cocycle.combinatorial_complex({2: [{0, 1, 2}, {0, 1, 3}]}).adjacency(0, via=2))
    assert A.tolist() == [[0, 1, 1, 1], [1, 0, 1, 1], [1, 1, 0, 0], [1, 1, 0, 0]]


@pytest.mark.parametrize(
    ("build", "named"),
    [
        (lambda: cocycle.combinatorial_complex({1: [{0, 1, 2}], 2: [{0, 1}]}), r"\(0, 1\) of rank 2"),
        (lambda: cocycle.cell_complex([(0, 1, 2, 1)]), r"\(0, 1, 2, 1\)"),
        (lambda: cocycle.graph([(0, 3)], nodes=3), r"\(0, 3\)"),
        (lambda: cocycle.hypergraph([(0, 1), (2, -1)], nodes=3), r"\(2, -1\)"),
        (lambda: cocycle.graph([("a", "z")], nodes=["a", "b"]), "'z'"),
        (lambda: cocycle.graph([], nodes=["a", "a"]), "twice"),
        (lambda: cocycle.graph(torch.zeros(2, 5, dtype=torch.long)), "transpose"),
        (lambda: cocycle.graph([(0, 1)], weights=[-1]), "at least 0"),
        (lambda: cocycle.graph([(0, 1)], nodes=2, x=torch.ones(3, 1)), "2 cells"),
    ],
)
def test_invalid_input_is_named(build, named):
    with pytest.raises(InputError, match=named):
        build()


def test_a_torus_of_squares_keeps_its_orientation():
    def at(i, j):
        return i % 4, j % 5

    K = cocycle.cell_complex(
        [(at(i, j), at(i + 1, j), at(i + 1, j + 1), at(i, j + 1)) for i in range(4) for j in range(5)]
    )
    assert cocycle.betti(K) == (1, 2, 1)
    assert not (K.boundary(2) @ torch.ones(20)).any()
    assert (dense(K.incidence(0, 2)).sum(0) == 4).all()


@pytest.mark.parametrize("seed", range(5))
def test_betti_numbers_agree_with_dense_ranks(seed):
    K = lift.cliques(cocycle.from_networkx(nx.gnp_random_graph(18, 0.2 + 0.1 * seed, seed)), rank=3)
    B = [dense(K.boundary(rank)) for rank in range(5)]
    ranks = [np.linalg.matrix_rank(matrix) if matrix.size else 0 for matrix in B]
    assert cocycle.betti(K) == tuple(K.count(r) - ranks[r] - ranks[r + 1] for r in range(4))
    assert not (B[2] @ B[3]).any()


def test_node_features_follow_nodes():
    G = nx.Graph()
    G.add_nodes_from((node, {"value": node}) for node in (8, 3, 5))
    G.add_edge(8, 5, weight=2)
    K = cocycle.from_networkx(G, features="value")
    assert K.features[0][K.edges[0].tolist()].ravel().tolist() == [8, 5]
    back = cocycle.to_networkx(K)
    assert list(back.nodes(data="x")) == [(8, [8]), (3, [3]), (5, [5])]
    assert list(back.edges(data="weight")) == [(8, 5, 2)]


def test_failure_is_not_zero(monkeypatch):
    K = cocycle.simplicial_complex([(0, 1, 2)])
    with monkeypatch.context() as patch:
        patch.setattr(neighbourhoods, "find", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            K.upper(1)
    assert K.upper(1).pattern.entries == 6


def test_a_complex_is_immutable_and_remembers():
    K = cocycle.graph([("a", "b")], x=[1, 2], nodes=["a", "b"])
    with pytest.raises(FrozenInstanceError):
        K.features = {}
    with pytest.raises(TypeError):
        K.features[0] = None
    for array in (K.edges, K.ids):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    assert K.with_features({0: torch.ones(2, 3)}).upper(0) is K.upper(0)
    assert pickle.loads(pickle.dumps(K)).cells(1) == [("a", "b")]


def test_offsets_per_rank():
    A, B = cocycle.hypergraph([[0, 1, 2]]), cocycle.hypergraph([[0], [1], [0, 1]])
    both = cocycle.batch([A, B])
    assert [np.flatnonzero(column).tolist() for column in dense(both.incidence()).T] == [[0, 1, 2], [3], [4], [3, 4]]
    assert [K.cells(1) for K in both] == [A.cells(1), B.cells(1)]


def test_empty_ranks():
    parts = cocycle.graph([(0, 1), (1, 2)]), cocycle.simplicial_complex([(0, 1, 2)]), cocycle.graph([], nodes=1)
    K = cocycle.batch(parts)
    for rank, sums in enumerate([(3, 3, 1), (2, 3, 0), (0, 1, 0)]):
        ones = torch.ones(K.count(rank), 1)
        assert pool(K, ones, "sum", rank).ravel().tolist() == list(sums)
        for how in ("mean", "max"):
            assert pool(K, -ones, how, rank).ravel().tolist() == [-min(total, 1) for total in sums]


@pytest.mark.parametrize("seed", range(3))
def test_selecting_from_a_batch_equals_building_afresh(seed):
    graphs = [cocycle.from_networkx(nx.gnp_random_graph(n, 0.6, seed)) for n in (7, 1, 5, 2, 9)]
    graphs = [K.with_features({0: torch.randn(K.count(0), 2), 1: torch.randn(K.count(1), 1)}) for K in graphs]
    chosen = np.random.default_rng(seed).integers(5, size=4)
    selected = lift.cliques(cocycle.batch(graphs))[chosen]
    joined = cocycle.batch([lift.cliques(graphs[i]) for i in chosen])
    fresh = lift.cliques(cocycle.batch([graphs[i] for i in chosen]))
    for K in (selected, joined):
        assert_close(dict(K.features), dict(fresh.features))
        for operator in (
            lambda K: K.boundary(2),
            lambda K: K.lower(2),
            lambda K: K.upper(2),
            lambda K: K.incidence(0, 2),
        ):
            assert np.array_equal(dense(operator(K)), dense(operator(fresh)))


def test_batches_refuse_what_does_not_fit():
    path = cocycle.graph([(0, 1)], x=[1, 2])
    with pytest.raises(InputError, match="domain"):
        cocycle.batch([path, cocycle.hypergraph([[0, 1]])])
    with pytest.raises(InputError, match="Complex 1 has 0 features"):
        cocycle.batch([path, cocycle.graph([(0, 1)])])


def test_pyg_round_trip():
    first = Data(torch.randn(3, 2), torch.tensor([[2, 0], [0, 2]]), torch.tensor([[4.0], [4.0]]))
    second = Data(torch.randn(2, 2), torch.empty(2, 0, dtype=torch.long), torch.empty(0, 1))
    given = Batch.from_data_list([first, second])
    K = cocycle.from_pyg(given)
    assert [part.counts for part in K] == [(3, 1), (2, 0)]
    back = cocycle.to_pyg(K)
    assert back.edge_index.tolist() == [[0, 2], [2, 0]]
    assert_close((back.x, back.edge_attr, back.batch), (given.x, given.edge_attr, given.batch))


def test_too_many_pairs_are_refused_before_they_are_made():
    star = cocycle.graph(np.stack([np.zeros(100_000, int), np.arange(1, 100_001)], axis=1))
    with pytest.raises(TooLarge, match=r"9,999,900,000.*max_pairs"):
        star.lower(1)
