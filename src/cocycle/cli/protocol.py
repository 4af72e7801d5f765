"""The options of `train` and `compare` that say what is predicted, and how it is split, trained and scored."""

from typing import Annotated, Any

from cocycle.cli.arguments import option
from cocycle.options import assignments

Folds = Annotated[int | None, option("Cross-validate over K folds.", metavar="K")]
Split = Annotated[str | None, option("Use random splits, such as 50/25/25.", metavar="A/B/C")]
Shots = Annotated[int | None, option("Train on K labels per class; 0 for zero-shot links with --from.", metavar="K")]
Task = Annotated[str | None, option("classification, regression or link.", metavar="KIND")]
Metric = Annotated[
    str | None, option("accuracy, balanced_accuracy, f1, roc_auc, ap, log_loss; rmse, mse, mae, r2.", metavar="NAME")
]
Seed = Annotated[int, option("The seed of splits and weights (0).", metavar="S")]
Epochs = Annotated[int | None, option("The most epochs per run.", metavar="N")]
BatchSize = Annotated[int | None, option("Complexes per step (32); on one graph, sample round N items.", metavar="N")]


def options(settings: list[str] | None, **flags: int | None) -> dict[str, Any]:
    """Those of ``--set``, and the flags that are short for one."""
    return assignments(settings or []) | {name: value for name, value in flags.items() if value is not None}
