"""The one place that chooses between a primitive's kernel and its definition."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from cocycle.errors import InputError

LARGEST_BLOCK = 16  # kernels unroll their blocks, and larger ones would take minutes to compile

_kernels_enabled = True


@contextmanager
def plain_torch() -> Iterator[None]:
    """Run every primitive through its PyTorch definition, in all threads, within this block."""
    global _kernels_enabled
    before, _kernels_enabled = _kernels_enabled, False
    try:
        yield
    finally:
        _kernels_enabled = before


def kernels_accept(first: Tensor, *others: Tensor | None) -> bool:
    return (
        _kernels_enabled
        and not torch.compiler.is_compiling()
        and not torch._C._are_functorch_transforms_active()
        and first.is_cpu
        and first.dtype in (torch.float32, torch.float64)
        and all(other is None or (other.is_cpu and other.dtype == first.dtype) for other in others)
    )


def as_array(tensor: Tensor | None) -> Any:
    return None if tensor is None else tensor.contiguous().numpy(force=True)


def expect_shape(name: str, tensor: Tensor, *shape: int) -> None:
    if tensor.shape != shape:
        raise InputError(f"{name} has shape {tuple(tensor.shape)}, but must have shape {shape}.")


@dataclass(frozen=True)
class Primitive:
    """A differentiable operation ``(setting, *tensors) -> results``, stated twice.

    ``kernel.forward(setting, *inputs)`` returns the results, followed by any arrays to keep.
    ``kernel.backward(setting, needs, *inputs, *kept, *gradients)`` returns a gradient per input.
    """

    definition: Callable[..., Any]
    kernel: ModuleType
    results: int = 1

    def __call__(self, setting: Any, first: Tensor, *others: Tensor | None, block: int = 1) -> Any:
        if block <= LARGEST_BLOCK and kernels_accept(first, *others):
            return _Kernel.apply(self, setting, first, *others)
        return self.definition(setting, first, *others)


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, primitive: Primitive, setting: Any, *inputs: Tensor | None) -> Any:
        arrays = primitive.kernel.forward(setting, *map(as_array, inputs))
        tensors = {id(array): torch.from_numpy(array) for array in arrays}  # so autograd notices a kept result change
        made = tuple(tensors[id(array)] for array in arrays)
        ctx.primitive, ctx.setting = primitive, setting
        ctx.save_for_backward(*inputs, *made[primitive.results :])
        return made[0] if primitive.results == 1 else made[: primitive.results]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        needs, saved = ctx.needs_input_grad[2:], ctx.saved_tensors
        if torch.is_grad_enabled():  # the gradient will itself be differentiated
            # Fresh views, so that one input made from another is not counted twice.
            inputs: list[Any] = [x if x is None else x.view_as(x) for x in saved[: len(needs)]]
            results = ctx.primitive.definition(ctx.setting, *inputs)
            wanted = [x for x, needed in zip(inputs, needs, strict=True) if needed]
            found = iter(torch.autograd.grad(results, wanted, gradients, create_graph=True))
            return None, None, *(next(found) if needed else None for needed in needs)
        arrays = ctx.primitive.kernel.backward(ctx.setting, needs, *map(as_array, (*saved, *gradients)))
        return None, None, *(torch.from_numpy(a) if n else None for a, n in zip(arrays, needs, strict=True))
