"""The tables that Cytoscape and Neo4j export, as ordinary tables of edges and nodes."""

from dataclasses import replace

import pandas as pd

from cocycle.data.attributes import key
from cocycle.data.table import Table


def as_edges_and_nodes(table: Table) -> tuple[Table, Table | None]:
    row = table.find_header(
        lambda names: {"suid", "interaction"} <= {*names} or {"id", "labels", "start", "end"} <= {*names}
    )
    if row is None:
        return table, None
    named = replace(table.with_header(row), types=table.types or {})
    columns = {key(name): name for name in named.cells}
    if "_start" in named.cells:  # APOC lists the nodes, and then the relationships
        is_edge = (named.text("_start") != "").to_numpy()
        edges, nodes = _filled(named.take(is_edge)), _filled(named.take(~is_edge))
        return edges.without(*{"_id"} & {*edges.cells}), None if is_edge.all() else nodes
    if "source" in columns or not (name := columns.get("name") or columns.get("shared name")):
        return table, None
    written = zip(named.text(name), named.text(columns["interaction"]), strict=True)
    parts = [text.partition(f" ({kind}) ") for text, kind in written]  # as in "A (pp) B"
    if not all(kind for _, kind, _ in parts):
        return table, None
    ends = pd.DataFrame([part[::2] for part in parts], named.cells.index, ["source", "target"])
    own = [columns[one] for one in ("name", "selected", "shared name", "shared interaction") if one in columns]
    return replace(named, cells=ends.join(named.without(*own).cells)), None


def _filled(table: Table) -> Table:
    return table.without(*(name for name in table.cells if len(table.cells) and (table.text(name) == "").all()))
