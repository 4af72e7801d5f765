"""Predictions as CSV that is safe to open in a spreadsheet."""

import logging

import pandas as pd

from cocycle.data.columns import NUMBER


def to_csv(table: pd.DataFrame) -> bytes:
    """Text that would run as a formula gets an apostrophe before it. All else stays exact."""
    text = {name: _defused(column) for name, column in table.items() if not pd.api.types.is_numeric_dtype(column)}
    probabilities = {name: column.astype("float32") for name, column in table.items() if name.startswith("p_")}
    return table.assign(**text, **probabilities).to_csv(index=False, lineterminator="\n").encode()


def _defused(column: pd.Series) -> pd.Series:
    text = column.astype(str)
    risky = text.str.match(r"\s*[=+\-@]|[\t\r]") & ~text.str.fullmatch(f"{NUMBER}|[=+\\-@]")
    if risky.any():
        logging.getLogger("cocycle").warning(
            "%d values of %r, such as %r, would run as formulas in a spreadsheet, so they are written after an "
            "apostrophe. From Python, predictions keep them exact.",
            risky.sum(),
            column.name,
            text[risky].iloc[0],
        )
    return text.mask(risky, "'" + text)
