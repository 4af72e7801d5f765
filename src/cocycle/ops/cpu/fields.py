"""One column cut out of lines of two cells, eight bytes at a time."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from cocycle.ops.cpu.strings import words_at
from cocycle.ops.jit import compiled, inlined
from cocycle.ops.pattern import Indices

ONES = 0x0101010101010101
FEED, RETURN = 10, 13


def cut(lines: NDArray[np.uint8], separator: int, column: int) -> tuple[Indices, NDArray[np.uint8]] | None:
    """The offsets and text of the cells, or None unless each line has one separator. The last must end in a feed."""
    offsets, cells = np.empty(len(lines) // 2 + 2, np.int64), np.empty(len(lines) + 8, np.uint8)
    written = np.ndarray(len(lines) + 1, np.int64, cells, strides=(1,))
    rows = _cut(words_at(lines), len(lines), separator, column, offsets, written)
    return None if rows < 0 else (offsets[: rows + 1], cells[: offsets[rows]])


@inlined
def _matches(word: int, byte: int) -> int:
    """The high bit of each byte that is equal to one."""
    differs = word ^ ONES * byte
    return ~((differs & ONES * 127) + ONES * 127 | differs | ONES * 127)


@compiled
def _cut(word_at: Indices, size: int, separator: int, column: int, offsets: Indices, written: Indices) -> Any:
    ends, found = np.empty(size + 2, np.int32), 0
    for start in range(0, size, 8):
        word = word_at[np.uint64(start)]
        marks = _matches(word, separator) | _matches(word, FEED)
        ends[np.uint64(found)] = start + (trailing_zeros(marks) >> 3)  # kept only if there is one; this saves a branch
        found += marks != 0
        while marks := marks & marks - 1:
            ends[np.uint64(found)] = start + (trailing_zeros(marks) >> 3)
            found += 1
    offsets[0] = filled = line = 0
    for row in range(found // 2):
        middle, end = ends[2 * row], ends[2 * row + 1]
        if word_at[np.uint64(middle)] & 255 != separator or word_at[np.uint64(end)] & 255 != FEED:
            return -1
        start, stop = (middle + 1, end - (word_at[np.uint64(end - 1)] & 255 == RETURN)) if column else (line, middle)
        for done in range(0, stop - start, 8):
            written[np.uint64(filled + done)] = word_at[np.uint64(start + done)]
        filled, line = filled + stop - start, end + 1
        offsets[row + 1] = filled
    return -1 if found % 2 else found // 2
