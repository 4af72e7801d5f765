"""Arithmetic on the rows of n × 1 × d arrays, whose length is known only at run time."""

from typing import Any

from cocycle.ops.cpu.rows import Array
from cocycle.ops.cpu.tile import LANES, panel, prefetch, put_panel, size, total, zero_panel
from cocycle.ops.jit import inlined
from cocycle.ops.pattern import Indices

ROW = size(1)


def as_rows(x: Array, length: int) -> Array:
    return x.reshape(-1, 1, length)


@inlined
def dot(a: Array, i: int, b: Array, j: int) -> float:
    """``a[i] · b[j]``."""
    terms = zero_panel(a, ROW)
    for lane in range(0, a.shape[2], LANES):
        terms += panel(a, i, lane, ROW) * panel(b, j, lane, ROW)
    return total(terms)


@inlined
def scale(y: Array, i: int, factor: float, x: Array, j: int) -> None:
    """``y[i] = factor x[j]``."""
    for lane in range(0, y.shape[2], LANES):
        put_panel(y, i, lane, factor * panel(x, j, lane, ROW))


@inlined
def add(y: Array, i: int, factor: float, x: Array, j: int) -> None:
    """``y[i] += factor x[j]``."""
    for lane in range(0, y.shape[2], LANES):
        put_panel(y, i, lane, panel(y, i, lane, ROW) + factor * panel(x, j, lane, ROW))


@inlined
def run(factors: Array, x: Array, first: int, count: int, lane: int) -> Any:
    """A panel of ``Σ_k factors[k] x[first + k]``."""
    terms = zero_panel(x, ROW)
    for k in range(count):
        terms += factors[k] * panel(x, first + k, lane, ROW)
    return terms


@inlined
def gathered(factors: Array, x: Array, columns: Indices, entries: range, lane: int) -> Any:
    """A panel of ``Σ_e factors[e] x[columns[e]]``."""
    terms = zero_panel(x, ROW)
    for entry in entries:
        terms += factors[entry] * panel(x, columns[entry], lane, ROW)
    return terms


@inlined
def fetch(x: Array, i: int) -> None:
    """Start fetching row i, if there is one."""
    prefetch(x, min(i, len(x) - 1))
