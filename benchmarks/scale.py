"""A full-batch training step on uniformly random graphs, at a large size and at a tenth of it."""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch
from timing import THREADS, WIDTH, arguments, medians, print_table, training_step

import cocycle
from cocycle.pyg import Backbone


def measure(nodes: int, interface: str) -> tuple[float, float]:
    """Seconds per step, and the process's peak memory in GB."""
    torch.set_num_threads(THREADS)
    torch.manual_seed(0)
    x, edges = torch.randn(nodes, WIDTH), torch.randint(nodes, (5 * nodes, 2))
    if interface == "Complex":
        K = cocycle.graph(edges, x=x)
        step = training_step(cocycle.build("nsp", WIDTH, depth=2, dropout=0.1), lambda model: model(K)[0])
    else:
        step = training_step(Backbone("nsp", WIDTH, depth=2, dropout=0.1), lambda model: model(x, edges.T))
    return medians({"step": step}, rounds=9)["step"], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    nodes, rows = parser.parse_args().nodes, []
    for interface in ("Complex", "Backbone"):
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
            (small, _), (large, memory) = fresh.map(measure, [nodes // 10, nodes], [interface] * 2)
        rows.append([interface, f"{small:.3f} s", f"{large:.2f} s", f"{large / small:.1f}", f"{memory:.1f} GB"])
    print_table(["", f"{nodes // 10:,} nodes", f"{nodes:,} nodes", "Ratio", "Peak memory"], rows)
