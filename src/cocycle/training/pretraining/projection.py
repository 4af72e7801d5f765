"""Features of any width, brought to the one width that a pretrained network reads."""

from typing import Literal, NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.training.features.scaling import CHUNK

Method = Literal["projection", "svd"]


class FeatureProjection(NamedTuple):
    """``(x − mean) @ matrix``."""

    mean: Float[Tensor, " features"]
    matrix: Float[Tensor, "features width"]

    @classmethod
    def fit(
        cls, x: Float[Tensor, "nodes features"], width: int, method: Method, rng: np.random.Generator
    ) -> "FeatureProjection":
        """Standardise and project on Gaussian directions; or keep the top principal components, padded with zeros."""
        deviation, mean = torch.std_mean(x, dim=0, correction=int(len(x) > 1))
        if method == "projection":
            directions = torch.from_numpy(rng.standard_normal((x.shape[1], width), np.float32))
            return cls(mean, directions / (deviation[:, None] + 1e-6))
        components = torch.linalg.svd(x - mean, full_matrices=False).Vh[:width].T
        return cls(mean, torch.nn.functional.pad(components, (0, width - components.shape[1])))

    def __call__(self, x: Float[Tensor, "nodes features"]) -> Float[Tensor, "nodes width"]:
        return torch.cat([(rows - self.mean) @ self.matrix for rows in x.split(max(CHUNK // x.shape[1], 1))])
