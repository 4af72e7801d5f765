"""The encoders of all ranks together: from an enriched data set to the complex that a network reads."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch

from cocycle.catalogue import Architecture
from cocycle.data import Attributes, Dataset
from cocycle.ops import Operator
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.training.inputs.evidence import KnownLabels
from cocycle.training.inputs.features import Encoder
from cocycle.training.inputs.stand_ins import is_encoding
from cocycle.training.metrics import Array


@dataclass(frozen=True)
class Inputs:
    features: dict[int, Encoder]
    flows: dict[int, Encoder]
    labels: KnownLabels | None = None

    @classmethod
    def fit(cls, data: Dataset, train: Indices, model: Architecture) -> Inputs:
        rows, (ranks, flow_ranks) = _training_rows(data, train), ranks_read(data, model)
        features = {r: Encoder.fit(data.attributes[r], rows[r]) for r in sorted(ranks & set(data.attributes))}
        flows = {
            r: Encoder.fit(_flows(data, r), rows[r], odd=True) for r in sorted(flow_ranks & set(data.complex.flows))
        }
        return cls({rank: encoder for rank, encoder in features.items() if encoder.channels}, flows)

    def knowing(self, data: Dataset, nodes: Indices, labels: Array, classes: int | None, spread: int) -> Inputs:
        """The same, with the labels of some nodes after their features."""
        K = self(data)
        return replace(self, labels=KnownLabels.of(K, self._given(K.features[0]), nodes, labels, classes, spread))

    @property
    def labelled(self) -> bool:
        return self.labels is not None

    @property
    def channels(self) -> dict[int, int]:
        more = {0: self.labels.channels} if self.labels else {}
        return {rank: encoder.channels + more.get(rank, 0) for rank, encoder in self.features.items()}

    @property
    def flow_channels(self) -> dict[int, int]:
        return {rank: encoder.channels for rank, encoder in self.flows.items()}

    def __call__(self, data: Dataset, warn: bool = False) -> Complex:
        def encoded(encoder: Encoder, columns: Attributes, rank: int, kind: str) -> torch.Tensor:
            return encoder(columns, data.count(rank), f"the {data.level(rank)} {kind} of {data.name}", warn)

        features = {
            r: encoded(some, data.attributes.get(r, Attributes()), r, "table") for r, some in self.features.items()
        }
        flows = {r: encoded(some, _flows(data, r), r, "flows (--flow)") for r, some in self.flows.items()}
        if self.labels is not None:
            features[0] = torch.cat([features[0], self.labels(data.complex, self._given(features[0]))], dim=1)
        return replace(data.complex, features=features, flows=flows).to(dtype=torch.float32)

    def _given(self, x: torch.Tensor) -> torch.Tensor:
        """The node features without the encodings, which any new edge would change."""
        made = [column for column, name in enumerate(self.features[0].numeric) if is_encoding(name)]
        return x.index_fill(1, torch.tensor(made), 0) if made else x


def ranks_read(data: Dataset, model: Architecture) -> tuple[set[int], set[int]]:
    """The ranks whose features, and whose flows, are used: by the model, or by the readout of the labelled cells."""
    labelled = {0, data.target.rank or 0} if data.target else {0}
    return labelled | set(model.reads), labelled | set(model.reads if model.reads_flows else ())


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
