"""An entry as a network, with the challenge's encoder and readout where it asks for them."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from cocycle import ops
from cocycle.challenge.entry import Entry
from cocycle.nn import Answers, Dense, Model, pool
from cocycle.topology import Complex, Features
from cocycle.training.network import Network, Shapes

ENCODER_WIDTH = 64
READOUT_WIDTH, READOUT_DROPOUT = 16, 0.2
SELU_FLOOR = -1.7580993408473766


class InputEncoder(nn.Module):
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


def alpha_dropout(x: Tensor, p: float) -> Tensor:
    """Dropout to SELU's floor, which keeps a mean of 0 and a variance of 1 (Klambauer et al., 2017)."""
    gain = ((1 - p) * (1 + p * SELU_FLOOR**2)) ** -0.5
    return gain * (1 - p) * (ops.dropout(x - SELU_FLOOR, p) + SELU_FLOOR)


class MLPReadout(nn.Module):
    """A narrow hidden layer on each node; then a linear map of it, or of its sum over each graph."""

    def __init__(self, model: Model, outputs: int, rank: int | None) -> None:
        super().__init__()
        self.rank, self.hidden, self.last = rank, Dense(model.width, READOUT_WIDTH), Dense(READOUT_WIDTH, outputs)

    def forward(self, K: Complex, h: Features) -> Tensor:
        x = self.hidden(h[0]).relu_()
        x = alpha_dropout(x, READOUT_DROPOUT) if self.training else x
        return self.last(pool(K, x) if self.rank is None else x)


class EntryNetwork(Network):
    def __init__(self, entry: Entry, channels: int, outputs: int, rank: int | None) -> None:
        encoded = entry.layers.challenge_encoder
        classes = None if rank is None or entry.layers.challenge_readout else outputs
        shapes = Shapes({0: ENCODER_WIDTH if encoded else channels}, outputs, rank, classes)
        super().__init__(entry.architecture, entry.head, shapes)
        self.encoder = InputEncoder(channels) if encoded else None
        if entry.layers.challenge_readout:
            self.add_module("readout", MLPReadout(self.model, outputs, rank))

    def forward(
        self, K: Complex, target_nodes: Tensor | None = None, answers: Answers | None = None
    ) -> tuple[Tensor, Tensor]:
        if self.encoder is not None:
            K = K.with_features({0: self.encoder(K, K.features[0])})
        return super().forward(K, target_nodes, answers)
