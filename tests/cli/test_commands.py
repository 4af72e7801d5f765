import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import cocycle

TRAIN = "train edges.csv --nodes nodes.csv --target label --epochs 6"


def test_help_does_not_import_the_heavy_libraries():
    code = "import sys, cocycle.cli; print(*{'torch', 'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_json_output_keeps_the_contract(run, pets):
    found = json.loads(run("inspect edges.csv --lift cliques:rank=2 --betti --json").stdout)
    assert (found["complexes"], found["cells"][0], len(found["betti"])) == (1, 60, 3)
    entries = json.loads(run("models --json").stdout)
    assert {"nsd", "nsp", "gcn", "mlp"} <= {entry["name"] for entry in entries if entry["domain"] and entry["paper"]}
    scores = json.loads(run(f"{TRAIN} --runs 3 --set maps=general --json --out run").stdout)
    assert scores == json.loads(Path("run/metrics.json").read_text())
    assert (scores["metric"], scores["settings"]["maps"]) == ("accuracy", "general")
    assert scores["parameters"] > 0 < scores["seconds_per_epoch"]
    for score in (
        scores["test"],
        scores["validation"],
        scores["baselines"]["constant"],
        scores["baselines"]["features"],
    ):
        assert len(score["runs"]) == 3
        assert score["interval"][0] <= score["mean"] <= min(score["interval"][1], 1)


def test_readable_output_names_the_model_and_the_baselines(run, pets):
    assert all(word in run(TRAIN).stdout for word in ("resgcn on edges.csv", "features only", "trees"))
    assert "'cat' ×" in run("inspect edges.csv --nodes nodes.csv --target label").stdout
    assert "stalk" in run("models nsp").stdout


def test_the_same_command_gives_the_same_files_and_compiles_nothing_again(run, run_afresh, pets):
    run(f"{TRAIN} --folds 2")
    for seed in "12":
        assert "Compiling" not in run_afresh(f"{TRAIN} --folds 2 --out run{seed}", PYTHONHASHSEED=seed).stderr
    assert Path("run1/predictions.csv").read_bytes() == Path("run2/predictions.csv").read_bytes()
    first, second = (json.loads(Path(f"run{seed}/metrics.json").read_text()) for seed in "12")
    assert first["test"] == second["test"]


def test_the_first_compilation_is_announced(run_afresh, pets):
    assert (
        run_afresh("inspect edges.csv --lift cliques", NUMBA_CACHE_DIR="cache").stderr.count("Compiling kernels") == 1
    )


def test_divergence_reports_no_score(run, pets):
    result = run(f"{TRAIN} --model nsp --set normalize=none --set depth=60 --set step=9 --json --out run", status=1)
    assert (result.stdout, Path("run").exists()) == ("", False)
    assert "epoch 1" in result.stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inspect missing.csv", "no file or folder missing.csv"),
        ("inspect edges.csv --nodes missing.csv", "no file missing.csv"),
        ("inspect edges.csv --lift clique", "Did you mean 'cliques'"),
        ("inspect edges.csv --lift cliques:rank=two", "whole number"),
        ("inspect .", "give the table of edges itself"),
        ("models nps", "Unknown model"),
        ("train edges.csv", "--target"),
        ("train edges.csv --nodes nodes.csv --target species", "its columns are"),
        (f"{TRAIN} --set depth", "KEY=VALUE"),
        (f"{TRAIN} --set dept=2", "Did you mean 'depth'"),
        (f"{TRAIN} --set seed=2", "Unknown option 'seed'"),
        (f"{TRAIN} --set dropout=1", "below 1"),
        (f"{TRAIN} --set lr=nan", "finite"),
        (f"{TRAIN} --set width=100000000", "from 1 to"),
        (f"{TRAIN} --device cuda:99", "--device cpu"),
        (f"{TRAIN} --task regression", "needs numbers"),
        (f"{TRAIN} --out nodes.csv", "never written to"),
        (f"{TRAIN} --out /dev/null/run", "not a writable folder"),
        (f"{TRAIN} --set name=x", "Unknown option 'name'"),
        (f"{TRAIN} --shots 0", "at least 1"),
        (f"{TRAIN} --shots 2 --folds 3", "leave out --folds"),
        (f"{TRAIN} --from nowhere", "no pretrained network"),
        ("pretrain edges.csv --out run --set seed=2", "Unknown option 'seed'"),
        ("pretrain edges.csv edges.csv --nodes nodes.csv --out run", "--nodes edges.csv=nodes.csv"),
        ("pretrain edges.csv --ignore label --out run", "no column 'label'"),
        ("predict nowhere edges.csv --out p.csv", "no model"),
    ],
)
def test_a_mistake_exits_with_2_and_one_message(run, pets, command, message):
    result = run(command, status=2)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


def test_nothing_is_overwritten_unasked_and_inputs_never(run, pets):
    run(f"{TRAIN} --out run")
    saved = Path("run/model.safetensors").read_bytes()
    assert "--overwrite" in run(f"{TRAIN} --seed 1 --out run", status=2).stderr
    predict = "predict run edges.csv --nodes nodes.csv --out"
    run(f"{predict} run/predictions.csv", status=2)
    for path in ("nodes.csv", "edges.csv", "run/model.safetensors"):
        assert "never written to" in run(f"{predict} {path} --overwrite", status=2).stderr
    assert Path("run/model.safetensors").read_bytes() == saved
    run(f"{TRAIN} --seed 1 --out run --overwrite")
    assert Path("run/model.safetensors").read_bytes() != saved


def test_a_full_disk_leaves_the_old_result_whole(run, pets, monkeypatch):
    run(f"{TRAIN} --out run")
    before, calls = {path: path.read_bytes() for path in Path("run").iterdir()}, []

    def fill_up(_):
        calls.append(1)
        if len(calls) == 2:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fill_up)
    assert "No space" in run(f"{TRAIN} --seed 1 --out run --overwrite", status=2).stderr
    assert {path: path.read_bytes() for path in Path("run").iterdir() if path.name != ".unfinished"} == before


def test_ids_are_written_as_they_came_and_formulas_stay_text(run):
    ids = ["007", "7", "NA", "9007199254740993", "-5", "x, y", "=1+1", "@me", "-a"]
    pd.DataFrame({"id": ids, "label": ["=cat", "dog", "dog"] * 3}).to_csv("nodes.csv", index=False)
    pd.DataFrame({"source": ids[1:], "target": ids[:-1]}).to_csv("edges.csv", index=False)
    run(f"{TRAIN} --out run")
    written = pd.read_csv("run/predictions.csv", dtype=str, keep_default_na=False)
    assert written.id.tolist() == [*ids[:6], "'=1+1", "'@me", "'-a"]
    assert set(written.prediction) <= {"'=cat", "dog"}


def test_from_pretraining_to_scored_pairs(run, pets):
    Path("ring.txt").write_text("".join(f"{i} {(i + 1) % 20}\n" for i in range(20)))
    sources = "edges.csv ring.txt --nodes edges.csv=nodes.csv --ignore label"
    done = json.loads(run(f"pretrain {sources} --epochs 2 --set width=8 --out net --json").stdout)
    assert (done["sources"], len(done["epochs"])) == (["edges.csv", "ring.txt"], 2)
    assert "4 nodes train, 6 validate" in run(f"{TRAIN} --from net --shots 2 --out few").stdout
    links = "train edges.csv --nodes nodes.csv --task link --epochs 2 --from net --shots 0 --out links --json"
    scores = json.loads(run(links).stdout)
    assert set(scores["baselines"]) == {"unpretrained", "adamic_adar", "features", "trees", "constant"}
    assert (scores["metric"], list(scores["other_metrics"])) == ("roc_auc", ["average_precision"])
    Path("pairs.csv").write_text("pet3,pet9\npet9,pet3\n")
    run("predict links edges.csv --nodes nodes.csv --pairs pairs.csv --out p.csv")
    scored = pd.read_csv("p.csv")
    assert (scored.id.tolist(), scored.p_link.nunique()) == (["pet3 pet9", "pet9 pet3"], 1)
    assert "models of links" in run("predict few edges.csv --pairs pairs.csv --out q.csv", status=2).stderr
    assert "not written by cocycle pretrain" in run(f"{TRAIN} --from few/model.safetensors", status=2).stderr


def test_tu_folders_train_and_predict(run, real_data):
    run(f"train {real_data}/tu/MUTAG --model nsp --folds 2 --epochs 3 --out run")
    run(f"predict run tu:MUTAG --root {real_data} --out p.csv")
    assert pd.read_csv("p.csv").equals(pd.read_csv("run/predictions.csv").drop(columns="split"))
    assert pd.read_csv("p.csv").id.tolist() == list(range(1, 189))


def test_output_to_a_file_on_windows_loses_no_line(run_afresh):
    printed = run_afresh("models sccn", PYTHONIOENCODING="cp1252", errors="replace").stdout
    assert "\\u03a3" in printed and "Receptive field" in printed


def test_python_names_keywords_and_the_shell_names_flags(run, pets):
    with pytest.raises(cocycle.InputError, match=r'`target=`.*`task="link"`'):
        cocycle.train("edges.csv")
    assert re.search("--target.*--task link", run("train edges.csv", status=2).stderr)
    run(f"{TRAIN} --out run")
    assert "--runs or --folds" in Path("run/report.html").read_text(encoding="utf-8")
