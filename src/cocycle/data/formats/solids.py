"""The meshes that may be binary: PLY and STL.

No library serves. trimesh cuts polygons into triangles, and refuses a binary PLY that mixes their sizes; meshio fails
on that if the faces have colours, and ends the process where it cannot read a file.
"""

import re
import struct
from collections.abc import Callable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cocycle.data.dataset import Dataset
from cocycle.data.formats.limits import read_bytes
from cocycle.data.formats.meshes import mesh_of
from cocycle.data.request import Request
from cocycle.errors import InputError
from cocycle.ops import Pattern
from cocycle.ops.pattern import offsets

_NAMES = "char uchar short ushort int uint float double int8 uint8 int16 uint16 int32 uint32 float32 float64"
_TYPES = dict(zip(_NAMES.split(), "bBhHiIfd" * 2, strict=True))
_ORDERS = {"ascii": None, "binary_little_endian": "<", "binary_big_endian": ">"}
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("colour", "<u2")])


def read_ply(path: Path, request: Request) -> Dataset:
    data = read_bytes(path)
    try:
        elements = _ply_elements(data)
        positions = np.array([elements["vertex"][axis] for axis in "xyz"], float).T
        of_faces = elements.get("face") or {"vertex_indices": []}
        faces = of_faces["vertex_index" if "vertex_index" in of_faces else "vertex_indices"]
        corners = np.array(list(chain.from_iterable(faces)), np.int64)
        loose = np.array([elements.get("edge", {}).get(f"vertex{end}", []) for end in "12"], np.int64).T
    except (ValueError, TypeError, LookupError, OverflowError, struct.error) as error:
        problem = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)[:200]
        raise InputError(f"{path} is not a whole PLY file: {problem}. Export it again.") from error
    properties = {
        rank: {name: x for name, x in some.items() if x and np.isscalar(x[0]) and name not in ("x", "y", "z")}
        for rank, some in ((2, of_faces), (0, elements["vertex"]))
    }
    polygons = Pattern(offsets(list(map(len, faces))), corners, len(positions))
    return mesh_of(path, positions, polygons, request, loose, properties=properties)


def _ply_elements(data: bytes) -> dict[str, dict[str, list[Any]]]:
    """The values of each property of each kind of element."""
    if not (end := re.search(rb"(?m)^[ \t]*end_header[ \t]*(?:\r?\n|\Z)", data)):
        raise ValueError("no line is end_header")
    header, body = data[: end.start()].decode("latin-1"), data[end.end() :]
    order = _ORDERS["".join(re.findall(r"(?m)^[ \t]*format\s+(\S+)", header)) or "format"]
    words, done = iter(() if order else body.split()), 0

    def take(kind: str, count: int = 1) -> Sequence[Any]:
        nonlocal done
        layout = struct.Struct(f"{order or '<'}{count}{_TYPES[kind]}")
        if order:
            done += layout.size
            return layout.unpack_from(body, done - layout.size)
        number: Callable[[bytes], Any] = float if _TYPES[kind] in "fd" else int
        if len(values := list(map(number, islice(words, count)))) < count:
            raise ValueError("it ends before the elements that its header counts")
        return values

    elements: dict[str, dict[str, list[Any]]] = {}
    for part in re.split(r"(?m)^[ \t]*element\s", header)[1:]:
        name, count = part.split()[:2]
        properties = [line.split() for line in re.findall(r"(?m)^[ \t]*property\s(.*)", part)]
        found = elements[name] = {each[-1]: [] for each in properties}
        for _ in range(int(count) if properties else 0):
            for *kinds, called in properties:
                found[called].append(take(kinds[2], take(kinds[1])[0]) if kinds[0] == "list" else take(kinds[0])[0])
    if next(words, None) or body[done if order else len(body) :].strip():
        raise ValueError("it holds more than its header counts")
    return elements


def read_stl(path: Path, request: Request) -> Dataset:
    """Each triangle repeats its corners, so those at one position are one vertex."""
    data = read_bytes(path)
    if len(data) == 84 + _TRIANGLE.itemsize * int.from_bytes(data[80:84], "little"):
        corners = np.frombuffer(data, _TRIANGLE, offset=84)["corners"].reshape(-1, 3)
    else:
        found, text = re.findall(rb"(?im)(?<=\s)vertex\s+(\S+)\s+(\S+)\s+(\S+)", data), data.lower()
        try:
            if len(found) != 3 * text.count(b"endloop") or b"endsolid" not in text.rpartition(b"endloop")[2]:
                raise ValueError("expected facets of three vertices and then endsolid, or 50 bytes for each")
            corners = np.array(found, float).reshape(-1, 3)
        except ValueError as error:
            raise InputError(f"{path} is not a whole STL file: {error}. Export it again.") from error
    frame = pd.DataFrame(corners + 0.0)  # −0 is 0
    triangles = frame.groupby([0, 1, 2], sort=False, dropna=False).ngroup().to_numpy().reshape(-1, 3)
    positions = frame.drop_duplicates().to_numpy(float)
    return mesh_of(path, positions, Pattern.uniform(triangles, len(positions)), request)
