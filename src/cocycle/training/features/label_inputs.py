"""Training labels as inputs.

After a node's features come the labels that were propagated to it, if those are wanted, and last its own. The task
says how a label is written; one that is not known is all zeros.
"""

from __future__ import annotations

import logging
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Protocol

import pandas as pd
import torch
from torch import Tensor

from cocycle.errors import InputError, require
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.training.features.propagation import Propagation
from cocycle.training.features.recognition import Probes, written_ids

USUAL_STEPS, MAX_STEPS = 8, 1024
SMOOTHING = 0.01  # labels that reach a node with this share of the usual weight count half


@dataclass(frozen=True)
class LabelOptions:
    """Whether the model reads the training labels, and also what ``spread`` steps of label propagation make of them.

    What is left at None is chosen.
    """

    labels: bool | None = None
    spread: int | None = None

    def __post_init__(self) -> None:
        require(0 <= (self.spread or 0) <= MAX_STEPS, "spread", self.spread, f"from 0 to {MAX_STEPS}")
        require(self.labels is not False or not self.spread, "spread", self.spread, "0 with labels=false")

    @property
    def asked_for(self) -> bool:
        return bool(self.labels or self.spread)


class LabelEncoding(Protocol):
    """The part of a `Task` that writes labels as features."""

    def as_inputs(self, encoded: Tensor) -> Tensor: ...

    def label_weight(self, inputs: Tensor) -> Tensor: ...

    def scale_propagated(self, means: Tensor) -> Tensor: ...


@dataclass(frozen=True, eq=False)
class LabelInputs:
    """The encoded training labels of one graph, by the ids of their nodes, and the ``steps`` of propagating them."""

    encoding: LabelEncoding
    ids: list[str]
    labels: Tensor
    probes: Probes
    steps: int = 0

    @classmethod
    def of(
        cls, encoding: LabelEncoding, K: Complex, x: Tensor, nodes: Indices, labels: Tensor, steps: int
    ) -> LabelInputs:
        """x holds the features that came with the data, encoded."""
        ids = _distinct_ids(K)
        return cls(encoding, ids[nodes].tolist(), labels, Probes.of(K, ids, nodes, x), steps)

    @cached_property
    def width(self) -> int:
        """The number of columns of one label."""
        return self.encoding.as_inputs(self.labels[:1]).shape[1]

    @property
    def channels(self) -> int:
        return 2 * self.width if self.steps else self.width

    def __call__(self, K: Complex, x: Tensor) -> Tensor:
        shown, ids = x.new_zeros(K.count(0), self.width), _distinct_ids(K)
        if self.probes.recognise(K, ids, x):
            rows = torch.from_numpy(ids.get_indexer(self.ids))
            shown[rows[rows >= 0]] = self.encoding.as_inputs(self.labels[rows >= 0]).to(shown)
        else:
            logging.getLogger("cocycle").warning(
                "This model reads the labels of its training nodes, but this is not its training graph, so it "
                "predicts without them, and its predictions are unreliable. For a model that carries over to other "
                "graphs, train with labels=false."
            )
        return self.propagated(Propagation(K), shown) if self.steps else shown

    def propagated(self, propagation: Propagation, shown: Tensor) -> Tensor:
        """The weighted mean of the labels that reach each node, and its own."""
        reached = next(islice(propagation.series(shown), self.steps - 1, None))
        weight = self.encoding.label_weight(reached)
        means = reached / (weight + SMOOTHING * weight.mean(0)).clamp(min=1e-30)
        return torch.cat([self.encoding.scale_propagated(means), shown], dim=1)


def _distinct_ids(K: Complex) -> pd.Index:
    ids = written_ids(K)
    if len(K) == 1 and ids.has_duplicates:
        raise InputError(
            f"Labels are kept by node id, as text, but two nodes are both written {ids[ids.duplicated()][0]!r}. "
            "Rename one, or set labels=false."
        )
    return ids
