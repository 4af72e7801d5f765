"""One process's copy of a network, whose gradients are averaged with those of the other copies."""

import logging
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn

from cocycle.nn.statistics import divided
from cocycle.training.batches import Batch, Batches, Shard
from cocycle.training.distributed import group_on, team
from cocycle.training.randomness import seeded


class Replica:
    """In a team of one it only calls ``loss``.

    Parameters
    ----------
    loss
        Runs the network on this process's part of a batch, and weighs the loss by the batch's `Portion`.
    hops, own_samples
        As in `Shard`.
    """

    def __init__(
        self, network: nn.Module, loss: Callable[[Batch], Tensor], device: torch.device, hops: int, own_samples: bool
    ) -> None:
        self.network, self.device, self.team = network, device, team()
        self.shard, self._loss = Shard(self.team.rank, self.team.size, hops, own_samples), loss
        if self.team.size > 1:
            self._loss = nn.parallel.DistributedDataParallel(
                _Loss(network, loss, device), process_group=group_on(device), find_unused_parameters=True
            )

    def batches(self, loader: Batches, size: int) -> Iterator[Batch]:
        """This process's part of an epoch."""
        if self.team.size > 1 and self.team.leads and (advice := loader.why_no_faster(self.shard)):
            _warn_once(advice)
        return loader.shuffled(size, self.shard)

    def start_epoch(self, number: int) -> None:
        self.network.train()
        if self.team.size > 1:
            self._seeds = np.random.default_rng([torch.initial_seed(), number, self.team.rank])

    def end_epoch(self, losses: Tensor) -> Tensor:
        """Make the copies agree on their running statistics, and return the mean of their losses."""
        if self.team.size == 1:
            return losses
        for buffer in self.network.buffers():
            dist.broadcast(buffer, 0, group_on(self.device))
        return _AddUp.apply(group_on(self.device), losses) / self.team.size

    def loss(self, batch: Batch) -> Tensor:
        """In a team, dropout has a generator of its own, so that the usual one deals every process the same batches."""
        if self.team.size == 1:
            return self._loss(batch)
        add_up = partial(_AddUp.apply, group_on(self.device)) if batch.portion.divided else None
        with seeded(int(self._seeds.integers(2**62)), self.device), divided(add_up):
            return self._loss(batch)


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("cocycle").warning(message)


class _Loss(nn.Module):
    """The loss as a module's output, from which PyTorch finds the parameters that a step left unused."""

    def __init__(self, network: nn.Module, loss: Callable[[Batch], Tensor], device: torch.device) -> None:
        super().__init__()
        self.network, self.loss = network, loss
        # PyTorch prints a warning if it finds none. On a GPU, finding one would make every step wait for the host.
        self.unused = nn.Parameter(torch.zeros(1, device=device), requires_grad=device.type == "cpu")

    def forward(self, batch: Batch) -> Tensor:
        return self.loss(batch)


class _AddUp(torch.autograd.Function):
    """A sum over the processes is its own transpose."""

    @staticmethod
    def forward(ctx: Any, group: Any, x: Tensor) -> Tensor:
        ctx.group, total = group, x.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total, group=group)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, _AddUp.apply(ctx.group, gradient)
