"""B. McKay's graph6 format: a graph per line, as the bits above the diagonal of its adjacency matrix."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cocycle.data.dataset import Dataset
from cocycle.data.formats.lines import read_lines
from cocycle.data.request import Request
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices, offsets
from cocycle.topology import graph

BITS = 6  # per character
ZERO = ord("?")


def read_graph6(path: Path, request: Request) -> Dataset:
    lines = read_lines(path, request.encoding).without(r"^>>graph6<<\s*")
    lines = lines[~lines.matches("")]
    if not len(lines):
        raise InputError(f"{path} has no graphs after its header. Check that it was saved whole.")
    lines.require(lines.matches("[?-~]+"), "graph6, in the characters from ? to ~; convert sparse6 and digraph6 first")
    sizes, pairs = zip(*(_decode(line, lines.where(i)) for i, line in enumerate(lines.strings())), strict=True)
    starts = offsets(sizes)
    K = graph(np.concatenate([some + start for some, start in zip(pairs, starts, strict=False)]), nodes=starts[-1])
    return Dataset(replace(K, structure=K.structure.regrouped(np.array(sizes))), name=path.name)


def _decode(line: str, where: str) -> tuple[int, Indices]:
    """The number of nodes, and the edges."""
    digits = np.frombuffer(line.encode(), np.uint8) - ZERO
    start, stop = (2, 8) if line.startswith("~~") else (1, 4) if line.startswith("~") else (0, 1)
    nodes = sum(digit << BITS * place for place, digit in enumerate(digits[start:stop][::-1].tolist()))
    pairs = nodes * (nodes - 1) // 2
    if len(line) != (length := stop + (pairs + BITS - 1) // BITS):
        raise InputError(
            f"{where} has {len(line):,} characters, but a graph of {nodes:,} nodes takes {length:,}. "
            "Write each graph whole, on a line of its own."
        )
    ones = np.flatnonzero(np.unpackbits(digits[stop:, None], axis=1)[:, -BITS:].ravel()[:pairs])
    column_starts = offsets(np.arange(nodes))
    higher = np.searchsorted(column_starts, ones, side="right") - 1
    return nodes, np.stack([ones - column_starts[higher], higher], axis=1)
