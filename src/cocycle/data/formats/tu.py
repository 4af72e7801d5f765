"""The text format of the TU collection (Morris et al., 2020): many graphs, numbered from 1."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from cocycle.data.attributes import Attributes, find_column
from cocycle.data.dataset import Dataset
from cocycle.data.edges import Pairs
from cocycle.data.formats.lines import read_number_rows
from cocycle.data.formats.numbered import numbered_graphs
from cocycle.data.request import Request
from cocycle.data.target import Target
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.topology.simplify import Simplified

MARKER = "*_graph_indicator.txt"


def read_tu(indicator: Path, request: Request) -> Dataset:
    name = indicator.name.removesuffix(MARKER[1:])

    def path(part: str) -> Path:
        return indicator.with_name(f"{name}_{part}.txt")

    def read(kind: str, numbers: Indices) -> Attributes:
        found = Attributes()
        if (file := path(f"{kind}_attributes")).exists():
            found = Attributes.of(_rows(file, numbers), str(file), f"{kind}_attribute_")
        if (file := path(f"{kind}_labels")).exists():
            labels = pd.DataFrame(_rows(file, numbers)).rename(columns=lambda i: f"{kind}_label_{i}".removesuffix("_0"))
            whole = [
                name
                for name, column in labels.items()
                if ((column % 1 == 0) & (column.abs() < 2**53) | column.isna()).all()
            ]
            codes = labels[whole].astype("Int64").astype("str").fillna("")
            found = found.beside(Attributes(labels.drop(columns=whole), codes))
        return found

    owner = read_number_rows(indicator, np.int64, columns=1)[:, 0]
    if len(owner) == 0 or (np.diff(owner) < 0).any():
        raise InputError(f"{indicator} must give each node its graph's number, in ascending order.")
    names, sizes = np.unique(owner, return_counts=True)
    ends = read_number_rows(path("A"), np.int64, columns=2) - 1
    pairs, flows = _with_flows(Pairs(ends, read("edge", np.arange(len(ends)) + 1)), len(owner), request)
    data = numbered_graphs(pairs, sizes, request, path("A"), first=1)
    nodes, graphs = read("node", np.arange(len(owner)) + 1), read("graph", names)
    # Without a choice, the graphs' labels are predicted, or else all of their attributes.
    wanted = request.targets or [name for name in graphs.names if "label" in name] or graphs.names
    targets = [_target(nodes, graphs, one, name) for one in wanted]
    notes = [] if len(ends) else [f"{path('A').name} is empty, so the graphs have no edges."]
    notes += [f"{flow!r} changes sign with direction, so it is a flow." for flow in flows]
    data = data.with_columns({0: nodes.without(one.name for one in targets)})
    target = Target.joint(targets) if targets else None
    return replace(
        data,
        target=target,
        name=name,
        names=names,
        notes=tuple(notes),
        flow_names=flows,
        schema=replace(data.schema, flows=flows),
    )


def _rows(path: Path, numbers: Indices) -> np.ndarray:
    """Those of the items with these numbers. A graph without nodes has a row too, though the indicator skips it."""
    rows = read_number_rows(path, np.float64, gaps=True)
    if len(rows) == len(numbers):
        return rows
    if len(numbers) and numbers[0] >= 1 and len(numbers) < numbers[-1] <= len(rows):
        return rows[numbers - 1]
    raise InputError(f"{path} has {len(rows):,} rows, but the other files call for {len(numbers):,}.")


def _with_flows(pairs: Pairs, nodes: int, request: Request) -> tuple[Pairs, tuple[str, ...]]:
    """Those that the user names, and any attribute whose sign is reversed on the way back along every edge."""
    columns, names = (
        pairs.columns.numbers,
        [find_column(name, pairs.columns.numeric, "The edges") for name in request.flows],
    )
    if columns.size and request.merge is None and ((pairs.ends >= 0) & (pairs.ends < nodes)).all():
        simple = Simplified(pairs.ends, nodes, str)
        for name, column in columns.items():
            along = torch.tensor(np.where(simple.backward, -column, column))
            free = name not in names and not request.settles(name, 1) and column.iloc[simple.kept].any()
            if (
                free
                and not request.saved
                and simple.ways.all()
                and along.isfinite().all()
                and simple.agreement(along).all()
            ):
                names.append(name)
    flows = torch.tensor(columns[names].to_numpy()) if names else None
    return replace(pairs, columns=pairs.columns.without(names), flows=flows), tuple(names)


def _target(nodes: Attributes, graphs: Attributes, wanted: str, name: str) -> Target:
    column = find_column(wanted, graphs.names + nodes.names, name)
    source, rank = (graphs, None) if column in graphs.names else (nodes, 0)
    if column in source.numeric:
        return Target.of(source.numbers[column], column, rank, categorical=False)
    return Target.of(pd.to_numeric(source.text[column].replace("", None)), column, rank, categorical=True)
