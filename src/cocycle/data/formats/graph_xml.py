"""GraphML and GEXF. NetworkX decodes them, but the elements are listed here: its graphs would lose hyperedges, mixed
directions and the order of an undirected edge's ends, and would invent a node for a misspelt end."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from cocycle.data.formats.attributed import Listing
from cocycle.data.formats.limits import read_bytes, require_few_values
from cocycle.data.formats.records import DRAWING
from cocycle.data.request import Request
from cocycle.data.table.text import read_text
from cocycle.errors import InputError

_GRAPHML, _GEXF = "{http://graphml.graphdrawing.org/xmlns}", "{http://www.gexf.net/1.2draft}"
_GEPHI = (("r", "g", "b"), ("x", "y", "size"))


def graphml(path: Path, request: Request) -> Iterator[Listing]:
    from networkx import GraphMLReader

    root, reader = _root(path, request, {r"\{[^}]*graphml\.graphdrawing[^}]*\}|": _GRAPHML}), GraphMLReader()
    for key in root.iterfind(f"{_GRAPHML}key"):
        key.attrib = {"attr.name": key.attrib["id"], "attr.type": "string", "for": "all"} | key.attrib
        key[:] = [child for child in key if child.text]
    keys, defaults = reader.find_graphml_keys(root)
    require_few_values(sum(1 for _ in root.iter()), len(defaults), "element", path)
    own = {name for name, key in keys.items() if name == key["name"]}  # Gephi's keys have their names as ids
    by_gephi = any(own.issuperset(names) for names in _GEPHI)

    def given(element: Element) -> dict[str, Any]:
        scopes, plain = (element.tag.removeprefix(_GRAPHML), "all"), Element("")
        plain.extend([data for data in element if not len(data)])
        found = {keys[name]["name"]: value for name, value in defaults.items() if keys[name]["for"] in scopes}
        found |= reader.decode_data_elements(keys, plain)
        if by_gephi:
            found[DRAWING] = {name: found.pop(name) for name in (*"rgbxyz", "size") if name in own and name in found}
        if len(plain) < len(element) and (shape := element.find("{*}data//{*}Geometry")) is not None:  # yEd
            found = {"label": element.findtext("{*}data//{*}NodeLabel"), DRAWING: shape.attrib} | found
        return found

    def members(edge: Element) -> tuple[str, ...]:
        if edge.tag == f"{_GRAPHML}edge":
            return edge.attrib["source"], edge.attrib["target"]
        return tuple(end.attrib["node"] for end in edge.iterfind(f"{_GRAPHML}endpoint"))

    hyperedges = root.find(f".//{_GRAPHML}hyperedge") is not None
    for graph in root.iterfind(f"{_GRAPHML}graph"):
        edges = [edge for edge in graph.iter() if edge.tag in (f"{_GRAPHML}edge", f"{_GRAPHML}hyperedge")]
        default = "true" if graph.get("edgedefault") == "directed" else "false"
        listing = Listing(
            [(node.attrib["id"], given(node)) for node in graph.iter(f"{_GRAPHML}node")],
            [(members(edge), given(edge)) for edge in edges],
            given(graph),
            [edge.get("directed", default) in ("true", "1") for edge in edges],
            hyperedges,
            graph.get("id"),
        )
        if all(re.fullmatch(r"n\d+(::n\d+)*", str(name)) for name, _ in listing.nodes):  # as igraph and yEd number them
            by_yed = root.find(f"{_GRAPHML}key[@yfiles.type]") is not None
            listing = listing.named_by("label" if by_yed else "name", request, optional=True)
        yield listing


def gexf(path: Path, request: Request) -> Iterator[Listing]:
    from networkx import read_gexf

    root = _root(path, request, {r"\{[^}]*/viz\}": _GEXF.replace("}", "/viz}"), r"\{[^}]*gexf\.net[^}]*\}|": _GEXF})
    for graph in root.findall(f"{_GEXF}graph")[:1]:
        default, directed = graph.get("defaultedgetype"), []
        graph.attrib |= {"defaultedgetype": "directed", "timeformat": "string"}
        ends = [(edge.attrib["source"], edge.attrib["target"]) for edge in graph.iterfind(f"{_GEXF}edges/{_GEXF}edge")]
        for number, edge in enumerate(graph.iterfind(f"{_GEXF}edges/{_GEXF}edge")):
            directed.append(edge.attrib.pop("type", default) == "directed")
            edge.set("id", str(number))
        for attribute in graph.iter(f"{_GEXF}attribute"):
            if attribute.get("type") not in ("integer", "long", "float", "double", "boolean"):
                attribute.set("type", "string")
        for values in graph.iter(f"{_GEXF}attvalues"):
            values[:] = [value for value in values if value.get("value")]
        for colour in graph.iterfind(".//{*}color[@hex]"):  # as version 1.3 allows
            colour.attrib |= dict(zip("rgb", map(str, bytes.fromhex(colour.attrib["hex"].lstrip("#"))), strict=False))
        G = read_gexf(io.BytesIO(ElementTree.tostring(root)))
        of_nodes, of_edges = (G.graph.get(f"{kind}_default", {}) for kind in ("node", "edge"))
        require_few_values(len(G) + len(ends), len(of_nodes) + len(of_edges), "element", path)
        by_number = {int(given.pop("id")): given for *_, given in G.edges(data=True)}
        nodes = [node.attrib["id"] for node in graph.iter(f"{_GEXF}node")]
        yield Listing(
            [(name, of_nodes | _with_drawing(G.nodes[name], name)) for name in nodes],
            [(pair, of_edges | by_number[number]) for number, pair in enumerate(ends)],
            directed=directed,
        )


def _with_drawing(given: dict[str, Any], name: str) -> dict[str, Any]:
    """Writers repeat the id of a node that has no label."""
    viz, label = given.pop("viz", {}), given.pop("label", None)
    drawing = viz.pop("color", {}) | viz.pop("position", {}) | viz
    return given | {DRAWING: drawing, "label": None if label == name else label}


def _root(path: Path, request: Request, namespaces: dict[str, str]) -> Element:
    """With the namespaces, which differ between versions and writers, as NetworkX expects them."""
    text = read_text(path, request.encoding).encode() if request.encoding else read_bytes(path)
    if declared := re.search(rb"<!(ENTITY|ATTLIST)", text.replace(b"\0", b"")):
        raise InputError(
            f"{path} has an {declared[0].decode()}> declaration, which can expand without limit. Remove its <!DOCTYPE>."
        )
    try:
        root = ElementTree.fromstring(text.lstrip(), ElementTree.XMLParser(encoding=request.encoding and "utf-8"))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not valid XML: {error}. Correct it, or name its `encoding=`.") from error
    tags = {}
    for tag in {element.tag for element in root.iter()}:
        name = tag.rpartition("}")[2]
        known = (new + name for old, new in namespaces.items() if re.fullmatch(old, tag.removesuffix(name)))
        tags[tag] = next(known, tag)
    for element in root.iter():
        element.tag, element.text = tags[element.tag], (element.text or "").strip() or None
    return root
