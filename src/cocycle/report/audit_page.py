"""The page and the tables of an audit, from its plain results."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from cocycle.report.figures import BLACK, BLUE, GREY, panels, printable, styled
from cocycle.report.page import Facts, Plot, Section, Table, page

Found = dict[str, Any]
Rows = list[list[str]]

QUESTIONS = {
    "learned": "Is geometry learned?",
    "used": "Is it used?",
    "beats_shortcut": "Does the model beat the shortcut?",
}
RIVALS = {
    "flattened": "flattened",
    "nearest_flat": "nearest flat connection",
    "ridge": "degree ridge",
    "constant": "constant",
}
READOUTS = ("twist", "median_twist", "angle", "magnitude", "gain", "median_gain", "flipped")
LAYERS_SHOWN, NODES_NAMED, CHANNELS_SHOWN = 4, 40, 6


def headline(found: Found) -> str:
    others = "" if found["cells"] == found["triangles"] else f"; {found['cells']:,} {found['kind']} as 2-cells"
    return f"{found['model']} on {found['data']}: {found['triangles']:,} triangles{others}"


def answers(found: Found) -> dict[str, str]:
    words = {True: "Yes.", False: "No.", None: "Unknown."}
    return {QUESTIONS[name]: f"{words[said['answer']]} {said['reason']}" for name, said in found["verdict"].items()}


def layer_rows(found: Found) -> Rows:
    def shares(reading: Found) -> str:
        channels = reading["frustration"]
        return " ".join(f"{share:.2f}" for share in channels[:CHANNELS_SHOWN]) + " ..." * (
            len(channels) > CHANNELS_SHOWN
        )

    readings = [
        (label, name, reading)
        for number, layer in enumerate(found["layers"] if found["cells"] else [], 1)
        for label, name, reading in ((str(number), "trained", layer), ("", "untrained", layer["untrained"]))
    ]
    rows = [["layer", "", *(name.replace("_", " ") for name in READOUTS)]]
    rows += [[label, name, *(_number(reading[key], 3) for key in READOUTS)] for label, name, reading in readings]
    extras = {}
    if any(reading["frustration"] for *_, reading in readings):
        extras["frustration"] = [shares(reading) for *_, reading in readings]
    if any(reading["singular"] for *_, reading in readings):
        extras["singular"] = [_number(reading["singular"] / reading["cells"], 2) for *_, reading in readings]
    return [[*row, *([name, *column][i] for name, column in extras.items())] for i, row in enumerate(rows)]


def score_rows(found: Found) -> Rows:
    if not found["scores"]:
        return []
    rows = [
        ["", found["metric"], "the model's lead", "95% interval"],
        [found["model"], _number(found["score"]), "", ""],
    ]
    for name, entry in found["scores"].items():
        interval = " to ".join(_number(end, 2) for end in entry["interval"] or ())
        rows.append([RIVALS[name], _number(entry["score"]), _number(entry["lead"], 3), interval])
    return rows


def audit_page(found: Found) -> bytes:
    kind, sections = found["kind"], [Section("Verdict", [Facts(answers(found)), *found["notes"]])]
    if found["scores"]:
        caption = (
            "Flattening sets every restriction map to the identity. "
            + "The nearest flat connection removes only the holonomy. " * ("nearest_flat" in found["scores"])
            + "The degree ridge is told the degrees and nothing else. Intervals come from resampling the scored items."
        )
        lead = Plot(_leads(found), "An interval that lies wholly to the right of 0 is a clear lead for the model.")
        sections.append(Section("Scores", [Table(score_rows(found), caption), lead]))
    if found["cells"]:
        caption = (
            f"Means over the {kind}, unless medians. Twist and angle are in radians. With no holonomy, gain is 1 and "
            "all else is 0. Flipped, frustration (per channel) and singular are shares. Untrained pools "
            f"{len(found['layers'][0]['untrained']['networks'])} fresh networks of the same design."
        )
        spread = Plot(_distributions(found), f"The share of {kind} at each twist, and at each gain.")
        sections += [Section("Layers", [Table(layer_rows(found), caption, labels=2), spread]), _where(found)]
    return page("Holonomy audit", headline(found), sections)


def _number(value: float | None, digits: int = 4) -> str:
    return "-" if value is None else f"{value:.{digits}g}"


def _where(found: Found) -> Section:
    part, kind, top = found["excerpt"], found["kind"], found["most_twisted"]
    what = "The graph" if part["whole"] else f"{len(part['ids']):,} nodes round one chosen at random"
    caption = f"{what}, with {len(part['cells']):,} {kind} coloured by the last layer's twist"
    caption += ". Small ones lie on top, and singular ones are grey."
    named = ["complex"] if top and "complex" in top[0] else []
    rows = [
        [
            *(cell[key] for key in named),
            " – ".join(cell["nodes"][:12]) + " – ..." * (len(cell["nodes"]) > 12),
            _number(cell["twist"], 3),
        ]
        for cell in top
    ]
    table = Table([[*named, "nodes", "twist"], *rows], f"The most twisted {kind} of all.", labels=len(named) + 1)
    return Section(
        "Where it twists", [Plot(_graph(part, top[0]["twist"] if top else 0), caption), *([table] if top else [])]
    )


@styled
def _leads(found: Found) -> Figure:
    figure, (axes,) = panels(height=0.75 + 0.27 * len(found["scores"]))
    for row, entry in enumerate(found["scores"].values()):
        axes.plot(entry["interval"] or [], [row, row] if entry["interval"] else [], color=BLUE, lw=2)
        axes.plot(entry["lead"], row, "o", color=BLUE)
    axes.axvline(0, color=GREY, lw=1, zorder=0)
    axes.set_yticks(range(len(found["scores"])), [f"over {RIVALS[name]}" for name in found["scores"]])
    axes.set(xlabel=f"the model's lead in {found['metric']}", ylim=(len(found["scores"]) - 0.5, -0.5))
    return figure


@styled
def _distributions(found: Found) -> Figure:
    shown = np.unique(np.linspace(0, len(found["layers"]) - 1, LAYERS_SHOWN).round().astype(int))
    figure, axes = panels(len(shown), 2, height=4, sharey="row")
    for row, (name, label) in enumerate((("twist", "twist (radians)"), ("log_gain", "log₁₀ gain"))):
        for panel, layer in zip(axes[row * len(shown) :], shown, strict=False):
            counts = found["layers"][layer]["histograms"][name]
            edges = np.linspace(counts["range"][0], counts["range"][1], len(counts["trained"]) + 1)
            panel.stairs(counts["untrained"], edges, fill=True, color=GREY, alpha=0.45, label="untrained")
            panel.stairs(counts["trained"], edges, color=BLUE, lw=1.5, label="trained")
            panel.set(xlabel=label, title="" if row else f"Layer {layer + 1}")
            panel.locator_params(nbins=4)
        axes[row * len(shown)].set_ylabel("share")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


@styled
def _graph(part: Found, greatest: float) -> Figure:
    figure, (axes,) = panels(height=6)
    at, twist = np.array(part["positions"]).reshape(-1, 2), np.array(part["twist"], float)
    shapes = [at[cell] for cell in part["cells"]]
    order = np.argsort([-np.ptp(shape, axis=0).sum() for shape in shapes])  # the small on top
    colours = colormaps["viridis"].with_extremes(bad=GREY)
    cells = PolyCollection(
        [shapes[i] for i in order], array=twist[order], cmap=colours, edgecolor="white", lw=0.4, zorder=2
    )
    cells.set_clim(0, max(greatest, 0.01))
    axes.add_collection(cells)
    axes.add_collection(LineCollection([at[edge] for edge in part["edges"]], color=GREY, lw=0.6, zorder=1))
    axes.scatter(*at.T, s=14, color=BLACK, edgecolor="white", lw=0.5, zorder=3)
    backing = {"facecolor": "white", "alpha": 0.8, "lw": 0, "pad": 1}
    for name, position in zip(part["ids"], at, strict=True) if len(at) <= NODES_NAMED else ():
        axes.annotate(printable(name[:20]), position, (3, 3), textcoords="offset points", fontsize=8, bbox=backing)
    axes.set_axis_off()
    figure.colorbar(cells, shrink=0.6, label="twist (radians)")
    return figure
