"""Several tables of nodes as one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

from cocycle.data.attributes import key
from cocycle.data.table import Table
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices


def joined(parts: Sequence[tuple[Table, Indices]], count: int) -> Table:
    """A row for each of so many nodes, given the node of each row of each table. What no table says is a gap."""

    def placed(table: Table, nodes: Indices) -> Table:
        rows = np.full(count, -1)
        rows[nodes] = np.arange(len(nodes))
        return table.on(rows)

    return reduce(_beside, (placed(*part) for part in parts))


def _beside(left: Table, right: Table) -> Table:
    """They may share a column, if they agree wherever both have a value."""
    known, cells = {key(name): name for name in left.cells}, left.cells
    shared = [name for name in right.cells if key(name) in known]
    for name in shared:
        before, now = left.text(known[key(name)]).array, right.text(name).array
        if (differs := (before != now) & (before != "") & (now != "")).any():
            raise InputError(
                f"{left.path} and {right.path} both have the column {name!r}, with {before[differs][0]!r} and "
                f"{now[differs][0]!r} for one node. Rename one of the two."
            )
        cells = cells.assign(**{known[key(name)]: pd.Series(before).mask(before == "", now).array})
    return replace(
        left.noting(*right.notes),
        path=Path(f"{left.path.name} joined with {right.path.name}"),
        cells=pd.concat([cells, right.without(*shared).cells.set_axis(cells.index)], axis=1),
        types=left.types if right.types is None else (left.types or {}) | right.types,
    )
