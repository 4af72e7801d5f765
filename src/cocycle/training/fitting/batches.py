"""Some items of a data set, served a few complexes at a time, or with the part of a large graph round them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cocycle.catalogue import Architecture
from cocycle.data.splitting.sampling import ALL, Sample, Sampler
from cocycle.ops import upload
from cocycle.ops.pattern import Indices, offsets, ranges
from cocycle.topology import Complex
from cocycle.topology.complex import KINDS
from cocycle.topology.structure import ORIENTED
from cocycle.training.fitting.network import Head, Network
from cocycle.training.fitting.randomness import draw_seed
from cocycle.training.fitting.shares import EVERYTHING, Portion, Share

# In evaluation, where the size of a batch changes nothing but speed and memory:
CELLS_PER_PASS = 100_000
FOOTPRINT_PER_PASS = 2**25

MOST_OF_A_GPU = 0.2  # of its free memory, that a data set may take


class Batch(NamedTuple):
    """``rows`` says which of the network's outputs on this complex belong to ``items``: one each, or a pair.

    ``seeds`` are the nodes that a training batch was sampled round, if it was.
    """

    complex: Complex
    rows: Tensor
    items: Tensor
    seeds: Tensor | None
    portion: Portion

    def pick(self, output: Tensor) -> Tensor:
        return output.index_select(0, self.rows.flatten()).unflatten(0, self.rows.shape)


class _Draft(NamedTuple):
    """A batch whose indices are still on the host. ``some`` are positions among the items."""

    complex: Complex
    rows: Indices
    some: Indices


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
        self.K, self.rank, self.items, self.device, self.network = _placed(K, device), rank, items, device, network
        self.fanouts = () if fanouts and network and network.architecture.hops == 0 else fanouts
        self.rows = items if pairs is None else pairs
        self.starts = np.arange(len(K) + 1) if rank is None else K.structure.starts(rank)
        owners = np.searchsorted(self.starts, self.rows if pairs is None else pairs[:, 0], side="right") - 1
        self.by_complex, self.counts = np.argsort(owners, kind="stable"), np.bincount(owners, minlength=len(K))
        self.firsts, self.complexes = offsets(self.counts), np.flatnonzero(self.counts)
        self._passes: dict[Share, list[Batch]] = {}

    @property
    def in_order(self) -> Iterable[Batch]:
        """Every item once, with all that it depends on. Chunks come in an order of their own."""
        return self.in_turn(EVERYTHING)

    def in_turn(self, share: Share) -> Iterable[Batch]:
        """A process's part of `in_order`, which may be empty."""
        if self.network is not None and self._chunks is not None:
            fanouts = [ALL] * (self.network.architecture.hops or 0)
            chunks = self._chunks[share.rank :: share.size]
            return (self._batch(self._on(self._sample(chunk, fanouts), chunk)) for chunk in chunks)
        if share not in self._passes:
            own = self.complexes[share.rank :: share.size]
            passes = np.cumsum(self._cells[own]) // CELLS_PER_PASS
            groups = np.split(own, np.flatnonzero(np.diff(passes)) + 1)
            self._passes[share] = [self._batch(self._whole(some)) for some in groups if len(some)]
        return self._passes[share]

    def shuffled(self, size: int, share: Share = EVERYTHING) -> Iterator[Batch]:
        """An epoch of training. Every process draws the batches that one alone would, and takes its part of each.

        What cannot be divided, a single complex or a batch too small to go round, each of them takes whole.
        """
        if self.fanouts is not None:
            return (self._part_of_sample(some, self.fanouts, share) for some in _dealt(len(self.items), size))
        if len(self.complexes) > 1:
            return (self._part_of_many(self.complexes[some], share) for some in _dealt(len(self.complexes), size))
        (K, rows, some), taught = self._only, self._taught(len(self.items))
        return iter([self._batch(_Draft(self._without_answers(K, rows[taught]), rows[taught], some[taught]))])

    def why_no_faster(self, share: Share) -> str | None:
        """Why more processes will save little time, if so."""
        if self.fanouts is None and len(self.complexes) == 1:
            return (
                "A complex that is trained whole is not divided, so more processes save no time. "
                "To divide a graph, give a batch size and set own_samples=true."
            )
        if self.fanouts and share.hops > len(self.fanouts) and not share.own_samples:
            return (
                "To reach the weights of one process, each needs most of a batch's sample, so they save little time. "
                "With own_samples=true each samples round its own items."
            )
        return None

    def steps(self, size: int) -> int:
        """The number of batches that `shuffled` gives."""
        return -(-len(self.complexes if self.fanouts is None else self.items) // size)

    @cached_property
    def _cells(self) -> Indices:
        return self.K.structure.counts.sum(axis=1)

    @cached_property
    def _joined(self) -> Indices:
        """How many nodes of each complex have neighbours."""
        S = self.K.structure
        joined = np.bincount(S.members(1).columns, minlength=S.count(0)) > 0
        return np.diff(offsets(joined.astype(np.int64))[S.starts(0)])

    @cached_property
    def _only(self) -> _Draft:
        K, rows, some = self._whole(self.complexes)
        return _Draft(K.to(self.device), rows, some)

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

    def _taught(self, count: int) -> Indices | slice:
        """Which of a batch's items a step learns from."""
        return slice(None)

    def _without_answers(self, K: Complex, rows: Indices) -> Complex:
        return K

    def _ends(self, rows: Indices) -> Indices:
        """A row of nodes for each item."""
        return self.K.edges[rows] if self.rank else rows.reshape(len(rows), -1)

    def _whole(self, chosen: Indices) -> _Draft:
        some, starts = self.by_complex[ranges(self.firsts[chosen], self.counts[chosen])], self.starts[chosen]
        shifts = np.repeat(offsets(self.starts[chosen + 1] - starts)[:-1] - starts, self.counts[chosen])
        return _Draft(self.K if len(self.K) == 1 else self.K[chosen], (self.rows[some].T + shifts).T, some)

    def _sample(self, some: Indices, fanouts: Sequence[int], seed: int = 0) -> Sample:
        sample = self._sampler(self._ends(self.rows[some]), fanouts, seed)
        return sample.with_edges(self.rows[some]) if self.rank else sample

    def _on(self, sample: Sample, some: Indices) -> _Draft:
        rows = np.searchsorted(sample.edges if self.rank else sample.nodes, self.rows[some])
        return _Draft(sample.of(self.K), rows, some)

    def _part_of_many(self, chosen: Indices, share: Share) -> Batch:
        """Dealt out by size, so that the processes have about equal work."""
        if not 1 < share.size <= len(chosen):
            return self._batch(self._whole(chosen))
        own = chosen[np.argsort(self._cells[chosen], kind="stable")[share.rank :: share.size]]
        counts = ((int(each[own].sum()), int(each[chosen].sum())) for each in (self.counts, self._joined))
        return self._batch(self._whole(own), None, share.portion(*counts))

    def _part_of_sample(self, some: Indices, fanouts: Sequence[int], share: Share) -> Batch:
        """A node of several items is a seed only in the process that has the first of them."""
        seed, taught = draw_seed(), some[self._taught(len(some))]
        ends = self._ends(self.rows[taught])
        seeds, firsts = np.unique(ends, return_index=True)
        if not 1 < share.size <= len(taught):
            sample, own, own_seeds, portion = self._sample(some, fanouts, seed), taught, seeds, None
        else:
            own, mine = taught[share.rank :: share.size], firsts // ends.shape[1] % share.size == share.rank
            if share.own_samples:
                sample, joined = self._sample(own, fanouts, seed + share.rank), self._sampler.degrees[seeds] > 0
            else:
                whole = self._sample(some, fanouts, seed)
                sample = whole.within(share.hops, self._ends(self.rows[own]), self.K)
                sample = sample.with_edges(self.rows[own]) if self.rank else sample
                joined = np.isin(seeds, self.K.edges[whole.edges])
            own_seeds, nodes = seeds[mine], (int(joined[mine].sum()), int(joined.sum()))
            portion, seeds = share.portion((len(own), len(taught)), nodes), seeds[np.isin(seeds, sample.nodes)]
        draft = self._on(sample, own)
        K = self._without_answers(draft.complex, np.searchsorted(sample.nodes, seeds))
        return self._batch(draft._replace(complex=K), np.searchsorted(sample.nodes, own_seeds), portion)

    def _batch(self, draft: _Draft, seeds: Indices | None = None, portion: Portion | None = None) -> Batch:
        K, rows, some = draft
        sent = upload(rows, self.device), upload(self.items[some], self.device)
        marked = None if seeds is None else upload(seeds, self.device)
        return Batch(K.to(self.device), *sent, marked, portion or Portion(len(some)))


def _placed(K: Complex, device: torch.device) -> Complex:
    """On the device for good, unless it would crowd out the training. Then each batch is moved by itself."""
    size = sum(x.nbytes for kind in KINDS for x in getattr(K, kind).values() if x.device.type == "cpu")
    crowded = device.type == "cuda" and size > MOST_OF_A_GPU * torch.cuda.mem_get_info(device)[0]
    return K if crowded else K.to(device)


def _dealt(count: int, size: int) -> list[Indices]:
    return np.split(torch.randperm(count).numpy(), range(size, count, size))
