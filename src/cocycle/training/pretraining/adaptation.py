"""Adapting a pretrained network in closed form: which tasks that suits, and the ridge regression that is its head."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cocycle.errors import require
from cocycle.topology.structure import ORIENTED
from cocycle.training.batches import Batches
from cocycle.training.config import Candidate
from cocycle.training.features.structure import is_featureless, without_uninformative_columns
from cocycle.training.network import Adaptation, Network
from cocycle.training.tasks import Fold
from cocycle.training.tasks.fold import TRAIN

FEW_LABELS = 10  # a class, on average; with more, a trained input map can find what the components miss
FEWEST_COLUMNS = 4  # the components keep only the direction of a row, which says little of a short one
MOST_DENSE = 2**28  # nodes × sparse features
FEWEST_EDGES, LEAST_HOMOPHILY = 5, 0.2  # between labelled nodes; and from 0 by chance to 1 if all agree
RIDGE = 1.0
LOGIT_SCALE = 10.0  # from fitted indicators to logits, before the temperature is calibrated


@dataclass(frozen=True)
class AdaptationOptions:
    """How the input map and the head are fitted. By default it is in closed form wherever that suits the data."""

    adaptation: Adaptation | None = None

    def chosen(self, candidate: Candidate, fold: Fold, zero_shot: bool, published: bool) -> Adaptation:
        """A network that was pretrained as ``published`` is by default adapted as published too."""
        wanted, classes = candidate.wanted, fold.task.num_classes or 0
        plain = wanted.head.readout == "linear" and not wanted.label_inputs.asked_for
        possible = zero_shot or (fold.transductive and classes > 0 and plain)
        if self.adaptation is not None:
            expected = "gradient or published, except for zero-shot links, and for the classes of one graph's nodes"
            expected += " with a linear readout and no label inputs"
            require(possible or self.adaptation != "closed_form", "adaptation", self.adaptation, expected)
            return self.adaptation
        if published:
            return "published"
        sparse = fold.data.columns_of(0).sparse
        if not possible or (sparse and len(sparse.names) * fold.data.count(0) > MOST_DENSE):
            return "gradient"
        few = len(fold.split.train) <= FEW_LABELS * classes
        suits = zero_shot or (few and _is_wide(fold) and not _is_heterophilous(fold))
        return "closed_form" if suits else "gradient"


def ridge_defaults(fold: Fold) -> dict[str, Any]:
    """No label inputs; and no encodings beside features, since nothing would learn how to weigh the two."""
    return {"labels": False} if _is_bare(fold) else {"labels": False, "degree": False, "walk": 0}


def _is_wide(fold: Fold) -> bool:
    nodes = fold.data.columns_of(0)
    return not _is_bare(fold) and bool(nodes.sparse or nodes.documents or len(nodes.names) >= FEWEST_COLUMNS)


def _is_heterophilous(fold: Fold) -> bool:
    """By the edges among the training and validation nodes. The closed form smooths, which then does harm."""
    seen, K = np.concatenate(fold.split[:2]), fold.at(TRAIN).data.complex
    if K.domain not in ORIENTED:
        return False
    ends = fold.truth[K.edges[np.isin(K.edges, seen).all(1)]]
    chance = np.square(np.bincount(fold.truth[seen]) / len(seen)).sum()
    return len(ends) >= FEWEST_EDGES and np.mean(ends[:, 0] == ends[:, 1]) < chance + LEAST_HOMOPHILY * (1 - chance)


def _is_bare(fold: Fold) -> bool:
    return is_featureless(without_uninformative_columns(fold.data))


@torch.no_grad()
def fit_ridge(network: Network, train: Batches, classes: Tensor) -> None:
    """Make the linear head the ridge regression of the training items' centred one-hot classes on their embeddings."""
    network.eval()
    z = torch.from_numpy(train.collect(lambda batch: batch.pick(network.embed(batch.complex)).numpy(force=True)))
    z, y = z.double(), torch.nn.functional.one_hot(classes.long(), network.shapes.outputs).double()
    solution = torch.linalg.solve(z.T @ z + RIDGE * torch.eye(z.shape[1]), z.T @ (y - y.mean(0)))
    weight, bias = network.readout.parameters()
    weight.copy_(LOGIT_SCALE * solution.T)
    bias.copy_(LOGIT_SCALE * y.mean(0))
