"""Handing items to workers, and again if a worker dies."""

import logging
import pickle
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import FIRST_COMPLETED, Future, wait
from numbers import Integral
from typing import Any, Self
from uuid import uuid4

from cocycle.errors import require
from cocycle.workers.cluster import Cluster
from cocycle.workers.local import Machine, default_jobs
from cocycle.workers.messages import WorkerDied, on_threads, pack

MAX_DEATHS = 3


class Workers:
    """Places to run a function. They start when there is work, and stay until the ``with`` block ends.

    Parameters
    ----------
    jobs
        How many calls run at a time; without a cluster, 1 is this process. None is one for each ``threads`` cores:
        of the cluster, or else of this machine, up to 16.
    cluster
        The address of a Ray cluster, or "auto" for the one that this machine belongs to.
    threads
        Of each call, wherever it runs, so that rounding is the same. None is whatever the place has.
    device
        With "cuda", each worker of a cluster takes a GPU, and on this machine ``jobs=None`` is 1.

    Examples
    --------
    >>> with Workers() as workers:
    ...     dict(workers.run(pow, 2, [3, 4]))
    {3: 8, 4: 16}
    """

    def __init__(
        self, jobs: int | None = 1, cluster: str | None = None, threads: int | None = 1, device: str = "cpu"
    ) -> None:
        for name, count in ("jobs", jobs), ("threads", threads):
            require(count is None or (isinstance(count, Integral) and count >= 1), name, count, "at least 1")
        self._jobs, self._threads, gpu = jobs, threads, device != "cpu"
        self._backend: Machine | Cluster
        if cluster is None:
            self._backend = Machine(jobs or default_jobs(threads, gpu), threads)
        else:
            require(device in ("cpu", "cuda"), "device", device, "cpu or cuda on a cluster, where Ray picks the GPU")
            self._backend = Cluster(cluster, jobs, threads, gpu)
        self._shared, self._pickled, self._key = None, b"", ""  # the last shared value that went to a worker

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._backend.close()
        self._shared, self._pickled, self._key = None, b"", ""

    @property
    def room(self) -> int:
        """How many calls can run at a time."""
        return self._backend.room

    def stays_here(self, count: int | None) -> bool:
        """Whether so many items would run in this process."""
        not_worth_starting = count == 1 and self._jobs is None and not self._key
        return isinstance(self._backend, Machine) and (self.room == 1 or not_worth_starting)

    def run[Shared, Item, Result](
        self,
        function: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Iterable[Item],
        count: int | None = None,
        if_fatal: Callable[[ChildProcessError], Result] | None = None,
    ) -> Iterator[tuple[Item, Result]]:
        """Yield each item once, with ``function(shared, item)``, as they finish.

        A worker keeps its copy of ``shared`` for as long as calls pass the same object. An item is drawn only when
        there is room for it; ``count`` may say how many a generator has at most.
        What the function raises is raised here, and ends the calls under way. So does an item that kills worker after
        worker, unless ``if_fatal`` makes a result of that error.
        """
        if not self.stays_here(len(items) if isinstance(items, Sized) else count):
            yield from self._distribute(function, shared, items, if_fatal)
            return
        for item in items:
            with on_threads(self._threads):
                result = function(shared, item)
            yield item, result

    def _distribute[Item](
        self, function: Callable, shared: Any, items: Iterable[Item], if_fatal: Callable | None
    ) -> Iterator[tuple[Item, Any]]:
        running: dict[Future, tuple[Item, int]] = {}

        def submit(item: Item, deaths: int) -> None:
            if not self._key or shared is not self._shared:
                self._shared, self._pickled, self._key = shared, pack(shared), uuid4().hex
            request = pack((self._key, self._threads, pack((function, item))))
            running[self._backend.submit(request, self._pickled)] = item, deaths

        def next_result() -> tuple[Item, Any]:
            while True:
                call = wait(running, return_when=FIRST_COMPLETED).done.pop()
                item, deaths = running.pop(call)
                try:
                    result, trace = pickle.loads(self._backend.result(call))
                except WorkerDied as death:
                    if deaths + 1 == MAX_DEATHS:
                        error = ChildProcessError(
                            f"{MAX_DEATHS} workers in turn died on the same run; of the last, {death}. "
                            "If memory ran out, lower `jobs=`."
                        )
                        if if_fatal is None:
                            raise error from None
                        return item, if_fatal(error)
                    logging.getLogger("cocycle").warning("A worker died (%s). Its run starts again.", death)
                    submit(item, deaths + 1)
                    continue
                if trace is not None:
                    raise result from RuntimeError(trace)
                return item, result

        try:
            for item in items:
                submit(item, deaths=0)
                while len(running) >= self.room:
                    yield next_result()
            while running:
                yield next_result()
        finally:
            self._backend.cancel(running)
