"""Pairs of nodes, for link prediction: those that no edge joins, and those that a user lists."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cocycle.data.attributes import key
from cocycle.data.dataset import Dataset
from cocycle.data.pairs import Pairs
from cocycle.data.request import Request
from cocycle.data.schema import Schema
from cocycle.data.table import read_table
from cocycle.data.tabular.edge_header import GRAPH, name_columns
from cocycle.data.target import PAIRS
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices

TRIES = 32  # within an edge's own complex, which may have no unjoined pair left
USUAL_ENDS = ("source", "target")


class Ends(NamedTuple):
    """The nodes that can be at one end of a link, in ascending order, and where those of each complex start."""

    nodes: Indices
    starts: Indices

    @classmethod
    def of(cls, data: Dataset, present: NDArray[np.bool_] | None = None) -> tuple[Ends, Ends]:
        """The sources and the targets, among the nodes that are ``present``. They differ if there are two kinds."""
        present, kinds = np.ones(data.count(0), bool) if present is None else present, data.node_kinds
        first, second = (np.flatnonzero(present if kinds is None else present & (kinds == kind)) for kind in (0, 1))
        starts = data.complex.structure.starts(0)
        return cls(first, np.searchsorted(first, starts)), cls(second, np.searchsorted(second, starts))

    @property
    def sizes(self) -> Indices:
        return np.diff(self.starts)

    def draw(self, complexes: Indices, rng: np.random.Generator) -> Indices:
        return self.nodes[self.starts[complexes] + rng.integers(self.sizes[complexes])]


class NonEdges:
    """Draws a source and a target of one complex that no edge joins, in either direction.

    With some pairs to draw ``among``, only their nodes are drawn.
    """

    def __init__(self, data: Dataset, among: Indices | None = None) -> None:
        K, self.ordered = data.complex, data.directed or data.node_kinds is not None
        self.nodes, self.starts = K.count(0), K.structure.starts(0)
        present = np.ones(self.nodes, bool) if among is None else np.bincount(among.ravel(), minlength=self.nodes) > 0
        self.ends = Ends.of(data, present)
        sources, targets = (ends.sizes for ends in self.ends)
        possible = sources * (sources - 1) // 2 if data.node_kinds is None else sources * targets
        self.free = possible - np.bincount(data.owners(1)[present[K.edges].all(axis=1)], minlength=len(K))
        self.joined = np.append(self._keys(K.edges), self.nodes**2)  # ascending, as edges are stored

    def beside(self, edges: Indices, rng: np.random.Generator, unlike: Indices | None = None) -> Indices:
        """One for each of some edges: uniform within its complex, or from another if that is too full.

        With ``unlike``, they differ from those pairs and from each other.
        """
        if self.free.sum() < (1 if unlike is None else 2 * len(edges) + len(unlike)):
            raise InputError(
                f"Only {self.free.sum():,} pairs of nodes have no edge, too few to set against {len(edges):,} edges. "
                "Link prediction needs a sparser graph."
            )
        owners = np.searchsorted(self.starts, edges[:, 0], side="right") - 1
        pairs, settled, tries = np.zeros_like(edges), np.zeros(len(edges), bool), 0
        while len(pending := np.flatnonzero(~settled)):
            if (tries := tries + 1) % TRIES == 0:
                owners[pending] = rng.choice(len(self.free), len(pending), p=self.free / self.free.sum())
            pairs[pending] = drawn = np.stack([ends.draw(owners[pending], rng) for ends in self.ends], axis=1)
            keys = self._keys(drawn)
            settled[pending] = (drawn[:, 0] != drawn[:, 1]) & (self.joined[np.searchsorted(self.joined, keys)] != keys)
            if unlike is not None:
                settled &= ~pd.Index(self._keys(np.concatenate([unlike, pairs]))).duplicated()[len(unlike) :]
        return pairs if self.ordered else np.sort(pairs)

    def _keys(self, pairs: Indices) -> Indices:
        return pairs.min(axis=1) * self.nodes + pairs.max(axis=1)


def read_pairs(source: Any, data: Dataset) -> Indices:
    """The node numbers of pairs of ids: from a file like an edge table, a DataFrame, or a list.

    Where the data has several complexes, a column ``complex`` or a third entry says which is meant. Where it has two
    kinds of node, a source is looked up among the first, and a target among the second.
    """
    named, kinds = data.identify(0), data.node_kinds
    known = [_as_text(named[name]) for name in ("id", "complex") if name in named]
    listed, where = _listed(source, pd.Index(known[0]).unique(), data.schema)
    if not listed.size:
        raise InputError("There are no pairs to score. List some, or leave out `pairs=` to get suggestions.")
    if listed.ndim != 2 or listed.shape[1] != len(known) + 1:
        wanted = "two ids of nodes" + ", and the complex that they lie in" * (len(known) > 1)
        raise InputError(f"The pairs have the shape {listed.shape}, but each must be a row of {wanted}.")
    ends = [_as_text(listed[:, :2].ravel()), *(np.repeat(_as_text(owner), 2) for owner in listed[:, 2:].T)]
    if kinds is not None:
        known, ends = [*known, kinds], [*ends, np.tile([0, 1], len(listed))]
    pairs = pd.MultiIndex.from_arrays(known).get_indexer(pd.MultiIndex.from_arrays(ends)).reshape(-1, 2)
    if (pairs < 0).any():
        row, end = np.argwhere(pairs < 0)[0]
        place = "".join(f"the complex {name!r} of " for name in listed[row, 2:]) + data.name
        advice = "Correct it, or add the node to the table of `nodes=`."
        if kinds is not None:
            first, second = names = data.schema.ends or USUAL_ENDS
            place = f"the column {names[end]!r} of {place}"
            advice = f"Each pair names a node of the kind {first!r}, and then one of the kind {second!r}."
        raise InputError(f"{where(row)} has the node {listed[row, end]!r}, which is not in {place}. {advice}")
    if (self_loops := pairs[:, 0] == pairs[:, 1]).any():
        raise InputError(
            f"{where(self_loops.argmax())} pairs a node with itself, and graphs have no self-loops. Remove it."
        )
    return pairs


def name_pairs(data: Dataset, pairs: Indices) -> dict[str, Any]:
    """The columns that name each pair in a table of predictions."""
    return replace(data, pairs=Pairs(pairs), target=None).identify(PAIRS)


def _as_text(values: NDArray[Any]) -> NDArray[Any]:
    """Ids that were read from a file are text, so 7 also finds "7"."""
    return pd.Series(values).astype(str).to_numpy(object)


def _listed(source: Any, ids: pd.Index, schema: Schema) -> tuple[NDArray[Any], Callable[[Any], str]]:
    """A row per pair, and a function that says where a row stands. The ends may be named as the data's are."""
    choices: list[Sequence[str]] = [schema.ends, USUAL_ENDS]
    where: Callable[[Any], str] = "Pair {} (from 0)".format
    if isinstance(source, str | PathLike):
        request = Request(ends=schema.ends, saved=Schema(ends=schema.ends))
        table, ends, *_ = name_columns(read_table(source, role="pairs"), ids, request)
        source, where, choices = table.cells, table.where, [ends]
    if isinstance(source, pd.DataFrame):
        graph = [name for name in source if key(name) == "complex" or GRAPH.fullmatch(key(name))]
        graph += [name for name in source if name == schema.graph_id]
        source = next((source[[*some, *graph[:1]]] for some in choices if some and set(some) <= set(source)), source)
    return np.array(source.tolist() if hasattr(source, "tolist") else source, object), where
