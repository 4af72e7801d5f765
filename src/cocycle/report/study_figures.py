"""The eight figures of the holonomy study, from the rows of its experiments."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Arc
from pandas import DataFrame, Series
from scipy import stats

from cocycle.report.figures import BLACK, BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY, panels, plain_numbers, styled
from cocycle.report.page import Plot

MAPS = {"bundle": BLUE, "diagonal": RED, "general": GREEN}
TASKS = {"counting": PINK, "community": ORANGE}
DYNAMICS = ("wave", "heat")
DAMAGES = {"flattened": BLUE, "nearest_flat": SKY}
SEEDS = "Dots are seeds; bars are means with 95% intervals."

Groups = Mapping[str, tuple[Series, str]]


def figures(experiments: Mapping[str, DataFrame]) -> Iterator[tuple[str, str, Plot]]:
    """The file name, experiment and plot of each figure whose experiment is there."""
    yield (
        "1-schematic",
        "holonomy",
        Plot(_schematic(), "1. Three transports of 40° bring a vector back turned by 120°."),
    )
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


def _strips(axes: Axes, groups: Groups, title: str, label: str, zero: bool = True, median: bool = False) -> None:
    for x, (values, colour) in enumerate(groups.values()):
        axes.scatter(x - 0.1 + np.linspace(-0.1, 0.1, len(values)), values, 16, colour, alpha=0.8, lw=0)
        if median:
            axes.hlines(values.median(), x - 0.32, x + 0.12, BLACK, lw=1.5)
        else:
            margin = stats.t.ppf(0.975, len(values) - 1) * values.sem()
            axes.errorbar(x + 0.17, values.mean(), margin, fmt="o", color=BLACK, ms=3.5, lw=1.2, capsize=2.5)
    if zero:
        axes.axhline(0, color=GREY, lw=0.8, zorder=0)
    axes.set_xticks(range(len(groups)), list(groups))
    axes.set(title=title, ylabel=label, xlim=(-0.55, len(groups) - 0.45))


def _logarithmic(axes: Axes) -> None:
    axes.set_yscale("log")
    plain_numbers(axes.yaxis)


@styled
def _schematic() -> Figure:
    figure, both = panels(2, height=3.1)
    corners = np.array([[0, 0], [2.2, 0], [1.1, 1.75]])

    def arrow(axes: Axes, start: Any, end: Any, colour: str, width: float, gap: float = 0) -> None:
        style = {"arrowstyle": "-|>", "color": colour, "lw": width, "shrinkA": gap, "shrinkB": gap}
        axes.annotate("", end, start, arrowprops=style)

    for axes, turns, title in zip(both, ((40, 40, -80), (40, 40, 40)), ("Flat", "With holonomy"), strict=True):
        axes.fill(*corners.T, color=BLUE, alpha=0.07, lw=0)
        headings = 90 + np.cumsum([0, *turns])
        for k, (name, at, after) in enumerate(zip("uvw", corners, np.roll(corners, -1, 0), strict=True)):
            axes.add_patch(Arc(at, 0.9, 0.9, color=GREY, lw=0.8))
            arrow(axes, at, after, GREY, 1.2, gap=31)
            middle, outward = (at + after) / 2, (at + after) / 2 - corners.mean(0)
            label = f"{turns[k]:+}°".replace("-", "−")
            axes.text(*(middle + 0.24 * outward / np.hypot(*outward)), label, ha="center", va="center")
            axes.text(at[0] + 0.1, at[1] - 0.2, name, style="italic", fontsize=11)
        for k, heading in enumerate(np.radians(headings)):
            tip = corners[k % 3] + 0.47 * np.array([np.cos(heading), np.sin(heading)])
            arrow(axes, corners[k % 3], tip, RED if k == 3 else BLUE, 1 if k == 3 and not sum(turns) else 2.2)
        if sum(turns):
            axes.add_patch(Arc((0, 0), 0.4, 0.4, theta1=90, theta2=headings[-1], color=RED, lw=1.2))
        axes.scatter(*corners.T, 14, BLACK, zorder=4)
        axes.text(1.1, 0.55, f"twist {sum(turns)}°", ha="center", color=RED, weight="bold")
        axes.set(title=title, xlim=(-0.6, 2.8), ylim=(-0.55, 2.3), aspect=1)
        axes.set_axis_off()
    return figure


@styled
def _twist(rows: DataFrame) -> Figure:
    figure, (*slopes, heat) = panels(3, sharey=True)
    rows = _where(rows, data="universe", maps="bundle")
    for axes, (task, colour) in zip(slopes, TASKS.items(), strict=True):
        some = _where(rows, task=task, dynamics="wave")
        axes.plot([0, 1], [some.start_twist, some.twist], "o-", color=colour, lw=1, ms=3.5, alpha=0.8)
        axes.set_xticks([0, 1], ["untrained", "trained"])
        axes.set(title=f"Wave, {task}", xlim=(-0.3, 1.3))
    slopes[0].set_ylabel("mean twist (radians)")
    groups = {"untrained": (_where(rows, task="counting", dynamics="heat").start_twist, GREY)}
    groups |= {task: (_where(rows, task=task, dynamics="heat").twist, colour) for task, colour in TASKS.items()}
    _strips(heat, groups, "Heat", "", zero=False, median=True)
    _logarithmic(heat)
    return figure


@styled
def _families(rows: DataFrame) -> Figure:
    figure, (twist, flips, gains) = panels(3, width=9, width_ratios=(2, 3.2, 3.6))
    rows = _where(rows, data="universe", dynamics="wave")
    rows = rows.assign(change=rows.twist - rows.start_twist, log_gain=np.log10(rows.gain))
    rows = rows.assign(frustration=(rows.frustration_1 + rows.frustration_2) / 2)
    groups = {task: (_where(rows, task=task, maps="bundle").change, colour) for task, colour in TASKS.items()}
    _strips(twist, groups, "Bundle maps", "twist gained (radians)")
    for axes, columns, title, label in (
        (
            flips,
            {name: ("diagonal", name) for name in ("flipped", "frustration")},
            "Diagonal maps",
            "share of triangles",
        ),
        (gains, {maps: (maps, "log_gain") for maps in MAPS}, "Gain", "log₁₀ mean gain"),
    ):
        groups = {
            f"{name} {task}": (_where(rows, task=task, maps=maps)[column], colour)
            for name, (maps, column) in columns.items()
            for task, colour in TASKS.items()
        }
        _strips(axes, groups, title, label)
        axes.set_xticks(2 * np.arange(len(columns)) + 0.5, list(columns))
    flips.legend(flips.collections[:3:2], TASKS, loc="upper left", handletextpad=0)
    return figure


@styled
def _twist_and_error(rows: DataFrame) -> Figure:
    figure, both = panels(2, sharex=True)
    for axes, test in zip(both, ("few", "many"), strict=True):
        some = _where(rows, test, data="universe", maps="bundle", task="counting")
        gained, excess = some.twist - some.start_twist, some.score - some.constant
        for dynamics, colour, marker in zip(DYNAMICS, (BLUE, RED), "os", strict=True):
            mine = some.dynamics == dynamics
            axes.scatter(gained[mine], excess[mine], 20, colour, marker=marker, lw=0, label=dynamics)
        line, ends = stats.linregress(gained, excess), np.array([gained.min(), gained.max()])
        axes.plot(ends, line.intercept + line.slope * ends, color=BLACK, lw=1)
        axes.axhline(0, color=GREY, lw=0.8, zorder=0)
        title = f"{some.tested.iloc[0]} test graphs: r = {line.rvalue:.2f}".replace("-", "−")
        axes.set(title=title, xlabel="twist gained (radians)")
    both[0].set_ylabel("MSE − the constant's")
    both[0].legend(handletextpad=0)
    return figure


@styled
def _flattening(rows: DataFrame) -> Figure:
    figure, both = panels(2)
    for axes, task, sign, label in zip(both, TASKS, (1, -1), ("MSE added", "accuracy lost"), strict=True):
        groups = {
            f"{dynamics},\n{name.replace('_', ' ')}": (sign * (some[name] - some.score), colour)
            for dynamics, some in _where(rows, task=task).groupby("dynamics", sort=False)
            for name, colour in DAMAGES.items()
        }
        _strips(axes, groups, task.capitalize(), label)
    return figure


@styled
def _regular(rows: DataFrame) -> Figure:
    figure, (error, twist) = panels(2)
    seeds = _where(rows, data="regular").groupby(["maps", "seed"]).mean(numeric_only=True)
    for axes, values, title, label in (
        (error, seeds.score - seeds.constant, "Error", "MSE − the constant's"),
        (twist, seeds.twist - seeds.start_twist, "Twist", "twist gained (radians)"),
    ):
        _strips(axes, {maps: (values[maps], colour) for maps, colour in MAPS.items()}, title, label)
    return figure


@styled
def _scaling(rows: DataFrame) -> Figure:
    figure, (error, damage, excess, twist) = panels(2, 2, height=5.2, sharex=True)

    def trend(axes: Axes, some: DataFrame, values: Series, label: str, colour: str, style: str = "-") -> None:
        axes.scatter(some.graphs, values, 10, colour, alpha=0.5, lw=0)
        axes.plot(values.groupby(some.graphs).mean(), style, color=colour, lw=1.5, label=label.replace("_", " "))

    bundle = _where(rows, data="universe", maps="bundle")
    for maps in ("bundle", "diagonal"):
        some, regular = (_where(rows, data=data, maps=maps) for data in ("universe", "regular"))
        trend(error, some, some.score, maps, MAPS[maps])
        trend(excess, regular, regular.score - regular.constant, maps, MAPS[maps])
    trend(error, bundle, bundle.constant, "constant", GREY, "--")
    trend(error, bundle, bundle.ridge, "degree ridge", BLACK, "--")
    for name, colour in DAMAGES.items():
        trend(damage, bundle, bundle[name] - bundle.score, name, colour)
    for data, label, colour in (("universe", "GraphUniverse", BLUE), ("regular", "regular", PINK)):
        some = _where(rows, data=data, maps="bundle")
        trend(twist, some, some.twist, label, colour)
    error.set(title="GraphUniverse: error", ylabel="MSE", xscale="log")
    error.set_ylim(0, 1.3 * error.get_ylim()[1])
    damage.set(title="GraphUniverse: damage to bundles", ylabel="MSE added")
    excess.set(title="Regular graphs: error", ylabel="MSE − the constant's", xlabel="training graphs")
    twist.set(title="Bundles' twist", ylabel="mean twist (radians)", xlabel="training graphs", ylim=(0, None))
    for axes in (damage, excess):
        axes.axhline(0, color=GREY, lw=0.8, zorder=0)
    for axes in (error, damage, excess, twist):
        axes.legend(ncols=2 if axes is error else 1)
        axes.set_xticks(sizes := sorted(set(rows.graphs)), map(str, sizes))
        axes.set_xticks([], minor=True)
    return figure


@styled
def _recheck(rows: DataFrame) -> Figure:
    figure, (few, many, damage) = panels(3, width=9)
    largest = rows.graphs.max()
    for axes, test in ((few, "few"), (many, "many")):
        bundle, diagonal = (_where(rows, test, data="universe", graphs=largest, maps=m) for m in ("bundle", "diagonal"))
        groups = {"constant": (bundle.constant, GREY), "bundle": (bundle.score, BLUE)}
        groups |= {"diagonal": (diagonal.score, RED), "ridge": (bundle.ridge, BLACK)}
        _strips(axes, groups, f"On {bundle.tested.iloc[0]} test graphs", "MSE" * (axes is few))
    limits = np.array([few.get_ylim(), many.get_ylim()])
    for axes in (few, many):
        axes.set_ylim(limits.min(), limits.max())
    groups = {
        f"{graphs},\n{name.replace('_', chr(10))}": (some[name] - some.score, colour)
        for graphs, some in _where(rows, data="universe", maps="bundle").groupby("graphs")
        for name, colour in DAMAGES.items()
    }
    _strips(damage, groups, "Damage, by training graphs", "MSE added")
    return figure
