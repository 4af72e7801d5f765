"""What a comparison found."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cocycle import files, layout
from cocycle.training.comparison.search import Attempt
from cocycle.training.experiment import result
from cocycle.training.experiment.result import COMPARISON_FILE, Result, Score
from cocycle.training.experiment.runs import FEATURES_ONLY, Role
from cocycle.training.fitting.loop import History

FORMAT_VERSION = 1
FILES = (*result.FILES, COMPARISON_FILE)


@dataclass(frozen=True)
class Contender:
    """One model's runs.

    Attributes
    ----------
    options
        Those that were set or tuned. Given to `train`, they repeat these runs.
    seconds
        The mean time of a run.
    trials
        The search, if there was one.
    """

    name: str
    options: dict[str, Any]
    validation: Score
    test: Score
    parameters: int
    seconds: float
    histories: list[History]
    trials: list[Attempt]

    @property
    def seconds_per_epoch(self) -> float:
        return float(np.median([history.seconds_per_epoch for history in self.histories]))

    def to_dict(self) -> dict[str, Any]:
        plain = {
            name: getattr(self, name) for name in ("name", "options", "parameters", "seconds", "seconds_per_epoch")
        }
        scores = {"validation": self.validation.to_dict(), "test": self.test.to_dict()}
        return plain | scores | {"trials": [trial._asdict() for trial in self.trials]}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Several models on the same splits.

    Attributes
    ----------
    models
        By mean validation score, the winner first.
    winner
        Its scores, baselines, best model and predictions, as `train` gives them.
    skipped
        Why each model that could not run did not.
    arguments
        The keywords that `compare` was given.
    """

    models: list[Contender]
    winner: Result
    skipped: dict[str, str]
    notes: tuple[str, ...]
    arguments: dict[str, Any]

    def difference(self, test: Score) -> Score:
        """A test score minus the winner's, split by split."""
        return Score(tuple(np.subtract(test.runs, self.winner.test.runs).tolist()))

    @property
    def baselines(self) -> dict[str, Score]:
        """By their titles, the test scores of those that are not among the models."""
        listed = any(model.name == FEATURES_ONLY for model in self.models)
        some = {name: test for name, test in self.winner.baselines.items() if not (listed and name == Role.FEATURES)}
        return {result.TITLES.get(name, name): test for name, test in some.items()}

    @property
    def table(self) -> pd.DataFrame:
        """A row of means for each model."""
        rows = {
            model.name: (
                model.validation.mean,
                model.test.mean,
                self.difference(model.test).mean,
                model.seconds,
                model.parameters,
            )
            for model in self.models
        }
        return pd.DataFrame.from_dict(
            rows, "index", columns=["validation", "test", "difference", "seconds", "parameters"]
        )

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints, and comparison.json holds."""

        def paired(test: Score) -> dict[str, Any]:
            return {"difference": self.difference(test).to_dict()}

        return {
            "format_version": FORMAT_VERSION,
            "cocycle_version": version("cocycle"),
            **{name: getattr(self.winner, name) for name in ("data", "task", "splits", "metric")},
            "winner": self.models[0].name,
            "models": [model.to_dict() | paired(model.test) for model in self.models],
            "baselines": {name: test.to_dict() | paired(test) for name, test in self.winner.baselines.items()},
            "skipped": self.skipped,
            "notes": list(self.notes),
        }

    def report(self, command: Sequence[str] | None = None) -> str:
        """A self-contained HTML page of all the models, as `Result.report` gives of one."""
        from cocycle.training.reporting.pages import comparison_page

        return comparison_page(self, command)

    def save(self, folder: str | PathLike[str], overwrite: bool = False, command: Sequence[str] | None = None) -> None:
        """Write ``comparison.json``, ``report.html``, and the winner as `Result.save` does."""
        own = {Path(folder) / COMPARISON_FILE: json.dumps(self.to_dict(), indent=2).encode()}
        files.write(self.winner.contents(folder, self.report(command)) | own, overwrite)

    def __repr__(self) -> str:
        won, best = self.winner, self.models[0]
        rows = [("", "validation", f"test {won.metric}", f"minus {best.name}", "s per run", "parameters")]

        def gap(test: Score) -> str:
            return "" if test is best.test else self.difference(test).text(best.test.style, sign="+")

        for model in self.models:
            cost = f"{model.seconds:,.1f}", f"{model.parameters:,}"
            rows.append((model.name, str(model.validation), str(model.test), gap(model.test), *cost))
        rows += [(title, "", str(test), gap(test), "", "") for title, test in self.baselines.items()]
        runs = len(won.test.runs)
        spread = f"Mean ± 95% interval over {runs} runs; differences are paired by split." if runs > 1 else "One run."
        spelt = {name: "auto" if value is None else str(value).lower() for name, value in best.options.items()}
        chosen = " ".join(f"--set {shlex.quote(f'{name}={value}')}" for name, value in spelt.items())
        return "\n".join(
            [
                f"{won.data}: {won.task}; {won.splits}",
                *self.notes,
                "",
                layout.table([("", *row) for row in rows]),
                "",
                *(f"{name} was skipped: {why}" for name, why in self.skipped.items()),
                spread,
                f"The winner on validation: --model {best.name} {chosen}".rstrip(),
            ]
        )
