"""The one place that chooses between a primitive's kernels and its definition."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from cocycle.errors import InputError
from cocycle.ops import cuda

LARGEST_BLOCK = 16  # kernels unroll their blocks, and larger ones would take minutes to compile

_kernels_enabled = True
_triton_enabled = os.environ.get("COCYCLE_TRITON") == "1"
_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"  # Triton then runs its kernels on the CPU, slowly


@contextmanager
def plain_torch() -> Iterator[None]:
    """Run every primitive through its PyTorch definition, in all threads, within this block."""
    global _kernels_enabled
    before, _kernels_enabled = _kernels_enabled, False
    try:
        yield
    finally:
        _kernels_enabled = before


@contextmanager
def triton_kernels(enabled: bool = True) -> Iterator[None]:
    """Use the Triton kernels for CUDA tensors, in all threads, within this block.

    ``COCYCLE_TRITON=1`` in the environment does the same for a whole process.
    """
    global _triton_enabled
    before, _triton_enabled = _triton_enabled, enabled
    try:
        yield
    finally:
        _triton_enabled = before


def kernels_accept(first: Tensor, *others: Tensor | None) -> bool:
    """Whether the numba kernels can take these tensors."""
    return first.is_cpu and _plain_floats(first, *others)


def _triton_serves(x: Tensor) -> bool:
    return _triton_enabled and (x.is_cuda or _INTERPRETED)


def _plain_floats(first: Tensor, *others: Tensor | None) -> bool:
    return (
        _kernels_enabled
        and not torch.compiler.is_compiling()
        and not torch._C._are_functorch_transforms_active()
        and first.dtype in (torch.float32, torch.float64)
        and all(other is None or (other.dtype == first.dtype and other.device == first.device) for other in others)
    )


@cache
def _triton_twin(kernel: ModuleType) -> ModuleType | None:
    name = kernel.__name__.rpartition(".")[2]
    if find_spec("triton") is None:
        raise InputError("The Triton kernels are switched on, but Triton is not installed. Run: pip install triton")
    return import_module(f"{cuda.__name__}.{name}") if name in cuda.KERNELS else None


def as_array(tensor: Tensor | None) -> Any:
    return None if tensor is None else tensor.contiguous().numpy(force=True)


def length_as_block(x: Tensor) -> int:
    """For a kernel that unrolls whole rows of x, the size of block that takes as long to compile."""
    return -(-x.shape[-1] // 64)


def expect_shape(name: str, tensor: Tensor, *shape: int) -> None:
    if tensor.shape != shape:
        raise InputError(f"{name} has shape {tuple(tensor.shape)}, but must have shape {shape}.")


@dataclass(frozen=True)
class Primitive:
    """A differentiable operation ``(setting, *tensors) -> results``, stated twice.

    ``kernel.forward(setting, *inputs)`` returns the results, followed by any arrays to keep.
    ``kernel.backward(setting, needs, *inputs, *kept, *gradients)`` returns a gradient per input.
    The kernel is numba's. Its Triton twin, if any, has the same name in `cocycle.ops.cuda`, and takes tensors.
    """

    definition: Callable[..., Any]
    kernel: ModuleType
    results: int = 1

    def __call__(self, setting: Any, first: Tensor, *others: Tensor | None, block: int = 1) -> Any:
        if block <= LARGEST_BLOCK and _plain_floats(first, *others) and (kernel := self._kernel_for(first)):
            return _Kernel.apply(self, kernel, setting, first, *others)
        return self.definition(setting, first, *others)

    def _kernel_for(self, first: Tensor) -> ModuleType | None:
        if not _triton_serves(first):
            return self.kernel if first.is_cpu else None
        twin = None if torch.is_autocast_enabled("cuda") else _triton_twin(self.kernel)
        return twin if twin and (not hasattr(twin, "suits") or twin.suits(first)) else None


def _contiguous(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.contiguous()


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, primitive: Primitive, kernel: ModuleType, setting: Any, *inputs: Tensor | None) -> Any:
        ctx.unwrap, ctx.wrap = (as_array, torch.from_numpy) if kernel is primitive.kernel else (_contiguous,) * 2
        arrays = kernel.forward(setting, *map(ctx.unwrap, inputs))
        tensors = {id(array): ctx.wrap(array) for array in arrays}  # so autograd notices a kept result change
        made = tuple(tensors[id(array)] for array in arrays)
        ctx.primitive, ctx.kernel, ctx.setting = primitive, kernel, setting
        ctx.save_for_backward(*inputs, *made[primitive.results :])
        return made[0] if primitive.results == 1 else made[: primitive.results]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        needs, saved = ctx.needs_input_grad[3:], ctx.saved_tensors
        if torch.is_grad_enabled():  # the gradient will itself be differentiated
            # Fresh views, so that one input made from another is not counted twice.
            inputs: list[Any] = [x if x is None else x.view_as(x) for x in saved[: len(needs)]]
            results = ctx.primitive.definition(ctx.setting, *inputs)
            wanted = [x for x, needed in zip(inputs, needs, strict=True) if needed]
            found = iter(torch.autograd.grad(results, wanted, gradients, create_graph=True))
            return None, None, None, *(next(found) if needed else None for needed in needs)
        arrays = ctx.kernel.backward(ctx.setting, needs, *map(ctx.unwrap, (*saved, *gradients)))
        return None, None, None, *(ctx.wrap(a) if n else None for a, n in zip(arrays, needs, strict=True))
