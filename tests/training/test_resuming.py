import json
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from torch.testing import assert_close
from typer.testing import CliRunner

import cocycle
from cocycle import InputError, files
from cocycle.cli import app
from cocycle.training import checkpoint, loop
from cocycle.training.tensor_file import Format
from tests.training.team.cases import Stop, collection, graph, pretrain, stopped_at_step, train

JOBS = {
    "batch norm": lambda **given: train(collection(), "cwn", lift="cliques", batch_size=7, **given),
    "hidden labels": lambda **given: train(graph(), "gcn", labels=True, batch_size=40, fanouts="2,2", **given),
    "links": lambda **given: train(graph(), "nsd", task="link", schedule="cosine", validate_every=2, **given),
}
OPTIONS = {"dropout": 0.3, "epochs": 9, "patience": 3, "runs": 2}
TRAIN = ["train", "edges.csv", "--task", "link", "--model", "gcn", "--epochs", "4", "--json"]
KILLED_BEFORE_THE_METRICS = """
import os, pathlib, signal, sys
from cocycle.cli import app

replace = pathlib.Path.replace
pathlib.Path.replace = lambda a, b: os.kill(os.getpid(), signal.SIGKILL) if b.name == "metrics.json" else replace(a, b)
app(sys.argv[1:])
"""


@pytest.mark.parametrize("name", JOBS)
def test_a_job_stopped_again_and_again_ends_as_an_unbroken_one(name):
    with stopped_at_step(None) as steps:
        unbroken = JOBS[name](**OPTIONS)
    for _ in range(len(steps) // 4):  # enough only if every attempt goes on from the one before
        with suppress(Stop), stopped_at_step(7):
            resumed = JOBS[name](out="run", **OPTIONS)
            break
    assert len(steps) > 14
    assert_close(resumed, unbroken, rtol=0, atol=0)
    assert not list(Path("run").glob(".*"))


def test_compare_goes_on_within_a_run_and_holds_its_folder():
    def compare(**given):
        found = cocycle.compare(graph(), "gcn", runs=2, epochs=5, jobs=1, progress=False, **given)
        return [history.losses for history in found.models[0].histories]

    with pytest.raises(Stop), stopped_at_step(8):
        compare(out="run")
    with pytest.raises(InputError, match="Another command"), files.claimed(Path("run")):
        compare(out="run")
    with stopped_at_step(None) as steps:
        resumed = compare(out="run")
    assert (resumed, len(steps)) == (compare(), 20 - 8)


def test_a_short_run_saves_nothing_and_a_slow_disk_is_used_less_often(monkeypatch):
    now, saves = [0.0], []

    def slow_state():
        saves.append(now[0])
        now[0] += 2
        return {}, {}

    monkeypatch.setattr(checkpoint.time, "monotonic", lambda: now[0])
    kept = checkpoint.Checkpoint(Path("state"))
    while now[0] < 500:
        now[0] += 1
        kept.offer(slow_state)
    assert saves == [10, 212, 414]


@pytest.mark.parametrize("suffix", [".json", ".safetensors"])
def test_damaged_progress_is_named_and_done_again(caplog, suffix):
    with pytest.raises(Stop), stopped_at_step(5):
        train(graph(), "gcn", out="run")
    (finished,), (under_way,) = (Path("run/.unfinished").rglob(suffix) for suffix in ("*.json", "*.checkpoint"))
    kept, damaged = [finished, under_way], finished.with_suffix(suffix)
    damaged.write_bytes(
        damaged.read_bytes()[:-9] if suffix == ".safetensors" else damaged.read_bytes().replace(b"0.0", b"0.1")
    )
    under_way.write_bytes(under_way.read_bytes().replace(b"epochs", b"epoxes"))
    assert_close(train(graph(), "gcn", out="run"), train(graph(), "gcn"), rtol=0, atol=0)
    assert all(f"{path} is damaged" in caplog.text for path in kept)


def test_a_file_with_any_bit_flipped_or_cut_anywhere_is_refused_by_name():
    kind, file = Format("model", "train", "model", "cocycle", 3), Path("weights.safetensors")
    tensors = {"w": torch.ones(2, 1), "n": torch.tensor(3), "none": torch.zeros(0, 2)}
    whole = kind.dumps({"depth": 2}, tensors)
    flipped = [whole[:i] + bytes([x ^ 1 << bit]) + whole[i + 1 :] for i, x in enumerate(whole) for bit in range(8)]
    for content in [*flipped, *(whole[:i] for i in range(len(whole))), whole + b" "]:
        with pytest.raises(InputError, match=str(file)):
            kind.loads(content, file)
    assert kind.loads(whole, file)[:2] == (3, {"depth": 2})


def test_a_stopped_pretraining_goes_on_even_with_overwrite_and_a_damaged_one_is_refused():
    def stop(epoch, network):
        raise Stop

    with pytest.raises(Stop):
        pretrain(out="run", overwrite=True, callbacks=[stop])
    with stopped_at_step(None) as steps:
        resumed = pretrain(out="run", overwrite=True)
    assert len(steps) == 7
    assert_close(resumed, pretrain(), rtol=0, atol=0)
    Path("run/pretrained.safetensors").write_bytes(Path("run/pretrained.safetensors").read_bytes()[:-1])
    with pytest.raises(InputError, match=r"run/pretrained\.safetensors is truncated"):
        pretrain(out="run")


@pytest.fixture
def command():
    Path("edges.csv").write_text("source,target\n" + "".join(f"{u},{v}\n" for u, v in graph().complex.edges))
    return lambda *words: CliRunner().invoke(app, [*TRAIN, *words], catch_exceptions=False)


@pytest.mark.parametrize("disguised", [False, True])
def test_ctrl_c_exits_with_130_and_says_how_to_go_on(command, monkeypatch, disguised):
    def interrupted(*given):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise SystemError("as from a compiled kernel") if disguised else KeyboardInterrupt from None

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    monkeypatch.setattr(loop, "descend", interrupted)
    done = command("--out", "run")
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler
    assert (done.exit_code, done.stderr) == (130, "Interrupted. The same command goes on from what is saved in run.\n")


def test_a_stop_after_the_results_is_tidied_up_by_the_same_command_alone(command, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("shutil.rmtree", Mock(side_effect=KeyboardInterrupt))
        assert command("--out", "run").exit_code == 130
    assert "already exists" in command("--out", "run", "--seed", "1").stderr
    with stopped_at_step(0):
        assert command("--out", "run").exit_code == 0
    assert not list(Path("run").glob(".*"))


def test_a_kill_between_the_results_is_finished_without_overwrite_or_training(command):
    killed = subprocess.run([sys.executable, "-c", KILLED_BEFORE_THE_METRICS, *TRAIN, "--out", "run"])
    assert killed.returncode == -signal.SIGKILL and list(Path("run").glob(".*.part"))
    assert Path("run/model.safetensors").exists() and not Path("run/metrics.json").exists()
    with stopped_at_step(0):
        assert command("--out", "run").exit_code == 0
    assert json.loads(Path("run/metrics.json").read_text())["test"] == json.loads(command().stdout)["test"]
    assert not list(Path("run").glob(".*"))
    assert "already exists" in command("--out", "run").stderr
