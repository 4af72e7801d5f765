import json
import shlex
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch

import cocycle
from cocycle import Dataset, InputError
from cocycle.options import assignments
from cocycle.topology import encodings
from cocycle.training import store
from cocycle.training.evaluate import SEEDS_NOTE
from cocycle.training.experiment import FitSpec
from cocycle.training.metrics import METRICS
from cocycle.training.shortlist import shortlist
from cocycle.training.trials import TUNING_NOTE
from cocycle.training.tune import Pruner, Search

QUICK = {"epochs": 6, "jobs": 1, "ensemble": False, "progress": False}


def blocks(nodes=90, splits=(), shuffle=()):
    """Three classes that link among themselves, with noisy features."""
    rng, y = np.random.default_rng(0), np.arange(nodes) % 3
    edges = np.argwhere(np.triu(rng.random((nodes, nodes)) < np.where(y[:, None] == y, 0.15, 0.02), 1))
    x = torch.tensor(np.eye(3)[y] + rng.normal(size=(nodes, 3)), dtype=torch.float32)
    y[list(shuffle)] = rng.permutation(y[list(shuffle)])
    return Dataset.of(cocycle.graph(edges, nodes=nodes, x=x), y, splits=splits)


@pytest.fixture
def calls(monkeypatch):
    """The model of each run that is trained. Setting ``calls.limit`` interrupts the run after so many."""

    class Calls(list):
        limit = None

    done, run = Calls(), FitSpec.run

    def counted(self, *arguments):
        if len(done) == done.limit:
            raise KeyboardInterrupt
        if self.baseline is None:
            done.append(self.candidate.name)
        return run(self, *arguments)

    monkeypatch.setattr(FitSpec, "run", counted)
    return done


def scores(comparison):
    return [(m.name, m.options, m.validation, m.test, m.trials) for m in comparison.models]


def test_each_row_is_what_train_gives_with_its_options():
    data, threads = blocks(), torch.get_num_threads()
    found = cocycle.compare(data, "gcn,unigcn", tune=3, runs=3, threads=threads, gcn={"depth": 3}, **QUICK)
    for model in found.models:
        alone = cocycle.train(data, model.name, runs=3, progress=False, **model.options)
        assert (model.test, model.validation, model.parameters) == (alone.test, alone.validation, alone.parameters)
        (chosen,) = [
            t for t in model.trials if t.options.items() <= model.options.items() and t.options
        ] or model.trials[:1]
        assert len(model.trials) == 3 and model.validation.runs[0] == chosen.validation
        if model is found.models[0]:
            assert found.winner.predictions.equals(alone.predictions)
    gcn = next(model for model in found.models if model.name == "gcn")
    assert gcn.options["depth"] == 3 and not any("depth" in trial.options for trial in gcn.trials)


@pytest.mark.parametrize(("metric", "choose"), [("accuracy", max), ("log_loss", min)])
def test_the_winner_validates_best_and_differences_are_paired(metric, choose):
    found = cocycle.compare(blocks(), ["mlp", "gcn"], metric=metric, **QUICK)
    best, other = found.models
    assert best.validation.mean == choose(best.validation.mean, other.validation.mean) != other.validation.mean
    difference = found.to_dict()["models"][1]["difference"]
    assert difference["runs"] == pytest.approx(np.subtract(other.test.runs, best.test.runs))
    assert difference["interval"][0] < difference["mean"] < difference["interval"][1]
    assert np.mean(other.test.left_out, axis=1) == pytest.approx(other.test.runs, abs=0.01)
    assert len(best.test.runs) == 5 and found.table.difference[best.name] == 0


def test_test_labels_change_neither_the_search_nor_the_winner():
    split, found = [np.split(np.arange(90), [45, 66])], []
    for shuffle in (), range(66, 90):
        found.append(cocycle.compare(blocks(splits=split, shuffle=shuffle), "gcn,mlp", tune=5, runs=1, **QUICK))
    assert [row[:3] + row[4:] for row in scores(found[0])] == [row[:3] + row[4:] for row in scores(found[1])]
    assert found[0].winner.predictions.equals(found[1].winner.predictions)
    assert found[0].winner.test != found[1].winner.test


@pytest.mark.parametrize("stop", [3, 13, 22])
def test_a_comparison_goes_on_from_where_it_was_stopped(calls, stop):
    given = {"models": "gcn", "tune": 10, "runs": 2} | QUICK
    whole = cocycle.compare(blocks(), **given)
    assert len(calls) == 2 * (10 + 2) + 2
    calls.clear()
    calls.limit = stop
    with pytest.raises(KeyboardInterrupt):
        cocycle.compare(blocks(), out="out", **given)
    calls.limit = None
    assert scores(cocycle.compare(blocks(), out="out", **given)) == scores(whole)
    assert len(calls) == 26


def test_more_trials_extend_a_finished_search_but_other_data_starts_anew(calls):
    given = {"models": "mlp", "runs": 1, "out": "out"} | QUICK
    cocycle.compare(blocks(), tune=3, **given)
    with pytest.raises(InputError, match="already exists"):
        cocycle.compare(blocks(), tune=6, **given)
    calls.clear()
    assert len(cocycle.compare(blocks(), tune=6, overwrite=True, **given).models[0].trials) == 6
    assert len(calls) == 3 + 2
    cocycle.compare(blocks(shuffle=range(9)), tune=6, overwrite=True, **given)
    assert len(calls) == 5 + 6 + 2


def test_the_saved_winner_predicts():
    found = cocycle.compare(blocks(), "gcn,mlp", runs=2, out="out", **QUICK)
    assert cocycle.predict("out", blocks()).equals(found.winner.predictions.drop(columns="split"))
    assert json.loads(Path("out/comparison.json").read_text())["winner"] == found.models[0].name


def test_a_model_that_cannot_run_is_named_and_the_others_go_on():
    found = cocycle.compare(blocks(), "can,gcn", tune=2, runs=1, can={"max_pairs": 1}, **QUICK)
    assert [model.name for model in found.models] == ["gcn"] and "max_pairs" in found.skipped["can"]
    assert "can was skipped" in str(found)
    with pytest.raises(cocycle.TooLarge):
        cocycle.compare(blocks(), "can", runs=1, max_pairs=1, **QUICK)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"models": "gcn,nps"}, "Unknown model 'nps'"),
        ({"models": ""}, "some names"),
        ({"models": "gcn", "stalk": 2}, "Unknown option 'stalk'"),
        ({"models": "gcn", "nsp": {"stalk": 2}}, "Unknown model to set options of"),
        ({"depth": 0}, "depth is 0"),
        ({"tune": -1}, "tune is -1"),
        ({"threads": 0}, "threads is 0"),
        ({"tune": 2.5}, "tune is 2.5"),
        ({"runs": "all"}, "runs is 'all'"),
        ({"metric": "rmse", "task": "classification"}, "metric"),
    ],
)
def test_mistakes_are_refused_before_any_run(calls, given, message):
    with pytest.raises(InputError, match=message):
        cocycle.compare(blocks(), **given, **QUICK)
    assert not calls


def collection(lift):
    rings = [cocycle.graph([(i, (i + 1) % n) for i in range(n)], x=torch.ones(n, 1)) for n in [3, 4, 5] * 5]
    return Dataset.of(lift(cocycle.batch(rings)), [0, 1, 1] * 5)


@pytest.mark.parametrize("lifting", ["khop", "cliques", "cycles", "combinatorial", None])
def test_every_short_list_runs_on_its_domain(lifting):
    data = collection(getattr(cocycle.lift, lifting) if lifting else lambda K: K)
    found = cocycle.compare(data, runs=1, **QUICK | {"epochs": 1})
    assert sorted(model.name for model in found.models) == sorted(shortlist(found.winner.fold))
    assert len(found.models) >= 4


def test_links_are_compared_on_the_same_pairs():
    found = cocycle.compare(blocks(), "gcn", task="link", runs=2, **QUICK)
    alone = cocycle.train(blocks(), "gcn", task="link", runs=2, epochs=1, progress=False)
    assert found.winner.baselines["adamic_adar"] == alone.baselines["adamic_adar"]


@pytest.mark.parametrize(("metric", "sign"), [("accuracy", -1), ("mse", 1)])
def test_the_search_starts_at_the_defaults_and_closes_in_on_the_best(metric, sign):
    search = Search({"lr": 0.01, "seed": 3}, METRICS[metric], 100, 40, seed=0)
    while proposed := search.ask():
        for options in proposed.values():
            search.tell([sign * abs(np.log(options.get("lr", 0.01) / 0.004))], 0.0)
    assert search.trials[0].options == {} and len(search.trials) == 40
    assert np.median([trial.options["lr"] for trial in search.trials[20:]]) == pytest.approx(0.004, rel=0.3)


@pytest.mark.parametrize(
    ("metric", "items", "chosen"), [("accuracy", 100, 2), ("accuracy", 10_000, 1), ("roc_auc", 100, 1)]
)
def test_the_loss_decides_among_accuracies_within_a_standard_error(metric, items, chosen):
    search = Search({"lr": 0.01}, METRICS[metric], items, 4, seed=0)
    proposed = search.ask()
    for score, loss in (0.86, 0.1), (0.9, 0.5), (0.88, 0.4), (0.89, None):
        search.tell([0.5, score], loss)
    assert search.best == proposed[chosen]


def test_a_trial_is_pruned_only_at_a_rung_and_below_its_threshold():
    pruner = Pruner(METRICS["mse"], {2: -1.0, 4: -0.5})
    assert [pruner(Mock(validation=score), None) for score in (3, 0.9, None, 2, 0.6)] == [False] * 4 + [True]


def featureless():
    data = blocks()
    return Dataset.of(cocycle.graph(data.complex.edges, nodes=90), data.target.labels)


def test_encodings_are_computed_once_for_all_models_trials_and_splits(monkeypatch):
    monkeypatch.setattr(encodings, "laplacian_eigenvectors", solver := Mock(wraps=encodings.laplacian_eigenvectors))
    found = cocycle.compare(featureless(), "gcn,unigcn", tune=2, runs=2, eigenvectors=4, **QUICK | {"epochs": 1})
    assert solver.call_count == 1 and len(found.models) == 2


def test_trials_of_another_release_are_not_taken_over(calls, monkeypatch):
    given = {"models": "mlp", "tune": 2, "runs": 1, "out": "out", "overwrite": True} | QUICK
    cocycle.compare(blocks(), **given)
    monkeypatch.setattr(store, "version", lambda package: "99")
    cocycle.compare(blocks(), **given)
    assert len(calls) == 2 * (2 + 2)


def test_a_result_that_replaces_the_winner_takes_its_comparison_away_but_no_file_of_the_user():
    found, table = cocycle.compare(blocks(), "mlp", runs=1, out="out", **QUICK), Path("out/comparison.json")
    cocycle.train(blocks(), "gcn", epochs=1, out="out", overwrite=True, progress=False)
    assert not table.exists()
    table.write_text('{"mine": 1}')
    found.winner.save("out", overwrite=True)
    assert table.exists()


@pytest.mark.parametrize("one_split", [False, True])
def test_the_notes_say_what_the_runs_share(one_split):
    data = blocks(splits=[np.split(np.arange(90), [45, 66])] * one_split)
    notes = cocycle.compare(data, "mlp", tune=1, runs=2, **QUICK).notes
    assert (SEEDS_NOTE in notes, TUNING_NOTE in notes) == (one_split, not one_split)


def test_the_baseline_of_features_never_reads_labels():
    given = {"epochs": 6, "progress": False}
    informed, blind = (cocycle.train(featureless(), "mlp", spread=steps, **given) for steps in (8, 0))
    assert informed.baselines["features"] == blind.test != informed.test
    assert "features only" in informed.report() and "features only" not in blind.report()
    with pytest.raises(InputError, match="takes no labels"):
        cocycle.compare(blocks(), "mlp", mlp={"spread": 8}, **QUICK)


def test_the_options_of_the_winner_can_be_pasted_into_a_shell():
    found = cocycle.compare(blocks(), "gcn", runs=1, fanouts=[3, 2], labels=None, **QUICK)
    words = shlex.split(str(found).splitlines()[-1].partition(": ")[2])
    again = cocycle.train(blocks(), words[1], progress=False, **assignments(words[3::2]))
    assert again.test == found.winner.test


def test_counts_from_numpy_and_ids_of_any_kind_are_saved():
    data, (one, two) = blocks(), np.arange(1, 3)
    ids = np.fromiter(([str(i), (i, i), i][i % 3] for i in range(90)), object)
    data = replace(data, complex=replace(data.complex, given_ids=ids))
    cocycle.compare(data, "mlp", runs=one, seed=two, shots=two, tune=one, out="out", **QUICK)
    assert json.loads(Path("out/metrics.json").read_text())["settings"]["seed"] == 2


def test_nothing_is_offered_that_needs_cells_which_the_data_lacks_or_would_lose():
    K = blocks().complex
    on_edges = Dataset.of(K, np.arange(K.count(1)) % 2, level="edge")
    assert not cocycle.compare(on_edges, runs=1, **QUICK | {"epochs": 1}).skipped
    points = Dataset.of(cocycle.graph([], nodes=90, x=torch.eye(90)), np.arange(90) % 3)
    assert "label_propagation" not in cocycle.train(points, "mlp", epochs=1, progress=False).baselines


def test_options_add_up_however_their_model_is_spelt():
    found = cocycle.compare(blocks(), "gcn", runs=1, gcn={"depth": 1}, GCN={"width": 8}, **QUICK)
    assert found.models[0].options == {"depth": 1, "width": 8, "epochs": 6}


def test_options_of_a_sheaf_or_of_a_named_model_ask_for_that_model():
    assert cocycle.train(blocks(), epochs=1, progress=False).name == "resgcn"
    assert cocycle.train(blocks(), maps="general", epochs=1, progress=False).name == "nsd"
    found = cocycle.compare(blocks(), nsp={"stalk": 2}, runs=1, **QUICK | {"epochs": 1})
    assert {"nsp", "incontext", "trees", "deep_nsd"} <= set(found.table.index)


def test_a_search_with_nothing_to_tune_is_not_short_of_time():
    fixed = {"lr": 0.01, "weight_decay": 0, "dropout": 0, "input_dropout": 0, "depth": 1, "width": 8}
    found = cocycle.compare(blocks(), "mlp", tune=3, runs=1, time=1e4, **fixed, **QUICK)
    assert len(found.models[0].trials) == 1 and not any("There was time for" in note for note in found.notes)
