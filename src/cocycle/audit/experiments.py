"""The runs that make up each experiment. Experiments share runs, and each is trained only once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

from cocycle.audit.readout_runs import READOUT_OPTIONS, ReadoutRun, variant
from cocycle.audit.runs import NetworkRun, RidgeRun, StudyRun

DYNAMICS = ("wave", "heat")
MAPS = ("bundle", "diagonal", "general")
TASKS = ("counting", "community")


@dataclass(frozen=True)
class Preset:
    """How large the study is. The first of the ``sizes`` is the usual number of training graphs."""

    seeds: int = 10
    few_seeds: int = 3  # for the low-homophily arm, and for scaling
    sizes: tuple[int, ...] = (30, 100, 300, 1000, 3000)
    many: int = 200
    epochs: int = 60
    readout_seeds: int = 5
    readout_graphs: int = 500
    readout_epochs: int = 150  # at most

    def runs(
        self,
        data: tuple[str, ...] = ("universe",),
        tasks: tuple[str, ...] = ("counting",),
        dynamics: tuple[str, ...] = DYNAMICS,
        maps: tuple[str, ...] = MAPS,
        seeds: int | None = None,
        graphs: int | None = None,
    ) -> Iterator[NetworkRun]:
        for source, seed, task, moving, family in product(data, range(seeds or self.seeds), tasks, dynamics, maps):
            yield NetworkRun(source, seed, graphs or self.sizes[0], self.many, task, moving, family, self.epochs)


PRESETS = {
    "full": Preset(),
    "quick": Preset(2, 2, (16, 32), many=16, epochs=15, readout_seeds=1, readout_graphs=96, readout_epochs=25),
}


def _sweep(size: Preset) -> Iterator[StudyRun]:
    yield from size.runs(tasks=TASKS)
    yield from size.runs(("low",), TASKS, seeds=size.few_seeds)


def _flattening(size: Preset) -> Iterator[StudyRun]:
    return size.runs(tasks=TASKS, maps=("bundle",))


def _regular(size: Preset) -> Iterator[StudyRun]:
    return size.runs(("regular", "ones"))


def _ridge(size: Preset) -> Iterator[StudyRun]:
    for data, seed in product(("universe", "low", "regular"), range(size.seeds)):
        yield RidgeRun(data, seed, size.sizes[0], size.many)


def _scaling(size: Preset, sizes: tuple[int, ...] = ()) -> Iterator[StudyRun]:
    for graphs in reversed(sizes or size.sizes):  # the largest family holds the others
        data = "universe", "regular"
        yield from size.runs(data, dynamics=("wave",), maps=MAPS[:2], seeds=size.few_seeds, graphs=graphs)


def _recheck(size: Preset) -> Iterator[StudyRun]:
    return _scaling(size, (size.sizes[(len(size.sizes) - 1) // 2], size.sizes[-1]))


def _controls(size: Preset) -> Iterator[StudyRun]:
    return size.runs(tasks=("counting", "shuffled"), maps=("bundle",))


def _loops(size: Preset) -> Iterator[StudyRun]:
    for (data, model), seed in product(READOUT_OPTIONS, range(size.readout_seeds)):
        epochs = min(READOUT_OPTIONS[data, model]["epochs"], size.readout_epochs)
        yield ReadoutRun(data, seed, size.readout_graphs, size.many, model, epochs, variant(data, model))


EXPERIMENTS: dict[str, Callable[[Preset], Iterator[StudyRun]]] = {
    "sweep": _sweep,
    "flattening": _flattening,
    "regular": _regular,
    "ridge": _ridge,
    "scaling": _scaling,
    "recheck": _recheck,
    "controls": _controls,
    "loops": _loops,
}
LETTERS = dict(zip("abcdef", EXPERIMENTS, strict=False))
