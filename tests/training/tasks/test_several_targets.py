"""Multi-label targets, and several targets with gaps."""

import json
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from sklearn import metrics as sk
from torch.testing import assert_close
from typer.testing import CliRunner

import cocycle
from cocycle import Dataset, InputError
from cocycle.cli import app
from cocycle.data import Target
from cocycle.training.tasks import BUILT_IN, Classification, Multilabel, Multitarget, Regression

NODES = 240
SPLIT = np.split(np.arange(NODES), [140, 190])
BLOCK = np.arange(NODES) % 3
EDGES = np.argwhere(
    np.triu(np.random.default_rng(0).random((NODES, NODES)) < np.where(BLOCK[:, None] == BLOCK, 0.1, 0.004), 1)
)
X = np.random.default_rng(1).normal(size=(NODES, 3))


def train(data, model="mlp", **options):
    return cocycle.train(data, model, **{"epochs": 80, "width": 16, "progress": False} | options)


def with_gaps(columns):
    table = pd.DataFrame(columns)
    return table.mask(np.random.default_rng(2).random(table.shape) < 0.25)


MIXED = with_gaps({"size": 1000 * X[:, 0], "kind": np.array(list("abc"))[X.argmax(1)], "tilt": X[:, 1] / 1000})
BINARY = with_gaps({name: (x > 0.3).astype(int) for name, x in zip("uvw", X.T, strict=True)})
LISTS = [{name for name, x in zip("uvw", row, strict=True) if x > 0.3} for row in X]


def nodes(y, x=X):
    return Dataset.of(cocycle.graph(EDGES, nodes=NODES, x=x), y, splits=[SPLIT])


def test_a_metric_of_regression_leaves_classes_alone_beside_a_numeric_target():
    def metrics(**columns):
        result = train(nodes(pd.DataFrame(columns)), metric="r2", epochs=1)
        return [scores.metric for scores in result.targets.values()]

    assert metrics(block=BLOCK, size=X[:, 0]) == ["accuracy", "r2"]
    assert metrics(block=BLOCK, other=2 - BLOCK) == ["r2", "r2"]


def test_multilabel_metrics_are_scikit_learn_s():
    rng = np.random.default_rng(0)
    p, y = rng.random((200, 4)), (rng.random((200, 4)) < 0.3).astype(float)
    task = Multilabel(tuple("abcd"))
    expected = {
        "roc_auc": sk.roc_auc_score(y, p),
        "average_precision": sk.average_precision_score(y, p),
        "accuracy": 1 - sk.hamming_loss(y, p > 0.5),
        "balanced_accuracy": np.mean([sk.balanced_accuracy_score(a, b > 0.5) for a, b in zip(y.T, p.T, strict=True)]),
        "log_loss": sk.log_loss(y.ravel(), p.ravel()),
        "f1": sk.f1_score(y, p > 0.5, average="macro"),
        "micro_f1": sk.f1_score(y, p > 0.5, average="micro"),
    }
    assert {name: metric(p, y) for name, metric in task.metrics.items()} == pytest.approx(expected)
    y[:50, 0], y[:, 3] = np.nan, 0  # a label that never occurs has no ROC curve
    areas = [sk.roc_auc_score(y[50:, 0], p[50:, 0]), *sk.roc_auc_score(y[:, 1:3], p[:, 1:3], average=None)]
    assert task.metric("auc")(p, y) == pytest.approx(np.mean(areas))


def test_the_losses_add_up_over_the_known_entries():
    output, nan = torch.randn(2, 3, requires_grad=True), np.nan
    loss = Multilabel(tuple("abc")).loss(output, torch.tensor([[1, nan, 0], [nan, nan, 1]]))
    log_p = torch.nn.functional.logsigmoid
    assert_close(loss, -(log_p(output[0, 0]) + log_p(-output[0, 2]) + log_p(output[1, 2])) / 2)
    task = Multitarget(("n", "c"), (Regression(mean=10, scale=2), Classification(("x", "y"))))
    loss = task.loss(output, task.encode(np.array([[14, nan], [nan, 1]])))
    assert_close(loss, ((output[0, 0] - 2) ** 2 - output[1, 1:].log_softmax(0)[1]) / 2)
    assert torch.autograd.grad(loss, output)[0].ne(0).tolist() == [[True, False, False], [False, True, True]]


def test_classes_and_numbers_in_any_units_are_learned_and_scored_one_by_one():
    result = train(nodes(MIXED), out="run")
    table, truth = result.predictions.iloc[SPLIT[2]], MIXED.iloc[SPLIT[2]]
    columns = "id split prediction_size prediction_kind p_kind_a p_kind_b p_kind_c prediction_tilt out_of_range"
    assert list(table) == columns.split()
    saved = json.loads(Path("run/metrics.json").read_text())
    for name, score in {"size": sk.r2_score, "kind": sk.accuracy_score, "tilt": sk.r2_score}.items():
        known, found = truth[name].notna(), saved["targets"][name]
        assert found["test"]["mean"] == pytest.approx(score(truth[name][known], table[f"prediction_{name}"][known]))
        assert found["test"]["mean"] > 0.8 > 0.5 > found["baselines"]["constant"]["mean"]
    assert saved["test"]["mean"] == pytest.approx(np.mean([t["test"]["mean"] for t in saved["targets"].values()]))
    assert saved["metric"] == "r2 and accuracy" and "The target &#39;kind&#39;" in result.report()


@pytest.mark.parametrize(
    ("y", "columns"), [(LISTS, "prediction"), (BINARY, "prediction_u prediction_v prediction_w")], ids=["lists", "0/1"]
)
def test_each_label_gets_a_probability_and_a_score(y, columns):
    result = train(nodes(y))
    table = result.predictions.iloc[SPLIT[2]]
    assert list(table) == f"id split {columns} p_u p_v p_w out_of_range".split() and result.metric == "roc_auc"
    known = BINARY.v.notna()[SPLIT[2]] | (y is LISTS)
    assert result.targets["v"].test.mean == pytest.approx(
        sk.roc_auc_score(X[SPLIT[2], 1][known] > 0.3, table.p_v[known])
    )
    assert result.test.mean > 0.97
    if y is LISTS:
        assert table.prediction.tolist() == [
            ";".join(n for n in "uvw" if row[f"p_{n}"] > 0.5) for _, row in table.iterrows()
        ]


def on_level(level, y):
    if level == "complex":
        graphs = [cocycle.graph([(0, 1)], x=np.tile(x, (2, 1))) for x in X]
        return Dataset.of(graphs, y, level=level)
    if level == "edge":
        K = cocycle.graph(list(nx.path_graph(NODES + 1).edges), x=np.ones((NODES + 1, 1)), edge_features=X)
        return Dataset.of(K, y, level=level)
    return nodes(y)


@pytest.mark.parametrize("level", ["node", "edge", "complex"])
@pytest.mark.parametrize("y", [LISTS, BINARY, MIXED], ids=["lists", "0/1", "mixed"])
def test_every_level_learns_and_predicts_from_its_file(level, y):
    data = on_level(level, y)
    result = train(data, "nsd", depth=1, epochs=40, out="run")
    assert result.test.mean > result.baselines["constant"].mean + 0.25
    assert_frame_equal(cocycle.predict("run", data), result.predictions.drop(columns="split"), atol=1e-5)


BY_BLOCK = {
    "lists": [{"even"} if block else {"even", "first"} if node % 2 else {"first"} for node, block in enumerate(BLOCK)],
    "0/1": with_gaps({"u": BLOCK == 0, "v": BLOCK == 1}),
    "mixed": with_gaps({"height": 2.5 * BLOCK, "team": np.array(list("abc"))[BLOCK]}),
}


@pytest.mark.parametrize("kind", BY_BLOCK)
@pytest.mark.parametrize("options", [{}, {"batch_size": 40}])
def test_without_features_the_training_labels_are_inputs_and_no_others(kind, options):
    y, order = BY_BLOCK[kind], np.r_[np.arange(190), np.arange(NODES - 1, 189, -1)]
    other = [y[row] for row in order] if kind == "lists" else y.iloc[order].reset_index(drop=True)
    first, second = (train(nodes(some, None), "gcn", epochs=30, **options) for some in (y, other))
    assert first.settings["labels"]
    assert_frame_equal(*(result.predictions.drop(columns="split") for result in (first, second)), check_exact=True)
    assert min(first.test.mean, first.baselines["label_propagation"].mean) > 0.75 and first.test != second.test
    first.save("run")
    trained = (first.predictions.split == "train").to_numpy()
    given = pd.Series(y).where(trained).tolist() if kind == "lists" else y[trained].reindex(y.index)
    assert_frame_equal(cocycle.predict("run", nodes(given, None)), first.predictions.drop(columns="split"))


def test_each_target_is_propagated_as_it_would_be_alone(monkeypatch):
    monkeypatch.setattr("cocycle.training.tasks.baselines.STEPS", (4,))
    monkeypatch.setattr("cocycle.training.tasks.baselines.SMOOTHINGS", (0.3,))
    for task in (Classification, Multilabel):  # labels share one temperature
        monkeypatch.setattr(task, "calibrated", lambda task, *validation: task)
    for kind, metrics in ("0/1", ["log_loss"] * 2), ("mixed", ["r2", "accuracy"]):
        together = train(nodes(BY_BLOCK[kind]), epochs=1, metric=metrics[0]).targets
        for name, metric in zip(together, metrics, strict=True):
            alone = train(nodes(BY_BLOCK[kind][name]), epochs=1, metric=metric).baselines
            for baseline in ("label_propagation", "constant"):
                assert together[name].baselines[baseline].mean == pytest.approx(alone[baseline].mean, rel=1e-4)


def test_the_task_and_the_metric_can_be_chosen():
    numbers = MIXED[["size", "tilt"]]
    assert [train(nodes(numbers), epochs=1, metric=metric).metric for metric in (None, "mae")] == ["r2", "mae"]
    assert "p_u_1" in train(nodes(BINARY), epochs=1, task="classification").predictions
    assert "p_u" not in train(nodes(BINARY), epochs=1, task="regression").predictions


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (MIXED, {"metric": "rmse"}, "both classes and numbers"),
        (MIXED, {"task": "multilabel"}, "'size' holds other values"),
        (MIXED, {"task": "regression"}, "'kind' holds text"),
        (MIXED.assign(tilt=np.nan), {}, "'tilt' is empty in every row"),
        (MIXED.assign(tilt=np.where(np.arange(NODES) < 140, np.nan, X[:, 1])), {}, "No training item has the target"),
        (LISTS, {"task": "classification"}, "lists several labels"),
        (LISTS, {"shots": 2}, "one target of classes"),
    ],
)
def test_what_does_not_fit_is_refused(y, options, message):
    with pytest.raises(InputError, match=message):
        train(nodes(y), epochs=1, **options)


def test_a_label_that_is_never_tested_has_no_score_and_the_json_stays_strict():
    lists = [labels | {"rare"} if node < 5 else labels for node, labels in enumerate(LISTS)]
    found = cocycle.compare(nodes(lists), "gcn", runs=2, epochs=3, jobs=1, progress=False, out="run")
    for name in ("metrics", "comparison"):
        saved = json.loads(Path(f"run/{name}.json").read_text(), parse_constant=pytest.fail)
        assert saved["targets"]["rare"]["test"] == {"mean": None, "interval": None, "runs": []}
    assert "undefined" in str(found.winner) and len(found.models[0].targets["u"].runs) == 2


def test_from_the_shell():
    pd.DataFrame(EDGES, columns=["source", "target"]).to_csv("edges.csv", index=False)
    MIXED.assign(x=X[:, 0], tags=["|".join(sorted(labels)) for labels in LISTS]).rename_axis("id").to_csv("nodes.csv")
    common = "train edges.csv --nodes nodes.csv --model gcn --epochs 2 --json"
    several = "--target size --target kind --keep x --ignore tilt --ignore tags"
    listed = "--target tags --multilabel | --keep x --ignore tilt --ignore size --ignore kind"
    for flags, targets in (several, ["size", "kind"]), (listed, list("uvw")):
        done = CliRunner().invoke(app, f"{common} {flags}".split(), catch_exceptions=False)
        assert done.exit_code == 0, done.stderr
        assert list(json.loads(done.stdout)["targets"]) == targets


def test_no_code_outside_the_tasks_asks_which_task_it_has():
    package, names = Path(cocycle.__file__).parent, "|".join(task.__name__ for task in BUILT_IN)
    asks = re.compile(rf"(isinstance|issubclass)\(.*({names})|\bis (not )?({names})\b|task\.kind (==|!=|in )")
    assert asks.search("isinstance(task, Regression)")
    outside = [path for path in package.rglob("*.py") if path.parent.name != "tasks"]
    assert not [path.name for path in outside if asks.search(path.read_text(encoding="utf-8"))]


def test_given_labels_match_in_any_case_and_new_ones_are_left_out():
    given = Target.of_lists([["Tea", "oil"], None], "tags", 0)
    assert Multilabel(("jam", "tea"), ";").matched(given).labels.tolist() == [("tea",), None]
