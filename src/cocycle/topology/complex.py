"""The one container."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from cocycle.errors import InputError, require
from cocycle.ops import Arcs, Operator, Pattern, upload
from cocycle.ops.pattern import Indices, ranges
from cocycle.topology import neighbourhoods
from cocycle.topology.neighbourhoods import MAX_PAIRS
from cocycle.topology.structure import Concatenation, Domain, Selection, Structure

Features = Mapping[int, Tensor]
"""For each rank, a tensor with one row per cell."""

KINDS = ("features", "flows", "weights", "types")
_NEUTRAL = {"weights": 1, "types": 0}  # the kinds with one number per cell, and what is assumed without them


class _ByRank(Mapping[int, Tensor]):
    """A mapping that cannot be changed and, unlike a mapping proxy, can be pickled."""

    def __init__(self, values: Features) -> None:
        self._values = dict(values)

    def __getitem__(self, rank: int) -> Tensor:
        return self._values[rank]

    def __iter__(self) -> Iterator[int]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


@dataclass(frozen=True, eq=False, repr=False)
class Complex:
    """A graph, hypergraph, or simplicial, cell or combinatorial complex; or a batch of them.

    It is immutable, and caches each neighbourhood when first asked for it. Build one with
    `graph`, `hypergraph`, `simplicial_complex`, `cell_complex` or `combinatorial_complex`.

    Attributes
    ----------
    features
        Numbers on the cells that do not depend on orientation.
    flows
        Numbers that change sign with a cell's orientation. An edge runs from its lower node to its higher.
    weights
        One number of at least 0 per cell.
    types
        One whole number per cell, counted from 0, for the models that tell kinds of cell apart.
    dropped
        How many self-loops (under the key ``loops``) and repeats the constructor left out.
    sparse
        Node features that are too wide to be dense, with a row per node. `cocycle.nn.SparseInput` reads them.
    """

    structure: Structure
    features: Features = field(default_factory=dict)
    flows: Features = field(default_factory=dict)
    weights: Features = field(default_factory=dict)
    given_ids: NDArray[Any] | None = None
    dropped: Mapping[str, int] = field(default_factory=dict)
    types: Features = field(default_factory=dict)
    sparse: Operator | None = None

    def __post_init__(self) -> None:
        for name in KINDS:
            for rank, values in getattr(self, name).items():
                if values.ndim != (1 if name in _NEUTRAL else 2) or len(values) != self.count(rank):
                    each = "one number" if name in _NEUTRAL else "one row"
                    raise InputError(
                        f"The {name} of rank {rank} have shape {tuple(values.shape)}, but need {each} "
                        f"for each of its {self.count(rank)} cells."
                    )
            object.__setattr__(self, name, _ByRank(getattr(self, name)))
        if self.sparse is not None:
            rows = self.sparse.shape[0]
            require(rows == self.count(0), "The number of rows of sparse features", rows, f"{self.count(0)}")

    # Cells

    @property
    def domain(self) -> Domain:
        return self.structure.domain

    @property
    def rank(self) -> int:
        """The top rank, which may have no cells."""
        return self.structure.rank

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of cells of each rank, over the whole batch."""
        return self.structure.totals

    def count(self, rank: int) -> int:
        """The number of cells of a rank."""
        return self.structure.count(rank)

    @property
    def ids(self) -> NDArray[Any]:
        """The user's id of each node; where none were given, its number within its complex."""
        if self.given_ids is None:
            return ranges(np.zeros(len(self), np.int64), self.structure.sizes(0))
        view = self.given_ids.view()
        view.flags.writeable = False
        return view

    @property
    def edges(self) -> Indices:
        """The node numbers (u, v) of each edge, with u < v."""
        return neighbourhoods.edges(self.structure)

    def cells(self, rank: int) -> list[tuple[Any, ...]]:
        """The cells of a rank, as tuples of the user's ids."""
        members = self.structure.members(rank)
        ids, bounds = self.ids[members.columns].tolist(), members.indptr.tolist()
        return [tuple(ids[start:stop]) for start, stop in pairwise(bounds)]

    # Neighbourhoods

    @property
    def arcs(self) -> Arcs:
        """Both directions of every edge."""
        return self.structure.remember("arcs", lambda: Arcs(self.edges, self.count(0)))

    def boundary(self, rank: int) -> Operator:
        """The signed incidence matrix B_r, with a row per face and a column per cell of the rank."""
        return self.structure.operator(neighbourhoods.oriented_boundary, rank - 1, rank)

    def incidence(self, lower: int = 0, higher: int | None = None) -> Operator:
        """Which cells of the lower rank (rows) lie in which cells of the higher, by default the next."""
        higher = lower + 1 if higher is None else higher
        require(lower < higher, "The higher rank", higher, f"above {lower}")
        return self.structure.operator(neighbourhoods.incidence, lower, higher)

    def adjacency(self, rank: int, via: int, max_pairs: int = MAX_PAIRS) -> Operator:
        """Which distinct cells of a rank share a cell of rank ``via``: 0 or 1, however many they share."""
        require(rank != via, "via", via, "another rank")
        return self.structure.operator(neighbourhoods.adjacency, rank, rank, via, max_pairs)

    def upper(self, rank: int, max_pairs: int = MAX_PAIRS) -> Operator:
        """The 0/1 adjacency of cells that share a coface."""
        return self.adjacency(rank, rank + 1, max_pairs)

    def lower(self, rank: int, max_pairs: int = MAX_PAIRS) -> Operator:
        """The 0/1 adjacency of cells that share a face."""
        return self.adjacency(rank, rank - 1, max_pairs)

    def membership(self, rank: int = 0) -> Operator:
        """Which cells of a rank (columns) belong to which complex of the batch (rows)."""
        S, cells = self.structure, self.count(rank)
        return S.remember(("membership", rank), lambda: Operator(Pattern(S.starts(rank), np.arange(cells), cells)))

    # Data

    def with_features(self, features: Features) -> Complex:
        """The same complex, and the same cache, with the features of some ranks replaced."""
        return replace(self, features={**self.features, **features})

    def with_types(self, types: Mapping[int, ArrayLike]) -> Complex:
        """The same complex, with a type for each cell of some ranks."""
        return replace(self, types={**self.types, **{r: torch.as_tensor(some).long() for r, some in types.items()}})

    def to(self, device: torch.device | str | None = None, dtype: torch.dtype | None = None) -> Complex:
        """Move or cast the data. Neighbourhoods and types stay, and follow the tensors that they are applied to."""

        def moved(_: int, values: Tensor) -> Tensor:
            return upload(
                values, values.device if device is None else device, dtype if values.is_floating_point() else None
            )

        return replace(self, **self._map(moved, ("features", "flows", "weights")))

    def _map(self, change: Callable[[int, Tensor], Tensor], kinds: Sequence[str] = KINDS) -> dict[str, Any]:
        return {name: {r: change(r, values) for r, values in getattr(self, name).items()} for name in kinds}

    def subgraph(self, edges: Indices, nodes: Indices | None = None) -> Complex:
        """The graph of some edges, on all the nodes or on some that include their ends, with the data of both.

        Both are ascending positions, so every edge keeps its direction. The cost follows the part's size.

        >>> from cocycle import graph
        >>> part = graph([("a", "b"), ("b", "c"), ("c", "d")], weights=[1, 2, 3]).subgraph([2], nodes=[0, 2, 3])
        >>> part.counts, part.cells(1), part.weights[1].tolist()
        ((3, 1), [('c', 'd')], [3.0])
        """
        S, edges = self.structure, _ascending(edges, self.count(1), "edges")
        ends, sizes, ids, kept = self.edges[edges], S.sizes(0), self.given_ids, {1: edges}
        if nodes is not None:
            kept[0] = nodes = _ascending(nodes, self.count(0), "nodes")
            given, ends = ends, np.searchsorted(nodes, ends)
            if (np.append(nodes, -1)[ends] != given).any():
                raise InputError("The nodes of a subgraph must include both ends of each of its edges.")
            sizes = np.diff(np.searchsorted(nodes, S.starts(0)))
            ids = nodes - np.repeat(S.starts(0)[:-1], sizes) if ids is None else ids[nodes]
        count = int(sizes.sum())
        part = Structure.single(Domain.GRAPH, count, [Pattern.uniform(ends, count)])
        part = replace(part.regrouped(sizes) if len(self) > 1 else part, signs=_rows_of(S.signs, kept))
        data: dict[str, Any] = {kind: _rows_of(getattr(self, kind), kept) for kind in KINDS}
        sparse = self.sparse if self.sparse is None or nodes is None else self.sparse.take(nodes)
        return Complex(part, **data, given_ids=ids, dropped=self.dropped, sparse=sparse)

    # Batches

    def __len__(self) -> int:
        """The number of complexes in the batch."""
        return len(self.structure.counts)

    def __getitem__(self, chosen: int | slice | ArrayLike) -> Complex:
        """One complex of the batch, or a smaller batch in the order asked for."""
        numbers = self.structure.remember("numbers", lambda: np.arange(len(self)))
        part = Selection(self.structure, np.atleast_1d(numbers[chosen]))  # type: ignore[index]
        data = self._map(lambda r, x: x.index_select(0, upload(part.indices(r), x.device)))
        ids = None if self.given_ids is None else self.given_ids[part.indices(0)]
        sparse = None if self.sparse is None else self.sparse.take(part.indices(0))
        return Complex(part.structure(), **data, given_ids=ids, sparse=sparse)

    def __iter__(self) -> Iterator[Complex]:
        return (self[number] for number in range(len(self)))

    def __repr__(self) -> str:
        widths = {rank: values.shape[1] for rank, values in self.features.items()}
        return f"Complex({self.domain}, complexes={len(self)}, counts={self.counts}, features={widths})"


def batch(complexes: Sequence[Complex]) -> Complex:
    """Set complexes side by side in one. Nothing is sorted, checked or rebuilt; indexing undoes it."""
    require(len(complexes) > 0, "The list of complexes", complexes, "non-empty")
    structure = Concatenation([K.structure for K in complexes]).structure()
    named = any(K.given_ids is not None for K in complexes)
    data: dict[str, Any] = {name: _concatenate(complexes, name) for name in KINDS}
    return Complex(
        structure,
        **data,
        given_ids=np.concatenate([K.ids.astype(object) for K in complexes]) if named else None,
        dropped=dict(sum((Counter(K.dropped) for K in complexes), Counter())),
        sparse=_stacked([K.sparse for K in complexes]),
    )


def blank(kind: str, count: int, like: Tensor) -> Tensor:
    """The data of cells that were given none."""
    return like.new_full((count, *like.shape[1:]), _NEUTRAL.get(kind, 0))


def _ascending(positions: ArrayLike, count: int, what: str) -> Indices:
    chosen = np.array(positions, np.int64)
    if chosen.ndim != 1 or (np.diff(chosen, prepend=-1, append=count) <= 0).any():
        raise InputError(f"The {what} of a subgraph must be ascending positions from 0 to {count - 1}, each once.")
    return chosen


def _rows_of(data: Mapping[int, Any], kept: Mapping[int, Indices]) -> dict[int, Any]:
    def taken(values: Any, rows: Indices) -> Any:
        return values[upload(rows, values.device) if isinstance(values, Tensor) else rows]

    return {rank: taken(values, kept[rank]) if rank in kept else values for rank, values in data.items() if rank <= 1}


def _stacked(parts: Sequence[Operator | None]) -> Operator | None:
    if len({None if part is None else part.shape[1] for part in parts}) > 1:
        raise InputError("All complexes of a batch need the same number of sparse features.")
    matrices = [part.to_scipy() for part in parts if part is not None]
    return Operator.of(scipy.sparse.vstack(matrices)) if matrices else None


def _concatenate(complexes: Sequence[Complex], name: str) -> Features:
    examples = {rank: values for K in complexes for rank, values in getattr(K, name).items()}

    def part(number: int, K: Complex, rank: int) -> Tensor:
        values, like = getattr(K, name).get(rank), examples[rank]
        if values is None and (name in _NEUTRAL or K.count(rank) == 0):
            return blank(name, K.count(rank), like)
        if values is None or values.shape[1:] != like.shape[1:]:
            raise InputError(
                f"Complex {number} has {0 if values is None else values.shape[1]} {name} on rank {rank}, "
                f"and another has {like.shape[1]}. All complexes of a batch need the same number."
            )
        return values

    return {rank: torch.cat([part(i, K, rank) for i, K in enumerate(complexes)]) for rank in sorted(examples)}
