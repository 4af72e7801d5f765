"""Views of the nodes: vectors in which nodes of one class may lie close together. They use no labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from cocycle.incontext.columns import FEW_COLUMNS, Columns, gaussian, scaled, standardised, unit, whitened
from cocycle.incontext.neighbours import Neighbours, Rows, scrambled

LEADING = 96  # of the principal components are smoothed
POSITIONS, RANDOM_FEATURES, STATISTICS = 48, 384, 11
SMOOTHED = ("own", "near", "middle", "far", "neighbours", "position")
CLUSTERED = ("own", "near", "far", "position", "white own", "white near")


@dataclass(frozen=True, eq=False)
class Views:
    """All that depends on the graph and its features alone.

    Attributes
    ----------
    cosine
        By name, views that are centred and have rows of length 1.
    linear, nonlinear
        The columns of two wide regressions: on the features of a node and its neighbours, and on random functions.
    statistics
        A few bounded numbers that describe the graph and its features.
    """

    neighbours: Neighbours
    cosine: dict[str, Rows]
    linear: Rows
    nonlinear: Rows
    statistics: Tensor

    @cached_property
    def clustered(self) -> list[tuple[Rows, Rows]]:
        """The views in which self-training looks for clusters, each with the square lengths of its rows."""
        return [(self.cosine[name], self.cosine[name].square().sum(1, keepdim=True)) for name in CLUSTERED]

    @classmethod
    def of(cls, neighbours: Neighbours, features: Columns) -> "Views":
        N, (components, columns) = neighbours, features
        own, degree = components[:, :LEADING], standardised(N.degrees.log1p())
        own = unit(own) if own.shape[1] > FEW_COLUMNS else scaled(own)
        near, around, position = N.smooth(own), N.mean(own), _positions(N)
        middle, far = N.smooth(near), N.pagerank(own, steps=10, restart=0.1)
        cosine = dict(zip(SMOOTHED, map(unit, (own, near, middle, far, around, position)), strict=True))
        cosine |= {f"white {name}": unit(whitened(cosine[name], 0.2)) for name in ("own", "near")}

        columns = torch.cat([columns, degree], dim=1)
        local = [columns, N.mean(columns), N.largest(columns), -N.largest(-columns)]
        sides = [direction @ own for direction in N.directions]
        linear = [components, around, N.mean(around), cosine["far"], *sides, torch.cat(local[2:], dim=1), degree]
        mixed = torch.cat([2 * scaled(local[0]), scaled(local[1]), *(scaled(part) / 2 for part in local[2:])], dim=1)
        weights, biases = gaussian(mixed.shape[1], RANDOM_FEATURES), gaussian(1, RANDOM_FEATURES) / 2
        random = (scaled(mixed) @ weights + biases).relu()

        statistics: list[Tensor | float] = [
            (cosine["own"] * cosine["neighbours"]).sum(1).mean(),
            *(_concentration(cosine[name]) for name in ("own", "near", "far", "position")),
            (cosine["position"] * N.mean(cosine["position"])).sum(1).mean(),
            (N.degrees.mean().log1p() / 2 - 1).clamp(max=1),
            N.degrees.log1p().std(correction=0).clamp(max=1.5),
            (N.strengths == 0).float().mean(),
            np.log1p(own.shape[1]) / 2 - 1,
            float(bool(N.directions)),
        ]
        summary = torch.tensor(list(map(float, statistics)))
        wide = torch.cat([scaled(block) for block in linear if block.any()] or [degree], dim=1)
        return cls(N, cosine, wide, 2 * scaled(random), summary)


def _positions(neighbours: Neighbours) -> Rows:
    """Roughly the leading eigenvectors of the graph, from random signs that follow the nodes' colours."""
    colours = neighbours.colours(np.zeros(neighbours.nodes, np.int64))
    bits = scrambled(colours)[:, None] >> np.arange(POSITIONS, dtype=np.uint64) & np.uint64(1)
    x = torch.from_numpy(bits.astype(np.float32) - 0.5) * (neighbours.strengths > 0)
    for step in range(12):
        x = neighbours.regularised(whitened(x, 1e-3) if step % 3 == 0 else x)
    return x * (x.square().sum(1, keepdim=True) + 1e-4 * x.square().sum(1).mean()).clamp(min=1e-30).rsqrt()


def _concentration(view: Rows) -> float:
    """The root mean square cosine of two nodes, which is high if the view has few clusters."""
    return float((view.T @ view).norm() / len(view))
