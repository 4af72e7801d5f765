"""One layer of an architecture, at its options, as equations and as a diagram."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from cocycle.scheme.diagram import Arrows, Dot, draw_arrows
from cocycle.scheme.equations import Line

if TYPE_CHECKING:
    from cocycle.catalogue.entry import Architecture

NODES_IN: Dot = 0, 0


class Depiction(NamedTuple):
    """Lines of formulas under their headings, a key to their symbols, and the diagram as SVG, or None."""

    equations: list[tuple[str, list[Line]]]
    key: str
    diagram: str | None

    @classmethod
    def of(cls, formulas: dict[str, str], key: str = "", arrows: Arrows | None = None) -> Depiction:
        """From a formula for each step. An arrow joins two dots, each a level and a rank, and has a list of labels."""
        equations = [("", [Line(*line) for line in formulas.items()])] if formulas else []
        return cls(equations, key, draw_arrows(arrows) if arrows else None)


def depict(model: Architecture) -> Depiction:
    """The model's own `Architecture.depiction`."""
    return model.depiction()
