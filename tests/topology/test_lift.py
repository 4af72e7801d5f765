"""Each lifting against NetworkX, brute force or published counts; and what all liftings promise."""

import operator
from dataclasses import replace
from functools import cache
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest
import torch
from scipy.linalg import expm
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
    "delaunay:rank=3",
    "delaunay:alpha=1",
    "voronoi:ratio=0.3",
    "balls:centres=3",
    "hop_rips",
    "neighbourhoods:rank=3",
    "curvature",
    "curvature:drop=above,quantile=0.7,domain=combinatorial",
    "communities",
    "communities:domain=combinatorial,seed=1",
    "diffusion:k=13",
    "diffusion:kernel=heat,k=13,tolerance=0.01",
    "cofaces",
]
OF_HYPERGRAPHS = ["simplices:rank=3", "singletons", "hyperedges", "combinatorial", "knn", "voronoi", "inclusion:rank=3"]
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


def subsets(cells, rank):
    return sorted({face for cell in cells for face in combinations(sorted(cell), rank + 1)})


@pytest.mark.parametrize("k", [1, 2, 3])
def test_hop_rips_is_the_clique_complex_of_a_power(k):
    for G in map(random_graph, range(4)):
        K = lift.hop_rips(from_networkx(G), k, rank=3)
        assert all(K.cells(rank) == subsets(nx.find_cliques(nx.power(G, k)), rank) for rank in (1, 2, 3))


@pytest.mark.parametrize("first", [0, 2**16])  # four such numbers do not fit in one
def test_neighbourhoods_are_sets_with_a_common_neighbour(first):
    for G in (nx.relabel_nodes(random_graph(seed), lambda node: first + node) for seed in SEEDS):
        K = lift.neighbourhoods(graph(G.edges, nodes=first + len(G)), rank=3)
        assert all(K.cells(rank) == subsets(G.adj.values(), rank) for rank in (1, 2, 3))


@pytest.mark.parametrize(("drop", "beyond"), [("below", operator.lt), ("above", operator.gt)])
def test_curvature_leaves_the_components_of_networkx(drop, beyond):
    for G in map(random_graph, SEEDS):
        forman = {(u, v): 4 - G.degree(u) - G.degree(v) for u, v in G.edges}
        dropped = {cut: [edge for edge in forman if beyond(forman[edge], cut)] for cut in range(-22, 4)}
        cases = [({"threshold": cut}, edges) for cut, edges in dropped.items()]
        for tenths in (0, 3, 5, 9):
            allowed = [edges for edges in dropped.values() if 10 * len(edges) <= tenths * len(forman)]
            cases.append(({"quantile": tenths / 10}, max(allowed, key=len)))
        for options, edges in cases:
            expected = sorted(map(sorted, nx.connected_components(nx.restricted_view(G, [], edges))))
            assert sets(lift.curvature(from_networkx(G), drop=drop, **options), 1) == expected


def test_communities_are_the_cliques_of_a_ring():
    G = nx.ring_of_cliques(6, 5)
    G.add_node(30)
    expected = [tuple(range(start, start + 5)) for start in range(0, 30, 5)]
    assert lift.communities(from_networkx(G)).cells(1) == [*expected, (30,)]
    assert lift.communities(from_networkx(G), domain="combinatorial").cells(2) == expected
    assert lift.communities(from_networkx(G), resolution=0).cells(1) == [tuple(range(30)), (30,)]


@pytest.mark.parametrize("resolution", [0.5, 1, 2])
def test_communities_are_connected_and_as_modular_as_those_of_networkx(resolution):
    for G in (nx.les_miserables_graph(), nx.powerlaw_cluster_graph(300, 2, 0.5, seed=0), nx.grid_graph([12, 12])):
        G = nx.Graph(nx.convert_node_labels_to_integers(G).edges)
        ours = [lift.communities(from_networkx(G), resolution, seed).cells(1) for seed in range(3)]
        theirs = [nx.community.louvain_communities(G, resolution=resolution, seed=seed) for seed in range(3)]
        scores = [[nx.community.modularity(G, one, resolution=resolution) for one in some] for some in (ours, theirs)]
        assert np.mean(scores[0]) > np.mean(scores[1]) - 0.01
        assert all(nx.is_connected(G.subgraph(cell)) for cells in ours for cell in cells)
    assert ours[0] != ours[1]


@pytest.mark.parametrize("name", ["communities", "diffusion:k=3,tolerance=0.05", "diffusion:kernel=heat"])
def test_choices_among_equals_follow_the_edges_and_not_the_numbering(name):
    G, lifting = nx.random_geometric_graph(200, 0.2, seed=0), lift.by_name(name)
    G.remove_edges_from(list(G.edges)[::2])
    G = G.subgraph({frozenset([node, *G[node]]): node for node in G}.values())  # nothing can choose between twins
    orders = [np.random.default_rng(seed).permutation(list(G)).tolist() for seed in range(3)]
    first, *others = (sets(lifting(graph(G.edges, nodes=order)), 1) for order in orders)
    assert all(other == first for other in others)


@pytest.mark.parametrize("kernel", ["pagerank", "heat"])
@pytest.mark.parametrize(("tolerance", "slack"), [(1e-14, 1e-11), (1e-4, 2e-3)])
def test_diffusion_takes_the_top_of_the_dense_kernel(kernel, tolerance, slack):
    for seed, k in enumerate([1, 4, 7, 100]):
        G = nx.gnp_random_graph(60, 0.03 * (seed + 1), seed=seed)
        A, identity = nx.to_numpy_array(G), np.eye(60)
        P = A / np.maximum(A.sum(1, keepdims=True), 1)
        exact = 0.2 * np.linalg.inv(identity - 0.8 * P) if kernel == "pagerank" else expm(2 * (P - identity))
        K = lift.diffusion(from_networkx(G), k, kernel, teleport=0.2, time=2, tolerance=tolerance)
        for node, cell in enumerate(K.cells(1)):
            component = nx.node_connected_component(G, node)
            assert node in cell and set(cell) <= component and len(cell) == min(k + 1, len(component))
            chosen, left = exact[node, list(set(cell) - {node})], np.delete(exact[node], cell)
            assert chosen.min(initial=1) >= left.max(initial=0) - slack


@pytest.mark.parametrize("seed", SEEDS)
def test_cofaces_join_each_triangle_with_those_on_its_edges(seed):
    S = lift.simplices(sample(seed, hypergraph), rank=3)
    K, triangles = lift.cofaces(S), [set(cell) for cell in S.cells(2)]
    unions = {frozenset().union(*(other for other in triangles if len(other & own) >= 2)) for own in triangles}
    assert (K.cells(1), K.cells(2), sets(K, 3)) == (S.cells(1), S.cells(2), sorted(map(sorted, unions)))
    assert combinatorial_complex({rank: K.cells(rank) for rank in (1, 2, 3)}, nodes=14).counts == K.counts


def test_cofaces_take_only_triangles():
    assert lift.cofaces(lift.cliques(graph([(0, 1)]), rank=1)).counts == (2, 1, 0, 0)
    with pytest.raises(InputError, match=r"takes a graph or a simplicial complex, but got .* cell"):
        lift.cofaces(cell_complex([(0, 1, 2, 3)]))


@pytest.mark.parametrize("top", [None, 1, 3, 9])
def test_inclusion_ranks_by_the_longest_chain_below(top):
    for rng in map(np.random.default_rng, SEEDS):
        cells = [frozenset(rng.permutation(8)[:size].tolist()) for size in rng.integers(8, size=40)]

        @cache
        def height(cell, cells=tuple(cells)):
            return 0 if len(cell) < 2 else 1 + max((height(other) for other in cells if other < cell), default=0)

        K = lift.inclusion(hypergraph(map(sorted, cells), nodes=8, edge_features=range(40)), top)
        assert K.rank == (top or max(map(height, cells)))
        for rank in range(1, K.rank + 1):
            rows = [row for row, cell in enumerate(cells) if min(height(cell), K.rank) == rank]
            assert K.features[rank].ravel().tolist() == rows
            assert K.cells(rank) == [tuple(sorted(cells[row])) for row in rows]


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


@pytest.mark.parametrize(
    "name",
    ["cliques", "cycles", "combinatorial", "clusters", "hyperedges", "cofaces", "communities:domain=combinatorial"],
)
def test_edge_data_follows_its_edge(name):
    values = [23, 2, 12, 1]
    K = graph([(2, 3), (0, 2), (1, 2), (0, 1)], x=torch.ones(4), edge_features=values, weights=values, flows=values)
    K = lift.by_name(name)(K)
    for data in (K.features, K.flows, K.weights):
        assert data[1].ravel().tolist() == [10 * u + v for u, v in K.cells(1)]
    if K.rank == 2 and not name.startswith("communities"):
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
        ("delaunay", "has none. Build it with x"),
        ("delaunay:alpha=-1", "alpha is -1"),
        ("balls:radius=-1", "radius is -1"),
        ("hop_rips:k=0", "k is 0"),
        ("neighbourhoods:rank=0", "rank is 0"),
        ("curvature:quantile=1", "quantile is 1"),
        ("curvature:drop=low", "Unknown drop 'low'"),
        ("communities:domain=cell", "Unknown domain 'cell'"),
        ("communities:seed=-1", "seed is -1"),
        ("diffusion:teleport=0", "teleport is 0"),
        ("diffusion:tolerance=0", "tolerance is 0"),
        ("inclusion", "takes a hypergraph"),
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


@pytest.mark.parametrize(("tolerance", "share"), [(1e-4, 0.88), (1e-5, 0.96)])
def test_diffusion_finds_most_of_the_exact_top_in_a_real_graph(real_data, tolerance, share):
    K = graph(np.loadtxt(real_data / "graphs/lastfm-asia/edges.csv", np.int64, delimiter=",", skiprows=1), nodes=7624)
    A, sources, cells = K.upper(0).to_scipy(), np.arange(0, 7624, 50), lift.diffusion(K, tolerance=tolerance).cells(1)
    exact = start = (np.arange(7624)[:, None] == sources).astype(float)
    for _ in range(50):
        exact = 0.15 * start + 0.85 * (A @ (exact / A.sum(1)[:, None]))
    found = 0
    for source, scores in zip(sources, (exact * (1 - start)).T, strict=True):
        found += (scores[list(cells[source])] >= np.sort(scores)[-5] - 1e-12).sum()
    assert found / (5 * len(sources)) > share


def test_cliques_tell_the_rooks_graph_from_shrikhandes(real_data):
    graphs = batch([from_networkx(G) for G in nx.read_graph6(real_data / "expressivity" / "sr16622.g6")])
    assert lift.cliques(graphs, 3).structure.counts.tolist() == [[16, 48, 32, 8], [16, 48, 32, 0]]
