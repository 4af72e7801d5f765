"""Random graphs and hypergraphs with planted communities, and graphs of points in the plane."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial import KDTree

from cocycle.incontext.neighbours import Neighbours
from cocycle.ops.pattern import Indices
from cocycle.topology import graph, hypergraph

Numbers = NDArray[np.floating]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def drawn(rng: Generator, weights: Numbers, rows: Indices) -> Indices:
    """For each of some rows of a matrix of weights, a random column."""
    shares = weights.cumsum(1) / weights.sum(1, keepdims=True) + np.arange(len(weights))[:, None]
    found = np.searchsorted(shares.ravel(), rows + rng.random(len(rows))) - rows * weights.shape[1]
    return found.clip(0, weights.shape[1] - 1)


@dataclass(frozen=True)
class Communities:
    """Classes that consist of communities. Some classes are alike, and so are the communities of a class.

    Attributes
    ----------
    of_node, classes
        The community of each node, in ascending order; and the class of each community.
    centres
        Each community's place in a latent space, which shapes both its edges and its features.
    """

    of_node: Indices
    classes: Indices
    centres: Numbers

    @classmethod
    def random(cls, rng: Generator, nodes: int, count: int) -> "Communities":
        shares = rng.lognormal(0, rng.uniform(0, 1.1), count)
        more = rng.poisson(log_uniform(rng, 0.2, min(8, nodes / count / 20 + 0.3)) * shares / shares.mean())
        classes = np.arange(count).repeat(1 + more)
        weights = rng.lognormal(0, 0.7, len(classes))
        weights *= (shares / np.bincount(classes, weights))[classes]
        sizes = 2 + rng.multinomial(max(nodes - 2 * len(classes), 0), weights / weights.sum())
        width = int(log_uniform(rng, 6, 64))
        families = rng.normal(size=(count, width))[rng.integers(max(count // 3, 2), size=count)]
        centres = (rng.normal(size=(count, width)) + rng.uniform(0, 1) * families)[classes]
        centres += log_uniform(rng, 0.3, 1.6) * rng.normal(size=centres.shape)
        return cls(np.arange(len(classes)).repeat(sizes), classes, centres / np.sqrt((centres**2).sum(1).mean()))

    def affinity(self, rng: Generator, sharpness: float) -> Numbers:
        """How much each community is drawn to each other one."""
        noise = rng.normal(size=(len(self.classes),) * 2)
        logits = sharpness * self.centres @ self.centres.T + rng.uniform(0, 1.2) * (noise + noise.T)
        return np.exp(logits - logits.max(1, keepdims=True)) * np.bincount(self.of_node) + 1e-12

    def strayed(self, rng: Generator, communities: Indices, share: float) -> Indices:
        """With some nodes moved to similar communities."""
        others = drawn(rng, self.affinity(rng, 2.0) * (1.001 - np.eye(len(self.classes))), communities)
        return np.where(rng.random(len(communities)) < share, others, communities)


def planted(rng: Generator, communities: Communities) -> Neighbours:
    """A degree-corrected block model of any homophily, whose nodes may prefer those near them on a ring."""
    own, count = communities.of_node, len(communities.classes)
    activity = rng.lognormal(0, rng.uniform(0.1, 1.4), len(own)) * rng.lognormal(0, rng.uniform(0, 0.8), count)[own]
    affinity, kind = communities.affinity(rng, rng.uniform(1, 7)), rng.random()
    if kind < 0.75:
        inside, noise = rng.uniform(0.3, 0.97) ** 0.7, log_uniform(rng, 0.005, 0.4)
    else:  # classes attract each other at will, or not at all
        between = rng.lognormal(0, rng.uniform(0.3, 2.5), (communities.classes.max() + 1,) * 2)
        affinity = communities.affinity(rng, 0) * between[communities.classes][:, communities.classes]
        inside, noise = rng.uniform(0, 0.15), rng.uniform(0, 1) if kind < 0.92 else 1.0
        inside *= noise < 1
    mass = np.append(0, activity.cumsum())
    starts = mass[np.searchsorted(own, np.arange(count + 1))]
    place, reach = ((mass[:-1] + activity / 2) - starts[own]) / np.diff(starts)[own], log_uniform(rng, 0.02, 2)

    def partners(nodes: Indices) -> Indices:
        chosen = np.where(rng.random(len(nodes)) < inside, own[nodes], drawn(rng, affinity, own[nodes]))
        at = starts[chosen] + np.diff(starts)[chosen] * (rng.laplace(place[nodes], reach) % 1)
        at = np.where(rng.random(len(nodes)) < noise, rng.uniform(0, mass[-1], len(nodes)), at)
        return (np.searchsorted(mass, at) - 1).clip(0, len(own) - 1)

    eagerness = activity ** rng.uniform(0.2, 1)
    arcs = int(len(own) * log_uniform(rng, 1, min(25, len(own) / count / 2 + 2)))
    sources = rng.choice(len(own), arcs, p=eagerness / eagerness.sum())
    if rng.random() < 0.18:
        sizes = 1 + rng.lognormal(rng.uniform(0, 2), 0.8, arcs).astype(np.int64).clip(1, 60)
        sizes = sizes[: np.searchsorted(sizes.cumsum(), rng.uniform(0.5, 1.5) * arcs) + 1]
        members = np.split(partners(sources[: len(sizes)].repeat(sizes)), sizes.cumsum()[:-1])
        return Neighbours(hypergraph(members, nodes=len(own)))
    if rng.random() < 0.6:  # leave no node alone
        sources[: len(own)] = np.arange(len(own))
    return _joined(np.column_stack([sources, partners(sources)]), len(own), directed=rng.random() < 0.2)


def spatial(rng: Generator, nodes: int) -> Neighbours:
    """Each of some points, scattered or close to a grid, is joined to its nearest."""
    points = np.column_stack(np.divmod(np.arange(nodes), int(nodes**0.5)))
    points = points + rng.normal(size=points.shape) * log_uniform(rng, 0.01, 3)
    nearest = KDTree(points).query(points, rng.integers(3, 14))[1]
    return _joined(np.column_stack([np.arange(nodes).repeat(nearest.shape[1]), nearest.ravel()]), nodes, False)


def _joined(pairs: Indices, nodes: int, directed: bool) -> Neighbours:
    arcs = np.column_stack(np.divmod(np.unique(pairs[pairs[:, 0] != pairs[:, 1]] @ [nodes, 1]), nodes))
    return Neighbours(graph(arcs, nodes=nodes), arcs if directed else None)
