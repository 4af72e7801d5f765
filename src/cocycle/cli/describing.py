"""The commands that describe data and models."""

from dataclasses import asdict
from inspect import getdoc
from typing import Annotated, Any

import typer

import cocycle
from cocycle.cli import arguments as arg
from cocycle.cli.arguments import option
from cocycle.cli.shell import command, show
from cocycle.layout import table
from cocycle.options import as_flags


@command()
@arg.reading_options()
def inspect(
    data: arg.Data,
    reading: dict[str, Any],
    lift: arg.Lift = None,
    betti: Annotated[bool, option("Also compute the Betti numbers.", "--betti")] = False,
    as_json: arg.Json = False,
) -> None:
    """Say what DATA holds, and what was dropped."""
    found = cocycle.inspect(cocycle.load(data, **reading), lift, betti)
    found["notes"] = list(map(as_flags, found["notes"]))
    show(found, summary(found), as_json)


def summary(found: dict[str, Any]) -> str:
    from cocycle.data.summary.inspection import summary_rows

    return "\n".join([found["name"], table([("", *row) for row in summary_rows(found)]), *found["notes"]])


@command()
def models(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Show one model's equation and options.")] = None,
    as_json: arg.Json = False,
) -> None:
    """List the models, or describe one."""
    found = cocycle.models() if name is None else [cocycle.catalogue.architecture(name)]
    entries: list[dict[str, Any]] = [{key: str(getattr(e, key)) for key in ("name", "domain", "paper")} for e in found]
    if name is None:
        show(entries, table([list(entry.values()) for entry in entries]), as_json)
        return
    model = found[0]()
    entry = entries[0] | {"summary": getdoc(model), "equations": model.equations(), "symmetry": model.symmetry}
    entry |= {"hops": model.hops, "options": asdict(model)}
    defaults = [("", key, "auto" if value is None else str(value).lower()) for key, value in asdict(model).items()]
    field = "the whole complex; it is never sampled" if model.hops is None else f"{model.hops} hops"
    readable = (
        f"{model.name} ({entry['domain']}): {model.paper or model.plugin}\n"
        f"{entry['summary']}\n\n{entry['equations']}\n\n"
        f"Symmetry: {model.symmetry}.\nReceptive field: {field}.\n"
        f"Options, for --set (train suits the two dropouts to the data):\n{table(defaults)}"
    )
    show([entry], readable, as_json)
