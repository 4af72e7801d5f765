"""The commands that use a saved model."""

from pathlib import Path
from typing import Annotated, Any

import typer

import cocycle
from cocycle import files
from cocycle.cli import arguments as arg
from cocycle.cli.arguments import option
from cocycle.cli.shell import command, remark, require_writable, show, tables

Trained = Annotated[Path, typer.Argument(metavar="DIR", help="What `cocycle train` or `cocycle pretrain` wrote.")]


@command()
@arg.reading_options()
def predict(
    folder: arg.Saved,
    data: arg.Data,
    reading: dict[str, Any],
    out: Annotated[
        Path, option("A table: .csv, .tsv or .parquet. For coloured meshes: .ply, or a folder.", metavar="FILE")
    ],
    pairs: Annotated[Path | None, option("For links: a table of pairs of nodes to score.", metavar="FILE")] = None,
    top: Annotated[int | None, option("For links without --pairs: new links per node (10).", metavar="K")] = None,
    device: arg.Device = "cpu",
    overwrite: arg.Overwrite = False,
    as_json: arg.Json = False,
) -> None:
    """Predict on DATA with a saved model."""
    inputs = [data, *tables(reading), pairs]
    if pairs is top is None and _is_for_meshes(out, folder):
        from cocycle.data.meshes.colouring import ply_paths

        model = cocycle.load_model(folder)
        meshes = model.read(data, **reading)
        require_writable(ply_paths(meshes, out), overwrite, *inputs)
        count = len(model.write_ply(meshes, out, device, overwrite))
        written = "the coloured mesh" if count == 1 else f"{count:,} coloured meshes"
        show({"meshes": count, "out": str(out)}, f"Wrote {written} to {out}.", as_json)
        return
    write, model = _table_writer(out, overwrite, folder, *inputs), cocycle.load_model(folder)
    table = model.predict(model.read(data, **reading), device, pairs=pairs, top=top)
    write(table)
    show({"rows": len(table), "out": str(out)}, f"Wrote {len(table):,} predictions to {out}.", as_json)


@command()
@arg.reading_options()
def embed(
    folder: Trained,
    data: arg.Data,
    reading: dict[str, Any],
    out: arg.Table,
    level: Annotated[str | None, option("node, to embed the nodes whatever is predicted.", metavar="node")] = None,
    device: arg.Device = "cpu",
    overwrite: arg.Overwrite = False,
    as_json: arg.Json = False,
) -> None:
    """Write a saved model's embeddings of DATA: id, then e0, e1, ..."""
    from cocycle.training.model_file import open_model

    write, model = _table_writer(out, overwrite, folder, data, *tables(reading)), open_model(folder)
    table = model.embed(model.read(data, **reading), device, level=level)
    write(table)
    show({"rows": len(table), "out": str(out)}, f"Wrote {len(table):,} embeddings to {out}.", as_json)


@command()
@arg.reading_options()
def structures(
    folder: Trained,
    data: arg.Data,
    reading: dict[str, Any],
    keep: Annotated[int, option("The nodes of least error to keep in each graph (10).", metavar="K")] = 10,
    smallest: Annotated[int, option("The fewest nodes of a structure (3).", metavar="N")] = 3,
    out: Annotated[Path | None, option("Write the nodes' errors and a page of drawings here.", metavar="DIR")] = None,
    overwrite: arg.Overwrite = False,
    as_json: arg.Json = False,
) -> None:
    """Find the pieces of DATA on which gauge's frames agree best."""
    from cocycle.training.invariant_structures import FILES, invariants
    from cocycle.training.model_file import open_model

    require_writable([out / name for name in FILES if out], overwrite, data, *tables(reading))
    model = open_model(folder)
    found = invariants(model, model.read(data, **reading), keep, smallest)
    show(found.to_dict(), str(found), as_json)
    if out is not None:
        found.save(out, overwrite)
        remark(f"Saved in {out}.")


def _is_for_meshes(out: Path, folder: Path) -> bool:
    """Whether it names a PLY file; or a folder, for a model of the faces or vertices of meshes."""
    if out.suffix and not out.is_dir():
        return out.suffix.lower() == ".ply"
    model = cocycle.load_model(folder)
    return model.schema.geometry is not None and model.rank in (0, 2)


def _table_writer(out: Path, overwrite: bool, folder: Path, *inputs: str | Path | None) -> Any:
    """Refuse a destination before any work is done."""
    from cocycle.data.export import encoder_for, table_files
    from cocycle.training.model_file import FORMAT

    require_writable([out], overwrite, *inputs, FORMAT.path(folder))
    encoder_for(out)
    exact = out.with_suffix(".parquet")  # where an exact copy may go, which must not replace an input
    is_input = exact.exists() and any(given and Path(given).exists() and exact.samefile(given) for given in inputs)
    return lambda table: files.write(table_files(out, table, overwrite and not is_input), overwrite)
