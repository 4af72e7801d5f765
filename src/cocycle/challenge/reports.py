"""The files that are made from a folder's runs."""

import json
from typing import Any

import pandas as pd

from cocycle.challenge import official
from cocycle.challenge.protocol import SETTINGS, TRIANGLES
from cocycle.challenge.summary import MEASURES, Standing, Summary, entrants
from cocycle.report import Facts, Plot, Section, Table, leaderboard, page, render

FILES = "results.json", "summary.json", "report.html", "in_distribution.png", "out_of_distribution.png"


def contents(summary: Summary, study_id: str) -> dict[str, bytes]:
    standings, name = list(summary.standings.values()), str(summary.entry)
    inside = leaderboard.heat_maps([_inside(standing) for standing in standings], summary.title, height=2.6)
    outside = leaderboard.heat_maps([_outside(standing) for standing in standings], summary.title, height=5.2)
    sections = [Section("Read this first", summary.notes)] * bool(summary.notes)
    sections += [Section(_measure(standing.task), [Table(standing.rows())]) for standing in standings]
    if summary.official:
        fields = [field(standing.task, {name: standing.scores}) for standing in standings]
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


def _inside(standing: Standing) -> leaderboard.HeatMap:
    levels = pd.MultiIndex.from_tuples(
        [(h, f"{d} {pl}") for h, d, pl in SETTINGS.values()], names=["homophily", "degree, exponent"]
    )
    scores = standing.scores.reindex(list(SETTINGS)).set_axis(levels).unstack(sort=False)
    return leaderboard.HeatMap(_measure(standing.task), scores, logarithmic=standing.task == TRIANGLES)


def _outside(standing: Standing) -> leaderboard.HeatMap:
    scores = standing.transfer.reindex(list(SETTINGS)).rename_axis(index="trained on", columns="tested on")
    return leaderboard.HeatMap(_measure(standing.task), scores, logarithmic=standing.task == TRIANGLES)


def _json(value: Any) -> bytes:
    return (json.dumps(value, indent=2, allow_nan=False) + "\n").encode()
