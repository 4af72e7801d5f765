"""Meshes as PLY files, coloured by a prediction for each face or vertex."""

import colorsys
import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cocycle.data.dataset import Dataset
from cocycle.errors import InputError
from cocycle.ops.pattern import Pattern

GOLDEN = 0.381966  # steps of this share of the colour wheel keep any number of classes apart
RAMP = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])  # as viridis


def ply_paths(data: Dataset, out: Path) -> list[Path]:
    """``out`` itself for one mesh; or, in that folder, a file for each mesh where it lay in its own."""
    if data.meshes is None:
        raise InputError(
            f"A PLY file shows a mesh, but {data.name} is no OFF, OBJ, PLY or STL file. Write a .csv file."
        )
    if out.suffix.lower() == ".ply":
        if len(data) > 1:
            raise InputError(
                f"{data.name} has {len(data):,} meshes, but {out} holds one. Name a folder, with no suffix."
            )
        return [out]
    names = [str(name) for name in data.identify(None)["id"]]
    paths = [(out / name.removesuffix(".gz")).with_suffix(".ply") for name in names]
    return paths if len(set(paths)) == len(paths) else [out / f"{name}.ply" for name in names]


def coloured_meshes(data: Dataset, rank: int, predicted: pd.Series, classes: Sequence[Any] | None) -> Iterator[bytes]:
    """Each mesh's file. The property ``prediction`` has the number or class; for text, its place among the classes."""
    assert data.meshes is not None
    if classes is None:
        kind, values = "double", predicted.to_numpy(float)
        stops = np.linspace(values.min(), values.max(), len(RAMP))
        colours = np.stack([np.interp(values, stops, channel) for channel in RAMP.T], axis=1)
        legend = [f"comment purple is {stops[0]:.6g} and yellow is {stops[-1]:.6g}"]
    else:
        palette = np.array(
            [colorsys.hsv_to_rgb(k * GOLDEN % 1, 0.7, 255 - 60 * (k // 5 % 3)) for k in range(len(classes))]
        )
        whole = all(isinstance(one, int | np.integer) and abs(int(one)) < 2**31 for one in classes)
        numbers = np.array(classes, np.int64) if whole else np.arange(len(classes))
        places = pd.Index(classes, dtype=object).get_indexer(predicted.astype(object))
        kind, values, colours = "int", numbers[places], palette[places]
        legend = [
            f"comment prediction {number} is {json.dumps(str(one))}, coloured {_words(colour)}"
            for number, one, colour in zip(numbers, classes, palette.round().astype(int).tolist(), strict=True)
        ]
    painted = [
        f" {_words(rgb)} {x}" for rgb, x in zip(colours.round().astype(int).tolist(), values.tolist(), strict=True)
    ]
    properties = [*(f"property uchar {name}" for name in ("red", "green", "blue")), f"property {kind} prediction"]
    S = data.complex.structure
    for i, positions in enumerate(np.split(data.meshes.positions, S.starts(0)[1:-1])):
        elements = _elements(positions, data.complex[i].structure.members(2))
        header, rows = elements[rank]
        own = painted[S.starts(rank)[i] : S.starts(rank)[i + 1]]
        elements[rank] = header + properties, [row + paint for row, paint in zip(rows, own, strict=True)]
        (of_vertices, vertices), (of_faces, faces) = elements.values()
        lines = ["ply", "format ascii 1.0", *legend, *of_vertices, *of_faces, "end_header", *vertices, *faces, ""]
        yield "\n".join(lines).encode()


def _elements(positions: NDArray[Any], faces: Pattern) -> dict[int, tuple[list[str], list[str]]]:
    """For the vertices and for the faces, the lines of the header and of the body."""
    corners, bounds = faces.columns.tolist(), faces.indptr.tolist()
    count = "uchar" if faces.sizes.max(initial=0) < 256 else "int"
    return {
        0: (
            [f"element vertex {len(positions)}", *(f"property double {axis}" for axis in "xyz")],
            list(map(_words, positions.tolist())),
        ),
        2: (
            [f"element face {faces.shape[0]}", f"property list {count} int vertex_indices"],
            [_words([end - start, *corners[start:end]]) for start, end in pairwise(bounds)],
        ),
    }


def _words(values: Sequence[Any]) -> str:
    return " ".join(map(str, values))
