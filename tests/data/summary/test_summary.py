import json
from itertools import permutations

import networkx as nx
import numpy as np
import pytest

import cocycle
from cocycle import Dataset, InputError
from cocycle.cli import describing


@pytest.mark.parametrize("seed", range(4))
def test_a_graph_agrees_with_networkx(seed):
    G, y = nx.gnm_random_graph(40, 20 + 15 * seed, seed=seed), np.random.default_rng(seed).integers(3, size=40)
    nx.set_node_attributes(G, dict(enumerate(y.tolist())), "y")
    found = cocycle.inspect(Dataset.of(cocycle.from_networkx(G), y))
    degrees, sizes = [d for _, d in G.degree], list(map(len, nx.connected_components(G)))
    assert list(found["degrees"].values()) == [min(degrees), np.median(degrees), np.mean(degrees), max(degrees)]
    assert found["components"] == {"count": len(sizes), "largest": max(sizes)}
    assert found["isolated"] == nx.number_of_isolates(G)
    assert found["homophily"]["edge"] == pytest.approx(np.mean([y[u] == y[v] for u, v in G.edges]))
    assert found["homophily"]["adjusted"] == pytest.approx(nx.attribute_assortativity_coefficient(G, "y"))
    assert json.loads(json.dumps(found, allow_nan=False)) == found


def test_a_hypergraph_counts_each_labelled_member_once():
    cells, y = [(0, 1, 2, 3), (2, 3, 6), (4,), (0, 6), ()], ["a", "a", "b", "b", "a", "b", None]
    found = cocycle.inspect(Dataset.of(cocycle.hypergraph(cells, nodes=7), y))
    alike = [np.mean([y[u] == y[v] for u, v in permutations(cell, 2)]) for cell in ((0, 1, 2, 3), (2, 3))]
    same, chance = np.average(alike, weights=[4, 2]), (2 / 6) ** 2 + (4 / 6) ** 2
    assert found["homophily"] == pytest.approx({"edge": same, "adjusted": (same - chance) / (1 - chance)})
    assert (found["components"], found["isolated"], found["incidences"]) == ({"count": 3, "largest": 5}, 2, 10)
    assert found["hyperedge_sizes"] == {"min": 0, "median": 2, "mean": 2, "max": 4}


def test_one_huge_hyperedge_makes_no_pairs():
    found = cocycle.inspect(Dataset.of(cocycle.hypergraph(np.arange(200_000)[None]), np.arange(200_000) % 2))
    assert found["homophily"]["adjusted"] == pytest.approx(0, abs=1e-4)


def test_classes_and_quantities():
    def target(y):
        return cocycle.inspect(Dataset.of(cocycle.graph([(0, 1)], nodes=len(y)), y))["target"]

    classes = target([10, 2, None, 2, 2])
    assert list(classes["values"].items()) == [("2", 3), ("10", 1)]
    assert classes["balance"] == {"classes": 2, "smallest": 0.25, "largest": 0.75}
    measured = target(np.linspace(0, 1, 21))
    assert (measured["values"], measured["balance"], measured["range"]["median"]) == (None, None, 0.5)
    assert target([None, None])["balance"] is None


def test_the_text_says_what_the_values_do():
    y = np.arange(40) % 4 == 0
    K = cocycle.graph([(0, 4), (4, 0), (4, 5), (1, 1)], x=np.c_[np.arange(40), y])
    shown = " ".join(describing.summary(cocycle.inspect(Dataset.of(K, y))).split())
    for row in (
        "degrees 0 to 2, median 0, mean 0.1",
        "components 38; the largest has 3 nodes isolated nodes 37",
        "class balance 2 classes, from 25.0% to 75.0%",
        "homophily 0.500; -0.333 adjusted for chance",
        "dropped 1 self-loops, 1 repeats",
        "The column 'x1' gives the label 'y' away",
    ):
        assert row in shown


def test_singletons_among_labelled_hyperedges_are_left_to_the_model():
    cells = [(i, i + 1, (i * i) % 31) for i in range(30)]
    data = Dataset.of(cocycle.hypergraph(cells, x=np.eye(31)), np.arange(30) % 2, level="hyperedge")
    with pytest.raises(InputError, match="Set singletons=true"):
        cocycle.inspect(data, lift="singletons")
    assert len(cocycle.train(data, "unigin", singletons=True, epochs=1, progress=False).predictions) == 30
