"""Measures cases in a process with limits on its time and memory, and notes each measurement as it is made."""

import gc
import json
import logging
import os
import resource
import signal
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch

import cocycle
from benchmarks.suite.case import Case, Peak
from benchmarks.timing import Job, memory_rise

FACTORS = (1, 10, 100)
ENOUGH = 0.05  # seconds of rounds, after which no more are started
MOST_ROUNDS = 5
PEER_SHARE = 1 / 10  # of the limit: a peer that would take longer at the next size is not run


@dataclass(frozen=True)
class Method:
    scale: float
    threads: int
    cpu: bool
    limit: float
    memory: float
    folder: Path

    def edges(self, case: Case) -> list[int]:
        return [round(case.edges * self.scale) * factor for factor in FACTORS]

    def clock(self) -> float:
        if not self.cpu:
            return time.perf_counter()
        used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in used)  # under a timer, process_time counts in ticks


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    output: int | None


class MeasurementStore:
    """A line of JSON for each measurement, or for why there is none. A later line replaces an earlier one."""

    def __init__(self, path: Path, method: Method) -> None:
        self.path, self.method = path.resolve(), method
        self.reload()

    def reload(self) -> None:
        self.path.touch()
        lines = map(json.loads, self.path.read_text().splitlines())
        self.found = {tuple(key): Cost(**cost) if isinstance(cost, dict) else cost for key, cost in lines}

    def get(self, case: Case, edges: int) -> Cost | str | None:
        return self.found.get(self._key(case, edges))

    def note(self, case: Case, edges: int, cost: Cost | str) -> None:
        self.found[self._key(case, edges)] = cost
        with self.path.open("a") as file:
            print(json.dumps([self._key(case, edges), asdict(cost) if isinstance(cost, Cost) else cost]), file=file)

    def _key(self, case: Case, edges: int) -> tuple[Any, ...]:
        return *case.key, edges, self.method.threads, self.method.cpu


def run(cases: Sequence[Case], listing: Callable[[], Sequence[Case]], store: MeasurementStore) -> None:
    """Nothing less than the end of its process interrupts a compiled loop. A new one goes on from the next case.

    Each gets the same cases from ``listing``, since that runs kernels, after which a fork could use only one thread.
    """
    context = get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.suite.cases"])
    at = context.RawArray("q", 3)
    while True:
        worker = context.Process(target=_work, args=(listing, store, at))
        worker.start()
        worker.join()
        store.reload()
        if worker.exitcode == 0:
            return
        if worker.exitcode != -signal.SIGPROF:
            raise SystemExit(f"The measurement of {' '.join(cases[at[0]].key)} ended with status {worker.exitcode}.")
        store.note(_sides(cases[at[0]])[at[1]], at[2], f"over {store.method.limit:g} s")


def _sides(case: Case) -> tuple[Case, ...]:
    return case, *case.peers


def _work(listing: Callable[[], Sequence[Case]], store: MeasurementStore, at: Any) -> None:
    cases, method = listing(), store.method
    _set_up(method)
    for number, case in enumerate(cases):
        ending = "\033[K\r" if sys.stderr.isatty() else "\n"
        print(f"{number + 1} of {len(cases)}: {' '.join(case.key)}", end=ending, file=sys.stderr)
        sizes = method.edges(case)
        for smaller, edges in zip([None, *sizes], sizes, strict=False):
            for which, side in enumerate(_sides(case)):
                if store.get(side, edges) is None:
                    at[:] = number, which, edges
                    before = None if smaller is None else store.get(side, smaller)
                    store.note(side, edges, _attempt(side, edges, before, method))


def _set_up(method: Method) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (int(method.memory * 1e9),) * 2)
    os.environ["OMP_NUM_THREADS"] = str(method.threads)
    torch.set_num_threads(method.threads)
    os.chdir(method.folder)
    warnings.simplefilter("ignore")
    logging.disable()
    gc.freeze()


def _attempt(case: Case, edges: int, before: Cost | str | None, method: Method) -> Cost | str:
    """``before`` is the cost at a tenth of the size."""
    if isinstance(before, str):
        return before
    if before and case.part == "peer" and 10 * before.seconds > PEER_SHARE * method.limit:
        return "not run"
    torch.manual_seed(0)
    try:
        if before is None and case.part != "peer":  # kernels compile, or load, outside the limit
            case.prepare(edges)()
        signal.setitimer(signal.ITIMER_PROF, method.limit)
        return _measure(case.prepare(edges), method)
    except cocycle.TooLarge:
        return "refused as too large"
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and "memory" not in str(error) and "bad_alloc" not in str(error):
            raise
        return f"over {method.memory:g} GB"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _measure(job: Job, method: Method) -> Cost:
    """The first round gives the memory. It pays for every page, so its time counts only if no other fits."""
    started = method.clock()
    made, megabytes = memory_rise(job)
    first, rounds = method.clock() - started, []
    while first < method.limit / 3 and sum(rounds) < ENOUGH and len(rounds) < MOST_ROUNDS:
        started = method.clock()
        job()
        rounds.append(method.clock() - started)
    return Cost(statistics.median(rounds or [first]), made if isinstance(made, Peak) else megabytes, _size(made))


def _size(made: object) -> int | None:
    """Of what a job made; for a model, of the complex that it ran on."""
    if isinstance(made, cocycle.Complex):
        return made.count(0) + sum(cells.entries for cells in made.structure.cells)
    return made.numel() if isinstance(made, torch.Tensor) else None
