"""One look for every figure. Nothing here touches pyplot, or the user's own settings.

matplotlib is imported at first use, so that pages with only `charts` never pay for it.
"""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

if TYPE_CHECKING:
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

P = ParamSpec("P")
T = TypeVar("T")

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's, for all eyes
BLUE, RED, GREEN, PINK, ORANGE, SKY = COLOURS
GREY, SLATE, BLACK = "#8a8f98", "#565c66", "#222222"
WIDTH = 8.0  # inches

_STYLE = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#555555",
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "text.parse_math": False,  # a user's name may hold dollar signs
    "svg.fonttype": "none",
    "svg.hashsalt": "cocycle",
    "pdf.fonttype": 42,
}


def styled(draw: Callable[P, T]) -> Callable[P, T]:
    """Run a function that draws, in the common style."""

    @wraps(draw)
    def run(*arguments: P.args, **options: P.kwargs) -> T:
        import matplotlib.style

        with matplotlib.style.context(["default", _STYLE]):
            return draw(*arguments, **options)

    return run


def panels(columns: int = 1, rows: int = 1, height: float = 2.8, width: float = WIDTH, **sharing: Any) -> Any:
    """A figure, and its axes in reading order."""
    from matplotlib.figure import Figure

    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing).ravel().tolist()


def printable(text: str) -> str:
    """A user's id as a label. A control character would break the SVG."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def plain_numbers(axis: Axis) -> None:
    """Label a logarithmic axis without mathtext, which is switched off."""
    from matplotlib.ticker import FuncFormatter, NullFormatter

    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}".replace("-", "−")))
    axis.set_minor_formatter(NullFormatter())


@styled
def render(figure: Figure, kind: str = "svg") -> bytes:
    """As svg, pdf or png. The same figure always gives the same bytes."""
    file, undated = io.BytesIO(), {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer's fonts draw the text
        figure.savefig(file, format=kind, dpi=160, metadata=undated.get(kind))
    return file.getvalue()
