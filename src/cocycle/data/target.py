"""What is to be predicted: one target, a multi-label target, or several targets of the same items."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from cocycle.data.attributes import key
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices

IGNORE_INDEX = -100  # the label that PyTorch's losses skip
PAIRS = -1  # as a rank, the rows of an edge list
SEPARATOR = ";"  # of labels that came as lists
_LISTS = (list, tuple, Set, np.ndarray, torch.Tensor)


class NoTarget(InputError):
    """A complex has none of the attributes that were named as targets."""


@dataclass(frozen=True, eq=False)
class Target:
    """A label for each item, missing where it is not known.

    Attributes
    ----------
    rank
        The rank of the cells that carry it; None for whole complexes, and `PAIRS` for the rows of an edge list.
    numbers
        The labels as numbers, if they all are.
    categorical
        Whether the source says that these are classes; None leaves it to the values.
    oriented
        Whether it is a flow: measured along each cell's stored orientation, and changing sign with it.
    notes
        What the reader assumed about the labels.
    separator
        Set for a multi-label target, whose ``labels`` hold a tuple of strings for each item.
    parts
        The single targets, if this one stands for several. Its own ``labels`` then only number the distinct
        combinations of theirs, and are missing where all of theirs are.
    array
        The array or attribute that it is one column of, as ``y1`` is of ``y``.
    """

    name: str
    rank: int | None
    labels: pd.Series
    numbers: NDArray[np.float64] | None
    categorical: bool | None = None
    oriented: bool = False
    notes: tuple[str, ...] = ()
    separator: str | None = None
    parts: tuple[Target, ...] = ()
    array: str | None = None

    @classmethod
    def of(cls, values: Any, name: str, rank: int | None, categorical: bool | None = None) -> Target:
        """From a label, a row of labels or a collection of labels for each item. See `Dataset.of`."""
        if isinstance(values, pd.DataFrame) and values.shape[1]:
            return cls.joint([_of_column(column, title, name, rank) for title, column in values.items()])
        if isinstance(values, torch.Tensor):
            values = (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
        if _holds_lists(values):
            values = [_plain(value) for value in values]
            if (rows := _as_rows(values, name)) is None:
                return cls.of_lists(values, name, rank)
            values = rows
        shape = np.shape(values)
        if len(shape) > 2 or 0 in shape[1:]:
            raise InputError(f"The target has shape {shape}, but must be one label, or one row of them, per item.")
        if shape[1:] not in ((), (1,)):
            columns = enumerate(np.asarray(values).T)
            return cls.joint([replace(cls.of(y, f"{name}{i}", rank, categorical), array=name) for i, y in columns])
        labels = pd.Series(np.asarray(values, dtype=object).ravel()).convert_dtypes()
        numeric = pd.api.types.is_numeric_dtype(labels) and not pd.api.types.is_bool_dtype(labels)
        numbers = labels.to_numpy(np.float64, na_value=np.nan) if numeric else None
        if numbers is not None and np.isinf(numbers).any():
            raise InputError(f"The target of item {np.isinf(numbers).argmax()} is infinite; use NaN if unknown.")
        return cls(name, rank, labels, numbers, categorical)

    @classmethod
    def of_lists(cls, values: Iterable[Any], name: str, rank: int | None, separator: str = SEPARATOR) -> Target:
        """A multi-label target. An empty list is known to have no label, and None or NaN is unknown."""
        labels = pd.Series([_label_tuple(_plain(value), name) for value in values], dtype=object)
        return cls(name, rank, labels, None, categorical=True, separator=separator)

    @classmethod
    def joint(cls, targets: Sequence[Target]) -> Target:
        """One value for one or more targets of the same items."""
        first, *others = parts = tuple(single for target in targets for single in target.singles)
        if not others:
            return first
        require_distinct(part.name for part in parts)
        for other in others:
            require_same_items(first, other)
        codes = pd.DataFrame({i: pd.factorize(part.labels)[0] for i, part in enumerate(parts)})
        labels = codes.groupby(list(codes), sort=False).ngroup().astype("Int64").where((codes >= 0).any(axis=1))
        name, notes = ", ".join(part.name for part in parts), tuple(note for part in parts for note in part.notes)
        return cls(name, first.rank, labels, None, oriented=first.oriented, notes=notes, parts=parts)

    @property
    def singles(self) -> tuple[Target, ...]:
        """Its parts, or else itself."""
        return self.parts or (self,)

    @property
    def known(self) -> NDArray[np.bool_]:
        return self.labels.notna().to_numpy()

    @cached_property
    def classes(self) -> tuple[Any, ...] | None:
        """The distinct labels in sorted order; None for a quantity, or for several targets."""
        if self.separator:
            return tuple(sorted(self.labels.explode().dropna().unique()))
        if self.parts or not _has_classes(self):
            return None
        distinct = self.labels[self.known].drop_duplicates()
        order = distinct.astype(str).to_numpy() if self.numbers is None else self.numbers[distinct.index]
        return tuple(distinct.iloc[np.argsort(order)].tolist())

    def on(self, rank: int | None, rows: Indices) -> Target:
        """From a label per row of a table to one per item, given each item's row, or −1 if it has none."""
        numbers = None if self.numbers is None else np.append(self.numbers, np.nan)[rows]
        labels, parts = self.labels.reindex(rows).reset_index(drop=True), [part.on(rank, rows) for part in self.parts]
        return replace(self, rank=rank, labels=labels, numbers=numbers, parts=tuple(parts))


def named(targets: Sequence[Target], name: str) -> list[Target]:
    """The target of that name, or else the columns of the array of that name."""
    exact = [target for target in targets if key(target.name) == key(name)]
    return exact or [target for target in targets if target.array and key(target.array) == key(name)]


def require_distinct(names: Iterable[str]) -> None:
    written = list(names)
    counts = Counter(map(key, written))
    if repeated := [name for name in written if counts[key(name)] > 1]:
        raise InputError(f"The target {repeated[0]!r} is named twice. Name each target once.")


def require_same_items(first: Target, other: Target) -> None:
    def items(target: Target) -> str:
        words = {None: "whole complexes", 0: "nodes", 1: "edges or hyperedges", PAIRS: "the edge table's rows"}
        return words.get(target.rank, f"cells of rank {target.rank}")

    are_of_edges = {first.rank, other.rank} == {1, PAIRS} and other.oriented != first.oriented
    if other.rank != first.rank and not are_of_edges:
        raise InputError(
            f"The target {first.name!r} is of {items(first)}, but {other.name!r} is of {items(other)}. Several "
            "targets must be of the same items, so train a model for each."
        )
    if len(other.labels) != len(first.labels) and not are_of_edges:
        raise InputError(
            f"The target {first.name!r} has {len(first.labels):,} labels, but {other.name!r} has "
            f"{len(other.labels):,}. Give each a label for every item, with NaN where it is unknown."
        )
    if other.oriented != first.oriented:
        flow, plain = (first, other) if first.oriented else (other, first)
        raise InputError(
            f"The target {flow.name!r} is a flow, but {plain.name!r} is not. Name both in `flows=`, or train a "
            "model for each."
        )


def _has_classes(target: Target) -> bool:
    """Text is classes. So are whole numbers that recur, if they are few, or are codes counted from 0 or 1."""
    if target.categorical is not None or target.numbers is None:
        return target.categorical is not False
    known = target.numbers[target.known]
    values = np.unique(known)
    if not len(values) or (values % 1).any():
        return False
    codes = values[0] in (0, 1) and values[-1] - values[0] < len(values) <= min(200, len(known) / 5)
    return len(values) <= 2 or len(values) <= min(10, len(known) / 2) or bool(codes)


def _of_column(column: pd.Series, title: Any, name: str, rank: int | None) -> Target:
    """The columns of a DataFrame that has no names of its own are called as those of an array."""
    categorical = True if isinstance(column.dtype, pd.CategoricalDtype) else None
    return Target.of(column, f"{name}{title}" if isinstance(title, int) else str(title), rank, categorical)


def _holds_lists(values: Any) -> bool:
    if not isinstance(values, list | tuple) and not (np.ndim(values) == 1 and getattr(values, "dtype", 0) == "O"):
        return False
    return any(issubclass(kind, _LISTS) for kind in set(map(type, values)))


def _plain(value: Any) -> Any:
    """In Python's own types."""
    if isinstance(value, np.ndarray | np.generic | torch.Tensor):
        return value.tolist()
    return [_plain(one) for one in value] if isinstance(value, list | tuple) else value


def _is_missing(value: Any) -> bool:
    return pd.isna(value) is True


def _as_rows(values: list[Any], name: str) -> Any:
    """Lists of one length are the rows of a matrix, unless they hold only text. None if they are lists of labels."""
    given = [value for value in values if not _is_missing(value)]
    if not any(isinstance(value, list | Set) for value in given):
        return values
    if any(isinstance(value, Set) for value in given):
        return None
    rows = [value if isinstance(value, list) else [value] for value in given]
    if all(isinstance(one, str) for row in rows for one in row):
        return None
    if len(lengths := set(map(len, rows))) > 1:
        if any(isinstance(one, float) or one is None for row in rows for one in row):
            raise InputError(
                f"The rows of the target {name!r} have from {min(lengths)} to {max(lengths)} values. Give them one "
                "length, with NaN in the gaps; or give labels as text, integers or sets."
            )
        return None
    matrix = np.full((len(values), *np.array(rows, object).shape[1:]), None, object)
    matrix[[not _is_missing(value) for value in values]] = rows
    return matrix


def _label_tuple(value: Any, name: str) -> tuple[str, ...] | None:
    if _is_missing(value):
        return None
    texts = []
    for label in value if isinstance(value, list | Set) else [value]:
        if isinstance(label := _plain(label), list | Set | dict):
            raise InputError(f"The target {name!r} has the label {label!r:.60}, but a label is text or a number.")
        if not _is_missing(label):
            texts.append(str(int(label) if isinstance(label, float) and label.is_integer() else label).strip())
    return tuple(dict.fromkeys(filter(None, sorted(texts) if isinstance(value, Set) else texts)))
