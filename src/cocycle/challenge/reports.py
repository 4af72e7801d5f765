"""The files that are made from a folder's runs."""

import json
from typing import Any

import pandas as pd

from cocycle.challenge import official
from cocycle.challenge.protocol import SETTINGS, TRIANGLES
from cocycle.challenge.summary import MEASURES, Ranking, Summary, entrants
from cocycle.report import Facts, Plot, Section, Table, leaderboard, page, render

FILES = "results.json", "summary.json", "report.html", "in_distribution.png", "out_of_distribution.png"


def contents(summary: Summary, study_id: str) -> dict[str, bytes]:
    rankings, name = list(summary.standings.values()), str(summary.entry)
    inside = leaderboard.heat_maps([_inside(ranking) for ranking in rankings], summary.title, height=2.6)
    outside = leaderboard.heat_maps([_outside(ranking) for ranking in rankings], summary.title, height=5.2)
    sections = [Section("Read this first", summary.notes)] if summary.notes else []
    sections += [Section(_measure(ranking.task), [Table(ranking.rows())]) for ranking in rankings]
    if summary.official:
        fields = [field(ranking.task, {name: ranking.scores}) for ranking in rankings]
        caption = "The mean over seeds in each setting. Each grey dot is a published entry."
        sections.append(Section("Among the entrants", [Plot(leaderboard.strip_plot(fields), caption)]))
    options = {key: str(value).lower() for key, value in summary.to_dict()["options"].items() if value is not None}
    sections += [
        Section("In distribution", [Plot(inside, "The mean test score over seeds. Blank cells were not run.")]),
        Section("Out of distribution", [Plot(outside, "The same weights on the test graphs of every setting.")]),
        Section("Options", [Facts(options)]),
    ]
    made = (
        _json(official.results(summary, study_id)),
        _json(summary.to_dict()),
        page("TDL Challenge 2026", name, sections),
    )
    return dict(zip(FILES, (*made, render(inside, "png"), render(outside, "png")), strict=True))


def field(task: str, own: dict[str, Any]) -> leaderboard.TaskScores:
    """Some models' scores by setting, with the entrants'."""
    return leaderboard.TaskScores(_measure(task), entrants(task), own, logarithmic=task == TRIANGLES)


def _measure(task: str) -> str:
    return f"{task.replace('_', ' ').capitalize()}: {MEASURES[task]}"


def _inside(ranking: Ranking) -> leaderboard.HeatMap:
    levels = pd.MultiIndex.from_tuples(
        [(h, f"{d} {pl}") for h, d, pl in SETTINGS.values()], names=["homophily", "degree, exponent"]
    )
    scores = ranking.scores.reindex(list(SETTINGS)).set_axis(levels).unstack(sort=False)
    return leaderboard.HeatMap(_measure(ranking.task), scores, logarithmic=ranking.task == TRIANGLES)


def _outside(ranking: Ranking) -> leaderboard.HeatMap:
    scores = ranking.transfer.reindex(list(SETTINGS)).rename_axis(index="trained on", columns="tested on")
    return leaderboard.HeatMap(_measure(ranking.task), scores, logarithmic=ranking.task == TRIANGLES)


def _json(value: Any) -> bytes:
    return (json.dumps(value, indent=2, allow_nan=False) + "\n").encode()
