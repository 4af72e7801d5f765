"""Sources and targets that are two kinds of node, such as users and films, and may share ids."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cocycle.data.edges import Colouring
from cocycle.data.request import Request
from cocycle.data.table import Table
from cocycle.data.table.grid import SAMPLE_ROWS
from cocycle.data.table.strings import positions
from cocycle.data.tabular.edge_header import EdgeTable
from cocycle.data.tabular.ends import is_called_after, two_kinds
from cocycle.data.tabular.joining import joined
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.topology.simplify import Simplified

type Listed = Sequence[tuple[Table, pd.Series]]
"""Tables of nodes, each with its ids."""


def has_two_kinds(edges: EdgeTable, ends: Indices, used: pd.Index, tables: Listed, request: Request) -> bool:
    """``ends`` has each row's places in ``used``. A number that both columns use may be one node or two."""
    if edges.hyperedge or edges.graph:
        if request.bipartite and not request.saved:
            raise InputError("`bipartite=True` goes with the edges of one graph. Leave it out.")
        return False
    by_name = two_kinds(*edges.ends)
    is_guess = request.bipartite and "bipartite" in request.inferred  # of a saved schema, whose kinds shared no id
    if (request.bipartite is not None and not is_guess) or by_name:
        return request.bipartite is not False and not _goes_either_way(ends, used)
    if by_name is False and (not tables or np.isin(*ends[:SAMPLE_ROWS].T).any()):
        return False
    sources, targets = (np.bincount(column, minlength=len(used)) > 0 for column in ends.T)
    if not (shared := sources & targets).any():
        held = [positions(used, ids) >= 0 for _, ids in tables]
        return any(
            own[side].all() and not own[~side].any() and side.sum() > 1 for own in held for side in (sources, targets)
        )
    is_one_table = len(tables) == 1 and not _named_kinds(edges, *tables[0])
    if by_name is False or is_guess or is_one_table or not used.str.isdigit().all():
        return False
    raise InputError(
        f"{edges.table.path} has the id {used[shared.argmax()]} both as {edges.ends[0]!r} and as {edges.ends[1]!r}. "
        "Pass `bipartite=True` if those are two kinds of node, or `bipartite=False` if they are one. "
        + edges.table.first_rows()
    )


def number_apart(
    edges: EdgeTable, ends: Indices, used: pd.Index, tables: Listed
) -> tuple[Indices, pd.Index, NDArray[np.int8], Table | None]:
    """The nodes of each row; and the id, the kind and the other columns of each node."""
    sides = [used[pd.unique(column)] for column in ends.T]
    lists = [*(ids for _, ids in tables), *map(pd.Series, sides)]
    kinds = [*(_kinds_of(edges, sides, *one) for one in tables), *(np.full(len(sides[k]), k) for k in (0, 1))]
    codes, names = pd.factorize(pd.concat(lists))
    numbers, nodes = pd.factorize(2 * codes + np.concatenate(kinds))
    *rows, sources, targets = np.split(numbers, np.cumsum([len(some) for some in lists[:-1]]))
    renumbered = [own[positions(used, sides[k])][ends[:, k]] for k, own in enumerate((sources, targets))]
    table = joined([(one, own) for (one, _), own in zip(tables, rows, strict=True)], len(nodes)) if tables else None
    return np.stack(renumbered, axis=1), names[nodes // 2], (nodes % 2).astype(np.int8), table


def _goes_either_way(ends: Indices, used: pd.Index) -> bool:
    """Whether each id is one node, though both columns have it, because rows list the two kinds in either order."""
    if not np.bincount(ends[:, 0], minlength=len(used))[ends[:, 1]].any():
        return False
    if (colouring := Colouring.of(ends, len(used))) is None:
        return False
    simple = Simplified(ends, len(used), str)
    return colouring.is_telling(len(simple.edges)) or bool(simple.ways.all() and not used.str.isdigit().all())


def _named_kinds(edges: EdgeTable, table: Table, ids: pd.Series) -> list[int]:
    """The ends after which a table's column of ids, or else its file, is called."""
    for name in (str(ids.name), table.path.stem):
        if found := [kind for kind, end in enumerate(edges.ends) if is_called_after(name, end)]:
            return found
    return []


def _kinds_of(edges: EdgeTable, sides: list[pd.Index], table: Table, ids: pd.Series) -> NDArray[Any]:
    """Those of a table's rows. It is of one kind, unless no id is of both."""
    held = [side.isin(ids) for side in sides]
    if sides[0].isin(sides[1]).any():
        fitting = _named_kinds(edges, table, ids) or [kind for kind in (0, 1) if held[kind].all()]
    elif len(fitting := [kind for kind in (0, 1) if held[kind].any()]) == 2:
        return ids.isin(sides[1]).to_numpy(int)
    if len(fitting) != 1:
        raise InputError(
            f"{table.path} may list the nodes of {edges.ends[0]!r} or those of {edges.ends[1]!r}. Give its column of "
            "ids one of those names, in its header or with `node_names=`; or pass `bipartite=False` for one kind."
        )
    return np.full(len(ids), fitting[0])
