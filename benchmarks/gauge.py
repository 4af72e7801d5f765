"""A training step of GAUGE, in steps of PyG's GCN(64, 64, 2) on the same batch, and its peak memory."""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch
from timing import THREADS, WIDTH, Job, arguments, medians, print_table, training_step
from torch_geometric.nn import GCN

import cocycle
from cocycle.pyg import Backbone

BATCHES = {  # the data, and how many of its graphs
    "universe:h_mid__d_lo__pl_hi:graphs=16": 16,
    "universe:h_mid__d_hi__pl_lo:graphs=16": 16,
    "tu:MUTAG": 16,
    "tu:PROTEINS": 128,
}
AUTHORS = {"scorer": "raw", "residual": False}


def batch(name: str, root: Path | None) -> cocycle.Complex:
    K = cocycle.load(name, root=root).complex[: BATCHES[name]]
    return K.with_features({0: torch.randn(K.count(0), WIDTH)})


def default_step(K: cocycle.Complex) -> Job:
    def forward(model: torch.nn.Module) -> tuple[torch.Tensor, torch.Tensor]:
        embeddings, loss = model.with_loss(K)
        return embeddings[0], loss

    return training_step(cocycle.build("gauge", WIDTH), forward)


def jobs(K: cocycle.Complex) -> dict[str, Job]:
    data = cocycle.to_pyg(K)
    graph = data.x, data.edge_index
    return {
        "GCN": training_step(GCN(WIDTH, WIDTH, 2, dropout=0.1), lambda model: model(*graph)),
        "authors": training_step(cocycle.build("gauge", WIDTH, **AUTHORS), lambda model: model(K)[0]),
        "authors Backbone": training_step(Backbone("gauge", WIDTH, **AUTHORS), lambda model: model(*graph)),
        "default": default_step(K),
        "default Backbone": training_step(Backbone("gauge", WIDTH), lambda model: model.forward_with_loss(*graph)),
    }


def peak_memory(name: str, root: Path | None) -> float:
    """Of the whole process, in GB."""
    torch.set_num_threads(THREADS)
    medians({"step": default_step(batch(name, root))}, rounds=4)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


if __name__ == "__main__":
    root, rows = arguments(__doc__).parse_args().root, []
    for name in BATCHES:  # first, because a new process inherits the peak of its parent
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            rows.append([f"{fresh.submit(peak_memory, name, root).result():.2f} GB"])
    for name, row in zip(BATCHES, rows, strict=True):
        K = batch(name, root)
        seconds = medians(jobs(K), rounds=11)
        steps = {job: f"{time / seconds['GCN']:.1f}" for job, time in seconds.items()}
        ratios = [f"{steps[job]} / {steps[f'{job} Backbone']}" for job in ("authors", "default")]
        times = [f"{1000 * seconds[job]:.1f} ms" for job in ("GCN", "authors")]
        row[:0] = [f"`{name.split(':')[1]}`", f"{K.count(0):,} / {2 * K.count(1):,}", *times, *ratios]
    header = ["Batch", "Nodes / arcs", "GCN step", "GAUGE step", "Authors' options", "Defaults", "Peak memory"]
    print_table(header, rows)
