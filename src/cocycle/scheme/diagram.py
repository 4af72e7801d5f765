"""The tensor diagram of a scheme: a dot for the features of each rank, and an arrow for each route."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from html import escape

from cocycle.scheme.attention import Softmax
from cocycle.scheme.context import Rank
from cocycle.scheme.equations import Writing
from cocycle.scheme.expressions import Expression, Lookup
from cocycle.scheme.steps import Stage

COLUMN, ROW, MARGIN, RADIUS = 190, 130, 95, 13
COLOURS = ("#3b7dd8", "#d8577f", "#8a2e4d", "#d89a3b")

Dot = tuple[int, Rank]  # a level and a rank
Arrows = Mapping[tuple[Dot, Dot], Sequence[str]]
"""The labels of the arrow between two dots. An empty one stands for the cell's own features."""


def draw(writing: Writing) -> str:
    level: dict[Stage, int] = {}
    arrows: dict[tuple[Dot, Dot], list[str]] = defaultdict(list)

    def origins(expression: Expression, end: str, rank: Rank) -> list[Dot]:
        read = [part.identity for part in expression.walk() if isinstance(part, Lookup) and part.end == end]
        dots = [
            (level[source] if isinstance(source, Stage) else 0, rank)
            for source in read
            if isinstance(source, Stage) or source in ("features", "initial")
        ]
        return list(dict.fromkeys(dots))

    for stage in writing.lines:
        incoming = [(dot, "") for dot in origins(stage.update, "x", stage.rank)]
        for route in stage.routes:
            attends = f" on {route.matrix.neighbourhood}" if isinstance(route.matrix, Softmax) else ""
            label = route.matrix.show(writing.printer) + attends
            incoming += [(dot, label) for dot in origins(route.message, "y", route.matrix.columns)]
        level[stage] = 1 + max((dot[0] for dot, _ in incoming), default=0)
        for dot, label in incoming:
            arrows[dot, (level[stage], stage.rank)].append(label)
    return draw_arrows(arrows)


def draw_arrows(arrows: Arrows) -> str:
    """As SVG, with a column for each rank, and the levels from top to bottom."""
    dots = sorted({dot for arrow in arrows for dot in arrow}, key=str)
    ranks = sorted({rank for _, rank in dots}, key=lambda rank: (isinstance(rank, str), str(rank)))
    column = max(COLUMN, 12 * max((len(label) for labels in arrows.values() for label in labels), default=0))
    width, height = 2 * MARGIN + column * (len(ranks) - 1), ROW * max(level for level, _ in dots) + 70

    def position(dot: Dot) -> complex:
        return complex(MARGIN + column * ranks.index(dot[1]), 45 + ROW * dot[0])

    parts = [f'<rect width="{width}" height="{height}" fill="white"/>']
    parts += [_text(position((0, r)) - 25j, f"rank {r}" if isinstance(r, int) else r) for r in ranks]
    drawn = [_arrow(position(a), position(b), labels, b[0] - a[0]) for (a, b), labels in arrows.items()]
    parts += [line for line, _ in drawn] + [text for _, text in drawn]
    for dot in dots:
        at, colour = position(dot), COLOURS[dot[1] % len(COLOURS)] if isinstance(dot[1], int) else "#777"
        parts.append(f'<circle cx="{at.real:g}" cy="{at.imag:g}" r="{RADIUS}" fill="{colour}"/>')
    head = (
        '<marker id="head" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="7" markerHeight="7" orient="auto">'
        '<path d="M0 0L8 4L0 8z"/></marker>'
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" '
        f'font-size="12" text-anchor="middle">\n{head}\n' + "\n".join(parts) + "\n</svg>\n"
    )


def _arrow(start: complex, end: complex, labels: Sequence[str], levels: int) -> tuple[str, str]:
    """Dashed if it carries only the cell's own features. One that skips a level bends round the dots between."""
    bend = (start + end) / 2 + 70 * (levels - 1) ** 0.5
    start, end = (point + (bend - point) / abs(bend - point) * RADIUS for point in (start, end))
    named = list(dict.fromkeys(filter(None, labels)))
    path = "M{:.0f} {:.0f}Q{:.0f} {:.0f} {:.0f} {:.0f}".format(
        *(v for p in (start, bend, end) for v in (p.real, p.imag))
    )
    dashes = "" if named else ' stroke-dasharray="4 3"'
    line = f'<path d="{path}" fill="none" stroke="#444" marker-end="url(#head)"{dashes}/>'
    # Labels lie at different places along the arrows, so that those of crossing arrows stay apart.
    t = 0.5 if levels > 1 else 0.62 if start.real == end.real else 0.27
    middle = (1 - t) ** 2 * start + 2 * t * (1 - t) * bend + t**2 * end
    return line, "".join(_text(middle + 14j * (i - (len(named) - 1) / 2), name) for i, name in enumerate(named))


def _text(at: complex, formula: str) -> str:
    def script(match: re.Match[str]) -> str:
        shift = "sub" if match[1] == "_" else "super"
        return f'<tspan baseline-shift="{shift}" font-size="9">{match[2].strip("{}")}</tspan>'

    body = re.sub(r"([_^])(\{[^}]*\}|-?[\w.½]+?(?![\d.]))", script, escape(formula))
    halo = ' stroke="white" stroke-width="6" stroke-linejoin="round"'  # drawn apart, or a script's would cover its base
    return "".join(f'<text x="{at.real:.0f}" y="{at.imag:.0f}"{look}>{body}</text>' for look in (halo, ""))
