"""Numbers for distinct strings, from a hash table that fetches its slots ahead of need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cocycle.ops.cpu.tile import prefetch
from cocycle.ops.jit import compiled, inlined
from cocycle.ops.pattern import Indices

EXACT_BYTES = 24
AHEAD = 32

Numbers = NDArray[np.int32]


class StringTable:
    """Numbers strings from 0, in the order in which they first come.

    A slot has four words: three of text, then the length and the number plus 1. So a look-up reads one cache line.
    Strings of up to `EXACT_BYTES` are compared whole. Of a longer one, the third word is a hash of the rest, and
    the caller must check that those given one number are equal.
    """

    def __init__(self) -> None:
        self.count = 0
        self._slots = _empty(16)

    def add(self, offsets: Indices, text: NDArray[np.uint8], numbers: Numbers) -> Indices:
        """Fill in ``numbers`` for the strings between the offsets, and return the positions of the new ones."""
        if (needed := 2 * (self.count + len(numbers))) > len(self._slots):
            slots, self._slots = self._slots, _empty(1 << (2 * needed).bit_length() - 1)
            _move(slots, self._slots)
        new = _add(offsets - offsets[0], words_at(text[offsets[0] : offsets[-1]]), self._slots, self.count, numbers)
        self.count += len(new)
        return new


def words_at(text: NDArray[np.uint8]) -> Indices:
    """The eight bytes that start at each byte of a text, which is followed by zeros."""
    padded = np.concatenate([text, np.zeros(EXACT_BYTES + 8, np.uint8)])
    return np.ndarray(len(padded) - 7, np.int64, padded, strides=(1,))


def _empty(slots: int) -> Indices:
    """Aligned to cache lines."""
    words = np.zeros(4 * slots + 8, np.int64)
    return words[-words.ctypes.data % 64 // 8 :][: 4 * slots].reshape(slots, 4)


@inlined
def _word(word_at: Indices, start: int, stop: int) -> int:
    """Up to eight bytes."""
    size = max(min(stop - start, 8), 0)
    return word_at[np.uint64(start)] & ~(-1 << 4 * size << 4 * size)


@inlined
def _mixed(state: int, word: int) -> int:
    state = (state ^ word) * 0x2545F4914F6CDD1D
    return state ^ ((state >> 32) & 0xFFFFFFFF)


@inlined
def _home(a: int, b: int, c: int, slots: Indices) -> int:
    return _mixed(_mixed(_mixed(0, a), b), c) & (len(slots) - 1)


@compiled
def _add(offsets: Indices, word_at: Indices, slots: Indices, count: int, numbers: Numbers) -> Any:
    keys, new, added = np.empty((len(numbers), 4), np.int64), np.empty(len(numbers), np.int64), 0
    last, one = np.uint64(len(slots) - 1), np.uint64(1)  # unsigned indices are not checked for wrapping
    for ahead in range(len(numbers) + AHEAD):
        if ahead < len(numbers):
            start, stop = offsets[ahead], offsets[ahead + 1]
            a, b, c = _word(word_at, start, stop), _word(word_at, start + 8, stop), _word(word_at, start + 16, stop)
            for later in range(start + EXACT_BYTES, stop, 8):
                c = _mixed(_mixed(c, 1), _word(word_at, later, stop))
            keys[ahead, 0], keys[ahead, 1], keys[ahead, 2], keys[ahead, 3] = a, b, c, _home(a, b, c, slots)
            prefetch(slots, keys[ahead, 3]), prefetch(slots, keys[ahead, 3] + 1)
        if ahead >= AHEAD:
            i = np.uint64(ahead - AHEAD)
            a, b, c, at, size = keys[i, 0], keys[i, 1], keys[i, 2], np.uint64(keys[i, 3]), offsets[i + one] - offsets[i]
            while slots[at, 3] and slots[at, 0] ^ a | slots[at, 1] ^ b | slots[at, 2] ^ c | slots[at, 3] >> 32 ^ size:
                at = (at + one) & last
            if not slots[at, 3]:
                new[added] = i
                added += 1
                slots[at, 0], slots[at, 1], slots[at, 2], slots[at, 3] = a, b, c, size << 32 | count + added
            numbers[i] = (slots[at, 3] & 0xFFFFFFFF) - 1
    return new[:added]


@compiled
def _move(old: Indices, slots: Indices) -> None:
    for source in range(len(old)):
        if old[source, 3]:
            at = _home(old[source, 0], old[source, 1], old[source, 2], slots)
            while slots[at, 3]:
                at = (at + 1) & (len(slots) - 1)
            for word in range(4):
                slots[at, word] = old[source, word]
