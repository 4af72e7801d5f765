"""Features and targets on random graphs, and random choices of the nodes whose labels are known."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import one_hot

from cocycle.incontext.neighbours import Neighbours, Rows
from cocycle.incontext.prior.graphs import Communities, log_uniform, planted, spatial
from cocycle.incontext.scores import Context
from cocycle.topology import graph

MOST_CLASSES, MOST_SCORES, MOST_LABELS = 128, 16_000, 600
SHOTS = (1, 1, 1, 2, 3, 5, 5, 5, 10, 20)


@dataclass(frozen=True, eq=False)
class Problem:
    """A graph with features, and the target of every node: one-hot classes, or one column of values."""

    neighbours: Neighbours
    x: Rows
    y: Rows

    def context(self, rng: Generator, few: bool) -> Context:
        """A few labels of each class, or a random share of all and at least one of each class."""
        order, (nodes, outputs) = torch.from_numpy(rng.permutation(len(self.y))), self.y.shape
        most = min(MOST_LABELS, int(0.8 * nodes))
        count = log_uniform(rng, min(4 + 2 * outputs, most / 3), most / 3) if few else most * rng.uniform(0.3, 1)
        chosen = torch.arange(nodes) < count
        if outputs > 1:
            place = (self.y[order].cumsum(0) * self.y[order]).sum(1)  # within its class
            by_shots = few and rng.random() < 0.8
            chosen = place <= min(int(rng.choice(SHOTS)), most // outputs) if by_shots else chosen | (place == 1)
        return Context(order[chosen], self.y[order[chosen]])


def random_problem(rng: Generator, regression: bool = False) -> Problem:
    """The target is a node's community, or a random function of the features around it."""
    by_community = rng.random() < (0.3 if regression else 0.8)
    classes = int(log_uniform(rng, 2, MOST_CLASSES if rng.random() < 0.25 else 20 if by_community else 5))
    most = min(3000, MOST_SCORES // classes) if not regression else 1200
    nodes = int(max(log_uniform(rng, most / 5, most), 6 * classes))
    communities = Communities.random(rng, nodes, classes)
    N = planted(rng, communities) if by_community or rng.random() < 0.6 else spatial(rng, nodes)
    x, y = _of_communities(rng, N, communities, regression) if by_community else _of_function(rng, N)
    if regression:
        y = _standard(y.sinh() if rng.random() < 0.2 else (y / 2).exp() if rng.random() < 0.2 else y)
    elif not by_community:
        shares = torch.from_numpy(rng.dirichlet([2] * classes).cumsum()[:-1]).float()
        y = torch.bucketize(y[:, 0], y[:, 0].quantile(shares.clamp(0.02, 0.98)))
    if not regression:
        y = one_hot(y.unique(return_inverse=True)[1]).float()
    return Problem(Neighbours(graph([], nodes=N.nodes)) if rng.random() < 0.03 else N, x, y)


def _of_communities(rng: Generator, N: Neighbours, communities: Communities, regression: bool) -> tuple[Rows, Tensor]:
    """Some nodes lie in another community than their edges suggest, and some have another label than either does."""
    own = communities.strayed(rng, communities.of_node, log_uniform(rng, 0.01, 0.25))
    centres = torch.from_numpy(communities.centres).float()
    width, topics = centres.shape[1], centres[own]
    topics = topics * torch.from_numpy(rng.lognormal(0, rng.uniform(0, 0.5), (N.nodes, 1))).float()
    if rng.random() < 0.6:
        topics = topics.lerp(N.mean(topics), rng.uniform(0, 1) ** 2)
    local, personal = _field(rng, N, width), _normal(rng, N.nodes, width)
    topics = topics + (log_uniform(rng, 0.1, 1.5) * local + log_uniform(rng, 0.2, 2.5) * personal) / width**0.5
    # What varies among the nodes and has no bearing on the label, often along a few strong directions.
    unrelated = int(log_uniform(rng, 1, 24))
    nuisance = _field(rng, N, unrelated) * rng.random() + _normal(rng, N.nodes, unrelated)
    latent = torch.cat([topics, log_uniform(rng, 0.1, 1) * nuisance / torch.arange(1, unrelated + 1) ** 0.7], dim=1)
    kind = rng.random()
    if kind < 0.55:
        x = _words(rng, latent)
    elif kind < 0.72:
        columns = int(log_uniform(rng, 24, 200))
        x = latent @ _normal(rng, latent.shape[1], columns) + log_uniform(rng, 0.3, 10) * _normal(rng, N.nodes, columns)
    elif kind < 0.86:
        x = _table(rng, latent @ _normal(rng, latent.shape[1], int(log_uniform(rng, 2, 30))))
    else:
        x = N.degrees.log1p() if rng.random() < 0.7 else _normal(rng, N.nodes, int(log_uniform(rng, 1, 150)))
    if regression:
        values = _standard(centres[own].lerp(topics, rng.random()) @ _normal(rng, width, 1))
        return x, _standard(values + log_uniform(rng, 0.1, 1.5) * _normal(rng, N.nodes, 1))
    return x, torch.from_numpy(communities.classes[communities.strayed(rng, own, log_uniform(rng, 0.003, 0.15))])


def _of_function(rng: Generator, N: Neighbours) -> tuple[Rows, Rows]:
    """A random network of the columns of a node and its neighbours, plus a smooth hidden cause and noise."""
    columns = int(log_uniform(rng, 1, 24))
    mixing = _normal(rng, columns, columns) * rng.random() / columns**0.5 + torch.eye(columns)
    causes = _standard((_normal(rng, N.nodes, columns) + rng.uniform(0, 1.5) * _field(rng, N, columns)) @ mixing)
    x, around = _table(rng, causes), N.mean(causes)
    blocks = [causes, around, N.mean(around), N.largest(causes), N.degrees.log1p()]
    blocks += [direction @ causes for direction in N.directions]
    weights = rng.dirichlet([1.0, 0.5, *[0.2] * (len(blocks) - 2)])
    h = torch.cat([_standard(b) * (weight / b.shape[1]) ** 0.5 for b, weight in zip(blocks, weights, strict=True)], 1)
    h = h * torch.from_numpy(rng.lognormal(0, 1, h.shape[1])).float()
    for _ in range(rng.integers(3)):
        units = int(log_uniform(rng, 2, 16))
        activation = (torch.tanh, torch.relu, torch.sign, torch.abs)[rng.integers(4)]  # signs make decision trees
        h = activation(_standard(h @ _normal(rng, h.shape[1], units)) + _normal(rng, 1, units))
    hidden = log_uniform(rng, 0.05, 1.5) * _field(rng, N, 1) + log_uniform(rng, 0.1, 1.5) * _normal(rng, N.nodes, 1)
    y = _standard(_standard(h @ _normal(rng, h.shape[1], 1)) + hidden)
    if rng.random() < 0.2:  # the target of a node leaves traces on its neighbours
        x = torch.cat([x, _table(rng, N.mean(y.sign() if rng.random() < 0.5 else y))], dim=1)
    return x, y


def _words(rng: Generator, latent: Rows) -> Rows:
    """Which words occur in documents of varied length, by a log-linear topic model over Zipf's law."""
    words = int(log_uniform(rng, 100, 400))
    logits = log_uniform(rng, 0.3, 1.8) * latent @ _normal(rng, latent.shape[1], words)
    rates = (logits - rng.uniform(0.2, 1) * torch.arange(5, words + 5).log()).softmax(1)
    lengths = log_uniform(rng, 6, words / 3) * (rng.uniform(0.1, 0.9) * _normal(rng, len(latent), 1)).exp()
    return (torch.from_numpy(rng.random(rates.shape, np.float32)) > (-lengths * rates).exp()).float()


def _table(rng: Generator, x: Rows) -> Rows:
    """Noisy columns as tables have them: plain, skewed, flags and one-hot categories."""
    x, columns = _standard(x) + log_uniform(rng, 0.02, 0.7) * _normal(rng, *x.shape), []
    for column in x.split(1, dim=1):
        kind = rng.random()
        if kind < 0.15:
            cuts = np.sort(rng.normal(size=rng.integers(1, 6)))
            column = torch.eye(len(cuts) + 1)[np.searchsorted(cuts, column[:, 0].numpy())]
        columns.append(column.exp() if kind > 0.8 else column)
    return torch.cat(columns, dim=1)


def _field(rng: Generator, N: Neighbours, columns: int) -> Rows:
    """Noise that is smooth on the graph."""
    x = _normal(rng, N.nodes, columns)
    for _ in range(int(log_uniform(rng, 1, 10))):
        x = N.smooth(x)
    return _standard(x)


def _normal(rng: Generator, *shape: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


def _standard(x: Rows) -> Rows:
    return (x - x.mean(0)) / (x.std(0) + 1e-6)
