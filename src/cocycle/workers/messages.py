"""What a worker is asked, and how it answers, wherever it runs.

Messages are pickles that this job's own processes make for each other. None is stored or read from a file.
"""

import hashlib
import pickle
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

_shared: dict[str, Any] = {}  # what a worker keeps between calls: one value, under its key


class WorkerDied(Exception):
    """A worker died, or its machine did."""


def pack(value: Any) -> bytes:
    """Classes and functions of a script or notebook go by value. Read-only arrays stay so, as kernels expect."""
    import cloudpickle

    return cloudpickle.dumps(value, protocol=5)


def answer(request: bytes, fetch_shared: Callable[[], Any]) -> bytes:
    """Carry out a request, in a worker. The reply holds a result and None, or an exception and its traceback."""
    try:
        key, threads, call = pickle.loads(request)
        if key not in _shared:
            _shared.clear()
            _shared[key] = pickle.loads(fetch_shared())
        function, item = pickle.loads(call)
        with on_threads(threads):
            return pack((function(_shared[key], item), None))
    except Exception as error:
        trace = "In a worker:\n" + traceback.format_exc()
        try:
            return pack((pickle.loads(pack(error)), trace))
        except Exception:  # not every exception survives pickling
            return pack((RuntimeError(f"{type(error).__name__}: {error}"), trace))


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


@cache
def release() -> str:
    """The version, and a digest of the source, since installs from git share a version."""
    sources = sorted(path.read_text("utf-8") for path in Path(__file__).parents[1].rglob("*.py"))
    return f"{version('cocycle')} ({hashlib.sha256(''.join(sources).encode()).hexdigest()[:8]})"
