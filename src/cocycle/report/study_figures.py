"""The eight figures of the holonomy study, from the rows of its experiments."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pandas import DataFrame, Series
from scipy import stats

from cocycle.report.charts import Axis, Chart
from cocycle.report.drawing import BLUE, GREEN, GREY, INK, ORANGE, PINK, RED, SKY, Array, Drawing, panels
from cocycle.report.page import Plot

MAPS = {"bundle": BLUE, "diagonal": RED, "general": GREEN}
TASKS = {"counting": PINK, "community": ORANGE}
DYNAMICS = {"wave": BLUE, "heat": RED}
ABLATIONS = {"flattened": BLUE, "nearest_flat": SKY}
SEEDS = "Dots are seeds; bars are means with 95% intervals."
EXCESS, GAINED = "MSE − the constant's", "twist gained (radians)"

Groups = Mapping[str, tuple[Series, str]]
"""For each name, a value for each seed, and a colour."""


def figures(experiments: Mapping[str, DataFrame]) -> Iterator[tuple[str, str, Plot]]:
    """The file name, experiment and plot of each figure whose experiment is there."""
    schematic = panels([_transport("Flat", (40, 40, -80)), _transport("With holonomy", (40, 40, 40))])
    yield "1-schematic", "holonomy", Plot(schematic, "1. Three transports of 40° bring a vector back turned by 120°.")
    drawings = {
        "2-twist": ("sweep", _twist, "Bundles' twist before and after training, for each seed. Bars are medians."),
        "3-families": ("sweep", _families, f"What training does to each family of maps, under the wave. {SEEDS}"),
        "4-twist-and-error": ("sweep", _twist_and_error, "Bundles trained to count: twist gained against error."),
        "5-flattening": ("flattening", _flattening, f"What bundles lose with their maps, or their holonomy. {SEEDS}"),
        "6-regular": ("regular", _regular, f"Regular graphs with Gaussian features; both dynamics averaged. {SEEDS}"),
        "7-scaling": ("scaling", _scaling, "The wave with more training graphs. Dots are seeds, and lines are means."),
        "8-recheck": ("recheck", _recheck, f"The largest training set, on few and on many test graphs. {SEEDS}"),
    }
    for name, (experiment, draw, caption) in drawings.items():
        if experiment in experiments:
            yield name, experiment, Plot(draw(experiments[experiment]), f"{name[0]}. {caption}")


def _where(rows: DataFrame, test: str = "many", **values: Any) -> DataFrame:
    for name, value in (values | {"test": test}).items():
        rows = rows[rows[name] == value]
    return rows


def _interval(values: Series) -> Array:
    return values.mean() + np.array([-1, 1]) * stats.t.ppf(0.975, len(values) - 1) * values.sem()


def _axis(label: str, *groups: Groups) -> Axis:
    """Wide enough for 0, every seed and every interval."""
    return Axis.over(label, 0, *([*values, *_interval(values)] for some in groups for values, _ in some.values()))


def _strips(title: str, y: Axis | str, groups: Groups, width: int = 425, by_task: Sequence[str] = ()) -> Chart:
    """A column for each group. If the groups come in pairs, one for each task, ``by_task`` names the pairs."""
    x = Axis.of_columns(list(groups))
    if by_task:
        x = replace(x, fixed_ticks={2 * pair + 0.5: name for pair, name in enumerate(by_task)})
    chart = Chart(title, x, _axis(y, groups) if isinstance(y, str) else y, TASKS if by_task else None, width)
    chart.guide([x.low, x.high], [0, 0])
    for column, (values, colour) in enumerate(groups.values()):
        chart.points(column + np.linspace(-0.25, 0, len(values)), values, colour, 5.5, 0.8)
        chart.line([column + 0.17] * 2, _interval(values), INK, 1.5)
        chart.points(column + 0.17, values.mean(), INK, 6, 1)
    return chart


def _transport(title: str, turns: Sequence[int]) -> Drawing:
    """A vector carried round a triangle, and turned by so many degrees along each edge."""
    drawing, corners, radius = Drawing(title, 360, 290), np.array([[65, 235], [285, 235], [175, 62]]), 46

    def direction(degrees: Array) -> Array:
        return np.transpose([np.cos(np.radians(degrees)), -np.sin(np.radians(degrees))])

    def arrow(start: Array, end: Array, colour: str, width: float) -> None:
        along = (end - start) / np.hypot(*(end - start))
        base, across = end - (7 + width) * along, (2.5 + width / 1.5) * along[::-1] * [1, -1]
        drawing.polyline([start, base], colour, width)
        drawing.polygon([end, base + across, base - across], colour)

    drawing.polygon(corners, BLUE, opacity=0.07)
    for name, turn, corner, following in zip("uvw", turns, corners, np.roll(corners, -1, 0), strict=True):
        drawing.marker(corner[0], corner[1], "none", 2 * radius, stroke=GREY)
        gap = radius * (following - corner) / np.hypot(*(following - corner))
        arrow(corner + gap, following - gap, GREY, 1.5)
        x, y = (corner + following) / 2 + 0.5 * gap[::-1] * [-1, 1]
        drawing.text(x, y, f"{turn:+}°".replace("-", "−"))
        drawing.text(corner[0] + 14, corner[1] + 17, name, font_style="italic", font_size=15)
    headings = 90 + np.cumsum([0, *turns])
    tips = corners[[0, 1, 2, 0]] + radius * direction(headings)
    for corner, tip in zip(corners, tips, strict=False):
        arrow(corner, tip, BLUE, 3)
    arrow(corners[0], tips[3], RED, 3 if sum(turns) else 1.3)
    drawing.polyline(corners[0] + 20 * direction(np.linspace(90, headings[-1], 20)), RED, 1.5)
    for x, y in corners:
        drawing.marker(x, y, INK, 6)
    drawing.text(175, 178, f"twist {sum(turns)}°", fill=RED, font_weight=600)
    return drawing


def _twist(rows: DataFrame) -> Drawing:
    rows, charts = _where(rows, data="universe", maps="bundle"), []
    y = Axis.over("mean twist (radians)", rows.start_twist, rows.twist, may_be_logarithmic=True)
    for task, colour in TASKS.items():
        chart = Chart(f"Wave, {task}", Axis.of_columns(["untrained", "trained"]), y, width=260)
        for twists in _where(rows, task=task, dynamics="wave")[["start_twist", "twist"]].to_numpy():
            chart.line([0, 1], twists, colour, 1.3, opacity=0.8)
            chart.points([0, 1], twists, colour, 5.5, 0.8)
        charts.append(chart)
    groups = {"untrained": (_where(rows, task="counting", dynamics="heat").start_twist, GREY)}
    groups |= {task: (_where(rows, task=task, dynamics="heat").twist, colour) for task, colour in TASKS.items()}
    heat = Chart("Heat", Axis.of_columns(list(groups)), y, width=320)
    for column, (values, colour) in enumerate(groups.values()):
        heat.points(column + np.linspace(-0.12, 0.12, len(values)), values, colour, 5.5, 0.8)
        heat.line([column - 0.25, column + 0.25], [values.median()] * 2, INK, 2)
    return panels([*charts, heat])


def _families(rows: DataFrame) -> Drawing:
    rows = _where(rows, data="universe", dynamics="wave")
    rows = rows.assign(change=rows.twist - rows.start_twist, log_gain=np.log10(rows.gain))
    rows = rows.assign(frustration=(rows.frustration_1 + rows.frustration_2) / 2)
    charts = []
    for title, label, width, columns in (
        ("Bundle maps", GAINED, 230, {"twist": ("bundle", "change")}),
        ("Diagonal maps", "share of triangles", 280, {name: ("diagonal", name) for name in ("flipped", "frustration")}),
        ("Gain", "log₁₀ mean gain", 340, {maps: (maps, "log_gain") for maps in MAPS}),
    ):
        groups = {
            f"{name} {task}": (_where(rows, task=task, maps=maps)[column], colour)
            for name, (maps, column) in columns.items()
            for task, colour in TASKS.items()
        }
        charts.append(_strips(title, label, groups, width, by_task=list(columns)))
    return panels(charts)


def _twist_and_error(rows: DataFrame) -> Drawing:
    charts, markers = [], {BLUE: 0, RED: 4}
    for test in ("few", "many"):
        some = _where(rows, test, data="universe", maps="bundle", task="counting")
        gained, excess = some.twist - some.start_twist, some.score - some.constant
        fit, ends = stats.linregress(gained, excess), np.array([gained.min(), gained.max()])
        fitted = fit.intercept + fit.slope * ends
        title = f"{some.tested.iloc[0]} test graphs: r = {fit.rvalue:.2f}".replace("-", "−")
        chart = Chart(title, Axis.over(GAINED, gained), Axis.over(EXCESS, excess, fitted, 0), DYNAMICS, sides=markers)
        chart.guide([chart.x.low, chart.x.high], [0, 0])
        chart.line(ends, fitted, INK, 1.3)
        for name, colour in DYNAMICS.items():
            chart.points(gained[some.dynamics == name], excess[some.dynamics == name], colour, 6.5, 1, markers[colour])
        charts.append(chart)
    return panels(charts)


def _flattening(rows: DataFrame) -> Drawing:
    charts = []
    for task, sign, label in zip(TASKS, (1, -1), ("MSE added", "accuracy lost"), strict=True):
        groups = {
            f"{dynamics}, {name.replace('_', ' ')}": (sign * (some[name] - some.score), colour)
            for dynamics, some in _where(rows, task=task).groupby("dynamics", sort=False)
            for name, colour in ABLATIONS.items()
        }
        charts.append(_strips(task.capitalize(), label, groups))
    return panels(charts)


def _regular(rows: DataFrame) -> Drawing:
    seeds = _where(rows, data="regular").groupby(["maps", "seed"]).mean(numeric_only=True)
    errors = {maps: ((seeds.score - seeds.constant)[maps], colour) for maps, colour in MAPS.items()}
    twists = {maps: ((seeds.twist - seeds.start_twist)[maps], colour) for maps, colour in MAPS.items()}
    return panels([_strips("Error", EXCESS, errors), _strips("Twist", GAINED, twists)])


def _scaling(rows: DataFrame) -> Drawing:
    sizes = {size: f"{size:,}" for size in sorted(set(rows.graphs))}
    x = Axis("training graphs", min(sizes) / 1.3, max(sizes) * 1.3, logarithmic=True, fixed_ticks=sizes)

    def trends(title: str, label: str, groups: Groups) -> Chart:
        legend = {name.replace("_", " "): colour for name, (_, colour) in groups.items()}
        chart = Chart(title, x, Axis.over(label, 0, *(values for values, _ in groups.values())), legend)
        chart.guide([x.low, x.high], [0, 0])
        for name, (values, colour) in groups.items():
            means, dashes = values.groupby(level="graphs").mean(), {"stroke_dasharray": "6 3"}
            chart.points(values.index, values, colour, 4.5)
            chart.line(means.index, means, colour, 2, **dashes if name in ("constant", "degree ridge") else {})
        return chart

    rows = rows.set_index("graphs")
    universe, regular = (
        {maps: _where(rows, data=data, maps=maps) for maps in ("bundle", "diagonal")}
        for data in ("universe", "regular")
    )
    bundle = universe["bundle"]
    errors = {maps: (some.score, MAPS[maps]) for maps, some in universe.items()}
    errors |= {"constant": (bundle.constant, GREY), "degree ridge": (bundle.ridge, INK)}
    ablations = {name: (bundle[name] - bundle.score, colour) for name, colour in ABLATIONS.items()}
    excess = {maps: (some.score - some.constant, MAPS[maps]) for maps, some in regular.items()}
    twists = {"GraphUniverse": (bundle.twist, BLUE), "regular": (regular["bundle"].twist, PINK)}
    return panels(
        [trends("GraphUniverse: error", "MSE", errors), trends("GraphUniverse: ablations", "MSE added", ablations)],
        [trends("Regular graphs: error", EXCESS, excess), trends("Bundles' twist", "mean twist (radians)", twists)],
    )


def _recheck(rows: DataFrame) -> Drawing:
    errors = []
    for test in ("few", "many"):
        largest = _where(rows, test, data="universe", graphs=rows.graphs.max())
        bundle, diagonal = (_where(largest, test, maps=maps) for maps in ("bundle", "diagonal"))
        groups = {"constant": (bundle.constant, GREY), "bundle": (bundle.score, BLUE)}
        groups |= {"diagonal": (diagonal.score, RED), "ridge": (bundle.ridge, INK)}
        errors.append((f"On {bundle.tested.iloc[0]} test graphs", groups))
    y = _axis("MSE", *(groups for _, groups in errors))
    ablations = {
        f"{graphs}, {name.replace('_', ' ')}": (some[name] - some.score, colour)
        for graphs, some in _where(rows, data="universe", maps="bundle").groupby("graphs")
        for name, colour in ABLATIONS.items()
    }
    charts = [_strips(title, y, groups, 290) for title, groups in errors]
    return panels([*charts, _strips("Ablations, by training graphs", "MSE added", ablations, 300)])
