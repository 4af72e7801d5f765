"""PyTorch's fused Adam, without its `Optimizer` class, which spends a second on importing the compiler."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

_PARTS = ("exp_avg", "exp_avg_sq", "step")
_USUAL: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}


class Adam:
    """Takes the same steps as ``torch.optim.Adam(parameters, weight_decay=weight_decay, fused=True)``.

    ``more_decay`` pairs some of the parameters with what is added to their decay.

    Attributes
    ----------
    state
        The moments and the count of steps of each parameter that has had a gradient, by its position.
    """

    def __init__(
        self, parameters: Iterable[Tensor], weight_decay: float = 0.0, more_decay: Iterable[tuple[Tensor, float]] = ()
    ) -> None:
        self.parameters, self.weight_decay, self.more_decay = list(parameters), weight_decay, list(more_decay)
        self.state: dict[int, dict[str, Tensor]] = {}

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for parameter, decay in self.more_decay:
            if parameter.grad is not None:
                parameter.grad.add_(parameter, alpha=decay)
        gradients = {number: p.grad for number, p in enumerate(self.parameters) if p.grad is not None}
        for number in sorted(gradients.keys() - self.state.keys()):
            self.state[number] = _at_rest(self.parameters[number])
        means, squares, steps = ([self.state[number][part] for number in gradients] for part in _PARTS)
        moved = [self.parameters[number] for number in gradients]
        adam(moved, [*gradients.values()], means, squares, [], steps, lr=rate, weight_decay=self.weight_decay, **_USUAL)

    def load(self, state: Mapping[int, Mapping[str, Tensor]]) -> None:
        """Go on from a copy of an earlier `state`, which may lie on another device."""
        self.state = {
            number: {part: values.copy_(saved[part]) for part, values in _at_rest(self.parameters[number]).items()}
            for number, saved in state.items()
        }


def _at_rest(parameter: Tensor) -> dict[str, Tensor]:
    steps = parameter.new_zeros((), dtype=torch.float32)
    return dict(zip(_PARTS, (torch.zeros_like(parameter), torch.zeros_like(parameter), steps), strict=True))
