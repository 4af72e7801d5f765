import tracemalloc

import networkx as nx
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import cocycle
from cocycle import Dataset, InputError
from cocycle.data.splitting.pairs import NonEdges, read_pairs
from cocycle.data.splitting.sampling import ALL, Sampler


def described(G):
    """Each kind of data on the edge from u to v is a function of u and v."""
    u, v = np.array(G.edges).T
    x = np.arange(len(G))
    return cocycle.graph(np.stack([u, v], 1), x=x, edge_features=u * v, weights=1 + u + v, flows=v - u)


def test_without_limits_the_sample_is_every_edge_that_a_short_walk_crosses():
    G = nx.gnm_random_graph(80, 130, seed=0)
    K, distance = described(G), nx.multi_source_dijkstra_path_length(G, {3, 40, 41})
    sampler = Sampler(K)
    for hops in (2, 0, 3, 1):
        part = sampler(np.array([40, 3, 41, 3]), [ALL] * hops).of(K)
        assert part.ids.tolist() == sorted(v for v in distance if distance[v] <= hops)
        near = {v for v in distance if distance[v] < hops}
        assert part.cells(1) == sorted(edge for edge in K.cells(1) if near & set(edge))


def test_data_follows_its_nodes_and_edges():
    K = described(nx.gnm_random_graph(60, 500, seed=0))
    sample = Sampler(K)(np.array([7, 30]), [4, 3], seed=1)
    part = sample.of(K)
    u, v = torch.tensor(part.cells(1), dtype=torch.float32).T
    assert part.features[0].ravel().tolist() == part.ids.tolist()
    assert_close(part.features[1].ravel(), u * v)
    assert_close(part.flows[1].ravel(), v - u)
    assert_close(part.weights[1], (1 + u + v) * torch.from_numpy(sample.boosts))
    assert len(set(part.cells(1))) == part.count(1) <= 2 * (4 + 4 * 3)


def test_sums_over_a_seed_s_edges_are_unbiased():
    K = described(nx.barabasi_albert_graph(30, 4, seed=0))
    seeds, sampler, total = np.arange(0, 30, 3), Sampler(K), np.zeros(K.count(1))
    for seed in range(3000):
        sample = sampler(seeds, [3, 2], seed)
        total[sample.edges] += sample.boosts / 3000
    assert total[np.isin(K.edges, seeds).any(axis=1)] == pytest.approx(1, abs=0.15)


def test_a_sample_takes_no_memory_in_proportion_to_the_graph_or_a_hub():
    spokes = np.arange(1, 400_000)
    K = cocycle.graph(np.stack([0 * spokes, spokes], 1), x=np.zeros(400_000), weights=spokes)
    sampler = Sampler(K)
    sampler(np.array([5]), [10, 10]).of(K)
    tracemalloc.start()
    part = sampler(np.array([0, 9]), [10, 10]).of(K)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert part.count(1) == 11
    assert peak < 40_000


def test_chunks_follow_the_graph_and_give_way_to_one_pass_where_they_would_not_pay():
    def chunks(G, items):
        K = cocycle.graph(np.random.default_rng(0).permutation(len(G))[np.array(G.edges)], nodes=len(G))
        sampler = Sampler(K)
        found = sampler.chunks(items[:, None], 3, lambda nodes, edges: nodes, limit=500)
        return found and [(items[some], len(sampler(items[some], [ALL] * 3).nodes)) for some in found]

    every, expander = np.arange(2000), nx.random_regular_graph(10, 2000, seed=0)
    groups, sizes = zip(*chunks(nx.convert_node_labels_to_integers(nx.grid_2d_graph(200, 10)), every), strict=True)
    assert sorted(np.concatenate(groups)) == every.tolist()
    assert max(sizes) <= 500
    assert sum(sizes) <= 2000 + len(sizes) * 4 * 3 * 10  # a chunk is two bands, each with two rims
    assert chunks(expander, every) is None
    assert len(chunks(expander, every[:1])) == 1


def test_a_subgraph_checks_its_positions():
    K = described(nx.path_graph(4))
    for edges, nodes in [([1, 0], None), ([3], None), ([0], [0, 0, 1]), ([2], [1, 2])]:
        with pytest.raises(InputError, match="of a subgraph must"):
            K.subgraph(edges, nodes)


def test_non_edges_are_distinct_unjoined_and_within_one_complex():
    graphs = nx.complete_graph(6), nx.path_graph(9), nx.empty_graph(1), nx.cycle_graph(12)
    K = cocycle.batch([cocycle.from_networkx(G) for G in graphs])
    pairs = NonEdges(Dataset.of(K)).beside(K.edges, np.random.default_rng(0), unlike=K.edges[:0])
    owners = K.membership().pattern.rows
    assert len(set(map(tuple, pairs)) - set(map(tuple, K.edges))) == K.count(1)
    assert (pairs[:, 0] < pairs[:, 1]).all()
    assert (owners[pairs[:, 0]] == owners[pairs[:, 1]]).all()
    with pytest.raises(InputError, match="sparser"):
        NonEdges(Dataset.of(K[0])).beside(K[0].edges, np.random.default_rng(0))


def test_pairs_are_found_by_id_and_by_complex():
    one = Dataset.of(cocycle.graph([("a", "7"), ("7", "c")]))
    assert read_pairs([("c", 7), ("a", "c")], one).tolist() == [[2, 1], [0, 2]]
    two = Dataset.of([cocycle.graph([(0, 1), (1, 2)])] * 2)
    assert read_pairs([(0, 2, 1)], two).tolist() == [[3, 5]]
    for pairs, data, message in [([("a", "z")], one, "'z'"), ([("a", "a")], one, "itself"), ([(0, 2)], two, "complex")]:
        with pytest.raises(InputError, match=message):
            read_pairs(pairs, data)
