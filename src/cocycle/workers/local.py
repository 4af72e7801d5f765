"""Workers as processes of this machine.

loky starts them without importing the caller's script. Its executors are of no use here: one death breaks them all,
and they replace a worker whose memory grows, along with all that it had cached.
"""

import os
import signal
from collections.abc import Collection
from contextlib import suppress
from multiprocessing import Pipe, current_process
from multiprocessing.connection import Connection, wait
from queue import SimpleQueue
from threading import Thread
from typing import Any

from cocycle.workers.messages import Lost, answer

MOST_UNASKED = 16  # each process holds PyTorch and a copy of the data


def cores() -> int:
    """Those that this process may use, by its affinity and its control group."""
    from joblib import cpu_count

    return cpu_count()


def usual_jobs(threads: int | None, gpu: bool) -> int:
    if threads is None or gpu or current_process().daemon:  # a daemon may have no children
        return 1
    return max(1, min(cores() // threads, MOST_UNASKED))


class Process:
    def __init__(self, threads: int) -> None:
        from joblib.externals.loky.backend import get_context

        self._pipe, theirs = Pipe()
        limit = {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", str(threads))}
        self._process = get_context("loky").Process(target=_serve, args=(theirs,), daemon=True, env=limit)
        with theirs:
            self._process.start()

    def greet(self) -> None:
        self.send(b"", None)

    def greeted(self) -> None:
        self.receive()

    def send(self, request: bytes, shared: bytes | None) -> None:
        with suppress(OSError):  # if it has died, `receive` says so
            self._pipe.send((request, shared))

    def receive(self) -> bytes:
        try:
            return self._pipe.recv_bytes()
        except (EOFError, OSError) as error:
            self._process.join()
            raise Lost(f"its exit status was {self._process.exitcode}") from error

    def stop(self) -> None:
        self._process.terminate()
        self._pipe.close()
        self._process.join()


class Machine:
    def __init__(self, jobs: int, threads: int | None) -> None:
        self._jobs, self._threads = jobs, threads

    def room(self) -> int:
        return self._jobs

    def start(self) -> Process:
        return Process(self._threads or max(1, cores() // self._jobs))

    def first_to_reply(self, workers: Collection[Process]) -> Process:
        pipes: dict[Any, Process] = {worker._pipe: worker for worker in workers}
        return pipes[wait(list(pipes))[0]]

    def close(self) -> None:
        pass


def _serve(driver: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the driver's to handle
    inbox: SimpleQueue[tuple[bytes, bytes | None]] = SimpleQueue()

    def listen() -> None:
        """The pipe closes however the driver ends, and this notices even in the middle of a run."""
        try:
            while True:
                inbox.put(driver.recv())
        finally:
            os._exit(0)

    Thread(target=listen, daemon=True).start()
    held: dict[str, Any] = {}
    while True:
        request, shared = inbox.get()
        with suppress(OSError):
            driver.send_bytes(request and answer(held, request, shared))
