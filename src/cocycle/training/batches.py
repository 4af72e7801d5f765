"""Mini-batches: a few complexes at a time, or some items of a large graph with a subgraph sampled around them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cocycle.catalogue import Architecture
from cocycle.data.splitting.sampling import ALL, Sample, Sampler
from cocycle.data.target import PAIRS
from cocycle.errors import InputError
from cocycle.nn.inputs import Inputs, edges_between, pairs_of
from cocycle.ops import upload
from cocycle.ops.pattern import Indices, offsets, ranges
from cocycle.topology import Complex
from cocycle.topology.complex import KINDS
from cocycle.topology.structure import ORIENTED
from cocycle.training.distributed import team
from cocycle.training.metrics import Array
from cocycle.training.network import Head, Network
from cocycle.training.randomness import draw_seed

# In evaluation, where the size of a batch changes nothing but speed and memory:
CELLS_PER_PASS = 100_000
FOOTPRINT_PER_PASS = 2**25

MOST_OF_A_GPU = 0.2  # of its free memory, that a data set may take


class Portion(NamedTuple):
    """How a process's part stands to a batch of ``whole`` items.

    If that was ``divided``, a mean over the part's ``items``, or over its ``nodes`` with neighbours, times that weight,
    averages over the processes to the batch's mean. Otherwise the part is all of the batch.
    """

    whole: int
    divided: bool = False
    items: float = 1.0
    nodes: float = 1.0


class Shard(NamedTuple):
    """One of ``size`` processes, whose loss reads a graph as far as ``hops`` from its items.

    With ``own_samples`` it samples around its items alone, and otherwise cuts its part from the whole batch's sample.
    """

    rank: int = 0
    size: int = 1
    hops: int = 0
    own_samples: bool = False

    def portion(self, items: tuple[int, int], nodes: tuple[int, int]) -> Portion:
        """Each argument is the count in this process's part, and that in the batch."""
        return Portion(items[1], True, *(self.size * part / max(whole, 1) for part, whole in (items, nodes)))


EVERYTHING = Shard()


class Batch(NamedTuple):
    """``rows`` says which of the network's outputs on this complex belong to ``items``.

    ``target_nodes`` are those that a training batch was sampled around, if it was.
    """

    complex: Complex
    rows: Tensor
    items: Tensor
    target_nodes: Tensor | None
    portion: Portion

    def pick(self, output: Tensor) -> Tensor:
        return output.index_select(0, self.rows)


class _Draft(NamedTuple):
    """A batch whose indices are still on the host. ``some`` are positions among the items.

    Where those are pairs, ``rows`` has the two nodes of each.
    """

    complex: Complex
    rows: Indices
    some: Indices


def why_whole(model: Architecture, head: Head, K: Complex, rank: int | None) -> str | None:
    """Why an output cannot be had from a subgraph, if it cannot."""
    if model.hops is None:
        return f"{model.name} reads the whole complex"
    if head.readout == "loops":
        return "readout=loops reads triangles"
    return None if rank in (0, 1, PAIRS) and K.domain in ORIENTED else "The items are not the nodes or edges of a graph"


class Batches:
    """``items`` are ascending positions among the cells of a rank or, if it is None, among the complexes.

    For the rank `PAIRS`, they are positions among the ``pairs`` of K, which is then `Inputs`. The complex of a batch
    has the pairs and the columns of its own items alone.

    Parameters
    ----------
    network
        With it, a complex that is too large for one pass is evaluated in chunks, with the same result.
    fanouts
        With them, a training batch is some items and a sample of the graph around them, and not some complexes.
    """

    def __init__(
        self,
        K: Complex,
        rank: int | None,
        items: Indices,
        device: torch.device,
        network: Network | None = None,
        fanouts: Sequence[int] | None = None,
    ) -> None:
        self.K, self.rank, self.items, self.device, self.network = _placed(K, device), rank, items, device, network
        self.fanouts = () if fanouts and network and network.architecture.hops == 0 else fanouts
        self.rows = pairs_of(K)[items] if rank == PAIRS else items
        self.starts = np.arange(len(K) + 1) if rank is None else K.structure.starts(0 if rank == PAIRS else rank)
        owners = np.searchsorted(self.starts, self.rows[:, 0] if rank == PAIRS else items, side="right") - 1
        self.by_complex, self.counts = np.argsort(owners, kind="stable"), np.bincount(owners, minlength=len(K))
        self.firsts, self.complexes = offsets(self.counts), np.flatnonzero(self.counts)
        self._passes: dict[Shard, list[Batch]] = {}

    @classmethod
    def of_all(cls, K: Complex, rank: int | None, device: torch.device, network: Network | None = None) -> "Batches":
        """Every cell of a rank, every pair, or every complex."""
        count = len(K) if rank is None else len(pairs_of(K)) if rank == PAIRS else K.count(rank)
        if count == 0:
            items = "edges" if rank == PAIRS else f"cells of rank {rank}"
            raise InputError(f"The model predicts on {items}, and this data has none.")
        return cls(K, rank, np.arange(count), device, network)

    @torch.no_grad()
    def collect(self, compute: Callable[[Batch], Array]) -> Array:
        """For each of the items in order, its row of ``compute(batch)``. The processes of a team share the work."""
        own = self.in_order(Shard(team().rank, team().size))
        parts = [(compute(batch), batch.items.numpy(force=True)) for batch in own]
        rows, items = (team().concatenate([part[column] for part in parts]) for column in (0, 1))
        return rows[np.argsort(items, kind="stable")]

    def in_order(self, shard: Shard = EVERYTHING) -> Iterable[Batch]:
        """Each of a process's items once, with its whole receptive field. Chunks come in an order of their own."""
        if self.network is not None and self._chunks is not None:
            fanouts = [ALL] * (self.network.architecture.hops or 0)
            chunks = self._chunks[shard.rank :: shard.size]
            return (self._batch(self._on(self._sample(chunk, fanouts), chunk)) for chunk in chunks)
        if shard not in self._passes:
            own = self.complexes[shard.rank :: shard.size]
            passes = np.cumsum(self._cells[own]) // CELLS_PER_PASS
            groups = np.split(own, np.flatnonzero(np.diff(passes)) + 1)
            self._passes[shard] = [self._batch(self._whole(some)) for some in groups if len(some)]
        return self._passes[shard]

    def shuffled(self, size: int, shard: Shard = EVERYTHING) -> Iterator[Batch]:
        """An epoch of training. Every process draws the batches that one alone would, and takes its part of each.

        What cannot be divided, a single complex or a batch too small to go around, each of them takes whole.
        """
        if self.fanouts is not None:
            return (self._part_of_sample(some, self.fanouts, shard) for some in _shuffled_groups(len(self.items), size))
        if len(self.complexes) > 1:
            return (
                self._part_of_many(self.complexes[some], shard) for some in _shuffled_groups(len(self.complexes), size)
            )
        (K, rows, some), in_loss = self._only, self._in_loss(len(self.items))
        return iter([self._batch(_Draft(self._masked(K, rows[in_loss]), rows[in_loss], some[in_loss]))])

    def why_no_faster(self, shard: Shard) -> str | None:
        """Why more processes will save little time, if so."""
        if self.fanouts is None and len(self.complexes) == 1:
            return (
                "A complex that is trained whole is not divided, so more processes save no time. "
                "To divide a graph, give a batch size and set own_samples=true."
            )
        if self.fanouts and shard.hops > len(self.fanouts) and not shard.own_samples:
            return (
                "To reach the weights of one process, each needs most of a batch's sample, so they save little time. "
                "With own_samples=true each samples around its own items."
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

    def _in_loss(self, count: int) -> Indices | slice:
        """Which of a batch's items a step learns from."""
        return slice(None)

    def _masked(self, K: Complex, rows: Indices) -> Complex:
        return K

    def _ends(self, rows: Indices) -> Indices:
        """A row of nodes for each item."""
        return self.K.edges[rows] if self.rank == 1 else rows.reshape(len(rows), -1)

    def _whole(self, chosen: Indices) -> _Draft:
        some, starts = self.by_complex[ranges(self.firsts[chosen], self.counts[chosen])], self.starts[chosen]
        shifts = np.repeat(offsets(self.starts[chosen + 1] - starts)[:-1] - starts, self.counts[chosen])
        return _Draft(self.K if len(self.K) == 1 else self.K[chosen], (self.rows[some].T + shifts).T, some)

    def _sample(self, some: Indices, fanouts: Sequence[int], seed: int = 0) -> Sample:
        return self._with_own_edges(self._sampler(self._ends(self.rows[some]), fanouts, seed), some)

    def _with_own_edges(self, sample: Sample, some: Indices) -> Sample:
        """The readout may need the embeddings of the items' edges. That of links must not see them."""
        if self.rank == 1:
            return sample.with_edges(self.rows[some])
        if self.network is not None and self.network.rank == self.rank == PAIRS:
            return sample.with_edges(np.setdiff1d(edges_between(self.K, self.rows[some]), [-1]))
        return sample

    def _on(self, sample: Sample, some: Indices) -> _Draft:
        rows = np.searchsorted(sample.edges if self.rank == 1 else sample.nodes, self.rows[some])
        return _Draft(sample.of(self.K), rows, some)

    def _part_of_many(self, chosen: Indices, shard: Shard) -> Batch:
        """Dealt out by size, so that the processes have about equal work."""
        if not 1 < shard.size <= len(chosen):
            return self._batch(self._whole(chosen))
        own = chosen[np.argsort(self._cells[chosen], kind="stable")[shard.rank :: shard.size]]
        counts = ((int(each[own].sum()), int(each[chosen].sum())) for each in (self.counts, self._joined))
        return self._batch(self._whole(own), None, shard.portion(*counts))

    def _part_of_sample(self, some: Indices, fanouts: Sequence[int], shard: Shard) -> Batch:
        """A node of several items is a target node only in the process that has the first of them."""
        seed, in_loss = draw_seed(), some[self._in_loss(len(some))]
        ends = self._ends(self.rows[in_loss])
        targets, firsts = np.unique(ends, return_index=True)
        if not 1 < shard.size <= len(in_loss):
            sample, own, own_targets, portion = self._sample(some, fanouts, seed), in_loss, targets, None
        else:
            own, mine = in_loss[shard.rank :: shard.size], firsts // ends.shape[1] % shard.size == shard.rank
            if shard.own_samples:
                sample, joined = self._sample(own, fanouts, seed + shard.rank), self._sampler.degrees[targets] > 0
            else:
                whole = self._sample(some, fanouts, seed)
                sample = self._with_own_edges(whole.within(shard.hops, self._ends(self.rows[own]), self.K), own)
                joined = np.isin(targets, self.K.edges[whole.edges])
            own_targets, nodes = targets[mine], (int(joined[mine].sum()), int(joined.sum()))
            portion, targets = shard.portion((len(own), len(in_loss)), nodes), targets[np.isin(targets, sample.nodes)]
        draft = self._on(sample, own)
        K = self._masked(draft.complex, np.searchsorted(sample.nodes, targets))
        return self._batch(draft._replace(complex=K), np.searchsorted(sample.nodes, own_targets), portion)

    def _batch(self, draft: _Draft, targets: Indices | None = None, portion: Portion | None = None) -> Batch:
        K, rows, some = draft
        items, columns = self.items[some], self.K.columns if isinstance(self.K, Inputs) else None
        if columns is not None:
            columns = columns.index_select(0, upload(items, columns.device))
        if self.rank == PAIRS:
            K, rows = Inputs.of(K, rows, columns), np.arange(len(rows))
        elif self.rank is None and columns is not None:
            K = Inputs.of(K, None, columns)
        sent = upload(rows, self.device), upload(items, self.device)
        marked = None if targets is None else upload(targets, self.device)
        return Batch(K.to(self.device), *sent, marked, portion or Portion(len(some)))


def _placed(K: Complex, device: torch.device) -> Complex:
    """On the device for good, unless it would crowd out the training. Then each batch is moved by itself."""
    size = sum(x.nbytes for kind in KINDS for x in getattr(K, kind).values() if x.device.type == "cpu")
    crowded = device.type == "cuda" and size > MOST_OF_A_GPU * torch.cuda.mem_get_info(device)[0]
    return K if crowded else K.to(device)


def _shuffled_groups(count: int, size: int) -> list[Indices]:
    return np.split(torch.randperm(count).numpy(), range(size, count, size))
