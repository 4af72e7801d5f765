"""What the user says about how to read their data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from cocycle.data.attributes import key
from cocycle.data.table import Table, TableSource, read_table

Columns = Mapping[int, Sequence[str]]
"""Their names, by rank."""


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `load`, as every reader gets them."""

    nodes: TableSource | None = None
    targets: Sequence[str] = ()
    categorical: Sequence[str] = ()
    ignore: Sequence[str] = ()
    merge: str | None = None
    header: bool | None = None
    encoding: str | None = None
    flows: Sequence[str] = ()
    graph_id: str | None = None
    hyperedge: str | None = None
    split_column: str | None = None
    multilabel: str | None = None
    joined: Sequence[str] = ()  # columns of the tables joined later, which `categorical` and `ignore` may name too
    needed: Columns = field(default_factory=dict)

    def for_edge_tables(self) -> list[str]:
        """The keywords that were given, as messages name them, of those that only a table of edges can obey."""
        given = {"`flows=`": self.flows or None, "`nodes=`": self.nodes}
        given |= {"`graph_id=`": self.graph_id, "`hyperedge=`": self.hyperedge}
        return [name for name, value in given.items() if value is not None]

    def table(self, source: TableSource, role: str = "edges") -> Table:
        return read_table(source, self.encoding, role, self.targets, self.multilabel)

    def predicts(self, column: str) -> bool:
        return key(column) in map(key, self.targets)

    def is_flow(self, column: str) -> bool:
        return key(column) in map(key, self.flows)

    def without_targets(self, columns: Iterable[str]) -> "Request":
        """For a reader that is to leave these columns to another."""
        keys = set(map(key, columns))
        return replace(self, targets=[name for name in self.targets if key(name) not in keys])

    def ignores(self, column: str) -> bool:
        return key(column) in map(key, self.ignore)

    def keeps_as_written(self, column: str) -> bool:
        return key(column) in map(key, self.categorical)

    def settles(self, column: str, *ranks: int) -> bool:
        """Whether the user, or a model that reads it on one of these ranks, has said what a column is.

        Then nothing is to be guessed from its name.
        """
        said = self.ignores(column) or self.keeps_as_written(column) or self.predicts(column)
        return said or any(key(column) in self._needed_keys.get(rank, ()) for rank in ranks)

    @cached_property
    def _needed_keys(self) -> dict[int, set[str]]:
        return {rank: set(map(key, names)) for rank, names in self.needed.items()}
