"""The everyday commands."""

import sys
from dataclasses import asdict
from functools import partial
from inspect import getdoc
from pathlib import Path
from typing import Annotated, Any

import typer

import cocycle
from cocycle import files, layout
from cocycle.cli import arguments as arg
from cocycle.cli import protocol, text
from cocycle.cli.arguments import option
from cocycle.cli.shell import app, node_tables, one_message, remark, require_writable, show, tables


@app.command()
@arg.with_reading_options
def inspect(
    data: arg.Data,
    reading: dict[str, Any],
    lift: arg.Lift = None,
    betti: Annotated[bool, option("Also compute the Betti numbers.", "--betti")] = False,
    as_json: arg.Json = False,
) -> None:
    """Say what DATA holds, and what was dropped."""
    with one_message():
        found = cocycle.inspect(cocycle.load(data, **reading), lift, betti)
        show(found, text.summary(found), as_json)


@app.command()
@arg.with_reading_options
def train(
    data: arg.Data,
    reading: dict[str, Any],
    model: Annotated[str | None, option("A name from `cocycle models`.", metavar="NAME")] = None,
    lift: arg.Lift = None,
    settings: arg.Options = None,
    source: Annotated[
        Path | None, option("Adapt the frozen network that `cocycle pretrain` wrote here.", "--from", metavar="DIR")
    ] = None,
    runs: Annotated[int | None, option("Train on N splits: stored ones, else random.", metavar="N")] = None,
    folds: protocol.Folds = None,
    split: protocol.Split = None,
    shots: protocol.Shots = None,
    task: protocol.Task = None,
    metric: protocol.Metric = None,
    seed: protocol.Seed = 0,
    epochs: protocol.Epochs = None,
    batch_size: protocol.BatchSize = None,
    device: arg.Device = "cpu",
    out: Annotated[Path | None, option("Save the run that validates best here.", metavar="DIR")] = None,
    overwrite: arg.Overwrite = False,
    as_json: arg.Json = False,
) -> None:
    """Train a model on DATA, and score it beside baselines."""
    with one_message(out, divisible=True):
        from cocycle.training import load_pretrained
        from cocycle.training.experiment.journal import SAVING
        from cocycle.training.experiment.result import FILES
        from cocycle.training.experiment.train import entry_for
        from cocycle.training.fitting.settings import Settings

        options = protocol.options(settings, epochs=epochs, batch_size=batch_size)
        replacing = overwrite or (out is not None and (out / SAVING).exists())
        require_writable([out / name for name in FILES if out], replacing, data, *tables(reading))
        pretrained, loaded = load_pretrained(source) if source else None, cocycle.load(data, **reading)
        Settings.typed(entry_for(loaded, model, pretrained), options)  # refuses a key that is an argument of train
        result = cocycle.train(
            loaded,
            model,
            lift=lift,
            runs=runs,
            folds=folds,
            split=split,
            shots=shots,
            task=task,
            metric=metric,
            pretrained=pretrained,
            seed=seed,
            device=device,
            out=out,
            overwrite=overwrite,
            command=["cocycle", *sys.argv[1:]],
            **options,
        )
        show(result.to_dict(), str(result), as_json)
        if out is not None:
            remark(f"Saved run {result.best_run + 1} in {out}.")


@app.command()
@arg.with_reading_options
def predict(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="What `cocycle train --out` wrote.")],
    data: arg.Data,
    reading: dict[str, Any],
    out: Annotated[Path, option("The table to write: .csv, .tsv or .parquet.", metavar="FILE")],
    pairs: Annotated[Path | None, option("For links: a table of pairs of nodes to score.", metavar="FILE")] = None,
    top: Annotated[int | None, option("For links without --pairs: new links per node (10).", metavar="K")] = None,
    device: arg.Device = "cpu",
    overwrite: arg.Overwrite = False,
    as_json: arg.Json = False,
) -> None:
    """Predict on DATA with a saved model."""
    with one_message():
        from cocycle.training.prediction.export import encoder_for
        from cocycle.training.prediction.storage import FORMAT

        require_writable([out], overwrite, data, *tables(reading), pairs, FORMAT.path(folder))
        encode = encoder_for(out)
        model = cocycle.load_model(folder)
        table = model.predict(cocycle.load(data, needed=model.columns, **reading), device, pairs=pairs, top=top)
        files.write({out: encode(table)}, overwrite)
        show({"rows": len(table), "out": str(out)}, f"Wrote {len(table):,} predictions to {out}.", as_json)


@app.command()
@partial(arg.with_reading_options, only=("root", "categorical", "ignore", "merge", "header", "encoding"))
def pretrain(
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="Graphs or collections, each as for train.")],
    reading: dict[str, Any],
    out: Annotated[Path, option("The checkpoint's folder. The same command goes on from it.", metavar="DIR")],
    nodes: Annotated[
        list[str] | None, option("The node table of an edge table; with several DATA, DATA=FILE.", metavar="FILE")
    ] = None,
    settings: arg.Options = None,
    seed: Annotated[int, option("The seed of weights, samples and projections (0).", metavar="S")] = 0,
    epochs: Annotated[int | None, option("Passes over the longest source (20).", metavar="N")] = None,
    batch_size: Annotated[int | None, option("Seeds, or graphs, per source and step (256).", metavar="N")] = None,
    device: arg.Device = "cpu",
    overwrite: arg.Overwrite = False,
    as_json: arg.Json = False,
) -> None:
    """Pretrain gauge on several data sets, without labels."""
    with one_message(out, divisible=True):
        from cocycle.data.sources import load_several
        from cocycle.training.pretraining.pretrain import settings_of
        from cocycle.training.pretraining.pretrained import FORMAT

        options = protocol.options(settings, epochs=epochs, batch_size=batch_size)
        of_nodes = node_tables(data, nodes or [])
        settings_of(options)  # refuses a key that is an argument of pretrain
        require_writable([out / FORMAT.name], True, *data, *of_nodes.values())
        sources = load_several(data, of_nodes, **reading)
        done = cocycle.pretrain(*sources, out=out, seed=seed, device=device, overwrite=overwrite, **options)
        show(done.to_dict(), str(done), as_json)
        remark(f"Saved in {out}. Adapt it with: cocycle train DATA --from {out}")


@app.command()
def models(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Show one model's equation and options.")] = None,
    as_json: arg.Json = False,
) -> None:
    """List the models, or describe one."""
    with one_message():
        from cocycle.catalogue import architecture

        entries = [
            {key: str(getattr(entry, key)) for key in ("name", "domain", "paper")}
            | ({} if name is None else _details(entry()))
            for entry in (cocycle.models() if name is None else [architecture(name)])
        ]
        listing = layout.table([(entry["name"], entry["domain"], entry["paper"]) for entry in entries])
        show(entries, listing if name is None else text.model(entries[0]), as_json)


def _details(model: Any) -> dict[str, Any]:
    return {
        "summary": getdoc(model),
        "equations": model.equations(),
        "symmetry": model.symmetry,
        "hops": model.hops,
        "options": asdict(model),
    }
