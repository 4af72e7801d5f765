"""The learned part. It works on class scores and treats all classes alike, so it fits any features and classes."""

import math

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import silu

from cocycle.incontext.neighbours import Rows
from cocycle.incontext.scores import PREDICTORS, Context, normalised
from cocycle.incontext.stacking import stacked
from cocycle.incontext.views import CLUSTERED, STATISTICS, Views

WIDTH, SUMMARY, ROUNDS = 24, 64, 6
SIGNALS = len(CLUSTERED) + 10
RELIABILITIES, COUNTS = 6, 5

Scores = Float[Tensor, "nodes outputs predictors"]
State = Float[Tensor, "nodes outputs width"]


class InContextNetwork(nn.Module):
    """From `base_scores` to logits; or to standardised values, if there is one output."""

    def __init__(self) -> None:
        super().__init__()
        described = STATISTICS + COUNTS + RELIABILITIES * PREDICTORS
        self.summarise = nn.Sequential(nn.Linear(described, SUMMARY), nn.SiLU(), nn.Linear(SUMMARY, SUMMARY), nn.SiLU())
        self.propose = _small(nn.Linear(SUMMARY, 2 * PREDICTORS))
        self.start = nn.Linear(PREDICTORS, WIDTH)
        self.rounds = nn.ModuleList(Round() for _ in range(ROUNDS))

    def forward(self, views: Views, context: Context, scores: Scores, refines: bool = True) -> tuple[Rows, Rows]:
        """The outputs before the rounds of refinement, and after them."""
        judged, labels = _judged(context)
        described = [views.statistics, _counts(context, len(scores)), _reliabilities(views, scores, judged, labels)]
        summary = self.summarise(torch.cat(described))
        mean, certainty = self.propose(summary).chunk(2)
        scale = 2 + math.log(labels.shape[1]) if context.classifies else 0.5
        proposed, precision = scale * (1 / PREDICTORS + mean / 2), (4 + 5 * certainty.tanh()).exp()
        first = outputs = scores @ stacked(scores[judged], labels, proposed, precision)
        if not refines:
            return first, first
        state = self.start(scores)
        for refine in self.rounds:
            state, outputs = refine(views, context, summary, state, outputs)
        return first, outputs


class Round(nn.Module):
    """One step of self-training: the present predictions serve as labels, and the state reads what they imply."""

    def __init__(self) -> None:
        super().__init__()
        self.signals, self.state = (nn.Linear(width, 2 * WIDTH, bias=False) for width in (SIGNALS, WIDTH))
        self.of_node, self.of_class = (nn.Linear(WIDTH, 2 * WIDTH, bias=False) for _ in range(2))
        self.modulate = _small(nn.Linear(SUMMARY, 2 * WIDTH + 2 * SIGNALS + 1))
        self.update, self.output = nn.Linear(2 * WIDTH, WIDTH, bias=False), _small(nn.Linear(WIDTH, 2))

    def forward(self, views: Views, context: Context, summary: Tensor, h: State, outputs: Rows) -> tuple[State, Rows]:
        bias, gain, direct, heat = self.modulate(summary).split([2 * WIDTH, SIGNALS, SIGNALS, 1])
        if context.classifies:
            outputs = outputs - outputs.mean(1, keepdim=True)
            beliefs = weights = (outputs * (2 * heat.tanh()).exp()).softmax(1)
        else:
            beliefs, weights = outputs, torch.ones_like(outputs)
        signals, state, weighted = _signals(views, context, outputs, beliefs), h.flatten(0, 1), weights[..., None] * h
        of_class = self.of_class(weighted.sum(0) / (weights.sum(0)[:, None] + 1)) + bias
        hidden = (self.of_node(weighted.sum(1))[:, None] + of_class).flatten(0, 1)
        hidden = hidden.addmm(signals, (self.signals.weight * (1 + gain)).T).addmm_(state, self.state.weight.T)
        state = state.addmm(silu(hidden), self.update.weight.T)
        factor, shift = (self.output.weight @ state.T + self.output.bias[:, None]).view(2, *outputs.shape)
        return state.view_as(h), outputs * (1 + factor.tanh()) + shift + (signals @ direct).view_as(outputs)


def _signals(views: Views, context: Context, outputs: Rows, beliefs: Rows) -> Float[Tensor, "scores signals"]:
    N, count = views.neighbours, outputs.shape[1]
    soft = beliefs.index_copy(0, context.nodes, context.labels)
    near, share = N.mean(torch.cat([soft, soft - beliefs], dim=1)), soft.mean(0)
    (around, _), (far, errors) = near.chunk(2, dim=1), N.pagerank(near, steps=3, restart=0.25).chunk(2, dim=1)
    # How each class depends on the classes of the neighbours, whether they are alike or not.
    centred = around - around.mean(0)
    contacts = (centred.T @ soft) / (centred.square().sum(0)[:, None] + 1)
    cosines, by_class = [], soft.T.contiguous()  # thin products are several times as fast this way round
    for view, lengths in views.clustered:
        sums = by_class @ view
        cosines.append((sums @ view.T - lengths.T * by_class) * (sums.square().sum(1, keepdim=True) + 1e-3).rsqrt())
    per_class = [(count * share).asinh(), (count * (share - context.labels.mean(0))).asinh()]
    signals = [
        (outputs / 2).asinh(),
        soft,
        around,
        far.clamp(-3, 3),
        3 * errors.clamp(-1, 1),
        *(x.expand_as(soft) for x in per_class),
        (N.degrees.log1p() / 2 - 1).clamp(max=2).expand_as(soft),
        torch.zeros_like(soft).index_fill_(0, context.nodes, 1),
    ]
    return (
        torch.cat([normalised(torch.stack([*cosines, contacts.T @ centred.T]).mT), torch.stack(signals)]).flatten(1).T
    )


def _judged(context: Context) -> tuple[Tensor, Tensor]:
    """The nodes whose leave-one-out scores say something, and their labels. The only one of a class says nothing."""
    labels = context.labels
    kept = labels @ labels.sum(0) > 1.5 if context.classifies else torch.ones(len(labels), dtype=torch.bool)
    return context.nodes[kept], labels[kept]


def _counts(context: Context, nodes: int) -> Tensor:
    labelled, outputs = context.labels.shape
    sizes = context.labels.abs().sum(0)
    return torch.tensor(
        [
            min(math.log(outputs) / 2, 2.3) - 1,
            min(math.log(labelled / outputs) / 2.5, 2) - 1,
            2 * (labelled / nodes) ** 0.5,
            min(math.log(nodes / outputs) / 3, 2) - 1,
            min(float(sizes.log1p().std(correction=0)), 1.5),
        ]
    )


def _reliabilities(views: Views, scores: Scores, judged: Tensor, labels: Tensor) -> Tensor:
    """For each predictor: how well it fits the labels that it left out, the graph, the features and the others."""
    N, count, own = views.neighbours, len(scores), views.cosine["own"]
    held, trust = scores[judged], 1 / (len(judged) + 3)
    right = (labels[..., None] * held).sum(1)
    wins = ((right - held.amax(1)) * 20).exp() if labels.shape[1] > 1 else (held[:, 0] - labels).abs().clamp(max=2)
    flat, consensus = scores.flatten(1), normalised(scores.mean(2))
    explained = (flat.T @ own).square().sum(1).view(scores.shape[1:]).sum(0).sqrt()
    parts = [
        2 * trust * right.sum(0),
        2 * trust * wins.sum(0),
        (scores * N.mean(flat).view_as(scores)).sum((0, 1)) / count,
        torch.einsum("ncp,nc->p", scores, consensus) / count,
        4 * explained / count,
        scores.amax(1).mean(0),
    ]
    return torch.cat(parts).clamp(-3, 3)


def _small(layer: nn.Linear) -> nn.Linear:
    """So that the untrained network is close to its stacked base predictors."""
    nn.init.zeros_(layer.bias)
    with torch.no_grad():
        layer.weight *= 0.05
    return layer
