"""Scores over runs, and learning curves."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from cocycle.report.charts import Axis, Chart
from cocycle.report.figures import BLUE, COLOURS, GREY, RED, SLATE
from cocycle.report.page import Charts

MOST_CURVES = 10


class Estimate(Protocol):
    """A value for each run, their mean, and its interval if there are several."""

    @property
    def runs(self) -> Sequence[float]: ...

    @property
    def mean(self) -> float: ...

    @property
    def interval(self) -> tuple[float, float] | None: ...


class Curve(NamedTuple):
    """A run's loss in each epoch, its score at each of the ``validated`` epochs, and the epoch that was kept."""

    losses: Sequence[float]
    validated: Sequence[int]
    scores: Sequence[float]
    kept: int

    @property
    def kept_score(self) -> float:
        return self.scores[self.validated.index(self.kept)]


def intervals(title: str, label: str, rows: Mapping[str, Estimate], marked: str = "", zero: bool = False) -> Chart:
    """A row for each estimate, with a faint dot for each run. If one is ``marked``, the others are grey."""
    ends = [[*score.runs, *(score.interval or ())] for score in rows.values()]
    chart = Chart(title, Axis.over(label, *ends, [0] * zero), Axis.of_rows(list(rows)))
    if zero:
        chart.guide([0, 0], [chart.y.low, chart.y.high])
    for row, (name, score) in enumerate(rows.items()):
        colour = BLUE if marked in ("", name) else SLATE
        if score.interval:
            chart.points(score.runs, row + 0.25, colour, 4, 0.35)
            chart.line(score.interval, [row, row], colour, 2.2)
        chart.points(score.mean, row, colour, 9, 1)
    return chart


def learning_curves(curves: Sequence[Curve], best: int, metric: str, name: str) -> Charts:
    """The ``best`` run in colour, over some of the others."""
    shown = [*[curve for number, curve in enumerate(curves) if number != best][: MOST_CURVES - 1], curves[best]]
    epochs = _epochs(shown)
    losses = Axis.over("loss", *(curve.losses for curve in shown), may_be_logarithmic=True)
    scores = Axis.over(metric, *(curve.scores for curve in shown), may_be_logarithmic=True)
    training, validation = Chart(f"Training of {name}", epochs, losses), Chart(f"Validation of {name}", epochs, scores)
    for curve in shown:
        colour, width, opacity = (BLUE, 1.8, 1) if curve is shown[-1] else (GREY, 1, 0.45)
        training.line(np.arange(len(curve.losses)) + 1, curve.losses, colour, width, opacity=opacity)
        validation.line(curve.validated, curve.scores, colour, width, opacity=opacity)
    saved = curves[best]
    training.points(saved.kept, saved.losses[saved.kept - 1], RED, 9, 1)
    validation.points(saved.kept, saved.kept_score, RED, 9, 1)
    caption = f"The dot marks epoch {saved.kept:,} of {len(saved.losses):,}, which validated best and was kept."
    if len(curves) > 1:
        caption = f"Run {best + 1} is in blue, and {len(shown) - 1} more in grey. {caption}"
    return Charts([training, validation], caption)


def _epochs(curves: Sequence[Curve]) -> Axis:
    return Axis("epoch", 0, 1.02 * max(5, *(len(curve.losses) for curve in curves)))


def race(curves: Mapping[str, Curve], metric: str) -> Charts:
    """One run of each of the first few models."""
    colours = dict(zip(curves, COLOURS, strict=False))
    shown = [curves[name] for name in colours]
    epochs = _epochs(shown)
    scores = Axis.over(metric, *(curve.scores for curve in shown), may_be_logarithmic=True)
    chart = Chart("Validation of each model", epochs, scores, colours, width=880)
    for curve, colour in reversed(list(zip(shown, colours.values(), strict=True))):
        chart.line(curve.validated, curve.scores, colour, 1.3)
        chart.points(curve.kept, curve.kept_score, colour, 9, 1)
    which = f"The best {len(colours)} models, on" if len(curves) > len(colours) else "On"
    return Charts([chart], f"{which} the first split. A dot marks the epoch that was kept.")


def search(trials: Mapping[str, Sequence[float | None]], metric: str, sign: float) -> Charts:
    """Each model's trials, of which the first has its defaults. ``sign`` is −1 if lower scores are better."""
    tried = [np.array(scores, float) for scores in trials.values()]
    x = Axis.over(f"validation {metric}", *tried, may_be_logarithmic=True)
    legend = {"best score": BLUE, "defaults": RED, "other trials": GREY}
    chart = Chart("Trials", x, Axis.of_rows(list(trials)), legend, width=880)
    for row, scores in enumerate(tried):
        chart.points(scores, row, GREY, 6)
        chart.points(sign * np.fmax.reduce(sign * scores), row, BLUE, 11, 1)
        chart.points(scores[0], row, RED, 7, 1)
    return Charts([chart], "On the first split. A trial that was stopped early is shown at its best score until then.")
