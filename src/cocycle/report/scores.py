"""Scores over runs, and learning curves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from cocycle.report.charts import Axis, Chart
from cocycle.report.drawing import BLUE, COLOURS, GREY, LETTER_WIDTH, LINE_HEIGHT, RED, SLATE, clipped
from cocycle.report.page import Charts

MOST_CURVES = 10
LONGEST_NAME = 60  # in a wide chart


class Estimate(Protocol):
    """A value for each run, their mean, and its interval if there are several."""

    @property
    def runs(self) -> Sequence[float]: ...

    @property
    def mean(self) -> float: ...

    @property
    def interval(self) -> tuple[float, float] | None: ...


class Curve(NamedTuple):
    """A run's training loss in each epoch, and its validation score at each of ``validation_epochs``."""

    losses: Sequence[float]
    validation_epochs: Sequence[int]
    scores: Sequence[float]
    best_epoch: int

    @property
    def best_score(self) -> float:
        return self.scores[self.validation_epochs.index(self.best_epoch)]


def intervals(
    title: str, label: str, rows: Mapping[str, Estimate], marked: str = "", zero: bool = False, wide: bool = False
) -> Chart:
    """A row for each estimate, with a faint dot for each run. If one is ``marked``, the others are grey."""
    ends = [[score.mean, *score.runs, *(score.interval or ())] for score in rows.values()]
    x, y = Axis.over(label, *ends, [0] if zero else []), Axis.of_rows(list(rows))
    chart = Chart(title, x, replace(y, longest_label=LONGEST_NAME), width=880) if wide else Chart(title, x, y)
    if zero:
        chart.guide([0, 0], [chart.y.low, chart.y.high])
    for row, (name, score) in enumerate(rows.items()):
        colour = BLUE if marked in ("", name) else SLATE
        if score.interval:
            chart.points(score.runs, row + 0.25, colour, 4, 0.35)
            chart.line(score.interval, [row, row], colour, 2.2)
        chart.points(score.mean, row, colour, 9, 1)
    return chart


def score_against_time(points: Mapping[str, tuple[float, float]], label: str) -> Chart:
    """Each model's seconds and score, the first in colour. A name that would cover another mark is only a tooltip."""
    seconds, scores = np.transpose(list(points.values()))
    x, y = Axis.over("seconds per run", seconds, may_be_logarithmic=True), Axis.over(label, scores)
    chart = Chart("Score against time", x, y, width=880, height=300)
    places = list(zip(*chart.at(seconds, scores), strict=True))
    taken = [(across - 4, across + 4, down) for across, down in places]
    for number, (name, (across, down)) in enumerate(zip(points, places, strict=True)):
        name = clipped(name, LONGEST_NAME)
        chart.add("circle", name, cx=across, cy=down, r=4.5, fill=GREY if number else BLUE)
        width = LETTER_WIDTH * len(name)
        for left, anchor, x_of_text in ((across + 8, "start", across + 8), (across - 8 - width, "end", across - 8)):
            covers = any(
                left < end and start < left + width and abs(down - at) < LINE_HEIGHT for start, end, at in taken
            )
            if not covers and chart.left <= left <= chart.width - width:
                chart.text(x_of_text, down, name, anchor)
                taken.append((left, left + width, down))
                break
    return chart


def learning_curves(curves: Sequence[Curve], best: int, metric: str, name: str) -> Charts:
    """The ``best`` run in colour, over some of the others."""
    shown = [*[curve for number, curve in enumerate(curves) if number != best][: MOST_CURVES - 1], curves[best]]
    epochs = _epochs(shown)
    losses = Axis.over("loss", *(curve.losses for curve in shown), may_be_logarithmic=True)
    scores = Axis.over(metric, *(curve.scores for curve in shown), may_be_logarithmic=True)
    training = Chart(f"Training loss of {name}", epochs, losses)
    validation = Chart(f"Validation score of {name}", epochs, scores)
    for curve in shown:
        colour, width, opacity = (BLUE, 1.8, 1) if curve is shown[-1] else (GREY, 1, 0.45)
        training.line(np.arange(len(curve.losses)) + 1, curve.losses, colour, width, opacity=opacity)
        validation.line(curve.validation_epochs, curve.scores, colour, width, opacity=opacity)
    saved = curves[best]
    training.points(saved.best_epoch, saved.losses[saved.best_epoch - 1], RED, 9, 1)
    validation.points(saved.best_epoch, saved.best_score, RED, 9, 1)
    caption = f"The dot marks epoch {saved.best_epoch:,} of {len(saved.losses):,}: the best on validation, and kept."
    if len(curves) > 1:
        caption = f"Run {best + 1} is in blue, and {len(shown) - 1} more in grey. {caption}"
    return Charts([training, validation], caption)


def _epochs(curves: Sequence[Curve]) -> Axis:
    return Axis("epoch", 0, 1.02 * max(5, *(len(curve.losses) for curve in curves)))


def validation_curves(curves: Mapping[str, Curve], metric: str) -> Charts:
    """One run of each of the first few models."""
    colours = dict(zip(curves, COLOURS, strict=False))
    shown = [curves[name] for name in colours]
    epochs = _epochs(shown)
    scores = Axis.over(metric, *(curve.scores for curve in shown), may_be_logarithmic=True)
    chart = Chart("Validation score of each model", epochs, scores, colours, width=880)
    for curve, colour in reversed(list(zip(shown, colours.values(), strict=True))):
        chart.line(curve.validation_epochs, curve.scores, colour, 1.3)
        chart.points(curve.best_epoch, curve.best_score, colour, 9, 1)
    which = f"The best {len(colours)} models, on" if len(curves) > len(colours) else "On"
    return Charts([chart], f"{which} the first split. A dot marks each model's best epoch.")


def search(trials: Mapping[str, Sequence[float | None]], metric: str, sign: float) -> Charts:
    """Each model's trials, of which the first has its defaults. ``sign`` is −1 if lower scores are better."""
    tried = [np.array(scores, float) for scores in trials.values()]
    x = Axis.over(f"validation {metric}", *tried, may_be_logarithmic=True)
    legend = {"best score": BLUE, "defaults": RED, "other trials": GREY}
    chart = Chart("Hyperparameter search", x, Axis.of_rows(list(trials)), legend, width=880)
    for row, scores in enumerate(tried):
        chart.points(scores, row, GREY, 6)
        chart.points(sign * np.fmax.reduce(sign * scores), row, BLUE, 11, 1)
        chart.points(scores[0], row, RED, 7, 1)
    return Charts([chart], "On the first split. A pruned trial is shown at its best score until then.")
