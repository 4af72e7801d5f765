"""What goes to a part of a split as a whole, and how such units are dealt out at random."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import NDArray

from cocycle.data.dataset import Split
from cocycle.ops.pattern import Indices, offsets

VALIDATION_SHARE = 0.15  # of the training part, where no validation part is given


@dataclass(frozen=True)
class Units:
    """Single items, complexes with all of their cells, groups, or items with their copies.

    Attributes
    ----------
    of_item, known
        The unit of each item, and whether the item is labelled.
    strata, sizes
        For each unit, the class whose shares are kept; and how much it counts towards a part's share.
    """

    kind: str
    of_item: Indices
    known: NDArray[np.bool_]
    strata: Indices | None
    sizes: Indices

    @classmethod
    def of(cls, kind: str, of_item: Indices, known: NDArray[np.bool_], strata: Indices | None) -> Units:
        """Each labelled unit counts as one."""
        return cls(kind, of_item, known, strata, np.bincount(of_item[known], minlength=len(known)).clip(max=1))

    @property
    def all(self) -> Indices:
        return np.flatnonzero(self.sizes)

    def joined(self, groups: Indices) -> Units:
        """With the labelled items that share a number in one unit. −1 joins nothing."""
        from scipy.sparse.csgraph import connected_components

        shared, count = self.known & (groups >= 0), len(self.sizes)
        own, group = self.of_item[shared], groups[shared]
        first = np.zeros(group.max(initial=0) + 1, np.int64)
        first[group] = own
        if (first[group] == own).all():
            return self
        links = scipy.sparse.coo_array((np.ones(len(own), bool), (own, first[group])), (count, count))
        unit, strata = connected_components(links, directed=False)[1].astype(np.int64), None
        if self.strata is not None:  # the commonest
            tally = pd.DataFrame({"unit": unit, "stratum": self.strata, "size": self.sizes})
            tally = tally.groupby(["unit", "stratum"]).sum().sort_values("size", kind="stable").reset_index()
            strata = tally.drop_duplicates("unit", keep="last").sort_values("unit")["stratum"].to_numpy()
        return replace(self, of_item=unit[self.of_item], strata=strata, sizes=np.bincount(unit, self.sizes).astype(int))

    def within(self, items: Indices) -> Units:
        """As if only these items were labelled."""
        known = np.zeros_like(self.known)
        known[items] = True
        present = np.bincount(self.of_item[known], minlength=len(self.sizes))
        return replace(self, known=known, sizes=np.minimum(self.sizes, present))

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
        """Parts as near to these shares as whole units allow. A unit too large for the later ones trains."""
        dealt = self.shuffled(units, np.random.default_rng(seed), grouped=False)
        held = [max(1, round(fraction * self.sizes[units].sum())) for fraction in fractions[1:]]
        too_large = self.sizes[dealt] > max(held)
        if self.sizes[dealt[~too_large]].sum() < sum(held):
            too_large = self.sizes[dealt] > 2 * max(held)
        if (~too_large).sum() >= len(held):
            dealt = dealt[np.argsort(~too_large, kind="stable")]
        return np.split(dealt, cuts(self.sizes[dealt], held))

    def folds(self, count: int, seed: int) -> list[Split]:
        dealt = self.shuffled(self.all, np.random.default_rng(seed), grouped=True)
        dealt = dealt[np.argsort(-self.sizes[dealt], kind="stable")]
        tests = [dealt[fold::count] for fold in range(count)]
        rests = (self.items(np.setdiff1d(self.all, test)) for test in tests)
        return [self.validated(rest, self.items(tests[i]), [seed, i]) for i, rest in enumerate(rests)]

    def validated(self, train: Indices, test: Indices, seed: Any) -> Split:
        """With a validation part carved out of these training items."""
        _, held = self.divide(np.unique(self.of_item[train]), (1 - VALIDATION_SHARE, VALIDATION_SHARE), seed)
        moved = np.isin(self.of_item[train], held)
        return Split(train[~moved], train[moved], test)


def cuts(sizes: Indices, wanted: Sequence[float]) -> list[int]:
    """Where to cut a row of units, so that the parts after the first have about the wanted sizes, and none is empty.

    >>> cuts(np.array([5, 5, 1, 3, 4]), [4, 4]), cuts(np.array([1, 1, 1, 90]), [20, 20])
    ([2, 4], [1, 3])
    """
    totals, found = offsets(sizes), [len(sizes)]
    for before, size in reversed(list(enumerate(wanted, 1))):
        nearest = int(np.argmin(abs(totals[found[0]] - totals - size)))
        found.insert(0, max(min(max(nearest, before), found[0] - 1), 0))
    return found[:-1]
