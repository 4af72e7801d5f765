"""How loops are compiled: once per install, and on as many threads as PyTorch uses."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numba
import torch
from numba import prange
from numba.core import event

__all__ = ["compiled", "inlined", "prange", "threaded", "untraced"]

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy"}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial loop. Unlike a threaded one, it is safe in a forked data loader."""
    return numba.njit(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper into its callers' loops, where a call would stop vectorisation."""
    return numba.njit(forceinline=True, **_OPTIONS)(function)


def untraced(function: F) -> F:
    """Keep `torch.compile` out of bookkeeping in NumPy. Unlike its own decorator, this imports nothing."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return (torch.compiler.disable(function) if torch.compiler.is_compiling() else function)(*arguments)

    return cast(F, call)


def threaded(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop over ``prange(threads)``. Callers leave out that first argument."""
    loop = numba.njit(parallel=True, **_OPTIONS)(function)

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


class _Notice(event.Listener):
    """Explains the first pause. Loading from the cache raises no event."""

    given = False

    def on_start(self, compilation: Any) -> None:
        if not self.given and compilation.data["dispatcher"].py_func.__module__.startswith("cocycle."):
            self.given = True
            logging.getLogger("cocycle").warning("Compiling kernels, once per install; later runs reuse them.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Notice())
