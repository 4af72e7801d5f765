"""The complexes of a data set as tensors, for PyTorch's `DataLoader` and a training loop of the user's own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils.data._utils.collate import default_collate_fn_map

from cocycle.data import lookup
from cocycle.data.attributes import Attributes
from cocycle.data.target import IGNORE_INDEX, PAIRS, Target
from cocycle.errors import InputError, TooLarge
from cocycle.ops import Operator
from cocycle.ops.pattern import Indices, ranges
from cocycle.topology import Complex, batch

if TYPE_CHECKING:
    from cocycle.data.dataset import Dataset

MAX_NUMBERS = 2**31  # in the features of one rank, or in y
SECONDS_A_YEAR = 365.2425 * 86_400


class Item(NamedTuple):
    """One complex of a `Dataset`, or a mini-batch of them.

    Attributes
    ----------
    complex
        With float32 features, ready for ``model(K)``.
    y
        A row for each of its nodes, cells or complexes, whichever carry the target; None without a target.
    """

    complex: Complex
    y: Tensor | None


@dataclass(frozen=True, eq=False)
class Items(Sequence[Item]):
    """Some of the complexes of an encoded data set. They are cut out only when asked for, so a batch is cut at once."""

    whole: Item
    rank: int | None  # of the rows of y
    positions: Indices

    @classmethod
    def of(cls, data: Dataset) -> Items:
        K, tables = data.complex, dict(data.attributes)
        if (listed := data.columns_of(0).sparse) and K.count(0) * len(listed.names) > lookup.MAX_DENSIFIED:
            K, tables[0] = replace(K, sparse=Operator.of(listed.matrix)), replace(tables[0], sparse=None)
        K = K.with_features(
            {
                rank: _features(columns, data.count(rank), f"The {data.level(rank)} features of {data.name}")
                for rank, columns in tables.items()
                if columns.numeric or columns.categorical or columns.sparse
            }
        )
        if 0 not in K.features:  # every model reads the nodes
            K = K.with_features({0: torch.ones(K.count(0), 1)})
        y, rank = (None, None) if data.target is None else (_y(data.target), data.target.rank)
        if y is not None and rank == PAIRS:
            y, rank = _on_edges(y, data), 1
        return cls(Item(K.to(dtype=torch.float32), y), rank, np.arange(len(K)))

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, chosen: Any) -> Any:
        positions = self.positions[chosen]
        some = replace(self, positions=np.atleast_1d(positions))
        return some if positions.ndim else some.batched()

    def batched(self) -> Item:
        (K, y), rows = self.whole, self.positions
        if self.rank is not None:
            rows = ranges(K.structure.starts(self.rank)[rows], K.structure.sizes(self.rank)[rows])
        return Item(K[self.positions], None if y is None else y.index_select(0, torch.tensor(rows)))


def collate(items: Sequence[Item], *, collate_fn_map: object = None) -> Item:
    """Join items into a mini-batch, as a `DataLoader` does by default. Call it in a ``collate_fn`` of your own."""
    if isinstance(items, Items):
        return items.batched()
    labels = [y for _, y in items if y is not None]
    if 0 < len(labels) < len(items):
        raise InputError("Only some of these items have a y. Batch labelled and unlabelled data sets apart.")
    return Item(batch([K for K, _ in items]), torch.cat(labels) if labels else None)


default_collate_fn_map[Item] = collate  # the way to extend `default_collate` that its documentation gives


def _features(columns: Attributes, cells: int, what: str) -> Tensor:
    """The numeric columns, a missing-value indicator for each that has gaps, and a one-hot code of each category.

    Free text needs a fitted vocabulary, and so is left out.
    """
    names = columns.numeric + (columns.sparse.names if columns.sparse else [])
    gaps = np.flatnonzero(columns.numbers.isna().any())
    coded = {name: pd.factorize(columns.text[name], sort=True) for name in columns.categorical}
    start = len(names) + len(gaps)
    width = start + sum(len(categories) for _, categories in coded.values())
    _require_size(cells, width, what, "Leave out the columns with many categories, with `ignore=`.")
    x = np.zeros((cells, width), np.float32)
    x[:, : len(names)] = lookup.numbers(columns, names, cells, what)
    x[:, [names.index(name) for name in columns.dates]] /= SECONDS_A_YEAR
    x[:, len(names) : start] = np.isnan(x[:, gaps])
    x[np.isnan(x)] = 0
    for codes, categories in coded.values():
        x[np.flatnonzero(codes >= 0), start + codes[codes >= 0]] = 1
        start += len(categories)
    return torch.from_numpy(x)


def _y(target: Target) -> Tensor:
    if target.parts or target.separator:
        return torch.cat([_columns(single) for single in target.singles], dim=1)
    if target.classes is None:
        return torch.tensor(target.numbers, dtype=torch.float32)
    return torch.from_numpy(np.where(target.known, _class_numbers(target, target.labels), IGNORE_INDEX))


def _on_edges(y: Tensor, data: Dataset) -> Tensor:
    """From a row for each row of the edge list to one for each edge of the complex."""
    rows = np.flatnonzero(data.edge_of_pairs >= 0)
    _, first, edges = np.unique(data.edge_of_pairs[rows], return_index=True, return_inverse=True)
    if not np.array_equal(y[rows[first]][edges], y[rows], equal_nan=True):
        raise InputError(
            f"An item has one y for each edge, but in {data.name} rows that join the same two nodes have different "
            "labels. Keep one row for each pair, or use cocycle.train, which predicts each row."
        )
    return y[rows[first]]


def _columns(target: Target) -> Tensor:
    """A column of 0 and 1 for each label of a multi-label target, or else one column, in which numbers are kept."""
    if target.separator:
        shape, members = (len(target.labels), len(target.classes or ())), target.labels.explode().dropna()
        _require_size(*shape, f"The labels of {target.name!r}", "Leave out the rarest labels.")
        y = np.zeros(shape, np.float32)
        y[members.index, _class_numbers(target, members)] = 1
    elif pd.api.types.is_bool_dtype(target.labels):
        y = target.labels.to_numpy(np.float32, na_value=np.nan)[:, None]
    elif target.numbers is None:
        y = _class_numbers(target, target.labels).astype(np.float32)[:, None]
    else:
        y = target.numbers.astype(np.float32)[:, None]
    y[~target.known] = np.nan
    return torch.from_numpy(y)


def _class_numbers(target: Target, labels: pd.Series) -> Indices:
    return pd.Index(target.classes, dtype=object).get_indexer(labels.astype(object))


def _require_size(rows: int, columns: int, what: str, advice: str) -> None:
    if rows * columns > MAX_NUMBERS:
        raise TooLarge(f"{what} would be {rows:,} × {columns:,} numbers, and the limit is {MAX_NUMBERS:,}. {advice}")
