"""Six numbers that say what a holonomy does, whatever the bases of the stalks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from numpy.typing import NDArray
from torch import Tensor

from cocycle.ops import Blocks, Pattern
from cocycle.ops.polar import polar
from cocycle.topology.complex import Complex
from cocycle.topology.walks import compose, determinant, polygons, walks_for

SINGULAR = 1e-12  # of σ_min to σ_max: relative, because untrained gains are near 1e-8
ORTHOGONAL = 1e-5

Numbers = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Readouts:
    """For each cell, with ``H = U Σ Vᵀ`` its holonomy and ``ang(M) = arccos(clamp((tr M − d + 2) / 2))``:

    Attributes
    ----------
    magnitude
        ``‖H − I‖``, which mixes stretch and turn.
    angle
        ``ang(H)``: a true angle only if H is a rotation, and d ≤ 3.
    frustration
        The sign of H in each channel, if the transports are diagonal; else None.
    gain
        ``|det H|``.
    flip
        The sign of det H, and 0 if H is singular.
    twist
        ``ang(U Vᵀ)``, the turn without the stretch; NaN if H is singular.
    """

    magnitude: Numbers
    angle: Numbers
    frustration: NDArray[np.int8] | None
    gain: Numbers
    flip: NDArray[np.int8]
    twist: Numbers

    def __len__(self) -> int:
        return len(self.twist)

    @classmethod
    def joined(cls, parts: Sequence[Readouts]) -> Readouts:
        columns: dict[str, Any] = {name: [vars(part)[name] for part in parts] for name in vars(parts[0])}
        joined: dict[str, Any] = {name: None if xs[0] is None else np.concatenate(xs) for name, xs in columns.items()}
        return cls(**joined)

    def summary(self) -> dict[str, Any]:
        """Means, medians and shares, NaN over no cells. Singular cells are counted, and have no twist or flip."""
        regular = self.flip != 0
        found: dict[str, Any] = {"cells": len(self), "singular": len(self) - int(regular.sum())}
        for name, values in (("twist", self.twist[regular]), ("angle", self.angle), ("gain", self.gain)):
            found[name], found[f"median_{name}"] = _mean(values), float(np.median(values)) if len(values) else math.nan
        frustration = None if self.frustration is None else [_mean(signs < 0) for signs in self.frustration.T]
        flipped = _mean(self.flip[regular] < 0)
        return found | {"magnitude": _mean(self.magnitude), "flipped": flipped, "frustration": frustration}


@torch.no_grad()
def readouts(K: Complex, transports: Blocks, cells: Pattern | None = None) -> Readouts:
    """Read the `holonomy` around K's `polygons`, or around other ``cells`` on its edges, in float64 and in chunks.

    Under general maps, magnitude and twist depend on the node at which a walk starts, so they are
    averaged over all of them.

    >>> from cocycle import graph
    >>> K = graph([(0, 1), (0, 2), (1, 2)])
    >>> found = readouts(K, K.arcs.from_edges(torch.tensor([[2.0, 3.0], [-1.0, 1.0], [1.0, 1.0]])))
    >>> found.frustration.tolist(), found.gain.tolist(), found.flip.tolist(), found.twist.round(4).tolist()
    ([[-1, 1]], [6.0], [-1], [1.5708])
    """
    cells, T = polygons(K) if cells is None else cells, transports.cpu().double()
    chunks, count, diagonal = walks_for(K, T, cells), cells.shape[0], T.ndim == 2
    magnitude, angle, gain, twist = np.empty((4, count))
    flip, frustration = np.empty(count, np.int8), np.empty((count, T.shape[1]), np.int8) if diagonal else None
    identity = torch.ones(T.shape[1]) if diagonal else torch.eye(T.shape[1])
    any_base = diagonal or bool(((T.mT @ T - identity).abs() < ORTHOGONAL).all())
    dets = T.prod(1) if diagonal else determinant(T)
    for some in chunks:
        steps, at = some.steps(T), some.cells
        based = [compose(steps)] if any_base else _from_each_base(steps)
        det, H = torch.stack(some.steps(dets)), based[0]
        turn = torch.stack([_twist(H) for H in based]).mean(0)
        magnitude[at] = torch.stack([(H - identity).flatten(1).norm(dim=1) for H in based]).mean(0)
        angle[at] = _ang(H.sum(1) if diagonal else H.diagonal(dim1=1, dim2=2).sum(1), T.shape[1])
        gain[at], flip[at], twist[at] = det.prod(0).abs(), det.sign().prod(0) * turn.isfinite(), turn
        if frustration is not None:
            frustration[at] = H.sign()
    return Readouts(magnitude, angle, frustration, gain, flip, twist)


def _from_each_base(steps: list[Tensor]) -> list[Tensor]:
    """From node k, the walk takes the steps from k on, and then those before k."""
    before, after = [steps[0]], [steps[-1]]
    for k in range(1, len(steps) - 1):
        before.append(compose([before[-1], steps[k]]))
        after.append(compose([steps[-1 - k], after[-1]]))
    others = [compose([rest, first]) for first, rest in zip(before, reversed(after), strict=True)]
    return [compose([before[-1], steps[-1]]), *others]


def _ang(trace: Tensor, d: int) -> Tensor:
    return ((trace - d + 2) / 2).clamp(-1, 1).arccos()


def _twist(H: Blocks) -> Float[Tensor, " cells"]:
    if H.ndim == 2:
        twist, ratio = _ang(H.sign().sum(1), H.shape[1]), H.abs().amin(1) / H.abs().amax(1)
    elif H.shape[1] == 2:  # H is a scaled rotation plus a scaled reflection, whose sizes are σ_max ± σ_min
        a, b, c, d = H.flatten(1).T
        turning, mirroring = torch.hypot(a + d, c - b), torch.hypot(a - d, c + b)
        twist = torch.where(turning > mirroring, torch.atan2(c - b, a + d).abs(), math.pi / 2)
        ratio = (turning - mirroring).abs() / (turning + mirroring)
    else:  # ang(Q), in a form that resolves small angles
        Q, ratio = polar(H)
        twist = 2 * ((Q - torch.eye(H.shape[1])).flatten(1).norm(dim=1) / 8**0.5).clamp(max=1).arcsin()
    return torch.where(ratio > SINGULAR, twist, math.nan)


def _mean(values: NDArray[Any]) -> float:
    return float(values.mean()) if len(values) else math.nan
