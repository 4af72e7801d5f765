"""What an experiment found."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cocycle import files, layout
from cocycle.training.experiment.runs import Runner
from cocycle.training.experiment.trials import Trial
from cocycle.training.fitting.loop import History
from cocycle.training.metrics import Array
from cocycle.training.prediction.export import to_csv
from cocycle.training.prediction.predictor import Predictor
from cocycle.training.prediction.storage import MODEL_FILE, serialize

FORMAT_VERSION = 1
FILES = (MODEL_FILE, "predictions.csv", "report.html", "metrics.json")
COMPARISON_FILE = "comparison.json"

TITLES = {"features": "features only", "label_propagation": "label propagation", "adamic_adar": "Adamic–Adar"}


@dataclass(frozen=True)
class Score:
    """One value per run.

    >>> print(Score((0.8, 0.9, 0.7)))
    0.8000 ± 0.2484
    """

    runs: tuple[float, ...]

    @property
    def mean(self) -> float:
        return float(np.mean(self.runs))

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's 95% interval for the mean; None after a single run."""
        if (n := len(self.runs)) < 2:
            return None
        margin = float(stdtrit(n - 1, 0.975) * np.std(self.runs, ddof=1) / np.sqrt(n))
        return self.mean - margin, self.mean + margin

    def to_dict(self) -> dict[str, Any]:
        return {"mean": self.mean, "interval": self.interval and list(self.interval), "runs": list(self.runs)}

    @property
    def style(self) -> str:
        return ".4f" if 1e-2 <= abs(self.mean) < 1e4 or self.mean == 0 else ".3e"

    def __str__(self) -> str:
        return self.text(self.style)

    def text(self, style: str, sign: str = "") -> str:
        return f"{self.mean:{sign}{style}}" + (f" ± {self.interval[1] - self.mean:{style}}" if self.interval else "")


class Tested(NamedTuple):
    """The test scores of a model and of its baselines, by one metric."""

    metric: str
    test: Score
    baselines: dict[str, Score]

    def to_dict(self) -> dict[str, Any]:
        baselines = {name: score.to_dict() for name, score in self.baselines.items()}
        return {"test": self.test.to_dict(), "baselines": baselines}


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Scores over all runs, and the model and predictions of the run that validated best.

    Attributes
    ----------
    test, validation
        The ``metric`` in each of the ``runs``, with its ``mean`` and ``interval``.
    baselines
        The test scores, on the same splits, of the best ``constant`` and of an MLP on the ``features`` alone.
        The nodes of one complex also have ``label_propagation``, links ``adamic_adar``, and zero-shot links the
        network ``unpretrained``.
    model, predictions
        Of the run that validated best. The table has a row for each item, with its split.
    other_metrics
        For links and for unbalanced classes, a metric that did not choose the epoch.
    settings
        Every option as that run used it, defaults included.
    runner, trial, predicted
        What was asked for; the best run's split; and its prediction for each item of that split's ``truth``.
    """

    data: str
    task: str
    splits: str
    metric: str
    test: Score
    validation: Score
    baselines: dict[str, Score]
    model: Predictor
    predictions: pd.DataFrame
    best_run: int
    histories: list[History]
    settings: dict[str, Any]
    notes: tuple[str, ...]
    runner: Runner
    trial: Trial
    predicted: Array
    other_metrics: tuple[Tested, ...] = ()

    @property
    def parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.model.network.parameters())

    @property
    def seconds_per_epoch(self) -> float:
        """The median, validation included."""
        return float(np.median([history.seconds_per_epoch for history in self.histories]))

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints, and metrics.json holds."""
        return {
            "format_version": FORMAT_VERSION,
            "cocycle_version": version("cocycle"),
            "data": self.data,
            "model": self.model.network.architecture.name,
            "task": self.task,
            "splits": self.splits,
            "metric": self.metric,
            **Tested(self.metric, self.test, self.baselines).to_dict(),
            "validation": self.validation.to_dict(),
            "other_metrics": {other.metric: other.to_dict() for other in self.other_metrics},
            "parameters": self.parameters,
            "seconds_per_epoch": self.seconds_per_epoch,
            "best_run": self.best_run,
            "best_epochs": [history.best_epoch for history in self.histories],
            "settings": self.settings,
            "notes": list(self.notes),
        }

    def report(self, command: Sequence[str] | None = None) -> str:
        """A self-contained HTML page. It shows the ``command``, given as words, or else the call that repeats this."""
        from cocycle.training.reporting.pages import result_page

        return result_page(self, command)

    def contents(self, folder: str | PathLike[str], report: str) -> dict[Path, bytes]:
        """The files that `save` writes, in their order."""
        metrics = json.dumps(self.to_dict(), indent=2)
        contents = serialize(self.model), to_csv(self.predictions), report.encode(), metrics.encode()
        return {Path(folder) / name: data for name, data in zip(FILES, contents, strict=True)}

    def save(self, folder: str | PathLike[str], overwrite: bool = False, command: Sequence[str] | None = None) -> None:
        """Write ``model.safetensors``, ``predictions.csv``, the `report` as ``report.html``, and ``metrics.json``.

        If they overwrite the winner of a comparison, its ``comparison.json`` goes too.
        """
        table = Path(folder) / COMPARISON_FILE
        files.write(self.contents(folder, self.report(command)), overwrite, [table] * (overwrite and _is_ours(table)))

    def __repr__(self) -> str:
        name, runs = self.model.network.architecture.name, len(self.test.runs)
        tested = [Tested(self.metric, self.test, self.baselines), *self.other_metrics]
        rows = [
            ("", *(f"test {some.metric}" for some in tested), "validation"),
            (name, *(str(some.test) for some in tested), str(self.validation)),
            *((TITLES.get(key, key), *(str(some.baselines[key]) for some in tested), "") for key in self.baselines),
        ]
        speed = f", {1000 * self.seconds_per_epoch:,.1f} ms per epoch" if self.histories[0].losses else ""
        spread = f"Mean ± 95% interval over {runs} runs" if runs > 1 else "One run; --runs or --folds gives an interval"
        return "\n".join(
            [
                f"{name} on {self.data}: {self.task}; {self.splits}",
                *self.notes,
                "",
                layout.table([("", *row) for row in rows]),
                "",
                f"{spread}. {self.parameters:,} parameters{speed}.",
            ]
        )


def _is_ours(path: Path) -> bool:
    try:
        return "cocycle_version" in json.loads(path.read_bytes())
    except (OSError, ValueError, TypeError):
        return False
