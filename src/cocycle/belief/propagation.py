"""The rounds of belief propagation."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from cocycle import ops
from cocycle.belief.lr_multiplier import ScaledLinear, ScaledParameter
from cocycle.belief.statistics import COVARIATES, DEGREE_FEATURES, GraphStatistics
from cocycle.belief.top_cell import TopCell
from cocycle.errors import TooLarge, require
from cocycle.nn import Dropout
from cocycle.ops.propagation import beliefs, contacts, messages
from cocycle.topology import Complex

MAX_NUMBERS = 2**30
LOG_AFFINITY_BOUND = 8.0  # keeps every message, and its inverse, well within float32
GATE_WIDTH = 8


class BeliefTrace(NamedTuple):
    """The intermediate values of belief propagation.

    Attributes
    ----------
    log_beliefs
        The log-probability of each class at each node: after each round, and after the top cell's last update.
    hidden, heard
        The hidden layer of each node's unary potential, and the sum of the logs of the last messages that it received.
    priors, affinities
        Each graph's prior logits and Ψ, at the end.
    """

    log_beliefs: list[Float[Tensor, "nodes classes"]]
    hidden: Float[Tensor, "nodes width"]
    heard: Float[Tensor, "nodes classes"]
    priors: Float[Tensor, "graphs classes"]
    affinities: Float[Tensor, "graphs classes classes"]


Trace = BeliefTrace
"""Another name for `BeliefTrace`."""


class Propagation(nn.Module):
    """``q_i ∝ exp(u_i + B s_i) Π_j m_{j→i}``, with ``m_{j→i} = 1 − t + t Ψᵀ c`` and ``c ∝ q_j / m_{i→j}``.

    u is a node's unary potential, s its covariates, and t a gate on each arc, learned from the degrees at its ends. The
    `TopCell` sets B and adapts the affinities Ψ to each graph. Without it, both are the same for all graphs.
    """

    def __init__(
        self,
        in_channels: int,
        classes: int,
        rounds: int = 6,
        width: int = 32,
        *,
        top_cell: bool = True,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        require(classes >= 2, "classes", classes, "at least 2")
        require(rounds >= 1, "depth", rounds, "at least 1")
        _require_room(rounds * classes**2, classes)
        self.in_channels, self.classes, self.rounds, self.width = in_channels, classes, rounds, width
        self.drop_input, self.drop = Dropout(input_dropout), Dropout(dropout)
        self.direct = ScaledLinear(in_channels, classes, lr_multiplier=40, std=0.1)
        self.hidden = ScaledLinear(in_channels + DEGREE_FEATURES, width, lr_multiplier=8, std=1.0)
        self.indirect = ScaledLinear(width, classes, lr_multiplier=8, std=0.01)
        self.ends = ScaledLinear(DEGREE_FEATURES, 2 * GATE_WIDTH, lr_multiplier=15, std=1.0)
        self.trust = ScaledLinear(GATE_WIDTH, 1, lr_multiplier=15, std=0.01)  # the logit of each arc's gate
        self.affinity = ScaledParameter(torch.zeros(classes, classes), lr_multiplier=3)
        self.homophily = ScaledParameter(torch.tensor(0.1), lr_multiplier=30)
        self.sharpness = ScaledParameter(torch.ones(rounds, 1, 1), lr_multiplier=7.5)
        self.top_cell = TopCell(classes, rounds) if top_cell else None

    def input_weights(self) -> list[Tensor]:
        return [*self.direct.weight.parameters(), *self.hidden.weight.parameters()]

    def forward(
        self, K: Complex, x: Float[Tensor, "nodes in_channels"], evidence: Float[Tensor, "nodes classes"] | None = None
    ) -> BeliefTrace:
        """``evidence``, such as known labels, is added to the nodes' unary logits."""
        rows = K.arcs.entries + 4 * K.count(0) + 12 * len(K) * self.classes
        _require_room((self.rounds if torch.is_grad_enabled() else 2) * rows * self.classes, self.classes)
        graphs, x = GraphStatistics.of(K, x), self.drop_input(x)
        hidden = self.drop(self.hidden(torch.cat([x, graphs.degree_features], dim=1)).relu_())
        unary = self.direct(x) + self.indirect(hidden)
        if evidence is not None:
            unary = unary + evidence
        log_beliefs, *rest = self._rounds(graphs, unary, self._gates(K, graphs))
        return BeliefTrace(log_beliefs, hidden, *rest)

    def _gates(self, K: Complex, graphs: GraphStatistics) -> Float[Tensor, " arcs"]:
        both_ends = ops.pair_sum(K.arcs, *self.ends(graphs.degree_features).chunk(2, dim=1))
        return graphs.edge_weights * (2 + self.trust(both_ends.relu_())[:, 0]).sigmoid()

    def _rounds(
        self, graphs: GraphStatistics, unary: Tensor, gates: Tensor
    ) -> tuple[list[Tensor], Tensor, Tensor, Tensor]:
        count, classes, chunks = len(graphs.sizes), self.classes, graphs.chunks
        identity, learned = torch.eye(classes, dtype=unary.dtype, device=unary.device), self.affinity()
        shared = self.sharpness() * (learned + learned.T + self.homophily() * identity)
        m, incoming = unary.new_ones(len(gates), classes), torch.zeros_like(unary)
        coefficients = unary.new_zeros(count, classes, COVARIATES)
        log_beliefs, shares = [], unary.new_full((count, 1, classes), 1 / classes)
        if self.top_cell is not None:
            state, cells = self.top_cell.initial_state(count), self.top_cell.each_round()
        _, q, sums = beliefs(chunks, unary, incoming, coefficients, graphs.covariates)
        for log_affinity in shared:
            if self.top_cell is not None:
                cell, edge_counts = next(cells), contacts(chunks, q, graphs.edge_weights)
                volumes = edge_counts.sum(2, keepdim=True) + 1e-3
                state = cell.update_affinities(cell.update_priors(state, graphs, sums), edge_counts, volumes)
                log_affinity = torch.addcmul(log_affinity + state.links, identity, state.homophily)
                coefficients, shares = state.coefficients, (volumes / volumes.sum(1, keepdim=True)).mT
            affinity = log_affinity.clamp(-LOG_AFFINITY_BOUND, LOG_AFFINITY_BOUND).exp()
            affinity = affinity / (shares @ affinity)  # so that an uninformed neighbour sends a message of 1
            m, incoming = messages(chunks, q, m, affinity, gates)
            log_q, q, sums = beliefs(chunks, unary, incoming, coefficients, graphs.covariates)
            log_beliefs.append(log_q)
        if self.top_cell is not None:
            coefficients = next(cells).update_priors(state, graphs, sums).coefficients
            log_beliefs.append(beliefs(chunks, unary, incoming, coefficients, graphs.covariates)[0])
        return log_beliefs, incoming, coefficients[..., 0], affinity


def _require_room(numbers: int, classes: int) -> None:
    if numbers > MAX_NUMBERS:
        raise TooLarge(
            f"Beliefs in {classes:,} classes would take {numbers:,} numbers here, and the limit is {MAX_NUMBERS:,}. "
            "Use fewer rounds (depth), classes or graphs at a time, or a model that can be sampled, such as nsp."
        )
