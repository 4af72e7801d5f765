"""A linear probe: what encodings and label inputs would add to the features, on the training and validation parts."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from cocycle.data import Attributes, Dataset
from cocycle.data.target import PAIRS
from cocycle.ops import Operator
from cocycle.ops.pattern import Indices
from cocycle.training.features.columns import ColumnEncoder
from cocycle.training.features.encodings import Encodings
from cocycle.training.features.item_columns import own_columns
from cocycle.training.features.label_inputs import USUAL_STEPS, LabelEncoding, LabelInputs
from cocycle.training.features.propagation import Propagation
from cocycle.training.metrics import Array

MOST_ITEMS, MOST_COLUMNS, MOST_WALK_WORK = 4000, 48, 200_000_000
HOPS, GROUPS = (0, 1, 2), 4
PENALTIES = 10.0 ** np.arange(-4, 2.1, 0.5)  # times the number of items
SIGNIFICANT = 2  # standard errors
WORTHWHILE = 0.1  # of what the columns of rows explain, or of what they leave if that is less
DOMINATED, DWARFED = 2, 10
FEWEST_ITEMS, FEWEST_VALIDATING = 20, 50


class Probe:
    """Ridge regressions of the labels, compared by their leave-one-out errors on a sample of the items.

    Parameters
    ----------
    inductive
        Whether the split holds out later items or whole groups. Only those then show what labels are worth.
    """

    def __init__(
        self, data: Dataset, task: LabelEncoding, truth: Array, train: Indices, validation: Indices, inductive: bool
    ) -> None:
        assert data.target is not None
        self.data, self.task, self.rank, self.train, self.inductive = data, task, data.target.rank, train, inductive
        self.truth, self.propagation, rng = truth, Propagation(data.complex), np.random.default_rng(0)
        self.parts = [rng.permutation(part)[: MOST_ITEMS // 2] for part in (train, validation)]
        self.items = np.concatenate(self.parts)
        y = task.as_inputs(task.encode(truth[self.items])).double().numpy()
        self.y = _reduced(y - y.mean(0))
        self.constant = _errors(self.y, self.y[:, :0])
        self.scored: Array | slice = slice(None)
        if inductive and self.rank == 0:
            connected = np.flatnonzero(self.propagation.scale[self.parts[1], 0].numpy()) + len(self.parts[0])
            self.scored = connected if len(connected) >= FEWEST_VALIDATING else self.scored

    @cached_property
    def features_help(self) -> bool:
        """Smoothed noise tells where a node lies, so what needs smoothing must beat the same columns, shuffled."""
        gain, columns = _gain(self.constant, self._of_features), self.data.columns_of(0)
        if not gain or self.rank != 0 or self._explained_alone:
            return gain > 0
        shuffled = self._smoothed(columns.take(np.random.default_rng(0).permutation(self.data.count(0))), HOPS)
        return gain > 2 * _gain(self.constant, _errors(self.y, shuffled))

    @property
    def own_features_dominate(self) -> bool:
        """Whether an item's own features explain over half of what they do together with its neighbours'."""
        return self._explained_alone > self._explained / 2

    @cached_property
    def encodings_help(self) -> bool:
        """Whether they add more than the features explain."""
        if self._explained > self._of_features.mean():
            return False
        return _gain(self._of_features, self._of_encodings) > self._explained

    @cached_property
    def labels_help(self) -> bool:
        """A model that reads labels needs some wherever it predicts, so a slight gain is not enough."""
        return self._gain_of_labels > DOMINATED * self._explained

    def columns_help(self, of_nodes: pd.DataFrame) -> bool:
        """Whether more columns of the nodes add anything, as they are or smoothed."""
        tried = (self._smoothed(Attributes(of_nodes), hops) for hops in (HOPS[:1], HOPS))
        return any(_gain(self._of_features, self._best([self._features], new)) for new in tried)

    @cached_property
    def labels_dwarf_encodings(self) -> bool:
        return self._gain_of_labels > DWARFED * _gain(self._of_features, self._of_encodings)

    @cached_property
    def _explained(self) -> float:
        return _gain(self.constant, self._of_features) if self.features_help else 0.0

    @cached_property
    def _explained_alone(self) -> float:
        return _gain(self.constant, _errors(self.y, np.hsplit(self._features, len(HOPS))[0]))

    @cached_property
    def _gain_of_labels(self) -> float:
        known, errors = [self._features], self._of_features
        if self.encodings_help:
            known, errors = [self._features, self._encodings], self._of_encodings
        return _gain(errors[self.scored], self._best(known, self._labels())[self.scored])

    @cached_property
    def _of_features(self) -> Array:
        return _errors(self.y, self._features)

    @cached_property
    def _of_encodings(self) -> Array:
        return self._best([self._features], self._encodings)

    def _best(self, known: list[Array], new: Array) -> Array:
        """Many useless columns would drown a few good ones, so the new ones are tried alone too."""
        return min(_errors(self.y, np.hstack([*known, new])), _errors(self.y, new), key=np.sum)

    @cached_property
    def _features(self) -> Array:
        return self._smoothed(self.data.columns_of(0), HOPS)

    @cached_property
    def _encodings(self) -> Array:
        K = self.data.complex
        return self._smoothed(Attributes(Encodings().with_defaults(K, True, MOST_WALK_WORK).columns(K)), hops=(0,))

    def _smoothed(self, columns: Attributes, hops: tuple[int, ...]) -> Array:
        """For each item, the mean over its nodes of ``Sᵏ X``; on other items than nodes, their sum too."""
        K, rank = self.data.complex, self.rank
        members = K.membership() if rank is None else Operator(K.structure.members(rank))
        picked = members.to_scipy()[self.items]
        x, blocks = _encoded(columns, K.count(0), np.unique(picked[: len(self.parts[0])].indices), "the node table"), []
        for hop in hops:
            x = self.propagation @ x if hop else x
            total = picked @ x.numpy()
            blocks += [total] if rank == 0 else [total, total / np.maximum(picked.sum(axis=1), 1)[:, None]]
        return np.hstack([_scaled(block) for block in blocks])

    def _labels(self) -> Array:
        """The training labels around each item, never with its own: of its neighbours, of theirs, and propagated."""
        known = self.task.as_inputs(self.task.encode(self.truth[self.train])).float()
        shown = known.new_zeros(self.data.count(0), known.shape[1]).index_copy_(0, torch.from_numpy(self.train), known)
        inputs, S = LabelInputs(self.task, (), known.shape[1], USUAL_STEPS), self.propagation
        place, found = np.arange(len(self.items)), []
        groups = [place[k::GROUPS] for k in range(GROUPS)] if len(self.train) < 2 * MOST_ITEMS else [place]
        for rows in (torch.from_numpy(self.items[group]) for group in groups):
            near = S @ (others := shown.index_fill(0, rows, 0))
            blocks = near[rows], (S @ near)[rows], inputs.propagated(S, others)[rows, : inputs.width]
            found.append(torch.stack(blocks).numpy())
        ordered = np.concatenate(found, axis=1)[:, np.argsort(np.concatenate(groups))]
        return np.hstack([_scaled(_reduced(block)) for block in ordered])


class RowProbe(Probe):
    """For a target on the rows of an edge list: what the graph adds to the columns of a row and of its two ends.

    New rows mostly come without the earlier ones, so a slight gain is not worth depending on the graph.
    """

    @cached_property
    def features_help(self) -> bool:
        return _gain(self.constant, self._of_features) > 0

    @cached_property
    def neighbours_help(self) -> bool:
        return self.helps(self._smoothed(self.data.columns_of(0), HOPS[1:]))

    def columns_help(self, of_nodes: pd.DataFrame) -> bool:
        return self.helps(self._smoothed(Attributes(of_nodes), hops=(0,)))

    def helps(self, new: Array) -> bool:
        gain = _gain(self._of_features, self._best([self._features], new))
        left = max(self._of_features.mean(), self.constant.mean() / 4)  # near a perfect fit, any gain is slight
        return bool(gain > WORTHWHILE * min(self._explained, left))

    @cached_property
    def _features(self) -> Array:
        own = own_columns(self.data, PAIRS).take(self.items)
        x = _encoded(own, len(self.items), np.arange(len(self.parts[0])), "the edge table").numpy()
        return np.hstack([_scaled(x), self._smoothed(self.data.columns_of(0), hops=(0,))])

    def _smoothed(self, columns: Attributes, hops: tuple[int, ...]) -> Array:
        """``Sᵏ X`` at each row's source and target, and their product, as the readout has them."""
        assert self.data.pairs is not None
        ends, blocks = self.data.pairs.ends[self.items], []
        x = _encoded(columns, self.data.count(0), np.unique(ends[: len(self.parts[0])]), "the node table")
        for hop in hops:
            x = self.propagation @ x if hop and x.numel() else x
            source, target = x.numpy()[ends.T]
            blocks += [source, target, source * target]
        return np.hstack([_scaled(block) for block in blocks])


def _encoded(columns: Attributes, count: int, train: Indices, where: str) -> torch.Tensor:
    encoder = ColumnEncoder.fit(columns, train, sparse=True)
    parts = [encoder(columns, count, where).numpy()]
    if (wide := encoder.sparse(columns, where)) is not None:
        parts.append(wide.to_scipy())
    return torch.from_numpy(np.hstack(list(map(_reduced, parts)))).float()


def _reduced(x: Any) -> Array:
    """About its first principal components, if it is wide."""
    if x.shape[1] <= MOST_COLUMNS:
        return np.asarray(x)
    basis = np.random.default_rng(0).standard_normal((x.shape[1], MOST_COLUMNS), np.float32)
    sample = x[:: -(-x.shape[0] // (4 * MOST_ITEMS))]
    for _ in range(3):
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    return np.asarray(x @ basis)


def _scaled(x: Array) -> Array:
    """Centred, with a total variance of 1."""
    x = x.astype(np.float64) - x.mean(0, np.float64)
    return x / max(np.sqrt(np.square(x).sum() / len(x)), 1e-12)


def _errors(y: Array, x: Array) -> Array:
    """Each item's squared leave-one-out error, at the best penalty. Both x and y are centred."""
    variances, directions = np.linalg.eigh(x.T @ x)
    z, found = x @ directions, []
    for shrinkage in 1 / (variances.clip(0) + len(x) * PENALTIES[:, None]):
        leverage = np.square(z) @ shrinkage + 1 / len(x)
        found.append(np.square(y - z @ (shrinkage[:, None] * (z.T @ y))).sum(1) / np.square(1 - leverage).clip(1e-12))
    return min(found, key=np.sum)


def _gain(before: Array, after: Array) -> float:
    """The fall in the mean error, or 0 if chance could explain it."""
    if len(fall := before - after) < FEWEST_ITEMS:
        return 0.0
    return float(fall.mean()) if fall.mean() > SIGNIFICANT * fall.std() / np.sqrt(len(fall)) + 1e-9 else 0.0
