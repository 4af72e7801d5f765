"""Ids and categories that differ, but were perhaps meant to be one."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cocycle.data.table import Table
from cocycle.data.table.strings import TEXT, positions
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices

MAX_COMPARED = 100_000  # more values than this were not typed by hand


def composed(text: pd.Series) -> pd.Series:
    """With each accented letter as one character. macOS often writes two."""
    return text if pc.all(pc.string_is_ascii(pa.array(text, TEXT))).as_py() is not False else text.str.normalize("NFC")


def lookalikes(distinct: pd.Series) -> str | None:
    """Two values that differ only in letter case or width, or in a last full stop."""
    if len(distinct) > MAX_COMPARED:
        return None
    plain = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(pa.array(distinct, TEXT), "NFKC")), ".")
    first = positions(plain, plain)
    later = np.flatnonzero(first != np.arange(len(first)))
    return f"{distinct.iloc[first[later[0]]][:60]!r} and {distinct.iloc[later[0]][:60]!r}" if len(later) else None


def category_notes(table: Table, names: list[str]) -> list[str]:
    found = {name: lookalikes(composed(table.text(name).drop_duplicates()).drop_duplicates()) for name in names}
    return [f"In the column {name!r}, {pair} are different categories." for name, pair in found.items() if pair]


def check_ids(edges: Table, ends: Indices, ids: pd.Index) -> list[str]:
    """Notes on doubtful ids, where no node table says which exist. One id in two spellings is refused."""

    def where(number: np.integer) -> str:
        return edges.where((ends == number).any(axis=1).argmax())

    text = ids.to_series(index=pd.RangeIndex(len(ids)))
    dotted = text[text.str.endswith(".0")]  # as pandas writes a column of whole numbers that once had a gap
    respelt = [dotted[dotted.str.fullmatch(r"-?\d+\.0")].str.removesuffix(".0")]
    if (whole := composed(text)) is not text:
        respelt.append(whole[whole != text])
    for others in respelt:
        if len(others) and len(twins := others[positions(others, text) >= 0]):
            raise InputError(
                f"{where(twins.index[0])} has the node {text[twins.index[0]]!a}, and {twins.iloc[0]!a} is a node too. "
                "Ids are text: write them one way, or list both in a table given with `nodes=` if they are different "
                "nodes."
            )
    notes = [f"{pair} are different nodes." for pair in [lookalikes(text)] if pair]
    words = np.flatnonzero(~text.str.isdigit())
    if 0 < 5 * len(words) < len(text):
        odd = text[words[0]][:60]
        notes.append(f"Most ids are whole numbers, but {odd!r} is read as a node too ({where(words[0])}).")
    return notes
