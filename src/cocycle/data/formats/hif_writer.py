"""Complexes to the Hypergraph Interchange Format."""

import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cocycle import files
from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset
from cocycle.data.formats.hif_rules import is_id
from cocycle.errors import InputError, require
from cocycle.topology import Complex
from cocycle.topology.structure import Domain

_NETWORK_TYPES = {Domain.GRAPH: "undirected", Domain.HYPERGRAPH: "undirected", Domain.SIMPLICIAL: "asc"}


def write_hif(source: Complex | Dataset, path: str | PathLike[str], overwrite: bool = False) -> None:
    """Write a graph, hypergraph or simplicial complex as HIF. Columns and the target become attrs."""
    data = source if isinstance(source, Dataset) else Dataset.of(source)
    K = data.complex
    require(len(K) == 1, "The number of complexes", len(K), "1 in a HIF file; write them one by one")
    require(K.domain in _NETWORK_TYPES, "The domain", str(K.domain), f"one of {', '.join(_NETWORK_TYPES)} for HIF")
    if K.flows or (data.target is not None and (data.target.oriented or data.target.rank is None)):
        raise InputError("HIF has no place for flows, or for a label of the whole complex. Remove them first.")
    nodes = [name.item() if isinstance(name, np.generic) else name for name in K.ids.tolist()]
    for name in nodes:
        require(is_id(name), "A node's id", name, "a string or an integer in HIF")
    edges: list[dict[str, Any]] = []
    incidences = []
    for rank in range(1, K.rank + 1):
        named = K.domain == Domain.HYPERGRAPH and data.hyperedge_ids is not None
        ids = np.asarray(data.hyperedge_ids if named else len(edges) + np.arange(K.count(rank))).tolist()
        members = K.structure.members(rank)
        incidences += [{"edge": ids[e], "node": nodes[v]} for e, v in zip(members.rows, members.columns, strict=True)]
        edges += _records(data, rank, "edge", ids)
    document = {
        "network-type": _NETWORK_TYPES[K.domain],
        "nodes": _records(data, 0, "node", nodes),
        "edges": edges,
        "incidences": incidences,
    }
    files.write({Path(path): json.dumps(document, indent=1, allow_nan=False).encode() + b"\n"}, overwrite)


def _records(data: Dataset, rank: int, kind: str, ids: Sequence[Any]) -> list[dict[str, Any]]:
    records = [{kind: name} for name in ids]
    if rank in data.complex.weights:
        for record, weight in zip(records, data.complex.weights[rank].tolist(), strict=True):
            record["weight"] = weight
    some = data.attributes.get(rank, Attributes())
    columns = dict(some.numbers.items()) | dict(some.text.items())
    columns |= {name: pd.to_datetime(columns[name], unit="s").astype("str") for name in some.dates}
    for target in (target for target in data.targets if target.rank == rank):
        require(target.name not in columns, "The target's name", target.name, "unlike that of any column")
        columns[target.name] = (
            target.labels if target.numbers is None else pd.Series(target.numbers).where(target.known)
        )
    for name, column in columns.items():
        for record, value in zip(records, column.tolist(), strict=True):
            if not pd.isna(value) and value != "":
                require(value not in (np.inf, -np.inf), f"{name!r} of {kind} {record[kind]!r}", value, "finite in HIF")
                record.setdefault("attrs", {})[name] = value
    return records
