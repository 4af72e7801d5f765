"""Small meshes, as pairs of points and faces."""

import numpy as np
from scipy.spatial import ConvexHull
from scipy.stats import ortho_group

from tests.data.saved_files import save

CUBE = (
    np.argwhere(np.ones((2, 2, 2))) * 1.0,
    [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)],
)


def sphere(count):
    """Its faces are wound at random."""
    z, turn = np.linspace(-1, 1, 2 * count + 1)[1::2], np.arange(count) * np.pi * (3 - 5**0.5)
    points = np.c_[np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z]
    return points, ConvexHull(points).simplices.tolist()


def grid(rows, columns, place, closed=False):
    """Quadrilaterals, with the vertex (i, j) at ``place(i, j)``."""
    steps = ((0, 0), (1, 0), (1, 1), (0, 1))
    cells = np.ndindex(rows - (not closed), columns - (not closed))
    faces = [[(i + a) % rows * columns + (j + b) % columns for a, b in steps] for i, j in cells]
    return np.array([place(i, j) for i, j in np.ndindex(rows, columns)], float), faces


def torus(rows, columns):
    def place(i, j):
        u, v = 2 * np.pi * i / rows, 2 * np.pi * j / columns
        return (2 + np.cos(v)) * np.cos(u), (2 + np.cos(v)) * np.sin(u), np.sin(v)

    return grid(rows, columns, place, closed=True)


def moved(mesh, rng):
    """Turned or mirrored, scaled, shifted, renumbered and wound anew; and the old number of each vertex."""
    points, faces = mesh
    old = rng.permutation(len(points))
    new = np.argsort(old)
    faces = [np.roll(new[list(faces[f])], rng.integers(9))[:: rng.choice([1, -1])] for f in rng.permutation(len(faces))]
    return (
        (points[old] @ ortho_group.rvs(3, random_state=rng) + rng.normal(size=3)) * 10 ** rng.uniform(-6, 6),
        faces,
    ), old


def off(name, mesh):
    points, faces = mesh
    rows = [["OFF"], [len(points), len(faces), 0], *points.tolist(), *([len(face), *face] for face in faces)]
    return save(name, "".join(" ".join(map(str, row)) + "\n" for row in rows))
