"""Data sets of one complex each, as one data set of many."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset, Target
from cocycle.errors import InputError
from cocycle.topology import batch

MAX_NOTES = 10


def side_by_side(parts: Sequence[Dataset], name: str, names: Sequence[Any] | None = None) -> Dataset:
    """Columns are matched by name. Where a part lacks one, its text is empty and its numbers are a fault."""
    if len(parts) == 1:
        return replace(parts[0], name=name, names=None if names is None else np.array(names, object))
    first = parts[0]
    if other := next((part for part in parts if _kind(part) != _kind(first)), None):
        raise InputError(
            f"{first.name} is {_kind(first)}, but {other.name} is {_kind(other)}. Keep one kind in {name}."
        )
    K = batch([part.complex for part in parts])
    notes = Counter(note for part in parts for note in part.notes)
    shown = [f"{note} (In {count:,} of {len(parts):,}.)" for note, count in notes.most_common(MAX_NOTES)]
    if any(part.splits for part in parts):
        shown.append("Left out the splits that the complexes have of their own.")
    return Dataset(
        K,
        {rank: _columns(parts, rank) for rank in sorted({rank for part in parts for rank in part.attributes})},
        _target([part.target for part in parts if part.target]),
        name=name,
        names=None if names is None else np.array(names, object),
        notes=tuple(shown),
        flow_names=first.flow_names,
        roles={role: column for part in parts for role, column in part.roles.items()},
    )


def _kind(part: Dataset) -> str:
    """What all the parts must share."""
    labels = "no labels" if part.target is None else f"a label per {part.level(part.target.rank)}"
    return f"of the {part.complex.domain} domain, with {labels}"


def _columns(parts: Sequence[Dataset], rank: int) -> Attributes:
    held = [(part, part.attributes.get(rank, Attributes())) for part in parts if part.count(rank)]
    if not held:
        return Attributes()
    categorical = list(dict.fromkeys(name for _, some in held for name in some.categorical))
    numbers, text, faults = [], [], dict[str, str]()
    numeric = dict.fromkeys(name for _, some in held for name in some.numeric if name not in categorical)
    written = categorical + [name for name in numeric if all(name in some.text for _, some in held)]
    for part, some in held:
        some, rows = some.as_categories(categorical) if categorical else some, range(part.count(rank))
        numbers.append(some.numbers.reindex(rows))
        text.append(some.text.reindex(rows, columns=written, fill_value=""))
        lacking = {
            name: f"{part.name} has no {name!r} on its {part.level(rank, plural=True)}, as the others have. Add it, "
            "or pass --ignore with that name."
            for name in numeric.keys() - set(some.numeric)
        }
        faults = lacking | dict(some.faults) | faults
    faults = dict(sorted(faults.items()))
    return Attributes(pd.concat(numbers, ignore_index=True), pd.concat(text, ignore_index=True), faults)


def _target(targets: Sequence[Target]) -> Target | None:
    if not targets:
        return None
    numbers = [target.numbers for target in targets if target.numbers is not None]
    numeric = len(numbers) == len(targets)
    labels = pd.concat([t.labels if numeric else t.labels.astype("string") for t in targets], ignore_index=True)
    categorical = targets[0].categorical if len({target.categorical for target in targets}) == 1 else None
    return replace(
        targets[0], labels=labels, numbers=np.concatenate(numbers) if numeric else None, categorical=categorical
    )
