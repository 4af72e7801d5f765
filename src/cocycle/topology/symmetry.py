"""The changes of bookkeeping that should make no difference: new numbers, and new orientations."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from cocycle.errors import require
from cocycle.ops import Pattern
from cocycle.ops.pattern import Indices
from cocycle.topology.complex import KINDS, Complex, Features
from cocycle.topology.neighbourhoods import require_oriented
from cocycle.topology.structure import ORIENTED, Domain, Structure

Signs = NDArray[np.float64]


class Change(NamedTuple):
    """The same complex, kept another way: its cell i of rank r is the old ``order[r][i]``, times ``signs[r][i]``."""

    complex: Complex
    order: Mapping[int, Indices]
    signs: Mapping[int, Signs]

    def carry(self, h: Features, oriented: bool = False) -> dict[int, torch.Tensor]:
        """Move values from the old complex to the new. Oriented ones change sign with their cells."""
        moved = {rank: values[torch.from_numpy(self.order[rank])] for rank, values in h.items()}
        if not oriented:
            return moved
        return {rank: values * torch.from_numpy(self.signs[rank]).to(values)[:, None] for rank, values in moved.items()}


def reorient(K: Complex, signs: Mapping[int, ArrayLike]) -> Change:
    """Reverse the cells whose sign is −1. Boundaries and flows follow; features stay."""
    require_oriented(K.structure, "orientations")
    require(
        not K.structure.signs and 0 not in signs, "The ranks to reorient", list(signs), "1 or more, and reoriented once"
    )
    given = {rank: np.asarray(signs.get(rank, np.ones(count)), np.float64) for rank, count in enumerate(K.counts)}
    for rank, some in given.items():
        require(
            some.shape == (K.count(rank),) and bool((abs(some) == 1).all()), f"signs[{rank}]", some, "±1 for each cell"
        )
    order = {rank: np.arange(count) for rank, count in enumerate(K.counts)}
    return _changed(K, replace(K.structure, origin=None, signs=given), order, given)


def relabel(K: Complex, rng: np.random.Generator) -> Change:
    """Number the nodes of each complex anew at random, and with them all cells."""

    def shuffled(rank: int) -> Indices:
        return np.lexsort((rng.random(K.count(rank)), K.membership(rank).pattern.rows))

    order, signs, cells = {0: shuffled(0)}, {0: np.ones(K.count(0))}, []
    number = np.argsort(order[0])
    for rank, old in enumerate(K.structure.cells, 1):
        nodes = number[old.columns]
        if K.domain in ORIENTED and (K.domain, rank) != (Domain.CELL, 2):
            table = nodes.reshape(-1, rank + 1)
            inversions: Any = sum(table[:, i] > table[:, j] for i, j in combinations(range(rank + 1), 2))
            table = np.sort(table, axis=1)
            order[rank] = np.lexsort(table.T[::-1])
            signs[rank] = (-1.0) ** inversions[order[rank]]
            cells.append(Pattern.uniform(table[order[rank]], len(number)))
        else:  # a polygon keeps its walk, and a set is sorted
            renamed = Pattern(old.indptr, nodes, len(number))
            renamed = renamed if K.domain in ORIENTED else Pattern.from_pairs(old.rows, nodes, old.shape)
            order[rank], signs[rank] = shuffled(rank), np.ones(K.count(rank))
            cells.append(renamed.take(order[rank], np.zeros_like(order[rank]), len(number))[0])
    kept = {rank: some[order[rank]] for rank, some in K.structure.signs.items()}
    return _changed(K, Structure(K.domain, K.structure.counts, tuple(cells), signs=kept), order, signs)


def _changed(K: Complex, structure: Structure, order: Mapping[int, Indices], signs: Mapping[int, Signs]) -> Change:
    change = Change(K, order, signs)
    data: dict[str, Any] = {name: change.carry(getattr(K, name), name == "flows") for name in KINDS}
    return change._replace(complex=replace(K, structure=structure, given_ids=K.ids[order[0]], **data))
