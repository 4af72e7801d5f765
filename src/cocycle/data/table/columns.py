"""Which columns of a table are numbers, and what they are worth."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, SupportsInt

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray

from cocycle.data.attributes import COMMA_NUMBER, Attributes, key
from cocycle.data.dataset import Dataset
from cocycle.data.schema import CATEGORY, FEATURE, TEXT, Schema
from cocycle.data.table import Table, dates
from cocycle.data.table.grid import as_text
from cocycle.data.table.spellings import composed, lookalikes
from cocycle.data.table.typed import is_list, read_frame
from cocycle.data.target import Target
from cocycle.errors import InputError
from cocycle.options import keyword

MAX_WEIGHT = 1e30
FEW_VALUES = 12  # so many distinct quantities, such as 2 doors and 4 doors, may be categories
SAMPLE_ROWS = 2000
FEWEST_WORDS, FEWEST_DOCUMENTS = 2.5, 50  # free text has so many words on average, and so many distinct values
ERRORS = ("#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#N/A", "#SPILL!", "#CALC!")  # Excel's
UNLABELLED = ("", "na", "n/a", "<na>", "nan", "nat", "null", "?", ".", *map(str.lower, ERRORS))
MISSING = (*UNLABELLED, "none", "-")  # among labels, these two may well be classes
NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
TIME = re.compile(r"(?:.+ )?(?:time(?: ?stamp)?|date(?: ?time)?|ts|at)|t|created|epoch")
_EPOCHS = (1e8, 4e9)  # Unix times from 1973 to 2096
_MEANT_AS_NUMBER = (
    rf"(?:{NUMBER}|[+-]?(?i:inf|infinity)|[(+\-−$€£ ]*\d[\d.,'’ \x{{a0}}\x{{202f}}]*(?:[eE][+-]?\d+)?[%$€£)\- ]*)"
)
_ADVICE = "Write numbers like 1234.5, or pass `categorical=` or `ignore=` with the column's name."
_MARKS = 'Say which is the decimal mark: `decimal=","` or `decimal="."`.'
_SPACE = "[ \xa0\u202f'’]"
_GROUPED = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_QUANTITY = r"(?:(?:EUR|USD|GBP|CHF) ?)?[~<>+\-−$€£]*\d[\d.,]*\s?(?:(?:[^\W\d]|[°%/$€£]){1,8}[23]?\.?)?"


class Numbers(NamedTuple):
    """NaN stands for a missing value. ``fault`` is the first thing that stops the rest being trusted."""

    values: NDArray[np.float64]
    fault: str | None
    has_commas: bool = False  # as its decimal mark


def is_number(text: str) -> bool:
    return re.fullmatch(NUMBER, text.replace(",", ".")) is not None


def read_numbers(
    table: Table, name: str, missing: Sequence[str] = MISSING, decimal: str | None = None
) -> Numbers | None:
    """A column as numbers, or None if it holds categories. The ``decimal`` mark settles values like 1,200."""
    if name in table.numeric:
        values = table.cells[name].to_numpy(np.float64)
        wrong = np.isinf(values)
        return Numbers(values, _about(table, name, wrong.argmax(), "not a finite number") if wrong.any() else None)
    decimal = table.decimal or decimal
    text, fault, has_commas = table.text(name), None, False
    if is_settled := decimal and text.str.fullmatch(rf"{_GROUPED}|[^.,]*").all():
        text = text.str.replace(",.".replace(decimal or "", ""), "", regex=False).str.replace(",", ".")
        has_commas = decimal == ","
    try:
        written = pa.array(text)
        values = pc.if_else(pc.equal(written, ""), None, written).cast(pa.float64()).to_numpy(zero_copy_only=False)
        wrong = np.isinf(values)
    except pa.ArrowInvalid:
        present = ~text.str.lower().isin(missing)
        if (
            2 * text[present].astype(pd.ArrowDtype(pa.string())).str.fullmatch(_MEANT_AS_NUMBER).sum()
            < present.sum() + present.any()
        ):
            return _quantities(table, name, present)
        has_commas |= text.str.fullmatch(r".*,(?:\d\d?|\d{4,})|.*\..*,\d+|-?0,\d+").any()
        text = _ungrouped(text.str.replace("−", "-"))
        if (commas := text.str.contains(",")).any() and not text[present].str.contains(".", regex=False).any():
            if text[commas].str.fullmatch(_GROUPED).all():
                fault = _about(
                    table, name, commas.argmax(), "which may have a decimal comma or a thousands separator", _MARKS
                )
            text = text.str.replace(",", ".")
        values = text.where(text.str.fullmatch(NUMBER), "nan").astype(np.float64).to_numpy()
        wrong = present.to_numpy() & ~np.isfinite(values)
    if wrong.any():
        return Numbers(values, _about(table, name, wrong.argmax(), "not a plain, finite number"))
    return Numbers(values, fault or (None if is_settled else _doubtful_points(table, name)), bool(has_commas))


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
    text = table.text(name)
    if not table.separator or not pc.any(pc.match_substring(pa.array(text, pa.large_string()), ".")).as_py():
        return None
    if not all(re.fullmatch(rf"{_GROUPED}|[^.]*|.*\.", value) for value in text.head(100).tolist()):
        return None
    dotted = text.str.contains(".", regex=False) & ~text.str.endswith(".")
    if not dotted.any() or not text[dotted].str.fullmatch(_GROUPED).all():
        return None
    if not (table.has_decimal_commas or (table.separator == ";" and text.str.fullmatch(r"[+-]?\d+").any())):
        return None
    return _about(table, name, dotted.argmax(), "which may have a decimal point or a thousands separator", _MARKS)


def _quantities(table: Table, name: str, present: pd.Series) -> Numbers | None:
    """A fault for text that measures something, where each value would become a category of its own."""
    text = table.text(name)
    distinct = text[present].unique().tolist()
    found = [
        value
        for value in filter(re.compile(f"{_QUANTITY}|{dates.DATE.pattern}").fullmatch, distinct)
        if not re.search(r"\d(st|nd|rd|th)$", value)
    ]
    rarely_repeat = len(found) > max(2, present.sum() / 2) and all(" " in value for value in found)
    if 2 * len(found) <= len(distinct) or not (len(found) > FEW_VALUES or rarely_repeat):
        return None
    row = (present & ~text.map(is_number)).argmax()
    problem = f"and the column's {len(distinct):,} values look like quantities or dates, not categories"
    return Numbers(np.full(len(text), np.nan), _about(table, name, row, problem))


def _about(table: Table, name: str, row: SupportsInt, problem: str, advice: str = _ADVICE) -> str:
    return f"{table.where(row)}, column {name!r} is {table.text(name).iloc[row][:60]!r}, {problem}. {advice}"


def read_quantity(
    table: Table, name: str, gaps: bool = False, remedy: str = "Write numbers like 1234.5."
) -> NDArray[np.float64]:
    """A column that must hold numbers."""
    numbers = read_numbers(table, name)
    if numbers and numbers.fault:
        raise InputError(numbers.fault.replace(_ADVICE, remedy))
    if numbers is None or (not gaps and np.isnan(numbers.values).any()):
        row = np.isnan(numbers.values).argmax() if numbers else 0
        raise InputError(_about(table, name, row, "but must be a number", remedy))
    return numbers.values


def read_weights(table: Table, name: str) -> torch.Tensor:
    """One for each row, and 1 in the gaps."""
    remedy = f"Pass {keyword('keep', name)} to read the column as a feature, or {keyword('ignore', name)}."
    values = read_quantity(table, name, gaps=True, remedy=f"Write weights like 1234.5. {remedy}")
    if (wrong := (values < 0) | (values > MAX_WEIGHT)).any():
        raise InputError(_about(table, name, wrong.argmax(), "but weights are numbers from 0 to 1e30", remedy))
    return torch.tensor(np.nan_to_num(values, nan=1), dtype=torch.float32)


def _is_categorical(table: Table, name: str) -> bool:
    """Whether the source says so itself, as a pandas ``category`` does."""
    return isinstance(table.type_of(name), pa.DictionaryType)


def read_columns(frame: pd.DataFrame, request: Schema, where: object) -> Attributes:
    """As `read_attributes`, for values that are typed or not."""
    if not frame.shape[1]:
        return Attributes()
    return read_attributes(read_frame(frame.reset_index(drop=True), Path(str(where)), "columns"), request)


def read_attributes(table: Table, request: Schema) -> Attributes:
    """Each column is of the kind that the request gives it, or else of the one that its values show."""
    kinds = {name: _given_kind(table, name, request) for name in table.cells}
    typed = [name for name in table.numeric if kinds[name] not in (CATEGORY, TEXT)]
    block = table.cells[typed].to_numpy() if typed else np.empty((len(table.cells), 0))
    unsound = [typed[i] for i in np.flatnonzero(np.isinf(block).any(axis=0))] if block.dtype.kind == "f" else []
    plain = set(typed) - {*unsound, *(name for name in typed if TIME.fullmatch(key(name)))}
    read = {name: _read_column(table, name, kind, request) for name, kind in kinds.items() if name not in plain}
    numbers = {name: values for name, (_, values) in read.items() if isinstance(values, Numbers)}
    frame = pd.DataFrame(block, columns=pd.Index(typed, dtype=object), copy=False) if typed else pd.DataFrame()
    if numbers:
        converted = pd.DataFrame({name: column.values for name, column in numbers.items()})
        frame = pd.concat([frame[[name for name in typed if name in plain]], converted], axis=1)
        frame = frame[[name for name in kinds if name in frame]]
    commas = any(column.has_commas for column in numbers.values())
    return Attributes(
        frame,
        pd.DataFrame({name: values for name, (_, values) in read.items() if name not in numbers}),
        {name: column.fault for name, column in numbers.items() if column.fault},
        {name: kind for name, (kind, _) in read.items() if kind in dates.KINDS},
        tuple(name for name, (kind, _) in read.items() if kind == TEXT),
        commas=tuple(numbers) if commas else (),
    )


def with_saved_kinds(data: Dataset, request: Schema) -> Dataset:
    """For data that is no table, or was read before: text becomes what a model knows it as."""
    changed = {}
    for rank, some in data.columns.items():
        kinds, saved = some.kinds, request.at(rank)
        if names := [name for name in some.text if saved.kind_of(name) not in (None, FEATURE, kinds[name])]:
            changed[rank] = some.without(names).beside(read_columns(some.text[names], saved, data.name))
        if dated := [name for name in some.dates if saved.kind_of(name) == CATEGORY]:
            raise InputError(f"The model reads {dated[0]!r} as categories. Load the data with schema=model.schema.")
    return data.with_columns(changed) if changed else data


def _given_kind(table: Table, name: str, request: Schema) -> str | None:
    if request.keeps_as_written(name):
        return CATEGORY
    saved = request.kind_of(name) if request.columns else None
    return saved or (CATEGORY if _is_categorical(table, name) else None)


def _read_column(table: Table, name: str, kind: str | None, request: Schema) -> tuple[str, Numbers | pd.Series]:
    if kind not in (CATEGORY, TEXT, FEATURE) and pd.api.types.is_datetime64_any_dtype(table.cells[name]):
        return dates.ISO, Numbers(dates.seconds(table.cells[name]), None)
    decimal = "," if kind == COMMA_NUMBER else None
    is_plain = kind not in (CATEGORY, TEXT) and (
        _starts_with_fractions(table.text(name)) or _are_counts(table.text(name))
    )
    if is_plain and (numbers := read_numbers(table, name, decimal=decimal)):
        return _unix_times(name, numbers, kind)
    text = table.text(name).reset_index(drop=True)
    sample = text.iloc[:: len(text) // SAMPLE_ROWS + 1]
    sample = sample[~sample.str.lower().isin(MISSING)]
    if kind in (None, *dates.KINDS) and 2 * sample.str.fullmatch(dates.DATE.pattern).sum() > len(sample):
        return _dates(table, name, kind, request)
    is_code = kind in (None, FEATURE) and sample.str.isdigit().all() and text.str.match(r"0\d").any()  # like 01234
    if kind not in (CATEGORY, TEXT) and not is_code and (numbers := read_numbers(table, name, decimal=decimal)):
        return _unix_times(name, numbers, kind)
    if kind in (None, FEATURE):
        is_varied = sample.nunique() > min(len(sample) / 2, FEWEST_DOCUMENTS)
        kind = TEXT if kind is None and is_varied and sample.str.count(r"\S+").mean() >= FEWEST_WORDS else CATEGORY
    if kind in (CATEGORY, TEXT):
        return kind, composed(text if request.keeps_as_written(name) else text.mask(text.isin(ERRORS), ""))
    problem = f"but the model reads that column as a {kind}"
    fault = _about(table, name, (~text.str.lower().isin(MISSING)).argmax(), problem, "Correct it, or leave it empty.")
    return kind, Numbers(np.full(len(text), np.nan), fault)


def _starts_with_fractions(text: pd.Series) -> bool:
    """Then it holds no dates or codes, and needs no slower test."""
    top = [cell for cell in text.array[:20].tolist() if cell]
    return all(re.fullmatch(NUMBER, cell) for cell in top) and any("." in cell for cell in top)


def _are_counts(text: pd.Series) -> bool:
    return pc.all(pc.match_substring_regex(pa.array(text), r"^(?:0|[1-9]\d*|)$")).as_py()


def _dates(table: Table, name: str, saved: str | None, request: Schema) -> tuple[str, Numbers]:
    text, orders = table.text(name), {dates.DAY_FIRST: True, dates.MONTH_FIRST: False}
    seconds, kind = dates.read_dates(text, orders.get(saved or "") if request.day_first is None else request.day_first)
    wrong, fault = np.isnan(seconds) & ~text.str.lower().isin(MISSING).to_numpy(), None
    if kind is None:
        advice = "Pass `day_first=True` or `day_first=False`."
        fault = _about(table, name, wrong.argmax(), "and the day or the month may be first", advice)
    elif wrong.any():
        advice = (
            "Write it like 2024-01-31 or leave it empty; or pass `categorical=` or `ignore=` with the column's name."
        )
        fault = _about(table, name, wrong.argmax(), f"which is no {kind}, as the others are", advice)
    return kind or dates.ISO, Numbers(seconds, fault)


def _unix_times(name: str, numbers: Numbers, kind: str | None) -> tuple[str, Numbers]:
    """Numbers in a column like "timestamp" are dates, if they can be seconds, or fractions of them, since 1970."""
    if kind in dates.KINDS or (kind is None and TIME.fullmatch(key(name))):
        known = numbers.values[~np.isnan(numbers.values)]
        for unit in (1, 1e3, 1e6, 1e9):
            if (len(known) or kind) and ((known >= _EPOCHS[0] * unit) & (known <= _EPOCHS[1] * unit)).all():
                return dates.ISO, numbers._replace(values=numbers.values / unit)
    return "number", numbers


def read_target(table: Table, name: str, request: Schema) -> Target:
    """In a categorical column, every value is a class as it is written, and only an empty cell is unlabelled.

    Text that lists labels stays as it is written too, and `load` splits it.
    """
    if name in table.numeric and not (request.multilabel or request.keeps_as_written(name)):
        values = read_quantity(table, name, gaps=True, remedy="Write NaN where the label is not known.")
        rows, distinct = pd.factorize(table.cells[name])
        return Target(name, 0, pd.Series(as_text(pa.array(distinct)).array.take(rows, allow_fill=True)), values)
    text = composed(table.text(name).reset_index(drop=True))
    if is_list(table.type_of(name)):
        lists = [json.loads(cell or "null") for cell in text]
        return Target.of_lists(lists, name, 0) if request.multilabel else Target.of(lists, name, 0)
    if request.multilabel or request.keeps_as_written(name) or _is_categorical(table, name):
        return Target(name, 0, text.where(text != ""), None)
    numbers = read_numbers(table, name, (*UNLABELLED, *map(str.lower, request.unlabelled)))
    if numbers and numbers.fault:
        raise InputError(f"{numbers.fault} If that value means that the label is not known, pass `unlabelled=`.")
    unknown = np.isnan(numbers.values) if numbers else text.str.lower().isin(UNLABELLED) & ~text.isin(["Na", "Nat"])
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
