"""Which nodes to label next."""

import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.incontext.views import Views

PENALTY = 1.0


def worth_labelling(views: Views, labelled: Tensor, doubt: Float[Tensor, " nodes"], count: int) -> list[int]:
    """Unlabelled nodes, the best first. Each choice allows for those before it, so they differ from each other.

    Each most reduces the variance of a ridge regression on the smoothed features, summed over the nodes by the
    ``doubt`` about them (greedy A-optimal design). That favours doubtful nodes that are like many others.
    """
    x = torch.cat([views.cosine["middle"], views.cosine["position"] / 2], dim=1).double()
    doubt = doubt.double().index_fill(0, labelled, 0)
    spread = x @ torch.linalg.inv(x[labelled].T @ x[labelled] + PENALTY * torch.eye(x.shape[1]))
    weighted = spread @ ((x.T * doubt) @ x)
    taken, chosen = torch.zeros(len(x), dtype=torch.bool).index_fill_(0, labelled, True), []
    for _ in range(min(count, len(x) - len(labelled))):
        variances = 1 + torch.linalg.vecdot(spread, x)
        gains = doubt.sqrt() * torch.linalg.vecdot(spread, weighted) / variances
        chosen.append(best := int(gains.masked_fill(taken, -1).argmax()))
        taken[best], shares = True, spread @ x[best] / variances[best]
        spread.addr_(shares, spread[best].clone(), alpha=-1)
        weighted.addr_(shares, weighted[best].clone(), alpha=-1)
    return chosen
