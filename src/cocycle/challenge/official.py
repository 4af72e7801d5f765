"""``results.json``, as the challenge's own notebook writes it."""

import statistics
from datetime import UTC, datetime
from typing import Any

from cocycle.challenge.protocol import COMMUNITIES, SETTINGS
from cocycle.challenge.runs import Outcome
from cocycle.challenge.summary import Summary
from cocycle.data.named.universe import DEGREE, EXPONENT, HOMOPHILY

NOTE = "Each cell is the mean over train seeds of the test score, in distribution."


def results(summary: Summary, study_id: str) -> dict[str, Any]:
    """``partial`` and ``options`` are our own additions to the metadata."""
    entry = summary.entry
    metadata = {
        "study_id": study_id,
        "model_config": f"{entry.architecture.domain}/{entry.name}",
        "generated_at_utc": datetime.now(UTC).isoformat(),
        "n_runs": len(summary.outcomes),
        "train_seeds": sorted({outcome.run.seed for outcome in summary.outcomes}),
        "heatmap_note": " ".join([*summary.notes, NOTE]),
        "partial": summary.partial,
        "options": entry.choices,
    }
    return {"metadata": metadata, "results": [_row(entry.name, outcome) for outcome in summary.outcomes]}


def _row(model: str, outcome: Outcome) -> dict[str, Any]:
    (task, setting, seed), seconds = outcome.run, outcome.training_seconds
    homophily, degree, exponent = SETTINGS[setting]
    ranges = {"hom": HOMOPHILY[homophily], "deg": DEGREE[degree], "gamma": EXPONENT[exponent]}
    spelt = "__".join(f"{name}_{low:g}-{high:g}" for name, (low, high) in ranges.items())
    kept = 2 if task == COMMUNITIES else 4
    return {
        "experiment": task,
        "wandb_project": f"challenge_{task}",
        "wandb_run_name": f"{model}_{spelt}__s{seed}",
        "train_seed": seed,
        "homophily": homophily,
        "avg_degree": degree,
        "power_law": exponent,
        "run_slug": setting,
        "test_loss": outcome.test_loss,
        **dict(_scores(outcome, setting)),
        "ood_test": {other: dict(_scores(outcome, other)[:kept]) for other in SETTINGS if other != setting},
        "output_dir": "runs",
        "wandb_config": {
            "AvgTime/train_epoch_mean": statistics.fmean(seconds) if seconds else None,
            "AvgTime/train_epoch_std": statistics.pstdev(seconds) if seconds else None,
            "model/params/total": outcome.parameters,
            "model/params/trainable": outcome.trainable,
            "model/params/non_trainable": outcome.parameters - outcome.trainable,
        },
    }


def _scores(outcome: Outcome, setting: str) -> list[tuple[str, float | None]]:
    value, triangles, counts = outcome.tests[setting], outcome.triangles[setting], outcome.run.task != COMMUNITIES
    return [
        ("test_best_rerun_accuracy", None if counts else value),
        ("test_best_rerun_mse", value if counts else None),
        ("test_triangles_total_structural", float(triangles) if counts else None),
        ("test_mse_by_total_triangles", outcome.score(setting) if counts and triangles and value is not None else None),
    ]
