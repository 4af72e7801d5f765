"""A readout of the holonomy around cycles, which message passing along edges does not compute."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from cocycle import ops
from cocycle.errors import InputError
from cocycle.nn import MLP
from cocycle.nn.statistics import power_sums
from cocycle.ops.devices import has_float64
from cocycle.ops.pattern import Indices
from cocycle.sheaf.maps import Diagonal
from cocycle.sheaf.network import SheafNetwork
from cocycle.sheaf.sheaf import Sheaf
from cocycle.topology import Complex
from cocycle.topology.walks import Walks, compose, determinant, polygons, walks

NUMBERS_PER_CHUNK = 2**24
LONG = 16  # a product of more general maps than this may overflow float32


class Loops(nn.Module):
    """Reads the holonomy of each of a network's sheaves around the 2-cells of K, or else around its triangles.

    Each cell's `invariants` pass through a small MLP, and are summed onto its nodes, edges or
    itself (``rank`` 0, 1 or 2), or over each complex (None). A sum may run over three cells or
    a million, so it is divided by its typical size in training, and its asinh is a feature too.
    The last two features are the number of cells and its logarithm, which do not depend on the sheaf.
    """

    seen: Tensor
    moments: Tensor

    def __init__(self, model: SheafNetwork, rank: int | None = 0, channels: int = 16) -> None:
        super().__init__()
        if rank is not None and rank > 2:
            raise InputError(
                f"readout=loops predicts up to rank 2, but the labels are on rank {rank}. Use another readout."
            )
        per_sheaf = model.shape[0] if isinstance(model.maps, Diagonal) else 3
        self.rank, self.channels, self.width = rank, channels, 2 * channels + 2
        self.cell = MLP(per_sheaf * len(model.learners), channels, channels)
        self.register_buffer("seen", torch.zeros((), dtype=torch.int64))
        self.register_buffer("moments", torch.zeros(2, 2))

    def forward(self, K: Complex, sheaves: Sequence[Sheaf]) -> Float[Tensor, "items width"]:
        transports = [sheaf.transports() for sheaf in dict.fromkeys(sheaves)]  # a fixed sheaf is read once
        if transports[0].ndim == 2:
            transports = [torch.cat(transports, dim=1)]
        cells = polygons(K)
        items = len(K) if self.rank is None else cells.shape[0] if self.rank == 2 else K.count(self.rank)
        chunk = NUMBERS_PER_CHUNK // (self.channels + sum(T.shape[1:].numel() for T in transports))
        sums, counts = transports[0].new_zeros(items, self.channels), np.zeros(items)
        add_up: Callable[..., Tensor] = self._sum
        if cells.entries > chunk and torch.is_grad_enabled():  # keep one chunk in memory, by gradient checkpointing
            add_up = partial(checkpoint, self._sum, use_reentrant=False)
        for some in walks(K.arcs, cells, chunk):
            receivers = self._receivers(K, some)
            counts += np.bincount(receivers.ravel(), minlength=items)
            sums = sums + add_up(some, receivers, items, *transports)
        sizes = ops.upload(np.stack([counts, np.log1p(counts)], axis=1), sums.device, sums.dtype)
        mean, variance = self._moments(sizes)
        spread = (variance[0] + mean[0]).clamp(min=1).sqrt()  # of a sum of terms with mean and variance 1
        sizes = (sizes - mean) / (variance + 0.01 * mean.clamp(min=1)).sqrt()
        trained = (mean[0] > 0) | (self.seen == 0)  # if training saw no cell, the weights on these are still random
        return trained * torch.cat([sums / spread, (sums / spread).asinh(), sizes], dim=1)

    def _receivers(self, K: Complex, some: Walks) -> Indices:
        if self.rank is None:
            return K.membership().pattern.rows[some.nodes[:, :1]]
        return some.nodes if self.rank == 0 else K.arcs.edge[some.arcs] if self.rank == 1 else some.cells[:, None]

    def _sum(self, some: Walks, receivers: Indices, items: int, *transports: Tensor) -> Tensor:
        embedded = self.cell(torch.cat([invariants(some.steps(T)) for T in transports], dim=1))
        return ops.Operator(ops.Pattern.uniform(receivers, items).transposition.pattern) @ embedded

    def _moments(self, counts: Float[Tensor, "items 2"]) -> tuple[Tensor, Tensor]:
        """The mean and variance of each column, over all the items of training so far."""
        if self.training:
            sums = power_sums(counts)
            self.seen += sums[0, 0].long()
            self.moments += (sums[1:] - sums[0] * self.moments) / self.seen.clamp(min=1)
        return self.moments[0].clone(), (self.moments[1] - self.moments[0] ** 2).clamp(min=0)


def invariants(steps: list[Tensor]) -> Float[Tensor, "cells k"]:
    """The diagonal of the holonomy H, or else tr H, tr H² and det H: invariant to gauge, base node and direction.

    A product of small maps has almost no gradient, so each cell's transports are first scaled to
    unit mean square: channel by channel if they are diagonal.
    """
    dtype, device, diagonal = steps[0].dtype, steps[0].device, steps[0].ndim == 2
    if not diagonal and len(steps) > LONG:
        steps = [T.double() if has_float64(device) else T.cpu().double() for T in steps]
    square = torch.stack([T * T for T in steps]).mean(0)
    scale = ((square if diagonal else square.sum((1, 2), keepdim=True) / square.shape[1]) + 1e-12).rsqrt()
    steps = [T * scale for T in steps]
    H = compose(steps)
    if diagonal:
        return H
    det = math.prod(map(determinant, steps[1:]), start=determinant(steps[0]))  # that of a long product is rounding
    found = torch.stack([H.diagonal(dim1=1, dim2=2).sum(1), (H * H.mT).sum((1, 2)), det], dim=1)
    return found.asinh().to(dtype).to(device)
