"""OFF and OBJ meshes, as cell complexes that keep the file's vertices, polygons and orientation.

No library serves: trimesh cuts polygons into triangles, and meshio reads only triangles from OFF.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset, Meshes
from cocycle.data.formats.lines import Pieces, read_lines
from cocycle.data.meshes.labels import Properties, with_own_labels
from cocycle.data.request import Request
from cocycle.errors import InputError
from cocycle.ops import Pattern
from cocycle.ops.pattern import Indices, offsets, ranges
from cocycle.topology import Complex
from cocycle.topology.neighbourhoods import steps
from cocycle.topology.simplify import Simplified
from cocycle.topology.structure import Domain, Structure

_COMMENT = "#.*"
_OFF_KEYWORD = r"(?i)^(?:ST)?C?N?OFF\s*"
_OBJ_APPEARANCE = "vt|vn|vp|g|o|s|mg|usemtl|mtllib|usemap|maplib|lod|bevel|c_interp|d_interp|shadow_obj|trace_obj"
_COLOUR_SIZES = (0, 1, 3, 4)  # none, an entry of a colour map, RGB, RGBA


def read_off(path: Path, request: Request) -> Dataset:
    lines = read_lines(path, request.encoding, _COMMENT)
    if lines[:1].matches(_OFF_KEYWORD).all():
        lines = lines[1:]
    header = lines[:1].without(_OFF_KEYWORD)
    if not len(header):
        raise InputError(f"{path} ends after its first word. Check that it was saved whole.")
    header.require(header.matches(r"\d{1,18}(\s+\d{1,18}){1,2}"), "OFF, then the counts of vertices, faces and edges")
    nodes, count = map(int, re.findall(r"\d+", header.strings()[0])[:2])
    if len(lines) - 1 != nodes + count:
        raise InputError(
            f"{header.where(0)} announces {nodes:,} vertices and {count:,} faces, but {len(lines) - 1:,} lines "
            "follow. Give each a line of its own, or correct the counts."
        )
    vertices, faces = lines[1 : 1 + nodes], lines[1 + nodes :]
    widths = vertices.split()[1]
    vertices.require(widths == widths[:1], "a vertex with as many numbers as the first")
    words, lengths = faces.split()
    starts = offsets(lengths)[:-1]
    sizes = words[starts].integers("the number of a face's vertices")
    faces.require(
        (sizes >= 3) & np.isin(lengths - 1 - sizes, _COLOUR_SIZES),
        "a count of at least 3, that many vertices, and perhaps a colour",
    )
    corners = words[ranges(starts + 1, sizes)]
    polygons = Pattern(offsets(sizes), _require_vertices(corners, corners.integers("a vertex"), nodes, 0), nodes)
    return _mesh(vertices, faces, polygons, request, None, first=0)


def read_obj(path: Path, request: Request) -> Dataset:
    lines = read_lines(path, request.encoding, _COMMENT, continued=True)
    lines.require(
        lines.matches(rf"[vfl]\s.*|({_OBJ_APPEARANCE})(\s.*)?"),
        "a vertex (v), a face (f) or a line (l); curves and free-form surfaces must be exported as polygons",
    )
    vertices, faces, paths = (lines[lines.matches(rf"{keyword}\s.*")].without(r"^.\s+") for keyword in "vfl")

    def walks(listed: Pieces, shortest: int) -> Pattern:
        words, sizes = listed.split()
        listed.require(sizes >= shortest, f"at least {shortest} vertices")
        given = words.without(r"(/-?\d*){1,2}$").integers("a vertex, written like 7, 7/2 or 7/2/5")
        so_far = np.searchsorted(vertices.lines, words.lines)  # −1 is the last vertex above the line
        numbers = np.where(given < 0, so_far + given, given - 1)
        return Pattern(offsets(sizes), _require_vertices(words, numbers, len(vertices), 1), len(vertices))

    polylines = walks(paths, 2)
    loose = np.delete(steps(polylines), polylines.indptr[1:] - 1, axis=0)  # a line does not return to its start
    return _mesh(vertices, faces, walks(faces, 3), request, loose, first=1)


def _require_vertices(words: Pieces, numbers: Indices, count: int, first: int) -> Indices:
    words.require((numbers >= 0) & (numbers < count), f"one of the {count:,} vertices, numbered from {first}")
    return numbers


def _mesh(
    vertices: Pieces, faces: Pieces, polygons: Pattern, request: Request, loose: Indices | None, first: int
) -> Dataset:
    words, widths = vertices.split()
    vertices.require(widths >= 3, "a vertex with the three coordinates x, y and z")
    positions = words[(offsets(widths)[:-1, None] + np.arange(3)).ravel()].floats().reshape(-1, 3)
    sound, kept = _collapsed(polygons)
    faces[kept].require_distinct_nodes(sound, "face")
    notes = ("Left out what follows x, y and z in a vertex, such as its colour.",) if (widths > 3).any() else ()
    return mesh_of(vertices.path, positions, polygons, request, loose, first, notes)


def _collapsed(faces: Pattern) -> tuple[Pattern, Indices]:
    """Without the steps from a vertex to itself, and the faces that then have under 3 corners; and which are left."""
    moves = np.not_equal(*steps(faces).T)
    sizes = np.bincount(faces.rows[moves], minlength=faces.shape[0])
    kept = sizes >= 3
    return Pattern(offsets(sizes[kept]), faces.columns[moves & kept[faces.rows]], faces.shape[1]), np.flatnonzero(kept)


def mesh_of(
    path: Path,
    positions: NDArray[Any],
    listed: Pattern,
    request: Request,
    loose: Any = None,
    first: int = 0,
    notes: Sequence[str] = (),
    properties: Properties | None = None,
) -> Dataset:
    """``loose`` are further edges, and ``first`` is the id of the first vertex."""
    if not (nodes := len(positions)):
        raise InputError(f"{path} has no vertices. Check that it was saved whole.")
    if not np.isfinite(positions).all():
        vertex = first + np.isfinite(positions).all(axis=1).argmin()
        raise InputError(f"Vertex {vertex} of {path} has a coordinate that is no finite number. Correct or remove it.")
    if (short := listed.sizes < 3).any():
        raise InputError(f"Face {short.argmax()} of {path} needs at least 3 vertices. Remove it.")
    faces, kept = _collapsed(listed)
    if lost := listed.shape[0] - len(kept):
        notes = [*notes, f"Left out {lost:,} faces with fewer than three distinct corners."]
    pairs = steps(faces) if loose is None else np.concatenate([steps(faces), loose])
    if ((pairs < 0) | (pairs >= nodes)).any():
        raise InputError(f"{path} has a face or an edge beyond its {nodes:,} vertices. Export it again.")
    distinct = Pattern.from_pairs(faces.rows, faces.columns, faces.shape).sizes
    if (wrong := distinct < faces.sizes).any():
        raise InputError(f"Face {kept[wrong.argmax()]} of {path} must list each of its vertices once. Remove it.")
    structure = Structure.single(
        Domain.CELL, nodes, [Pattern.uniform(Simplified(pairs, nodes, str).edges, nodes), faces]
    )
    K = Complex(structure, given_ids=np.arange(nodes) + first)
    columns = {0: Attributes.of_positions(positions, str(path))}
    data = Dataset(K, columns, name=path.name, notes=tuple(notes), meshes=Meshes(positions, kept))
    return with_own_labels(data, path, properties or {}, listed.shape[0], request)
