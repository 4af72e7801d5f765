"""Training labels as inputs.

After a node's features come the labels that spread to it, if those are wanted, and last its own. A class is written
one-hot, a number standardised and beside a 1, and a label that is not known as zeros.
"""

from __future__ import annotations

import logging
from dataclasses import dataclass
from itertools import islice

import pandas as pd
import torch
from torch import Tensor

from cocycle.errors import InputError, require
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.training.inputs.recognition import Probes, written_ids
from cocycle.training.inputs.spreading import Spreading
from cocycle.training.metrics import Array

USUAL_SPREAD, MAX_SPREAD = 8, 1024
DOUBT = 0.01  # labels that reach a node with this share of the usual weight count half


@dataclass(frozen=True)
class Evidence:
    """Whether the model reads the training labels, and also what ``spread`` steps of label propagation make of them.

    What is left at None is chosen.
    """

    labels: bool | None = None
    spread: int | None = None

    def __post_init__(self) -> None:
        require(0 <= (self.spread or 0) <= MAX_SPREAD, "spread", self.spread, f"from 0 to {MAX_SPREAD}")
        require(self.labels is not False or not self.spread, "spread", self.spread, "0 with labels=false")

    @property
    def asked_for(self) -> bool:
        return bool(self.labels or self.spread)


@dataclass(frozen=True)
class KnownLabels:
    """The training labels of one graph, by the ids of their nodes. Without ``classes`` they are numbers."""

    classes: int | None
    ids: list[str]
    labels: list[float]
    probes: Probes
    spread: int = 0

    @classmethod
    def of(
        cls, K: Complex, x: Tensor, nodes: Indices, labels: Array, classes: int | None, spread: int = 0
    ) -> KnownLabels:
        """x holds the features that came with the data, encoded."""
        ids = _distinct_ids(K)
        return cls(classes, ids[nodes].tolist(), labels.tolist(), Probes.of(K, ids, nodes, x), spread)

    @property
    def width(self) -> int:
        """That of one label."""
        return self.classes or 2

    @property
    def channels(self) -> int:
        return self.width * (2 if self.spread else 1)

    def __call__(self, K: Complex, x: Tensor) -> Tensor:
        shown, ids = x.new_zeros(K.count(0), self.width), _distinct_ids(K)
        if self.probes.recognise(K, ids, x):
            rows = torch.from_numpy(ids.get_indexer(self.ids))
            rows, labels = rows[rows >= 0], torch.tensor(self.labels)[rows >= 0]
            shown[rows, labels if self.classes else 1] = 1
            if not self.classes:
                shown[rows, 0] = labels.to(shown)
        else:
            logging.getLogger("cocycle").warning(
                "This model reads the labels of its training nodes, but this is not its training graph, so it "
                "predicts without them, and its predictions are unreliable. For a model that carries over to other "
                "graphs, train with labels=false."
            )
        return self.columns(Spreading(K), shown) if self.spread else shown

    def columns(self, spreading: Spreading, shown: Tensor) -> Tensor:
        """The weighted mean of the labels that reach each node, and its own."""
        reached = next(islice(spreading.series(shown), self.spread - 1, None))
        weight = reached.sum(1, keepdim=True) if self.classes else reached[:, 1:]
        return torch.cat([reached / (weight + DOUBT * weight.mean()).clamp(min=1e-30), shown], dim=1)


def _distinct_ids(K: Complex) -> pd.Index:
    ids = written_ids(K)
    if len(K) == 1 and ids.has_duplicates:
        raise InputError(
            f"Labels are kept by node id, as text, but two nodes are both written {ids[ids.duplicated()][0]!r}. "
            "Rename one, or set labels=false."
        )
    return ids
