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

    ``more_decay`` pairs some of the parameters with what is added to their weight decay.

    Attributes
    ----------
    state
        The moments and the count of steps of each parameter that has had a gradient, as in ``state["0.exp_avg"]``.
    """

    def __init__(
        self, parameters: Iterable[Tensor], weight_decay: float = 0.0, more_decay: Iterable[tuple[Tensor, float]] = ()
    ) -> None:
        self.parameters, self.weight_decay, self.more_decay = list(parameters), weight_decay, list(more_decay)
        self._keys = [[f"{number}.{part}" for number in range(len(self.parameters))] for part in _PARTS]
        self.state: dict[str, Tensor] = {}

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self, lr: float) -> None:
        for parameter, decay in self.more_decay:
            if parameter.grad is not None:
                parameter.grad.add_(parameter, alpha=decay)
        gradients = {number: p.grad for number, p in enumerate(self.parameters) if p.grad is not None}
        for number in gradients:
            if self._keys[0][number] not in self.state:
                self._start(number)
        means, squares, steps = ([self.state[keys[number]] for number in gradients] for keys in self._keys)
        moved = [self.parameters[number] for number in gradients]
        adam(moved, [*gradients.values()], means, squares, [], steps, lr=lr, weight_decay=self.weight_decay, **_USUAL)

    def load(self, state: Mapping[str, Tensor]) -> None:
        """Go on from a copy of an earlier `state`, which may lie on another device."""
        for key, saved in state.items():
            if key not in self.state:
                self._start(int(key.partition(".")[0]))
            self.state[key].copy_(saved)

    def _start(self, number: int) -> None:
        parameter = self.parameters[number]
        zeros = torch.zeros_like(parameter), torch.zeros_like(parameter), parameter.new_zeros((), dtype=torch.float32)
        self.state |= {keys[number]: value for keys, value in zip(self._keys, zeros, strict=True)}
