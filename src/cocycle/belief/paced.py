"""Parameters that learn faster than the optimiser's rate.

Adam moves every number by about its rate in each step, whatever the number means. The few numbers of this model are
logits of order 1, so each is stored divided by a pace, and multiplied by it when used.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Paced(nn.Module):
    def __init__(self, start: Tensor, pace: float) -> None:
        super().__init__()
        self.pace, self.stored = pace, nn.Parameter(start / pace)

    def forward(self) -> Tensor:
        return self.stored * self.pace


class PacedLinear(nn.Module):
    """An affine map whose outputs start with a spread of about ``start``. Each weight's pace falls with the fan-in.

    With ``copies`` it is that many maps, for `each`.
    """

    def __init__(self, inputs: int, outputs: int, pace: float, start: float, copies: int | None = None) -> None:
        super().__init__()
        shape = (outputs,) if copies is None else (copies, outputs)
        self.weight = Paced(torch.randn(*shape, inputs) * start * inputs**-0.5, pace * inputs**-0.5)
        self.bias = Paced(torch.zeros(shape), pace / 8)

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight(), self.bias())

    def each(self) -> list[tuple[Tensor, Tensor]]:
        return list(zip(self.weight().unbind(), self.bias().unbind(), strict=True))
