"""A trained network, with all that it needs to read new data."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from cocycle.data import Dataset, Source, as_dataset, load
from cocycle.data.schema import Schema
from cocycle.data.target import PAIRS
from cocycle.errors import require
from cocycle.topology import Complex
from cocycle.training.batches import Batches
from cocycle.training.distributed import usable
from cocycle.training.features.preprocessor import Preprocessor
from cocycle.training.metrics import Array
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
    def schema(self) -> Schema:
        """How its training data was read. Give it to `load`, to read new data in the same way."""
        return self.preprocessor.schema

    @property
    def columns(self) -> dict[int, list[str]]:
        """The names of the features that it reads, by rank. Give them to `load`, as ``needed``."""
        return {rank: encoder.names for rank, encoder in self.preprocessor.features.items()}

    def predict(self, data: Source, device: str = "cpu", *, pairs: Any = None, top: int | None = None) -> pd.DataFrame:
        """A row per cell, complex or pair of nodes: its ``id``, the ``prediction``, and the probabilities.

        Items that are far outside the training range are marked in ``out_of_range``. A model that reads
        labels takes them from the data's target, and marks those nodes in ``label_given``.

        Parameters
        ----------
        pairs
            For a model of links, the pairs of ids to score: a list, a DataFrame, or a file like an edge table.
        top
            For a model of links without ``pairs``, how many new links to suggest for each node (10).
        """
        place, data = usable(device), self.read(data)
        return self.task.predict(self.network.to(place), self.preprocessor.showing(data), data, place, pairs, top)

    def embed(self, data: Source, device: str = "cpu", *, level: str | None = None) -> pd.DataFrame:
        """A row per item: its ``id``, and then ``e0``, ``e1``, ..., the vector from which it is predicted.

        The items are those that the model predicts, and the nodes for a model of links. With ``level="node"`` they are
        the nodes for any model.
        """
        return embeddings(self.network, self._encoded(self.read(data)), device, level)

    def prepare(self, data: Source) -> Complex:
        """The data as the network reads it: lifted, with encodings, and scaled as in training."""
        return self._encoded(self.read(data)).complex

    def read(self, data: Source, **reading: Any) -> Dataset:
        """The data as its training data was read. The keywords are those of `load`, such as ``nodes``."""
        if reading:
            return load(data, schema=self.schema, **reading)
        labels = self.preprocessor.labels
        of_rows = not self.task.needs_labels or self.network.rank == PAIRS  # rows that are no links carry no messages
        of_links = of_rows and bool(self.schema.targets)
        return as_dataset(data, schema=self.schema, labelled=of_links or (labels is not None and labels.ids is None))

    def _encoded(self, data: Dataset) -> Dataset:
        return self.preprocessor.showing(data)(self.task.visible(data))


def embeddings(network: Network, data: Dataset, device: str, level: str | None) -> pd.DataFrame:
    """The table of `Predictor.embed`, for data whose complex carries the network's inputs."""
    require(level in (None, "node"), "level", level, "node, or left out for the items that the model predicts")
    rank, place = network.rank if level is None else 0, usable(device)
    batches = Batches.of_all(data.complex, rank, place, network.to(place).eval())
    rows = batches.collect(lambda batch: batch.pick(network.embed(batch.complex, bool(level))).numpy(force=True))
    return embedding_table(data, rank, rows)


def embedding_table(data: Dataset, rank: int | None, rows: Array) -> pd.DataFrame:
    return pd.concat([pd.DataFrame(data.identify(rank)), pd.DataFrame(finite(rows)).add_prefix("e")], axis=1)
