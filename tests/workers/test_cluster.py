"""A Ray cluster of two nodes, which listens on loopback alone and contacts nothing else."""

import os
import signal
import tempfile
from contextlib import chdir
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest

import cocycle
from cocycle.errors import InputError
from cocycle.workers import Workers, cluster, messages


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
                    options = {"include_dashboard": False, "include_log_monitor": False, "no_monitor": True}
                    nodes.add_node(node_ip_address="127.0.0.1", num_cpus=1, resources={"TPU": 0}, **options)
            yield nodes
        finally:
            ray.shutdown()
            nodes.shutdown()


def whereabouts(actor):
    import ray

    return ray.get(actor._handle.__ray_call__.remote(lambda _: (os.getpid(), os.getppid(), Path.cwd())))


def test_two_nodes_give_the_scores_of_one_process_though_a_worker_is_killed(two_nodes, monkeypatch, capsys):
    random = np.random.default_rng(0)
    np.savez(
        "graph.npz",
        edges=random.integers(60, size=(200, 2)),
        node_features=random.normal(size=(60, 4)),
        node_labels=np.arange(60) % 3,
    )
    data = cocycle.load("graph.npz")
    Path("graph.npz").unlink()
    send, sent = cluster.Actor.send, []

    def sabotaged(actor, request, shared):
        """The third run's worker is frozen until the fourth has gone to the other node, and then killed."""
        if b"release" not in request:
            sent.append((request, *whereabouts(actor)))
            if len(sent) in (3, 4):
                os.kill(sent[2][1], signal.SIGSTOP if len(sent) == 3 else signal.SIGKILL)
        send(actor, request, shared)

    monkeypatch.setattr(cluster.Actor, "send", sabotaged)
    options = {"runs": 3, "epochs": 5, "width": 8}
    there = cocycle.compare(data, "nsp,mlp", cluster=two_nodes.address, out="out", **options)
    finished = [line.partition(":")[0] for line in capsys.readouterr().err.splitlines() if ": validation" in line]
    here = cocycle.compare(data, "nsp,mlp", jobs=1, progress=False, **options)

    def scores(comparison):
        return [(c.name, c.validation, c.test, [history.losses for history in c.histories]) for c in comparison.models]

    assert scores(there) == scores(here)
    assert sorted(finished) == [f"{model}, split {number}" for model in ("mlp", "nsp") for number in (1, 2, 3)]
    requests, _, nodes, folders = zip(*sent, strict=True)
    assert len(requests) == 7 and len(set(requests)) == 6 and requests.count(requests[2]) == 2
    assert len(set(nodes)) == 2 and not any((folder / "out").exists() for folder in folders)


def test_a_cluster_that_cannot_do_the_work_is_refused(two_nodes, monkeypatch):
    import ray

    monkeypatch.setattr(messages, "version", lambda _: "0.0")
    for options, message in (
        ({"threads": 2}, "needs 2 CPU"),
        ({"device": "cuda"}, "1 GPU"),
        ({}, r"is cocycle 0\.0 .*, but a machine"),
    ):
        with pytest.raises(InputError, match=message), Workers(None, two_nodes.address, **options) as workers:
            list(workers.run(pow, 2, [1]))
        assert not ray.is_initialized()
