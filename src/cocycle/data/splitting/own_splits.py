"""The user's own splits: columns of train, val and test, or a column of true and false for each part."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from cocycle.data.attributes import key
from cocycle.data.dataset import Dataset, Split
from cocycle.data.request import Request
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.topology import Domain

NONE, UNKNOWN = -1, -2
_PARTS = ("train(?:ing)?|trn|tr", "val(?:id(?:at(?:ion|e|ing))?)?|dev(?:elopment)?|va", "test(?:ing)?|tst|te|hold ?out")
_PART = re.compile(rf"(?:is |in )?(?:({_PARTS[0]})|({_PARTS[1]})|({_PARTS[2]}))(?: ?(?:set|data|mask|split))?")
_UNUSED = re.compile(r"|n/?a|<na>|nan|null|none|unused|unlabell?ed|ignored?|excluded?|predict|other|[-?.]")
_SPLIT = re.compile(r"(?:(?:data|train (?:val(?:id)? )?test) ?)?splits?(?: ?(?:\d+|name|type))?")
_TRUE, _FALSE = ["true", "yes", "1", "1.0"], ["false", "no", "0", "0.0", ""]


def with_own_splits(data: Dataset, request: Request) -> Dataset:
    """Take the columns that hold splits out of the features. Without a target, only those of edges are used."""
    found = list(request.joined)
    for rank, some in data.attributes.items():
        numeric = [name for name in some.numeric if _is_named(name, request) or _part(name) >= 0]
        text = some.as_categories(numeric).text[some.categorical + numeric]
        if names := split_columns(text, request, rank):
            data = replace(data, attributes={**data.attributes, rank: some.without(names)})
            data, found = read_splits(data, text[names], rank, request), found + names
    if request.split_column and data.target and key(request.split_column) not in map(key, found):
        raise InputError(f"{data.name} and its tables have no column {request.split_column!r}, for `split_column=`.")
    return data


def split_columns(cells: pd.DataFrame, request: Request, *ranks: int) -> list[str]:
    """Those that are called so, masks, and those that mostly hold the names of two or more parts."""

    def holds_parts(column: pd.Series) -> bool:
        if (_parts(column.head(20)) == UNKNOWN).all() or not column.str.len().max() > 2:  # TR and VA are places too
            return False
        unknown, _, train, validation, test = np.bincount(_parts(column) - UNKNOWN, minlength=5)
        return bool(train and validation + test and train + validation + test > unknown)

    free = [name for name in cells if not request.settles(name, *ranks) or _is_chosen(name, request)]
    masks = [name for name in free if _is_mask(cells[name])]
    if 0 not in map(_part, masks) or not (len(masks) > 1 or " " in key(masks[0])):  # "train" alone may be a vehicle
        masks = []
    return [name for name in free if name in masks or _is_named(name, request) or holds_parts(cells[name])]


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
    splits = tuple(_split(parts) for parts in columns)
    train, validation, test = (int(data.target.known[part].sum()) if data.target else len(part) for part in splits[0])
    role, items = ("edge split", "edges") if of_links else ("split", "labels")
    note = f"The split is from {shown}: {train:,} {items} train, {validation:,} validate and {test:,} test."
    if not (columns[0] == 2).any() and test:
        note += " With no test part, the validation part tests."
    return replace(data, splits=splits, notes=(*data.notes, note), roles={**data.roles, role: ", ".join(marks)})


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
            "train, val, test or nothing. Write those, or pass `ignore=` with its name, or `categorical=` if it is a "
            "feature."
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
    return np.where(parts == NONE, 2, parts) if masks.shape[1] == 1 else parts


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
    train, validation, test = (np.flatnonzero(parts == part) for part in range(3))
    return Split(train, validation, test) if len(test) else Split(train, test, validation)
