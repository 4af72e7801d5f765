"""The command that finds GAUGE's invariant structures."""

from pathlib import Path
from typing import Annotated, Any

import typer

import cocycle
from cocycle.cli import arguments as arg
from cocycle.cli.arguments import option
from cocycle.cli.shell import app, one_message, require_writable, show, tables


@app.command()
@arg.with_reading_options
def structures(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A gauge model from train, or what pretrain wrote.")],
    data: arg.Data,
    reading: dict[str, Any],
    keep: Annotated[int, option("The nodes of least error to keep in each graph (10).", metavar="K")] = 10,
    smallest: Annotated[int, option("The fewest nodes of a structure (3).", metavar="N")] = 3,
    out: Annotated[Path | None, option("Write the nodes' errors and a page of drawings here.", metavar="DIR")] = None,
    overwrite: arg.Overwrite = False,
    as_json: arg.Json = False,
) -> None:
    """Find the pieces of DATA on which gauge's frames agree best."""
    with one_message():
        from cocycle.training.pretraining.structures import FILES, invariants, needed_by, open_model

        require_writable([out / name for name in FILES if out], overwrite, data, *tables(reading))
        model = open_model(folder)
        found = invariants(model, cocycle.load(data, needed=needed_by(model), **reading), keep, smallest)
        show(found.to_dict(), str(found), as_json)
        if out is not None:
            found.save(out, overwrite)
            typer.echo(f"Saved in {out}.", err=True)
