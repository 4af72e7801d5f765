"""The top cell: a virtual node that estimates its graph's class priors, and the affinities between its classes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import linear

from cocycle import ops
from cocycle.belief.lr_multiplier import ScaledLinear, ScaledParameter
from cocycle.belief.statistics import COVARIATES, GRAPH_FEATURES, GraphStatistics

MEMORY = 24  # the width of the recurrent state of each graph and class
LR_MULTIPLIER = 30.0
STEP_SIZES = 1.0, 0.3, 0.3, 0.3  # the prior moves most

Affine = tuple[Tensor, Tensor]


class TopCellState(NamedTuple):
    """The top cell's estimates for each graph and class.

    Attributes
    ----------
    coefficients
        The class's prior logit, and then its coefficients on the other covariates.
    homophily
        What to add to the class's log affinity with itself.
    confidence
        The weight, from 0 to 1, of the class's expected edge counts.
    links
        What those edge counts add to the log affinities.
    """

    memory: Float[Tensor, "graphs classes memory"]
    coefficients: Float[Tensor, "graphs classes covariates"]
    homophily: Float[Tensor, "graphs classes 1"]
    confidence: Float[Tensor, "graphs classes 1"]
    links: Float[Tensor, "graphs classes classes"]


class TopCellRound(NamedTuple):
    """The top cell's weights in one round."""

    hidden: Affine
    output: Affine
    step_sizes: Tensor
    carry: Tensor
    gain: Tensor
    smoothing: Tensor

    def update_priors(
        self, state: TopCellState, graphs: GraphStatistics, sums: Float[Tensor, "graphs classes covariates+2"]
    ) -> TopCellState:
        """Update the priors, by one small recurrent network that is shared by the classes."""
        classes, (counts, others) = sums.shape[1], sums.split([1, COVARIATES + 1], dim=2)
        shares = (counts + 0.1) * (classes / graphs.sizes[..., None])
        graph_features = graphs.graph_features[:, None].expand(-1, classes, -1)
        inputs = shares.log(), shares, others / (counts + 1), state.coefficients, graph_features, state.memory
        memory = linear(torch.cat(inputs, dim=2), *self.hidden).relu()
        change, homophily, confidence = linear(memory, *self.output).split([COVARIATES, 1, 1], dim=2)
        coefficients = torch.addcmul(state.coefficients, change, self.step_sizes)
        return TopCellState(memory, coefficients, homophily, confidence.sigmoid(), state.links)

    def update_affinities(
        self, state: TopCellState, contacts: Tensor, volumes: Float[Tensor, "graphs classes 1"]
    ) -> TopCellState:
        """Update the affinities, from the expected edges between two classes over those of a configuration model."""
        chance = volumes * (volumes / volumes.sum(1, keepdim=True)).mT
        log_ratio = ((contacts + self.smoothing) / (chance + self.smoothing)).log()
        weight = self.gain * state.confidence * state.confidence.mT
        return state._replace(links=torch.addcmul(self.carry * state.links, weight, log_ratio))


class TopCell(nn.Module):
    """It has separate weights for each round, and one more set for the final beliefs."""

    def __init__(self, classes: int, rounds: int) -> None:
        super().__init__()
        inputs = 2 + (COVARIATES + 1) + COVARIATES + GRAPH_FEATURES + MEMORY
        self.first_memory = ScaledParameter(0.3 * torch.randn(classes, MEMORY), LR_MULTIPLIER / 4)
        self.hidden = ScaledLinear(inputs, MEMORY, LR_MULTIPLIER, std=1.0, copies=rounds + 1)
        self.output = ScaledLinear(MEMORY, COVARIATES + 2, LR_MULTIPLIER, std=0.01, copies=rounds + 1)
        self.carry = ScaledParameter(torch.zeros(rounds + 1), LR_MULTIPLIER / 2)
        self.gain = ScaledParameter(torch.ones(rounds + 1), 32 * LR_MULTIPLIER)
        self.log_smoothing = ScaledParameter(torch.full((rounds + 1,), 2.0), LR_MULTIPLIER)

    def initial_state(self, graphs: int) -> TopCellState:
        memory = self.first_memory().expand(graphs, -1, -1)
        classes = memory.shape[1]
        return TopCellState(memory, *(memory.new_zeros(graphs, classes, k) for k in (COVARIATES, 1, 1, classes)))

    def each_round(self) -> Iterator[TopCellRound]:
        numbers = self.carry(), self.gain(), self.log_smoothing().clamp(-8, 20).exp()
        step_sizes = ops.constant(STEP_SIZES, numbers[0].device, numbers[0].dtype)
        for hidden, output, *rest in zip(self.hidden.each(), self.output.each(), *numbers, strict=True):
            yield TopCellRound(hidden, output, step_sizes, *rest)
