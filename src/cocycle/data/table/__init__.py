"""Every kind of table, as a grid that knows where its rows came from."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from cocycle.data.table.delimited import read_delimited
from cocycle.data.table.grid import Table
from cocycle.data.table.text import read_text
from cocycle.data.table.typed import read_frame, read_parquet
from cocycle.data.table.workbook import read_sheet
from cocycle.errors import InputError, TooLarge

__all__ = ["Table", "TableSource", "is_table", "read_table", "read_text"]

type TableSource = str | PathLike[str] | pd.DataFrame
"""A file, a sheet such as ``book.xlsx:People``, or a DataFrame."""

_SHEET = re.compile(r"(.*\.xls[xm])(?::(.+))?", re.IGNORECASE)
_PARQUET = (".parquet", ".pq")


def is_table(source: TableSource) -> bool:
    """Whether it can be nothing else. Text may be a table or not."""
    if isinstance(source, pd.DataFrame):
        return True
    return bool(_SHEET.fullmatch(str(source))) or Path(source).suffix.lower() in _PARQUET


def read_table(
    source: TableSource,
    encoding: str | None = None,
    role: str = "edges",
    targets: Sequence[str] = (),
    multilabel: str | None = None,
) -> Table:
    """``role`` says what the rows are. It names a DataFrame in messages, and picks among a workbook's sheets.

    A column among ``targets`` may hold lists, or labels with the separator ``multilabel`` between them.
    """
    if isinstance(source, pd.DataFrame):
        return read_frame(source, Path(f"the DataFrame of {role}"), role, targets)
    if not isinstance(source, str | PathLike):
        raise InputError(f"The {role} are a {type(source).__name__}, but must be a file's path or a DataFrame.")
    path = Path(source)
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a {path.suffix} file, which cannot be read. Save it as .xlsx or CSV.")
    try:
        if workbook := _SHEET.fullmatch(str(path)):
            return read_sheet(Path(workbook[1]), workbook[2], role)
        if path.suffix.lower() in _PARQUET:
            return read_parquet(path, role, targets)
        return read_delimited(path, encoding, role, multilabel if targets or role == "labels" else None, targets)
    except MemoryError as error:
        raise TooLarge(f"{path} does not fit in the memory that is free. Keep fewer rows or columns.") from error
