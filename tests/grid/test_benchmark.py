import gc
import json
import shutil
import signal
import subprocess
import sys
import weakref
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import cocycle
from cocycle import InputError
from cocycle.catalogue import Architecture, architecture
from cocycle.cli import app
from cocycle.data.lifting import Lifting
from cocycle.grid import file, loading
from cocycle.workers import on_threads

DATA = {"path": "study/edges.csv", "nodes": "study/nodes.csv", "target": "label"}
QUICK = {"epochs": 3, "width": 8}
GRID = """
data = [{ path = "edges.csv", nodes = "nodes.csv", target = "label" }]
options = { epochs = 3, width = 8 }
runs = 2
"""

pytestmark = pytest.mark.usefixtures("study")


def run(models, out="out", overwrite=False, **keys):
    grid = {"data": [DATA], "models": models, "runs": 2, "options": QUICK} | keys
    return cocycle.benchmark(grid, out, jobs=1, overwrite=overwrite, progress=False)


def loaded():
    return cocycle.load(DATA["path"], nodes=DATA["nodes"], target="label")


@pytest.mark.parametrize(
    ("model", "lift", "keys"),
    [("cwn", None, {}), ("unigcnii", "knn:k=3", {}), ("gcn", "khop", {}), ("unigcnii", "khop", {"task": "link"})],
)
def test_a_row_scores_as_train_does(model, lift, keys):
    keys = keys or {"metric": "log_loss"}
    table = run([{"name": model, "lift": lift}], None, **keys).results
    with on_threads(1):
        alone = cocycle.train(loaded(), model, lift=lift, runs=2, progress=False, **QUICK, **keys)
    assert (tuple(table["validation"]), tuple(table["test"])) == (alone.validation.runs, alone.test.runs)


def test_tuning_chooses_as_compare_does_and_is_not_repeated(fits):
    (row,) = run(["gcn"], tune=3, metric="log_loss").data[DATA["path"]].rows
    assert len(fits) == 3 + 2
    assert run(["gcn"], tune=3, metric="log_loss").data[DATA["path"]].rows == [row] and len(fits) == 5
    found = cocycle.compare(loaded(), "gcn", tune=3, runs=2, metric="log_loss", jobs=1, progress=False, **QUICK)
    assert (row.options, row.test) == (found.models[0].options, found.models[0].test) and "lr" in row.options


def test_only_what_is_new_or_changed_runs(fits, study):
    def new(*models, **keys):
        fits.clear()
        run(list(models), **keys)
        return sorted(fits)

    assert new("gcn") == [("gcn", 0), ("gcn", 1)]
    assert new("mlp", "gcn") == [("mlp", 0), ("mlp", 1)]
    assert new("gcn", runs=3) == [("gcn", 2)]
    assert pd.read_csv("out/results.csv")["model"].tolist() == ["gcn"] * 3
    assert new("gcn", data=[DATA, DATA | {"name": "b", "target": "b", "runs": 1}]) == [("gcn", 0)]
    assert new({"name": "gcn", "lr": 0.5}, runs=1) == new("gcn", runs=1, seed=1) == [("gcn", 0)]
    shutil.copytree(study, "moved")
    moved = DATA | {"path": "moved/edges.csv", "nodes": "moved/nodes.csv"}
    assert new({"name": "gcn", "label": "GCN"}, data=[moved]) == []
    with (study / "edges.csv").open("a") as edges:
        edges.write("0,59\n")
    assert new("gcn") == [("gcn", 0), ("gcn", 1)]
    assert {path.suffix for path in Path("out/.benchmark/runs").iterdir()} == {".json"}


KILLER = """
import itertools, os, signal
from cocycle.training.experiment import FitSpec

def run(self, *arguments, usual=FitSpec.run, number=itertools.count()):
    if next(number) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return usual(self, *arguments)

FitSpec.run = run
"""


def test_a_killed_command_repeats_no_finished_run(fits, study):
    (study / "grid.toml").write_text(GRID + 'models = ["mlp", "gcn"]')
    Path("killer.py").write_text(KILLER)
    command = ["benchmark", "study/grid.toml", "--out", "out", "--jobs", "1", "--json"]
    killed = subprocess.run([sys.executable, "-m", "cocycle", *command, "--plugin", "killer.py"], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    (resumed,) = json.loads(CliRunner().invoke(app, command, catch_exceptions=False).stdout)["data"]
    assert fits == [("gcn", 1)]
    whole = run(["mlp", "gcn"], None).results
    pd.testing.assert_frame_equal(pd.read_csv("out/results.csv")[["validation", "test"]], whole[["validation", "test"]])
    assert resumed["winner"] == whole.groupby("model")["validation"].mean().idxmax()


COUNTED = """
import cocycle

@cocycle.register(kind="lifting")
def counted(K):
    with open("liftings.log", "a") as log:
        log.write("x")
    return cocycle.lift.khop(K)
"""


def test_workers_share_one_lifting_and_score_as_one_process_does(study):
    (study / "counted.py").write_text(COUNTED)
    models = 'models = ["gcn", "unigcn", { name = "unigcnii", depth = [1, 2] }]'
    (study / "grid.toml").write_text(GRID + f'plugins = ["counted.py"]\nlift = "counted"\n{models}')
    there = cocycle.benchmark(study / "grid.toml", jobs=2, progress=False).results
    assert Path("liftings.log").read_text() == "x" and there["lift"].tolist() == [""] * 2 + ["counted"] * 6
    here = cocycle.benchmark(study / "grid.toml", jobs=1, progress=False).results
    assert there.drop(columns="seconds").equals(here.drop(columns="seconds")) and here["test"].notna().all()


def test_usual_liftings_are_shared_too_and_old_data_is_let_go(monkeypatch):
    lifted, held, lift, load = [], weakref.WeakSet(), Lifting.__call__, loading.load

    def counted(self, *arguments):
        lifted.append(self.name)
        return lift(self, *arguments)

    def load_alone(*arguments, **keywords):
        gc.collect()
        assert len(held) <= 1  # that of the run which has just ended
        held.add((data := load(*arguments, **keywords)).complex.structure)
        return data

    monkeypatch.setattr(Lifting, "__call__", counted)
    monkeypatch.setattr(loading, "load", load_alone)
    three = [DATA, *(DATA | {"name": name, "target": name} for name in "ab")]
    found = run(["unigcn", {"name": "unigcnii", "lift": "khop"}], data=three)
    assert lifted == ["khop"] * 3 and not list(found.failures())


def test_a_failure_is_a_row_and_stops_nothing_else(fits):
    class Broken(Architecture):
        def build(self, channels, flow_channels):
            raise KeyError("oops")

    def unliftable(K):
        raise ValueError("no cells")

    rows = [Broken, {"name": "gcn", "label": "wild", "lr": 1e30}, {"name": "cwn", "lift": unliftable}, "mlp"]
    found = run(rows)
    failures = pd.read_csv("out/results.csv").groupby("model")["failure"].first()
    assert "oops" in failures["broken"] and "no cells" in failures["cwn"] and "learning rate" in failures["wild"]
    assert list(found.winners.values()) == ["mlp"] and found.ranks["test"].tolist() == [1, 3, 3, 3]
    assert all("no cells" in Path("out", name).read_text() for name in ("table.md", "table.tex", "report.html"))
    fits.clear()
    run(rows)
    assert {name for name, _ in fits} == {"broken"}


def test_a_model_of_the_survey_that_cannot_be_built_here_is_a_row(monkeypatch):
    def refuse(self):
        raise InputError("It needs another library.")

    monkeypatch.setattr(architecture("hnhn"), "__post_init__", refuse)
    monkeypatch.setattr(file, "_survey", lambda: [architecture("hnhn"), architecture("unigcn")])
    found = run(["survey"], runs=1, lift="khop")
    assert found.results["failure"].tolist() == ["It needs another library.", ""]


def test_data_that_changes_during_the_benchmark_is_not_scored(study):
    def editing(K):
        (study / "edges.csv").write_text("source,target\n0,1\n1,2\n")
        return K

    found = run(
        ["mlp"], data=[DATA | {"models": [{"name": "gcn", "lift": editing}]}, DATA | {"name": "second"}], runs=1
    )
    assert "changed while" in found.data["second"].rows[0].failure


def test_only_its_own_files_are_replaced_unasked(fits):
    Path("out").mkdir()
    Path("out/report.html").write_text("of train")
    with pytest.raises(InputError, match=r"report\.html already exists"):
        run(["mlp"])
    assert not fits and Path("out/report.html").read_text() == "of train"
    run(["mlp"], overwrite=True)
    Path("out/table.tex").write_text("edited")
    with pytest.raises(InputError, match=r"table\.tex already exists"):
        run(["mlp"])
    with pytest.raises(InputError, match="never written to"):
        run(["mlp"], "study/out", overwrite=True, data=["study"])
