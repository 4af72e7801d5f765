"""Reading a table of edges with text ids into its complex, against `pandas.read_csv` alone."""

import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from timing import arguments, print_table

import cocycle.data

READERS = {"pandas.read_csv": pd.read_csv, "cocycle.load": cocycle.data.load}


def write_edges(path: Path, rows: int, nodes: int) -> None:
    """Uniformly random ends, which is the worst order for a hash table."""
    ends = np.random.default_rng(0).integers(nodes, size=(2, rows))
    columns = [pc.binary_join_element_wise("user_", pa.array(end).cast(pa.string()), "") for end in ends]
    with path.open("wb") as file:
        file.write(b"source,target\n")
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        pyarrow.csv.write_csv(pa.table(columns, ["source", "target"]), file, options)


def measure(reader: str, path: Path) -> tuple[float, float, float, float]:
    """Seconds for a process's first read, which loads kernels; seconds and CPU seconds for its next; and peak MB."""

    def read() -> tuple[float, float]:
        started, used = time.perf_counter(), time.process_time()
        READERS[reader](path)
        return time.perf_counter() - started, time.process_time() - used

    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    first, _ = read()
    memory = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    return first, *read(), memory


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--nodes", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    lines = []
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        path = Path(folder, "edges.csv")
        for nodes in given.nodes:
            fresh.submit(write_edges, path, given.rows, nodes).result()
            rounds = [[fresh.submit(measure, name, path).result() for name in READERS] for _ in range(given.rounds)]
            medians = [list(map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]
            for name, (*times, memory) in zip(READERS, medians, strict=True):
                shown = [f"{own:.2f} ({own / unit:.1f}×)" for own, unit in zip(times, medians[0], strict=False)]
                lines.append([f"{nodes:,}", name, *shown, f"{memory:,.0f}"])
    print_table(["Nodes", "Reader", "First read, s", "Next read, s", "Next read, CPU s", "Peak MB"], lines)


if __name__ == "__main__":
    main()
