"""The Graph Modelling Language (Himsolt, 1997): nested lists of keys and values."""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cocycle.data.collection import read_each, side_by_side
from cocycle.data.dataset import Dataset
from cocycle.data.formats.attributed import UNDIRECTED, Listing, attributed_graph
from cocycle.data.request import Request
from cocycle.data.table import read_text
from cocycle.data.table.columns import NUMBER
from cocycle.errors import InputError

MAX_DEPTH = 32
_TOKEN = re.compile(r'#.*|"[^"]*"|[\[\]"]|[^\s\[\]"]+')
_KEY = re.compile(r"[^\W\d][\w.-]*")
_REAL = re.compile(rf"(?=\S{{1,300}}$){NUMBER}|[+-]?(?i:inf|nan)")
_ESCAPE = re.compile(r"&(#\d{1,7}|#x[\da-fA-F]{1,6}|\w+);")
_STRUCTURAL = ("node", "edge", "directed", "multigraph")


class _Block(dict[str, list[Any]]):
    """The values of each key between a pair of brackets."""

    line = 0

    def attributes(self, *others: str) -> dict[str, Any]:
        """A key that comes again makes a list."""
        return {name: _attribute(values) for name, values in self.items() if name not in others}


def _attribute(values: list[Any]) -> Any:
    """NetworkX marks a list of one item, and writes an empty one as text."""
    if values[0] == "_networkx_list_start":
        return values[1:]
    if values in (["[]"], ["()"]):
        return []
    return values[0] if len(values) == 1 else values


def read_gml(path: Path, request: Request) -> Dataset:
    graphs = _blocks(_parse(read_text(path, request.encoding), path), "graph", path)
    if not graphs:
        raise InputError(f"{path} has no graph [ ... ]. Export it again as GML, the Graph Modelling Language.")
    listings = (_listing(graph, path) for graph in graphs)
    return side_by_side(read_each(attributed_graph, listings, request), path.name)


def _listing(graph: _Block, path: Path) -> Listing:
    """Nodes go by their labels where those tell them apart, as in NetworkX, and else by their ids."""
    nodes, edges = _blocks(graph, "node", path), _blocks(graph, "edge", path)
    ids = [_id(node, "id", path) for node in nodes]
    labels = [node.attributes().get("label") for node in nodes]
    named = all(isinstance(label, str) for label in labels) and len(set(labels)) == len(set(ids)) == len(nodes)
    names = dict(zip(ids, labels if named else ids, strict=True))
    unread = ("id", "label") if labels == list(map(str, ids)) else ("id",)
    own_keys = ("source", "target", "id", *["key"] * (graph.get("multigraph") == [1]))

    def end(edge: _Block, which: str) -> Any:
        if (node := _id(edge, which, path)) not in names:
            raise InputError(f"{path}, line {edge.line} has an edge whose {which} {node!r} is no node's id. Add that.")
        return names[node]

    return Listing(
        path.name,
        [(names[name], node.attributes(*unread)) for name, node in zip(ids, nodes, strict=True)],
        [((end(edge, "source"), end(edge, "target")), edge.attributes(*own_keys)) for edge in edges],
        graph.attributes(*_STRUCTURAL),
        [UNDIRECTED] * (graph.get("directed") == [1]),
    )


def _blocks(outer: _Block, name: str, path: Path) -> list[_Block]:
    found = outer.get(name, [])
    if plain := [value for value in found if not isinstance(value, _Block)]:
        raise InputError(f"{path} has {name} {str(plain[0])[:60]}, but expected {name} [ ... ]. Correct it.")
    return found


def _id(block: _Block, name: str, path: Path) -> int | str:
    values = block.get(name, [])
    if len(values) != 1 or not isinstance(values[0], int | str):
        raise InputError(f"{path}, line {block.line} opens a list that needs one {name}, a whole number or a name.")
    return values[0]


def _parse(text: str, path: Path) -> _Block:
    tokens, nested = _tokens(text), [_Block()]
    for line, name in tokens:
        if name == "]" and len(nested) > 1:
            nested.pop()
            continue
        line, word = next(tokens, (line, "]")) if _KEY.fullmatch(name) else (line, "]")
        if word in ("]", '"'):
            raise InputError(
                f"{path}, line {line} has {name[:60]!r}, but expected a key and then its value: a number, "
                '"text in quotation marks" or [ a list ]. Correct that line.'
            )
        if (value := _Block() if word == "[" else _value(word)) is None:
            raise InputError(f'{path}, line {line} has {word[:60]!r}, but expected a number like 1234.5, or "text".')
        nested[-1].setdefault(name, []).append(value)
        if isinstance(value, _Block):
            value.line = line
            nested.append(value)
        if len(nested) > MAX_DEPTH:
            raise InputError(f"{path}, line {line} lies within more than {MAX_DEPTH} lists. Close them with ].")
    if len(nested) > 1:
        raise InputError(f"{path} never closes the [ of line {nested[-1].line}. Check that it was saved whole.")
    return nested[0]


def _tokens(text: str) -> Iterator[tuple[int, str]]:
    line, position = 1, 0
    for token in _TOKEN.finditer(text):
        line, position = line + text.count("\n", position, token.start()), token.start()
        if not token[0].startswith("#"):
            yield line, token[0]


def _value(word: str) -> int | float | str | None:
    if word.startswith('"'):
        return _ESCAPE.sub(lambda escape: html.unescape(escape[0]), word[1:-1])
    if _REAL.fullmatch(word):
        return int(word) if word.lstrip("+-").isdigit() else float(word)
    return word if _KEY.fullmatch(word) else None
