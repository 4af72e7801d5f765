"""From a data set to the tensors that a network reads."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cocycle.catalogue import Architecture
from cocycle.data import Attributes, Dataset, lookup
from cocycle.data.schema import Schema
from cocycle.data.target import PAIRS
from cocycle.ops import Operator
from cocycle.ops.pattern import Indices
from cocycle.training.features.columns import ColumnEncoder
from cocycle.training.features.item_columns import ItemEncoder, own_columns
from cocycle.training.features.label_inputs import LabelEncoding, LabelInputs
from cocycle.training.features.structure import StructureTransform, ranks_read
from cocycle.training.metrics import Array

FAR = 2  # times the size of the largest training complex, or that fraction of the smallest; likewise for density


@dataclass(frozen=True)
class Extent:
    """The rank of the items; and if they are whole complexes, the fewest and the most nodes of one in training.

    For a model of rows that depends on the graph, ``density`` has the `_density` of training and of all its data.
    """

    rank: int | None
    nodes: list[int] | None
    density: list[float] | None = None

    @classmethod
    def of(cls, data: Dataset, train: Indices) -> Extent | None:
        if data.target is None:
            return None
        if data.target.rank is not None:
            return cls(data.target.rank, None)
        sizes = data.complex.structure.sizes(0)[train]
        return cls(None, [int(sizes.min()), int(sizes.max())])


@dataclass(frozen=True)
class Preprocessor:
    """All that is done to data before the network. It is fitted on the training part, and saved with the model.

    Attributes
    ----------
    structure
        The structural and positional encodings, and the liftings. They use no split, so all folds share them.
    features, flows
        For each rank, the scaling of its numbers and the one-hot codes of its categories.
    labels
        How labels are read, if they are inputs. `encode` shows those that are chosen here, and never reads a target.
    schema
        How the training data was read.
    extent
        What `marks` needs, where it applies.
    items
        The items' own columns, if they are whole complexes or rows of an edge list.
    """

    structure: StructureTransform
    features: dict[int, ColumnEncoder]
    flows: dict[int, ColumnEncoder]
    labels: LabelInputs | None = None
    schema: Schema = field(default_factory=Schema)
    extent: Extent | None = None
    items: ItemEncoder | None = None

    @classmethod
    def fit(
        cls,
        structure: StructureTransform,
        lifted: Dataset,
        train: Indices,
        model: Architecture,
        sparse: bool = True,
        robust: bool = True,
    ) -> Preprocessor:
        """``lifted`` is the training data after the ``structure`` transform, and ``train`` the items to fit on.

        The last two arguments are those of `ColumnEncoder.fit`.
        """
        rows, (ranks, flow_ranks) = _training_rows(lifted, train), ranks_read(lifted, model)
        features = {
            r: ColumnEncoder.fit(lifted.attributes[r], rows[r], sparse=sparse and r == 0, robust=robust)
            for r in sorted(ranks & set(lifted.attributes))
        }
        flow_ranks &= set(lifted.complex.flows)
        if structure.direction:  # the edges at the training nodes might all go both ways, which would silence it
            flow_ranks.add(1)
            rows[1] = np.arange(lifted.count(1))
        flows = {r: ColumnEncoder.fit(_flows(lifted, r), rows[r], odd=True) for r in sorted(flow_ranks)}
        features = {rank: encoder for rank, encoder in features.items() if encoder.channels or rank == 0}
        items = ItemEncoder.fit(lifted, train, sparse=not model.trains)
        return cls(structure, features, flows, None, lifted.schema, Extent.of(lifted, train), items)

    def with_labels(
        self, lifted: Dataset, encoding: LabelEncoding, nodes: Indices, labels: Tensor, steps: int
    ) -> Preprocessor:
        """The same, with the labels of some nodes after their features."""
        return replace(self, labels=LabelInputs.fit(encoding, lifted, nodes, labels, steps))

    def with_density(self, *graphs: Dataset) -> Preprocessor:
        """The same, for a model of rows that holds only for graphs about as dense as these."""
        return replace(self, extent=Extent(PAIRS, None, sorted(map(_density, graphs))))

    def showing(self, data: Dataset, allowed: Array | None = None) -> Preprocessor:
        """The same, with the labels of new data if it reads any; with a mask, only those that are ``allowed``."""
        return replace(self, labels=self.labels.of(data, allowed)) if self.labels else self

    def without_labels(self) -> Preprocessor:
        """The same, with no label shown."""
        return replace(self, labels=self.labels and replace(self.labels, nodes=np.zeros(0, np.int64), shown=None))

    @property
    def channels(self) -> dict[int, int]:
        more = {0: self.labels.channels} if self.labels else {}
        return {rank: encoder.channels + more.get(rank, 0) for rank, encoder in self.features.items()}

    @property
    def sparse_channels(self) -> int:
        return self.features[0].sparse_channels

    @property
    def node_width(self) -> int:
        """The number of a node's features, dense and sparse."""
        return self.channels[0] + self.sparse_channels

    def __call__(self, data: Dataset) -> Dataset:
        """New data, with the features on its complex."""
        return self.encode(self.structure(data), warn=True)

    def encode(self, lifted: Dataset, warn: bool = False) -> Dataset:
        """The steps that follow the ``structure`` transform."""

        def encoded(encoder: ColumnEncoder, columns: Attributes, rank: int, kind: str) -> Tensor:
            where = f"the {lifted.level(rank)} {kind} of {lifted.name}"
            # A new kind of atom is no mistake in a table, so `marks` reports it instead.
            return encoder(columns, lifted.count(rank), where, warn and lifted.molecules is None)

        tables = lifted.attributes
        features = {r: encoded(some, tables.get(r, Attributes()), r, "table") for r, some in self.features.items()}
        flows = {r: encoded(some, _flows(lifted, r), r, "flows (`flows=`)") for r, some in self.flows.items()}
        if self.labels is not None:
            features[0] = torch.cat([features[0], self.labels(lifted.complex)], dim=1)
        sparse = self.features[0].sparse(lifted.columns_of(0), f"the node table of {lifted.name}")
        K = replace(lifted.complex, features=features, flows=flows, sparse=sparse).to(dtype=torch.float32)
        return replace(lifted, complex=self.items(lifted, K, warn) if self.items else K, target=None)

    def marks(self, lifted: Dataset) -> dict[str, Array]:
        """Columns beside the predictions: which items are far outside the training range, or show their own label."""
        if self.extent is None:
            return {}
        rank, K = self.extent.rank, lifted.complex
        far = np.zeros(lifted.count(rank), bool)
        for r, encoder in self.features.items():
            if not K.count(r):
                continue
            outside = encoder.outside(columns := lifted.columns_of(r))
            if lifted.molecules is not None:
                for name, categories in encoder.categories.items():
                    outside |= ~lookup.text(columns, name, lifted.name).isin(categories.values).to_numpy()
            if not outside.any():
                continue
            if r == rank:
                far |= outside
            elif rank == PAIRS:
                far |= outside[lifted.pairs.ends].any(axis=1) if lifted.pairs and r == 0 else False
            elif rank is None or r == 0:
                members = K.membership(r) if rank is None else Operator(K.structure.members(rank))
                far |= members.to_scipy() @ outside > 0
        if self.items and self.items.columns.names:
            far |= self.items.columns.outside(own_columns(lifted, rank))
        if (usual := self.extent.density) and not usual[0] / FAR <= (density := _density(lifted)) <= FAR * usual[-1]:
            far[:] = True
            logging.getLogger("cocycle").warning(
                "This model reads the graph around each row, which had %.1f rows per node in training and has %.1f "
                "here, so its predictions are unreliable. Give the new rows together with earlier ones, for about as "
                "long a period as in training.",
                *(usual[0], density),
            )
        if self.extent.nodes:
            sizes, (fewest, most) = K.structure.sizes(0), self.extent.nodes
            far |= (FAR * sizes < fewest) | (sizes > FAR * most)
        given = {"label_given": np.isin(np.arange(len(far)), self.labels.nodes)} if self.labels else {}
        return given | {"out_of_range": far}


def _density(data: Dataset) -> float:
    """The mean number of rows at a node that has any."""
    assert data.pairs is not None
    return data.pairs.ends.size / max(int(np.count_nonzero(np.bincount(data.pairs.ends.ravel()))), 1)


def _flows(data: Dataset, rank: int) -> Attributes:
    if rank not in data.complex.flows:
        return Attributes()
    values = data.complex.flows[rank].numpy(force=True)
    if rank == 1 and data.flow_names:
        return Attributes(pd.DataFrame(values, columns=data.flow_names))
    return Attributes.of(values, f"The flows of rank {rank}")


def _training_rows(data: Dataset, train: Indices) -> list[Indices]:
    """For each rank: the training items themselves, or the cells that share a node with one.

    Without a target, the items are nodes.
    """
    rank, S = data.target.rank if data.target else 0, data.complex.structure
    if rank == PAIRS and data.pairs:
        rank, train = 0, np.unique(data.pairs.ends[train]).astype(np.int64)
    chosen = torch.zeros(data.count(rank)).index_fill_(0, torch.from_numpy(train), 1)
    nodes = (data.complex.membership() if rank is None else Operator(S.members(rank))).T @ chosen
    return [train if r == rank else np.flatnonzero((Operator(S.members(r)) @ nodes).numpy()) for r in range(S.rank + 1)]
