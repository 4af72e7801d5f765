from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cocycle
from cocycle import InputError
from cocycle.data.meshes.features import NAMES, TIMES
from cocycle.data.splitting.duplicates import copies
from cocycle.training.features.columns import ColumnEncoder
from tests.data.meshes.shapes import CUBE, grid, moved, off, sphere, torus

POINTS, FACES = sphere(60)
ANGLES = np.arange(12) * np.pi / 6
BAND = [
    ((2 + s * np.cos(a / 2)) * np.cos(a), (2 + s * np.cos(a / 2)) * np.sin(a), s * np.sin(a / 2))
    for a in ANGLES
    for s in (-1, 1)
]
PETALS = [
    (0, 0, 0),
    *((np.cos(k / 9) * r, np.sin(k / 9) * r, z) for k in range(45) for r in range(1, 6) for z in (-r, r)),
]
SHAPES = {
    "cube": CUBE,
    "dented": (POINTS * np.random.default_rng(0).uniform(0.6, 1, (60, 1)), FACES),
    "small torus": torus(8, 8),
    "large torus": torus(24, 18),
    "plane": grid(8, 8, lambda i, j: (i, j, 0)),
    "saddle": grid(7, 7, lambda i, j: (i, j, (i - 3) * (j - 3) / 4)),
    "möbius": (np.array(BAND), [(k, k + 1, k + 3, k + 2) for k in range(0, 22, 2)] + [(22, 23, 0, 1)]),
    "concave polygon": (
        np.array([(0, 0, 0), (2, 0, 0), (2, 1, 0), (1, 1, 0), (1, 2, 0), (0, 2, 0), (0, 1, 0.0)]),
        [range(7)],
    ),
    "twins": (np.r_[POINTS, POINTS + 5, [(9, 9, 9)]], [*FACES, *(np.array(FACES) + 60)]),
    "fin": (np.r_[POINTS, [(2, 2, 2)]], [*FACES, (*FACES[0][:2], 60)]),
    "doubled face": (POINTS, [FACES[0], FACES[0][::-1]]),
    "collapsed edge": (POINTS[np.where(np.arange(60) == FACES[0][0], FACES[0][1], np.arange(60))], FACES),
    "on a line": (POINTS * (1, 0, 0), FACES),
    "at a point": (POINTS * 0, FACES),
    "equal petals": (  # one pass of Lanczos misses some copies of their eigenvalues
        np.array(PETALS),
        [
            face
            for s in range(1, 451, 10)
            for face in [(0, s, s + 1), *((k, k + 1, k + 3, k + 2) for k in range(s, s + 8, 2))]
        ],
    ),
}


def features(mesh, names=None):
    """A table for each rank, whose rows are named by their vertices."""
    data = cocycle.load(off("m.off", mesh))
    names = np.arange(data.count(0)) if names is None else names
    rows = {r: [str(sorted(names[list(cell)])) for cell in data.complex.cells(r)] for r in (1, 2)} | {
        0: names,
        None: [0],
    }
    return {rank: data.columns_of(rank).numbers.set_axis(rows[rank]).sort_index() for rank in NAMES}


@pytest.mark.parametrize("name", SHAPES)
def test_features_are_finite_and_the_same_however_the_mesh_is_placed_numbered_and_wound(name):
    before = features(SHAPES[name])
    for seed in range(2):
        for rank, after in features(*moved(SHAPES[name], np.random.default_rng(seed))).items():
            assert np.isfinite(after).all(axis=None)
            pd.testing.assert_frame_equal(after, before[rank], rtol=0, atol=1.1e-4)


def test_a_sphere_has_the_spectrum_and_heat_kernel_of_its_harmonics():
    found, degrees = features(sphere(900)), np.arange(40)
    values, copies = 4 * np.pi * degrees * (degrees + 1), 2 * degrees + 1
    np.testing.assert_allclose(np.exp(found[None].iloc[0, :30]), values.repeat(copies)[1:31], rtol=0.04)
    heat = np.exp(found[0].iloc[:, 2:8])
    np.testing.assert_allclose(heat, np.tile(copies @ np.exp(-np.outer(values, TIMES[2:])), (900, 1)), rtol=0.03)


@pytest.mark.parametrize(
    ("name", "betti"),
    [
        ("cube", [1, 0, 1]),
        ("small torus", [1, 2, 1]),
        ("möbius", [1, 1, 0]),
        ("concave polygon", [1, 0, 0]),
        ("saddle", [1, 0, 0]),
    ],
)
def test_gauss_bonnet_and_betti_numbers(name, betti):
    found = features(SHAPES[name])
    assert np.expm1(found[None].iloc[0, -3:]).round().tolist() == betti
    assert found[0]["(angle defect)"].sum() == pytest.approx(2 * np.pi * (betti[0] - betti[1] + betti[2]), abs=0.01)


def test_angles_by_hand():
    assert np.degrees(features(CUBE)[1].iloc[:, 1:]).round().drop_duplicates().values.tolist() == [[90, 90, 90, 0]]
    assert np.degrees(features(SHAPES["concave polygon"])[2].iloc[0, 1:]).round().tolist() == [90, 90, 270]
    assert features(SHAPES["plane"])[1]["(boundary)"].sum() == 28
    dented = np.r_[CUBE[0], [(0.5, 0.5, 0.5)]], [*CUBE[1][1:], (0, 1, 8), (1, 3, 8), (3, 2, 8), (2, 0, 8)]
    angles = np.degrees(features(dented)[1]["(dihedral angle)"]).round()
    assert angles.value_counts().to_dict() == {90: 8, 135: 4, -60: 4}


def test_scaling_does_not_magnify_the_rounding_of_a_file():
    (points, faces), _ = moved(SHAPES["plane"], np.random.default_rng(0))
    rounded = (points / np.abs(points).max()).round(5), faces
    exact, rough = (cocycle.load(off("m.off", mesh)).columns_of(1) for mesh in ((points, faces), rounded))
    assert not exact.numbers.equals(rough.numbers)
    encoder = ColumnEncoder.fit(rough, np.arange(112))
    assert (encoder(exact, 112, "") - encoder(rough, 112, "")).abs().max() < 0.01


def test_coordinates_are_features_only_when_asked_for():
    path = off("m.off", CUBE)
    expected = {"intrinsic": NAMES[0], "coordinates": [*"xyz"], "both": [*"xyz", *NAMES[0]]}
    assert cocycle.load(path).columns_of(0).names == NAMES[0]
    for first in expected:
        for then, names in expected.items():
            assert cocycle.load(cocycle.load(path, geometry=first), geometry=then).columns_of(0).names == names
    with pytest.raises(InputError, match="no faces"):
        cocycle.load(off("points.off", (POINTS, [])), geometry="intrinsic")


def test_a_model_of_the_last_release_still_reads_coordinates():
    stored = Path(__file__).parents[2] / "stored/meshes-3"
    for mesh in (stored / "unknown.off", cocycle.load(stored / "unknown.off")):
        found = cocycle.predict(stored, mesh)
        pd.testing.assert_frame_equal(found, pd.read_csv(stored / "predictions.csv"), check_dtype=False, atol=1e-6)


def test_a_rotated_mesh_is_a_copy_even_with_rounded_coordinates():
    rng, points = np.random.default_rng(0), SHAPES["dented"][0]
    for number, shape in enumerate([points, points * [1, 1, 1.02], points, points]):
        turned, faces = moved((shape, FACES), rng)[0]
        off(f"all/{number}.off", ((turned / np.abs(turned).max()).round(6), faces))
    assert copies(cocycle.load("all"), None).tolist() == [0, 1, 0, 0]
    signals = pd.DataFrame({"file": np.repeat([f"{k}.off" for k in range(4)], 60), "vertex": [*range(60)] * 4})
    data = cocycle.load("all", cells=signals.assign(signal=np.repeat([0.5, 0.5, 0.5, 1.5], 60)))
    assert copies(data, None).tolist() == [0, 1, 0, 2]
