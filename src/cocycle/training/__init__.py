"""Tasks, metrics, the one training loop, pretraining, and saved models.

Names are imported when first used, so that predicting does not wait for all that training needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cocycle.training.callbacks import Epoch as Epoch
    from cocycle.training.comparison import Comparison as Comparison
    from cocycle.training.comparison import compare as compare
    from cocycle.training.evaluate import Result as Result
    from cocycle.training.evaluate import train as train
    from cocycle.training.incontext.pretrain import pretrain_incontext as pretrain_incontext
    from cocycle.training.invariant_structures import Invariants as Invariants
    from cocycle.training.invariant_structures import invariants as invariants
    from cocycle.training.metrics import Metric as Metric
    from cocycle.training.model_file import embed as embed
    from cocycle.training.model_file import load_model as load_model
    from cocycle.training.model_file import predict as predict
    from cocycle.training.predictor import Predictor as Predictor
    from cocycle.training.pretraining.pretrain import pretrain as pretrain
    from cocycle.training.pretraining.pretrained import Pretrained as Pretrained
    from cocycle.training.pretraining.pretrained import load_pretrained as load_pretrained
    from cocycle.training.results import Score as Score
    from cocycle.training.tasks import Task as Task

_HOMES = {
    "Comparison": "comparison",
    "Epoch": "callbacks",
    "Invariants": "invariant_structures",
    "Metric": "metrics",
    "Predictor": "predictor",
    "Pretrained": "pretraining.pretrained",
    "Result": "evaluate",
    "Score": "results",
    "Task": "tasks",
    "compare": "comparison",
    "embed": "model_file",
    "invariants": "invariant_structures",
    "load_model": "model_file",
    "load_pretrained": "pretraining.pretrained",
    "predict": "model_file",
    "pretrain": "pretraining.pretrain",
    "pretrain_incontext": "incontext.pretrain",
    "train": "evaluate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
