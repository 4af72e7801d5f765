"""Simplicial complexes, given by their facets."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset
from cocycle.data.formats.archives import require_indices
from cocycle.data.formats.lines import INTEGER, Pieces, read_lines
from cocycle.data.formats.numbered import rows_of
from cocycle.data.request import Request
from cocycle.data.table.text import read_text
from cocycle.errors import InputError, TooLarge
from cocycle.ops import Pattern
from cocycle.ops.pattern import Indices, offsets, ranges
from cocycle.topology import Complex
from cocycle.topology.constructors import MAX_CELLS, by_size, closure
from cocycle.topology.structure import Structure

MAX_VERTICES = 20  # of one facet, which then has a million faces
KEYS = ("n_vertices", "index")

_FACET = r"\{\s*\d+\s*(,\s*\d+\s*)*\}"
_ENTRY = rf"\d+\s*,\s*\d+\s*,\s*\{{\s*{_FACET}\s*(,\s*{_FACET}\s*)*\}}"
_OPENING = re.compile(r'^[ \t]*\d+[ \t]*,[ \t]*\d+[ \t]*,[ \t"]*\{[ \t]*\{', re.MULTILINE)


def is_library(path: Path, encoding: str | None) -> bool:
    return _OPENING.search(read_text(path, encoding)[: 2**16]) is not None


def read_library(path: Path, request: Request) -> Dataset:
    """A complex per line, as in F. Lutz's enumerations: ``n_vertices,index,{{1,2,3},{1,2,4},...}``."""
    lines = read_lines(path, request.encoding).without('"')
    lines.require(lines.matches(_ENTRY), "a complex written like 4,1,{{1,2,3},{1,2,4},{1,3,4},{2,3,4}}")
    lines = lines.without(r"\s+")
    keys = lines.without(r",\{.*")
    names, nodes = keys.strings(), keys.without(",.*").integers("the number of vertices")
    keys.require(~pd.Index(names).duplicated(), "an n_vertices and index that no earlier line has")
    facets, counts = lines.without(r"^[^{]*\{\{|\}\}$").split("},{")
    words, sizes = facets.split(",")
    lines.require(nodes <= np.add.reduceat(sizes, offsets(counts)[:-1]), "no more vertices than its facets name")
    owner, given = np.repeat(np.repeat(np.arange(len(lines)), counts), sizes), words.integers("a vertex")
    words.require((given >= 1) & (given <= nodes[owner]), "a vertex from 1 to the number that starts the line")
    structure = _from_facets(facets, Pattern(offsets(sizes), offsets(nodes)[owner] + given - 1, int(nodes.sum())))
    K = Complex(structure.regrouped(nodes), given_ids=ranges(np.ones_like(nodes), nodes))
    return Dataset(K, name=path.name, names=names, keys=KEYS)


def read_facets(path: Path, request: Request) -> Dataset:
    """One complex, with the ids of a facet's vertices on each line."""
    if is_library(path, request.encoding):
        return read_library(path, request)
    lines = read_lines(path, request.encoding)
    words, sizes = lines.spaced().split()
    words.require(words.matches(r'[^\[\]{}()"]+'), "a vertex's id, without brackets or quotation marks")
    whole = words.matches(INTEGER)
    if len(lines) > 1 and whole[sizes[0] :].all():
        lines[:1].require(np.array([whole[: sizes[0]].any()]), "a facet like those below, or # before a title")
    numbers, ids = pd.factorize(words.strings())
    return Dataset(
        Complex(_from_facets(lines, Pattern(offsets(sizes), numbers, len(ids))), given_ids=ids), name=path.name
    )


def of_triangles(positions: NDArray[Any], triangles: NDArray[Any], edges: NDArray[Any] | None, path: Path) -> Dataset:
    """Positions, triangles and any further edges, as arrays that number the nodes from 0."""
    positions = rows_of(positions, len(np.atleast_1d(positions)), "nodes", f"The positions in {path}")
    tables = {}
    for size, name, table in ((2, "edges", edges), (3, "triangles", triangles)):
        if table is None:
            continue
        if table.shape[1:] != (size,):
            raise InputError(f"{name} in {path} has shape {table.shape}, but needs {size} nodes in each row.")
        tables[size] = np.sort(require_indices(table, name, path, len(positions)), axis=1)
        if (repeats := (np.diff(tables[size]) == 0).any(axis=1)).any():
            raise InputError(f"Row {repeats.argmax()} of {name} in {path} repeats a node. Remove that row.")
    attributes = {0: Attributes.of_positions(positions, str(path))}
    K = Complex(_close(path, tables, len(positions)))
    return Dataset(K, attributes)


def _from_facets(listed: Pieces, facets: Pattern) -> Structure:
    if (large := facets.sizes > MAX_VERTICES).any():
        raise TooLarge(
            f"{listed.where(large.argmax())} has a facet of {facets.sizes[large][0]:,} vertices, and the limit is "
            f"{MAX_VERTICES}. Read such sets as a hypergraph, or call simplicial_complex with a lower rank."
        )
    listed.require_distinct_nodes(facets, "facet")
    return _close(listed.path, {size: np.sort(table) for size, table in by_size(facets).items()}, facets.shape[1])


def _close(path: Path, tables: Mapping[int, Indices], nodes: int) -> Structure:
    try:
        return closure(tables, nodes, max(2, *tables) - 1, MAX_CELLS)
    except TooLarge as error:
        raise TooLarge(f"{path} must be built with simplicial_complex. {error}") from error
