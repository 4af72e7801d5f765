"""The arguments that several commands share."""

from collections.abc import Callable, Collection
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer


def option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A table of edges or incidences (CSV, Parquet, xlsx); a GraphML, GML, Matrix Market, .npz, HIF, OFF, OBJ, "
        "graph6 or facet file; a folder of such files, or in a known layout (TU, OGB, Geom-GCN, hypergraphs); "
        "or a name: tu:MUTAG, planetoid:Cora, webkb:Texas, "
        "actor, heterophilous:Minesweeper, universe:h_mid__d_hi__pl_hi, triangles:regular.",
    ),
]

Lift = Annotated[str | None, option("A lifting, such as cliques or cliques:rank=3.", metavar="NAME")]
Options = Annotated[list[str] | None, option("An option, such as depth=3 or lr=0.003.", "--set", metavar="KEY=VALUE")]
Device = Annotated[str, option("cpu (the default), cuda, cuda:1, ...", "--device", metavar="NAME")]
Overwrite = Annotated[bool, option("Replace results that already exist.", "--overwrite")]
Json = Annotated[bool, option("Print one JSON value.", "--json")]

_READING = {
    "nodes": Annotated[Path | None, option("A node table, joined by its column of ids.", metavar="FILE")],
    "features": Annotated[Path | None, option("Sparse features: rows of node, feature, value.", metavar="FILE")],
    "cells": Annotated[Path | None, option("A table of cells, each given by its nodes' ids.", metavar="FILE")],
    "labels": Annotated[
        Path | None,
        option("A label per complex: one per line, or a table (for a folder, with file names).", metavar="FILE"),
    ],
    "target": Annotated[
        list[str] | None, option("The column or attribute to predict. Repeat it for several.", metavar="COLUMN")
    ],
    "multilabel": Annotated[
        str | None, option("The target lists labels with this between them, as in a;b.", metavar="SEPARATOR")
    ],
    "graph_id": Annotated[str | None, option("The column that tells many graphs apart.", metavar="COLUMN")],
    "hyperedge": Annotated[str | None, option("The column of hyperedges, beside one of nodes.", metavar="COLUMN")],
    "split_column": Annotated[str | None, option("The column of train, val and test.", metavar="COLUMN")],
    "flows": Annotated[
        list[str] | None, option("An edge column measured from source to target.", "--flow", metavar="COLUMN")
    ],
    "root": Annotated[Path | None, option("Where named data sets are kept (~/.cache/cocycle).", metavar="DIR")],
    "categorical": Annotated[list[str] | None, option("Read these numbers as categories.", metavar="COLUMN")],
    "ignore": Annotated[list[str] | None, option("Leave this column out.", metavar="COLUMN")],
    "ignore_hyperedges": Annotated[list[str] | None, option("Leave these hyperedges out.", metavar="ID,ID")],
    "merge": Annotated[str | None, option("Merge repeats that differ: first, sum, mean, max, min.", metavar="HOW")],
    "header": Annotated[bool | None, option("Whether the edge table has a header.", "--header/--no-header")],
    "encoding": Annotated[str | None, option("The tables' encoding, if not UTF-8.", metavar="NAME")],
}


def with_reading_options(command: Callable[..., None], only: Collection[str] = _READING) -> Callable[..., None]:
    """Give a command the options of `cocycle.load`. It receives those that were set as ``reading``."""

    @wraps(command)
    def run(**given: Any) -> None:
        reading = {name: value for name in only if (value := given.pop(name)) is not None}
        command(**given, reading=reading)

    own = [parameter for parameter in signature(command).parameters.values() if parameter.name != "reading"]
    added = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=_READING[name]) for name in only]
    run.__signature__ = Signature([*own, *added])  # type: ignore[attr-defined]
    return run
