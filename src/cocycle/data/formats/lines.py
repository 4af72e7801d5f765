"""Text that is not a table: lines and their words, which know where they stand in the file."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, SupportsInt

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cocycle.data.table.columns import NUMBER
from cocycle.data.table.text import read_text
from cocycle.errors import InputError
from cocycle.ops import Pattern
from cocycle.ops.pattern import Indices

INTEGER = r"[+-]?\d{1,18}"  # no more digits than int64 holds
_CONTINUED = re.compile(r"^(?:[^#\n]*\\\s*\n)+.*", re.MULTILINE)
_EMPTY_FIELD = re.compile(r'(?<![^,])(?:""| *)(?![^,])')  # pandas quotes the empty field of a single column


@dataclass(frozen=True, eq=False)
class Pieces:
    """Lines or words of a file, and the number of the line that each comes from."""

    path: Path
    text: pa.Array
    lines: Indices

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, chosen: slice | NDArray[Any]) -> Pieces:
        if isinstance(chosen, slice) and chosen.step is None:
            return Pieces(self.path, self.text[chosen], self.lines[chosen])
        positions = np.arange(len(self))[chosen]
        return Pieces(self.path, self.text.take(positions), self.lines[positions])

    def where(self, piece: SupportsInt) -> str:
        return f"{self.path}, line {self.lines[int(piece)]}"

    def matches(self, pattern: str) -> NDArray[np.bool_]:
        return pc.match_substring_regex(self.text, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)

    def replace(self, pattern: str, by: str) -> Pieces:
        return Pieces(self.path, pc.replace_substring_regex(self.text, pattern, by), self.lines)

    def without(self, pattern: str) -> Pieces:
        return self.replace(pattern, "")

    def split(self, separator: str | None = None) -> tuple[Pieces, Indices]:
        """The parts between separators, by default white space, and how many each piece has."""
        parts = pc.utf8_split_whitespace(self.text) if separator is None else pc.split_pattern(self.text, separator)
        sizes = pc.list_value_length(parts).to_numpy().astype(np.int64)
        return Pieces(self.path, parts.flatten(), np.repeat(self.lines, sizes)), sizes

    def spaced(self) -> Pieces:
        """With spaces for commas and semicolons. A spreadsheet pads short lines with those."""
        spaced = pc.replace_substring(pc.replace_substring(self.text, ",", " "), ";", " ")
        return Pieces(self.path, pc.utf8_trim_whitespace(spaced), self.lines)

    def require(self, holds: NDArray[np.bool_], expected: str) -> None:
        """Refuse the first piece of which something does not hold."""
        if not holds.all():
            piece = int(holds.argmin())
            found = self.text[piece].as_py()[:60]
            raise InputError(f"{self.where(piece)} has {found!r}, but expected {expected}. Correct that line.")

    def strings(self) -> NDArray[Any]:
        return self.text.to_numpy(zero_copy_only=False)

    def integers(self, expected: str) -> Indices:
        if pc.all(pc.and_(pc.ascii_is_decimal(self.text), pc.less(pc.binary_length(self.text), 19))).as_py():
            return self.text.cast(pa.int64()).to_numpy()
        self.require(self.matches(INTEGER), expected)
        return pc.utf8_ltrim(self.text, "+").cast(pa.int64()).to_numpy()

    def floats(self) -> NDArray[np.float64]:
        with suppress(pa.ArrowInvalid):  # the pattern is needed only to find a fault
            if np.isfinite(values := self.text.cast(pa.float64()).to_numpy()).all():
                return values
        self.require(self.matches(NUMBER), "a number, written like 1234.5")
        values = self.text.cast(pa.float64()).to_numpy()
        self.require(np.isfinite(values), "a finite number")
        return values

    def require_distinct_nodes(self, cells: Pattern, kind: str) -> None:
        """Refuse a cell that repeats a node, given a piece for each cell."""
        distinct = Pattern.from_pairs(cells.rows, cells.columns, cells.shape).sizes
        self.require(distinct == cells.sizes, f"a {kind} that lists each of its vertices once")


def read_lines(path: Path, encoding: str | None, comment: str = r"(^|\s)#.*", continued: bool = False) -> Pieces:
    """The lines that hold something, without comments and the spaces around them.

    With ``continued``, a line that ends in a backslash goes on in the next.
    """
    whole = read_text(path, encoding)
    if continued and "\\" in whole:  # the empty lines keep the numbers of the later ones
        whole = _CONTINUED.sub(lambda line: re.sub(r"\\\s*\n", " ", line[0]) + "\n" * line[0].count("\n"), whole)
    text = pc.split_pattern(pa.array([whole], pa.large_string()), "\n").flatten()
    lines = Pieces(path, text, np.arange(1, len(text) + 1)).without(comment)
    lines = Pieces(path, pc.utf8_trim_whitespace(lines.text), lines.lines)
    lines = lines[~lines.matches(r"[,;\s]*")]
    if not len(lines):
        raise InputError(f"{path} is empty, or holds only comments. Check that it was saved whole.")
    return lines


def read_number_rows(
    path: Path, dtype: type, rows: int | None = None, columns: int | None = None, gaps: bool = False
) -> NDArray[Any]:
    """With ``gaps``, an empty field is NaN."""
    text = re.sub(r"#(?![A-Z/0]+[!?]|N/A).*", "", read_text(path))  # a spreadsheet's #REF! is no comment
    lines = [line for line in text.splitlines() if line.strip()]
    if gaps and _EMPTY_FIELD.search(",".join(lines)):
        lines = [_EMPTY_FIELD.sub("nan", line) for line in lines]
    matrix: NDArray[Any]
    try:
        matrix = (
            np.loadtxt(lines, dtype, comments=None, delimiter=",", ndmin=2)
            if lines
            else np.empty((0, columns or 1), dtype)
        )
    except ValueError as error:
        raise InputError(f"{path} must hold numbers, separated by commas: {error}") from error
    if gaps and np.isnan(matrix[:, -1]).all() and not np.isnan(matrix).all():  # each line ends in a comma
        matrix = matrix[:, :-1]
    expected = (len(matrix) if rows is None else rows, columns or matrix.shape[1])
    if matrix.shape != expected:
        raise InputError(f"{path} has {matrix.shape} rows and columns, but the other files call for {expected}.")
    return matrix
