"""Forward and backward of one layer, beside the TopoModelX layer that computes the same outputs.

It shares the tests' reference layers, so run it from the repository's root, on Linux:

    PYTHONPATH=. python benchmarks/layers.py lastfm_asia_edges.csv [--all]

Both sides run in evaluation mode on prebuilt structure, and take the gradients of their inputs and weights.
Memory is the rise of the resident set during a step. Each data set has a child process with a cap on its memory;
a peer that overruns the time limit ends the child, and a new one carries on from the next layer.
"""

import gc
import multiprocessing
import re
import resource
import signal
import statistics
import time
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from timing import WIDTH, Job, arguments, medians, memory_rise, print_table
from torch import Tensor

import cocycle
from cocycle.catalogue import architecture
from cocycle.topology import Domain
from tests.catalogue.oracles import ORACLES, Side, lifted

DATA = ("Cora", "LastFM", "PROTEINS")
PEERS = {oracle.name: oracle for oracle in ORACLES if oracle.library == "topomodelx" and not oracle.variant}
MAX_ROUNDS = 50
TOLERANCE = 1e-3  # of the outputs' difference, relative to their norm

Features = Mapping[Any, Tensor]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Result:
    """A side that could not run has the reason in place of its cost."""

    ours: Cost | str
    theirs: Cost | str = ""
    rounds: int = 0

    @property
    def ratio(self) -> float | None:
        if isinstance(self.ours, str) or isinstance(self.theirs, str):
            return None
        return self.theirs.seconds / self.ours.seconds


def load(data: str, given: Namespace) -> cocycle.Complex:
    if data == "LastFM":
        return cocycle.graph(pd.read_csv(given.edges).to_numpy()[:, :2].astype(np.int64))
    if data == "Cora":
        return cocycle.load("planetoid:Cora", root=given.root).complex
    return cocycle.load("tu:PROTEINS", root=given.root).complex[:128]


def step_of(side: Side, h: Features, directions: Features) -> Callable[[], Features]:
    sources = [*h.values(), *side.module.parameters()]

    def step() -> Features:
        outputs = side.call(h)
        torch.autograd.grad([outputs[r] for r in directions], sources, list(directions.values()), allow_unused=True)
        return {rank: outputs[rank].detach() for rank in directions}

    return step


def warmed(ours: Side, h: Features) -> tuple[Callable[[], Features], Features]:
    """Our step, once it has cached its structure, and the gradients that it sends back."""
    directions = {rank: torch.randn_like(values) for rank, values in ours.call(h).items()}
    step = step_of(ours, h, directions)
    step()
    return step, directions


def probe(step: Callable[[], Features]) -> tuple[Cost, Features]:
    started = time.perf_counter()
    outputs, megabytes = memory_rise(step)
    return Cost(time.perf_counter() - started, megabytes), outputs


def timed(steps: Mapping[str, Job], costs: Mapping[str, Cost], budget: float) -> tuple[dict[str, Cost], int]:
    rounds = min(max(int(budget / sum(costs[name].seconds for name in steps)), 3), MAX_ROUNDS)
    seconds = medians(steps, rounds, warm_up=int(rounds > 3))
    return {name: replace(costs[name], seconds=seconds[name]) for name in steps}, rounds


def too_large(error: Exception, given: Namespace) -> str:
    """Why a side could not run. Any other error is a fault, and is raised again."""
    if isinstance(error, cocycle.TooLarge):
        return "refused as too large"
    if isinstance(error, MemoryError) or re.search("allocate memory|bad_alloc|not enough memory", str(error)):
        return f"over {given.memory:g} GB"
    raise error


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """End this process if the block overruns: nothing less interrupts a matrix product."""
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def alone(name: str, K: cocycle.Complex, given: Namespace) -> Result:
    layer = architecture(name)().scheme().build(WIDTH).eval()
    h = {rank: torch.randn(K.count(rank), width, requires_grad=True) for rank, width in layer.reads.items()}
    side = Side(layer, lambda h: {r: values for r, values in layer(K, h).items() if r in layer.scheme.writes})
    step, _ = warmed(side, h)
    costs, rounds = timed({"ours": step}, {"ours": probe(step)[0]}, given.budget / 2)
    return Result(costs["ours"], rounds=rounds)


def beside(name: str, K: cocycle.Complex, given: Namespace, if_ended: Callable[[Result], None]) -> Result:
    oracle = PEERS[name]
    ours = oracle.ours(K, WIDTH)
    h = oracle.features(K, ours)
    our_step, directions = warmed(ours, h)
    our_cost = timed({"ours": our_step}, {"ours": probe(our_step)[0]}, given.budget / 4)[0]["ours"]
    phase = " to build its operators"
    try:
        if_ended(Result(our_cost, f"over {given.limit:g} s{phase}"))
        with deadline(given.limit):
            their_step = step_of(oracle.peer(K, ours), h, directions)
        phase = ""
        if_ended(Result(our_cost, f"over {given.limit:g} s"))
        with deadline(given.limit):
            their_cost, outputs = probe(their_step)
        for rank, values in our_step().items():
            difference = torch.dist(values, outputs[rank]) / values.norm()
            if not difference <= TOLERANCE:
                return Result(our_cost, f"DIFFERS by {difference:.1e} on rank {rank}")
        if their_cost.seconds > 2 * given.budget:
            return Result(our_cost, their_cost, rounds=1)
        costs = {"ours": our_cost, "theirs": probe(their_step)[0]}  # the first step also loads code
        costs, rounds = timed({"ours": our_step, "theirs": their_step}, costs, given.budget)
    except (MemoryError, RuntimeError) as error:
        return Result(our_cost, too_large(error, given) + phase)
    return Result(costs["ours"], costs["theirs"], rounds)


def work(data: str, names: Sequence[str], given: Namespace, threads: int, pipe: Connection) -> None:
    """Send (name, result) pairs. A later result for a name replaces an earlier one."""
    resource.setrlimit(resource.RLIMIT_DATA, (int(given.memory * 1e9),) * 2)
    torch.set_num_threads(threads)
    warnings.filterwarnings("ignore", message="Sparse")
    graph = load(data, given)
    gc.freeze()
    for name in names:
        torch.manual_seed(0)
        gc.collect()
        try:
            K = lifted(name, graph)
            if given.all:
                result = alone(name, K, given)
            else:
                result = beside(name, K, given, lambda result, name=name: pipe.send((name, result)))
        except (MemoryError, RuntimeError, cocycle.TooLarge) as error:
            result = Result(too_large(error, given))
        pipe.send((name, result))


def measure(data: str, names: Sequence[str], given: Namespace) -> dict[str, Result]:
    context = multiprocessing.get_context("forkserver")  # it imports once, and never starts OpenMP's threads
    context.set_forkserver_preload(["torch_geometric", "cocycle.catalogue", "cocycle.data"])
    results: dict[str, Result] = {}
    while left := [name for name in names if name not in results]:
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=work, args=(data, left, given, torch.get_num_threads(), sender), daemon=True)
        child.start()
        sender.close()
        try:
            while True:
                results.update([receiver.recv()])
        except EOFError:
            child.join()
        if child.exitcode not in (0, -signal.SIGALRM):
            raise SystemExit(f"The process for {data} failed with status {child.exitcode}, after {list(results)}.")
    return results


def milliseconds(cost: Cost | str) -> str:
    return cost if isinstance(cost, str) else f"{1000 * cost.seconds:,.1f}"


def megabytes(cost: Cost | str) -> str:
    return "" if isinstance(cost, str) else f"{cost.megabytes:,.0f}"


def comparison(data: str, name: str, result: Result) -> list[str]:
    sides = result.ours, result.theirs
    ratio, rounds = ("", "") if result.ratio is None else (f"{result.ratio:,.1f}", str(result.rounds))
    return [data, f"`{name}`", *map(milliseconds, sides), ratio, *map(megabytes, sides), rounds]


def print_comparison(results: Mapping[str, Mapping[str, Result]]) -> None:
    cases = [(data, name, result) for data, found in results.items() for name, result in found.items()]
    header = ["Data", "Layer", "cocycle, ms", "TopoModelX, ms", "Ratio", "cocycle, MB", "TopoModelX, MB", "Rounds"]
    print_table(header, (comparison(*case) for case in cases))
    ratios = {f"`{name}` on {data}": result.ratio for data, name, result in cases if result.ratio is not None}
    if ratios:
        least = min(ratios, key=ratios.__getitem__)
        print(
            f"\nOver the {len(ratios)} of {len(cases)} cases that have a ratio, the median is "
            f"{statistics.median(ratios.values()):.1f} and the minimum {ratios[least]:.2f} ({least})."
        )


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("edges", type=Path, help="LastFM Asia: a CSV file with a header, and two columns of ids")
    parser.add_argument("--all", action="store_true", help="time every scheme, with its default options and no peer")
    parser.add_argument("--data", nargs="+", default=DATA, choices=DATA)
    parser.add_argument("--layers", nargs="+", help="only these")
    parser.add_argument("--memory", type=float, default=8, help="the cap on a child process, in GB")
    parser.add_argument("--limit", type=float, default=10, help="the most seconds for a step of the peer")
    parser.add_argument("--budget", type=float, default=1, help="about how many seconds to time each case for")
    given = parser.parse_args()
    known = [entry.name for entry in cocycle.models() if entry.domain is not Domain.GRAPH] if given.all else [*PEERS]
    names = given.layers or known
    if unknown := [name for name in names if name not in known]:
        parser.error(f"{', '.join(unknown)}: not among {', '.join(known)}")
    if "LastFM" in given.data and not given.edges.is_file():
        parser.error(f"{given.edges} is not a file")
    results = {data: measure(data, names, given) for data in given.data}
    if given.all:
        rows = ([f"`{name}`", *(milliseconds(found[name].ours) for found in results.values())] for name in names)
        print_table(["Layer", *(f"{data}, ms" for data in results)], rows)
    else:
        print_comparison(results)
