"""The everyday commands."""

from dataclasses import asdict
from inspect import getdoc
from pathlib import Path
from typing import Annotated, Any

import typer

import cocycle
from cocycle import files, layout
from cocycle.cli import arguments as arg
from cocycle.cli import text
from cocycle.cli.arguments import option
from cocycle.cli.shell import app, one_message, require_writable, show, tables
from cocycle.options import assignments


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
    settings: Annotated[
        list[str] | None, option("An option, such as maps=general or lr=0.003.", "--set", metavar="KEY=VALUE")
    ] = None,
    runs: Annotated[int | None, option("Train on N splits: stored ones, else random.", metavar="N")] = None,
    folds: Annotated[int | None, option("Cross-validate over K folds.", metavar="K")] = None,
    split: Annotated[str | None, option("Use random splits, such as 50/25/25.", metavar="A/B/C")] = None,
    task: Annotated[str | None, option("classification or regression.", metavar="KIND")] = None,
    metric: Annotated[
        str | None, option("accuracy, balanced_accuracy, f1, roc_auc, log_loss; rmse, mse, mae, r2.", metavar="NAME")
    ] = None,
    seed: Annotated[int, option("The seed of splits and weights (0).", metavar="S")] = 0,
    epochs: Annotated[int | None, option("The most epochs per run.", metavar="N")] = None,
    batch_size: Annotated[int | None, option("Complexes per training step (32).", metavar="N")] = None,
    device: arg.Device = "cpu",
    out: Annotated[Path | None, option("Save the run that validates best here.", metavar="DIR")] = None,
    overwrite: arg.Overwrite = False,
    as_json: arg.Json = False,
) -> None:
    """Train a model on DATA, and score it beside two baselines."""
    with one_message():
        from cocycle.catalogue import architecture
        from cocycle.training.experiment import usual_model
        from cocycle.training.result import FILES
        from cocycle.training.settings import Settings

        flags = {name: value for name, value in (("epochs", epochs), ("batch_size", batch_size)) if value is not None}
        options: dict[str, Any] = assignments(settings or []) | flags
        require_writable([out / name for name in FILES if out], overwrite, data, *tables(reading))
        loaded = cocycle.load(data, **reading)
        Settings.of(architecture(model or usual_model(loaded)), options)  # refuses a key that is an argument of train
        result = cocycle.train(
            loaded,
            model,
            lift=lift,
            runs=runs,
            folds=folds,
            split=split,
            task=task,
            metric=metric,
            seed=seed,
            device=device,
            **options,
        )
        show(result.to_dict(), str(result), as_json)
        if out is not None:
            result.save(out, overwrite)
            typer.echo(f"Saved run {result.best_run + 1} in {out}.", err=True)


@app.command()
@arg.with_reading_options
def predict(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="What `cocycle train --out` wrote.")],
    data: arg.Data,
    reading: dict[str, Any],
    out: Annotated[Path, option("The CSV file to write.", metavar="FILE.csv")],
    device: arg.Device = "cpu",
    overwrite: arg.Overwrite = False,
    as_json: arg.Json = False,
) -> None:
    """Predict on DATA with a saved model."""
    with one_message():
        from cocycle.training.export import to_csv
        from cocycle.training.storage import MODEL_FILE

        require_writable([out], overwrite, data, *tables(reading), folder / MODEL_FILE if folder.is_dir() else folder)
        table = cocycle.load_model(folder).predict(cocycle.load(data, **reading), device)
        files.write({out: to_csv(table)}, overwrite)
        show({"rows": len(table), "out": str(out)}, f"Wrote {len(table):,} predictions to {out}.", as_json)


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
        "options": asdict(model),
    }
