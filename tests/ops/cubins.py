"""Compiling the Triton kernels for a GPU that need not be there. The interpreter accepts more than the compiler."""

from types import SimpleNamespace
from unittest.mock import patch

import triton
from triton.backends.compiler import GPUTarget

from cocycle import ops
from tests.ops.cases import placed, value_and_gradients

HOPPER = SimpleNamespace(
    get_current_device=lambda: "absent",
    get_current_stream=lambda _: 0,
    get_current_target=lambda: GPUTarget("cuda", 90, 32),
)


def compiled(cases, dtype):
    """The binaries that some cases would launch, forward and backward, each with its function."""
    found, run = {}, triton.JITFunction.run

    def compile_only(function, *arguments, warmup, **options):
        found[run(function, *arguments, warmup=True, **options)] = function

    with (
        patch.object(triton.runtime.driver, "_active", HOPPER),
        patch.object(triton.JITFunction, "run", compile_only),
        patch("cocycle.ops.dispatch._INTERPRETED", True),  # so that tensors on the CPU reach the kernels
        ops.triton_kernels(),
    ):
        for case in cases:
            function, *inputs = case.make()
            value_and_gradients(function, [placed(x, "cpu", dtype) for x in inputs])
    return found
