"""From embeddings to predictions."""

from collections.abc import Callable
from itertools import pairwise

import torch
from jaxtyping import Float
from torch import Tensor, nn

from cocycle import ops
from cocycle.errors import choose
from cocycle.nn.layers import MLP
from cocycle.nn.model import Model
from cocycle.topology import Complex, Features
from cocycle.topology.neighbourhoods import mean_over


def _mean(members: ops.Operator, x: Tensor) -> Tensor:
    return members @ x / members.pattern.index("sizes", x.device).clamp(min=1)[:, None]


POOLS: dict[str, Callable[[ops.Operator, Tensor], Tensor]] = {
    "sum": lambda members, x: members @ x,
    "mean": _mean,
    "max": lambda members, x: ops.maximum(members.pattern, x),
}


def pool(K: Complex, x: Float[Tensor, "cells k"], how: str = "sum", rank: int = 0) -> Float[Tensor, "complexes k"]:
    """The sum, mean or max over each complex's cells of a rank; 0 where it has none."""
    return choose("pooling", how, POOLS)(K.membership(rank), x)


class Readout(nn.Module):
    """Predicts for each cell of a rank or, if the rank is None, for each complex.

    A rank that the model does not compute takes the mean over its incident cells of those that it
    does, and of the nodes. Of embeddings that are flows only the size is read, unless the target is
    a flow too (``oriented``): then the readout is odd, and falls back on differences between nodes.
    The predicted cells' own features and flows, if their numbers are given, also reach it directly,
    as do ``extra_channels`` more numbers per item, passed to each call.
    """

    def __init__(
        self,
        model: Model,
        outputs: int,
        rank: int | None = 0,
        *,
        pooling: str = "sum",
        hidden: bool = False,
        oriented: bool = False,
        own_channels: int = 0,
        own_flows: int = 0,
        extra_channels: int = 0,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.rank, self.pooling, self.oriented, self.reads_flows = rank, pooling, oriented, model.oriented
        direct = rank is not None and rank in model.ranks and (model.oriented or not oriented)
        self.sources = [rank or 0] if direct else [0] if oriented else sorted({0, *model.ranks})
        self.own_features = (
            nn.Linear(own_channels, model.width) if own_channels and (own_flows or not oriented) else None
        )
        self.own_flows = nn.Linear(own_flows, model.width, bias=False) if own_flows else None
        widths = [
            model.width * (len(self.sources) + bool(self.own_features or self.own_flows)) + extra_channels,
            *[model.width] * hidden,
            outputs,
        ]
        self.head: nn.Module = MLP(*widths, dropout=dropout)
        if oriented:
            odd = [layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b, bias=False), nn.Tanh())]
            self.head = nn.Sequential(*odd[:-1])

    def forward(self, K: Complex, h: Features, extra: Tensor | None = None) -> Tensor:
        return self.head(self.embed(K, h, extra))

    def embed(self, K: Complex, h: Features, extra: Tensor | None = None) -> Tensor:
        """The vector of each item, which the head turns into its prediction."""
        read = [self._read(K, h[source], source) for source in self.sources]
        if self.own_features or self.own_flows:
            read.append(self._own(K, self.rank or 0))
        if extra is not None:
            read.append(extra)
        return read[0] if len(read) == 1 else torch.cat(read, dim=1)

    def _own(self, K: Complex, rank: int) -> Tensor:
        features = self.own_features(K.features[rank]) if self.own_features else 0
        flows = self.own_flows(K.flows[rank] if self.oriented else K.flows[rank].abs()) if self.own_flows else 0
        return torch.as_tensor(flows * (1 + features)) if self.oriented else torch.as_tensor(features + flows).relu()

    def _read(self, K: Complex, x: Tensor, source: int) -> Tensor:
        if self.oriented and self.rank:
            for rank in range(source + 1, self.rank + 1):
                x = K.boundary(rank).T @ (x if rank == 1 else x.tanh())  # a plain boundary of a boundary is 0
            return x
        x = x.abs() if self.reads_flows and source else x
        if self.rank is None:
            return pool(K, x, self.pooling, source)
        return x if source == self.rank else mean_over(K.structure, self.rank, source) @ x
