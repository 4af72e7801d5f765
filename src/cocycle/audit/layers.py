"""The readouts of each layer of a network, beside those of the same network untrained."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch

from cocycle import gauge, ops
from cocycle.nn import Model
from cocycle.ops.pattern import Indices
from cocycle.sheaf import CooperativeNetwork, SheafNetwork
from cocycle.topology import Complex, Readouts, polygons, readouts
from cocycle.topology.rows import take
from cocycle.training.network import Adapted
from cocycle.training.randomness import seeded

NODES_PER_PASS = 20_000
MAX_WORK = 1_500_000_000  # for one layer, in steps round cells times d³
UNTRAINED = 8  # networks, each read on a sample of the cells
SAMPLE = 50_000
BINS = 41  # odd, so that a gain of 1 lies within one


class Reading(NamedTuple):
    """``cells`` are the positions of the polygons that were read, and ``last`` is the last layer on them."""

    cells: Indices
    last: Readouts
    layers: list[dict[str, Any]]


def core(model: Model) -> Model:
    """Without the input map of an adapted model."""
    return model.frozen if isinstance(model, Adapted) else model


def transports(model: Model, K: Complex) -> list[ops.Blocks]:
    """Of each layer."""
    inner, h = core(model), model.unified(K) if isinstance(model, Adapted) else None
    if isinstance(inner, SheafNetwork | CooperativeNetwork):
        return [sheaf.transports() for sheaf in inner.trace(K, h).sheaves]
    assert isinstance(inner, gauge.GaugeNetwork)
    return [gauge.transports(K.arcs, frames) for frames in inner.trace(K, h).frames]


@torch.no_grad()
def read_layers(model: Model, build: Callable[[], Model], K: Complex) -> Reading:
    """Read every polygon of K, or a random sample if that would take minutes. ``build`` makes an untrained network."""
    sizes, rng = polygons(K).sizes, np.random.default_rng(0)
    block = transports(model.eval(), K[0] if len(K) > 1 else K)[0]
    work = max(int(sizes.sum()), 1) * block.shape[1] ** (1 if block.ndim == 2 else 3)

    def sample(count: float) -> Indices:
        whole = count >= len(sizes)
        return np.arange(len(sizes)) if whole else np.sort(rng.choice(len(sizes), max(int(count), 1), replace=False))

    affordable = len(sizes) * MAX_WORK / work
    cells, few = sample(affordable), sample(min(SAMPLE, affordable / 50))
    with seeded(0, torch.device("cpu")), torch.no_grad():
        untrained = [list(_read(build().eval(), K, few)) for _ in range(UNTRAINED)]
    layers = []
    for trained, starts in zip(_read(model, K, cells), zip(*untrained, strict=True), strict=True):
        pooled = Readouts.joined(starts)
        each = [{name: found[name] for name in ("twist", "median_gain")} for found in map(Readouts.summary, starts)]
        before = pooled.summary() | {"networks": each}
        layers.append(trained.summary() | {"untrained": before, "histograms": _histograms(trained, pooled)})
    return Reading(cells, trained, layers)


def _read(model: Model, K: Complex, chosen: Indices) -> Iterator[Readouts]:
    """Layer by layer. To bound the memory, many complexes go a few at a time."""
    passes = np.cumsum(K.structure.sizes(0)) // NODES_PER_PASS
    bounds = [0, *(np.flatnonzero(np.diff(passes)) + 1).tolist(), len(K)]
    if len(bounds) == 2:
        cells = _some(polygons(K), chosen)
        return (readouts(K, T, cells) for T in transports(model, K))
    parts, start = [], 0
    for first, stop in pairwise(bounds):
        part = K[first:stop]
        count = polygons(part).shape[0]
        cells = _some(polygons(part), chosen[(chosen >= start) & (chosen < start + count)] - start)
        parts.append([readouts(part, T, cells) for T in transports(model, part)])
        start += count
    return map(Readouts.joined, zip(*parts, strict=True))


def _some(cells: ops.Pattern, chosen: Indices) -> ops.Pattern:
    return cells if len(chosen) == cells.shape[0] else take(cells, chosen)


def _histograms(trained: Readouts, untrained: Readouts) -> dict[str, Any]:
    def shares(both: Sequence[np.ndarray], low: float | None = None, narrowest: float = 1e-3) -> dict[str, Any]:
        both = [values[np.isfinite(values)] for values in both]
        filled = [values for values in both if len(values)] or [np.zeros(1)]
        lowest = min(values.min() for values in filled) if low is None else low
        highest = max(values.max() for values in filled)
        margin = max(narrowest - (highest - lowest), 0)
        span = (lowest - margin / 2, highest + margin / 2) if low is None else (low, highest + margin)
        after, before = (np.histogram(values, BINS, span)[0] / max(len(values), 1) for values in both)
        return {"range": list(map(float, span)), "trained": after.tolist(), "untrained": before.tolist()}

    with np.errstate(divide="ignore"):
        gains = [np.log10(trained.gain), np.log10(untrained.gain)]
    return {"twist": shares([trained.twist, untrained.twist], low=0.0), "log_gain": shares(gains, narrowest=2)}
