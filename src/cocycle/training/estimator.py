"""What is fitted on a fold and then predicts: a network, or a baseline."""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch import Tensor

from cocycle.training.callbacks import History, Monitor
from cocycle.training.metrics import Array

if TYPE_CHECKING:
    from cocycle.training.tasks import Fold, Task


class Estimator:
    """``fit`` may learn from the training labels and choose by the validation labels. It never reads a test label.

    It takes the graphs for those from `Fold.at`. If it calibrates its predictions, it sets ``task``.
    """

    task: Task | None = None
    parameters: int = 0
    notes: tuple[str, ...] = ()

    def fit(self, fold: Fold, monitor: Monitor) -> History:
        """One that has no epochs returns an empty history."""
        return History()

    def predict(self, fold: Fold) -> Array:
        """A prediction for each item of ``fold.truth``, from ``fold.data``. That may be a stage of the fitted fold."""
        raise NotImplementedError

    def state_dict(self) -> dict[str, Tensor]:
        """What must be kept to predict again without fitting."""
        return {}
