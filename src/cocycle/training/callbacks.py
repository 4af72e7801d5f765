"""What a run reports after each epoch, and to whom."""

import math
import re
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from cocycle.errors import InputError, require
from cocycle.training.distributed import team


class Epoch(NamedTuple):
    """One epoch of training, as callbacks get it.

    Attributes
    ----------
    run
        The run's title, such as ``"gcn, run 1 of 5"``.
    number, most
        This epoch, counted from 1, and the most that the run may take.
    lr, loss
        The learning rate, and the mean training loss.
    validation, validation_loss
        The metric and the loss on the validation part; None if this epoch was not validated.
    training_seconds, seconds
        Its time before validation, and in all.
    """

    run: str
    number: int
    most: int
    lr: float
    loss: float
    validation: float | None
    validation_loss: float | None
    training_seconds: float
    seconds: float


Callback = Callable[[Epoch, nn.Module], Any]
"""Called after each epoch with the network. Returning True stops the run, which keeps its best weights so far."""


class Monitor(NamedTuple):
    """What follows one run: its title, its callbacks, the file for its checkpoints, and when it must end.

    The ``deadline`` is a time of `time.perf_counter`.
    """

    title: str = ""
    callbacks: Sequence[Callback] = ()
    checkpoint: Path | None = None
    deadline: float = math.inf

    def calling(self, *callbacks: Callback) -> "Monitor":
        return self._replace(callbacks=(*self.callbacks, *callbacks))

    def should_stop(self, epoch: Epoch, network: nn.Module) -> bool:
        """Call every callback. Only a truth value counts, not what one that logs may happen to return."""
        answers = [callback(epoch, network) for callback in self.callbacks]
        return any(a is True or (getattr(a, "dtype", None) in (np.bool_, torch.bool) and bool(a)) for a in answers)


class History(NamedTuple):
    """The epochs of a run, and the number of the one whose weights were kept."""

    epochs: Sequence[Epoch] = ()
    best_epoch: int = 0

    @property
    def losses(self) -> list[float]:
        return [epoch.loss for epoch in self.epochs]

    @property
    def scores(self) -> list[float]:
        """The score of each validation."""
        return [epoch.validation for epoch in self.epochs if epoch.validation is not None]

    @property
    def seconds_per_epoch(self) -> float:
        return float(np.median([epoch.seconds for epoch in self.epochs] or [0]))


class TensorBoard:
    """A callback that logs each run's curves in a folder of its own, under ``folder``."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        if find_spec("tensorboard") is None:
            raise InputError("`tensorboard=` needs TensorBoard, which is not installed. Run: pip install tensorboard")
        self.folder, self.run = Path(folder), ""
        self.writer: Any = None

    def __call__(self, epoch: Epoch, network: nn.Module) -> None:
        from torch.utils.tensorboard import SummaryWriter

        if not team().leads:
            return
        if epoch.run != self.run:  # the runs of one process follow one another
            if self.writer is not None:
                self.writer.close()
            folder = self.folder / re.sub(r"\W+", "-", epoch.run)
            self.run, self.writer = epoch.run, SummaryWriter(folder, purge_step=epoch.number)  # resuming repeats epochs
        for name in ("lr", "loss", "validation", "validation_loss"):
            if (value := getattr(epoch, name)) is not None:
                self.writer.add_scalar(name, value, epoch.number)
        self.writer.flush()

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorBoard, (self.folder,)


def with_tensorboard(callbacks: Sequence[Callback], folder: str | PathLike[str] | None) -> list[Callback]:
    sound = isinstance(callbacks, Sequence) and all(map(callable, callbacks))
    require(sound, "callbacks", callbacks, "a list of functions of an epoch and a network")
    return list(callbacks) if folder is None else [*callbacks, TensorBoard(folder)]
