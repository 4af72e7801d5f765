"""What an experiment found for one model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cocycle import layout
from cocycle.data import Dataset
from cocycle.training.callbacks import Epoch, History
from cocycle.training.config import Candidate
from cocycle.training.distributed import usable
from cocycle.training.experiment import Experiment
from cocycle.training.metrics import Array
from cocycle.training.predictor import Predictor
from cocycle.training.tasks import Fold

FORMAT_VERSION = 1
MOST_TARGETS_SHOWN = 20
TITLES = {"features": "features only", "label_propagation": "label propagation", "adamic_adar": "Adamic–Adar"}


@dataclass(frozen=True)
class Score:
    """One value per run.

    >>> print(Score((0.8, 0.9, 0.7)))
    0.8000 ± 0.2484
    """

    runs: tuple[float, ...]
    left_out: Sequence[Sequence[float]] = field(default=(), compare=False, repr=False)
    """For a test score by the main metric: each run's scores without each group of its items."""

    @classmethod
    def of(cls, values: Iterable[float], left_out: Iterable[Sequence[float]] = ()) -> "Score":
        """Leaves out the runs in which it is undefined, as a rare label's may be."""
        defined = tuple(value for value in values if not np.isnan(value))
        return cls(defined, [some for some in left_out if not np.isnan(some).any()])

    @property
    def mean(self) -> float:
        return float(np.mean(self.runs)) if self.runs else np.nan

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's 95% interval for the mean; None after a single run."""
        if (n := len(self.runs)) < 2:
            return None
        margin = float(stdtrit(n - 1, 0.975) * np.std(self.runs, ddof=1) / np.sqrt(n))
        return self.mean - margin, self.mean + margin

    def to_dict(self) -> dict[str, Any]:
        mean = self.mean if self.runs else None
        return {"mean": mean, "interval": self.interval and list(self.interval), "runs": list(self.runs)}

    @property
    def style(self) -> str:
        return ".4f" if 1e-2 <= abs(self.mean) < 1e4 or self.mean == 0 else ".3e"

    def __str__(self) -> str:
        return self.text(self.style)

    def text(self, style: str, sign: str = "") -> str:
        if not self.runs:
            return "undefined"
        return f"{self.mean:{sign}{style}}" + (f" ± {self.interval[1] - self.mean:{style}}" if self.interval else "")


class Scores(NamedTuple):
    """The scores of a model by one metric or on one target, and the test scores of its baselines."""

    metric: str
    test: Score
    baselines: dict[str, Score]
    validation: Score | None = None

    def to_dict(self) -> dict[str, Any]:
        found = {"test": self.test.to_dict(), "baselines": {name: s.to_dict() for name, s in self.baselines.items()}}
        return (
            found
            if self.validation is None
            else {"metric": self.metric, **found, "validation": self.validation.to_dict()}
        )


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The values of a `Result`, which the report reads."""

    data: str
    task: str
    splits: str
    split_sizes: list[dict[str, int]]
    metric: str
    test: Score
    validation: Score
    baselines: dict[str, Score]
    other_metrics: tuple[Scores, ...]
    targets: dict[str, Scores]
    model: Predictor
    predictions: pd.DataFrame
    best_run: int
    histories: list[History]
    refit_epochs: int | None
    settings: dict[str, Any]
    notes: tuple[str, ...]
    experiment: Experiment
    candidate: Candidate
    fold: Fold
    lifted: Dataset
    predicted: Array
    scored_model: Predictor
    call: str

    @property
    def name(self) -> str:
        """The model's name."""
        return self.candidate.name

    @property
    def parameters(self) -> int:
        return self.model.parameters

    @property
    def seconds_per_epoch(self) -> float:
        """The median, validation included."""
        return float(np.median([history.seconds_per_epoch for history in self.histories]))

    @property
    def curves(self) -> pd.DataFrame:
        """The learning curves: a row for each epoch of each run."""
        return curves({self.name: self.histories})

    @cached_property
    def importance(self) -> pd.Series:
        """For each column and for the edges, how much worse the validation score is once that input is shuffled."""
        from cocycle.training.importance import importance

        return importance(self.scored_model, self.fold, usable(self.experiment.device))

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints, and metrics.json holds."""
        return {
            "format_version": FORMAT_VERSION,
            "cocycle_version": version("cocycle"),
            "data": self.data,
            "model": self.name,
            "task": self.task,
            "splits": self.splits,
            "split_sizes": self.split_sizes,
            **Scores(self.metric, self.test, self.baselines, self.validation).to_dict(),
            "other_metrics": {other.metric: other.to_dict() for other in self.other_metrics},
            "targets": {name: scores.to_dict() for name, scores in self.targets.items()},
            "parameters": self.parameters,
            "seconds_per_epoch": self.seconds_per_epoch,
            "best_run": self.best_run,
            "best_epochs": [history.best_epoch for history in self.histories],
            "refit_epochs": self.refit_epochs,
            "settings": self.settings,
            "notes": list(self.notes),
        }

    def target_rows(self) -> list[tuple[str, ...]]:
        """A table of each target's test scores, with its header."""
        header = "target", "metric", self.name, *(TITLES.get(name, name) for name in self.baselines)
        rows = [(name, s.metric, str(s.test), *map(str, s.baselines.values())) for name, s in self.targets.items()]
        return [header, *rows]

    def __repr__(self) -> str:
        columns, runs = [Scores(self.metric, self.test, self.baselines), *self.other_metrics], len(self.test.runs)
        rows = [
            ("", *(f"test {column.metric}" for column in columns), "validation"),
            (self.name, *(str(column.test) for column in columns), str(self.validation)),
            *(
                (TITLES.get(key, key), *(str(column.baselines[key]) for column in columns), "")
                for key in self.baselines
            ),
        ]
        lines = [f"{self.name} on {self.data}: {self.task}; {self.splits}", *self.notes, "", indented(rows), ""]
        if len(self.targets) > MOST_TARGETS_SHOWN:
            lines += [f"The score is the mean over {len(self.targets):,} targets; metrics.json has each.", ""]
        elif self.targets:
            lines += [indented(self.target_rows()), ""]
        speed = f", {1000 * self.seconds_per_epoch:,.1f} ms per epoch" if self.histories[0].epochs else ""
        spread = (
            f"Mean ± 95% interval over {runs} runs" if runs > 1 else "One run; `runs=` or `folds=` gives an interval"
        )
        return "\n".join([*lines, f"{spread}. {self.parameters:,} parameters{speed}."])


def curves(histories: Mapping[str, Sequence[History]]) -> pd.DataFrame:
    """From the runs of some models, by their names. Runs and epochs count from 1."""
    rows = [(name, run, *e[1:]) for name, some in histories.items() for run, h in enumerate(some, 1) for e in h.epochs]
    table = pd.DataFrame(rows, columns=["model", "run", "epoch", *Epoch._fields[2:]])
    return table.drop(columns=["most", "training_seconds"]).astype({"validation": float, "validation_loss": float})


def indented(rows: Iterable[Sequence[str]]) -> str:
    return layout.table([("", *row) for row in rows])
