"""Training labels as inputs: each node's label, one-hot, after its features, or zeros where it is not known."""

from __future__ import annotations

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex

PROBES, FEWEST_FOUND = 1000, 20
SAME_GRAPH = 0.75  # the share of the probes that must be found unchanged


@dataclass(frozen=True)
class Evidence:
    """Whether the model reads the training labels. By default it does if it is made to, and can."""

    labels: bool | None = None


@dataclass(frozen=True)
class KnownLabels:
    """The training labels of one graph, by the ids of their nodes.

    Ids alone do not tell graphs apart, so for some of the nodes, the probes, it also keeps a neighbour's id (its own,
    if it has none) and a weighted sum of the features.
    """

    classes: int
    ids: list[str]
    labels: list[int]
    probes: list[str]
    neighbours: list[str]
    sums: list[float]

    @classmethod
    def of(cls, K: Complex, x: Tensor, nodes: Indices, labels: Indices, classes: int) -> KnownLabels:
        """x holds the features that came with the data, encoded."""
        ids, arcs, probes = _ids(K), K.arcs, np.random.default_rng(0).permutation(nodes)[:PROBES]
        neighbours = np.where(arcs.sizes[probes], np.append(arcs.columns, 0)[arcs.indptr[probes]], probes)
        named = [ids[some].tolist() for some in (nodes, probes, neighbours)]
        return cls(classes, named[0], labels.tolist(), named[1], named[2], _sums(x, probes).tolist())

    def __call__(self, K: Complex, x: Tensor) -> Tensor:
        columns, ids = x.new_zeros(K.count(0), self.classes), _ids(K)
        if len(K) == 1 and self._recognise(K, x, ids):
            rows = torch.from_numpy(ids.get_indexer(self.ids))
            columns[rows[rows >= 0], torch.tensor(self.labels)[rows >= 0]] = 1
        else:
            logging.getLogger("cocycle").warning(
                "This model reads the labels of its training nodes, but this is not its training graph, so it "
                "predicts without them, and less well. For a model that carries over, train with labels=false."
            )
        return columns

    def _recognise(self, K: Complex, x: Tensor, ids: pd.Index) -> bool:
        probes, neighbours = ids.get_indexer(self.probes), ids.get_indexer(self.neighbours)
        found = (probes >= 0) & (neighbours >= 0)
        probes, neighbours, nodes = probes[found], neighbours[found], K.count(0)
        joined = np.isin(probes * nodes + neighbours, K.arcs.rows * nodes + K.arcs.columns) | (probes == neighbours)
        unchanged = joined & np.isclose(_sums(x, probes), np.array(self.sums)[found], rtol=1e-4, atol=1e-4)
        return bool(found.sum() >= min(FEWEST_FOUND, len(found) / 2) and unchanged.mean() >= SAME_GRAPH)


def _ids(K: Complex) -> pd.Index:
    ids = pd.Index([str(name) for name in K.ids], dtype=object)
    if len(K) == 1 and ids.has_duplicates:
        raise InputError(
            f"Labels are kept by node id, as text, but two nodes are both written {ids[ids.duplicated()][0]!r}. "
            "Rename one, or set labels=false."
        )
    return ids


def _sums(x: Tensor, rows: Indices) -> np.ndarray:
    return x.numpy(force=True)[rows] @ np.cos(np.arange(x.shape[1]))
