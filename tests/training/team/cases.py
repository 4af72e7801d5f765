"""Jobs that one process and a team must do alike. As a script, each process does them all and saves what it got."""

import json
import os
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import networkx as nx
import numpy as np
import pandas as pd
import safetensors.torch
import torch

import cocycle
from cocycle import Dataset
from cocycle.training import batches, checkpoint, loop

EXACT = {"epochs": 3, "width": 8, "dropout": 0, "input_dropout": 0, "weight_decay": 0.01, "progress": False}
GAUGE = {"frame_rank": 2, "depth": 1, "gated_steps": 0}
OWN_AND_FULL = {"own_samples": True, "fanouts": "all"}


def graph(nodes=120):
    """Sparse, so that a part of a batch reaches only a part of its sample. Some nodes have no neighbour."""
    rng = np.random.default_rng(0)
    K = cocycle.graph(rng.integers(nodes - 10, size=(nodes, 2)), x=rng.normal(size=(nodes, 3)))
    return Dataset.of(K, rng.integers(3, size=nodes))


def collection():
    """Of several sizes. Few have a triangle, and each has a node with no neighbour."""
    rng = np.random.default_rng(0)
    shapes = [nx.wheel_graph(n) if n % 5 == 0 else nx.path_graph(n) for n in range(3, 25)]
    graphs = [cocycle.graph(list(G.edges), x=rng.normal(size=(len(G) + 1, 3))) for G in shapes]
    return Dataset.of(graphs, np.arange(22) % 2)


def rows():
    """An edge table with repeats, a column and a target."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(60, size=(150, 2)), columns=["source", "target"])
    return cocycle.load(table.assign(x=rng.normal(size=150), y=rng.normal(size=150)), target="y")


def train(data, model, **options):
    result = cocycle.train(data, model, **EXACT | options)
    history = result.histories[0]
    numbers = {"losses": history.losses, "scores": history.scores, "predicted": np.nan_to_num(result.predicted)}
    return result.model.network.state_dict() | {name: torch.tensor(values) for name, values in numbers.items()}


def pretrain(**options):
    given = {"epochs": 2, "width": 8, "input_width": 8, "dropout": 0, "batch_size": 7, "lr": 0.003, "progress": False}
    done = cocycle.pretrain(graph(43), collection(), **GAUGE | given | options)
    return done.weights | {"losses": torch.tensor([epoch.losses for epoch in done.log])}


def in_closed_form():
    source = cocycle.pretrain(graph(43), width=8, epochs=1, progress=False, **GAUGE)
    return train(graph(), None, pretrained=source, shots=3, epochs=1)


def in_chunks():
    with patch.object(batches, "FOOTPRINT_PER_PASS", 1000):
        return train(graph(), "gcn", batch_size=30)


# The 13 or 14 training graphs make uneven parts, and a last batch that is too small to go round.
ALIKE = {
    "collection": lambda: train(collection(), "gcn", batch_size=3),
    "collection, own loss": lambda: train(collection(), "gauge", batch_size=5, dirichlet=1, **GAUGE),
    "batch norm": lambda: train(collection(), "cwn", lift="cliques", batch_size=3),
    "unused parameters": lambda: train(collection(), "nsd", readout="loops", batch_size=3),
    "whole graph": lambda: train(graph(), "gcn"),
    "early stop": lambda: train(graph(), "gcn", epochs=50, patience=2),
    "samples": lambda: train(graph(), "nsd", depth=1, batch_size=17, fanouts="2,1"),
    "samples, own loss": lambda: train(graph(), "gauge", batch_size=15, fanouts="2,1", dirichlet=1, **GAUGE),
    "chunks": in_chunks,
    "hidden labels": lambda: train(graph(), "gcn", labels=True, batch_size=45, fanouts="2,2"),
    "spread labels": lambda: train(graph(), "gcn", spread=3, batch_size=9, fanouts="2,2", epochs=2),
    "sampled links": lambda: train(graph(), "gauge", task="link", batch_size=45, fanouts="2,1", dirichlet=1, **GAUGE),
    "links of a collection": lambda: train(collection(), "gcn", task="link", batch_size=7),
    "sampled rows": lambda: train(rows(), "gcn", batch_size=45, fanouts="2,1"),
    "pretraining": pretrain,
    "pretraining, as published": lambda: pretrain(procedure="published"),
    "adaptation in closed form": in_closed_form,
    "own samples, hidden labels": lambda: train(graph(), "gcn", labels=True, batch_size=45, **OWN_AND_FULL),
    "own samples, pretraining": lambda: pretrain(own_samples=True, fanouts="all,all,all"),
}


class Stop(BaseException):
    pass


@contextmanager
def stopped_at_step(number):
    """With a checkpoint before every epoch. Yields a list with an entry for each step taken."""
    descend, steps = loop.descend, []

    def counted(*given):
        if len(steps) == number:
            raise Stop
        steps.append(1)
        return descend(*given)

    with patch.object(loop, "descend", counted), patch.multiple(checkpoint, SECONDS_BETWEEN=0, MOST_OF_THE_TIME=1e9):
        yield steps


def refusal(job):
    try:
        job()
    except (cocycle.InputError, Stop) as error:
        return str(error)


def main(rank):
    """Each process has a working folder of its own, as on another machine."""
    Path(f"machine-{rank}").mkdir()
    os.chdir(f"machine-{rank}")
    found = {name: job() for name, job in ALIKE.items()}

    def with_dropout(**options):
        return train(collection(), "cwn", lift="cliques", batch_size=5, dropout=0.3, epochs=4, **options)

    with stopped_at_step(None) as every_step:
        found["unbroken"] = with_dropout()
    with stopped_at_step(7):
        refusal(lambda: with_dropout(out="run"))
    with stopped_at_step(None) as later_steps:
        found["resumed"] = with_dropout(out="run")
    pretrain(out="pretrained")
    found["pretraining, found done"] = pretrain(out="pretrained")
    said = {
        "steps spared": len(every_step) - len(later_steps),
        "exists": refusal(lambda: with_dropout(out="run")),
        "differs": refusal(lambda: train(graph(), "gcn", seed=rank)),
    }
    tensors = {f"{name}/{key}": value.clone() for name, some in found.items() for key, value in some.items()}
    safetensors.torch.save_file(tensors, f"../{rank}.safetensors")
    Path(f"../{rank}.json").write_text(json.dumps(said))

    from cocycle.cli import app

    cocycle_command = ["train", "edges.csv", "--task", "link", "--model", "gcn", "--epochs", "2", "--out", "command"]
    Path("edges.csv").write_text("source,target\n" + "".join(f"{u},{v}\n" for u, v in graph().complex.edges))
    for words in (["models"], [*cocycle_command, "--json"], [*cocycle_command, "--overwrite", "--set", "wdth=3"]):
        try:
            app(words, prog_name="cocycle")
        except SystemExit as done:
            print(f"{words[-1]} exits with {done.code}", file=sys.stderr)
    if rank == 1:
        Path("edges.csv").unlink()
    app([*cocycle_command, "--overwrite"], prog_name="cocycle")


if __name__ == "__main__":
    main(int(os.environ["RANK"]))
