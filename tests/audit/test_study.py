import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from cocycle import Diverged, InputError
from cocycle.audit import experiments, findings, runs, studies, study
from cocycle.cli import app

TINY = experiments.Preset(2, 2, (4, 6), many=4, epochs=1, readout_seeds=1, readout_graphs=4, readout_epochs=1)
RECORDED = Path(__file__).parents[2] / "results" / "holonomy"


@pytest.fixture
def tiny(monkeypatch, tmp_path_factory):
    monkeypatch.setitem(experiments.PRESETS, "quick", TINY)
    return {"quick": True, "jobs": 1, "root": tmp_path_factory.getbasetemp() / "graphs"}


def test_a_study_resumes_from_its_results_its_records_or_its_weights(tiny, monkeypatch):
    fit, calls = runs.SupervisedTrainer.fit, []

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return fit(*arguments)

    monkeypatch.setattr(runs.SupervisedTrainer, "fit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        study("controls", "out", **tiny)
    next(Path("out/runs").glob("*.json")).unlink()
    rows = study("controls", "out", **tiny).experiments["controls"]
    assert len(calls) == 8 + 1
    shutil.rmtree("out/runs")
    pd.testing.assert_frame_equal(study("controls", "out", **tiny).experiments["controls"], rows)
    assert len(calls) == 8 + 1
    pd.testing.assert_frame_equal(study("controls", "uninterrupted", **tiny).experiments["controls"], rows)
    real, shuffled = (rows[rows.task == task] for task in ("counting", "shuffled"))
    assert real.start_twist.tolist() == shuffled.start_twist.tolist() and real.twist.tolist() != shuffled.twist.tolist()


def test_the_command_runs_the_readouts_and_keeps_studies_and_files_apart(tiny):
    def run(command):
        return CliRunner().invoke(
            app, ["study", *command.split(), "--jobs", "1", "--root", str(tiny["root"])], catch_exceptions=False
        )

    (table,) = json.loads(run("loops --quick --out out --json").stdout)["experiments"]["loops"]
    assert [tuple(row[:2]) for row in table["rows"][1:]] == list(experiments.READOUT_OPTIONS)
    assert "holds a quick study" in run("loops --out out").stderr
    Path("results.json").write_text('{"mine": 1}')
    assert run("D --out .").exit_code == 2 and Path("results.json").read_text() == '{"mine": 1}'
    with pytest.raises(InputError, match="Did you mean 'sweep'"):
        study("swept", "out")


def test_changed_options_run_a_readout_again_and_lose_nothing(tiny, monkeypatch):
    made, key = [], ("regular", "plain")

    def measure(job, data, weights, monitor):
        made.append((job.data, job.model, weights))
        return runs.Measured(
            [{"test": "many", "score": float(len(made)), "flattened": 0.0, "ridge": 0.0}], weights=b"w"
        )

    monkeypatch.setattr(experiments.ReadoutRun, "measure", measure)
    monkeypatch.setattr(experiments.ReadoutRun, "load", lambda *_: None)
    monkeypatch.setattr(studies, "_drawn", lambda *_: {})
    first = study("loops", "out", **tiny).experiments["loops"].score.tolist()
    with monkeypatch.context() as patch:
        patch.setitem(experiments.READOUT_OPTIONS, key, experiments.READOUT_OPTIONS[key] | {"depth": 1})
        assert study("loops", "out", **tiny).experiments["loops"].score.tolist() == [1, 7, 3, 4, 5, 6]
    shutil.rmtree("out/runs")
    assert study("loops", "out", **tiny).experiments["loops"].score.tolist() == first and made[6:] == [(*key, b"")]


def test_a_run_that_diverges_is_recorded_and_the_study_goes_on(tiny, monkeypatch):
    measure, tried = runs.NetworkRun.measure, []

    def unstable(run, *supplies):
        tried.append(run)
        if run.dynamics == "wave" and (run.seed == 0 or run.task == "shuffled"):
            raise Diverged("not finite")
        return measure(run, *supplies)

    monkeypatch.setattr(runs.NetworkRun, "measure", unstable)
    found = study("controls", "out", **tiny)
    lost, table = found.tables()["controls"]
    assert [(row[1], row[-1]) for row in lost.rows[1:]] == [("counting", "0"), ("shuffled", "0, 1")]
    assert {row[0]: row[-1] == "-" for row in table.rows[1:]} == {"wave": True, "heat": False}
    assert str(study("controls", "out", **tiny)) == str(found) and len(tried) == 8


def test_the_recorded_results_redraw_without_training_and_their_runs_repeat(tmp_path):
    shutil.copy(RECORDED / "results.json", tmp_path)
    found = study("redraw", tmp_path)
    assert set(found.experiments) == set(experiments.EXPERIMENTS) and not Path("runs").exists()
    assert sorted(path.name for path in Path("figures").glob("*.svg")) == sorted(
        path.name for path in (RECORDED / "figures").glob("*.svg")
    )
    ridges = found.experiments["ridge"].query("test == 'few' and data == 'universe'")
    published = {"constant": 0.929, "nodes": 0.945, "size": 0.296, "stats": 0.146, "moments": 0.110, "histogram": 0.189}
    assert ridges[list(published)].mean().to_dict() == pytest.approx(published, abs=5e-4)
    shortcut = runs.RidgeRun("universe", 0, 30, 1)
    few, _ = shortcut.measure(shortcut.load(tmp_path), b"", None).rows
    assert [few[name] for name in published] == pytest.approx(ridges[list(published)].iloc[0].tolist(), rel=1e-4)


def test_a_family_that_always_diverges_leaves_tables_and_no_figure():
    saved = json.loads((RECORDED / "results.json").read_text())
    rows = pd.DataFrame(saved["networks"]["rows"], columns=saved["networks"]["columns"])
    rows = rows[rows.graphs == 30].assign(diverged=None)
    rows.loc[rows.maps == "bundle", "score":] = None
    rows.loc[rows.maps == "bundle", "diverged"] = True
    saved["networks"] = json.loads(rows.to_json(orient="split").replace('"data":[[', '"rows":[['))
    Path("results.json").write_text(json.dumps(saved))
    assert "diverged" in study("redraw", ".").tables()["sweep"][0].caption
    assert [path.name for path in Path("figures").glob("*.svg")] == ["1-schematic.svg"]


def test_equivalence_holds_just_when_the_90_percent_interval_lies_within_the_margin():
    differences = pd.Series(np.random.default_rng(0).normal(-0.1, 0.2, 10))
    reach = abs(differences.mean()) + 1.833113 * differences.sem()  # Student's 95th percentile, with 9 degrees
    assert findings.equivalence(differences, reach) == pytest.approx(0.05, abs=1e-6)


def test_a_folder_of_the_first_format_resumes_from_its_results_or_its_records(tiny, monkeypatch):
    monkeypatch.setattr(studies, "_drawn", lambda *_: {})
    monkeypatch.setattr(experiments.ReadoutRun, "load", None)
    stored = Path(__file__).parents[1] / "stored/study-1"
    shutil.copytree(stored / "runs", "records/runs")
    shutil.copytree(stored, "results", ignore=lambda *_: ["runs"])
    first, second = (study("loops", folder, **tiny).experiments["loops"] for folder in ("results", "records"))
    pd.testing.assert_frame_equal(first, second, check_like=True)
