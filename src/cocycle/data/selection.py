"""The user's target, and the columns to leave out or read as categories, for data that is not a table."""

from collections.abc import Sequence
from dataclasses import replace

from cocycle.data.attributes import Attributes, key
from cocycle.data.dataset import Dataset, Target
from cocycle.data.request import Request
from cocycle.data.table import Table
from cocycle.data.table.columns import find_column


def select_columns(data: Dataset, request: Request) -> Dataset:
    if request.target is None and not request.ignore and not request.categorical:
        return data
    targets = [*([] if data.target is None else [data.target.name]), *request.joined]
    if request.target is not None:
        nodes = data.attributes.get(0, Attributes())
        name = find_column(request.target, [*nodes.numeric, *nodes.categorical, *targets], data.name)
        if name not in targets:
            target = Target.of((nodes.numbers if name in nodes.numeric else nodes.text)[name], name, 0)
            data = replace(data.with_target(target), attributes={**data.attributes, 0: nodes.without([name])})
            targets.append(name)
    for name in (*request.ignore, *request.categorical):
        find_column(name, column_names(data) + targets, data.name)
    if data.target is not None and key(data.target.name) in map(key, request.categorical):
        data = replace(data, target=replace(data.target, categorical=True))
    return with_columns_as(data, request.ignore, request.categorical)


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
