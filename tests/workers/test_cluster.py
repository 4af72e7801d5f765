"""A Ray cluster of two nodes, which listens on loopback alone and contacts nothing else."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from threading import Thread
from uuid import uuid4

import numpy as np
import psutil
import pytest

import cocycle
from cocycle.errors import InputError
from cocycle.workers import Workers, cluster


def add_node(nodes):
    options = {"include_dashboard": False, "include_log_monitor": False, "no_monitor": True}
    return nodes.add_node(node_ip_address="127.0.0.1", num_cpus=1, resources={"TPU": 0}, **options)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def two_nodes():
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as home:  # short, for its sockets' sake
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # or Ray turns 127.0.0.1 into the machine's address
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_AUTH_TOKEN", uuid4().hex)
        patch.setenv("RAY_TMPDIR", home)
        ray = pytest.importorskip("ray")
        from ray.cluster_utils import Cluster

        assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported before it was configured"
        # Even with no dashboard and no usage statistics, this server asks the clouds' metadata services where it is.
        patch.setattr(ray._private.node.Node, "start_api_server", lambda *_, **__: None)
        nodes = Cluster()
        try:
            with chdir(home):
                for _ in range(2):
                    add_node(nodes)
            yield nodes
        finally:
            ray.shutdown()
            nodes.shutdown()


def test_two_nodes_give_the_scores_of_one_process(two_nodes):
    random = np.random.default_rng(0)
    np.savez(
        "graph.npz",
        edges=random.integers(60, size=(200, 2)),
        node_features=random.normal(size=(60, 4)),
        node_labels=np.arange(60) % 3,
    )
    data = cocycle.load("graph.npz")
    Path("graph.npz").unlink()
    options = {"runs": 3, "epochs": 5, "width": 8, "progress": False}
    there = cocycle.compare(data, "nsp,mlp", cluster=two_nodes.address, out="out", **options)
    here = cocycle.compare(data, "nsp,mlp", jobs=1, **options)

    def scores(comparison):
        return [(c.name, c.validation, c.test, [history.losses for history in c.histories]) for c in comparison.models]

    assert scores(there) == scores(here)
    assert not (Path(os.environ["RAY_TMPDIR"]) / "out").exists()  # the workers' working directory
    grid = {"data": data, "models": "nsp", "runs": 3, "options": {"epochs": 5, "width": 8}}
    table = cocycle.benchmark(grid, "bench", cluster=two_nodes.address, progress=False).results
    assert tuple(table["test"]) == next(model for model in here.models if model.name == "nsp").test.runs


def test_a_worker_on_each_node_keeps_what_is_shared_between_rounds(two_nodes, tmp_path):
    def meet(shared, item):
        """Return only when both calls of the round are running."""
        seen, array = shared
        seen.append(item)
        (tmp_path / item).touch()
        while len(list(tmp_path.glob(f"{item[0]}?"))) < 2:
            time.sleep(0.01)
        return os.getppid(), len(seen), array.flags.writeable

    shared = [], np.frombuffer(bytes(10**6))
    with Workers(None, two_nodes.address, threads=None) as workers:
        for number in 1, 2, 3:
            results = dict(workers.run(meet, shared, [f"{number}a", f"{number}b"])).values()
            assert len({node for node, *_ in results}) == 2
            assert [rest for _, *rest in results] == [[number, False]] * 2


def test_only_a_killed_workers_item_runs_again(two_nodes, tmp_path):
    calls = tmp_path / "calls"

    def die(lives, item):
        with calls.open("a") as log:
            log.write(f"{item}")
        if item == 2 and calls.read_text().count("2") <= lives:
            os.kill(os.getpid(), signal.SIGKILL)
        return -item

    with Workers(None, two_nodes.address, threads=None) as workers:
        assert sorted(workers.run(die, 2, range(5))) == [(item, -item) for item in range(5)]
        assert sorted(calls.read_text()) == list("0122234")
        calls.unlink()
        with pytest.raises(ChildProcessError, match="3 workers in turn died"):
            list(workers.run(die, 99, [2]))
        assert calls.read_text() == "222"


def test_an_error_arrives_as_itself_and_ends_the_other_calls(two_nodes, tmp_path):
    def work(_, item):
        if item == "sleep":
            (tmp_path / str(os.getpid())).touch()
            time.sleep(600)
        while not any(tmp_path.iterdir()):
            time.sleep(0.01)
        raise InputError("wrong")

    with Workers(None, two_nodes.address, threads=None) as workers:
        with pytest.raises(InputError, match=r"^wrong$"):
            list(workers.run(work, None, ["sleep", "fail"]))
        [sleeper] = tmp_path.iterdir()
        wait_until(lambda: not psutil.pid_exists(int(sleeper.name)))
        assert dict(workers.run(pow, 2, range(3))) == {0: 1, 1: 2, 2: 4}


def test_a_machine_may_join_and_leave(two_nodes, tmp_path, caplog):
    def wait_for_go(_, item):
        (tmp_path / f"{item}.started").touch()
        while not (tmp_path / "go").exists():
            time.sleep(0.01)

    def items():
        yield 0
        third = add_node(two_nodes)
        assert workers.room == 3
        yield 1
        Thread(target=remove, args=[third], daemon=True).start()
        yield 2

    def remove(node):
        try:
            wait_until(lambda: len(list(tmp_path.glob("*.started"))) == 3)
            two_nodes.remove_node(node)
        finally:
            (tmp_path / "go").touch()

    with Workers(None, two_nodes.address, threads=None) as workers:
        assert sorted(dict(workers.run(wait_for_go, None, items()))) == [0, 1, 2]
        assert workers.room == 2
    assert caplog.text.count("A worker died") == 1


SCRIPT = """
import os, pathlib, signal, sys, time
from cocycle.workers import Workers

signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it

def work(folder, item):
    (folder / f"{os.getpid()}.pid").touch()
    time.sleep(600)

with Workers(None, sys.argv[1], threads=None) as workers:
    list(workers.run(work, pathlib.Path.cwd(), range(2)))
"""


@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGINT])
def test_workers_end_with_the_command(two_nodes, tmp_path, end):
    Path("script.py").write_text(SCRIPT)
    with subprocess.Popen([sys.executable, "script.py", two_nodes.address]) as driver:
        try:
            wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
        finally:
            driver.send_signal(end)
    assert driver.returncode == -end
    wait_until(lambda: not any(psutil.pid_exists(int(path.stem)) for path in tmp_path.glob("*.pid")))


def test_a_cluster_that_cannot_do_the_work_is_refused(two_nodes, monkeypatch, tmp_path):
    import ray

    monkeypatch.setattr(cluster, "release", lambda: "0.0 (other)")
    for options, message in (
        ({"threads": 2}, "needs 2 CPU"),
        ({"device": "cuda"}, "1 GPU"),
        ({}, r"is cocycle 0\.0 .*, but a machine"),
    ):
        with pytest.raises(InputError, match=message), Workers(None, two_nodes.address, **options) as workers:
            list(workers.run(Path.write_text, tmp_path / "ran", ["text"]))
        assert not ray.is_initialized() and not Path("ran").exists()
