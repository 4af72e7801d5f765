"""What the TDL Challenge 2026 fixes: its tasks, seeds, training configuration and data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from cocycle.data.named.universe import SETTINGS
from cocycle.errors import choose
from cocycle.training.config import TrainConfig

COMMUNITIES, TRIANGLES = TASKS = "community_detection", "triangle_counting"
SEEDS = 42, 43, 44
CLASSES = 20


class Checksum(NamedTuple):
    """The size of a setting's test graphs, all together."""

    nodes: int
    triangles: int


@dataclass(frozen=True)
class Protocol:
    """The number of graphs in each setting, how they are trained on, and what each test set must hold."""

    graphs: int
    recipe: TrainConfig
    checksums: Mapping[str, Checksum]


_TEST_TRIANGLES = 1388, 190, 13185, 2967, 7485, 1158, 43064, 14262, 19509, 5625, 88403, 60093

OFFICIAL = Protocol(
    graphs=1000,
    recipe=TrainConfig(lr=1e-3, epochs=500, patience=10, batch_size=16, schedule="halving", half_life=50),
    checksums={setting: Checksum(26178, total) for setting, total in zip(SETTINGS, _TEST_TRIANGLES, strict=True)},
)


class RunId(NamedTuple):
    task: str
    setting: str
    seed: int

    def __str__(self) -> str:
        return f"{self.task}__{self.setting}__s{self.seed}"


def grid(tasks: Iterable[str] = (), settings: Iterable[str] = (), seeds: Iterable[int] = ()) -> list[RunId]:
    """The runs of some tasks, settings and seeds, in the official order. To name none is to choose all.

    >>> len(grid()), len(grid(["triangle_counting"], seeds=[42]))
    (72, 12)
    """

    def among(what: str, given: Iterable[object], known: Iterable[object]) -> list[str]:
        names = {str(name): str(name) for name in known}
        chosen = {choose(what, str(name), names) for name in ([given] if isinstance(given, str | int) else given)}
        return [name for name in names if name in chosen or not chosen]

    parts = among("task", tasks, TASKS), among("setting", settings, SETTINGS), among("seed", seeds, SEEDS)
    return [RunId(task, setting, int(seed)) for task, setting, seed in product(*parts)]
