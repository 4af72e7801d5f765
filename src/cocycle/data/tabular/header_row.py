"""Whether an edge table starts with a header, perhaps below titles, or with an edge."""

import re
from itertools import pairwise, starmap

import pandas as pd

from cocycle.data.attributes import key
from cocycle.data.table import Table
from cocycle.data.table.columns import MISSING, is_number
from cocycle.data.table.dates import DATE
from cocycle.data.table.strings import holds
from cocycle.data.tabular.ends import are_roles, named_ends
from cocycle.errors import InputError

FIRST_ROWS = 1000  # that show what the rows below a header look like
WEIGHT = re.compile("(?:edge ?)?weights?")


class Ambiguous(InputError):
    """A row may be the header."""


def header_row(table: Table, ids: pd.Index | None, insist: bool) -> int | None:
    for row, names in enumerate(table.top):
        if (columns := next(iter(named_ends(names)), None)) is None:
            continue
        ends = [names[i] for i in columns]
        if max(map(len, ends)) == 1 and (row > 0 or (not insist and recurs(table, row, columns))):
            continue  # u and v are usual names for nodes
        could_be_edge = not insist and (len(names) == 2 or all(map(is_number, names[2:])))
        if could_be_edge:
            could_be_edge = recurs(table, row, columns) if ids is None else all(holds(ids, [end]) for end in ends)
        if not insist and (could_be_edge or not under_titles(table, row, columns)):
            raise ambiguous(table, row)
        return row
    if row := _words_above_numbers(table):
        if not insist and not under_titles(table, row, [0, 1]):
            raise ambiguous(table, row)
        return row
    if _has_title_and_words(table, ids):
        if not insist:
            raise ambiguous(table, 1)
        return 1
    return 0 if insist or _starts_with_header(table, ids) else None


def _below(table: Table, row: int) -> pd.DataFrame:
    """Without copies of the row itself, which say nothing about what it is."""
    below, copies = table.cells.iloc[row + 1 :], table.copies(row)
    return below[~copies] if copies.any() else below


def recurs(table: Table, row: int, columns: list[int]) -> bool:
    """Whether an edge below a row names one of its cells."""
    cells = table.cells.iloc[row, columns].tolist()
    return _holds(table.cells.iloc[row + 1 :, columns], cells) and _holds(_below(table, row).iloc[:, columns], cells)


def _holds(cells: pd.DataFrame, values: list[str]) -> bool:
    return any(holds(column, values) for _, column in cells.items())


def under_titles(table: Table, row: int, columns: list[int]) -> bool:
    """Whether the rows above one neither name a node of the edges below it nor look like those edges."""

    def looks(rows: pd.DataFrame) -> set[tuple[tuple[bool, ...], ...]]:
        return {tuple((not cell, is_number(cell), " " in cell) for cell in cells) for cells in rows.to_numpy()}

    above, below = table.cells.iloc[:row, columns], table.cells.iloc[row + 1 :, columns]
    return not (
        row and (looks(above) & looks(below.head(FIRST_ROWS // 2)) or _holds(below, above.to_numpy().ravel().tolist()))
    )


def _words_above_numbers(table: Table) -> int:
    """The last row near the top with words for both ends, if only numbers follow it; otherwise 0."""
    top = [cells[:2] for cells in table.top]
    words = [row for row, ends in enumerate(top) if ends != top[0] and all(end and not is_number(end) for end in ends)]
    if not words:
        return 0
    row = top.index(top[words[-1]])
    below = _below(table.take(slice(FIRST_ROWS)), row).iloc[:, :2].to_numpy().ravel()
    return row if len(below) and all(map(is_number, below)) else 0


def _has_title_and_words(table: Table, ids: pd.Index | None) -> bool:
    """Whether a row like "Exported,2024" stands above two words that no edge names."""
    if len(table.cells) < 3:
        return False
    title, words = table.cells.iloc[:2, :2].to_numpy().tolist()
    if not title[0] or sum(map(is_number, title)) != 1 or any(map(is_number, words)):
        return False
    listed = ids is not None and holds(ids, title + words)
    return not listed and under_titles(table, 1, [0, 1]) and not recurs(table, 1, [0, 1])


def _starts_with_header(table: Table, ids: pd.Index | None) -> bool:
    first, below = table.first_row, _below(table.take(slice(FIRST_ROWS)), 0)

    def is_value(cell: str) -> bool:
        return is_number(cell) or DATE.fullmatch(cell) is not None

    filled = [[cell for cell in column.tolist() if cell.lower() not in MISSING] for _, column in below.items()]
    typed = [i for i, cells in enumerate(filled) if cells and all(map(is_value, cells))]
    if first[0] == "" or any(WEIGHT.fullmatch(key(first[i])) for i in typed):
        return True
    if ids is not None and holds(ids, first[:2]):
        return False
    if any(map(is_value, first[:2])) or recurs(table, 0, [0, 1]):
        return False
    if ids is not None or typed:
        return not any(is_value(first[i]) or first[i].lower() in MISSING for i in typed)
    if any(starmap(are_roles, pairwise(first))) and not re.search(r"\d", "".join(first)):
        return True
    raise ambiguous(table, 0)


def ambiguous(table: Table, row: int) -> InputError:
    return Ambiguous(
        f"{table.where(row)} ({', '.join(table.cells.iloc[row, :3])}) may be a header or an edge. Pass "
        f"`header=True` or `header=False`{'; the first skips the lines above it as titles' if row else ''}."
    )
