"""Delimited text, as people save it, to a grid of text that knows its line numbers."""

from __future__ import annotations

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, SupportsInt

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from cocycle.data.attributes import key
from cocycle.errors import InputError, TooLarge

MAX_BYTES = 4 * 2**30
MAX_UNPACKED = 2**28  # characters
SAMPLE_ROWS = 200
SEPARATORS = "\t;|, "  # on a tie the first wins: commas also occur in numbers, and spaces in anything
_COUNTER = re.compile(r"|unnamed: \d+(?:\.\d+)?|index|idx|level 0|row(?: ?(?:no|number|names?))?|#|\.\.\.1|no\.?")
_COMMENT_OR_QUOTED = re.compile(r'^([#%] .*)|(?<![^\n\t;|, ])"[^"]*(?:""[^"]*)*"', re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Table:
    """Cells stripped of spaces, without empty rows or columns. The index counts the rows that were read."""

    path: Path
    cells: pd.DataFrame
    separator: str
    body: str
    skipped: tuple[str, ...]
    remarks: tuple[str, ...] = ()

    @property
    def first_row(self) -> list[str]:
        return self.cells.iloc[0].tolist()

    def with_header(self, row: int = 0) -> Table:
        """Name the columns after a row, and keep the rows below it."""
        names = self.cells.iloc[row].tolist()
        if len(names) > 1 and max(map(len, names)) > 1 and (again := self.copies(row)).any():
            raise InputError(f"{self.where(row + 1 + again.argmax())} repeats the header. Remove it.")
        names = [name or (f"Unnamed: {i}" if i else "") for i, name in enumerate(names)]
        if repeated := [name for name, count in Counter(map(key, names)).items() if count > 1]:
            raise InputError(f"{self.where(row)} names the column {repeated[0]!r} twice. Give each its own name.")
        remarks = [_title_note(self.path, ", ".join(self.first_row))] if row else []
        cells = self.cells.iloc[row + 1 :].set_axis(names, axis=1)
        return replace(self, cells=cells, remarks=(*self.remarks, *remarks))

    def copies(self, row: int) -> NDArray[np.bool_]:
        """Which of the rows below one repeat it, perhaps after the byte-order mark of a second file."""
        first, *rest = self.cells.iloc[row].tolist()
        below = self.cells.iloc[row + 1 :]
        same = below.iloc[:, 0].isin([first, "\ufeff" + first]).to_numpy(copy=True)
        same[same] = (below[same].iloc[:, 1:].to_numpy() == np.array(rest, object)).all(axis=1)
        return same

    def counters(self) -> list[str]:
        """The leading columns whose names and values suggest that they only number the rows; never all."""

        def counts(name: str) -> bool:
            column = self.cells[name]
            return bool(_COUNTER.fullmatch(key(name)) and column.str.isdigit().all() and column.is_unique)

        return list(takewhile(counts, self.cells.columns[:-1]))

    @cached_property
    def has_decimal_commas(self) -> bool:
        """Whether any cell of the file, even in a column that was left out, is like 0,5."""
        edge = '"' if self.separator == "," else f'"\n{self.separator}'
        return re.search(rf"[{edge}] *[+-]?[\d.]+,\d+ *[{edge}]", f"\n{self.body}\n") is not None

    def has_row_numbers(self) -> bool:
        """Whether the first column is the unnamed counter that pandas and R write."""
        first = self.cells.iloc[:, 0]
        return first.name == "" and bool(first.str.isdigit().all()) and first.is_unique

    def without(self, *names: str) -> Table:
        return replace(self, cells=self.cells.drop(columns=list(names)))

    def where(self, row: SupportsInt) -> str:
        """The file and line of a row. Only errors need it, so it reads the text again."""
        filled = (line for line, cells in _rows(self.body, self.separator) if any(cells))
        line = next(islice(filled, int(self.cells.index[row]), None), 0)
        return f"{self.path}, line {len(self.skipped) + line}"

    @property
    def notes(self) -> list[str]:
        titles = [line for line in self.skipped if line.strip(SEPARATORS)]
        return [_title_note(self.path, title) for title in titles[:1]] + list(self.remarks)


def _title_note(path: Path, title: str) -> str:
    return f"Skipped what stands above the table in {path.name}: {title[:60]!r}."


def read_table(path: Path, encoding: str | None = None) -> Table:
    text = read_text(path, encoding)
    lines = _sample(text)
    comments = next((i for i, line in enumerate(lines) if line.strip() and not line.startswith(("# ", "% "))), 0)
    head = "".join(lines[:comments])
    body, later = _without_comments(text[len(head) :])
    text = head + _without_alignment(body)
    lines = _sample(text)
    try:
        separator, width, title = _layout("".join(lines[comments:]))
    except csv.Error as error:
        raise InputError(f"{path} is not a table of text: {error}. Check its quotation marks.") from error
    skipped = lines[: comments + title]
    table = Table(path, pd.DataFrame(), separator, text[sum(map(len, skipped)) :], tuple(s[:-1] for s in skipped))
    remarks = [f"Skipped {len(later):,} comment lines in {path.name}, like {line[:60]!r}." for line in later[:1]]
    return replace(table, cells=_parse(table, width), remarks=tuple(remarks))


def _sample(text: str) -> list[str]:
    return list(islice(io.StringIO(text[: 2**24]), SAMPLE_ROWS))


def _without_comments(text: str) -> tuple[str, list[str]]:
    """The text with its comment lines emptied, so that the others keep their numbers, and those comments."""
    if "\n# " not in text and "\n% " not in text:
        return text, []
    comments = list(filter(None, _COMMENT_OR_QUOTED.findall(text)))
    return _COMMENT_OR_QUOTED.sub(lambda match: "" if match[1] else match[0], text), comments


def _without_alignment(text: str) -> str:
    """Single spaces for runs of them, where spaces alone separate the same number of cells in every row."""
    lines = [line for line in _sample(text) if line.strip()]
    widths = {len(line.split()) for line in lines}
    if len(widths) != 1 or widths == {1} or any(mark in line for line in lines for mark in '\t;|,"'):
        return text
    return re.sub(r"(?m)^ | $", "", re.sub("  +", " ", text))


def read_text(path: Path, encoding: str | None = None) -> str:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise TooLarge(
            f"{path} has {size:,} bytes, and the limit is {MAX_BYTES:,}. Build the graph from arrays instead."
        )
    try:
        text = (_unpack if path.suffix.lower() == ".gz" else Path.read_text)(path, encoding or "utf-8-sig")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text ({error}). Save it as CSV in UTF-8, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from error
    if "\0" in text:
        raise InputError(
            f"{path} holds zero bytes, so it is not plain text. Save it as CSV in UTF-8, or pass --encoding."
        )
    return text.removeprefix("\ufeff")


def _unpack(path: Path, encoding: str) -> str:
    try:
        with gzip.open(path, "rt", encoding=encoding) as file:
            text = file.read(MAX_UNPACKED + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Copy or compress it again.") from error
    if len(text) > MAX_UNPACKED:
        raise TooLarge(f"{path} unpacks to more than the limit of {MAX_UNPACKED:,} characters. Unpack it first.")
    return text


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator)
    return ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)


def _layout(sample: str) -> tuple[str, int, int]:
    """The separator on which most rows agree, their width, and the number of lines above them."""
    best, agreement = (",", 1, 0), 0.0
    for separator in SEPARATORS:
        rows = [(line, cells) for line, cells in _rows(sample, separator) if any(cells)]
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        if not widths or (separator == " " and (agreement or widths.total() < len(rows))):
            continue
        width, count = max(widths.items(), key=lambda item: (item[1], item[0]))
        if count > agreement and 2 * widths.total() >= min(len(rows), 2 * count + 1) - 1:
            best, agreement = (separator, width, _title_lines(rows, width)), count
    return best


def _title_lines(rows: list[tuple[int, list[str]]], width: int) -> int:
    """Titles are narrower than the table or, from a spreadsheet, fill only their first cell."""
    lines = 0
    for line, cells in rows:
        if len(cells) >= width and any(cells[1:]):
            return lines
        lines = line
    return 0


def _parse(table: Table, width: int) -> pd.DataFrame:
    def on_ragged(row: Any) -> str:
        return "error" if row.text.strip(table.separator + " \t") else "skip"

    names = [str(column) for column in range(width)]
    try:
        grid = pyarrow.csv.read_csv(
            pa.BufferReader((table.body + "\n").encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**24),
            pyarrow.csv.ParseOptions(delimiter=table.separator, newlines_in_values=True, invalid_row_handler=on_ragged),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise InputError(_explain(table, width) or f"{table.path} is not a table: {error}") from error
    if len(grid) and grid.column(width - 1)[-1].as_py().endswith("\n"):
        raise InputError(f"{table.path} has a quotation mark that is never closed, in its row {len(grid)}. Remove it.")
    cells = pa.table([pc.utf8_trim_whitespace(column) for column in grid.columns], names).to_pandas()
    filled = (cells != "").to_numpy()
    if not filled.any():
        raise InputError(f"{table.path} is empty, but should have a row for each edge or node.")
    return cells.iloc[np.flatnonzero(filled.any(axis=1)), np.flatnonzero(filled.any(axis=0))].reset_index(drop=True)


def _explain(table: Table, width: int) -> str | None:
    try:
        for line, cells in _rows(table.body, table.separator):
            if any(cells) and len(cells) != width:
                return (
                    f"{table.path}, line {len(table.skipped) + line} has {len(cells)} cells, but most rows have "
                    f"{width}, separated by {table.separator!r}. Complete or remove it, and put quotation marks "
                    "round any cell that holds the separator."
                )
    except csv.Error:
        return f"{table.path} has a quotation mark that is never closed. Remove it."
    return None
