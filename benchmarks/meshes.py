"""Meshes: accuracy and invariance on SHREC11, segmentation of generated animals, and the features of hard meshes."""

import runpy
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from timing import arguments, print_table

import cocycle
from cocycle import Dataset
from cocycle.data import Attributes
from cocycle.data.formats.packed import unpacked

ANIMALS = 60


def write_off(path: Path, points: np.ndarray, faces: np.ndarray) -> Path:
    rows = [["OFF"], [len(points), len(faces), 0], *points.tolist(), *([3, *face] for face in faces.tolist())]
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    return path


def moved(points: np.ndarray, faces: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rotated, perhaps mirrored, shifted, scaled and renumbered, with each face wound at random."""
    order, scale = rng.permutation(len(points)), rng.choice([-1, 1]) * 10 ** rng.uniform(-3, 3)
    faces = rng.permuted(rng.permutation(np.argsort(order)[faces]), axis=1)
    return scale * (Rotation.random(rng=rng).apply(points[order]) + rng.normal(size=3)), faces


def shrec(scratch: Path) -> None:
    """The whole command is timed, from the archive to the saved model, with its baselines."""
    archive, rng, started = given.data / "meshes/shrec11.tar.gz", np.random.default_rng(0), time.perf_counter()
    command = ["train", str(archive), "--seed", str(given.seed), "--out", str(scratch / "run")]
    subprocess.run([sys.executable, "-m", "cocycle", *command], check=True)
    seconds, cpu = time.perf_counter() - started, sum(psutil.Process().cpu_times()[2:4])
    before = pd.read_csv(scratch / "run/predictions.csv").query("split == 'test'").reset_index()
    (scratch / "moved").mkdir()
    with unpacked(archive) as folder:
        for number, name in enumerate(before.id):
            mesh = cocycle.load(folder / name, geometry="coordinates")
            faces = mesh.complex.structure.members(2).columns.reshape(-1, 3)
            write_off(scratch / f"moved/{number}.off", *moved(mesh.meshes.positions, faces, rng))
    after = cocycle.predict(scratch / "run", scratch / "moved")
    accuracy = (before.prediction == before.id.str.split("/").str[0]).mean()
    changed = f"{(before.prediction != after.prediction).sum()} of {len(after)}"
    drift = (before.filter(regex="^p_") - after.filter(regex="^p_")).abs().max(axis=None)
    header = ["SHREC11, test accuracy", "Seconds", "CPU seconds", "Changed by moving", "Largest change of probability"]
    print_table(header, [[f"{accuracy:.1%}", f"{seconds:.0f}", f"{cpu:.0f}", changed, f"{drift:.1e}"]])


def single_faces(data: Dataset, with_parts: bool) -> Dataset:
    """Faces as unconnected nodes; ``with_parts``, with the least, mean and greatest of their corners' and sides'."""
    K, columns = data.complex, [data.columns_of(2).numbers.to_numpy()]
    for rank in (0, 1) if with_parts else ():
        parts = K.incidence(rank, 2).to_scipy().T.tocsr().indices.reshape(-1, 3)
        values = data.columns_of(rank).numbers.to_numpy()[parts]
        columns += [values.min(1), values.mean(1), values.max(1)]
    nodes = cocycle.graph([], nodes=K.count(2))
    return Dataset(nodes, {0: Attributes.of(np.hstack(columns), "faces")}, data.target.on(0, np.arange(K.count(2))))


def segmentation(scratch: Path) -> None:
    """The defaults were chosen on the validation part of other animals, those of seed 7."""
    runpy.run_path(str(Path(__file__).parents[1] / "examples/animals.py"))["write"](
        scratch / "zoo", ANIMALS, given.seed
    )
    data = cocycle.load(scratch / "zoo")
    result = cocycle.train(data, runs=given.runs)
    scores = {
        f"{result.model.architecture.name} (the default)": result.test,
        "trees (the default)": result.baselines["trees"],
    }
    for name, with_parts in (
        ("trees, a face with its corners and sides", True),
        ("trees, a face's own columns", False),
    ):
        faces = replace(single_faces(data, with_parts), splits=tuple(result.experiment.plan.splits))
        scores[name] = cocycle.train(faces, "trees", metric="iou", runs=given.runs, labels=False, degree=False).test
    rows = (
        [name, f"{score.mean:.3f}", ", ".join(f"{run:.3f}" for run in score.runs)] for name, score in scores.items()
    )
    print_table([f"{ANIMALS} animals, {data.count(2):,} faces", "Test IoU", "Each run"], rows)


def features(scratch: Path) -> None:
    rng = np.random.default_rng(0)

    def ellipsoid(faces: int) -> tuple[np.ndarray, np.ndarray]:
        points = rng.normal(size=(faces // 2 + 2, 3))
        points /= np.linalg.norm(points, axis=1, keepdims=True)
        return points * (1, 2, 3), ConvexHull(points).simplices

    points, faces = ellipsoid(10_000)
    collapsed = points.copy()
    collapsed[faces[:500, 0]] = points[faces[:500, 1]]
    meshes = {
        "sound": (points, faces),
        "sound, large": ellipsoid(100_000),
        "faces with no area": (collapsed, faces),
        "all on a line": (points * (1, 0, 0), faces),
        "holes": (points, faces[:7000]),
        "every face a piece": (points[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3)),
        "non-manifold edges": (points, np.r_[faces, np.c_[faces[:100, :2], faces[-100:, 0]]]),
    }

    def row(name: str) -> list[str]:
        paths = write_off(scratch / "a.off", *meshes[name]), write_off(scratch / "b.off", *moved(*meshes[name], rng))
        started = time.process_time()
        both = [cocycle.load(path) for path in paths]
        seconds = (time.process_time() - started) / 2
        first, second = (np.concatenate([np.sort(c.numbers, 0).ravel() for c in d.columns.values()]) for d in both)
        finite, drift = np.isfinite(first).all(), np.abs(first - second).max()
        return [name, f"{both[0].count(2):,}", str(finite), f"{drift:.4f}", f"{seconds:.1f}"]

    print_table(["Mesh", "Faces", "Finite", "Largest change by moving", "CPU seconds to load"], map(row, meshes))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (shrec, segmentation, features)}
    parser = arguments(__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=Path(), help="the folder that holds meshes/shrec11.tar.gz")
    parser.add_argument("--runs", type=int, default=3, help="splits of the animals")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        parts[given.part](Path(folder))
