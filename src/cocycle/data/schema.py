"""What each file and column means."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

from cocycle.data.attributes import key
from cocycle.errors import InputError
from cocycle.options import keyword

Columns = Mapping[int, Sequence[str]]
"""Their names, by rank."""

NUMBER, CATEGORY, TEXT, FEATURE = "number", "category", "text", "feature"
"""Kinds of column, beside those of dates. A ``feature`` is one whose kind was not recorded."""

_OF_MEANING = ("multilabel", "merge", "directed", "bipartite", "flows", "geometry")
_ADDED_UP = ("categorical", "ignore", "keep", "unlabelled", "ignore_hyperedges")


@dataclass(frozen=True)
class Schema:
    """How data was read: the arguments of `load`, with whatever they left open filled in.

    It is `Dataset.schema`, and a model keeps that of its training data, to read new data in the same way.

    Attributes
    ----------
    inferred
        Those of ``directed`` and ``bipartite`` that follow from the edges alone, and that no one stated.
    time
        The column of the edges that says when each was made.
    columns
        For each rank, and for whole complexes, the kind of each feature: number, date, category or text.
    """

    targets: tuple[str, ...] = ()
    multilabel: str | None = None
    unlabelled: tuple[str, ...] = ()
    ends: tuple[str, ...] = ()
    node_id: str | None = None
    smiles: str | None = None
    geometry: str | None = None
    names: tuple[str, ...] = ()
    node_names: tuple[str, ...] = ()
    header: bool | None = None
    encoding: str | None = None
    day_first: bool | None = None
    decimal: str | None = None
    graph_id: str | None = None
    hyperedge: str | None = None
    split_column: str | None = None
    directed: bool | None = None
    bipartite: bool | None = None
    merge: str | None = None
    flows: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    ignore_hyperedges: tuple[str, ...] = ()
    inferred: tuple[str, ...] = ()
    time: str | None = None
    columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @staticmethod
    def of_columns(columns: Columns, categorical: Columns) -> Schema:
        """For a model that was saved with no schema. Its data had one kind of node, and repeats that agreed."""
        kinds = {str(rank): dict.fromkeys(names, NUMBER) for rank, names in columns.items()}
        for rank, names in categorical.items():
            kinds[str(rank)] |= dict.fromkeys(names, CATEGORY)
        return Schema(merge="same", bipartite=False, columns=kinds)

    def to_dict(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(Schema)}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        given: dict[str, Any] = {name: tuple(x) if isinstance(x, list) else x for name, x in saved.items()}
        return cls(**given)

    def overlaid(self, other: Schema) -> Schema:
        """With whatever the other one says, in place of this one's word or, for lists of columns, beside it."""
        own, said = self.to_dict(), {name: x for name, x in other.to_dict().items() if x not in (None, [], {})}
        added = {name: [*dict.fromkeys(own[name] + said.get(name, []))] for name in _ADDED_UP}
        return Schema.from_dict(own | said | added)

    def with_flags(self, flags: Schema) -> Schema:
        """This saved schema, with what the user says of new files. What would change their meaning is refused."""
        for name in _OF_MEANING:
            saved, given = getattr(self, name), getattr(flags, name)
            is_open = (self.merge == "same" and not self.ends) or (saved is None and name != "merge")
            if given not in (None, (), saved) and not is_open:
                raise self.contradicted(name)
        for name in (*flags.ignore, *flags.categorical):
            if (kind := self.kind_of(name)) and (flags.ignores(name) or kind not in (CATEGORY, FEATURE)):
                flag = keyword("ignore" if flags.ignores(name) else "categorical", name)
                raise InputError(f"The model reads {name!r} as a {kind}, which {flag} contradicts. Leave that out.")
        return replace(self.overlaid(flags), inferred=tuple(n for n in self.inferred if getattr(flags, n) is None))

    def contradicted(self, name: str) -> InputError:
        value = getattr(self, name)
        if isinstance(value, bool):
            trained = f"with `{name}={value}`"
        else:
            shown = ",".join(value) if name == "ends" else list(value) if isinstance(value, tuple) else value
            trained = f"with {keyword(name, shown)}" if value else f"without `{name}=`"
        return InputError(
            f"The model's training data was read {trained}, and new data must be read the same way. Leave out what "
            "says otherwise; in Python, give `load` the model's schema."
        )

    def predicts(self, column: str) -> bool:
        return key(column) in map(key, self.targets)

    def is_flow(self, column: str) -> bool:
        return key(column) in map(key, self.flows)

    def ignores(self, column: str) -> bool:
        return key(column) in map(key, self.ignore)

    def keeps(self, column: str) -> bool:
        return key(column) in map(key, self.keep)

    def keeps_as_written(self, column: str) -> bool:
        return key(column) in map(key, self.categorical)

    def at(self, rank: int | None) -> Self:
        """With the columns of one rank alone, since another may have columns of the same names."""
        return replace(self, columns={level: own for level, own in self.columns.items() if level == level_key(rank)})

    def kind_of(self, column: str) -> str | None:
        """That of the feature of this name, if there is one."""
        kinds = {some[key(column)] for some in self._kinds.values() if key(column) in some}
        return FEATURE if len(kinds) > 1 else next(iter(kinds), None)

    def settles(self, column: str, *ranks: int | None) -> bool:
        """Whether the user has said what a column is, or it is known as a feature of one of these ranks.

        Then nothing is to be guessed from its name.
        """
        said = self.ignores(column) or self.keeps_as_written(column) or self.predicts(column) or self.keeps(column)
        return said or any(key(column) in self._kinds.get(level_key(rank), ()) for rank in ranks)

    def without_targets(self, columns: Iterable[str]) -> Self:
        """For a reader that is to leave these columns to another."""
        keys = set(map(key, columns))
        return replace(self, targets=tuple(name for name in self.targets if key(name) not in keys))

    @cached_property
    def _kinds(self) -> dict[str, dict[str, str]]:
        return {level: {key(name): kind for name, kind in some.items()} for level, some in self.columns.items()}


def level_key(rank: int | None) -> str:
    """Under what `Schema.columns` holds a rank. The rows of an edge table have the columns of the edges."""
    return "complex" if rank is None else str(abs(rank))
