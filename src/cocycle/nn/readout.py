"""From embeddings to predictions."""

from collections.abc import Callable
from itertools import pairwise

import torch
from jaxtyping import Float
from torch import Tensor, nn

from cocycle import ops
from cocycle.errors import choose
from cocycle.nn.inputs import columns_of
from cocycle.nn.layers import MLP
from cocycle.nn.model import Model
from cocycle.nn.statistics import power_sums
from cocycle.topology import Complex, Features
from cocycle.topology.neighbourhoods import mean_over

EXPONENT_SPEED = 10.0  # so that Adam can cross from the sum to the mean within a few epochs
NEARLY_WHOLE, SEEN_DEVIATIONS = 0.2, 2.5
MANY_COLUMNS, COLUMN_DROPOUT = 100, 0.5  # so many of a whole complex would be memorised before its cells are learned
INTERCEPT_SPEED = 20.0  # to keep up with the biases within the model, which count once for each node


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


class SizeExponent(nn.Module):
    """Learns how each output grows with the size of a complex: as a sum over its cells, as their mean, or in between.

    A sum over n cells is multiplied by ``(usual / n) ** exponent``, where ``usual`` is the geometric mean of the sizes
    in training. The exponent starts at 0, the sum, and 1 gives the mean. A small error in it would grow without bound
    on larger complexes, so beyond the sizes of training, one that is near 0 or 1 goes on rounded.
    """

    seen: Tensor
    usual: Tensor
    mean_square: Tensor

    def __init__(self, outputs: int, ranks: list[int]) -> None:
        super().__init__()
        self.ranks, self.weight = ranks, nn.Parameter(torch.zeros(outputs))
        self.register_buffer("seen", torch.zeros((), dtype=torch.int64))
        self.register_buffer("usual", torch.zeros(len(ranks)))
        self.register_buffer("mean_square", torch.zeros(len(ranks)))

    @property
    def exponents(self) -> Float[Tensor, " outputs"]:
        """Those beyond the sizes of training."""
        exact = EXPONENT_SPEED * self.weight
        whole = exact.detach().round().clamp(0, 1)
        return exact if self.training else whole.where((exact - whole).abs() < NEARLY_WHOLE, exact)

    def forward(self, K: Complex) -> Float[Tensor, "complexes ranks outputs"]:
        """The factors of the sums."""
        counts = [K.membership(rank).pattern.index("sizes", self.usual.device) for rank in self.ranks]
        sizes = torch.stack(counts, dim=1).clamp(min=1).to(self.usual.dtype).log()
        if self.training:
            self.weight.data.clamp_(0, 1 / EXPONENT_SPEED)  # projected descent, so that it can come back from an end
            count, total, squares = power_sums(sizes)
            self.seen += count[0].long()
            self.usual += (total - count * self.usual) / self.seen.clamp(min=1)
            self.mean_square += (squares - count * self.mean_square) / self.seen.clamp(min=1)
        reach = SEEN_DEVIATIONS * (self.mean_square - self.usual.square()).clamp(min=0).sqrt()
        within = (shortfall := self.usual - sizes).clamp(-reach, reach)[..., None]
        return (within * EXPONENT_SPEED * self.weight + (shortfall[..., None] - within) * self.exponents).exp()


def _scaled(parts: list[Tensor], factors: Float[Tensor, "complexes ranks outputs"]) -> list[Tensor]:
    """The first parts are the sums over each rank. The rest do not grow with the complex."""
    return [x * factors[:, rank] if rank < factors.shape[1] else x for rank, x in enumerate(parts)]


class Readout(nn.Module):
    """Predicts for each cell of a rank or, if the rank is None, for each complex.

    A rank that the model does not compute takes the mean over its incident cells of those that it
    does, and of the nodes. Of embeddings that are flows only the size is read, unless the target is
    a flow too (``oriented``): then the readout is odd, and falls back on differences between nodes.
    The predicted cells' own features and flows, if their numbers are given, also reach it directly,
    as do ``extra_channels`` more numbers per item, passed to each call. A complex's own features are the
    ``columns`` of `Inputs`. The pooling is "sum", "mean", "max", or "learned" by a `SizeExponent`.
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
        self.head: nn.Sequential = MLP(*widths, dropout=dropout)
        learned = pooling == "learned" and rank is None
        self.growth = SizeExponent(1 if hidden else outputs, self.sources) if learned else None
        if learned:  # large first errors would drive the exponent, and then slow Adam for hundreds of steps
            self.head.get_parameter("0.weight").data /= INTERCEPT_SPEED
            self.head.get_parameter(f"{len(self.head) - 1}.bias").data.zero_()
        if oriented:
            odd = [layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b, bias=False), nn.Tanh())]
            self.head = nn.Sequential(*odd[:-1])

    def forward(self, K: Complex, h: Features, extra: Tensor | None = None) -> Tensor:
        if self.growth is None:
            return self.head(self.embed(K, h, extra))
        bias = self.head.get_parameter(f"{len(self.head) - 1}.bias")
        if len(self.head) > 1:
            return self.head(self.embed(K, h, extra)) + (INTERCEPT_SPEED - 1) * bias
        parts, factors = self._parts(K, h, extra), self.growth(K)
        weights = self.head.get_parameter("0.weight").split([part.shape[1] for part in parts], dim=1)
        terms = [x @ weight.T for x, weight in zip(parts, weights, strict=True)]
        return sum(_scaled(terms, factors), INTERCEPT_SPEED * bias)

    def embed(self, K: Complex, h: Features, extra: Tensor | None = None) -> Tensor:
        """The vector of each item, which the head turns into its prediction."""
        parts = self._parts(K, h, extra)
        if self.growth is not None:  # outputs that grow in different ways share a vector
            parts = _scaled(parts, self.growth(K).mean(2, keepdim=True))
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    def _parts(self, K: Complex, h: Features, extra: Tensor | None) -> list[Tensor]:
        parts = [self._read(K, h[source], source) for source in self.sources]
        if self.own_features or self.own_flows:
            parts.append(self._own(K, self.rank or 0))
        return parts if extra is None else [*parts, extra]

    def _own(self, K: Complex, rank: int) -> Tensor:
        features = 0
        if self.own_features:
            own = columns_of(K) if self.rank is None else K.features[rank]
            many = self.rank is None and own.shape[1] > MANY_COLUMNS
            features = self.own_features(ops.dropout(own, COLUMN_DROPOUT, self.training and many))
        flows = self.own_flows(K.flows[rank] if self.oriented else K.flows[rank].abs()) if self.own_flows else 0
        return torch.as_tensor(flows * (1 + features)) if self.oriented else torch.as_tensor(features + flows).relu()

    def _read(self, K: Complex, x: Tensor, source: int) -> Tensor:
        if self.oriented and self.rank:
            for rank in range(source + 1, self.rank + 1):
                x = K.boundary(rank).T @ (x if rank == 1 else x.tanh())  # a plain boundary of a boundary is 0
            return x
        x = x.abs() if self.reads_flows and source else x
        if self.rank is None:
            return pool(K, x, "sum" if self.growth else self.pooling, source)
        return x if source == self.rank else mean_over(K.structure, self.rank, source) @ x
