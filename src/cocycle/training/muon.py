"""Muon (Jordan et al., 2024): momentum whose matrices are made orthogonal, so that rare directions learn as fast."""

from collections.abc import Iterable

import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.training.adam import Adam

MOMENTUM, ROUNDS, COEFFICIENTS = 0.95, 5, (3.4445, -4.775, 2.0315)
STEP = 0.06  # the root mean square of a step, over the learning rate; the usual 0.2 left Adam's parameters behind


class Muon(Adam):
    """Muon for the maps between hidden states of a ``width``, and Adam for all other parameters.

    PyTorch's own takes one matrix at a time, in bfloat16, which is slow on a CPU.
    """

    def __init__(
        self, parameters: Iterable[Tensor], weight_decay: float, more_decay: Iterable[tuple[Tensor, float]], width: int
    ) -> None:
        others, more_decay = [], list(more_decay)
        self.matrices: dict[str, list[Tensor]] = {}
        for each in parameters:
            is_hidden = each.ndim == 2 and each.requires_grad and not any(size % width for size in each.shape)
            if is_hidden and not any(each is first for first, _ in more_decay):
                self.matrices.setdefault(f"{len(each)}x{each.shape[1]}", []).append(each)
            else:
                others.append(each)
        super().__init__(others, weight_decay, more_decay)
        self.state |= {shape: alike[0].new_zeros(len(alike), *alike[0].shape) for shape, alike in self.matrices.items()}

    def zero_grad(self) -> None:
        super().zero_grad()
        for alike in self.matrices.values():
            for matrix in alike:
                matrix.grad = None

    @torch.no_grad()
    def step(self, lr: float) -> None:
        super().step(lr)
        for shape, alike in self.matrices.items():
            gradient = torch.stack([torch.zeros_like(each) if each.grad is None else each.grad for each in alike])
            if self.weight_decay:
                gradient.add_(torch.stack(alike), alpha=self.weight_decay)
            momentum = self.state[shape].lerp_(gradient, 1 - MOMENTUM)
            steps = _orthogonalised(gradient.lerp_(momentum, MOMENTUM))
            torch._foreach_add_(alike, steps.unbind(), alpha=-lr * STEP * max(alike[0].shape) ** 0.5)


def _orthogonalised(x: Float[Tensor, "matrices rows columns"]) -> Float[Tensor, "matrices rows columns"]:
    """With singular values near 1, by the iteration of Newton and Schulz."""
    if x.shape[1] > x.shape[2]:
        return _orthogonalised(x.mT).mT
    a, b, c = COEFFICIENTS
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(ROUNDS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
