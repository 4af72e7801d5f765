"""Writes invented animals in random poses into a new folder: python examples/animals.py FOLDER COUNT [SEED]

Each is an OBJ mesh, beside a .seg file with the body part of each face.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

VOXEL = 0.11


def skeleton(rng: np.random.Generator) -> list[tuple[str, np.ndarray, np.ndarray, float]]:
    """The part, the two ends and the radius of each bone. Every joint bends at random."""
    bones = []

    def chain(part: str, start: np.ndarray, heading: tuple[float, ...], *sizes: tuple[float, float]) -> np.ndarray:
        direction = np.array(heading) / np.linalg.norm(heading)
        for length, radius in sizes * rng.uniform(0.8, 1.2, (len(sizes), 2)):
            direction = Rotation.from_rotvec(rng.normal(0, 0.3, 3)).apply(direction)
            bones.append((part, start, start := start + length * direction, radius))
        return start

    hips = np.zeros(3)
    shoulders = chain("body", hips, (1, 0, 0), (0.6, 0.33), (0.6, 0.33))
    chain("head", chain("neck", shoulders, (1, 0, 1), (0.8, 0.15)), (1, 0, 0), (0.25, 0.23))
    chain("tail", hips, (-1, 0, 0.5), (0.6, 0.12), (0.5, 0.11))
    for side in (-0.6, 0.6):
        chain("foreleg", shoulders, (0.2, side, -1), (0.65, 0.14), (0.5, 0.12))
        chain("hind_leg", hips, (-0.2, side, -1), (0.65, 0.16), (0.5, 0.12))
    return bones


def animal(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The vertices, the triangles and their parts. The skin is the boundary of some voxels, pulled onto the bones."""
    parts, starts, ends, radii = map(np.array, zip(*skeleton(rng), strict=True))
    starts, ends = map(Rotation.random(rng=rng).apply, (starts, ends))

    def nearest(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The bone whose skin is nearest to each point, the distance from that skin, and the way out."""
        offsets, axes = points[:, None] - starts, ends - starts
        away = offsets - (np.vecdot(offsets, axes) / np.vecdot(axes, axes)).clip(0, 1)[..., None] * axes
        lengths = np.linalg.norm(away, axis=2)
        chosen = np.arange(len(points)), (bone := (lengths - radii).argmin(1))
        return bone, lengths[chosen] - radii[bone], away[chosen] / lengths[chosen][:, None]

    low, high = np.minimum(starts, ends).min(0) - 0.6, np.maximum(starts, ends).max(0) + 0.6
    shape = ((high - low) / VOXEL).astype(int)
    inside = (nearest(low + VOXEL * (np.argwhere(np.ones(shape)) + 0.5))[1] < 0).reshape(shape)
    squares = []
    for axis in range(3):
        step, u, v = np.roll(np.eye(3, dtype=int), -axis, axis=0)
        for sign in (1, -1):
            corners = np.argwhere(np.diff(inside * 1, axis=axis) == -sign) + step
            squares.append(corners[:, None] + np.array([0 * u, u, u + v, v])[::sign])
    grid, quads = np.unique(np.concatenate(squares).reshape(-1, 3), axis=0, return_inverse=True)
    triangles = quads.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    points = low + VOXEL * grid
    for _ in range(3):
        sums = np.zeros_like(points)
        np.add.at(sums, triangles, points[triangles].mean(1)[:, None])
        points = sums / np.bincount(triangles.ravel())[:, None]
        _, distance, outward = nearest(points)
        points -= distance[:, None] * outward
    labels = parts[nearest(points[triangles].mean(1))[0]]
    return rng.normal(points, 0.05 * VOXEL) * rng.uniform(0.5, 2), triangles, labels


def write(folder: Path, count: int, seed: int = 0) -> None:
    folder.mkdir(parents=True)
    for number in range(count):
        points, triangles, labels = animal(np.random.default_rng([seed, number]))
        lines = [f"v {x:.6f} {y:.6f} {z:.6f}" for x, y, z in points] + [f"f {a} {b} {c}" for a, b, c in triangles + 1]
        (folder / f"{number:02}.obj").write_text("\n".join(lines) + "\n")
        (folder / f"{number:02}.seg").write_text("\n".join(labels) + "\n")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4) or Path(sys.argv[1]).exists():
        sys.exit("Name a folder that does not exist yet: python examples/animals.py FOLDER COUNT [SEED]")
    write(Path(sys.argv[1]), *map(int, sys.argv[2:]))
