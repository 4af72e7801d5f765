"""From named columns to features, by a rule that is fitted on training rows and travels with the model."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray

from cocycle.data import Attributes, lookup
from cocycle.data.meshes.features import MEASURED
from cocycle.errors import InputError, TooLarge
from cocycle.ops import Operator
from cocycle.training.features.categories import Categories
from cocycle.training.features.scaling import Scaling
from cocycle.training.features.terms import Terms
from cocycle.training.metrics import Array

MAX_NUMBERS = 2**32
# The dense channels of one column of categories or text: fewer for many rows, so that its numbers stay in the budget.
FEWEST_CHANNELS, MOST_CHANNELS, BUDGET = 32, 1000, 2**26
MOST_SPARSE_TERMS = 2**13
WIDE = 256  # more sparse columns than this stay sparse
LARGEST_SPARSE_VALUE = 10


@dataclass(frozen=True)
class ColumnEncoder:
    """The channels of the numeric columns, which start with one for each in order; then of categories, and of text.

    Attributes
    ----------
    listed
        For wide sparse features, the typical size of each. A few are simply ``numeric``.
    wide
        Whether those and the text are given by `sparse`, and are not among the dense channels.
    """

    numeric: list[str]
    scaling: Scaling
    categories: dict[str, Categories]
    documents: dict[str, Terms] = field(default_factory=dict)
    listed: dict[str, float] = field(default_factory=dict)
    wide: bool = False

    @classmethod
    def fit(
        cls, attributes: Attributes, rows: Array, odd: bool = False, sparse: bool = False, robust: bool = True
    ) -> ColumnEncoder:
        """Flows are ``odd``. With ``sparse``, wide features may stay sparse.

        Unless ``robust``, each number has one affine channel, and each category one of its own.
        """
        attributes.require_sound(attributes.numeric)
        seen, most = attributes.take(rows), int(np.clip(BUDGET // max(len(rows), 1), FEWEST_CHANNELS, MOST_CHANNELS))
        numeric, listed = seen.numeric, _typical_sizes(seen)
        if seen.sparse and not (sparse and len(listed) > WIDE):
            numeric, listed = numeric + (list(listed) if robust else seen.sparse.names), {}
        _require_size(len(rows), len(numeric), "The training part")
        x, dates = lookup.numbers(seen, numeric, len(rows), "the data"), [numeric.index(name) for name in seen.dates]
        measured = [column for column, name in enumerate(numeric) if name in MEASURED]
        scaling = Scaling.fit_odd(x) if odd else Scaling.fit(x, dates, measured)
        categories = {name: Categories.fit(seen.text[name], most, not robust) for name in seen.categorical}
        documents = {name: Terms.fit(seen.text[name], MOST_SPARSE_TERMS if sparse else most) for name in seen.documents}
        return cls(
            numeric,
            scaling if robust else Scaling(scaling.shift, scaling.factor),
            {name: some for name, some in categories.items() if some.channels},
            {name: some for name, some in documents.items() if some.hashes},
            listed,
            sparse and len(listed) + sum(len(some.hashes) for some in documents.values()) > WIDE,
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> ColumnEncoder:
        """Formats 1 to 3 have only the first fields of each part, and a plain list for the categories."""
        categories = {
            name: Categories(some) if isinstance(some, list) else Categories(**some)
            for name, some in saved["categories"].items()
        }
        documents = {name: Terms(**some) for name, some in saved.get("documents", {}).items()}
        listed, wide = saved.get("listed", {}), saved.get("wide", False)
        return cls(saved["numeric"], Scaling(**saved["scaling"]), categories, documents, listed, wide)

    @property
    def names(self) -> list[str]:
        """Every column that it reads, but for wide sparse features."""
        return [*self.numeric, *self.categories, *self.documents]

    @property
    def channels(self) -> int:
        """The number of dense features."""
        coded = sum(some.channels for some in self.categories.values())
        return self.scaling.channels + coded + self._block_width - self.sparse_channels

    @property
    def sparse_channels(self) -> int:
        return self._block_width if self.wide else 0

    def __call__(self, attributes: Attributes, cells: int, where: str, warn: bool = False) -> torch.Tensor:
        """The dense features."""
        _require_size(cells, self.channels, where)
        x, start = np.zeros((cells, self.channels), np.float32), self.scaling.channels
        if cells == 0:
            return torch.from_numpy(x)
        width = sum(re.fullmatch(r"x\d+", name) is not None for name in self.numeric)
        if width and attributes.text.empty and f"x{width}" in attributes.numbers and f"x{width}" not in self.numeric:
            raise InputError(
                f"{where} has more than the {width} features that the model was trained on. Give the same ones."
            )
        self.scaling(lookup.numbers(attributes, self.numeric, cells, where), out=x[:, :start])
        for name, categories in self.categories.items():
            codes = categories(lookup.text(attributes, name, where), f"{name!r} in {where}", warn)
            x[np.flatnonzero(codes >= 0), start + codes[codes >= 0]] = 1
            start += categories.channels
        if start < self.channels:
            x[:, start:] = self._block(attributes, where).toarray()
        return torch.from_numpy(x)

    def sparse(self, attributes: Attributes, where: str) -> Operator | None:
        """The features that stay sparse, if any do."""
        return Operator.of(self._block(attributes, where)) if self.wide else None

    def outside(self, attributes: Attributes) -> NDArray[np.bool_]:
        """Which rows have a number far outside the training range."""
        cells = attributes.sparse.matrix.shape[0] if attributes.sparse else len(attributes.numbers)
        return self.scaling.outside(
            lookup.numbers(attributes, self.numeric, max(cells, len(attributes.text)), "the data")
        )

    @property
    def _block_width(self) -> int:
        return len(self.listed) + sum(len(terms.hashes) for terms in self.documents.values())

    def _block(self, attributes: Attributes, where: str) -> Any:
        parts = [terms(lookup.text(attributes, name, where)) for name, terms in self.documents.items()]
        if self.listed:
            x = lookup.sparse(attributes, list(self.listed), where)
            compressed = np.arcsinh(x.data / np.array(list(self.listed.values()))[x.indices]) / np.arcsinh(1)
            x.data = np.nan_to_num(compressed).clip(-LARGEST_SPARSE_VALUE, LARGEST_SPARSE_VALUE)
            parts.append(x)
        return scipy.sparse.hstack(parts, "csr", np.float32)


def uninformative(attributes: Attributes) -> list[str]:
    """Text columns with one value throughout, or with a value of its own for nearly every row, like a name."""
    counts = {name: attributes.text[name].nunique() for name in attributes.categorical}
    return [name for name, count in counts.items() if count <= 1 or count > max(20, 0.9 * len(attributes.text))]


def _typical_sizes(attributes: Attributes) -> dict[str, float]:
    """For each sparse feature that occurs, the geometric mean of its magnitudes."""
    if attributes.sparse is None:
        return {}
    names, x = attributes.sparse
    known = np.abs(x.data) > 0
    counts = np.bincount(x.indices[known], minlength=len(names))
    logs = np.bincount(x.indices[known], np.log(np.abs(x.data[known]), dtype=np.float64), len(names))
    return {names[column]: float(np.exp(logs[column] / counts[column])) for column in np.flatnonzero(counts)}


def _require_size(cells: int, channels: int, where: str) -> None:
    if cells * channels > MAX_NUMBERS:
        raise TooLarge(
            f"{where} would have {cells:,} rows of {channels:,} features, and the limit is "
            f"{MAX_NUMBERS:,} numbers. Leave out columns with many categories, with `ignore=`."
        )
