import json
from pathlib import Path

import numpy as np
import pytest

import cocycle
from cocycle import InputError
from cocycle.data import write_hif
from tests.data.saved_files import assert_survives_mangling, contents, save

DOCUMENT = {
    "network-type": "directed",
    "nodes": [
        {"node": "1", "attrs": {"age": 30, "team": "red", "tags": ["a"]}},
        {"node": 1, "attrs": {"age": 40.5, "team": None, "paid": True}},
        {"node": "é", "attrs": {"age": 7, "team": "blue"}},
    ],
    "edges": [{"edge": "e", "weight": 2.5, "attrs": {"year": 2020}}, {"edge": "empty", "attrs": {"year": 2021}}],
    "incidences": [{"edge": "e", "node": 1, "direction": "head", "weight": 3}, {"edge": "e", "node": "1"}],
}


def load(document, **options):
    return cocycle.load(save("h.json", json.dumps(document)), **options)


def test_attrs_weights_and_ids():
    data = load(DOCUMENT, target="team")
    assert data.complex.ids.tolist() == ["1", 1, "é"]
    assert data.complex.cells(1) == [("1", 1), ()]
    assert data.complex.weights[1].tolist() == [2.5, 1]
    assert contents(data)[2:] == (
        {0: ({"age": [30, 40.5, 7]}, {"paid": ["", "true", ""]}), 1: ({"year": [2020, 2021]}, {})},
        ["red", None, "blue"],
    )
    assert all(word in " ".join(data.notes) for word in ("'tags'", "directions", "weights of incidences"))


def test_the_target_may_lie_on_hyperedges():
    data = load(DOCUMENT, target="year", categorical="year")
    assert (data.target.rank, data.target.categorical, data.target.labels.tolist()) == (1, True, [2020, 2021])
    assert cocycle.inspect(data)["target"]["level"] == "hyperedge"


def test_gaps_among_numbers_are_nan_and_infinities_are_refused():
    def ages(*values):
        nodes = [{"node": i, "attrs": {"y": i % 2, "age": age}} for i, age in enumerate(values)]
        return load({"incidences": [], "nodes": nodes}, target="y").attributes[0].numbers["age"].fillna(-1).tolist()

    assert ages(3, None, "n/a", "4.5") == [3, -1, -1, 4.5]
    with pytest.raises(InputError, match=r"'age' is 'inf'"):
        ages(3, np.inf)


def test_negative_weights_become_a_column():
    data = load({"incidences": [], "edges": [{"edge": 1, "weight": -2}, {"edge": 2.0}]})
    assert not data.complex.weights
    assert data.attributes[1].numbers["edge_weight"].tolist() == [-2, 1]


def test_no_nodes():
    assert cocycle.inspect(load({"incidences": []}))["cells"] == [0, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[]", "must be an object"),
        ("{}", "no field 'incidences'"),
        ('{"elements": []}', "nor node-link JSON"),
        ('{"incidences": [], "links": []}', "'links'.*metadata"),
        ('{"incidences": [{"edge": 1, "node": true}]}', r"incidences\[0\] has the node true"),
        ('{"incidences": [{"edge": 1.5, "node": 1}]}', "edge 1.5"),
        ('{"incidences": [{"edge": 1, "node": 1, "node": 2}]}', "'node' twice"),
        ('{"incidences": [{"edge": 1, "node": "\\ud800"}]}', "not valid JSON"),
        ('{\n"incidences": [,]}', "line 2"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
    ],
)
def test_broken_rules_are_named(text, message):
    with pytest.raises(InputError, match=message):
        cocycle.load(save("h.json", text))


def test_round_trip_of_a_data_set():
    data = load(DOCUMENT, target="team")
    write_hif(data, "out.json")
    again = cocycle.load("out.json", target="team")
    assert contents(again) == contents(data)
    assert again.hyperedge_ids.tolist() == ["e", "empty"]
    assert again.complex.weights[1].tolist() == [2.5, 1]


def test_round_trip_of_complexes():
    write_hif(cocycle.hypergraph([[0, 2], [2, 0], [1]], x=[[1.5], [2], [3], [4]]), "out.json")
    data = cocycle.load("out.json")
    assert data.complex.cells(1) == [(0, 2), (0, 2), (1,)]
    assert data.attributes[0].numbers["x0"].tolist() == [1.5, 2, 3, 4]
    write_hif(cocycle.simplicial_complex([("a", "b", "c")]), "out.json", overwrite=True)
    assert cocycle.load("out.json").complex.cells(1) == [("a", "b"), ("a", "c"), ("b", "c"), ("a", "b", "c")]


def test_writing_refuses_to_lose_anything():
    K, path = cocycle.graph([(0, 1)]), save("old.json", "mine")
    with pytest.raises(InputError, match="already exists"):
        write_hif(K, path)
    assert path.read_text() == "mine"
    for unfit, message in [
        (cocycle.batch([K, K]), "one by one"),
        (cocycle.cell_complex([(0, 1, 2, 3)]), "domain"),
        (cocycle.graph([(0, 1)], flows=[1]), "flows"),
        (cocycle.graph([((0, 0), (0, 1))]), "string or an integer"),
    ]:
        with pytest.raises(InputError, match=message):
            write_hif(unfit, "new.json")
    assert not Path("new.json").exists()


def test_mangled():
    path = save("h.json", json.dumps(DOCUMENT))
    assert_survives_mangling(path, lambda: cocycle.load(path, target="age"), trials=300)


def test_the_standard_examples(real_data):
    valid, invalid = (sorted((real_data / "hif" / name).iterdir()) for name in ("HIF-compliant", "HIF-non-compliant"))
    assert (len(valid), len(invalid)) == (15, 16)
    for path in [*valid, *(real_data / "hif/real").iterdir()]:
        data = cocycle.load(path)
        write_hif(data, path.name)
        assert contents(cocycle.load(path.name)) == contents(data)
    for path in invalid:
        with pytest.raises(InputError, match=f"{path.name} is not valid HIF"):
            cocycle.load(path)
