"""The cells of one or more complexes, without any data on them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cocycle.errors import InputError
from cocycle.ops import Operator, Pattern
from cocycle.ops.jit import untraced
from cocycle.ops.pattern import Indices, frozen, offsets, ranges


class Domain(StrEnum):
    """The kinds of complex: graph, hypergraph, simplicial, cell and combinatorial."""

    GRAPH = "graph"
    HYPERGRAPH = "hypergraph"
    SIMPLICIAL = "simplicial"
    CELL = "cell"
    COMBINATORIAL = "combinatorial"


ORIENTED = (Domain.GRAPH, Domain.SIMPLICIAL, Domain.CELL)
"""The domains with signed boundaries. Each is a special case of the next."""


@dataclass(frozen=True, eq=False)
class Structure:
    """Cells as sets of nodes, and what has been derived from them so far.

    ``counts[c, r]`` is the number of rank-r cells in complex c; a complex's cells are consecutive.
    ``cells[r - 1]`` has a row of nodes for each cell of rank r. A polygon lists its nodes in
    order around its boundary, and every other cell in ascending order. Edges and simplices
    are stored in lexicographic order. ``signs`` is −1 for a cell oriented against the order of its nodes.
    """

    domain: Domain
    counts: Indices
    cells: tuple[Pattern, ...]
    origin: Selection | Concatenation | None = None
    signs: Mapping[int, NDArray[np.float64]] = field(default_factory=dict)
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def single(cls, domain: Domain, nodes: int, cells: Sequence[Pattern]) -> Structure:
        return cls(domain, frozen([[nodes, *(rank.shape[0] for rank in cells)]]), tuple(cells))

    def __getstate__(self) -> dict[str, Any]:
        """Pickles carry the cells alone, not the cache or the data set that a batch came from."""
        return self.__dict__ | {"_cache": {}, "origin": None}

    @property
    def rank(self) -> int:
        return len(self.cells)

    @cached_property
    def totals(self) -> tuple[int, ...]:
        return tuple(self.counts.sum(0).tolist())

    def count(self, rank: int) -> int:
        return self.totals[rank] if 0 <= rank <= self.rank else 0

    def sizes(self, rank: int) -> Indices:
        """The number of cells of a rank in each complex."""
        return self.counts[:, rank] if 0 <= rank <= self.rank else np.zeros(len(self.counts), np.int64)

    def starts(self, rank: int) -> Indices:
        """Where each complex's cells of a rank begin, and where the last one's end."""
        return self.remember(("starts", rank), lambda: frozen(offsets(self.sizes(rank))))

    def members(self, rank: int) -> Pattern:
        """The nodes of each cell of a rank. A rank that does not exist has no cells."""
        if 1 <= rank <= self.rank:
            return self.cells[rank - 1]
        return Pattern.uniform(np.arange(self.count(rank))[:, None], self.count(0))

    def regrouped(self, nodes: Indices) -> Structure:
        """The same cells as several complexes, with the given numbers of consecutive nodes."""
        owner = np.repeat(np.arange(len(nodes)), nodes)
        counts = [np.bincount(owner[rank.columns[rank.indptr[:-1]]], minlength=len(nodes)) for rank in self.cells]
        return Structure(self.domain, frozen(np.stack([nodes, *counts], axis=1)), self.cells)

    def with_cells(self, domain: Domain, cells: Sequence[Pattern]) -> Structure:
        """Other cells on the same nodes. They must be non-empty, and come complex by complex."""
        if self.signs:
            raise InputError("This complex has been reoriented. Lift it first, and reorient it afterwards.")
        return Structure.single(domain, self.count(0), cells).regrouped(self.sizes(0))

    @untraced
    def remember[T](self, key: Hashable, build: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = build()
        return self._cache[key]

    def operator(self, build: Callable[..., Operator], rows: int, columns: int, *options: Hashable) -> Operator:
        """``build(self, rows, columns, *options)``, a matrix between two ranks, built at most once.

        A batch does not build it at all: it concatenates the blocks that its sources hold.
        """

        def obtain() -> Operator:
            if self.origin is None:
                return build(self, rows, columns, *options)
            return self.origin.derive(lambda part: part.operator(build, rows, columns, *options), rows, columns)

        return self.remember((build, rows, columns, options), obtain)


class Selection:
    """Some of the complexes of a larger structure."""

    def __init__(self, whole: Structure, chosen: Indices) -> None:
        self.whole, self.chosen = whole, chosen
        self._indices: dict[int, Indices] = {}

    def indices(self, rank: int) -> Indices:
        """Where the chosen cells of a rank lie in the whole."""
        if rank not in self._indices:
            self._indices[rank] = ranges(self.whole.starts(rank)[self.chosen], self._sizes(rank))
        return self._indices[rank]

    def structure(self) -> Structure:
        cells = tuple(self._take(pattern, rank, 0)[0] for rank, pattern in enumerate(self.whole.cells, 1))
        signs = {rank: some[self.indices(rank)] for rank, some in self.whole.signs.items()}
        return Structure(self.whole.domain, frozen(self.whole.counts[self.chosen]), cells, self, signs)

    def derive(self, operator_of: Callable[[Structure], Operator], rows: int, columns: int) -> Operator:
        whole = operator_of(self.whole)
        return whole.restricted(*self._take(whole.pattern, rows, columns), self.indices(rows))

    def _sizes(self, rank: int) -> Indices:
        return self.whole.sizes(rank)[self.chosen]

    def _take(self, pattern: Pattern, rows: int, columns: int) -> tuple[Pattern, Indices]:
        starts = offsets(self._sizes(columns))
        shifts = starts[:-1] - self.whole.starts(columns)[self.chosen]
        return pattern.take(self.indices(rows), np.repeat(shifts, self._sizes(rows)), starts[-1])


class Concatenation:
    """Several structures side by side."""

    def __init__(self, parts: Sequence[Structure]) -> None:
        self.parts = parts

    def structure(self) -> Structure:
        domains = {part.domain for part in self.parts}
        if len(domains) > 1 and not domains <= set(ORIENTED):
            raise InputError(f"Cannot batch the domains {', '.join(sorted(domains))}. Lift them to one domain first.")
        domain = max(domains, key=ORIENTED.index) if len(domains) > 1 else domains.pop()
        ranks = range(max(part.rank for part in self.parts) + 1)
        counts = np.stack([np.concatenate([part.sizes(r) for part in self.parts]) for r in ranks], axis=1)
        cells = tuple(Pattern.block_diagonal([part.members(r) for part in self.parts]) for r in ranks[1:])
        turned = {rank for part in self.parts for rank in part.signs}
        signs = {r: np.concatenate([part.signs.get(r, np.ones(part.count(r))) for part in self.parts]) for r in turned}
        return Structure(domain, frozen(counts), cells, self, signs)

    def derive(self, operator_of: Callable[[Structure], Operator], rows: int, columns: int) -> Operator:
        return Operator.block_diagonal([operator_of(part) for part in self.parts])
