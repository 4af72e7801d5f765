"""From named columns to features, by a rule that is fitted on training rows and travels with the model."""

from __future__ import annotations

import logging
import re
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from cocycle.data import Attributes
from cocycle.data.attributes import key
from cocycle.data.table.columns import find_column
from cocycle.errors import InputError, TooLarge
from cocycle.training.metrics import Array

MAX_CATEGORIES = 1000  # per column; rarer values are coded as all zeros
MAX_NUMBERS = 2**32
CHUNK = 2**22  # numbers held in float64 at a time


@dataclass(frozen=True)
class Scaling:
    """``(x − shift) · factor`` for each column."""

    shift: list[float]
    factor: list[float]

    @classmethod
    def fit(cls, x: Array, odd: bool = False) -> Scaling:
        """Standardise; but only rescale a column that is mostly zero, and silence one that is constant.

        Flows are ``odd``: a shift would not change sign with them.
        """
        if len(x) == 0:
            return cls([0.0] * x.shape[1], [0.0] * x.shape[1])
        if odd:
            size = np.sqrt(np.square(x, dtype=np.float64).mean(axis=0))
            return cls([0.0] * x.shape[1], np.divide(1, size, out=np.zeros_like(size), where=size > 0).tolist())
        low, high = x.min(axis=0).astype(np.float64), x.max(axis=0).astype(np.float64)
        shift, spread = np.zeros(x.shape[1]), np.maximum(-low, high)
        dense = 2 * np.count_nonzero(x, axis=0) > len(x)
        shift[dense], spread[dense] = x[:, dense].mean(0, np.float64), x[:, dense].std(0, np.float64)
        varies = high - low > 1e-12 * np.maximum(-low, high)
        return cls(shift.tolist(), np.divide(1, spread, out=np.zeros_like(spread), where=varies).tolist())

    def __call__(self, x: Array, out: NDArray[np.float32]) -> None:
        shift, factor, rows = np.array(self.shift), np.array(self.factor), max(CHUNK // max(x.shape[1], 1), 1)
        for start in range(0, len(x), rows):
            out[start : start + rows] = (x[start : start + rows] - shift) * factor


@dataclass(frozen=True)
class ColumnEncoder:
    """Scaled numeric columns, then a one-hot code for each categorical column."""

    numeric: list[str]
    scaling: Scaling
    categories: dict[str, list[str]]

    @classmethod
    def fit(cls, attributes: Attributes, rows: Array, odd: bool = False) -> ColumnEncoder:
        attributes.require_sound(attributes.numeric)
        numbers = attributes.numbers.to_numpy()[rows] if attributes.numeric else np.empty((0, 0))
        categories = {}
        for name in attributes.categorical:
            counts = attributes.text[name].iloc[rows].value_counts().sort_index()
            categories[name] = sorted(counts.sort_values(ascending=False, kind="stable").index[:MAX_CATEGORIES])
        return cls(attributes.numeric, Scaling.fit(numbers, odd), categories)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> ColumnEncoder:
        return cls(saved["numeric"], Scaling(**saved["scaling"]), saved["categories"])

    @property
    def names(self) -> list[str]:
        """Every column that it reads."""
        return [*self.numeric, *self.categories]

    def outside(self, attributes: Attributes) -> NDArray[np.bool_]:
        """Which rows have a number far outside the training range."""
        x = self(attributes, max(len(attributes.numbers), len(attributes.text)), "the table").numpy()
        return (np.abs(x) > 10).any(axis=1)

    @property
    def channels(self) -> int:
        return len(self.numeric) + sum(map(len, self.categories.values()))

    def __call__(self, attributes: Attributes, cells: int, where: str, warn: bool = False) -> torch.Tensor:
        attributes = attributes.with_zeros(self.numeric)
        if cells * self.channels > MAX_NUMBERS:
            raise TooLarge(
                f"{where} would have {cells:,} rows of {self.channels:,} features, and the limit is "
                f"{MAX_NUMBERS:,} numbers. Leave out columns with many categories, with `ignore=`."
            )
        x = np.zeros((cells, self.channels), np.float32)
        if cells == 0:
            return torch.from_numpy(x)
        named = {key(name): name for name in attributes.numeric + attributes.categorical}

        def find(name: str) -> str:
            return named.get(key(name)) or find_column(name, named.values(), f"The model reads {name!r}, but {where}")

        numeric = [find(name) for name in self.numeric]
        if text := [name for name in numeric if name not in attributes.numbers]:
            raise InputError(f"The model reads {text[0]!r} as numbers, but in {where} it holds text or is empty.")
        width = sum(re.fullmatch(r"x\d+", name) is not None for name in self.numeric)
        if width and attributes.text.empty and f"x{width}" in named and f"x{width}" not in self.numeric:
            raise InputError(
                f"{where} has more than the {width} features that the model was trained on. Give the same ones."
            )
        attributes.require_sound(numeric)
        if numeric:
            self.scaling(attributes.numbers[numeric].to_numpy(), out=x[:, : len(numeric)])
        start = len(numeric)
        for name, values in self.categories.items():
            codes = _codes(
                attributes.as_categories([find(name)]).text[find(name)], values, f"{name!r} in {where}", warn
            )
            x[np.flatnonzero(codes >= 0), start + codes[codes >= 0]] = 1
            start += len(values)
        return torch.from_numpy(x)


def _codes(column: pd.Series, categories: list[str], where: str, warn: bool) -> Array:
    """Each row's category, or −1. A value that was not seen may be one that was, spelt another way."""
    rows, values = pd.factorize(column)
    known = {_meaning(name): code for code, name in enumerate(categories)}
    exact = pd.Index(categories).get_indexer(values)
    codes = np.array(
        [code if code >= 0 else known.get(_meaning(value), -1) for code, value in zip(exact, values, strict=True)]
    )
    if warn and (unseen := int((codes[rows] < 0).sum())):
        found = f"{where} has values that training never saw, such as {values[codes.argmin()]!r}"
        if unseen == len(rows):
            raise InputError(
                f"{found}, in every row. The model knows {', '.join(map(repr, categories[:10]))}; use those."
            )
        logging.getLogger("cocycle").warning("The column %s, in %d rows. They count as no category.", found, unseen)
    return codes[rows]


def _meaning(value: str) -> str | float:
    text = {"true": "1", "false": "0"}.get(key(value), key(value))
    return float(text) if re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d*)?", text) else text


def uninformative(attributes: Attributes) -> list[str]:
    """Text columns with one value throughout, or with a value of its own for nearly every row, like a name."""
    counts = {name: attributes.text[name].nunique() for name in attributes.categorical}
    return [name for name, count in counts.items() if count <= 1 or count > max(20, 0.9 * len(attributes.text))]
