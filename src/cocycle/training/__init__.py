"""Tasks, metrics, the one training loop, pretraining, and saved models."""

from cocycle.training.experiment import train
from cocycle.training.predictor import Predictor
from cocycle.training.pretrained import Pretrained, load_pretrained
from cocycle.training.pretraining import pretrain
from cocycle.training.result import Result, Score
from cocycle.training.storage import load_model, predict
from cocycle.training.structures import Invariants, invariants

__all__ = [
    "Invariants",
    "Predictor",
    "Pretrained",
    "Result",
    "Score",
    "invariants",
    "load_model",
    "load_pretrained",
    "predict",
    "pretrain",
    "train",
]
