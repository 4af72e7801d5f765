from pathlib import Path

import numpy as np
import pytest

import cocycle
from cocycle import InputError


def tu_folder(**parts):
    Path("toy").mkdir(exist_ok=True)
    for part, text in ({"graph_indicator": "1\n1\n2\n2\n", "A": "1, 2\n", "graph_labels": "1\n-1\n"} | parts).items():
        Path(f"toy/toy_{part}.txt").write_text(text)
    return "toy"


def test_f6_trailing_nodes():
    data = cocycle.load(tu_folder())
    assert [K.counts for K in data.complex] == [(2, 1), (2, 0)]
    assert (data.names.tolist(), data.target.labels.tolist()) == ([1, 2], [1, -1])
    assert len(list(Path("toy").iterdir())) == 3


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"A": "1, 3\n"}, "one graph"),
        ({"A": "0, 1\n"}, "from 1 to 4"),
        ({"A": "1, x\n"}, "toy_A.txt must hold numbers"),
        ({"graph_labels": "1\n"}, "toy_graph_labels.txt"),
        ({"graph_indicator": "2\n2\n1\n1\n"}, "ascending"),
    ],
)
def test_broken_tu_files_are_named(parts, message):
    with pytest.raises(InputError, match=message):
        cocycle.load(tu_folder(**parts))


def test_a_path_is_never_unpickled():
    np.savez("graph.npz", node_features=np.array([{}], dtype=object), edges=np.zeros((0, 2), int))
    with pytest.raises(InputError, match="plain arrays"):
        cocycle.load("graph.npz")
    Path("ind.cora.graph").touch()
    with pytest.raises(InputError, match="never unpickled"):
        cocycle.load(".")


def test_a_failed_download_is_one_message(monkeypatch):
    def offline(*_):
        raise OSError("no route")

    monkeypatch.setattr("torch_geometric.datasets.TUDataset", offline)
    with pytest.raises(InputError, match=r"no route.*--root"):
        cocycle.load("tu:MUTAG", root="cache")


def test_generated_graphs_are_cached_and_leave_numpy_s_generator_alone():
    name = "universe:h_mid__d_lo__pl_hi:graphs=16"
    np.random.seed(1)
    first = cocycle.load(name, root="cache")
    assert np.random.rand() == np.random.RandomState(1).rand()
    assert first.complex.counts == (2473, 6244 // 2)
    counted = cocycle.load(name, root="cache", target="triangles")
    assert counted.target.numbers.sum() == cocycle.lift.cliques(first.complex).count(2)
    assert [len(part) for part in counted.splits[0]] == [11, 2, 3]
    assert len(list(Path("cache/universe").iterdir())) == 1


@pytest.mark.parametrize(
    ("source", "complexes", "cells", "components", "classes", "split"),
    [
        ("planetoid:Cora", 1, [2708, 5278, 1630], 78, [351, 217, 418, 818, 426, 298, 180], [1192, 796, 497]),
        ("webkb:Texas", 1, [183, 279, 67], 1, [33, 1, 18, 101, 30], [87, 59, 37]),
        ("webkb/wisconsin", 1, [251, 450, 118], 1, [10, 70, 118, 32, 21], [120, 80, 51]),
        ("actor", 1, [7600, 26659, 7121], 1, [853, 1337, 1630, 1815, 1965], [3648, 2432, 1520]),
        ("heterophilous:Minesweeper", 1, [10000, 39402, 39204], 1, [8000, 2000], [5000, 2500, 2500]),
        ("heterophilous/chameleon_filtered", 1, [890, 8854, 110815], 1, [242, 134, 209, 164, 141], [409, 287, 194]),
        ("tu:MUTAG", 188, [3371, 3721, 0], 188, [63, 125], None),
        ("tu/PROTEINS", 1113, [43471, 81044, 30501], 1200, [663, 450], None),
        ("tu/NCI1/raw", 4110, [122747, 132753, 186], 4879, [2053, 2057], None),
        ("graphs/ca-GrQc.txt", 1, [5242, 14484, 48260], 355, None, None),
        ("graphs/game-of-thrones/got-edges.csv", 1, [107, 352, 469], 1, None, None),
        ("graphs/lastfm-asia/edges.csv", 1, [7624, 27806, 40433], 1, None, None),
    ],
)
def test_published_counts(real_data, source, complexes, cells, components, classes, split):
    data = cocycle.load(real_data / source if "/" in source else source, root=real_data)
    found = cocycle.inspect(data, lift="cliques", betti=True)
    assert (found["complexes"], found["cells"], found["betti"][0]) == (complexes, cells, components)
    assert (found["target"] and list(found["target"]["values"].values())) == classes
    assert len(data.splits) == (10 if split else 0)
    assert not split or [len(part) for part in data.splits[0]] == split


def test_features_and_splits_are_pyg_s(real_data):
    from torch_geometric.datasets import Actor

    Path("actor").mkdir()
    Path("actor/raw").symlink_to(real_data / "actor/raw")
    ours, theirs = cocycle.load(real_data / "actor"), Actor("actor")[0]
    assert np.array_equal(ours.attributes[0].numbers, theirs.x)
    assert ours.target.labels.tolist() == theirs.y.tolist()
    assert ours.splits[7].test.tolist() == theirs.test_mask[:, 7].nonzero().ravel().tolist()
