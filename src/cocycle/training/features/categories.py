"""Categories as one-hot codes: the frequent ones, and one for the rest."""

from __future__ import annotations

import logging
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cocycle.data.attributes import key
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices


@dataclass(frozen=True)
class Categories:
    """``rest`` is the share of training rows that had another value. If there were any, they have the last channel."""

    values: list[str]
    rest: float = 0.0

    @classmethod
    def fit(cls, column: pd.Series, most: int, keep_single: bool = False) -> Categories:
        """A value in one row alone teaches nothing, and may name someone."""
        counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        kept = counts[counts > (0 if keep_single else 1)].iloc[:most]
        return cls(sorted(kept.index), 0.0 if keep_single or kept.empty else float(1 - kept.sum() / len(column)))

    @property
    def channels(self) -> int:
        return len(self.values) + (self.rest > 0)

    def __call__(self, column: pd.Series, where: str, warn: bool) -> Indices:
        """Each row's channel, or −1. A value that was not seen may be one that was, spelt another way."""
        rows, values = pd.factorize(column)
        codes = pd.Index(self.values).get_indexer(values)
        known = {_meaning(name): code for code, name in enumerate(self.values)}
        codes[codes < 0] = [known.get(_meaning(value), -1) for value in values[codes < 0]]
        unknown = (codes < 0) & (values != "")
        if warn and (count := int(unknown[rows].sum())) > 2 * self.rest * len(rows):
            found = f"{where} has values that training never saw, such as {values[unknown.argmax()]!r}"
            if count == len(rows) and self.rest**count < 1e-6:
                knows = ", ".join(map(repr, self.values[:10]))
                raise InputError(f"{found}, in every row. The model knows {knows}; use those.")
            fate = "one of its rare values" if self.rest else "no category"
            logging.getLogger("cocycle").warning("The column %s, in %d rows. They count as %s.", found, count, fate)
        return np.where(codes < 0, len(self.values) if self.rest else -1, codes)[rows]


def _meaning(value: str) -> str | float:
    text = {"true": "1", "false": "0"}.get(key(value), key(value))
    return float(text) if re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d*)?", text) else text
