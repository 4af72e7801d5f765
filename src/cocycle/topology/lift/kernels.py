"""The lifting to a hypergraph by a diffusion kernel, which is never formed."""

from typing import Literal

import numpy as np

from cocycle.errors import choose, require
from cocycle.ops import Pattern
from cocycle.ops.jit import compiled, inlined
from cocycle.ops.pattern import Indices
from cocycle.topology.colours import colour_order
from cocycle.topology.complex import Complex
from cocycle.topology.lift.data import as_hypergraph
from cocycle.topology.lift.partitions import components
from cocycle.topology.limits import MAX_ENTRIES, MAX_WORK, require_at_most
from cocycle.topology.proximity import Floats
from cocycle.topology.rows import as_sets

UNIT = 2**60  # a walk's mass, in whole numbers, whose sums do not depend on order
STEPS = 4096  # within the options' ranges, longer walks weigh less than any tolerance


def diffusion(
    K: Complex,
    k: int = 5,
    kernel: Literal["pagerank", "heat"] = "pagerank",
    teleport: float = 0.15,
    time: float = 3.0,
    tolerance: float = 1e-4,
    max_entries: int = MAX_ENTRIES,
    max_work: int = MAX_WORK,
) -> Complex:
    """A hyperedge for each node, in the nodes' order: the node and the k others where its random walk most often ends.

    With P = D⁻¹A, personalised PageRank is ``teleport · (I − (1 − teleport) P)⁻¹``, and the heat kernel is
    ``exp(−time · (I − P))``. After the first step, a walk is followed only while it sends at least ``tolerance`` along
    each edge, so the cost for a node does not grow with the graph. The rest counts as spread in proportion to degree.
    A node that reaches fewer than k others gets those.

    >>> from cocycle import graph
    >>> diffusion(graph([(0, 1), (1, 2), (2, 3), (3, 4)]), k=2).cells(1)
    [(0, 1, 2), (0, 1, 2), (1, 2, 3), (2, 3, 4), (2, 3, 4)]
    """
    require(k >= 1, "k", k, "at least 1")
    require(0.01 <= teleport < 1, "teleport", teleport, "at least 0.01 and below 1")
    require(0 < time <= 100, "time", time, "above 0 and at most 100")
    require(1e-15 <= tolerance < 1, "tolerance", tolerance, "at least 1e-15 and below 1")
    lengths = {  # the chance that a walk has so many steps
        "pagerank": teleport * (1 - teleport) ** np.arange(STEPS),
        "heat": np.cumprod(np.append(np.exp(-time), time / np.arange(1, STEPS))),
    }
    chances, sizes, k = choose("kernel", kernel, lengths), K.structure.sizes(0), min(k, K.count(0))
    entries = int(sizes @ np.minimum(sizes, k + 1))
    require_at_most(entries, max_entries, "max_entries", "The hyperedges have up to {} entries", "Lower k")
    longer = np.append(np.cumsum(chances[:0:-1])[::-1], 0)
    ties, members = np.argsort(colour_order(K.arcs)), np.empty(entries, np.int64)
    walk = K.arcs.indptr, K.arcs.columns, _stationary(K), chances, longer, float(tolerance * UNIT)
    indptr, work = _likeliest(*walk, k, ties, float(max_work), members)
    require_at_most(work, max_work, "max_work", "The walks visit at least {} arcs", "Raise tolerance")
    return as_hypergraph(K, as_sets(Pattern(indptr, members[: indptr[-1]], K.count(0))))


def _stationary(K: Complex) -> Floats:
    """Where a long walk ends: each node's share of the degrees of its connected component."""
    parts, shares = components(K.edges, K.count(0)), np.empty(K.count(0))
    degrees = K.arcs.sizes[parts.columns]
    shares[parts.columns] = degrees / np.maximum(np.bincount(parts.rows, degrees), 1)[parts.rows]
    return shares


@compiled
def _likeliest(
    starts: Indices,
    neighbours: Indices,
    stationary: Floats,
    chances: Floats,
    longer: Floats,
    least: float,
    k: int,
    ties: Indices,
    max_work: float,
    members: Indices,
) -> tuple[Indices, int]:
    """Write each node and its k likeliest ends. Gives where each node's begin, and the work, until that is too much."""
    nodes, work = len(ties), 0
    indptr, scores, arriving = np.zeros(nodes + 1, np.int64), np.zeros(nodes), np.zeros(nodes, np.int64)
    senders, shares = np.empty(nodes, np.int64), np.empty(nodes, np.int64)
    receivers, seen = np.empty(nodes + 1, np.int64), np.empty(nodes + 1, np.int64)
    for source in range(nodes):
        senders[0], shares[0] = source, UNIT // max(starts[source + 1] - starts[source], 1)
        scores[source], sending, count, step, unfollowed = np.inf, 1, 0, 0, 0.0
        while sending and work <= max_work:
            receiving, step = 0, step + 1
            for i in range(sending):
                work += starts[senders[i] + 1] - starts[senders[i]]
                for arc in range(starts[senders[i]], starts[senders[i] + 1]):
                    v = receivers[receiving] = neighbours[arc]  # written whether it is new or not, to spare a branch
                    receiving += arriving[v] == 0
                    arriving[v] += shares[i]
            sending = stopped = 0
            for v in receivers[:receiving]:
                mass, degree, seen[count] = arriving[v], starts[v + 1] - starts[v], v
                count += scores[v] == 0
                scores[v], arriving[v] = scores[v] + chances[step] * mass, 0
                if longer[step] * mass >= least * degree:
                    senders[sending], shares[sending] = v, mass // degree
                    sending += 1
                else:
                    stopped += mass
            unfollowed += longer[step] * stopped
        for v in seen[:count]:
            scores[v] += unfollowed * stationary[v]
        indptr[source + 1] = indptr[source] + 1 + min(count, k)
        members[indptr[source]], scores[source] = source, 0.0
        _keep_highest(seen[:count], scores, ties, members[indptr[source] + 1 : indptr[source + 1]])
        for v in seen[:count]:
            scores[v] = 0.0
        if work > max_work:
            break
    return indptr, work


@inlined
def _keep_highest(nodes: Indices, scores: Floats, ties: Indices, best: Indices) -> None:
    """An insertion sort, since the nodes come nearest first, and so roughly in order."""
    for i in range(len(nodes)):
        v, slot = nodes[i], min(i, len(best))
        while slot > 0:
            u = best[slot - 1]
            if scores[v] < scores[u] or (scores[v] == scores[u] and ties[v] > ties[u]):
                break
            if slot < len(best):
                best[slot] = u
            slot -= 1
        if slot < len(best):
            best[slot] = v
