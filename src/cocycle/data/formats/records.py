"""Columns from the dictionaries of attributes that graph files and graph libraries keep on their cells."""

import datetime
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from cocycle.data.attributes import Attributes, find_column, key
from cocycle.data.formats.limits import require_few_features, require_few_values
from cocycle.data.request import Request
from cocycle.data.schema import FEATURE
from cocycle.data.table.columns import MAX_WEIGHT, read_columns, read_target
from cocycle.data.table.typed import read_frame
from cocycle.data.target import NoTarget, Target
from cocycle.errors import InputError

Given = Mapping[Any, Any]
DRAWING = "graphics"  # the attribute that holds a cell's colour, position and size
_GEPHI = {"r", "g", "b", "x", "y", "size"}


class Records:
    """The attributes of the cells of one rank, with None in their gaps. Ids and drawings are no features.

    ``owners`` has the graph of each cell.
    """

    def __init__(
        self,
        cells: Sequence[Given],
        owners: Iterable[int],
        kind: str,
        rank: int | None,
        where: object,
        request: Request,
    ) -> None:
        self.kind, self.where, self.request, self.notes = kind, where, request, list[str]()
        self.columns = self._columns(cells)
        drawing = {name: self.columns.pop(name) for name in sorted(_GEPHI)} if self.columns.keys() >= _GEPHI else {}
        if any(isinstance(given, Mapping) for given in self.columns.get(DRAWING, ())):
            drawing |= self._columns([x if isinstance(x, Mapping) else {} for x in self.columns.pop(DRAWING)])
        self.columns = {name: drawing[name] for name in drawing if request.settles(name, rank)} | self.columns
        if unread := [name for name in drawing if name not in self.columns]:
            self.notes.append(f"Left out the drawing of the {kind}s, unless `keep=` names it: {few(unread)}.")
        for name in [name for name in self.columns if key(name) in ("id", "suid") and not request.settles(name, rank)]:
            if len(set(zip(owners, map(str, self.columns[name]), strict=True))) == len(cells):
                del self.columns[name]
                self.notes.append(f"Left out the attribute {name!r}, which only tells the {kind}s apart.")

    def _columns(self, cells: Sequence[Given]) -> dict[str, list[Any]]:
        names = dict.fromkeys(chain.from_iterable(cells))
        require_few_values(len(cells), len(names), self.kind, self.where)
        columns = {str(name): [_plain(cell.get(name)) for cell in cells] for name in names}
        return {name: values for name, values in columns.items() if _given(values) or self.request.predicts(name)}

    def pop_target(self, name: str, rank: int | None) -> Target:
        values = self.columns.pop(name)
        if any(isinstance(value, Mapping) for value in values):
            raise InputError(f"The attribute {name!r} of {self.where} holds objects, but a target needs labels.")
        lengths = {len(x): i for i, x in enumerate(values) if isinstance(x, list) and x and isinstance(x[0], int)}
        if rank is None and len(lengths) > 1 and not self.request.multilabel:
            first, other, *_ = lengths.values()
            raise InputError(
                f"The target {name!r} has another length in item {other} than in item {first} of {self.where}. Give "
                "it one length, with NaN in the gaps; or, if it lists labels, pass `multilabel=`."
            )
        if not _are_scalars(values):
            return Target.of_lists(values, name, rank) if self.request.multilabel else Target.of(values, name, rank)
        labels = _series(values)
        if labels.dtype == float:
            return Target.of(labels, name, rank)
        table = read_frame(labels.to_frame(name), Path(str(self.where)), "columns")
        return replace(read_target(table, name, self.request), rank=rank)

    def pop_flow(self, wanted: str) -> NDArray[np.float64]:
        """Only a target may have gaps."""
        name = find_column(wanted, self.columns, f"The edge list of {self.where}")
        values = self._numbers(name)
        if values is None or not (self.request.predicts(name) or np.isfinite(values).all()):
            raise InputError(f"A flow is a number on every edge, but {name!r} in {self.where} is not. Complete it.")
        del self.columns[name]
        return values

    def pop_weights(self, wanted: str = "weight") -> tuple[torch.Tensor | None, dict[str, str]]:
        """1 where missing, and their role. If the column holds anything that no weight can be, it stays a column."""
        name = next((name for name in self.columns if key(name) == key(wanted)), None)
        values = None if name is None or self.request.settles(name, 1) else self._numbers(name)
        if name is None or values is None or (values < 0).any() or (values > MAX_WEIGHT).any():
            return None, {}
        del self.columns[name]
        return torch.tensor(np.nan_to_num(values, nan=1)), {"weight": name}

    def _numbers(self, name: str) -> NDArray[np.float64] | None:
        if not _are_scalars(self.columns[name]):
            return None
        read = read_columns(_series(self.columns[name]).to_frame(name), self.request, self.where)
        return read.numbers[name].to_numpy(np.float64) if name in read.numbers and not read.faults else None

    def attributes(self) -> Attributes:
        """A list of numbers called x becomes the columns x0, x1, ..."""
        scalars = {name: _series(values) for name, values in self.columns.items() if _are_scalars(values)}
        for name, column in scalars.items():
            if column.dtype != float and self.request.kind_of(name) == FEATURE:  # to older models, text is categories
                scalars[name] = column.astype("category")
        found = read_columns(pd.DataFrame(scalars), self.request, self.where) if scalars else Attributes()
        for name in [name for name in self.columns if name not in scalars]:
            if (rows := self._matrix(name)) is None:
                self.notes.append(f"Left out the attribute {name!r} of {self.kind}s, which holds lists or objects.")
            else:
                found = found.beside(Attributes.of(rows, f"The attribute {name!r} of {self.where}", name))
        return found

    def _matrix(self, name: str) -> NDArray[Any] | None:
        """An attribute as a row of numbers per cell, if it is that and its columns' names are free."""
        values = self.columns[name]
        try:
            rows = np.array(_given(values))
        except (ValueError, TypeError):
            return None
        if rows.ndim != 2 or rows.dtype.kind not in "biuf" or not rows.size:
            return None
        require_few_features(len(values), rows.shape[1], self.where)
        if len(rows) < len(values):
            known = np.flatnonzero([value is not None for value in values])
            rows = pd.DataFrame(rows, known, dtype=float).reindex(range(len(values))).to_numpy()
        return None if any(f"{name}{i}" in self.columns for i in range(rows.shape[1])) else rows


def pop_targets(records: Mapping[Any, Records], wanted: Sequence[str], where: object) -> list[Target]:
    """Take out these attributes, each from the first rank that has values of it.

    One of many graphs may lack some of the targets, so `select_columns` checks later that each was found.
    """
    held = [(name, rank) for rank in reversed(list(records)) for name in records[rank].columns if wanted]
    ranks = dict(sorted(held, key=lambda pair: bool(_given(records[pair[1]].columns[pair[0]]))))
    found = [name for name in wanted if key(name) in map(key, ranks)]
    try:
        names = [find_column(name, ranks, where) for name in found or wanted]
    except InputError as error:
        raise NoTarget(str(error)) from None
    return [records[ranks[name]].pop_target(name, ranks[name]) for name in names]


def few(names: Iterable[Any]) -> str:
    shown = list(map(repr, names))
    return ", ".join(shown[:7]) + (", ..." if len(shown) > 7 else "")


def _plain(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        value = (value.double() if value.is_floating_point() else value).numpy(force=True)
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, str | float):
        return value if value != "" and value == value else None
    return None if value is pd.NA or value is pd.NaT else str(value) if isinstance(value, datetime.date) else value


def _given(values: list[Any]) -> list[Any]:
    return [value for value in values if value is not None]


def _are_scalars(values: list[Any]) -> bool:
    return all(issubclass(kind, str | int | float | None) for kind in set(map(type, values)))


def _series(values: list[Any]) -> pd.Series:
    """As numbers if they all are, else as text."""
    if all(isinstance(x, float) or (type(x) is int and abs(x) <= sys.float_info.max) for x in _given(values)):
        return pd.Series(np.array(values, float))
    return pd.Series([x if isinstance(x, str | None) else json.dumps(x) for x in values], dtype="str")
