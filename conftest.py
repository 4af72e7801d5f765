"""Fixtures for the tests and for the examples in the docs."""

import gc
import os
import resource
from pathlib import Path
from unittest.mock import patch

import pytest
import torch

from cocycle import plugins


def pytest_collection_finish():
    """Scanning the imported modules and the collected tests for garbage, again and again, took a tenth of the time."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def seeded_scratch_folder(tmp_path, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def plugins_forgotten():
    with patch.dict(plugins._plugins):
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("COCYCLE_DATA"):
        pytest.skip("set COCYCLE_DATA to the folder of public data sets")
    return Path(os.environ["COCYCLE_DATA"]).resolve()


@pytest.fixture
def little_memory():
    """On Linux, taking 2 GiB more than the process holds fails at once. A dense 100,000² matrix needs 10 or more."""
    before, usage = resource.getrlimit(resource.RLIMIT_DATA), Path("/proc/self/statm")
    if usage.exists() and before[0] == resource.RLIM_INFINITY:
        held = int(usage.read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (held + 2**31, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)
