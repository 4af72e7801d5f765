"""How the force ``Φ = ELU(drive)`` moves the state.

A state is a tuple: X, of shape nodes × d × f, then whatever the dynamics remembers. It starts as ``(X,)``.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from cocycle import ops
from cocycle.errors import require

State = tuple[Tensor, ...]


@dataclass(frozen=True)
class Heat:
    """``X ← (1 + tanh ε) X − step Φ``: Euler's method for ``X' = −Φ``, with a learned gain per stalk row."""

    step: float = 1.0

    def __post_init__(self) -> None:
        require(self.step > 0, "step", self.step, "above 0")

    def stepper(self, d: int) -> nn.Module:
        return _Euler(self.step, d)


@dataclass(frozen=True)
class Wave:
    """``X⁺ = 2X − X⁻ − step² Φ``: leapfrog for ``X'' = −Φ``, from ``X⁻ = X``.

    With a normalised Laplacian and identity weights, it is stable for steps below √2.
    """

    step: float = 0.5

    def __post_init__(self) -> None:
        require(self.step > 0, "step", self.step, "above 0")

    def stepper(self, d: int) -> nn.Module:
        return _Leapfrog(self.step)


Dynamics = Heat | Wave


class _Euler(nn.Module):
    def __init__(self, step: float, d: int) -> None:
        super().__init__()
        self.step, self.epsilon = step, nn.Parameter(torch.zeros(d))

    def forward(self, drive: Tensor, x: Tensor) -> State:
        return (ops.elu_step(drive, self.step, x, gain=1 + self.epsilon.tanh()),)


class _Leapfrog(nn.Module):
    def __init__(self, step: float) -> None:
        super().__init__()
        self.step = step

    def forward(self, drive: Tensor, x: Tensor, before: Tensor | None = None) -> State:
        return ops.elu_step(drive, self.step**2, x, before=before), x
