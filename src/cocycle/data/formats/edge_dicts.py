"""What NetworkX's ``write_edgelist`` writes by default: two nodes and a dictionary of attributes on each line."""

import ast
import re
from pathlib import Path
from typing import Any

from cocycle.data.dataset import Dataset
from cocycle.data.formats.attributed import Listing, attributed_graph
from cocycle.data.request import Request
from cocycle.data.table import read_text
from cocycle.errors import InputError

_EDGE = re.compile(r"([^\s,{]+)[ \t,]([^\s,{]+)[ \t,](\{(?:'.*)?\})\s*")


def has_edge_dicts(path: Path) -> bool:
    with path.open(errors="replace") as file:
        return _EDGE.fullmatch(file.readline(2**16)) is not None


def read_edge_dicts(path: Path, request: Request) -> Dataset:
    lines = enumerate(read_text(path, request.encoding).split("\n"), 1)
    edges = [_edge(line, f"{path}, line {number}") for number, line in lines if line.strip()]
    nodes = dict.fromkeys(node for ends, _ in edges for node in ends)
    return attributed_graph(Listing(path.name, [(node, {}) for node in nodes], edges), request)


def _edge(line: str, where: str) -> tuple[tuple[str, ...], dict[Any, Any]]:
    match = _EDGE.fullmatch(line)
    try:
        attributes = match and ast.literal_eval(match[3])
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        attributes = None
    if not match or not isinstance(attributes, dict):
        raise InputError(
            f"{where} is {line[:60]!r}, but must be two nodes and plain values, like 1 2 {{'weight': 3}}. Write the "
            "graph as GraphML instead."
        )
    return match.group(1, 2), attributes
