"""Summarise one layer's holonomy over all the triangles of a dense graph, for each family of maps.

The time runs from a loaded graph: the layer, listing the triangles, the six readouts and their summary.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch
from timing import THREADS, arguments, print_table

import cocycle
from cocycle.topology import readouts

SHEAVES = [("diagonal", 3), ("orthogonal", 2), ("general", 2), ("general", 3)]


@torch.no_grad()
def measure(name: str, root: Path | None, maps: str, stalk: int) -> list[str]:
    torch.set_num_threads(min(THREADS, torch.get_num_threads()))
    torch.manual_seed(0)
    data = cocycle.load(name, root=root)
    x = torch.tensor(data.attributes[0].numbers.to_numpy(), dtype=torch.float32)
    model = cocycle.build("nsp", x.shape[1], depth=1, maps=maps, stalk=stalk).eval()
    for K in (cocycle.graph([(0, 1), (0, 2), (1, 2)], x=x[:3]), data.complex.with_features({0: x})):  # warm up first
        wall, processor = time.perf_counter(), time.process_time()
        found = readouts(K, model.trace(K).sheaves[0].transports()).summary()
    seconds = time.perf_counter() - wall, time.process_time() - processor
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return [f"{maps}, d = {stalk}", f"{found['cells']:,}", *(f"{s:.1f} s" for s in seconds), f"{memory:.1f} GB"]


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--data", default="heterophilous:Tolokers")
    given = parser.parse_args()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        jobs = [fresh.submit(measure, given.data, given.root, *sheaf) for sheaf in SHEAVES]
        print_table(["Maps", "Triangles", "Time", "Processor time", "Peak memory"], (job.result() for job in jobs))
