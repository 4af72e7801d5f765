"""Layers that act on each row alone."""

from itertools import pairwise

from torch import Tensor, nn

from cocycle import ops
from cocycle.errors import require_rate


class Dropout(nn.Module):
    """`torch.nn.Dropout`, on the primitive. ``rate`` is the dropout probability."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        require_rate("dropout", rate)
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        return ops.dropout(x, self.rate, self.training)

    def extra_repr(self) -> str:
        return str(self.rate)


class Dense(nn.Linear):
    """`torch.nn.Linear`, on the primitive."""

    def forward(self, input: Tensor) -> Tensor:
        return ops.linear(input, self.weight, self.bias)


class MLP(nn.Sequential):
    """Affine maps through the given widths, with ReLU and dropout between them."""

    def __init__(self, *widths: int, dropout: float = 0.0) -> None:
        layers: list[nn.Module] = []
        for before, after in pairwise(widths):
            layers += [Dense(before, after), nn.ReLU(inplace=True), Dropout(dropout)]
        super().__init__(*layers[:-2])
