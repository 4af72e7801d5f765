"""Data sets from the objects of NetworkX, XGI, TopoNetX and SciPy. We know them by their classes' homes, and so
import none of the first three."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cocycle.data.collection import read_each, side_by_side
from cocycle.data.dataset import Dataset
from cocycle.data.formats.attributed import Listing, attributed_complex, read_listings
from cocycle.data.formats.matrices import read_matrix
from cocycle.data.formats.records import Given
from cocycle.data.objects.pyg import pyg_dataset
from cocycle.data.request import Request
from cocycle.errors import InputError
from cocycle.topology import Complex, cell_complex, combinatorial_complex, simplicial_complex

Cells = Iterable[tuple[Iterable[Any], Given]]


def read_object(source: Any, request: Request, labelled: bool = True) -> Dataset:
    """One object, a list of them, or a dict of them by name. Unless ``labelled``, PyG's ``y`` is not read."""
    if isinstance(source, Dataset):
        return source
    names = list(source) if isinstance(source, Mapping) and not _reader(source) else None  # SciPy has dicts too
    listed = source if names is None else list(source.values())
    several = isinstance(listed, list | tuple) and len(listed) > 0
    first = listed[0] if several else listed
    if isinstance(first, Complex):
        data = Dataset.of(listed)
    elif not (read := _reader(first)):
        data = pyg_dataset(listed, request, labelled)
    elif not several:
        return read(source, type(source).__name__, request)
    elif others := [item for item in listed if _reader(item) is not read]:
        raise InputError(f"The list has a {type(first).__name__} and a {type(others[0]).__name__}. Keep one kind.")
    elif read is _from_networkx:
        data = read_listings([Listing.of(G, f"item {number}") for number, G in enumerate(listed)], "data", request)
    else:
        parts = zip(names or range(len(listed)), listed, strict=True)
        data = side_by_side(
            read_each(lambda one, asked: read(one[1], f"item {one[0]!r}", asked), parts, request), "data"
        )
    return data if names is None else replace(data, names=np.fromiter(names, object))


def _reader(source: Any) -> Callable[[Any, str, Request], Dataset] | None:
    homes = [kind.__module__.partition(".")[0] for kind in type(source).__mro__]
    for home, mark, read in (
        ("networkx", "edges", _from_networkx),
        ("xgi", "edges", _from_xgi),
        ("toponetx", "nodes", _from_toponetx),
        ("scipy", "tocoo", read_matrix),
    ):
        if home in homes and hasattr(source, mark):
            return read
    return None


def _is_a(source: Any, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(source).__mro__)


def _from_networkx(G: Any, name: str, request: Request) -> Dataset:
    return read_listings([Listing.of(G)], name, request)


def _from_xgi(H: Any, name: str, request: Request) -> Dataset:
    members, whole = H.edges.members(dtype=dict), getattr(H, "_net_attr", {})
    nodes = [(node, H.nodes[node]) for node in H.nodes]
    edges = [(tuple(members[edge]), H.edges[edge]) for edge in H.edges]
    if _is_a(H, "SimplicialComplex"):
        K = simplicial_complex([cell for cell, _ in edges], nodes=list(H.nodes))
        return _attributed(K, [[((node,), given) for node, given in nodes], *[edges] * K.rank], whole, name, request)
    notes = ["Read the heads and tails of hyperedges alike, as members."] * _is_a(H, "DiHypergraph")
    data = read_listings([Listing(nodes, edges, whole, hyperedges=True)], name, request)
    return replace(data, notes=(*notes, *data.notes), hyperedge_ids=np.fromiter(H.edges, object))


def _from_toponetx(X: Any, name: str, request: Request) -> Dataset:
    if _is_a(X, "CellComplex"):
        faces, edges = [(cell.elements, X.cells[cell]) for cell in X.cells], list(X.edges(data=True))
        K = cell_complex([walk for walk, _ in faces], edges=[(u, v) for u, v, _ in edges], nodes=list(X.nodes))
        ranks: list[Cells] = [
            [((node,), given) for node, given in X.nodes(data=True)],
            [((u, v), given) for u, v, given in edges],
            faces,
        ]
    elif _is_a(X, "SimplicialComplex"):
        cells = [(tuple(simplex), X[simplex]) for simplex in X.simplices]
        K = simplicial_complex([cell for cell, _ in cells], nodes=[cell[0] for cell, _ in cells if len(cell) == 1])
        return _attributed(K, [cells] * (K.rank + 1), X.complex, name, request)
    elif _is_a(X, "CombinatorialComplex"):
        held = {rank: X.cells.hyperedge_dict.get(rank, {}) for rank in range(max([1, *X.ranks]) + 1)}
        nodes = [node for cell in held[0] for node in cell]
        K = combinatorial_complex({rank: list(cells) for rank, cells in held.items() if rank}, nodes=nodes)
        ranks = [_without_default_weights(cells) for cells in held.values()]
    else:
        raise InputError(
            f"Cannot read a {type(X).__name__}. Give a SimplicialComplex, CellComplex or CombinatorialComplex."
        )
    return _attributed(K, ranks, X.complex, name, request)


def _without_default_weights(cells: Mapping[Any, Given]) -> Cells:
    """TopoNetX gives the weight 1 to every cell of a combinatorial complex."""
    if any(given.get("weight", 1) != 1 for given in cells.values()):
        return cells.items()
    return [(cell, {name: value for name, value in given.items() if name != "weight"}) for cell, given in cells.items()]


def _attributed(K: Complex, ranks: list[Cells], whole: Given, name: str, request: Request) -> Dataset:
    """With the attributes of each rank's cells put in the order of K. Those of a face are found by its walk."""
    cells = []
    for rank, listed in enumerate(ranks):
        known_by: Any = tuple if (K.domain, rank) == ("cell", 2) else frozenset
        given = {known_by(cell): attributes for cell, attributes in listed}
        cells.append([given.get(known_by(cell), {}) for cell in K.cells(rank)])
    return attributed_complex(K, cells, [whole], name, request)
