"""The user's targets, and the columns to leave out or read as categories, for data that is not a table."""

from collections.abc import Sequence
from dataclasses import replace

from cocycle.data.attributes import Attributes, key
from cocycle.data.dataset import Dataset
from cocycle.data.request import Request
from cocycle.data.table import Table
from cocycle.data.table.columns import find_column, read_target
from cocycle.data.target import Target, named
from cocycle.ops.pattern import Indices


def select_columns(data: Dataset, request: Request) -> Dataset:
    if not request.targets and not request.ignore and not request.categorical:
        return data
    stored = [name for target in data.targets for name in (target.name, target.array) if name]
    if request.targets:
        data = _with_chosen_targets(data, request)
    for name in (*request.ignore, *request.categorical):
        find_column(name, [*column_names(data), *stored, *request.joined, *request.targets], data.name)
    classes = [target for name in request.categorical for target in named(data.targets, name)]
    if classes:
        targets = [replace(target, categorical=True) if target in classes else target for target in data.targets]
        data = replace(data, target=Target.joint(targets))
    return with_columns_as(data, request.ignore, request.categorical)


def _with_chosen_targets(data: Dataset, request: Request) -> Dataset:
    """Each is a stored target or a column of the nodes. The stored ones that are not chosen are left out."""
    nodes, chosen = data.attributes.get(0, Attributes()), []
    for wanted in request.targets:
        if found := named(data.targets, wanted):
            chosen += found
            continue
        stored = [target.name for target in data.targets]
        name = find_column(wanted, [*nodes.numeric, *nodes.categorical, *stored, *request.joined], data.name)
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
    return [name for some in data.attributes.values() for name in some.numeric + some.categorical]


def with_columns_as(data: Dataset, ignored: Sequence[str], as_text: Sequence[str]) -> Dataset:
    ignore, categorical = (
        [name for name in column_names(data) if key(name) in map(key, names)] for names in (ignored, as_text)
    )
    return replace(
        data, attributes={r: some.without(ignore).as_categories(categorical) for r, some in data.attributes.items()}
    )
