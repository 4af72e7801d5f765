"""Numbers and dates as features, in a way that survives gaps, outliers and skew."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray

from cocycle.training.metrics import Array

CHUNK = 2**22  # numbers held in float64 at a time
SAMPLE = 4096  # rows from which quantiles are estimated
# Distances from the training range, as multiples of that range: beyond which a number is marked, and is distrusted.
FAR, WILD = 1.0, 3.0
# The quantiles between which a quantile transform is linear.
KNOTS = np.r_[0, torch.special.ndtr(torch.from_numpy(np.linspace(-3, 3, 25))).numpy(), 1]
# A column is skewed if it correlates less than this with its own quantile transform.
LINEAR, LINEAR_IF_MOSTLY_ZERO = 0.9, 0.8
# But not if it has no value this many deviations out, and the transform would stretch it by less than this factor.
# It then has a few clusters, as a noisy indicator does, and the transform would only magnify the noise within them.
OUTLYING, SQUEEZED = 4, 12
LEAST_DEVIATION = 0.05
DAY = 86_400.0
PERIODS = (DAY, 7 * DAY, 365.2425 * DAY)  # in seconds


@dataclass(frozen=True)
class Scaling:
    """A channel ``(x − shift) · factor`` for each column, and then more channels for those that need them.

    Attributes
    ----------
    low, high
        The training range. A number wildly outside it, such as a code for "unknown", counts as its nearer end.
        Clipping it further out would still spoil its neighbours' predictions.
    dates
        The positions of the dates. They are clipped to the range itself, so that no trend in time is extrapolated.
    quantiles
        For each column with outliers or skew: its position, and the knots and values of its quantile transform.
        That keeps apart the ordinary values, which the affine channel squeezes together.
    cycles
        For dates: a position and a period, which get a sine and a cosine.
    gaps
        The positions of the columns that get a missing-value indicator. A gap is 0 in all other channels.
    """

    shift: list[float]
    factor: list[float]
    low: list[float] = field(default_factory=list)
    high: list[float] = field(default_factory=list)
    dates: list[int] = field(default_factory=list)
    quantiles: list[tuple[int, list[float], list[float]]] = field(default_factory=list)
    cycles: list[tuple[int, float]] = field(default_factory=list)
    gaps: list[int] = field(default_factory=list)

    @classmethod
    def fit(cls, x: Array, dates: Sequence[int] = (), measured: Sequence[int] = ()) -> Scaling:
        """Standardise; but only rescale a column that is mostly zero, and silence one that is constant.

        ``measured`` columns are logarithms and angles. Where those hardly vary, the rest is rounding, which must not be
        magnified: they get no quantile transform, and a least deviation.
        """
        low, high, mean, deviation, known, nonzero, extreme = np.hstack([_statistics(part) for part in _columns(x)])
        size, mostly_zero = np.maximum(-low, high), 2 * nonzero <= known
        varies = high - low > 1e-12 * size
        shift, factor = np.where(mostly_zero, 0, mean), _inverse(np.where(mostly_zero, size, deviation) * varies)
        plain = np.isin(np.arange(len(low)), measured)
        shift[plain], factor[plain] = mean[plain], varies[plain] / deviation[plain].clip(LEAST_DEVIATION)
        low, high = low - plain * LEAST_DEVIATION, high + plain * LEAST_DEVIATION
        sample = x[:: -(-len(x) // SAMPLE) or 1]
        quantiles, cycles = [], []
        for column in np.flatnonzero(varies & ~plain & (extreme < known)).tolist():
            values = np.append(sample[:, column], [low[column], high[column]])
            if transform := _quantiles(np.sort(values[~np.isnan(values)]), mostly_zero[column]):
                quantiles.append((column, *transform))
        for column in dates:
            values = sample[~np.isnan(sample[:, column]), column]
            cycles += [(column, period) for period in PERIODS if _repeats(values, period)]
        gaps = np.flatnonzero((known > 0) & (known < len(x))).tolist()
        return cls(shift.tolist(), factor.tolist(), low.tolist(), high.tolist(), list(dates), quantiles, cycles, gaps)

    @classmethod
    def fit_odd(cls, x: Array) -> Scaling:
        """Flows are only rescaled, since a shift or a clip would not follow their sign or their sums."""
        _, _, mean, deviation, *_ = np.hstack([_statistics(part) for part in _columns(x)])
        return cls([0.0] * x.shape[1], _inverse(np.hypot(mean, deviation)).tolist())

    @property
    def channels(self) -> int:
        return len(self.shift) + len(self.quantiles) + 2 * len(self.cycles) + len(self.gaps)

    def __call__(self, x: Array, out: NDArray[np.float32]) -> None:
        shift, factor, margins = np.array(self.shift), np.array(self.factor), np.full(len(self.shift), WILD)
        margins[self.dates] = 0
        (low, high), ends = self._bounds(margins), self._bounds(0)
        rows = max(CHUNK // max(self.channels, 1), 1)
        for start in range(0, len(x), rows):
            part, written = x[start : start + rows], out[start : start + rows]
            wild = (part < low) | (part > high)
            tamed = np.where(wild, part.clip(*ends), part) if wild.any() else part
            written[:, : len(shift)] = (tamed - shift) * factor
            for channel, values in enumerate(self._more(part), len(shift)):
                written[:, channel] = values
            written[np.isnan(written)] = 0

    def outside(self, x: Array) -> NDArray[np.bool_]:
        """Which rows have a number far outside the training range, in a column that is not silenced.

        Dates do not count: those of new data are always later, and they are clipped.
        """
        (low, high), counted = self._bounds(FAR), np.array(self.factor) > 0
        counted[self.dates] = False
        return (((x < low) | (x > high)) & counted).any(axis=1)

    def _bounds(self, margins: Array | float) -> tuple[Array, Array]:
        if not self.low:
            return np.array([-np.inf]), np.array([np.inf])
        low, high = np.array(self.low), np.array(self.high)
        return low - margins * (high - low), high + margins * (high - low)

    def _more(self, x: Array) -> Iterator[Array]:
        for column, knots, values in self.quantiles:
            yield np.interp(x[:, column], knots, values)
        for column, period in self.cycles:
            angle = 2 * np.pi / period * x[:, column].astype(np.float64)
            yield from (np.sin(angle), np.cos(angle))
        for column in self.gaps:
            yield np.isnan(x[:, column])


def _columns(x: Array) -> list[Array]:
    return np.array_split(x, max(min(x.size // CHUNK, x.shape[1]), 1), axis=1)


def _statistics(x: Array) -> Array:
    """For each column, without its gaps: its extremes, mean and deviation, and how many of its values are known, are
    not zero, and are one of the extremes.
    """
    x, known = x.astype(np.float64), ~np.isnan(x)
    count = known.sum(axis=0)
    low = np.where(count, np.fmin.reduce(x, axis=0, initial=np.inf), 0)
    high = np.where(count, np.fmax.reduce(x, axis=0, initial=-np.inf), 0)
    counts = count, (known & (x != 0)).sum(axis=0), ((x == low) | (x == high)).sum(axis=0)
    unit = np.exp2(np.frexp(np.maximum(-low, high))[1] - 1)  # so that no square overflows
    x /= unit
    mean = x.sum(axis=0, where=known) / np.maximum(count, 1)
    x -= mean
    deviation = np.sqrt(np.square(x, out=x).sum(axis=0, where=known) / np.maximum(count, 1))
    return np.array([low, high, mean * unit, deviation * unit, *counts])


def _inverse(x: Array) -> Array:
    return np.divide(1, x, out=np.zeros_like(x), where=x > np.finfo(np.float64).tiny)


def _quantiles(ordered: Array, mostly_zero: bool) -> tuple[list[float], list[float]] | None:
    """The knots and values of a quantile-normal transform, unless it is about linear. Ties get their middle rank."""
    knots = np.unique(ordered.take((KNOTS * len(ordered)).astype(np.int64), mode="clip"))
    ranks = (np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, side="right")) / 2
    values = torch.special.ndtri(torch.from_numpy(ranks / len(ordered))).numpy()
    largest = np.abs(ordered).max()
    scaled = ordered / largest
    correlation = np.corrcoef(scaled, np.interp(ordered, knots, values))[0, 1]
    if correlation > (LINEAR_IF_MOSTLY_ZERO if mostly_zero else LINEAR):
        return None
    deviation = scaled.std()
    spacing = np.median(np.diff(knots / largest) / np.diff(values))
    if np.abs(scaled - scaled.mean()).max() < OUTLYING * deviation and deviation < SQUEEZED * spacing:
        return None
    if mostly_zero:
        values = values - np.interp(0, knots, values)
        values /= np.abs(values).max()
    return knots.tolist(), values.tolist()


def _repeats(seconds: Array, period: float) -> bool:
    """Whether training sees a cycle twice, and at several points. Otherwise later dates would be new to the model."""
    if len(seconds) == 0 or np.ptp(seconds % period) == 0:
        return False
    is_time_of_day = period == DAY and seconds.min() >= 0 and seconds.max() < DAY
    return bool(is_time_of_day or np.ptp(seconds) >= 2 * period)
