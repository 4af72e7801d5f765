"""The features that reach the readout directly: the columns of whole complexes, or of the rows of an edge list."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cocycle.data import Attributes, Dataset
from cocycle.data.target import PAIRS
from cocycle.errors import InputError
from cocycle.nn import Inputs
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.training.features.columns import ColumnEncoder


@dataclass(frozen=True)
class ItemEncoder:
    """``rank`` is `PAIRS`, or None for whole complexes."""

    rank: int | None
    columns: ColumnEncoder

    @classmethod
    def fit(cls, data: Dataset, train: Indices, sparse: bool) -> ItemEncoder | None:
        """None where the complex already holds all that is known of the items.

        ``sparse`` columns, such as a fingerprint, suit trees. A readout would only memorise them.
        """
        if data.target is None or (rank := data.target.rank) not in (PAIRS, None):
            return None
        columns = own_columns(data, rank)
        encoder = cls(rank, ColumnEncoder.fit(columns if sparse else replace(columns, sparse=None), train))
        return encoder if rank == PAIRS or encoder.channels else None

    @property
    def channels(self) -> int:
        return self.columns.channels

    def __call__(self, data: Dataset, K: Complex, warn: bool = False) -> Inputs:
        """K is the data's complex, with its features."""
        if self.rank == PAIRS and data.pairs is None:
            raise InputError(
                f"The model predicts for the rows of an edge list, and {data.name} has none. Give a table of edges."
            )
        pairs = data.pairs.ends.astype(np.int64) if data.pairs and self.rank == PAIRS else None
        where = f"the {'table of `labels=`' if pairs is None else 'edge table'} of {data.name}"
        x = self.columns(own_columns(data, self.rank), data.count(self.rank), where, warn) if self.channels else None
        return Inputs.of(K, pairs, x)

    def to_dict(self) -> dict[str, Any]:
        return {"rank": self.rank, "columns": self.columns.to_dict()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> ItemEncoder:
        return cls(saved["rank"], ColumnEncoder.from_dict(saved["columns"]))


def own_columns(data: Dataset, rank: int | None) -> Attributes:
    """A row's weight and flows are among its columns, since those of its edge add up over the repeats."""
    if rank is None or data.pairs is None:
        return data.columns_of(rank)
    weights, flows = data.pairs.weights, data.pairs.flows
    numbers = {} if weights is None else {"(weight)": weights.numpy()}
    if flows is not None:
        numbers |= {f"(flow {number})": flow for number, flow in enumerate(flows.numpy().T, 1)}
    return data.pairs.columns.beside(Attributes(pd.DataFrame(numbers)))
