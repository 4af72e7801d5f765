"""A trained network, with all that it needs to read new data."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from cocycle.data import Dataset, Source, as_dataset
from cocycle.errors import require
from cocycle.topology import Complex
from cocycle.training.batches import Batches
from cocycle.training.distributed import usable
from cocycle.training.features.preprocessor import Preprocessor
from cocycle.training.network import Network
from cocycle.training.tasks import Task
from cocycle.training.tasks.fold import finite


@dataclass(frozen=True, eq=False)
class Predictor:
    """A trained network, with all that prepares data for it. It is `Result.model`, and what `load_model` opens."""

    network: Network
    task: Task
    preprocessor: Preprocessor

    @property
    def columns(self) -> dict[int, list[str]]:
        """The names of the features that it reads, by rank. Give them to `load`, as ``needed``."""
        return {rank: [*encoder.numeric, *encoder.categories] for rank, encoder in self.preprocessor.features.items()}

    def predict(self, data: Source, device: str = "cpu", *, pairs: Any = None, top: int | None = None) -> pd.DataFrame:
        """A row per cell, complex or pair of nodes: its ``id``, the ``prediction``, and the probabilities.

        Parameters
        ----------
        pairs
            For a model of links, the pairs of ids to score: a list, a DataFrame, or a file like an edge table.
        top
            For a model of links without ``pairs``, how many new links to suggest for each node (10).
        """
        place = usable(device)
        return self.task.predict(self.network.to(place), self.preprocessor, self._read(data), place, pairs, top)

    def embed(self, data: Source, device: str = "cpu", *, level: str | None = None) -> pd.DataFrame:
        """A row per item: its ``id``, and then ``e0``, ``e1``, ..., the vector from which it is predicted.

        The items are those that the model predicts, and the nodes for a model of links. With ``level="node"`` they are
        the nodes for any model.
        """
        return embeddings(self.network, self.preprocessor(self._read(data)), device, level)

    def prepare(self, data: Source) -> Complex:
        """The data as the network reads it: lifted, with encodings, and scaled as in training."""
        return self.preprocessor(self._read(data)).complex

    def _read(self, data: Source) -> Dataset:
        return as_dataset(data, labelled=False, needed=self.columns)


def embeddings(network: Network, data: Dataset, device: str, level: str | None) -> pd.DataFrame:
    """The table of `Predictor.embed`, for data whose complex carries the network's inputs."""
    require(level in (None, "node"), "level", level, "node, or left out for the items that the model predicts")
    rank, place = network.rank if level is None else 0, usable(device)
    batches = Batches.of_all(data.complex, rank, place, network.to(place).eval())
    rows = batches.collect(lambda batch: batch.pick(network.embed(batch.complex, bool(level))).numpy(force=True))
    return pd.concat([pd.DataFrame(data.identify(rank)), pd.DataFrame(finite(rows)).add_prefix("e")], axis=1)
