"""What is known about cells before it is turned into features."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cocycle.errors import InputError

COMMA_NUMBER = "number with a decimal comma"
SPARSE = "feature:"  # starts the name of each column that comes from triples


@lru_cache(2**15, typed=True)
def key(name: object) -> str:
    """Column names match whatever their letter case and spacing."""
    return " ".join(unicodedata.normalize("NFC", str(name)).replace("_", " ").casefold().split())


class NoColumn(InputError):
    """A column that was named is not there."""


def find_column(name: str, columns: Iterable[str], where: object) -> str:
    named = {key(column): column for column in columns}
    if key(name) not in named:
        shown = ", ".join(map(repr, list(named.values())[:20])) + (", ..." if len(named) > 20 else "")
        raise NoColumn(f"{where} has no column {name!r}; its columns are: {shown or 'none'}.")
    return named[key(name)]


class SparseColumns(NamedTuple):
    """Numeric columns that are 0 wherever their SciPy ``csr_array`` has no entry. So is any that is not named."""

    names: list[str]
    matrix: Any


@dataclass(frozen=True, eq=False)
class Attributes:
    """Named columns, with a row per cell.

    Attributes
    ----------
    numbers, text
        The numeric columns, with NaN in their gaps; and the others, with empty strings in theirs.
    faults
        For a numeric column with a mistake, the error that using it must raise.
    dates
        The columns of ``numbers`` that are seconds since 1970, each with the kind of date that was written.
    documents
        The columns of ``text`` that are free text. The others are categorical.
    commas
        The columns that were written with a decimal comma.
    """

    numbers: pd.DataFrame = field(default_factory=pd.DataFrame)
    text: pd.DataFrame = field(default_factory=pd.DataFrame)
    faults: Mapping[str, str] = field(default_factory=dict)
    dates: Mapping[str, str] = field(default_factory=dict)
    documents: tuple[str, ...] = ()
    sparse: SparseColumns | None = None
    commas: tuple[str, ...] = ()

    @classmethod
    def of(cls, values: NDArray[Any], where: str, prefix: str = "x") -> Attributes:
        """The columns x0, x1, ... of a matrix."""
        faults = {}
        for column in np.flatnonzero(np.isinf(values).any(axis=0)):
            row = np.argmax(np.isinf(values[:, column]))
            faults[f"{prefix}{column}"] = (
                f"{where}, row {row}, column {column} (from 0) is {values[row, column]}, but features must be "
                "finite. Write NaN for a gap, or remove the column."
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
        """Dates among them."""
        return self.numbers.columns.tolist()

    @property
    def categorical(self) -> list[str]:
        return [name for name in self.text.columns if name not in self.documents]

    @property
    def names(self) -> list[str]:
        """Of all the columns but the sparse ones."""
        return self.numeric + self.text.columns.tolist()

    @property
    def kinds(self) -> dict[str, str]:
        """As `Schema.columns` has them."""
        commas = set(self.commas)
        numbers = {name: self.dates.get(name, COMMA_NUMBER if name in commas else "number") for name in self.numeric}
        return numbers | dict.fromkeys(self.categorical, "category") | dict.fromkeys(self.documents, "text")

    def require_sound(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self.faults:
                raise InputError(self.faults[name])

    def without(self, names: Iterable[str]) -> Attributes:
        if not (gone := set(names)):
            return self
        return replace(
            self,
            numbers=self.numbers.drop(columns=gone, errors="ignore"),
            text=self.text.drop(columns=gone, errors="ignore"),
            faults={name: fault for name, fault in self.faults.items() if name not in gone},
            dates={name: kind for name, kind in self.dates.items() if name not in gone},
            documents=tuple(name for name in self.documents if name not in gone),
        )

    def only(self, names: Iterable[str]) -> Attributes:
        return replace(self.without(set(self.names) - set(names)), sparse=None)

    def take(self, rows: NDArray[Any]) -> Attributes:
        """Some rows, by their positions or by a mask."""
        frames = (self.numbers, self.text)
        numbers, text = (frame.iloc[rows].reset_index(drop=True) if len(frame.columns) else frame for frame in frames)
        sparse = self.sparse and self.sparse._replace(matrix=self.sparse.matrix[rows])
        return replace(self, numbers=numbers, text=text, sparse=sparse)

    def beside(self, other: Attributes) -> Attributes:
        """At most one of the two has sparse columns."""
        return Attributes(
            _beside(self.numbers, other.numbers),
            _beside(self.text, other.text),
            {**self.faults, **other.faults},
            {**self.dates, **other.dates},
            self.documents + other.documents,
            self.sparse or other.sparse,
            self.commas + other.commas,
        )

    def as_categories(self, names: Iterable[str]) -> Attributes:
        names = list(names)
        numeric = [name for name in names if name in self.numbers]
        written = {name: self.numbers[name].map("{:.15g}".format).replace("nan", "") for name in numeric}
        rest, documents = self.without(numeric), tuple(name for name in self.documents if name not in names)
        return replace(rest, text=_beside(rest.text, pd.DataFrame(written)), documents=documents) if names else self


def _beside(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([left, right], axis=1) if left.shape[1] and right.shape[1] else left if left.shape[1] else right
