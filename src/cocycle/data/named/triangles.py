"""Generated tasks on triangles, named ``triangles:regular`` and so on.

Each part of the split is a family of its own, so that a larger training part meets the same test graphs.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset, Split, Target
from cocycle.data.named.generated import MAX_GRAPHS, Graphs, cached
from cocycle.data.named.universe import HOMOPHILY, Family
from cocycle.errors import choose, require
from cocycle.ops.pattern import offsets
from cocycle.options import assignments, typed
from cocycle.topology import holonomy, lift

FAMILY_SEEDS = (100, 900, 5000)  # of the training, validation and test graphs, before the user's seed is added
TARGETS = ("triangles", "log_triangles")


@dataclass(frozen=True)
class _Task:
    train: int = 500
    validation: int = 100
    test: int = 200
    seed: int = 0

    def __post_init__(self) -> None:
        for name, count in zip(Split._fields, self.counts, strict=True):
            require(1 <= count <= MAX_GRAPHS, name, count, f"from 1 to {MAX_GRAPHS:,}")
        require(0 <= self.seed < 800, "seed", self.seed, "from 0 to 799")

    @property
    def counts(self) -> tuple[int, int, int]:
        return self.train, self.validation, self.test

    @property
    def families(self) -> list[tuple[int, int]]:
        """The seed and size of each part."""
        return [(first + self.seed, count) for first, count in zip(FAMILY_SEEDS, self.counts, strict=True)]

    def read(self, root: Path, target: str | None) -> Dataset:
        raise NotImplementedError


@dataclass(frozen=True)
class _Universe(_Task):
    """GraphUniverse graphs of 100 to 160 nodes, whose degrees give much of their number of triangles away."""

    homophily: Literal["high", "low"] = "high"

    def read(self, root: Path, target: str | None) -> Dataset:
        target = _choose_target(target, *TARGETS, "community")
        homophily = HOMOPHILY["h_hi" if self.homophily == "high" else "h_lo"]
        family = Family(homophily, (5, 7), (2, 2.5), nodes=(100, 160), communities=(5, 7), propensity_variance=1.0)
        made = Graphs.joined(
            [
                replace(family, seed=seed).graphs(count, root, f"triangles_{self.homophily}_{seed}")
                for seed, count in self.families
            ]
        )
        if target == "community":
            return Dataset(
                made.complex(), {0: Attributes.of(made.x, "x")}, Target.of(made.communities, target, 0, True)
            )
        return _counting(made, target)


@dataclass(frozen=True)
class _Regular(_Task):
    """Random 6-regular graphs of 100 nodes, whose degrees and features say nothing."""

    features: Literal["gaussian", "ones"] = "gaussian"

    def read(self, root: Path, target: str | None) -> Dataset:
        def family(seed: int, count: int) -> Graphs:
            def generate() -> Graphs:  # later thousands jump ahead, lest they be the next family's first
                return Graphs.joined([_regular(1000 * seed + i % 1000 + 10**7 * (i // 1000)) for i in range(count)])

            return cached(root / "regular", f"regular_{seed}", count, version("networkx"), generate)

        target = _choose_target(target, *TARGETS)
        made = Graphs.joined([family(seed, count) for seed, count in self.families])
        return _counting(made._replace(x=np.ones_like(made.x)) if self.features == "ones" else made, target)


@dataclass(frozen=True)
class _Frustrated(_Task):
    """One ring of 60 nodes, each joined to its 6 nearest, with a random sign on each edge.

    The target is the number of triangles whose signs multiply to −1.
    """

    def read(self, root: Path, target: str | None) -> Dataset:
        target = _choose_target(target, "frustrated")
        edges = np.array([(node, (node + step) % 60) for node in range(60) for step in (1, 2, 3)])
        ring = Graphs(np.ones((60, 1), np.float32), edges, np.array([60]), np.zeros(60, np.int64))
        made = Graphs.joined([ring] * sum(self.counts))
        K = made.complex()
        draws = [np.random.RandomState(seed).random(count * len(edges)) for seed, count in self.families]
        signs = np.where(np.concatenate(draws) < 0.5, -1, 1).astype(np.float32)[:, None]
        frustrated = holonomy(K, K.arcs.from_edges(torch.from_numpy(signs))).view(len(K), -1) < 0
        attributes = {0: Attributes.of(made.x, "x"), 1: Attributes.of(signs, "signs", prefix="sign")}
        return Dataset(K, attributes, Target.of(frustrated.sum(1), target, None, False))


TASKS: dict[str, Callable[..., _Task]] = {"universe": _Universe, "regular": _Regular, "frustrated": _Frustrated}


def read_triangles(name: str, root: Path, target: str | None) -> Dataset:
    """``name`` is a task, perhaps followed by options such as ``:train=30:seed=1``."""
    chosen, *given = name.split(":")
    kind = choose("task on triangles", chosen.lower(), TASKS)
    task = kind(**typed(assignments(given), kind)[0])
    data = task.read(root, target)
    assert data.target is not None
    owners = data.owners(data.target.rank)
    split = Split(*np.split(np.arange(len(owners)), np.searchsorted(owners, offsets(task.counts)[1:-1])))
    return replace(data, splits=(split,), metric="r2" if data.target.rank is None else None)


def _choose_target(asked: str | None, *known: str) -> str:
    return choose("target", asked or known[0], {name: name for name in known})


def _counting(made: Graphs, target: str) -> Dataset:
    K = made.complex()
    counts = lift.cliques(K).structure.sizes(2)
    labels = counts if target == "triangles" else np.log1p(counts)
    return Dataset(K, {0: Attributes.of(made.x, "x")}, Target.of(labels, target, None, False))


def _regular(seed: int) -> Graphs:
    import networkx

    edges = np.array(networkx.random_regular_graph(6, 100, seed=seed).edges)
    x = torch.randn(100, 15, generator=torch.Generator().manual_seed(seed), dtype=torch.float32)
    return Graphs(x.numpy(), edges, np.array([100]), np.zeros(100, np.int64))
