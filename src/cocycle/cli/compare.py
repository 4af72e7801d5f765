"""The command that compares and tunes models."""

import sys
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

import typer

import cocycle
from cocycle.cli import arguments as arg
from cocycle.cli import parallel, protocol
from cocycle.cli.arguments import option
from cocycle.cli.shell import app, one_message, require_writable, show, tables
from cocycle.errors import require


@app.command()
@arg.with_reading_options
def compare(
    data: arg.Data,
    reading: dict[str, Any],
    models: Annotated[str | None, option("By default, a short list for the domain.", metavar="A,B,...")] = None,
    tune: Annotated[int, option("Search each model's options, on validation.", metavar="TRIALS")] = 0,
    lift: arg.Lift = None,
    settings: Annotated[
        list[str] | None, option("An option for all, or for one: nsp.stalk=2.", "--set", metavar="KEY=VALUE")
    ] = None,
    runs: Annotated[int | None, option("Train on N splits (the stored ones, or 5).", metavar="N")] = None,
    folds: protocol.Folds = None,
    split: protocol.Split = None,
    shots: protocol.Shots = None,
    task: protocol.Task = None,
    metric: protocol.Metric = None,
    seed: protocol.Seed = 0,
    epochs: protocol.Epochs = None,
    batch_size: protocol.BatchSize = None,
    device: arg.Device = "cpu",
    jobs: parallel.Jobs = None,
    cluster: parallel.Cluster = None,
    threads: Annotated[int | None, option("Threads of each run (1; all for large data).", metavar="N")] = None,
    out: Annotated[
        Path | None, option("Save the table and the winner here, and resume from it.", metavar="DIR")
    ] = None,
    overwrite: arg.Overwrite = False,
    as_json: arg.Json = False,
) -> None:
    """Train several models on the same splits, and keep the one that validates best."""
    with one_message(out):
        from cocycle.training.comparison.standings import FILES

        options = _by_model(protocol.options(settings, epochs=epochs, batch_size=batch_size))
        for name in options:
            require(name not in signature(cocycle.compare).parameters, "The key of --set", name, "an option of a model")
        require_writable([out / name for name in FILES if out], True, data, *tables(reading))
        with parallel.news_aside():
            comparison = cocycle.compare(
                cocycle.load(data, **reading),
                models,
                tune=tune,
                lift=lift,
                runs=runs,
                folds=folds,
                split=split,
                shots=shots,
                task=task,
                metric=metric,
                seed=seed,
                device=device,
                jobs=jobs,
                cluster=cluster,
                threads=threads,
                out=out,
                overwrite=overwrite,
                command=["cocycle", *sys.argv[1:]],
                **options,
            )
        show(comparison.to_dict(), str(comparison), as_json)
        if out is not None:
            typer.echo(f"Saved {comparison.models[0].name} and the comparison in {out}.", err=True)


def _by_model(flat: dict[str, Any]) -> dict[str, Any]:
    """
    >>> _by_model({"lr": "0.1", "nsp.stalk": "2"})
    {'nsp': {'stalk': '2'}, 'lr': '0.1'}
    """
    nested: dict[str, Any] = {}
    for key in filter(lambda key: "." in key, flat):
        model, _, name = key.partition(".")
        nested.setdefault(model, {})[name] = flat[key]
    return nested | {key: value for key, value in flat.items() if "." not in key}
