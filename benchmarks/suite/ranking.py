"""The tables: the widest gaps to the peers in each part, and whatever grows too fast."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from benchmarks.suite.case import Case
from benchmarks.suite.runner import Cost, MeasurementStore
from benchmarks.timing import print_table

MOST_GROWTH = 15
NOISE = Cost(seconds=0.002, megabytes=4, output=None)  # growth is counted from at least this


class Gap(NamedTuple):
    """Our time over the fastest peer's, at the largest size that both have."""

    ratio: float
    edges: int
    peer: str


def report(cases: Sequence[Case], store: MeasurementStore, most: int | None) -> None:
    for part, some in groupby(cases, lambda case: case.part):
        gaps = sorted(((_gap(case, store), case) for case in some), key=lambda pair: -pair[0].ratio if pair[0] else 0)
        print(f"\n## {part}\n")
        header = ["Case", "Input", "Most edges", "ms at 1×", "10×", "100×", "Peak MB", "Peer", "Ours / peer's"]
        print_table(header, (_row(case, gap, store) for gap, case in gaps[:most]))
    print(f"\n## Growth of more than {MOST_GROWTH}-fold for 10 times the edges\n")
    header = ["Part", "Case", "Input", "To edges", "Time", "Memory", "Output"]
    print_table(header, (row for case in cases for row in _steep(case, store)))


def _gap(case: Case, store: MeasurementStore) -> Gap | None:
    for edges in reversed(store.method.edges(case)):
        ours, theirs = store.get(case, edges), {peer.name: store.get(peer, edges) for peer in case.peers}
        ratios = [Gap(ours.seconds / cost.seconds, edges, name) for name, cost in theirs.items() if _ran(ours, cost)]
        if ratios:
            return max(ratios)
    return None


def _row(case: Case, gap: Gap | None, store: MeasurementStore) -> list[str]:
    sizes = store.method.edges(case)
    costs = [store.get(case, edges) for edges in sizes]
    times = [f"{1000 * cost.seconds:,.1f}" if _ran(cost) else cost for cost in costs]
    row = [
        f"`{case.name}`",
        case.input,
        f"{sizes[-1]:,}",
        *times,
        f"{costs[-1].megabytes:,.0f}" if _ran(costs[-1]) else "",
    ]
    if gap is None:
        return [*row, "", ""]
    return [*row, gap.peer, f"{gap.ratio:.3g}" + f" at {gap.edges:,} edges" * (gap.edges < sizes[-1])]


def _steep(case: Case, store: MeasurementStore) -> Iterator[list[str]]:
    for smaller, edges in pairwise(store.method.edges(case)):
        small, large = store.get(case, smaller), store.get(case, edges)
        label = [case.part, f"`{case.name}`", case.input, f"{edges:,}"]
        if _ran(small, large):
            time = large.seconds / max(small.seconds, NOISE.seconds)
            memory = large.megabytes / max(small.megabytes, NOISE.megabytes)
            if max(time, memory) > MOST_GROWTH:
                output = f"{large.output / small.output:.0f}" if small.output and large.output else ""
                yield [*label, f"{time:.0f}", f"{memory:.0f}", output]
        elif _ran(small):
            yield [*label, large, "", ""]


def _ran(*costs: Cost | str | None) -> bool:
    return all(isinstance(cost, Cost) for cost in costs)
