"""One run of the published study: a small sheaf network, trained without validation and read before and after."""

from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import safetensors.torch
import torch

from cocycle.audit.interventions import intervened
from cocycle.audit.layers import transports
from cocycle.audit.plain import plain
from cocycle.audit.ridge import FEATURE_SETS, degree_features, ridge
from cocycle.audit.scores import CPU
from cocycle.catalogue import architecture
from cocycle.data import Dataset, load
from cocycle.errors import Diverged
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex, readouts
from cocycle.training.batches import Batches
from cocycle.training.callbacks import Monitor
from cocycle.training.config import TrainConfig
from cocycle.training.loop import SupervisedTrainer
from cocycle.training.metrics import METRICS, Array, Metric
from cocycle.training.network import Head, Network, Shapes
from cocycle.training.randomness import seeded
from cocycle.training.store import RunResult, RunSpec
from cocycle.training.tasks import Classification, Regression, Task

COMMUNITIES = 20
DIGITS = 5
FEW = 8  # the published number of test graphs
SOURCES = {
    "universe": "triangles:universe",
    "low": "triangles:universe:homophily=low",
    "regular": "triangles:regular",
    "ones": "triangles:regular:features=ones",
    "frustrated": "triangles:frustrated",
}

Row = dict[str, Any]


@dataclass(frozen=True)
class Measured(RunResult):
    """A row for each set of test graphs."""

    rows: list[Row]

    def __str__(self) -> str:
        return "diverged" if "diverged" in self.rows[0] else "measured"


class Problem(NamedTuple):
    """``complex`` carries the features, unscaled."""

    data: Dataset
    complex: Complex
    task: Task
    metric: Metric
    truth: Array


@dataclass(frozen=True)
class StudyRun(RunSpec[Measured]):
    """Some training graphs, and two sets of test graphs: the published `FEW`, and ``many`` others."""

    data: str
    seed: int
    graphs: int
    many: int

    tests: ClassVar[tuple[str, ...]] = ("few", "many")
    result_type = Measured

    def __str__(self) -> str:
        return "-".join(str(value).lower() for value in asdict(self).values() if value != "")

    def load(self, root: Path | None) -> Dataset:
        raise NotImplementedError

    def measure(self, data: Dataset, weights: bytes, monitor: Monitor) -> Measured:
        """Train, unless the weights of an earlier attempt are given, and measure."""
        raise NotImplementedError

    def run(self, shared: None, inputs: tuple[Dataset, bytes], monitor: Monitor) -> Measured:
        try:
            measured = self.measure(*inputs, monitor)
        except Diverged:
            return Measured([{"test": test, "diverged": True} for test in self.tests])
        return replace(measured, rows=plain(measured.rows, DIGITS))

    def _load(self, root: Path | None, target: str, validation: int = FEW) -> Dataset:
        options = f"train={self.graphs}:validation={validation}:test={self.many}:seed={self.seed}"
        return _loaded(f"{SOURCES[self.data]}:{options}", root, target)

    def _tests(self, data: Dataset) -> dict[str, Indices]:
        return {"few": data.splits[0].validation, "many": data.splits[0].test}  # nothing is chosen on either


@dataclass(frozen=True)
class RidgeRun(StudyRun):
    """Every degree ridge, on the counting task."""

    def load(self, root: Path | None) -> Dataset:
        return self._load(root, "log_triangles")

    def measure(self, data: Dataset, weights: bytes, monitor: Monitor) -> Measured:
        tests = self._tests(data).items()
        return Measured(
            [{"test": test} | {name: _ridge_error(data, name, part) for name in FEATURE_SETS} for test, part in tests]
        )


@dataclass(frozen=True)
class NetworkRun(StudyRun):
    """``shuffled`` is the control: counting, with the training graphs' labels dealt out at random."""

    task: str
    dynamics: str
    maps: str
    epochs: int

    def load(self, root: Path | None) -> Dataset:
        return self._load(root, "community" if self.task == "community" else "log_triangles")

    def measure(self, data: Dataset, weights: bytes, monitor: Monitor) -> Measured:
        """Score and read the trained network on each set of test graphs."""
        _, K, task, metric, truth = problem = self.problem(data)
        with seeded(self.seed, CPU):
            untrained = self._network(data, task)
        network = self.trained(problem, weights, monitor)
        networks = {"score": network} | intervened(network)
        shortcuts = {} if self.task == "community" else {"constant": "constant", "ridge": "moments"}
        rows = []
        for test, part in self._tests(data).items():
            batches = Batches(K, network.rank, part, CPU)
            start, end = (_geometry(each, K[batches.complexes]) for each in (untrained, network))
            scores = {name: metric(task.infer(each, batches), truth[part]) for name, each in networks.items()}
            scores |= {name: _ridge_error(data, chosen, part) for name, chosen in shortcuts.items()}
            before = {f"start_{name}": start[name] for name in ("twist", "gain", "flipped")}
            rows.append({"test": test} | scores | before | end)
        return Measured(rows, weights=safetensors.torch.save(network.state_dict()))

    def problem(self, data: Dataset) -> Problem:
        assert data.target is not None
        K = data.complex.with_features({0: torch.tensor(data.attributes[0].numbers.to_numpy(), dtype=torch.float32)})
        if self.task == "community":
            task = Classification(tuple(range(COMMUNITIES)))
            return Problem(data, K, task, METRICS["accuracy"], task.truth(data.target))
        return Problem(data, K, Regression(), METRICS["mse"], _standardised(data))

    def trained(self, problem: Problem, weights: bytes, monitor: Monitor) -> Network:
        """Train, unless the weights are given."""
        data, K, task, metric, truth = problem
        with seeded(self.seed, CPU):
            network, train = self._network(data, task), data.splits[0].train
            if weights:
                network.load_state_dict(safetensors.torch.load(weights))
                return network.eval()
            config, batches = (
                TrainConfig(lr=0.01, epochs=self.epochs, batch_size=8),
                Batches(K, network.rank, train, CPU),
            )
            SupervisedTrainer(network, task, metric, self._labels(truth, train), batches, None, config).fit(monitor)
        return network.eval()

    def _network(self, data: Dataset, task: Task) -> Network:
        assert data.target is not None
        options: dict[str, Any] = {
            "stalk": 2,
            "maps": "orthogonal" if self.maps == "bundle" else self.maps,
            "squash": "tanh",
            "normalize": "augmented" if self.maps == "bundle" else "none",
            "orthogonal_start": True,
        }
        entry = architecture({"wave": "nsp", "heat": "nsd"}[self.dynamics])
        model = entry(width=32, depth=2, dropout=0.1, input_dropout=0.1, **options)
        shapes = Shapes({0: len(data.attributes[0].numeric)}, task.outputs, data.target.rank)
        return Network(model, Head(pooling="mean"), shapes)

    def _labels(self, truth: Array, train: Indices) -> Array:
        labels = truth.copy()
        if self.task == "shuffled":
            labels[train] = np.random.default_rng(self.seed).permutation(truth[train])
        return labels


@lru_cache(maxsize=2)
def _loaded(name: str, root: Path | None, target: str) -> Dataset:
    return load(name, root=root, target=target)


def _standardised(data: Dataset) -> Array:
    assert data.target is not None and data.target.numbers is not None
    seen = data.target.numbers[data.splits[0].train]
    return (data.target.numbers - seen.mean()) / seen.std(ddof=1)


def _ridge_error(data: Dataset, chosen: str, test: Indices) -> float:
    x, truth, train = degree_features(data.complex, chosen=chosen), _standardised(data), data.splits[0].train
    return METRICS["mse"](ridge(x[train], truth[train], x[test]), truth[test])


@torch.no_grad()
def _geometry(network: Network, K: Complex) -> Row:
    """Of the last layer, over the triangles of all the graphs."""
    found = readouts(K, transports(network.eval().model, K)[-1]).summary()
    channels = {f"frustration_{k}": share for k, share in enumerate(found["frustration"] or (), 1)}
    return {name: found[name] for name in ("twist", "gain", "median_gain", "flipped")} | channels
