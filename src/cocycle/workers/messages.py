"""What a worker is asked, and how it answers, wherever it runs.

Messages are pickles that this job's own processes make for each other. None is stored or read from a file.
"""

import hashlib
import pickle
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any


class Lost(Exception):
    """A worker died, or its machine did."""


def pack(value: Any) -> bytes:
    """Classes and functions of a script or notebook go by value. Read-only arrays stay so, as kernels expect."""
    from joblib.externals.loky.backend.reduction import dumps

    return bytes(dumps(value, protocol=5))


def answer(held: dict[str, Any], request: bytes, shared: bytes | None) -> bytes:
    """Carry out a request. ``held`` is what the worker keeps between them."""
    try:
        if shared is not None:
            held.clear()
            held["shared"] = pickle.loads(shared)
        function, item, threads = pickle.loads(request)
        with on_threads(threads):
            return pack((function(held.get("shared"), item), None))
    except Exception as error:
        trace = "In a worker:\n" + traceback.format_exc()
        try:
            return pack((pickle.loads(pack(error)), trace))
        except Exception:  # not every exception survives the journey
            return pack((RuntimeError(f"{type(error).__name__}: {error}"), trace))


def result(reply: bytes) -> Any:
    """Return what the worker's function returned, or raise what it raised."""
    value, trace = pickle.loads(reply)
    if trace is not None:
        raise value from RuntimeError(trace)
    return value


@contextmanager
def on_threads(threads: int | None) -> Iterator[None]:
    """Rounding depends on the number of threads: PyTorch's, which the kernels follow, and NumPy's and SciPy's."""
    if threads is None:
        yield
        return
    import scipy.linalg  # noqa: F401  # only a library that is loaded can be limited
    import torch
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    before = torch.get_num_threads()
    try:
        with threadpool_limits(threads):
            torch.set_num_threads(threads)
            yield
    finally:
        torch.set_num_threads(before)


def release(*_: Any) -> str:
    """The version, and a digest of the source, since installs from git share a version."""
    sources = sorted(path.read_text("utf-8") for path in Path(__file__).parents[1].rglob("*.py"))
    return f"{version('cocycle')} ({hashlib.sha256(''.join(sources).encode()).hexdigest()[:8]})"


def request(function: Callable[[Any, Any], Any], item: Any = None, threads: int | None = None) -> bytes:
    return pack((function, item, threads))
