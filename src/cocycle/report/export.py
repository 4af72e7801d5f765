"""A drawing as an SVG, PDF or PNG file.

matplotlib serves only to paint a finished drawing's shapes into PDF and PNG. graph-universe installs it in any case,
whereas an SVG converter that needs no system library (vl-convert, typst) would add over 80 MB to every install.
"""

import io
import re
import warnings
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import numpy as np

from cocycle.report.drawing import FONT_SIZE, INK, Drawing

POINT = 72 / 96  # of a pixel


def render(figure: Drawing, kind: str = "svg") -> bytes:
    """``kind`` is svg, pdf or png. The same figure always gives the same bytes."""
    if kind == "svg":
        style = {"font-family": "sans-serif", "font-size": str(FONT_SIZE), "fill": INK}
        root = ElementTree.Element("svg", {"xmlns": "http://www.w3.org/2000/svg"} | figure.root.attrib | style)
        root.extend([ElementTree.Element("rect", width="100%", height="100%", fill="white"), *figure.root])
        return ElementTree.tostring(root, "utf-8")

    import matplotlib.style
    from matplotlib.figure import Figure
    from matplotlib.transforms import Affine2D

    file = io.BytesIO()
    with matplotlib.style.context(["default", {"pdf.fonttype": 42}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = Figure((figure.width / 96, figure.height / 96))
        pixels = Affine2D().scale(1 / figure.width, -1 / figure.height).translate(0, 1) + canvas.transFigure
        for artist in _artists(figure.root, pixels):
            canvas.add_artist(artist).set_zorder(0)
        canvas.savefig(file, format=kind, dpi=160, metadata={"CreationDate": None} if kind == "pdf" else None)
    return file.getvalue()


def _artists(group: ElementTree.Element, transform: Any) -> Iterator[Any]:
    from matplotlib.colors import to_rgba
    from matplotlib.patches import Circle, Polygon
    from matplotlib.text import Text
    from matplotlib.transforms import Affine2D

    for element in group:
        get, tag = element.attrib.get, element.tag
        if tag == "g":
            yield from _artists(element, Affine2D().translate(*_numbers(element, "transform")) + transform)
        elif tag == "text":
            (x, y), size = _numbers(element, "x", "y"), float(get("font-size", FONT_SIZE))
            angle = _numbers(element, "transform")[0] if get("transform") else 0
            align = {"start": "left", "middle": "center", "end": "right"}[element.attrib["text-anchor"]]
            text = Text(x, y + 0.35 * size, element.text or "", color=get("fill", INK), size=size * POINT, ha=align)
            text.set(weight="bold" if get("font-weight") else "normal", style=get("font-style", "normal"))
            text.set(rotation=-angle, rotation_mode="anchor", parse_math=False)
            text.set_transform(Affine2D().rotate_deg_around(x, y, angle) + transform)
            yield text
        elif tag in ("circle", "polygon", "polyline"):
            opacity = float(get("opacity", 1))
            look: dict[str, Any] = {"transform": transform, "linewidth": float(get("stroke-width", 1)) * POINT}
            look["facecolor"] = to_rgba(get("fill", INK), opacity * float(get("fill-opacity", 1)))
            look["edgecolor"] = to_rgba(get("stroke", "none"), opacity)
            look["linestyle"] = "--" if get("stroke-dasharray") else "-"
            if tag == "circle":
                x, y, radius = _numbers(element, "cx", "cy", "r")
                yield Circle((x, y), radius, **look)
            else:
                yield Polygon(np.reshape(_numbers(element, "points"), (-1, 2)), closed=tag == "polygon", **look)
        else:
            raise NotImplementedError(f"A drawing with a <{tag}> can be saved only as SVG.")


def _numbers(element: ElementTree.Element, *names: str) -> list[float]:
    return [float(number) for name in names for number in re.findall(r"-?\d[\d.e+-]*", element.attrib[name])]
