"""Hypergraphs from the Hypergraph Interchange Format."""

import json
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from cocycle.data.attributes import Attributes
from cocycle.data.columns import MAX_WEIGHT, find_column
from cocycle.data.dataset import Dataset, Target
from cocycle.data.formats.hif_rules import is_number, read_document
from cocycle.data.formats.hypergraphs import from_incidences
from cocycle.data.request import Request
from cocycle.errors import TooLarge

MAX_VALUES = 2**27  # cells times distinct attrs
_KINDS = ("node", "edge")
_OF_INCIDENCES = {"direction": "directions", "weight": "weights", "attrs": "attrs"}


class _Cells:
    """The nodes or the edges of a file: first those that it lists, then those that only incidences name."""

    def __init__(self, document: dict[str, Any], kind: str, path: Path) -> None:
        self.kind, self.path, self.notes = kind, path, list[str]()
        listed, incidences = document.get(f"{kind}s", []), document["incidences"]
        position = {name: i for i, name in enumerate(dict.fromkeys(record[kind] for record in listed + incidences))}
        self.ids = np.fromiter((name if isinstance(name, str) else int(name) for name in position), object)
        self.incident = np.array([position[record[kind]] for record in incidences], np.int64)
        self.weights: dict[int, Any] = {}
        self.columns: dict[str, dict[int, Any]] = {}
        differing, nested = {}, {}
        for record in listed:
            given = [(self.weights, record["weight"])] if "weight" in record else []
            for name, value in record.get("attrs", {}).items():
                if isinstance(value, list | dict):
                    nested[name] = True
                elif not pd.isna(value):
                    given.append((self.columns.setdefault(name, {}), value))
            for column, value in given:
                if column.setdefault(position[record[kind]], value) != value:
                    differing[record[kind]] = True
        if nested:
            self.notes.append(f"Left out lists and objects among the attrs of {kind}s: {_few(nested)}.")
        if mixed := [name for name, column in self.columns.items() if len(set(map(_is_float, column.values()))) > 1]:
            self.notes.append(f"Read as categories the attrs of {kind}s that mix numbers and text: {_few(mixed)}.")
        if differing:
            self.notes.append(f"Kept the first values of {kind}s that are listed again with others: {_few(differing)}.")
        if len(self.ids) * len(self.columns) > MAX_VALUES:
            raise TooLarge(
                f"{path} has {len(self.ids):,} {kind}s with {len(self.columns):,} distinct attrs, and the limit is "
                f"{MAX_VALUES:,} values. Remove the attrs that few {kind}s have."
            )

    def all_weights(self) -> list[Any]:
        return [self.weights.get(cell, 1) for cell in range(len(self.ids))]

    def keep_weights_as_column(self) -> None:
        name = f"{self.kind}_weight"
        while name in self.columns:
            name = f"hif_{name}"
        self.columns[name] = dict(enumerate(self.all_weights()))
        self.notes.append(f"The weights of {self.kind}s are the column {name!r}.")

    def values(self, name: str) -> pd.Series:
        """A column as numbers if they all are, else as text. NaN marks a gap."""
        given = self.columns[name]
        if all(map(_is_float, given.values())):
            column = pd.Series({cell: float(value) for cell, value in given.items()})
        else:
            column = pd.Series({cell: v if isinstance(v, str) else json.dumps(v) for cell, v in given.items()})
        return column.reindex(range(len(self.ids)))

    def attributes(self) -> Attributes:
        columns = {name: self.values(name) for name in self.columns}
        numbers = {name: column for name, column in columns.items() if column.dtype == float}
        faults = {
            name: f"{self.path} has no {name!r} for the {self.kind} {self.ids[finite.argmin()]!r}, or an infinite one, "
            f"but every {self.kind} needs a number. Add it, or pass --categorical or --ignore with that name."
            for name, column in numbers.items()
            if not (finite := np.isfinite(column)).all()
        }
        text = {name: column.fillna("") for name, column in columns.items() if name not in numbers}
        return Attributes(pd.DataFrame(numbers), pd.DataFrame(text), faults)


def read_hif(path: Path, request: Request) -> Dataset:
    document = read_document(path, request.encoding)
    ranks = nodes, edges = [_Cells(document, kind, path) for kind in _KINDS]
    K = from_incidences(nodes.incident, edges.incident, (len(edges.ids), len(nodes.ids)), nodes.ids)
    if nodes.weights:
        nodes.keep_weights_as_column()
    if not all(0 <= weight <= MAX_WEIGHT for weight in edges.weights.values()):
        edges.keep_weights_as_column()
    elif edges.weights:
        K = replace(K, weights={1: torch.tensor(list(map(float, edges.all_weights())), dtype=torch.float32)})
    target = None
    if request.target is not None:
        name = find_column(request.target, [*request.joined, *edges.columns, *nodes.columns], path)
        rank = 0 if name in nodes.columns else 1
        target = Target.of(ranks[rank].values(name), name, rank)
        del ranks[rank].columns[name]
    attributes = {rank: cells.attributes() for rank, cells in enumerate(ranks)}
    notes = (*nodes.notes, *edges.notes, *_left_out(document))
    return Dataset(K, attributes, target, name=path.name, notes=notes, hyperedge_ids=edges.ids)


def _left_out(document: dict[str, Any]) -> Iterable[str]:
    for field, what in _OF_INCIDENCES.items():
        if any(record.get(field, {}) != {} for record in document["incidences"]):
            yield f"Left out the {what} of incidences."
    if document.get("network-type") == "asc":
        yield "Read the simplices as hyperedges, without adding their faces."


def _is_float(value: Any) -> bool:
    return isinstance(value, float) or (is_number(value) and abs(value) <= sys.float_info.max)


def _few(names: Iterable[Any]) -> str:
    shown = list(map(repr, names))
    return ", ".join(shown[:5]) + (", ..." if len(shown) > 5 else "")
