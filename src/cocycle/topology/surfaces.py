"""The geometry of a polygon mesh that is the same however it is placed, scaled, mirrored, numbered and wound."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from cocycle.ops.pattern import Indices
from cocycle.topology.complex import Complex
from cocycle.topology.neighbourhoods import steps, walk
from cocycle.topology.spectrum import Floats, surface_modes

MODES = 48  # of each piece
SLACK = 1e-5  # in the triangle inequality, as a share of the mean length
FLAT = 1e-4  # a face or a piece that is thinner than this, for its size, has no sides


class Surface:
    """One mesh with at least one face. Lengths and areas are those at a total area of 1.

    A *side* is a step around a face, from the corner of the same number to the next. A polygon is measured as a fan
    around its centroid, which unlike a fan from a corner does not depend on where its list of vertices starts.
    If a triangle has no area, all lengths grow by a hair (intrinsic mollification; Sharp and Crane, 2020).

    >>> from cocycle import simplicial_complex
    >>> K = simplicial_complex([(0, 1, 2), (0, 1, 3), (0, 2, 3), (1, 2, 3)])
    >>> corner = Surface(K, np.eye(4)[:, 1:])
    >>> np.degrees(corner.angle_defects).round().tolist(), np.degrees(corner.dihedral_angles).round().tolist()
    ([90.0, 210.0, 210.0, 210.0], [90.0, 90.0, 90.0, 125.0, 125.0, 125.0])
    """

    def __init__(self, K: Complex, positions: Floats) -> None:
        self.K, self.faces = K, K.structure.members(2)
        self.face, (self.tail, self.head) = self.faces.rows, steps(self.faces).T
        self.edge, self.direction = walk(self.faces, K.structure.members(1))
        self.faces_at_edge = np.bincount(self.edge, minlength=K.count(1))

        x = positions - positions[self.tail[0]]
        x = x / (np.abs(x[self.tail]).max() or 1)
        self._x = x = x / (_norm(x[self.head] - x[self.tail]).mean() or 1)
        self._centroids = self._per_face(x[self.tail]) / self.faces.sizes[:, None]
        sides, starts = np.arange(len(self.face)), self.faces.indptr[self.face]
        self._previous = np.where(sides == starts, sides + self.faces.sizes[self.face], sides) - 1
        self._in_polygon = self.faces.sizes[self.face] > 3

        # The triangle on each side has the third corner as its apex, or else the centroid as a further vertex.
        apex = np.where(self._in_polygon, len(x) + self.face, self.tail[self._previous])
        self._triangles = np.stack([apex, self.tail, self.head])
        corners = np.concatenate([x, self._centroids])[self._triangles]
        lengths = _norm(corners[[1, 2, 0]] - corners[[2, 0, 1]])
        self._growth = max(SLACK - (lengths.sum(0) - 2 * lengths.max(0)).min(), 0)
        self._lengths = lengths + self._growth
        half = self._lengths.sum(0) / 2
        self._areas = np.sqrt(half * (half - self._lengths).prod(0))
        self._shares = np.where(self._in_polygon, 1, 1 / 3)  # a triangle is met on each of its sides
        self._total = self._areas @ self._shares

    @cached_property
    def face_areas(self) -> Floats:
        return self._per_face(self._areas * self._shares) / self._total

    @property
    def vertex_areas(self) -> Floats:
        """Each face gives its corners equal shares."""
        return self._per_vertex((self.face_areas / self.faces.sizes)[self.face])

    @property
    def edge_lengths(self) -> Floats:
        first, second = self._x[self.K.edges.T]
        return (_norm(first - second) + self._growth) / np.sqrt(self._total)

    @cached_property
    def corner_angles(self) -> Floats:
        """The interior angle at each corner, which in a polygon may be over π."""
        before, own, after = self._x[[self.tail[self._previous], self.tail, self.head]]
        angles = _angle(_norm(after - before) + self._growth, self._lengths[0], self._lengths[0][self._previous])
        reflex = np.vecdot(np.cross(own - before, after - own), self.normals[self.face]) < -(FLAT**2)
        return np.where(reflex & self._in_polygon, 2 * np.pi - angles, angles)

    @property
    def face_angles(self) -> tuple[Floats, Floats, Floats]:
        """The smallest, the median and the largest of each face."""
        ordered = self.corner_angles[np.lexsort((self.corner_angles, self.face))]
        first, last = self.faces.indptr[:-1], self.faces.indptr[1:] - 1
        return ordered[first], (ordered[(first + last) // 2] + ordered[(first + last + 1) // 2]) / 2, ordered[last]

    @property
    def opposite_angles(self) -> tuple[Floats, Floats]:
        """The smallest and the largest that face each edge; 0 if it is in no face."""
        angles, (low, high) = _angle(*self._lengths), np.zeros((2, self.K.count(1)))
        np.maximum.at(high, self.edge, angles)
        low += high
        np.minimum.at(low, self.edge, angles)
        return low, high

    @property
    def angle_defects(self) -> Floats:
        """What the angles at a vertex lack of 2π, or of π on a boundary. They add up to 2π χ (Gauss–Bonnet).

        A polygon that is not flat has curvature of its own, which its corners share.
        """
        turns = np.pi - self.corner_angles
        turns += ((2 * np.pi - self._per_face(turns)) / self.faces.sizes)[self.face]
        edges = np.bincount(self.K.edges[self.faces_at_edge > 0].ravel(), minlength=len(self._x))
        defects = np.pi * (2 - edges) + self._per_vertex(turns)
        return np.where(edges > 0, defects, 0)

    @cached_property
    def normals(self) -> Floats:
        """Unit vectors on the side that each face's winding gives; 0 for a face with no area."""
        spokes = self._x[[self.tail, self.head]] - self._centroids[self.face]
        vectors = self._per_face(np.cross(*spokes))
        sizes = _norm(vectors)
        return vectors / np.where(sizes > FLAT * self._per_face(self._lengths[0] ** 2), sizes, np.inf)[:, None]

    @property
    def dihedral_angles(self) -> Floats:
        """The angle between the normals across each edge of exactly two faces: above 0 if convex, below if concave.

        The outside is found from the shape, and not from the winding. Where there is none, as on a Möbius band,
        the angle has no sign.
        """
        order = np.argsort(self.edge, kind="stable")
        one, other = order[self.faces_at_edge[self.edge[order]] == 2].reshape(-1, 2).T
        agree = -self.direction[one] * self.direction[other]
        left, right = self.normals[self.face[one]], self.normals[self.face[other]] * agree[:, None]
        along = (self._x[self.head[one]] - self._x[self.tail[one]]) / self._lengths[0][one, None]
        across = np.cross(left, right)
        angles = np.arctan2(_norm(across), np.vecdot(left, right) + 0.0)  # −0 would give π
        signs = (
            np.sign(np.vecdot(across, along)) * self._outward(self.face[one], self.face[other], agree)[self.face[one]]
        )
        has_sign = (angles < np.pi - 10 * FLAT) & (self._lengths[0][one] > FLAT + self._growth)
        found = np.zeros(self.K.count(1))
        found[self.edge[one]] = np.where(has_sign & (signs < 0), -angles, angles)
        return found

    def heat(self, times: Floats) -> tuple[Floats, Floats]:
        """Each vertex's heat kernel signature ``Σ exp(−λ t) φ²`` (Sun et al., 2009), and the lowest λ above 0.

        The last mode may be one of several with the same λ, among which rounding would choose. So its weight is taken
        from every weight, and none of those counts. A vertex in no face has the signature 1.
        """
        used, triangles = np.unique(self._triangles, return_inverse=True)
        mass = np.bincount(triangles.ravel(), np.tile(self._areas * self._shares, 3)) / (3 * self._total)
        signatures, eigenvalues = np.ones((len(self._x) + self.K.count(2), len(times))), []
        for nodes, values, vectors in surface_modes(self._stiffness(triangles, len(used)), mass, MODES):
            values[:, 0] = 0
            weights = np.exp(-values[:, :, None] * times)
            if nodes.shape[1] > MODES:
                weights[:, 1:] -= weights[:, -1:]
            signatures[used[nodes]] = vectors**2 @ weights
            eigenvalues.append(values[:, 1:].ravel())
        return signatures[: len(self._x)], np.sort(np.concatenate(eigenvalues))[: MODES - 1]

    def _stiffness(self, triangles: Indices, vertices: int) -> Any:
        """The cotangent Laplacian. Entries of 0 stay, so that its pattern shows the connected pieces."""
        squares = self._lengths**2
        weights = ((squares.sum(0) - 2 * squares) / (8 * self._areas) * self._shares).ravel()
        i, j = triangles[[1, 2, 0]].ravel(), triangles[[2, 0, 1]].ravel()
        entries = np.r_[-weights, -weights, weights, weights], (np.r_[i, j, i, j], np.r_[j, i, i, j])
        return scipy.sparse.csr_array(entries, (vertices, vertices))

    def _outward(self, one: Indices, other: Indices, agree: Floats) -> Floats:
        """For each face, 1 if its normal points out of its piece, −1 if into it, and 0 if there is no telling.

        Each face has two sides, which join those of its neighbours into sheets. The outer sheet has a volume above 0.
        """
        count = self.K.count(2)
        joined = np.r_[one, one + count], np.r_[other + count * (agree < 0), other + count * (agree > 0)]
        links = scipy.sparse.coo_array((np.ones(2 * len(one)), joined), (2 * count, 2 * count))
        sheet = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
        areas, points = np.tile(self.face_areas * self._total, 2), np.tile(self._centroids, (2, 1))
        totals = np.bincount(sheet, areas)
        centres = np.stack([np.bincount(sheet, areas * axis) / totals for axis in points.T], axis=1)
        heights = np.vecdot(points - centres[sheet], np.concatenate([self.normals, -self.normals]))
        volumes = np.bincount(sheet, areas * heights)
        return (np.sign(volumes) * (np.abs(volumes) > FLAT * totals**1.5))[sheet[:count]]

    def _per_face(self, of_sides: Floats) -> Floats:
        return np.add.reduceat(of_sides, self.faces.indptr[:-1])

    def _per_vertex(self, of_corners: Floats) -> Floats:
        return np.bincount(self.tail, of_corners, len(self._x))


def _norm(vectors: Floats) -> Floats:
    return np.sqrt(np.vecdot(vectors, vectors))


def _angle(opposite: Floats, a: Floats, b: Floats) -> Floats:
    return np.arccos(((a * a + b * b - opposite * opposite) / (2 * a * b)).clip(-1, 1))
