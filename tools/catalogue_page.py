"""Writes docs/catalogue.md and its diagrams from the architectures themselves. Run it after changing one."""

from collections.abc import Callable
from dataclasses import asdict, fields
from functools import cache
from inspect import getdoc
from itertools import groupby
from pathlib import Path

import cocycle
from cocycle.catalogue import Architecture
from cocycle.catalogue.survey import SchemeArchitecture

DOCS = Path(__file__).parents[1] / "docs"
HEADINGS = {
    "hypergraph": "Hypergraphs",
    "simplicial": "Simplicial complexes",
    "cell": "Cell complexes",
    "combinatorial": "Combinatorial complexes",
}
INTRODUCTION = """# Catalogue

<!-- Written by tools/catalogue_page.py; do not edit. -->

The architectures of the survey *Architectures of Topological Deep Learning* (Papillon et al., 2023), and three from
TopoBench. Equations and diagrams come from the values that build the layers, at the options shown. "Ours" marks a
choice that the sources leave open. [Schemes](schemes.md) explains the notation and the options that all share.
The models of graphs have their own pages: [`nsd` and `nsp`](sheaves.md), [`gauge`](gauge.md) and [`belief`](belief.md).
"""


@cache
def surveyed() -> list[SchemeArchitecture]:
    return [entry() for entry in cocycle.models() if issubclass(entry, SchemeArchitecture)]


def latex(model: SchemeArchitecture) -> str:
    return f"```math\n{model.equations(latex=True)}\n```"


def section(model: SchemeArchitecture, equations: str) -> str:
    shared = {field.name for field in fields(Architecture)} | {"max_pairs", "trunk"}
    options = {name: value for name, value in asdict(model).items() if name not in shared or name == "depth"}
    listed = ", ".join(f"`{name}={'auto' if value is None else str(value).lower()}`" for name, value in options.items())
    return (
        f"### {model.name}\n\n{model.paper}; {model.symmetry}.\n\n{getdoc(model)}\n\nOptions: {listed}.\n\n"
        f"![The tensor diagram of {model.name}](diagrams/{model.name}.svg)\n\n"
        f"{equations}\n"
    )


def page(equations: Callable[[SchemeArchitecture], str] = latex) -> str:
    index, sections = [], []
    for domain, group in groupby(surveyed(), lambda model: model.domain):
        some = list(group)
        index.append(f"- {HEADINGS[domain]}: " + ", ".join(f"[{model.name}](#{model.name})" for model in some))
        sections += [f"## {HEADINGS[domain]}\n", *(section(model, equations(model)) for model in some)]
    return "\n".join([INTRODUCTION, *index, "", *sections])


def pages() -> dict[Path, str]:
    diagrams = {DOCS / "diagrams" / f"{model.name}.svg": model.scheme().diagram() for model in surveyed()}
    return {DOCS / "catalogue.md": page()} | diagrams


if __name__ == "__main__":
    (DOCS / "diagrams").mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
