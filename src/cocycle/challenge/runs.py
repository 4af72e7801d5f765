"""One run: training as the challenge prescribes, then testing on every setting."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from cocycle.challenge.entry import Entry
from cocycle.challenge.families import Development, LabelledGraphs
from cocycle.challenge.network import EntryNetwork
from cocycle.challenge.protocol import CLASSES, COMMUNITIES, TRIANGLES, RunId
from cocycle.errors import Diverged
from cocycle.nn import Answers
from cocycle.topology import Complex
from cocycle.training.batches import Batches
from cocycle.training.callbacks import History, Monitor
from cocycle.training.config import TrainConfig
from cocycle.training.distributed import usable
from cocycle.training.loop import SupervisedTrainer
from cocycle.training.metrics import METRICS, Metric
from cocycle.training.randomness import seeded
from cocycle.training.store import RunResult, RunSpec
from cocycle.training.tasks import Classification, Regression, Task


class Objective(NamedTuple):
    task: Task
    metric: Metric
    rank: int | None


OBJECTIVES = {
    COMMUNITIES: Objective(Classification(tuple(range(CLASSES))), METRICS["accuracy"], 0),
    TRIANGLES: Objective(Regression(), METRICS["mse"], None),  # never fitted, so the counts stay unscaled
}


@dataclass(frozen=True)
class Outcome(RunResult):
    """What a run measured. A number that is not finite is None.

    Attributes
    ----------
    validation
        The accuracy or the mean squared error after each epoch.
    tests
        The same on the test graphs of each setting, and ``triangles`` how many triangles those hold.
    diverged
        Whether training ended on a number that was not finite. The best weights before it were tested.
    """

    run: RunId
    validation: list[float]
    tests: dict[str, float | None]
    triangles: dict[str, int]
    test_loss: float | None
    diverged: bool
    parameters: int
    trainable: int
    training_seconds: list[float]

    def __post_init__(self) -> None:
        object.__setattr__(self, "run", RunId(*self.run))  # JSON holds it as a list

    def __str__(self) -> str:
        return f"{len(self.validation)} epochs, score {self.score():.4g}"

    def score(self, setting: str | None = None) -> float:
        """The accuracy or the MSE per triangle, by default on the run's own setting; NaN if there is none."""
        setting = setting or self.run.setting
        if (value := self.tests[setting]) is None:
            return math.nan
        return value if self.run.task == COMMUNITIES else value / (self.triangles[setting] or math.nan)


@dataclass(frozen=True)
class ChallengeSpec(RunSpec[Outcome]):
    id: RunId
    entry: Entry
    config: TrainConfig
    device: str = "cpu"

    result_type = Outcome

    def __str__(self) -> str:
        return str(self.id)

    @property
    def title(self) -> str:
        return "{}, {}, seed {}".format(*self.id)

    def network(self, K: Complex) -> EntryNetwork:
        task, _, rank = OBJECTIVES[self.id.task]
        return EntryNetwork(self.entry, K.features[0].shape[1], task.outputs, rank).float()

    def trained(self, development: Development, monitor: Monitor) -> tuple[EntryNetwork, History, bool]:
        """The network with its best weights, its history, and whether it diverged. No test graph is read."""
        (task, metric, rank), ((K, truths), graphs), device = OBJECTIVES[self.id.task], development, usable(self.device)
        truth, cut = truths[self.id.task], graphs if rank is None else K.structure.starts(0)[graphs]
        train, validation = (Batches(K, rank, part, device) for part in np.split(np.arange(len(truth)), [cut]))
        with seeded(self.id.seed, device):
            network = self.network(K).to(device)
            trainer = SupervisedTrainer(network, task, metric, truth, train, validation, self.config, break_ties=False)
            try:
                return network, trainer.fit(monitor), False
            except Diverged:
                return network, History(trainer.epochs), True

    def run(self, shared: dict[str, LabelledGraphs], inputs: Development, monitor: Monitor) -> Outcome:
        """``shared`` holds the test graphs of every setting."""
        network, history, diverged = self.trained(inputs, monitor)
        size, device = self.config.batch_size, torch.device(self.device)
        measured = {setting: _test(network, self.id.task, graphs, size, device) for setting, graphs in shared.items()}
        return Outcome(
            run=self.id,
            validation=history.scores,
            tests={setting: score for setting, (score, _) in measured.items()},
            triangles={setting: graphs.checksum.triangles for setting, graphs in shared.items()},
            test_loss=measured[self.id.setting][1],
            diverged=diverged,
            parameters=sum(p.numel() for p in network.parameters()),
            trainable=sum(p.numel() for p in network.parameters() if p.requires_grad),
            training_seconds=[round(epoch.training_seconds, 4) for epoch in history.epochs],
        )


@torch.no_grad()
def _test(
    network: EntryNetwork, name: str, graphs: LabelledGraphs, size: int, device: torch.device
) -> tuple[float | None, float | None]:
    """The score over all the items at once, and the mean over batches of the loss that training minimises."""
    (task, metric, rank), K, truth = OBJECTIVES[name], graphs.complex, graphs.truth[name]
    network.eval()
    batches, outputs, losses = [K[i : i + size].to(device) for i in range(0, len(K), size)], [], []
    counts = [len(batch) if rank is None else batch.count(rank) for batch in batches]
    for batch, right in zip(batches, task.encode(truth).to(device).split(counts), strict=True):
        output, own_loss = network(batch, answers=Answers(torch.arange(len(right), device=device), right))
        outputs.append(output)
        losses.append((task.loss(output, right) + own_loss).item())
    predicted, loss = task.decode(torch.cat(outputs)), sum(losses) / len(losses)
    return metric(predicted, truth) if np.isfinite(predicted).all() else None, loss if math.isfinite(loss) else None
