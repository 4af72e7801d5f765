"""Tasks, metrics, the one training loop, pretraining, and saved models.

Names are imported when first used, so that predicting does not wait for all that training needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cocycle.training.comparison import compare as compare
    from cocycle.training.experiment import train as train
    from cocycle.training.predictor import Predictor as Predictor
    from cocycle.training.pretrained import Pretrained as Pretrained
    from cocycle.training.pretrained import load_pretrained as load_pretrained
    from cocycle.training.pretraining import pretrain as pretrain
    from cocycle.training.result import Result as Result
    from cocycle.training.result import Score as Score
    from cocycle.training.standings import Comparison as Comparison
    from cocycle.training.storage import load_model as load_model
    from cocycle.training.storage import predict as predict
    from cocycle.training.structures import Invariants as Invariants
    from cocycle.training.structures import invariants as invariants

_HOMES = {
    "Comparison": "standings",
    "Invariants": "structures",
    "Predictor": "predictor",
    "Pretrained": "pretrained",
    "Result": "result",
    "Score": "result",
    "compare": "comparison",
    "invariants": "structures",
    "load_model": "storage",
    "load_pretrained": "pretrained",
    "predict": "storage",
    "pretrain": "pretraining",
    "train": "experiment",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
