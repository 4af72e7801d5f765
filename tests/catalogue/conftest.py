import resource
from pathlib import Path

import pytest
import torch


@pytest.fixture(autouse=True)
def _seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


@pytest.fixture
def little_memory():
    """On Linux, taking 2 GiB more than the process holds fails at once. A dense 100,000² matrix needs 10 or more."""
    before, usage = resource.getrlimit(resource.RLIMIT_DATA), Path("/proc/self/statm")
    if usage.exists() and before[0] == resource.RLIM_INFINITY:
        held = int(usage.read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (held + 2**31, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)
