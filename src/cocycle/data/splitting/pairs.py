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
from cocycle.data.edges import Colouring
from cocycle.data.pairs import Pairs
from cocycle.data.request import Request
from cocycle.data.schema import Schema
from cocycle.data.table import read_table
from cocycle.data.tabular.edge_header import GRAPH, name_columns
from cocycle.data.target import PAIRS
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices

TRIES = 32  # within an edge's own group, which may have no unjoined pair left
USUAL_ENDS = ("source", "target")


class Sides(NamedTuple):
    """Where links can be: within one of the ``groups`` of nodes, and between its two ``kinds`` if there are such.

    The groups are the complexes. But where only its even cycles show that a graph has two kinds, they are its
    components, since nothing says which side of one is like which of another; nor which kind is the source.
    """

    groups: Indices
    kinds: NDArray[np.int8] | None
    either_way: bool = False

    @classmethod
    def of(cls, data: Dataset) -> Sides:
        is_open = data.schema.bipartite is None or "bipartite" in data.schema.inferred
        found = Colouring.of(data.complex.edges, data.count(0)) if is_open and data.node_kinds is None else None
        if found is not None and found.is_telling(data.count(1)):
            return cls(*found, either_way=True)
        return cls(data.owners(0), data.node_kinds)

    def ends(self, present: NDArray[np.bool_] | None = None) -> tuple[Ends, Ends]:
        """The nodes of each kind among those that are ``present``; with one kind, all of them twice."""
        nodes, bounds = np.argsort(self.groups, kind="stable"), np.arange(self.groups.max(initial=0) + 2)
        nodes = nodes if present is None else nodes[present[nodes]]
        both = (nodes if self.kinds is None else nodes[self.kinds[nodes] == kind] for kind in (0, 1))
        first, second = (Ends(some, np.searchsorted(self.groups[some], bounds)) for some in both)
        return first, second

    def ways(self) -> list[tuple[Ends, Ends]]:
        """The sources with their targets."""
        first, second = self.ends()
        return [(first, second), (second, first)][: 1 + self.either_way]


class Ends(NamedTuple):
    """The nodes that can be at one end of a link, ascending within each group, and where each group starts."""

    nodes: Indices
    starts: Indices

    @property
    def sizes(self) -> Indices:
        return np.diff(self.starts)

    def draw(self, groups: Indices, rng: np.random.Generator) -> Indices:
        return self.nodes[self.starts[groups] + rng.integers(self.sizes[groups])]


class NonEdges:
    """Draws a source and a target that no edge joins, in either direction, where the `Sides` allow a link.

    With some pairs to draw ``among``, only their nodes are drawn.
    """

    def __init__(self, data: Dataset, among: Indices | None = None) -> None:
        K, self.ordered = data.complex, data.directed or data.node_kinds is not None
        self.nodes, self.sides = K.count(0), Sides.of(data)
        present = np.ones(self.nodes, bool) if among is None else np.bincount(among.ravel(), minlength=self.nodes) > 0
        self.ends = self.sides.ends(present)
        sources, targets = (ends.sizes for ends in self.ends)
        possible = sources * (sources - 1) // 2 if self.sides.kinds is None else sources * targets
        taken = self.sides.groups[K.edges[present[K.edges].all(axis=1), 0]]
        self.free = possible - np.bincount(taken, minlength=len(possible))
        self.joined = np.append(self._keys(K.edges), self.nodes**2)  # ascending, as edges are stored

    def beside(self, edges: Indices, rng: np.random.Generator, unlike: Indices | None = None) -> Indices:
        """One for each of some edges: uniform within its group, or from another if that is too full.

        With ``unlike``, they differ from those pairs and from each other.
        """
        if self.free.sum() < (1 if unlike is None else 2 * len(edges) + len(unlike)):
            raise InputError(
                f"Only {self.free.sum():,} pairs of nodes have no edge, too few to set against {len(edges):,} edges. "
                "Link prediction needs a sparser graph."
            )
        owners = self.sides.groups[edges[:, 0]]
        pairs, settled, tries = np.zeros_like(edges), np.zeros(len(edges), bool), 0
        while len(pending := np.flatnonzero(~settled)):
            if (tries := tries + 1) % TRIES == 0:
                owners[pending] = rng.choice(len(self.free), len(pending), p=self.free / self.free.sum())
            pairs[pending] = drawn = np.stack([ends.draw(owners[pending], rng) for ends in self.ends], axis=1)
            keys = self._keys(drawn)
            settled[pending] = (drawn[:, 0] != drawn[:, 1]) & (self.joined[np.searchsorted(self.joined, keys)] != keys)
            if unlike is not None:
                settled &= ~pd.Index(self._keys(np.concatenate([unlike, pairs]))).duplicated()[len(unlike) :]
        if self.sides.kinds is not None:  # each goes the way of its edge
            pairs = np.where(self.sides.kinds[edges[:, :1]] == 0, pairs, pairs[:, ::-1])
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
