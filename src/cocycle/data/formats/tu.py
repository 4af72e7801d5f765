"""The text format of the TU collection (Morris et al., 2020): many graphs, numbered from 1."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset
from cocycle.data.formats.lines import read_number_rows
from cocycle.data.request import Request
from cocycle.data.table.columns import find_column
from cocycle.data.target import Target
from cocycle.errors import InputError
from cocycle.topology.constructors import simple_graph
from cocycle.topology.simplify import Simplified

MARKER = "*_graph_indicator.txt"


def read_tu(indicator: Path, request: Request) -> Dataset:
    name = indicator.name.removesuffix(MARKER[1:])

    def path(part: str) -> Path:
        return indicator.with_name(f"{name}_{part}.txt")

    owner = read_number_rows(indicator, np.int64, columns=1)[:, 0]
    if len(owner) == 0 or (np.diff(owner) < 0).any():
        raise InputError(f"{indicator} must give each node its graph's number, in ascending order.")
    names, sizes = np.unique(owner, return_counts=True)
    pairs = read_number_rows(path("A"), np.int64, columns=2) - 1
    outside = ((pairs < 0) | (pairs >= len(owner))).any(axis=1)
    if outside.any() or (outside := owner[pairs[:, 0]] != owner[pairs[:, 1]]).any():
        row = outside.argmax()
        raise InputError(
            f"{path('A')}, row {row + 1} is {(pairs[row] + 1).tolist()}, but an edge must join two nodes of one "
            f"graph, numbered from 1 to {len(owner)}."
        )
    simple = Simplified(pairs, len(owner), lambda row: f"{path('A')}, row {row + 1}")
    K = simple_graph(simple, np.arange(1, len(owner) + 1))

    def read(kind: str, rows: int) -> Attributes:
        labels, numbers = path(f"{kind}_labels"), path(f"{kind}_attributes")
        found = Attributes()
        if numbers.exists():
            found = Attributes.of(read_number_rows(numbers, np.float64, rows), str(numbers), f"{kind}_attribute_")
        if labels.exists():
            codes = pd.DataFrame(read_number_rows(labels, np.int64, rows)).astype(str)
            found = replace(found, text=codes.rename(columns=lambda i: f"{kind}_label" + (f"_{i}" if i else "")))
        return found

    nodes, graphs = read("node", len(owner)), read("graph", len(names))
    # Without a choice, the graphs' classes are predicted, or else all of their attributes.
    targets = [_target(nodes, graphs, one, name) for one in request.targets or graphs.categorical or graphs.numeric]
    target, nodes = Target.joint(targets) if targets else None, nodes.without(one.name for one in targets)
    edges = read("edge", len(pairs)).on_edges(simple, request.merge)
    K = replace(K, structure=K.structure.regrouped(sizes))
    notes = () if len(pairs) else (f"{path('A').name} is empty, so the graphs have no edges.",)
    return Dataset(K, {0: nodes, 1: edges}, target, name=name, names=names, notes=notes)


def _target(nodes: Attributes, graphs: Attributes, wanted: str, name: str) -> Target:
    of_graphs = graphs.categorical + graphs.numeric
    column = find_column(wanted, of_graphs + nodes.categorical + nodes.numeric, name)
    source, rank = (graphs, None) if column in of_graphs else (nodes, 0)
    if column in source.numeric:
        return Target.of(source.numbers[column], column, rank, categorical=False)
    return Target.of(source.text[column].astype(np.int64), column, rank, categorical=True)
