import logging
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal

import cocycle
from cocycle import Dataset, InputError
from cocycle.training.features.label_inputs import LabelInputs
from cocycle.training.tasks import Classification, Multilabel, Regression
from cocycle.training.trees.boosting import Examples, _derivatives
from cocycle.training.trees.table import Tabulation, spread_labels

pytestmark = pytest.mark.filterwarnings("error::UserWarning:lightgbm")


def train(data, model="trees", **options):
    return cocycle.train(data, model, progress=False, **options)


def random_graph(nodes=400, columns=3, degree=4):
    edges = np.random.default_rng(0).integers(nodes, size=(degree * nodes // 2, 2))
    return cocycle.graph(edges, nodes=nodes, x=torch.randn(nodes, columns))


def communities(seed=0):
    K = cocycle.from_networkx(nx.planted_partition_graph(3, 70, 0.12, 0.01, seed=seed))
    return K, np.arange(210) // 70


def test_the_table_has_the_statistics_of_the_neighbours_in_and_out():
    arcs, x = pd.DataFrame({"source": [0, 0, 1, 3], "target": [1, 2, 2, 0]}), torch.tensor([[1.0], [2], [4], [8]])
    data = cocycle.load(arcs, nodes=pd.DataFrame({"id": range(4)}), directed=True)
    table = Tabulation(0, 1, True, False, False)(data, data.complex.with_features({0: x})).x
    nan = np.nan
    outward = [[2, 3, 2, 4], [1, 4, 4, 4], [0, nan, nan, nan], [1, 1, 1, 1]]  # degree, mean, least, greatest
    inward = [[1, 8, 8, 8], [1, 1, 1, 1], [2, 1.5, 1, 2], [0, nan, nan, nan]]
    np.testing.assert_array_equal(table[:, [0, 1, 2, 3, 4, 7, 8, 9, 10]], np.hstack([x, outward, inward]))


def test_a_training_node_is_never_shown_its_own_label():
    (K, y), task = communities(), Classification((0, 1, 2))

    def spread(labels):
        torch.manual_seed(0)
        shown = task.as_inputs(torch.from_numpy(labels))
        return spread_labels(LabelInputs(task, ["y"], 3, 8, nodes=np.arange(210), shown=shown), K, groups=10)

    changed = (spread(y) != spread(np.where(np.arange(210) == 5, 2, y))).any(1)
    assert not changed[5] and changed[K.arcs.columns[K.arcs.rows == 5]].any()


@pytest.mark.parametrize("task", [Classification((0, 1, 2)), Multilabel(("a", "b", "c")), Regression()])
def test_derivatives_are_those_of_the_loss(task):
    output = torch.randn(1, task.outputs).repeat(4000, 1)
    truth = {"classification": torch.ones(4000), "multilabel": torch.ones(4000, 3)}.get(task.kind, torch.zeros(4000))
    gradient, curvature = _derivatives(Examples(None, lambda z: task.loss(z, truth)), output.clone())
    hessian = torch.autograd.functional.hessian(lambda z: task.loss(z[None], truth[:1]), output[0])
    slope = torch.autograd.functional.jacobian(lambda z: task.loss(z[None], truth[:1]), output[0])
    np.testing.assert_allclose(gradient[0], slope, atol=1e-5)
    np.testing.assert_allclose(curvature.mean(0), hessian.diagonal(), rtol=0.06)


def test_a_loss_with_no_second_derivative_gets_a_constant_curvature():
    hinge = Examples(None, lambda z: torch.nn.functional.multi_margin_loss(z, torch.zeros(5, dtype=torch.long)))
    assert (_derivatives(hinge, torch.randn(5, 3))[1] == 1).all()


TARGETS = {
    "classes": lambda a, b: np.digitize(a, [0.5, 1.2]),
    "numbers": lambda a, b: a + b,
    "labels": lambda a, b: pd.DataFrame({"a": a > 1, "b": b > 0}),
    "several": lambda a, b: pd.DataFrame({"a": np.where(a > 1, "high", "low"), "b": np.where(b > 1, np.nan, a - b)}),
}


@pytest.mark.parametrize("task", TARGETS)
def test_what_only_the_neighbours_tell_is_learned_and_saved(task):
    K = random_graph()
    x, highest = K.features[0].numpy(), np.zeros(400)
    np.maximum.at(highest, K.arcs.rows, x[K.arcs.columns, 0])
    data = Dataset.of(K, TARGETS[task](highest, x[:, 1]))
    result = train(data, labels=False, out="run")
    assert result.fold.metric.signed(result.test.mean - result.baselines["features"].mean) > 0.1
    assert_frame_equal(cocycle.predict("run", K), result.predictions.drop(columns="split"))
    assert b"Tree=0" in Path("run/model.safetensors").read_bytes()
    assert len(cocycle.embed("run", K)) == 400


@pytest.mark.parametrize("lifting", [None, "khop", "cliques", "cycles", "combinatorial"])
@pytest.mark.parametrize("level", ["node", 1, "complex"])
def test_every_domain_and_level(lifting, level):
    K = cocycle.batch([cocycle.from_networkx(nx.gnp_random_graph(6, 0.6, seed)) for seed in range(100)])
    K = getattr(cocycle.lift, lifting)(K) if lifting else K
    x = torch.randn(K.count(0), 1)
    sums = {"node": x, 1: K.incidence(0, 1).T @ x, "complex": K.membership() @ x}[level]
    result = train(Dataset.of(K := K.with_features({0: x}), sums[:, 0] > 0, level=level), rounds=40, out="run")
    assert result.test.mean > 0.8
    assert_frame_equal(cocycle.predict("run", K), result.predictions.drop(columns="split"))


def test_one_of_many_sparse_columns_is_found():
    rng, nodes = np.random.default_rng(0), 600
    triples = pd.DataFrame({"node": rng.integers(nodes, size=9000), "feature": rng.integers(1, 900, size=9000)})
    y = rng.random(nodes) < 0.5
    triples = pd.concat([triples, pd.DataFrame({"node": np.flatnonzero(y), "feature": 0})]).assign(value=1)
    edges = pd.DataFrame({"source": np.arange(nodes), "target": rng.permutation(nodes)})
    data = cocycle.load(edges, nodes=pd.DataFrame({"id": range(nodes), "y": y}), features=triples, target="y")
    result = train(data, labels=False, out="run")
    assert result.model.preprocessor.sparse_channels > 800 and result.test.mean > 0.97
    assert_frame_equal(cocycle.predict("run", data), result.predictions.drop(columns="split"))


def test_a_flow_follows_its_orientation():
    K = random_graph(columns=1)
    gradient = (K.boundary(1).T @ K.features[0])[:, 0]
    result = train(Dataset.of(K, gradient, level="edge", oriented=True), metric="r2", rounds=100)
    backwards = cocycle.graph(399 - K.edges, nodes=400, x=K.features[0].flip(0))
    flipped = result.model.predict(backwards).prediction.to_numpy()[np.lexsort((399 - K.edges).T).argsort()]
    assert result.test.mean > 0.9
    np.testing.assert_allclose(-flipped, result.predictions.prediction, atol=1e-5)


def test_links_are_scored_and_suggested():
    K, _ = communities()
    result = train(Dataset.of(K), task="link", out="run")
    assert result.test.mean > result.baselines["adamic_adar"].mean
    suggested = cocycle.predict("run", K, top=3)
    assert (suggested.groupby("source").size() == 3).all() and suggested.source.nunique() == 210
    assert suggested.groupby("source").p_link.is_monotonic_decreasing.all()
    assert (suggested.source // 70 == suggested.target // 70).mean() > 0.8
    again = cocycle.predict("run", K, pairs=list(zip(suggested.source, suggested.target, strict=True)))
    np.testing.assert_allclose(again.p_link, suggested.p_link)


def test_labels_are_needed_only_where_nothing_else_tells(caplog):
    K, y = communities()
    with pytest.raises(InputError, match="known labels"):
        train(Dataset.of(K, y)).model.predict(K)
    K = K.with_features({0: torch.eye(3)[y] + 0.5 * torch.randn(210, 3)})
    result = train(Dataset.of(K, y), refit=True)
    with caplog.at_level(logging.WARNING):
        assert (result.model.predict(K).prediction == y).mean() > 0.9
    assert result.settings["labels"] and "less accurate" in caplog.text


def test_the_baseline_is_the_model():
    K, y = communities()
    data = Dataset.of(K, y)
    assert train(data, "gcn", epochs=2, runs=2).baselines["trees"] == train(data, runs=2).test


def test_constant_columns_give_the_constant():
    K = cocycle.graph(nx.cycle_graph(40).edges, x=torch.ones(40, 1))
    result = train(Dataset.of(K, np.arange(40.0) ** 0.5), labels=False)
    assert result.test.mean == pytest.approx(result.baselines["constant"].mean, rel=1e-3)


def test_too_many_classes_cost_a_network_only_this_baseline():
    data = Dataset.of(random_graph(1600, degree=2), (np.arange(1600) % 520).astype(str))
    with pytest.raises(cocycle.TooLarge, match="up to 500"):
        train(data)
    result = train(data, "mlp", epochs=1, metric="accuracy")
    assert "trees" not in result.baselines and any("no baseline of trees" in note for note in result.notes)
