"""Tasks, metrics, the one training loop, pretraining, and saved models.

Names are imported when first used, so that predicting does not wait for all that training needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cocycle.training.comparison.compare import compare as compare
    from cocycle.training.comparison.standings import Comparison as Comparison
    from cocycle.training.experiment.result import Result as Result
    from cocycle.training.experiment.result import Score as Score
    from cocycle.training.experiment.train import train as train
    from cocycle.training.prediction.predictor import Predictor as Predictor
    from cocycle.training.prediction.storage import load_model as load_model
    from cocycle.training.prediction.storage import predict as predict
    from cocycle.training.pretraining.pretrain import pretrain as pretrain
    from cocycle.training.pretraining.pretrained import Pretrained as Pretrained
    from cocycle.training.pretraining.pretrained import load_pretrained as load_pretrained
    from cocycle.training.pretraining.structures import Invariants as Invariants
    from cocycle.training.pretraining.structures import invariants as invariants

_HOMES = {
    "Comparison": "comparison.standings",
    "Invariants": "pretraining.structures",
    "Predictor": "prediction.predictor",
    "Pretrained": "pretraining.pretrained",
    "Result": "experiment.result",
    "Score": "experiment.result",
    "compare": "comparison.compare",
    "invariants": "pretraining.structures",
    "load_model": "prediction.storage",
    "load_pretrained": "pretraining.pretrained",
    "predict": "prediction.storage",
    "pretrain": "pretraining.pretrain",
    "train": "experiment.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
