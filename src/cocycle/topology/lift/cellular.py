"""The lifting to a cell complex, whose polygons are a graph's chordless cycles."""

import numpy as np

from cocycle.errors import require
from cocycle.ops import Arcs, Pattern
from cocycle.ops.jit import compiled, inlined
from cocycle.ops.pattern import Indices
from cocycle.topology.complex import Complex
from cocycle.topology.lift.data import keeping
from cocycle.topology.limits import MAX_ENTRIES, MAX_WORK, require_at_most
from cocycle.topology.rows import distinct
from cocycle.topology.structure import Domain

MAX_CYCLES = 10_000_000
FAR = 2**62
LOOK_AHEAD = 7  # with fewer places left on a path, trying every way on costs less than checking first


def cycles(
    K: Complex,
    length: int | None = 6,
    max_cells: int = MAX_CYCLES,
    max_entries: int = MAX_ENTRIES,
    max_work: int = MAX_WORK,
) -> Complex:
    """The cell complex of a graph's chordless cycles of up to ``length`` nodes, or of any length with None.

    Each is walked from its lowest node towards the lower of that node's two neighbours, and the
    walks are in lexicographic order.

    >>> from cocycle import graph
    >>> cycles(graph([(0, 1), (1, 3), (3, 2), (2, 0), (2, 4), (3, 4)])).cells(2)
    [(0, 1, 3, 2), (2, 3, 4)]
    """
    require(length is None or length >= 3, "length", length, "at least 3")
    nodes, core = K.count(0), _core(K)
    # A hub goes first, so that its neighbours are listed once and not by every path that passes it.
    roots = np.argsort(-core.sizes, kind="stable")
    limits = float(max_cells), float(max_entries), float(max_work)
    search = core.indptr, core.columns, roots, nodes if length is None else min(length, nodes), limits
    count, entries, work = _chordless(*search, np.empty(0, np.int64), np.empty(0, np.int64))
    require_at_most(count, max_cells, "max_cells", "There are at least {} chordless cycles", "Lower length")
    require_at_most(entries, max_entries, "max_entries", "The cycles have at least {} entries", "Lower length")
    require_at_most(work, max_work, "max_work", "Finding the cycles visits at least {} arcs", "Lower length")
    indptr, walks = np.zeros(count + 1, np.int64), np.empty(entries, np.int64)
    _chordless(*search, indptr, walks)
    cells = [K.structure.members(1), distinct(Pattern(indptr, walks, nodes))]
    return keeping(K, K.structure.with_cells(Domain.CELL, cells), up_to=1)


def _core(K: Complex) -> Arcs:
    """The graph without the trees that hang from it."""
    degree = K.arcs.sizes.copy()
    _peel(K.arcs.indptr, K.arcs.columns, degree, np.flatnonzero(degree == 1), np.empty_like(degree))
    return Arcs(K.edges[(degree[K.edges] > 1).all(axis=1)], K.count(0))


@compiled
def _peel(starts: Indices, neighbours: Indices, degree: Indices, doomed: Indices, stack: Indices) -> None:
    """Remove some nodes, and then all that are left with one neighbour. A degree below 2 marks a node as gone."""
    size = len(doomed)
    for i in range(size):
        stack[i], degree[doomed[i]] = doomed[i], 0
    while size:
        size -= 1
        for v in neighbours[starts[stack[size]] : starts[stack[size] + 1]]:
            degree[v] -= 1
            if degree[v] == 1:
                stack[size] = v
                size += 1


@compiled
def _breadth_first(
    starts: Indices, neighbours: Indices, degree: Indices, root: int, hops: int, distance: Indices, ball: Indices
) -> tuple[int, int]:
    """Note the distance of the remaining nodes within some hops of the root. Gives their number, and the work."""
    ball[0], distance[root], done, size, work = root, 0, 0, 1, 0
    while done < size and distance[ball[done]] < hops:
        u, done = ball[done], done + 1
        work += starts[u + 1] - starts[u]
        for v in neighbours[starts[u] : starts[u + 1]]:
            if distance[v] == FAR and degree[v] > 1:
                distance[v], ball[size] = distance[u] + 1, v
                size += 1
    distance[root] = FAR  # no path may pass through it
    return size, work


@compiled
def _chordless(
    starts: Indices,
    neighbours: Indices,
    roots: Indices,
    length: int,
    limits: tuple[float, float, float],
    indptr: Indices,
    walks: Indices,
) -> tuple[int, int, int]:
    """Count cycles, their entries and the work, until one passes its limit. Writes them if ``walks`` has room.

    Each root in turn grows the chordless paths that can still get back to it in time, and is then
    removed. ``touching`` counts a node's neighbours on the path, the root aside: any makes a chord.
    """
    nodes, count, entries, work = len(roots), 0, 0, 0
    degree, distance, touching = starts[1:] - starts[:-1], np.full(nodes, FAR), np.zeros(nodes, np.int64)
    ball, path = np.empty(nodes, np.int64), np.empty(nodes, np.int64)
    pending, places = np.empty(nodes, np.int64), np.empty(nodes, np.int64)
    queue = np.empty(nodes, np.int64)
    for turn in range(nodes):
        root = roots[turn]
        if degree[root] < 2:
            continue
        reached, spent = _breadth_first(starts, neighbours, degree, root, length // 2, distance, ball)
        path[0], marked, waiting, work = root, 0, degree[root], work + spent
        for i in range(waiting):
            pending[i], places[i] = ball[i + 1], 1
        while True:
            if count > limits[0] or entries > limits[1] or work > limits[2]:
                return count, entries, work
            place = places[waiting - 1] if waiting else 1
            while marked >= place:
                for arc in range(starts[path[marked]], starts[path[marked] + 1]):
                    touching[neighbours[arc]] -= 1
                marked -= 1
            if waiting == 0:
                break
            waiting -= 1
            u = path[place] = pending[waiting]
            if length - place >= LOOK_AHEAD and degree[u] > 2:
                closes, spent = _can_close(starts, neighbours, distance, touching, u, path[1], length - place, queue)
                work += spent
                if not closes:
                    continue
            grows = place + 2 < length
            for arc in range(starts[u], starts[u + 1]):
                v = neighbours[arc]
                if distance[v] < length - place and touching[v] == 0:
                    if distance[v] > 1:
                        pending[waiting], places[waiting] = v, place + 1
                        waiting += 1
                    elif v > path[1]:  # of the two ways round, keep one
                        if len(walks):
                            path[place + 1], indptr[count + 1] = v, entries + place + 2
                            _write(path, place + 2, walks, entries)
                        count, entries = count + 1, entries + place + 2
                if grows:
                    touching[v] += 1
            marked, work = marked + grows, work + starts[u + 1] - starts[u]
        for i in range(reached):
            distance[ball[i]] = FAR
        _peel(starts, neighbours, degree, roots[turn : turn + 1], ball)
    return count, entries, work


@compiled
def _can_close(
    starts: Indices,
    neighbours: Indices,
    distance: Indices,
    touching: Indices,
    end: int,
    first: int,
    left: int,
    queue: Indices,
) -> tuple[bool, int]:
    """Whether a path can get from its end back to the root in the steps left, and the work of finding out.

    Without this, a long search may try exponentially many paths that all lead nowhere.
    """
    queue[0], done, size, layer, closes, work = end, 0, 1, 1, False, 0
    while done < size and not closes:
        if done == layer:
            layer, left = size, left - 1
        u, done = queue[done], done + 1
        work += starts[u + 1] - starts[u]
        for arc in range(starts[u], starts[u + 1]):
            v = neighbours[arc]
            if distance[v] < left and touching[v] == 0:
                if distance[v] > 1:
                    queue[size], touching[v] = v, 1  # borrowed, to mark the node as seen
                    size += 1
                elif v > first:
                    closes = True
    for i in range(1, size):
        touching[queue[i]] = 0
    return closes, work


@inlined
def _write(cycle: Indices, size: int, walks: Indices, start: int) -> None:
    """Write a cycle from its lowest node, towards the lower of that node's neighbours."""
    at = 0
    for i in range(size):
        at = i if cycle[i] < cycle[at] else at
    step = 1 if cycle[(at + 1) % size] < cycle[(at - 1) % size] else size - 1
    for i in range(size):
        walks[start + i] = cycle[at]
        at += step if at + step < size else step - size
