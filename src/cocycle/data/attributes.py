"""What is known about cells before it is turned into features."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from cocycle.errors import InputError
from cocycle.topology.simplify import Simplified

SPARSE = "feature:"  # starts the name of each column that comes from triples


def key(name: object) -> str:
    """Column names match whatever their letter case and spacing."""
    return " ".join(unicodedata.normalize("NFC", str(name)).replace("_", " ").casefold().split())


@dataclass(frozen=True, eq=False)
class Attributes:
    """Named columns, with a row per cell.

    Attributes
    ----------
    numbers
        The numeric columns.
    text
        Columns as they were written. Those that are not in ``numbers`` are categorical. Numeric
        ones, but for measurements, are here too, because a model may know as categories what a new
        file shows as digits.
    faults
        For a numeric column with a gap or a mistake, the error that using it must raise.
    sparse
        Whether some columns come from triples, where a feature that is not listed is 0 throughout.
    """

    numbers: pd.DataFrame = field(default_factory=pd.DataFrame)
    text: pd.DataFrame = field(default_factory=pd.DataFrame)
    faults: Mapping[str, str] = field(default_factory=dict)
    sparse: bool = False

    @classmethod
    def of(cls, values: NDArray[Any], where: str, prefix: str = "x") -> Attributes:
        """The columns x0, x1, ... of a matrix."""
        faults = {}
        for column in np.flatnonzero(~np.isfinite(values).all(axis=0)):
            row = np.argmin(np.isfinite(values[:, column]))
            faults[f"{prefix}{column}"] = (
                f"{where}, row {row}, column {column} (from 0) is {values[row, column]}, but features must be "
                "finite. Fill it in or remove the column."
            )
        names = [f"{prefix}{column}" for column in range(values.shape[1])]
        return cls(pd.DataFrame(values, columns=names, copy=False), faults=faults)

    @classmethod
    def of_positions(cls, values: NDArray[Any], where: str) -> Attributes:
        """As `of`, but up to three coordinates are called x, y and z."""
        found = cls.of(values, where)
        if values.shape[1] > 3:
            return found
        names = dict(zip(found.numeric, "xyz", strict=False))
        return cls(found.numbers.rename(columns=names), faults={names[n]: fault for n, fault in found.faults.items()})

    @property
    def numeric(self) -> list[str]:
        return list(self.numbers.columns)

    @property
    def categorical(self) -> list[str]:
        return [name for name in self.text.columns if name not in self.numbers]

    def require_sound(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self.faults:
                raise InputError(self.faults[name])

    def without(self, names: Iterable[str]) -> Attributes:
        names = list(names)
        numbers, text = (frame.drop(columns=names, errors="ignore") for frame in (self.numbers, self.text))
        faults = {name: fault for name, fault in self.faults.items() if name not in names}
        return replace(self, numbers=numbers, text=text, faults=faults)

    def with_zeros(self, names: Iterable[str]) -> Attributes:
        """With a column of zeros for each of these sparse features that is not listed."""
        absent = [name for name in names if self.sparse and name.startswith(SPARSE) and name not in self.numbers]
        if not absent:
            return self
        return self.beside(Attributes(pd.DataFrame(np.zeros((len(self.numbers), len(absent)), np.uint8), None, absent)))

    def take(self, rows: NDArray[Any]) -> Attributes:
        frames = (self.numbers, self.text)
        numbers, text = (frame.iloc[rows].reset_index(drop=True) if len(frame.columns) else frame for frame in frames)
        return replace(self, numbers=numbers, text=text)

    def beside(self, other: Attributes) -> Attributes:
        numbers, text = _beside(self.numbers, other.numbers), _beside(self.text, other.text)
        return Attributes(numbers, text, {**self.faults, **other.faults}, self.sparse or other.sparse)

    def as_categories(self, names: Iterable[str]) -> Attributes:
        names = [name for name in names if name in self.numbers]
        written = {name: self.numbers[name].map("{:.15g}".format) for name in names if name not in self.text}
        return replace(self.without(names), text=self.text.assign(**written)) if names else self

    def on_edges(self, simple: Simplified, merge: str | None) -> Attributes:
        """From a row per listed pair to a row per edge."""

        def merged(name: str, values: NDArray[Any], how: str | None) -> NDArray[Any]:
            return simple.merge(f"values of {name!r}", torch.tensor(values, dtype=torch.float64), how).numpy()

        if merge != "first":  # categories can only agree
            for name in self.categorical:
                simple.require_same(f"values of {name!r}", pd.factorize(self.text[name])[0])
        numbers = pd.DataFrame({name: merged(name, self.numbers[name].to_numpy(), merge) for name in self.numeric})
        text = self.text.iloc[simple.first].reset_index(drop=True) if len(self.text.columns) else self.text
        return Attributes(numbers, text, self.faults)


def _beside(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([left, right], axis=1) if left.shape[1] and right.shape[1] else left if left.shape[1] else right
