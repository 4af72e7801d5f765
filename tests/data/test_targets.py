"""Several targets and multi-label targets, from every kind of source."""

import gzip
import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data
from typer.testing import CliRunner

import cocycle
from cocycle import Dataset, InputError, load
from cocycle.cli import app
from cocycle.data import write_hif
from cocycle.data.target import PAIRS

NAN = float("nan")
EDGES = "source,target\np,q\nq,r\nr,s\n"
PATH = cocycle.graph([("p", "q"), ("q", "r"), ("r", "s")])
ITEMS = pd.DataFrame(
    {"a": [1.5, NAN, NAN, 4], "x": [5, 6, 7, 8], "b": ["u", "v", None, None], "tags": ["m; n;m", None, ";", "n"]}
)
SEVERAL = {"b": ["u", "v", None, None], "a": [1.5, None, None, 4]}
TAGS = [("m", "n"), None, (), ("n",)]


def save(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text if isinstance(text, str) else text.to_csv(index=False))
    return name


def values(data):
    """Each target's labels by name, with None for a gap."""
    return {
        t.name: [v if k else None for v, k in zip(t.labels if t.numbers is None else t.numbers, t.known, strict=True)]
        for t in data.targets
    }


def features(data):
    return [name for some in data.attributes.values() for name in some.numeric + some.categorical]


def records(frame=ITEMS):
    return [row.dropna().to_dict() for _, row in frame.iterrows()]


def on_nodes(given):
    G = nx.path_graph("pqrs")
    nx.set_node_attributes(G, dict(zip(G, given, strict=True)))
    return G


def written(G, name):
    Path(name).parent.mkdir(exist_ok=True)
    (nx.write_gml if name.endswith(".gml") else nx.write_graphml)(G, name)
    return name


def graphs(given):
    return [nx.Graph([(0, 1)], **attributes) for attributes in given]


def folder_of_graphs():
    for number, G in enumerate(graphs(records())):
        written(G, f"folder/g{number}.graphml")
    return "folder"


def folder_with_labels():
    for number in range(4):
        save(f"folder/g{number}.csv", EDGES)
    save("folder/labels.csv", ITEMS.assign(file=[f"g{number}" for number in range(4)]))
    return "folder"


def hif():
    nodes = [{"node": node, "attrs": attrs} for node, attrs in zip("pqrs", records(), strict=True)]
    return save("h.json", json.dumps({"nodes": nodes, "incidences": [{"edge": 0, "node": "p"}]}))


NODES, STAR = ITEMS.assign(id=list("pqrs")), ITEMS.assign(source=0, target=[1, 2, 3, 4])
NODES = NODES[["id", *ITEMS]]
SOURCES = {
    "node table": (0, lambda: (save("e.csv", EDGES), {"nodes": save("n.csv", NODES)})),
    "DataFrame": (0, lambda: (save("e.csv", EDGES), {"nodes": NODES})),
    "node table beside an object": (0, lambda: (nx.path_graph("pqrs"), {"nodes": NODES[::-1]})),
    "edge table": (PAIRS, lambda: (save("e.csv", STAR), {})),
    "cell table": (1, lambda: (STAR[["source", "target"]], {"cells": pd.concat([CELLS, ITEMS], axis=1)})),
    "incidences": (0, lambda: (save("i.csv", NODES.rename(columns={"id": "node"}).assign(hyperedge="h")), {})),
    "labels": (None, lambda: (graphs([{}] * 4), {"labels": save("l.csv", ITEMS)})),
    "a folder's labels": (None, lambda: (folder_with_labels(), {})),
    "NetworkX nodes": (0, lambda: (on_nodes(records()), {})),
    "NetworkX edges": (PAIRS, lambda: (nx.Graph([(0, i + 1, given) for i, given in enumerate(records())]), {})),
    "NetworkX graphs": (None, lambda: (graphs(ITEMS.to_dict("records")), {})),
    "GraphML": (0, lambda: (written(on_nodes(records()), "g.graphml"), {})),
    "GML": (0, lambda: (written(on_nodes(records()), "g.gml"), {})),
    "folder of GraphML": (None, lambda: (folder_of_graphs(), {})),
    "HIF": (0, lambda: (hif(), {})),
}
CELLS = pd.DataFrame({"cell": ["0 1", "2 0", "0 3", "0 4"]})


@pytest.mark.parametrize("kind", SOURCES)
def test_several_targets_with_gaps(kind):
    rank, make = SOURCES[kind]
    source, tables = make()
    data = load(source, **tables, target=["b", "a"])
    assert list(values(data).items()) == list(SEVERAL.items())
    assert data.target.known.tolist() == [True, True, False, True]
    assert {data.target.rank, *(target.rank for target in data.targets)} == {rank}
    assert set(features(data)) - {"label"} == (set() if rank is None else {"x", "tags"})  # GML's label names a node


@pytest.mark.parametrize("kind", SOURCES)
def test_multilabel(kind):
    rank, make = SOURCES[kind]
    source, tables = make()
    data = load(source, **tables, target="tags", multilabel=";", ignore=[] if rank is None else ["a"])
    assert values(data) == {"tags": TAGS}
    assert (data.targets, data.target.separator, data.target.numbers) == ((data.target,), ";", None)
    assert "tags" not in features(data)


@pytest.mark.parametrize("kind", SOURCES)
def test_a_mistyped_target_among_several_is_named(kind):
    source, tables = SOURCES[kind][1]()
    with pytest.raises(InputError, match="no column 'typo'"):
        load(source, **tables, target=["a", "typo"])


def test_rows_of_several_targets_move_together():
    target = load(save("e.csv", EDGES), nodes=NODES, target=["b", "a"]).target.on(None, np.array([3, -1, 2, 0]))
    assert target.known.tolist() == [True, False, False, True]
    assert values(Dataset(cocycle.batch([PATH] * 4), target=target)) == {
        "b": [None, None, None, "u"],
        "a": [4, None, None, 1.5],
    }


def test_targets_from_two_tables_keep_the_order_asked_for():
    G = on_nodes(records(ITEMS[["a", "x"]]))
    for order in (["a", "b"], ["b", "a"]):
        data = load(G, nodes=NODES[["id", "b"]], target=order)
        assert (list(values(data)), values(data), features(data)) == (order, SEVERAL, ["x"])
        tables = [CELLS.assign(b=ITEMS.b), CELLS.assign(a=ITEMS.a)]
        data = load(STAR[["source", "target"]], cells=tables, target=order)
        assert (list(values(data)), values(data), features(data)) == (order, SEVERAL, [])


def test_with_categorical_ignore_and_a_split():
    nodes = NODES.assign(b=["NA", "07", "7", ""], split=["train", "train", "val", "test"])
    data = load(save("e.csv", EDGES), nodes=nodes, target=["a", "b"], categorical="b", ignore=["tags"])
    assert values(data) == {"a": SEVERAL["a"], "b": ["NA", "07", "7", None]}
    assert (features(data), [part.tolist() for part in data.splits[0]]) == (["x"], [[0, 1], [2], [3]])
    data = load(on_nodes(records()), target=["a", "x"], categorical=["x"])
    assert [target.categorical for target in data.targets] == [None, True]


def test_targets_that_do_not_go_together_are_refused():
    edges = STAR.assign(source="p", target=list("qrst"))[["source", "target", "a", "x"]]
    nodes = pd.DataFrame({"id": list("pqrst"), "b": list("uvuvu")})
    for options, message in [
        ({"target": ["b", "B"]}, "'b' is named twice"),
        ({"target": ["a", "b"]}, "'a' is of the edge table's rows, but 'b' is of nodes"),
        ({"target": ["a", "x"], "flows": ["x"]}, "'x' is a flow, but 'a' is not"),
        ({"multilabel": ";"}, "needs a target"),
        ({"target": "b", "multilabel": ""}, "must be a separator"),
        ({"target": "b", "multilabel": True}, "must be a separator"),
    ]:
        with pytest.raises(InputError, match=message):
            load(edges, nodes=nodes, **options)
    G = on_nodes(records())
    G.graph["whole"] = 1
    with pytest.raises(InputError, match="'a' is of nodes, but 'whole' is of whole complexes"):
        load(G, target=["a", "whole"])


def test_several_flows():
    edges = pd.DataFrame({"source": ["a", "b", "c"], "target": ["b", "c", "a"], "f": [1, 2, 3], "g": [4, NAN, 6]})
    data = load(edges, target=["g", "f"], flows=["f", "g"])
    assert values(data) == {"g": [4, -6, None], "f": [1, -3, 2]}
    assert data.target.oriented and not data.complex.flows


def test_columns_that_are_constant_in_each_graph_label_the_graphs():
    edges = pd.DataFrame({"graph_id": list("gghh"), "source": 0, "target": [1, 2, 1, 2], "each": [1, 2, 3, 4]})
    edges = edges.assign(a=[1, 1, 2, 2], b=[NAN, NAN, 5, 5], zero=0)
    assert values(load(edges, target=["a", "b"])) == {"a": [1, 2], "b": [None, 5]}
    assert load(edges, target=["each", "zero"], ignore="b").target.rank == PAIRS
    with pytest.raises(InputError, match="'a' is of whole complexes, but 'each' is of the edge table"):
        load(edges, target=["a", "each"])


def test_subfolders_beside_an_attribute():
    for name, G in zip(["cat/1", "dog/2"], graphs([{"a": 1.5}, {"a": 2.5}]), strict=True):
        Path("pets").mkdir(exist_ok=True)
        written(G, f"pets/{name}.graphml")
    assert values(load("pets", target=["a", "folder"])) == {"a": [1.5, 2.5], "folder": ["cat", "dog"]}


def test_several_targets_of_a_named_data_set():
    data = load("triangles:regular:train=2:validation=1:test=1", root=".", target=["log_triangles", "triangles"])
    np.testing.assert_allclose(data.targets[0].numbers, np.log1p(data.targets[1].numbers))


def test_the_flags():
    def inspected(*flags):
        result = CliRunner().invoke(app, ["inspect", save("e.csv", EDGES), "--nodes", save("n.csv", NODES), *flags])
        assert result.exit_code == 0, result.output
        return result.stdout

    found = json.loads(inspected("--target", "b", "--target", "a", "--json"))
    assert [(target["name"], target["missing"]) for target in found["targets"]] == [("b", 2), ("a", 2)]
    assert (found["target"]["labelled"], found["columns"]["0"]) == (3, {"numeric": ["x"], "categorical": ["tags"]})
    assert "3 items have a label, and 4 labels are missing" in inspected("--target", "b", "--target", "a")
    assert "2 labels, 3 memberships" in inspected("--target", "tags", "--multilabel", ";", "--ignore", "a")


@pytest.mark.parametrize(
    "text, separator",
    [
        ("id,tags\np,m;n\nq,NA\nr,;\ns,N\n", ";"),
        ('id;tags\np;"m;n"\nq;\nr;";"\ns;n\n', ";"),
        ("id;tags\np;m, n\nq;\nr;,\ns;n,\n", ","),
        ("id tags\np m;n\nq NA\nr ;\ns n;\n", ";"),
        ("id,tags\np,[m n]\nq,\nr,[]\ns,[n]\n", " "),
        ("id,tags\np,\"['m', 'n']\"\nq,\nr,[]\ns,['n']\n", ","),
    ],
)
def test_ways_to_write_lists_of_labels(text, separator):
    data = load(save("e.csv", EDGES), nodes=save("n.csv", text), target="tags", multilabel=separator)
    assert (values(data), data.target.separator) == ({"tags": TAGS}, separator)


@pytest.mark.parametrize("separator", ";,|")
def test_a_single_column_of_lists_is_not_taken_for_several_columns(separator):
    lines, expected = "m;n\nNA\n;\nn;\n".replace(";", separator), [("m", "n"), None, (), ("n",)]
    assert values(load([PATH] * 4, labels=save("l.txt", lines), multilabel=separator)) == {"label": expected}
    data = load([PATH] * 4, labels=save("l.txt", "tags\n" + lines), target="tags", multilabel=separator)
    assert values(data) == {"tags": expected}


def test_a_forgotten_or_wrong_separator_gets_a_note():
    nodes = NODES[["id"]].assign(tags=["m|n", "m", "n", "NA|M"])
    assert 'multilabel="|"' in load(PATH, nodes=nodes, target="tags").notes[-1]
    assert "holds the separator ';'" in load(PATH, nodes=nodes, target="tags", multilabel=";").notes[-1]
    data = load(
        PATH, nodes=nodes.assign(tags=["NA", "m|M", "1.0", "1"]), target="tags", multilabel="|", categorical="tags"
    )
    assert values(data) == {"tags": [("NA",), ("m", "M"), ("1.0",), ("1",)]}


@pytest.mark.parametrize("kind", [list, tuple, set, np.array])
def test_python_lists_are_labels(kind):
    lists = [None if labels is None else kind(labels) for labels in TAGS]
    G, nodes = on_nodes([{"tags": labels} for labels in lists]), NODES[["id"]].assign(tags=pd.Series(lists))
    for data in (load(G, target="tags"), load(PATH, nodes=nodes, target="tags"), Dataset.of(PATH, lists)):
        assert (*values(data).values(), data.target.separator, features(data)) == (TAGS, ";", [])
    assert values(load(graphs([{"tags": labels} for labels in lists]), target="tags")) == {"tags": TAGS}


def test_lists_in_files():
    lists = [None if labels is None else list(labels) for labels in TAGS]
    NODES[["id"]].assign(tags=lists).to_parquet("n.parquet")
    assert values(load(PATH, nodes="n.parquet", target="tags")) == {"tags": TAGS}
    G = on_nodes([{} if labels is None else {"tags": labels} for labels in lists])
    assert values(load(written(G, "g.gml"), target="tags")) == {"tags": TAGS}
    write_hif(Dataset.of(PATH, ITEMS[["a", "b"]].assign(tags=lists)), "h.json")
    assert values(load("h.json", target=["b", "a", "tags"])) == SEVERAL | {"tags": TAGS}


def test_lists_of_numbers_of_one_length_are_columns_unless_multilabel_is_given():
    lists = [[1, 2], [3, 4], [1, 4], [2, 3]]
    sources = [(on_nodes([{"y": y} for y in lists]), {}), (PATH, {"nodes": NODES[["id"]].assign(y=lists)})]
    for source, tables in [*sources, (graphs([{"y": y} for y in lists]), {})]:
        data = load(source, **tables, target="y")
        assert (values(data), features(data)) == ({"y0": [1, 3, 1, 2], "y1": [2, 4, 4, 3]}, [])
        assert values(load(source, **tables, target="y", multilabel=";"))["y"][:2] == [("1", "2"), ("3", "4")]
    with pytest.raises(InputError, match="another length in item 1 than in item 0"):
        load(graphs([{"y": [1, 2]}, {"y": [3]}]), target="y")


MATRIX = np.array([[0, 1.5], [NAN, 2], [NAN, NAN], [1, NAN]])
COLUMNS = {"y0": [0, None, None, 1], "y1": [1.5, 2, None, None]}


@pytest.mark.parametrize(
    "y",
    [
        MATRIX,
        torch.tensor(MATRIX),
        list(torch.tensor(MATRIX)),
        MATRIX.tolist(),
        [[0, 1.5], (None, 2), None, [1, NAN]],
        {"s": [1, NAN], "p": [0, 1.5], "q": [NAN, 2]},
        pd.DataFrame(MATRIX),
        pd.DataFrame(MATRIX, list("pqrs"), ["y0", "y1"]).iloc[[3, 0, 1]],
    ],
)
def test_columns_of_y(y):
    data = Dataset.of(PATH, y)
    assert values(data) == COLUMNS
    assert [target.categorical for target in data.targets] == [None, None]


def test_other_forms_of_y():
    assert values(Dataset.of([PATH] * 4, ITEMS[["b", "a"]])) == SEVERAL
    assert values(Dataset.of(PATH, MATRIX[:3], level="edge", oriented=True))["y1"] == [1.5, 2, None]
    assert values(Dataset.of(PATH, [[2, 1], [], [3], None])) == {"y": [("2", "1"), (), ("3",), None]}
    assert values(Dataset.of(PATH, [{1, 0}] * 4))["y"][0] == ("0", "1")
    assert values(Dataset.of(PATH, {"q": ["m", "n"]})) == {"y": [None, ("m", "n"), None, None]}
    assert list(values(Dataset.of(PATH, np.array([["m", "n"]] * 4)))) == ["y0", "y1"]
    assert Dataset.of(PATH).targets == ()
    for y, message in [
        (np.zeros((4, 2, 2)), "has shape"),
        (np.zeros((4, 0)), "has shape"),
        ([[0.5, 1], [0.5], [1], [2]], "from 1 to 2 values"),
        ([[["m"]], [], [], []], "a label is text or a number"),
        (pd.DataFrame(MATRIX, columns=["a", "a"]), "named twice"),
        (pd.DataFrame(MATRIX, list("pqrz")), "'z' of y is not the id of a node"),
    ]:
        with pytest.raises(InputError, match=message):
            Dataset.of(PATH, y)
    with pytest.raises(InputError, match="rename_axis"):
        Dataset.of(cocycle.graph([(3, 1), (0, 2)], nodes=[3, 1, 0, 2]), pd.DataFrame(MATRIX))


def test_pyg():
    index, y = torch.tensor([[0], [1]]), torch.tensor(MATRIX)
    of_graphs = [Data(edge_index=index, num_nodes=2, y=row[None]) for row in y]
    for source, rank in ((Data(edge_index=index, num_nodes=4, y=y), 0), (of_graphs, None)):
        data = load(source)
        assert (values(data), data.target.rank, data.targets[0].categorical) == (COLUMNS, rank, None)
        assert values(load(source, target="y1")) == {"y1": COLUMNS["y1"]}
        assert list(values(load(source, target=["y1", "y0"]))) == ["y1", "y0"]
    data = load(Data(edge_index=index, num_nodes=2, y=torch.tensor([[3, -100], [4, 1]])))
    assert (values(data), data.targets[1].categorical) == ({"y0": [3, 4], "y1": [None, 1]}, True)


def test_npz():
    masks = {"train_mask": [1, 1, 0, 0], "test_mask": [0, 0, 1, 1]}
    np.savez("g.npz", edges=[[0, 1]], x=np.eye(4)[:, :2], y=MATRIX, other=[7, 8, 9, 7], **masks)
    assert values(load("g.npz")) == values(load("g.npz", target="y")) == COLUMNS
    data = load("g.npz", target=["other", "y1", "x0"])
    assert values(data) == {"other": [7, 8, 9, 7], "y1": COLUMNS["y1"], "x0": [1, 0, 0, 0]}
    assert (features(data), data.splits[0].test.tolist()) == (["x1"], [2, 3])
    with pytest.raises(InputError, match="'y0' holds one number per item"):
        load("g.npz", multilabel=";")
    np.savez("h.npz", hyperedge_index=[[0, 1], [0, 0]], x=np.eye(4), y=MATRIX)
    assert values(load("h.npz")) == COLUMNS


def test_tu():
    for part, text in {"graph_indicator": "1\n1\n2\n2", "A": "1,2\n3,4", "graph_attributes": "1, 2.5\n0, nan"}.items():
        save(f"tu/T_{part}.txt", text)
    data = load("tu")
    assert values(data) == {"graph_attribute_0": [1, 0], "graph_attribute_1": [2.5, None]}
    assert [target.categorical for target in data.targets] == [False, False]
    save("tu/T_graph_labels.txt", "1\n-1")
    assert values(load("tu")) == {"graph_label": [1, -1]}
    assert list(values(load("tu", target=["graph_attribute_1", "graph_label"]))) == ["graph_attribute_1", "graph_label"]


def ogb(labels):
    """Graphs of one edge, with labels as the benchmark's own writer saves them."""
    Path("ogb/raw").mkdir(parents=True)
    for part, line in {"num-node-list": "2\n", "num-edge-list": "1\n", "edge": "0,1\n"}.items():
        Path(f"ogb/raw/{part}.csv.gz").write_bytes(gzip.compress(line.encode() * len(labels)))
    pd.DataFrame(labels).to_csv("ogb/raw/graph-label.csv.gz", header=False, index=False)
    return "ogb"


@pytest.mark.parametrize("width", [1, 2])
def test_ogb_with_empty_fields(width):
    assert list(values(load(ogb(MATRIX[:, :width]))).values()) == list(COLUMNS.values())[:width]


def test_tox21(real_data):
    table = pd.read_csv(path := real_data / "molecules/tox21.csv")
    tasks, folder = list(table)[:12], ogb(table.iloc[:, :12])
    for data in (load(folder), load(folder, labels=path, target=tasks)):
        assert sum(target["missing"] for target in cocycle.inspect(data)["targets"]) == 16_026
        np.testing.assert_array_equal(np.stack([target.numbers for target in data.targets], axis=1), table[tasks])
        assert {target.categorical for target in data.targets} == {None}


def test_blogcatalog(real_data):
    home = real_data / "multilabel/blogcatalog"
    found = cocycle.inspect(load(home / "edges.csv.gz", nodes=home / "nodes.csv", target="groups", multilabel=";"))
    lists = found["target"]["multilabel"]
    assert (lists["labels"], lists["memberships"], found["target"]["labelled"]) == (39, 14_476, 10_312)
    assert (found["columns"], found["notes"]) == ({}, [])


def test_leaks_are_found_for_each_target_and_each_label():
    random = np.random.default_rng(0)
    a, b, noise = random.integers(2, size=(3, 200))
    K = cocycle.graph([], x=np.c_[noise, a, 1 - b])
    notes = cocycle.inspect(Dataset.of(K, np.c_[b, np.where(noise, a, NAN)]))["notes"]
    assert [note.partition(" away")[0] for note in notes] == [
        "The column 'x2' gives the label 'y0'",
        "The column 'x1' gives the label 'y1'",
    ]
    lists = [{label for label, held in zip("mn", row, strict=True) if held} for row in np.c_[a, b]]
    (note,) = cocycle.inspect(Dataset.of(K, lists))["notes"]
    assert note.split(": ")[1] in ('`ignore=["x1", "x2"]`', '`ignore=["x2", "x1"]`')
    assert not cocycle.inspect(Dataset.of(cocycle.graph([], x=noise[:, None]), lists))["notes"]
