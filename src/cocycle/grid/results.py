"""What a benchmark found."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from cocycle.grid.runs import RunScores
from cocycle.training.leaderboard import Difference
from cocycle.training.results import Score, indented

FORMAT_VERSION = 1
COLUMNS = (
    "data",
    "model",
    "lift",
    "run",
    "metric",
    "validation",
    "test",
    "parameters",
    "seconds",
    "epochs",
    "options",
    "failure",
)


@dataclass(frozen=True)
class RowScores:
    """One row's runs on one data set, by their numbers from 1. ``options`` are those that were set or tuned."""

    title: str
    model: str
    lift: str
    options: dict[str, Any]
    runs: dict[int, RunScores]

    @property
    def failure(self) -> str:
        """A mean over the splits that happened to work would not be comparable, so one failure fails the row."""
        reasons = [run.failure for run in self.runs.values() if run.failure]
        if 0 < len(reasons) < len(self.runs):
            return f"In {len(reasons)} of {len(self.runs)} runs: {reasons[0]}"
        return next(iter(reasons), "")

    @property
    def validation(self) -> Score:
        return Score.of(run.validation for run in self.runs.values())

    @property
    def test(self) -> Score:
        return Score.of((run.test for run in self.runs.values()), (run.left_out for run in self.runs.values()))

    @property
    def validation_loss(self) -> float:
        return float(np.mean([run.validation_loss for run in self.runs.values()]))

    @property
    def seconds(self) -> float:
        """The median, since a process's first run also loads or compiles kernels."""
        return float(np.median([run.seconds for run in self.runs.values()]))

    @property
    def parameters(self) -> int:
        return max(run.parameters or 0 for run in self.runs.values())


@dataclass(frozen=True)
class DataScores:
    """All the rows on one data set. ``sign`` is −1 if lower scores are better."""

    name: str
    task: str
    splits: str
    metric: str
    sign: float
    notes: tuple[str, ...]
    rows: list[RowScores]

    @cached_property
    def ranked(self) -> list[RowScores]:
        """The rows that ran, by mean validation score. The validation loss settles ties."""
        ran = (row for row in self.rows if not row.failure)
        return sorted(ran, key=lambda row: (-self.sign * row.validation.mean, row.validation_loss))

    @property
    def winner(self) -> RowScores | None:
        return self.ranked[0] if self.ranked else None

    @property
    def heading(self) -> str:
        return f"{self.name} ({self.metric})"

    def difference(self, row: RowScores) -> Score:
        """A row's test score minus the winner's, split by split."""
        return Difference.between(row.test, self.ranked[0].test)

    def leaderboard(self) -> list[tuple[str, ...]]:
        """A table of the rows that ran, with its header."""
        table: list[tuple[str, ...]] = [
            ("", "validation", f"test {self.metric}", "minus winner", "s per run", "parameters")
        ]
        for row in self.ranked:
            gap = "" if row is self.winner else self.difference(row).text(self.ranked[0].test.style, sign="+")
            cost = f"{row.seconds:,.1f}", f"{row.parameters:,}"
            table.append((row.title, str(row.validation), str(row.test), gap, *cost))
        return table

    def to_dict(self) -> dict[str, Any]:
        def described(row: RowScores) -> dict[str, Any]:
            scores = {"validation": row.validation, "test": row.test, "difference": self.difference(row)}
            plain = {"name": row.title, "model": row.model, "lift": row.lift, "options": row.options}
            costs = {"parameters": row.parameters, "seconds": row.seconds}
            return plain | costs | {name: score.to_dict() for name, score in scores.items()}

        return {
            **{name: getattr(self, name) for name in ("name", "task", "splits", "metric")},
            "winner": self.winner and self.winner.title,
            "models": list(map(described, self.ranked)),
            "skipped": {row.title: row.failure for row in self.rows if row.failure},
            "notes": list(self.notes),
        }


@dataclass(frozen=True, repr=False)
class Benchmark:
    """The scores of a grid. ``data`` has those of each data set, by its name."""

    data: dict[str, DataScores]

    @property
    def results(self) -> pd.DataFrame:
        """A row for each run, as in results.csv."""
        records = [
            vars(run)
            | {"data": data.name, "model": row.model, "lift": row.lift, "run": number, "metric": data.metric}
            | {"options": spelt(row.options), "seconds": round(run.seconds, 3)}
            for data in self.data.values()
            for row in data.rows
            for number, run in row.runs.items()
        ]
        return pd.DataFrame(records, columns=COLUMNS).astype({"parameters": "Int64", "epochs": "Int64"})

    @property
    def winners(self) -> dict[str, str]:
        """For each data set on which any row ran, the one with the best mean validation score."""
        return {name: data.winner.title for name, data in self.data.items() if data.winner}

    @property
    def ranks(self) -> pd.DataFrame:
        """Each row's mean rank by validation and by test score, over the data sets for which it is listed.

        Ties share their places, and rows that failed share the last ones.
        """
        merits = [
            (data.name, row.title, bool(row.failure), data.sign * row.validation.mean, data.sign * row.test.mean)
            for data in self.data.values()
            for row in data.rows
        ]
        table, scores = (
            pd.DataFrame(merits, columns=["data", "model", "failed", "validation", "test"]),
            ["validation", "test"],
        )
        table.loc[table["failed"], scores] = -np.inf
        table[scores] = table[scores].round(12).groupby(table["data"]).rank(ascending=False)
        means = {name: (name, "mean") for name in scores}
        found = table.groupby("model", sort=False).agg(**means, data_sets=("data", "size"), failed=("failed", "sum"))
        return found.sort_values(["data_sets", "validation"], ascending=[False, True], kind="stable")

    def failures(self) -> Iterator[str]:
        for data in self.data.values():
            yield from (f"{row.title} on {data.name}: {row.failure}" for row in data.rows if row.failure)

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints."""
        return {
            "format_version": FORMAT_VERSION,
            "cocycle_version": version("cocycle"),
            "data": [data.to_dict() for data in self.data.values()],
            "ranks": self.ranks.to_dict("index"),
        }

    def __repr__(self) -> str:
        lines = []
        for data in self.data.values():
            lines += [f"{data.name}: {data.task}; {data.splits}", *data.notes, "", indented(data.leaderboard()), ""]
        lines += [f"Failed: {failure}" for failure in self.failures()]
        return "\n".join(
            [*lines, "Mean ± 95% interval, with the best on validation first; differences are paired by split."]
        )


def spelt(options: Mapping[str, Any]) -> str:
    """As ``--set`` takes them.

    >>> spelt({"trunk": True, "depth": 4, "walk": None})
    'depth=4 trunk=true walk=auto'
    """
    words = {True: "true", False: "false", None: "auto"}
    values = {name: words[value] if isinstance(value, bool | None) else value for name, value in options.items()}
    return " ".join(f"{name}={value}" for name, value in sorted(values.items()))
