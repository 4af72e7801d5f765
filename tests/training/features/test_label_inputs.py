"""Training labels as inputs."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from torch.testing import assert_close

import cocycle
from cocycle.errors import InputError
from cocycle.training.masking import MaskedBatches

NODES = 120
CLASSES = np.arange(NODES) // 40
SPLIT = [np.flatnonzero(np.isin(np.arange(NODES) % 4, part)) for part in ([0, 1], [2], [3])]
TRAINING = np.where(np.arange(NODES) % 4 < 2, CLASSES, np.nan)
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
    assert_close(result.model.prepare(data(y=TRAINING)).features[0][:, -3:], expected)
    assert result.test.mean > 0.9 > 0.6 > result.baselines["features"].mean
    assert result.settings["labels"] is True and "labels of other nodes" in str(result)


def test_other_test_labels_change_no_prediction(result):
    y = CLASSES.copy()
    y[SPLIT[2]] = (y[SPLIT[2]] + 1) % 3
    assert train(data(y=y)).predictions.equals(result.predictions)


@pytest.mark.parametrize(("fanouts", "size", "hidden"), [(None, 32, 30), ((5,), 10, 10), ((5,), 1000, 30)])
def test_a_step_never_shows_the_labels_that_it_learns_from(result, fanouts, size, hidden):
    K, labels = result.model.prepare(data(y=TRAINING)), result.model.preprocessor.labels
    for batch in MaskedBatches(K, SPLIT[0], torch.device("cpu"), result.model.network, fanouts, labels).shuffled(size):
        shown = batch.complex.features[0][:, -3:]
        assert len(batch.rows) == hidden and shown.any() and not shown[batch.rows].any()
    assert K.features[0][:, -3:].sum() == len(SPLIT[0])


def tables(labels):
    ids = [f"account-{i}" for i in range(NODES)]
    pd.DataFrame(np.array(ids)[blocks()], columns=["source", "target"]).to_csv("edges.csv", index=False)
    return pd.DataFrame({"id": ids, "group": labels})


@pytest.mark.parametrize("options", [{}, {"eigenvectors": 4}, {"task": "link"}])
def test_a_model_file_holds_no_ids_and_nothing_that_grows_with_the_graph(options):
    train(cocycle.load("edges.csv", nodes=tables(CLASSES), target="group"), "gcn", epochs=1, width=4, **options).save(
        "run"
    )
    content = Path("run/model.safetensors").read_bytes()
    assert b"account-" not in content and set(safetensors.torch.load(content)) == set(
        cocycle.load_model("run").network.state_dict()
    )


@pytest.mark.parametrize(("classes", "columns"), [("abc", [0, 1, 2]), ("Abc", [0, None, None])])
def test_the_case_of_a_label_counts_only_in_a_categorical_column(classes, columns):
    reading = {"target": "group", "categorical": ["group"] * (classes != "abc")}
    data = cocycle.load("edges.csv", nodes=tables(np.array(list(classes))[CLASSES]), **reading)
    model = train(data, "gcn", epochs=1).model
    shown = model.prepare(model.read("edges.csv", nodes=tables(list("ABC") * 40))).features[0][:3, -3:]
    assert [int(row.argmax()) if row.any() else None for row in shown] == columns


def test_labels_are_read_from_the_target_column_and_matched_by_name(caplog):
    model = train(cocycle.load("edges.csv", nodes=tables(CLASSES + 9), target="group"), "gcn", epochs=1).model

    def shown(labels):
        return model.prepare(model.read("edges.csv", nodes=tables(labels))).features[0][:, -3:]

    written = np.array(["11", "", "10", "12"] * 30)
    assert shown(written).tolist() == [[0, 0, 1], [0, 0, 0], [0, 1, 0], [0, 0, 0]] * 30
    assert "30 labels in 'group' are of classes that training never saw, such as '12'" in caplog.text
    for labels, why in [("", "all blank"), (["1", "2"] * 60, "never saw")]:
        with pytest.raises(InputError, match=why):
            shown(labels)
    other = cocycle.load("edges.csv", nodes=tables(CLASSES + 9).rename(columns={"group": "floor"}), target="floor")
    for unlabelled in ("edges.csv", other):
        with pytest.raises(InputError, match=r"no such labels.*labels=false"):
            model.predict(unlabelled)


def test_pyg_s_y_gives_the_labels(result):
    from torch_geometric.data import Data

    G = Data(NOISE, torch.tensor(np.r_[blocks(), blocks()[:, ::-1]].T), y=torch.tensor(TRAINING))
    assert result.model.predict(G).p_0.to_numpy() == pytest.approx(result.predictions.p_0, abs=1e-5)


@pytest.mark.parametrize("y", [np.c_[CLASSES, CLASSES + 0.5], np.eye(3)[CLASSES], [{"a", f"c{c}"} for c in CLASSES]])
def test_several_targets_and_lists_of_labels_are_given_in_the_same_way(y):
    found = train(data(y=y, x=None), "gcn", epochs=1)
    known = [row if i % 4 < 2 else None for i, row in enumerate(y)]
    pd.testing.assert_frame_equal(found.model.predict(data(y=known, x=None)), found.predictions.drop(columns="split"))


def test_any_model_can_read_them_and_none_must():
    assert train(data(), "gcn", labels=True).test.mean > 0.9
    assert train(data(), labels=False, epochs=1).model.preprocessor.labels is None
    with pytest.raises(InputError, match="labels is True, but must be off"):
        train(cocycle.Dataset.of([cocycle.graph(blocks())] * 2, np.tile(CLASSES, 2)), labels=True)
