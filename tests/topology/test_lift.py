"""Each lifting against NetworkX, brute force or published counts; and what all liftings promise."""

from dataclasses import replace
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from cocycle import batch, betti, cell_complex, combinatorial_complex, from_networkx, graph, hypergraph, lift
from cocycle.errors import InputError

OF_GRAPHS = [
    "cliques:rank=3",
    "cycles",
    "khop:k=2",
    "knn:k=3",
    "knn:metric=cosine",
    "rips:radius=1.5,rank=3",
    "hyperedges",
    "combinatorial",
    "clusters",
]
OF_HYPERGRAPHS = ["simplices:rank=3", "singletons", "hyperedges", "combinatorial", "knn"]
SEEDS = range(8)


def random_graph(seed, nodes=14):
    return nx.gnp_random_graph(nodes, 0.12 + 0.06 * (seed % 8), seed=seed)


def sample(seed, make, nodes=14, numbering=None):
    """A graph or hypergraph with data on both ranks. Its ids and data do not depend on the numbering."""
    rng = np.random.default_rng(seed)
    if make is graph:
        cells = list(random_graph(seed, nodes).edges)
    else:
        cells = [rng.permutation(nodes)[:size].tolist() for size in rng.integers(6, size=nodes // 2)]
    x, on_cells = rng.normal(size=(nodes, 3)), rng.random((len(cells), 3))
    order = np.arange(nodes) if numbering is None else np.random.default_rng(numbering).permutation(nodes)
    return make(cells, nodes=order.tolist(), x=x[order], edge_features=on_cells[:, :2], weights=on_cells[:, 2])


def sets(K, rank):
    return sorted(sorted(cell) for cell in K.cells(rank))


def contents(K, rank):
    """The cells of a rank with their data, in a form that forgets the numbering."""
    data = [values[rank].tolist() for values in (K.features, K.weights) if rank in values]
    return sorted(zip(map(sorted, K.cells(rank)), *data, strict=True))


EVERY_CASE = pytest.mark.parametrize(
    ("name", "make"), [(name, graph) for name in OF_GRAPHS] + [(name, hypergraph) for name in OF_HYPERGRAPHS]
)


def test_the_cases_cover_every_lifting():
    assert {name.split(":")[0] for name in OF_GRAPHS + OF_HYPERGRAPHS} == set(lift.LIFTINGS)


@EVERY_CASE
def test_numbering_does_not_matter(name, make):
    for seed in SEEDS:
        K, renumbered = (lift.by_name(name)(sample(seed, make, numbering=n)) for n in (None, seed))
        assert contents(K, 0) == contents(sample(seed, make), 0)
        for rank in range(K.rank + 1):
            assert contents(K, rank) == contents(renumbered, rank)


@EVERY_CASE
def test_a_batch_gives_what_its_complexes_give_alone(name, make):
    lifting = lift.by_name(name)
    parts = [sample(seed, make, nodes) for seed, nodes in enumerate([9, 0, 14, 1, 2, 12, 14, 0])]
    together, apart = lifting(batch(parts)), batch([lifting(part) for part in parts])
    assert together.structure.counts.tolist() == apart.structure.counts.tolist()
    for rank in range(together.rank + 1):
        assert together.cells(rank) == apart.cells(rank)
        assert_close(together.incidence(rank).to_dense(), apart.incidence(rank).to_dense())
    assert_close(dict(together.features), dict(apart.features))
    assert_close(dict(together.weights), dict(apart.weights))


@pytest.mark.parametrize("seed", SEEDS)
def test_cliques_match_networkx(seed):
    G = random_graph(seed)
    K = lift.cliques(from_networkx(G), rank=4)
    for rank in range(5):
        assert sets(K, rank) == sorted(sorted(c) for c in nx.enumerate_all_cliques(G) if len(c) == rank + 1)
        assert not (K.boundary(rank).to_scipy() @ K.boundary(rank + 1).to_scipy()).count_nonzero()


@pytest.mark.parametrize("length", [3, 4, 5, 6, 7, 8, 9, None])
def test_cycles_match_networkx_and_are_canonical(length):
    def canonical(cycle):
        return min(tuple(way[i:] + way[:i]) for way in (cycle, cycle[::-1]) for i in range(len(cycle)))

    sparse = [nx.random_regular_graph(3, 24, seed=seed) for seed in range(3)]
    for G in [*(random_graph(seed, nodes=20) for seed in SEEDS), *sparse]:
        K = lift.cycles(graph(G.edges, nodes=len(G)), length)
        assert K.cells(2) == sorted(map(canonical, nx.chordless_cycles(G, length)))
        assert not (K.boundary(1).to_scipy() @ K.boundary(2).to_scipy()).count_nonzero()
        assert length is not None or betti(K)[1] == 0


@pytest.mark.parametrize("k", [1, 2, 3, 10**30])
def test_khop_matches_networkx(k):
    for G in map(random_graph, SEEDS):
        balls = [tuple(sorted(nx.single_source_shortest_path_length(G, node, k))) for node in G]
        assert lift.khop(from_networkx(G), k).cells(1) == balls


@pytest.mark.parametrize("seed", SEEDS)
def test_simplices_are_the_subsets_of_hyperedges(seed):
    H = sample(seed, hypergraph)
    K = lift.simplices(H, rank=5)
    for rank in range(1, 6):
        assert K.cells(rank) == sorted({face for cell in H.cells(1) for face in combinations(cell, rank + 1)})


def test_rips_joins_points_up_to_the_radius_and_forgets_old_edges():
    K = graph([(0, 3)], x=[[0, 0], [3, 0], [0, 4], [20, 0]], weights=[2])
    assert lift.rips(K, 4.9).cells(1) == [(0, 1), (0, 2)]
    assert lift.rips(K, 5).cells(2) == [(0, 1, 2)]
    assert not lift.rips(K, 3).weights


def test_hyperedges_keep_the_data_of_each_rank():
    K = cell_complex([(0, 2, 1, 3)]).with_features({2: torch.tensor([[7.0, 8.0]]), 1: torch.arange(4.0)[:, None]})
    H = lift.hyperedges(replace(K, weights={2: torch.tensor([3.0])}, flows={1: -K.features[1]}))
    assert H.cells(1) == [(0, 2), (0, 3), (1, 2), (1, 3), (0, 1, 2, 3)]
    assert H.features[1].tolist() == [[0, 0], [1, 0], [2, 0], [3, 0], [7, 8]]
    assert H.flows[1].ravel().tolist() == [0, -1, -2, -3, 0]
    assert H.weights[1].tolist() == [1, 1, 1, 1, 3]


def test_singletons_follow_the_hyperedges_of_their_own_complex():
    first = hypergraph([(0, 1), ()], nodes=2, edge_features=[5, 6], weights=[2, 3])
    K = batch([first, hypergraph([], nodes=1), hypergraph([(0,)], nodes=1, edge_features=[7], weights=[4])])
    H = lift.singletons(K)
    assert [part.cells(1) for part in H] == [[(0, 1), (), (0,), (1,)], [(0,)], [(0,), (0,)]]
    assert H.features[1].ravel().tolist() == [5, 6, 0, 0, 0, 7, 0]
    assert H.weights[1].tolist() == [2, 3, 1, 1, 1, 4, 1]
    again = lift.singletons(K.with_features({1: 2 * K.features[1]}))
    assert again.structure is H.structure
    assert_close(again.features[1], 2 * H.features[1])


def test_combinatorial_from_each_domain():
    K4 = graph(combinations(range(4), 2))
    assert lift.combinatorial(K4).cells(2) == list(combinations(range(4), 3))
    assert lift.combinatorial(lift.cliques(K4, 3)).counts == (4, 6, 4)
    assert lift.combinatorial(lift.cliques(K4, 1)).counts == (4, 6, 0)
    square = lift.combinatorial(cell_complex([(0, 2, 1, 3)]).with_features({2: torch.ones(1, 1)}))
    assert (square.domain, contents(square, 2), square.cells(2)) == (
        "combinatorial",
        [([0, 1, 2, 3], [1])],
        [(0, 1, 2, 3)],
    )
    K = lift.combinatorial(hypergraph([(4,), (1, 2, 3), (0, 1)], edge_features=[5, 6, 7], weights=[1, 2, 3]))
    assert contents(K, 1) == [([0, 1],), ([1, 2],), ([1, 3],), ([2, 3],)]
    assert contents(K, 2) == [([1, 2, 3], [6], 2)]


@pytest.mark.parametrize(("intervals", "merge"), [(1, 1), (4, 2), (5, 3), (9, 1), (12, 2)])
def test_clusters_are_valid_connected_and_nested(intervals, merge):
    for seed in range(24):
        G = random_graph(seed, nodes=16)
        K = lift.clusters(from_networkx(G), intervals, merge)
        cells = {rank: [set(cell) for cell in K.cells(rank)] for rank in (1, 2, 3)}
        assert combinatorial_complex(cells, nodes=16).counts == K.counts
        assert all(nx.is_connected(G.subgraph(cell)) for cell in cells[2] + cells[3])
        for rank in (1, 2):
            assert all(any(cell <= holder for holder in cells[rank + 1]) for cell in cells[rank])


def test_clusters_are_mapper_on_pagerank():
    G = nx.les_miserables_graph()
    rank = nx.pagerank(G, weight=None, tol=1e-13, max_iter=500)
    value = {edge: rank[edge[0]] + rank[edge[1]] for edge in G.edges}
    level = {
        edge: 5 * sum(other < own - 1e-10 for other in value.values()) // len(value) for edge, own in value.items()
    }
    K = lift.clusters(from_networkx(G))
    for cells, windows in ((K.cells(2), [(0, 1), (1, 2), (2, 3), (3, 4)]), (K.cells(3), [(0, 1, 2), (2, 3, 4)])):
        covers = [nx.Graph(edge for edge in G.edges if level[edge] in window) for window in windows]
        expected = {frozenset(piece) for cover in covers for piece in nx.connected_components(cover)}
        larger = set(map(frozenset, K.cells(2))) if len(windows) == 2 else set()
        assert set(map(frozenset, cells)) == {cell for cell in expected if not any(cell < other for other in larger)}


def test_clusters_do_not_split_nodes_that_are_alike():
    K = lift.clusters(from_networkx(nx.petersen_graph()))
    assert K.cells(2) == K.cells(3) == [tuple(range(10))]


def test_every_numbering_of_a_wheel_has_the_same_cycles():
    W = nx.wheel_graph(5)
    for order in permutations(range(5)):
        K = lift.cycles(graph(W.edges, nodes=order))
        assert sets(K, 2) == [[0, 1, 2], [0, 1, 4], [0, 2, 3], [0, 3, 4], [1, 2, 3, 4]]


@pytest.mark.parametrize("name", ["cliques", "cycles", "combinatorial", "clusters", "hyperedges"])
def test_edge_data_follows_its_edge(name):
    values = [23, 2, 12, 1]
    K = graph([(2, 3), (0, 2), (1, 2), (0, 1)], x=torch.ones(4), edge_features=values, weights=values, flows=values)
    K = lift.by_name(name)(K)
    for data in (K.features, K.flows, K.weights):
        assert data[1].ravel().tolist() == [10 * u + v for u, v in K.cells(1)]
    if K.rank == 2:
        assert lift.sum_features(K).features[2].tolist() == [[15]]


def test_rank_is_not_size():
    K4 = graph(combinations(range(4), 2))
    assert (lift.cliques(K4).counts, lift.cliques(K4, 3).counts) == ((4, 6, 4), (4, 6, 4, 1))
    assert lift.cycles(graph([(0, 1), (1, 2), (2, 3), (3, 0), (0, 2)])).cells(2) == [(0, 1, 2), (0, 2, 3)]


@pytest.mark.parametrize("name", ["cliques", "cycles", "combinatorial", "rips:radius=1"])
def test_a_path_has_an_empty_top_rank(name):
    K = lift.sum_features(lift.by_name(name)(graph([(0, 1), (1, 2)], x=[[0, 0], [1, 0], [2, 0]])))
    assert (K.counts, K.incidence(1).shape, K.features[2].shape) == ((3, 2, 0), (2, 0), (0, 2))
    assert name == "combinatorial" or K.boundary(2).shape == (2, 0)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cycle", "Did you mean 'cycles'"),
        ("cycles:size=4", "Unknown option 'size'"),
        ("cycles:length=2", "length is 2, but must be at least 3"),
        ("cliques:rank=0", "rank is 0"),
        ("khop:k=0", "k is 0"),
        ("knn", "has none. Build it with x"),
        ("knn:metric=taxi", "Unknown metric 'taxi'"),
        ("rips", "no default radius"),
        ("simplices", "takes a hypergraph, but got .* graph"),
        ("singletons", "takes a hypergraph"),
        ("clusters:intervals=0", "intervals is 0"),
        ("clusters:merge=0", "merge is 0"),
    ],
)
def test_mistakes_are_explained(name, message):
    with pytest.raises(InputError, match=message):
        lift.by_name(name)(graph([(0, 1)]))


@pytest.mark.parametrize(("folder", "triangles"), [("lastfm-asia", 40_433), ("twitch-en", 29_266)])
def test_triangles_of_real_graphs(real_data, folder, triangles):
    K = graph(np.loadtxt(real_data / "graphs" / folder / "edges.csv", np.int64, delimiter=",", skiprows=1))
    assert lift.cliques(K).count(2) == triangles
    assert lift.cycles(K, 3).cells(2) == lift.cliques(K).cells(2)
    assert folder != "lastfm-asia" or lift.cycles(K, 4).count(2) == 125_261


def test_cliques_tell_the_rooks_graph_from_shrikhandes(real_data):
    graphs = batch([from_networkx(G) for G in nx.read_graph6(real_data / "expressivity" / "sr16622.g6")])
    assert lift.cliques(graphs, 3).structure.counts.tolist() == [[16, 48, 32, 8], [16, 48, 32, 0]]
