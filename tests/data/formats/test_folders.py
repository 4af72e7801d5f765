import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import cocycle
from cocycle import InputError
from cocycle.cli import app
from cocycle.data.meshes.features import NAMES
from tests.data.saved_files import assert_survives_mangling, contents, save

TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"
SQUARE = "OFF\n4 1 0\n0 0 0\n1 0 0\n1 1 0\n0 1 2\n4 0 1 2 3\n"


@pytest.fixture
def shapes():
    for name, text in {
        "m10.obj": TRIANGLE,
        "m2.off": SQUARE,
        "more/é.obj": TRIANGLE,
        "._m2.off": "",
        "m.mtl": "",
    }.items():
        save(f"shapes/{name}", text)
    return "shapes"


def test_a_complex_per_file_in_natural_order(shapes):
    data = cocycle.load(shapes, geometry="coordinates")
    assert data.names.tolist() == ["m2.off", "m10.obj", "more/é.obj"]
    assert data.complex.structure.counts.tolist() == [[4, 4, 1], [3, 3, 1], [3, 3, 1]]
    assert data.attributes[0].numbers["z"].tolist() == [0, 0, 0, 2] + [0] * 6
    assert data.notes == ("Read 3 files as one complex each.", "Skipped 1 other files, like m.mtl.")
    assert cocycle.load(shapes, target="z").target.numbers.tolist() == [0, 0, 0, 2] + [0] * 6


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("file,kind\nmore/é.obj,b\nm2.off,a\nabsent.obj,c\n", None),
        ("size;Kind;mesh\n3;b;e\u0301\n4;a;m2\n", "kind"),
        (",path,kind\n0,C:\\data\\shapes\\more\\é.obj,b\n1,./shapes/m2.off,a\n", None),
        ("m2.off\ta\né.obj\tb\n", None),
    ],
)
@pytest.mark.parametrize("place", ["kinds.csv", "shapes/kinds.csv", "shapes/labels.csv"])
def test_labels_are_joined_by_file_name(shapes, text, target, place):
    save(place, text)
    own = "labels" in place and "kind" in text.lower()
    data = cocycle.load(shapes, labels=None if own else place, target="kind" if own else target, geometry="coordinates")
    assert (data.target.rank, contents(data)[3], data.attributes[0].numeric) == (None, ["a", None, "b"], list("xyz"))


def test_labels_are_never_joined_by_position(shapes):
    with pytest.raises(InputError, match="which complex each label is for"):
        cocycle.load(shapes, labels=save("kinds.csv", "a\nb\nc\n"))


def test_a_folder_s_own_labels_do_not_stand_in_the_way(shapes):
    save("shapes/labels.csv", "file,kind,size\nm2,a,4\n")
    assert cocycle.load(shapes).notes[-1] == "To read labels.csv, name one of its columns with `target=`."
    assert cocycle.load(shapes, target="z").target.rank == 0


def test_subfolders_as_classes():
    for name in ("flat/train/a.obj", "flat/b.obj", "bent/a.obj"):
        save(f"set/{name}", TRIANGLE)
    assert cocycle.load("set", target="folder").target.labels.tolist() == ["bent", "flat", "flat"]


@pytest.mark.parametrize("layout", ["{kind}/{part}/{i}.obj", "{part}/{kind}/{i}.obj"])
def test_subfolders_as_the_split(layout):
    for i, (kind, part) in enumerate([("bent", "test"), ("bent", "train"), ("flat", "test"), ("flat", "train")]):
        save("set/" + layout.format(kind=kind, part=part, i=i), TRIANGLE)
    save("kinds.csv", "file,kind\n0,bent\n1,bent\n2,flat\n3,flat\n")
    for data in (cocycle.load("set", target="folder"), cocycle.load("set", labels="kinds.csv", target="kind")):
        train, _, test = ([Path(name).stem for name in data.names[part]] for part in data.splits[0])
        assert (train, test, set(data.complex_attributes.names)) == (["1", "3"], ["0", "2"], set(NAMES[None]))
        assert data.target.labels[data.splits[0].test].tolist() == ["bent", "flat"]


def test_one_rule_merges_the_repeats_of_every_graph():
    save("set/a.edges", "a b {}\n")
    save("set/b.edges", "a b {}\na b {}\nb a {}\nb c {}\n")
    data = cocycle.load("set")
    assert (data.directed, data.pairs.ends.tolist()) == (True, [[0, 1], [2, 3], [2, 3], [3, 2], [3, 4]])
    assert data.attributes[1].numbers.to_dict("list") == {"(count)": [1, 3, 1]}


@pytest.mark.parametrize("suffix", ["gml", "json"])
def test_attributes_of_whole_graphs_are_columns(suffix):
    for i, given in enumerate([{"ph": 7.5, "solvent": "water"}, {"solvent": "oil", "name": "b"}]):
        G = nx.Graph([(0, 1)], y=i, **given)
        save(
            f"set/{i}.{suffix}", "\n".join(nx.generate_gml(G)) if suffix == "gml" else json.dumps(nx.node_link_data(G))
        )
    found = cocycle.load("set", target="y").complex_attributes
    assert (found.numbers.fillna(-1).to_dict("list"), found.text.to_dict("list")) == (
        {"ph": [7.5, -1]},
        {"solvent": ["water", "oil"]},
    )


def test_columns_are_matched_by_name():
    save("set/a.gml", "graph [ y 1.5 node [ id 0 age 3 size 1 code 7 ] node [ id 1 age 4 size 1 code 8 ] ]")
    save("set/b.gml", 'graph [ y 2 node [ id 0 code "x" age 5 team "red" ] edge [ source 0 target 0 ] ]')
    with pytest.raises(InputError, match=r"'code' is 'x'.*`categorical=`"):
        cocycle.load("set", target="y")
    assert cocycle.load("set", target="y", ignore="code").attributes[0].numbers["size"].fillna(-1).tolist() == [
        1,
        1,
        -1,
    ]
    data = cocycle.load("set", target="y", ignore="size", categorical="code")
    assert contents(data)[2][0] == ({"age": [3, 4, 5]}, {"code": ["7", "8", "x"], "team": ["", "", "red"]})
    assert (data.target.numbers.tolist(), data.complex.dropped) == ([1.5, 2], {"loops": 1})


def test_tables_of_edges_are_members_unless_they_are_the_parts_of_one_graph():
    save("set/0.csv", "source,target,weight\na,b,2\n")
    save("set/1.csv", "source,target\na,b\nb,c\n")
    save("set/labels.csv", "y,graph\n0,1\n1,0\n")
    data = cocycle.load("set", target="y")
    assert (data.complex.weights[1].tolist(), data.target.numbers.tolist()) == ([2, 1, 1], [1, 0])
    save("set/nodes.csv", "id,age\na,1\n")
    with pytest.raises(InputError, match="`nodes=`"):
        cocycle.load("set")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("h.hif", '{"incidences": []}', "h.hif is of the hypergraph domain.* m2.off is of the cell domain"),
        ("many.g6", "Bw\nCh\n", "many.g6 holds 2 complexes"),
        ("more/bad.obj", "f 1 2", "bad.obj, line 1"),
    ],
)
def test_a_file_that_does_not_fit_is_named(shapes, name, text, message):
    save(f"shapes/{name}", text)
    with pytest.raises(InputError, match=message):
        cocycle.load(shapes)


@pytest.mark.parametrize("name", ["labels.csv", "m2.off"])
def test_mangled(shapes, name):
    save("shapes/labels.csv", "file,kind\nmore/é.obj,b\nm2.off,a\nm10,b\n")
    assert_survives_mangling(Path(shapes, name), lambda: cocycle.load(shapes, target="kind"), trials=40)


def fan(path, tall, rng):
    """A cone of triangles, which is tall or flat."""
    sides = int(rng.integers(4, 8))
    rim = "".join(f"v {np.cos(angle)} {np.sin(angle)} 0\n" for angle in np.arange(sides) * 2 * np.pi / sides)
    faces = "".join(f"f 1 {2 + i} {2 + (i + 1) % sides}\n" for i in range(sides))
    save(path, f"v 0 0 {rng.uniform(0, 0.3) + 3 * tall}\n{rim}{faces}")


def molecule(path, tall, rng):
    G = nx.path_graph(int(rng.integers(3, 7)))
    nx.set_node_attributes(G, {node: "N" if tall and node < 2 else "C" for node in G}, "atom")
    path.parent.mkdir(exist_ok=True)
    nx.write_graphml(G, path)


@pytest.mark.parametrize(("write", "suffix"), [(fan, "obj"), (molecule, "graphml")])
def test_train_on_a_folder_then_predict_on_another_and_on_one_file(write, suffix):
    rng, kinds = np.random.default_rng(0), ["flat", "tall"]
    for folder, count in (("old", 30), ("new", 4)):
        for i in range(count):
            write(Path(folder, f"{i}.{suffix}"), i % 2, rng)
    save("kinds.csv", "file,kind\n" + "".join(f"{i}.{suffix},{kinds[i % 2]}\n" for i in rng.permutation(30)))
    for command in (
        "train old --labels kinds.csv --target kind --epochs 25 --set lr=0.02 --set width=8 --out run",
        "predict run new --out p.csv",
    ):
        result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
    table, alone = pd.read_csv("p.csv"), cocycle.predict("run", f"new/3.{suffix}")
    assert (table.id.tolist(), table.prediction.tolist()) == ([f"{i}.{suffix}" for i in range(4)], kinds * 2)
    assert (alone.id.tolist(), alone.p_tall[0]) == ([f"3.{suffix}"], pytest.approx(table.p_tall[3], abs=1e-5))
