"""The columns of a mesh: its intrinsic features, its coordinates, or both."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from cocycle.data.attributes import Attributes, key
from cocycle.data.dataset import Dataset
from cocycle.data.progress import with_progress
from cocycle.data.request import Request
from cocycle.errors import InputError
from cocycle.topology import Complex, betti
from cocycle.topology.spectrum import Floats
from cocycle.topology.surfaces import Surface

INTRINSIC, COORDINATES, BOTH = GEOMETRIES = "intrinsic", "coordinates", "both"
AXES = ("x", "y", "z")
TIMES, EIGENVALUES = 0.005 * 2.0 ** np.arange(8), 30
DECIMALS = 4  # so that trees cannot split on rounding errors
NAMES: dict[int | None, list[str]] = {
    rank: [f"({name})" for name in names]
    for rank, names in {
        0: [*(f"log heat {t:g}" for t in TIMES), "angle defect", "log vertex area"],
        1: ["log length", "dihedral angle", "smaller opposite angle", "larger opposite angle", "boundary"],
        2: ["log area", "smallest angle", "median angle", "largest angle"],
        None: [*(f"log eigenvalue {k + 1}" for k in range(EIGENVALUES)), *(f"log betti {r}" for r in range(3))],
    }.items()
}
PIECES_NOTE = "{:,} of {:,} meshes are in several pieces. Only in STL files are vertices at one position merged."
MEASURED = frozenset(name for names in NAMES.values() for name in names)


def with_geometry(data: Dataset, request: Request) -> Dataset:
    """With the columns that the request asks for, whichever the meshes have now."""
    if data.meshes is None:
        if request.geometry and not request.saved:
            raise InputError(
                f"`geometry=` goes with OFF, OBJ, PLY or STL files, but {data.name} is none. Leave it out."
            )
        return data
    held, wanted = data.schema.geometry or COORDINATES, request.geometry or _usual(data, request)
    columns = data.columns
    if wanted == INTRINSIC != held:
        columns[0] = columns[0].without(AXES)
    elif held == INTRINSIC != wanted:
        columns[0] = (
            Attributes.of_positions(data.meshes.positions, data.name).without(columns[0].names).beside(columns[0])
        )
    if wanted == COORDINATES != held:
        columns = {rank: some.without(MEASURED) for rank, some in columns.items()}
    elif held == COORDINATES != wanted:
        if not data.count(2):
            raise InputError(
                f"{data.name} has no faces, so it has no intrinsic features. Give a mesh, not only points."
            )
        measured = _measured(data.complex, data.meshes.positions)
        if broken := int((measured[None].numbers["(log betti 0)"] > 1).sum()):
            data = replace(data, notes=(*data.notes, PIECES_NOTE.format(broken, len(data))))
            if request.saved:  # predictions come with no notes
                logging.getLogger("cocycle").warning("%s", data.notes[-1])
        columns |= {rank: columns.get(rank, Attributes()).beside(some) for rank, some in measured.items()}
    return replace(data.with_columns(columns), schema=replace(data.schema, geometry=wanted))


def is_measured(data: Dataset) -> bool:
    """Whether it holds meshes with their intrinsic features."""
    return data.schema.geometry in (INTRINSIC, BOTH)


def _usual(data: Dataset, request: Request) -> str:
    """Models that do not say read coordinates. So do points with no faces, and a coordinate must not predict itself."""
    if request.saved or not data.count(2) or any(map(request.predicts, set(AXES) & set(data.columns_of(0).names))):
        return COORDINATES
    named = {*map(key, (*request.keep, *request.named_columns))} - {*map(key, request.joined)}
    return data.schema.geometry or (BOTH if named & set(AXES) else INTRINSIC)


def _measured(K: Complex, positions: Floats) -> dict[int | None, Attributes]:
    meshes = zip(K, np.split(positions, K.structure.starts(0)[1:-1]), strict=True)
    found = [_features(*mesh) for mesh in with_progress(meshes, "Measuring meshes", len(K))]
    return {
        rank: Attributes(pd.DataFrame(np.concatenate(parts), columns=names))
        for (rank, names), parts in zip(NAMES.items(), zip(*found, strict=True), strict=True)
    }


def _features(K: Complex, positions: Floats) -> list[Floats]:
    """A matrix for each rank of `NAMES`. Sizes are over their mean, so that fine and coarse meshes look alike."""
    if not K.count(2):
        return [np.zeros((1 if r is None else K.count(r), len(names)), np.float32) for r, names in NAMES.items()]
    surface = Surface(K, positions)
    heat, eigenvalues = surface.heat(TIMES)
    spectrum = eigenvalues.take(np.arange(EIGENVALUES), mode="clip")  # a tiny mesh repeats its last
    ranks = (
        [_log(heat), surface.angle_defects, _relative(surface.vertex_areas)],
        [
            _relative(surface.edge_lengths),
            surface.dihedral_angles,
            *surface.opposite_angles,
            surface.faces_at_edge == 1,
        ],
        [_relative(surface.face_areas), *surface.face_angles],
        [_log(spectrum)[None], np.log1p([betti(K)])],
    )
    return [(np.column_stack(columns).round(DECIMALS) + 0.0).astype(np.float32) for columns in ranks]


def _relative(sizes: Floats) -> Floats:
    return _log(sizes / sizes[sizes > 0].mean())


def _log(values: Floats) -> Floats:
    return np.log(values.clip(1e-2, 1e4))
