"""How loops are compiled: once per install."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import numba
import torch

from cocycle.ops.kernel_cache import keep_on_disk

__all__ = ["compiled", "inlined", "polynomial", "untraced"]


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a serial loop, with numba's options."""
    kernel = numba.njit(**{"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True} | options)(function)
    if not numba.config.DISABLE_JIT:
        keep_on_disk(kernel)
    return kernel


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper into its callers' loops, where a call would stop vectorisation."""
    return compiled(function, forceinline=True)


def polynomial(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same, where a product and a sum may be one instruction, and round once."""
    return compiled(function, forceinline=True, fastmath={"contract"})


def untraced[F: Callable[..., Any]](function: F) -> F:
    """Keep `torch.compile` out of bookkeeping in NumPy. Unlike its own decorator, this imports nothing."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return (torch.compiler.disable(function) if torch.compiler.is_compiling() else function)(*arguments)

    return cast(F, call)
