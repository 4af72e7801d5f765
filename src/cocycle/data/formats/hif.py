"""Hypergraphs from the Hypergraph Interchange Format."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cocycle.data.dataset import Dataset
from cocycle.data.formats.attributed import attributed_complex
from cocycle.data.formats.hif_rules import require_hif
from cocycle.data.formats.hypergraphs import from_incidences
from cocycle.data.formats.records import few
from cocycle.data.request import Request

_OF_INCIDENCES = {"direction": "directions", "weight": "weights", "attrs": "attrs"}


class _Cells:
    """The nodes or the edges of a file: first those that it lists, then those that only incidences name.

    Their weights, if any, are the attribute that ``weight`` names.
    """

    def __init__(self, document: dict[str, Any], kind: str) -> None:
        listed, incidences = document.get(f"{kind}s", []), document["incidences"]
        position = {name: i for i, name in enumerate(dict.fromkeys(record[kind] for record in listed + incidences))}
        self.ids = np.fromiter((name if isinstance(name, str) else int(name) for name in position), object)
        self.incident = np.array([position[record[kind]] for record in incidences], np.int64)
        self.weight, taken = f"{kind}_weight", {name for record in listed for name in record.get("attrs", ())}
        while self.weight in taken:
            self.weight = f"hif_{self.weight}"
        self.given, differing = [dict[str, Any]() for _ in position], dict[Any, None]()
        for record in listed:
            held = self.given[position[record[kind]]]
            for name, value in (record.get("attrs", {}) | {self.weight: record.get("weight")}).items():
                if value not in (None, "") and value == value and held.setdefault(name, value) != value:
                    differing[record[kind]] = None
        if any("weight" in record for record in listed):
            self.given = [held | {self.weight: held.get(self.weight, 1)} for held in self.given]
        self.notes = [f"Kept the first values of {kind}s that are listed again: {few(differing)}."] if differing else []


def read_hif(document: Any, path: Path, request: Request) -> Dataset:
    require_hif(document, path)
    nodes, edges = _Cells(document, "node"), _Cells(document, "edge")
    K = from_incidences(nodes.incident, edges.incident, (len(edges.ids), len(nodes.ids)), nodes.ids)
    data = attributed_complex(K, [nodes.given, edges.given], [{}], path.name, request, edges.weight)
    notes = [*data.notes, *nodes.notes, *edges.notes]
    for field, what in _OF_INCIDENCES.items():
        if any(record.get(field, {}) != {} for record in document["incidences"]):
            notes.append(f"Left out the {what} of incidences.")
    if document.get("network-type") == "asc":
        notes.append("Read the simplices as hyperedges, without adding their faces.")
    return replace(data, notes=tuple(notes), hyperedge_ids=edges.ids)
