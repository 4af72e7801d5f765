"""What is done, unasked, about missing features, missing labels and unbalanced classes."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from torch.testing import assert_close

import cocycle
from cocycle import Dataset, InputError
from cocycle.data import Attributes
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


def training_labels(y=CLASSES, K=None):
    return Dataset.of(data(K=K).complex, np.where(np.isin(np.arange(NODES), SPLIT[0]), y, np.nan))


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
        ("gcn", {"task": "link"}, (False, 0)),
        ("mlp", {}, (False, 0)),
        ("mlp", {"spread": 3}, (True, 3)),
    ],
)
def test_labels_stand_in_for_missing_features(model, options, expected):
    settings = train(data(), model, epochs=1, **options).settings
    assert (settings["labels"], settings["spread"], settings["eigenvectors"]) == (*expected, 0)


def roles():
    """Whether a node has many neighbours, which their labels do not tell."""
    K = cocycle.graph(edges(np.full((3, 3), 0.04)), nodes=NODES)
    return K, np.bincount(K.edges.ravel(), minlength=NODES) > 9


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("a useless column", (True, True)),
        ("twenty useless columns", (True, True)),
        ("a useless category", (True, True)),
        ("telling features", (False, False)),
        ("roles", (False, True)),
        ("nothing to learn", (False, False)),
    ],
)
def test_beside_features_labels_and_encodings_are_read_where_they_help(case, expected):
    K, y, noise = data().complex, CLASSES, np.random.default_rng(1).normal(size=(NODES, 20))
    x = {"twenty useless columns": noise, "telling features": np.eye(3)[y] + 0.3 * noise[:, :3]}.get(case, noise[:, :1])
    K, y = {"roles": roles(), "nothing to learn": (K, noise[:, 5] > 0)}.get(case, (K, y))
    given = data(y, K.with_features({0: torch.tensor(x)}))
    if case == "a useless category":
        given = given.with_columns({0: Attributes(text=pd.DataFrame({"town": (3 * noise[:, 0]).round().astype(str)}))})
    settings = train(given, epochs=1).settings
    assert (settings["labels"], settings["degree"]) == expected


def test_a_useless_column_does_not_hide_the_structure_of_whole_graphs():
    rings = [nx.circulant_graph(12, [1, 2 + 3 * (k % 2)]) for k in range(40)]
    graphs = [cocycle.graph(list(G.edges), x=torch.randn(12, 1)) for G in rings]
    assert train(Dataset.of(graphs, np.arange(40) % 2)).test.mean == 1


def test_propagation_needs_labels():
    with pytest.raises(InputError, match="spread is 2, but must be 0 with labels=false"):
        train(data(), labels=False, spread=2)


def test_the_inputs_are_the_training_labels_and_their_mean_over_eight_steps(result):
    A, Y = nx.to_numpy_array(nx.Graph(edges().tolist()), range(NODES)), np.zeros((NODES, 3))
    Y[SPLIT[0], CLASSES[SPLIT[0]]] = 1
    S = A / np.sqrt(np.outer(A.sum(1), A.sum(1)))
    F = sum(np.linalg.matrix_power(DAMPING * S, k) for k in range(9)) @ Y
    means = F / (F.sum(1, keepdims=True) + 0.01 * F.sum(1).mean())
    expected = np.c_[2 * (means - means.mean(0)) / np.sqrt(means.var(0).sum()), Y]
    assert result.model.prepare(training_labels()).features[0][:, -6:].numpy() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("options", [{}, {"fanouts": "3,3"}, {"task": "regression"}, {"model": "unigcnii"}])
def test_no_validation_or_test_label_is_an_input(options):
    """Only the last epoch is validated, so the validation labels have no epoch to choose either."""
    metric = "mse" if "task" in options else "log_loss"
    other, held = CLASSES.copy(), np.concatenate(SPLIT[1:])
    other[held] = np.random.default_rng(0).integers(3, size=len(held))
    first, second = (train(data(y), epochs=4, validate_every=4, metric=metric, **options) for y in (CLASSES, other))
    assert first.model.preprocessor.labels and first.validation != second.validation
    assert_close(first.model.network.state_dict(), second.model.network.state_dict(), rtol=0, atol=0)
    assert first.model.preprocessor.labels.nodes.tolist() == SPLIT[0].tolist()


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

    batches, y = epoch(result.model.prepare(training_labels())), CLASSES.copy()
    y[batches[0].items] = (y[batches[0].items] + 1) % 3
    others = epoch(result.model.prepare(training_labels(y)))
    assert batches[0].complex.features[0][:, -3:].any()
    assert_close(batches[0].complex.features[0], others[0].complex.features[0], rtol=0, atol=0)
    served = np.sort(np.concatenate([batch.items for batch in batches]))
    assert np.array_equal(served, SPLIT[0]) if fanouts else len(served) == len(SPLIT[0]) // 4


def test_labels_help_where_neighbours_differ_and_propagation_fails():
    unlike = data(K=cocycle.graph(edges((1 - np.eye(3)) * 0.08), nodes=NODES))
    found = train(unlike, "nsd", epochs=150, width=32)
    assert found.test.mean > 0.85 > 0.5 > max(found.baselines[name].mean for name in found.baselines.keys() - {"trees"})
    assert found.baselines["trees"].mean > 0.85


def test_numbers_spread_too():
    found = train(data(1000 + 10.5 * CLASSES))
    assert found.test.mean < 0.5 * found.baselines["constant"].mean
    found.save("run")
    assert_frame_equal(
        cocycle.predict("run", training_labels(1000 + 10.5 * CLASSES)), found.predictions.drop(columns="split")
    )


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_sibling_graph_is_predicted_from_its_own_labels_however_many(result, share):
    order = np.random.default_rng(0).permutation(NODES)  # so each id has another class than in training
    y, given = CLASSES[np.argsort(order)], np.arange(NODES) < share * NODES
    table = result.model.predict(
        Dataset.of(cocycle.graph(order[edges(seed=1)], nodes=NODES), np.where(given, y, np.nan))
    )
    assert (table.label_given == given).all() and (table.prediction == y)[~given].mean() > 0.9


def test_labels_that_are_denser_than_in_training_have_the_same_sum(result):
    assert result.model.prepare(data()).features[0][:, -3:].sum() == len(SPLIT[0])


def test_a_hypergraph_reads_labels_too():
    rng = np.random.default_rng(0)
    H = cocycle.hypergraph([3 * rng.integers(80, size=4) + k % 3 for k in range(200)], nodes=NODES)
    found = train(data(K=H), None)
    assert_frame_equal(found.model.predict(training_labels(K=H)), found.predictions.drop(columns="split"))
    assert found.test.mean > 0.85


def test_graphs_and_numbers_far_outside_the_training_range_are_marked():
    def path(nodes, top=1.0):
        return cocycle.graph([(i, i + 1) for i in range(nodes - 1)], x=torch.linspace(0, top, nodes)[:, None])

    model = train(
        Dataset.of([path(10 + k) for k in range(20)], np.arange(20) + 0.5), epochs=1, degree=False, walk=0
    ).model
    assert model.predict([path(20), path(200), path(3), path(20, 1e3)]).out_of_range.tolist() == [0, 1, 1, 1]
    model = train(Dataset.of(path(60), np.arange(60) % 2), epochs=1, labels=False, degree=False, walk=0).model
    assert model.predict(cocycle.graph([(0, 1)], x=torch.tensor([[0.5], [1e3]]))).out_of_range.tolist() == [0, 1]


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
