"""An entry's scores, and its place among the entrants."""

import math
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import pandas as pd

from cocycle import layout
from cocycle.challenge.entry import Entry
from cocycle.challenge.protocol import COMMUNITIES, SETTINGS, TASKS, TRIANGLES, grid
from cocycle.challenge.runs import OBJECTIVES, Outcome
from cocycle.errors import choose

FORMAT_VERSION = 1
MEASURES = {COMMUNITIES: "accuracy", TRIANGLES: "MSE per triangle"}


def entrants(task: str) -> pd.DataFrame:
    """The published scores: a row for each entry, named model#pull-request, and a column for each setting.

    >>> scores = entrants("community_detection").mean(axis=1)
    >>> scores.idxmax(), round(float(scores.max()), 4), len(scores)
    ('grit#370', 0.5207, 60)
    """
    return _published().loc[choose("task", task, dict(zip(TASKS, TASKS, strict=True)))].copy()


@cache
def _published() -> pd.DataFrame:
    with (files("cocycle.challenge") / "entrants.csv").open() as file:
        return pd.read_csv(file, skiprows=2, index_col=["task", "entry"])


@dataclass(frozen=True, eq=False)
class Ranking:
    """One task, on the settings that have a run.

    Attributes
    ----------
    transfer
        The mean score over seeds, with a row for each setting trained on and a column for each tested on.
    rivals
        The entrants' scores on the same settings; none, if the protocol was not the official one.
    """

    task: str
    seeds: pd.Series
    transfer: pd.DataFrame
    rivals: pd.DataFrame

    @classmethod
    def of(cls, task: str, outcomes: list[Outcome], official: bool) -> "Ranking":
        trained_on = pd.Index([outcome.run.setting for outcome in outcomes])
        scores = pd.DataFrame([[o.score(s) for s in SETTINGS] for o in outcomes], trained_on, list(SETTINGS))
        groups = scores.groupby(level=0, sort=False)
        transfer = groups.agg(lambda seeds: seeds.mean(skipna=False))  # a failed run must not drop out of a mean
        return cls(task, groups.size(), transfer, entrants(task)[transfer.index].iloc[: None if official else 0])

    @property
    def scores(self) -> pd.Series:
        return pd.Series({setting: self.transfer.at[setting, setting] for setting in self.transfer.index})

    @property
    def mean(self) -> float:
        return float(self.scores.mean(skipna=False))

    @property
    def elsewhere(self) -> pd.Series:
        """For each setting trained on, the mean over the other eleven."""
        return pd.Series({setting: row.drop(setting).mean(skipna=False) for setting, row in self.transfer.iterrows()})

    def place(self, setting: str | None = None) -> dict[str, Any]:
        """In a setting or on the mean of all: the score, its rank if it were added to the entrants, and their best."""
        score, merit = self.mean if setting is None else self.scores[setting], OBJECTIVES[self.task].metric.signed
        elsewhere = self.elsewhere.mean(skipna=False) if setting is None else self.elsewhere[setting]
        rivals = self.rivals.mean(axis=1) if setting is None else self.rivals[setting]
        merits = rivals.map(merit)
        best = merits.idxmax() if len(rivals) else None
        return {
            "score": _finite(score),
            "out_of_distribution": _finite(elsewhere),
            "rank": 1 + int((merits >= merit(score)).sum()) if best and math.isfinite(score) else None,
            "best_entry": best,
            "best_score": best and float(rivals[best]),
        }

    def to_dict(self) -> dict[str, Any]:
        settings = {setting: self.place(setting) | {"seeds": int(count)} for setting, count in self.seeds.items()}
        return {"measure": MEASURES[self.task], "entrants": len(self.rivals), **self.place(), "settings": settings}

    def rows(self) -> list[list[str]]:
        """A table, with its header."""

        def row(name: str, seeds: str, place: dict[str, Any]) -> list[str]:
            own = [name, seeds, number(place["score"]), number(place["out_of_distribution"])]
            if place["best_entry"] is None:
                return own
            rank = f"{place['rank']} of {len(self.rivals) + 1}" if place["rank"] else "none"
            return [*own, rank, f"{number(place['best_score'])} {place['best_entry']}"]

        rows = [row(setting, str(count), self.place(setting)) for setting, count in self.seeds.items()]
        mean = row(
            "mean" if len(rows) == len(SETTINGS) else f"mean of {len(rows)} of {len(SETTINGS)}", "", self.place()
        )
        header = ["setting", "seeds", MEASURES[self.task], "on the other 11", "place", "best entrant"]
        return [header[: len(mean)], *rows, mean]


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """All the runs in a folder. Print it for the tables."""

    entry: Entry
    outcomes: list[Outcome]
    official: bool = True

    @property
    def partial(self) -> bool:
        return len(self.outcomes) < len(grid())

    @property
    def standings(self) -> dict[str, Ranking]:
        """For each task that has a run."""
        by_task = {task: [outcome for outcome in self.outcomes if outcome.run.task == task] for task in TASKS}
        return {task: Ranking.of(task, some, self.official) for task, some in by_task.items() if some}

    @property
    def title(self) -> str:
        """The entry, with what no reader of a figure may miss."""
        title = (
            f"{self.entry}: PARTIAL, {len(self.outcomes)} of {len(grid())} runs" if self.partial else str(self.entry)
        )
        return title if self.official else f"{title}: UNOFFICIAL"

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.partial:
            notes.append(f"PARTIAL: {len(self.outcomes)} of {len(grid())} runs. Means cover only the settings run.")
        if not self.official:
            notes.append("UNOFFICIAL: the data or the training differ from the challenge's.")
        if diverged := [str(outcome.run) for outcome in self.outcomes if outcome.diverged]:
            notes.append(f"These diverged, and were tested with their best weights, if any: {', '.join(diverged)}.")
        return notes

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "entry": str(self.entry),
            "model": self.entry.name,
            "options": self.entry.choices,
            "runs": len(self.outcomes),
            "partial": self.partial,
            "official": self.official,
            "tasks": {task: ranking.to_dict() for task, ranking in self.standings.items()},
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        tables = [f"{task}\n{layout.table(ranking.rows())}" for task, ranking in self.standings.items()]
        return "\n\n".join(["\n".join([f"TDL Challenge 2026: {self.entry}", *self.notes]), *tables])


def number(score: float | None) -> str:
    if score is None or not math.isfinite(score):
        return "none"
    return f"{score:.4f}" if 1e-2 <= score < 1e4 else f"{score:.2e}"


def _finite(score: float) -> float | None:
    return float(score) if math.isfinite(score) else None
