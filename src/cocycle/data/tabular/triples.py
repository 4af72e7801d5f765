"""Sparse features of nodes, from rows of node, feature and perhaps value."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import NDArray

from cocycle.data.attributes import SPARSE, Attributes, SparseColumns, key
from cocycle.data.dataset import Dataset
from cocycle.data.request import Request
from cocycle.data.table import Table, read_table, read_text
from cocycle.data.table.columns import is_number, read_quantity
from cocycle.data.tabular.edge_header import graph_column
from cocycle.data.tabular.ends import NODE
from cocycle.data.tabular.node_header import require_ids
from cocycle.data.tabular.nodes import find_nodes
from cocycle.data.tabular.numbering import encode
from cocycle.errors import InputError, TooLarge
from cocycle.ops.pattern import Indices

MAX_FEATURES = 2**20
_NODE = re.compile(rf"{NODE}|row(?: id| index)?")
_FEATURE = re.compile(r"(?:feat(?:ure)?|attr(?:ibute)?|col(?:umn)?|word|term|token|tag|key) ?(?:id|index|name)?")
_VALUE = re.compile(r"val(?:ue)?|weight|count|data|score|tf ?-?idf")


def with_triples(data: Dataset, source: Any, request: Request) -> Dataset:
    """Each feature that occurs becomes a numeric column of the nodes, which is 0 wherever it is not listed."""
    table, owner, node, feature, value = _name_columns(_table(source, request), data, request)
    require_ids(table, table.text(node))
    rows = find_nodes(data, table, table.text(node), owner)
    written, names = encode(table, feature, whose="a feature's")
    names, columns = _in_order(names.str.replace(r"^(\d+)\.0$", r"\1", regex=True))
    columns, shape = columns[written[:, 0]], (data.count(0), len(names))
    if shape[1] > MAX_FEATURES:
        raise TooLarge(
            f"{table.path} has {shape[1]:,} features, and the limit is {MAX_FEATURES:,}. Leave out the rarest."
        )
    values = _values(table, value)
    places, merged = _merge(table, rows * shape[1] + columns, values, request.merge)
    x = scipy.sparse.csr_array((merged.astype(np.float32), np.divmod(places, shape[1])), shape)
    added = Attributes(sparse=SparseColumns([f"{SPARSE}{name}" for name in names], x))
    notes = [*table.notes, f"Read {len(places):,} values of {shape[1]:,} features from {table.path.name}."]
    if repeats := len(values) - len(places):
        how = f"merged by {request.merge}" if request.merge else 'counted once; `merge="sum"` would add them up'
        notes.append(f"{repeats:,} rows of {table.path.name} repeat a node and feature, and are {how}.")
    attributes = {**data.attributes, 0: data.attributes.get(0, Attributes()).beside(added)}
    return replace(data, attributes=attributes, notes=(*data.notes, *notes))


def _table(source: Any, request: Request) -> Table:
    """Triples; or the features of each node, as a list of their names or as a dict of their values."""
    if isinstance(source, str | Path) and str(source).lower().removesuffix(".gz").endswith(".json"):
        try:
            source = json.loads(read_text(path := Path(source), request.encoding))
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"{path} is not JSON ({error}). Correct it, or give a table of triples.") from error
    if not isinstance(source, Mapping | list):
        return request.table(source, "features")
    if isinstance(source, list) or not all(isinstance(own, list | tuple | set | Mapping) for own in source.values()):
        raise InputError('The features must give each node\'s id a list of its features, as in {"7": [4, 9]}.')
    rows = [
        (node, *pair)
        for node, own in source.items()
        for pair in (own if isinstance(own, Mapping) else dict.fromkeys(map(str, own), 1)).items()
    ]
    return read_table(pd.DataFrame(rows, columns=["node", "feature", "value"]), role="features")


def _name_columns(table: Table, data: Dataset, request: Request) -> tuple[Table, str | None, str, str, str | None]:
    """The table below its header, and its columns of graphs, nodes, features and values."""
    row = table.find_header(lambda names: any(map(_NODE.fullmatch, names)) and any(map(_FEATURE.fullmatch, names)))
    first = table.first_row
    if row is None and table.types is None and len(first) <= 3 and _starts_with_node(first, data):
        table = table.named(["node", "feature", "value"][: len(first)])
    else:
        table = table.with_header(row or 0)
        table = table.without(*(name for name in table.counters() if not _NODE.fullmatch(key(name))))
    owner = graph_column(table.cells, request)
    rest = table.without(*filter(None, [owner]))
    found = [rest.column_like(pattern) for pattern in (_NODE, _FEATURE, _VALUE)]
    unknown = [name for name in rest.cells if name not in found]
    node, feature, value = (name or (unknown.pop(0) if unknown else None) for name in found)
    if unknown and all(found):
        table, unknown = table.noting(f"Left out the columns {', '.join(unknown[:10])} of {table.path.name}."), []
    if node is None or feature is None or unknown or table.cells.empty:
        raise InputError(
            f"{table.path} has {len(table.cells):,} rows of {', '.join(table.cells.columns[:10])}, but `features=` "
            "takes rows of node, feature and perhaps value. A table with a row per node goes with `nodes=`."
        )
    if not all(found[:2]):
        if len(table.cells) > 2 and not found[1] and table.cells[node].is_unique and value and not found[2]:
            raise InputError(
                f"{table.path} has one row per node, so it may be a table for `nodes=`. If its rows are triples, "
                "name the columns node, feature and value."
            )
        table = table.noting(f"In {table.path.name}, the nodes are {node!r} and the features {feature!r}.")
    return table, owner, node, feature, value


def _starts_with_node(cells: list[str], data: Dataset) -> bool:
    return is_number(cells[0]) or cells[0] in map(str, data.complex.ids.tolist())


def _in_order(names: pd.Index) -> tuple[list[str], Indices]:
    """The distinct names, 2 before 10, and the place of each given one. Like all columns, they match in any case."""
    keys = [key(name) for name in names.tolist()]
    ordered = sorted(set(keys), key=lambda name: (len(name) if name.isdigit() else np.inf, name))
    return ordered, pd.Index(ordered).get_indexer(keys)


def _values(table: Table, name: str | None) -> NDArray[Any]:
    if name is None:
        return np.ones(len(table.cells))
    values = read_quantity(table, name, remedy="Write numbers like 1234.5, and give categories in a table of `nodes=`.")
    if (huge := np.abs(values) > 1e30).any():
        raise InputError(f"{table.where(huge.argmax())} has the value {values[huge][0]}, but must be within ±1e30.")
    return values


def _merge(table: Table, places: Indices, values: NDArray[Any], how: str | None) -> tuple[Indices, NDArray[Any]]:
    """One value for each place in the matrix. Repeats must agree, unless ``how`` merges them."""
    groups = pd.Series(values).groupby(places)
    if how in (None, "same") and (differs := groups.transform("first").to_numpy() != values).any():
        row = differs.argmax()
        raise InputError(
            f"{table.where(row)} and {table.where((places == places[row]).argmax())} give one feature of one node "
            "different values. Say how to merge repeats: set `merge=` to first, sum, mean, max or min."
        )
    merged = groups.agg("first" if how in (None, "same") else how)
    return merged.index.to_numpy(), merged.to_numpy()
