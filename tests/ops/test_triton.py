"""When the Triton kernels are chosen, and that they compile for a GPU."""

import os
import re
import subprocess
import sys
from importlib import import_module
from pkgutil import iter_modules
from types import SimpleNamespace

import pytest
import torch

from cocycle import ops
from cocycle.errors import InputError
from cocycle.ops import cuda, dispatch
from cocycle.ops.primitives import _cayley, _product
from tests.ops.cases import CASES
from tests.ops.steps import Step
from tests.ops.test_devices import DEVICE, watched

triton = pytest.importorskip("triton")

ON_A_GPU = SimpleNamespace(is_cuda=True, is_cpu=False)
EACH_KERNEL_ONCE = (
    "product-small-(3,3)-22",
    "pair_sum-rectangle-40",
    "softmax-rectangle-1-300",
    "laplacian-small-(5,5)-True",
    "whiten-small-(3,3)-0-True",
    "elu_step-gain",
    "orthonormalize-150-16-128",
)


def test_cuda_gets_the_definitions_until_the_switch_is_on(monkeypatch):
    monkeypatch.setattr(dispatch, "_triton_enabled", False)
    with ops.triton_kernels():
        assert _product._kernel_for(ON_A_GPU).__name__ == "cocycle.ops.cuda.product"
        assert _product._kernel_for(torch.ones(1)).__name__ == "cocycle.ops.cpu.product"
        assert _cayley._kernel_for(ON_A_GPU) is None
    assert _product._kernel_for(ON_A_GPU) is None


def test_the_environment_switches_them_on_and_nothing_imports_triton_before_they_run():
    code = "import sys, cocycle.ops.dispatch as d; print(d._triton_enabled, 'triton' in sys.modules)"
    found = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"COCYCLE_TRITON": "1"}, text=True)
    assert found.split() == ["True", "False"]


def test_a_missing_triton_is_explained(monkeypatch):
    monkeypatch.setattr(dispatch, "find_spec", lambda _: None)
    dispatch._triton_twin.cache_clear()
    with ops.triton_kernels(), pytest.raises(InputError, match="pip install triton"):
        _product._kernel_for(ON_A_GPU)


def test_frames_too_large_for_the_registers_use_the_definition(monkeypatch):
    monkeypatch.setattr(dispatch, "_INTERPRETED", True)
    with ops.triton_kernels():
        assert "Kernel" not in ops.orthonormalize(torch.randn(1, 65, 129, requires_grad=True)).grad_fn.name()


@pytest.mark.parametrize("label", ["nsp:maps=general,stalk=2", "gauge", "cwn", "unigat"])
def test_the_code_round_the_kernels_never_waits(label, monkeypatch):
    launched = []
    monkeypatch.setattr(dispatch, "_triton_serves", lambda x: x.is_meta)
    monkeypatch.setattr(triton.JITFunction, "run", lambda _, *arguments, **__: launched.extend(arguments))
    step = Step(label, dropout=0.1).to(DEVICE)
    with watched() as traffic:
        step(step.K.to(DEVICE))
    assert traffic.waits == []
    assert {(x.device, x.is_contiguous()) for x in launched if isinstance(x, torch.Tensor)} == {(DEVICE, True)}


def test_every_kernel_compiles_to_a_cubin_with_no_atomics_and_no_reduced_precision(monkeypatch, tmp_path):
    from tests.ops.cubins import compiled  # it imports Triton

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    binaries = compiled([CASES[label] for label in EACH_KERNEL_ONCE], torch.float32)
    modules = [import_module(f"{cuda.__name__}.{module.name}") for module in iter_modules(cuda.__path__)]
    functions = [f for module in modules for f in vars(module).values() if isinstance(f, triton.JITFunction)]
    assert set(binaries.values()) == {f for f in functions if f.arg_names[0] == "count"}
    for binary in binaries:
        assert binary.asm["cubin"].startswith(b"\x7fELF")
        assert not re.search(r"\b(atom|red|mma|wgmma)\.", binary.asm["ptx"])
