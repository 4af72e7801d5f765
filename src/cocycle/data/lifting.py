"""Lifting a data set: its columns and labels stay with their cells."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from cocycle import plugins, user_code
from cocycle.data import lookup
from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset
from cocycle.errors import InputError, TooLarge, require
from cocycle.topology import Complex, batch
from cocycle.topology.lift import LIFTINGS, by_name
from cocycle.topology.lift.names import OF_POINTS

Lift = str | Callable[[Complex], Complex] | None
"""A lifting's name with its options, such as ``"cliques:rank=3"``, or a function from a complex to a complex."""


@dataclass(frozen=True)
class Lifting:
    """A lifting with its options. ``digest`` identifies the code of a user's own, and is None for a built-in one."""

    name: str
    function: Callable[[Complex], Complex] = field(compare=False)
    digest: str | None = None

    @classmethod
    def of(cls, lift: Lift) -> Lifting | None:
        if lift is None:
            return None
        registered = plugins.registered("lifting")
        if isinstance(lift, str):
            own = registered.get(cls.stem(lift))
            return cls(lift, by_name(lift), own and plugins.digest(own))
        require(callable(lift), "The lifting", lift, "a name, or a function of a complex")
        if name := next((name for name, known in (LIFTINGS | registered).items() if known is lift), None):
            return cls.of(name)
        user_code.pickle_by_value(lift)
        return cls(getattr(lift, "__name__", "lifting"), lift, plugins.digest(lift))

    @staticmethod
    def stem(name: str) -> str:
        """The name without its options."""
        return re.split("[:,]", name.lower())[0]

    def coordinates(self, data: Dataset) -> list[str]:
        """The node columns that it is given as features, if it measures distances or is a user's own.

        They are all numbers but the dates, whose seconds would swamp every other distance. Where there are none,
        ``knn`` reads the categories, one-hot.
        """
        reads_features = self.digest is not None or self.stem(self.name) in OF_POINTS
        nodes = data.attributes.get(0, Attributes())
        listed = nodes.sparse.names if nodes.sparse else []
        if self.digest is not None and data.count(0) * len(listed) > lookup.MAX_DENSIFIED:
            listed = []  # it may well not read them
        numeric = [name for name in nodes.numeric if name not in nodes.dates] + listed if reads_features else []
        return nodes.categorical if self.stem(self.name) == "knn" and not numeric else numeric

    def __call__(self, data: Dataset, columns: Sequence[str] = ()) -> Dataset:
        """The columns of cells that the lifting replaces are left out, with a note; labels on them are refused.

        A gap in the ``columns`` counts as their median.
        """
        K, target = data.complex, data.target
        # A lifting carries features along with their cells, so row numbers show what became of each rank.
        numbers = {r: torch.arange(1, K.count(r) + 1, dtype=torch.float64)[:, None] for r in range(1, K.rank + 1)}
        points = {}
        if columns:
            x = torch.tensor(self._points(data, columns))
            points[0] = torch.where(x.isnan(), x.nanmedian(dim=0).values.nan_to_num(), x) if x.isnan().any() else x
        result = self._apply(K.with_features(numbers | points))
        lost = {
            r for r, rows in numbers.items() if r not in result.features or not torch.equal(result.features[r], rows)
        }
        if target is not None and target.rank in lost:
            remedy = "Choose a model of the data's own domain, or a lifting that leaves those cells alone."
            if (
                self.name.lower() == "singletons"
            ):  # as a lifting, it would put hyperedges of its own among the predictions
                remedy = "Set singletons=true, which adds them within the model."
            raise InputError(
                f"The labels are on {data.level(target.rank, plural=True)}, which {self.name} replaces or adds to. "
                + remedy
            )
        described = {rank for rank, some in data.attributes.items() if some.names} & lost
        left_out = {
            "columns": described,
            "flows": set(K.flows) - set(result.flows),
            "weights": set(K.weights) - set(result.weights),
        }
        notes = [
            f"The lifting {self.name} leaves out the {kind} of the {data.level(rank, plural=True)}."
            for kind, ranks in left_out.items()
            for rank in sorted(ranks)
        ]
        return replace(
            data,
            complex=replace(result, features={}),
            attributes={rank: some for rank, some in data.attributes.items() if rank not in lost},
            notes=(*data.notes, *notes),
        )

    def _points(self, data: Dataset, columns: Sequence[str]) -> NDArray[Any]:
        nodes = data.columns_of(0)
        if self.stem(self.name) != "knn" or not set(columns) <= set(nodes.categorical):
            return lookup.numbers(nodes, columns, data.count(0), data.name)
        categories = nodes.text[list(columns)]
        if (count := categories.nunique().sum()) * len(categories) > lookup.MAX_DENSIFIED:
            raise TooLarge(f"The nodes have {count:,} categories, too many for knn. Leave out columns with `ignore=`.")
        return pd.get_dummies(categories).to_numpy(np.float32)

    def _apply(self, K: Complex) -> Complex:
        """A function that builds its result from scratch knows of no batches, and so gets each complex alone."""
        result = self.function(K)
        if not isinstance(result, Complex):
            raise InputError(f"The lifting {self.name} returned {type(result).__name__}, but must return a Complex.")
        if len(result) != len(K) and len(K) > 1:
            result = batch([self._apply(K[number]) for number in range(len(K))])
        if result.count(0) != K.count(0):
            raise InputError(
                f"The lifting {self.name} turned {K.count(0):,} nodes into {result.count(0):,}, but must keep all. "
                "If it builds a new complex, give that nodes=K.count(0)."
            )
        if result.given_ids is not None and not np.array_equal(result.ids, K.ids):
            raise InputError(
                f"The lifting {self.name} renamed or reordered the nodes, which would lose their features and labels. "
                "If it builds a new complex from ids, give that nodes=K.ids."
            )
        return replace(result, given_ids=K.given_ids)
