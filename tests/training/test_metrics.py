import numpy as np
import pytest
import scipy.stats
import torch
from sklearn import metrics as sk

from cocycle.data import Target
from cocycle.training import Score
from cocycle.training.metrics import CLASSIFICATION, REGRESSION
from cocycle.training.tasks import Classification, Regression, task_for


@pytest.mark.parametrize("classes", [2, 4])
def test_class_metrics_are_scikit_learn_s(classes):
    rng = np.random.default_rng(0)
    truth, counts = rng.integers(classes, size=200), rng.integers(1, 4, size=(200, classes))  # with ties
    p = counts / counts.sum(axis=1, keepdims=True)
    expected = {
        "accuracy": sk.accuracy_score(truth, p.argmax(1)),
        "balanced_accuracy": sk.balanced_accuracy_score(truth, p.argmax(1)),
        "f1": sk.f1_score(truth, p.argmax(1), average="macro"),
        "iou": sk.jaccard_score(truth, p.argmax(1), average="macro"),
        "roc_auc": sk.roc_auc_score(truth, p[:, 1] if classes == 2 else p, multi_class="ovr"),
        "average_precision": sk.average_precision_score(truth, p[:, 1] if classes == 2 else p),
        "log_loss": sk.log_loss(truth, p),
    }
    assert {m.name: m(p, truth) for m in CLASSIFICATION} == pytest.approx(expected)


def test_regression_metrics_are_scikit_learn_s():
    truth, values = np.random.default_rng(0).normal(size=(2, 50))
    peers = {
        "mae": sk.mean_absolute_error,
        "mse": sk.mean_squared_error,
        "rmse": sk.root_mean_squared_error,
        "r2": sk.r2_score,
    }
    ours = {m.name: m(values, truth) for m in REGRESSION}
    assert ours == pytest.approx({name: peer(truth, values) for name, peer in peers.items()})


def test_the_interval_is_student_s():
    runs = (0.7, 0.9, 0.75, 0.8)
    assert Score(runs).interval == pytest.approx(tuple(scipy.stats.ttest_1samp(runs, 0).confidence_interval()))
    assert Score((0.7,)).interval is None


def test_losses():
    values = torch.tensor([1.0, 2, 3])
    assert Regression().loss(values[:, None], values) == 0
    assert Classification(("a", "b")).loss(torch.tensor([[10.0, -10]]), torch.tensor([0])) < 1e-6


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (["cat", None, "dog"], "classification"),
        ([True, False, True], "classification"),
        ([-1, 1], "classification"),
        (np.arange(400) % 40, "classification"),
        (np.arange(400) % 60 + 18, "regression"),
        (np.arange(50), "regression"),
        ([0.5, 1.5] * 9, "regression"),
    ],
)
def test_the_task_follows_from_the_labels(labels, kind):
    assert task_for(Target.of(labels, "y", 0)).kind == kind
