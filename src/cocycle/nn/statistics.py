"""Batch statistics that are synchronised across processes in data-parallel training."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from jaxtyping import Float
from torch import Tensor, nn

from cocycle.ops.devices import has_float64

_ALL_REDUCE: ContextVar[Callable[[Tensor], Tensor] | None] = ContextVar("all_reduce", default=None)


@contextmanager
def divided(all_reduce: Callable[[Tensor], Tensor] | None) -> Iterator[None]:
    """Within it, a model sees one shard of a batch, and ``all_reduce`` sums a tensor over all processes."""
    token = _ALL_REDUCE.set(all_reduce)
    try:
        yield
    finally:
        _ALL_REDUCE.reset(token)


def power_sums(x: Float[Tensor, "rows k"]) -> Float[Tensor, "3 k"]:
    """``Σ 1``, ``Σ x`` and ``Σ x²`` over the whole batch, in float64 if the device has it.

    Every process must call this, even one with no rows.
    """
    x, all_reduce = x.double() if has_float64(x.device) else x.float(), _ALL_REDUCE.get()
    sums = torch.stack([x.new_full(x.shape[1:], len(x)), x.sum(0), x.square().sum(0)])
    return sums if all_reduce is None else all_reduce(sums)


class BatchNorm(nn.BatchNorm1d):
    """A batch with fewer than two rows has no statistics of its own, and uses the running ones."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor
    momentum: float

    def forward(self, x: Float[Tensor, "rows k"]) -> Float[Tensor, "rows k"]:
        if self.training and _ALL_REDUCE.get() is not None:
            mean, variance = self._synchronised(x)
        elif len(x) > 1:
            return super().forward(x)
        else:
            mean, variance = self.running_mean, self.running_var
        return (x - mean) * (variance + self.eps).rsqrt() * self.weight + self.bias

    def _synchronised(self, x: Tensor) -> tuple[Tensor, Tensor]:
        count, sums, squares = power_sums(x)
        enough, count = count[0] > 1, count.clamp(min=2)
        mean = (sums / count).where(enough, self.running_mean).to(x.dtype)
        variance = (squares / count - (sums / count).square()).clamp(min=0).where(enough, self.running_var).to(x.dtype)
        with torch.no_grad():
            momentum = self.momentum * enough.to(x.dtype)
            self.running_mean.lerp_(mean, momentum)
            self.running_var.lerp_((variance * count / (count - 1)).to(x.dtype), momentum)
            self.num_batches_tracked += enough
        return mean, variance
