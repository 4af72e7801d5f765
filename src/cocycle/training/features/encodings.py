"""Structural and positional encodings: node features made from the graph."""

from __future__ import annotations

import re
from dataclasses import dataclass

import pandas as pd

from cocycle.errors import require
from cocycle.topology import Complex, encodings
from cocycle.training.features.stored_nodes import StoredPositions

USUAL_WALK = 8
MOST_WALK_WORK = 5_000_000_000
MAX_ENCODINGS = 1024


@dataclass(frozen=True)
class Encodings:
    """What is left at None is chosen. Eigenvectors are not, since they mean nothing on another graph."""

    degree: bool | None = None
    eigenvectors: int | None = None
    walk: int | None = None

    def __post_init__(self) -> None:
        for name, count in (("eigenvectors", self.eigenvectors), ("walk", self.walk)):
            require(0 <= (count or 0) <= MAX_ENCODINGS, name, count, f"from 0 to {MAX_ENCODINGS}")

    def with_defaults(self, K: Complex, needed: bool, most_work: int = MOST_WALK_WORK) -> Encodings:
        """As much as is cheap if they are ``needed``, and else none."""
        walk = self.walk
        if walk is None:
            walk = USUAL_WALK if needed else 0
            while walk > 2 and encodings.walk_work(encodings.as_graph(K)[0], walk) > most_work:
                walk -= 2
        return Encodings(needed if self.degree is None else self.degree, self.eigenvectors or 0, walk)

    def columns(self, K: Complex, stored: StoredPositions | None = None) -> pd.DataFrame:
        if not str(self):
            return pd.DataFrame()
        (G, nodes), made = encodings.as_graph(K), {}
        if self.degree:
            made["log degree"] = encodings.degrees(G).numpy()[nodes]
        if self.eigenvectors and stored:
            made["eigenvector"] = stored.placed(K, G, nodes)
        elif self.eigenvectors:
            made["eigenvector"] = encodings.laplacian_eigenvectors(G, self.eigenvectors).numpy()[nodes]
        if self.walk:
            made["return"] = encodings.random_walk_returns(G, self.walk).numpy()[nodes]
        columns = pd.DataFrame({f"({name} {i})": x for name, xs in made.items() for i, x in enumerate(xs.T, 1)})
        if stored:
            columns.update(stored.rescaled(K, columns.filter(regex="degree|return")))
        return columns

    def __str__(self) -> str:
        counts = {"degrees": self.degree, f"{self.eigenvectors} Laplacian eigenvectors": self.eigenvectors}
        counts[f"returns of {self.walk}-step random walks"] = self.walk
        return ", ".join(name for name, wanted in counts.items() if wanted)


def is_encoding(column: str) -> bool:
    """Whether a column of this name was made from the structure alone."""
    return (
        re.fullmatch(r"\((log degree|eigenvector|return) \d+\)|\((log (in|out)-degree|node kind)\)", column) is not None
    )
