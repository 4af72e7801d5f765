"""Label propagation, against dense matrices."""

from itertools import islice

import networkx as nx
import numpy as np
import pytest
import torch

import cocycle
from cocycle import Dataset
from cocycle.data import Split
from cocycle.training.callbacks import Monitor
from cocycle.training.features.propagation import DAMPING, Propagation
from cocycle.training.metrics import METRICS
from cocycle.training.tasks import Classification, Fold, Regression, baselines

NODES = 30
SPLIT = Split(*np.split(np.random.default_rng(0).permutation(NODES), [12, 21]))
THREE = Classification((0, 1, 2))


def label_propagation(K, task, truth, split, metric):
    fold, estimator = Fold(Dataset.of(K), task, truth, split).scored_by(metric.name), baselines.LabelPropagation(K)
    estimator.fit(fold, Monitor())
    return estimator.predict(fold)


def weighted_graph():
    """The last node is isolated."""
    edges, A = np.array(nx.gnm_random_graph(NODES - 1, 70, seed=0).edges), np.zeros((NODES, NODES))
    weights = np.random.default_rng(0).uniform(0.1, 2, len(edges))
    A[tuple(edges.T)] = weights
    return cocycle.graph(edges, nodes=NODES, weights=weights), A + A.T


def weighted_hypergraph():
    rng = np.random.default_rng(0)
    B, weights = rng.random((NODES, 25)) < 0.15, rng.uniform(0.1, 2, 25)
    B[-1], B[:, -1] = False, False
    K = cocycle.hypergraph([np.flatnonzero(cell).tolist() for cell in B.T], nodes=NODES, weights=weights)
    return K, B * weights / np.maximum(B.sum(0), 1) @ B.T


def cells_of_two_ranks():
    K = cocycle.lift.combinatorial(cocycle.from_networkx(nx.gnm_random_graph(NODES, 90, seed=0)))
    incidences = [K.incidence(0, rank).to_dense().double().numpy() for rank in range(1, K.rank + 1)]
    return K, sum(B / B.sum(0) @ B.T for B in incidences)


def resolvent(A):
    root = np.sqrt(np.maximum(A.sum(1), 1e-30))
    return np.linalg.inv(np.eye(len(A)) - DAMPING * A / np.outer(root, root))


@pytest.mark.parametrize("example", [weighted_graph, weighted_hypergraph, cells_of_two_ranks])
def test_the_series_tends_to_the_closed_form(example):
    K, A = example()
    assert next(islice(Propagation(K).series(torch.eye(NODES)), 200, None)).numpy() == pytest.approx(
        resolvent(A), abs=1e-5
    )


@pytest.mark.parametrize("example", [weighted_graph, weighted_hypergraph])
def test_a_guess_is_the_weighted_mean_of_the_training_labels(example, monkeypatch):
    monkeypatch.setattr(baselines, "STEPS", (200,))
    monkeypatch.setattr(baselines, "SMOOTHINGS", baselines.SMOOTHINGS[:1])
    monkeypatch.setattr(Classification, "calibrated", lambda task, *validation: task)
    (K, A), classes, values = example(), np.arange(NODES) % 3, 1e9 + np.arange(NODES) ** 2
    weights = resolvent(A)[:, SPLIT.train] + 1e-15  # an unreached node gets all labels alike
    weights /= weights.sum(1, keepdims=True)
    guess = label_propagation(K, THREE, classes, SPLIT, METRICS["accuracy"])
    assert guess == pytest.approx(weights @ np.eye(3)[classes[SPLIT.train]], abs=1e-5)
    guess = label_propagation(K, Regression(), values, SPLIT, METRICS["rmse"])
    assert guess - 1e9 == pytest.approx(weights @ (values - 1e9)[SPLIT.train], abs=0.01)


def test_validation_chooses_how_far_labels_go_and_the_test_has_no_say():
    K, nodes = cocycle.from_networkx(nx.path_graph(60)), np.arange(60)
    split, truth = Split(np.array([0, 59]), nodes[1:-1:2], nodes[2:-1:2]), nodes // 30
    guess = label_propagation(K, Classification((0, 1)), truth, split, METRICS["log_loss"])
    assert (guess.argmax(1) == truth)[abs(nodes - 29.5) > 5].all()
    truth[split.test] = 0
    assert (label_propagation(K, Classification((0, 1)), truth, split, METRICS["log_loss"]) == guess).all()


def test_a_hyperedge_of_100_000_members_is_never_expanded():
    K, truth = cocycle.hypergraph([range(100_000), range(100_000, 100_100)]), np.arange(100_100) // 100_000
    split = Split(*(np.arange(start, 100_100, 3) for start in range(3)))
    assert (label_propagation(K, Classification((0, 1)), truth, split, METRICS["accuracy"]).argmax(1) == truth).all()


def test_it_is_a_baseline_for_the_nodes_of_one_complex_whatever_the_model():
    def scores_of(data, model="gcn", **options):
        return cocycle.train(data, model, epochs=1, width=4, progress=False, **options).baselines

    K, truth = cocycle.from_networkx(nx.planted_partition_graph(2, 30, 0.3, 0.05, seed=0)), np.arange(60) // 30
    scores = [scores_of(Dataset.of(K, truth), name, metric="log_loss") for name in ("gcn", "unigcn")]
    assert scores[0]["label_propagation"] == scores[1]["label_propagation"]
    regressed = scores_of(Dataset.of(K, truth + 0.5))
    assert regressed["label_propagation"].mean < 0.8 * regressed["constant"].mean
    assert "label_propagation" not in scores_of(Dataset.of([K] * 6, np.tile(truth, 6)))
    assert "label_propagation" not in scores_of(Dataset.of(K, np.arange(K.count(1)) % 2, level="edge"))


def test_it_is_strong_on_lastfm_asia(real_data):
    folder = real_data / "graphs" / "lastfm-asia"
    data = cocycle.load(folder / "edges.csv", nodes=folder / "target.csv", target="target")
    result = cocycle.train(data, "mlp", runs=3, epochs=1, eigenvectors=0, walk=0, progress=False)
    assert result.baselines["label_propagation"].mean > 0.865
