"""Features of any width, brought to the one width that a pretrained network reads."""

from typing import Literal, NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from cocycle import ops
from cocycle.gauge.diffusion import on_components, smooth_components
from cocycle.training.features.scaling import CHUNK

Method = Literal["components", "projection", "svd"]


class FeatureProjection(NamedTuple):
    """``(x − mean) @ matrix``; or for the method ``components``, `on_components`."""

    mean: Float[Tensor, " features"]
    matrix: Float[Tensor, "features width"]
    method: Method

    @classmethod
    def fit(
        cls, arcs: ops.Arcs, x: Float[Tensor, "nodes features"], width: int, method: Method, rng: np.random.Generator
    ) -> "FeatureProjection":
        """``projection`` standardises and takes Gaussian directions, and ``svd`` the top principal components."""
        if method == "components":
            return cls(*smooth_components(arcs, x, width, rng), method)
        deviation, mean = torch.std_mean(x, dim=0, correction=int(len(x) > 1))
        if method == "projection":
            directions = torch.from_numpy(rng.standard_normal((x.shape[1], width), np.float32))
            return cls(mean, directions / (deviation[:, None] + 1e-6), method)
        components = torch.linalg.svd(x - mean, full_matrices=False).Vh[:width].T
        return cls(mean, torch.nn.functional.pad(components, (0, width - components.shape[1])), method)

    def __call__(self, x: Float[Tensor, "nodes features"]) -> Float[Tensor, "nodes width"]:
        chunks = x.split(max(CHUNK // x.shape[1], 1))
        if self.method == "components":
            return torch.cat([on_components(rows, self.mean, self.matrix) for rows in chunks])
        return torch.cat([(rows - self.mean) @ self.matrix for rows in chunks])
