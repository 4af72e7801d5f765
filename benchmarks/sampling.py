"""What a sampled step costs as the graph grows; or, with --data, what sampling does to the scores."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import chain, repeat
from multiprocessing import get_context

import numpy as np
import torch
from timing import WIDTH, arguments, medians, print_table, training_step

import cocycle
from cocycle.catalogue import architecture
from cocycle.training.batches import Batches
from cocycle.training.config import Sampling

BATCH_SIZE = 1024


def cost(nodes: int, threads: int) -> list[str]:
    """`nsp` with its defaults, on a uniformly random graph with ten edges per node."""
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    K, entry = cocycle.graph(torch.randint(nodes, (10 * nodes, 2)), x=torch.randn(nodes, WIDTH)), architecture("nsp")()
    loader = Batches(K, 0, np.arange(nodes), torch.device("cpu"), fanouts=Sampling().with_defaults(entry).counts)
    epochs = map(loader.shuffled, repeat(BATCH_SIZE))  # one epoch of a small graph has too few batches to time
    batches, model = chain.from_iterable(epochs), entry.build({0: WIDTH}, {})
    batch = next(batches)
    step = training_step(model, lambda model: batch.pick(model(batch.complex)[0]))
    seconds = medians({"sample": lambda: next(batches).complex.arcs, "step": step}, rounds=7)
    started = time.perf_counter()
    with torch.no_grad():
        model.eval()(K)
    whole, memory = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    times = (f"{1000 * value:,.0f} ms" for value in (*seconds.values(), whole))
    return [f"{nodes:,}", f"{batch.complex.count(0):,}", *times, f"{memory:.1f} GB"]


def scores(name: str, model: str) -> list[str]:
    data = cocycle.load(name, root=given.root)
    whole = cocycle.train(data, model, runs=given.runs, progress=False)
    sampled = cocycle.train(data, model, runs=given.runs, batch_size=256, epochs=30, patience=10, progress=False)
    return [f"`{name}`", whole.metric, model, str(whole.test), str(sampled.test)]


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[20_000, 200_000, 2_000_000])
    parser.add_argument("--data", nargs="+")
    parser.add_argument("--models", nargs="+", default=["gcn", "nsd"])
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    if given.data:
        rows = (scores(name, model) for name in given.data for model in given.models)
        print_table(["Data", "Metric", "Model", "Whole", "Sampled"], rows)
    else:
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
            rows = fresh.map(cost, given.nodes, [torch.get_num_threads()] * len(given.nodes))
            print_table(["Nodes", "In a sample", "Sampling", "Step", "One whole pass", "Peak memory"], rows)
