"""Every back end against the plain definitions in float64 on the CPU, in values and gradients.

Triton decides on import whether it interprets or compiles, so one test runs this file again in a process of its own.
"""

import os
import subprocess
import sys
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from torch.testing import assert_close

from cocycle import ops
from cocycle.ops import cuda
from tests.ops.cases import CASES, DOUBLE, SINGLE, kernels_behind, placed, value_and_gradients
from tests.ops.steps import MODELS, Step

TOLERANCES = {torch.float64: 1e-9, torch.float32: 5e-4}  # relative to the largest number of a tensor


class Backend(NamedTuple):
    name: str
    device: str
    folder: str | None

    @contextmanager
    def chosen(self):
        before = torch.are_deterministic_algorithms_enabled()
        torch._C._set_deterministic_algorithms(True, warn_only=True)  # fresh memory is NaN, so a missed write shows
        try:
            with ops.triton_kernels(self.folder == "cuda"):
                yield
        finally:
            torch._C._set_deterministic_algorithms(before)

    def kernels(self, name):
        """What must have run for a primitive."""
        return {f"{self.folder}.{name}"} if self.folder == "cpu" or (self.folder and name in cuda.KERNELS) else set()


if INTERPRETING := os.environ.get("TRITON_INTERPRET") == "1":
    BACKENDS = [Backend("interpreted", "cpu", "cuda")]
else:
    BACKENDS = [Backend("numba", "cpu", "cpu")]
    BACKENDS += [Backend("plain", "cuda", None), Backend("triton", "cuda", "cuda")] * torch.cuda.is_available()


@pytest.fixture(params=BACKENDS, ids=lambda backend: backend.name)
def device(request):
    with request.param.chosen():
        yield request.param.device


def assert_agree(found, expected, tolerance):
    for one, right in zip(found, expected, strict=True):
        largest = right.abs().max().item() if right.numel() else 0
        assert_close(one.cpu().double(), right, rtol=0, atol=tolerance * max(largest, 1))


@pytest.mark.parametrize(
    ("backend", "case", "dtype"),
    [
        pytest.param(backend, case, dtype, id=f"{backend.name}-{label}-{dtype}")
        for backend in BACKENDS
        for label, case in CASES.items()
        for dtype in (case.dtypes if backend.device == "cpu" else SINGLE + DOUBLE)
        if backend.name not in case.without
    ],
)
def test_a_primitive_is_its_definition(backend, case, dtype, monkeypatch):
    monkeypatch.setattr("cocycle.ops.cpu.linear._ROOMY", True)
    function, *inputs = case.make()
    inputs = [placed(x, backend.device, dtype) for x in inputs]
    with backend.chosen():
        results, gradients = value_and_gradients(function, inputs)
    with ops.plain_torch():
        expected, right_gradients = value_and_gradients(function, [placed(x, "cpu", torch.float64) for x in inputs])
    assert (kernels_behind(*results), kernels_behind(*expected)) == (backend.kernels(case.kernel), set())
    assert {(x.dtype, x.device.type) for x in results} == {(dtype, backend.device)}
    assert_agree((*results, *gradients), (*expected, *right_gradients), TOLERANCES[dtype])


@pytest.mark.parametrize(
    ("backend", "label"),
    [
        pytest.param(backend, label, id=f"{backend.name}-{label}")
        for backend in BACKENDS
        for label in {"numba": [], "interpreted": ["nsp", "gauge", "unigat"]}.get(backend.name, MODELS)
    ],
)
def test_a_model_agrees_with_the_cpu(backend, label):
    step = Step(label).double().eval()
    with ops.plain_torch():
        expected, right_gradients = step(step.K.to(dtype=torch.float64))
    with backend.chosen():
        output, gradients = step.to(backend.device)(step.K.to(backend.device, torch.float64))
    assert {kernel.split(".")[0] for kernel in kernels_behind(output)} == {backend.folder} - {None}
    assert_agree((output, *gradients), (expected, *right_gradients), 1e-7)


def test_no_kernel_hides_a_nan(device):
    spoiled = torch.eye(3, device=device) > 0
    assert ops.maximum(ops.Pattern([0, 3], [0, 1, 2], 3), torch.where(spoiled, torch.nan, 1.0)).isnan().all()
    x = torch.eye(3, 5, device=device).repeat(3, 1, 1)
    x[range(3), range(3), 4] = torch.nan
    assert ops.orthonormalize(x).isnan().flatten(1).any(1).all()


def test_nearly_dependent_rows_are_orthonormal_in_float32(device):
    n = 1 if INTERPRETING else 200
    Q = ops.orthonormalize((torch.randn(n, 1, 128) + 3e-4 * torch.randn(n, 16, 128)).to(device)).cpu()
    assert_close(Q @ Q.mT, torch.eye(16).expand(n, 16, 16), atol=2e-6, rtol=0)
    assert (Q[:, 0, 0] != 1).all()


def test_elu_is_accurate_over_the_whole_float32_range(device):
    special = torch.tensor([0, torch.nan, torch.inf, -torch.inf])
    drive = torch.cat([-torch.logspace(-30, 30, 5000 if INTERPRETING else 50_000), special]).view(-1, 1, 1)
    found = ops.elu_step(drive.to(device), -1, torch.zeros_like(drive, device=device)).cpu()
    rtol = 3e-7 if device == "cpu" else 1e-6  # a GPU's exponential and division are good to 2 units in the last place
    assert_close(found, torch.nn.functional.elu(drive.double()).float(), rtol=rtol, atol=0, equal_nan=True)


@pytest.mark.skipif(INTERPRETING or not find_spec("triton"), reason="needs Triton, and must not start itself")
def test_the_triton_kernels_conform_in_the_interpreter():
    assert {case.kernel for case in CASES.values() if "interpreted" not in case.without} >= cuda.KERNELS
    command = sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", __file__
    environment = os.environ | {"TRITON_INTERPRET": "1", "PYTEST_ADDOPTS": ""}
    done = subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
