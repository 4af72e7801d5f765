"""One evaluation of a scheme on a complex."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from cocycle import ops
from cocycle.topology import Complex

T = TypeVar("T")

MAX_PAIRS = 50_000_000

Rank = int | str
"""A rank of cells, or the name of other rows: whole complexes, say."""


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
        return nn.functional.pad(values, (0, 0, 0, self.bridges.shape[1] - len(values)))

    def gather(self, end: str, values: Tensor) -> Tensor:
        """From a row per cell to a row per pair."""
        pattern = self.bridges if end == "z" and self.bridges else self.pattern
        values = self.bridged(values) if end == "z" else values
        return values.index_select(0, pattern.index("rows" if end == "x" else "columns", values.device))


@dataclass(eq=False)
class Run:
    """The inputs, the weights, and all that has been computed so far.

    ``weights`` gives the module of a learned part, creating it if the layer is being built.
    """

    K: Complex
    h: Mapping[Any, Tensor] = field(default_factory=dict)
    weights: Callable[..., Any] = lambda *_: None
    channels: int = 0
    training: bool = False
    max_pairs: int = MAX_PAIRS
    like: Tensor = field(default_factory=lambda: torch.empty(0, dtype=torch.float64))
    _memo: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]
