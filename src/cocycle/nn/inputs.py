"""A complex together with items to predict that are not its cells."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from cocycle.errors import InputError
from cocycle.ops import upload
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex


@dataclass(frozen=True, eq=False, repr=False)
class Inputs(Complex):
    """Models read it as any complex, and only readouts look at the rest.

    Attributes
    ----------
    pairs
        The source and the target of each item, if the items are pairs of nodes and not whole complexes.
    columns
        Each item's own features.
    """

    pairs: Indices | None = None
    columns: Tensor | None = None

    @classmethod
    def of(cls, K: Complex, pairs: Indices | None, columns: Tensor | None) -> Inputs:
        return cls(**{each.name: getattr(K, each.name) for each in fields(Complex)}, pairs=pairs, columns=columns)

    def to(self, device: torch.device | str | None = None, dtype: torch.dtype | None = None) -> Inputs:
        x = self.columns
        return Inputs.of(
            super().to(device, dtype), self.pairs, x if x is None else upload(x, device or x.device, dtype)
        )


def pairs_of(K: Complex) -> Indices:
    """The pairs to predict. Those of a plain graph are its edges."""
    return K.pairs if isinstance(K, Inputs) and K.pairs is not None else K.edges


def edges_between(K: Complex, pairs: Indices) -> Indices:
    """For each pair, the cell of rank 1 that has just its two nodes; or −1."""
    if K.rank == 0:
        return np.full(len(pairs), -1)
    place = np.array([K.count(0), 1])

    def index() -> tuple[Indices, Indices]:
        members = K.structure.members(1)
        cells = np.flatnonzero(members.sizes == 2)
        ends = np.sort(members.columns[members.indptr[cells, None] + np.arange(2)])
        keys, first = np.unique(ends @ place, return_index=True)
        return np.append(keys, K.count(0) ** 2), np.append(cells[first], -1)

    (keys, cells), wanted = K.structure.remember("edges by their ends", index), np.sort(pairs) @ place
    found = np.searchsorted(keys, wanted)
    return np.where(keys[found] == wanted, cells[found], -1)


def columns_of(K: Complex) -> Tensor:
    if not isinstance(K, Inputs) or K.columns is None:
        raise InputError("The readout reads columns of its items, and this complex has none. Use `Predictor.prepare`.")
    return K.columns
