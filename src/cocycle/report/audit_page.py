"""The page and the tables of an audit, from its plain results."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from cocycle.report.charts import Axis, Chart
from cocycle.report.drawing import BLUE, GREY, INK, Drawing, panels, viridis
from cocycle.report.graphs import GraphDrawing, colour_bar
from cocycle.report.page import Block, Facts, Plot, Section, Table, page
from cocycle.report.scores import intervals

Found = dict[str, Any]
Rows = list[list[str]]

QUESTIONS = {
    "learned": "Is geometry learned?",
    "used": "Is it used?",
    "beats_shortcut": "Does the model beat the shortcut?",
}
BASELINES = {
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
    readings = [
        (label, name, reading)
        for number, layer in enumerate(found["layers"] if found["cells"] else [], 1)
        for label, name, reading in ((str(number), "trained", layer), ("", "untrained", layer["untrained"]))
    ]
    rows = [["layer", "", *(name.replace("_", " ") for name in READOUTS)]]
    rows += [[label, name, *(_number(reading[key], 3) for key in READOUTS)] for label, name, reading in readings]
    extras = {}
    if any(reading["frustration"] for *_, reading in readings):
        extras["frustration"] = [
            _abridged([f"{x:.2f}" for x in reading["frustration"]], " ", CHANNELS_SHOWN) for *_, reading in readings
        ]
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
        rows.append([BASELINES[name], _number(entry["score"]), _number(entry["lead"], 3), interval])
    return rows


def audit_page(found: Found) -> bytes:
    kind, sections = found["kind"], [Section("Verdict", [Facts(answers(found)), *found["notes"]])]
    if found["scores"]:
        caption = "Flattening sets every restriction map to the identity. "
        if "nearest_flat" in found["scores"]:
            caption += "The nearest flat connection removes only the holonomy. "
        caption += "The degree ridge is a ridge regression on the degrees alone. Intervals come from a bootstrap."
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


def _abridged(words: list[str], separator: str, most: int) -> str:
    return separator.join(words if len(words) <= most else [*words[:most], "..."])


def _where(found: Found) -> Section:
    part, kind, top = found["excerpt"], found["kind"], found["most_twisted"]
    what = "The graph" if part["whole"] else f"{len(part['ids']):,} nodes around one chosen at random"
    caption = f"{what}, with {len(part['cells']):,} {kind} coloured by the last layer's twist"
    caption += ". Small ones lie on top, and singular ones are grey."
    named = ["complex"] if top and "complex" in top[0] else []
    blocks: list[Block] = [Plot(_graph(part, top[0]["twist"] if top else 0), caption)]
    if top:
        rows = [[*(c[key] for key in named), _abridged(c["nodes"], " – ", 12), _number(c["twist"], 3)] for c in top]
        blocks.append(Table([[*named, "nodes", "twist"], *rows], f"The most twisted {kind} of all.", len(named) + 1))
    return Section("Where it twists", blocks)


def _leads(found: Found) -> Drawing:
    leads = {
        BASELINES[name]: SimpleNamespace(runs=(), mean=entry["lead"], interval=entry["interval"])
        for name, entry in found["scores"].items()
    }
    return panels([intervals("The model's lead over each", f"lead in {found['metric']}", leads, zero=True)])


def _distributions(found: Found) -> Drawing:
    shown = np.unique(np.linspace(0, len(found["layers"]) - 1, LAYERS_SHOWN).round().astype(int))
    colours = {"untrained": GREY, "trained": BLUE}
    rows: list[list[Chart]] = []
    for layer in shown:
        charts = []
        for name, label in (("twist", "twist (radians)"), ("log_gain", "log₁₀ gain")):
            shares = found["layers"][layer]["histograms"][name]
            highest = max(max(found["layers"][i]["histograms"][name][state]) for i in shown for state in colours)
            edges = np.linspace(shares["range"][0], shares["range"][1], len(shares["trained"]) + 1)
            x, y = Axis.over(label, edges), Axis("share", 0, 1.05 * highest or 1)
            chart = Chart(f"Layer {layer + 1}", x, y, None if rows else colours, height=105)
            for state, colour in colours.items():
                chart.histogram(edges, shares[state], colour)
            charts.append(chart)
        rows.append(charts)
    return panels(*rows)


def _graph(part: Found, greatest: float) -> Drawing:
    drawing = GraphDrawing("", np.array(part["positions"]).reshape(-1, 2), 720, 580)
    drawing.edges(part["edges"], GREY, 0.8)
    scale = Axis("twist (radians)", 0, max(greatest, 0.01))
    shapes, fractions = (
        [drawing.positions[cell] for cell in part["cells"]],
        scale.fraction(np.array(part["twist"], float)),
    )
    for i in np.argsort([-np.ptp(shape, axis=0).sum() for shape in shapes]):  # the small on top
        drawing.polygon(shapes[i], viridis(fractions[i]), stroke="white", stroke_width=0.5)
    for x, y in drawing.positions:
        drawing.marker(x, y, INK, 5.5, stroke="white", stroke_width=0.7)
    if len(part["ids"]) <= NODES_NAMED:
        for node, name in enumerate(part["ids"]):
            drawing.label(node, name)
    return panels([drawing, colour_bar(scale)])
