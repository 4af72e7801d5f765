"""Triples, many graphs, incidences and splits, in every format of table."""

import gzip
from collections import Counter
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cocycle
from cocycle import InputError
from cocycle.data.target import PAIRS
from tests.data.saved_files import assert_survives_mangling, contents, save

FORMATS = ["csv", "tsv.gz", "parquet", "xlsx", "frame"]
KINDS = {
    "graph": {
        "source": "source,target,weight,kind,length\nann,bob,1.5,x,3\nbob,cé,2,y,0.1\ncé,dan,0.25,x,7\n",
        "nodes": "id,age,town,y,split\nbob,40,Ely,dog,val\nann,31.5,Ayr,cat,train\ncé,22,Ayr,cat,test\ndan,7,Ely,,\n",
        "features": "node,feature,value\nann,10,0.5\nann,2,1\ndan,2,3\nann,2,1\n",
    },
    "graphs": {
        "source": "graph_id,source,target\ng2,a,b\ng1,a,b\ng2,c,b\n",
        "nodes": "graph_id,id,x\ng1,a,1\ng2,a,2\ng1,b,3\ng2,b,4\ng2,c,5\ng3,a,6\n",
        "labels": "graph_id,y,split\ng3,u,test\ng1,v,train\ng2,u,val\n",
    },
    "hypergraph": {
        "source": "hyperedge,node,weight,year\np,a,2,2020\nq,c,1,2021\np,b,2,2020\nq,a,1,2021\n",
        "nodes": "id,y\na,u\nb,v\nc,u\nd,v\n",
    },
}


def written(name, table, form):
    frame = pd.read_csv(StringIO(table)) if isinstance(table, str) else table
    writers = {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}
    if form == "tsv.gz":
        Path(f"{name}.{form}").write_bytes(gzip.compress(frame.to_csv(sep="\t", index=False).encode()))
    elif form != "frame":
        writers[form](f"{name}.{form}", index=False)
    return frame if form == "frame" else Path(f"{name}.{form}")


def load(source, form=None, **options):
    tables = {"source": source} | {n: options.pop(n) for n in ("nodes", "features", "labels", "cells") if n in options}
    sources = {n: written(n, text, form) if form else save(f"{n}.csv", text) for n, text in tables.items()}
    return cocycle.load(**sources, **options)


def parts(data):
    return [[part.tolist() for part in split] for split in data.splits]


@pytest.mark.parametrize("form", FORMATS)
def test_a_graph(form):
    data = load(**KINDS["graph"], form=form, target="y")
    nodes, edges = data.attributes[0], data.attributes[1]
    assert data.complex.cells(1) == [("bob", "ann"), ("bob", "cé"), ("cé", "dan")]
    assert data.complex.weights[1].tolist() == [1.5, 2, 0.25]
    assert (edges.numbers.to_dict("list"), edges.categorical) == ({"length": [3, 0.1, 7]}, ["kind"])
    assert (nodes.numbers.to_dict("list"), nodes.categorical) == ({"age": [40, 31.5, 22, 7]}, ["town"])
    assert nodes.sparse.names == ["feature:2", "feature:10"]
    assert nodes.sparse.matrix.toarray().T.tolist() == [[0, 1, 0, 3], [0, 0.5, 0, 0]]
    assert (contents(data)[3], parts(data)) == (["dog", "cat", "cat", None], [[[1], [0], [2]]])
    assert data.roles == {"edge ends": "source, target", "node id": "id", "weight": "weight", "split": "split"}


@pytest.mark.parametrize("form", FORMATS)
def test_many_graphs_that_share_ids(form):
    data = load(**KINDS["graphs"], form=form, target="y")
    assert [K.cells(1) for K in data.complex] == [[("a", "b")], [("a", "b"), ("b", "c")], []]
    assert (data.names.tolist(), data.attributes[0].numbers["x"].tolist()) == (["g1", "g2", "g3"], [1, 3, 2, 4, 5, 6])
    assert (data.target.rank, contents(data)[3], parts(data)) == (None, ["v", "u", "u"], [[[0], [1], [2]]])


@pytest.mark.parametrize("form", FORMATS)
def test_a_hypergraph(form):
    data = load(**KINDS["hypergraph"], form=form, target="y")
    K = data.complex
    assert (K.domain, K.counts, K.cells(1)) == ("hypergraph", (4, 2), [("a", "b"), ("a", "c")])
    assert (data.hyperedge_ids.tolist(), K.weights[1].tolist()) == (["p", "q"], [2, 1])
    assert data.attributes[1].numbers.to_dict("list") == {"year": [2020, 2021]}


@pytest.mark.parametrize("form", FORMATS[:-1])
@pytest.mark.parametrize(("kind", "table"), [(kind, table) for kind in KINDS for table in KINDS[kind]])
def test_a_mangled_table_gives_a_result_or_a_clear_error(kind, table, form):
    sources = {name: written(name, text, form if name == table else "csv") for name, text in KINDS[kind].items()}
    trials = 30 if form == "csv" else 5
    assert_survives_mangling(sources[table], lambda: cocycle.load(**sources, target="y"), trials)


def test_random_graphs_match_a_transcription():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(6, size=(200, 3)), columns=["src", "Graph ID", "dst"])
    data = cocycle.load(rows)
    found = {(name, *sorted(edge)) for name, K in zip(data.names, data.complex, strict=True) for edge in K.cells(1)}
    assert found == {(graph, min(u, v), max(u, v)) for u, graph, v in rows.to_numpy() if u != v}
    data = cocycle.load(rows.rename(columns={"src": "node", "dst": "hyperedge"}))
    found = Counter((data.names[g], e) for g, e in zip(data.owners(1), data.complex.cells(1), strict=True))
    members = rows.groupby(["Graph ID", "dst"])["src"].agg(frozenset)
    assert Counter((g, frozenset(e)) for g, e in found.elements()) == Counter((g, e) for (g, _), e in members.items())


@pytest.mark.parametrize(
    ("edges", "options"),
    [
        ("day,from,to\nmon,a,b\ntue,c,d\ntue,d,e\n", {"graph_id": "Day"}),
        ("graph_id,left,right\nmon,a,b\ntue,c,d\ntue,d,e\n", {}),
        ("mon,a,b\ntue,c,d\ntue,d,e\n", {"graph_id": "1", "header": False}),
        ("source,target\nc,d\na,b\nd,e\n", {"nodes": "id,graph\na,mon\nc,tue\nd,tue\nb,mon\ne,tue\n"}),
        ("graph,source,target\nmon,a,b\ntue,c,d\ntue,d,e\n", {"nodes": "id\ne\nd\nc\nb\na\n"}),
    ],
)
def test_where_the_graphs_may_be_named(edges, options):
    data = load(edges, **options)
    assert (data.names.tolist(), data.complex.ids.tolist()) == (["mon", "tue"], list("abcde"))
    assert [K.cells(1) for K in data.complex] == [[("a", "b")], [("c", "d"), ("d", "e")]]


def test_a_column_with_one_value_per_graph_labels_the_graphs():
    text = "graph,source,target,y,z,set\n1,a,b,u,0,train\n1,b,c,u,1,train\n2,a,b,v,1,test\n"
    data = load(text, target="y")
    assert (data.target.rank, contents(data)[3], parts(data)) == (None, ["u", "v"], [[[0], [], [1]]])
    assert (load(text, target="z").target.rank, len(load(text, categorical="graph", merge="first").complex)) == (
        PAIRS,
        1,
    )


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("edge,node\np,a\np,b\nq,b\n", {}),
        (",Node ID,Hyperedge ID\n0,a,p\n1,b,p\n2,b,q\n3,b,q\n", {}),
        ("author,paper\na,p\nb,p\nb,q\n", {"hyperedge": "paper"}),
        ("p a\np b\nq b\n", {"hyperedge": "1", "header": False}),
    ],
)
def test_where_the_hyperedges_may_be_named(text, options):
    assert load(text, **options).complex.cells(1) == [("a", "b"), ("b",)]


def test_columns_of_incidences_go_to_what_they_describe():
    data = load("node,hyperedge,y,size,topic,role\na,p,u,1,s,x\nb,p,v,2,s,y\nb,q,v,2,t,x\n", target="y")
    assert (data.target.rank, data.attributes[0].numeric, data.attributes[1].categorical) == (0, ["size"], ["topic"])
    assert "Left out 'role'" in data.notes[-1]
    assert "`hyperedge=`" in load("author,paper\n1,7\n2,7\n").notes[-1]


@pytest.mark.parametrize(
    "columns",
    [
        {"split": ["train", "val", "test", ""]},
        {"Set": ["Training", "Validation", "Testing", "NA"]},
        {"fold": ["TRAIN", "dev", "hold-out", "unused"]},
        {"train_mask": [1, 0, 0, 0], "val_mask": [0, 1, 0, 0], "test_mask": [0, 0, 1, 0]},
        {"is_test": [False, False, True, False], "is_train": [True, *[False] * 3], "is_valid": [0, 1, 0, 0]},
    ],
)
def test_a_split_is_never_a_feature(columns):
    nodes = pd.DataFrame({"id": list("abcd"), "by": ["train", "bus", "train", "car"], "y": list("uvuv")} | columns)
    for target in ("y", None):
        data = load("a,b\n", nodes=nodes.to_csv(index=False), target=target, ignore=[] if target else ["y"])
        assert (data.attributes[0].numeric, data.attributes[0].categorical) == ([], ["by"])
        assert parts(data) == ([[[0], [1], [2]]] if target else [])


def test_several_splits_and_splits_of_edges():
    nodes = "id,y,split_0,split_1\na,u,train,test\nb,v,val,train\n"
    assert parts(load("a,b\n", nodes=nodes, target="y")) == [[[0], [], [1]], [[1], [], [0]]]
    data = load("a,b\n", nodes=nodes, target="y", split_column="split_1")
    assert (parts(data), data.attributes[0].categorical) == ([[[1], [], [0]]], [])
    assert parts(load("source,target,y,split\na,b,u,test\nb,c,v,train\n", target="y")) == [[[1], [], [0]]]
    cells = "cell,y,split\n2 1,u,test\n0 1,v,train\n"
    assert parts(load("0,1\n1,2\n2,3\n", cells=cells, target="y")) == [[[0], [], [1]]]


@pytest.mark.parametrize("text", ["a 7\nb 8\nb 7\n", "feature_id;node_id\n7;a\n8;b\n7.0;b\n", "a,7,1\nb,8,1\nb,7,1\n"])
def test_forms_of_triples(text):
    sparse = load("source,target\na,b\n", features=text).attributes[0].sparse
    assert sparse.matrix.toarray().tolist() == [[1, 0], [1, 1]]


def test_triples_of_many_graphs_and_their_repeats():
    triples = "graph,node,feature,value\n2,a,f,200\n2,a,f,100\n1,b,f,1\n"
    data = load("graph,source,target\n1,a,b\n2,a,b\n", features=triples, merge="sum")
    assert data.attributes[0].sparse.matrix.toarray().ravel().tolist() == [0, 1, 300, 0]


GRAPHS, PAIR = "graph,source,target\n1,a,b\n2,a,b\n", "source,target\na,b\n"


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        (PAIR, {"features": "node,feature,value\na,1,1\na,1,2\n"}, "line 3 and .*line 2.*`merge=`"),
        (PAIR, {"features": "node,feature\nz,1\n"}, "line 2 has the node 'z'"),
        (PAIR, {"features": "node,feature,value\na,1,\n"}, "line 2"),
        (PAIR, {"features": "id,x,y,z\na,1,2,3\n"}, "`nodes=`"),
        (GRAPHS, {"features": "node,feature\na,1\n"}, "needs a column graph_id"),
        (GRAPHS, {"nodes": "graph,id\n1,a\n1,b\n2,a\n"}, "line 3 has the node 'b' of the graph '2'"),
        (GRAPHS, {"labels": "u\nv\n"}, "which complex each label is for"),
        (GRAPHS, {"labels": "graph,y\n0,u\n1,v\n"}, "line 2 has the id '0'"),
        (PAIR, {"nodes": "id,graph\na,1\nb,2\n"}, "line 2 joins nodes that differ"),
        (PAIR, {"graph_id": "day"}, "no column 'day'"),
        (PAIR, {"nodes": "id,y,split\na,u,train\nb,v,tset\n", "target": "y"}, "'tset' for the node 'b'"),
        (PAIR, {"nodes": "id,y,s\na,u,train\nb,v,test\nc,u,tset\n", "target": "y"}, "'tset' for the node 'c'"),
        (PAIR, {"nodes": "id,y,split\na,u,0\nb,v,1\n", "target": "y"}, "train, val, test"),
        (PAIR, {"nodes": "id,y,train,test\na,u,1,1\nb,v,0,1\n", "target": "y"}, "node 'a' in a second part"),
        (PAIR, {"nodes": "id,y\na,u\nb,v\n", "target": "y", "split_column": "s"}, "no column 's'"),
        ("hyperedge,nodes\np,a b\nq,b c\n", {}, "lists of nodes"),
    ],
)
def test_what_cannot_be_read_names_its_cause(edges, options, message):
    with pytest.raises(InputError, match=message):
        load(edges, **options)


def tables_of(kind):
    rng, ids = np.random.default_rng(0), np.arange(24)
    nodes = pd.DataFrame({"id": ids, "x": rng.normal(size=24).round(3), "even": ids % 4 < 2})
    edges = pd.DataFrame({"source": ids, "target": ids // 3 * 3 + (ids + 1) % 3, "weight": ids % 5 + 0.5})
    labels = {"y": ["u", "v"] * 12, "split": ["train"] * 4 + ["val"] * 2 + ["test"] * 18}
    if kind == "graphs":
        of_graphs = pd.DataFrame(labels).head(8).assign(graph=range(8))
        return {"source": edges.assign(graph=ids // 3), "nodes": nodes.assign(graph=ids // 3), "labels": of_graphs}
    triples = pd.DataFrame({"node": [*ids, 0], "feature": [*ids % 4, 9]})
    source = edges if kind == "graph" else pd.DataFrame({"node": ids, "hyperedge": ids % 5})
    return {"source": source, "nodes": nodes.assign(**labels), "features": triples}


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_predicts_on_every_format(kind):
    tables = tables_of(kind)
    cocycle.train(cocycle.load(**tables, target="y"), epochs=1).save("model")
    model = cocycle.load_model("model")
    expected = model.predict(cocycle.load(**tables))
    assert expected["id"].tolist() == list(range(8 if kind == "graphs" else 24))
    tables.pop("labels", None)
    tables["nodes"] = tables["nodes"].drop(columns=["y", "split"], errors="ignore")
    for form in FORMATS:
        found = model.predict(cocycle.load(**{name: written(name, table, form) for name, table in tables.items()}))
        pd.testing.assert_frame_equal(found.astype({"id": int}), expected.astype({"id": int}))
    if triples := [tables.pop("features")] if "features" in tables else []:
        zeroed = triples[0].assign(value=(triples[0]["feature"] != 3) * 1)
        changed = triples[0].replace({"feature": {3: 77}})  # one feature gone, and one new
        found, same = (model.predict(cocycle.load(**tables, features=some)) for some in (changed, zeroed))
        pd.testing.assert_frame_equal(found, same)
        assert not found.equals(expected)
