"""Sizes that a small file can promise, refused before the memory is taken."""

import gzip
import zlib
from pathlib import Path

from cocycle.data.table.text import MAX_UNPACKED, require_file
from cocycle.errors import InputError, TooLarge

MAX_NODES = 50_000_000
MAX_DECLARED = 5_000_000  # nodes that a file only counts, and that become Python objects
MAX_VALUES = 2**27  # cells times distinct attributes
MAX_COLUMNS = 1_000_000
MAX_NUMBERS = 2**31


def require_few_cells(count: int, kind: str, where: object, most: int = MAX_NODES) -> None:
    if count > most:
        raise TooLarge(
            f"{where} calls for {count:,} {kind}, and the limit is {most:,}. Correct that size, or list the "
            "edges in a table, whose ids may have gaps."
        )


def require_few_features(rows: int, columns: int, where: object) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_NUMBERS:
        raise TooLarge(
            f"{where} has {rows:,} rows of {columns:,} features, and the limits are {MAX_COLUMNS:,} features and "
            f"{MAX_NUMBERS:,} numbers. Leave out the rare features."
        )


def require_few_values(cells: int, names: int, kind: str, where: object) -> None:
    if cells * names > MAX_VALUES:
        raise TooLarge(
            f"{where} has {cells:,} {kind}s with {names:,} distinct attributes, and the limit is {MAX_VALUES:,} "
            f"values. Remove the attributes that few {kind}s have."
        )


def read_bytes(path: Path) -> bytes:
    require_file(path)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    try:
        with gzip.open(path) as file:
            data = file.read(MAX_UNPACKED + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Copy or compress it again.") from error
    if len(data) > MAX_UNPACKED:
        raise TooLarge(f"{path} unpacks to more than the limit of {MAX_UNPACKED:,} bytes. Unpack it first.")
    return data
