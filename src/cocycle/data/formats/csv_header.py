"""Where the header of an edge table is, and which of its columns hold the ends of an edge."""

import re
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from cocycle.data.attributes import key
from cocycle.data.columns import MISSING, is_number
from cocycle.data.table import Table
from cocycle.errors import InputError

NODE = "(?:node|vertex|id|node ?id|name)"
WEIGHT = re.compile("(?:edge ?)?weights?")
GRAPH = re.compile(r"graph ?(?:id|no\.?|nr|num|number|index|idx|name|indicator)?|(?:complex|mol|molecule) ?id")
_SOURCE = re.compile(rf"(?:source|src|from|start) ?{NODE}?|{NODE} ?[1a]|u")
_TARGET = re.compile(rf"(?:target|dst|dest|destination|to|end) ?{NODE}?|{NODE} ?[2b]|v")
_EDGE_NUMBER = re.compile(r"(?:edge|link) ?(?:id|no\.?|nr|num|number|index)?")


class EdgeTable(NamedTuple):
    """``counters`` are columns that only number the rows, and ``notes`` say what was assumed."""

    table: Table
    ends: list[str]
    counters: list[str]
    notes: list[str]


def name_columns(table: Table, ids: pd.Index | None, header: bool | None) -> EdgeTable:
    """``ids`` are those of the node table, if there is one, and ``header`` is the user's word."""
    width = table.cells.shape[1]
    if width < 2:
        raise InputError(
            f"{table.path} has one column, but an edge list needs two, with a comma, semicolon or tab between."
        )
    row = 0 if table.types else None if header is False else _header_row(table, ids, insist=bool(header))
    if row is None:
        if width > 3:
            raise InputError(f"{table.path} has {width} columns and no header. Name them: source, target, weight, ...")
        table = replace(table, cells=table.cells.set_axis(["source", "target", "weight"][:width], axis=1))
        notes = ["With no header, the third column is read as the weight."] * (width == 3)
        return EdgeTable(table, ["source", "target"], [], notes)
    heading, table = table.where(row), table.with_header(row)
    names = list(table.cells.columns)
    numbered = [name for name in names if _EDGE_NUMBER.fullmatch(key(name)) and table.cells[name].is_unique]
    counters = table.counters() + numbered
    if known := _known_ends(names):
        return EdgeTable(table, [names[i] for i in known], counters, [])
    candidates = [name for name in names if not WEIGHT.fullmatch(key(name))]
    counters = counters[: max(len(candidates) - 2, 0)]
    candidates = [name for name in candidates if name not in counters]
    if len(candidates) < 2 or (len(candidates) > 2 and not _first_two_are_ends(table.cells[candidates])):
        raise InputError(
            f"{heading} does not tell which columns hold the ends of an edge. Name them source and target."
        )
    return EdgeTable(table, candidates[:2], counters, ["Edges join the columns {!r} and {!r}.".format(*candidates)])


def _known_ends(names: list[str]) -> list[int] | None:
    found = [next((i for i, name in enumerate(names) if end.fullmatch(key(name))), -1) for end in (_SOURCE, _TARGET)]
    return found if min(found) >= 0 else None


def _first_two_are_ends(cells: pd.DataFrame) -> bool:
    """Whether they share values, and no later column pairs as well with the second."""
    first, second, *later = (set(cells[name].unique()) for name in cells)
    shared, *rivals = (len(second & other) / max(len(second | other), 1) for other in (first, *later))
    counts_rows = any(first == set(map(str, range(start, start + len(cells)))) for start in (0, 1))
    return key(cells.columns[0]) != "id" and max(rivals) < shared and not (counts_rows and any(rivals))


def _header_row(table: Table, ids: pd.Index | None, insist: bool) -> int | None:
    for row, names in enumerate(table.top):
        if (columns := _known_ends(names)) is None:
            continue
        ends = [names[i] for i in columns]
        recurs = _holds(_below(table, row).iloc[:, columns], ends)
        if max(map(len, ends)) == 1 and (row > 0 or (recurs and not insist)):  # u and v are usual names for nodes
            continue
        could_be_edge = len(names) == 2 or all(map(is_number, names[2:]))
        could_be_edge &= recurs if ids is None else all(end in ids for end in ends)
        if not insist and (could_be_edge or not _under_titles(table, row, columns)):
            raise _ambiguous(table, row)
        return row
    if row := _words_above_numbers(table):
        if not insist and not _under_titles(table, row, [0, 1]):
            raise _ambiguous(table, row)
        return row
    if _has_title_and_words(table, ids):
        if not insist:
            raise _ambiguous(table, 1)
        return 1
    return 0 if insist or _starts_with_header(table, ids) else None


def _below(table: Table, row: int) -> pd.DataFrame:
    """Without copies of the row itself, which say nothing about what it is."""
    return table.cells.iloc[row + 1 :][~table.copies(row)]


def _holds(cells: pd.DataFrame, values: list[str]) -> bool:
    return bool(cells.isin(values).to_numpy().any())


def _under_titles(table: Table, row: int, columns: list[int]) -> bool:
    """Whether the rows above one neither name a node of the edges below it nor look like those edges."""

    def looks(rows: pd.DataFrame) -> set[tuple[tuple[bool, ...], ...]]:
        return {tuple((not cell, is_number(cell), " " in cell) for cell in cells) for cells in rows.to_numpy()}

    above, below = table.cells.iloc[:row, columns], table.cells.iloc[row + 1 :, columns]
    return not (row and (looks(above) & looks(below.head(1000)) or _holds(below, above.to_numpy().ravel().tolist())))


def _words_above_numbers(table: Table) -> int:
    """The last row near the top with words for both ends, if only numbers follow it; otherwise 0."""
    top = [cells[:2] for cells in table.top]
    words = [row for row, ends in enumerate(top) if ends != top[0] and all(end and not is_number(end) for end in ends)]
    if not words:
        return 0
    row = top.index(top[words[-1]])
    below = _below(table, row).iloc[:1000, :2].to_numpy().ravel()
    return row if len(below) and all(map(is_number, below)) else 0


def _has_title_and_words(table: Table, ids: pd.Index | None) -> bool:
    """Whether a row like "Exported,2024" stands above two words that no edge names."""
    if len(table.cells) < 3:
        return False
    title, words = table.cells.iloc[:2, :2].to_numpy().tolist()
    if not title[0] or sum(map(is_number, title)) != 1 or any(map(is_number, words)):
        return False
    listed = ids is not None and any(name in ids for name in title + words)
    return not listed and _under_titles(table, 1, [0, 1]) and not _holds(_below(table, 1).iloc[:, :2], words)


def _starts_with_header(table: Table, ids: pd.Index | None) -> bool:
    first, below = table.first_row, _below(table, 0)
    numeric = [i for i in range(len(first)) if len(below) and below.iloc[:, i].head(1000).map(is_number).all()]
    if first[0] == "" or any(WEIGHT.fullmatch(key(first[i])) for i in numeric):
        return True
    if ids is not None and any(name in ids for name in first[:2]):
        return False
    if any(map(is_number, first[:2])) or _holds(below.iloc[:, :2], first[:2]):
        return False
    if ids is not None or numeric:
        return not any(is_number(first[i]) or first[i].lower() in MISSING for i in numeric)
    raise _ambiguous(table, 0)


def _ambiguous(table: Table, row: int) -> InputError:
    return InputError(
        f"{table.where(row)} ({', '.join(table.cells.iloc[row, :3])}) may be a header or an edge. Pass --header or "
        f"--no-header{'; the first skips the lines above it as titles' if row else ''}."
    )
