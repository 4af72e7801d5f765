"""Data sets of one complex each, as one data set of many."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from cocycle.data.attributes import Attributes, key
from cocycle.data.dataset import Dataset, Meshes
from cocycle.data.pairs import COUNT, Pairs
from cocycle.data.request import Request
from cocycle.data.schema import Schema
from cocycle.data.table.columns import read_columns
from cocycle.data.target import PAIRS, NoTarget, Target
from cocycle.errors import InputError
from cocycle.ops.pattern import offsets
from cocycle.topology import batch

MAX_NOTES = 10


def read_each(read: Callable[[Any, Request], Dataset], sources: Iterable[Any], request: Request) -> list[Dataset]:
    """A complex that lacks the targets' attributes is unlabelled, unless they all do."""
    parts, lacking = {}, {}
    for number, source in enumerate(sources):
        try:
            parts[number] = read(source, request)
        except NoTarget as error:
            lacking[number] = source, error.with_traceback(None)
    for number, (source, absence) in lacking.items():
        if not parts:
            raise absence
        data, like = read(source, replace(request, targets=())), next(iter(parts.values())).targets[0]
        notes = (*data.notes, "Read as unlabelled a complex that has none of the targets.")
        parts[number] = replace(data, target=_unknown(like, data.count(like.rank)), notes=notes)
    return [parts[number] for number in sorted(parts)]


def _unknown(like: Target, items: int) -> Target:
    return like.on(like.rank, np.full(items, -1))


def side_by_side(parts: Sequence[Dataset], name: str, names: Sequence[Any] | None = None) -> Dataset:
    """Columns are matched by name, and have gaps where a part lacks them."""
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
    kinds = [part.node_kinds for part in parts if part.node_kinds is not None]
    meshes = [part.meshes for part in parts if part.meshes is not None]
    data = Dataset(
        K,
        {rank: _columns(parts, rank) for rank in sorted({rank for part in parts for rank in part.attributes})},
        _targets(parts),
        name=name,
        names=None if names is None else np.array(names, object),
        notes=tuple(shown),
        flow_names=first.flow_names,
        roles={role: column for part in parts for role, column in part.roles.items()},
        schema=first.schema,
        complex_attributes=_columns(parts, None),
        pairs=_pairs(parts),
        directed=any(part.directed for part in parts),
        node_kinds=np.concatenate(kinds) if len(kinds) == len(parts) else None,
        meshes=Meshes(*map(np.concatenate, zip(*meshes, strict=True))) if len(meshes) == len(parts) else None,
    )
    if data.pairs and len({(part.directed, COUNT in part.columns_of(1).numbers) for part in parts}) > 1:
        return data.with_pairs(np.ones(data.count(PAIRS), bool))  # one rule merges the repeats of them all
    return data


def _pairs(parts: Sequence[Dataset]) -> Pairs | None:
    held = [part.pairs for part in parts if part.pairs]
    if len(held) < len(parts):
        return None

    def joined(given: list[torch.Tensor | None], neutral: float) -> torch.Tensor | None:
        if (like := next((x for x in given if x is not None), None)) is None:
            return None
        filled = (like.new_full((len(some.ends), *like.shape[1:]), neutral) for some in held)
        return torch.cat([blank if x is None else x for x, blank in zip(given, filled, strict=True)])

    starts = offsets([part.count(0) for part in parts])
    ends = np.concatenate([some.ends + start for some, start in zip(held, starts, strict=False)])
    weights, flows = joined([some.weights for some in held], 1), joined([some.flows for some in held], 0)
    return Pairs(ends, _columns(parts, PAIRS), weights, flows)


def _kind(part: Dataset) -> str:
    """What all the parts must share."""
    labels = "no labels" if part.target is None else f"a label per {part.level(part.target.rank)}"
    return f"of the {part.complex.domain} domain, with {labels}"


def _columns(parts: Sequence[Dataset], rank: int | None) -> Attributes:
    """A column is text if it is so in any part, and free text if that shows in any part or in them all together."""
    held = [(part.columns_of(rank), range(part.count(rank))) for part in parts if part.count(rank)]
    if not any(some.names for some, _ in held):
        return Attributes()
    written = list(dict.fromkeys(name for some, _ in held for name in some.text))
    held = [(some.as_categories(set(written) & set(some.numeric)), rows) for some, rows in held]
    numbers = pd.concat([some.numbers.reindex(rows) for some, rows in held], ignore_index=True)
    text = pd.concat([some.text.reindex(rows) for some, rows in held], ignore_index=True).fillna("")
    documents = {*read_columns(text, Schema(), "").documents, *(name for some, _ in held for name in some.documents)}
    faults = {name: fault for some, _ in reversed(held) for name, fault in some.faults.items()}
    dates = {name: kind for some, _ in held for name, kind in some.dates.items()}
    return Attributes(numbers, text, faults, dates, tuple(name for name in written if name in documents))


def _targets(parts: Sequence[Dataset]) -> Target | None:
    """Targets are matched by name, and are unknown in a part that lacks them."""
    if parts[0].target is None:
        return None
    _require_same_widths(parts)
    held = [{key(target.name): target for target in part.targets} for part in parts]
    joined = []
    for name in dict.fromkeys(name for targets in held for name in targets):
        like = next(targets[name] for targets in held if name in targets)
        pieces = [
            targets.get(name) or _unknown(like, part.count(like.rank))
            for part, targets in zip(parts, held, strict=True)
        ]
        joined.append(_target(pieces))
    return Target.joint(joined)


def _require_same_widths(parts: Sequence[Dataset]) -> None:
    seen: dict[str, tuple[Dataset, int]] = {}
    for part in parts:
        if part.target is None or not part.target.known.any():
            continue
        known = Counter(target.array or target.name for target in part.targets if target.array or target.known.any())
        for name, width in known.items():
            first, expected = seen.setdefault(name, (part, width))
            if width != expected:
                raise InputError(
                    f"The target {name!r} has another length in {part.name} than in {first.name}. Give it one "
                    "length, with NaN in the gaps; or, if it lists labels, pass `multilabel=`."
                )


def _target(targets: Sequence[Target]) -> Target:
    if any(target.separator for target in targets):
        return Target.of_lists((labels for t in targets for labels in t.labels), targets[0].name, targets[0].rank)
    # A part with no known label says nothing about their type.
    like = next((target for target in targets if target.known.any()), targets[0])
    targets = [t if t.known.any() else _unknown(like, len(t.labels)) for t in targets]
    numbers = [target.numbers for target in targets if target.numbers is not None]
    numeric = len(numbers) == len(targets)
    labels = pd.concat([t.labels if numeric else t.labels.astype("string") for t in targets], ignore_index=True)
    categorical = targets[0].categorical if len({target.categorical for target in targets}) == 1 else None
    return replace(
        targets[0], labels=labels, numbers=np.concatenate(numbers) if numeric else None, categorical=categorical
    )
