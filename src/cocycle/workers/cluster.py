"""Workers as actors on a Ray cluster."""

import logging
import os
import socket
from collections.abc import Collection
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from cocycle.errors import InputError
from cocycle.workers.messages import Lost, release, request, result

PATIENCE = 5  # seconds for the head to answer


class Actor:
    def __init__(self, handle: Any, expected: str) -> None:
        self._handle, self._expected = handle, expected
        self.reply: Any = None

    def greet(self) -> None:
        self.send(request(release), None)

    def greeted(self) -> None:
        try:
            found = result(self.receive())
        except ImportError as error:
            found = f"none that works ({str(error).strip().splitlines()[-1]})"
        if found != self._expected:
            raise InputError(
                f"This is cocycle {self._expected}, but a machine of the cluster has {found}. Install the same on all."
            )

    def send(self, request: bytes, shared: bytes | None) -> None:
        self.reply = self._handle.answer.remote(request, shared)

    def receive(self) -> bytes:
        import ray
        from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError

        try:
            return ray.get(self.reply)
        except (RayActorError, ObjectLostError, OutOfMemoryError) as error:
            raise Lost(f"Ray reports {type(error).__name__}") from error

    def stop(self) -> None:
        import ray

        ray.kill(self._handle)


class Cluster:
    """Checks the address at once, and joins the cluster when it is first needed."""

    def __init__(self, address: str, jobs: int | None, threads: int | None, gpu: bool) -> None:
        if find_spec("ray") is None:
            raise InputError("--cluster needs Ray: pip install ray. On one machine, --jobs does not.")
        if address != "auto":
            _require_answer(address)
        self._address, self._jobs = address, jobs
        self._needs = {"CPU": threads or 1} | ({"GPU": 1} if gpu else {})
        self._actors: Any = None
        self._joined = False

    def room(self) -> int:
        """Asked anew each time, since machines come and go."""
        import ray

        first = self._actors is None
        if first:
            self._join()
        machines = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        room = sum(min(int(has.get(name, 0) // count) for name, count in self._needs.items()) for has in machines)
        if first and not room:
            needs = " and ".join(f"{count} {name}" for name, count in self._needs.items())
            raise InputError(
                f"A run needs {needs}, and no machine of the cluster at {self._address} has that. "
                "Add one, or change --threads or --device."
            )
        return max(1, min(room, self._jobs or room))

    def start(self) -> Actor:
        return Actor(self._actors.remote(), self._release)

    def first_to_reply(self, workers: Collection[Actor]) -> Actor:
        import ray

        replies = {worker.reply: worker for worker in workers}
        return replies[ray.wait(list(replies))[0][0]]

    def close(self) -> None:
        if self._joined:
            import ray

            ray.shutdown()
        self._actors, self._joined = None, False

    def _join(self) -> None:
        import ray

        if not ray.is_initialized():
            os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
            try:
                ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, RuntimeError, ValueError, ImportError, ray.exceptions.RayError) as error:
                raise InputError(
                    f"Could not join the Ray cluster at {self._address} ({str(error).strip()}). Run this on one of "
                    "its machines, with the same versions of Python and Ray."
                ) from error
            self._joined = True
        elif self._address != "auto":
            raise InputError("This process has joined a Ray cluster already. To use that one, pass cluster='auto'.")

        class Worker:
            """Defined here, it travels by value, and so can tell of a machine that lacks cocycle."""

            def __init__(self) -> None:
                self.held: dict[str, Any] = {}

            def answer(self, request: bytes, shared: bytes | None) -> bytes:
                from cocycle.workers.messages import answer

                return answer(self.held, request, shared)

        self._release = release()
        self._actors = ray.remote(num_cpus=self._needs["CPU"], num_gpus=self._needs.get("GPU", 0))(Worker)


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
        with socket.create_connection((parts.hostname, parts.port), PATIENCE) as head:
            head.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            if head.recv(1) >= b" ":  # text, as from the dashboard's port
                raise ConnectionError("another kind of server does")
    except OSError as error:
        raise InputError(
            f"No Ray cluster answers at {address} ({error.strerror or error}). Start one with `ray start --head`, "
            "and give the address that it prints."
        ) from error
