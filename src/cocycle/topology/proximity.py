"""Which nodes are near each other as points, within each complex. Every search is exact.

Small complexes are searched together, by measuring every pair. A large one gets a k-d tree if its
points have few coordinates. Otherwise a matrix product rules most pairs out, and the rest are measured.
"""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np
import scipy
import torch
from numpy.typing import NDArray
from torch import Tensor

from cocycle.errors import InputError, choose, require
from cocycle.ops import Pattern
from cocycle.ops.jit import compiled, inlined
from cocycle.ops.pattern import Indices, offsets, ranges
from cocycle.topology.complex import Complex
from cocycle.topology.limits import MAX_CELLS, MAX_ENTRIES, require_at_most
from cocycle.topology.simplify import Simplified

MAX_COMPARISONS = 10_000_000_000
SMALL = 128  # up to this many nodes, measuring every pair beats setting up anything cleverer
TREE_DIMENSIONS = 10  # beyond this, a k-d tree visits most of its leaves
PANEL = 2**20  # distances held at a time
FARTHEST = 1e150  # the square of a larger coordinate may overflow

Metric = Literal["euclidean", "cosine"]
Floats = NDArray[np.float64]


def nearest(
    K: Complex,
    x: Tensor,
    k: int,
    metric: Metric = "euclidean",
    max_entries: int = MAX_ENTRIES,
    max_comparisons: int = MAX_COMPARISONS,
) -> Pattern:
    """A row per node, in ascending order: the node itself and the k others of its complex nearest in x.

    A complex with k others or fewer gives them all. By cosine, rows of zeros are alike, and at
    right angles to every other row.

    >>> from cocycle import graph
    >>> nearest(graph([], nodes=3), torch.tensor([[0.0], [5.0], [1.0]]), k=1).columns.reshape(3, 2).tolist()
    [[0, 2], [1, 2], [0, 2]]
    """
    require(k >= 1, "k", k, "at least 1")
    points, sizes = choose("metric", metric, _EMBEDDINGS)(_points(K, x)), K.structure.sizes(0)
    indptr = offsets(np.repeat(np.minimum(sizes, min(k, len(points)) + 1), sizes))
    require_at_most(indptr[-1], max_entries, "max_entries", "The nearest neighbours make {} entries", "Lower k")
    search, columns = _Search(K, points, max_comparisons), np.empty(indptr[-1], np.int64)
    for panel in search.panels():
        _keep_nearest(points, *panel, indptr, columns)
    for start, stop in search.for_trees:
        columns[indptr[start] : indptr[stop]] = start + _nearest_by_tree(points[start:stop], k).ravel()
    return Pattern(indptr, columns, len(points))


def close_pairs(
    K: Complex, x: Tensor, radius: float, max_cells: int = MAX_CELLS, max_comparisons: int = MAX_COMPARISONS
) -> Indices:
    """The pairs u < v of one complex that are at most ``radius`` apart in x, in lexicographic order."""
    require(radius >= 0, "radius", radius, "at least 0")
    points, sizes, square = _points(K, x), K.structure.sizes(0), float(radius) * float(radius)
    search = _Search(K, points, max_comparisons)
    trees = [(start, scipy.spatial.KDTree(points[start:stop])) for start, stop in search.for_trees]

    def counts() -> Iterator[int]:
        yield from (_are_close(points, *panel, square).sum() for panel in search.panels())
        yield from ((tree.count_neighbors(tree, radius) - tree.n) // 2 for _, tree in trees)

    if sizes @ (sizes - 1) // 2 > max_cells:  # otherwise no radius can pass the limit
        total = 0
        for count in counts():
            total += count
            require_at_most(total, max_cells, "max_cells", "The radius joins at least {} pairs", "Lower radius")
    pairs = [start + tree.query_pairs(radius, output_type="ndarray") for start, tree in trees]
    for panel in search.panels():
        row, column = np.nonzero(_are_close(points, *panel, square))
        pairs.append(np.stack([panel.nodes[row], panel.starts[row] + column], axis=1))
    return Simplified(np.concatenate([np.empty((0, 2), np.int64), *pairs]), len(points), str).edges


def sorted_points(K: Complex, x: Tensor) -> tuple[Floats, Indices]:
    """Each complex's points in lexicographic order, and their nodes. What is computed from them ignores numbering."""
    points = _points(K, x)
    nodes = np.lexsort((*points.T[::-1], K.membership().pattern.rows))
    return points[nodes], nodes


def require_few_comparisons(count: int, limit: int) -> None:
    finding = "An exact search compares {} pairs of points"
    require_at_most(count, limit, "max_comparisons", finding, "Project them to fewer dimensions")


def _points(K: Complex, x: Tensor) -> Floats:
    if x.ndim != 2 or len(x) != K.count(0) or x.shape[1] == 0:
        raise InputError(
            f"The points have shape {tuple(x.shape)}, but need a row of coordinates for each of {K.count(0)} nodes."
        )
    points = np.ascontiguousarray(x.detach().cpu().double().numpy())
    if not (sound := np.abs(points) < FARTHEST).all():
        node, column = np.argwhere(~sound)[0]
        raise InputError(
            f"Node {K.ids.tolist()[node]!r} has the coordinate {points[node, column]}, but distances need finite "
            f"numbers below {FARTHEST:g}. Fill it in, or rescale the features."
        )
    return points


def _directions(points: Floats) -> Floats:
    """On the unit sphere, nearer means a larger cosine. Rows of zeros get an axis of their own."""
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))[:, None]
    return np.concatenate([points / np.where(lengths > 0, lengths, 1), lengths == 0], axis=1)


_EMBEDDINGS: dict[str, Callable[[Floats], Floats]] = {"euclidean": np.asarray, "cosine": _directions}


class _Panel(NamedTuple):
    """Squared distances from some nodes to each node of their complexes; lower bounds unless ``exact``."""

    nodes: Indices
    starts: Indices
    sizes: Indices
    squares: Floats
    exact: bool


class _Search:
    """Shares the complexes out among the three methods."""

    def __init__(self, K: Complex, points: Floats, max_comparisons: int) -> None:
        starts, sizes = K.structure.starts(0)[:-1], K.structure.sizes(0)
        small, few = sizes <= SMALL, points.shape[1] <= TREE_DIMENSIONS
        large = list(zip(starts[~small].tolist(), (starts + sizes)[~small].tolist(), strict=True))
        self.points, self.starts, self.sizes = points, starts[small], sizes[small]
        self.for_trees, self.for_products = (large, []) if few else ([], large)
        require_few_comparisons(sum((stop - start) ** 2 for start, stop in self.for_products), max_comparisons)

    def panels(self) -> Iterator[_Panel]:
        yield from self._measured()
        for start, stop in self.for_products:
            yield from self._bounded(start, stop)

    def _measured(self) -> Iterator[_Panel]:
        rows = ranges(self.starts, self.sizes), np.repeat(self.starts, self.sizes), np.repeat(self.sizes, self.sizes)
        for first in range(0, len(rows[0]), PANEL // SMALL):
            nodes, starts, sizes = (values[first : first + PANEL // SMALL] for values in rows)
            squares = np.zeros((len(nodes), sizes.max()))
            _measure(self.points, nodes, starts, sizes, squares)
            yield _Panel(nodes, starts, sizes, squares, True)

    def _bounded(self, start: int, stop: int) -> Iterator[_Panel]:
        """``x² + y² − 2xy`` cancels far from the origin, so it is centred, and lowered by all that it can lose."""
        x = self.points[start:stop] - self.points[start:stop].mean(axis=0)
        lengths = np.einsum("ij,ij->i", x, x)[:, None] * (1 - 4 * (x.shape[1] + 4) * np.finfo(x.dtype).eps)
        ones = np.ones_like(lengths)
        own, others = np.hstack([-2 * x, lengths, ones]), np.hstack([x, ones, lengths])  # one product makes the sum
        height = max(PANEL // len(x), 64)
        for first in range(0, len(x), height):
            nodes = np.arange(start + first, min(start + first + height, stop))
            bounds = own[first : first + height] @ others.T
            yield _Panel(nodes, np.full_like(nodes, start), np.full_like(nodes, len(x)), bounds, False)


def _nearest_by_tree(points: Floats, k: int) -> Indices:
    wanted, own = min(k + 1, len(points)), np.arange(len(points))
    # A tree cannot split copies of one point, and no row needs more of them than it has places.
    order = np.lexsort(points.T)
    kept = np.concatenate([order[:wanted], order[wanted:][(points[order[wanted:]] != points[order[:-wanted]]).any(1)]])
    tree = scipy.spatial.KDTree(points[kept])
    found = kept[tree.query(points, wanted, workers=torch.get_num_threads())[1]]
    crowded_out = (found != own[:, None]).all(axis=1)
    found[crowded_out, -1] = own[crowded_out]
    return np.sort(found, axis=1)


@compiled
def _measure(points: Floats, nodes: Indices, starts: Indices, sizes: Indices, squares: Floats) -> None:
    """Each complex is transposed first, so that the inner loop runs over its nodes and vectorises."""
    coordinates = np.empty((points.shape[1], squares.shape[1]))
    for row in range(len(nodes)):
        if row == 0 or starts[row] != starts[row - 1]:
            for other in range(sizes[row]):
                for axis in range(points.shape[1]):
                    coordinates[axis, other] = points[starts[row] + other, axis]
        for axis in range(points.shape[1]):
            own = points[nodes[row], axis]
            for other in range(sizes[row]):
                squares[row, other] += (coordinates[axis, other] - own) ** 2


@inlined
def _square(points: Floats, u: int, v: int) -> float:
    """Summed in order. Rounding settles ties, and a vectorised sum would round differently on each processor."""
    total = 0.0
    for axis in range(points.shape[1]):
        total += (points[u, axis] - points[v, axis]) ** 2
    return total


@compiled
def _keep_nearest(
    points: Floats,
    nodes: Indices,
    starts: Indices,
    sizes: Indices,
    squares: Floats,
    exact: bool,
    indptr: Indices,
    columns: Indices,
) -> None:
    best = np.empty(squares.shape[1])
    for row in range(len(nodes)):
        node, first = nodes[row], indptr[nodes[row]]
        last = indptr[node + 1] - first - 1
        for slot in range(last + 1):
            best[slot] = np.inf
        best[0], columns[first] = -1.0, node  # nothing displaces the node itself, not even a copy
        for column in range(sizes[row]):
            other = starts[row] + column
            if squares[row, column] < best[last] and best[last] > 0 and other != node:
                square, slot = squares[row, column] if exact else _square(points, node, other), last
                if square < best[last]:
                    while square < best[slot - 1]:
                        best[slot], columns[first + slot] = best[slot - 1], columns[first + slot - 1]
                        slot -= 1
                    best[slot], columns[first + slot] = square, other
        for slot in range(first + 1, first + last + 1):  # an insertion sort, as rows are short
            while slot > first and columns[slot] < columns[slot - 1]:
                columns[slot], columns[slot - 1] = columns[slot - 1], columns[slot]
                slot -= 1


@compiled
def _are_close(
    points: Floats, nodes: Indices, starts: Indices, sizes: Indices, squares: Floats, exact: bool, limit: float
) -> NDArray[np.bool_]:
    close = np.zeros(squares.shape, np.bool_)
    for row in range(len(nodes)):
        for column in range(nodes[row] - starts[row] + 1, sizes[row]):
            if squares[row, column] <= limit:
                close[row, column] = exact or _square(points, nodes[row], starts[row] + column) <= limit
    return close
