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
    found = {
        label: json.loads((RESULTS / name / "summary.json").read_text())["tasks"] for name, label in STUDIES.items()
    }
    return {label: pd.DataFrame(tasks[task]["settings"]).loc["score"].astype(float) for label, tasks in found.items()}


if __name__ == "__main__":
    figure = leaderboard.among([field(task, scores(task)) for task in TASKS])
    (RESULTS / "leaderboard.png").write_bytes(render(figure, "png"))
