"""The graph formats in plain text that NetworkX parses, each as listings of nodes and edges."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cocycle.data.dataset import Dataset
from cocycle.data.edges import Pairs
from cocycle.data.formats.attributed import Listing
from cocycle.data.formats.limits import MAX_DECLARED, require_few_cells
from cocycle.data.formats.lines import Pieces, read_lines
from cocycle.data.formats.numbered import numbered_graphs
from cocycle.data.request import Request
from cocycle.data.table.columns import NUMBER
from cocycle.data.table.text import read_text
from cocycle.errors import InputError

EDGE_DICT = r"([^\s,{]+)[ \t,]([^\s,{]+)[ \t,](\{(?:'.*)?\})"
_GML_PAIR = re.compile(r'#.*|\b(\w+\b\s*)("[^"]*"|[^\s\[\]"]+)')


def gml(path: Path, request: Request) -> Iterator[Listing]:
    """The file is parsed as an attribute of an empty graph, since NetworkX refuses repeated edges and several graphs,
    and forgets the order of an undirected edge's ends."""
    from networkx import parse_gml

    text = _GML_PAIR.sub(_standard_gml, read_text(path, request.encoding))
    file = parse_gml(f"graph [ file [ {text}\n] ]").graph["file"]
    for graph in _listed(file.get("graph", [])):
        nodes, edges = (_listed(graph.pop(name, [])) for name in ("node", "edge"))
        listing = _of_objects(nodes, edges, "id", graph, graph.pop("directed", 0), graph.pop("multigraph", 0))
        if "igraph" in str(file.get("Creator")) and not any("label" in node for node in nodes):
            yield listing.named_by("name", request, optional=True)
        else:
            yield listing.named_by("label", request)


def _standard_gml(pair: re.Match[str]) -> str:
    """NetworkX would read 1e-05 as 1 and a key e, and stumbles on bare words and on line breaks in strings."""
    if not (value := pair[2]) or value.startswith('"'):
        return pair[1] + value.replace("\n", "&#10;") if value else ""
    if re.fullmatch(r"[+-]?(?i:nan|inf)", value):
        return pair[1] + value.upper().replace("-NAN", "NAN")
    return pair[1] + (f'"{value}"' if value[0].isalpha() else re.sub(r"^([+-]?\d+)([eE])", r"\1.\2", value))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def node_link(document: dict[str, Any]) -> Listing:
    """The JSON of D3 and NetworkX. The ends are ids, or names, or else positions in the list of nodes."""
    nodes, edges = document["nodes"], document["links" if "links" in document else "edges"]
    field = next((name for name in ("id", "name") if all(name in node for node in nodes)), "id")
    if not any(field in node for node in nodes):
        nodes = [node | {field: number} for number, node in enumerate(nodes)]
    ids = [_hashable(node[field]) for node in nodes]
    ends = [edge[end] for edge in edges for end in ("source", "target")]
    ends = [_hashable(end[field] if isinstance(end, dict) else end) for end in ends]  # D3 puts the nodes in their place
    if field == "name" and len(set(ids)) < len(ids):
        field, ids = "id", list(range(len(ids)))
    if not set(ends) <= set(ids) and all(type(end) is int and 0 <= end < len(ids) for end in ends):
        ends = [ids[end] for end in ends]
    nodes = [node | {field: name} for node, name in zip(nodes, ids, strict=True)]
    edges = [edge | {"source": u, "target": v} for edge, u, v in zip(edges, ends[::2], ends[1::2], strict=True)]
    whole, directed = dict(document.get("graph") or {}), document.get("directed")
    return _of_objects(nodes, edges, field, whole, directed, document.get("multigraph"))


def _hashable(name: Any) -> Any:
    return tuple(map(_hashable, name)) if isinstance(name, list) else name


def _of_objects(nodes: Any, edges: Any, field: str, whole: Any, directed: Any, multigraph: Any) -> Listing:
    own = ("id", "key") if multigraph else ("id",)
    return Listing(
        [(node.pop(field), node) for node in nodes],
        [((edge.pop("source"), edge.pop("target")), {k: v for k, v in edge.items() if k not in own}) for edge in edges],
        whole,
        None if directed is None else bool(directed),
    )


def pajek(path: Path, request: Request) -> Iterator[Listing]:
    """NetworkX gets a section at a time: given a file, it merges vertices that share a label, and reads the lists of
    neighbours and the headings of later sections as weighted edges."""
    lines = read_lines(path, request.encoding, r"(?i)^\s*([%#]|\*network).*")
    head = lines[:1]
    head.require(head.matches(r"(?i)\*vertices(\s+\d{1,18}){1,2}"), "*Vertices and their number")
    count, *first_kind = head.split()[0][1:].integers("a number").tolist()
    require_few_cells(count, "nodes", path, MAX_DECLARED)
    starts = [*np.flatnonzero(lines.matches(r"\*.*")).tolist(), len(lines)]
    vertices, edges, directed = lines[1 : starts[1]], list[Any](), list[bool]()
    numbers = vertices.without(r"\s.*").integers("a vertex's number")
    vertices.require((numbers >= 1) & (numbers <= count), f"a vertex from 1 to {count:,}")
    vertices.require(~pd.Index(numbers).duplicated(), "a vertex that no earlier line has, or *Edges above it")
    labels = [re.match(r'\d*\s*(?:"((?:\\.|[^"\\])*)"|(\S*))', line) for line in vertices.strings()]
    named = {n: {"label": label[1] or label[2]} for n, label in zip(numbers.tolist(), labels, strict=True) if label}
    for start, stop in pairwise(starts[1:]):
        heading = lines[start : start + 1]
        heading.require(heading.matches(r"(?i)\*((edges|arcs)(list)?|matrix)\b.*"), "*Edges, *Arcs or *Matrix")
        section = heading.strings()[0].lower().split()[0]
        found = _pajek_edges(section, lines[start + 1 : stop], first_kind[0] if first_kind else 0)
        edges += [((int(u), int(v)), {"weight": given.get("weight")}) for u, v, given in found.edges(data=True)]
        directed += [section.startswith("*arcs") or (section == "*matrix" and not first_kind)] * found.size()
    nodes = [(number, named.get(number, {})) for number in range(1, count + 1)]
    kinds = np.arange(count) >= first_kind[0] if first_kind else None
    yield Listing(nodes, edges, directed=directed, kinds=kinds).named_by("label", request)


def _pajek_edges(section: str, body: Pieces, offset: int) -> Any:
    import networkx as nx

    if section == "*matrix":
        rows = [
            f"{row} {column} {value}"
            for row, line in enumerate(body.strings(), 1)
            for column, value in enumerate(line.split(), 1 + offset)
            if float(value)
        ]
        return nx.parse_pajek(["*vertices 0", "*arcs", *rows])
    if section.endswith("list"):
        return nx.parse_adjlist(body.strings(), create_using=nx.MultiDiGraph)
    body.require(body.matches(rf"\d+\s+\d+(\s+{NUMBER})?(\s+[a-zA-Z\[].*)?"), "two vertices, and perhaps a weight")
    return nx.parse_pajek(["*vertices 0", "*arcs", *body.without(r"\s+[a-zA-Z\[].*").strings()])


def adjacency_list(path: Path, request: Request) -> Iterator[Listing]:
    import networkx as nx

    lines = read_lines(path, request.encoding).spaced()
    lines.require(lines.matches(r'[^{}"]+'), "a node and its neighbours, without attributes or quotation marks")
    G = nx.parse_adjlist(lines.strings(), comments="\n", create_using=nx.MultiDiGraph)
    yield replace(Listing.of(G), directed=None)


def has_edge_dicts(path: Path) -> bool:
    """What cannot be read is left for the reader of tables to refuse."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with suppress(OSError, EOFError, zlib.error), opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        return re.match(rf"(?m)(\s|#.*\n)*{EDGE_DICT}\s*$", file.read(2**16)) is not None
    return False


def edge_dicts(path: Path, request: Request) -> Iterator[Listing]:
    """What ``write_edgelist`` writes by default."""
    import networkx as nx

    lines = read_lines(path, request.encoding, r"^\s*#(\s.*)?$")
    lines.require(lines.matches(EDGE_DICT), "two nodes and plain values, like 1 2 {'weight': 3}")
    lines = lines.replace(f"^{EDGE_DICT}", "\\1\n\\2\n\\3")
    lines = lines.replace(r"(': )np\.\w+\(([^()]*)\)", r"\1\2").replace(r"': nan\b", "': None")  # as NumPy prints
    G = nx.parse_edgelist(lines.strings(), comments=None, delimiter="\n", create_using=nx.MultiDiGraph)
    yield replace(Listing.of(G), directed=None)


def read_graph6(path: Path, request: Request) -> Dataset:
    """B. McKay's graph6 and sparse6, with a graph on each line."""
    import networkx as nx
    from networkx.readwrite.graph6 import data_to_n

    lines = read_lines(path, request.encoding).without(r"^>>(graph|sparse)6<<\s*")
    lines, sizes, ends, nodes = lines[~lines.matches("")], [], [], 0
    if not len(lines):
        raise InputError(f"{path} has no graphs after its header. Check that it was saved whole.")
    lines.require(lines.matches(":?[?-~]+"), "graph6 or sparse6, in the characters from ? to ~")
    for number, line in enumerate(map(str.encode, lines.strings())):
        try:
            sizes.append(data_to_n([byte - ord("?") for byte in line.lstrip(b":")[:8]])[0])
            require_few_cells(sizes[-1], "nodes", path, MAX_DECLARED)
            require_few_cells(nodes + sizes[-1], "nodes", path)
            G = nx.from_sparse6_bytes(line) if line.startswith(b":") else nx.from_graph6_bytes(line)
        except (nx.NetworkXError, IndexError) as error:
            raise InputError(f"{lines.where(number)} is not a whole graph: {error}. Write one on each line.") from error
        ends.append(np.array(list(G.edges()), np.int64).reshape(-1, 2) + nodes)
        nodes += sizes[-1]
    return replace(numbered_graphs(Pairs(np.concatenate(ends)), sizes, request, path), name=path.name)
