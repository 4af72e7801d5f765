from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import cocycle
from cocycle import InputError


def graphs(data):
    return [nx.Graph(K.edges.tolist()) for K in data.complex]


def test_the_first_test_set_of_the_study_has_its_published_checksum():
    data = cocycle.load("triangles:universe:train=1:validation=8:test=1", root="cache")
    published = data.splits[0].validation
    assert (data.complex[published].count(1), data.target.numbers[published].sum()) == (3347, 6566)
    nodes = cocycle.load("triangles:universe:train=1:validation=3:test=1", root="cache", target="community")
    assert [np.unique(nodes.owners(0)[part]).tolist() for part in nodes.splits[0]] == [[0], [1, 2, 3], [4]]
    assert len(list(Path("cache/universe").iterdir())) == 3  # a smaller family is read from a larger one


def test_regular_graphs_are_regular_counted_rightly_and_the_same_however_many_are_made():
    small, large = (cocycle.load(f"triangles:regular:train={n}:validation=1:test=2", root=str(n)) for n in (2, 3))
    assert all({degree for _, degree in G.degree} == {6} for G in graphs(large))
    assert large.target.numbers.tolist() == [sum(nx.triangles(G).values()) // 3 for G in graphs(large)]
    assert np.array_equal(small.complex.edges, large.complex[[0, 1, 3, 4, 5]].edges)
    assert nx.utils.edges_equal(graphs(large)[1].edges, nx.random_regular_graph(6, 100, seed=100_001).edges)


def test_the_frustrated_triangles_are_counted_rightly():
    data = cocycle.load("triangles:frustrated:train=3:validation=1:test=1")
    signs = data.attributes[1].numbers.to_numpy().reshape(5, 180)
    for G, K, row, count in zip(graphs(data), data.complex, signs, data.target.numbers, strict=True):
        sign = dict(zip(map(tuple, K.edges.tolist()), row, strict=True))
        triangles = [sorted(clique) for clique in nx.enumerate_all_cliques(G) if len(clique) == 3]
        assert len(triangles) == 180 and count == sum(sign[u, v] * sign[v, w] * sign[u, w] < 0 for u, v, w in triangles)


@pytest.mark.parametrize(
    ("name", "message"),
    [("triangles", "universe, regular"), ("triangles:regular:train=0", "train is 0"), ("triangles:regular:n=3", "'n'")],
)
def test_mistakes_in_the_name_are_explained(name, message):
    with pytest.raises(InputError, match=message):
        cocycle.load(name, root="cache")
