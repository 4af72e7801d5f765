"""From a data set to the tensors that a network reads."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cocycle.catalogue import Architecture
from cocycle.data import Attributes, Dataset
from cocycle.ops import Operator
from cocycle.ops.pattern import Indices
from cocycle.training.features.columns import ColumnEncoder
from cocycle.training.features.encodings import is_encoding
from cocycle.training.features.label_inputs import LabelEncoding, LabelInputs
from cocycle.training.features.structure import StructureTransform, ranks_read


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
        The training labels, if they are inputs.
    """

    structure: StructureTransform
    features: dict[int, ColumnEncoder]
    flows: dict[int, ColumnEncoder]
    labels: LabelInputs | None = None

    @classmethod
    def fit(cls, structure: StructureTransform, lifted: Dataset, train: Indices, model: Architecture) -> Preprocessor:
        """``lifted`` is the training data after the ``structure`` transform, and ``train`` the items to fit on."""
        rows, (ranks, flow_ranks) = _training_rows(lifted, train), ranks_read(lifted, model)
        features = {r: ColumnEncoder.fit(lifted.attributes[r], rows[r]) for r in sorted(ranks & set(lifted.attributes))}
        flow_ranks &= set(lifted.complex.flows)
        flows = {r: ColumnEncoder.fit(_flows(lifted, r), rows[r], odd=True) for r in sorted(flow_ranks)}
        return cls(structure, {rank: encoder for rank, encoder in features.items() if encoder.channels}, flows)

    def with_labels(
        self, lifted: Dataset, encoding: LabelEncoding, nodes: Indices, labels: Tensor, steps: int
    ) -> Preprocessor:
        """The same, with the labels of some nodes after their features."""
        K = self.encode(lifted).complex
        return replace(self, labels=LabelInputs.of(encoding, K, self._given(K.features[0]), nodes, labels, steps))

    @property
    def channels(self) -> dict[int, int]:
        more = {0: self.labels.channels} if self.labels else {}
        return {rank: encoder.channels + more.get(rank, 0) for rank, encoder in self.features.items()}

    def __call__(self, data: Dataset) -> Dataset:
        """New data, with the features on its complex."""
        return self.encode(self.structure(data), warn=True)

    def encode(self, lifted: Dataset, warn: bool = False) -> Dataset:
        """The steps that follow the ``structure`` transform."""

        def encoded(encoder: ColumnEncoder, columns: Attributes, rank: int, kind: str) -> Tensor:
            return encoder(columns, lifted.count(rank), f"the {lifted.level(rank)} {kind} of {lifted.name}", warn)

        tables = lifted.attributes
        features = {r: encoded(some, tables.get(r, Attributes()), r, "table") for r, some in self.features.items()}
        flows = {r: encoded(some, _flows(lifted, r), r, "flows (`flows=`)") for r, some in self.flows.items()}
        if self.labels is not None:
            features[0] = torch.cat([features[0], self.labels(lifted.complex, self._given(features[0]))], dim=1)
        K = replace(lifted.complex, features=features, flows=flows).to(dtype=torch.float32)
        return replace(lifted, complex=K, target=None)

    def _given(self, x: Tensor) -> Tensor:
        """The node features without the encodings, which any new edge would change."""
        made = [column for column, name in enumerate(self.features[0].numeric) if is_encoding(name)]
        return x.index_fill(1, torch.tensor(made), 0) if made else x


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
    chosen = torch.zeros(data.count(rank)).index_fill_(0, torch.from_numpy(train), 1)
    nodes = (data.complex.membership() if rank is None else Operator(S.members(rank))).T @ chosen
    return [train if r == rank else np.flatnonzero((Operator(S.members(r)) @ nodes).numpy()) for r in range(S.rank + 1)]
