"""Some items of a data set, served a few complexes at a time."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cocycle.ops.pattern import Indices, ranges
from cocycle.topology import Complex

CELLS_PER_PASS = 100_000  # in evaluation, where the size of a batch changes nothing but speed and memory


class Batch(NamedTuple):
    """``rows`` says which of the network's outputs on this complex belong to ``items``."""

    complex: Complex
    rows: Tensor
    items: Tensor


class Batches:
    """``items`` are ascending positions among the cells of a rank or, if it is None, among the complexes."""

    def __init__(self, K: Complex, rank: int | None, items: Indices, device: torch.device) -> None:
        self.K, self.items, self.device = K, items, device
        self.starts = np.arange(len(K) + 1) if rank is None else K.structure.starts(rank)
        self.sizes = np.diff(self.starts)
        self.wanted = np.zeros(self.starts[-1], bool)
        self.wanted[items] = True
        self.complexes = np.unique(np.searchsorted(self.starts, items, side="right") - 1)

    @cached_property
    def in_order(self) -> list[Batch]:
        passes = np.cumsum(self.K.structure.counts[self.complexes].sum(axis=1)) // CELLS_PER_PASS
        return [self._batch(some) for some in np.split(self.complexes, np.flatnonzero(np.diff(passes)) + 1)]

    def shuffled(self, size: int) -> Iterator[Batch]:
        if len(self.complexes) == 1:
            return iter(self.in_order)
        order = self.complexes[torch.randperm(len(self.complexes)).numpy()]
        return (self._batch(order[start : start + size]) for start in range(0, len(order), size))

    def _batch(self, chosen: Indices) -> Batch:
        outputs = ranges(self.starts[chosen], self.sizes[chosen])
        rows = np.flatnonzero(self.wanted[outputs])
        K = self.K if len(self.K) == 1 else self.K[chosen]
        return Batch(K.to(self.device), *(torch.from_numpy(x).to(self.device) for x in (rows, outputs[rows])))
