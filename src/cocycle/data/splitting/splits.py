"""Which items train, which validate and which test."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cocycle.data.dataset import Dataset, Split
from cocycle.errors import InputError, require, require_seed
from cocycle.ops.pattern import Indices, ranges
from cocycle.options import whole

DEFAULT_SHARES = (0.6, 0.2, 0.2)
EDGE_SHARES = (0.85, 0.05, 0.1)
FEW_SHOT_VALIDATION = 0.1
VALIDATION_SHARE = 0.15  # of the training part, where no validation part is given
FEW_COMPLEXES = 5  # with fewer, their nodes are split; with more, whole complexes are held out


class Plan(NamedTuple):
    splits: list[Split]
    description: str
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class SplitOptions:
    """Those arguments of `train`."""

    runs: int | None = None
    folds: int | None = None
    split: str | Sequence[float] | None = None
    shots: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("runs", "folds", "shots", "seed"):
            object.__setattr__(self, name, whole(name, getattr(self, name)))
        require_seed(self.seed)
        require(self.runs is None or 1 <= self.runs <= 10_000, "runs", self.runs, "from 1 to 10,000")


def plan(data: Dataset, classes: Indices | None, options: SplitOptions) -> Plan:
    """The splits of an experiment. Random ones are stratified if the items have ``classes``."""
    if options.shots is None:
        return _plan(_Units.of(data, classes), data.splits, options)
    if options.folds is not None or options.split is not None:
        raise InputError("`shots=` chooses the splits itself; leave out `folds=` and `split=`.")
    require(options.shots >= 1, "shots", options.shots, "at least 1")
    assert data.target is not None
    units = _Units.singly(data.level(data.target.rank, plural=True), data.target.known, classes)
    return _few_shots(units, options.shots, options.runs or 1, options.seed, of_complexes=data.target.rank is None)


def plan_edges(data: Dataset, options: SplitOptions) -> Plan:
    """The user's splits of the edges, or random ones, whichever complexes the edges lie in."""
    if options.split is None and options.folds is None and not data.edge_splits:
        options = replace(options, split=EDGE_SHARES)
    return _plan(_Units.singly("edges", np.ones(data.count(1), bool), None), data.edge_splits, options)


def _few_shots(units: "_Units", shots: int, runs: int, seed: int, of_complexes: bool) -> Plan:
    """Of each class, ``shots`` items train. A tenth of all cells validates, or of the remaining complexes."""
    assert units.strata is not None
    sizes = np.unique(units.strata[units.all], return_counts=True)[1]
    trains = ranges(np.zeros_like(sizes), sizes) < shots
    rest = int((~trains).sum())
    held = max(1, round(FEW_SHOT_VALIDATION * (rest if of_complexes else len(units.all))))
    if rest <= held:
        raise InputError(
            f"With {len(units.all)} labelled {units.kind}, {shots} shots per class leave too few to validate and "
            "test on. Ask for fewer `shots=`."
        )
    splits = []
    for run in range(runs):
        rng = np.random.default_rng([seed, run])
        dealt = units.shuffled(units.all, rng, grouped=True)
        splits.append(Split(*map(np.sort, [dealt[trains], *np.split(rng.permutation(dealt[~trains]), [held])])))
    notes = [f"{trains.sum():,} labels train, and {held:,} more validate."]
    if held > trains.sum():
        notes[0] += " Those choose the epoch, so the score rests on more labels than the shots."
    if short := int((sizes <= shots).sum()):
        notes.append(f"{short} of the {len(sizes)} classes have no more {units.kind} than shots, so are never tested.")
    return Plan(splits, f"random {shots}-shot splits of the {units.kind}", tuple(notes))


def _plan(units: "_Units", stored: Sequence[Split], options: SplitOptions) -> Plan:
    runs, folds, shares, seed = options.runs or 1, options.folds, options.split, options.seed
    if folds is not None and (options.runs is not None or shares is not None):
        raise InputError("`folds=` chooses the splits itself; leave out `runs=` and `split=`.")
    if folds is not None:
        require(2 <= folds <= len(units.all), "folds", folds, f"from 2 to the {len(units.all)} labelled {units.kind}")
        dealt = units.shuffled(units.all, np.random.default_rng(seed), grouped=True)
        tests = [dealt[fold::folds] for fold in range(folds)]
        splits = [units.holding_out(np.setdiff1d(units.all, test), test, [seed, i]) for i, test in enumerate(tests)]
        description = f"{folds} folds of the {units.kind}"
    elif stored and shares is None:
        splits = [_completed(stored[run % len(stored)], units, [seed, run]) for run in range(runs)]
        description = f"{min(runs, len(stored))} of {len(stored)} stored splits"
        description += f", over {runs} seeds" if runs > len(stored) else ""
    else:
        fractions = DEFAULT_SHARES if shares is None else _parse(shares)
        splits = [Split(*map(units.items, units.divide(units.all, fractions, [seed, run]))) for run in range(runs)]
        description = f"random {'/'.join(f'{100 * share:.3g}' for share in fractions)} splits of the {units.kind}"
    if not all(len(part) for split in splits for part in split):
        raise InputError(
            f"With {len(units.all)} labelled {units.kind}, {description} leave the training, validation or test "
            "part empty. Label more of them, or split them another way."
        )
    return Plan(splits, description)


@dataclass(frozen=True)
class _Units:
    """What is assigned to a part as a whole: an item, or a complex with all of its nodes."""

    kind: str
    of_item: Indices
    known: NDArray[np.bool_]
    strata: Indices | None
    all: Indices

    @classmethod
    def of(cls, data: Dataset, classes: Indices | None) -> "_Units":
        assert data.target is not None
        rank, known = data.target.rank, data.target.known
        owners = data.owners(rank)
        if rank is not None and len(labelled := np.unique(owners[known])) >= FEW_COMPLEXES:
            return cls("complexes", owners, known, None, labelled)
        return cls.singly(data.level(rank, plural=True), known, classes)

    @classmethod
    def singly(cls, kind: str, known: NDArray[np.bool_], classes: Indices | None) -> "_Units":
        return cls(kind, np.arange(len(known)), known, classes, np.flatnonzero(known))

    def items(self, units: Indices) -> Indices:
        return np.flatnonzero(np.isin(self.of_item, units) & self.known)

    def shuffled(self, units: Indices, rng: np.random.Generator, grouped: bool) -> Indices:
        """In random order: class by class if grouped, else with every class spread evenly."""
        units = rng.permutation(units)
        if self.strata is None:
            return units
        units = units[np.argsort(self.strata[units], kind="stable")]
        if grouped:
            return units
        _, first, stratum, sizes = np.unique(self.strata[units], True, True, True)
        place = (np.arange(len(units)) - first[stratum] + rng.random(len(sizes))[stratum]) / sizes[stratum]
        return units[np.argsort(place, kind="stable")]

    def divide(self, units: Indices, fractions: Sequence[float], seed: Any) -> list[Indices]:
        held = [max(1, round(fraction * len(units))) for fraction in fractions[1:]]
        cuts = np.cumsum([max(len(units) - sum(held), 0), *held[:-1]])
        return np.split(self.shuffled(units, np.random.default_rng(seed), grouped=False), cuts)

    def holding_out(self, rest: Indices, test: Indices, seed: Any) -> Split:
        return Split(*map(self.items, [*self.divide(rest, (1 - VALIDATION_SHARE, VALIDATION_SHARE), seed), test]))


def _completed(stored: Split, units: _Units, seed: Any) -> Split:
    """Without its unlabelled items, and with a validation part."""
    train, validation, test = (np.sort(part[units.known[part]]) for part in stored)
    if len(validation) == 0:
        _, held = units.divide(np.unique(units.of_item[train]), (1 - VALIDATION_SHARE, VALIDATION_SHARE), seed)
        moved = np.isin(units.of_item[train], held)
        train, validation = train[~moved], train[moved]
    return Split(train, validation, test)


def _parse(shares: str | Sequence[float]) -> list[float]:
    try:
        parts = [float(part) for part in (re.split("[/,:]", shares) if isinstance(shares, str) else shares)]
    except ValueError:
        parts = []
    sound = (
        len(parts) == 3 and min(parts) > 0 and any(math.isclose(sum(parts), total, rel_tol=0.011) for total in (1, 100))
    )
    require(sound, "split", shares, "three shares above 0 that add up to 100, like 60/20/20")
    return [part / sum(parts) for part in parts]
