"""The user's targets, and the columns to leave out or read as categories, for data that is not a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from cocycle.data.attributes import Attributes, find_column, key
from cocycle.data.dataset import Dataset, Split
from cocycle.data.multilabel import split_labels, with_separator_hint
from cocycle.data.request import Request
from cocycle.data.table import Table
from cocycle.data.table.columns import read_target
from cocycle.data.target import PAIRS, Target, named
from cocycle.data.unlabelled import require_no_placeholders, without_labels
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.topology.complex import KINDS
from cocycle.topology.simplify import Simplified
from cocycle.topology.structure import Domain


def select_columns(data: Dataset, request: Request) -> Dataset:
    if not request.targets and not request.ignore and not request.categorical:
        return data
    stored = [name for target in data.targets for name in (target.name, target.array) if name]
    if request.targets:
        data = _with_chosen_targets(data, request)
    for name in request.named_columns:
        find_column(name, [*column_names(data), *stored, *request.joined, *request.targets], data.name)
    classes = [target for name in request.categorical for target in named(data.targets, name)]
    if classes:
        targets = [replace(target, categorical=True) if target in classes else target for target in data.targets]
        data = replace(data, target=Target.joint(targets))
    return _with_columns_as(data, request.ignore, request.categorical)


def with_final_targets(data: Dataset, request: Request) -> Dataset:
    """In the user's order, whichever tables they came from, and with their lists of labels split."""
    targets = [target for name in request.targets for target in named(data.targets, name)] or list(data.targets)
    targets = [without_labels(target, request.unlabelled) for target in targets]
    if request.merge == "same" and data.pairs and targets and targets[0].rank == PAIRS:
        simple = Simplified(data.pairs.ends, data.count(0), lambda row: f"row {row + 1} of {data.name}")
        simple.require_same("labels", pd.factorize(Target.joint(targets).labels)[0])
        targets = [target.on(1, simple.first) for target in targets]
    if request.multilabel is None:
        targets = list(map(with_separator_hint, targets))
    elif not targets and not request.saved:
        raise InputError("`multilabel=` needs a target that lists labels. Name that column with `target=`.")
    else:
        targets = [split_labels(one, request.multilabel, request.keeps_as_written(one.name)) for one in targets]
    if targets and not request.saved:
        require_no_placeholders(Target.joint(targets), request.overlaid(data.schema))
    return data if tuple(targets) == data.targets else replace(data, target=Target.joint(targets))


def _with_chosen_targets(data: Dataset, request: Request) -> Dataset:
    """Each is a stored target or a column of the nodes. The stored ones that are not chosen are left out."""
    nodes, chosen = data.attributes.get(0, Attributes()), []
    for wanted in request.targets:
        if found := named(data.targets, wanted):
            chosen += found
            continue
        stored = [target.name for target in data.targets]
        name = find_column(wanted, [*nodes.names, *stored, *request.joined], data.name)
        values = nodes.numbers[name] if name in nodes.numeric else nodes.text[name].replace("", None)
        chosen.append(Target.of(values, name, 0))
    if tuple(chosen) != data.targets:
        data = data.with_target(Target.joint(chosen))
    if chosen[0].rank == 0 and 0 in data.attributes:
        data = replace(data, attributes={**data.attributes, 0: nodes.without(target.name for target in chosen)})
    return data


def with_table_targets(
    data: Dataset, table: Table, request: Request, rank: int | None, rows: Indices | None
) -> tuple[Dataset, Table]:
    """Move the targets that a table has to the data, beside those that the request found elsewhere.

    ``rows`` has the row of each item, or −1; by default they are in order.
    """
    if not (names := list(filter(request.predicts, table.cells))):
        return data, table
    others = [target for name in request.without_targets(names).targets for target in named(data.targets, name)]
    read = [read_target(table, name, request) for name in names]
    read = read if rows is None else [target.on(rank, rows) for target in read]
    return data.with_target(Target.joint(others + read)), table.without(*names)


def has_heading(table: Table, name: str) -> bool:
    """Whether a table whose header is not yet known has a column of that name."""
    return table.find_header(lambda names: key(name) in names) is not None


def column_names(data: Dataset) -> list[str]:
    return [name for some in data.columns.values() for name in some.names]


def _with_columns_as(data: Dataset, ignored: Sequence[str], as_text: Sequence[str]) -> Dataset:
    ignore, categorical = (
        [name for name in column_names(data) if key(name) in map(key, names)] for names in (ignored, as_text)
    )
    return data.with_columns({r: some.without(ignore).as_categories(categorical) for r, some in data.columns.items()})


def without_hyperedges(data: Dataset, request: Request) -> Dataset:
    """Leave out the hyperedges with these ids or, where they have none, these positions from 0.

    One text may hold several, with commas between.
    """
    K, S, names = data.complex, data.complex.structure, request.ignore_hyperedges
    if not names:
        return data
    if K.domain is not Domain.HYPERGRAPH:
        raise InputError(f"{data.name} is of the {K.domain} domain, and has no hyperedges to ignore.")
    ids = data.hyperedge_names
    written = pd.Index(ids).astype(str)
    asked = [part for name in names for part in ([name] if name in written else name.split(","))]
    if not request.saved and (unknown := [name for name in asked if name not in written]):
        examples = ", ".join(written[:3])
        raise InputError(f"{data.name} has no hyperedge {unknown[0]!r} to ignore. Its ids are such as {examples}.")
    kept = np.flatnonzero(~written.isin(asked))
    members, counts = S.members(1).take(kept, np.zeros_like(kept), K.count(0))[0], S.counts.copy()
    counts[:, 1] = np.bincount(data.owners(1)[kept], minlength=len(K))
    values: dict[str, Any] = {
        kind: {rank: x[torch.from_numpy(kept)] if rank else x for rank, x in getattr(K, kind).items()} for kind in KINDS
    }
    target, splits = data.target, data.splits
    if target is not None and target.rank == 1:
        target = target.on(1, kept)
        splits = tuple(Split(*(np.flatnonzero(np.isin(kept, part)) for part in split)) for split in splits)
    return replace(
        data,
        complex=replace(K, structure=replace(S, counts=counts, cells=(members,), origin=None), **values),
        attributes={rank: some.take(kept) if rank else some for rank, some in data.attributes.items()},
        target=target,
        splits=splits,
        hyperedge_ids=ids[kept],
        notes=(*data.notes, f"Ignored {len(ids) - len(kept):,} of the {len(ids):,} hyperedges."),
    )
