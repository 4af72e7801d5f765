"""Hypergraphs from the Hypergraph Interchange Format."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cocycle.data.dataset import Dataset
from cocycle.data.formats.hif_rules import read_document
from cocycle.data.formats.hypergraphs import from_incidences
from cocycle.data.formats.records import Records, pop_targets
from cocycle.data.request import Request
from cocycle.data.target import Target

_OF_INCIDENCES = {"direction": "directions", "weight": "weights", "attrs": "attrs"}


class _Cells:
    """The nodes or the edges of a file: first those that it lists, then those that only incidences name.

    Their weights, if any, are the column ``weight`` of their records.
    """

    def __init__(self, document: dict[str, Any], kind: str, path: Path) -> None:
        listed, incidences = document.get(f"{kind}s", []), document["incidences"]
        position = {name: i for i, name in enumerate(dict.fromkeys(record[kind] for record in listed + incidences))}
        self.ids = np.fromiter((name if isinstance(name, str) else int(name) for name in position), object)
        self.incident = np.array([position[record[kind]] for record in incidences], np.int64)
        given = [(position[record[kind]], record.get("attrs", {})) for record in listed]
        self.weight, taken = f"{kind}_weight", {name for _, attrs in given for name in attrs}
        while self.weight in taken:
            self.weight = f"hif_{self.weight}"
        given += [(position[record[kind]], {self.weight: record["weight"]}) for record in listed if "weight" in record]
        self.records = Records(kind, path, self.ids, given)
        if weights := self.records.columns.get(self.weight):
            self.records.columns[self.weight] = dict.fromkeys(range(len(self.ids)), 1) | weights

    @property
    def weighted(self) -> bool:
        return self.weight in self.records.columns

    def notes(self) -> Iterable[str]:
        yield from self.records.notes()
        if self.weighted:
            yield f"The weights of {self.records.kind}s are the column {self.weight!r}."


def read_hif(path: Path, request: Request) -> Dataset:
    document = read_document(path, request.encoding)
    nodes, edges = (_Cells(document, kind, path) for kind in ("node", "edge"))
    K = from_incidences(nodes.incident, edges.incident, (len(edges.ids), len(nodes.ids)), nodes.ids)
    if edges.weighted and (weights := edges.records.pop_weights(edges.weight)) is not None:
        K = replace(K, weights={1: weights})
    records = {0: nodes.records, 1: edges.records}
    targets = pop_targets(records, request, path)
    target = Target.joint(targets) if targets else None
    attributes = {rank: some.attributes() for rank, some in records.items()}
    notes = (*nodes.notes(), *edges.notes(), *_left_out(document))
    return Dataset(K, attributes, target, name=path.name, notes=notes, hyperedge_ids=edges.ids)


def _left_out(document: dict[str, Any]) -> Iterable[str]:
    for field, what in _OF_INCIDENCES.items():
        if any(record.get(field, {}) != {} for record in document["incidences"]):
            yield f"Left out the {what} of incidences."
    if document.get("network-type") == "asc":
        yield "Read the simplices as hyperedges, without adding their faces."
