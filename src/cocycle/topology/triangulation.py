"""Delaunay triangulations, by SciPy's Qhull, and their alpha complexes."""

from collections import defaultdict
from itertools import pairwise
from math import comb

import numpy as np
import scipy
from numpy.typing import NDArray
from torch import Tensor

from cocycle.errors import InputError, TooLarge
from cocycle.ops import Arcs
from cocycle.ops.jit import compiled
from cocycle.ops.pattern import Indices
from cocycle.topology.complex import Complex
from cocycle.topology.constructors import closure
from cocycle.topology.limits import require_at_most
from cocycle.topology.neighbourhoods import rarest
from cocycle.topology.proximity import Floats, sorted_points

MAX_DIMENSIONS = 8  # with each further one, random points have about nine times as many simplices
FLAT = 1e-6  # a relative thickness that counts as none, since float32 rounds a plane to nearly this
FEWEST_IN_CLOUD = 20  # fewer points that all but coincide are taken for copies
GRID = 2.0**36  # rounding to it takes points off a common sphere, which would cost Qhull quadratic time
REMEDY = "Use fewer points or coordinates"


def delaunay_simplices(K: Complex, x: Tensor, alpha: float | None, rank: int, max_cells: int) -> dict[int, Indices]:
    """Tables of nodes, by size, whose faces make each complex's triangulation, or with ``alpha`` its alpha complex."""
    points, nodes = sorted_points(K, x)
    if (dimensions := points.shape[1]) > MAX_DIMENSIONS:
        raise TooLarge(
            f"The points have {dimensions:,} coordinates, and the limit for a triangulation is {MAX_DIMENSIONS}. "
            "Project them to fewer dimensions, or lift by knn, rips or voronoi."
        )
    top = rank if alpha is None else dimensions  # any simplex of an alpha complex brings its faces in
    tables = _triangulations(K, points, top, max_cells)
    if alpha is not None:
        faces = closure({size: np.sort(table) for size, table in tables.items()}, len(points), top, max_cells).cells
        tables = {size: some.columns.reshape(-1, size) for size, some in enumerate(faces, 2)}
        arcs = Arcs(tables[2], len(points))
        search = points, arcs.indptr, arcs.columns, float(alpha)
        tables = {size: table[_have_small_empty_spheres(table, *search)] for size, table in tables.items()}
    return {size: np.sort(nodes[table]) for size, table in tables.items()}


def _triangulations(K: Complex, points: Floats, top: int, max_cells: int) -> dict[int, Indices]:
    """Copies of a point are joined by edges to the first of them, which alone is triangulated."""
    owner, is_first = K.membership().pattern.rows, np.ones(len(points), bool)
    is_first[1:] = (points[1:] != points[:-1]).any(axis=1) | (owner[1:] != owner[:-1])
    firsts, copies = np.flatnonzero(is_first), np.flatnonzero(~is_first)
    parts = defaultdict(list, {2: [np.stack([firsts[np.cumsum(is_first)[copies] - 1], copies], axis=1)]})
    faces = [sum(comb(size, k) for k in range(2, top + 2)) for size in range(points.shape[1] + 2)]
    total = len(copies)
    for start, stop in pairwise(np.searchsorted(firsts, K.structure.starts(0)).tolist()):
        own = firsts[start:stop]
        _require_slow_growth(points[own], faces[-1], max_cells)
        for table in _triangulate(points[own]):
            parts[table.shape[1]].append(own[table])
            total += len(table) * faces[table.shape[1]]
        require_at_most(total, max_cells, "max_cells", "The simplices have at least {} faces, counting repeats", REMEDY)
    return {size: np.concatenate(some) for size, some in parts.items()}


def _require_slow_growth(points: Floats, faces: int, max_cells: int) -> None:
    """Qhull cannot be stopped, and n points may have n^⌈d/2⌉ simplices, so samples of growing size foretell them."""
    count, dimensions = points.shape
    power = (dimensions + 1) // 2
    most = 2 * comb(count, power)
    if most * faces <= max_cells:
        return
    shuffled, found = np.random.default_rng(0).permutation(points), []
    for size in reversed([count >> shift for shift in range(2, 64, 2) if count >> shift > 2 * dimensions]):
        found.append(max(sum(map(len, _triangulate(shuffled[:size]))), 1))
        if len(found) > 1 and found[-1] * (count / size) ** power * faces <= max_cells:
            return
        # The next sample grows as this one did, and all later ones at least in proportion.
        growth = found[-1] / found[-2] if len(found) > 1 else 4
        expected = int(min(found[-1] * growth * count / (4 * size), most)) * faces
        require_at_most(expected, max_cells, "max_cells", "The simplices would have about {} faces", REMEDY)


def _triangulate(points: Floats) -> list[Indices]:
    """The simplices of distinct points, within the line, plane or space that they span."""
    if len(points) < 2:
        return []
    x = points - (points.min(axis=0) + points.max(axis=0)) / 2
    x = np.ldexp(x, -np.frexp(np.abs(x).max())[1])  # below 1, by a power of two, which rounds nothing
    gaps = np.abs(np.diff(x, axis=0)).max(axis=1)
    if len(x) >= FEWEST_IN_CLOUD and x.shape[1] > 1 and np.quantile(gaps, 0.75) < FLAT:
        raise InputError(
            "Most points cannot be told apart at the scale of the whole cloud, so they cannot be triangulated. "
            "Remove far outliers, or round the coordinates so that near copies become equal."
        )
    x = _in_span(x)
    if x.shape[1] == 1:
        along = np.argsort(x[:, 0], kind="stable")
        return [np.stack([along[:-1], along[1:]], axis=1)]
    if len(x) == x.shape[1] + 1:
        return [np.arange(len(x))[None]]
    x = np.round(x * GRID)
    try:
        simplices = scipy.spatial.Delaunay(x).simplices
    except scipy.spatial.QhullError:  # too thin for its arithmetic, unless it joggles the points
        simplices = scipy.spatial.Delaunay(x, qhull_options="QJ").simplices
    used = np.bincount(simplices.ravel(), minlength=len(x)) > 0
    if used.all():
        return [simplices]
    # Qhull leaves out a point that it cannot tell from a vertex, so that is joined as a copy would be.
    nearest = np.flatnonzero(used)[scipy.spatial.KDTree(x[used]).query(x[~used])[1]]
    return [simplices, np.stack([nearest, np.flatnonzero(~used)], axis=1)]


def _in_span(x: Floats) -> Floats:
    """Flat points, without the directions that they lack. A column is not taken for flat just for its smaller unit."""
    offsets = x - x[0]
    widths = np.abs(offsets).max(axis=0)
    spreads = np.linalg.svdvals(offsets / np.where(widths > 1000 / GRID, widths, np.inf))
    span = np.count_nonzero(spreads > FLAT * spreads[0])
    return x if span == x.shape[1] else x @ np.linalg.svd(offsets, full_matrices=False).Vh[:span].T


@compiled
def _have_small_empty_spheres(
    simplices: Indices, points: Floats, starts: Indices, neighbours: Indices, alpha: float
) -> NDArray[np.bool_]:
    """Whether the smallest sphere through each simplex has a radius of at most alpha, and no point inside.

    If any point is inside, so is a neighbour of each vertex. The vertex with the fewest is asked.
    """
    kept, axes = np.zeros(len(simplices), np.bool_), range(points.shape[1])
    centre, basis = np.empty(points.shape[1]), np.empty((simplices.shape[1], points.shape[1]))
    for row in range(len(simplices)):
        simplex, square = simplices[row], 0.0
        origin = rarest(simplex, starts)
        for axis in axes:
            centre[axis] = 0.0
        spanned, on_sphere = 0, True
        for node in simplex:  # Gram–Schmidt: the centre moves along each new direction, until the node is on the sphere
            length = height = 0.0
            for axis in axes:
                basis[spanned, axis] = points[node, axis] - points[origin, axis]
                length += basis[spanned, axis] ** 2
            for earlier in range(spanned):
                along = 0.0
                for axis in axes:
                    along += basis[spanned, axis] * basis[earlier, axis]
                for axis in axes:
                    basis[spanned, axis] -= along * basis[earlier, axis]
            for axis in axes:
                height += basis[spanned, axis] ** 2
            power = _power(points, origin, centre, node)
            if height <= FLAT**2 * length:
                on_sphere &= abs(power) <= FLAT * length
                continue
            height = np.sqrt(height)
            for axis in axes:
                basis[spanned, axis] /= height
                centre[axis] += basis[spanned, axis] * power / (2 * height)
            spanned, square = spanned + 1, square + (power / (2 * height)) ** 2
        kept[row] = on_sphere and np.sqrt(square) <= alpha * (1 + 1e-12)
        for node in neighbours[starts[origin] : starts[origin + 1]]:
            kept[row] = kept[row] and _power(points, origin, centre, node) >= -FLAT * square
    return kept


@compiled
def _power(points: Floats, origin: int, centre: Floats, node: int) -> float:
    """The power of a node for a sphere through the origin, from which its centre is measured. It is negative inside."""
    power = 0.0
    for axis in range(len(centre)):
        offset = points[node, axis] - points[origin, axis]
        power += offset * (offset - 2 * centre[axis])
    return power
