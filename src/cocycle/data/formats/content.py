"""NAME.content, with a row of id, features and label for each node, beside NAME.cites or NAME.edges."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset
from cocycle.data.edges import Pairs, graph_of
from cocycle.data.formats.hypergraphs import classes_of, from_incidences
from cocycle.data.formats.lines import Pieces, read_lines
from cocycle.data.request import Request

MARKER = "*.content"


def read_content(path: Path, request: Request) -> Dataset:
    rows = read_lines(path.with_suffix(".content"), request.encoding)
    words, sizes = rows.split()
    width = max(2, int(np.bincount(sizes).argmax()))
    rows.require(sizes == width, f"{width} values with tabs between: an id, any features, and a label")
    grid = np.arange(len(words)).reshape(-1, width)
    cites = path.suffix != ".edges" and path.with_suffix(".cites").exists()
    ids = pd.Index(words[::width].strings() if cites else words[::width].integers("a node's number"))
    words[::width].require(~ids.duplicated(), "a node that no earlier line has")
    x = words[grid[:, 1:-1].ravel()].floats().reshape(len(rows), width - 2)
    pairs = read_lines(path.with_suffix(".cites" if cites else ".edges"), request.encoding)
    data = _citations(pairs, ids, request) if cites else _hyperedges(pairs, ids)
    lacking = data.count(0) - len(ids)
    x = np.pad(x, ((0, lacking), (0, 0)), constant_values=np.nan)
    target = classes_of(words[grid[:, -1]]).on(0, np.pad(np.arange(len(ids)), (0, lacking), constant_values=-1))
    notes = (f"{lacking:,} nodes are not in {rows.path.name}, and have no features or label.",) if lacking else ()
    return replace(data.with_columns({0: Attributes.of(x, str(path))}), target=target, name=path.stem, notes=notes)


def _citations(pairs: Pieces, ids: pd.Index, request: Request) -> Dataset:
    """Each line has the cited node, and then the one that cites it (Sen et al., 2008)."""
    words, sizes = pairs.split()
    pairs.require(sizes == 2, "two ids: the cited, and the citing")
    if not ids.isin(words.strings()).any():
        pairs.require(sizes < 0, "ids that the .content file has")
    numbers, names = pd.factorize(np.concatenate([ids.to_numpy(object), words.strings()]))
    return graph_of(Pairs(numbers[len(ids) :].reshape(-1, 2)[:, ::-1].copy()), names, request, pairs.where, True)


def _hyperedges(pairs: Pieces, ids: pd.Index) -> Dataset:
    ends, sizes = pairs.spaced().split()
    pairs.require(sizes == 2, "two numbers: a node and a hyperedge")
    members, named = ends.integers("the number of a node or hyperedge").reshape(-1, 2).T
    nodes = ids.get_indexer(members)
    pairs.require(nodes >= 0, "first a node that has a row in the .content file, then a hyperedge")
    pairs.require(ids.get_indexer(named) < 0, "a hyperedge in second place, with a number that no node has")
    names, hyperedges = np.unique(named, return_inverse=True)
    return Dataset(from_incidences(nodes, hyperedges, (len(names), len(ids)), ids.to_numpy()), hyperedge_ids=names)
