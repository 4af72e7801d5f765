"""The arguments that several commands share."""

from collections.abc import Callable, Collection, Mapping
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from cocycle.errors import InputError
from cocycle.options import assignments


def option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A table of edges, incidences or SMILES (CSV, Parquet, xlsx); an SDF, GraphML, GML, GEXF, Pajek, JSON, "
        "Matrix Market, .npz, graph6, mesh or facet file; a folder or archive of those, or in a layout such as TU or "
        "OGB; or a name: tu:MUTAG, planetoid:Cora, webkb:Texas, "
        "actor, heterophilous:Minesweeper, universe:h_mid__d_hi__pl_hi, triangles:regular.",
    ),
]

Lift = Annotated[str | None, option("A lifting, such as cliques or cliques:rank=3.", metavar="NAME")]
Options = Annotated[list[str] | None, option("An option, such as depth=3 or lr=0.003.", "--set", metavar="KEY=VALUE")]
Device = Annotated[str, option("cpu (the default), cuda, cuda:1, ...", "--device", metavar="NAME")]
Overwrite = Annotated[bool, option("Replace results that already exist.", "--overwrite")]
Json = Annotated[bool, option("Print one JSON value.", "--json")]
Saved = Annotated[Path, typer.Argument(metavar="DIR", help="What `cocycle train --out` wrote.")]
Table = Annotated[Path, option("The table to write: .csv, .tsv or .parquet.", metavar="FILE")]
Root = Annotated[Path | None, option("Where generated graphs are kept (~/.cache/cocycle).", metavar="DIR")]
TensorBoard = Annotated[Path | None, option("Log the learning curves here, for TensorBoard.", metavar="DIR")]

_READING = {
    "nodes": Annotated[list[Path] | None, option("A node table, joined by its ids. May be repeated.", metavar="FILE")],
    "features": Annotated[
        Path | None, option("Sparse features: rows of node, feature, value; or JSON.", metavar="FILE")
    ],
    "cells": Annotated[
        list[Path] | None, option("A table of cells, by their nodes' ids. May be repeated.", metavar="FILE")
    ],
    "labels": Annotated[
        Path | None,
        option("A label per complex, as lines or a table; or per face or vertex of meshes.", metavar="FILE"),
    ],
    "target": Annotated[
        list[str] | None, option("The column or attribute to predict. Repeat it for several.", metavar="COLUMN")
    ],
    "multilabel": Annotated[
        str | None, option("The target lists labels with this between them, as in a;b.", metavar="SEPARATOR")
    ],
    "unlabelled": Annotated[list[str] | None, option("A label that means unknown, such as -1.", metavar="VALUE")],
    "ends": Annotated[str | None, option("The columns of an edge's ends, by name or number.", metavar="A,B")],
    "node_id": Annotated[str | None, option("The node table's column of ids.", metavar="COLUMN")],
    "smiles": Annotated[str | None, option("The column of SMILES, if it has another name.", metavar="COLUMN")],
    "geometry": Annotated[
        str | None, option("For meshes: intrinsic (the default), coordinates or both.", metavar="KIND")
    ],
    "names": Annotated[str | None, option("The columns of an edge table with no header.", metavar="A,B,...")],
    "node_names": Annotated[list[str] | None, option("The columns of a node table with no header.", metavar="A,B,...")],
    "directed": Annotated[bool | None, option("Whether edges have a direction.", "--directed/--undirected")],
    "bipartite": Annotated[
        bool | None, option("Whether sources and targets are two kinds of node.", "--bipartite/--no-bipartite")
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
    "keep": Annotated[list[str] | None, option("Keep a column that would be left out or refused.", metavar="COLUMN")],
    "ignore_hyperedges": Annotated[list[str] | None, option("Leave these hyperedges out.", metavar="ID,ID")],
    "merge": Annotated[str | None, option("Merge repeats by first, sum, mean, max, min or same.", metavar="HOW")],
    "header": Annotated[bool | None, option("Whether the edge table has a header.", "--header/--no-header")],
    "encoding": Annotated[str | None, option("The tables' encoding, if not UTF-8.", metavar="NAME")],
    "decimal": Annotated[str | None, option("The decimal mark, where 1,200 leaves it open.", metavar="MARK")],
    "day_first": Annotated[bool | None, option("Whether 01/02/2024 is in February.", "--day-first/--no-day-first")],
}


_EXPERIMENT = {
    "lift": Lift,
    "folds": Annotated[int | None, option("Cross-validate over K folds.", metavar="K")],
    "split": Annotated[str | None, option("Use random splits, such as 50/25/25.", metavar="A/B/C")],
    "split_by": Annotated[str | None, option("Keep the groups of this column on one side.", metavar="COLUMN")],
    "split_by_time": Annotated[str | None, option("Validate and test on the latest by this column.", metavar="COLUMN")],
    "shots": Annotated[
        int | None, option("Train on K labels per class; 0 for zero-shot links with --from.", metavar="K")
    ],
    "task": Annotated[str | None, option("classification, regression, multilabel or link.", metavar="KIND")],
    "metric": Annotated[
        str | None,
        option(
            "accuracy, balanced_accuracy, f1, iou, roc_auc, ap, log_loss; micro_f1; rmse, mse, mae, r2.", metavar="NAME"
        ),
    ],
    "refit": Annotated[bool, option("After scoring, train the saved model on all the labels.", "--refit")],
    "tensorboard": TensorBoard,
    "seed": Annotated[int | None, option("The seed of splits and weights (0).", metavar="S")],
    "epochs": Annotated[int | None, option("The most epochs per run.", metavar="N")],
    "batch_size": Annotated[
        int | None, option("Complexes per step (32); on one graph, sample around N items.", metavar="N")
    ],
    "device": Device,
}

_WORKERS = {
    "jobs": Annotated[int | None, option("Runs at a time; by default, as many as there are cores for.", metavar="N")],
    "cluster": Annotated[str | None, option("Run on the Ray cluster at HOST:PORT.", metavar="ADDRESS")],
    "threads": Annotated[
        int | None,
        option("Threads of each run (1; in compare, all for large data). Rounding depends on it.", metavar="N"),
    ],
}

Command = Callable[..., None]


def _option_group(group: str, options: Mapping[str, Any]) -> Callable[[Command], Command]:
    """Give a command some options. It receives those that were set as one dict, in its parameter ``group``."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            chosen = {name: value for name in options if (value := given.pop(name)) is not None}
            command(**given, **{group: chosen})

        own = [parameter for parameter in signature(command).parameters.values() if parameter.name != group]
        added = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=options[name]) for name in options]
        run.__signature__ = Signature([*own, *added])  # type: ignore[attr-defined]
        return run

    return decorate


def reading_options(only: Collection[str] = _READING) -> Callable[[Command], Command]:
    """The options of `cocycle.load`. A command's own option of the same name takes the place of one."""

    def decorate(command: Command) -> Command:
        own = signature(command).parameters
        return _option_group("reading", {name: _READING[name] for name in only if name not in own})(command)

    return decorate


experiment_options = _option_group("experiment", _EXPERIMENT)
worker_options = _option_group("workers", _WORKERS)
plugin_option = _option_group(
    "plugins",
    {"plugin": Annotated[list[Path] | None, option("Import this file first, in workers too.", metavar="FILE.py")]},
)


def set_options(given: list[str] | None, function: Callable[..., Any]) -> dict[str, Any]:
    """The options of ``--set``, as keywords that cannot be taken for the function's own arguments."""
    options = assignments(given or [])
    if clash := next((name for name in signature(function).parameters if name in options), None):
        raise InputError(f"Unknown option {clash!r}: --set takes an option of a model or of its training.")
    return options
