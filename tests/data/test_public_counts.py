"""What `cocycle inspect` says of the public data sets, against counts that were made without it."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

import cocycle
from cocycle.cli import app

CORA = [351, 217, 418, 818, 426, 298, 180]
TWITCH = "graphs/twitch-en"
CITED = [418, 351, 180, 818, 298, 426, 217]

# Nodes, edges and triangles; components; and whatever else is known.
GRAPHS = {
    "planetoid:Cora": (
        2708,
        5278,
        1630,
        78,
        {"loops": 0, "features": 1433, "classes": CORA, "split": [1192, 796, 497]},
    ),
    "webkb:Texas": (
        183,
        279,
        67,
        1,
        {"loops": 16, "listed": 325, "features": 1703, "classes": [33, 1, 18, 101, 30], "split": [87, 59, 37]},
    ),
    "webkb/wisconsin": (
        251,
        450,
        118,
        1,
        {"loops": 16, "listed": 515, "features": 1703, "classes": [10, 70, 118, 32, 21], "split": [120, 80, 51]},
    ),
    "actor": (
        7600,
        26659,
        7121,
        1,
        {"listed": 33391, "features": 932, "classes": [853, 1337, 1630, 1815, 1965], "split": [3648, 2432, 1520]},
    ),
    "heterophilous:Minesweeper": (
        10000,
        39402,
        39204,
        1,
        {"loops": 0, "features": 7, "classes": [8000, 2000], "split": [5000, 2500, 2500]},
    ),
    "heterophilous/tolokers": (
        11758,
        519000,
        15016198,
        1,
        {"loops": 0, "features": 10, "classes": [9192, 2566], "split": [5879, 2939, 2940]},
    ),
    "heterophilous/chameleon_filtered": (
        890,
        8854,
        110815,
        1,
        {"loops": 0, "features": 2325, "classes": [242, 134, 209, 164, 141], "split": [409, 287, 194]},
    ),
    "tu:MUTAG": (3371, 3721, 0, 188, {"complexes": 188, "loops": 0, "values": {"-1": 63, "1": 125}}),
    "tu/PROTEINS": (
        43471,
        81044,
        30501,
        1200,
        {"complexes": 1113, "loops": 0, "isolated": 5, "features": 1, "values": {"1": 663, "2": 450}},
    ),
    "tu/NCI1/raw": (
        122747,
        132753,
        186,
        4879,
        {"complexes": 4110, "loops": 0, "isolated": 428, "classes": [2053, 2057]},
    ),
    "graphs/lastfm-asia/edges.csv --nodes graphs/lastfm-asia/target.csv --target target": (
        7624,
        27806,
        40433,
        1,
        {"loops": 0, "features": 0, "class range": [18, 16, 1572]},
    ),
    f"{TWITCH}/edges.csv --nodes {TWITCH}/target.csv --target target --features {TWITCH}/features.csv": (
        7126,
        35324,
        29266,
        1,
        {"loops": 0, "features": 2545, "classes": [3238, 3888], "note": "535"},
    ),
    "graphs/ca-GrQc.txt": (5242, 14484, 48260, 355, {"loops": 12, "listed": 28980, "isolated": 1, "target": None}),
    "graphs/polbooks.gml --target value": (105, 441, 560, 1, {"loops": 0, "values": {"c": 49, "l": 43, "n": 13}}),
    "graphs/game-of-thrones/got-edges.csv --nodes graphs/game-of-thrones/got-nodes.csv": (
        107,
        352,
        469,
        1,
        {"loops": 0, "weighted": True},
    ),
    "graphs/game-of-thrones/got-network.graphml": (107, 352, 469, 1, {"loops": 0, "weighted": True}),
    "graphs/1138_bus.mtx": (
        1138,
        1458,
        128,
        1,
        {"loops": 1138, "listed": 2596, "weighted": True, "note": "is negative"},
    ),
    "expressivity/csl.g6 --labels expressivity/csl_labels.txt": (
        150 * 41,
        150 * 82,
        15 * 41,
        150,
        {"complexes": 150, "degrees": [4, 4], "classes": [15] * 10},
    ),
}
# Graphs; the nodes, degree, edges and triangles of each.
STRONGLY_REGULAR = {
    "sr16622": (2, 16, 6, 48, 32),
    "sr251256": (15, 25, 12, 150, 250),
    "sr261034": (10, 26, 10, 130, 130),
    "sr281264": (4, 28, 12, 168, 336),
    "sr291467": (41, 29, 14, 203, 406),
    "sr351899": (227, 35, 18, 315, 945),
}
# Nodes and hyperedges; incidences as listed; distinct hyperedges; and whatever else is known.
HYPERGRAPHS = {
    "hypergraphs/cora-cocitation.npz": (
        [2708, 1579],
        4786,
        1483,
        {"sizes": [2, 5], "isolated": 1274, "features": 1433, "classes": CITED, "split": [140, 0, 2568]},
    ),
    "hypergraphs/cora-coauthorship.npz": (
        [2708, 1072],
        4585,
        970,
        {"sizes": [2, 43], "isolated": 320, "features": 1433, "classes": CITED, "split": [140, 0, 2568]},
    ),
    "hypergraphs/zoo": (
        [101, 43],
        1717,
        41,
        {
            "sizes": [1, 93],
            "features": 16,
            "classes": [41, 20, 5, 13, 4, 8, 10],
            "note": "--ignore-hyperedges 137,138,139,140,141,142,143",
        },
    ),
    "hypergraphs/Mushroom": (
        [8124, 298],
        40620,
        293,
        {"sizes": [1, 1808], "degrees": [5, 5], "features": 22, "classes": [3916, 4208]},
    ),
    "hypergraphs/house-committees": (
        [1290, 341],
        11863,
        336,
        {"sizes": [1, 81], "incidences": 11843, "features": 0, "classes": [620, 670]},
    ),
    "hif/real/lesmis.hif.json": ([80, 402], 862, 191, {"sizes": [1, 9], "weighted": True}),
    "hif/real/e-coli.json": ([72, 141], 513, None, {"note": "directions"}),
    "hif/real/diseasome.json": ([516, 938], 1956, None, {"sizes": [1, 4]}),
}
# Cells, Betti numbers, and for a mesh the edges on its rim.
COMPLEXES = {
    "meshes/sphere.obj": ([382, 1140, 760], [1, 0, 1], 0),
    "meshes/decimated-knight.off": ([502, 1500, 1000], [1, 0, 1], 0),
    "meshes/3holes.off": ([3596, 10800, 7200], [1, 6, 1], 0),
    "meshes/camel_b.obj": ([2032, 5607, 3576], [1, 0, 0], 486),
    "meshes": ([6512, 19047, 12536], [4, 6, 3], 486),
    "simplicial/ocean-drifters": ([133, 320, 186], [1, 2, 0], None),
}


@pytest.fixture
def inspect(real_data, monkeypatch):
    """Run the command in the folder of the data, and flatten what it prints."""
    monkeypatch.chdir(real_data)

    def run(arguments):
        result = CliRunner().invoke(
            app, ["inspect", *arguments.split(), "--root", ".", "--json"], catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        found = json.loads(result.stdout)
        values = found["target"] and found["target"]["values"]
        return found | {
            "components": found["components"]["count"],
            "loops": found["dropped"].get("loops", 0),
            "listed": (found["incidences"] or found["cells"][1]) + sum(found["dropped"].values()),
            "features": len(found["columns"].get("0", {}).get("numeric", [])),
            "values": values,
            "classes": values and list(values.values()),
            "class range": values and [len(values), min(values.values()), max(values.values())],
            "split": found["splits"] == 10 and found["first_split"],
            "degrees": [found["degrees"][end] for end in ("min", "max")],
            "sizes": found["hyperedge_sizes"] and [found["hyperedge_sizes"][end] for end in ("min", "max")],
        }

    return run


def assert_found(found, expected):
    expected = dict(expected)
    assert expected.pop("note", "") in " ".join(found["notes"])
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize("source", GRAPHS)
def test_graphs(inspect, source):
    *cells, components, more = GRAPHS[source]
    assert_found(inspect(f"{source} --lift cliques"), {"cells": cells, "components": components, "complexes": 1} | more)


@pytest.mark.parametrize("name", STRONGLY_REGULAR)
def test_strongly_regular_graphs(inspect, name):
    graphs, nodes, degree, edges, triangles = STRONGLY_REGULAR[name]
    cells = [graphs * count for count in (nodes, edges, triangles)]
    found = inspect(f"expressivity/{name}.g6 --lift cliques")
    assert_found(found, {"complexes": graphs, "cells": cells, "degrees": [degree, degree]})


@pytest.mark.parametrize("source", HYPERGRAPHS)
def test_hypergraphs(inspect, source):
    cells, listed, distinct, more = HYPERGRAPHS[source]
    assert_found(inspect(source), {"domain": "hypergraph", "cells": cells, "listed": listed} | more)
    assert distinct is None or len(set(cocycle.load(source).complex.cells(1))) == distinct


@pytest.mark.parametrize("source", COMPLEXES)
def test_complexes(inspect, source):
    cells, betti, rim = COMPLEXES[source]
    assert_found(inspect(f"{source} --betti"), {"cells": cells, "betti": betti, "components": betti[0]})
    if rim is not None:  # inner edges cancel if orientation is kept
        assert (cocycle.load(source).complex.boundary(2) @ torch.ones(cells[2], 1)).abs().sum() == rim


def test_other_liftings(inspect):
    assert inspect("expressivity/sr16622.g6 --lift cliques:rank=3")["cells"][3] == 8
    assert inspect("meshes/decimated-knight.off --lift cliques")["cells"][2] == 1005
    assert inspect("simplicial/ocean-drifters --lift cliques")["cells"][2] == 186


def test_counts_that_inspect_does_not_print(real_data):
    def load(source):
        return cocycle.load(real_data / source)

    for source, rank, kinds in (("MUTAG", 0, 7), ("MUTAG", 1, 4), ("PROTEINS", 0, 3), ("NCI1", 0, 37)):
        assert load(f"tu/{source}").attributes[rank].text.nunique().tolist() == [kinds]
    for name in ("got-edges.csv", "got-network.graphml"):
        assert load(f"graphs/game-of-thrones/{name}").complex.weights[1].sum() == 4324
    diseases = load("hif/real/diseasome.json")
    members = diseases.complex.structure.members(1)
    assert np.bincount(members.sizes).tolist() == [0, 167, 550, 195, 26]
    assert 516 - len(np.unique(members.columns)) == 108
    assert sum(isinstance(name, str) for name in diseases.hyperedge_ids) == 438


def test_surfaces(real_data):
    folder = real_data / "simplicial/surfaces"
    rows = pd.read_csv(folder / "labels.csv")
    small, large = (
        cocycle.load(folder / name, labels=folder / "labels.csv", target="genus")
        for name in ("small2ManifoldsLibrary.txt", "small210ManifoldsLibrary.txt.gz")
    )
    assert np.bincount(small.complex.structure.sizes(0))[4:].tolist() == [1, 1, 3, 9, 43, 655]
    assert large.complex.structure.sizes(0).tolist() == [10] * 42426
    genus = np.concatenate([small.target.numbers, large.target.numbers]).astype(int)
    euler = np.concatenate([data.complex.structure.counts @ [1, -1, 1] for data in (small, large)])
    orientable = rows["orientable"].to_numpy() == 1
    assert (euler == 2 - genus * (1 + orientable)).all()
    assert np.bincount(genus[orientable]).tolist() == [306, 2229, 865, 20]
    assert np.bincount(genus[~orientable]).tolist() == [0, 1364, 4655, 11917, 13694, 7052, 1022, 14]
    betti = rows[["betti_0", "betti_1", "betti_2"]].to_numpy()
    assert [list(cocycle.betti(K)) for K in small.complex] == betti[:712].tolist()
    assert list(cocycle.betti(large.complex)) == betti[712:].sum(axis=0).tolist()


def test_only_the_first_class_of_skip_link_graphs_has_triangles(real_data):
    data = cocycle.load(real_data / "expressivity/csl.g6", labels=real_data / "expressivity/csl_labels.txt")
    expected = [[41, 82, 41 if label == 0 else 0] for label in data.target.numbers]
    assert cocycle.lift.cliques(data.complex).structure.counts.tolist() == expected
