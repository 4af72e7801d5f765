"""What is done, unasked, about missing features, missing labels and unbalanced classes."""

import networkx as nx
import numpy as np
import pytest
import torch
from pandas.testing import assert_frame_equal
from torch.testing import assert_close

import cocycle
from cocycle import Dataset, InputError
from cocycle.training.features.propagation import DAMPING
from cocycle.training.masking import MaskedBatches
from cocycle.training.tasks import Classification

NODES = 240
CLASSES = np.arange(NODES) % 3
SPLIT = [np.flatnonzero(np.isin(np.arange(NODES) // 3 % 4, part)) for part in ([0, 1], [2], [3])]
ALIKE = np.eye(3) * 0.1 + 0.004


def edges(chances=ALIKE, seed=0):
    return np.argwhere(np.triu(np.random.default_rng(seed).random((NODES, NODES)) < chances[CLASSES][:, CLASSES], 1))


def data(y=CLASSES, K=None):
    return Dataset.of(cocycle.graph(edges(), nodes=NODES) if K is None else K, y, splits=[SPLIT])


def train(given, model="gcn", **options):
    return cocycle.train(given, model, **{"epochs": 40, "width": 16, "progress": False} | options)


@pytest.fixture(scope="module")
def result():
    return train(data())


@pytest.mark.parametrize(
    ("model", "options", "expected"),
    [
        ("gcn", {}, (True, 8)),
        ("gcn", {"spread": 0}, (True, 0)),
        ("gcn", {"labels": False}, (False, 0)),
        ("gcn", {"eigenvectors": 0}, (False, 0)),
        ("gcn", {"eigenvectors": 0, "labels": True}, (True, 8)),
        ("gcn", {"task": "link"}, (False, 0)),
        ("mlp", {}, (False, 0)),
        ("mlp", {"spread": 3}, (True, 3)),
    ],
)
def test_labels_stand_in_for_missing_features_unless_the_model_is_for_other_graphs(model, options, expected):
    settings = train(data(), model, epochs=1, **options).settings
    assert (settings["labels"], settings["spread"]) == expected


def test_labels_stay_out_beside_features_and_where_ids_are_ambiguous():
    featured = cocycle.graph(edges(), x=torch.randn(NODES, 1))
    ambiguous = cocycle.from_networkx(nx.relabel_nodes(nx.cycle_graph(NODES), {2: "1"}))
    assert not any(train(data(K=K), epochs=1).model.preprocessor.labels for K in (featured, ambiguous))
    with pytest.raises(InputError, match="spread is 2, but must be 0 with labels=false"):
        train(data(), labels=False, spread=2)


def test_the_inputs_are_the_training_labels_and_their_mean_over_eight_steps(result):
    A, Y = nx.to_numpy_array(nx.Graph(edges().tolist()), range(NODES)), np.zeros((NODES, 3))
    Y[SPLIT[0], CLASSES[SPLIT[0]]] = 1
    S = A / np.sqrt(np.outer(A.sum(1), A.sum(1)))
    F = sum(np.linalg.matrix_power(DAMPING * S, k) for k in range(9)) @ Y
    expected = np.c_[F / (F.sum(1, keepdims=True) + 0.01 * F.sum(1).mean()), Y]
    assert result.model.prepare(data()).features[0][:, -6:].numpy() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("options", [{}, {"fanouts": "3,3"}, {"task": "regression"}, {"model": "unigcnii"}])
def test_no_validation_or_test_label_is_an_input(options):
    """Only the last epoch is validated, so the validation labels have no epoch to choose either."""
    other, held = CLASSES.copy(), np.concatenate(SPLIT[1:])
    other[held] = np.random.default_rng(0).integers(3, size=len(held))
    first, second = (train(data(y), epochs=4, validate_every=4, **options) for y in (CLASSES, other))
    assert first.model.preprocessor.labels and first.validation != second.validation and first.test != second.test
    assert_close(first.model.network.state_dict(), second.model.network.state_dict(), rtol=0, atol=0)
    assert first.predictions.equals(second.predictions)


@pytest.mark.parametrize("fanouts", [None, (3, 3)])
def test_no_input_of_a_step_depends_on_the_labels_that_it_learns_from(result, fanouts):
    def epoch(K):
        torch.manual_seed(0)
        model = result.model
        return list(
            MaskedBatches(K, SPLIT[0], torch.device("cpu"), model.network, fanouts, model.preprocessor.labels).shuffled(
                20
            )
        )

    batches, y = epoch(result.model.prepare(data())), CLASSES.copy()
    y[batches[0].items] = (y[batches[0].items] + 1) % 3
    others = epoch(train(data(y), epochs=1).model.prepare(data()))
    assert batches[0].complex.features[0][:, -3:].any()
    assert_close(batches[0].complex.features[0], others[0].complex.features[0], rtol=0, atol=0)
    served = np.sort(np.concatenate([batch.items for batch in batches]))
    assert np.array_equal(served, SPLIT[0]) if fanouts else len(served) == len(SPLIT[0]) // 4


def test_labels_help_where_neighbours_differ_and_propagation_fails():
    unlike = data(K=cocycle.graph(edges((1 - np.eye(3)) * 0.08), nodes=NODES))
    found = train(unlike, "nsd", epochs=150, width=32)
    assert found.test.mean > 0.85 > 0.5 > max(baseline.mean for baseline in found.baselines.values())


def test_numbers_spread_too_and_travel_with_the_model():
    found = train(data(1000 + 10.5 * CLASSES))
    assert found.test.mean < 0.5 * found.baselines["constant"].mean
    found.save("run")
    assert_frame_equal(cocycle.predict("run", data()), found.predictions.drop(columns="split"))


def test_a_saved_model_predicts_the_new_nodes_of_a_graph_that_has_doubled(caplog):
    train(Dataset.of(cocycle.graph(edges()[edges().max(1) < 120], nodes=120), CLASSES[:120])).save("run")
    table = cocycle.predict("run", cocycle.graph(edges(), nodes=list(reversed(range(NODES))))).query("id >= 120")
    assert (table.prediction == table.id % 3).mean() > 0.9 and not caplog.text


def test_on_another_graph_it_says_that_it_is_unreliable(result, caplog):
    result.model.predict(cocycle.graph(edges(np.full((3, 3), 0.04), seed=1), nodes=NODES))
    assert all(words in caplog.text for words in ("not its training graph", "unreliable", "eigenvectors=0"))


def test_a_hypergraph_is_told_from_another_with_the_same_ids(caplog):
    def hypergraph(seed):
        rng = np.random.default_rng(seed)
        return cocycle.hypergraph([3 * rng.integers(80, size=4) + k % 3 for k in range(200)], nodes=NODES)

    found = train(data(K=hypergraph(0)), None)
    assert_frame_equal(found.model.predict(hypergraph(0)), found.predictions.drop(columns="split"))
    assert found.test.mean > 0.85 and not caplog.text
    found.model.predict(hypergraph(1))
    assert "not its training graph" in caplog.text


def test_a_model_of_links_knows_its_own_sparse_graph(caplog):
    """The held-out edges join components, which replaces the lowest eigenvectors."""
    K = cocycle.from_networkx(nx.gnm_random_graph(400, 440, seed=0))
    train(K, task="link", epochs=1).save("run")
    cocycle.predict("run", K, pairs=[(0, 1)])
    assert not caplog.text


def test_unlabelled_nodes_of_a_featureless_graph_are_predicted_from_the_rest():
    table = train(Dataset.of(data().complex, np.where(np.arange(NODES) < 120, CLASSES, np.nan))).predictions[120:]
    assert (table.split == "").all() and (table.prediction == CLASSES[120:]).mean() > 0.9


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([70, 30], "accuracy"),
        ([71, 29], "roc_auc"),
        ([80, 10, 10], "balanced_accuracy"),
        ([2000, 2000, 5], "balanced_accuracy"),
        ([2000, 2000, 1], "accuracy"),
        ([900, 800, 10], "accuracy"),
    ],
)
def test_the_metric_follows_the_balance_of_classes(counts, expected):
    classes = range(len(counts))
    assert Classification(tuple(classes)).default_metric(np.repeat(classes, counts)) == expected


def test_rare_classes_are_found_where_the_metric_asks_for_them():
    y = np.repeat([0, 1, 2], [1800, 100, 100])
    skewed = Dataset.of(cocycle.graph([], x=np.random.default_rng(0).normal(size=(2000, 3)) + np.eye(3)[y]), y)
    fitting, plain = (train(skewed, "mlp", metric=metric) for metric in (None, "accuracy"))
    (beside,) = plain.other_metrics
    assert fitting.metric == beside.metric == "balanced_accuracy" and "from 5.00% to 90.00%" in str(plain)
    assert fitting.test.mean > 0.55 > 0.45 > beside.test.mean
    fitting.save("run")
    assert_frame_equal(cocycle.predict("run", skewed), fitting.predictions.drop(columns="split"))


def test_the_scales_of_every_rank_come_from_the_training_graphs():
    def graphs(last):
        x = torch.tensor([[0.0], [1], [2]])
        path = cocycle.graph([(0, 1), (1, 2)])
        made = [path.with_features({0: k * x, 1: k * x[1:]}) for k in (1, 2, 3, 4, last, -last)]
        return Dataset.of(made, [0, 1] * 3, splits=[([0, 1, 2, 3], [4], [5])])

    first, second = (train(graphs(last), "cwn", epochs=1).model.preprocessor for last in (1, 1000))
    assert (first.features, first.flows) == (second.features, second.flows) and set(first.features) == {0, 1}
