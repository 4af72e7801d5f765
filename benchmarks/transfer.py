"""GAUGE's few-shot transfer beside its controls. Finished work is kept under --out, so it can be resumed."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import Ridge
from timing import arguments, print_table

import cocycle
from cocycle import files
from cocycle.data.splitting.splits import SplitOptions
from cocycle.gauge.diffusion import diffused, on_components, smooth_components
from cocycle.training import Pretrained, Score
from cocycle.training.callbacks import Monitor
from cocycle.training.config import Candidate
from cocycle.training.experiment import Experiment, FitSpec

SOURCE = "actor"
TARGETS = {"Cora": "planetoid:Cora", "Photo": "amazon/photo.npz", "Computers": "amazon/computers.npz"}
SHOTS, RUNS, SEED = (1, 5), 10, 0
SAMPLED = {"epochs": 200, "patience": 50, "validate_every": 10, "batch_size": 512}


@cache
def load(name: str) -> cocycle.Dataset:
    return cocycle.load(given.data / name, directed=False) if "/" in name else cocycle.load(name, root=given.data)


@cache
def network(procedure: str) -> Pretrained:
    """The published procedure gets the other's size, which is several times cheaper than its own."""
    return cocycle.pretrain(load(SOURCE), out=given.out / procedure, procedure=procedure, width=64, frame_rank=4)


def adapted(data: cocycle.Dataset, shots: int, source: Pretrained, **options: Any) -> Sequence[float]:
    """In closed form, ``epochs`` only bounds the MLP that `train` fits as a baseline."""
    options = {"epochs": 1, "progress": False} | options
    return cocycle.train(data, pretrained=source, shots=shots, runs=RUNS, seed=SEED, **options).test.runs


def draws(data: cocycle.Dataset, shots: int) -> Experiment:
    return Experiment.of(data, None, None, SplitOptions(runs=RUNS, shots=shots, seed=SEED))


def gcn(data: cocycle.Dataset, shots: int) -> Sequence[float]:
    """The runs of `train`, without the time that its baselines take."""
    experiment, model = draws(data, shots), Candidate.of("gcn", {})
    return [FitSpec(model, run).run(experiment, None, Monitor()).tests["accuracy"] for run in range(RUNS)]


def without_network(data: cocycle.Dataset, shots: int) -> Sequence[float]:
    """The same ridge regression, on the target that pretraining teaches the network to predict."""
    arcs, x = data.complex.arcs, torch.tensor(data.attributes[0].numbers.to_numpy()).float()
    x = on_components(x, *smooth_components(arcs, x, 32, np.random.default_rng(SEED)))
    z, experiment = torch.nn.functional.normalize(diffused(arcs, x, 4)).numpy(), draws(data, shots)
    y, found = experiment.fold(0).truth, []
    for train, _, test in experiment.plan.splits:
        one_hot = np.eye(y.max() + 1)[y[train]]
        ridge = Ridge(fit_intercept=False).fit(z[train], one_hot - one_hot.mean(0))
        found.append(float(np.mean(ridge.predict(z[test]).argmax(1) == y[test])))
    return found


METHODS: dict[str, Callable[[cocycle.Dataset, int], Sequence[float]]] = {
    "pretrained": lambda data, shots: adapted(data, shots, network("diffusion")),
    "random": lambda data, shots: adapted(data, shots, network("diffusion").unpretrained()),
    "no-network": without_network,
    "gcn": gcn,
    "published": lambda data, shots: adapted(data, shots, network("published"), **SAMPLED),
}


def scores(method: str) -> Iterator[np.ndarray]:
    """The test accuracy of each draw, for each column of the table."""
    for target in given.targets:
        for shots in SHOTS:
            if not (file := given.out / f"{method}-{target}-{shots}.json").exists():
                found = METHODS[method](load(TARGETS[target]), shots)
                files.write({file: json.dumps(list(found)).encode()}, overwrite=True)
            yield np.array(json.loads(file.read_text()))


def rows() -> Iterator[list[str]]:
    for method in given.methods:
        yield [method, *(Score(tuple(100 * runs)).text(".1f") for runs in scores(method))]
    for control in (method for method in given.methods if method != "pretrained"):
        gains = (ours - theirs for ours, theirs in zip(scores("pretrained"), scores(control), strict=True))
        yield [f"pretrained − {control}", *(Score(tuple(100 * runs)).text(".1f", "+") for runs in gains)]


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    given = parser.parse_args()
    print_table(["Accuracy, %", *(f"{target}, {shots}" for target in given.targets for shots in SHOTS)], rows())
