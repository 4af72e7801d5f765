"""The degree and size statistics that belief propagation reads. Nothing here is learned."""

from __future__ import annotations

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from cocycle import ops
from cocycle.nn import pool
from cocycle.ops.propagation import NodeChunks
from cocycle.topology import Complex

DEGREE_FEATURES, COVARIATES, GRAPH_FEATURES = 4, 4, 2  # how many there are of each
USUAL_LOG_DEGREE, USUAL_LOG_SIZE = 1.3, 5.0  # only to centre the inputs


class GraphStatistics(NamedTuple):
    """With ρ twice the log of (1 + a node's degree) / (1 + its graph's mean degree), and ρ̄ its neighbours' mean ρ:

    Attributes
    ----------
    edge_weights
        Each edge's weight over the mean weight in its graph, but at most 1. Degrees are sums of these.
    degree_features
        The log degree, the log mean degree, ρ and ρ̄.
    covariates
        1, ρ, tanh² ρ and ρ̄: the top cell gives each class a coefficient on each of these.
    graph_features
        The log number of nodes, and the log mean degree.
    """

    chunks: NodeChunks
    edge_weights: Float[Tensor, " arcs"]
    degree_features: Float[Tensor, "nodes 4"]
    covariates: Float[Tensor, "nodes 4"]
    sizes: Float[Tensor, "graphs 1"]
    graph_features: Float[Tensor, "graphs 2"]

    @classmethod
    def of(cls, K: Complex, like: Tensor) -> GraphStatistics:
        members, edge_weights = K.membership().pattern, _edge_weights(K, like)
        A, ones = ops.Operator(K.arcs, edge_weights), like.new_ones(K.count(0), 1)
        degrees, sizes = A @ ones, members.index("sizes", like.device).to(like).clamp(min=1)[:, None]
        graph_degree = pool(K, degrees, "mean").log1p() - USUAL_LOG_DEGREE
        node_degree = degrees.log1p() - USUAL_LOG_DEGREE
        mean_degree = graph_degree.index_select(0, members.index("rows", like.device))
        rho = 2 * (node_degree - mean_degree)
        neighbours = A @ rho / degrees.clamp(min=1)
        return cls(
            K.structure.remember("chunks", lambda: NodeChunks.of(K.arcs, K.structure.starts(0))),
            edge_weights,
            torch.cat([node_degree, mean_degree, rho, neighbours], dim=1),
            torch.cat([ones, rho, rho.tanh().square(), neighbours], dim=1),
            sizes,
            torch.cat([sizes.log() - USUAL_LOG_SIZE, graph_degree], dim=1),
        )


def _edge_weights(K: Complex, like: Tensor) -> Tensor:
    if 1 not in K.weights:
        return like.new_ones(K.arcs.entries)
    weights, owners = K.weights[1].to(like), K.membership(1).pattern.index("rows", like.device)
    means = pool(K, weights[:, None], "mean", 1)[:, 0].clamp(min=torch.finfo(like.dtype).tiny)
    return K.arcs.from_edges((weights / means.index_select(0, owners)).clamp(max=1))
