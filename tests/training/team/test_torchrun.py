import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch
from torch.testing import assert_close

from cocycle.training.batches import Batches, Shard
from cocycle.training.tensor_file import group
from tests.training.team import cases

# torchrun's store would listen on every interface, but it takes over one that its process already has on that port.
TORCHRUN_ON_LOOPBACK = """
import socket, sys
from torch.distributed import TCPStore, run

listener = socket.create_server(("127.0.0.1", 0))
port = listener.getsockname()[1]
store = TCPStore("127.0.0.1", port, is_master=True, multi_tenant=True, master_listen_fd=listener.detach())
run.main(["--master-addr=127.0.0.1", f"--master-port={port}", *sys.argv[1:]])
"""


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    environment = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "OMP_NUM_THREADS": "1",
    }
    words = [sys.executable, "-c", TORCHRUN_ON_LOOPBACK, "--nproc-per-node=2", cases.__file__]
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, timeout=1200)
    assert (folder / "1.json").exists(), done.stderr
    tensors = [safetensors.torch.load_file(folder / f"{rank}.safetensors") for rank in (0, 1)]
    said = [json.loads((folder / f"{rank}.json").read_text()) for rank in (0, 1)]
    return SimpleNamespace(folder=folder, tensors=tensors, said=said, **vars(done))


@pytest.mark.parametrize("name", cases.ALIKE)
def test_two_processes_reach_the_weights_scores_and_predictions_of_one(launch, name):
    first, second = (group(tensors, name) for tensors in launch.tensors)
    assert_close(first, second, rtol=0, atol=0)
    assert_close(first, dict(cases.ALIKE[name]()), rtol=1e-4, atol=2e-5)


def test_a_team_resumes_from_the_first_machine_s_folder_bit_for_bit(launch):
    for tensors, said in zip(launch.tensors, launch.said, strict=True):
        assert_close(group(tensors, "resumed"), group(launch.tensors[0], "unbroken"), rtol=0, atol=0)
        assert_close(group(tensors, "pretraining, found done"), group(tensors, "pretraining"), rtol=0, atol=0)
        assert said["steps spared"] == 6


def test_only_the_first_process_writes_and_prints(launch):
    assert list((launch.folder / "machine-1").iterdir()) == []
    assert json.loads(launch.stdout) == json.loads(Path(launch.folder, "machine-0/command/metrics.json").read_text())
    assert launch.stderr.count("gcn, run 1 of 1") == launch.stderr.count("Saved run 1") == 1
    assert launch.stderr.count("save no time") == launch.stderr.count("save little time") == 1


def test_every_process_hears_of_an_error_and_one_reports_it(launch):
    for said in launch.said:
        assert "already exists" in said["exists"]
        assert "Process 1 has other data, options or seed" in said["differs"]
    unsupported, misspelt, missing = (line for line in launch.stderr.splitlines() if line.startswith("Error: "))
    assert "Only train and pretrain" in unsupported and "models exits with 2" in launch.stderr
    assert "wdth" in misspelt
    assert "In process 1" in missing and "edges.csv" in missing
    assert launch.returncode != 0 and 'cases.py", line' not in launch.stderr


@pytest.mark.parametrize(("size", "own_samples"), [(2, False), (3, True), (5, False)])
@pytest.mark.parametrize(("make", "rank", "fanouts"), [(cases.collection, None, None), (cases.graph, 1, (2, 1))])
def test_the_parts_of_a_batch_hold_each_item_and_seed_once_and_are_smaller(make, rank, fanouts, size, own_samples):
    K = make().complex
    loader = Batches(K, rank, np.arange(22), torch.device("cpu"), fanouts=fanouts)

    def epoch(share):
        torch.manual_seed(0)
        return list(loader.shuffled(9, share))

    for whole, *parts in zip(
        epoch(Shard()), *(epoch(Shard(r, size, 2, own_samples)) for r in range(size)), strict=True
    ):
        assert np.mean([part.portion[2:] for part in parts], axis=0) == pytest.approx([1, 1])
        if len(whole.items) < size:
            assert all(part.items.equal(whole.items) and not part.portion.divided for part in parts)
            continue
        assert sorted(torch.cat([part.items for part in parts])) == sorted(whole.items)
        assert max(part.complex.count(0) for part in parts) < whole.complex.count(0)
        if fanouts:
            seeds = np.concatenate([part.complex.ids[part.target_nodes.numpy()] for part in parts])
            assert sorted(seeds) == sorted(whole.complex.ids[whole.target_nodes.numpy()])
