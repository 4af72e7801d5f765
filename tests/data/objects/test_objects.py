import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToSparseTensor

import cocycle
from cocycle import Dataset, InputError
from cocycle.data import as_dataset, read_pyg


def path(**given):
    given = {name: torch.tensor(value) if isinstance(value, list) else value for name, value in given.items()}
    return Data(**{"x": torch.eye(4), "edge_index": torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])} | given)


def mask(*nodes):
    return [node in nodes for node in range(4)]


def labels(data):
    return [None if pd.isna(label) else label for label in data.target.labels]


def test_negative_labels_are_classes_unless_the_masks_avoid_them():
    y = [-1, 0, 1, 1]
    assert labels(read_pyg(path(y=y))) == labels(read_pyg([path(y=[label]) for label in y])) == y
    assert labels(read_pyg(path(y=y, train_mask=mask(0, 1), test_mask=mask(2)))) == y
    for data in (path(y=y, train_mask=mask(1), test_mask=mask(2)), path(y=[-100, 0, 1, 1])):
        assert labels(read_pyg(data)) == [None, 0, 1, 1]
        assert "unlabelled: 1" in read_pyg(data).notes[0]


@pytest.mark.parametrize("y", [1, 0.5, torch.tensor(1), np.array([1]), np.int64(1), "cat"])
@pytest.mark.parametrize("graphs", [1, 3])
def test_any_label_of_a_graph(y, graphs):
    data = read_pyg([path(y=y)] * graphs)
    assert (data.target.rank, labels(data)) == (None, np.ravel(y).tolist() * graphs)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("graphs", [1, 2])
def test_sparse_tensors(graphs):
    data = ToSparseTensor()(path(edge_weight=[2.0, 2, 3, 3], edge_attr=[[5.0], [5], [7], [7]]))
    data.x = data.x.to_sparse()
    found = read_pyg([data] * graphs)
    assert found.complex.cells(1) == [(0, 1), (1, 2)] * graphs
    assert found.complex.weights[1].tolist() == [2, 3] * graphs
    assert found.attributes[1].numbers["x0"].tolist() == [5, 7] * graphs
    assert np.array_equal(found.attributes[0].numbers[:4], np.eye(4))


@pytest.mark.parametrize(("validation", "parts"), [((2,), [[0, 1], [2], [3]]), ((2, 3), [[0, 1], [], [2, 3]])])
def test_masks_without_a_test_mask(validation, parts):
    data = read_pyg(path(y=[0, 1, 0, 1], train_mask=mask(0, 1), val_mask=mask(*validation)))
    assert [part.tolist() for part in data.splits[0]] == parts
    assert "no test_mask" in data.notes[0]


@pytest.mark.parametrize("kind", [torch.tensor, np.array])
def test_several_numbers_for_each_graph(kind):
    graphs = [Data(num_nodes=n, y=kind([n / 2, n + 0.25])) for n in (1, 3, 2)]  # as many labels as nodes, in all
    found = {target.name: (target.rank, target.numbers.tolist()) for target in read_pyg(graphs).targets}
    assert found == {"y0": (None, [0.5, 1.5, 1]), "y1": (None, [1.25, 3.25, 2.25])}
    assert read_pyg([path(y=[0, 1, 0, 1])] * 2).target.rank == 0


def test_refusals_say_what_to_do():
    clashing = path(edge_attr=[[1.0], [2], [3], [3]])
    short = path(y=[0, 1, 0, 1], train_mask=[True, False], test_mask=[False, True])
    for source, message in [
        (short, "train_mask.*4 labels"),
        (HeteroData(), "to_homogeneous"),
        (3, "Cannot read a int"),
    ]:
        with pytest.raises(InputError, match=message):
            as_dataset(source)
    assert read_pyg(clashing).directed and not read_pyg(path()).directed
    assert read_pyg(clashing, merge="max").attributes[1].numbers["x0"].tolist() == [2, 3]
    assert as_dataset([short, path()], labelled=False).target is None
    assert "y" in short


def test_labels_by_id():
    K = cocycle.graph([(2, 0), (0, 1)], nodes=[2, 0, 1])
    by_id = {0: "a", 1: "b", 2: "c"}
    assert labels(Dataset.of(K, by_id)) == ["c", "a", "b"]
    assert labels(Dataset.of(K, pd.Series(["b", "a", "c"], [1, 0, 2]))) == ["c", "a", "b"]
    assert labels(Dataset.of(K, pd.Series(by_id).rename_axis("id"))) == ["c", "a", "b"]
    with pytest.raises(InputError, match=r"dict\(y\).*list\(y\)"):
        Dataset.of(K, pd.Series(["a", "b", "c"]))
    by_position = Dataset.of(cocycle.graph([("x", "y"), ("y", "z")]), pd.Series(["a", "b", "c"]))
    assert labels(by_position) == ["a", "b", "c"] and "by position" in by_position.notes[0]
    assert labels(Dataset.of(K, {0: 5})) == [None, 5, None]
    with pytest.raises(InputError, match="key 9"):
        Dataset.of(K, {9: 1})
    with pytest.raises(InputError, match="each of 3 items"):
        Dataset.of(K, by_id, splits=[([True, False], None, [False, True])])
