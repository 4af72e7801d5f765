"""Which columns of a table are numbers, and what they are worth."""

from collections.abc import Iterable
from typing import NamedTuple, SupportsInt

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from cocycle.data.attributes import Attributes, key
from cocycle.data.dataset import Target
from cocycle.data.table import Table
from cocycle.errors import InputError

MAX_WEIGHT = 1e30
MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "."]
NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_MEANT_AS_NUMBER = (
    rf"{NUMBER}|[+-]?(?i:inf|infinity)|[(+\-−$€£ ]*\d[\d.,'’ \x{{a0}}\x{{202f}}]*(?:[eE][+-]?\d+)?[%$€£)\- ]*"
)
_GROUPED = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"


class Numbers(NamedTuple):
    """NaN stands for a missing value. ``fault`` is the first thing that stops the rest being trusted."""

    values: NDArray[np.float64]
    fault: str | None


def read_numbers(table: Table, name: str) -> Numbers | None:
    """A column as numbers, or None if it is mostly text."""
    text, fault = table.cells[name], None
    try:
        values = pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)
        wrong = np.isinf(values)
    except pa.ArrowInvalid:
        present = ~text.str.lower().isin(MISSING)
        if 2 * text[present].astype(pd.ArrowDtype(pa.string())).str.fullmatch(_MEANT_AS_NUMBER).sum() <= present.sum():
            return None
        text = text.str.replace("−", "-")
        if (commas := text.str.contains(",")).any() and not text[present].str.contains(".", regex=False).any():
            if text[commas].str.fullmatch(_GROUPED).all():
                fault = _about(table, name, commas.argmax(), "which may have a decimal comma or a thousands separator")
            text = text.str.replace(",", ".")
        values = text.where(text.str.fullmatch(NUMBER), "nan").astype(np.float64).to_numpy()
        wrong = present.to_numpy() & ~np.isfinite(values)
    else:
        dotted = text[text.str.contains(".", regex=False)] if table.separator == ";" else text[:0]
        if len(dotted) and len(dotted) < len(text) and dotted.str.fullmatch(_GROUPED).all():
            row = text.index.get_loc(dotted.index[0])
            fault = _about(table, name, row, "which may have a decimal point or a thousands separator")
    return Numbers(values, _about(table, name, wrong.argmax(), "not a plain, finite number") if wrong.any() else fault)


def _about(table: Table, name: str, row: SupportsInt, problem: str) -> str:
    return (
        f"{table.where(row)}, column {name!r} is {table.cells[name].iloc[row]!r}, {problem}. Write numbers "
        f"like 1234.5, or pass --categorical or --ignore with the column's name."
    )


def read_complete_numbers(table: Table, name: str) -> Numbers | None:
    """As `read_numbers`, but a gap is a fault."""
    numbers = read_numbers(table, name)
    if numbers is None or numbers.fault or not (gaps := np.isnan(numbers.values)).any():
        return numbers
    return numbers._replace(fault=_about(table, name, gaps.argmax(), "but a number is needed in every row"))


def read_attributes(table: Table, categorical: Iterable[str] = ()) -> Attributes:
    as_text = set(map(key, categorical))
    read = {name: read_complete_numbers(table, name) for name in table.cells if key(name) not in as_text}
    return Attributes(
        pd.DataFrame({name: numbers.values for name, numbers in read.items() if numbers}),
        table.cells.reset_index(drop=True),
        {name: numbers.fault for name, numbers in read.items() if numbers and numbers.fault},
    )


def read_target(table: Table, name: str, categorical: bool) -> Target:
    text = table.cells[name].reset_index(drop=True)
    numbers = None if categorical else read_numbers(table, name)
    if numbers is None:
        return Target(name, 0, text.where(text != ""), None)
    if numbers.fault:
        raise InputError(numbers.fault)
    return Target(name, 0, text.groupby(numbers.values).transform("first"), numbers.values)  # 1 and 1.0 are one class


def find_column(name: str, columns: Iterable[str], where: object) -> str:
    named = {key(column): column for column in columns}
    if key(name) not in named:
        shown = ", ".join(map(repr, list(named.values())[:20])) + (", ..." if len(named) > 20 else "")
        raise InputError(f"{where} has no column {name!r}; its columns are: {shown or 'none'}.")
    return named[key(name)]
