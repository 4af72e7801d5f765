"""The user's own splits: columns of train, val and test, or a column of true and false for each part."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from cocycle.data.attributes import Attributes, key
from cocycle.data.dataset import Dataset, Split
from cocycle.data.request import Request
from cocycle.data.target import PAIRS
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.options import keyword
from cocycle.topology import Domain

NONE, UNKNOWN = -1, -2
_PARTS = (
    "train(?:ing)?|learning|trn|tr",
    "val(?:id(?:at(?:ion|e|ing))?)?|dev(?:elopment)?|va",
    "test(?:ing)?|tst|te|h(?:old|eld) ?out|eval(?:uat(?:ion|e))?",
)
_PART = re.compile(
    rf"(?:(?:is|in|for|mask) ?)?(?:({_PARTS[0]})|({_PARTS[1]})|({_PARTS[2]}))(?: ?(?:set|data|mask|split|flag|node))?"
)
_UNUSED = re.compile(r"|n/?a|<na>|nan|null|none|unused|unlabell?ed|ignored?|excluded?|predict|other|[-?.]")
_SPLIT = re.compile(r"(?:(?:data|train (?:val(?:id)? )?test) ?)?splits?(?: ?(?:\d+|name|type))?")
_MAYBE_SPLIT = re.compile(r"(?:sub|data ?)?set|partition|(?:cv |k)?fold(?: id)?|usage|train(?: val| or)? test")
_HELD_OUT = r"(?i)test(?:ing)?|h(?:old|eld)[-_ ]?out|validation"
_OTHER_WORDS = ("train", "training", "tr", "te", "va", "val", "valid", "dev", "development", "test", "testing", "eval")
_TRUE, _FALSE = ["true", "yes", "y", "t", "x", "1"], ["false", "no", "n", "f", "0", ""]


def with_own_splits(data: Dataset, request: Request) -> Dataset:
    """Take the columns that hold splits out of the features. Without a target, only those of edges are used."""
    found, of_rows = list[str](), data.target is not None and data.target.rank == PAIRS
    for rank, some in data.columns.items():
        if names := split_columns(some, request, rank):
            data, found = data.with_columns({rank: some.without(names)}), found + names
            if rank != (1 if of_rows else PAIRS):  # those two have the same columns
                data = read_splits(data, some.as_categories(names).text[names], rank, request)
    chosen = request.split_column
    if chosen and data.target and not (request.saved or data.splits) and key(chosen) not in map(key, found):
        raise InputError(f"{data.name} and its tables have no column {chosen!r}, for `split_column=`.")
    return data


def split_columns(columns: Attributes, request: Request, rank: int | None) -> list[str]:
    """Those that are called so, masks, and those that mostly hold the names of two or more parts."""

    def holds_parts(column: pd.Series) -> bool:
        if (_parts(column[column != ""].head(20)) == UNKNOWN).all():
            return False
        unknown, none, train, validation, test = np.bincount(_parts(column) - UNKNOWN, minlength=5)
        if not column.str.len().max() > 2 and unknown:  # TR and VA are places too
            return False
        return bool(
            (train or (none and test and not unknown)) and validation + test and train + validation + test > unknown
        )

    free = [name for name in columns.names if not request.settles(name, rank) or _is_chosen(name, request)]
    called = [
        name for name in free if _is_named(name, request) or _part(name) >= 0 or _MAYBE_SPLIT.fullmatch(key(name))
    ]
    if not called and not columns.categorical:
        return []
    text = columns.only([*called, *columns.categorical]).as_categories(called).text
    masks = [name for name in called if _is_mask(text[name])]
    found = [
        name for name in free if name in text and (name in masks or _is_named(name, request) or holds_parts(text[name]))
    ]
    doubtful = [name for name in called if name not in found and _MAYBE_SPLIT.fullmatch(key(name))]
    doubtful += [name for name in free if name in text and name not in found and _has_held_out_value(text[name])]
    doubtful = [name for name in doubtful if 1 < text[name].nunique() <= 10 and not found]
    if len(masks) == 1 and key(masks[0]) in _OTHER_WORDS and not _is_chosen(masks[0], request):
        doubtful, found = masks, [name for name in found if name not in masks]  # a train may be a vehicle
    if doubtful and request.targets and not request.saved:
        name = doubtful[0]
        remedy = keyword("split_column", name)
        if name not in masks:
            remedy = f"{keyword('ignore', name)}, or write train, val and test in it"
        raise InputError(
            f"The column {name!r}, with the values {', '.join(text[name].unique()[:5])}, may say which items to hold "
            f"out. If so, pass {remedy}. If it is a feature, pass {keyword('keep', name)}."
        )
    return found


def read_splits(data: Dataset, marks: pd.DataFrame, rank: int | None, request: Request) -> Dataset:
    """``marks`` are columns from `split_columns`, with a row for each item of the rank."""
    shown = ", ".join(map(repr, marks.columns[:10]))
    chosen = [name for name in marks if _is_chosen(name, request)]
    of_links = data.target is None and rank == 1 and data.complex.domain is Domain.GRAPH
    of_links = of_links and all(_is_readable(marks[name]) for name in chosen or marks)
    usable = data.target is not None or of_links
    if not usable or (request.split_column and not chosen):
        why = "`split_column=` names another" if usable else "splits go with a `target=`"
        return replace(data, notes=(*data.notes, f"Left out the split in {shown}: {why}."))
    if chosen and not _is_mask(marks[chosen[0]]):
        marks, shown = marks[chosen], repr(chosen[0])
    masks = [name for name in marks if _is_mask(marks[name])]
    columns = [_named_parts(data, marks[name], rank) for name in marks if name not in masks]
    columns += [_masked_parts(data, marks[masks], rank)] if masks else []
    columns = columns if of_links else [_on_items(data, parts, rank, shown) for parts in columns]
    splits, note = tuple(map(_split, columns)), f"The data's own split is in {shown}."
    if not (columns[0] == 2).any() and len(splits[0].test):
        note += " With no test part, its validation part tests."
    roles = {**data.roles, "edge split" if of_links else "split": ", ".join(marks)}
    return replace(data, splits=splits, notes=(*data.notes, note), roles=roles)


def _has_held_out_value(column: pd.Series) -> bool:
    values = pd.Series(column.unique())
    return len(values) <= 3 and bool(values.str.fullmatch(_HELD_OUT).any())


def _is_chosen(name: str, request: Request) -> bool:
    return request.split_column is not None and key(name) == key(request.split_column)


def _is_named(name: str, request: Request) -> bool:
    return _is_chosen(name, request) or bool(_SPLIT.fullmatch(key(name)))


def _is_mask(column: pd.Series) -> bool:
    return _part(column.name) >= 0 and bool(column.str.lower().isin(_TRUE + _FALSE).all())


def _is_readable(column: pd.Series) -> bool:
    return _is_mask(column) or bool((_parts(column) != UNKNOWN).all())


def _part(word: object) -> int:
    """0 to train, 1 to validate, 2 to test."""
    match = _PART.fullmatch(text := key(word)) or _PART.fullmatch(text.replace("-", " "))
    return (match.lastindex or 0) - 1 if match else NONE if _UNUSED.fullmatch(text) else UNKNOWN


def _parts(column: pd.Series) -> Indices:
    rows, words = pd.factorize(column.fillna(""))
    return np.array([_part(word) for word in words], np.int64)[rows]


def _item(data: Dataset, rank: int | None, row: np.integer) -> str:
    return f"the {data.level(rank)} {str(data.identify(rank)['id'][row])!r}"


def _named_parts(data: Dataset, column: pd.Series, rank: int | None) -> Indices:
    parts = _parts(column)
    if (parts == UNKNOWN).any():
        row = parts.argmin()
        raise InputError(
            f"The column {column.name!r} is {column.iloc[row]!r} for {_item(data, rank, row)}, but a split holds "
            "train, val, test or nothing. Write those, or pass `ignore=` with its name, or `keep=` if it is a feature."
        )
    return parts


def _masked_parts(data: Dataset, masks: pd.DataFrame, rank: int | None) -> Indices:
    """With only a mask for training, the rest is the test."""
    parts = np.full(len(masks), NONE)
    for name, column in masks.items():
        held = column.str.lower().isin(_TRUE).to_numpy()
        if (twice := held & (parts != NONE)).any():
            raise InputError(
                f"The column {name!r} puts {_item(data, rank, twice.argmax())} in a second part of the split. Keep "
                "each in one."
            )
        parts[held] = _part(name)
    return np.where(parts == NONE, 2, parts) if masks.shape[1] == 1 and (parts == 0).any() else parts


def _on_items(data: Dataset, parts: Indices, rank: int | None, shown: str) -> Indices:
    """From the rank of the column to that of the target, by way of whole complexes."""
    assert data.target is not None
    if rank == data.target.rank:
        return parts
    owners, of_complex = data.owners(rank), np.full(len(data.complex), NONE)
    of_complex[owners] = parts
    if (of_complex[owners] != parts).any():
        raise InputError(
            f"The split in {shown} is of {data.level(rank, plural=True)}, but the target {data.target.name!r} is of "
            f"{data.level(data.target.rank, plural=True)}. Put it beside the target, or pass `ignore=` with its name."
        )
    return of_complex[data.owners(data.target.rank)]


def _split(parts: Indices) -> Split:
    """Where only what is held out is marked, the rest trains."""
    parts = parts if (parts == 0).any() else np.maximum(parts, 0)
    train, validation, test = (np.flatnonzero(parts == part) for part in range(3))
    return Split(train, validation, test) if len(test) else Split(train, test, validation)
