"""An entry as a network, with the challenge's encoder and readout where it asks for them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from jaxtyping import Float
from torch import Tensor, nn

from cocycle import ops
from cocycle.challenge.entry import Entry
from cocycle.nn import Answers, Dense, Model, pool
from cocycle.topology import Complex, Features
from cocycle.training.fitting.network import Network

ENCODER_WIDTH = 64
READOUT_WIDTH, READOUT_DROPOUT = 16, 0.2
SELU_FLOOR = -1.7580993408473766


class Encoder(nn.Module):
    """``ReLU(Lin(GraphNorm(x)))``. GraphNorm (Cai et al., 2021) takes a learned share of each graph's mean out."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.share, self.gain = nn.Parameter(torch.ones(channels)), nn.Parameter(torch.ones(channels))
        self.bias, self.linear = nn.Parameter(torch.zeros(channels)), nn.Linear(channels, ENCODER_WIDTH)

    def forward(self, K: Complex, x: Float[Tensor, "nodes channels"]) -> Float[Tensor, "nodes width"]:
        to_nodes, mean = K.membership().T, pool(K, x, "mean")
        centred, rest = x - to_nodes @ mean, (1 - self.share) * mean  # so that only rows per graph are learned
        scale = self.gain * (pool(K, centred.square(), "mean") + rest.square() + 1e-5).rsqrt()
        return self.linear(torch.addcmul(to_nodes @ (scale * rest + self.bias), to_nodes @ scale, centred)).relu_()


def alpha_dropout(x: Tensor, rate: float) -> Tensor:
    """Dropout to SELU's floor, which keeps a mean of 0 and a variance of 1 (Klambauer et al., 2017)."""
    gain = ((1 - rate) * (1 + rate * SELU_FLOOR**2)) ** -0.5
    return gain * (1 - rate) * (ops.dropout(x - SELU_FLOOR, rate) + SELU_FLOOR)


class MLPReadout(nn.Module):
    """A narrow hidden layer on each node; then a linear map of it, or of its sum over each graph."""

    def __init__(self, model: Model, outputs: int, rank: int | None) -> None:
        super().__init__()
        self.rank, self.hidden, self.last = rank, Dense(model.width, READOUT_WIDTH), Dense(READOUT_WIDTH, outputs)

    def forward(self, K: Complex, h: Features) -> Tensor:
        x = self.hidden(h[0]).relu_()
        x = alpha_dropout(x, READOUT_DROPOUT) if self.training else x
        return self.last(pool(K, x) if self.rank is None else x)


@dataclass(frozen=True)
class _Columns:
    channels: Mapping[int, int]
    flow_channels: Mapping[int, int] = field(default_factory=dict)
    labelled: bool = False


class EntryNetwork(Network):
    def __init__(self, entry: Entry, channels: int, outputs: int, rank: int | None) -> None:
        encoded = entry.ends.challenge_encoder
        columns = _Columns({0: ENCODER_WIDTH if encoded else channels})
        direct = rank is not None and not entry.ends.challenge_readout
        super().__init__(entry.architecture, entry.head, columns, outputs, rank, oriented=False, classifies=direct)
        self.encoder = Encoder(channels) if encoded else None
        if entry.ends.challenge_readout:
            self.add_module("readout", MLPReadout(self.model, outputs, rank))

    def forward(self, K: Complex, seeds: Tensor | None = None, answers: Answers | None = None) -> tuple[Tensor, Tensor]:
        if self.encoder is not None:
            K = K.with_features({0: self.encoder(K, K.features[0])})
        return super().forward(K, seeds, answers)
