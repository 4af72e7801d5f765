"""The first linear map of node features that are too wide to be dense."""

import torch
from torch import nn

from cocycle.errors import InputError
from cocycle.nn.layers import Dropout
from cocycle.topology import Complex


class SparseInput(nn.Module):
    """Puts ``Dropout(K.sparse) W`` before the dense node features, so that any model can follow.

    Its time and memory follow the number of entries, and not the size of the matrix.
    """

    def __init__(self, in_channels: int, width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.drop = Dropout(dropout)
        self.weight = nn.Parameter(torch.empty(in_channels, width).uniform_(-1, 1) / in_channels**0.5)

    def forward(self, K: Complex) -> Complex:
        if K.sparse is None or K.sparse.shape[1] != len(self.weight):
            found = "none" if K.sparse is None else f"{K.sparse.shape[1]:,}"
            raise InputError(f"The network reads {len(self.weight):,} sparse features, but the complex has {found}.")
        X = K.sparse.like(self.weight)
        mapped = X.with_values(self.drop(X.values)) @ self.weight
        return K.with_features({0: torch.cat([mapped, K.features[0]], dim=1) if 0 in K.features else mapped})
