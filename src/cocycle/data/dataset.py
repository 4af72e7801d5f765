"""A batch of complexes, with what is known of its cells and what is to be predicted."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch.utils.data import Subset

from cocycle.data.attributes import Attributes
from cocycle.data.items import Item, Items
from cocycle.data.pairs import COUNT, Pairs
from cocycle.data.schema import Schema
from cocycle.data.target import PAIRS, Target
from cocycle.errors import InputError, choose, require
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex, batch
from cocycle.topology.simplify import Simplified
from cocycle.topology.structure import ORIENTED, Domain

LEVELS = {"node": 0, "edge": 1, "hyperedge": 1, "face": 2, "complex": None}
_INDEXED = (pd.Series, pd.DataFrame)
_ADVICE = {1: ("dict(y)", "list(y)"), 2: ('y.rename_axis("id")', "y.to_numpy()")}  # to match by id, or by position


class Split(NamedTuple):
    """Positions of items: of the cells that carry the target, or else of complexes."""

    train: Indices
    validation: Indices
    test: Indices

    @classmethod
    def of(cls, train: Any, validation: Any, test: Any, items: int | None = None) -> Split:
        """From boolean masks or lists of positions. The validation part may be None; ``items`` is a mask's length."""
        parts = [np.asarray([] if part is None else part) for part in (train, validation, test)]
        if wrong := [part.shape for part in parts if part.dtype == bool and items and part.shape != (items,)]:
            raise InputError(f"A mask has the shape {wrong[0]}, but must be true or false for each of {items} items.")
        return cls(*(np.flatnonzero(part) if part.dtype == bool else part.astype(np.int64) for part in parts))


class Molecules(NamedTuple):
    """Each complex's canonical SMILES, which is empty if it could not be read; and the columns that are no features."""

    smiles: NDArray[Any]
    other_columns: Attributes


class Meshes(NamedTuple):
    """The coordinates of each vertex; and the place of each face in its file, which may have had faces with no area."""

    positions: NDArray[np.float64]
    face_numbers: Indices


@dataclass(frozen=True, eq=False)
class Dataset(torch.utils.data.Dataset[Item]):
    """Everything that `train` and `predict` read. Make one with `load` or `Dataset.of`.

    It is also a PyTorch data set of its complexes: ``data[i]`` is an `Item`, and a slice, a mask or an array of
    positions gives a ``Subset``.

    Attributes
    ----------
    attributes
        The raw columns of each rank. Features are made from them once a split is known.
    splits
        The splits that came with the data, if any.
    names
        The user's id of each complex.
    metric
        The metric that the data's source prescribes, if any.
    notes
        What the reader assumed or left out.
    keys
        The columns whose values, joined by commas, make up ``names`` in a table of labels.
    hyperedge_ids
        The user's id of each hyperedge, where the source has them.
    flow_names
        The name of each column of ``complex.flows[1]``, where the source has them.
    roles
        What the columns that are neither features nor the target became, such as ``{"node id": "user"}``.
    schema
        How it was read.
    complex_attributes
        The raw columns of whole complexes.
    pairs, directed
        The rows of its edge list, where it has one; and whether their direction means something.
    node_kinds
        0 or 1 for each node, if each edge goes from a node of one kind to a node of another. The two may share ids.
    molecules
        If the complexes are molecules, their ``smiles``.
    meshes
        If they are meshes, the ``positions`` of their vertices, whether or not those are features.
    """

    complex: Complex
    attributes: Mapping[int, Attributes] = field(default_factory=dict)
    target: Target | None = None
    splits: tuple[Split, ...] = ()
    name: str = "data"
    names: NDArray[Any] | None = None
    metric: str | None = None
    notes: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    hyperedge_ids: NDArray[Any] | None = None
    flow_names: tuple[str, ...] = ()
    roles: Mapping[str, str] = field(default_factory=dict)
    schema: Schema = field(default_factory=Schema)
    complex_attributes: Attributes = field(default_factory=Attributes)
    pairs: Pairs | None = None
    directed: bool = False
    node_kinds: NDArray[np.int8] | None = None
    molecules: Molecules | None = None
    meshes: Meshes | None = None

    def __post_init__(self) -> None:
        if self.target is None:
            return
        items = self.count(self.target.rank)
        if len(self.target.labels) != items:
            raise InputError(
                f"{self.name} has {len(self.target.labels)} labels for {items} "
                f"{self.level(self.target.rank, plural=True)}; give one each."
            )
        for number, split in enumerate(self.splits):
            used = np.concatenate(split)
            if len(np.unique(used)) < len(used) or not ((used >= 0) & (used < items)).all():
                raise InputError(
                    f"The parts of split {number} of {self.name} must be disjoint, and lie within its {items} items."
                )

    @classmethod
    def of(
        cls,
        complexes: Complex | Sequence[Any],
        y: Any = None,
        *,
        level: str | int | None = None,
        oriented: bool = False,
        splits: Sequence[Any] = (),
    ) -> Dataset:
        """A data set from complexes and their features; or from molecules, as SMILES or RDKit's objects.

        Parameters
        ----------
        y
            A label or number per cell of one rank, in the order of `Complex.cells`, or per complex;
            None or NaN where it is unknown. A dict, or a pandas Series with an index of its own, gives
            the labels of nodes by id. A 2-D array, a tensor or a DataFrame has a column for each of several
            targets. A set or a list of labels for each item is a multi-label target; but lists that all have
            one length, and hold numbers, are the rows of a 2-D array.
        level
            "node", "edge", "hyperedge", "face", a rank, or "complex". By default "complex" if there are
            as many complexes as labels, else "node".
        oriented
            Whether ``y`` is a flow, measured along each cell's stored orientation.
        splits
            Triples (train, validation, test) of boolean masks or of positions.
        """
        from cocycle.data.molecules.tables import are_molecules, labelled_list

        if are_molecules(complexes):
            return labelled_list(complexes, y, splits)
        K = complexes if isinstance(complexes, Complex) else batch(complexes)
        attributes = {
            rank: Attributes.of(x.to(torch.promote_types(x.dtype, torch.float32)).numpy(force=True), f"Rank {rank}")
            for rank, x in K.features.items()
        }
        target, notes = None, []
        if y is not None:
            y = y if isinstance(y, Mapping | list | tuple) or np.ndim(y) else np.atleast_1d(y)
            if level is None:
                level = "complex" if len(y) == len(K) and not (len(K) == 1 and _has_keys(y)) else "node"
            rank = choose("level", level, LEVELS) if isinstance(level, str) else level
            require(rank is None or rank in range(K.rank + 1), "level", level, f"among the ranks, 0 to {K.rank}")
            if rank == 0 and _has_keys(y):
                y = _by_node(y, K)
            elif isinstance(y, Mapping) or (isinstance(y, _INDEXED) and y.index.nlevels > 1):
                raise InputError("Only the labels of nodes can be given by id. Give y as a list, in the items' order.")
            elif rank == 0 and isinstance(y, _INDEXED) and K.given_ids is not None:
                by_id, by_position = _ADVICE[y.ndim]
                _require_one_reading(K, type(y).__name__, by_id, by_position)
                notes.append(f"y has a default index, so it is matched by position. To match by id, give {by_id}.")
            target = Target.of(y, "y", rank)
            if oriented:
                target = Target.joint([replace(one, categorical=False, oriented=True) for one in target.singles])
        numeric = target is not None and all(one.numbers is not None for one in target.singles)
        if oriented and not (target and target.rank and numeric and K.domain in ORIENTED):
            raise InputError(
                "An oriented target is a number on each edge or higher cell of a graph, or of a simplicial or cell "
                "complex. Give such a y and its level, or leave out `oriented`."
            )
        items = len(target.labels) if target else None
        stored = tuple(Split.of(train, validation, test, items) for train, validation, test in splits)
        return cls(replace(K, features={}).to("cpu"), attributes, target, stored, notes=tuple(notes))

    def __len__(self) -> int:
        return len(self.complex)

    @overload
    def __getitem__(self, chosen: int) -> Item: ...
    @overload
    def __getitem__(self, chosen: slice | Sequence[int] | NDArray[Any] | torch.Tensor) -> Subset[Item]: ...
    def __getitem__(self, chosen: Any) -> Item | Subset[Item]:
        found = self._items[chosen.numpy(force=True) if isinstance(chosen, torch.Tensor) else chosen]
        return found if isinstance(found, Item) else Subset(self, found.positions.tolist())

    def __getitems__(self, positions: list[int]) -> Sequence[Item]:
        """What a `DataLoader` calls for each mini-batch."""
        return self._items[np.asarray(positions)]

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items)

    @cached_property
    def _items(self) -> Items:
        """All the complexes are encoded together, so that they agree on their categories and classes."""
        return Items.of(self)

    @property
    def targets(self) -> tuple[Target, ...]:
        """The single targets, in the user's order. With several, ``target`` stands for them all."""
        return () if self.target is None else self.target.singles

    @property
    def edge_splits(self) -> tuple[Split, ...]:
        """The splits that link prediction can use: those of the edges."""
        of_edges = "edge split" in self.roles if self.target is None else self.target.rank == 1
        return self.splits if of_edges else ()

    @property
    def hyperedge_names(self) -> NDArray[Any]:
        """Their ids or, where they have none, their positions."""
        return np.arange(self.count(1)) if self.hyperedge_ids is None else self.hyperedge_ids

    def with_target(self, target: Target) -> Dataset:
        """Another target. The source's metric was for its own, and its splits for items of that rank."""
        same_items = self.target is not None and self.target.rank == target.rank
        data = replace(self, target=target, splits=self.splits if same_items else (), metric=None)
        if self.molecules is None:
            return data
        valid = self.molecules.smiles[self.owners(target.rank)] != ""  # one that could not be read must not train
        return replace(data, target=target.on(target.rank, np.where(valid, np.arange(len(valid)), -1)))

    def with_edges(self, edges: Indices) -> Dataset:
        """The same nodes, with only some of the edges and their columns, and no target."""
        attributes = {r: some.take(edges) if r else some for r, some in self.attributes.items() if r <= 1}
        K, pairs = self.complex.subgraph(edges), self.pairs and self.pairs.take(np.isin(self.edge_of_pairs, edges))
        return replace(self, complex=K, attributes=attributes, target=None, splits=(), pairs=pairs)

    def with_pairs(self, rows: NDArray[np.bool_], counted: bool = False) -> Dataset:
        """The same nodes, with the graph that only some rows of the edge list make. Labels stay with their items."""
        assert self.pairs is not None
        pairs, edges = self.pairs.take(rows), np.setdiff1d(self.edge_of_pairs[rows], [-1])
        own, simple = self.columns_of(1), Simplified(pairs.ends, self.count(0), str)
        counted = counted or COUNT in own.numbers
        K, columns = pairs.merged(self.complex.subgraph(edges), simple, self.schema.merge, self.directed, counted)
        columns = columns.only([*own.names, *[COUNT][:counted]]).beside(
            own.without([*columns.names, COUNT]).take(edges)
        )
        target, splits = self.target, self.splits
        if target is None or target.rank in (1, PAIRS):
            target, splits = target and target.on(target.rank, edges if target.rank == 1 else np.flatnonzero(rows)), ()
        attributes = {**self.attributes, 1: columns}
        return replace(self, complex=K, attributes=attributes, target=target, splits=splits, pairs=pairs)

    @cached_property
    def edge_of_pairs(self) -> Indices:
        """The edge of each row of the edge list; −1 for a self-loop, or where a lifting has left no such edge."""
        assert self.pairs is not None
        place = np.array([self.count(0), 1])
        return pd.Index(self.complex.edges @ place).get_indexer(np.sort(self.pairs.ends) @ place)

    @property
    def edge_times(self) -> NDArray[Any] | None:
        """When each row of the edge list was made, if a column says so."""
        found = self.columns_of(PAIRS).numbers.get(self.schema.time)
        return None if found is None else found.to_numpy()

    def arcs(self) -> Indices:
        """The distinct pairs of a source and another node that is its target. An undirected edge goes both ways."""
        if self.pairs is None or not self.directed:
            return np.concatenate([self.complex.edges, self.complex.edges[:, ::-1]])
        simple = Simplified(self.pairs.ends, self.count(0), str)
        along, against = simple.ways.T > 0
        return np.concatenate([simple.edges[along], simple.edges[against, ::-1]])

    @property
    def columns(self) -> dict[int | None, Attributes]:
        """The raw columns of each rank, of the edge list's rows (`PAIRS`) and of whole complexes (None)."""
        found: dict[int | None, Attributes] = {rank: some for rank, some in self.attributes.items()}  # noqa: C416
        return found | ({PAIRS: self.pairs.columns} if self.pairs else {}) | {None: self.complex_attributes}

    def columns_of(self, rank: int | None) -> Attributes:
        return self.columns.get(rank) or Attributes()

    def with_columns(self, columns: Mapping[int | None, Attributes]) -> Dataset:
        """With these in place of some of its `columns`."""
        found = self.columns | dict(columns)
        return replace(
            self,
            attributes={rank: some for rank, some in found.items() if rank is not None and rank != PAIRS},
            pairs=self.pairs and replace(self.pairs, columns=found[PAIRS]),
            complex_attributes=found[None],
        )

    def level(self, rank: int | None, plural: bool = False) -> str:
        """What an item of a rank is called."""
        if rank is None:
            return "complexes" if plural else "complex"
        if rank == PAIRS:
            return "edges" if plural else "edge"
        words = ("node", "hyperedge") if self.complex.domain == Domain.HYPERGRAPH else ("node", "edge", "face")
        named = rank < (1 if self.complex.domain == Domain.COMBINATORIAL else len(words))
        return (words[rank] if named else f"{rank}-cell") + "s" * plural

    def count(self, rank: int | None) -> int:
        if rank == PAIRS:
            return len(self.pairs.ends) if self.pairs else 0
        return len(self.complex) if rank is None else self.complex.count(rank)

    def owners(self, rank: int | None) -> Indices:
        """The complex of each item."""
        if rank == PAIRS and self.pairs:
            return self.owners(0)[self.pairs.ends[:, 0]]
        return np.arange(len(self.complex)) if rank is None else self.complex.membership(rank).pattern.rows

    def blanked(self, table: pd.DataFrame, rank: int | None) -> pd.DataFrame:
        """A table of the items of a rank, with only the ids and splits of the molecules that could not be read."""
        if self.molecules is None or len(table) != self.count(rank):
            return table
        if (valid := self.molecules.smiles[self.owners(rank)] != "").all():
            return table
        held = table.drop(columns=["id", "complex", "split"], errors="ignore")
        held = held.astype(dict.fromkeys(held.select_dtypes(bool), "boolean"))
        held = held.astype(dict.fromkeys(held.select_dtypes("integer"), "Int64"))
        return table.assign(**held[valid].reindex(table.index))

    def identify(self, rank: int | None) -> dict[str, NDArray[Any]]:
        """The columns that name each item in a table of predictions."""
        names = np.arange(len(self.complex)) if self.names is None else self.names
        if rank is None:
            return {"id": names}
        columns = {"id": self.complex.ids}
        if rank == PAIRS and self.pairs:
            source, target = self.complex.ids[self.pairs.ends.T]
            both = pd.Series(source).astype(str) + " " + pd.Series(target).astype(str)
            columns = {"id": both.to_numpy(object), "source": source, "target": target}
        if rank == 0 and self.node_kinds is not None and pd.Index(self.complex.ids).has_duplicates:
            columns["kind"] = np.array(self.schema.ends or ("source", "target"), object)[self.node_kinds]
        if rank > 0:
            columns["id"] = np.array([" ".join(map(str, cell)) for cell in self.complex.cells(rank)], object)
        if rank == 1 and self.hyperedge_ids is not None and self.complex.domain == Domain.HYPERGRAPH:
            columns["hyperedge"] = self.hyperedge_ids
        return columns | ({"complex": names[self.owners(rank)]} if len(names) > 1 else {})


def _has_keys(y: Any) -> bool:
    if not isinstance(y, _INDEXED):
        return isinstance(y, Mapping)
    return not (isinstance(y.index, pd.RangeIndex) and y.index.name is None and y.index.equals(pd.RangeIndex(len(y))))


def _require_one_reading(K: Complex, kind: str, by_id: str, by_position: str) -> None:
    """A default index is no order of the nodes if its numbers are also their ids, in another order."""
    ids, index = pd.Index(K.ids).astype(str), pd.RangeIndex(K.count(0)).astype(str)
    if not ids.equals(index) and ids.is_unique and ids.isin(index).all():
        raise InputError(
            f"y is a {kind} with the index 0, 1, 2, ..., and those are the nodes' ids, but in the order "
            f"{', '.join(ids[:3])}, ... Give {by_id} to match by id, or {by_position} to match by position."
        )


def _by_node(y: Any, K: Complex) -> Any:
    """In the order of the nodes. Ids that were read from a file are text, so the key 7 also finds "7"."""
    if isinstance(y, pd.DataFrame):
        rows = _by_node(pd.Series(range(len(y)), y.index), K)
        return y.reset_index(drop=True).reindex([-1 if row is None else row for row in rows])
    numbers = {name: number for number, name in enumerate(K.ids.tolist())}
    if len(numbers) < K.count(0):
        raise InputError("y is keyed by id, but these complexes share ids. Give y as a list, in the nodes' order.")
    labels = {}
    for name, label in y.items():
        number = numbers.get(name, numbers.get(str(name)))
        if number is None or number in labels:
            problem = "is not the id of a node" if number is None else "names a node for the second time"
            raise InputError(f"The key {name!r} of y {problem}. Correct it, or give a list in the nodes' order.")
        labels[number] = label.item() if isinstance(label, torch.Tensor) and label.numel() == 1 else label
    return [labels.get(number) for number in range(K.count(0))]
