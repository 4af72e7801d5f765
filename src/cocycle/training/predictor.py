"""A fitted model, with all that it needs to read new data."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cocycle import files
from cocycle.catalogue import Architecture
from cocycle.data import Dataset, Source, as_dataset, load
from cocycle.data.meshes.colouring import coloured_meshes, ply_paths
from cocycle.data.schema import Schema
from cocycle.data.target import PAIRS
from cocycle.errors import InputError, require
from cocycle.nn import Inputs
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.training.batches import Batches
from cocycle.training.distributed import usable
from cocycle.training.features.preprocessor import Preprocessor
from cocycle.training.metrics import Array
from cocycle.training.network import Network
from cocycle.training.tasks import LinkPrediction, Task
from cocycle.training.tasks.fold import finite

UNLIKE_TRAINING = (
    "%d of %d molecules are unlike those of training, in size, atoms, bonds or descriptors. Their predictions may be "
    "far off, and are marked in out_of_range."
)

LinkLogits = Callable[[Indices, Indices], Tensor]
"""Gives a matrix for some sources and targets."""


class Inference(NamedTuple):
    """Predictions, and the columns that go before and after them in a table."""

    predicted: Array
    ids: dict[str, Any]
    marks: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Predictor:
    """A fitted model, with all that prepares data for it. It is `Result.model`, and what `load_model` opens.

    That of a network also has the ``network``, and that of an ensemble its ``members``.
    """

    task: Task
    preprocessor: Preprocessor

    screens_links: ClassVar[bool] = False
    """Whether its `link_logits` only pick candidates, which `infer` must then score."""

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
        table = data.blanked(self.task.predict(self.showing(data), data, place, pairs, top), self.rank)
        if data.molecules is not None and (far := int(np.sum(table.get("out_of_range", 0)))):
            logging.getLogger("cocycle").warning(UNLIKE_TRAINING, far, len(table))
        return table

    def write_ply(
        self, data: Source, out: str | PathLike[str], device: str = "cpu", overwrite: bool = False
    ) -> list[Path]:
        """Write meshes coloured by the prediction for each face or vertex, and give their paths.

        ``out`` is a ``.ply`` file for one mesh, or else a folder.
        """
        if self.rank not in (0, 2) or not self.task.single_valued:
            raise InputError(
                "A PLY file shows one prediction per face or vertex, which this model does not give. Write a .csv file."
            )
        paths = ply_paths(data := self.read(data), Path(out))
        for path in paths:
            files.require_writable(path, overwrite)
        predicted, classes = self.predict(data, device)["prediction"], getattr(self.task, "classes", None)
        files.write(dict(zip(paths, coloured_meshes(data, self.rank, predicted, classes), strict=True)), overwrite)
        return paths

    def embed(self, data: Source, device: str = "cpu", *, level: str | None = None) -> pd.DataFrame:
        """A row per item: its ``id``, and then ``e0``, ``e1``, ..., the vector from which it is predicted.

        The items are those that the model predicts, and the nodes for a model of links. With ``level="node"`` they are
        the nodes for any model.
        """
        raise NotImplementedError

    def prepare(self, data: Source) -> Complex:
        """The data as the model reads it: lifted, with encodings, and scaled as in training."""
        return self._encoded(self.read(data)).complex

    def read(self, data: Source, **reading: Any) -> Dataset:
        """The data as its training data was read. The keywords are those of `load`, such as ``nodes``."""
        if reading:
            return load(data, schema=self.schema, **reading)
        of_rows = not self.task.needs_labels or self.rank == PAIRS  # rows that are no links carry no messages
        labels = (model.preprocessor.labels for _, model in self.parts)
        reads_labels = any(some is not None and some.ids is None for some in labels)
        return as_dataset(data, schema=self.schema, labelled=reads_labels or (of_rows and bool(self.schema.targets)))

    # What tasks, reports and files use

    @property
    def architecture(self) -> Architecture:
        raise NotImplementedError

    @property
    def rank(self) -> int | None:
        """That of the cells that it predicts, `PAIRS`, or None for whole complexes."""
        raise NotImplementedError

    @property
    def parameters(self) -> int:
        raise NotImplementedError

    @property
    def parts(self) -> Sequence[tuple[float, Predictor]]:
        """The single models whose predictions it averages, with their weights."""
        return [(1.0, self)]

    def showing(self, data: Dataset) -> Self:
        """The same, with the labels of new data if it reads any."""
        return replace(self, preprocessor=self.preprocessor.showing(data))

    def infer(self, data: Dataset, device: torch.device, pairs: Indices | None = None) -> Inference:
        """For each item of new data, or for each of some ``pairs``."""
        lifted = self.preprocessor.structure(data)
        predicted = self.apply(data, lifted, device, pairs, warn=True)
        return Inference(predicted, lifted.identify(self.rank), self.preprocessor.marks(lifted))

    def apply(
        self, data: Dataset, lifted: Dataset, device: torch.device, pairs: Indices | None, warn: bool = False
    ) -> Array:
        """The predictions of a single model, given what its structure transform made of the data."""
        raise NotImplementedError

    def link_logits(self, G: Dataset, device: torch.device) -> LinkLogits:
        raise NotImplementedError

    def _encoded(self, data: Dataset) -> Dataset:
        return self.showing(data).preprocessor(self.task.visible(data))


@dataclass(frozen=True, eq=False)
class NetworkPredictor(Predictor):
    network: Network

    def embed(self, data: Source, device: str = "cpu", *, level: str | None = None) -> pd.DataFrame:
        return embeddings(self.network, self._encoded(self.read(data)), device, level)

    @property
    def architecture(self) -> Architecture:
        return self.network.architecture

    @property
    def rank(self) -> int | None:
        return self.network.rank

    @property
    def parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.network.parameters())

    def apply(
        self, data: Dataset, lifted: Dataset, device: torch.device, pairs: Indices | None, warn: bool = False
    ) -> Array:
        K = self.preprocessor.encode(lifted, warn).complex
        return self.task.infer_all(self.network.to(device), data, K, device, pairs)

    def link_logits(self, G: Dataset, device: torch.device) -> LinkLogits:
        task = cast(LinkPrediction, self.task)
        return task.all_logits(self.network.to(device), G, self.preprocessor(G).complex, device)


def embedded_rank(rank: int | None, level: str | None) -> int | None:
    require(level in (None, "node"), "level", level, "node, or left out for the items that the model predicts")
    return rank if level is None else 0


def embeddings(network: Network, data: Dataset, device: str, level: str | None) -> pd.DataFrame:
    """The table of `Predictor.embed`, for data whose complex carries the network's inputs."""
    rank, place = embedded_rank(network.rank, level), usable(device)
    K = data.complex
    if level and isinstance(K, Inputs):  # those columns are of the items, and not of the nodes
        K = replace(K, columns=None)
    batches = Batches.of_all(K, rank, place, network.to(place).eval())
    rows = batches.collect(lambda batch: batch.pick(network.embed(batch.complex, bool(level))).numpy(force=True))
    return embedding_table(data, rank, rows)


def embedding_table(data: Dataset, rank: int | None, rows: Array) -> pd.DataFrame:
    table = pd.concat([pd.DataFrame(data.identify(rank)), pd.DataFrame(finite(rows)).add_prefix("e")], axis=1)
    return data.blanked(table, rank)
