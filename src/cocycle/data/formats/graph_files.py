"""From a file of graphs with attributes to a data set."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cocycle.data.dataset import Dataset
from cocycle.data.formats import graph_text, graph_xml
from cocycle.data.formats.attributed import Listing, read_listings
from cocycle.data.formats.hif import read_hif
from cocycle.data.request import Request
from cocycle.data.table.text import read_text
from cocycle.errors import InputError

Parser = Callable[[Path, Request], Iterable[Listing]]
FORMATS: dict[str, tuple[str, Parser]] = {
    ".graphml": ("GraphML", graph_xml.graphml),
    ".gexf": ("GEXF", graph_xml.gexf),
    ".gml": ("GML", graph_text.gml),
    ".net": ("Pajek", graph_text.pajek),
    ".adjlist": ("adjacency lists", graph_text.adjacency_list),
}


def read_graphs(kind: str, parse: Parser, path: Path, request: Request) -> Dataset:
    listings = listings_of(kind, parse, path, request)
    names = [listing.id for listing in listings]
    named = all(names) and len(set(names)) == len(names)
    return replace(read_listings(listings, path.name, request), names=np.array(names, object) if named else None)


def listings_of(kind: str, parse: Parser, path: Path, request: Request) -> list[Listing]:
    from networkx import NetworkXError

    try:
        listings = list(parse(path, request))
        for listing in listings:
            listing.numbered(str(path))
    except InputError:
        raise
    except (NetworkXError, ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        problem = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)[:200]
        raise InputError(f"{path} is not valid {kind}: {problem}. Correct it, or export it again.") from error
    if not listings:
        raise InputError(f"{path} has no graph. Export it again as {kind}.")
    return listings


def read_json(path: Path, request: Request) -> Dataset:
    text = read_text(path, request.encoding)
    try:
        document = json.loads(text, object_pairs_hook=_distinct_fields)
        json.dumps(document, ensure_ascii=False).encode()  # an escape may stand for half a character
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Correct it, or export it again.") from error
    fields = set(document) if isinstance(document, dict) and path.suffix != ".hif" else set()
    if "nodes" in fields and fields & {"links", "edges"} and "incidences" not in fields:
        return read_graphs("node-link JSON", lambda *_: [graph_text.node_link(document)], path, request)
    if fields and not fields & {"incidences", "network-type"}:
        raise InputError(
            f"{path} is not valid HIF, which has 'incidences', nor node-link JSON, which has 'nodes' and 'links'. "
            "Export it as one of those, or as GraphML."
        )
    return read_hif(document, path, request)


def _distinct_fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError(f"an object has the field {Counter(name for name, _ in pairs).most_common(1)[0][0]!r} twice")
    return fields
