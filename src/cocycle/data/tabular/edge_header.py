"""The names of an edge table's columns, and which of them hold ends, hyperedges and graphs."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cocycle.data.attributes import find_column, key
from cocycle.data.request import Request
from cocycle.data.schema import Schema
from cocycle.data.table import Table
from cocycle.data.table.columns import is_number
from cocycle.data.table.dates import DATE
from cocycle.data.table.strings import factorize
from cocycle.data.tabular.ends import NODE, choose_ends, is_called_after, named_ends
from cocycle.data.tabular.header_row import FIRST_ROWS, WEIGHT, Ambiguous, ambiguous, header_row, recurs, under_titles
from cocycle.errors import InputError
from cocycle.options import keyword

GRAPH = re.compile(r"graph ?(?:id|no\.?|nr|num|number|index|idx|name|indicator)?|(?:complex|mol|molecule) ?id")
KONECT = re.compile(r"% *(sym|asym|bip) +(\S+).*")
_EDGE_NUMBER = re.compile(r"(?:edge|link) ?(?:id|no\.?|nr|num|number|index)?")
_HYPEREDGE = re.compile(r"hyper[- ]?edges? ?(?:id|no\.?|nr|num|number|index|idx|name)?")
_MEMBER = re.compile(rf"{NODE}|nodes|member(?: id)?|node (?:index|idx|name)|vertex id")
_TIMES = rf"{DATE.pattern}|(?:19|20)\d\d|[1-3]\d{{9}}(?:\d{{3}})?(?:\.\d+)?|[1-9]\d{{8}}"  # dates, years or Unix times


class EdgeTable(NamedTuple):
    """A table below its header.

    Attributes
    ----------
    ends
        The columns of nodes: two, or one beside that of the ``hyperedge``.
    counters
        Columns that only number the rows.
    graph
        The column that says which of many graphs a row is in.
    names
        Those that were given to the columns, if there was no header.
    """

    table: Table
    ends: list[str]
    counters: list[str]
    graph: str | None = None
    hyperedge: str | None = None
    names: tuple[str, ...] = ()


def name_columns(table: Table, ids: pd.Index | None, request: Request, graphs_known: bool = False) -> EdgeTable:
    """``ids`` are those of the node table, if there is one; ``graphs_known`` says that it has a column of graphs."""
    if table.cells.shape[1] < 2:
        raise InputError(
            f"{table.path} has one column, but an edge list needs two, with a comma, semicolon or tab between."
        )
    request = _as_it_applies(request, table, graphs_known)
    row = _find_header(table, ids, request)
    heading = str(table.path) if row is None else table.heading(row)
    if request.names:
        table = _without_counts(table, request) if row is None else table
        table = given_names(
            table if row is None or table.types is not None else table.take(slice(row + 1, None)),
            request.names,
            "`names=`",
        )
    elif row is not None:
        table = table.with_header(row)
    elif named_ends(list(table.comment)):
        table = table.named(table.comment)
    else:
        return _without_header(table, request)
    found = _roles(table, heading, ids, request, graphs_known)
    return found._replace(names=tuple(table.cells) if request.names else ())


def given_names(table: Table, names: Iterable[str], argument: str, stem: str = "column") -> Table:
    """Columns past the names are called by their numbers."""
    names, width = list(names), table.cells.shape[1]
    if len(names) > width or len(set(map(key, names))) < len(names):
        raise InputError(
            f"{table.path} has {width} columns, so {argument} takes up to as many different names, and not "
            f"{','.join(names)}. {table.first_rows()}"
        )
    return table.named(names + [f"{stem}{number + 1}" for number in range(len(names), width)])


def _as_it_applies(request: Request, table: Table, graphs_known: bool) -> Request:
    """A model's schema says what its own files looked like. A new file may show that it looks otherwise."""
    if (saved := request.saved) is None:
        return request
    wanted = set(map(key, saved.ends))
    row = table.find_header(lambda names: bool(wanted) and wanted <= set(names))
    row = table.find_header(named_ends) if row is None else row
    if request.header == saved.header:
        request = replace(request, header=True if row is not None else None if saved.header else saved.header)
    if request.names == saved.names:
        fitting = (saved.names, tuple(name for name in saved.names if not saved.predicts(name)))
        names = next((some for some in fitting if len(some) == table.cells.shape[1] and row is None), ())
        request = replace(request, names=names)
    held = set(map(key, request.names or table.top[row or 0]))
    for role in ("ends", "graph_id", "hyperedge"):
        before, now = getattr(saved, role), getattr(request, role)
        is_held = bool(before) and set(map(key, np.ravel(before))) <= held
        if is_held and key(now) != key(before) and not all(map(str.isdigit, np.ravel(now))):
            raise saved.contradicted(role)
        unknown = [n for n in held - wanted if not (saved.settles(n, 1) or WEIGHT.fullmatch(n) or GRAPH.fullmatch(n))]
        is_renamed = role == "graph_id" and not graphs_known and len(unknown) > 2 * (not wanted <= held)
        if now == before and not is_held and not is_renamed:
            request = replace(request, **{role: () if role == "ends" else None})  # type: ignore[arg-type]
    return request


def _roles(table: Table, heading: str, ids: pd.Index | None, request: Request, graphs_known: bool) -> EdgeTable:
    graph = graph_column(table.cells, request)
    if request.graph_id and not graphs_known:
        graph = given_column(table, request.graph_id)
    names = [name for name in table.cells if name != graph]
    if request.hyperedge or (not request.ends and _hyperedge(table.only(*names), request)):
        hyperedge = given_column(table, request.hyperedge or str(_hyperedge(table.only(*names), request)))
        return _incidences(table, heading, graph, hyperedge)
    numbered = [name for name in names if _EDGE_NUMBER.fullmatch(key(name)) and (graph or table.cells[name].is_unique)]
    counters = table.only(*names).counters() + numbered
    if not (ends := [given_column(table, end) for end in request.ends]):
        free = [name for name in names if not WEIGHT.fullmatch(key(name))]
        unsaid = [name for name in free if not (request.predicts(name) or request.ignores(name))]
        free = unsaid if len(unsaid) > 1 and not request.saved and named_ends(unsaid) else free
        free = [name for name in free if name not in counters[: max(len(free) - 2, 0)]]
        ends = choose_ends(table, free, ids, heading)
        ends = _in_saved_order(ends, request.saved, heading) if request.saved and request.saved.ends else ends
        table = table if named_ends(ends) else table.noting("Edges join the columns {!r} and {!r}.".format(*ends))
    counters += [name for name in names if re.fullmatch("id|suid|.+ id", key(name)) and _numbers_rows(table, name)]
    return EdgeTable(table, ends, [name for name in dict.fromkeys(counters) if name not in ends], graph)


def _in_saved_order(ends: list[str], saved: Schema, heading: str) -> list[str]:
    """For ends that have other names than in a model's training data."""
    along, against = (
        sum(is_called_after(a, b) or is_called_after(b, a) for a, b in zip(order, saved.ends, strict=True))
        for order in (ends, ends[::-1])
    )
    if along == against and (saved.directed or saved.bipartite) and not (named_ends(ends) or named_ends([*saved.ends])):
        raise InputError(
            f"{heading} does not tell which of its columns is the model's {saved.ends[0]!r}. Pass "
            f"{keyword('ends', ','.join(ends))} or {keyword('ends', ','.join(ends[::-1]))}."
        )
    return ends[::-1] if against > along else ends


def _numbers_rows(table: Table, name: str) -> bool:
    return table.cells[name].head(FIRST_ROWS).is_unique and table.cells[name].is_unique


def graph_column(names: Iterable[str], request: Request) -> str | None:
    """The one that the user named, or else one with a usual name."""
    if given := [name for name in names if request.graph_id and key(name) == key(request.graph_id)]:
        return given[0]
    return next((name for name in names if GRAPH.fullmatch(key(name)) and not request.settles(name, 0, 1)), None)


def names_roles(row: list[str]) -> bool:
    """Whether a row has a name that only a list of edges or incidences would give a column."""
    names = list(map(key, row))
    ends = next(iter(named_ends(row)), None)
    usual = any(pattern.fullmatch(name) for pattern in (WEIGHT, GRAPH, _HYPEREDGE) for name in names)
    return usual or bool(ends and (len(row) < 8 or max(len(names[end]) for end in ends) > 1))


def _place(table: Table, option: str | None) -> int | None:
    """A column may be given by its number, from 1."""
    if option is None or not re.fullmatch(r"[1-9]\d{0,5}", option):
        return None
    if int(option) > table.cells.shape[1]:
        raise InputError(f"{table.path} has {table.cells.shape[1]} columns, and so no column {option}.")
    return int(option) - 1


def given_column(table: Table, option: str) -> str:
    place = None if option in table.cells else _place(table, option)
    return find_column(option, table.cells, table.path) if place is None else table.cells.columns[place]


def _find_header(table: Table, ids: pd.Index | None, request: Request) -> int | None:
    if table.types is not None:
        return 0
    if request.header is False:
        return None
    if request.names and request.header is None:
        with suppress(Ambiguous):
            return _find_header(table, ids, replace(request, names=(), ends=request.names))
        return table.find_header(lambda names: names[: len(request.names)] == list(map(key, request.names)))
    if any(map(request.predicts, table.first_row)) and table.find_header(named_ends) is None:
        return 0
    columns = (request.graph_id, request.hyperedge, *request.ends)
    given = {key(name) for name in columns if name and _place(table, name) is None}

    def is_telling(names: list[str]) -> bool:
        graphs = len(names) > 2 and any(GRAPH.fullmatch(name) and name != "graph" for name in names)
        incidences = any(map(_EDGE_NUMBER.fullmatch, names)) and any(map(_MEMBER.fullmatch, names))
        return graphs or incidences or any(name in given or _HYPEREDGE.fullmatch(name) for name in names)

    if (row := table.find_header(is_telling)) is not None:
        if not request.header and not under_titles(table, row, [0, 1]):
            raise ambiguous(table, row)
        return row
    if (place := _place(table, request.graph_id)) is not None and table.cells.shape[1] > 2:
        table = table.without(table.cells.columns[place])
    return header_row(table, ids, insist=bool(request.header))


def _without_header(table: Table, request: Request) -> EdgeTable:
    ends, width, special = ["node"] if request.hyperedge else ["source", "target"], table.cells.shape[1], {}
    options = {"graph": request.graph_id, "hyperedge": request.hyperedge} | dict(zip(ends, request.ends, strict=False))
    for name, option in options.items():
        if option is not None:
            if (place := _place(table, option)) is None or place in special:
                raise InputError(f"{table.path} has no header with {option!r}. Give that column's number, from 1.")
            special[place] = name
    table = table if special else _without_counts(table, request)
    if table.first_row == list("012"[:width]) and not recurs(table.take(slice(FIRST_ROWS)), 0, [0, 1]):
        table = table.noting("The first row is read as an edge from 0 to 1. If pandas wrote it, pass `header=True`.")
    rest = [place for place in range(width) if place not in special]
    if not request.ends:
        if len(rest) < len(ends):
            raise InputError(f"{table.path} has {width} columns, which leaves too few for the nodes.")
        if width == 3 and not special and _has_relations(table):
            table = table.noting("With no header, the middle column is read as the kind of edge.")
            special[rest.pop(1)] = "relation"
        special, rest = special | dict(zip(rest, ends, strict=False)), rest[len(ends) :]
    if konect := next(filter(None, map(KONECT.fullmatch, table.titles)), None):
        special |= dict(zip(rest, ["weight" if re.search("pos|unw", konect[2]) else "rating", "time"], strict=False))
    elif len(rest) == 1 and rest[0] == width - 1:
        special[width - 1] = name = _last_column(table, ask=not request.ends)
        table = table.noting(f"With no header, the {'third' if width == 3 else 'last'} column is read as the {name}.")
    elif rest and not request.ends:
        raise InputError(
            f"{table.path} has {width} columns and no header. Name them, like "
            f'`names="source,target,rating,time"`; or number the ends, like `ends="1,2"`. {table.first_rows()}'
        )
    for place in (place for place in rest if "time" not in special.values() and place not in special):
        if table.sample(table.cells.columns[place]).str.fullmatch(_TIMES).all():
            special[place] = "time"
    names = tuple(special.get(place, f"column{place + 1}") for place in range(width))
    graph, hyperedge = request.graph_id and "graph", request.hyperedge and "hyperedge"
    return EdgeTable(table.named(names), ends, [], graph, hyperedge, names)


def _last_column(table: Table, ask: bool) -> str:
    """Whether it holds times or weights; unless it may as well hold an end, or a time that is only a count."""
    first, second, last = (table.sample(name) for name in table.cells.columns[[0, -2, -1]])
    if last.str.fullmatch(_TIMES).all():
        return "time"
    if ask and table.cells.shape[1] == 3 and _may_start_with_times(first, second, last):
        raise InputError(
            f"{table.path} has no header, and its last two columns look more alike than its first two. Say which "
            f'are the ends: `ends="2,3"` or `ends="1,2"`. {table.first_rows()}'
        )
    steps = np.diff(pd.to_numeric(last, errors="coerce"))
    if ask and (steps >= 0).all() and (steps > 0).sum() >= 10 and last.str.isdigit().all():
        raise InputError(
            f"{table.path} has no header, and its last column only rises, as times do. Say which it holds: "
            f'`names="source,target,time"` or `names="source,target,weight"`. {table.first_rows()}'
        )
    return "weight"


def _may_start_with_times(first: pd.Series, second: pd.Series, last: pd.Series) -> bool:
    """As lists of contacts do. A few small numbers in the last column are ratings, though they are ids too."""
    if first.str.fullmatch(_TIMES).all() and not second.str.fullmatch(_TIMES).all():
        return True
    one, two, three = (set(column.tolist()) for column in (first, second, last))
    before, after = (len(two & other) / len(two | other) for other in (one, three))
    are_alike = last.str.isdigit().all() and second.str.len().median() == last.str.len().median() > 2
    return (after > 2 * before and (after > 0.3 or len(three) > 10)) or (not before and are_alike)


def _without_counts(table: Table, request: Request) -> Table:
    """The first line may give the numbers of nodes and of edges."""
    first, below = table.first_row, table.take(slice(1, None))
    if request.header is False or str(len(below.cells)) not in first or not all(map(str.isdigit, first)):
        return table
    _, ids = factorize([below.cells.iloc[:, 0], below.cells.iloc[:, 1]])
    nodes, *others = sorted(first, key=lambda cell: cell == str(len(below.cells)))
    if len(ids) < 3 or others[:-1] not in ([], [nodes]) or not ids.str.isdigit().all():
        return table
    are_ids, highest = set(first[:2]) <= set(ids), max(map(int, ids))
    if (int(nodes) == len(ids) and not are_ids) or (request.saved and request.saved.header):
        return below.noting(f"Skipped the first line of {table.path.name}, which counts its nodes and edges.")
    if int(nodes) == len(ids) or (int(nodes) >= highest and not are_ids):
        names = keyword("names", ",".join(["source", "target", "weight"][: len(first)]))
        raise InputError(
            f"{table.where(0)} ({', '.join(first)}) may be an edge, or the numbers of nodes and edges. Pass "
            f"`header=False` to keep it, or `header=True` and {names} to skip it."
        )
    return table


def _has_relations(table: Table) -> bool:
    """Whether rows are like "ann likes bob", as in knowledge graphs and Cytoscape's SIF."""
    first, middle, last = (set(table.sample(name).tolist()) for name in table.cells)
    if table.path.suffix.lower() == ".sif":
        return True
    return bool(first & last) and not middle & (first | last) and not any(map(is_number, last))


def _hyperedge(table: Table, request: Request) -> str | None:
    """A column called hyperedge; or one called edge, if its values repeat beside one called node."""
    if named_ends(list(table.cells)):
        return None
    name = table.column_like(_HYPEREDGE)
    if name is None and (edge := table.column_like(_EDGE_NUMBER)) and table.column_like(_MEMBER):
        name = edge if table.cells.shape[1] == 2 or not table.cells[edge].is_unique else None
    return None if name is None or request.settles(name, 1) else name


def _incidences(table: Table, heading: str, graph: str | None, hyperedge: str) -> EdgeTable:
    rest = table.without(hyperedge, *filter(None, [graph]))
    counters = rest.counters()
    names = [name for name in rest.cells if name not in counters and not WEIGHT.fullmatch(key(name))]
    members = [name for name in names if _MEMBER.fullmatch(key(name))]
    members.sort(key=lambda name: key(name) in ("id", "name"))
    leading = [name for name in table.cells if name in (*names, hyperedge)][:2]
    if not (members := members or [name for name in leading if name != hyperedge and hyperedge in leading]):
        raise InputError(f"{heading} does not tell which column holds the nodes of each {hyperedge!r}. Name it node.")
    cells = table.sample(members[0])
    if table.cells[hyperedge].is_unique and 2 * cells.str.contains("[ ,;|]").sum() > len(cells) > 1:
        raise InputError(
            f"{table.where(0)} has {cells.iloc[0][:60]!r}, and each {hyperedge!r} has one row, so these look like "
            "lists of nodes. Give a row for each node of each hyperedge."
        )
    return EdgeTable(table, members[:1], counters, graph, hyperedge)
