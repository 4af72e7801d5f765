"""What a comparison found."""

import shlex
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from cocycle.catalogue import Architecture
from cocycle.catalogue.graphs import MLP
from cocycle.training import jackknife
from cocycle.training.callbacks import History
from cocycle.training.experiment import FEATURES
from cocycle.training.results import TITLES, Evaluation, Score, curves, indented
from cocycle.training.tune import Trial

FORMAT_VERSION = 1
WITHOUT_EDGES = "without_edges"


class Difference(Score):
    """One test score minus another, split by split. Its interval allows for the size and overlap of the test sets."""

    @classmethod
    def between(cls, ours: Score, theirs: Score) -> "Difference":
        runs, left_out = np.subtract(ours.runs, theirs.runs), np.subtract(ours.left_out, theirs.left_out)
        return cls(tuple(runs.tolist()), left_out.tolist())

    @property
    def interval(self) -> tuple[float, float] | None:
        if len(self.runs) < 2:
            return None
        margin = jackknife.margin(self.runs, self.left_out)
        return self.mean - margin, self.mean + margin


@dataclass(frozen=True)
class ModelScores:
    """One model's runs.

    Attributes
    ----------
    options
        Those that were set or tuned. Given to `train`, they repeat these runs.
    seconds
        The mean time of a run.
    trials
        The search, if there was one.
    weights
        For an ensemble, those of its members in the run that would be saved.
    hurried
        Whether a budget of time shortened its training.
    targets
        With several targets or labels, the test score of each.
    """

    name: str
    options: dict[str, Any]
    validation: Score
    test: Score
    parameters: int
    seconds: float
    histories: list[History]
    trials: list[Trial]
    architecture: Architecture
    weights: dict[str, float]
    hurried: bool
    targets: dict[str, Score]

    @property
    def features_only(self) -> bool:
        return type(self.architecture) is MLP

    @property
    def seconds_per_epoch(self) -> float:
        return float(np.median([history.seconds_per_epoch for history in self.histories]))

    def to_dict(self) -> dict[str, Any]:
        plain = {
            name: getattr(self, name) for name in ("name", "options", "parameters", "seconds", "seconds_per_epoch")
        }
        scores = {"validation": self.validation.to_dict(), "test": self.test.to_dict()}
        scores["targets"] = {name: {"test": test.to_dict()} for name, test in self.targets.items()}
        return (
            plain
            | scores
            | {"trials": [trial._asdict() for trial in self.trials]}
            | ({"weights": self.weights} if self.weights else {})
        )


@dataclass(frozen=True, eq=False, repr=False)
class Leaderboard:
    """The values of a `Comparison`, which the report reads."""

    models: list[ModelScores]
    winner: Evaluation
    skipped: dict[str, str]
    notes: tuple[str, ...]
    arguments: dict[str, Any]
    best_single: ModelScores
    """The best model that reads the structure, if any does, and is no ensemble."""

    def difference(self, test: Score) -> Score:
        """A test score minus the winner's, split by split."""
        return Difference.between(test, self.winner.test)

    @property
    def baselines(self) -> dict[str, Score]:
        """By their titles, the test scores of those that are not among the models."""
        listed = any(model.features_only for model in self.models)
        some = {name: test for name, test in self.winner.baselines.items() if not (listed and name == FEATURES)}
        names = [model.name for model in self.models]
        titles = TITLES | {WITHOUT_EDGES: f"{self.best_single.name} without edges"}
        return {titles.get(name, name): test for name, test in some.items() if name not in names}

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

    @property
    def curves(self) -> pd.DataFrame:
        """The learning curves: a row for each epoch of each model's runs."""
        return curves({model.name: model.histories for model in self.models})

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
            "targets": {name: scores.to_dict() for name, scores in self.winner.targets.items()},
            "skipped": self.skipped,
            "notes": list(self.notes),
        }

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
        typed = best.name if best.architecture.plugin else best.architecture.name
        how = best.name if best.weights else f"--model {typed} {chosen}"
        return "\n".join(
            [
                f"{won.data}: {won.task}; {won.splits}",
                *self.notes,
                "",
                indented(rows),
                "",
                *(f"{name} was skipped: {why}" for name, why in self.skipped.items()),
                spread,
                f"The winner on validation: {how}".rstrip(),
            ]
        )
