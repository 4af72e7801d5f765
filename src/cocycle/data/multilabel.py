"""Multi-label targets from text, such as ``a;b``."""

import re
from dataclasses import replace

import pandas as pd

from cocycle.data.table.columns import UNLABELLED
from cocycle.data.target import Target
from cocycle.errors import InputError


def split_labels(target: Target, separator: str, as_written: bool) -> Target:
    """An empty cell is unknown, and one that holds only the separator is known to have no label.

    Unless ``as_written``, NA and the like are unknown too, and labels that differ only in case are one.
    """
    if target.separator is not None:
        return replace(target, separator=separator)
    if target.array or target.oriented:
        raise InputError(f"The target {target.name!r} holds one number per item, not a list. Leave out `multilabel=`.")
    rows, distinct = pd.factorize(target.labels)
    cells = [str(cell) for cell in distinct]
    marks = [] if as_written else [cell for cell in cells if cell.lower() in UNLABELLED and cell != "Na"]  # sodium
    known = [cell for cell in cells if cell not in marks]
    bracketed = all(re.fullmatch(r"\[.*\]|\{.*\}", cell, re.DOTALL) for cell in known)  # as pandas writes lists
    lists = {cell: _labels(cell, separator, bracketed) for cell in known}
    advice, notes = "Name it in `categorical=` to keep them as written.", []
    if marks:
        count = target.labels.isin(marks).sum()
        notes.append(f"Read as unlabelled: {count:,} with {target.name!r} = {', '.join(marks[:5])}. {advice}")
    if not as_written:
        written = list(dict.fromkeys(label for labels in lists.values() for label in labels))
        first = {label.lower(): label for label in reversed(written)}
        lists = {cell: [first[label.lower()] for label in labels] for cell, labels in lists.items()}
        if merged := next((label for label in written if first[label.lower()] != label), None):
            notes.append(
                f"Labels of {target.name!r} that differ only in case are one, like {first[merged.lower()]!r} and "
                f"{merged!r}. {advice}"
            )
    if not any(separator in cell for cell in known):
        notes.append(f"No value of {target.name!r} holds the separator {separator!r}. Check `multilabel=`.")
    of_cells = Target.of_lists(map(lists.get, cells), target.name, target.rank, separator)
    return replace(of_cells.on(target.rank, rows), notes=tuple(notes))


def with_separator_hint(target: Target) -> Target:
    """Note the classes that look like lists of other classes."""
    if target.numbers is not None or target.separator is not None:
        return target
    classes = dict.fromkeys(str(label) for label in target.labels.dropna().unique())
    for separator in ";|,":
        for label in classes:
            if separator in label and all(one.strip() in classes for one in label.split(separator)):
                note = (
                    f"The value {label[:60]!r} of {target.name!r} is read as one class. If it lists several labels, "
                    f'pass `multilabel="{separator}"`.'
                )
                return replace(target, notes=(*target.notes, note))
    return target


def _labels(cell: str, separator: str, bracketed: bool) -> list[str]:
    if bracketed:
        return [label.strip().strip("'\"") for label in cell[1:-1].split(separator)]
    return [label.strip() for label in cell.split(separator)]
