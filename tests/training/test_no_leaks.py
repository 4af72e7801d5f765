"""What is tested has no say in what is fitted.

Two things are settled from all the labels before any split: which classes there are, and the strata by which random
splits keep the classes' shares. So the test labels are shuffled among themselves, and the strata are held as they were.
"""

import json
from dataclasses import replace
from functools import partial
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

import cocycle
from cocycle import Dataset
from cocycle.data import Attributes, Split, Target
from cocycle.data.edges import Pairs, graph_of
from cocycle.data.schema import Schema
from cocycle.data.splitting import splits
from cocycle.data.splitting.by_column import Timeline
from cocycle.data.splitting.splits import SplitOptions
from cocycle.data.splitting.units import cuts
from cocycle.data.target import PAIRS
from cocycle.training import model_file
from cocycle.training.callbacks import Monitor
from cocycle.training.config import Candidate
from cocycle.training.experiment import Experiment, FitSpec
from cocycle.training.tasks import Fold, LinkPrediction, task_for

ITEMS, NODES, ROWS = 60, 60, 240
WAYS = {
    "random": {},
    "folds": {"folds": 3},
    "stored": {},
    "shots": {"shots": 4},
    "by group": {"split_by": "site"},
    "by time": {"split_by_time": "sent"},
    "folds by time": {"split_by_time": "sent", "folds": 2},
}
LEVELS = {"nodes": 0, "rows": PAIRS, "graphs": None}
TASKS = ("classes", "numbers", "labels", "several")


def columns(count, rng, **more):
    """Numbers with gaps and a long tail, a category and free text."""
    numbers = pd.DataFrame({"amount": np.where(rng.random(count) < 0.1, np.nan, rng.lognormal(size=count)), **more})
    words = [" ".join(some) for some in rng.choice([f"w{n}" for n in rng.integers(99, size=12)], (count, 4))]
    text = pd.DataFrame({"kind": rng.choice(list("abc"), count), "memo": words})
    return Attributes(numbers, text, documents=("memo",))


def payments(changed_after=np.inf):
    """Accounts join one after another. The rows after some time can be drawn anew, but for each account's first."""
    sent = np.arange(ROWS)
    opens, newest = sent % 4 == 0, np.maximum(sent // 4, 1)

    def drawn(rng):
        sources = np.where(opens, newest, rng.integers(newest + 1))
        return np.c_[sources, (sources + 1 + rng.integers(newest)) % (newest + 1)], columns(ROWS, rng, sent=sent)

    (ends, own), (other_ends, other) = (drawn(np.random.default_rng(seed)) for seed in (0, 1))
    late = sent > changed_after
    ends[late & ~opens] = other_ends[late & ~opens]
    own.numbers.loc[late], own.text.loc[late] = other.numbers[late], other.text[late]
    return graph_of(Pairs(ends, own), NODES, Schema(), str, directed=True)


def dataset(level, way, changed_after=np.inf):
    rng, rank = np.random.default_rng(2), LEVELS[level]
    if level == "graphs":
        graphs = [cocycle.graph([(0, 1), (1, 2)], x=rng.normal(size=(3, 2))) for _ in range(ITEMS)]
        data = Dataset.of(graphs).with_columns({None: columns(ITEMS, rng, sent=np.arange(ITEMS))})
    else:
        data = payments(changed_after).with_columns({0: columns(NODES, rng)})
    site = Attributes(pd.DataFrame({"site": np.arange(data.count(rank)) % 15}))
    return data.with_columns({rank: data.columns_of(rank).beside(site)}) if way == "by group" else data


def labelled(data, task, rank, way, order=None):
    rng, count = np.random.default_rng(3), data.count(rank)
    classes, numbers = rng.choice(list("xyz"), count, p=[0.5, 0.3, 0.2]), rng.normal(size=count)
    y = {
        "classes": {"y": classes},
        "numbers": {"y": numbers},
        "labels": {"a": classes == "x", "b": numbers > 0},
        "several": {"a": classes, "b": numbers},
    }[task]
    y = pd.DataFrame(y).iloc[np.arange(count) if order is None else order].reset_index(drop=True)
    stored = (Split.of(np.arange(count) % 4 > 0, None, np.arange(count) % 4 == 0),) if way == "stored" else ()
    return replace(data, target=Target.of(y, "y", rank), splits=stored)


def experiment(data, way, task=None):
    metric = "f1" if task in ("classes", "labels") else None  # which has a bias and a decision rule
    return Experiment.of(data, "link" if task == "link" else None, metric, SplitOptions(**WAYS[way]))


def fitted(experiment, model="gcn"):
    """Of the first run: the model file, the learning curves, and the baselines' validation scores."""
    fold = experiment.fold(0)
    candidate = Candidate.of(model, {"epochs": 3, "width": 4, "labels": fold.transductive, "degree": True, "walk": 3})
    run = (spec := FitSpec(candidate)).run(experiment, None, Monitor())
    saved, _ = experiment.estimator(spec).restored(fold, run.weights, run.task)
    start = 8 + int.from_bytes((file := model_file.serialize(saved))[:8], "little")
    baselines = [FitSpec(candidate, baseline=name) for name in [*experiment.baselines(candidate, fold), "trees"]]
    return {
        "file": (json.loads(file[8:start]), file[start:]),  # the header's keys come in any order
        "losses": run.history.losses,
        "scores": run.history.scores,
        "baselines": [spec.run(experiment, None, Monitor()).validation_loss for spec in baselines],
    }


def with_other_test_labels(task, level, way, monkeypatch):
    data, rank = dataset(level, way), LEVELS[level]
    first = experiment(original := labelled(data, task, rank, way), way, task)
    test, order, own = first.plan.splits[0].test, np.arange(data.count(rank)), task_for(original.target)
    order[test] = np.roll(test, 1)
    strata = own.strata(own.truth(original.target))
    monkeypatch.setattr(type(own), "strata", lambda task, truth: strata)
    second = experiment(labelled(data, task, rank, way, order), way, task)
    assert not np.array_equal(first.fold(0).truth, second.fold(0).truth)
    return first, second


# Every task meets every way, and so does every level. Only classes have shots.
CASES = [
    (task, list(LEVELS)[(i + k) % 3], way)
    for i, task in enumerate(TASKS)
    for k, way in enumerate(WAYS)
    if way != "shots"
]


@pytest.mark.parametrize(("task", "level", "way"), CASES + [("classes", level, "shots") for level in LEVELS])
def test_test_labels_change_nothing(task, level, way, monkeypatch):
    first, second = with_other_test_labels(task, level, way, monkeypatch)
    assert fitted(first) == fitted(second)


@pytest.mark.parametrize(("task", "way"), [("classes", "shots"), ("classes", "by time"), ("numbers", "by group")])
def test_test_labels_change_no_prediction_in_context(task, way, monkeypatch):
    def predictions(experiment):
        estimator = experiment.estimator(FitSpec(Candidate.of("incontext", {})))
        estimator.fit(fold := experiment.fold(0), Monitor())
        return fold.staged(estimator.predict)

    assert np.array_equal(*map(predictions, with_other_test_labels(task, "nodes", way, monkeypatch)))


def with_other_edges(task, level, way, part, monkeypatch):
    """With other rows after the end of a part. The number of later edges would move the cuts, so those are held."""

    def after(time):
        data = dataset(level, way, time)
        return experiment(data if task == "link" else labelled(data, task, LEVELS[level], way), way, task)

    monkeypatch.setattr(splits, "cuts", partial(lambda held, *sizes: held.setdefault(0, cuts(*sizes)), {}))
    first = after(np.inf)
    return first, after(first.plan.timeline.ends[0][part])


@pytest.mark.parametrize(
    ("task", "level", "way"),
    [
        *product(TASKS, ["nodes", "rows"], ["by time"]),
        *product(["classes"], ["nodes", "rows"], ["folds by time"]),
        *product(["link"], ["nodes"], ["by time", "folds by time"]),
    ],
)
def test_later_edges_change_nothing(task, level, way, monkeypatch):
    first, second = with_other_edges(task, level, way, 1, monkeypatch)
    assert fitted(first) == fitted(second)


@pytest.mark.parametrize(("level", "model"), [("nodes", "unigcnii"), ("rows", "gcn")])  # the first needs a lifting
def test_the_edges_of_the_validation_period_only_validate(level, model, monkeypatch):
    first, second = (fitted(each, model) for each in with_other_edges("numbers", level, "by time", 0, monkeypatch))
    assert first["losses"] == second["losses"] and first["scores"] != second["scores"]


@pytest.mark.parametrize("way", ["random", "folds", "stored", "by group", "by time"])
def test_which_tested_pairs_are_links_changes_nothing(way, monkeypatch):
    """The labels of link prediction are those of pairs that are given as links, or as none."""
    ends = np.array(list(combinations(range(22), 2)))
    data = graph_of(Pairs(ends, Attributes(pd.DataFrame({"sent": np.arange(len(ends)) * 37 % 100}))), 22, Schema(), str)
    data = data.with_columns({PAIRS: data.pairs.columns.beside(Attributes(pd.DataFrame({"site": ends.sum(1) % 9})))})
    linked = np.random.default_rng(0).integers(2, size=len(ends))
    stored = (Split.of(*(np.arange(len(ends)) % 3 == part for part in range(3))),) if way == "stored" else ()

    def given(labels):
        return experiment(replace(data, target=Target.of(labels, "label", PAIRS), splits=stored), way, "link")

    first = given(linked)
    monkeypatch.setattr(LinkPrediction, "plan", lambda *arguments: first.plan)
    other, test = linked.copy(), first.plan.splits[0].test
    other[test] = 1 - linked[test]
    assert fitted(first) == fitted(given(other))


def test_a_leak_of_labels_would_be_found(monkeypatch):
    monkeypatch.setattr(
        Fold,
        "scored_by",
        lambda fold, name: replace(fold, metric_name=name, split=fold.split._replace(validation=fold.split.test)),
    )
    first, second = map(fitted, with_other_test_labels("classes", "nodes", "random", monkeypatch))
    assert first["file"] != second["file"]


def test_a_leak_of_edges_would_be_found(monkeypatch):
    monkeypatch.setattr(Timeline, "rows", lambda timeline, number, part: np.ones(ROWS, bool))
    first, second = map(fitted, with_other_edges("classes", "nodes", "by time", 1, monkeypatch))
    assert first["file"] != second["file"]
