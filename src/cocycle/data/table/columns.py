"""Which columns of a table are numbers, and what they are worth."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, SupportsInt

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cocycle.data.attributes import Attributes, key
from cocycle.data.request import Request
from cocycle.data.table import Table
from cocycle.data.table.spellings import composed, lookalikes
from cocycle.data.table.typed import is_list
from cocycle.data.target import Target
from cocycle.errors import InputError
from cocycle.options import keyword

MAX_WEIGHT = 1e30
FEW_VALUES = 12  # so many distinct quantities, such as 2 doors and 4 doors, may be categories
MANY_FRACTIONS = 1000
UNLABELLED = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", ".")
MISSING = (*UNLABELLED, "none", "-")  # among labels, these two may well be classes
NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_MEANT_AS_NUMBER = (
    rf"(?:{NUMBER}|[+-]?(?i:inf|infinity)|[(+\-−$€£ ]*\d[\d.,'’ \x{{a0}}\x{{202f}}]*(?:[eE][+-]?\d+)?[%$€£)\- ]*)"
)
_ADVICE = "Write numbers like 1234.5, or pass `categorical=` or `ignore=` with the column's name."
_SPACE = "[ \xa0\u202f'’]"
_GROUPED = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_DATE = r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)(?:[T ]\d.*)?"
_AMOUNT = r"[~<>+\-−$€£]*\d[\d.,]*"
_QUANTITY = rf"{_DATE}|\d\d?:\d\d.*|(?:(?:EUR|USD|GBP|CHF) ?)?{_AMOUNT}\s?(?:(?:[^\W\d]|[°%/$€£]){{1,8}}[23]?\.?)?"


class Numbers(NamedTuple):
    """NaN stands for a missing value. ``fault`` is the first thing that stops the rest being trusted."""

    values: NDArray[np.float64]
    fault: str | None


def is_number(text: str) -> bool:
    return re.fullmatch(NUMBER, text.replace(",", ".")) is not None


def read_numbers(table: Table, name: str, missing: Sequence[str] = MISSING) -> Numbers | None:
    """A column as numbers, or None if it holds categories."""
    text, fault = table.cells[name], None
    try:
        values = pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)
        wrong = np.isinf(values)
    except pa.ArrowInvalid:
        present = ~text.str.lower().isin(missing)
        if 2 * text[present].astype(pd.ArrowDtype(pa.string())).str.fullmatch(_MEANT_AS_NUMBER).sum() <= present.sum():
            return _quantities(table, name, present)
        text = _ungrouped(text.str.replace("−", "-"))
        if (commas := text.str.contains(",")).any() and not text[present].str.contains(".", regex=False).any():
            if text[commas].str.fullmatch(_GROUPED).all():
                fault = _about(table, name, commas.argmax(), "which may have a decimal comma or a thousands separator")
            text = text.str.replace(",", ".")
        values = text.where(text.str.fullmatch(NUMBER), "nan").astype(np.float64).to_numpy()
        wrong = present.to_numpy() & ~np.isfinite(values)
    if wrong.any():
        return Numbers(values, _about(table, name, wrong.argmax(), "not a plain, finite number"))
    return Numbers(values, fault or _doubtful_points(table, name))


def _ungrouped(text: pd.Series) -> pd.Series:
    """Without thousands separators, if a value such as 1 200, 1,200.25 or 1.200,5 shows which mark they are."""
    if (spaced := text.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(?:{_SPACE}\d{{3}})+(?:[.,]\d+)?")).any():
        return text.mask(spaced, text.str.replace(_SPACE, "", regex=True))
    for group, point in (",.", ".,"):
        lead, three, fraction = r"[+-]?[1-9]\d{0,2}", rf"(?:[{group}]\d{{3}})", rf"(?:[{point}]\d+)"
        if text.str.fullmatch(f"{lead}(?:{three}+{fraction}|{three}{{2,}})").any():
            fits = text.str.fullmatch(rf"(?:{lead}{three}+|[+-]?\d+){fraction}?")
            plain = text.str.replace(group, "", regex=False).str.replace(point, ".", regex=False)
            return plain.where(fits, text.mask(text.str.contains(group, regex=False), "unreadable"))
    return text


def _doubtful_points(table: Table, name: str) -> str | None:
    """The fault of a column whose every point is like that of 1.200, in a file that may group thousands so."""
    text = table.cells[name]
    if not table.separator or not pc.any(pc.match_substring(pa.array(text, pa.large_string()), ".")).as_py():
        return None
    if not all(re.fullmatch(rf"{_GROUPED}|[^.]*|.*\.", value) for value in text.head(100).tolist()):
        return None
    dotted = text.str.contains(".", regex=False) & ~text.str.endswith(".")
    if not dotted.any() or not text[dotted].str.fullmatch(_GROUPED).all():
        return None
    if not (table.has_decimal_commas or (table.separator == ";" and text.str.fullmatch(r"[+-]?\d+").any())):
        return None
    return _about(table, name, dotted.argmax(), "which may have a decimal point or a thousands separator")


def _quantities(table: Table, name: str, present: pd.Series) -> Numbers | None:
    """A fault for text that measures something, where each value would become a category of its own."""
    text = table.cells[name]
    distinct = text[present].unique().tolist()
    found = [
        value
        for value in filter(re.compile(_QUANTITY).fullmatch, distinct)
        if not re.search(r"\d(st|nd|rd|th)$", value)
    ]
    rarely_repeat = len(found) > max(2, present.sum() / 2) and all(re.match(rf"{_DATE}|.*\s", value) for value in found)
    if 2 * len(found) <= len(distinct) or not (len(found) > FEW_VALUES or rarely_repeat):
        return None
    row = (present & ~text.map(is_number)).argmax()
    problem = f"and the column's {len(distinct):,} values look like quantities or dates, not categories"
    return Numbers(np.full(len(text), np.nan), _about(table, name, row, problem))


def _about(table: Table, name: str, row: SupportsInt, problem: str) -> str:
    return f"{table.where(row)}, column {name!r} is {table.cells[name].iloc[row][:60]!r}, {problem}. {_ADVICE}"


def read_complete_numbers(table: Table, name: str, advice: str = _ADVICE) -> Numbers | None:
    """As `read_numbers`, but a gap is a fault. ``advice`` ends its message."""
    if (numbers := read_numbers(table, name)) is None:
        return None
    fault = numbers.fault
    if not fault and (gaps := np.isnan(numbers.values)).any():
        fault = _about(table, name, gaps.argmax(), "but a number is needed in every row")
    return Numbers(numbers.values, fault and fault.removesuffix(_ADVICE) + advice)


def _is_categorical(table: Table, name: str) -> bool:
    """Whether the source says so itself, as a pandas ``category`` does."""
    return bool(pa.types.is_dictionary(table.type_of(name)))


def _are_measurements(values: NDArray[np.float64]) -> bool:
    """Whether there are too many fractions for anyone to take them as categories, so that their text can go."""
    top = values[: 10 * MANY_FRACTIONS]
    return len(top) > MANY_FRACTIONS and len(np.unique(top[np.floor(top) < top])) > MANY_FRACTIONS


def read_attributes(table: Table, categorical: Iterable[str] = ()) -> Attributes:
    as_text = {*map(key, categorical), *(key(name) for name in table.cells if _is_categorical(table, name))}
    read = {name: read_complete_numbers(table, name) for name in table.cells if key(name) not in as_text}
    measured = [name for name, numbers in read.items() if numbers and _are_measurements(numbers.values)]
    text = table.cells.drop(columns=measured).reset_index(drop=True)
    return Attributes(
        pd.DataFrame({name: numbers.values for name, numbers in read.items() if numbers}),
        text.assign(**{name: composed(text[name]) for name in text if not read.get(name)}),
        {name: numbers.fault for name, numbers in read.items() if numbers and numbers.fault},
    )


def read_target(table: Table, name: str, request: Request) -> Target:
    """In a categorical column, every value is a class as it is written, and only an empty cell is unlabelled.

    Text that lists labels stays as it is written too, and `load` splits it.
    """
    text = composed(table.cells[name].reset_index(drop=True))
    if is_list(table.type_of(name)):
        lists = [json.loads(cell or "null") for cell in text]
        return Target.of_lists(lists, name, 0) if request.multilabel else Target.of(lists, name, 0)
    if request.multilabel or request.keeps_as_written(name) or _is_categorical(table, name):
        return Target(name, 0, text.where(text != ""), None)
    numbers = read_numbers(table, name, UNLABELLED)
    if numbers and numbers.fault:
        raise InputError(numbers.fault)
    unknown = np.isnan(numbers.values) if numbers else text.str.lower().isin(UNLABELLED) & (text != "Na")  # sodium
    same = numbers.values if numbers else text.str.lower().mask(unknown)  # 1 is 1.0, and Cat is cat
    labels, notes = text.groupby(same).transform("first"), []
    if len(marks := text[unknown & (text != "")]):
        notes.append(f"Read as unlabelled: {len(marks):,} with {name!r} = {', '.join(marks.unique()[:5])}.")
    if not numbers and (merged := ~unknown & (labels != text)).any():
        row = merged.argmax()
        notes.append(f"Labels that differ only in case are one class, like {labels[row]!r} and {text[row]!r}.")
    advised = tuple(f"{note} Pass {keyword('categorical', name)} to keep them as written." for note in notes)
    if not numbers and (pair := lookalikes(labels.dropna().drop_duplicates())):
        advised += (f"The labels {pair} are different classes.",)
    return Target(name, 0, labels, numbers.values if numbers else None, notes=advised)


def find_column(name: str, columns: Iterable[str], where: object) -> str:
    named = {key(column): column for column in columns}
    if key(name) not in named:
        shown = ", ".join(map(repr, list(named.values())[:20])) + (", ..." if len(named) > 20 else "")
        raise InputError(f"{where} has no column {name!r}; its columns are: {shown or 'none'}.")
    return named[key(name)]
