"""Pretraining the in-context model on synthetic tasks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.console import Console
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from cocycle import files
from cocycle.catalogue.incontext import InContext
from cocycle.errors import require_seed
from cocycle.incontext import Columns, Context, InContextModel, Views
from cocycle.incontext.prior.tasks import Problem, random_problem
from cocycle.options import typed
from cocycle.training.adam import Adam
from cocycle.training.callbacks import Callback, Epoch, Monitor, with_tensorboard
from cocycle.training.config import TrainConfig
from cocycle.training.incontext.weights import FORMAT
from cocycle.training.loop import Step, Trainer
from cocycle.training.randomness import seeded
from cocycle.training.store import output_folder

GRAPHS, OF_VALUES = 32, 5  # in an epoch; and those of them whose target is a number
CONTEXTS = (True, True, True, False)  # on each graph: whether its labels are few
STACKING_LOSS = 0.2  # the weight of the loss before refinement, on which the model relies when labels are many

Task = tuple[Problem, Views, Context]


@dataclass(frozen=True)
class SyntheticCourse:
    """An epoch is 128 new tasks, and a batch is ``batch_size`` of them."""

    epochs: int = 160
    lr: float = 0.003
    batch_size: int = 4

    @property
    def training(self) -> TrainConfig:
        return TrainConfig(self.lr, epochs=self.epochs, batch_size=self.batch_size, schedule="cosine")


def pretrain_incontext(
    out: str | PathLike[str],
    *,
    callbacks: Sequence[Callback] = (),
    tensorboard: str | PathLike[str] | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Make the weights of ``incontext`` anew, and return a record of how. ``train(..., weights=out)`` then uses them.

    If the call is stopped, the same call goes on from where it was. The options are ``epochs``, ``lr`` and
    ``batch_size``.
    """
    require_seed(seed)
    course, observers = SyntheticCourse(**typed(options, SyntheticCourse)[0]), with_tensorboard(callbacks, tensorboard)
    config, say = course.training, Console(stderr=True, quiet=not progress, highlight=False).print

    def report(epoch: Epoch, _: nn.Module) -> None:
        say(f"epoch {epoch.number} of {epoch.most}: loss {epoch.loss:.4f}")

    with output_folder(out, [FORMAT.name], overwrite, asdict(course), seed) as output:
        with seeded(seed, torch.device("cpu")):
            model = InContextModel()
        folder = output.store().folder
        history = SyntheticTrainer(model, config, seed).fit(
            Monitor("pretraining", [report, *observers], folder and folder / "pretraining.checkpoint")
        )
        seconds = sum(epoch.seconds for epoch in history.epochs)
        record = {"settings": asdict(course) | {"seed": seed}, "losses": history.losses, "seconds": seconds}

        def save(folder: Path, overwrite: bool) -> None:
            files.write({folder / FORMAT.name: FORMAT.dumps(record, model.state_dict())}, overwrite)

        output.finish(save)
    return record


class SyntheticTrainer(Trainer):
    """No task is seen twice, so there is nothing to overfit and no validation. Each epoch has a seed of its own."""

    network: InContextModel

    def __init__(self, model: InContextModel, config: TrainConfig, seed: int) -> None:
        super().__init__(model, model, InContext(), config, torch.device("cpu"))
        self.optimizer, self.seed = _ClippedAdam(model.parameters()), seed

    def steps(self, epoch: int) -> Iterator[Step]:
        rng, tasks = np.random.default_rng([self.seed, epoch]), []
        for number in range(GRAPHS):
            problem = random_problem(rng, regression=number < OF_VALUES)
            views = Views.of(problem.neighbours, Columns.of(problem.x))
            tasks += [(problem, views, problem.context(rng, few)) for few in CONTEXTS]
        order, size = rng.permutation(len(tasks)), self.config.batch_size
        for start in range(0, len(tasks), size):  # every step has as many losses, which the loop adds up by position
            yield (self._loss_on(*tasks[i]) for i in order.take(range(start, start + size), mode="wrap")), 1

    def validate(self, epoch: int, losses: list[float]) -> None:
        return None

    def _loss_on(self, problem: Problem, views: Views, context: Context) -> Tensor:
        """On the unlabelled nodes, and scaled so that knowing nothing costs about 1."""
        hidden = torch.ones(len(problem.y), dtype=torch.bool).index_fill_(0, context.nodes, False)
        truth = problem.y[hidden]

        def loss(outputs: Tensor) -> Tensor:
            if context.classifies:
                return cross_entropy(outputs[hidden], truth) / math.log(truth.shape[1])
            return mse_loss(outputs[hidden], truth)

        first, refined = self.network.stages(views, context)
        return torch.lerp(loss(refined), loss(first), STACKING_LOSS)


class _ClippedAdam(Adam):
    """Now and then a task has a gradient that is many times the usual one."""

    def step(self, lr: float) -> None:
        nn.utils.clip_grad_norm_(self.parameters, 3.0)
        super().step(lr)
