"""Structural and positional encodings: node features made from the graph, for data that has none."""

from __future__ import annotations

import logging
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from cocycle.errors import require
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex, encodings
from cocycle.training.features.propagation import Propagation
from cocycle.training.features.recognition import Probes, written_ids
from cocycle.training.metrics import Array

USUAL_SIZE = 8  # eigenvectors, and steps of the walk
MOST_WALK_WORK = 5_000_000_000
MOST_EIGENVECTOR_NODES = 200_000  # eigenvectors of a larger graph take minutes
MAX_ENCODINGS = 1024
PLACING_STEPS = 16
POSITION = "eigenvector"


@dataclass(frozen=True)
class Encodings:
    """What is left at None is chosen: off if the nodes have features, and else as much as is cheap and stable."""

    degree: bool | None = None
    eigenvectors: int | None = None
    walk: int | None = None

    def __post_init__(self) -> None:
        for name, count in (("eigenvectors", self.eigenvectors), ("walk", self.walk)):
            require(0 <= (count or 0) <= MAX_ENCODINGS, name, count, f"from 0 to {MAX_ENCODINGS}")

    def with_defaults(self, K: Complex, featureless: bool) -> Encodings:
        eigenvectors, walk = self.eigenvectors, self.walk
        if eigenvectors is None:  # those of different complexes have nothing to do with each other
            eigenvectors = USUAL_SIZE if featureless and len(K) == 1 and K.count(0) <= MOST_EIGENVECTOR_NODES else 0
        if walk is None:
            walk = USUAL_SIZE if featureless else 0
            while walk > 2 and encodings.walk_work(encodings.as_graph(K)[0], walk) > MOST_WALK_WORK:
                walk -= 2
        return Encodings(featureless if self.degree is None else self.degree, eigenvectors, walk)

    def columns(self, K: Complex, landmarks: Landmarks | None) -> pd.DataFrame:
        if not str(self):
            return pd.DataFrame()
        (G, nodes), made = encodings.as_graph(K), {}
        rows = landmarks.recognise(K) if landmarks else None
        if self.degree:
            made["log degree"] = encodings.degrees(G).numpy()[nodes]
        if self.eigenvectors and landmarks:
            made[POSITION] = landmarks.align(K, G, nodes) if rows is None else landmarks.extend(G, nodes, rows)
        elif self.eigenvectors:
            made[POSITION] = encodings.laplacian_eigenvectors(G, self.eigenvectors).numpy()[nodes]
        if self.walk:
            made["return"] = encodings.random_walk_returns(G, self.walk).numpy()[nodes]
        columns = pd.DataFrame({f"({name} {i})": x for name, xs in made.items() for i, x in enumerate(xs.T, 1)})
        return landmarks.rescale(columns, rows) if landmarks and rows is not None else columns

    def __str__(self) -> str:
        counts = {"degrees": self.degree, f"{self.eigenvectors} Laplacian eigenvectors": self.eigenvectors}
        counts[f"returns of {self.walk}-step random walks"] = self.walk
        return ", ".join(name for name, wanted in counts.items() if wanted)


def is_encoding(column: str) -> bool:
    """Whether `Encodings.columns` made a column of this name."""
    return re.fullmatch(r"\((log degree|eigenvector|return) \d+\)", column) is not None


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The nodes of the one training graph, with their eigenvector ``coordinates`` and their ``local`` encodings.

    A few changed edges, or only a new order of nodes, can flip eigenvectors, mix them or replace them. So where the
    ``probes`` recognise the graph, its nodes keep their coordinates. Elsewhere, new eigenvectors are recombined to fit.
    """

    ids: list[str]
    coordinates: Array
    local: Array
    probes: Probes | None

    @classmethod
    def of(cls, K: Complex, columns: pd.DataFrame) -> Landmarks | None:
        local = _local(columns)
        if len(K) > 1 or len(local) == len(columns.columns):
            return None
        ids = written_ids(K)
        probes = Probes.of(K, ids, np.arange(len(ids))) if ids.is_unique else None
        return cls(ids.tolist(), columns.drop(columns=local).to_numpy(), columns[local].to_numpy(), probes)

    def recognise(self, K: Complex) -> Indices | None:
        """If K is the training graph, the row of each landmark in it, or −1."""
        ids = written_ids(K)
        return ids.get_indexer(self.ids) if self.probes and self.probes.recognise(K, ids) else None

    def extend(self, G: Complex, nodes: Indices, rows: Indices) -> Array:
        """A low eigenvector has ``Sv ≈ v``, which places the new nodes among the old."""
        S, old, known = Propagation(G), nodes[rows[rows >= 0]], torch.from_numpy(self.coordinates[rows >= 0]).float()
        vectors = known.new_zeros(G.count(0), known.shape[1])
        vectors[old] = known
        for _ in range(PLACING_STEPS if len(old) < len(nodes) else 0):
            vectors = S @ vectors
            vectors[old] = known
        return vectors.numpy()[nodes]

    def rescale(self, columns: pd.DataFrame, rows: Indices) -> pd.DataFrame:
        """As a graph grows, all degrees rise and all returns fall. Give the old nodes their old mean and spread."""
        for name, then in zip(_local(columns), self.local[rows >= 0].T.astype(np.float64), strict=True):
            x = columns[name].to_numpy()
            if not np.array_equal(now := x[rows[rows >= 0]].astype(np.float64), then):
                factor = then.std() / now.std() if np.ptp(now) and np.ptp(then) else 1
                columns[name] = ((x - now.mean()) * factor + then.mean()).astype(x.dtype)
        return columns

    def align(self, K: Complex, G: Complex, nodes: Indices) -> Array:
        known = self.coordinates.astype(np.float64)
        k, place = known.shape[1], {name: row for row, name in enumerate(written_ids(K))}
        vectors = encodings.laplacian_eigenvectors(G, 2 * k).numpy()[nodes]
        rows = np.array([place.get(name, -1) for name in self.ids])
        seen, known = vectors[rows[rows >= 0]], known[rows >= 0]
        if len(K) == 1 and len(seen) >= min(len(rows) / 2, 8 * k):
            recombination = np.linalg.lstsq(seen, known, rcond=1e-4)[0]
            if np.square(seen @ recombination - known).sum() <= 0.5 * np.square(known).sum():
                return (vectors @ recombination).astype(np.float32)
        logging.getLogger("cocycle").warning(
            "This model reads positions in its training graph (Laplacian eigenvectors), and this graph is too "
            "different to be aligned with that one, so its predictions are unreliable. For a model that "
            "carries over to other graphs, train with eigenvectors=0."
        )
        return vectors[:, :k]


def _local(columns: pd.DataFrame) -> list[str]:
    return [name for name in columns if POSITION not in name]
