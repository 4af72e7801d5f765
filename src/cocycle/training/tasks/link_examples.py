"""The rows of an edge list as examples for link prediction: which are links, and in which part of a split."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cocycle.data import Dataset, Split, Target
from cocycle.data.attributes import key
from cocycle.data.edges import Pairs
from cocycle.data.target import PAIRS
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.topology.simplify import Simplified

LINK, NO_LINK, UNKNOWN = 1, 0, -1
MEANINGS = {
    **dict.fromkeys(["1", "1.0", "+1", "true", "yes"], LINK),
    **dict.fromkeys(["0", "0.0", "-1", "-1.0", "false", "no"], NO_LINK),
}
LABEL_NAMES = {"label", "y", "link", "linked", "islink", "exists", "connected"}
STRAY_REVERSES, STRAY_SHARE = 2, 0.01  # so many links, and this share of them, may be listed both ways by accident
SORTED_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class LinkRows:
    """Each row of ``data.pairs`` has the label `LINK`, `NO_LINK` or `UNKNOWN`, which a target may have ``given``."""

    data: Dataset
    labels: Indices
    given: bool

    @classmethod
    def of(cls, data: Dataset) -> LinkRows:
        """Without a target on the edges, each row is a link. A self-loop never is."""
        target = data.target
        if target is not None and (target.rank not in (1, PAIRS) or target.oriented):
            target = None
        if data.pairs is None or (target is not None and target.rank == 1):
            edges = data.complex.edges
            target = target and target.on(PAIRS, np.arange(len(edges)))
            data = replace(data, pairs=Pairs(edges), target=target, splits=data.edge_splits)
        labels = np.full(data.count(PAIRS), LINK) if target is None else _meanings(target)
        return cls(data, np.where(data.edge_of_pairs < 0, UNKNOWN, labels), target is not None)

    @cached_property
    def ends(self) -> Indices:
        """With two kinds of node, from the first to the second."""
        assert self.data.pairs is not None
        ends, kinds = self.data.pairs.ends.astype(np.int64), self.data.node_kinds
        return ends if kinds is None else np.where(kinds[ends[:, :1]] == 0, ends, ends[:, ::-1])

    @cached_property
    def has_stray_direction(self) -> bool:
        """Whether direction was inferred from the rows, and the links do not bear it out.

        Links that are listed in the order of their ids would be told from negatives by that order alone.
        """
        data, pairs = self.data, self.data.pairs
        if pairs is None or not data.directed or "directed" not in data.schema.inferred:
            return False
        if "repeats" not in data.complex.dropped:  # so it was the format that said so
            return False
        links = pairs.take(self.labels == LINK)
        links = replace(links, columns=links.columns.without(list(filter(data.schema.ignores, links.columns.names))))
        simple = Simplified(links.ends, data.count(0), str)
        mutual = simple.both_ways
        if mutual.sum() <= STRAY_REVERSES + STRAY_SHARE * len(mutual) or not links.is_directed(simple):
            return True
        if mutual.mean() > SORTED_SHARE:
            return False
        one_way, ids = np.where(simple.ways[:, :1], simple.edges, simple.edges[:, ::-1])[~mutual], data.complex.ids
        orders = ids.astype(str), pd.to_numeric(ids.astype(str), errors="coerce")
        rising = [
            np.less(*np.unique(order, return_inverse=True)[1][one_way.T]).mean()
            for order in orders
            if not pd.isna(order).any()
        ]
        return bool(max(*rising, 1 - min(rising)) > SORTED_SHARE)

    @property
    def ordered(self) -> bool:
        """Whether a source is not like a target."""
        return self.data.directed or self.data.node_kinds is not None

    @property
    def asked(self) -> Indices:
        """The pairs whose labels are blank."""
        return self.ends[(self.labels == UNKNOWN) & (self.data.edge_of_pairs >= 0)]

    def graph(self, rows: NDArray[np.bool_]) -> Dataset:
        """That of some rows, with no target."""
        data = replace(self.data, target=None, splits=())
        return data if rows.all() else data.with_pairs(rows)

    def parts(self, split: Split, timed: bool) -> Indices:
        """The part of each row, from 0 for training to 2 for the test, or −1.

        The split is of the rows if they have labels, and else of the edges. A row that repeats or reverses one of
        a later part would give that away, so it is in none, unless it came earlier in time.
        """
        edges, parts = self.data.edge_of_pairs, np.full(len(self.labels) if self.given else self.data.count(1), -1)
        for number, part in enumerate(split):
            parts[part] = number
        parts = np.where(self.labels == UNKNOWN, -1, parts if self.given else parts[edges])
        if self.given and not timed:
            parts[parts < pd.Series(parts).groupby(edges).transform("max").to_numpy()] = -1
        return parts

    def distinct(self, rows: NDArray[np.bool_]) -> Indices:
        """The pairs of some rows, each once."""
        ends = self.ends[rows]
        keys = (ends if self.ordered else np.sort(ends)) @ np.array([self.data.count(0), 1])
        return ends[np.unique(keys, return_index=True)[1]]

    def require_no_stray_labels(self) -> None:
        """Rows that are marked as no links must not count as links, only because their column was not named."""
        columns = self.data.columns_of(PAIRS)
        for name, column in [] if self.given else [*columns.numbers.items(), *columns.text.items()]:
            if key(str(name)).replace("_", "") in LABEL_NAMES and not self.data.schema.keeps(str(name)):
                values = {_meaning(value) for value in column.dropna().unique() if value != ""}
                if values == {LINK, NO_LINK}:
                    raise InputError(
                        f"The column {name!r} of the edges may say which rows are links. If so, give "
                        f"`target={name!r}`. If every row is a link, give `keep={name!r}` or `ignore={name!r}`."
                    )


def _meaning(value: object) -> int | None:
    return MEANINGS.get(str(value).strip().lower())


def _meanings(target: Target) -> Indices:
    if len(target.singles) > 1 or target.separator:
        raise InputError("Link prediction takes one target, which says whether each row is a link. Leave out `task=`.")
    codes, values = pd.factorize(target.labels.where(target.known))
    meanings = [_meaning(value) for value in values]
    if None in meanings or len(set(meanings)) < len(meanings):
        raise InputError(
            f"The target {target.name!r} has the values {', '.join(map(str, values[:5]))}, but link prediction needs "
            "1 for a link and 0 for none (or true and false, yes and no, 1 and -1). Leave out `task=` to predict "
            "these values, or `target=` to take every row as a link."
        )
    return np.array([*meanings, UNKNOWN])[codes]
