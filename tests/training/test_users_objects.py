"""Users' own models and liftings, from training to a saved model in a new process."""

import json
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal

import cocycle
from cocycle import Dataset, InputError, plugins, user_code
from cocycle.catalogue import cell
from cocycle.catalogue.survey import entry
from cocycle.scheme import Au, LayerNorm, Linear, Mean, Route, Scheme, Stage, m, relu, x, y
from cocycle.topology import Domain
from cocycle.training import model_file
from cocycle.training.experiment import FitSpec
from cocycle.training.tasks import Regression

SAGE = '''
import cocycle
from cocycle.scheme import Au, LayerNorm, Linear, Mean, Route, Scheme, Stage, m, relu, x, y

@cocycle.register
def ressage(gain: float = 1.0) -> Scheme:
    """GraphSAGE with a residual connection."""
    return Scheme(Stage(Route(Au(0), y, within=Mean()), update=LayerNorm(x + gain * relu(Linear(x, m)))))
'''
QUICK = {"epochs": 60, "width": 16, "progress": False}
CLASSES = np.arange(120) // 60
G = nx.planted_partition_graph(2, 60, 0.2, 0.01, seed=0)
FEATURES = np.random.default_rng(0).normal(size=(120, 3)) + 0.6 * CLASSES[:, None]
DATA = Dataset.of(cocycle.graph(list(G.edges), x=FEATURES), CLASSES)
NUMBERS = Dataset.of(DATA.complex, FEATURES[:, 0])
READING = "edges.csv --nodes nodes.csv"


@pytest.fixture(autouse=True)
def nothing_registered(monkeypatch):
    monkeypatch.setattr(plugins, "_plugins", {})


def shell(command, status=0):
    done = subprocess.run([sys.executable, "-m", "cocycle", *command.split()], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def sage():
    return Scheme(Stage(Route(Au(0), y, within=Mean()), update=LayerNorm(x + relu(Linear(x, m)))))


class Smoother(torch.nn.Module):
    """Its two layers share their weights."""

    def __init__(self, in_channels, width):
        super().__init__()
        self.first, self.second = torch.nn.Linear(in_channels, width), torch.nn.Linear(width, width)
        self.third = self.second

    def forward(self, K, h):
        return self.third(K.upper(0) @ self.second(self.first(h[0])).tanh() / 10)


def triangles(K):
    """Built from scratch, so it knows nothing of ids or batches."""
    found = [c for c in nx.enumerate_all_cliques(nx.Graph(K.edges.tolist())) if len(c) in (2, 3)]
    return cocycle.hypergraph(found, nodes=K.count(0))


def test_a_plugin_is_tuned_in_workers_and_then_predicts_and_embeds_in_new_processes():
    Path("sage.py").write_text(SAGE)
    pd.DataFrame(G.edges, columns=["source", "target"]).to_csv("edges.csv", index=False)
    pd.DataFrame(FEATURES).add_prefix("x").assign(label=CLASSES).rename_axis("id").to_csv("nodes.csv")
    options = "--target label --models ressage --tune 2 --runs 2 --jobs 2 --epochs 20 --set gain=0.5 --json"
    (found,) = json.loads(shell(f"compare {READING} --plugin sage.py {options} --out run").stdout)["models"]
    assert (found["name"], found["options"]["gain"], len(found["trials"])) == ("ressage", 0.5, 2)
    assert found["test"]["mean"] > 0.85
    shell(f"predict run {READING} --plugin sage.py --out p.csv")
    assert_frame_equal(pd.read_csv("p.csv"), pd.read_csv("run/predictions.csv").drop(columns="split"), atol=1e-5)
    shell(f"embed run {READING} --plugin sage.py --out e.csv")
    assert list(pd.read_csv("e.csv"))[:3] == ["id", "e0", "e1"]


@pytest.mark.parametrize("part", ["model", "plugin", "lifting", "task"])
def test_a_model_file_alone_never_causes_an_import(part, monkeypatch):
    Path("trap.py").write_text("open('sprung', 'w').close()\n" + SAGE.replace("ressage", "trap"))
    monkeypatch.syspath_prepend(Path.cwd())
    cocycle.train(DATA, "gcn", **QUICK | {"epochs": 1}).save("run")
    _, saved, tensors = model_file.FORMAT.load("run")
    saved |= {
        "model": {"model": "trap"},
        "plugin": {"model": "trap", "plugin": {"name": "trap.py", "digest": ""}},
        "lifting": {"liftings": [["trap", ""]]},
        "task": {"kind": "trap", "task_digest": "0"},
    }[part]
    Path("forged").write_bytes(model_file.FORMAT.dumps(saved, tensors))
    with pytest.raises(InputError, match="Unknown model" if part == "model" else "--plugin FILE.py"):
        cocycle.load_model("forged")
    assert "trap" not in sys.modules and not Path("sprung").exists()


@pytest.mark.parametrize("options", [{}, {"batch_size": 24}])
def test_a_scheme_on_graphs_is_not_lifted_and_trains_whole_and_sampled(options):
    result = cocycle.train(DATA, sage(), **QUICK, **options)
    assert result.test.mean > 0.9 > result.baselines["features"].mean
    assert (result.settings["lift"], result.settings["fanouts"]) == ([], "10,5" if options else "off")


@pytest.mark.parametrize("model", [sage(), sage, Smoother, lambda in_channels, width: Smoother(in_channels, width)])
def test_an_unregistered_model_is_saved_and_opens_when_it_is_passed_again(model):
    result = cocycle.train(DATA, model, out="run", **QUICK)
    assert result.test.mean > 0.85
    assert_frame_equal(cocycle.load_model("run", model=model).predict(DATA), result.predictions.drop(columns="split"))
    with pytest.raises(InputError, match=r"load_model\(path, model="):
        cocycle.load_model("run")
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert "model=model" in page and ("One layer, from top to bottom" in page) == (
        model is sage or type(model) is Scheme
    )


def test_an_edited_model_is_noticed_by_its_saved_file_and_by_the_run_store(caplog, monkeypatch):
    trained, run = [], FitSpec.run
    monkeypatch.setattr(FitSpec, "run", lambda spec, *rest: trained.append(spec) or run(spec, *rest))

    def new_trials(source):
        Path("sage.py").write_text(source)
        plugins.load_file("sage.py")
        trained.clear()
        cocycle.compare(DATA, "ressage", tune=2, runs=1, jobs=1, out="run", overwrite=True, **QUICK | {"epochs": 2})
        return sum(spec.trial is not None and spec.candidate.name == "ressage" for spec in trained)

    assert [new_trials(s) for s in (SAGE, SAGE + "# a comment\n", SAGE.replace("x + gain", "x - gain"))] == [2, 0, 2]
    Path("sage.py").write_text(SAGE)
    plugins.load_file("sage.py")
    cocycle.load_model("run")
    assert "not what this model was trained with" in caplog.text
    with pytest.raises(InputError, match="do not fit"):
        cocycle.load_model("run", model=Smoother)


def test_another_version_of_python_is_not_taken_for_an_edit(caplog, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys.implementation, "cache_tag", "cpython-399")
        patch.setattr(user_code, "_instructions", lambda code: [("OTHER_BYTECODE", None)])
        cocycle.train(DATA, sage, out="run", **QUICK | {"epochs": 1})
    cocycle.load_model("run", model=sage)
    assert "not what this model was trained with" not in caplog.text


def test_the_runs_of_an_edited_task_are_not_reused():
    def trials(factor, out):
        class Scaled(Regression):
            kind = "scaled"

            def loss(self, output, encoded):
                return factor * super().loss(output, encoded)

        options = QUICK | {"epochs": 2, "runs": 1, "jobs": 1, "out": out, "overwrite": True}
        found = cocycle.compare(NUMBERS, "gcn", tune=1, task=Scaled, **options)
        return found.models[0].trials

    assert trials(1, "run") != trials(-1, "run") == trials(-1, "fresh")


def shifted(by, name="shifted"):
    class Shifted(Regression):
        kind = name

        def decode(self, output):
            return super().decode(output) + by

    return Shifted


@pytest.mark.parametrize("name", ["shifted", "regression"])
def test_a_saved_model_never_takes_another_task_for_its_own(name, caplog):
    result = cocycle.train(NUMBERS, "gcn", task=shifted(50, name), labels=False, out="run", **QUICK | {"epochs": 1})
    with pytest.raises(InputError, match=r"load_model\(path, task="):
        cocycle.load_model("run")
    predicted = cocycle.load_model("run", task=shifted(50, name)).predict(NUMBERS)
    assert_frame_equal(predicted, result.predictions.drop(columns="split"))
    assert "not what this model was trained with" not in caplog.text
    cocycle.load_model("run", task=shifted(51, name))
    assert "not what this model was trained with" in caplog.text


def test_a_task_that_could_not_be_opened_again_is_refused_before_training():
    class Nameless(Regression): ...

    class Rounded(Regression):
        kind = "rounded"

        def fit(self, truth, metric):
            return Rounded(mean=np.float32(truth.mean()))

    for task, message in ((Nameless, "a kind of its own"), (Rounded, "field mean of the task rounded cannot be saved")):
        with pytest.raises(InputError, match=message):
            cocycle.train(NUMBERS, "gcn", task=task, **QUICK)


@pytest.mark.parametrize(
    ("answer", "epochs"), [(True, 1), (np.True_, 1), (torch.tensor(True), 1), (np.False_, 3), (7, 3), (np.ones(2), 3)]
)
def test_any_true_truth_value_from_a_callback_stops_a_run(answer, epochs):
    assert len(cocycle.train(DATA, "gcn", callbacks=[lambda *_: answer], **QUICK | {"epochs": 3}).curves) == epochs


def test_what_a_callback_cut_short_is_not_taken_for_a_whole_run():
    def trials(out, *callbacks):
        options = QUICK | {"epochs": 3, "runs": 1, "jobs": 1, "out": out, "overwrite": True}
        return cocycle.compare(NUMBERS, "gcn", tune=1, callbacks=callbacks, **options).models[0].trials

    assert trials("run", lambda *_: True) != trials("run") == trials("fresh")
    result = cocycle.train(DATA, "gcn", refit=True, callbacks=[lambda epoch, _: "refit" in epoch.run], **QUICK)
    assert result.refit_epochs == 1 < result.histories[0].best_epoch


def test_a_search_tries_only_what_a_module_can_take():
    wide = Dataset.of(cocycle.graph(list(G.edges), x=np.tile(FEATURES, 10)), CLASSES)
    found = cocycle.compare(wide, [Smoother, "gcn"], ensemble=False, tune=3, runs=1, jobs=1, **QUICK | {"epochs": 2})
    assert all(trial.validation is not None for model in found.models for trial in model.trials)
    tried = {model.name: "input_decay" in model.trials[-1].options for model in found.models}
    assert tried == {"smoother": False, "gcn": True}


def test_a_search_survives_trials_that_are_stopped_before_any_validation():
    options = QUICK | {"validate_every": 5, "callbacks": [lambda epoch, _: "trial" in epoch.run]}
    found = cocycle.compare(DATA, "gcn", tune=2, runs=1, **options)
    assert [trial.validation for trial in found.models[0].trials] == [None, None] and found.winner.test.mean > 0.85


def test_an_architecture_fixes_its_options_and_compare_tells_models_of_one_name_apart():
    gcn = cocycle.catalogue.architecture("gcn")
    given = {"runs": 1, "jobs": 1, "ensemble": False, "epochs": 3, "progress": False}
    found = cocycle.compare(DATA, [gcn(depth=1), gcn(depth=3), "nsd", "NSD", sage()], **given)
    depths = {model.name: model.options.get("depth") for model in found.models}
    assert depths == {"gcn": 1, "gcn_2": 3, "nsd": None, "scheme": None}
    found = cocycle.compare(DATA, {"Mine": Smoother, "mlp": "gcn"}, mine={"width": 5}, **given)
    assert {model.name: model.options.get("width") for model in found.models} == {"Mine": 5, "mlp_2": None}
    assert found.winner.baselines["features"] == cocycle.compare(DATA, "mlp", **given).winner.test


def test_a_lifting_function_keeps_ids_and_batches_and_travels_by_name():
    graphs = [cocycle.from_networkx(nx.relabel_nodes(nx.wheel_graph(n), str)) for n in range(5, 15)]
    data = Dataset.of(graphs, np.concatenate([K.ids == "0" for K in graphs]))
    result = cocycle.train(data, "unigcnii", lift=triangles, out="run", **QUICK)
    lifted = result.model.prepare(data)
    assert lifted.structure.sizes(1).tolist() == [3 * (n - 1) for n in range(5, 15)]
    assert result.settings["lift"] == ["triangles"] and (lifted.ids == data.complex.ids).all()
    with pytest.raises(InputError, match="lifting 'triangles'"):
        cocycle.load_model("run")
    expected = result.predictions.drop(columns="split")
    assert_frame_equal(cocycle.load_model("run", lift=triangles).predict(data), expected)
    cocycle.register(triangles, kind="lifting")
    assert_frame_equal(cocycle.predict("run", data), expected)


def test_a_lifting_function_reads_the_node_features_and_a_built_in_one_needs_no_plugin():
    result = cocycle.train(DATA, "unigcn", lift=lambda K: cocycle.lift.knn(K, 3), **QUICK | {"epochs": 1})
    assert result.model.prepare(DATA).cells(1) == cocycle.lift.knn(cocycle.graph([], x=FEATURES), 3).cells(1)
    cocycle.train(DATA, "sccn", lift=cocycle.lift.cliques, out="run", **QUICK | {"epochs": 1})
    assert cocycle.load_model("run").prepare(DATA).rank == 2


@pytest.mark.parametrize(
    ("lift", "message"),
    [
        (lambda K: K.edges, "must return a Complex"),
        (lambda K: cocycle.hypergraph([(0, 1)]), "120 nodes into 2"),
        (lambda K: cocycle.hypergraph([(0, 1)], nodes=list(range(120))[::-1]), "reordered"),
        (7, "a name, or a function"),
    ],
)
def test_a_lifting_that_would_lose_nodes_is_refused(lift, message):
    with pytest.raises(InputError, match=message):
        cocycle.train(DATA, "unigcn", lift=lift, **QUICK)


def test_what_is_added_to_the_built_in_lists_is_saved_and_opens(monkeypatch):
    monkeypatch.setattr(cell, "ENTRIES", (*cell.ENTRIES, entry(Domain.GRAPH, sage, "You, 2027")))
    monkeypatch.setitem(cocycle.lift.LIFTINGS, "filled", lambda K: cocycle.lift.cliques(K))
    result = cocycle.train(DATA, "sage", lift="filled", out="run", **QUICK | {"epochs": 1})
    assert_frame_equal(cocycle.predict("run", DATA), result.predictions.drop(columns="split"))
