"""From views and known labels to predictions."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.errors import InputError
from cocycle.incontext.neighbours import Rows
from cocycle.incontext.network import InContextNetwork
from cocycle.incontext.scores import Context, base_scores
from cocycle.incontext.views import Views
from cocycle.nn import Classifier
from cocycle.topology import Complex, Features

AMPLE_LABELS = 200  # of each class: with so many, the refinement counts half


class InContextModel(Classifier):
    """One network for classes, and one for values."""

    def __init__(self) -> None:
        super().__init__()
        self.classifier, self.regressor = InContextNetwork(), InContextNetwork()

    def stages(self, views: Views, context: Context, refines: bool = True) -> tuple[Rows, Rows]:
        """The outputs before the rounds of refinement, and after them."""
        network = self.classifier if context.classifies else self.regressor
        return network(views, context, base_scores(views, context), refines)

    @torch.no_grad()
    def predict(self, views: Views, nodes: Tensor, labels: Float[Tensor, "labelled outputs"]) -> Rows:
        """From the one-hot classes of some nodes, logits for all; or from one column of values, values.

        Labelled nodes keep their labels. The classes that no node is labelled with share the chance of half a label.
        """
        if labels.shape[1] == 1:
            deviation, mean = torch.std_mean(labels, correction=0)
            standardised = (labels - mean) / deviation.clamp(min=1e-12)
            return (mean + deviation * self._outputs(views, Context(nodes, standardised))).index_copy_(0, nodes, labels)
        seen = labels.any(0)
        unseen = 0.5 / len(labels) / max(int((~seen).sum()), 1)
        logits = torch.full((views.neighbours.nodes, len(seen)), math.log(unseen))
        logits[:, seen] = self._outputs(views, Context(nodes, labels[:, seen])).log_softmax(1) if seen.sum() > 1 else 0
        return logits.index_copy_(0, nodes, (0.999 * labels + 0.001 / len(seen)).log())

    def embed(self, K: Complex, h: Features) -> Features:
        raise InputError("incontext is no function of features alone. Use the model's `predict` or `embed` on data.")

    def _outputs(self, views: Views, context: Context) -> Rows:
        """Pretraining has at most some hundred labels a task. Many more fit the stacked scores well enough alone."""
        labelled, outputs = context.labels.shape
        weight = 1 / (1 + (labelled / max(outputs, 4) / AMPLE_LABELS) ** 2)
        first, refined = self.stages(views, context, refines=weight > 0.05)
        return first.lerp(refined, weight)
