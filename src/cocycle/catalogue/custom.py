"""The few pieces of the catalogue that are no fixed neighbourhood of the complex."""

import sys
import warnings
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor, nn

from cocycle.errors import Diverged, InputError, require
from cocycle.nn import Dense
from cocycle.ops import Operator, Pattern
from cocycle.scheme import Computed, Expression, Fixed, Matrix
from cocycle.scheme.context import Context, Place
from cocycle.scheme.notation import Printer
from cocycle.topology import Complex, nearest
from cocycle.topology.limits import require_at_most
from cocycle.topology.rows import stack


def nearest_hyperedges(k: int, clusters: int) -> Matrix:
    """Nodes by hyperedges: the given ones, each node with its k nearest, and each complex's k-means clusters."""
    require(k >= 1, "k", k, "at least 1")

    def make(context: Context) -> Operator:
        K, H = context.K, context.h[0].detach()
        if not H.isfinite().all():
            raise Diverged(
                "The features are no longer finite, so they have no nearest neighbours. "
                "Try a smaller learning rate (lr)."
            )
        hyperedges = [K.structure.members(1), nearest(K, H, k, "cosine")]
        if clusters and len(H):
            hyperedges.append(_k_means(K, H.cpu().double().numpy(force=True), clusters))
        return Operator(stack(hyperedges).transposition.pattern)

    return Computed(lambda _: "R", 0, "rebuilt", make)


def _k_means(K: Complex, points: Any, clusters: int) -> Pattern:
    labels = np.empty(len(points), np.int64)
    for number, (start, stop) in enumerate(pairwise(K.structure.starts(0))):
        if stop > start:
            with warnings.catch_warnings(action="ignore"):  # an empty cluster is just an empty hyperedge
                _, found = scipy.cluster.vq.kmeans2(
                    points[start:stop], min(clusters, stop - start), minit="points", seed=0
                )
            labels[start:stop] = number * clusters + found
    return Pattern.from_pairs(labels, np.arange(len(points)), (len(K) * clusters, len(points)))


def masked_resolvent(max_edges: int) -> Matrix:
    """``pat(L_1 + I) ⊙ (I + L_1)⁻¹``."""
    return Fixed("G", 1, 1, _masked_resolvent, max_edges)


def _masked_resolvent(K: Complex, max_edges: int) -> Any:
    largest = int(K.structure.sizes(1).max())
    require_at_most(
        largest,
        max_edges,
        "max_edges",
        "dist2cycle inverts a dense matrix of a complex's {} edges",
        "Use another model",
    )
    B1, B2 = K.boundary(1).to_scipy(), K.boundary(2).to_scipy()
    G = (B1.T @ B1 + B2 @ B2.T + scipy.sparse.eye_array(K.count(1))).tocsr().astype(np.float64)
    G.eliminate_zeros()
    rows = np.repeat(np.arange(K.count(1)), np.diff(G.indptr))
    for start, stop in pairwise(K.structure.starts(1)):
        entries = slice(G.indptr[start], G.indptr[stop])
        i, j = rows[entries] - start, G.indices[entries] - start
        dense = np.zeros((stop - start, stop - start))
        dense[i, j] = G.data[entries]
        if stop > start:  # it is positive definite, so half of the inverse is enough, at half the work
            factor, _ = scipy.linalg.cho_factor(dense.T, overwrite_a=True, check_finite=False)
            G.data[entries] = scipy.linalg.lapack.dpotri(factor, overwrite_c=True)[0][
                np.minimum(i, j), np.maximum(i, j)
            ]
    return G


class TopFraction(Expression):
    """1 for the cells that are kept: of each complex's candidates, the share with the highest scores, rounded up."""

    def __init__(self, score: Expression, candidates: Expression, share: float) -> None:
        super().__init__(("top", share), score, candidates)
        self.share = share

    def _on_cells(self, context: Context, place: Place) -> Tensor:
        score, candidates = (part.on_cells(context, place)[:, 0].detach() for part in self.parts)
        complexes = context.K.membership(int(place.rank))
        owners, starts = (complexes.pattern.index(name, score.device) for name in ("rows", "indptr"))
        order = positions = torch.arange(len(score), device=score.device)
        for key in (-score, -candidates, owners):  # the last decides first
            order = order[key[order].argsort(stable=True)]
        counts = owners.new_zeros(len(context.K), dtype=torch.int32).index_add(0, owners, candidates.int()).long()
        numerator, denominator = Fraction(self.share).limit_denominator(10**9).as_integer_ratio()
        kept = (positions - starts[owners]) * denominator < numerator * counts[owners]  # exact without float64
        return torch.empty_like(kept).scatter_(0, order, kept).to(context.like)[:, None]

    def show(self, printer: Printer) -> str:
        return f"top^{self.share:g}({self.parts[0].show(printer)}; {self.parts[1].show(printer)})"


def _pyg_layer(name: str, in_channels: int, channels: int) -> nn.Module:
    from torch_geometric import __version__
    from torch_geometric import nn as layers

    if sys.version_info >= (3, 15) and __version__.startswith(("2.7", "2.8")):
        raise InputError(f"gccn is built of PyG's layers, and those of PyG {__version__} need Python 3.14. Use that.")
    if name == "gin":
        return layers.GINConv(nn.Sequential(Dense(in_channels, channels), nn.ReLU(), Dense(channels, channels)))
    if name == "gcn":
        layer = layers.GCNConv(in_channels, channels, add_self_loops=False)
        layer.register_forward_pre_hook(_with_self_loops)
        return layer
    return {"sage": layers.SAGEConv, "gat": layers.GATConv}[name](in_channels, channels)


def _with_self_loops(_: nn.Module, inputs: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """Existing self-loops get weight 0. PyG would remove them, and wait for a GPU to say how many arcs are left."""
    x, arcs = inputs
    self_loops = torch.arange(len(x), device=x.device).expand(2, -1)
    return x, torch.cat([arcs, self_loops], dim=1), torch.cat([(arcs[0] != arcs[1]).to(x.dtype), x.new_ones(len(x))])


def graph_network(name: str) -> Callable[[int, int], nn.Module]:
    return partial(_pyg_layer, name)
