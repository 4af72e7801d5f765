"""The objects of NetworkX, XGI and TopoNetX."""

import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Data

import cocycle
from cocycle import InputError


def test_a_node_without_edges_keeps_its_feature_and_label():
    G = nx.Graph()
    G.add_nodes_from((node, {"value": node, "y": f"class {node}"}) for node in (8, 3, 5))
    G.add_edge(8, 5)
    data = cocycle.load(G, target="y")
    assert data.attributes[0].numbers["value"][data.complex.edges[0]].tolist() == [8, 5]
    assert (data.complex.ids[1], data.target.labels[1]) == (3, "class 3")


def test_vectors_become_columns_and_other_objects_are_noted():
    G = nx.MultiDiGraph([((0, 0), "b"), ("b", (0, 0))])
    nx.set_node_attributes(G, {(0, 0): {"x": torch.ones(2), "n": np.int8(3), "tags": {1}}, "b": {"x": [2, 3], "n": 4}})
    data = cocycle.load(G)
    assert data.attributes[0].numbers.to_dict("list") == {"n": [3, 4], "x0": [1, 2], "x1": [1, 3]}
    assert (data.complex.cells(1), data.complex.dropped) == ([((0, 0), "b")], {"repeats": 1})
    assert data.directed and "'tags'" in data.notes[0]


def test_the_metadata_of_one_graph_is_no_feature_of_its_nodes():
    club = nx.Graph(nx.karate_club_graph(), created="01/02/2024")
    assert cocycle.load(club, target="club").complex_attributes.names == []


def test_the_two_sides_of_a_bipartite_graph():
    G = nx.complete_bipartite_graph(2, 3)
    assert cocycle.load(G).node_kinds.tolist() == [0, 0, 1, 1, 1]
    assert cocycle.load(G, bipartite=False).node_kinds is None


def test_train_and_predict_on_networkx():
    club = nx.karate_club_graph()
    data = cocycle.load(club, target="club")
    model = cocycle.train(data, "gcn", epochs=3, progress=False).model
    assert model.predict(club).p_Officer.tolist() == pytest.approx(model.predict(data).p_Officer.tolist())


def test_many_graphs_by_name():
    graphs = {f"ring {n}": nx.Graph(nx.cycle_graph(n), odd=bool(n % 2)) for n in (3, 4, 5)}
    data = cocycle.load(graphs, target="odd")
    assert (data.names.tolist(), data.target.labels.tolist()) == (list(graphs), ["true", "false", "true"])
    assert cocycle.inspect(list(graphs.values()))["components"] == {"count": 3, "largest": 5}
    with pytest.raises(InputError, match="a Graph and a int"):
        cocycle.load([nx.path_graph(2), 3])


def test_load_takes_pyg_with_options():
    graph = Data(torch.eye(2), torch.tensor([[0, 1], [1, 0]]), edge_weight=torch.tensor([1.0, 2]))
    data = cocycle.load(graph, merge="sum", ignore="x0")
    assert (data.complex.weights[1].tolist(), data.attributes[0].numeric) == ([3], ["x1"])


def test_xgi():
    xgi = pytest.importorskip("xgi")
    H = xgi.Hypergraph({"a": [5, 2], "b": [2, 3, 4]})
    H.add_node(9, age=1)
    H.set_edge_attributes({"a": {"weight": 2, "topic": "x"}, "b": {"topic": "y"}})
    data = cocycle.load(H, target="topic", ignore="age")
    assert list(map(set, data.complex.cells(1))) == H.edges.members()
    assert (data.complex.count(0), data.complex.weights[1].tolist()) == (5, [2, 1])
    assert (data.hyperedge_ids.tolist(), data.target.labels.tolist()) == (["a", "b"], ["x", "y"])
    assert "heads and tails" in cocycle.load(xgi.DiHypergraph([([1], [2, 3])])).notes[0]
    S = xgi.SimplicialComplex([[1, 2, 3], [3, 4]])
    assert (cocycle.load(S).complex.domain, cocycle.load(S).complex.counts) == ("simplicial", (4, 4, 1))


def test_toponetx():
    tnx = pytest.importorskip("toponetx")

    def labelled(X, rank):
        data = cocycle.load(X, target="y")
        assert (data.complex.counts, data.target.rank) == (X.shape, rank)
        known = data.target.labels.dropna()
        return {frozenset(data.complex.cells(rank)[row]): label for row, label in known.items()}

    S = tnx.SimplicialComplex([[3, 1, 2], [2, 5]])
    S.add_simplex([5, 2], y="tail")
    S.add_node(9)
    assert labelled(S, 1) == {frozenset({2, 5}): "tail"}
    C = tnx.CellComplex([[1, 2, 3, 4]])
    C.add_cell([7, 2, 1], rank=2, y="roof")
    C.add_edge(8, 9, weight=2)
    assert labelled(C, 2) == {frozenset({1, 2, 7}): "roof"}
    K = cocycle.load(C).complex
    assert K.cells(2) == [(1, 2, 3, 4), (7, 2, 1)]
    assert [set(edge) for edge, weight in zip(K.cells(1), K.weights[1], strict=True) if weight != 1] == [{8, 9}]
    X = tnx.CombinatorialComplex()
    X.add_cell([1, 2], rank=1)
    X.add_cell([1, 2, 3], rank=2)
    X.add_node(7, y="alone")
    assert labelled(X, 0) == {frozenset({7}): "alone"}
    assert cocycle.inspect(X)["columns"] == {"0": {"numeric": [], "categorical": ["y"]}}
    with pytest.raises(InputError, match="ColoredHyperGraph"):
        cocycle.load(tnx.ColoredHyperGraph([[1, 2]]))


def test_reading_an_object_imports_no_other_library():
    code = (
        "import sys, cocycle, scipy.sparse; cocycle.load(scipy.sparse.eye_array(3, k=1));"
        "print({'networkx', 'xgi', 'toponetx', 'torch_geometric'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
