"""Some items of a data set, served a few complexes at a time, or with the part of a large graph round them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cocycle.catalogue import Architecture
from cocycle.data.pairs import NonEdges
from cocycle.data.sampling import ALL, Sampler
from cocycle.ops.pattern import Indices, offsets, ranges
from cocycle.topology import Complex
from cocycle.topology.structure import ORIENTED
from cocycle.training.network import Head, Network

# In evaluation, where the size of a batch changes nothing but speed and memory:
CELLS_PER_PASS = 100_000
FOOTPRINT_PER_PASS = 2**25


class Batch(NamedTuple):
    """``rows`` says which of the network's outputs on this complex belong to ``items``: one each, or a pair."""

    complex: Complex
    rows: Tensor
    items: Tensor

    def pick(self, output: Tensor) -> Tensor:
        return output.index_select(0, self.rows.flatten()).unflatten(0, self.rows.shape)


def why_whole(model: Architecture, head: Head, K: Complex, rank: int | None) -> str | None:
    """Why an output cannot be had from a subgraph, if it cannot."""
    if model.hops is None:
        return f"{model.name} reads the whole complex"
    if head.readout == "loops":
        return "readout=loops reads triangles"
    return None if rank in (0, 1) and K.domain in ORIENTED else "The items are not the nodes or edges of a graph"


class Batches:
    """``items`` are ascending positions among the cells of a rank or, if it is None, among the complexes.

    Parameters
    ----------
    network
        With it, a complex that is too large for one pass is evaluated in chunks, with the same result.
    fanouts
        With them, a training batch is some items and a sample of the graph round them, and not some complexes.
    pairs
        With them, each item is a pair of nodes, and ``items`` only numbers those.
    """

    def __init__(
        self,
        K: Complex,
        rank: int | None,
        items: Indices,
        device: torch.device,
        network: Network | None = None,
        fanouts: Sequence[int] | None = None,
        pairs: Indices | None = None,
    ) -> None:
        self.K, self.rank, self.items, self.device, self.network = K, rank, items, device, network
        self.fanouts = () if fanouts and network and network.architecture.hops == 0 else fanouts
        self.rows = items if pairs is None else pairs
        self.starts = np.arange(len(K) + 1) if rank is None else K.structure.starts(rank)
        owners = np.searchsorted(self.starts, self.rows if pairs is None else pairs[:, 0], side="right") - 1
        self.by_complex, self.counts = np.argsort(owners, kind="stable"), np.bincount(owners, minlength=len(K))
        self.firsts, self.complexes = offsets(self.counts), np.flatnonzero(self.counts)

    @property
    def in_order(self) -> Iterable[Batch]:
        """Every item once, with all that it depends on. Chunks come in an order of their own."""
        if self.network is None or self._chunks is None:
            return self._passes
        fanouts = [ALL] * (self.network.architecture.hops or 0)
        return (self._around(chunk, fanouts) for chunk in self._chunks)

    def shuffled(self, size: int) -> Iterator[Batch]:
        if self.fanouts is not None:
            return (self._around(some, self.fanouts, _draw_seed()) for some in _dealt(len(self.items), size))
        if len(self.complexes) == 1:
            return iter(self._passes)
        return (self._whole(self.complexes[some]) for some in _dealt(len(self.complexes), size))

    def steps(self, size: int) -> int:
        """The number of batches that `shuffled` gives."""
        return -(-len(self.complexes if self.fanouts is None else self.items) // size)

    def seeds(self, batch: Batch) -> Tensor | None:
        """The nodes that a training batch was sampled round, if it was."""
        if self.fanouts is None:
            return None
        return (torch.tensor(batch.complex.edges, device=self.device)[batch.rows] if self.rank else batch.rows).unique()

    @cached_property
    def _passes(self) -> list[Batch]:
        passes = np.cumsum(self.K.structure.counts[self.complexes].sum(axis=1)) // CELLS_PER_PASS
        return [self._whole(some) for some in np.split(self.complexes, np.flatnonzero(np.diff(passes)) + 1)]

    @cached_property
    def _chunks(self) -> list[Indices] | None:
        if self.network is None or why_whole(self.network.architecture, self.network.head, self.K, self.rank):
            return None
        model, sizes = self.network.architecture, self.K.structure.sizes
        if model.footprint(int(sizes(0).max()), int(sizes(1).max())) <= FOOTPRINT_PER_PASS:
            return None
        return self._sampler.chunks(self._ends(self.rows), model.hops or 0, model.footprint, FOOTPRINT_PER_PASS)

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.K)

    def _ends(self, rows: Indices) -> Indices:
        """A row of nodes for each item."""
        return self.K.edges[rows] if self.rank else rows.reshape(len(rows), -1)

    def _whole(self, chosen: Indices) -> Batch:
        some, starts = self.by_complex[ranges(self.firsts[chosen], self.counts[chosen])], self.starts[chosen]
        shifts = np.repeat(offsets(self.starts[chosen + 1] - starts)[:-1] - starts, self.counts[chosen])
        return self._batch(self.K if len(self.K) == 1 else self.K[chosen], (self.rows[some].T + shifts).T, some)

    def _around(self, some: Indices, fanouts: Sequence[int], seed: int = 0) -> Batch:
        rows = self.rows[some]
        sample = self._sampler(self._ends(rows), fanouts, seed)
        sample = sample.with_edges(rows) if self.rank else sample
        return self._batch(sample.of(self.K), np.searchsorted(sample.edges if self.rank else sample.nodes, rows), some)

    def _batch(self, K: Complex, rows: Indices, some: Indices) -> Batch:
        return Batch(K.to(self.device), *(torch.from_numpy(x).to(self.device) for x in (rows, self.items[some])))


class HidingBatches(Batches):
    """For nodes whose last features are their labels. A step hides the labels of the nodes that it learns from.

    Those are all of a batch that holds at most half of the items, and else a random half of the batch.
    """

    def __init__(
        self,
        K: Complex,
        items: Indices,
        device: torch.device,
        network: Network,
        fanouts: Sequence[int] | None,
        classes: int,
    ) -> None:
        super().__init__(K, 0, items, device, network, fanouts)
        self.classes = classes

    def shuffled(self, size: int) -> Iterator[Batch]:
        for K, rows, items in super().shuffled(size):
            most = len(rows) if 2 * len(rows) <= len(self.items) else -(-len(rows) // 2)
            hidden, x = torch.randperm(len(rows))[:most].to(self.device), K.features[0].clone()
            x[rows[hidden], -self.classes :] = 0
            yield Batch(K.with_features({0: x}), rows[hidden], items[hidden])


class LinkBatches(Batches):
    """The items are the edges of K, and then as many pairs that K does not join, drawn anew in every epoch.

    Those may be held-out edges. Avoiding them would tell the network where they are.
    """

    def __init__(
        self, K: Complex, G: Complex, device: torch.device, network: Network, fanouts: Sequence[int] | None
    ) -> None:
        """G is the graph of the edges, and K what the network reads, which may be a lifting of it."""
        super().__init__(K, 0, np.arange(2 * G.count(1)), device, network, fanouts, np.tile(G.edges, (2, 1)))
        self.edges, self.non_edges = G.edges, NonEdges(G)

    def shuffled(self, size: int) -> Iterator[Batch]:
        pairs = np.concatenate([self.edges, self.non_edges.beside(self.edges, np.random.default_rng(_draw_seed()))])
        return Batches(self.K, 0, self.items, self.device, fanouts=self.fanouts, pairs=pairs).shuffled(size)


def _dealt(count: int, size: int) -> list[Indices]:
    return np.split(torch.randperm(count).numpy(), range(size, count, size))


def _draw_seed() -> int:
    """From PyTorch's generator, so that one seed fixes a whole run."""
    return int(torch.randint(2**62, ()))
