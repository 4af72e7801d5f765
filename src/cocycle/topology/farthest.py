"""Farthest-point sampling within each complex, and the points around the chosen centres. All of it is exact.

The points lie in a binary tree of boxes, so a new centre visits only the boxes that it can bring closer.
"""

from typing import NamedTuple

import numpy as np
import scipy
from torch import Tensor

from cocycle.ops import Pattern
from cocycle.ops.jit import compiled, inlined
from cocycle.ops.pattern import Indices, offsets
from cocycle.topology.complex import Complex
from cocycle.topology.limits import require_at_most
from cocycle.topology.proximity import SMALL, TREE_DIMENSIONS, Floats, require_few_comparisons, sorted_points
from cocycle.topology.rows import as_sets

LEAF = 64  # the most points in a box that is not split


class Centres:
    """Up to ``wanted`` centres in each complex: the point farthest from its mean, then each farthest from those so far.

    A tie goes to the point with the lowest coordinates. A complex has no more centres than distinct points.
    """

    def __init__(self, K: Complex, x: Tensor, wanted: Indices, max_comparisons: int) -> None:
        points, nodes = sorted_points(K, x)
        self.starts, sizes = K.structure.starts(0), K.structure.sizes(0)
        if points.shape[1] > TREE_DIMENSIONS:
            require_few_comparisons(int(sizes @ wanted), max_comparisons)
        order = np.arange(len(points))
        for start, size in zip(self.starts[:-1][sizes > SMALL], sizes[sizes > SMALL], strict=True):
            order[start : start + size] = start + scipy.spatial.KDTree(points[start : start + size], LEAF // 2).indices
        self.nodes, self.axes = nodes[order], np.ascontiguousarray(points[order].T)
        self.nearest, centres = np.empty((2, len(points)), np.int64)
        self.counts, self.cover = np.zeros(len(K), np.int64), np.zeros(len(K))
        _sample(self.axes, order, self.starts, wanted, centres, self.counts, self.nearest, self.cover)
        self.centres = centres[: self.counts.sum()]

    def regions(self) -> Pattern:
        """For each centre, the nodes nearest to it. A tie goes to the centre that was chosen first."""
        return Pattern.from_pairs(self.nearest, self.nodes, (len(self.centres), len(self.nodes)))

    def balls(self, radius: float | None, max_entries: int) -> Pattern:
        """For each centre, the nodes within a radius: by default, the least that leaves out no node of the complex."""
        squares = self.cover if radius is None else np.full_like(self.cover, float(radius) * float(radius))
        search = self.axes, self.starts, self.centres, offsets(self.counts), squares, float(max_entries)
        indptr = _within(*search, np.empty(0, np.int64))
        require_at_most(indptr.max(), max_entries, "max_entries", "The balls have at least {} entries", "Lower radius")
        members = np.empty(indptr[-1], np.int64)
        _within(*search, members)
        return as_sets(Pattern(indptr, self.nodes[members], len(self.nodes)))


class _Tree(NamedTuple):
    """Box 1 is the root, box b has the halves 2b and 2b + 1, and the second half of all boxes are leaves."""

    first: Indices
    stop: Indices
    low: Floats
    high: Floats


@compiled
def _tree(axes: Floats, start: int, end: int) -> _Tree:
    leaves = 1
    while leaves * LEAF < end - start:
        leaves *= 2
    first, stop = np.full(2 * leaves, start), np.full(2 * leaves, end)
    for box in range(1, leaves):
        first[2 * box], stop[2 * box + 1] = first[box], stop[box]
        stop[2 * box] = first[2 * box + 1] = (first[box] + stop[box]) // 2
    low, high = np.full((2 * leaves, len(axes)), np.inf), np.full((2 * leaves, len(axes)), -np.inf)
    for box in range(2 * leaves - 1, 0, -1):
        for axis in range(len(axes)):
            if box >= leaves:
                for value in axes[axis, first[box] : stop[box]]:
                    low[box, axis], high[box, axis] = min(low[box, axis], value), max(high[box, axis], value)
            low[box // 2, axis] = min(low[box // 2, axis], low[box, axis])
            high[box // 2, axis] = max(high[box // 2, axis], high[box, axis])
    return _Tree(first, stop, low, high)


@inlined
def _reached(tree: _Tree, axes: Floats, centre: int, reach: Floats, boxes: Indices) -> int:
    """List the boxes whose squared distance from a centre is at most their reach, each before its halves."""
    boxes[0], done, size = 1, 0, 1
    while done < size and 2 * boxes[done] < len(boxes):
        for box in range(2 * boxes[done], 2 * boxes[done] + 2):
            square = 0.0
            for axis in range(len(axes)):
                own = axes[axis, centre]
                square += max(tree.low[box, axis] - own, own - tree.high[box, axis], 0.0) ** 2
            if square <= reach[box]:
                boxes[size] = box
                size += 1
        done += 1
    return size


@inlined
def _measure(axes: Floats, centre: int, first: int, stop: int, squares: Floats) -> None:
    """The inner loop runs over points, so it vectorises and yet rounds alike on every processor."""
    for i in range(stop - first):
        squares[i] = 0.0
    for axis in range(len(axes)):
        own, others = axes[axis, centre], axes[axis, first:stop]
        for i in range(stop - first):
            squares[i] += (others[i] - own) ** 2


@inlined
def _farther(squares: Floats, ties: Indices, a: int, b: int) -> int:
    return b if squares[b] > squares[a] or (squares[b] == squares[a] and ties[b] < ties[a]) else a


@compiled
def _outermost(axes: Floats, ties: Indices, start: int, stop: int, squares: Floats) -> int:
    """The point farthest from the mean. ``squares`` holds zeros, and is used up."""
    for axis in range(len(axes)):
        total = 0.0
        for point in range(start, stop):
            total += axes[axis, point]
        for point in range(start, stop):
            squares[point] += (axes[axis, point] - total / (stop - start)) ** 2
    found = start
    for point in range(start, stop):
        found = _farther(squares, ties, found, point)
    return found


@compiled
def _sample(
    axes: Floats,
    ties: Indices,
    starts: Indices,
    wanted: Indices,
    centres: Indices,
    counts: Indices,
    nearest: Indices,
    cover: Floats,
) -> None:
    """Write the centres, and each point's nearest; and for each complex, their number and the largest square left."""
    chosen, squares, measured = 0, np.zeros(len(ties)), np.empty(LEAF)
    for number in range(len(wanted)):
        if wanted[number] == 0:
            continue
        start, stop = starts[number], starts[number + 1]
        tree, centre = _tree(axes, start, stop), _outermost(axes, ties, start, stop, squares)
        for point in range(start, stop):
            squares[point] = np.inf
        reach = np.full(len(tree.first), np.inf)
        boxes, farthest = np.empty(len(reach), np.int64), np.empty(len(reach), np.int64)
        while counts[number] < wanted[number] and reach[1] > 0:
            for i in range(_reached(tree, axes, centre, reach, boxes) - 1, -1, -1):
                box = boxes[i]
                if 2 * box < len(boxes):
                    best = _farther(squares, ties, farthest[2 * box], farthest[2 * box + 1])
                else:
                    best = first = tree.first[box]
                    _measure(axes, centre, first, tree.stop[box], measured)
                    for point in range(first, tree.stop[box]):
                        if measured[point - first] < squares[point]:
                            squares[point], nearest[point] = measured[point - first], chosen
                        best = _farther(squares, ties, best, point)
                farthest[box], reach[box] = best, squares[best]
            centres[chosen], centre = centre, farthest[1]
            chosen, counts[number], cover[number] = chosen + 1, counts[number] + 1, reach[1]


@compiled
def _within(
    axes: Floats, starts: Indices, centres: Indices, bounds: Indices, squares: Floats, limit: float, members: Indices
) -> Indices:
    """Where each centre's ball begins, until they pass the limit. Writes the balls if ``members`` has room."""
    indptr, entries, measured = np.zeros(len(centres) + 1, np.int64), 0, np.empty(LEAF)
    for number in range(len(squares)):
        tree = _tree(axes, starts[number], starts[number + 1])
        reach, boxes = np.full(len(tree.first), squares[number]), np.empty(len(tree.first), np.int64)
        for ball in range(bounds[number], bounds[number + 1]):
            for box in boxes[: _reached(tree, axes, centres[ball], reach, boxes)]:
                if 2 * box >= len(boxes):
                    _measure(axes, centres[ball], tree.first[box], tree.stop[box], measured)
                    for i in range(tree.stop[box] - tree.first[box]):
                        if entries < len(members):  # written whether it is inside or not, to spare a branch
                            members[entries] = tree.first[box] + i
                        entries += measured[i] <= squares[number]
            indptr[ball + 1] = entries
            if entries > limit:
                return indptr
    return indptr
