"""The one form that tables of every format take."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any, SupportsInt

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cocycle.data.attributes import key
from cocycle.data.table.strings import TEXT, holds
from cocycle.errors import InputError, TooLarge

MAX_ROWS = 50_000_000
MAX_COLUMNS = 2**14
MAX_CELLS = 2**28
TITLE_ROWS = 10
SAMPLE_ROWS = 20_000
_COUNTER = re.compile(r"|unnamed: \d+(?:\.\d+)?|index|idx|level 0|row(?: ?(?:no|number|names?))?|#|\.\.\.1|no\.?")


@dataclass(frozen=True, eq=False)
class Table:
    """Cells without empty rows, as text unless they came as numbers or dates. The index has each row's number.

    Attributes
    ----------
    path
        The file, or what stands for it in messages.
    whole
        The cells as they were read, before any was left out.
    separator
        That of a text file, and otherwise empty.
    types
        None until the header is found among the rows. A source with names of its own, such as a DataFrame, has no
        header among them, and gives the type of each column that was converted.
    comment
        The words of a comment just above the table, if there is one for each column.
    titles
        The lines that were skipped above it.
    decimal
        The decimal mark, if the user has given it.
    """

    path: Path
    cells: pd.DataFrame
    whole: pd.DataFrame
    separator: str = ""
    types: dict[str, pa.DataType] | None = None
    comment: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    titles: tuple[str, ...] = ()
    decimal: str | None = None

    @classmethod
    def of(cls, path: Path, columns: Sequence[Any], numbers: pd.Index, **details: Any) -> Table:
        """From Arrow columns of text, and the number of each row."""
        filled, rows = [], None
        for column in columns:
            if pc.any(present := pc.not_equal(column, "")).as_py():
                filled.append(column)
                rows = present if rows is None else pc.or_(rows, present)
        if not filled:
            raise InputError(f"{path} is empty, but should have a row for each edge or node.")
        grid = pa.table(filled, list(map(str, range(len(filled)))))
        if not pc.all(rows).as_py():
            grid, numbers = grid.filter(rows), numbers[np.asarray(rows)]
        cells = grid.to_pandas().set_axis(numbers)
        return cls(path, cells, cells, **details)

    @cached_property
    def numeric(self) -> list[str]:
        """The columns that came as numbers."""
        return [name for name, kind in zip(self.cells.columns, self.cells.dtypes, strict=True) if kind.kind in "iuf"]

    def text(self, name: str) -> pd.Series:
        column = self.cells[name]
        return column if column.dtype == "str" else as_text(pa.array(column)).set_axis(column.index).rename(name)

    def sample(self, name: str) -> pd.Series:
        """The text of some rows from all over a column."""
        return self.only(name).take(slice(None, None, len(self.cells) // SAMPLE_ROWS + 1)).text(name)

    def first_rows(self) -> str:
        top = self.take(slice(2))
        rows = zip(*(top.text(name).str[:20] for name in top.cells.columns[:8]), strict=True)
        return f"Its first rows are {' and '.join(repr(','.join(row)) for row in rows)}."

    @property
    def first_row(self) -> list[str]:
        return self.top[0]

    @property
    def top(self) -> list[list[str]]:
        """The rows that may be the header."""
        return self.cells.head(TITLE_ROWS).to_numpy().tolist() if self.types is None else [self.cells.columns.tolist()]

    def find_header(self, fits: Callable[[list[str]], object]) -> int | None:
        """The first row near the top whose cells, as keys, fit."""
        return next((row for row, names in enumerate(self.top) if fits(list(map(key, names)))), None)

    def with_header(self, row: int = 0) -> Table:
        """Name the columns after a row, and keep the rows below it."""
        names = self.top[row]
        if self.types is None and len(names) > 1 and max(map(len, names)) > 1 and (again := self.copies(row)).any():
            raise InputError(f"{self.where(row + 1 + again.argmax())} repeats the header. Remove it.")
        names = [name or (f"Unnamed: {i}" if i else "") for i, name in enumerate(names)]
        if repeated := [name for name, count in Counter(map(key, names)).items() if count > 1]:
            raise InputError(f"{self.heading(row)} names the column {repeated[0]!r} twice. Give each its own name.")
        if self.types is not None:
            return self.named(names)
        table = self.noting(title_note(self.path, ", ".join(self.first_row))) if row else self
        return table.take(slice(row + 1, None)).named(names)

    def named(self, names: Sequence[str]) -> Table:
        return replace(self, cells=self.cells.set_axis(pd.Index(names, dtype=object), axis=1))

    def take(self, rows: slice | NDArray[Any]) -> Table:
        return replace(self, cells=self.cells.iloc[rows])

    def on(self, rows: NDArray[Any]) -> Table:
        """A row for each item, given its row here, or −1 for one of gaps."""
        if np.array_equal(rows, np.arange(len(self.cells))):
            return self
        cells = self.cells.reset_index(drop=True).reindex(rows).set_axis(self.cells.index[np.maximum(rows, 0)])
        return replace(self, cells=cells.fillna(dict.fromkeys(cells.select_dtypes("str"), "")))

    def without(self, *names: str) -> Table:
        return replace(self, cells=self.cells.drop(columns=list(names))) if names else self

    def only(self, *names: str) -> Table:
        return self if list(names) == self.cells.columns.tolist() else replace(self, cells=self.cells[list(names)])

    def noting(self, *notes: str) -> Table:
        return replace(self, notes=(*self.notes, *notes))

    def column_like(self, pattern: re.Pattern[str]) -> str | None:
        return next((name for name in self.cells if pattern.fullmatch(key(name))), None)

    def type_of(self, name: str) -> pa.DataType:
        return (self.types or {}).get(name, pa.string())

    def holds_integers(self, name: str) -> bool:
        """Whether the source had them as such, and they fit NumPy's."""
        kind = self.cells[name].dtype
        return kind.kind in "iu" and kind != np.uint64

    def copies(self, row: int) -> NDArray[np.bool_]:
        """Which of the rows below one repeat it, perhaps after the byte-order mark of a second file."""
        first, *rest = self.cells.iloc[row].tolist()
        below = self.cells.iloc[row + 1 :]
        if not holds(below.iloc[:, 0], [first, "\ufeff" + first]):
            return np.zeros(len(below), bool)
        same = below.iloc[:, 0].isin([first, "\ufeff" + first]).to_numpy(copy=True)
        same[same] = (below[same].iloc[:, 1:].to_numpy() == np.array(rest, object)).all(axis=1)
        return same

    def counters(self) -> list[str]:
        """The leading columns whose names and values suggest that they only number the rows; never all."""

        def counts(name: str) -> bool:
            return bool(_COUNTER.fullmatch(key(name))) and _are_distinct_numbers(self.cells[name])

        return list(takewhile(counts, self.cells.columns[:-1]))

    @cached_property
    def has_decimal_commas(self) -> bool:
        """Whether any cell, even in a column that was left out, is like 0,5."""
        with_commas = (column for _, column in self.whole.items() if column.str.contains(",", regex=False).any())
        return any(column.str.fullmatch(r"[+-]?[\d.]+,\d+").any() for column in with_commas)

    def where(self, row: SupportsInt) -> str:
        number = self.cells.index[int(row)]
        if self.separator:
            return f"{self.path}, line {number}"
        return f"{self.path}, row {number}{'' if self.types is None else ' (from 0)'}"

    def heading(self, row: int) -> str:
        return self.where(row) if self.types is None else f"The header of {self.path}"


def as_text(column: pa.Array) -> pd.Series:
    """Text that loses nothing, and is empty in the gaps."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_boolean(column.type):
        column = pc.if_else(column, "True", "False")
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float64())
        column = pc.if_else(pc.is_nan(column), None, column)
        if pc.all(pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))).as_py():
            column = column.cast(pa.int64())  # ids that once had a gap
    try:
        return pd.Series(pd.array(column.cast(TEXT).fill_null(""), dtype=str))
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return pd.Series(["" if value is None else str(value) for value in column.to_pylist()], dtype=str)


def _are_distinct_numbers(column: pd.Series) -> bool:
    """Ascending ones need no hashing."""
    try:
        numbers = np.asarray(pa.array(column).cast(pa.uint64()))
    except pa.ArrowException:
        return False
    return bool((numbers[1:] > numbers[:-1]).all() or column.is_unique)


def title_note(path: Path, title: str) -> str:
    return f"Skipped what stands above the table in {path.name}: {title[:60]!r}."


def require_size(path: Path, rows: int, columns: int) -> None:
    sizes = {"rows": (rows, MAX_ROWS), "columns": (columns, MAX_COLUMNS), "cells": (rows * columns, MAX_CELLS)}
    for what, (count, limit) in sizes.items():
        if count > limit:
            remedy = "Give wide features as triples, with `features=`" if what == "columns" else "Keep fewer rows"
            raise TooLarge(
                f"{path} has {count:,} {what}, and a table's limit is {limit:,}. {remedy}, or build the complex from "
                "arrays in Python."
            )
