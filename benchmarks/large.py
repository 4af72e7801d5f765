"""From two CSV files to a trained `nsp` and a prediction for every node, through the command line."""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from timing import arguments, print_table

CLASSES, EDGES_PER_NODE, WITHIN_CLASS = 5, 10, 0.5


def write_graph(folder: Path, nodes: int, features: int) -> None:
    """Text ids, weak features, and edges that join one class half of the time but are otherwise random."""
    rng, labels = np.random.default_rng(0), np.arange(nodes) % CLASSES
    ids = pc.binary_join_element_wise("user_", pa.array(rng.permutation(nodes)).cast(pa.string()), "")
    sources, targets = rng.integers(nodes, size=(2, EDGES_PER_NODE * nodes))
    alike = np.minimum(targets - labels[targets] + labels[sources], nodes - 1)
    targets = np.where(rng.random(len(sources)) < WITHIN_CLASS, alike, targets)
    x = (0.2 * rng.normal(size=(CLASSES, features))[labels] + rng.normal(size=(nodes, features))).round(3)
    tables = {
        "edges.csv": {"source": ids.take(sources), "target": ids.take(targets)},
        "nodes.csv": {"id": ids, **{f"x{i}": column for i, column in enumerate(x.T)}, "label": labels},
    }
    for name, columns in tables.items():
        pyarrow.csv.write_csv(pa.table(columns), folder / name, pyarrow.csv.WriteOptions(quoting_style="none"))


def measured(command: str, folder: Path) -> list[str]:
    started = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "cocycle", *command.split()], cwd=folder, stdout=sys.stderr)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"cocycle {command} failed.")
    seconds = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return [f"`{command.split()[0]}`", *(f"{s:,.0f} s" for s in seconds), f"{usage.ru_maxrss * 1024 / 1e9:.1f} GB"]


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--nodes", type=int, default=2_000_000)
    parser.add_argument("--features", type=int, default=16)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, data = Path(name), "edges.csv --nodes nodes.csv"
        with ProcessPoolExecutor(1, get_context("spawn")) as aside:  # a child's peak memory starts at its parent's
            aside.submit(write_graph, folder, given.nodes, given.features).result()
        commands = (
            f"inspect {data} --target label",
            f"train {data} --target label --model nsp --epochs 1 --batch-size 1024 --out run",
            f"predict run {data} --out predictions.csv",
        )
        print_table(["Command", "Time", "CPU time", "Peak memory"], (measured(some, folder) for some in commands))
        found = json.loads((folder / "run/metrics.json").read_text())
        rows = pyarrow.csv.read_csv(folder / "predictions.csv").num_rows
        scores = {"nsp": found["test"], **found["baselines"]}
        print(f"{rows:,} predictions; accuracy:", ", ".join(f"{k} {score['mean']:.3f}" for k, score in scores.items()))
