"""What belief propagation reads of the structure. Nothing here is learned."""

from __future__ import annotations

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from cocycle import ops
from cocycle.nn import pool
from cocycle.ops.propagation import Stretches
from cocycle.topology import Complex

PROFILE, TRAITS, SUMMARY = 4, 4, 2
USUAL_LOG_DEGREE, USUAL_LOG_SIZE = 1.3, 5.0  # only to centre the inputs


class Graphs(NamedTuple):
    """With ρ twice the log of (1 + a node's degree) / (1 + its graph's mean degree), and ρ̄ its neighbours' mean ρ:

    Attributes
    ----------
    strengths
        Each edge's weight over the mean weight in its graph, but at most 1. Degrees are sums of these.
    profiles
        The log degree, the log mean degree, ρ and ρ̄.
    traits
        1, ρ, tanh² ρ and ρ̄: what the top cell holds a slope on.
    summaries
        The log number of nodes, and the log mean degree.
    """

    stretches: Stretches
    strengths: Float[Tensor, " arcs"]
    profiles: Float[Tensor, "nodes 4"]
    traits: Float[Tensor, "nodes 4"]
    sizes: Float[Tensor, "graphs 1"]
    summaries: Float[Tensor, "graphs 2"]

    @classmethod
    def of(cls, K: Complex, like: Tensor) -> Graphs:
        members, strengths = K.membership().pattern, _strengths(K, like)
        A, ones = ops.Operator(K.arcs, strengths), like.new_ones(K.count(0), 1)
        degrees, sizes = A @ ones, members.index("sizes", like.device).to(like).clamp(min=1)[:, None]
        usual = pool(K, degrees, "mean").log1p() - USUAL_LOG_DEGREE
        own, around = degrees.log1p() - USUAL_LOG_DEGREE, usual.index_select(0, members.index("rows", like.device))
        rho = 2 * (own - around)
        neighbours = A @ rho / degrees.clamp(min=1)
        return cls(
            K.structure.remember("stretches", lambda: Stretches.of(K.arcs, K.structure.starts(0))),
            strengths,
            torch.cat([own, around, rho, neighbours], dim=1),
            torch.cat([ones, rho, rho.tanh().square(), neighbours], dim=1),
            sizes,
            torch.cat([sizes.log() - USUAL_LOG_SIZE, usual], dim=1),
        )


def _strengths(K: Complex, like: Tensor) -> Tensor:
    if 1 not in K.weights:
        return like.new_ones(K.arcs.entries)
    weights, owners = K.weights[1].to(like), K.membership(1).pattern.index("rows", like.device)
    means = pool(K, weights[:, None], "mean", 1)[:, 0].clamp(min=torch.finfo(like.dtype).tiny)
    return K.arcs.from_edges((weights / means.index_select(0, owners)).clamp(max=1))
