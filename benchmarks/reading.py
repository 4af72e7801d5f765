"""Reading large tables, beside `pandas.read_csv` alone; and a DataFrame, beside the same graph from arrays."""

import resource
import statistics
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv


def write_tables(folder: Path, rows: int, nodes: int, prefix: str) -> None:
    """Uniformly random ends, which is the worst order for a hash table."""
    rng = np.random.default_rng(0)

    def ids(numbers: np.ndarray) -> pa.Array:
        return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")

    of_nodes = {"id": ids(np.arange(nodes)), "x": rng.normal(size=nodes).round(4), "y": rng.integers(5, size=nodes)}
    of_edges = {end: ids(rng.integers(nodes, size=rows)) for end in ("source", "target")}
    for name, columns in (("nodes", of_nodes), ("edges", of_edges)):
        pyarrow.csv.write_csv(
            pa.table(columns),
            folder / f"{name}.csv",
            pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none"),
        )


def measure(source: str | None, folder: Path, with_nodes: bool) -> tuple[float, float]:
    """Seconds and peak MB of a fresh process's first read: by the cocycle in ``source``, or else by pandas."""
    sys.path.insert(0, source or "")
    from cocycle.data import load

    edges, nodes = folder / "edges.csv", folder / "nodes.csv"
    before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    if source is None:
        list(map(pd.read_csv, [edges, nodes][: 1 + with_nodes]))
    else:
        load(edges, **({"nodes": nodes, "target": "y"} if with_nodes else {}))
    return time.perf_counter() - started, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def frames(nodes: int = 20_000, width: int = 128) -> list[list[str]]:
    import cocycle

    rng, lines = np.random.default_rng(0), []
    for edges in (nodes, 5 * nodes):
        x, y, ends = rng.normal(size=(nodes, width)), rng.integers(5, size=nodes), rng.integers(nodes, size=(edges, 2))
        given = {
            "source": pd.DataFrame(ends, columns=["source", "target"]),
            "nodes": pd.DataFrame(x).add_prefix("x").assign(id=range(nodes), y=y),
        }
        readers = (
            lambda x=x, y=y, ends=ends: cocycle.Dataset.of(cocycle.graph(ends, x=x), y),
            lambda given=given: cocycle.load(**given, target="y"),
        )
        arrays, frame = np.median([[timeit.timeit(read, number=1) for read in readers] for _ in range(21)], axis=0)
        lines.append([f"{edges:,}", f"{1000 * arrays:.1f}", f"{1000 * frame:.1f} ({frame / arrays:.1f}×)"])
    return lines


def main() -> None:
    from timing import arguments, print_table  # it imports cocycle, which a worker may have to take from elsewhere

    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--nodes", type=int, nargs="*", default=[1_000_000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--beside", help="The src folder of another version, to time beside this one.")
    given = parser.parse_args()
    readers = {"pandas": None, "cocycle": ""} | ({"other version": given.beside} if given.beside else {})
    lines = []
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        for nodes, prefix in product(given.nodes, ("", "user_")):
            fresh.submit(write_tables, Path(name), given.rows, nodes, prefix).result()
            for with_nodes in (True, False):
                rounds = [
                    [fresh.submit(measure, source, Path(name), with_nodes).result() for source in readers.values()]
                    for _ in range(given.rounds)
                ]
                medians = [map(statistics.median, zip(*runs, strict=True)) for runs in zip(*rounds, strict=True)]
                shown = ["{:.2f} s, {:,.0f} MB".format(*median) for median in medians]
                lines.append([f"{nodes:,}", f"{prefix}7", "yes" if with_nodes else "no", *shown])
    print_table(["Nodes", "Ids like", "Node table", *readers], lines)
    print_table(["Edges", "From arrays, ms", "From DataFrames, ms"], frames())


if __name__ == "__main__":
    main()
