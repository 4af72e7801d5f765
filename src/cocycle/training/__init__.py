"""Tasks, metrics, the one training loop, and saved models."""

from cocycle.training.experiment import train
from cocycle.training.predictor import Predictor
from cocycle.training.result import Result, Score
from cocycle.training.storage import load_model, predict

__all__ = ["Predictor", "Result", "Score", "load_model", "predict", "train"]
