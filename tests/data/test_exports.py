"""Zachary's karate club, as other programs save it."""

import gzip
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import cocycle
from cocycle import InputError
from tests.data.saved_files import assert_survives_mangling, save

CLUB = nx.relabel_nodes(nx.karate_club_graph(), "p{}".format)
EDGES = nx.to_pandas_edgelist(CLUB)[["source", "target"]]
PEOPLE = pd.DataFrame({"name": list(CLUB), "club": [club for _, club in CLUB.nodes("club")], "age": np.arange(34) % 9})
ADJACENCY = nx.to_pandas_adjacency(CLUB).astype(int)
MEMBERS = pd.DataFrame([[1, 0, 1], [1, 1, 0], [0, 0, 0], [0, 1, 1], [1, 0, 0]], list("abcde"), ["p", "q", "r"])


def weighted_edges(data, name=str):
    K = data.complex
    return {frozenset(map(name, edge)): float(w) for edge, w in zip(K.cells(1), K.weights[1], strict=True)}


WEIGHTS = {frozenset([u, v]): weight for u, v, weight in CLUB.edges(data="weight")}


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (ADJACENCY.to_csv(), "{}"),
        (ADJACENCY.to_csv(index_label="who"), "{}"),
        (ADJACENCY.iloc[::-1].to_csv(), "{}"),
        (ADJACENCY.astype(float).to_csv(sep=";", decimal=","), "{}"),
        (ADJACENCY.to_csv(sep=" ", index_label=False), "{}"),
        (ADJACENCY.to_csv(index=False), "{}"),
        (ADJACENCY.to_csv(header=False), "{}"),
        (ADJACENCY.to_csv(header=False, index=False), "p{}"),
        (pd.DataFrame(ADJACENCY.to_numpy()).to_csv(index=False), "p{}"),
        ("\n".join(nx.generate_edgelist(CLUB)), "{}"),
    ],
    ids=range(10),
)
def test_matrices_and_networkx_lists_give_the_weighted_edges(text, name):
    assert weighted_edges(cocycle.load(save("club.csv", text)), name.format) == WEIGHTS


def test_a_matrix_in_a_dataframe_joins_its_nodes():
    data = cocycle.load(ADJACENCY, nodes=PEOPLE[::-1], target="club")
    assert weighted_edges(data) == WEIGHTS
    assert dict(zip(data.complex.ids, data.target.labels, strict=True)) == dict(CLUB.nodes("club"))


def test_a_matrix_in_a_dataframe_needs_no_names():
    assert weighted_edges(cocycle.load(pd.DataFrame(ADJACENCY.to_numpy())), "p{}".format) == WEIGHTS


def test_a_matrix_need_be_symmetric_only_to_rounding():
    values = np.full((5, 5), 0.3) + np.triu(np.full((5, 5), 1e-16))
    np.savetxt("correlations.csv", values, delimiter=",")
    assert cocycle.load("correlations.csv").complex.weights[1].tolist() == pytest.approx([0.3] * 10)


def test_row_numbers_give_way_to_ids_that_fit_better():
    nodes = pd.DataFrame({"age": [30, 30, 41, 52], "pet": list("wxyz"), "user_id": [4, 3, 2, 1]})
    data = cocycle.load(pd.DataFrame({"source": [1, 2, 3], "target": [2, 3, 4]}), nodes=nodes, target="pet")
    assert dict(zip(data.complex.ids, data.target.labels, strict=True)) == {4: "w", 3: "x", 2: "y", 1: "z"}


@pytest.mark.parametrize("saved", [True, False])
def test_a_wide_table_of_zeros_and_ones_is_a_hypergraph(saved):
    data = cocycle.load(save("members.csv", MEMBERS.to_csv()) if saved else MEMBERS)
    assert data.complex.ids.tolist() == list("abcde")
    cells = dict(zip(data.hyperedge_ids, data.complex.cells(1), strict=True))
    assert cells == {"p": ("a", "b", "e"), "q": ("b", "d"), "r": ("a", "d")}


@pytest.mark.parametrize(
    "text", [MEMBERS.to_csv(), ADJACENCY.iloc[:5, :5].to_csv(), "a b {'weight': 1}\nb c {}\n"], ids=range(3)
)
def test_mangled(text):
    assert_survives_mangling(save("some.csv", text), lambda: cocycle.load("some.csv"), trials=50)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("heading", ["name", "person", ":ID(Person)"])
def test_ids_may_be_in_any_column(heading, header):
    edges = save("edges.csv", EDGES[::-1].to_csv(index=False, header=header))
    people = PEOPLE[["club", "age", "name"]].rename(columns={"name": heading})
    data = cocycle.load(edges, nodes=save("nodes.csv", people.to_csv(index=False)), target="club")
    assert data.complex.counts == (34, 78) and data.attributes[0].numeric == ["age"]
    assert dict(zip(data.complex.ids, data.target.labels, strict=True)) == dict(CLUB.nodes("club"))


def test_a_gap_before_the_first_id_makes_no_header():
    data = cocycle.load(
        save("edges.csv", "from,to\na,b\nb,c\n"), nodes=save("nodes.csv", "pet,who\n,a\ncat,b\ncat,c\n")
    )
    assert data.complex.ids.tolist() == ["a", "b", "c"]


def test_of_two_columns_that_fit_the_edges_that_called_id_is_taken():
    data = cocycle.load(save("edges.csv", "1,2\n2,3\n"), nodes=save("nodes.csv", "rank,user_id\n1,3\n2,1\n3,2\n"))
    assert dict(zip(data.complex.ids, data.attributes[0].numbers["rank"], strict=True)) == {"3": 1, "1": 2, "2": 3}


def test_the_ids_of_edges_are_no_feature():
    gephi = save("edges.csv", "Source,Target,Id,km\na,b,0,5\nb,a,1,5\nb,c,2,7\n")
    assert cocycle.load(gephi).attributes[1].numeric == ["km"]
    graph = nx.Graph([("a", "b", {"id": 0, "km": 5}), ("b", "c", {"id": 1, "km": 7})])
    assert cocycle.load(graph).attributes[1].numeric == ["km"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("neo4j.csv", ":START_ID(P),role,:END_ID(P)\n1,x,2\n2,y,3\n"),
        ("timed.csv", "start,end,source,target\n1990,1995,1,2\n1995,1999,2,3\n"),
        ("facts.tsv", "head\trelation\ttail\n1\tlikes\t2\n2\tknows\t3\n"),
        ("cytoscape.sif", "1\tpp\t2\n2\tpp\t3\n"),
    ],
)
def test_ends_that_are_not_the_first_two_columns(name, text):
    assert cocycle.load(save(name, text)).complex.cells(1) == [("1", "2"), ("2", "3")]


def test_times_are_not_taken_for_ends():
    with pytest.raises(InputError, match='`ends="start,end"` or `ends="user1,user2"`'):
        cocycle.load(save("calls.csv", "user1,user2,start,end\na,b,1,5\nb,c,5,9\n"))
    assert cocycle.load("calls.csv", ends="user1,user2").complex.cells(1) == [("a", "b"), ("b", "c")]


def test_link_prediction_tests_the_edges_that_the_user_marked():
    edges = EDGES.assign(split=np.resize(["train", "train", "train", "val", "test"], 78))
    table = cocycle.train(cocycle.load(edges), model="gcn", task="link", epochs=1).predictions
    tested = table[(table["split"] == "test") & table["linked"]]["id"]
    marked = edges[edges["split"] == "test"]
    assert {frozenset(pair.split()) for pair in tested} == set(map(frozenset, marked[["source", "target"]].to_numpy()))


def test_the_raw_folder_of_ogb():
    files = {
        "raw/num-node-list": "3\n2\n2\n",
        "raw/num-edge-list": "2\n1\n0\n",
        "raw/edge": "0,1\n2,1\n1,0\n",
        "raw/node-feat": "".join(f"{node},1\n" for node in range(7)),
        "raw/edge-feat": "4\n5\n6\n",
        "raw/graph-label": "1\n0\n1\n",
        "split/scaffold/train": "2\n",
        "split/scaffold/valid": "0\n",
        "split/scaffold/test": "1\n",
    }
    for name, text in files.items():
        save(f"mol/{name}.csv", text)
        save(f"packed/{name}.csv.gz", "").write_bytes(gzip.compress(text.encode()))
    for data in map(cocycle.load, ("mol", "packed", "packed/raw")):
        assert [K.counts for K in data.complex] == [(3, 2), (2, 1), (2, 0)]
        assert data.complex.edges.tolist() == [[0, 1], [1, 2], [3, 4]]
        assert data.attributes[1].numbers["x0"].tolist() == [4, 5, 6] and data.target.labels.tolist() == [1, 0, 1]
        assert [part.tolist() for part in data.splits[0]] == [[2], [0], [1]]
    for name in files:
        assert_survives_mangling(Path(f"mol/{name}.csv"), lambda: cocycle.load("mol"), trials=15)
        save(f"mol/{name}.csv", files[name])
