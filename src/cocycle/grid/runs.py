"""One run of a grid, and the little that is kept of it."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from cocycle import user_code
from cocycle.errors import Diverged, InputError
from cocycle.grid.file import as_keys
from cocycle.training.callbacks import Monitor
from cocycle.training.experiment import Experiment, FitResult, FitSpec
from cocycle.training.fingerprint import fingerprint
from cocycle.training.store import RunResult, RunSpec


@dataclass(frozen=True)
class RunScores(RunResult):
    """A run's scores without its weights and learning curves, or else the reason for its ``failure``."""

    validation: float = math.nan
    validation_loss: float = math.nan
    test: float = math.nan
    left_out: list[float] = field(default_factory=list)
    parameters: int | None = None
    seconds: float = math.nan
    epochs: int | None = None
    lift: str = ""
    failure: str = ""

    def __str__(self) -> str:
        return self.failure or f"validation {self.validation:.4g}"


def reason(error: Exception) -> str:
    """Our own errors explain themselves. Of any other, its type and place are given too."""
    return (
        as_keys(str(error))
        if isinstance(error, InputError | Diverged | ChildProcessError)
        else user_code.failure(error)
    )


@dataclass(frozen=True, eq=False)
class TrialSpec(RunSpec[Any]):
    """A fit on the data set called ``data``. Renaming that, or the model, leaves its name in the store as it is.

    ``setting`` is a fingerprint of the release, the data, the split and the lifting.
    """

    data: str
    setting: str
    fit: FitSpec

    result_type: ClassVar[Any] = FitResult

    def __str__(self) -> str:
        return self._name

    @cached_property
    def _name(self) -> str:
        fit = self.fit
        return fingerprint(self.setting, fit.candidate.key, fit.fold, fit.trial, fit.thresholds)

    @property
    def title(self) -> str:
        return f"{self.data}, {self.fit.title}"

    def run(self, shared: None, inputs: Experiment | str, monitor: Monitor) -> Any:
        """``inputs`` is the row's experiment, or the reason why there is none."""
        if isinstance(inputs, str):
            raise InputError(inputs)
        try:
            return self.fit.run(inputs, None, monitor)
        except (InputError, Diverged):
            raise
        except Exception as error:  # one model's bug, or its lack of memory, must not stop the others
            raise InputError(reason(error)) from error


class ScoredSpec(TrialSpec):
    """A run that diverges would do so again, so that is a result. Any other failure is tried again next time."""

    result_type = RunScores

    def run(self, shared: None, inputs: Any, monitor: Monitor) -> RunScores:
        try:
            found: FitResult = super().run(shared, inputs, monitor)
        except Diverged as error:
            return RunScores(failure=reason(error))
        return RunScores(
            validation=found.validation,
            validation_loss=found.validation_loss,
            test=found.tests[inputs.metrics[0].name],
            left_out=found.left_out,
            parameters=found.parameters,
            seconds=found.seconds,
            epochs=len(found.epochs),
            lift=inputs.lift.name if inputs.lift else "",
        )
