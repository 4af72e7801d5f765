"""A schema that is being filled in, as every reader gets it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cocycle.data.schema import Schema
from cocycle.data.table import Table, TableSource, read_table


@dataclass(frozen=True, eq=False)
class Request(Schema):
    """
    Attributes
    ----------
    joined
        The columns of the tables that are joined later, which ``categorical`` and ``ignore`` may name too.
    saved
        The schema of a model that is to read the data. Columns that only it names may be absent.
    label_files
        For each mesh that has one, the file with a label for each face or vertex.
    """

    nodes: Sequence[TableSource] | None = None
    joined: Sequence[str] = ()
    saved: Schema | None = None
    label_files: Mapping[Path, Path] = field(default_factory=dict)

    @property
    def named_columns(self) -> list[str]:
        """Those that must be found, because the user has just named them."""
        before = () if self.saved is None else (*self.saved.ignore, *self.saved.categorical)
        return [name for name in (*self.ignore, *self.categorical) if name not in before]

    def for_edge_tables(self) -> list[str]:
        """The keywords that the user gave, as messages name them, of those that only a table of edges can obey."""
        saved, names = self.saved or Schema(), ("flows", "graph_id", "hyperedge", "ends", "names")
        given = [name for name in names if getattr(self, name) not in (getattr(saved, name), None, ())]
        return [f"`{name}=`" for name in given] + ([] if self.nodes is None else ["`nodes=`"])

    def table(self, source: TableSource, role: str = "edges") -> Table:
        return replace(read_table(source, self.encoding, role, self.targets, self.multilabel), decimal=self.decimal)
