"""The commands on holonomy, and the TDL Challenge."""

from pathlib import Path
from typing import Annotated, Any

import typer

import cocycle
from cocycle.cli import arguments as arg
from cocycle.cli.arguments import option
from cocycle.cli.shell import command, news_aside, remark, require_writable, show, tables
from cocycle.options import as_flags


@command()
@arg.reading_options()
def audit(
    folder: arg.Saved,
    data: arg.Data,
    reading: dict[str, Any],
    lift: Annotated[str | None, option("Read these 2-cells, such as cycles, not triangles.", metavar="NAME")] = None,
    metric: Annotated[str | None, option("By default, that of training.", metavar="NAME")] = None,
    out: Annotated[Path | None, option("Write audit.html and audit.json here.", metavar="DIR")] = None,
    overwrite: arg.Overwrite = False,
    as_json: arg.Json = False,
) -> None:
    """Has a sheaf network learned holonomy, and does it use it?"""
    from cocycle.audit import examination
    from cocycle.audit.held_out import opened

    require_writable([out / name for name in examination.FILES if out], overwrite, data, *tables(reading))
    model, record = opened(folder)
    found = examination.examine(model, record, model.read(data, **reading), lift, metric)
    found["notes"][:] = map(as_flags, found["notes"])
    show(found.to_dict(), str(found), as_json)
    if out is None:
        remark("For a page with plots, add --out DIR.")
    else:
        found.save(out, overwrite)
        remark(f"Wrote {out / examination.FILES[0]}.")


@command(resumes=True)
@arg.worker_options
def study(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME",
            help="sweep, flattening, regular, ridge, scaling, recheck (or A to F), controls, loops; all; "
            "quick, for all of them in small; or redraw, which trains nothing.",
        ),
    ],
    out: Annotated[Path, option("Where runs, results and figures are kept. A study resumes from it.", metavar="DIR")],
    workers: dict[str, Any],
    quick: Annotated[bool, option("Use few seeds, graphs and epochs.", "--quick")] = False,
    root: arg.Root = None,
    as_json: arg.Json = False,
) -> None:
    """Repeat the published study of holonomy, with controls."""
    with news_aside():
        found = cocycle.audit.study(name, out, quick=quick, root=root, **workers)
    show(found.to_dict(), str(found), as_json)
    remark(f"Wrote {out / 'study.html'}, with the results and figures beside it.")


@command(resumes=True)
@arg.worker_options
def challenge(
    model: Annotated[str, option("A name from `cocycle models`.", metavar="NAME")],
    out: Annotated[Path, option("Where runs and reports are kept. The same command resumes from it.", metavar="DIR")],
    workers: dict[str, Any],
    preset: Annotated[str | None, option("submission: nsp or gauge as it was entered.", metavar="NAME")] = None,
    tasks: Annotated[
        list[str] | None, option("Only community_detection, or triangle_counting.", "--task", metavar="T")
    ] = None,
    settings: Annotated[
        list[str] | None, option("Only this, such as h_mid__d_hi__pl_lo; may be repeated.", "--setting", metavar="S")
    ] = None,
    seeds: Annotated[list[int] | None, option("Only 42, 43 or 44; may be repeated.", "--seed", metavar="N")] = None,
    given: Annotated[
        list[str] | None, option("An option of the model, such as maps=general.", "--set", metavar="KEY=VALUE")
    ] = None,
    lift: arg.Lift = None,
    root: arg.Root = None,
    device: arg.Device = "cpu",
    as_json: arg.Json = False,
) -> None:
    """Run the 72 runs of the TDL Challenge 2026, and place a model among its entrants."""
    options = arg.set_options(given, cocycle.challenge.run) | workers
    options |= {"tasks": tasks or (), "settings": settings or (), "seeds": seeds or ()}
    with news_aside():
        summary = cocycle.challenge.run(model, out, preset=preset, lift=lift, root=root, device=device, **options)
    show(summary.to_dict(), str(summary), as_json)
    remark(f"Wrote results.json, the heat maps and report.html in {out}.")
