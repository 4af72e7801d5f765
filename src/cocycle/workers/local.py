"""Workers as processes of this machine.

loky starts them without importing the caller's script. Its executor, even with one process, waits for ever if that
process dies while it sends a result. A pipe that only the worker holds reports the death instead.
"""

import os
import signal
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe, current_process
from multiprocessing.connection import Connection
from threading import Thread

from cocycle.workers.messages import WorkerDied, answer

MAX_DEFAULT_JOBS = 16  # each process holds PyTorch and a copy of the data
SEND_SHARED = b""  # a worker's reply when it does not hold the shared value yet


def cores() -> int:
    from loky import cpu_count  # heeds the affinity and the control group

    return cpu_count()


def default_jobs(threads: int | None, gpu: bool) -> int:
    if threads is None or gpu or current_process().daemon:  # a daemon may have no children
        return 1
    return max(1, min(cores() // threads, MAX_DEFAULT_JOBS))


class Worker:
    def __init__(self, threads: int) -> None:
        from loky.backend import get_context

        self._pipe, pipe = Pipe()
        self._lifeline, lifeline = Pipe()
        env = {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", str(threads))}
        self.process = get_context("loky").Process(target=_serve, args=(pipe, lifeline), daemon=True, env=env)
        with pipe, lifeline:
            self.process.start()

    def call(self, request: bytes, shared: bytes) -> bytes:
        try:
            self._pipe.send_bytes(request)
            while (reply := self._pipe.recv_bytes()) == SEND_SHARED:
                self._pipe.send_bytes(shared)
            return reply
        except (EOFError, OSError) as error:
            self.process.join()
            raise WorkerDied(f"its exit status was {self.process.exitcode}") from error

    def stop(self) -> None:
        self.process.terminate()
        self._lifeline.close()
        self.process.join()


class Machine:
    def __init__(self, jobs: int, threads: int | None) -> None:
        self.room, self._threads = jobs, threads
        self._executor = ThreadPoolExecutor(jobs)  # its threads only wait for the processes
        self._last_call: dict[Worker, Future[bytes]] = {}

    def submit(self, request: bytes, shared: bytes) -> Future[bytes]:
        idle = (worker for worker, call in self._last_call.items() if call.done() and worker.process.is_alive())
        worker = next(idle, None) or Worker(self._threads or max(1, cores() // self.room))
        self._last_call[worker] = self._executor.submit(worker.call, request, shared)
        return self._last_call[worker]

    def result(self, call: Future[bytes]) -> bytes:
        return call.result()

    def cancel(self, calls: Collection[Future[bytes]]) -> None:
        for worker in [worker for worker, call in self._last_call.items() if call in calls]:
            worker.stop()
            del self._last_call[worker]

    def close(self) -> None:
        self.cancel(set(self._last_call.values()))


def _serve(driver: Connection, lifeline: Connection) -> None:
    def exit_with_driver() -> None:
        lifeline.poll(None)  # it closes however the driver ends
        os._exit(0)

    def fetch_shared() -> bytes:
        driver.send_bytes(SEND_SHARED)
        return driver.recv_bytes()

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the driver's to handle
    Thread(target=exit_with_driver, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            driver.send_bytes(answer(driver.recv_bytes(), fetch_shared))
