from pathlib import Path

import numpy as np
import pytest

import cocycle
from cocycle import InputError
from tests.data.saved_files import assert_survives_mangling, mangled_arrays, save


def tu_folder(**parts):
    Path("toy").mkdir(exist_ok=True)
    for part, text in ({"graph_indicator": "1\n1\n2\n2\n", "A": "1, 2\n", "graph_labels": "1\n-1\n"} | parts).items():
        Path(f"toy/toy_{part}.txt").write_text(text)
    return "toy"


def test_trailing_nodes():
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
        ({"A": "#REF!, 2\n2, 1\n"}, "toy_A.txt must hold numbers"),
        ({"graph_labels": "1\n"}, "toy_graph_labels.txt"),
        ({"graph_indicator": "2\n2\n1\n1\n"}, "ascending"),
    ],
)
def test_broken_tu_files_are_named(parts, message):
    with pytest.raises(InputError, match=message):
        cocycle.load(tu_folder(**parts))


def test_tu_graphs_without_nodes_have_labels_too():
    data = cocycle.load(tu_folder(graph_indicator="1\n1\n3\n3\n", graph_labels="5\n6\n7\n8\n"))
    assert (data.names.tolist(), data.target.labels.tolist()) == ([1, 3], [5, 7])


def test_tu_labels_with_fractions_are_quantities():
    data = cocycle.load(tu_folder(graph_labels="0.5,\n1.75,\n", node_labels="0.5\n1\n1\n2\n"))
    assert (data.target.numbers.tolist(), data.target.classes) == ([0.5, 1.75], None)
    assert data.attributes[0].numbers["node_label"].tolist() == [0.5, 1, 1, 2]


def test_a_tu_attribute_that_changes_sign_with_direction_is_a_flow():
    data = cocycle.load(tu_folder(A="2, 1\n1, 2\n3, 4\n4, 3\n", edge_attributes="2.5, 7\n-2.5, 7\n0, 8\n0, 8\n"))
    assert (data.flow_names, data.complex.flows[1].tolist()) == (("edge_attribute_0",), [[-2.5], [0]])
    assert (data.directed, data.attributes[1].numbers.to_dict("list")) == (False, {"edge_attribute_1": [7, 8]})
    assert cocycle.load("toy", schema=data.schema).flow_names == data.flow_names


def test_a_path_is_never_unpickled():
    np.savez("graph.npz", node_features=np.array([{}], dtype=object), edges=np.zeros((0, 2), int))
    with pytest.raises(InputError, match="plain arrays"):
        cocycle.load("graph.npz")
    Path("ind.cora.graph").touch()
    with pytest.raises(InputError, match=r'never unpickled.*planetoid:\S+ with `root=".+"`$'):
        cocycle.load(".")


def test_a_failed_download_is_one_message(monkeypatch):
    def offline(*_):
        raise OSError("no route")

    monkeypatch.setattr("torch_geometric.datasets.TUDataset", offline)
    with pytest.raises(InputError, match=r"no route.*`root=`"):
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


TU = {"node_labels": "0\n1\n1\n2\n", "node_attributes": "0.5, 1\n2, 3\n4, 5\n6, 7\n", "edge_labels": "1\n"}
GEOM_GCN = {
    "out1_node_feature_label.txt": "id\tfeature\tlabel\n1\t0,1\t0\n0\t1,1\t1\n2\t1,0\t1\n",
    "out1_graph_edges.txt": "id\tid\n0\t1\n2\t1\n",
}
LISTED = {"out1_node_feature_label.txt": "id\tfeature(feature_amount:2)\tlabel\n1\t1\t0\n0\t0,2\t1\n2\t0\t1\n"}


def geom_gcn_folder(files):
    for name, text in files.items():
        save(f"toy/{name}", text)
    np.savez(
        "toy/toy_split_0.npz", **dict(zip(("train_mask", "val_mask", "test_mask"), np.eye(3, dtype=int), strict=True))
    )
    return "toy"


def test_the_first_edge_of_geom_gcn_is_never_taken_for_its_header():
    assert cocycle.load(geom_gcn_folder(GEOM_GCN)).complex.cells(1) == [(0, 1), (1, 2)]
    assert cocycle.load(geom_gcn_folder({"out1_graph_edges.txt": "0\t1\n2\t1\n"})).complex.cells(1) == [(0, 1), (1, 2)]


@pytest.mark.parametrize("part", ["A", "graph_indicator", "graph_labels", *TU])
def test_mangled_tu(part):
    assert_survives_mangling(Path(tu_folder(**TU), f"toy_{part}.txt"), lambda: cocycle.load("toy"), trials=40)


@pytest.mark.parametrize(
    ("files", "name"), [*((GEOM_GCN, name) for name in [*GEOM_GCN, "toy_split_0.npz"]), (GEOM_GCN | LISTED, *LISTED)]
)
def test_mangled_geom_gcn(files, name):
    path, mangle = Path(geom_gcn_folder(files), name), mangled_arrays if name.endswith(".npz") else None
    assert_survives_mangling(path, lambda: cocycle.load("toy"), trials=60, mangle=mangle)


def test_features_and_splits_are_pyg_s(real_data):
    from torch_geometric.datasets import Actor

    Path("actor").mkdir()
    Path("actor/raw").symlink_to(real_data / "actor/raw")
    ours, theirs = cocycle.load(real_data / "actor"), Actor("actor")[0]
    assert np.array_equal(ours.attributes[0].numbers, theirs.x)
    assert ours.target.labels.tolist() == theirs.y.tolist()
    assert ours.splits[7].test.tolist() == theirs.test_mask[:, 7].nonzero().ravel().tolist()
