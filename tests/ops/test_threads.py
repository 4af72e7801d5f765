import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from cocycle import ops
from cocycle.ops.threads import per_thread, thread_count, threaded


@threaded
def note(thread, pair, failing, notes):
    if thread[0] == failing:
        raise ValueError("from a thread")
    numbers, factor = pair
    notes[thread[0], 0] += thread[1] + factor * numbers[thread[0]]


@pytest.fixture(params=[1, 2])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield thread_count()
    torch.set_num_threads(before)


def test_each_thread_runs_once_with_all_the_arguments(threads):
    numbers = np.array([3.0, 5.0])
    note((numbers, 10.0), -1, notes := per_thread(numbers, 1))
    assert notes[:, 0].tolist() == [threads + 30, threads + 50][:threads]


def test_an_error_in_the_last_thread_reaches_the_caller(threads):
    with pytest.raises(ValueError, match="from a thread"):
        note((np.ones(2), 1.0), threads - 1, per_thread(np.ones(1), 1))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_kernels_run_in_a_forked_data_loader(threads):
    def summed(_):
        return ops.product(ops.Pattern([0, 2], [0, 1], 2), torch.ones(2), torch.tensor([[2.0], [3.0]]))

    summed(None)
    loader = torch.utils.data.DataLoader([0], num_workers=1, collate_fn=summed, multiprocessing_context="fork")
    assert [made.item() for made in loader] == [5]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_kernels_run_in_a_forked_process(threads):
    def work():
        x = torch.ones(2, 2**16, requires_grad=True)  # enough for PyTorch to use its threads too
        ops.product(ops.Pattern([0, 2], [0, 1], 2), torch.tensor([2.0, 3.0]), x).sum().backward()
        assert x.grad.mean(1).tolist() == [2, 3]

    work()
    (child := multiprocessing.get_context("fork").Process(target=work)).start()
    child.join(60)
    child.kill()
    assert (child.exitcode, thread_count()) == (0, threads)


CALLERS = """
from concurrent.futures import ThreadPoolExecutor
import torch
from cocycle import ops

torch.set_num_threads(2)
pattern, x = ops.Pattern(range(20_001), range(20_000), 20_000), torch.rand(20_000, 32)

def scales(factor):
    return torch.equal(ops.product(pattern, torch.full((20_000,), float(factor)), x), factor * x)

with ThreadPoolExecutor(3) as callers:
    assert all(callers.map(scales, range(100)))
"""


@pytest.mark.parametrize("layer", ["default", "workqueue"])
def test_python_threads_may_call_kernels_at_once(layer):
    environment = os.environ | {"NUMBA_THREADING_LAYER": layer, "NUMBA_NUM_THREADS": "2"}
    done = subprocess.run([sys.executable, "-c", CALLERS], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


AS_ON_MACOS = """
import sys, types, numba, torch
from cocycle import ops

ops.threads.sys = types.SimpleNamespace(platform="darwin")
assert ops.product(ops.Pattern([0, 2], [0, 1], 2), torch.ones(2), torch.tensor([[2.0], [3.0]])).item() == 5
assert numba.threading_layer() != "omp" and "numba.np.ufunc.omppool" not in sys.modules
"""


def test_numba_loads_no_openmp_on_macos():
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_THREADING_LAYER")}
    done = subprocess.run([sys.executable, "-c", AS_ON_MACOS], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
