from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, softmax
from sklearn import metrics

import cocycle
from cocycle import Dataset
from cocycle.training.metrics import METRICS
from cocycle.training.tasks import Classification, Multilabel

NODES, SHARES = 1500, np.array([0.9, 0.07, 0.03])
RNG = np.random.default_rng(0)
CLASSES = RNG.permutation(np.repeat([0, 1, 2], (SHARES * NODES).astype(int)))
X = RNG.normal(size=(NODES, 3)) + 1.5 * np.eye(3)[CLASSES]
K = cocycle.graph(RNG.integers(NODES, size=(NODES, 2)), x=X)
train = partial(cocycle.train, model="mlp", epochs=15, width=8, progress=False)


@pytest.mark.parametrize("options", [{}, {"metric": "f1"}, {"refit": True}, {"epochs": 2}])
def test_probabilities_keep_the_classes_shares_and_the_decision_suits_the_metric(options):
    data = Dataset.of(K, CLASSES)
    result = train(data, **options)
    result.save("run")
    table, tested = cocycle.predict("run", data), result.predictions.split == "test"
    probabilities = table.filter(like="p_").to_numpy()
    assert probabilities.mean(0) == pytest.approx(SHARES, abs=0.02)
    assert (table.prediction > 0).sum() > (probabilities.argmax(1) > 0).sum()
    score = partial(metrics.f1_score, average="macro") if "metric" in options else metrics.balanced_accuracy_score
    assert result.test.mean == pytest.approx(score(CLASSES[tested], result.predictions.prediction[tested]))
    own = (result.predictions.split == "train") | ("refit" not in options)
    assert table.prediction[own].equals(result.predictions.prediction[own])


def test_for_accuracy_the_prediction_is_the_likeliest_class():
    table = train(Dataset.of(K, CLASSES), metric="accuracy").predictions
    probabilities = table.filter(like="p_").to_numpy()
    assert (
        probabilities.mean(0) == pytest.approx(SHARES, abs=0.02) and (table.prediction == probabilities.argmax(1)).all()
    )


def test_several_targets_are_calibrated_each_by_itself():
    table = train(Dataset.of(K, pd.DataFrame({"kind": CLASSES, "size": X[:, 0] + RNG.normal(size=NODES)}))).predictions
    assert table.filter(like="p_kind").mean().tolist() == pytest.approx(SHARES, abs=0.02)


@pytest.mark.parametrize(
    ("metric", "score"), [("f1", metrics.f1_score), ("balanced_accuracy", metrics.balanced_accuracy_score)]
)
def test_each_label_has_a_threshold_that_suits_the_metric(metric, score):
    y = pd.DataFrame({"a": CLASSES == 1, "b": CLASSES == 2})
    result = train(Dataset.of(K, y), metric=metric, epochs=60)
    table = result.predictions.query("split == 'test'")
    assert result.predictions[["p_a", "p_b"]].mean().tolist() == pytest.approx(SHARES[1:], abs=0.02)
    ours = np.mean([score(y[name][table.index], table[f"prediction_{name}"]) for name in y])
    assert result.test.mean == pytest.approx(ours)
    assert ours > np.mean([score(y[name][table.index], table[f"p_{name}"] > 0.5) for name in y])


def test_a_known_distortion_is_undone():
    logits, metric = 2 * RNG.normal(size=(20_000, 3)), METRICS["log_loss"]
    classes, labels = (logits + RNG.gumbel(size=logits.shape)).argmax(1), RNG.random(logits.shape) < expit(logits)
    output = torch.from_numpy(3 * logits + [4, 0, -2])
    cases = (
        (Classification((0, 1, 2)), classes, softmax(logits, axis=1)),
        (Multilabel(tuple("abc")), labels, expit(logits)),
    )
    for task, truth, right in cases:
        assert abs(task.calibrated(task.decode(output), truth, metric).decode(output) - right).max() < 0.03


def test_a_few_right_predictions_do_not_make_a_model_certain():
    task, output = Classification((0, 1)), torch.tensor([[1.0, 0], [0, 1], [1, 0]])
    calibrated = task.calibrated(task.decode(output), np.array([0, 1, 0]), METRICS["roc_auc"])
    assert calibrated.decode(output).max() < 0.92
