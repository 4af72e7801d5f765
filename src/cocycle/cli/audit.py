"""The commands on holonomy."""

from pathlib import Path
from typing import Annotated, Any

import typer

import cocycle
from cocycle.cli import arguments as arg
from cocycle.cli import parallel
from cocycle.cli.arguments import option
from cocycle.cli.shell import app, one_message, require_writable, show, tables


@app.command()
@arg.with_reading_options
def audit(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="What `cocycle train --out` wrote.")],
    data: arg.Data,
    reading: dict[str, Any],
    lift: Annotated[str | None, option("Read these 2-cells, such as cycles, not triangles.", metavar="NAME")] = None,
    metric: Annotated[str | None, option("By default, that of training.", metavar="NAME")] = None,
    out: Annotated[Path | None, option("Write audit.html and audit.json here.", metavar="DIR")] = None,
    overwrite: arg.Overwrite = False,
    as_json: arg.Json = False,
) -> None:
    """Has a sheaf network learned holonomy, and does it use it?"""
    with one_message():
        from cocycle.audit import examination
        from cocycle.audit.held_out import opened

        require_writable([out / name for name in examination.FILES if out], overwrite, data, *tables(reading))
        model, record = opened(folder)
        found = examination.examine(model, record, cocycle.load(data, needed=model.columns, **reading), lift, metric)
        show(found.to_dict(), str(found), as_json)
        if out is None:
            typer.echo("For a page with plots, add --out DIR.", err=True)
        else:
            found.save(out, overwrite)
            typer.echo(f"Wrote {out / examination.FILES[0]}.", err=True)


@app.command()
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
    quick: Annotated[bool, option("Use few seeds, graphs and epochs.", "--quick")] = False,
    root: parallel.Root = None,
    jobs: parallel.Jobs = None,
    cluster: parallel.Cluster = None,
    threads: parallel.Threads = 1,
    as_json: arg.Json = False,
) -> None:
    """Repeat the published study of holonomy, with controls."""
    with one_message(out):
        from cocycle.audit import study

        with parallel.news_aside():
            found = study(name, out, quick=quick, root=root, jobs=jobs, cluster=cluster, threads=threads)
        show(found.to_dict(), str(found), as_json)
        typer.echo(f"Wrote {out / 'study.html'}, with the results and figures beside it.", err=True)
