from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from cocycle.ops.cpu import memory

LIKE, LARGE = np.empty(0, np.float32), 2**19


@pytest.fixture(autouse=True)
def idle(monkeypatch):
    monkeypatch.setattr(memory, "_idle", {})
    return memory._idle


@pytest.mark.parametrize("shape", [(3, 5), (LARGE, 3)])
def test_arrays_start_on_a_cache_line(shape):
    array = memory.empty(shape, LIKE)
    assert (array.shape, array.dtype, array.ctypes.data % 64) == (shape, LIKE.dtype, 0)


@pytest.mark.parametrize("view", [lambda x: x[1:].T, lambda x: torch.from_numpy(x.reshape(-1))[3:].detach().numpy()])
def test_memory_is_reused_only_after_its_last_view_is_gone(view):
    array = memory.empty((LARGE, 2), LIKE)
    address, kept = array.ctypes.data, view(array)
    del array
    other = memory.empty((LARGE, 2), LIKE)
    assert not np.may_share_memory(other, kept)
    del kept
    assert memory.empty((LARGE - 9, 2), LIKE).ctypes.data == address


def test_idle_memory_is_bounded_and_makes_way_for_other_sizes(monkeypatch, idle):
    monkeypatch.setattr(memory, "_idle_limit", lambda: 16 * LARGE)
    [memory.empty((LARGE,), LIKE) for _ in range(9)]
    assert len(idle) == 3
    larger = memory.empty((8 * LARGE,), LIKE)
    assert larger.size and not idle


@pytest.mark.parametrize(
    ("machine", "container", "expected"),
    [(6, None, 2), (6, "max", 2), (6, 2**63 - 4096, 2), (64, 3 * 2**30, 1), (64, None, 8)],
)
def test_idle_memory_is_at_most_a_third_of_what_the_process_may_use(monkeypatch, machine, container, expected):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=machine * 2**30))
    monkeypatch.setattr(memory, "CONTAINER_LIMITS", ("missing", "limit"))
    if container is not None:
        Path("limit").write_text(f"{container}\n")
    assert memory._idle_limit.__wrapped__() == expected * 2**30


def test_idle_memory_can_be_given_back(idle):
    memory.empty((LARGE,), LIKE)
    assert len(idle) == 1
    memory.release_memory()
    assert not idle
