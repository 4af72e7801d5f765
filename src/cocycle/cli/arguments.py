"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="An edge table; a HIF, OFF, OBJ, graph6, facet or .npz file; a folder (TU, Geom-GCN or a hypergraph); "
        "or a name: tu:MUTAG, planetoid:Cora, webkb:Texas, "
        "actor, heterophilous:Minesweeper, universe:h_mid__d_hi__pl_hi.",
    ),
]
Nodes = Annotated[Path | None, option("A node table, joined by its first column.", metavar="FILE")]
Cells = Annotated[Path | None, option("A table of cells, each given by its nodes' ids.", metavar="FILE")]
Labels = Annotated[Path | None, option("A label per complex: one per line, or a table.", metavar="FILE")]
Flows = Annotated[
    list[str] | None, option("An edge column measured from source to target.", "--flow", metavar="COLUMN")
]
Target = Annotated[str | None, option("The column to predict.", metavar="COLUMN")]
Root = Annotated[Path | None, option("Where named data sets are kept (~/.cache/cocycle).", metavar="DIR")]
Categorical = Annotated[list[str] | None, option("Read these numbers as categories.", metavar="COLUMN")]
Ignore = Annotated[list[str] | None, option("Leave this column out.", metavar="COLUMN")]
Merge = Annotated[str | None, option("Merge repeated edges that differ: first, sum, mean, max, min.", metavar="HOW")]
Header = Annotated[bool | None, option("Whether the edge table has a header.", "--header/--no-header")]
Encoding = Annotated[str | None, option("The tables' encoding, if not UTF-8.", metavar="NAME")]

Lift = Annotated[str | None, option("A lifting, such as cliques or cliques:rank=3.", metavar="NAME")]
Device = Annotated[str, option("cpu (the default), cuda, cuda:1, ...", "--device", metavar="NAME")]
Overwrite = Annotated[bool, option("Replace results that already exist.", "--overwrite")]
Json = Annotated[bool, option("Print one JSON value.", "--json")]
