"""Known labels as inputs.

After a node's features come the labels that were propagated to it, if those are wanted, and last its own. The task
says how a label is written; one that is not known is all zeros.
"""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Protocol

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cocycle.data import Dataset, Target
from cocycle.data.attributes import key
from cocycle.errors import InputError, require
from cocycle.ops import upload
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.training.features.propagation import Propagation
from cocycle.training.features.stored_nodes import rows_of
from cocycle.training.metrics import Array

USUAL_STEPS, MAX_STEPS = 8, 1024
USUAL_SPREAD = 2.0  # of the propagated labels, over all their columns
SMOOTHING = 0.01  # labels that reach a node with this share of the usual weight count half


class NoLabels(InputError):
    """A model that reads labels was given none."""


@dataclass(frozen=True)
class LabelOptions:
    """Whether the model reads known labels, and also what ``spread`` steps of label propagation make of them.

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

    def matched(self, target: Target) -> Target: ...

    def truth(self, target: Target) -> Array: ...

    def encode(self, truth: Array) -> Tensor: ...

    def as_inputs(self, encoded: Tensor) -> Tensor: ...

    def label_weight(self, inputs: Tensor) -> Tensor: ...

    def scale_propagated(self, means: Tensor) -> Tensor: ...


@dataclass(frozen=True, eq=False)
class LabelInputs:
    """How a model reads labels, and those that it is shown now.

    Attributes
    ----------
    targets, width, steps
        The names of the targets, the number of columns of one label, and the steps of propagation.
    centre, gain
        What is taken from the propagated labels, and the factor that follows. They are often all close to the prior,
        and a network would then sooner memorise the nodes by their other features.
    density
        The share of the nodes whose labels were shown in training. Labels that are denser are scaled down, so that
        their sum over a node's neighbours stays as it was.
    nodes, shown
        The positions of the nodes whose labels are shown, and a row for each. These are never saved.
    ids
        Set for a model of formats 1 to 3, which is always shown the labels that it stored for these ids.
    """

    encoding: LabelEncoding
    targets: Sequence[str]
    width: int
    steps: int
    centre: Sequence[float] = (0.0,)
    gain: float = 1.0
    density: float = 1.0
    nodes: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    shown: Tensor | None = None
    ids: list[str] | None = None

    @classmethod
    def fit(cls, encoding: LabelEncoding, data: Dataset, nodes: Indices, labels: Tensor, steps: int) -> LabelInputs:
        shown, names = encoding.as_inputs(labels), [target.name for target in data.targets]
        found = cls(encoding, names, shown.shape[1], steps, nodes=nodes, shown=shown)
        if not steps:
            return found
        means = found(data.complex)[:, : found.width].double()
        gain = max(1.0, USUAL_SPREAD / max(float(means.var(0, correction=0).sum().sqrt()), 0.01))
        return replace(found, centre=means.mean(0).tolist(), gain=gain, density=len(nodes) / data.count(0))

    @property
    def channels(self) -> int:
        return 2 * self.width if self.steps else self.width

    def of(self, data: Dataset, allowed: Array | None = None) -> LabelInputs:
        """Showing the labels of some data: all, or those of the nodes that a mask has ``allowed``."""
        if self.ids is not None and self.shown is not None:
            rows = rows_of(self.ids, data.complex)
            return replace(self, nodes=rows[rows >= 0], shown=self.shown[torch.from_numpy(rows >= 0)])
        target = self._target(data)
        nodes = np.flatnonzero(target.known if allowed is None else target.known & allowed)
        shown = self.encoding.as_inputs(self.encoding.encode(self.encoding.truth(target)[nodes]))
        return replace(self, nodes=nodes, shown=shown)

    def __call__(self, K: Complex) -> Tensor:
        assert self.shown is not None
        shown = torch.zeros(K.count(0), self.width, dtype=torch.float32)
        shown[self.nodes] = self.shown.to(shown) * min(1, self.density * len(shown) / max(len(self.nodes), 1))
        return self.propagated(Propagation(K), shown) if self.steps else shown

    def propagated(self, propagation: Propagation, shown: Tensor) -> Tensor:
        """The weighted mean of the labels that reach each node, and its own."""
        reached = next(islice(propagation.series(shown), self.steps - 1, None))
        weight = self.encoding.label_weight(reached)
        means = reached / (weight + SMOOTHING * weight.mean(0)).clamp(min=1e-30)
        centred = self.encoding.scale_propagated(means) - upload(np.array(self.centre, np.float32), means.device)
        return torch.cat([self.gain * centred, shown], dim=1)

    def _target(self, data: Dataset) -> Target:
        """Labels that have no column's name, as PyG's have none, are matched by position."""
        given = list(data.targets) if data.target is not None and data.target.rank == 0 else []
        named = {key(target.name): target for target in given}
        if any(key(name) in named for name in self.targets):
            blank = pd.Series([None] * data.count(0), dtype=object)
            given = [named.get(key(name)) or Target(name, 0, blank, None) for name in self.targets]
        elif len(given) != len(self.targets) or not (_unnamed(self.targets) or _unnamed(named)):
            raise self._lacking(f"{data.name} has no such labels on its nodes")
        if not (whole := Target.joint(given)).known.any():
            raise self._lacking(f"in {data.name} they are all blank")
        matched = self.encoding.matched(whole)
        for was, now in zip(given, matched.singles, strict=True):
            if len(lost := was.labels[was.known & ~now.known]):
                found = f"{len(lost):,} labels in {was.name!r} are of classes that training never saw"
                found += f", such as {lost.tolist()[0]!r}"
                if not matched.known.any():
                    raise self._lacking(f"all {found}")
                logging.getLogger("cocycle").warning("%s. They count as not given.", found)
        return matched

    def _lacking(self, why: str) -> NoLabels:
        return NoLabels(
            f"This model predicts from the known labels of other nodes ({', '.join(map(repr, self.targets))}), but "
            f"{why}. Give some in the node table, with the rest left blank, or as `Dataset.of(K, y)`. For a model that "
            "needs none, train a network with labels=false."
        )


def _unnamed(targets: Iterable[str]) -> bool:
    return all(re.fullmatch(r"y\d*", name) for name in targets)
