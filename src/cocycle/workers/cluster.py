"""Calls as tasks on a Ray cluster."""

import logging
import os
import socket
from collections.abc import Callable, Collection
from concurrent.futures import Future
from functools import partial
from importlib.util import find_spec
from pickle import PickleBuffer
from typing import Any
from urllib.parse import urlsplit

from cocycle.errors import InputError
from cocycle.workers.messages import WorkerDied, release

TIMEOUT = 5  # seconds for the head to answer


class Cluster:
    """Checks the address at once, and joins the cluster when it is first needed."""

    def __init__(self, address: str, jobs: int | None, threads: int | None, gpu: bool) -> None:
        if find_spec("ray") is None:
            raise InputError("`cluster=` needs Ray: pip install ray. On one machine, `jobs=` does not.")
        if address != "auto":
            _require_answer(address)
        self._address, self._jobs = address, jobs
        self._needs = {"CPU": threads or 1} | ({"GPU": 1} if gpu else {})
        self._cancellers: dict[Future, Callable[[], None]] = {}
        self._remote: Any = None
        self._shared, self._stored, self._connected = b"", None, False

    @property
    def room(self) -> int:
        """Asked anew each time, since machines come and go."""
        self._join()
        slots = self._slots()
        return max(1, min(slots, self._jobs or slots))

    def submit(self, request: bytes, shared: bytes) -> Future:
        import ray

        self._join()
        if shared is not self._shared:  # Ray maps a buffer into memory, where it would copy bytes for each task
            self._shared, self._stored = shared, ray.put(PickleBuffer(shared))
        task = self._remote.remote(release(), request, self._stored)
        call = task.future()
        self._cancellers[call] = partial(ray.cancel, task, force=True)
        return call

    def result(self, call: Future) -> bytes:
        from ray.exceptions import RayError

        del self._cancellers[call]
        try:
            found, reply = call.result()
        except RayError as error:  # the function's own errors are in the reply
            raise WorkerDied(f"Ray reports {type(error).__name__}") from error
        if found != release():
            raise InputError(
                f"This is cocycle {release()}, but a machine of the cluster has {found}. Install the same on all."
            )
        return reply

    def cancel(self, calls: Collection[Future]) -> None:
        for call in self._cancellers.keys() & calls:
            self._cancellers.pop(call)()

    def close(self) -> None:
        self.cancel(self._cancellers)
        if self._connected:
            import ray

            ray.shutdown()
        self._remote, self._shared, self._stored, self._connected = None, b"", None, False

    def _slots(self) -> int:
        import ray

        machines = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        return sum(min(int(has.get(name, 0) // count) for name, count in self._needs.items()) for has in machines)

    def _join(self) -> None:
        import ray

        if self._remote is not None:
            return
        if not ray.is_initialized():
            os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
            try:
                ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, RuntimeError, ValueError, ImportError, ray.exceptions.RayError) as error:
                raise InputError(
                    f"Could not join the Ray cluster at {self._address} ({str(error).strip()}). Run this on one of "
                    "its machines, with the same versions of Python and Ray."
                ) from error
            self._connected = True
        elif self._address != "auto":
            raise InputError('This process has joined a Ray cluster already. To use that one, pass `cluster="auto"`.')
        if not self._slots():
            needs = " and ".join(f"{count} {name}" for name, count in self._needs.items())
            raise InputError(
                f"A run needs {needs}, and no machine of the cluster at {self._address} has that. "
                "Add one, or change `threads=` or `device=`."
            )

        def run(expected: str, request: bytes, shared: Any) -> tuple[str, bytes]:
            """Defined here, it travels by value, and so can report a machine that lacks cocycle."""
            try:
                from cocycle.workers.messages import answer, release

                found = release()
            except ImportError as error:
                found = f"none that works ({error})"
            return found, answer(request, lambda: shared) if found == expected else b""

        self._remote = ray.remote(num_cpus=self._needs["CPU"], num_gpus=self._needs.get("GPU", 0), max_retries=0)(run)


def _require_answer(address: str) -> None:
    """Ray itself would try for minutes. Its head speaks HTTP/2, and so answers that protocol's greeting."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port and parts.scheme in ("", "ray")):
            raise ValueError(address)
    except ValueError as error:
        raise InputError(
            f"The cluster is {address!r}, but must be HOST:PORT, as `ray start --head` prints it, or auto."
        ) from error
    try:
        with socket.create_connection((parts.hostname, parts.port), TIMEOUT) as head:
            head.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            if head.recv(1) >= b" ":  # text, as from the dashboard's port
                raise ConnectionError("another kind of server does")
    except OSError as error:
        raise InputError(
            f"No Ray cluster answers at {address} ({error.strerror or error}). Start one with `ray start --head`, "
            "and give the address that it prints."
        ) from error
