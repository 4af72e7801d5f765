"""Tables as files: CSV that is safe to open in a spreadsheet, and Parquet, which is exact."""

import io
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cocycle.data.table.columns import NUMBER
from cocycle.errors import InputError

_STARTS_A_FORMULA = r"^(?:[\s\pZ]*[=+\-@]|[\t\r])"
_HARMLESS = rf"^(?:{NUMBER}|[=+\-@])$"
_NEEDS_QUOTES = r'[",;\t\r\n]'  # a spreadsheet may split at any of these


def encoder_for(path: Path) -> Callable[[pd.DataFrame], bytes]:
    """What makes a table into the kind of file that the path's suffix promises. Ask before the work is done.

    >>> encoder_for(Path("out.csv"))(pd.DataFrame({"id": ["007"], "prediction": [0.5]}))
    b'id,prediction\\n007,0.5\\n'
    """
    encoders: dict[str, Callable[[pd.DataFrame], bytes]] = {
        **dict.fromkeys((".csv", ".txt", ""), to_csv),
        ".tsv": partial(to_csv, delimiter="\t"),
        **dict.fromkeys((".parquet", ".pq"), to_parquet),
    }
    if path.suffix.lower() not in encoders:
        raise InputError(
            f"Cannot write a table as {path.suffix} ({path}). End the name in .csv or .tsv, which spreadsheets open, "
            "or in .parquet."
        )
    return encoders[path.suffix.lower()]


def table_files(path: Path, table: pd.DataFrame, overwrite: bool) -> dict[Path, bytes]:
    """The table at a path; and, if CSV has to alter any value, an exact copy beside it, where that is free."""
    contents, exact = {path: (encode := encoder_for(path))(table)}, path.with_suffix(".parquet")
    texts = [pd.Series(table.columns), *(own for _, own in table.items() if not pd.api.types.is_numeric_dtype(own))]
    if encode is to_parquet or not any(pc.any(_risky(_text(text))).as_py() for text in texts):
        return contents
    if exact.exists() and not overwrite:
        logging.getLogger("cocycle").warning("%s already exists, so no exact copy of the table is written.", exact)
        return contents
    return contents | {exact: to_parquet(table)}


def to_csv(table: pd.DataFrame, delimiter: str = ",") -> bytes:
    """Text that would run as a formula gets an apostrophe before it. Probabilities keep float32's digits."""
    names = _defused(_text(pd.Series(table.columns)), "the header")
    header = [names[i : i + 1] for i in range(len(names))]
    file = io.BytesIO()
    for columns in (header, [_for_csv(str(name), column) for name, column in table.items()]):
        texts = (column for column in columns if pa.types.is_large_string(column.type))
        quoted = any(pc.any(pc.match_substring_regex(text, _NEEDS_QUOTES)).as_py() for text in texts)
        style = {"include_header": False, "delimiter": delimiter, "quoting_style": "needed" if quoted else "none"}
        pyarrow.csv.write_csv(pa.table(columns, names.to_pylist()), file, pyarrow.csv.WriteOptions(**style))
    return file.getvalue()


def to_parquet(table: pd.DataFrame) -> bytes:
    """Every value as it is. A column that mixes types, as Python's ids may, becomes text."""
    from pyarrow import parquet

    file = io.BytesIO()
    parquet.write_table(pa.table({str(name): _exact(column) for name, column in table.items()}), file)
    return file.getvalue()


def _exact(column: pd.Series) -> pa.Array:
    try:
        return pa.array(column)
    except (pa.ArrowException, OverflowError):
        return _text(column)


def _for_csv(name: str, column: pd.Series) -> pa.Array:
    if pd.api.types.is_bool_dtype(column):
        return pc.if_else(pa.array(column), "True", "False")
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column.astype("float32") if name.startswith("p_") else column)
    return _defused(_text(column), repr(name))


def _text(column: pd.Series) -> pa.Array:
    return pa.array(column.astype("string[pyarrow]")).cast(pa.large_string())


def _risky(text: pa.Array) -> pa.Array:
    risky = pc.match_substring_regex(text, _STARTS_A_FORMULA)
    return pc.and_not(risky, pc.match_substring_regex(text, _HARMLESS)) if pc.any(risky).as_py() else risky


def _defused(text: pa.Array, where: str) -> pa.Array:
    risky = _risky(text)
    if not (count := pc.sum(risky).as_py()):
        return text
    logging.getLogger("cocycle").warning(
        "%d values of %s, such as %r, would run as formulas in a spreadsheet, so they are written after an "
        "apostrophe. Parquet keeps them exact: join on the .parquet file beside the table.",
        count,
        where,
        text.filter(risky)[0].as_py(),
    )
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)
