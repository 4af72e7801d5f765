"""From the user's ids to node numbers."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from cocycle.errors import InputError
from cocycle.ops import Pattern
from cocycle.ops.pattern import Indices, offsets

Nodes = int | Iterable[Hashable] | None
Cells = Iterable[Iterable[Hashable]] | NDArray[Any] | torch.Tensor


class Numbered(NamedTuple):
    """Cells as rows of node numbers, in the order given and with any repeats."""

    cells: Pattern
    ids: NDArray[Any] | None

    def name(self, cell: int) -> tuple[Any, ...]:
        nodes = self.cells.columns[self.cells.indptr[cell] : self.cells.indptr[cell + 1]]
        return tuple((nodes if self.ids is None else self.ids[nodes]).tolist())


def number(cells: Cells, nodes: Nodes) -> Numbered:
    """Number the nodes of some cells.

    ``nodes`` is a count (the cells already hold numbers from 0) or the ids in order. Left out,
    it is the ids that occur: ascending if they are integers, else in order of first appearance.
    """
    indptr, members = _flatten(cells)
    if nodes is None and members.dtype != object:
        ids, numbers = np.unique(members, return_inverse=True)
        return Numbered(Pattern(indptr, numbers, len(ids)), ids)
    if isinstance(nodes, Integral) and members.dtype != object:
        count, numbers, known = int(nodes), members, None
        expected = f"there are {count} nodes, numbered from 0"
    else:
        listed = dict.fromkeys(members) if nodes is None else range(nodes) if isinstance(nodes, Integral) else nodes
        known = _objects(listed)  # type: ignore[arg-type]
        count, numbers = len(known), _look_up(members, known)
        expected = "it is not among the nodes; list every id in `nodes`"
    if len(numbers) and not 0 <= numbers.min() <= numbers.max() < count:
        entry = int(np.argmax((numbers < 0) | (numbers >= count)))
        cell = np.searchsorted(indptr, entry, side="right") - 1
        named = tuple(members[indptr[cell] : indptr[cell + 1]].tolist())
        raise InputError(f"The cell {named} has the node {named[entry - indptr[cell]]!r}, but {expected}.")
    return Numbered(Pattern(indptr, numbers, count), known)


def _flatten(cells: Cells) -> tuple[Indices, NDArray[Any]]:
    if isinstance(cells, torch.Tensor):
        cells = cells.numpy(force=True)
    if isinstance(cells, np.ndarray) and cells.ndim == 2 and np.can_cast(cells.dtype, np.int64):
        return np.arange(len(cells) + 1) * cells.shape[1], cells.astype(np.int64, copy=False).ravel()
    rows: list[Any] = [cell if type(cell) in (tuple, list) else _listed(cell) for cell in cells]
    members = _objects(chain.from_iterable(rows))
    distinct = set(members)
    whole = all(issubclass(kind, Integral) for kind in set(map(type, distinct)))
    whole = whole and int(min(distinct, default=0)) >= -(2**63) and int(max(distinct, default=0)) < 2**63
    return offsets([*map(len, rows)]), members.astype(np.int64) if whole else members


def _listed(values: Any) -> Sequence[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"Expected a collection of node ids, such as (0, 1), but got {values!r}.")
    if isinstance(values, set | frozenset):  # a set's order changes from one process to the next
        return sorted(values, key=lambda value: (0, value) if isinstance(value, Integral) else (1, repr(value)))
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _objects(values: Iterable[Hashable]) -> NDArray[Any]:
    return np.fromiter(_listed(values), object)


def _look_up(members: NDArray[Any], ids: NDArray[Any]) -> Indices:
    position: dict[Hashable, int] = {}
    for index, name in enumerate(ids):
        if position.setdefault(name, index) != index:
            raise InputError(f"The node {name!r} is listed twice; ids must be distinct.")
    return np.array([position.get(member, -1) for member in members.tolist()], np.int64)
