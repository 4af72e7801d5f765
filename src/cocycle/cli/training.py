"""The commands that train."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import cocycle
from cocycle.cli import arguments as arg
from cocycle.cli.arguments import option
from cocycle.cli.shell import command, news_aside, node_tables, remark, require_writable, show, tables
from cocycle.errors import InputError, choose, require
from cocycle.options import as_flags

Runs = Annotated[int | None, option("Train on N splits: stored ones, else random.", metavar="N")]
GroupDuplicates = Annotated[bool, option("Keep identical graphs or items within one part of a split.")]


@command(resumes=True, divisible=True)
@arg.reading_options()
@arg.experiment_options
def train(
    data: arg.Data,
    reading: dict[str, Any],
    experiment: dict[str, Any],
    model: Annotated[str | None, option("A name from `cocycle models`.", metavar="NAME")] = None,
    settings: arg.Options = None,
    source: Annotated[
        Path | None, option("Adapt the frozen network that `cocycle pretrain` wrote here.", "--from", metavar="DIR")
    ] = None,
    runs: Runs = None,
    group_duplicates: GroupDuplicates = True,
    out: Annotated[Path | None, option("Save the run that validates best here.", metavar="DIR")] = None,
    overwrite: arg.Overwrite = False,
    as_json: arg.Json = False,
) -> None:
    """Train a model on DATA, and score it beside baselines."""
    from cocycle.training.evaluate import FILES
    from cocycle.training.store import SAVING

    options = arg.set_options(settings, cocycle.train) | experiment
    options |= {"group_duplicates": group_duplicates}
    replacing = overwrite or (out is not None and (out / SAVING).exists())
    require_writable([out / name for name in FILES if out], replacing, data, *tables(reading))
    pretrained, loaded = cocycle.load_pretrained(source) if source else None, cocycle.load(data, **reading)
    saving: dict[str, Any] = {"out": out, "overwrite": overwrite, "command": ["cocycle", *sys.argv[1:]]}
    result = cocycle.train(loaded, model, runs=runs, pretrained=pretrained, **saving, **options)
    show(result.to_dict(), str(result), as_json)
    if out is not None:
        saved = f"run {result.best_run + 1}" if result.refit_epochs is None else "the refitted model"
        remark(f"Saved {saved} in {out}.")


@command(resumes=True)
@arg.reading_options()
@arg.worker_options
@arg.experiment_options
def compare(
    data: arg.Data,
    reading: dict[str, Any],
    experiment: dict[str, Any],
    workers: dict[str, Any],
    models: Annotated[str | None, option("By default, a short list that suits the data.", metavar="A,B,...")] = None,
    time: Annotated[float | None, option("A budget of wall time. Cheap models go first.", metavar="SECONDS")] = None,
    ensemble: Annotated[bool, option("Let a weighted mean of the models compete too.")] = True,
    tune: Annotated[int, option("Search each model's hyperparameters, on validation.", metavar="TRIALS")] = 0,
    settings: Annotated[
        list[str] | None, option("An option for all, or for one: nsp.stalk=2.", "--set", metavar="KEY=VALUE")
    ] = None,
    runs: Annotated[int | None, option("Train on N splits (the stored ones, or 5).", metavar="N")] = None,
    group_duplicates: GroupDuplicates = True,
    out: Annotated[
        Path | None, option("Save the table and the winner here, and resume from it.", metavar="DIR")
    ] = None,
    overwrite: arg.Overwrite = False,
    as_json: arg.Json = False,
) -> None:
    """Train several models on the same splits, and keep the one that validates best."""
    from cocycle.training.comparison import FILES

    options = _by_model(arg.set_options(settings, cocycle.compare)) | experiment | workers
    options |= {"time": time, "ensemble": ensemble, "group_duplicates": group_duplicates}
    require_writable([out / name for name in FILES if out], True, data, *tables(reading))
    saving: dict[str, Any] = {"out": out, "overwrite": overwrite, "command": ["cocycle", *sys.argv[1:]]}
    with news_aside():
        comparison = cocycle.compare(cocycle.load(data, **reading), models, tune=tune, runs=runs, **saving, **options)
    show(comparison.to_dict(), str(comparison), as_json)
    if out is not None:
        remark(f"Saved {comparison.models[0].name} and the comparison in {out}.")


@command(resumes=True)
@arg.worker_options
def benchmark(
    grid: Annotated[Path, typer.Argument(metavar="GRID.toml", help="The data sets, models, liftings and options.")],
    out: Annotated[Path, option("Where runs and tables are kept. No finished run is repeated.", metavar="DIR")],
    workers: dict[str, Any],
    device: arg.Device = "cpu",
    overwrite: arg.Overwrite = False,
    as_json: arg.Json = False,
) -> None:
    """Train a grid of models on several data sets, and tabulate their scores."""
    with news_aside():
        found = cocycle.benchmark(grid, out=out, device=device, overwrite=overwrite, **workers)
    show(found.to_dict(), str(found), as_json)
    remark(f"Wrote results.csv, table.md, table.tex and report.html in {out}.")


@command(resumes=True, divisible=True)
@arg.reading_options(only=("root", "categorical", "ignore", "merge", "header", "encoding"))
def pretrain(
    reading: dict[str, Any],
    out: Annotated[Path, option("The checkpoint's folder. The same command goes on from it.", metavar="DIR")],
    data: Annotated[
        list[str] | None, typer.Argument(metavar="DATA...", help="For gauge: graphs or collections, as for train.")
    ] = None,
    model: Annotated[str, option("gauge; or incontext, on synthetic graphs.", metavar="NAME")] = "gauge",
    nodes: Annotated[
        list[str] | None, option("The node table of an edge table; with several DATA, DATA=FILE.", metavar="FILE")
    ] = None,
    settings: arg.Options = None,
    seed: Annotated[int, option("The seed of weights, samples and projections (0).", metavar="S")] = 0,
    epochs: Annotated[int | None, option("Passes over the longest source (20).", metavar="N")] = None,
    batch_size: Annotated[int | None, option("Nodes, or graphs, per source and step (64).", metavar="N")] = None,
    tensorboard: arg.TensorBoard = None,
    device: arg.Device = "cpu",
    overwrite: arg.Overwrite = False,
    as_json: arg.Json = False,
) -> None:
    """Pretrain gauge on several data sets without labels, or remake the weights of incontext."""
    from cocycle.data.sources import load_several
    from cocycle.training.pretraining.pretrained import FORMAT

    flags: dict[str, Any] = {"epochs": epochs, "batch_size": batch_size, "tensorboard": tensorboard}
    options = arg.set_options(settings, cocycle.pretrain) | {
        k: value for k, value in flags.items() if value is not None
    }
    if choose("model to pretrain", model.lower(), {"gauge": False, "incontext": True}):
        require(not data and not nodes, "DATA", data or nodes, "left out, since incontext sees synthetic graphs only")
        require(device == "cpu", "device", device, "cpu for incontext")
        record = cocycle.pretrain_incontext(out, seed=seed, overwrite=overwrite, **options)
        show(record, f"incontext, pretrained for {len(record['losses'])} epochs", as_json)
        remark(f"Saved in {out}. Use it with: cocycle train DATA --model incontext --set weights={out}")
        return
    if not data:
        raise InputError("Missing argument DATA. Give the graphs that gauge is to be pretrained on.")
    of_nodes = node_tables(data, nodes or [])
    require_writable([out / FORMAT.name], True, *data, *of_nodes.values())
    sources = load_several(data, of_nodes, **reading)
    done = cocycle.pretrain(*sources, out=out, seed=seed, device=device, overwrite=overwrite, **options)
    found = done.to_dict()
    found["notes"] = list(map(as_flags, found["notes"]))
    show(found, str(done), as_json)
    remark(f"Saved in {out}. Adapt it with: cocycle train DATA --from {out}")


def _by_model(flat: dict[str, Any]) -> dict[str, Any]:
    """
    >>> _by_model({"lr": "0.1", "nsp.stalk": "2"})
    {'nsp': {'stalk': '2'}, 'lr': '0.1'}
    """
    nested: dict[str, Any] = {}
    for key in filter(lambda key: "." in key, flat):
        model, _, name = key.partition(".")
        nested.setdefault(model, {})[name] = flat[key]
    arg.set_options([f"{model}=" for model in nested], cocycle.compare)
    return nested | {key: value for key, value in flat.items() if "." not in key}
