"""One run: training under the official recipe, then testing on every setting."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from cocycle.challenge.entry import Entry
from cocycle.challenge.families import Development, Families, Graphs
from cocycle.challenge.network import EntryNetwork
from cocycle.challenge.protocol import CLASSES, COMMUNITIES, TRIANGLES, Run
from cocycle.errors import Diverged
from cocycle.nn import Answers
from cocycle.training.fitting.batches import Batches
from cocycle.training.fitting.loop import History, fit
from cocycle.training.fitting.randomness import seeded
from cocycle.training.fitting.recipe import Recipe
from cocycle.training.metrics import METRICS, Metric
from cocycle.training.prediction.predictor import usable
from cocycle.training.task import Classification, Regression, Task


class Objective(NamedTuple):
    task: Task
    metric: Metric
    rank: int | None


OBJECTIVES = {
    COMMUNITIES: Objective(Classification(tuple(range(CLASSES))), METRICS["accuracy"], 0),
    TRIANGLES: Objective(Regression(), METRICS["mse"], None),  # never fitted, so the counts stay unscaled
}


class Terms(NamedTuple):
    """What all the runs of a study have in common."""

    entry: Entry
    recipe: Recipe
    device: str = "cpu"


@dataclass(frozen=True)
class Outcome:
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

    run: Run
    validation: list[float]
    tests: dict[str, float | None]
    triangles: dict[str, int]
    test_loss: float | None
    diverged: bool
    parameters: int
    trainable: int
    training_seconds: list[float]

    def score(self, setting: str | None = None) -> float:
        """The accuracy or the MSE per triangle, by default on the run's own setting; NaN if there is none."""
        setting = setting or self.run.setting
        if (value := self.tests[setting]) is None:
            return math.nan
        return value if self.run.task == COMMUNITIES else value / (self.triangles[setting] or math.nan)


def rehearse(runs: list[Run], families: Families) -> None:
    """Raise now whatever the entry's options would raise in these runs."""
    K = families.test(runs[0].setting).complex[:1]
    with torch.random.fork_rng([]):
        for task, _, rank in (OBJECTIVES[name] for name in {run.task for run in runs}):
            EntryNetwork(families.entry, K.features[0].shape[1], task.outputs, rank).float().eval()(K)


def trained(
    run: Run, terms: Terms, development: Development, on_epoch: Callable[[int, float], None]
) -> tuple[EntryNetwork, History | None]:
    """The network with its best weights, and its history unless it diverged. No test graph is read."""
    (task, metric, rank), ((K, truths), training_graphs) = OBJECTIVES[run.task], development
    entry, recipe, device = terms.entry, terms.recipe, usable(terms.device)
    truth, cut = truths[run.task], training_graphs if rank is None else K.structure.starts(0)[training_graphs]
    train, validation = (Batches(K, rank, part, device) for part in np.split(np.arange(len(truth)), [cut]))
    with seeded(run.seed, device):
        network = EntryNetwork(entry, K.features[0].shape[1], task.outputs, rank).to(device, torch.float32)
        try:
            return network, fit(network, task, metric, truth, train, validation, recipe, on_epoch, break_ties=False)
        except Diverged:
            return network, None


def trial(
    run: Run, terms: Terms, development: Development, tests: dict[str, Graphs], on_epoch: Callable[[int, float], None]
) -> Outcome:
    validation: list[float] = []

    def record(epoch: int, score: float) -> None:
        validation.append(score)
        on_epoch(epoch, score)

    network, history = trained(run, terms, development, record)
    size, device = terms.recipe.batch_size, torch.device(terms.device)
    measured = {setting: _test(network, run.task, graphs, size, device) for setting, graphs in tests.items()}
    return Outcome(
        run=run,
        validation=validation,
        tests={setting: score for setting, (score, _) in measured.items()},
        triangles={setting: graphs.checksum.triangles for setting, graphs in tests.items()},
        test_loss=measured[run.setting][1],
        diverged=history is None,
        parameters=sum(p.numel() for p in network.parameters()),
        trainable=sum(p.numel() for p in network.parameters() if p.requires_grad),
        training_seconds=[round(seconds, 4) for seconds in history.training_seconds] if history else [],
    )


@torch.no_grad()
def _test(
    network: EntryNetwork, name: str, graphs: Graphs, size: int, device: torch.device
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
