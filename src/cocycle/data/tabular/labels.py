"""Labels of whole complexes, from a table of their own."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from cocycle.data.attributes import find_column, key
from cocycle.data.dataset import Dataset
from cocycle.data.request import Request
from cocycle.data.splitting.own_splits import split_columns
from cocycle.data.table import Table
from cocycle.data.table.columns import read_attributes, read_target
from cocycle.data.tabular.edge_header import GRAPH
from cocycle.data.target import Target
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices

_NAME = re.compile(rf"id|{GRAPH.pattern}|(?:file|mesh|complex) ?(?:name|id|path)?|path")
_SUFFIX = r"\.[A-Za-z][A-Za-z0-9]{1,6}(?:\.gz)?"
_LABEL = re.compile("label|class|target|y")


def name_label_columns(table: Table, request: Request) -> Table:
    """Without a target, the table is one bare column, or has a header that shows which column is meant."""
    if request.targets or (request.saved and request.saved.targets):
        table = table.with_header(table.find_header(lambda names: any(map(request.predicts, names))) or 0)
    elif table.cells.shape[1] == 1 and table.types is None:
        return table.named(["label"])
    elif (row := table.find_header(lambda names: any(map(_NAME.fullmatch, names)))) is not None or table.types:
        table = table.with_header(row or 0)
    elif table.cells.shape[1] == 2 and table.cells.iloc[:, 0].str.fullmatch(f".+{_SUFFIX}").all():
        return table.named(["file", "label"])
    else:
        raise _no_target(table, table.first_row)
    return table.without("") if "" in table.counters() else table


def with_labels(data: Dataset, table: Table, request: Request) -> Dataset:
    """Join a table from `name_label_columns`. Its other columns are those of whole complexes."""
    parts = split_columns(read_attributes(table, request), request, None)
    names = _targets(data, table, request, parts)
    columns = _key_columns(data, table.without(*names, *parts))
    rows = _by_key(data, table, columns) if columns else _by_position(data, table)
    if names:
        data = data.with_target(Target.joint([read_target(table, name, request) for name in names]).on(None, rows))
    how = f"on {', '.join(map(key if data.keys else str, columns))}" if columns else "by position"
    note = f"Joined {table.path.name} {how}: {(rows >= 0).sum():,} of the {len(rows):,} complexes have a row."
    data = replace(data, notes=(*data.notes, *table.notes, note))
    naming = [name for name in table.cells if _NAME.fullmatch(key(name)) and not request.settles(name, None)]
    rest = table.without(*{*names, *columns, *naming, *table.counters(), *filter(request.ignores, table.cells)})
    added = read_attributes(rest.on(rows), request.at(None))
    return replace(data, complex_attributes=data.complex_attributes.without(added.names).beside(added))


def _targets(data: Dataset, table: Table, request: Request, parts: list[str]) -> list[str]:
    if request.targets:
        where = f"{table.path}, whose first line is the header for `target=`,"
        return [find_column(name, table.cells, where) for name in request.targets]
    if request.saved and request.saved.targets:  # which this table lacks
        return []
    keys = [name for name in table.cells if _NAME.fullmatch(key(name)) or key(name) in map(key, data.keys)]
    rest = [name for name in table.cells if name not in keys + parts and not request.ignores(name)]
    if len(rest) > 1:
        rest = [name for name in rest if _LABEL.fullmatch(key(name))]
    if len(rest) != 1:
        raise _no_target(table, list(table.cells))
    return rest


def _no_target(table: Table, names: list[str]) -> InputError:
    return InputError(f"{table.path} has the columns {', '.join(names[:20])}. Name the one to predict with `target=`.")


def _key_columns(data: Dataset, table: Table) -> list[str]:
    """Those that name the complexes: by their heading, or else because they hold the complexes' names."""
    columns = {key(column): column for column in table.cells}
    if data.keys and all(key(name) in columns for name in data.keys):
        return [columns[key(name)] for name in data.keys]
    names = _names(data)
    headed = [column for column in table.cells if _NAME.fullmatch(key(column))]
    own_names = data.names is not None and (data.keys or not names.str.isdigit().all())
    for column in headed + list(table.cells if own_names else ()):
        if 2 * len(set(rows_of(names, _written(table, [column]))) - {-1}) > min(len(table.cells), len(names)):
            return [column]
    return headed[:1] if own_names else [columns["id"]] if "id" in columns else []


def _names(data: Dataset) -> pd.Index:
    return _whole(pd.Index(list(map(str, data.identify(None)["id"])), dtype=object))


def _whole(text: pd.Index) -> pd.Index:
    """4.0 is 4, and an accent is one character."""
    return text.str.normalize("NFC").str.replace(r"^(\d+)\.0+$", r"\1", regex=True)


def _written(table: Table, columns: list[str]) -> pd.Index:
    parts = [_whole(pd.Index(table.text(column), dtype=object)) for column in columns]
    return pd.Index(list(map(",".join, zip(*parts, strict=True))), dtype=object)


def rows_of(names: pd.Index, given: pd.Index) -> Indices:
    """The first row for each name, or −1. Names of files match with or without their folder and suffix."""

    def path(name: str) -> str:
        return name.replace("\\", "/").removeprefix("./")

    def file(name: str) -> str:
        return path(name).rpartition("/")[2]

    def bare(name: str) -> str:
        return re.sub(f"{_SUFFIX}$", "", path(name))

    best = np.full(len(names), -1)
    for spelling in (str, path, bare, file, lambda name: file(bare(name))):
        ours, theirs = names.map(spelling), given.map(spelling)
        if spelling is str or (ours.is_unique and theirs.is_unique):
            first = np.flatnonzero(~theirs.duplicated())
            rows = np.append(first, -1)[theirs[first].get_indexer(ours)]
            best = rows if (rows >= 0).sum() > (best >= 0).sum() else best
        if (best >= 0).sum() == min(len(names), len(given)):
            break
    return best


def _by_position(data: Dataset, table: Table) -> Indices:
    if len(data.keys) == 1:  # the order of files or graphs is ours, not the user's
        raise InputError(
            f"{table.path} does not say which complex each label is for. Give it a header, and a column "
            f"{data.keys[0]!r} with names like {_names(data)[0]!r}."
        )
    if len(table.cells) != len(data.complex):
        raise InputError(
            f"{table.path} has {len(table.cells):,} labels, but {data.name} has {len(data.complex):,} complexes. "
            f"Give one each, in order, or name the complexes under the header {','.join(data.keys) or 'id'}. "
            "A file with a header needs `target=`."
        )
    return np.arange(len(table.cells))


def _by_key(data: Dataset, table: Table, columns: list[str]) -> Indices:
    """The row of each complex, or −1."""
    given, names = _written(table, columns), _names(data)
    if (again := given.duplicated()).any():
        raise InputError(f"{table.where(again.argmax())} is a second row for {given[again][0]!r}. Keep one of them.")
    rows = rows_of(names, given)
    stray = ~np.isin(np.arange(len(given)), rows)
    # Names are the same in every file of a collection; a stray number more likely means counting from another start.
    counted = len(columns) == 1 and names.str.isdigit().all()
    if counted and stray.any() and (not data.keys or (rows < 0).any()):
        raise InputError(
            f"{table.where(stray.argmax())} has the id {given[stray][0]!r}, but the complexes of {data.name} run "
            f"from {names[0]} to {names[-1]}. Use those ids, or remove the column to join by position."
        )
    if (rows < 0).all():
        raise InputError(
            f"No row of {table.path} has the {', '.join(columns)} of a complex of {data.name}, like {names[0]}."
        )
    return rows
