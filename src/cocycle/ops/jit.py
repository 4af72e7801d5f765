"""How loops are compiled: once per install, and on as many threads as PyTorch uses."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numba
import torch
from numba import prange

from cocycle.ops.kernel_cache import keep_on_disk

__all__ = ["compiled", "inlined", "prange", "threaded", "untraced"]

F = TypeVar("F", bound=Callable[..., Any])


def _kernel(function: Callable[..., Any], **options: bool) -> Callable[..., Any]:
    kernel = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if not numba.config.DISABLE_JIT:
        keep_on_disk(kernel)
    return kernel


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial loop. Unlike a threaded one, it is safe in a forked data loader."""
    return _kernel(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper into its callers' loops, where a call would stop vectorisation."""
    return _kernel(function, forceinline=True)


def untraced(function: F) -> F:
    """Keep `torch.compile` out of bookkeeping in NumPy. Unlike its own decorator, this imports nothing."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return (torch.compiler.disable(function) if torch.compiler.is_compiling() else function)(*arguments)

    return cast(F, call)


def threaded(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop over ``prange(threads)``. Callers leave out that first argument."""
    loop = _kernel(function, parallel=True)

    @wraps(function)
    def launch(*arguments: Any) -> Any:
        wanted = torch.get_num_threads()
        threads = min(wanted, numba.config.NUMBA_NUM_THREADS)
        numba.set_num_threads(threads)
        # Starting numba's pool resets the OpenMP setting that it shares with PyTorch.
        if torch.get_num_threads() != wanted:
            torch.set_num_threads(wanted)
        return loop(threads, *arguments)

    return launch
