"""A sheet of an Excel workbook."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice, takewhile, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from cocycle.data.attributes import key
from cocycle.data.table.grid import TITLE_ROWS, Table, title_note
from cocycle.data.table.text import require_file
from cocycle.errors import InputError, TooLarge

MAX_UNPACKED = 2**28
MAX_CELLS = 2**24  # of the rectangle from A1 to the last row and column
MAX_ROWS = 2**20  # Excel's own


def read_sheet(path: Path, sheet: str | None, role: str) -> Table:
    """The sheet that is named; else the one called after the role, or the only one that holds a table."""
    require_file(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            name, others, rows = _read(path, sheet, role)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever zip, XML and its own fields raise
        raise InputError(f"{path} is not a whole xlsx file ({error}). Save it again, with no password.") from error
    shown = path.with_name(f"{path.name}:{name}") if others else path
    columns = [pa.array(column, pa.large_string()) for column in zip_longest(*rows, fillvalue="")]
    table = Table.of(shown, columns, pd.RangeIndex(1, len(rows) + 1))
    titles = list(takewhile(lambda cells: not any(cells[1:]), table.top))
    if 0 < len(titles) < len(table.top):
        rest = table.cells.iloc[len(titles) :]
        columns = [pa.array(column, pa.large_string()) for _, column in rest.items()]
        table = Table.of(shown, columns, rest.index).noting(title_note(shown, titles[0][0]))
    return table.noting(f"Read the {role} from the sheet {name!r} of {path.name}.") if others and not sheet else table


def _read(path: Path, wanted: str | None, role: str) -> tuple[str, bool, list[list[str]]]:
    """The sheet's name, whether there are others, and its rows."""
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        if (size := sum(part.file_size for part in archive.infolist())) > MAX_UNPACKED:
            raise TooLarge(f"{path} unpacks to {size:,} bytes, and the limit is {MAX_UNPACKED:,}. Save it as CSV.")
    with closing(load_workbook(path, read_only=True, keep_links=False)) as book:
        filled = {sheet.title: _is_wide(path, sheet) for sheet in book.worksheets if any(map(any, _rows(path, sheet)))}
        name = _choose(path, filled, wanted, role)
        rows = list(_rows(path, book[name]))
    if any(cell.startswith("=") for cells in rows for cell in cells):
        with closing(load_workbook(path, read_only=True, keep_links=False, data_only=True)) as book:
            rows = _results(path, book[name], rows)
    return name, len(filled) > 1, rows


def _is_wide(path: Path, sheet: Any) -> bool:
    """Whether several of its first rows fill several cells, unlike a page of remarks."""
    filled = islice(filter(any, _rows(path, sheet)), 2 * TITLE_ROWS)
    return sum(len(cells) - cells.count("") > 1 for cells in filled) > 1


def _choose(path: Path, sheets: dict[str, bool], wanted: str | None, role: str) -> str:
    """``sheets`` says which are wide."""
    if not sheets:
        raise InputError(f"{path} is empty, but should have a row for each edge or node.")
    names = (key(wanted),) if wanted else (role, role.removesuffix("s"))
    tables = [sheet for sheet, wide in sheets.items() if wide] or list(sheets)
    if named := [sheet for sheet in sheets if key(sheet) in names]:
        return named[0]
    if len(tables) == 1 and not wanted:
        return tables[0]
    raise InputError(
        f"{path} has no sheet {wanted or role!r}, but {', '.join(map(repr, list(sheets)[:20]))}. Name the one with "
        f"the {role}, as in {path}:{tables[0]}"
    )


def _rows(path: Path, sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs state them wrongly
    width = 0
    for row, values in enumerate(sheet.iter_rows(values_only=True), 1):
        width = max(width, len(values))
        if row > MAX_ROWS or row * width > MAX_CELLS:
            raise TooLarge(
                f"The sheet {sheet.title!r} of {path} spans more than the limit of {MAX_CELLS:,} cells or "
                f"{MAX_ROWS:,} rows. Delete what lies outside the table, or save it as CSV."
            )
        yield ["" if value is None else _text(value) for value in values]


def _results(path: Path, sheet: Any, formulas: list[list[str]]) -> list[list[str]]:
    """The rows with the stored result of each formula. A file that no spreadsheet has saved has none."""
    rows = list(_rows(path, sheet))
    for written, cells in zip(formulas, sheet.iter_rows(), strict=True):
        for formula, cell in zip(written, cells, strict=True):
            if formula.startswith("=") and cell.value is None and cell.data_type == "n":
                raise InputError(
                    f"{path}, cell {cell.coordinate} has the formula {formula[:60]!r} but no result. Open and save "
                    "the file in a spreadsheet, or write values."
                )
    return rows


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if hasattr(value, "t"):  # a formula over a range
        return str(getattr(value, "text", "="))
    return str(value).strip()
