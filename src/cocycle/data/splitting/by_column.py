"""The group or the time of each item, from a column of any rank; and the graph as it was at some time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cocycle.data.attributes import Attributes, find_column, key
from cocycle.data.dataset import Dataset
from cocycle.data.molecules.chemistry import scaffold
from cocycle.data.request import Request
from cocycle.data.selection import without_hyperedges
from cocycle.data.target import PAIRS
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.topology import Domain

Times = NDArray[np.float64]

SCAFFOLD = "scaffold"


@dataclass(frozen=True, eq=False)
class Timeline:
    """The time of each row of the edge list, or else of each edge; and for each split, when its three parts end.

    A row with no time is taken for the latest, and so is seen only by a part that ends with the data.
    """

    times: Times
    ends: list[tuple[float, ...]]

    def rows(self, number: int, part: int) -> NDArray[np.bool_]:
        """Those that exist by the end of a part: 0 for training, 1 for validation, 2 for the test."""
        return np.nan_to_num(self.times, nan=np.inf) <= self.ends[number][part]

    def graph(self, data: Dataset, number: int, part: int) -> Dataset:
        """All the nodes, with only those rows. Labels stay with their items."""
        if (rows := self.rows(number, part)).all():
            return data
        if data.pairs is not None:
            return data.with_pairs(rows)
        kept, target = np.flatnonzero(rows), data.target
        if data.complex.domain is Domain.GRAPH:
            return replace(data.with_edges(kept), target=target.on(1, kept) if target and target.rank == 1 else target)
        later = Request(ignore_hyperedges=tuple(map(str, np.flatnonzero(~rows))))
        fewer = without_hyperedges(replace(data, hyperedge_ids=None), later)
        ids = None if data.hyperedge_ids is None else data.hyperedge_ids[kept]
        return replace(fewer, hyperedge_ids=ids, notes=data.notes)

    def items(self, data: Dataset, rank: int | None, number: int, part: int) -> Indices:
        """The position in all the data of each item of that `graph`."""
        if rank not in (1, PAIRS):
            return np.arange(data.count(rank))
        rows = np.flatnonzero(self.rows(number, part))
        return rows if rank == PAIRS or data.pairs is None else np.setdiff1d(data.edge_of_pairs[rows], [-1])


def groups(data: Dataset, name: str, rank: int | None) -> Indices:
    """A number for each item's group, and −1 where the column has a gap. An end of the edges is a column too."""
    level: int | None
    data = _with_other_column(data, name)
    ends = [key(end) for end in data.schema.ends]
    if data.pairs is not None and key(name) in ends:
        level, column = PAIRS, pd.Series(data.pairs.ends[:, ends.index(key(name))])
    else:
        level, column = _column(data, name, rank, "split_by")
    codes = np.where(column.isna() | (column == ""), np.nan, pd.factorize(column)[0])
    low, high = (_on_items(data, codes, level, rank, name, how) for how in (np.fmin, np.fmax))
    if (mixed := low < high).any():
        raise InputError(
            f"The {data.level(rank)} {str(data.identify(rank)['id'][mixed.argmax()])!r} has "
            f"{data.level(level, plural=True)} with several values of {name!r}, so it is in no one group. Give "
            f"`split_by=` a column of the {data.level(rank, plural=True)}."
        )
    return np.nan_to_num(low, nan=-1).astype(np.int64)


def without_column(data: Dataset, name: str | None) -> Dataset:
    if name is None:
        return data
    found = {rank: [own for own in some.names if key(own) == key(name)] for rank, some in data.columns.items()}
    return data.with_columns({rank: data.columns[rank].without(names) for rank, names in found.items()})


def times(data: Dataset, name: str, rank: int | None) -> tuple[Times, Times | None]:
    """Those of the items, NaN where unknown; and those of a `Timeline`, if the edges have times on the same scale.

    A node or an edge dates from its first row. What is made of several cells dates from the last of them.
    """
    data = _with_other_column(data, name)
    level, column = _column(data, name, rank, "split_by_time")
    values, is_date = _as_times(column), column.name in data.columns[level].dates
    first = rank is not None and (level == PAIRS or rank == 0)
    own = _on_items(data, values, level, rank, name, np.fmin if first else np.fmax)
    if data.complex.domain not in (Domain.GRAPH, Domain.HYPERGRAPH):
        return own, None
    edges = data.columns_of(listed := 1 if data.pairs is None else PAIRS)
    if same := [other for other in edges.names if key(other) == key(name)]:
        of_edges = _as_times(_values(data, listed, same[0]))
    elif data.edge_times is not None:
        of_edges = data.edge_times.astype(np.float64)
        overlap = np.nanmin(of_edges) <= np.nanmax(values) and np.nanmin(values) <= np.nanmax(of_edges)
        if not overlap and not (is_date and data.schema.time in edges.dates):
            return own, None
    else:
        return own, None
    if rank in (1, PAIRS):  # an edge cannot be predicted before it exists
        own = np.maximum(own, _on_items(data, of_edges, listed, rank, name, np.fmin))
    return own, of_edges


def _with_other_column(data: Dataset, name: str) -> Dataset:
    """Molecules may be split by a column that is no feature, or by scaffold. Those with no ring are one group."""
    if data.molecules is None or key(name) in map(key, data.complex_attributes.names):
        return data
    smiles, others = data.molecules
    find_column(name, [SCAFFOLD, *others.names, *(one.name for one in data.targets), *data.schema.ignore], data.name)
    others = others.only(own for own in others.names if key(own) == key(name))
    if not others.names and key(name) == SCAFFOLD:
        others = Attributes(text=pd.DataFrame({SCAFFOLD: [scaffold(one) or "no ring" for one in smiles]}))
    return replace(data, complex_attributes=data.complex_attributes.beside(others))


def _column(data: Dataset, name: str, rank: int | None, option: str) -> tuple[int | None, pd.Series]:
    """That of the items themselves is preferred, and the rows of an edge list to the edges that they are merged to."""
    if data.target is not None and key(name) in (key(target.name) for target in data.targets):
        raise InputError(f"`{option}=` names the target {name!r}. Name a column that is known before the label is.")
    if data.schema.ignores(name):
        raise InputError(f"`{option}=` needs the column {name!r}, so take it out of `ignore=`.")
    levels = sorted(data.columns, key=lambda level: (level != (PAIRS if rank == 1 else rank), level != PAIRS))
    owner = {own: level for level in reversed(levels) for own in data.columns[level].names}
    found = find_column(name, owner, f"For `{option}=`, {data.name}")
    if ((column := _values(data, owner[found], found)).isna() | (column == "")).all():
        raise InputError(f"The column {found!r}, for `{option}=`, is empty in every row. Name another.")
    return owner[found], column


def _values(data: Dataset, level: int | None, name: str) -> pd.Series:
    columns = data.columns[level]
    columns.require_sound([name])
    return columns.numbers[name] if name in columns.numbers else columns.text[name]


def _as_times(column: pd.Series) -> Times:
    """Text may be numbers that were declared categories, or periods such as 2024-03 and 2024Q1."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float64)
    codes, written = pd.factorize(column.where(column != ""))
    found = pd.to_numeric(pd.Series(written, dtype=object), errors="coerce")
    if found.isna().any():
        year_first = pd.Series(written, dtype=object).where(written.str.match(r"\d{4}"))  # or 01/02 has two readings
        dates = pd.to_datetime(year_first, errors="coerce", format="mixed", utc=True)
        found = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    if found.isna().any():
        raise InputError(
            f"`split_by_time=` needs numbers or dates, like 2024-03-31, but the column {column.name!r} holds "
            f"{written[found.isna().argmax()]!r:.60}. Name another, or keep its values apart with `split_by=`."
        )
    return np.append(found.to_numpy(np.float64), np.nan)[codes]


def _on_items(data: Dataset, values: Times, level: int | None, rank: int | None, name: str, how: Any) -> Times:
    """From the cells of one level to the items that they touch. ``how`` combines several, and passes over gaps."""
    if level == rank:
        return values
    if level is None or rank is None:
        items, cells = (np.arange(data.count(rank)), data.owners(rank))
        if rank is None:
            items, cells = data.owners(level), np.arange(len(values))
    elif {level, rank} == {1, PAIRS}:
        rows = np.flatnonzero(data.edge_of_pairs >= 0)
        items, cells = (rows, data.edge_of_pairs[rows]) if rank == PAIRS else (data.edge_of_pairs[rows], rows)
    elif 0 in (level, rank):
        items, cells = _members(data, rank) if rank else _members(data, level)[::-1]
    else:
        raise InputError(
            f"The column {name!r} is of the {data.level(level, plural=True)}, but the {data.level(rank, plural=True)} "
            "are to be split. Put it beside the target, or on the nodes."
        )
    found = np.full(data.count(rank), np.nan)
    how.at(found, items, values[cells])
    return found


def _members(data: Dataset, rank: int) -> tuple[Indices, Indices]:
    """Each cell, with each of its nodes."""
    if rank == PAIRS and data.pairs is not None:
        return np.repeat(np.arange(data.count(PAIRS)), 2), data.pairs.ends.ravel()
    members = data.complex.structure.members(rank)
    return members.rows, members.columns
