"""Statistics of a batch, which stay those of the whole batch when it is divided among processes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from jaxtyping import Float
from torch import Tensor, nn

from cocycle.ops.devices import has_float64

_ADD_UP: ContextVar[Callable[[Tensor], Tensor] | None] = ContextVar("add_up", default=None)


@contextmanager
def divided(add_up: Callable[[Tensor], Tensor] | None) -> Iterator[None]:
    """Within it a model sees one part of a batch, and ``add_up`` sums a tensor over all the parts."""
    token = _ADD_UP.set(add_up)
    try:
        yield
    finally:
        _ADD_UP.reset(token)


def power_sums(x: Float[Tensor, "rows k"]) -> Float[Tensor, "3 k"]:
    """``Σ 1``, ``Σ x`` and ``Σ x²`` over the whole batch, in float64 if the device has it.

    Every process must call this, even one with no rows.
    """
    x, add_up = x.double() if has_float64(x.device) else x.float(), _ADD_UP.get()
    sums = torch.stack([x.new_full(x.shape[1:], len(x)), x.sum(0), x.square().sum(0)])
    return sums if add_up is None else add_up(sums)


class BatchNorm(nn.BatchNorm1d):
    """A batch with fewer than two rows has no statistics of its own, and uses the running ones."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor
    momentum: float

    def forward(self, x: Float[Tensor, "rows k"]) -> Float[Tensor, "rows k"]:
        if self.training and _ADD_UP.get() is not None:
            mean, variance = self._of_all_parts(x)
        elif len(x) > 1:
            return super().forward(x)
        else:
            mean, variance = self.running_mean, self.running_var
        return (x - mean) * (variance + self.eps).rsqrt() * self.weight + self.bias

    def _of_all_parts(self, x: Tensor) -> tuple[Tensor, Tensor]:
        count, sums, squares = power_sums(x)
        enough, count = count[0] > 1, count.clamp(min=2)
        mean = (sums / count).where(enough, self.running_mean).to(x.dtype)
        variance = (squares / count - (sums / count).square()).clamp(min=0).where(enough, self.running_var).to(x.dtype)
        with torch.no_grad():
            rate = self.momentum * enough.to(x.dtype)
            self.running_mean.lerp_(mean, rate)
            self.running_var.lerp_((variance * count / (count - 1)).to(x.dtype), rate)
            self.num_batches_tracked += enough
        return mean, variance
