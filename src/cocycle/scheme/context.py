"""The state of one forward pass of a scheme on a complex."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from cocycle import ops
from cocycle.topology import Complex, Domain
from cocycle.topology.neighbourhoods import incidence
from cocycle.topology.structure import Concatenation, Selection, Structure

MAX_PAIRS = 50_000_000
CROWD = 24  # neighbours per cell, on average

Rank = int | str
"""A rank of cells, or the name of other rows: whole complexes, say."""


class Regime(NamedTuple):
    """What decides how matrices are applied.

    Where hubs make the neighbours of a cell many, a sum of products is applied term by term. Elsewhere
    it is formed once, and takes a single pass.
    """

    domain: Domain
    crowded: bool


def _is_crowded(S: Structure) -> bool:
    if isinstance(S.origin, Selection):  # a batch takes its matrices from its sources, so it must choose as they do
        return _is_crowded(S.origin.whole)
    if isinstance(S.origin, Concatenation):
        return any(map(_is_crowded, S.origin.parts))

    def count() -> bool:
        incidences = [S.operator(incidence, rank, rank + 1).pattern for rank in range(S.rank)]
        pairs = sum(
            np.square(B.sizes, dtype=float).sum() + np.square(B.transposition.pattern.sizes, dtype=float).sum()
            for B in incidences
        )
        return bool(pairs > min(CROWD * sum(S.totals), MAX_PAIRS / 2))

    return S.remember("crowded", count)


class Place(NamedTuple):
    """Where an expression of one cell is evaluated. Only an update has a stage, which gives m its meaning."""

    rank: Rank
    stage: Any = None


@dataclass(frozen=True, eq=False)
class Pairs:
    """Where an expression of several cells is evaluated: the entries of a matrix, or triples.

    ``ranks`` is by end (x, y, z). ``signs`` gives, for y or z, what turns it to x's orientation.
    """

    operator: ops.Operator
    ranks: Mapping[str, Rank]
    bridges: ops.Pattern | None = None
    signs: Callable[[str], Tensor] | None = None

    @property
    def pattern(self) -> ops.Pattern:
        return self.operator.pattern

    def bridged(self, values: Tensor) -> Tensor:
        """The bridges' values, and a row of zeros if some triples have no bridge."""
        assert self.bridges is not None
        missing = self.bridges.shape[1] - len(values)
        return nn.functional.pad(values, (0, 0, 0, missing)) if missing else values

    def gather(self, end: str, values: Tensor) -> Tensor:
        """From a row per cell to a row per pair."""
        pattern = self.bridges if end == "z" and self.bridges else self.pattern
        values = self.bridged(values) if end == "z" else values
        return values.index_select(0, pattern.index("rows" if end == "x" else "columns", values.device))


@dataclass(eq=False)
class Context:
    """The inputs, the weights, and all that has been computed so far.

    ``weights`` gives the module of a learned part, creating it if the layer is being built.
    """

    K: Complex
    h: Mapping[Any, Tensor] = field(default_factory=dict)
    weights: Callable[..., Any] = lambda *_: None
    training: bool = False
    max_pairs: int = MAX_PAIRS
    like: Tensor = field(default_factory=lambda: torch.empty(0, dtype=torch.float64))
    _memo: dict[Hashable, Any] = field(default_factory=dict)

    @cached_property
    def regime(self) -> Regime:
        return Regime(self.K.domain, _is_crowded(self.K.structure))

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]
