"""Dealing items out to workers, and again if one is lost."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Any, Generic, Self, TypeVar

from cocycle.errors import require
from cocycle.workers.cluster import Cluster
from cocycle.workers.local import Machine, usual_jobs
from cocycle.workers.messages import Lost, on_threads, pack, request, result

ATTEMPTS = 3

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class _Task(Generic[Item]):
    item: Item
    losses: int = 0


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
        self._threads, self._chosen, gpu = threads, jobs is not None, device != "cpu"
        self._place: Any
        if cluster is None:
            self._place = Machine(jobs or usual_jobs(threads, gpu), threads)
        else:
            require(device in ("cpu", "cuda"), "device", device, "cpu or cuda on a cluster, where Ray picks the GPU")
            self._place = Cluster(cluster, jobs, threads, gpu)
        self._idle: list[Any] = []
        self._greeted: list[Any] = []  # and yet to answer; one that never does holds up no item
        self._shared: Any = None
        self._informed: set[Any] = set()  # those that hold it

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop([*self._idle, *self._greeted, *self._informed])
        self._idle, self._greeted, self._shared = [], [], None
        self._place.close()

    @property
    def room(self) -> int:
        """How many calls can run at a time."""
        return self._place.room()

    def stays_here(self, count: int | None) -> bool:
        """Whether so many items would run in this process."""
        alone = count == 1 and not (self._chosen or self._idle)
        return isinstance(self._place, Machine) and (self.room == 1 or alone)

    def run(
        self,
        function: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Iterable[Item],
        count: int | None = None,
    ) -> Iterator[tuple[Item, Result]]:
        """Yield each item once, with ``function(shared, item)``, as they finish.

        A worker keeps its copy of ``shared`` for as long as calls pass the same object. An item is drawn only when
        there is room for it; ``count`` may say how many a generator has at most.
        What the function raises is raised here, and ends the calls under way.
        """
        if not self.stays_here(len(items) if isinstance(items, Sized) else count):
            yield from self._deal(function, shared, iter(items))
            return
        for item in items:
            with on_threads(self._threads):
                found = function(shared, item)
            yield item, found

    def _deal(
        self, function: Callable[..., Result], shared: Any, items: Iterator[Item]
    ) -> Iterator[tuple[Item, Result]]:
        if shared is not self._shared:
            self._shared, self._informed = shared, set()
        waiting = deque(map(_Task, islice(items, 1)))
        busy: dict[Any, _Task[Item]] = {}
        false_starts = 0
        try:
            while waiting or busy:
                room = self.room
                waiting.extend(map(_Task, islice(items, max(0, room - len(waiting) - len(busy)))))
                while waiting and self._idle:
                    worker, task = self._idle.pop(), waiting.popleft()
                    busy[worker], news = task, None if worker in self._informed else pack(shared)
                    self._informed.add(worker)
                    worker.send(request(function, task.item, self._threads), news)
                self._greet([self._place.start() for _ in range(len(waiting) - len(self._greeted))])
                worker = self._place.first_to_reply([*busy, *self._greeted])
                try:
                    if worker not in busy:
                        worker.greeted()
                        self._greeted.remove(worker)
                        self._idle.append(worker)
                        false_starts = 0
                        continue
                    reply = worker.receive()
                except Lost as loss:
                    self._replace(worker)
                    if worker in busy:
                        waiting.appendleft(_again(busy.pop(worker), loss))
                    elif (false_starts := false_starts + 1) >= ATTEMPTS * room:
                        raise ChildProcessError(f"Workers die as they start; of the last, {loss}.") from None
                    continue
                self._idle.append(worker)
                yield busy.pop(worker).item, result(reply)
                waiting.extend(map(_Task, islice(items, int(not waiting and not busy))))
        finally:
            self._stop([worker for worker in busy if worker in self._informed])

    def _greet(self, workers: list[Any]) -> None:
        self._greeted += workers
        for worker in workers:
            worker.greet()

    def _replace(self, lost: Any) -> None:
        """Idle workers may have gone with it, so they must answer before they get an item."""
        self._stop([lost])
        self._greeted = [worker for worker in self._greeted if worker is not lost]
        self._greet(self._idle)
        self._idle = []

    def _stop(self, workers: list[Any]) -> None:
        for worker in set(workers):
            self._informed.discard(worker)
            worker.stop()


def _again(task: _Task[Item], loss: Lost) -> _Task[Item]:
    if task.losses + 1 == ATTEMPTS:
        raise ChildProcessError(
            f"{ATTEMPTS} workers in turn died on the same run; of the last, {loss}. If memory ran out, lower --jobs."
        ) from None
    logging.getLogger("cocycle").warning("A worker died (%s). Its run starts again.", loss)
    return _Task(task.item, task.losses + 1)
