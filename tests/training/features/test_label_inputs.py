"""Training labels as inputs."""

import networkx as nx
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import cocycle
from cocycle.errors import InputError
from cocycle.training.features.label_inputs import LabelInputs
from cocycle.training.masking import MaskedBatches
from cocycle.training.tasks import Classification

NODES = 120
CLASSES = np.arange(NODES) // 40
SPLIT = [np.flatnonzero(np.isin(np.arange(NODES) % 4, part)) for part in ([0, 1], [2], [3])]
NOISE = torch.randn(NODES, 2, generator=torch.Generator().manual_seed(0))


def blocks(seed=0):
    return np.array(nx.planted_partition_graph(3, 40, 0.25, 0.01, seed=seed).edges)


def data(edges=None, y=CLASSES, x=NOISE):
    """Only the labels of its neighbours tell a node's class."""
    return cocycle.Dataset.of(cocycle.graph(blocks() if edges is None else edges, x=x), y, splits=[SPLIT])


def train(given, model="belief", **options):
    return cocycle.train(given, model, **{"depth": 2, "epochs": 40, "progress": False} | options)


@pytest.fixture(scope="module")
def result():
    return train(data())


def test_the_model_sees_the_training_labels_and_no_others(result):
    expected = torch.zeros(NODES, 3)
    expected[SPLIT[0], CLASSES[SPLIT[0]]] = 1
    assert_close(result.model.prepare(data()).features[0][:, 2:], expected)
    assert result.test.mean > 0.9 > 0.6 > result.baselines["features"].mean
    assert result.settings["labels"] is True and "training labels" in str(result)


def test_other_test_labels_change_no_prediction(result):
    y = CLASSES.copy()
    y[SPLIT[2]] = (y[SPLIT[2]] + 1) % 3
    assert train(data(y=y)).predictions.equals(result.predictions)


@pytest.mark.parametrize(("fanouts", "size", "hidden"), [(None, 32, 30), ((5,), 10, 10), ((5,), 1000, 30)])
def test_a_step_never_shows_the_labels_that_it_learns_from(result, fanouts, size, hidden):
    K, labels = result.model.prepare(data()), result.model.preprocessor.labels
    for batch in MaskedBatches(K, SPLIT[0], torch.device("cpu"), result.model.network, fanouts, labels).shuffled(size):
        shown = batch.complex.features[0][:, 2:]
        assert len(batch.rows) == hidden and shown.any() and not shown[batch.rows].any()
    assert K.features[0][:, 2:].sum() == len(SPLIT[0])


def test_a_saved_model_finds_its_labels_by_id_in_a_changed_graph(result, caplog):
    result.save("run")
    assert cocycle.predict("run", data()).p_0.equals(result.predictions.p_0)
    G = nx.Graph()
    G.add_nodes_from(reversed(range(NODES)))
    G.add_edges_from(blocks()[1:].tolist())
    changed = cocycle.from_networkx(G)
    table = cocycle.predict("run", changed.with_features({0: NOISE[changed.ids.tolist()]}))
    assert (table.prediction == CLASSES[table.id.astype(int)]).mean() > 0.9 and "training graph" not in caplog.text


@pytest.mark.parametrize("other", [{"edges": blocks(seed=1)}, {"x": -NOISE}])
def test_another_graph_with_the_same_ids_gets_no_labels(result, other, caplog):
    assert not result.model.prepare(data(**other)).features[0][:, 2:].any()
    assert "not its training graph" in caplog.text


def test_any_model_can_read_them_and_none_must():
    assert train(data(), "gcn", labels=True).test.mean > 0.9
    assert train(data(), "gcn", epochs=1).model.preprocessor.labels is None
    assert train(data(), labels=False, epochs=1).model.preprocessor.labels is None
    with pytest.raises(InputError, match="labels is True, but must be off"):
        train(cocycle.Dataset.of([cocycle.graph(blocks())] * 2, np.tile(CLASSES, 2)), labels=True)


def test_one_shared_edge_does_not_make_the_training_graph():
    K, x = cocycle.graph([(i, i + 1) for i in range(99)]), torch.zeros(100, 0)
    known = LabelInputs.of(Classification((0, 1)), K, x, np.arange(100), torch.arange(100) % 2, 0)
    assert known(K, x).sum() == 100 and not known(cocycle.graph([(0, 1)]), x[:2]).any()


def test_ids_that_are_written_alike_are_refused():
    K = cocycle.from_networkx(nx.relabel_nodes(nx.karate_club_graph(), {2: "1"}))
    with pytest.raises(InputError, match="both written '1'"):
        train(cocycle.Dataset.of(K, [0, 1] * 17))
