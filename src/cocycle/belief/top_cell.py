"""The cell that covers a whole graph. It infers what holds for that graph alone: which classes, and how they link."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import linear

from cocycle import ops
from cocycle.belief.graphs import SUMMARY, TRAITS, Graphs
from cocycle.belief.paced import Paced, PacedLinear

MEMORY = 24  # numbers for each graph and class
PACE = 30.0
SLOPE_STEPS = 1.0, 0.3, 0.3, 0.3  # the prior moves most

Affine = tuple[Tensor, Tensor]


class Opinion(NamedTuple):
    """What the top cell holds, for each graph and class.

    Attributes
    ----------
    slopes
        The class's prior logit, and then its slopes on the other traits.
    homophily
        What to add to the class's log affinity with itself.
    confidence
        How far the class's contacts are believed, from 0 to 1.
    links
        What the contacts add to the log affinities.
    """

    memory: Float[Tensor, "graphs classes memory"]
    slopes: Float[Tensor, "graphs classes traits"]
    homophily: Float[Tensor, "graphs classes 1"]
    confidence: Float[Tensor, "graphs classes 1"]
    links: Float[Tensor, "graphs classes classes"]


class Step(NamedTuple):
    """The top cell's weights in one round."""

    hidden: Affine
    output: Affine
    slope_steps: Tensor
    carry: Tensor
    gain: Tensor
    smoothing: Tensor

    def revise(self, opinion: Opinion, graphs: Graphs, sums: Float[Tensor, "graphs classes traits+2"]) -> Opinion:
        """One small network, shared by the classes, reads the beliefs in each."""
        classes, (counts, others) = sums.shape[1], sums.split([1, TRAITS + 1], dim=2)
        shares = (counts + 0.1) * (classes / graphs.sizes[..., None])
        summaries = graphs.summaries[:, None].expand(-1, classes, -1)
        seen = shares.log(), shares, others / (counts + 1), opinion.slopes, summaries, opinion.memory
        memory = linear(torch.cat(seen, dim=2), *self.hidden).relu()
        change, homophily, confidence = linear(memory, *self.output).split([TRAITS, 1, 1], dim=2)
        slopes = torch.addcmul(opinion.slopes, change, self.slope_steps)
        return Opinion(memory, slopes, homophily, confidence.sigmoid(), opinion.links)

    def relink(self, opinion: Opinion, contacts: Tensor, volumes: Float[Tensor, "graphs classes 1"]) -> Opinion:
        """Compare the contacts between two classes with what their volumes would give by chance."""
        chance = volumes * (volumes / volumes.sum(1, keepdim=True)).mT
        surprise = ((contacts + self.smoothing) / (chance + self.smoothing)).log()
        believed = self.gain * opinion.confidence * opinion.confidence.mT
        return opinion._replace(links=torch.addcmul(self.carry * opinion.links, believed, surprise))


class TopCell(nn.Module):
    """Has a `Step` for each round, and one more for the last beliefs."""

    def __init__(self, classes: int, rounds: int) -> None:
        super().__init__()
        seen = 2 + (TRAITS + 1) + TRAITS + SUMMARY + MEMORY
        self.first_memory = Paced(0.3 * torch.randn(classes, MEMORY), PACE / 4)
        self.hidden = PacedLinear(seen, MEMORY, PACE, start=1.0, copies=rounds + 1)
        self.output = PacedLinear(MEMORY, TRAITS + 2, PACE, start=0.01, copies=rounds + 1)
        self.carry, self.gain = Paced(torch.zeros(rounds + 1), PACE / 2), Paced(torch.ones(rounds + 1), 32 * PACE)
        self.log_smoothing = Paced(torch.full((rounds + 1,), 2.0), PACE)

    def first_opinion(self, graphs: int) -> Opinion:
        memory = self.first_memory().expand(graphs, -1, -1)
        return Opinion(memory, *(memory.new_zeros(*memory.shape[:2], k) for k in (TRAITS, 1, 1, memory.shape[1])))

    def steps(self) -> Iterator[Step]:
        numbers = self.carry(), self.gain(), self.log_smoothing().clamp(-8, 20).exp()
        slope_steps = ops.constant(SLOPE_STEPS, numbers[0].device, numbers[0].dtype)
        for hidden, output, *rest in zip(self.hidden.each(), self.output.each(), *numbers, strict=True):
            yield Step(hidden, output, slope_steps, *rest)
