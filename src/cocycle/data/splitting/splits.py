"""Which items train, which validate and which test."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cocycle.data.dataset import Dataset, Split
from cocycle.data.splitting import by_column
from cocycle.data.splitting.duplicates import copies
from cocycle.data.splitting.units import Units, cuts
from cocycle.data.target import PAIRS
from cocycle.errors import InputError, require, require_seed
from cocycle.ops.pattern import Indices
from cocycle.options import whole

DEFAULT_SHARES = (0.6, 0.2, 0.2)
EDGE_SHARES = (0.85, 0.05, 0.1)
FEW_SHOT_VALIDATION = 0.1
FEW_COMPLEXES = 5  # with fewer, their nodes are split; with more, whole complexes are held out
FEW_MESHES = 3  # neighbouring faces are near copies, so meshes are held out as soon as each part can have one
FEW_DISTINCT = 5  # fewer distinct items cannot be kept apart from their copies
FEW_LABELS = 5  # if no class has more, none can be spared from training
USUAL_FOLDS = 5
USUAL_RUNS, MOST_STORED_RUNS = 5, 10  # where models are compared


class Plan(NamedTuple):
    """The splits of an experiment.

    Attributes
    ----------
    refit
        The items that the saved model must be trained on once the splits have scored it, if any.
    timeline
        For a split by time where the edges have times, the graph that each part sees.
    """

    splits: list[Split]
    description: str
    notes: tuple[str, ...] = ()
    refit: Indices | None = None
    timeline: by_column.Timeline | None = None


@dataclass(frozen=True)
class SplitOptions:
    """Those arguments of `train`."""

    runs: int | None = None
    folds: int | None = None
    split: str | Sequence[float] | None = None
    shots: int | None = None
    seed: int = 0
    split_by: str | None = None
    split_by_time: str | None = None
    group_duplicates: bool = True

    def __post_init__(self) -> None:
        for name in ("runs", "folds", "shots", "seed"):
            object.__setattr__(self, name, whole(name, getattr(self, name)))
        require_seed(self.seed)
        require(isinstance(self.group_duplicates, bool), "group_duplicates", self.group_duplicates, "true or false")
        require(self.runs is None or 1 <= self.runs <= 10_000, "runs", self.runs, "from 1 to 10,000")
        for name in ("split_by", "split_by_time"):
            require(isinstance(getattr(self, name), str | None), name, getattr(self, name), "the name of a column")
        if self.split_by_time is not None and (self.split_by is not None or self.shots):
            raise InputError("`split_by_time=` chooses the splits itself; leave out `split_by=` and `shots=`.")
        if self.folds is not None and (self.runs is not None or (self.split is not None and not self.all_train)):
            raise InputError("`folds=` chooses the splits itself; leave out `runs=` and `split=`.")

    @property
    def all_train(self) -> bool:
        return self.split is not None and _parse(self.split)[0] == 1

    @property
    def by_column(self) -> bool:
        return self.split_by is not None or self.split_by_time is not None

    @property
    def takes_stored(self) -> bool:
        """Whether the splits that come with the data are used."""
        return self.split is None and self.folds is None and not self.shots and not self.by_column

    def for_comparison(self, stored: int, most: int = MOST_STORED_RUNS) -> "SplitOptions":
        """With several runs, unless their number was given. ``stored`` counts the splits that came with the data."""
        if self.runs is not None or self.folds is not None:
            return self
        return replace(self, runs=min(stored if self.takes_stored and stored > 1 else USUAL_RUNS, most))


def plan(
    data: Dataset, classes: Indices | None, options: SplitOptions, shares: Sequence[float] = DEFAULT_SHARES
) -> Plan:
    """The splits of the labelled items. Random ones are stratified if the items have ``classes``."""
    assert data.target is not None
    target, stored = data.target, data.splits if options.takes_stored else ()
    if options.split_by_time is not None:
        return _by_time(data, target.rank, target.known, options, shares)
    units, notes = _units(data, target.rank, target.known, classes, options)
    if options.shots is not None:
        found = _few_shots(units, classes, options, of_complexes=target.rank is None)
    elif stored:
        return _stored(stored, units, options)
    else:
        of_classes = units.strata is not None and not target.parts and not target.separator
        few = of_classes and pd.Series(classes)[target.known].value_counts().max() <= FEW_LABELS
        unasked = options.split is None and options.folds is None and options.runs != 1
        found = _random(units, options, shares, all_train=few and unasked and len(units.all) >= USUAL_FOLDS)
    return found._replace(notes=(*notes, *found.notes))


def plan_edges(data: Dataset, options: SplitOptions) -> Plan:
    """The splits of the edges, whichever complexes they lie in."""
    known = np.ones(data.count(1), bool)
    if options.split_by_time is not None:
        return _by_time(data, 1, known, options, EDGE_SHARES)
    units = _grouped(Units.of("edges", np.arange(len(known)), known, None), data, 1, options.split_by)
    if data.edge_splits and options.takes_stored:
        return _stored(data.edge_splits, units, options)
    return _random(units, options, EDGE_SHARES)


def _units(
    data: Dataset, rank: int | None, known: NDArray[np.bool_], classes: Indices | None, options: SplitOptions
) -> tuple[Units, list[str]]:
    """Items or whole complexes, each with its group and its copies."""
    owners, plain = data.owners(rank), by_column.without_column(data, options.split_by)
    by_complex = options.shots is None and options.split_by is None and rank is not None
    if by_complex and len(np.unique(owners[known])) >= (FEW_COMPLEXES if data.meshes is None else FEW_MESHES):
        units, same = Units.of("complexes", owners, known, None), copies(plain, None)[owners]
    else:
        units = Units.of(data.level(rank, plural=True), np.arange(len(known)), known, classes)
        same = copies(plain, rank)
    kind, units = units.kind, _grouped(units, data, rank, options.split_by)
    distinct = units.joined(same)
    if distinct is units:
        return units, []
    if not options.group_duplicates:
        return units, [f"Some {kind} are copies of others, and are not kept together, which may flatter the scores."]
    # Where each class is one item, as in a test of isomorphism, to know its copies is the task.
    kinds = 0 if classes is None else len(np.unique(classes[known]))
    chained = options.split_by is not None and distinct.sizes.max() > max(
        units.sizes.max(), DEFAULT_SHARES[0] * known.sum()
    )
    if chained or len(distinct.all) < max(FEW_DISTINCT, options.folds or 0, kinds + 1):
        return units, [f"To keep copies together would leave too few {units.kind} to split, so the test may hold some."]
    what = "join the same two nodes as" if rank == PAIRS and kind != "complexes" else "are copies of"
    return distinct, [f"Some {kind} {what} others, and each such set is kept within one part of a split."]


def _grouped(units: Units, data: Dataset, rank: int | None, column: str | None) -> Units:
    if column is None:
        return units
    return replace(units.joined(by_column.groups(data, column, rank)), kind=f"groups of {column!r}")


def _random(units: Units, options: SplitOptions, shares: Sequence[float], all_train: bool = False) -> Plan:
    if all_train or options.all_train:
        return _cross_validated(units, options)
    if (folds := options.folds) is not None:
        require(2 <= folds <= len(units.all), "folds", folds, f"from 2 to the {len(units.all)} labelled {units.kind}")
        return _filled(Plan(units.folds(folds, options.seed), f"{folds} folds of the {units.kind}"), units)
    shares = shares if options.split is None else _parse(options.split)
    parts = (units.divide(units.all, shares, [options.seed, run]) for run in range(options.runs or 1))
    splits = [Split(*map(units.items, some)) for some in parts]
    return _filled(Plan(splits, f"random {_written(shares)} splits of the {units.kind}"), units)


def _cross_validated(units: Units, options: SplitOptions) -> Plan:
    """For a model that trains on every label. The folds give its score and its number of epochs."""
    if len(units.all) == 2 and options.folds is None:  # too few for three parts, so what trains also validates
        first, second = (units.items(units.all[[number]]) for number in range(2))
        splits = [Split(first, first, second), Split(second, second, first)]
        return Plan(splits, f"2 folds of the {units.kind}", refit=np.flatnonzero(units.known))
    wanted = options.runs if options.runs and options.runs > 1 else USUAL_FOLDS
    folds = SplitOptions(folds=options.folds or max(2, min(wanted, len(units.all))), seed=options.seed)
    return _random(units, folds, ())._replace(refit=np.flatnonzero(units.known))


def _stored(stored: Sequence[Split], units: Units, options: SplitOptions) -> Plan:
    """Without their unlabelled items. If no test item has a label, the validation part tests."""
    runs, splits = options.runs or 1, []
    for run in range(runs):
        train, validation, test = (np.sort(part[units.known[part]]) for part in stored[run % len(stored)])
        validation, test = (validation, test) if len(test) else (test, validation)
        if len(train) and not len(test):
            return _cross_validated(units.within(train), options)
        carved = not len(validation)
        splits.append(units.validated(train, test, [options.seed, run]) if carved else Split(train, validation, test))
    description = f"{min(runs, len(stored))} of {len(stored)} stored splits"
    description += f", over {runs} seeds" if runs > len(stored) else ""
    notes = ["The stored split has no validation part, so one is taken from its training part."] if carved else []
    if (distinct := units.sizes > 1).any():
        train, _, test = (units.of_item[part] for part in splits[0])
        if crossing := int((np.isin(test, train) & distinct[test]).sum()):
            notes.append(
                f"In the stored split, {crossing:,} of the {len(test):,} test items have a copy in the training part, "
                "which flatters the scores. With `split=` or `folds=`, copies are kept together."
            )
    return _filled(Plan(splits, description, tuple(notes)), units)


def _few_shots(units: Units, classes: Indices | None, options: SplitOptions, of_complexes: bool) -> Plan:
    """Of each class, ``shots`` items train. A tenth of all cells validates, or of the remaining complexes.

    Copies make one shot, and a group gives as many as it has. The rest of their units are in no part.
    """
    assert classes is not None and options.shots is not None
    if options.folds is not None or options.split is not None:
        raise InputError("`shots=` chooses the splits itself; leave out `folds=` and `split=`.")
    require((shots := options.shots) >= 1, "shots", shots, "at least 1")
    labelled, splits = np.flatnonzero(units.known), []
    sizes = np.unique(classes[labelled], return_counts=True)[1]
    if sizes.max() <= shots:
        return _cross_validated(units, options)
    for run in range(options.runs or 1):
        rng = np.random.default_rng([options.seed, run])
        dealt = units.shuffled(units.all, rng, grouped=True)
        items = pd.DataFrame({"place": pd.Index(dealt).get_indexer(units.of_item[labelled])}, labelled)
        items = items.assign(label=classes[labelled]).sort_values("place", kind="stable")
        items = items if options.split_by else items.drop_duplicates("place")
        train = np.sort(items.groupby("label").head(shots).index)
        rest = rng.permutation(dealt[~np.isin(dealt, units.of_item[train])])
        left = units.sizes[rest].sum()
        held = max(1, round(FEW_SHOT_VALIDATION * (left if of_complexes else len(labelled))))
        if left <= held or len(rest) < 2:
            raise InputError(
                f"With {len(units.all)} labelled {units.kind}, {shots} shots per class leave too few to validate and "
                'test on. Ask for fewer `shots=`, or train on all with `split="100/0/0"`.'
            )
        splits.append(Split(train, *map(units.items, np.split(rest, cuts(units.sizes[rest], [left - held])))))
    notes = []
    if held > len(train):
        notes.append("Where validation labels choose the epoch, the score rests on more labels than the shots.")
    if short := int((sizes <= shots).sum()):
        notes.append(f"{short} of the {len(sizes)} classes have no more labels than shots, so are never tested.")
    return Plan(splits, f"random {shots}-shot splits of the {units.kind}", tuple(notes))


def _by_time(
    data: Dataset, rank: int | None, known: NDArray[np.bool_], options: SplitOptions, shares: Sequence[float]
) -> Plan:
    """Runs repeat one split. Folds cut time into periods: each tests on one, and validates on the one before it."""
    name, kind, folds = str(options.split_by_time), data.level(rank, plural=True), options.folds
    times, of_edges = by_column.times(data, name, rank)
    timed, notes = known & ~np.isnan(times), []
    if untimed := int((known & ~timed).sum()):
        notes.append(f"There is no time for {untimed:,} of the {kind}, and those are in no part of the split.")
    if of_edges is None and data.edge_times is not None:
        notes.append(f"The edges' {data.schema.time!r} is not on the scale of {name!r}, so every part sees all edges.")
    shares = shares if options.split is None or options.all_train else _parse(options.split)
    if folds is not None:
        require(2 <= folds <= len(times), "folds", folds, f"from 2 to the {len(times)} {kind}")
        shares = [1 / (folds + 2)] * (folds + 2)
    moments, moment, sizes = np.unique(times[timed], return_inverse=True, return_counts=True)
    if len(moments) < len(shares):
        raise InputError(
            f"The labelled {kind} have {len(moments)} distinct times in {name!r}, but {len(shares)} periods are "
            "needed, and equal times stay together. Name a finer column in `split_by_time=`, or ask for fewer `folds=`."
        )
    starts = cuts(sizes, [max(1, round(share * sizes.sum())) for share in shares[1:]])
    items, period = np.flatnonzero(timed), np.searchsorted(starts, moment, side="right")
    # Copies of nodes are told by their edges, later ones too; and an edge that comes again is a new event.
    if options.group_duplicates and (rank is None or (of_edges is None and rank != PAIRS)):
        same = copies(by_column.without_column(data, name), rank)[items]
        new = period == pd.Series(period).groupby(same).transform("min").to_numpy()
        if not new.all() and len(np.unique(period[new])) == len(shares):
            notes.append(f"Copies of {kind} of an earlier period, {(~new).sum():,} in all, are in no part.")
            items, period = items[new], period[new]
    tested = range(2, len(shares)) if folds else [2] * (options.runs or 1)
    splits = [Split(items[period < k - 1], items[period == k - 1], items[period == k]) for k in tested]
    ends = [*moments[np.subtract(starts, 1)].tolist(), np.inf]
    timeline = None if of_edges is None else by_column.Timeline(of_edges, [tuple(ends[k - 2 : k + 1]) for k in tested])
    if timeline:
        notes.append("Each part sees only the edges that exist by its end.")
    description = f"{folds} folds" if folds else f"{_written(shares)} split"
    description += f" of the {kind} by the time {name!r}"
    description += f", over {len(splits)} seeds" if len(splits) > 1 and not folds else ""
    return Plan(splits, description, tuple(notes), np.flatnonzero(known) if options.all_train else None, timeline)


def _filled(found: Plan, units: Units) -> Plan:
    if not all(len(part) for split in found.splits for part in split):
        raise InputError(
            f"With {len(units.all)} labelled {units.kind}, {found.description} leave the training, validation or test "
            "part empty. Label more of them, or split them another way."
        )
    return found


def _written(shares: Sequence[float]) -> str:
    return "/".join(f"{100 * share:.3g}" for share in shares)


def _parse(shares: str | Sequence[float]) -> list[float]:
    try:
        parts = [float(part) for part in (re.split("[/,:]", shares) if isinstance(shares, str) else shares)]
    except ValueError:
        parts = []
    complete = len(parts) == 3 and any(math.isclose(sum(parts), total, rel_tol=0.011) for total in (1, 100))
    sound = complete and (min(parts) > 0 or parts[1:] == [0, 0])
    require(sound, "split", shares, "three shares above 0 that add up to 100, like 60/20/20; or 100/0/0")
    return [part / sum(parts) for part in parts]
