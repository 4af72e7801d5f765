"""GraphML: graphs and hypergraphs in XML, with typed attributes."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from cocycle.data.collection import read_each, side_by_side
from cocycle.data.dataset import Dataset
from cocycle.data.formats.attributed import UNDIRECTED, Listing, attributed_graph, attributed_hypergraph
from cocycle.data.formats.records import require_few_values
from cocycle.data.request import Request
from cocycle.data.table import read_text
from cocycle.errors import InputError

_TYPES: dict[str, Callable[[str], Any]] = {
    "boolean": lambda text: {"true": True, "1": True, "false": False, "0": False}[text.lower()],
    **dict.fromkeys(("int", "integer", "long"), int),
    **dict.fromkeys(("float", "double"), float),
}
_DRAWING = "yFiles drawing"


@dataclass(frozen=True)
class _Key:
    name: str
    type: str
    scope: str
    default: Element | None


def read_graphml(path: Path, request: Request) -> Dataset:
    document = _Document(path, request.encoding)
    graphs = document.root.findall("graph")
    if not graphs:
        raise InputError(f"{path} has no <graph> within <graphml>. Export it again as GraphML.")
    read = attributed_graph if document.root.find(".//hyperedge") is None else attributed_hypergraph
    parts = read_each(read, map(document.listing, graphs), request)
    names = [graph.get("id") for graph in graphs]
    return side_by_side(parts, path.name, names if all(names) and len(set(names)) == len(names) else None)


class _Document:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, text = path, read_text(path, encoding)
        if declared := re.search(r"<!(ENTITY|ATTLIST)", text):
            raise InputError(
                f"{path} has an {declared[0]}> declaration, which can expand without limit. Remove its <!DOCTYPE>."
            )
        try:
            self.root = ElementTree.fromstring(text.lstrip())
        except ElementTree.ParseError as error:
            raise InputError(f"{path} is not valid XML: {error}. Correct it, or export it again.") from error
        for element in self.root.iter():
            if re.match(r"\{[^}]*graphml\.graphdrawing", element.tag):  # other namespaces have nodes of their own
                element.tag = element.tag.rpartition("}")[2]
        self.keys = {self._required(key, "id"): self._key(key) for key in self.root.findall("key")}
        self.defaults = [key for key in self.keys.values() if key.default is not None]
        cells = sum(element.tag in ("node", "edge", "hyperedge", "graph") for element in self.root.iter())
        require_few_values(cells, len(self.defaults), "element", path)

    def listing(self, graph: Element) -> Listing:
        nodes = [(self._required(node, "id"), self._attributes(node)) for node in graph.iter("node")]
        edges = [edge for edge in graph.iter() if edge.tag in ("edge", "hyperedge")]
        directed = "true" if graph.get("edgedefault") == "directed" else "false"
        notes = [UNDIRECTED] * any(edge.get("directed", directed) == "true" for edge in edges)
        if graph.find(".//graph") is not None:
            notes.append("Read the graphs within nodes as part of the one graph.")
        listed = [(self._members(edge), self._attributes(edge)) for edge in edges]
        return Listing(self.path.name, nodes, listed, self._attributes(graph), notes)

    def _members(self, edge: Element) -> tuple[str, ...]:
        if edge.tag == "edge":
            return self._required(edge, "source"), self._required(edge, "target")
        return tuple(self._required(end, "node") for end in edge.findall("endpoint"))

    def _key(self, key: Element) -> _Key:
        name = key.get("attr.name") or (_DRAWING if "yfiles.type" in key.attrib else key.attrib["id"])
        return _Key(name, key.get("attr.type", "string"), key.get("for", "all"), key.find("default"))

    def _attributes(self, owner: Element) -> dict[str, Any]:
        given = [(key, key.default) for key in self.defaults if key.scope in (owner.tag, "all")]
        for data in owner.findall("data"):
            if (name := self._required(data, "key")) not in self.keys:
                raise InputError(f"{self.path} has <data key={name!r}>, but no <key> with that id. Declare it.")
            given.append((self.keys[name], data))
        return {key.name: self._value(key, data) for key, data in given if data is not None}

    def _value(self, key: _Key, data: Element) -> Any:
        if len(data):
            return {}  # markup, which is left out like any other object
        text = (data.text or "").strip()
        try:
            return _TYPES.get(key.type, str)(text) if text else None
        except (ValueError, KeyError) as error:
            raise InputError(
                f"{self.path} has {text[:60]!r} for {key.name!r}, whose attr.type is {key.type}. Correct one of them."
            ) from error

    def _required(self, element: Element, name: str) -> str:
        if name not in element.attrib:
            shown = "".join(f" {other}={value[:60]!r}" for other, value in element.attrib.items())
            raise InputError(f"{self.path} has <{element.tag}{shown}> without its {name}. Add it.")
        return element.attrib[name]
