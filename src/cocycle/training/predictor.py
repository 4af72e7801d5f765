"""A trained network, with all that it needs to read new data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from cocycle.data import Dataset, Source, as_dataset
from cocycle.errors import Diverged, InputError
from cocycle.topology import Complex
from cocycle.training.batches import Batches
from cocycle.training.inputs import Inputs
from cocycle.training.loop import infer
from cocycle.training.metrics import Array
from cocycle.training.network import Network
from cocycle.training.preparation import Enrichment
from cocycle.training.task import Task


@dataclass(frozen=True, eq=False)
class Predictor:
    network: Network
    task: Task
    enrichment: Enrichment
    inputs: Inputs

    def predict(self, data: Source, device: str = "cpu") -> pd.DataFrame:
        """A row per cell or complex: its ``id``, the ``prediction``, and each class's probability."""
        data = self.enrichment(as_dataset(data, labelled=False))
        return self.table(data, self.run(self.inputs(data, warn=True), usable(device)))

    def prepare(self, data: Source) -> Complex:
        """The data as the network reads it: lifted, with encodings, and scaled as in training."""
        return self.inputs(self.enrichment(as_dataset(data, labelled=False)), warn=True)

    def run(self, K: Complex, device: torch.device) -> Array:
        rank = self.network.rank
        items = np.arange(len(K) if rank is None else K.count(rank))
        if len(items) == 0:
            raise InputError(f"The model predicts on cells of rank {rank}, and this data has none.")
        predicted = infer(self.network.to(device), self.task, Batches(K, rank, items, device))
        if not np.isfinite(predicted).all():
            raise Diverged(
                "Some predictions are not finite. Look for features or weights far beyond the training data's."
            )
        return predicted

    def table(self, data: Dataset, predicted: Array) -> pd.DataFrame:
        return pd.DataFrame(data.identify(self.network.rank) | self.task.columns(predicted))


def usable(device: str) -> torch.device:
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:  # which one depends on the back end
        reason = str(error).partition("\n")[0][:160]
        raise InputError(f"The device {device!r} cannot be used here ({reason}). Try --device cpu.") from error
    return torch.device(device)
