"""Seeded graphs of awkward shapes, by their number of edges."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch

import cocycle
from benchmarks.timing import WIDTH
from cocycle.topology import from_edge_index

WIDE = 2000


def _uniform(edges: int, random: np.random.Generator) -> np.ndarray:
    """Five edges per node."""
    return random.integers(edges // 5, size=(edges, 2))


def _hubs(edges: int, random: np.random.Generator) -> np.ndarray:
    """Degrees with a power law, and one node that is joined to a tenth of all."""
    ends = (edges // 3 * random.random((edges, 2)) ** 2).astype(np.int64)
    ends[: edges // 30, 0] = 0
    return ends


def _dense(edges: int, random: np.random.Generator) -> np.ndarray:
    """A tenth of all pairs."""
    return random.integers(round((20 * edges) ** 0.5), size=(edges, 2))


def _tiny(edges: int, random: np.random.Generator) -> np.ndarray:
    """Graphs of eight nodes."""
    return 8 * (np.arange(edges)[:, None] // 10) + random.integers(8, size=(edges, 2))


def _mesh(edges: int, random: np.random.Generator) -> np.ndarray:
    """A grid of triangles."""
    corners = triangles(edges)
    return np.concatenate([corners[:, :2], corners[:, 1:], corners[:, ::2]])


_SHAPES = {"uniform": _uniform, "hubs": _hubs, "dense": _dense, "tiny": _tiny, "mesh": _mesh, "wide": _uniform}


def triangles(edges: int) -> np.ndarray:
    side = round((edges / 3) ** 0.5)
    corner = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    return np.concatenate([corner + np.array([0, 1, side + 1]), corner + np.array([0, side + 1, side])])


@lru_cache(3)
def graph(shape: str, edges: int) -> cocycle.Complex:
    """With random features. Self-loops and repeats take a few of the edges away."""
    pairs = torch.from_numpy(_SHAPES[shape](edges, np.random.default_rng(0)))
    nodes = int(pairs.max()) + 1
    K = from_edge_index(pairs.T, nodes, torch.arange(nodes) // 8 if shape == "tiny" else None)
    x = torch.randn(nodes, WIDE if shape == "wide" else WIDTH, generator=torch.Generator().manual_seed(0))
    return K.with_features({0: x})


def fresh(K: cocycle.Complex) -> cocycle.Complex:
    """The same complex with nothing cached."""
    return replace(K, structure=replace(K.structure))
