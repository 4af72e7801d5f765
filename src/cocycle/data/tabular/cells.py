"""Features and labels of cells, from a table that names each cell by its nodes."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from cocycle.data.attributes import Attributes, find_column, key
from cocycle.data.dataset import Dataset
from cocycle.data.request import Request
from cocycle.data.selection import with_table_targets
from cocycle.data.table import Table, TableSource
from cocycle.data.table.columns import read_attributes
from cocycle.data.tabular.labels import rows_of
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.topology.structure import Domain

OWNER = "complex"  # the column that tells the complexes of a batch apart, as in predictions
_OF_MESH = re.compile(rf"{OWNER}|(?:file|mesh) ?(?:name|id|path)?")
_FACE = re.compile(r"(?:face|triangle|polygon)s? ?(?:id|no\.?|number|index|idx)?")
_AMBIGUOUS = -1


def read_cell_table(source: TableSource, request: Request) -> Table:
    table = request.table(source, "cells")
    path = table.path
    if table.separator == " " or table.cells.shape[1] < 2:
        raise InputError(
            f"{path} needs two or more columns, with commas between: a cell's nodes, like 1 2 3, and its values."
        )
    table = table.with_header()
    if table.cells.empty:
        raise InputError(f"{path} has one row, but needs a header and then a row for each cell.")
    table = table.without("") if table.cells.shape[1] > 2 and "" in table.counters() else table
    return _with_cells_first(table, request)


def with_cells(data: Dataset, table: Table, request: Request) -> Dataset:
    """Join the table to the cells. The request's targets are read if they are among its columns."""
    owner = [name for name in table.cells if data.meshes is not None and _OF_MESH.fullmatch(key(name))][:1]
    if len(data.complex) > 1 and not owner:
        owner = [find_column(OWNER, table.cells, f"{table.path}, for many complexes,")]
    owners, table = _owners(data, table, *owner), table.without(*owner)
    heading = table.cells.columns[0]
    if data.meshes and _FACE.fullmatch(key(heading)) and not table.text(heading).str.contains(r"\d\s+\d").any():
        rank, rows = 2, _numbered_faces(data, data.meshes.face_numbers, table, owners)
    else:
        rank, rows = _match(data, table, _nodes(data, table, owners))
    table = table.without(heading)
    own, targets = data.attributes.get(rank, Attributes()), set(map(key, filter(request.predicts, table.cells)))
    if replaced := [name for name in own.names if key(name) in targets]:
        table = table.noting(
            *(f"The column {name!r} of {table.path.name} replaces that of {data.name}." for name in replaced)
        )
        data = replace(data, attributes={**data.attributes, rank: own.without(replaced)})
    data, table = with_table_targets(data, table, request, rank, rows)
    table = table.without(*(name for name in table.cells if request.ignores(name)))
    data = replace(data, notes=(*data.notes, *table.notes))
    if not len(table.cells.columns):
        return data
    known = data.attributes.get(rank, Attributes())
    if taken := [name for name in table.cells if key(name) in map(key, known.names)]:
        raise InputError(f"{table.path} has the column {taken[0]!r}, and so has {data.name}. Rename one of them.")
    added = read_attributes(table.on(rows), request.at(rank))
    return replace(data, attributes={**data.attributes, rank: known.beside(added)})


def _with_cells_first(table: Table, request: Request) -> Table:
    """A table that starts with its target, or with its files, names the faces or vertices in a later column."""
    names = table.cells.columns.tolist()
    later = [name for name in names if _FACE.fullmatch(key(name)) or key(name) in ("vertex", "id")]
    if not (later and (request.predicts(names[0]) or _OF_MESH.fullmatch(key(names[0])))):
        return table
    return replace(table, cells=table.cells[list(dict.fromkeys([later[0], *names]))])


def _owners(data: Dataset, table: Table, column: str | None = None) -> Indices:
    """The complex of each row. A file's name matches with or without its folder and suffix."""
    if column is None:
        return np.zeros(len(table.cells), np.int64)
    rows, given = pd.factorize(table.text(column))
    owners = rows_of(pd.Index(given, dtype=object), pd.Index(list(map(str, data.identify(None)["id"])), dtype=object))[
        rows
    ]
    if (owners < 0).any():
        row = owners.argmin()
        raise InputError(
            f"{table.where(row)} has the complex {given[rows[row]][:60]!r}, which is not in {data.name}. Name one that "
            "is, or remove the row."
        )
    return owners


def _numbered_faces(data: Dataset, numbers: Indices, table: Table, owners: Indices) -> Indices:
    """The row of each face, or −1, in a table that gives faces by their places in their files."""
    written = table.text(table.cells.columns[0]).str.replace(r"\.0+$", "", regex=True)
    if not (sound := written.str.fullmatch(r"[0-9]{1,18}").to_numpy(bool)).all():
        row = sound.argmin()
        raise InputError(
            f"{table.where(row)} has the face {written.iloc[row][:60]!r}. Give its number, counted from 0."
        )
    given = pd.MultiIndex.from_arrays([owners, written.astype(np.int64)])
    if (again := given.duplicated()).any():
        raise InputError(f"{table.where(again.argmax())} is a second row for its face. Keep one of them.")
    last = np.full(len(data), -1)
    np.maximum.at(last, data.owners(2), numbers)
    if (beyond := given.get_level_values(1) > last[owners]).any():
        row = beyond.argmax()
        raise InputError(
            f"{table.where(row)} has the face {given[row][1]}, but the last of its mesh is {last[owners[row]]}. "
            "Count the faces from 0."
        )
    return given.get_indexer(pd.MultiIndex.from_arrays([data.owners(2), numbers]))


def _nodes(data: Dataset, table: Table, owners: Indices) -> list[tuple[int, ...]]:
    """The node numbers of each row, ascending."""
    numbers: dict[tuple[int, str], int] = {}
    for number, name in enumerate(zip(data.owners(0).tolist(), map(str, data.complex.ids.tolist()), strict=True)):
        numbers[name] = _AMBIGUOUS if name in numbers else number
    heading = table.cells.columns[0]
    if (first := heading.split()) and set(first) <= {name for _, name in numbers}:
        raise InputError(f"{table.path} starts with the cell {heading}, but needs a header. Name its columns.")
    cells = []
    for row, (whose, text) in enumerate(zip(owners.tolist(), table.text(heading).tolist(), strict=True)):
        names = text.split() or [""]
        if unknown := [name for name in names if numbers.get((whose, name), _AMBIGUOUS) == _AMBIGUOUS]:
            within = f"complex {str(data.identify(None)['id'][whose])!r} of " if len(data) > 1 else ""
            raise InputError(
                f"{table.where(row)} has {unknown[0][:60]!r}, which is not the id of exactly one node of "
                f"{within}{data.name}. Start each row with the ids of a cell's "
                "nodes, with spaces between them and none within."
            )
        cells.append(tuple(sorted(numbers[whose, name] for name in names)))
    return cells


def _match(data: Dataset, table: Table, given: list[tuple[int, ...]]) -> tuple[int, Indices]:
    """The rank of the table's cells, and the row of each cell of that rank, or −1."""
    K, size = data.complex, len(given[0])
    rank = {Domain.HYPERGRAPH: 1, Domain.CELL: min(size - 1, 2)}.get(K.domain, size - 1)
    members, stored = K.structure.members(rank), defaultdict(list)
    nodes, bounds = members.columns.tolist(), members.indptr.tolist()
    for cell in range(K.count(rank)):
        stored[tuple(sorted(nodes[bounds[cell] : bounds[cell + 1]]))].append(cell)
    rows, listed, seen = np.full(K.count(rank), -1), Counter(given), Counter[tuple[int, ...]]()
    for row, cell_nodes in enumerate(given):
        cells, problem = stored[cell_nodes], None
        if not cells:
            problem = f"is no {data.level(rank)} of {data.name}. List cells that it has, all of the first row's rank"
        elif seen[cell_nodes] == len(cells):
            problem = "has a row already. Keep one of them"
        elif len(cells) > 1 and K.domain != Domain.HYPERGRAPH:
            problem = f"are the nodes of {len(cells)} faces. Remove the row, or all but one of the faces"
        elif listed[cell_nodes] < len(cells):
            problem = f"are the nodes of {len(cells)} equal hyperedges. Give a row for each, in their order"
        if problem:
            raise InputError(f"{table.where(row)}: {table.text(table.cells.columns[0]).iloc[row][:60]} {problem}.")
        rows[cells[seen[cell_nodes]]] = row
        seen[cell_nodes] += 1
    return rank, rows
