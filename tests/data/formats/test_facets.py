import gzip
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import cocycle
from cocycle import InputError, TooLarge
from cocycle.data import table
from tests.data.saved_files import SAVINGS, assert_survives_mangling, contents, mangled_arrays, save

FILES = {
    "many.txt": "4,1,{{1,2,3},{1,2,4},{1,3,4},{2,3,4}}\n5,7,{{3,2,1},{3,4},{5}}\n",
    "one.facets": "007 7 b\nb c\nd\n",
    "graphs.g6": ">>graph6<<Bw\nCh\n@\n",
}


def load(name, **options):
    return cocycle.load(save(name, FILES[name]), **options)


def test_a_complex_per_line():
    data = load("many.txt")
    assert data.names.tolist() == ["4,1", "5,7"]
    assert [(K.counts, cocycle.betti(K)) for K in data.complex] == [((4, 6, 4), (1, 0, 1)), ((5, 4, 1), (2, 0, 0))]
    assert data.complex[1].cells(1) == [(1, 2), (1, 3), (2, 3), (3, 4)]


def test_a_facet_per_line():
    K = load("one.facets").complex
    assert (K.counts, K.cells(2)) == ((5, 4, 1), [("007", "7", "b")])
    assert cocycle.load(save("edges.txt", "1 2 3\n2 3 4\n")).complex.domain == "graph"


def test_gzip_is_bounded(monkeypatch):
    Path("many.txt.gz").write_bytes(gzip.compress(FILES["many.txt"].encode()))
    assert contents(cocycle.load("many.txt.gz")) == contents(load("many.txt"))
    monkeypatch.setattr(table.text, "MAX_UNPACKED", 20)
    with pytest.raises(TooLarge, match="limit of 20"):
        cocycle.load("many.txt.gz")


def test_triangles_as_arrays():
    np.savez("t.npz", pos=np.ones((5, 2)), triangles=[[2, 0, 1]], edges=[[3, 2], [0, 1]], paths=[0])
    data = cocycle.load("t.npz")
    assert (data.complex.counts, data.attributes[0].numeric) == ((5, 4, 1), ["x", "y"])
    assert data.notes == ("Left out the arrays paths.",)
    np.savez("t.npz", pos=np.ones((5, 2)), triangles=[[2, 0, 2]])
    with pytest.raises(InputError, match="repeats a node"):
        cocycle.load("t.npz")


def test_graph6_agrees_with_networkx():
    graphs = [nx.gnp_random_graph(n, 0.3, seed=n) for n in (1, 2, 5, 62, 63, 130)]
    Path("g.g6").write_bytes(b"".join(map(nx.to_graph6_bytes, graphs)))
    for K, G in zip(cocycle.load("g.g6").complex, graphs, strict=True):
        assert (K.count(0), K.cells(1)) == (len(G), sorted(G.edges))


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", FILES)
def test_the_way_of_saving_does_not_matter(name, saving):
    assert contents(cocycle.load(save(name, SAVINGS[saving](FILES[name])))) == contents(load(name))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "3,1,{{1,2,3}}\n3,2,{{1,2,4}}", "line 2 has '4'"),
        ("a.txt", "3,1,{{1,2,3}}\n3,1,{{1,2,3}}", "line 2.*no earlier line"),
        ("a.txt", "3,1,{{1,2,3}}\n3,2,{{1,2,", "line 2.*written like"),
        ("a.txt", "999999999999,1,{{1,2,3}}", "no more vertices"),
        ("a.facets", "1 2\n1 2 1", "line 2.*once"),
        ("a.facets", "[1, 2]", "brackets"),
        ("a.facets", "u v w\n1 2 3", "line 1.*title"),
        ("a.facets", " ".join(map(str, range(40))), "40 vertices, and the limit is 20"),
        ("a.g6", "Bw\nD?", "line 2 is not a whole graph: Expected 10 bits"),
        ("a.g6", "&DI?AO?", "graph6 or sparse6"),
    ],
)
def test_mistakes_are_named(name, text, message):
    with pytest.raises(InputError, match=message):
        cocycle.load(save(name, text))


@pytest.mark.parametrize("name", FILES)
def test_mangled(name):
    assert_survives_mangling(save(name, FILES[name]), lambda: cocycle.load(name))


def test_mangled_gzip(tmp_path):
    (path := tmp_path / "many.txt.gz").write_bytes(gzip.compress(FILES["many.txt"].encode(), mtime=0))
    assert_survives_mangling(path, lambda: cocycle.load(path))


@pytest.mark.parametrize(
    ("name", "text", "target", "labels"),
    [
        ("graphs.g6", "b\r\na\r\nb\r\n\r\n", None, ["b", "a", "b"]),
        ("graphs.g6", "size,kind\n3,x\n4,\n1,y\n", "kind", ["x", None, "y"]),
        ("graphs.g6", "id,kind\n2,x\n0,y\n", "kind", ["y", None, "x"]),
        ("many.txt", "index,n_vertices,genus\n7,5,2\n1,9,3\n1,4,0\n", "genus", ["0", "2"]),
        ("many.txt", "n_vertices,index,genus\n5.0,7.0,2\n", "genus", [None, "2"]),
    ],
)
def test_labels(name, text, target, labels):
    data = load(name, labels=save("labels.csv", text), target=target)
    assert (data.target.rank, contents(data)[3], data.columns_of(0).names) == (None, labels, [])


@pytest.mark.parametrize(
    ("name", "text", "target", "message"),
    [
        ("graphs.g6", "a\nb\n", None, "2 labels, but graphs.g6 has 3"),
        ("graphs.g6", "kind\n1\n2\n3\n", None, "header needs `target=`"),
        ("graphs.g6", "id,kind,size\n0,x,1\n", None, "Name the one to predict"),
        ("graphs.g6", "id,kind\n1,x\n2,x\n3,y\n", "kind", "line 4 has the id '3'.*from 0 to 2"),
        ("many.txt", "n_vertices,index,y\n4,1,0\n4,1,1\n", "y", "line 3 is a second row"),
        ("many.txt", "n_vertices,index,y\n6,1,0\n6,2,1\n", "y", "No row"),
    ],
)
def test_labels_that_do_not_fit(name, text, target, message):
    with pytest.raises(InputError, match=message):
        load(name, labels=save("labels.csv", text), target=target)


def test_mangled_labels():
    path = save("labels.csv", "n_vertices,index,y\n4,1,0\n5,7,1.5\n")
    assert_survives_mangling(path, lambda: load("many.txt", labels=path, target="y"), trials=80)


def test_mangled_arrays():
    np.savez("t.npz", pos=np.ones((5, 2)), triangles=[[2, 0, 1]], edges=[[3, 2], [0, 1]])
    assert_survives_mangling(Path("t.npz"), lambda: cocycle.load("t.npz"), trials=60, mangle=mangled_arrays)
