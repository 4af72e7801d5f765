"""From a complex with features to a table for trees, with a row for each item."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cocycle.data import Dataset
from cocycle.data.target import PAIRS
from cocycle.nn.inputs import Inputs, pairs_of
from cocycle.ops import Operator, Pattern
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.topology.structure import ORIENTED
from cocycle.training.features.label_inputs import LabelInputs
from cocycle.training.features.propagation import Propagation
from cocycle.training.metrics import Array
from cocycle.training.tasks.link_features import PairFeatures

MOST_SUMMARISED, COMPONENTS, MOST_OWN = 64, 24, 128
MOST_SAMPLED = 20_000  # nodes, from which wide features are chosen and reduced
CHUNK = 2**24  # numbers gathered at a time


class Table(NamedTuple):
    """NaN is a gap. The trees' outputs are multiplied by the ``signs``, so that a flow's follows its orientation."""

    x: Array
    signs: Tensor

    def take(self, rows: Indices) -> Table:
        return Table(self.x[rows], self.signs[rows])

    def beside(self, columns: Tensor) -> Table:
        return Table(np.hstack([self.x, columns.numpy()]), self.signs)


@dataclass(frozen=True, eq=False)
class Tabulation:
    """Makes the table.

    Attributes
    ----------
    rank, top
        That of the items, and the highest that is read. With a ``top`` of 0, the structure is not read.
    directed, weighted, oriented
        Whether the arcs into and out of a node are told apart, the edges have weights, and the target is a flow.
    own, components
        For wide features: the positions of those that a node keeps, and the map to those that its neighbours read.
    """

    rank: int | None
    top: int
    directed: bool
    weighted: bool
    oriented: bool
    own: Tensor | None = None
    components: Tensor | None = None

    def reducing(self, K: Complex, nodes: Indices, labels: Tensor) -> Tabulation:
        """With a choice among wide features, by their covariance with some rows of ``labels`` at some ``nodes``."""
        if K.sparse is None and K.features[0].shape[1] <= MOST_SUMMARISED:
            return self
        some = torch.randperm(len(nodes))[:MOST_SAMPLED]
        dense, labels = K.features[0][nodes[some.numpy()]], labels[some] - labels[some].mean(0)
        sparse = K.sparse and K.sparse.take(nodes[some.numpy()])

        def transposed(y: Tensor) -> Tensor:
            return torch.cat([dense.T @ y, *([sparse.T @ y] if sparse else [])])

        squares = (dense - dense.mean(0)).square().sum(0)
        if sparse:
            squares = torch.cat([squares, sparse.with_values(sparse.values**2).T @ dense.new_ones(len(dense))])
        relevance = transposed(labels).square().sum(1) / squares.clamp(min=1e-6)
        y = torch.randn(len(dense), COMPONENTS, dtype=torch.float32)
        for _ in range(4):  # subspace iteration, which orders the components too
            components = torch.linalg.qr(transposed(y - y.mean(0))).Q
            y = _product(dense, sparse, components)
        return replace(self, own=relevance.topk(min(MOST_OWN, len(relevance))).indices, components=components)

    def __call__(self, data: Dataset, K: Complex, pairs: Indices | None = None) -> Table:
        """K has the features of the data. With ``pairs``, the items are those possible links."""
        own, summary = self._node_features(K)
        if pairs is not None:  # nothing that depends on a link's own edge, which only those of training have
            columns = [torch.from_numpy(PairFeatures(data)(pairs))] if self.top else []
            columns += _of_ends(summary, pairs, self.directed, alike=True)
        elif self.rank == 0:
            columns = [own, *self._around(data, K, summary)]
        else:
            nodes = torch.cat([own, *self._around(data, K, summary, brief=True)], dim=1).nan_to_num()
            columns = list(self._of_items(K, nodes))
        signs = torch.ones(len(columns[0]), 1, dtype=torch.float32)
        if self.oriented and self.rank:
            odd = torch.cat([0 * signs, *_odd_columns(K, self.rank, summary, bool(self.top))], dim=1)
            signs = odd.gather(1, (odd.abs() > 1e-6).byte().argmax(1, keepdim=True)).sign()
            columns.append(odd * signs)
        return Table(torch.cat([column.float() for column in columns], dim=1).numpy(), signs)

    def _node_features(self, K: Complex) -> tuple[Tensor, Tensor]:
        x = K.features[0]
        if self.own is None or self.components is None:
            return x, x
        summary, is_dense = _product(x, K.sparse, self.components), self.own < x.shape[1]
        columns = [x[:, self.own[is_dense]], summary]
        if K.sparse is not None:
            listed = K.sparse.to_scipy()[:, (self.own[~is_dense] - x.shape[1]).numpy()]
            columns.append(torch.from_numpy(listed.toarray()).float())
        return torch.cat(columns, dim=1), summary

    def _around(self, data: Dataset, K: Complex, x: Tensor, brief: bool = False) -> Iterator[Tensor]:
        """What a node's neighbours and cells have. If ``brief``, for items that pool it, only the means."""
        if self.top and K.domain in ORIENTED:
            for A in self._adjacencies(data, K):
                yield A @ x.new_ones(len(x), 1)
                yield (mean := _mean(A, x))
                if not brief:
                    yield from (*_extremes(A.pattern, x), _mean(A, mean.nan_to_num()), x - mean)
            if 1 in K.flows:
                yield K.boundary(1) @ K.flows[1]
        for rank in range(1, self.top + 1):
            members, cells = Operator(K.structure.members(rank)), self._of_cells(K, rank)[:, :MOST_SUMMARISED]
            if K.domain not in ORIENTED:
                cells = torch.cat([cells, _mean(members, x)], dim=1)
            if cells.shape[1]:
                yield from (members.T @ cells.new_ones(len(cells), 1), _mean(members.T, cells))
                yield from () if brief else _extremes(members.T.pattern, cells)

    def _adjacencies(self, data: Dataset, K: Complex) -> list[Operator]:
        both = Operator(K.arcs, K.arcs.from_edges(K.weights[1]) if self.weighted and 1 in K.weights else None)
        if not self.directed:
            return [both]
        sources, targets = data.arcs().T
        outward = Operator(Pattern.from_pairs(sources, targets, K.arcs.shape))
        return [outward, outward.T, *([both] if self.weighted else [])]

    def _of_cells(self, K: Complex, rank: int) -> Tensor:
        sizes = torch.tensor(K.structure.members(rank).sizes, dtype=torch.float32)[:, None]
        columns = [sizes if rank > 1 or K.domain not in ORIENTED else sizes[:, :0]]
        if rank in K.features:
            columns.append(K.features[rank])
        if rank in K.flows:
            columns.append(K.flows[rank].abs())
        if rank == 1 and self.weighted:
            columns.append(K.weights[1][:, None] if 1 in K.weights else torch.ones_like(sizes))
        return torch.cat(columns, dim=1)

    def _of_items(self, K: Complex, nodes: Tensor) -> Iterator[Tensor]:
        if isinstance(K, Inputs) and K.columns is not None:
            yield K.columns
        if self.rank == PAIRS:
            yield from _of_ends(nodes, pairs_of(K), ordered=self.directed, alike=False)
        elif self.rank is not None:
            members = Operator(K.structure.members(self.rank))
            yield from (self._of_cells(K, self.rank), _mean(members, nodes), *_extremes(members.pattern, nodes))
            if self.top > self.rank and K.domain in ORIENTED:
                above = self._of_cells(K, self.rank + 1)
                yield abs(K.boundary(self.rank + 1)) @ above
        else:
            for rank in range(self.top + 1):
                members, x = K.membership(rank), self._of_cells(K, rank) if rank else nodes
                counts = torch.tensor(K.structure.sizes(rank))[:, None]
                yield from (counts, members @ x, _mean(members, x), *_extremes(members.pattern, x))


def spread_labels(labels: LabelInputs, K: Complex, groups: int = 0) -> Tensor:
    """The mean of the labels that reach each node in one step, and in many.

    The labelled nodes are dealt into ``groups``, and each group gets the labels of the others alone.
    """
    assert labels.shown is not None
    propagation, shown = Propagation(K), torch.zeros(K.count(0), labels.width, dtype=torch.float32)
    shown[labels.nodes] = labels.shown.to(shown)

    def spread(some: Tensor) -> Tensor:
        each = (replace(labels, steps=steps).propagated(propagation, some) for steps in (1, labels.steps))
        return torch.cat([means[:, : labels.width] for means in each], dim=1)

    found = spread(shown)
    for group in torch.tensor(labels.nodes)[torch.randperm(len(labels.nodes))].chunk(groups) if groups else ():
        found[group] = spread(shown.index_fill(0, group, 0))[group]
    return found


def _product(dense: Tensor, sparse: Operator | None, matrix: Tensor) -> Tensor:
    found = dense @ matrix[: dense.shape[1]]
    return found if sparse is None else found + sparse @ matrix[dense.shape[1] :]


def _mean(A: Operator, x: Tensor) -> Tensor:
    return (A @ x) / (A @ x.new_ones(len(x), 1))


def _extremes(pattern: Pattern, x: Tensor) -> tuple[Tensor, Tensor]:
    """The least and the greatest among each row's entries."""
    found, filled = np.full((2, x.shape[1], pattern.shape[0]), math.nan, np.float32), np.flatnonzero(pattern.sizes)
    columns, step = np.ascontiguousarray(x.numpy().T), max(CHUNK // max(pattern.entries, 1), 1)
    for start in range(0, len(columns) if len(filled) else 0, step):
        values = columns[start : start + step].take(pattern.columns, axis=1)
        for side, extreme in zip(found, (np.minimum, np.maximum), strict=True):
            side[start : start + step, filled] = extreme.reduceat(values, pattern.indptr[filled], axis=1)
    return torch.from_numpy(found[0].T), torch.from_numpy(found[1].T)


def _of_ends(x: Tensor, pairs: Indices, ordered: bool, alike: bool) -> list[Tensor]:
    source, target = x[torch.tensor(pairs[:, 0])], x[torch.tensor(pairs[:, 1])]
    columns = [source, target] if ordered else [source.minimum(target), source.maximum(target)]
    columns.append(source - target if ordered else (source - target).abs())
    if alike:
        columns += [torch.cosine_similarity(source, target)[:, None], (source - target).norm(dim=1, keepdim=True)]
    return columns


def _odd_columns(K: Complex, rank: int, nodes: Tensor, structure: bool) -> Iterator[Tensor]:
    """All that changes sign with a cell's orientation."""
    if rank in K.flows:
        yield K.flows[rank]
    down = K.boundary(rank)
    if rank == 1 or rank - 1 in K.flows:
        yield down.T @ (nodes if rank == 1 else K.flows[rank - 1])
    if structure and rank in K.flows:
        up = K.boundary(rank + 1)
        yield from (down.T @ (down @ K.flows[rank]), up @ (up.T @ K.flows[rank]))
    if structure and rank + 1 in K.flows:
        yield K.boundary(rank + 1) @ K.flows[rank + 1]
