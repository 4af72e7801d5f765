"""What all commands share. Each imports the library only when it runs, so that help is immediate."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from cocycle import files
from cocycle.errors import Diverged, InputError

app = typer.Typer(
    help="Topological deep learning: from your files to a trained, saved and honestly scored model.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@contextmanager
def one_message() -> Iterator[None]:
    """A user's mistake exits with 2, and a run that failed with 1; neither shows a traceback."""
    try:
        yield
    except (InputError, OSError, Diverged, MemoryError) as error:
        typer.echo(f"Error: {error or 'out of memory'}", err=True)
        raise typer.Exit(2 if isinstance(error, InputError | OSError) else 1) from error


def show(value: Any, readable: str, as_json: bool) -> None:
    typer.echo(json.dumps(value, indent=2) if as_json else readable)


def tables(reading: dict[str, Any]) -> list[Path]:
    return [reading[name] for name in ("nodes", "cells", "labels") if name in reading]


def node_tables(data: list[str], given: list[str]) -> dict[str, Path]:
    """The node table of each data set that has one, from ``DATA=FILE``, or ``FILE`` alone beside one data set."""
    found = {}
    for text in given:
        owner = next((name for name in data if text.startswith(f"{name}=")), data[0] if len(data) == 1 else None)
        if owner is None or owner in found:
            raise InputError(
                f"--nodes {text} does not say which edge table it goes with, or is the second for one. "
                f"Write it like --nodes {data[0]}=nodes.csv, once for each."
            )
        found[owner] = Path(text.removeprefix(f"{owner}="))
    return found


def require_writable(paths: list[Path], overwrite: bool, *inputs: str | Path | None) -> None:
    read = {Path(given).resolve() for given in inputs if given and Path(given).exists()}
    for path in paths:
        if read & {path.resolve(), *path.resolve().parents}:
            raise InputError(
                f"{path} is, or lies in, an input of this command, which is never written to. Choose another --out."
            )
        files.require_writable(path, overwrite)
