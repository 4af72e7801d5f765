"""Where the header of an edge table is, and which of its columns hold ends, hyperedges and graphs."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from cocycle.data.attributes import key
from cocycle.data.request import Request
from cocycle.data.table import Table
from cocycle.data.table.columns import MISSING, find_column, is_number
from cocycle.data.table.strings import holds
from cocycle.errors import InputError

FIRST_ROWS = 1000  # that show what the rows below a header look like
SAMPLE_ROWS = 100_000
NODE = "(?:node|vertex|id|node ?id|name)"
WEIGHT = re.compile("(?:edge ?)?weights?")
GRAPH = re.compile(r"graph ?(?:id|no\.?|nr|num|number|index|idx|name|indicator)?|(?:complex|mol|molecule) ?id")
ID_SPACE = r"(?:\(.*\))?"  # as in Neo4j's :ID(Person)
_SOURCE = re.compile(rf"(?:source|src|from|start) ?{NODE}?|{NODE} ?[1a]|u|:start id{ID_SPACE}")
_TARGET = re.compile(rf"(?:target|dst|dest|destination|to|end) ?{NODE}?|{NODE} ?[2b]|v|:end id{ID_SPACE}")
_TIMES = ("start", "end")  # of an edge's ends, or of when it held
_TRIPLES = (["head", "relation", "tail"], ["subject", "predicate", "object"])
_EDGE_NUMBER = re.compile(r"(?:edge|link) ?(?:id|no\.?|nr|num|number|index)?")
_HYPEREDGE = re.compile(r"hyper[- ]?edges? ?(?:id|no\.?|nr|num|number|index|idx|name)?")
_MEMBER = re.compile(rf"{NODE}|nodes|member(?: id)?|node (?:index|idx|name)|vertex id")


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
    guessed
        Whether the ends were told by their places, for want of usual names.
    """

    table: Table
    ends: list[str]
    counters: list[str]
    graph: str | None = None
    hyperedge: str | None = None
    guessed: bool = False


def name_columns(table: Table, ids: pd.Index | None, request: Request, graphs_known: bool = False) -> EdgeTable:
    """``ids`` are those of the node table, if there is one; ``graphs_known`` says that it has a column of graphs."""
    if table.cells.shape[1] < 2:
        raise InputError(
            f"{table.path} has one column, but an edge list needs two, with a comma, semicolon or tab between."
        )
    row = _find_header(table, ids, request)
    if row is None and _known_ends(list(table.comment)):
        heading, table = str(table.path), table.named(table.comment)
    elif row is None:
        return _without_header(table, request)
    else:
        heading, table = table.where(row), table.with_header(row)
    graph = graph_column(table.cells, request)
    if request.graph_id and not graphs_known:
        graph = _given(table, request.graph_id)
    names = [name for name in table.cells if name != graph]
    hyperedge = _given(table, request.hyperedge) if request.hyperedge else _hyperedge(table.only(*names), request)
    if hyperedge is not None:
        return _incidences(table, heading, graph, hyperedge)
    numbered = [name for name in names if _EDGE_NUMBER.fullmatch(key(name)) and (graph or table.cells[name].is_unique)]
    counters = table.only(*names).counters() + numbered
    if known := _known_ends(names):
        _require_no_times(names, known, heading)
        ids_of_edges = [name for name in names if key(name) in ("id", "suid") and table.cells[name].is_unique]
        return EdgeTable(table, [names[i] for i in known], counters + ids_of_edges, graph)
    candidates = [name for name in names if not WEIGHT.fullmatch(key(name))]
    counters = counters[: max(len(candidates) - 2, 0)]
    candidates = [name for name in candidates if name not in counters]
    if len(candidates) < 2 or (len(candidates) > 2 and not _first_two_are_ends(table.cells[candidates])):
        raise InputError(
            f"{heading} does not tell which columns hold the ends of an edge. Name them source and target; or pass "
            "`graph_id=` for a column of graphs, or `hyperedge=` for rows of node and hyperedge."
        )
    table = table.noting("Edges join the columns {!r} and {!r}.".format(*candidates))
    return EdgeTable(table, candidates[:2], counters, graph, guessed=not table.cells.empty)


def graph_column(names: Iterable[str], request: Request) -> str | None:
    """The one that the user named, or else one with a usual name."""
    if given := [name for name in names if request.graph_id and key(name) == key(request.graph_id)]:
        return given[0]
    return next((name for name in names if GRAPH.fullmatch(key(name)) and not request.settles(name, 0, 1)), None)


def names_roles(row: list[str]) -> bool:
    """Whether a row has a name that only a list of edges or incidences would give a column."""
    names = list(map(key, row))
    ends = _known_ends(row)
    usual = any(pattern.fullmatch(name) for pattern in (WEIGHT, GRAPH, _HYPEREDGE) for name in names)
    return usual or bool(ends and (len(row) < 8 or max(len(names[end]) for end in ends) > 1))


def _place(table: Table, option: str | None) -> int | None:
    """A column may be given by its number, from 1."""
    if option is None or not re.fullmatch(r"[1-9]\d{0,5}", option):
        return None
    if int(option) > table.cells.shape[1]:
        raise InputError(f"{table.path} has {table.cells.shape[1]} columns, and so no column {option}.")
    return int(option) - 1


def _given(table: Table, option: str) -> str:
    place = _place(table, option)
    return find_column(option, table.cells, table.path) if place is None else table.cells.columns[place]


def _find_header(table: Table, ids: pd.Index | None, request: Request) -> int | None:
    if table.types is not None:
        return 0
    if request.header is False:
        return None
    given = {key(name) for name in (request.graph_id, request.hyperedge) if name and _place(table, name) is None}

    def is_telling(names: list[str]) -> bool:
        graphs = len(names) > 2 and any(GRAPH.fullmatch(name) and name != "graph" for name in names)
        incidences = any(map(_EDGE_NUMBER.fullmatch, names)) and any(map(_MEMBER.fullmatch, names))
        return graphs or incidences or any(name in given or _HYPEREDGE.fullmatch(name) for name in names)

    if (row := table.find_header(is_telling)) is not None:
        if not request.header and not _under_titles(table, row, [0, 1]):
            raise _ambiguous(table, row)
        return row
    if (place := _place(table, request.graph_id)) is not None and table.cells.shape[1] > 2:
        table = table.without(table.cells.columns[place])
    return _header_row(table, ids, insist=bool(request.header))


def _without_header(table: Table, request: Request) -> EdgeTable:
    special = {}
    for name, option in {"graph": request.graph_id, "hyperedge": request.hyperedge}.items():
        if option is not None:
            if (place := _place(table, option)) is None or place in special:
                raise InputError(f"{table.path} has no header with {option!r}. Give that column's number, from 1.")
            special[place] = name
    ends, width = ["node"] if request.hyperedge else ["source", "target"], table.cells.shape[1]
    if not 0 <= width - len(special) - len(ends) <= 1:
        raise InputError(f"{table.path} has {width} columns and no header. Name them: source, target, weight, ...")
    if width == 3 and not special and _has_relations(table):
        table = table.named(["source", "relation", "target"])
        return EdgeTable(table.noting("With no header, the middle column is read as the kind of edge."), ends, [])
    if table.first_row == list("012"[:width]) and not _recurs(table.take(slice(FIRST_ROWS)), 0, [0, 1]):
        table = table.noting("The first row is read as an edge from 0 to 1. If pandas wrote it, pass `header=True`.")
    rest = iter([*ends, "weight"])
    table = table.named([special.get(place) or next(rest) for place in range(width)])
    if "weight" in table.cells:
        table = table.noting(f"With no header, the {'last' if special else 'third'} column is read as the weight.")
    return EdgeTable(table, ends, [], request.graph_id and "graph", request.hyperedge and "hyperedge")


def _has_relations(table: Table) -> bool:
    """Whether rows are like "ann likes bob", as in knowledge graphs and Cytoscape's SIF."""
    first, middle, last = (set(column.tolist()) for _, column in table.cells.head(SAMPLE_ROWS).items())
    if table.path.suffix.lower() == ".sif":
        return True
    return bool(first & last) and not middle & (first | last) and not any(map(is_number, last))


def _hyperedge(table: Table, request: Request) -> str | None:
    """A column called hyperedge; or one called edge, if its values repeat beside one called node."""
    if _known_ends(list(table.cells)):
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
    cells = table.cells[members[0]].head(SAMPLE_ROWS)
    if table.cells[hyperedge].head(SAMPLE_ROWS).is_unique and 2 * cells.str.contains("[ ,;|]").sum() > len(cells) > 1:
        raise InputError(
            f"{table.where(0)} has {cells.iloc[0][:60]!r}, and each {hyperedge!r} has one row, so these look like "
            "lists of nodes. Give a row for each node of each hyperedge."
        )
    return EdgeTable(table, members[:1], counters, graph, hyperedge)


def _known_ends(names: list[str]) -> list[int] | None:
    keys = list(map(key, names))
    if keys[:3] in _TRIPLES:
        return [0, 2]
    order = sorted(range(len(keys)), key=lambda i: keys[i] in _TIMES)
    found = [next((i for i in order if end.fullmatch(keys[i])), -1) for end in (_SOURCE, _TARGET)]
    return found if min(found) >= 0 else None


def _require_no_times(names: list[str], ends: list[int], heading: str) -> None:
    """After a pair like user1 and user2, start and end may well be times."""
    if min(ends) < 2 or tuple(key(names[end]) for end in ends) != _TIMES:
        return
    if re.fullmatch(r"(.*)(?:1,\1[2]| a,\1 b)", f"{key(names[0])},{key(names[1])}"):
        raise InputError(
            f"{heading} may have the ends of an edge in {names[0]!r} and {names[1]!r}, or in start and end. Name "
            "them source and target."
        )


def _first_two_are_ends(cells: pd.DataFrame) -> bool:
    """Whether they share values, and no later column pairs as well with the second."""
    sample = cells.iloc[:: len(cells) // SAMPLE_ROWS + 1]
    first, second, *later = (set(sample[name].unique().tolist()) for name in cells)
    shared, *rivals = (len(second & other) / max(len(second | other), 1) for other in (first, *later))
    counts_rows = cells.iloc[:, 0].str.fullmatch(r"\d{1,9}").all() and any(
        np.array_equal(np.sort(cells.iloc[:, 0].astype(np.int64)), np.arange(len(cells)) + start) for start in (0, 1)
    )
    return key(cells.columns[0]) != "id" and max(rivals) < shared and not (counts_rows and any(rivals))


def _header_row(table: Table, ids: pd.Index | None, insist: bool) -> int | None:
    for row, names in enumerate(table.top):
        if (columns := _known_ends(names)) is None:
            continue
        ends = [names[i] for i in columns]
        if max(map(len, ends)) == 1 and (row > 0 or (not insist and _recurs(table, row, columns))):
            continue  # u and v are usual names for nodes
        could_be_edge = not insist and (len(names) == 2 or all(map(is_number, names[2:])))
        if could_be_edge:
            could_be_edge = _recurs(table, row, columns) if ids is None else all(holds(ids, [end]) for end in ends)
        if not insist and (could_be_edge or not _under_titles(table, row, columns)):
            raise _ambiguous(table, row)
        return row
    if row := _words_above_numbers(table):
        if not insist and not _under_titles(table, row, [0, 1]):
            raise _ambiguous(table, row)
        return row
    if _has_title_and_words(table, ids):
        if not insist:
            raise _ambiguous(table, 1)
        return 1
    return 0 if insist or _starts_with_header(table, ids) else None


def _below(table: Table, row: int) -> pd.DataFrame:
    """Without copies of the row itself, which say nothing about what it is."""
    below, copies = table.cells.iloc[row + 1 :], table.copies(row)
    return below[~copies] if copies.any() else below


def _recurs(table: Table, row: int, columns: list[int]) -> bool:
    """Whether an edge below a row names one of its cells."""
    cells = table.cells.iloc[row, columns].tolist()
    return _holds(table.cells.iloc[row + 1 :, columns], cells) and _holds(_below(table, row).iloc[:, columns], cells)


def _holds(cells: pd.DataFrame, values: list[str]) -> bool:
    return any(holds(column, values) for _, column in cells.items())


def _under_titles(table: Table, row: int, columns: list[int]) -> bool:
    """Whether the rows above one neither name a node of the edges below it nor look like those edges."""

    def looks(rows: pd.DataFrame) -> set[tuple[tuple[bool, ...], ...]]:
        return {tuple((not cell, is_number(cell), " " in cell) for cell in cells) for cells in rows.to_numpy()}

    above, below = table.cells.iloc[:row, columns], table.cells.iloc[row + 1 :, columns]
    return not (
        row and (looks(above) & looks(below.head(FIRST_ROWS // 2)) or _holds(below, above.to_numpy().ravel().tolist()))
    )


def _words_above_numbers(table: Table) -> int:
    """The last row near the top with words for both ends, if only numbers follow it; otherwise 0."""
    top = [cells[:2] for cells in table.top]
    words = [row for row, ends in enumerate(top) if ends != top[0] and all(end and not is_number(end) for end in ends)]
    if not words:
        return 0
    row = top.index(top[words[-1]])
    below = _below(table.take(slice(FIRST_ROWS)), row).iloc[:, :2].to_numpy().ravel()
    return row if len(below) and all(map(is_number, below)) else 0


def _has_title_and_words(table: Table, ids: pd.Index | None) -> bool:
    """Whether a row like "Exported,2024" stands above two words that no edge names."""
    if len(table.cells) < 3:
        return False
    title, words = table.cells.iloc[:2, :2].to_numpy().tolist()
    if not title[0] or sum(map(is_number, title)) != 1 or any(map(is_number, words)):
        return False
    listed = ids is not None and holds(ids, title + words)
    return not listed and _under_titles(table, 1, [0, 1]) and not _recurs(table, 1, [0, 1])


def _starts_with_header(table: Table, ids: pd.Index | None) -> bool:
    first, below = table.first_row, _below(table.take(slice(FIRST_ROWS)), 0)
    numeric = [i for i in range(len(first)) if len(below) and below.iloc[:, i].map(is_number).all()]
    if first[0] == "" or any(WEIGHT.fullmatch(key(first[i])) for i in numeric):
        return True
    if ids is not None and holds(ids, first[:2]):
        return False
    if any(map(is_number, first[:2])) or _recurs(table, 0, [0, 1]):
        return False
    if ids is not None or numeric:
        return not any(is_number(first[i]) or first[i].lower() in MISSING for i in numeric)
    raise _ambiguous(table, 0)


def _ambiguous(table: Table, row: int) -> InputError:
    return InputError(
        f"{table.where(row)} ({', '.join(table.cells.iloc[row, :3])}) may be a header or an edge. Pass "
        f"`header=True` or `header=False`{'; the first skips the lines above it as titles' if row else ''}."
    )
