"""Columns and hyperedges that give the label away. Only the user can say whether they are known in advance."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import NDArray

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset
from cocycle.data.meshes.features import MEASURED
from cocycle.data.target import PAIRS, Target
from cocycle.data.unlabelled import require_no_placeholders
from cocycle.errors import InputError
from cocycle.ops import Operator
from cocycle.ops.pattern import Indices
from cocycle.options import keyword
from cocycle.topology.structure import Domain

Array = NDArray[Any]

DETERMINES = 0.98  # the share of the labels' variation that a column must explain
NEAR_COPY = 0.78  # or this, if the labels explain as much of the column: two classes, with 6% swapped
STRAYS = 0.1  # how far a set may differ from a class, over the size of that class or of the rest
MIN_EXCESS_CHANGES = 10  # how many more changes of label chance must bring than a perfect column does
FEWEST_ROWS, MOST_ROWS, MOST_VALUES = 1000, 100_000, 2**22  # of the sample in which columns are judged
MOST_NAMED = 20
MOST_LABELS = 50  # of a multi-label target, only so many of the commonest labels are judged
SEED = 0x5EED_1EA4  # not a usual one: if it had also dealt out the labels, the shuffle would sort them


def leaks(data: Dataset) -> list[str]:
    """A note on each column, or group of columns or hyperedges, that all but tells a target.

    It reads all the labels, so nothing that trains a model may depend on it.

    >>> from cocycle import graph
    >>> y = np.arange(40) % 2
    >>> print(*leaks(Dataset.of(graph([], x=np.c_[np.arange(40), 5 - y]), y)))
    The column 'x1' gives the label 'y' away. Unless it is known before the label is, leave it out: `ignore="x1"`
    """
    return [_note(kind, names, target) for kind, names, target in _found(data)]


def require_no_leaks(data: Dataset) -> list[str]:
    """Refuse what `leaks` finds. Give its notes on what the user keeps, or put into a matrix of features themselves."""
    if data.target is None:
        return []
    require_no_placeholders(data.target, data.schema)
    found = list(_found(data))
    for kind, names, target in found:
        kept = [name for name in names if data.schema.keeps(name if kind == "column" else "hyperedges")]
        if len(kept) < len(names) and not all(re.fullmatch(r"x\d+", str(name)) and not data.roles for name in names):
            remedy = keyword(
                "keep", "hyperedges" if kind != "column" else names.tolist() if len(names) > 1 else names[0]
            )
            raise InputError(
                f"{_note(kind, names, target)}. To train on that all the same, load the data with {remedy}"
            )
    return [_note(*each) for each in found]


def _found(data: Dataset) -> Iterator[tuple[str, Array, Target]]:
    for target in data.targets:
        found = _telling_labels(data, target) if target.separator else _telling(data, target, len(data.targets))
        yield from ((kind, names, target) for kind, names in found)


def _telling(data: Dataset, target: Target, judged: int) -> Iterator[tuple[str, Array]]:
    """Groups of columns or of hyperedges. The ``judged`` targets share one budget of values."""
    items = np.random.default_rng(SEED).permutation(np.flatnonzero(target.known))
    for rank, columns in data.columns.items():
        columns, some, rows = columns.without(MEASURED), items, items  # a shape is known before its label
        if target.rank is None and rank is not None and rank != PAIRS:
            # A copy of a complex's label is the same in all its cells, so the first can stand for them.
            starts, some = data.complex.structure.starts(rank), items[data.complex.structure.sizes(rank)[items] > 0]
            columns, rows = _constant(columns, starts[data.owners(rank)]), starts[some]
        elif target.rank != rank:
            continue
        if width := len(columns.numeric + columns.categorical):
            most = int(np.clip(MOST_VALUES // (width * judged), FEWEST_ROWS, MOST_ROWS))
            yield from (("column", names) for names in _of_columns(columns.take(rows[:most]), target, some[:most]))
    if target.rank == 0 and data.complex.domain is Domain.HYPERGRAPH:
        yield from (("hyperedge", ids) for ids in _of_hyperedges(data, target, items))


def _constant(columns: Attributes, first: Indices) -> Attributes:
    """The columns in which every row has the value of the row given for it."""
    frames = columns.numbers.fillna(0), columns.text
    same = [(frame == frame.iloc[first].set_axis(frame.index)).all() for frame in frames if frame.shape[1]]
    return columns.only(name for some in same for name in some.index[some])


def _telling_labels(data: Dataset, target: Target) -> list[tuple[str, Array]]:
    """Each label of a multi-label target is judged as two classes."""
    memberships = target.labels.explode().dropna()
    commonest = memberships.value_counts().index[:MOST_LABELS]
    found: dict[str, dict[Any, None]] = {}
    for label in commonest:
        member = pd.Series(target.labels.index.isin(memberships.index[memberships == label]), dtype="boolean")
        binary = Target(target.name, target.rank, member.where(target.known), None)
        for kind, names in _telling(data, binary, len(commonest)):
            found.setdefault(kind, {}).update(dict.fromkeys(names.tolist()))
    return [(kind, np.fromiter(names, object)) for kind, names in found.items()]


def _of_columns(columns: Attributes, target: Target, items: Indices) -> Iterator[Array]:
    """``columns`` has a row for each of the items, which come in a random order."""
    if len(items) < MIN_EXCESS_CHANGES:
        return
    names = np.array(columns.numeric + columns.categorical, object)
    codes = [pd.factorize(columns.text[name], sort=True)[0] for name in columns.categorical]
    values = np.vstack([columns.numbers.to_numpy().T.reshape(-1, len(items)), *codes])
    values = np.nan_to_num(values, nan=-np.inf)  # a gap may tell the label too
    ordered, classes = np.arange(len(names)) < len(columns.numeric), _classes(target, items)
    telling = np.zeros(len(names), bool)
    if target.numbers is not None and not target.categorical:
        ranks = pd.Series(target.numbers[items]).rank().to_numpy()
        telling |= _explained(ranks, values, ordered) >= DETERMINES
    if classes is not None:
        explained = _explained(classes, values, ordered)
        telling |= explained >= DETERMINES
        for column in np.flatnonzero(~telling & (explained >= NEAR_COPY)):
            telling[column] = _explained(pd.factorize(values[column])[0], classes[None], np.array([False])) >= NEAR_COPY
    if telling.any():
        yield names[telling]
    if classes is not None and classes.max() > 1:  # a one-hot code, of which no column tells much alone
        others = np.flatnonzero(~telling)
        if len(found := _one_per_class(scipy.sparse.csr_array(values[others] != 0), classes)):
            yield names[others[found]]


def _of_hyperedges(data: Dataset, target: Target, items: Indices) -> Iterator[Array]:
    if (classes := _classes(target, items)) is not None:
        members = Operator(data.complex.structure.members(1)).to_scipy()[:, items]
        if len(found := _one_per_class(members, classes)):
            yield data.hyperedge_names[found]


def _classes(target: Target, items: Indices) -> Indices | None:
    """The labels' codes, if they recur enough for a match to be no accident."""
    codes = pd.factorize(target.labels.iloc[items])[0]
    sizes = np.bincount(codes)
    return codes if 2 * len(sizes) <= len(codes) and _disagreement(sizes) * len(codes) >= MIN_EXCESS_CHANGES else None


def _disagreement(sizes: Indices) -> float:
    """The chance that two items are of different classes."""
    return 1 - float(np.square(sizes / sizes.sum()).sum())


def _explained(y: Array, values: Array, ordered: Array) -> Array:
    """For each row of values, the share of the variation in y that vanishes between neighbours in its order.

    It is Chatterjee's idea (2021): 0 for an unrelated column, and 1 if y is any function of it. Whole y are classes.
    Where the values are not ``ordered``, only equal ones are neighbours, so a column of names explains nothing.
    """
    order = np.argsort(values, axis=1, kind="stable")
    values, steps = np.take_along_axis(values, order, axis=1), np.diff(y[order], axis=1)
    neighbours = (values[:, 1:] == values[:, :-1]) | ordered[:, None]
    pairs = neighbours.sum(axis=1)
    if y.dtype.kind == "i":
        changes, chance, inevitable = steps != 0, _disagreement(np.bincount(y)), ordered * y.max()
    else:
        chance = _disagreement(np.unique(y, return_counts=True)[1])
        changes, inevitable = steps**2 * (chance / (2 * y.var() or 1)), 0
    observed, expected = (changes * neighbours).sum(axis=1) - inevitable, chance * pairs - inevitable
    enough = (2 * pairs >= len(y)) & (expected >= MIN_EXCESS_CHANGES + np.log(len(values)))
    return np.where(enough, 1 - observed / np.maximum(expected, 1), 0)


def _one_per_class(sets: Any, classes: Indices) -> Indices:
    """Rows of a sparse matrix that are each nearly one class, if together they tell nearly every label."""
    sizes, count = np.bincount(classes), len(classes)
    one_hot = scipy.sparse.csr_array((np.ones(count), classes, np.arange(count + 1)))
    shared = (sets @ one_hot).tocoo()
    strays = sets.sum(axis=1)[shared.row] + sizes[shared.col] - 2 * shared.data
    close = strays <= STRAYS * np.minimum(sizes, count - sizes)[shared.col]
    rows, matched, strays = shared.row[close], shared.col[close], strays[close]
    untold = np.delete(sizes, matched)
    if len(untold) and _disagreement(untold) * untold.sum() > (1 - DETERMINES) * _disagreement(sizes) * count:
        return np.zeros(0, np.int64)
    # An honest feature may match one class too. The code of the label lies together, so prefer the middle.
    order = np.lexsort((abs(rows - np.median(rows)), strays))
    return np.sort(rows[order][np.unique(matched[order], return_index=True)[1]])


def _note(kind: str, names: Array, target: Target) -> str:
    shown = names[:MOST_NAMED].tolist()
    listed = ", ".join(map(repr, shown)) + f" and {len(names) - len(shown):,} more" * (len(names) > len(shown))
    if kind == "column":
        remedy = keyword("ignore", shown[0] if len(shown) == 1 else shown)
    else:
        remedy = keyword("ignore_hyperedges", ",".join(map(str, shown)))
    subject, known, them = (f"{kind}s {listed} give", "they are", "them")
    if len(names) == 1:
        subject, known, them = f"{kind} {listed} gives", "it is", "it"
    return (
        f"The {subject} the label {target.name!r} away. Unless {known} known before the label is, "
        f"leave {them} out: {remedy}"
    )
