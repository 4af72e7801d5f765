"""The command that runs the TDL Challenge."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cocycle.cli import arguments as arg
from cocycle.cli import parallel
from cocycle.cli.arguments import option
from cocycle.cli.shell import app, one_message, show
from cocycle.options import assignments


@app.command()
def challenge(
    model: Annotated[str, option("A name from `cocycle models`.", metavar="NAME")],
    out: Annotated[Path, option("Where runs and reports are kept. The same command resumes from it.", metavar="DIR")],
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
    root: parallel.Root = None,
    device: arg.Device = "cpu",
    jobs: parallel.Jobs = None,
    cluster: parallel.Cluster = None,
    threads: parallel.Threads = 1,
    as_json: arg.Json = False,
) -> None:
    """Run the 72 runs of the TDL Challenge 2026, and place a model among its entrants."""
    with one_message(out):
        from cocycle.challenge import run
        from cocycle.challenge.entry import Entry

        options: dict[str, Any] = assignments(given or [])
        Entry.of(model, preset, lift, **options)  # refuses a key that is an argument of run
        part: dict[str, Any] = {"tasks": tasks or (), "settings": settings or (), "seeds": seeds or ()}
        where: dict[str, Any] = {"device": device, "jobs": jobs, "cluster": cluster, "threads": threads}
        with parallel.news_aside():
            summary = run(model, out, preset=preset, lift=lift, root=root, **where, **part, **options)
        show(summary.to_dict(), str(summary), as_json)
        typer.echo(f"Wrote results.json, the heat maps and report.html in {out}.", err=True)
