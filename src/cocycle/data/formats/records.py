"""Columns from the dictionaries of attributes that graph files and graph libraries keep on their cells."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from cocycle.data.attributes import Attributes, key
from cocycle.data.formats.limits import require_few_features
from cocycle.data.request import Request
from cocycle.data.table.columns import MAX_WEIGHT, find_column
from cocycle.data.target import NoTarget, Target
from cocycle.errors import InputError, TooLarge

MAX_VALUES = 2**27  # cells times distinct attributes


class Records:
    """The attributes of the cells of one rank. A list of numbers called x becomes the columns x0, x1, ...

    ``given`` pairs a cell's position among ``ids`` with its attributes. A cell may come twice, or never.
    """

    def __init__(
        self,
        kind: str,
        where: object,
        ids: Sequence[Any] | NDArray[Any],
        given: Iterable[tuple[int, Mapping[Any, Any]]],
    ) -> None:
        self.kind, self.where, self.ids = kind, where, ids
        self.columns: dict[str, dict[int, Any]] = {}
        self._nested: dict[str, dict[int, Any]] = {}
        self._differing: dict[Any, None] = {}
        self.blank: set[str] = set()  # the attributes that are empty somewhere
        for cell, attributes in given:
            for name, value in attributes.items():
                value = _plain(value)
                if not isinstance(value, str | int | float | None):
                    self._nested.setdefault(str(name), {}).setdefault(cell, value)
                elif not _is_given(value):
                    self.blank.add(str(name))
                elif self.columns.setdefault(str(name), {}).setdefault(cell, value) != value:
                    self._differing[ids[cell]] = None
        require_few_values(len(ids), len(self.columns) + len(self._nested), kind, where)
        self._vectors = {name: rows for name in self._nested if (rows := self._matrix(name)) is not None}

    def values(self, name: str) -> pd.Series:
        """A column as numbers if they all are, else as text. NaN marks a gap."""
        given = self.columns[name]
        if all(map(_is_float, given.values())):
            column = pd.Series({cell: float(value) for cell, value in given.items()})
        else:
            column = pd.Series({cell: v if isinstance(v, str) else json.dumps(v) for cell, v in given.items()})
        return column.reindex(range(len(self.ids)))

    @property
    def names(self) -> list[str]:
        return [*self.columns, *self._nested]

    def pop_target(self, name: str, rank: int | None, multilabel: bool) -> Target:
        if name in self.columns and name not in self._nested:
            target = Target.of(self.values(name), name, rank)
            del self.columns[name]
            return target
        given = self.columns.pop(name, {}) | self._nested.pop(name, {})
        self._vectors.pop(name, None)
        values = [given.get(cell) for cell in range(len(self.ids))]
        if any(isinstance(value, Mapping) for value in values):
            raise InputError(f"The attribute {name!r} of {self.where} holds objects, but a target needs labels.")
        return Target.of_lists(values, name, rank) if multilabel and given else Target.of(values, name, rank)

    def pop_weights(self, name: str) -> torch.Tensor | None:
        """A column as weights, 1 where missing. If it holds anything that no weight can be, it stays a column."""
        if not all(_is_float(value) and 0 <= value <= MAX_WEIGHT for value in self.columns[name].values()):
            return None
        weights = torch.tensor(self.values(name).fillna(1).to_numpy(), dtype=torch.float32)
        del self.columns[name]
        return weights

    def attributes(self) -> Attributes:
        columns = {name: self.values(name) for name in self.columns}
        numbers = {name: column for name, column in columns.items() if column.dtype == float}
        faults = {
            name: f"{self.where} has no {name!r} for the {self.kind} {self.ids[finite.argmin()]!r}, or an infinite "
            f"one, but every {self.kind} needs a number. Add it, or pass `categorical=` or `ignore=` with that name."
            for name, column in numbers.items()
            if not (finite := np.isfinite(column)).all()
        }
        text = {name: column.fillna("") for name, column in columns.items() if name not in numbers}
        found = Attributes(pd.DataFrame(numbers), pd.DataFrame(text), faults)
        for name, rows in self._vectors.items():
            found = found.beside(Attributes.of(rows, f"The attribute {name!r} of {self.where}", name))
        return found

    def notes(self) -> Iterator[str]:
        if unread := [name for name in self._nested if name not in self._vectors]:
            yield f"Left out lists and objects among the attributes of {self.kind}s: {few(unread)}."
        if mixed := [name for name, column in self.columns.items() if len(set(map(_is_float, column.values()))) > 1]:
            yield f"Read as categories the attributes of {self.kind}s that mix numbers and text: {few(mixed)}."
        if self._differing:
            yield f"Kept the first values of {self.kind}s that are listed again with others: {few(self._differing)}."

    def _matrix(self, name: str) -> NDArray[Any] | None:
        """An attribute as a row of numbers per cell, if it is that and its columns' names are free."""
        given = self._nested[name]
        if len(given) < len(self.ids):
            return None
        try:
            rows = np.array([given[cell] for cell in range(len(self.ids))])
        except (ValueError, TypeError):
            return None
        if rows.ndim != 2 or rows.dtype.kind not in "biuf" or not rows.size:
            return None
        require_few_features(len(rows), rows.shape[1], self.where)
        return None if any(f"{name}{i}" in self.columns for i in range(rows.shape[1])) else rows


def pop_targets(records: Mapping[Any, Records], request: Request, where: object) -> list[Target]:
    """Take out the attributes that the request names, each from the first rank that has it.

    One of many graphs may lack some of the targets, so `select_columns` checks later that each was found.
    """
    if not request.targets:
        return []
    ranks = {name: rank for rank in reversed(list(records)) for name in records[rank].blank if request.predicts(name)}
    ranks |= {name: rank for rank in reversed(list(records)) for name in records[rank].names}
    found = [name for name in request.targets if key(name) in map(key, ranks)]
    try:
        names = [find_column(name, ranks, where) for name in found or request.targets]
    except InputError as error:
        raise NoTarget(str(error)) from None
    return [records[ranks[name]].pop_target(name, ranks[name], bool(request.multilabel)) for name in names]


def require_few_values(cells: int, names: int, kind: str, where: object) -> None:
    if cells * names > MAX_VALUES:
        raise TooLarge(
            f"{where} has {cells:,} {kind}s with {names:,} distinct attributes, and the limit is {MAX_VALUES:,} "
            f"values. Remove the attributes that few {kind}s have."
        )


def few(names: Iterable[Any]) -> str:
    shown = list(map(repr, names))
    return ", ".join(shown[:5]) + (", ..." if len(shown) > 5 else "")


def _plain(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        value = (value.double() if value.is_floating_point() else value).numpy(force=True)
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        return value.item()
    return None if value is pd.NA else value


def _is_given(value: Any) -> bool:
    return value is not None and value != "" and value == value


def _is_float(value: Any) -> bool:
    return isinstance(value, float) or (type(value) is int and abs(value) <= sys.float_info.max)
