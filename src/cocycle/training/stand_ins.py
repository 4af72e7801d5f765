"""Node features made from the structure, which stand in where there are none."""

from __future__ import annotations

import logging
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cocycle.errors import require
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex, encodings
from cocycle.training.metrics import Array

STAND_IN = 8  # eigenvectors, and steps of the walk
STAND_IN_WALK_WORK = 5_000_000_000
STAND_IN_NODES = 200_000  # eigenvectors of a larger graph take minutes
MAX_ENCODINGS = 1024
LANDMARKS = 1000


@dataclass(frozen=True)
class Encodings:
    """What is left at None is chosen: off if the nodes have features, and else as much as is cheap and stable."""

    degree: bool | None = None
    eigenvectors: int | None = None
    walk: int | None = None

    def __post_init__(self) -> None:
        for name, count in (("eigenvectors", self.eigenvectors), ("walk", self.walk)):
            require(0 <= (count or 0) <= MAX_ENCODINGS, name, count, f"from 0 to {MAX_ENCODINGS}")

    def settled(self, K: Complex, stand_in: bool) -> Encodings:
        eigenvectors, walk = self.eigenvectors, self.walk
        if eigenvectors is None:  # those of different complexes have nothing to do with each other
            eigenvectors = STAND_IN if stand_in and len(K) == 1 and K.count(0) <= STAND_IN_NODES else 0
        if walk is None:
            walk = STAND_IN if stand_in else 0
            while walk > 2 and encodings.walk_work(encodings.as_graph(K)[0], walk) > STAND_IN_WALK_WORK:
                walk -= 2
        return Encodings(stand_in if self.degree is None else self.degree, eigenvectors, walk)

    def columns(self, K: Complex, landmarks: Landmarks | None) -> pd.DataFrame:
        if not str(self):
            return pd.DataFrame()
        (G, nodes), made = encodings.as_graph(K), {}
        if self.degree:
            made["log degree"] = encodings.degrees(G).numpy()[nodes]
        if self.eigenvectors and landmarks:
            made["eigenvector"] = landmarks.align(K, G, nodes)
        elif self.eigenvectors:
            made["eigenvector"] = encodings.laplacian_eigenvectors(G, self.eigenvectors).numpy()[nodes]
        if self.walk:
            made["return"] = encodings.random_walk_returns(G, self.walk).numpy()[nodes]
        return pd.DataFrame({f"({name} {i})": x for name, xs in made.items() for i, x in enumerate(xs.T, 1)})

    def __str__(self) -> str:
        counts = {"degrees": self.degree, f"{self.eigenvectors} Laplacian eigenvectors": self.eigenvectors}
        counts[f"returns of {self.walk}-step random walks"] = self.walk
        return ", ".join(name for name, wanted in counts.items() if wanted)


def is_encoding(column: str) -> bool:
    """Whether `Encodings.columns` made a column of this name."""
    return re.fullmatch(r"\((log degree|eigenvector|return) \d+\)", column) is not None


@dataclass(frozen=True)
class Landmarks:
    """Some nodes of the one training graph, and their eigenvector coordinates.

    A few changed edges, or only a new order of nodes, can flip eigenvectors or mix them. New ones
    are therefore recombined to fit the landmarks, so that they mean what they meant in training.
    """

    ids: list[str]
    coordinates: list[list[float]]

    @classmethod
    def of(cls, K: Complex, columns: pd.DataFrame) -> Landmarks | None:
        vectors = columns.filter(like="(eigenvector ").to_numpy()
        if len(K) > 1 or not vectors.size:
            return None
        chosen = np.random.default_rng(0).permutation(len(vectors))[:LANDMARKS]
        return cls([str(name) for name in K.ids[chosen]], vectors[chosen].tolist())

    def align(self, K: Complex, G: Complex, nodes: Indices) -> Array:
        known = np.array(self.coordinates)
        k, place = known.shape[1], {str(name): row for row, name in enumerate(K.ids)}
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
