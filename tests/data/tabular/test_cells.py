import json

import numpy as np
import pytest
from typer.testing import CliRunner

import cocycle
from cocycle import Dataset, InputError
from cocycle.cli import app
from cocycle.data.meshes.features import NAMES
from tests.data.saved_files import assert_survives_mangling, contents, save

SOURCES = {
    "k.facets": "a b c\nb c d\n",
    "m.obj": "v 0 0 0\n" * 5 + "f 4 3 2 1\nf 1 2 5\n",
    "hyperedges-h.txt": "1,2\n3\n2,1\n",
    "many.txt": "3,1,{{1,2,3}}\n3,2,{{1,2,3}}\n",
}
CYCLE = "source,target,water,length\n0,1,1,1\n1,2,1,1\n2,0,1,1\n"


def load(name, cells, **options):
    return cocycle.load(save(name, SOURCES[name]), cells=save("cells.csv", cells), **options)


def test_cells_are_found_in_any_order():
    data = load("m.obj", "face,area,kind\n5 1 2,0.5,roof\n2  1 4 3,1,wall\n", target="kind")
    assert (data.target.rank, data.target.labels.tolist()) == (2, ["wall", "roof"])
    assert data.attributes[2].numbers["area"].tolist() == [1, 0.5]
    assert data.identify(2)["id"].tolist() == ["4 3 2 1", "1 2 5"]
    assert cocycle.inspect(data)["target"]["level"] == "face"


def test_cells_without_a_row_are_unlabelled():
    data = load("k.facets", "edge,y,note\nd b,2.5,x\na c,1,x\n", target="y", ignore="note")
    np.testing.assert_array_equal(data.target.numbers, [np.nan, 1, np.nan, 2.5, np.nan])
    assert data.target.known.tolist() == [False, True, False, True, False]


def test_node_columns_join_those_of_the_source():
    data = load("m.obj", "id,part\n5,1\n4,2\n3,2\n2,2\n1,3\n", categorical="part", ignore="z")
    assert data.attributes[0].numeric == ["x", "y", *NAMES[0]]
    assert data.attributes[0].text["part"].tolist() == ["3", "2", "2", "2", "1"]


def test_equal_hyperedges_take_their_rows_in_order():
    assert contents(load("hyperedges-h.txt", "cell,y\n3,a\n2 1,b\n1 2,c\n", target="y"))[3] == ["b", "a", "c"]


def test_cells_of_many_complexes():
    data = load("many.txt", 'cell,complex,y\n1 2 3,"3,2",a\n', target="y")
    assert contents(data)[3] == [None, "a"]
    assert data.identify(2)["complex"].tolist() == ["3,1", "3,2"]


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("k.facets", "cell,w\na b z,1\n", "line 2 has 'z'"),
        ("k.facets", "cell,w\na b d,1\n", "line 2: a b d is no face"),
        ("k.facets", "cell,w\na b c,1\na b,1\n", "line 3: a b is no face"),
        ("k.facets", "cell,w\na b c,1\nc b a,1\n", "line 3.*has a row already"),
        ("k.facets", "a b c,1\nb c d,2\n", "needs a header"),
        ("k.facets", "cell\na b c\n", "two or more columns"),
        ("m.obj", "id,(angle defect)\n1,1\n2,1\n3,1\n4,1\n5,1\n", r"defect\)', and so has"),
        ("hyperedges-h.txt", "cell,w\n1 2,1\n", "2 equal hyperedges"),
        ("many.txt", "cell,w\n1 2,1\n", "no column 'complex'"),
    ],
)
def test_mistakes_are_named(name, cells, message):
    with pytest.raises(InputError, match=message):
        load(name, cells)


def test_a_cell_with_no_row_has_gaps():
    faces = load("k.facets", "cell,w,kind\na b c,1,x\n").attributes[2]
    assert (faces.numbers["w"].fillna(-1).tolist(), faces.text["kind"].tolist()) == ([1, -1], ["x", ""])


def test_a_mistyped_target_lists_the_columns_of_the_cells():
    with pytest.raises(InputError, match="no column 'knid'; its columns are: 'kind'"):
        load("k.facets", "cell,kind\na b c,x\n", target="knid")


def test_a_bad_number_is_traced_to_its_line():
    with pytest.raises(InputError, match="line 2, column 'w'"):
        load("k.facets", "cell,w,y\nb c d,inf,0\na b c,1,1\n", target="y")


def test_flows_change_sign_and_lengths_do_not():
    data = cocycle.load(save("e.csv", CYCLE), flows="water")
    K = cocycle.lift.cliques(data.complex)
    assert K.flows[1].ravel().tolist() == [1, -1, 1]
    assert not (K.boundary(1) @ K.flows[1]).any()
    assert (K.boundary(2).T @ K.flows[1]).item() == 3
    assert data.attributes[1].numbers.to_dict("list") == {"length": [1, 1, 1]}


def test_a_flow_as_the_target():
    data = cocycle.load(save("e.csv", CYCLE + "1,0,-1,1\n2,3,,1\n"), target="water", flows=["water"])
    np.testing.assert_array_equal(data.target.numbers, [1, -1, 1, np.nan])
    assert (data.target.rank, data.target.oriented, dict(data.complex.flows)) == (1, True, {})
    assert data.identify(1)["id"].tolist() == ["0 1", "0 2", "1 2", "2 3"]


def test_an_edge_target_is_of_rows_unless_repeats_must_agree():
    edges = save("e.csv", "source,target,kind\nb,c,x\na,a,z\na,b,y\nc,b,x\n")
    data = cocycle.load(edges, nodes=save("n.csv", "id,age\na,1\nb,2\nc,3\n"), target="kind")
    assert (data.identify(data.target.rank)["id"].tolist(), "".join(data.target.labels)) == (
        ["b c", "a a", "a b", "c b"],
        "xzyx",
    )
    data = cocycle.load(edges, nodes="n.csv", target="kind", merge="same")
    assert dict(zip(data.identify(1)["id"], data.target.labels, strict=True)) == {"a b": "y", "b c": "x"}
    assert not data.target.oriented
    assert not data.attributes[1].categorical


@pytest.mark.parametrize(
    ("more", "options", "message"),
    [
        ("1,0,1,1\n", {"flows": "water", "merge": "same"}, "different flows .*line 2.*line 5"),
        ("1,0,1,2\n", {"target": "length", "merge": "same"}, "different labels"),
        ("2,3,,1\n", {"flows": "water"}, "line 5, column 'water'"),
        ("", {"flows": "oil"}, "no column 'oil'"),
        ("", {"target": "age"}, "`nodes=`.*no column 'age'"),
    ],
)
def test_mistakes_in_edge_columns(more, options, message):
    with pytest.raises(InputError, match=message):
        cocycle.load(save("e.csv", CYCLE + more), **options)


def test_flows_need_an_edge_table():
    with pytest.raises(InputError, match="`flows=` goes with a table of edges"):
        load("k.facets", "cell,w\na b,1\n", flows="w")


def test_levels():
    K = cocycle.simplicial_complex([(0, 1, 2, 3)])
    for level, rank in [("node", 0), (0, 0), ("edge", 1), ("hyperedge", 1), ("face", 2), (3, 3)]:
        assert Dataset.of(K, np.ones(K.count(rank)), level=level).target.rank == rank
    assert Dataset.of(K, np.ones(6), level="edge", oriented=True).target.oriented
    for options, message in [
        ({"level": "edge"}, "4 labels for 6 edges"),
        ({"level": 4}, "0 to 3"),
        ({"level": "node", "oriented": True}, "oriented target"),
    ]:
        with pytest.raises(InputError, match=message):
            Dataset.of(K, np.ones(4), **options)


def test_mangled_cells():
    path, mesh = save("cells.csv", "face,area,kind\n5 1 2,0.5,a\n2 1 4 3,1,b\n"), save("m.obj", SOURCES["m.obj"])
    assert_survives_mangling(path, lambda: cocycle.load(mesh, cells=path, target="kind"), trials=80)


def test_mangled_flows():
    path = save("e.csv", CYCLE)
    assert_survives_mangling(path, lambda: cocycle.load(path, target="water", flows=["water", "length"]), trials=80)


def test_the_command_line_passes_the_options_on():
    def run(words):
        return CliRunner().invoke(app, words.split())

    save("e.csv", CYCLE), save("cells.csv", "cell,y\n1 0,a\n"), save("labels.txt", "a\n")
    found = json.loads(run("inspect e.csv --flow water --flow length --cells cells.csv --target y --json").stdout)
    assert (found["flows"], found["target"]["level"], found["target"]["labelled"]) == (["water", "length"], "edge", 1)
    assert "a flow per edge" in run("inspect e.csv --flow water --target water").stdout
    assert "per complex" in run("inspect e.csv --labels labels.txt").stdout
    refused = run("predict model e.csv --labels labels.txt --out labels.txt --overwrite")
    assert (refused.exit_code, "never written to" in refused.output) == (2, True)
