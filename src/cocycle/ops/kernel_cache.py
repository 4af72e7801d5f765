"""numba's cache of kernels, made safe to share among processes, and aware of helpers in other files.

Reading takes no lock. A process that finds nothing takes the kernel's lock and looks again, so it waits for another's
compilation and reuses it. A kernel's lock is always taken before its helpers', so they cannot deadlock.

This rests on numba's internals. With ``cache=True`` instead, every ``train`` starts 0.13 s (5%) later, each worker
compiles for itself, and a kernel goes on running the old code of a helper that has changed in another file.
"""

import hashlib
import logging
import pickle
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

_THREADS = "cocycle.ops.threads"  # it writes a prologue into the kernels that it compiles


def keep_on_disk(kernel: Any) -> None:
    """In place of ``cache=True``. With nowhere to write, each process compiles for itself."""
    try:
        kernel._cache = store = _Cache(kernel.py_func, sorted(kernel.targetoptions.items()))
    except RuntimeError:
        return
    load_or_compile = kernel.compile

    def compile(signature: Any) -> Any:
        with global_compiler_lock, store.turn:
            return load_or_compile(signature)

    kernel.compile = compile


@cache
def _digest(name: str) -> str:
    """Of a module, the constants that it has imported, and the modules whose compiled code it may take in."""
    module = sys.modules[name]
    path, found = Path(module.__file__ or ""), vars(module)
    homes = {_home(value) for value in found.values()} - {name}
    helpers = [_digest(home) for home in sorted(homes) if home.partition(".")[0] == name.partition(".")[0]]
    constants = {key: value for key, value in found.items() if key.isupper() and isinstance(value, int | float)}
    return hashlib.sha256(path.read_bytes() + repr((constants, helpers)).encode()).hexdigest()


def _home(value: Any) -> str:
    """Where a compiled function or an intrinsic was defined; of a module that defines some, its own name."""
    if isinstance(value, ModuleType):
        members = vars(value).values() if value.__name__.startswith("cocycle.") else ()
        defines = any(_home(each) == value.__name__ for each in members if not isinstance(each, ModuleType))
        return value.__name__ if defines else ""
    home = getattr(value, "__module__", "")
    return home if home == _THREADS or type(value).__module__.startswith("numba.") else ""


class _Files(IndexDataCacheFile):
    def load(self, key: Any) -> Any:
        with suppress(EOFError, pickle.UnpicklingError):  # cut short by a power failure
            return super().load(key)

    def save(self, key: Any, data: Any) -> None:
        """The index comes last, or it would name a file that still holds an older kernel."""
        names = self._load_index()
        free = (name for name in map(self._data_name, count(1)) if name not in names.values())
        names.setdefault(key, next(free))
        self._save_data(names[key], data)
        self._save_index(names)

    def _load_index(self) -> dict[Any, str]:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return super()._load_index()
        return {}


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any], options: object) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), _digest(function.__module__), repr(options)
        self._cache_file = _Files(self.cache_path, base := self._impl.filename_base, stamp)
        self._lock_path = Path(self.cache_path) / f"{base}.lock"
        self.turn = ExitStack()  # holds the lock from a miss to the end of the compilation

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (found := self._stored(signature, context)) is not None:
            return found
        _explain_the_pause()
        with suppress(OSError, NotImplementedError):
            self.turn.enter_context(self._lock())
        return self._stored(signature, context)

    def _stored(self, signature: Any, context: Any) -> Any:
        """numba would first import all that it can compile, which takes 0.3 s. To run, its runtime is enough."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, kernel: Any) -> None:
        with suppress(OSError, NotImplementedError), self._lock():  # a full disk costs only a later compilation
            super().save_overload(signature, kernel)

    def _lock(self) -> Any:
        """The system releases it when its holder dies."""
        from filelock import FileLock

        return FileLock(self._lock_path, is_singleton=True)


@cache
def _explain_the_pause() -> None:
    logging.getLogger("cocycle").warning("Compiling kernels, once per install; later runs reuse them.")
