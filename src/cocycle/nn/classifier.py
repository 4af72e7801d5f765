"""Models that predict classes themselves."""

from typing import NamedTuple

from torch import Tensor

from cocycle.nn.model import Model
from cocycle.topology import Complex


class Answers(NamedTuple):
    """The rows of the output on which the loss is computed, and their labels."""

    rows: Tensor
    truth: Tensor


class Classifier(Model):
    """A model whose node embeddings are the log-probabilities of the task's classes, so that it needs no readout."""

    def with_answers(self, K: Complex, answers: Answers) -> tuple[Tensor, Tensor]:
        """The log-probabilities, which never depend on the labels, and the model's auxiliary loss, which may."""
        raise NotImplementedError
