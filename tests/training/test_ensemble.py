"""The ensemble of a comparison, its budget of time, and what the report says of them."""

import itertools
import json
import logging
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal

import cocycle
from cocycle import Dataset, InputError, scheme
from cocycle.audit import audit
from cocycle.report.predictions import reliability
from cocycle.scheme import Linear, Route, Scheme, Stage, arcs
from cocycle.training import comparison, ensemble, experiment, loop, time_limit, verdicts
from cocycle.training.metrics import METRICS

QUICK = {"epochs": 15, "jobs": 1, "runs": 2, "progress": False}


def blocks(nodes=150, seed=0):
    K, y = cocycle.from_networkx(nx.planted_partition_graph(3, nodes // 3, 0.1, 0.02, seed)), np.arange(nodes) // 50
    return K.with_features({0: torch.eye(3)[y] + torch.randn(nodes, 3)}), y


@pytest.fixture
def winning(monkeypatch):
    """The ensemble wins, with equal weights, whatever the scores."""

    def flattered(*arguments):
        runs, weights = ensemble.blend(*arguments)
        return [replace(run, validation=arguments[0].metrics[0].signed(9)) for run in runs], weights

    monkeypatch.setattr(comparison, "blend", flattered)
    monkeypatch.setattr(ensemble, "_weights", lambda some, loss: np.ones(len(some.predicted)) / len(some.predicted))


def test_selection_averages_errors_that_cancel_and_drops_a_bad_model():
    rng = np.random.default_rng(0)
    truth, error = rng.normal(size=(2, 500))
    predicted = np.stack([truth + error, truth - error, rng.normal(size=500) + 9])
    assert ensemble._weights(ensemble.Evidence(predicted, truth, np.arange(500)), METRICS["mse"]).tolist() == [
        0.5,
        0.5,
        0,
    ]


def test_the_ensemble_is_not_scored_on_the_items_that_chose_it():
    rng, mse = np.random.default_rng(0), METRICS["mse"]
    noise = ensemble.Evidence(rng.normal(size=(200, 24)), rng.normal(size=24), np.arange(24))
    fitted = mse(ensemble._weights(noise, mse) @ noise.predicted, noise.truth)
    crossed = mse(ensemble._cross_fitted(noise, noise, mse), noise.truth)
    assert fitted < noise.truth.var() < crossed  # noise seems to beat the mean only on the items that picked it


def test_a_split_takes_no_weight_from_the_items_that_it_tests():
    shared = experiment.Experiment.of(Dataset.of(*blocks()), None, None, comparison.SplitOptions(runs=3))
    parts = [shared.fold(number).split.validation for number in range(3)]
    pool = ensemble._pooled([ensemble.Evidence(part[None], part, part) for part in parts], shared.fold(0))
    assert set(pool.identities) == set(np.concatenate(parts)) - set(shared.fold(0).split.test)
    assert set(pool.identities) < set(np.concatenate(parts))


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("target", ["classes", "numbers", "labels"])
def test_it_is_saved_and_predicts_the_mean_of_its_members(winning, target, refit):
    K, y = blocks()
    data = Dataset.of(
        K, {"classes": y, "numbers": y + 0.1 * K.features[0][:, 0].numpy(), "labels": np.c_[y > 0, y > 1]}[target]
    )
    models = ["gcn", "trees", *(["incontext"] if target == "classes" else [])]
    found = cocycle.compare(data, models, refit=refit, out="best", **QUICK)
    saved, model = json.loads(Path("best/comparison.json").read_text()), cocycle.load_model("best")
    assert saved["winner"] == "ensemble" and saved["models"][0]["weights"] == dict.fromkeys(models, 1 / len(models))
    column = {"classes": "p_1", "numbers": "prediction", "labels": "p_y1"}[target]
    table = model.predict(data)
    np.testing.assert_allclose(table[column], np.mean([m.model.predict(data)[column] for m in model.members], axis=0))
    assert_frame_equal(table, found.winner.model.predict(data))
    assert (found.winner.refit_epochs is not None) == refit and len(model.embed(data)) == 150
    if refit:
        assert len(found.winner.model.members[1].model.preprocessor.labels.nodes) == 150
    elif target == "classes":
        tested = found.winner.predictions.query("split == 'test'")
        assert (tested.prediction == y[tested.id.astype(int)]).mean() == found.winner.test.runs[-1]


def test_without_labels_it_does_with_the_members_that_need_none(winning, caplog):
    K, y = blocks()
    model = cocycle.compare(Dataset.of(K, y), ["incontext", "nsd"], nsd={"labels": False}, **QUICK).winner.model
    with caplog.at_level(logging.WARNING):
        assert_frame_equal(model.predict(K), model.members[1].model.predict(K))
    assert "does without incontext" in caplog.text


def test_the_audit_reads_the_member_with_a_sheaf_and_knows_the_data(winning):
    data = Dataset.of(*blocks())
    found = audit(cocycle.compare(data, ["trees", "nsd"], **QUICK).winner, data).to_dict()
    notes = " ".join(found["notes"])
    assert found["model"] == "nsd" and "is an ensemble" in notes and "model's split" in notes and "differs" not in notes


def test_an_ensemble_of_links_scores_and_suggests(winning):
    K, _ = blocks()
    found = cocycle.compare(Dataset.of(K), ["gcn", "trees"], task="link", out="best", **QUICK)
    suggested = cocycle.predict("best", K, top=2)
    pairs = list(zip(suggested.source, suggested.target, strict=True))
    own = [member.model.predict(K, pairs=pairs).p_link for member in found.winner.model.members]
    np.testing.assert_allclose(suggested.p_link, np.mean(own, axis=0), rtol=1e-5)
    assert len(suggested) == 300


def test_own_models_in_an_ensemble_are_passed_again(winning):
    first = Scheme(Stage(Route(arcs(), Linear(scheme.y))))
    K, y = blocks()
    found = cocycle.compare(Dataset.of(K, y), models := {"mine": first, "usual": "gcn"}, out="best", **QUICK)
    with pytest.raises(InputError, match="never imports"):
        cocycle.load_model("best")
    data = Dataset.of(K, y)
    assert_frame_equal(cocycle.load_model("best", model=models).predict(data), found.winner.model.predict(data))


@pytest.fixture
def clock(monkeypatch):
    """Each look at it takes a second."""
    ticks = itertools.count()
    for module in comparison, experiment, time_limit:
        monkeypatch.setattr(module, "perf_counter", lambda: next(ticks))
    monkeypatch.setattr(loop, "time", type("time", (), {"perf_counter": lambda: next(ticks)}))
    return ticks


def test_a_run_anneals_its_learning_rate_within_its_share_of_the_time(clock):
    options = {"runs": 1, "jobs": 1, "progress": False, "depth": 1, "patience": 500}
    found = cocycle.compare(Dataset.of(*blocks()), ["sage", "trees"], time=900, **options)
    epochs = next(model for model in found.models if model.name == "sage").histories[0].epochs
    assert 20 < len(epochs) < 200 and epochs[-1].lr < 0.05 * max(epoch.lr for epoch in epochs)
    assert 700 < next(clock) <= 900 and any("cut short" in note for note in found.notes)


def test_there_is_a_saved_model_however_short_the_time():
    data = Dataset.of(*blocks())
    found = cocycle.compare(data, time=1e-6, jobs=1, progress=False, out="best")
    assert {model.name for model in found.models} <= {"trees", "mlp", "incontext", "ensemble"}
    assert "No time was left" in found.skipped["sage"] and len(cocycle.predict("best", data)) == 150
    with pytest.raises(InputError, match="seconds above 0"):
        cocycle.compare(data, time=0)


def test_edges_get_no_credit_for_what_trees_find_in_the_columns():
    K = cocycle.graph(np.random.default_rng(0).integers(600, size=(1200, 2)), nodes=600, x=torch.randn(600, 2))
    found = cocycle.compare(Dataset.of(K, K.features[0][:, 0].abs() < 0.67), "gcn,trees", **QUICK | {"epochs": 2})
    assert found.winner.test.mean > found.winner.baselines["features"].mean + 0.2
    assert not verdicts.of_comparison(found)[verdicts.STRUCTURE].startswith("Yes")


def test_a_sheaf_is_judged_only_against_a_rival_in_the_trunk():
    def answer(models):
        found = cocycle.compare(Dataset.of(*blocks()), models, depth=1, **QUICK | {"epochs": 2})
        return verdicts.of_comparison(found)[verdicts.SHEAF]

    assert answer(["nsd", "gcn"]) == verdicts.UNTESTED
    assert all(words in answer(["nsd", "sage"]) for words in ("sage, the strongest", "not in the residual", "trees"))


@pytest.mark.parametrize("model", ["trees", "sage"])
def test_importance_finds_the_column_and_the_edges_that_matter(model):
    K = cocycle.graph(np.random.default_rng(0).integers(500, size=(1000, 2)), nodes=500)
    nodes = pd.DataFrame(torch.randn(500, 3).numpy(), columns=["own", "passed", "idle"])
    passed = K.adjacency(0, 1).to_scipy() @ nodes.passed.to_numpy() / K.arcs.sizes.clip(1)
    options = {"depth": 1, "epochs": 40} if model == "sage" else {"labels": False}

    def importance(y):
        data = cocycle.load(
            pd.DataFrame(K.edges, columns=["source", "target"]), nodes=nodes.assign(id=range(500), y=y), target="y"
        )
        return cocycle.train(data, model, metric="r2", progress=False, **options).importance

    found = importance(nodes.own + 2 * passed)
    assert min(found["own"], found["passed"], found["(edges)"]) > 0.3 > 0.05 > abs(found["idle"])
    assert abs(importance(nodes.own + torch.randn(500).numpy() / 3)["(edges)"]) < 0.05


def test_importance_of_the_edges_of_whole_graphs():
    graphs = [cocycle.from_networkx(nx.star_graph(7) if k % 2 else nx.path_graph(8)) for k in range(60)]
    result = cocycle.train(Dataset.of(graphs, np.arange(60) % 2), "trees", metric="log_loss", progress=False)
    assert result.importance["(edges)"] > 0.3 and "Permutation importance" in result.report()


def test_reliability_is_that_of_scikit_learn():
    from sklearn.calibration import calibration_curve

    rng = np.random.default_rng(0)
    happened = rng.random(300) < (probability := rng.beta(2, 5, 300))
    np.testing.assert_allclose(
        reliability(probability, happened)[:0:-1], calibration_curve(happened, probability, n_bins=10)
    )
