"""A trained network, with all that it needs to read new data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from cocycle.data import Dataset, Source, as_dataset
from cocycle.data.splitting.pairs import name_pairs, read_pairs
from cocycle.errors import Diverged, InputError, require
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.training.fitting.batches import Batches
from cocycle.training.fitting.loop import infer, outputs
from cocycle.training.fitting.network import Network
from cocycle.training.inputs.encoders import Inputs
from cocycle.training.inputs.preparation import Enrichment
from cocycle.training.metrics import Array
from cocycle.training.prediction.suggestions import likeliest, require_searchable
from cocycle.training.task import Link, Task

SUGGESTIONS = 10


@dataclass(frozen=True, eq=False)
class Predictor:
    """A trained network, with all that prepares data for it. It is `Result.model`, and what `load_model` opens."""

    network: Network
    task: Task
    enrichment: Enrichment
    inputs: Inputs

    @property
    def columns(self) -> dict[int, list[str]]:
        """The names of the features that it reads, by rank. Give them to `load`, as ``needed``."""
        return {rank: [*encoder.numeric, *encoder.categories] for rank, encoder in self.inputs.features.items()}

    def predict(self, data: Source, device: str = "cpu", *, pairs: Any = None, top: int | None = None) -> pd.DataFrame:
        """A row per cell, complex or pair of nodes: its ``id``, the ``prediction``, and the probabilities.

        Parameters
        ----------
        pairs
            For a model of links, the pairs of ids to score: a list, a DataFrame, or a file like an edge table.
        top
            For a model of links without ``pairs``, how many new links to suggest for each node (10).
        """
        data, place = as_dataset(data, labelled=False, needed=self.columns), usable(device)
        if isinstance(self.task, Link):
            return self._links(self.task, data, place, pairs, top)
        if pairs is not None or top is not None:
            raise InputError(f"--pairs and --top are for models of links, but this one does {self.task.kind}.")
        data = self.enrichment(data)
        return self.table(data, self.run(self.inputs(data, warn=True), place))

    def prepare(self, data: Source) -> Complex:
        """The data as the network reads it: lifted, with encodings, and scaled as in training."""
        return self.inputs(self.enrichment(as_dataset(data, labelled=False, needed=self.columns)), warn=True)

    def run(self, K: Complex, device: torch.device, pairs: Indices | None = None) -> Array:
        return _finite(infer(self.network.to(device), self.task, self._batches(K, device, pairs)))

    def table(self, data: Dataset, predicted: Array) -> pd.DataFrame:
        return pd.DataFrame(data.identify(self.network.rank) | self.task.columns(predicted))

    def _links(self, task: Link, data: Dataset, device: torch.device, listed: Any, top: int | None) -> pd.DataFrame:
        if listed is None:
            top = SUGGESTIONS if top is None else top
            require_searchable(data.complex, top)
            nodes = _finite(outputs(self.network.to(device), self._batches(self.prepare(data), device)))
            pairs, logits = likeliest(data.complex, *task.factors(torch.from_numpy(nodes)), top)
            predicted = task.decode(logits)
        else:
            require(top is None, "top", top, "left out where pairs are given")
            pairs = read_pairs(listed, data)
            predicted = self.run(self.prepare(data), device, pairs)
        return pd.DataFrame(name_pairs(data, pairs) | task.columns(predicted))

    def _batches(self, K: Complex, device: torch.device, pairs: Indices | None = None) -> Batches:
        rank = self.network.rank
        items = np.arange(len(pairs) if pairs is not None else len(K) if rank is None else K.count(rank))
        if len(items) == 0:
            raise InputError(f"The model predicts on cells of rank {rank}, and this data has none.")
        return Batches(K, rank, items, device, self.network, pairs=pairs)


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise Diverged("Some predictions are not finite. Look for features or weights far beyond the training data's.")
    return values


def usable(device: str) -> torch.device:
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:  # which one depends on the back end
        reason = str(error).partition("\n")[0][:160]
        raise InputError(f"The device {device!r} cannot be used here ({reason}). Try --device cpu.") from error
    return torch.device(device)
