"""Sizes that a small file can promise, refused before the memory is taken."""

from cocycle.errors import TooLarge

MAX_NODES = 50_000_000
MAX_COLUMNS = 1_000_000
MAX_NUMBERS = 2**31


def require_few_cells(count: int, kind: str, where: object) -> None:
    if count > MAX_NODES:
        raise TooLarge(
            f"{where} calls for {count:,} {kind}, and the limit is {MAX_NODES:,}. Correct that size, or list the "
            "edges in a table, whose ids may have gaps."
        )


def require_few_features(rows: int, columns: int, where: object) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_NUMBERS:
        raise TooLarge(
            f"{where} has {rows:,} rows of {columns:,} features, and the limits are {MAX_COLUMNS:,} features and "
            f"{MAX_NUMBERS:,} numbers. Leave out the rare features."
        )
