"""Draws results/challenge/leaderboard.png from the summaries beside it."""

import json
from pathlib import Path

import pandas as pd

from cocycle.challenge import TASKS
from cocycle.challenge.reports import field
from cocycle.report import leaderboard, render

RESULTS = Path(__file__).parents[1] / "results" / "challenge"
STUDIES = {"belief": "belief (ours, not an entry)", "nsp-submission": "NSP, rerun", "gauge-submission": "GAUGE, rerun"}


def scores(task: str) -> dict[str, pd.Series]:
    """Of the studies that have been run on the task."""
    paths = {label: RESULTS / name / "summary.json" for name, label in STUDIES.items()}
    found = {label: json.loads(path.read_text())["tasks"].get(task) for label, path in paths.items() if path.exists()}
    return {label: pd.DataFrame(some["settings"]).loc["score"].astype(float) for label, some in found.items() if some}


if __name__ == "__main__":
    figure = leaderboard.strip_plot([field(task, scores(task)) for task in TASKS])
    (RESULTS / "leaderboard.png").write_bytes(render(figure, "png"))
