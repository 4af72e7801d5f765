"""Labels that stand for no label, such as −1 or "unknown"."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cocycle.data.attributes import key
from cocycle.data.schema import Schema
from cocycle.data.target import Target
from cocycle.errors import InputError
from cocycle.options import keyword

_WORDS = re.compile(
    r"unk(?:nown)?|unlabell?ed|unclassified|unassigned|undefined|unspecified|missing|tb[dc]|\?+|--+"
    r"|(?:not?) (?:label(?:l?ed)?|known|available|data)"
)
_PLAIN_WORDS = ("none", "-")  # these are often classes, so only a majority of them is in doubt
_NUMBERS = (-1, -9, -99, -100, -999, -9999, -99999)
_HIGH_NUMBERS = (99, 255, 999, 9999, 65535, 99999)


def without_labels(target: Target, values: Sequence[str]) -> Target:
    """With the items that have one of these labels unlabelled, however it is spelt."""
    if not values or target.separator:
        return target
    unknown = target.labels.astype("string").map(key, na_action="ignore").isin(set(map(key, values))).to_numpy()
    if target.numbers is not None:
        unknown = unknown | np.isin(target.numbers, pd.to_numeric(list(values), errors="coerce"))
    return target.on(target.rank, np.where(unknown, -1, np.arange(len(unknown)))) if unknown.any() else target


def require_no_placeholders(target: Target, schema: Schema) -> None:
    for one in target.singles:
        if one.separator or one.oriented or schema.keeps_as_written(one.name) or schema.keeps(one.name):
            continue
        for value, count in _placeholders(one):
            raise InputError(
                f"The target {one.name!r} is {value} for {count:,} of {one.known.sum():,} items. If that means that "
                f"the label is not known, load the data with {keyword('unlabelled', value)}. If it is a class, use "
                f"{keyword('categorical', one.name)}; or, for a true quantity, {keyword('keep', one.name)}."
            )


def _placeholders(target: Target) -> Iterator[tuple[str, int]]:
    if target.numbers is None:
        for label, count in target.labels.value_counts().head(1000).items():
            word, is_majority = key(label), 2 * count > target.known.sum()
            if _WORDS.fullmatch(word) or word == "-1" or (word in _PLAIN_WORDS and is_majority):
                yield str(label), count
        return
    values, counts = np.unique(target.numbers[target.known], return_counts=True)
    if len(values) > 2 and values[-1] in _HIGH_NUMBERS and counts[-1] > 1 and values[-2] < values[-1] / 3:
        yield f"{values[-1]:g}", int(counts[-1])
    if len(values) < 3 or values[0] not in _NUMBERS:  # −1 and 1 are two classes
        return
    if values[0] == -1:
        are_signs = values.tolist() == [-1, 0, 1] and target.rank != 0
        stands_apart = values[1] >= 0 and (not are_signs or 2 * counts[0] > counts.sum())
    else:
        stands_apart = values[1] >= 0 or (values[0] <= -999 and values[1] > values[0] / 2)
    if stands_apart and (counts[0] > 1 or values[0] <= -99):
        yield f"{values[0]:g}", int(counts[0])
