"""Subgraphs around target nodes: neighbour sampling, and exact chunks that hold a model's receptive field."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from cocycle.ops import upload
from cocycle.ops.jit import compiled
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex

ALL = 2**31  # the fan-out that keeps every edge
WORTH_HALVING = 1.4  # two halves of a chunk may be this much more work than the chunk

_UNSEEN = np.iinfo(np.int32).max


class Sample(NamedTuple):
    """Ascending positions of nodes and edges, and each edge's importance weight: 1 over its sampling probability."""

    nodes: Indices
    edges: Indices
    boosts: NDArray[np.float32]

    def with_edges(self, edges: Indices) -> "Sample":
        """With these edges between its nodes for certain."""
        joined, first = np.unique(np.concatenate([edges, self.edges]), return_index=True)
        return Sample(self.nodes, joined, np.concatenate([np.ones(len(edges), np.float32), self.boosts])[first])

    def within(self, hops: int, target_nodes: Indices, K: Complex) -> "Sample":
        """The part of the sample within some hops of the target nodes, along its own edges."""
        graph = Complex(K.structure).subgraph(self.edges, self.nodes)
        nodes, edges, _ = Sampler(graph)(np.searchsorted(self.nodes, target_nodes), [ALL] * hops)
        return Sample(self.nodes[nodes], self.edges[edges], self.boosts[edges])

    def of(self, K: Complex) -> Complex:
        """The subgraph, in which a drawn edge also carries the weight of those that were passed over."""
        part = K.subgraph(self.edges, self.nodes)
        if (self.boosts == 1).all():
            return part
        weights = torch.from_numpy(self.boosts)
        if (given := part.weights.get(1)) is not None:
            weights = given * upload(weights, given.device, given.dtype)
        return replace(part, weights={**part.weights, 1: weights})


class Sampler:
    """Samples the neighbourhoods of target nodes, at a cost that follows the sample's size and not the graph's.

    In each hop, every node of the frontier draws up to a fan-out of its edges, without replacement. An edge is kept
    only if the end nearer to the target nodes drew it (on a tie, that of lower degree), so its probability is known;
    then it carries messages both ways. One sampler serves one thread.
    """

    def __init__(self, K: Complex) -> None:
        self.arcs, self.degrees = K.arcs, K.arcs.sizes
        self._hop = np.full(K.count(0), _UNSEEN, np.int32)

    def __call__(self, target_nodes: Indices, fanouts: Sequence[int], seed: int = 0) -> Sample:
        nodes, edges, boosts = self._expand(target_nodes, fanouts, seed)
        order = np.argsort(edges)
        return Sample(np.sort(nodes), edges[order], boosts[order])

    def chunks(self, ends: Indices, hops: int, size: Callable[[int, int], int], limit: int) -> list[Indices] | None:
        """Group items, each with a row of nodes, so that a group's receptive field has a ``size`` within a limit.

        A group is halved only while that saves memory at little cost in work, which it does not where
        receptive fields cover most of the graph. None says that one pass over the whole graph is best.
        """

        def measured(items: Indices) -> tuple[Indices, int]:
            nodes, edges, _ = self._expand(ends[items], [ALL] * hops, 0)
            return items, size(len(nodes), len(edges))

        def halved(items: Indices, field_size: int) -> list[Indices]:
            if field_size > limit and len(items) > 1:
                first, second = map(measured, np.array_split(items, 2))
                if first[1] + second[1] <= WORTH_HALVING * field_size:
                    return halved(*first) + halved(*second)
            return [items]

        visits = _breadth_first(self.arcs.indptr, self.arcs.columns)  # so that a group's items lie close together
        items, field_size = measured(np.argsort(visits[ends[:, 0]]))
        groups = halved(items, field_size)
        return None if len(groups) == 1 and 2 * field_size > size(len(visits), self.arcs.entries // 2) else groups

    def _expand(self, target_nodes: Indices, fanouts: Sequence[int], seed: int) -> Sample:
        """Unsorted."""
        rng, indptr, columns = np.random.default_rng(seed), self.arcs.indptr, self.arcs.columns
        target_nodes = np.sort(target_nodes, axis=None)
        frontiers = [target_nodes[np.diff(target_nodes, prepend=-1) > 0]]
        edges, boosts = [np.empty(0, np.int64)], [np.empty(0, np.float32)]
        try:
            self._hop[frontiers[0]] = 0
            for fanout in fanouts:
                most = int(np.minimum(self.degrees[frontiers[-1]], fanout).sum())
                arcs, frontier, boost = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.float32)
                kept, found = _draw(indptr, columns, frontiers[-1], fanout, rng, self._hop, arcs, boost, frontier)
                frontiers.append(frontier[:found])
                edges.append(self.arcs.edge[arcs[:kept]])
                boosts.append(boost[:kept])
        finally:
            for frontier in frontiers:
                self._hop[frontier] = _UNSEEN
        return Sample(np.concatenate(frontiers), np.concatenate(edges), np.concatenate(boosts))


@compiled
def _draw(
    indptr: Indices,
    columns: Indices,
    nodes: Indices,
    fanout: int,
    rng: np.random.Generator,
    hop: NDArray[Any],
    arcs: Indices,
    boosts: NDArray[Any],
    reached: Indices,
) -> tuple[int, int]:
    """One arc from each of ``fanout`` equal stretches of a row, turned at random: equal chances, even at a hub."""
    kept = found = 0
    for v in nodes:
        degree = indptr[v + 1] - indptr[v]
        count = min(degree, fanout)
        turn = int(rng.random() * degree) if count < degree else 0
        for j in range(count):
            place = j
            if count < degree:
                low, high = j * degree // count, (j + 1) * degree // count
                place = (turn + low + int(rng.random() * (high - low))) % degree
            arc = indptr[v] + place
            u = columns[arc]
            if hop[u] < hop[v] or (hop[u] == hop[v] and (indptr[u + 1] - indptr[u], u) < (degree, v)):
                continue
            arcs[kept], boosts[kept] = arc, degree / count
            kept += 1
            if hop[u] == _UNSEEN:
                hop[u], reached[found] = hop[v] + 1, u
                found += 1
    return kept, found


@compiled
def _breadth_first(indptr: Indices, columns: Indices) -> Indices:
    """When each node is visited."""
    visit, queue = np.full(len(indptr) - 1, -1), np.empty(len(indptr) - 1, np.int64)
    done = seen = 0
    for root in range(len(visit)):
        if visit[root] < 0:
            visit[root], queue[seen] = seen, root
            seen += 1
        while done < seen:
            for u in columns[indptr[queue[done]] : indptr[queue[done] + 1]]:
                if visit[u] < 0:
                    visit[u], queue[seen] = seen, u
                    seen += 1
            done += 1
    return visit
