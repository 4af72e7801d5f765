"""The two uses of beliefs: as the prediction itself, and as latent classes that embeddings are made from."""

import torch
from torch import Tensor, nn

from cocycle import ops
from cocycle.belief.lr_multiplier import ScaledParameter
from cocycle.belief.propagation import BeliefTrace, Propagation
from cocycle.nn import Answers, Classifier, Dropout, Model
from cocycle.topology import Complex, Features, lift


class BeliefClassifier(Classifier):
    """The beliefs are the prediction. Its auxiliary loss is ``rounds_loss`` times the rounds' mean cross-entropy.

    With ``labels``, the last features are each node's label, one-hot, or zeros where it is not known.
    """

    def __init__(self, propagation: Propagation, rounds_loss: float = 0.3, labels: bool = False) -> None:
        super().__init__()
        self.propagation, self.rounds_loss, self.width = propagation, rounds_loss, propagation.classes
        self.certainty = ScaledParameter(torch.tensor(0.0), lr_multiplier=60) if labels else None

    def trace(self, K: Complex, h: Features | None = None) -> BeliefTrace:
        channels = self.propagation.in_channels
        if self.certainty is None:
            return self.propagation(K, self.read(K, h, 0, channels))
        x, labels = self.read(K, h, 0, channels + self.width).split([channels, self.width], dim=1)
        return self.propagation(K, x, self.certainty() * labels)

    def input_weights(self) -> list[Tensor]:
        return self.propagation.input_weights()

    def embed(self, K: Complex, h: Features) -> Features:
        return {0: self.trace(K, h).log_beliefs[-1]}

    def with_answers(self, K: Complex, answers: Answers) -> tuple[Tensor, Tensor]:
        rounds = self.trace(K).log_beliefs
        mean = sum(rounds[1:], rounds[0])[answers.rows, answers.truth].mean() / len(rounds)
        return rounds[-1], -self.rounds_loss * mean


class BeliefNetwork(Model):
    """Embeds each node from its beliefs in latent classes, the messages it received, and its hidden layer.

    With ``triangles``, it adds a linear map of the sum of ``(1, q_i q_j q_k)`` over the node's triangles:
    their number, and for each class the chance that all three corners are in it.
    """

    def __init__(self, propagation: Propagation, triangles: bool = False, dropout: float = 0.0) -> None:
        super().__init__()
        self.propagation, self.width, self.drop = propagation, propagation.width, Dropout(dropout)
        self.from_nodes = nn.Linear(2 * propagation.classes + self.width, self.width)
        self.triangles = _Triangles(propagation.classes, self.width) if triangles else None

    def trace(self, K: Complex, h: Features | None = None) -> BeliefTrace:
        return self.propagation(K, self.read(K, h, 0, self.propagation.in_channels))

    def input_weights(self) -> list[Tensor]:
        return self.propagation.input_weights()

    def embed(self, K: Complex, h: Features) -> Features:
        trace = self.trace(K, h)
        log_q = trace.log_beliefs[-1]
        x = self.drop(self.from_nodes(torch.cat([log_q.exp(), trace.heard.asinh(), trace.hidden], dim=1)).relu_())
        return {0: x if self.triangles is None else self.triangles(K, log_q, x)}


class _Triangles(nn.Module):
    """The terms that depend on the beliefs start small, or their noise in early training would hide the count."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.from_count = ScaledParameter(torch.empty(width).uniform_(-0.3, 0.3), lr_multiplier=60)
        self.from_agreement, self.gate = nn.Linear(classes, width, bias=False), nn.Parameter(torch.full((width,), 0.01))

    def forward(self, K: Complex, log_q: Tensor, x: Tensor) -> Tensor:
        corners, to_nodes = K.structure.remember("corners", lambda: _corners(K))
        agreement, counts = to_nodes @ (corners @ log_q).exp(), to_nodes.pattern.index("sizes", x.device)
        return torch.addcmul(counts[:, None] * self.from_count(), self.gate, x + self.from_agreement(agreement))


def _corners(K: Complex) -> tuple[ops.Operator, ops.Operator]:
    """Which nodes (columns) are in which triangles (rows), and the transpose."""
    corners = ops.Operator(lift.cliques(Complex(K.structure)).structure.members(2))
    return corners, corners.T
