"""A data set's items, and PyTorch's loaders."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close
from torch.utils.data import ConcatDataset, DataLoader, Subset, random_split
from torch_geometric.data import Batch, Data

import cocycle
from cocycle import Dataset, InputError, TooLarge, load
from cocycle.data import collate, items, lookup

NAN = float("nan")


def pyg_graphs(level):
    def graph(nodes):
        index = torch.stack([torch.arange(nodes - 1), torch.arange(1, nodes)])
        y = torch.randn(nodes if level == "node" else 1, 2)
        return Data(torch.randn(nodes, 3), index, torch.randn(nodes - 1, 2), y)

    return [graph(nodes) for nodes in (3, 1, 5, 2, 4, 6, 2)]


def assert_as_pyg(item, graphs):
    (K, y), expected = item, Batch.from_data_list(graphs)
    assert_close((K.features[0], K.features[1], y), (expected.x, expected.edge_attr, expected.y))
    assert (len(K), K.edges.T.tolist()) == (len(graphs), expected.edge_index.tolist())


@pytest.mark.parametrize("level", ["node", "graph"])
def test_items_and_subsets_are_those_of_pyg(level):
    data = load(graphs := pyg_graphs(level))
    assert len(data) == len(list(data)) == 7
    for position in (0, -2, np.int64(3), torch.tensor(4)):
        assert_as_pyg(data[position], [graphs[position]])
    for chosen in (slice(5, 1, -2), [6, -7, 6], np.array([2]), torch.tensor([4, 1]), torch.arange(7) > 4):
        positions = np.arange(7)[chosen.numpy() if isinstance(chosen, torch.Tensor) else chosen]
        assert isinstance(data[chosen], Subset)
        assert_as_pyg(collate(data[chosen]), [graphs[position] for position in positions])
    assert_as_pyg(data[2:][1:][0], graphs[3:4])
    for outside in (7, -8, [0, 7]):
        with pytest.raises(IndexError):
            data[outside]


@pytest.mark.parametrize("level", ["node", "graph"])
@pytest.mark.parametrize("workers", [0, 1])
def test_a_loader_needs_no_collate_fn(level, workers):
    data = load(graphs := pyg_graphs(level))
    part, _ = random_split(data, [5, 2])
    loader = DataLoader(part, batch_size=2, sampler=[3, 0, 4, 1, 2], num_workers=workers)
    for item, rows in zip(loader, ([3, 0], [4, 1], [2]), strict=True):
        assert_as_pyg(item, [graphs[part.indices[row]] for row in rows])


def test_a_spawned_worker_knows_how_to_collate():
    data = load(graphs := pyg_graphs("graph"))
    (item,) = DataLoader(data, batch_size=7, num_workers=1, multiprocessing_context="spawn")
    assert_as_pyg(item, graphs)


def test_shuffling_concatenation_and_a_collate_fn_of_one_s_own():
    data = load(graphs := pyg_graphs("graph"))
    seen = torch.cat([y for _, y in DataLoader(data, batch_size=3, shuffle=True)])[:, 0].tolist()
    assert seen != collate(data).y[:, 0].tolist() and sorted(seen) == sorted(graph.y[0, 0] for graph in graphs)
    assert_as_pyg(next(iter(DataLoader(ConcatDataset([data, data]), batch_size=9))), graphs + graphs[:2])
    sizes = DataLoader(data, batch_size=4, collate_fn=lambda some: [K.count(0) for K, _ in some])
    assert list(sizes) == [[3, 1, 5, 2], [4, 6, 2]]
    with pytest.raises(InputError, match="Only some of these items have a y"):
        collate([data[0], data[1]._replace(y=None)])


def test_a_batch_travels_without_its_data_set():
    data = Dataset.of([cocycle.graph([(0, 1)], x=torch.randn(2, 50)) for _ in range(200)], np.arange(200.0))
    assert len(pickle.dumps(next(iter(DataLoader(data, batch_size=2))))) < len(pickle.dumps(data)) / 10


def test_text_is_one_hot_alike_in_every_item():
    edges = pd.DataFrame({"graph_id": ["g", "h"], "source": 0, "target": 1, "bond": ["b", "a"], "weight": [2, 3]})
    nodes = pd.DataFrame({"graph_id": list("gghh"), "id": [0, 1, 0, 1], "atom": list("OOCN"), "mass": [16, 16, 12, 14]})
    (g, y), (h, _) = load(edges, nodes=nodes)
    assert_close(g.features[0], torch.tensor([[16.0, 0, 0, 1], [16, 0, 0, 1]]))
    assert_close(h.features[0], torch.tensor([[12.0, 1, 0, 0], [14, 0, 1, 0]]))
    assert (g.features[1].tolist(), h.weights[1].tolist(), y) == ([[0, 1]], [3], None)
    assert cocycle.build("nsd", in_channels=4)(h)[0].shape[0] == 2


@pytest.mark.parametrize(
    "labels, expected",
    [
        (["b", None, "a"], [1, -100, 0]),
        ([10, 9, 10], [1, 0, 1]),
        ([True, False, None], [1, 0, -100]),
        ([0.5, NAN, 2], [0.5, NAN, 2]),
        ([None, None, None], [-100, -100, -100]),
        (np.array([[1, 0], [1, 2], [1, 0]]) > 0, [[1.0, 0], [1, 1], [1, 0]]),
        ([{"n", "m"}, None, set()], [[1.0, 1], [NAN, NAN], [0, 0]]),
        (
            pd.DataFrame({"a": ["v", "u", None], "b": [7, NAN, 3], "c": [["n"], ["m"], None]}),
            [[1, 7, 0, 1], [0, NAN, 1, 0], [NAN, 3, NAN, NAN]],
        ),
    ],
)
@pytest.mark.parametrize("level", ["node", "edge", "complex"])
def test_y(labels, expected, level):
    K = cocycle.graph([(0, 1), (1, 2), (0, 2)])
    K, y = collate(Dataset.of([K] * 3 if level == "complex" else K, labels, level=level))
    assert_close(y, torch.tensor(expected), equal_nan=True)
    assert_close(K.features[0], torch.ones(K.count(0), 1))


def test_gaps_dates_and_sparse_features(monkeypatch):
    edges = pd.DataFrame({"source": [0, 1], "target": [1, 2]})
    nodes = pd.DataFrame({"id": [0, 1, 2], "age": [30, NAN, 50], "born": ["1980-01-01", "1970-01-01", "2000-01-01"]})
    words = pd.DataFrame({"node_id": [0, 2], "feature_id": ["a", "b"], "value": [2, 3]})
    dense = load(edges, nodes=nodes, features=words)[0].complex
    expected = torch.tensor([[30.0, 10, 2, 0, 0], [0, 0, 0, 0, 1], [50, 30, 0, 3, 0]])
    assert_close(dense.features[0], expected, rtol=0, atol=0.01)
    monkeypatch.setattr(lookup, "MAX_DENSIFIED", 5)
    K, _ = collate([load(edges, nodes=nodes, features=words)[0]] * 2)
    assert_close(K.features[0], dense.features[0][:, [0, 1, 4]].repeat(2, 1))
    assert K.sparse.to_dense().tolist() == [[2, 0], [0, 0], [0, 3]] * 2


def test_the_labels_of_an_edge_table_follow_the_edges():
    edges = pd.DataFrame({"source": [2, 1, 0, 1, 0], "target": [1, 1, 2, 2, 1], "size": [0.5, 9, 1.5, 0.5, 2.5]})
    K, y = load(edges, target="size")[0]
    sizes = {frozenset(map(int, ends)): size for ends, size in zip(K.cells(1), y.tolist(), strict=True)}
    assert sizes == {frozenset({1, 2}): 0.5, frozenset({0, 2}): 1.5, frozenset({0, 1}): 2.5}
    with pytest.raises(InputError, match="different labels"):
        load(edges.assign(size=[0.5, 9, 1.5, 0.7, 2.5]), target="size")[0]


def test_features_that_cannot_be_used_are_refused(monkeypatch):
    with pytest.raises(InputError, match="features must be finite"):
        Dataset.of(cocycle.graph([(0, 1)], x=torch.tensor([[1.0], [np.inf]])))[0]
    monkeypatch.setattr(items, "MAX_NUMBERS", 50)
    with pytest.raises(TooLarge, match=r"34 × 2 numbers.*`ignore=`"):
        load(nx.karate_club_graph())[0]


def test_lightning_moves_a_batch():
    move = pytest.importorskip("lightning.fabric.utilities").move_data_to_device
    K, y = move(next(iter(DataLoader(load(pyg_graphs("node")), batch_size=3))), torch.device("meta"))
    assert K.features[0].is_meta and K.features[1].is_meta and y.is_meta


def test_mutag(real_data):
    K, y = next(iter(DataLoader(load(real_data / "tu/MUTAG"), batch_size=188, shuffle=True)))
    assert (K.features[0].shape, K.features[1].shape, y.bincount().tolist()) == ((3371, 7), (3721, 4), [63, 125])
