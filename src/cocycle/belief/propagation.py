"""The rounds of belief propagation."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from cocycle import ops
from cocycle.belief.graphs import PROFILE, TRAITS, Graphs
from cocycle.belief.paced import Paced, PacedLinear
from cocycle.belief.top_cell import TopCell
from cocycle.errors import TooLarge, require
from cocycle.nn import Dropout
from cocycle.ops.propagation import beliefs, contacts, messages
from cocycle.topology import Complex

MAX_NUMBERS = 2**30
LOG_AFFINITY_BOUND = 8.0  # keeps every message, and its inverse, well within float32
TRUST_WIDTH = 8


class Trace(NamedTuple):
    """What the rounds made.

    Attributes
    ----------
    log_beliefs
        The log-probability of each class at each node: after each round, and last after the top cell's final word.
    hidden, heard
        The hidden layer of each node's own evidence, and the sum of the logs of its last messages.
    priors, affinities
        Each graph's prior logits and Ψ, at the end.
    """

    log_beliefs: list[Float[Tensor, "nodes classes"]]
    hidden: Float[Tensor, "nodes width"]
    heard: Float[Tensor, "nodes classes"]
    priors: Float[Tensor, "graphs classes"]
    affinities: Float[Tensor, "graphs classes classes"]


class Propagation(nn.Module):
    """``q_i ∝ exp(u_i + slopes · traits_i) Π_j m_{j→i}``, with ``m_{j→i} = 1 − t + t Ψᵀ c`` and ``c ∝ q_j / m_{i→j}``.

    u is a node's own evidence, and t the trust in an arc, learned from the degrees at its ends. The `TopCell`
    sets the slopes and adapts the affinities Ψ to each graph. Without it, both are the same for all graphs.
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
        self.direct = PacedLinear(in_channels, classes, pace=40, start=0.1)
        self.hidden = PacedLinear(in_channels + PROFILE, width, pace=8, start=1.0)
        self.indirect = PacedLinear(width, classes, pace=8, start=0.01)
        self.ends = PacedLinear(PROFILE, 2 * TRUST_WIDTH, pace=15, start=1.0)
        self.trust = PacedLinear(TRUST_WIDTH, 1, pace=15, start=0.01)
        self.affinity = Paced(torch.zeros(classes, classes), pace=3)
        self.homophily, self.sharpness = Paced(torch.tensor(0.1), pace=30), Paced(torch.ones(rounds, 1, 1), pace=7.5)
        self.top_cell = TopCell(classes, rounds) if top_cell else None

    def input_weights(self) -> list[Tensor]:
        return [*self.direct.weight.parameters(), *self.hidden.weight.parameters()]

    def forward(
        self, K: Complex, x: Float[Tensor, "nodes in_channels"], evidence: Float[Tensor, "nodes classes"] | None = None
    ) -> Trace:
        """``evidence`` is added to the nodes' own logits."""
        rows = K.arcs.entries + 4 * K.count(0) + 12 * len(K) * self.classes
        _require_room((self.rounds if torch.is_grad_enabled() else 2) * rows * self.classes, self.classes)
        graphs, x = Graphs.of(K, x), self.drop_input(x)
        hidden = self.drop(self.hidden(torch.cat([x, graphs.profiles], dim=1)).relu_())
        own = self.direct(x) + self.indirect(hidden)
        log_beliefs, *rest = self._rounds(graphs, own if evidence is None else own + evidence, self._trust(K, graphs))
        return Trace(log_beliefs, hidden, *rest)

    def _trust(self, K: Complex, graphs: Graphs) -> Float[Tensor, " arcs"]:
        both_ends = ops.pair_sum(K.arcs, *self.ends(graphs.profiles).chunk(2, dim=1))
        return graphs.strengths * (2 + self.trust(both_ends.relu_())[:, 0]).sigmoid()

    def _rounds(self, graphs: Graphs, own: Tensor, trust: Tensor) -> tuple[list[Tensor], Tensor, Tensor, Tensor]:
        count, classes, stretches = len(graphs.sizes), self.classes, graphs.stretches
        identity, learned = torch.eye(classes, dtype=own.dtype, device=own.device), self.affinity()
        shared = self.sharpness() * (learned + learned.T + self.homophily() * identity)
        told, heard, slopes = (
            own.new_ones(len(trust), classes),
            torch.zeros_like(own),
            own.new_zeros(count, classes, TRAITS),
        )
        log_beliefs, shares = [], own.new_full((count, 1, classes), 1 / classes)
        if self.top_cell is not None:
            opinion, steps = self.top_cell.first_opinion(count), self.top_cell.steps()
        _, q, sums = beliefs(stretches, own, heard, slopes, graphs.traits)
        for log_affinity in shared:
            if self.top_cell is not None:
                step, met = next(steps), contacts(stretches, q, graphs.strengths)
                volumes = met.sum(2, keepdim=True) + 1e-3
                opinion = step.relink(step.revise(opinion, graphs, sums), met, volumes)
                log_affinity = torch.addcmul(log_affinity + opinion.links, identity, opinion.homophily)
                slopes, shares = opinion.slopes, (volumes / volumes.sum(1, keepdim=True)).mT
            affinity = log_affinity.clamp(-LOG_AFFINITY_BOUND, LOG_AFFINITY_BOUND).exp()
            affinity = affinity / (shares @ affinity)  # so that a neighbour of whom nothing is known says nothing
            told, heard = messages(stretches, q, told, affinity, trust)
            log_q, q, sums = beliefs(stretches, own, heard, slopes, graphs.traits)
            log_beliefs.append(log_q)
        if self.top_cell is not None:
            slopes = next(steps).revise(opinion, graphs, sums).slopes
            log_beliefs.append(beliefs(stretches, own, heard, slopes, graphs.traits)[0])
        return log_beliefs, heard, slopes[..., 0], affinity


def _require_room(numbers: int, classes: int) -> None:
    if numbers > MAX_NUMBERS:
        raise TooLarge(
            f"Beliefs in {classes:,} classes would take {numbers:,} numbers here, and the limit is {MAX_NUMBERS:,}. "
            "Use fewer rounds (depth), classes or graphs at a time, or a model that can be sampled, such as nsp."
        )
