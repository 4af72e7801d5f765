"""Inputs that mean the same on every graph, and a label-free loss that cannot collapse. Neither is in the paper."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, normalize, pad

from cocycle import ops
from cocycle.gauge.network import aggregate, mean_if_joined

POWER_ITERATIONS, OVERSAMPLING = 6, 16
STAYING = 1 / 3  # the share of a node's own value in a step of diffusion


def smooth_components(
    arcs: ops.Arcs, x: Float[Tensor, "nodes features"], width: int, rng: np.random.Generator
) -> tuple[Float[Tensor, " features"], Float[Tensor, "features width"]]:
    """The mean of the rows at length 1, and the principal axes of their means over neighbours, padded with zeros.

    Noise cancels in those means, so the first axes are those on which neighbours agree. The SVD is randomised (Halko
    et al., 2011), and so linear in the number of features.
    """
    x = normalize(x)
    mean = x.mean(0)
    smoothed = aggregate(arcs, x.sub_(mean)) if arcs.entries else x.sub_(mean)
    smoothed -= smoothed.mean(0)
    basis = torch.from_numpy(rng.standard_normal((x.shape[1], width + OVERSAMPLING), np.float32)).to(x)
    for _ in range(POWER_ITERATIONS):
        basis = torch.linalg.qr(smoothed.T @ (smoothed @ basis)).Q
    axes = basis @ torch.linalg.svd(smoothed @ basis, full_matrices=False).Vh[:width].T
    return mean, pad(axes, (0, width - axes.shape[1]))


def on_components(
    x: Float[Tensor, "nodes features"], mean: Float[Tensor, " features"], axes: Float[Tensor, "features width"]
) -> Float[Tensor, "nodes width"]:
    """Each row's coordinates on the `smooth_components`, with a root mean square of 1."""
    return normalize((normalize(x) - mean) @ axes) * axes.shape[1] ** 0.5


class Components(nn.Module):
    """An input map that is fitted without labels, and has no parameter to train."""

    mean: Tensor
    axes: Tensor

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("axes", torch.zeros(features, width))

    def fit(self, arcs: ops.Arcs, x: Float[Tensor, "nodes features"], rng: np.random.Generator) -> None:
        fitted = smooth_components(arcs, x, self.axes.shape[1], rng)
        self.mean, self.axes = (part.to(self.axes).contiguous() for part in fitted)

    def forward(self, x: Float[Tensor, "nodes features"]) -> Float[Tensor, "nodes width"]:
        return on_components(x, self.mean, self.axes)


def diffused(arcs: ops.Arcs, x: Float[Tensor, "nodes k"], steps: int) -> Float[Tensor, "nodes k"]:
    """``Pˢ x``, for s steps of the lazy random walk P."""
    for _ in range(steps):
        x = STAYING * x + (1 - STAYING) * aggregate(arcs, x)
    return x


def diffusion_loss(
    arcs: ops.Arcs, x: Float[Tensor, "nodes k"], z: Float[Tensor, "nodes d"], steps: int, seeds: Tensor | None = None
) -> Tensor:
    """``mean_i 1 − cos(z_i, diffused(x)_i)``, over the nodes that have neighbours.

    The target does not depend on the weights, so equal embeddings cannot meet it. It is cut or padded to z's width.
    """
    target = pad(diffused(arcs, x, steps), (0, z.shape[1] - x.shape[1]))
    return mean_if_joined(arcs, 1 - cosine_similarity(z, target), seeds)
