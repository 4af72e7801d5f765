"""Matrix Market files, which count rows and columns from 1."""

import re
from pathlib import Path

import numpy as np

from cocycle.data.dataset import Dataset
from cocycle.data.formats.lines import Pieces, read_lines
from cocycle.data.formats.matrices import Entries, from_entries, require_shape
from cocycle.data.request import Request
from cocycle.errors import InputError

_BANNER = (
    r"(?i)%+\s*MatrixMarket\s+matrix\s+(coordinate|array)\s+(real|double|integer|pattern)"
    r"\s+(general|symmetric|skew-symmetric)"
)


def read_matrix_market(path: Path, request: Request) -> Dataset:
    lines = read_lines(path, request.encoding)
    banner, lines = lines[:1], lines[~lines.matches("%.*")]
    banner.require(
        banner.matches(_BANNER), "a banner like %%MatrixMarket matrix coordinate real general, without complex numbers"
    )
    layout, field, symmetry = re.split(r"\s+", banner.strings()[0].lower())[-3:]
    if not len(lines):
        raise InputError(f"{path} ends before the line of its sizes. Check that it was saved whole.")
    header, body, listed = lines[:1], lines[1:], layout == "coordinate"
    words, widths = header.split()
    header.require(widths == 2 + listed, "the numbers of rows and columns" + ", and of entries" * listed)
    rows, columns, *count = words.integers("a size").tolist()
    require_shape((rows, columns), header.where(0))
    header.require(np.array([symmetry == "general" or rows == columns]), f"a square size, as the matrix is {symmetry}")
    below = {"general": None, "symmetric": 0, "skew-symmetric": 1}[symmetry]  # how far below the diagonal it starts
    expected = count[0] if listed else rows * columns if below is None else (rows - below) * (rows - below + 1) // 2
    if len(body) != expected:
        raise InputError(
            f"{header.where(0)} calls for {expected:,} entries, but {len(body):,} lines follow. Check that the file "
            "was saved whole, or correct the count."
        )
    entries = _listed(body, (rows, columns), field) if listed else _dense(body, (rows, columns), below)
    return from_entries(entries if below is None else _mirrored(entries, -1 if below else 1), path.name, request)


def _listed(body: Pieces, shape: tuple[int, int], field: str) -> Entries:
    width = 2 if field == "pattern" else 3
    words, widths = body.split()
    body.require(widths == width, "a row and a column" + f", and a value, as the matrix is {field}" * (width == 3))
    positions = []
    for axis, (kind, size) in enumerate(zip(("row", "column"), shape, strict=True)):
        given = words[axis::width].integers(f"the number of a {kind}")
        words[axis::width].require((given >= 1) & (given <= size), f"a {kind} from 1 to {size:,}")
        positions.append(given - 1)
    values = np.ones(len(body)) if field == "pattern" else words[2::3].floats()
    return Entries(positions[0], positions[1], values, shape, first=1)


def _dense(body: Pieces, shape: tuple[int, int], below: int | None) -> Entries:
    """Column by column."""
    values = body.floats()
    columns, rows = np.divmod(np.arange(len(body)), shape[0]) if below is None else np.triu_indices(shape[0], below)
    return Entries(rows, columns, values, shape, first=1).where(values != 0)


def _mirrored(entries: Entries, sign: int) -> Entries:
    other = entries.where((entries.rows != entries.columns) & (entries.values != 0))
    return entries._replace(
        rows=np.concatenate([entries.rows, other.columns]),
        columns=np.concatenate([entries.columns, other.rows]),
        values=np.concatenate([entries.values, sign * other.values]),
    )
