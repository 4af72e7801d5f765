"""The clique lifting beside TopoNetX's, and the cycle lifting beside NetworkX's, on a CSV file of edges."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx
import numpy as np
import pandas as pd
from timing import arguments, medians, print_table
from toponetx.transform import graph_to_clique_complex

import cocycle
from cocycle import lift

LENGTH = 4


def our_cliques(K: cocycle.Complex) -> list[Any]:
    lifted = lift.cliques(K)
    return [lifted, lifted.boundary(1), lifted.boundary(2)]


def their_cliques(G: networkx.Graph) -> list[Any]:
    lifted = graph_to_clique_complex(G, max_rank=2)
    return [lifted, lifted.incidence_matrix(1), lifted.incidence_matrix(2)]


def as_sets(cells: Iterable[Iterable[int]]) -> list[list[int]]:
    return sorted(map(sorted, cells))


def timed(job: Callable[[], Any]) -> tuple[Any, float]:
    """The peers take seconds or minutes, so each runs once."""
    started = time.perf_counter()
    return job(), time.perf_counter() - started


def row(name: str, cells: int, ours: float, theirs: float) -> list[str]:
    return [name, f"{cells:,}", f"{1000 * ours:.1f} ms", f"{theirs:.2f} s", f"{theirs / ours:,.0f}"]


def compare_cliques(fresh: Callable[[], cocycle.Complex], G: networkx.Graph) -> list[str]:
    (K, *ours), ((peer, *theirs), seconds) = our_cliques(fresh()), timed(lambda: their_cliques(G))
    for rank in (1, 2):
        assert as_sets(K.cells(rank)) == as_sets(peer.skeleton(rank))
        assert (ours[rank - 1].to_scipy() != theirs[rank - 1]).nnz == 0
    median = medians({"ours": lambda: our_cliques(fresh())}, rounds=21)["ours"]
    return row("Triangles, B1 and B2 (TopoNetX)", K.count(2), median, seconds)


def compare_cycles(fresh: Callable[[], cocycle.Complex], G: networkx.Graph) -> list[str]:
    K, (theirs, seconds) = lift.cycles(fresh(), LENGTH), timed(lambda: list(networkx.chordless_cycles(G, LENGTH)))
    assert as_sets(K.cells(2)) == as_sets(theirs)
    median = medians({"ours": lambda: lift.cycles(fresh(), LENGTH)}, rounds=21)["ours"]
    return row(f"Chordless cycles up to length {LENGTH} (NetworkX)", K.count(2), median, seconds)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("edges", type=Path, help="a CSV file with a header, and integer ids in its first two columns")
    given = cocycle.graph(pd.read_csv(parser.parse_args().edges).to_numpy()[:, :2].astype(np.int64))
    G = cocycle.to_networkx(given)

    def fresh() -> cocycle.Complex:
        """The same graph with nothing cached."""
        return replace(given, structure=replace(given.structure))

    rows = [compare(fresh, G) for compare in (compare_cliques, compare_cycles)]
    print_table(["Lifting (peer)", "Cells of rank 2", "cocycle", "Peer", "Ratio"], rows)
