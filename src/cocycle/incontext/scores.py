"""Simple predictors, each fitted to the known labels in closed form. A labelled node's scores leave out its label."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.incontext.neighbours import MOST_GATHERED, Neighbours, Rows
from cocycle.incontext.views import SMOOTHED, Views

GROUPS = 6  # of labelled nodes, each of which is propagated to without its own labels
PREDICTORS = 2 * len(SMOOTHED) + 12


@dataclass(frozen=True, eq=False)
class Context:
    """The positions of the labelled nodes, and their labels: one-hot classes, or one column of standardised values."""

    nodes: Tensor
    labels: Float[Tensor, "labelled outputs"]

    @property
    def classifies(self) -> bool:
        return self.labels.shape[1] > 1


def base_scores(views: Views, context: Context) -> Float[Tensor, "nodes outputs predictors"]:
    """Class centres and ridge regression in each view; propagated labels; and wide regressions that read both."""
    nodes, labels = context.nodes, context.labels
    centred, smoothed = labels - labels.mean(0), [views.cosine[name] for name in SMOOTHED]
    sums, means = _propagated(views.neighbours, nodes, centred)
    scores = [
        *(centre_cosines(view, nodes, labels) for view in smoothed),
        *(ridge([view], nodes, centred, [0.7])[0] for view in smoothed),
        *means,
        *ridge([sums], nodes, centred, [3.0]),
        *ridge([views.linear], nodes, centred, [3.0]),
        *ridge([views.linear, views.nonlinear, sums], nodes, centred, [2.0, 30.0]),
        *ridge([views.nonlinear], nodes, centred, [1.2]),
    ]
    stacked = normalised(torch.stack(scores)).permute(1, 2, 0)
    shares = (labels.sum(0) + 0.5).log() if context.classifies else torch.ones(1)
    prior = (shares - shares.mean() * context.classifies)[:, None].expand(len(stacked), -1, 1) / 4
    return torch.cat([stacked, prior], dim=2).contiguous()


def centre_cosines(view: Rows, nodes: Tensor, labels: Tensor) -> Rows:
    """The cosine between each node and each class's centre. That of a labelled node's class is taken without it."""
    rows = view[nodes]
    sums, own = labels.T @ rows, labels * rows.square().sum(1, keepdim=True)
    dots, squares = (sums @ view.T).T, 1.001 * sums.square().sum(1) + 1e-3
    without = (dots[nodes] - own) * (squares - 2 * labels * dots[nodes] + labels * own).rsqrt()
    return (dots * squares.rsqrt()).index_copy(0, nodes, without)


def ridge(blocks: list[Rows], nodes: Tensor, y: Tensor, penalties: list[float]) -> list[Rows]:
    """Ridge regression on some blocks of columns. The ``nodes`` that are fitted get exact leave-one-out predictions."""
    rows, found = torch.cat([block[nodes] for block in blocks], dim=1), []
    dual = len(rows) <= rows.shape[1]
    gram = rows @ rows.T if dual else (rows.T @ rows).double()  # whose condition grows with the rows
    for penalty in penalties:
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram + penalty * torch.eye(len(gram)))).float()
        if dual:
            weights, left_out = rows.T @ (inverse @ y), y - inverse @ y / inverse.diagonal()[:, None]
        else:
            weights, leverage = inverse @ (rows.T @ y), ((rows @ inverse) * rows).sum(1, keepdim=True)
            left_out = (rows @ weights - leverage * y) / (1 - leverage).clamp(min=1e-3)
        parts = zip(weights.split([block.shape[1] for block in blocks]), blocks, strict=True)
        found.append(torch.stack([own.T @ block.T for own, block in parts]).sum(0).T.index_copy(0, nodes, left_out))
    return found


def normalised(scores: Float[Tensor, "... nodes outputs"]) -> Float[Tensor, "... nodes outputs"]:
    """Centred over the classes, with rows of mean square length 1."""
    scores = scores - scores.mean(-1, keepdim=True) if scores.shape[-1] > 1 else scores
    return (scores * (scores.square().sum((-2, -1), keepdim=True) / scores.shape[-2] + 1e-7).rsqrt()).clamp(-5, 5)


def _propagated(N: Neighbours, nodes: Tensor, labels: Tensor) -> tuple[Rows, list[Rows]]:
    """The labels that reach each node in several ways: as columns for a regression, and as weighted means."""
    marked = np.bincount(nodes.numpy(), minlength=N.nodes)
    groups = torch.from_numpy((N.colours(marked)[nodes.numpy()] % np.uint64(GROUPS)).astype(np.int64))
    weighted = torch.cat([labels, torch.ones(len(labels), 1)], dim=1)
    total = torch.zeros(N.nodes, 6 + len(N.directions), weighted.shape[1])
    for some in torch.arange(GROUPS).split(max(MOST_GATHERED // total.numel(), 1)):
        member = (groups[:, None] == some)[..., None]
        x = torch.zeros(N.nodes, len(some) * weighted.shape[1]).index_copy_(
            0, nodes, (member * weighted[:, None]).flatten(1)
        )
        one, near = N.mean(x), N.pagerank(x, steps=4, restart=0.2)
        two, sides = N.mean(one), [direction @ x for direction in N.directions]
        shared = [direction @ side for direction, side in zip(N.directions, sides[::-1], strict=True)] or [two, two]
        for way, reached in enumerate([one, two, near, N.pagerank(near, steps=8, restart=0.05), *shared, *sides]):
            by_group = reached.view(N.nodes, len(some), -1)
            total[:, way] += by_group.index_copy(0, nodes, by_group[nodes] * ~member).sum(1)
    total[nodes] *= GROUPS / (GROUPS - 1)
    sums, weights = total[..., :-1], total[..., -1:]
    means = sums / (weights + 0.1 * weights.mean(0) + 1e-12)
    columns = sums if N.directions else sums[:, :4]
    columns = columns * (columns.square().sum(2, keepdim=True).mean(0) + 1e-12).rsqrt()
    return columns.flatten(1), list(means[:, :6].unbind(1))
