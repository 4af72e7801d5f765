"""Parameters with a learning-rate multiplier, which works under any training loop that uses Adam.

Adam moves every number by about the learning rate in each step. The few parameters of this model are logits of order 1
and must move faster, so each is stored divided by its multiplier, and multiplied by it when used.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class ScaledParameter(nn.Module):
    def __init__(self, initial: Tensor, lr_multiplier: float) -> None:
        super().__init__()
        self.lr_multiplier, self.stored = lr_multiplier, nn.Parameter(initial / lr_multiplier)

    def forward(self) -> Tensor:
        return self.stored * self.lr_multiplier


class ScaledLinear(nn.Module):
    """An affine map whose initial outputs have a standard deviation of about ``std``.

    The multiplier of its weights falls with the fan-in. With ``copies`` it is that many maps, which `each` lists.
    """

    def __init__(self, inputs: int, outputs: int, lr_multiplier: float, std: float, copies: int | None = None) -> None:
        super().__init__()
        shape = (outputs,) if copies is None else (copies, outputs)
        self.weight = ScaledParameter(torch.randn(*shape, inputs) * std * inputs**-0.5, lr_multiplier * inputs**-0.5)
        self.bias = ScaledParameter(torch.zeros(shape), lr_multiplier / 8)

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight(), self.bias())

    def each(self) -> list[tuple[Tensor, Tensor]]:
        return list(zip(self.weight().unbind(), self.bias().unbind(), strict=True))
