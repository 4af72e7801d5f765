"""How the force ``Φ = ELU(drive)`` moves the state.

A state is a tuple: X, of shape nodes × d × f, then whatever the dynamics remembers. It starts as ``(X,)``.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from cocycle import ops
from cocycle.errors import require
from cocycle.sheaf.sheaf import Normalization

State = tuple[Tensor, ...]


class Stepper(nn.Module):
    """One layer of a dynamics: ``stepper(drive, *state)`` is the next state."""

    def drive(self, laplacian: ops.Operator, z: Tensor) -> Tensor:
        """From the Laplacian Δ and the mixed state Z. By default it is ``Δ Z``."""
        return laplacian @ z


@dataclass(frozen=True)
class Heat:
    """``X ← (1 + tanh ε) X − step Φ``: Euler's method for ``X' = −Φ``, with a learned gain per stalk row."""

    step: float = 1.0

    def __post_init__(self) -> None:
        require(self.step > 0, "step", self.step, "above 0")

    def stepper(self, d: int) -> Stepper:
        return _Euler(self.step, d)


@dataclass(frozen=True)
class Wave:
    """``X⁺ = 2X − X⁻ − step² Φ``: leapfrog for ``X'' = −Φ``, from ``X⁻ = X``.

    With a normalised Laplacian and identity weights, it is stable for steps below √2.
    """

    step: float = 0.5

    def __post_init__(self) -> None:
        require(self.step > 0, "step", self.step, "above 0")

    def stepper(self, d: int) -> Stepper:
        return _Leapfrog(self.step)


@dataclass(frozen=True)
class PolynomialHeat(Heat):
    """`Heat`, with ``Σ_k softmax(η)_k T_k(Δ − I) + α (I − Δ / 2)`` in place of Δ (Borgi et al., 2025).

    T are the Chebyshev polynomials up to the ``order``. Each layer learns η and α, from 0.
    """

    order: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.order >= 1, "order", self.order, "at least 1")

    def require_bounded(self, normalize: Normalization) -> None:
        expected = "augmented or plain, since the Chebyshev polynomials need a spectrum in [0, 2]"
        require(normalize != Normalization.NONE, "normalize", str(normalize), expected)

    def stepper(self, d: int) -> Stepper:
        return _Chebyshev(self.step, d, self.order)


Dynamics = Heat | Wave


class _Euler(Stepper):
    def __init__(self, step: float, d: int) -> None:
        super().__init__()
        self.step, self.epsilon = step, nn.Parameter(torch.zeros(d))

    def forward(self, drive: Tensor, x: Tensor) -> State:
        return (ops.elu_step(drive, self.step, x, gain=1 + self.epsilon.tanh()),)


class _Chebyshev(_Euler):
    def __init__(self, step: float, d: int, order: int) -> None:
        super().__init__(step, d)
        self.eta, self.alpha = nn.Parameter(torch.zeros(order + 1)), nn.Parameter(torch.zeros(()))

    def drive(self, laplacian: ops.Operator, z: Tensor) -> Tensor:
        first, second, *others = self.eta.softmax(0)
        before, term = z, laplacian @ z - z
        total = (first + self.alpha / 2) * z + (second - self.alpha / 2) * term  # I − Δ / 2 is (T₀ − T₁) / 2
        for weight in others:
            before, term = term, 2 * (laplacian @ term - term) - before
            total = total.addcmul(weight, term)
        return total


class _Leapfrog(Stepper):
    def __init__(self, step: float) -> None:
        super().__init__()
        self.step = step

    def forward(self, drive: Tensor, x: Tensor, before: Tensor | None = None) -> State:
        return ops.elu_step(drive, self.step**2, x, before=before), x
