"""The layouts in which hypergraphs are usually published."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset, Target
from cocycle.data.formats.lines import INTEGER, Pieces, read_lines, read_number_rows
from cocycle.data.request import Request
from cocycle.errors import InputError
from cocycle.ops import Pattern
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.topology.structure import Domain, Structure

NVERTS_MARKER = "*-nverts.txt*"
LISTS_MARKER = "hyperedges-*.txt"
_RUNS = ("nverts", "simplices")


def from_incidences(nodes: Indices, hyperedges: Indices, shape: tuple[int, int], ids: NDArray[Any] | None) -> Complex:
    """A hypergraph with ``shape`` hyperedges and nodes, from pairs of their numbers."""
    members = Pattern.from_pairs(hyperedges, nodes, shape)
    dropped = {"repeated members": repeats} if (repeats := len(nodes) - members.entries) else {}
    return Complex(Structure.single(Domain.HYPERGRAPH, shape[1], [members]), given_ids=ids, dropped=dropped)


def read_nverts(path: Path, request: Request) -> Dataset:
    """A. Benson's temporal layout: the size of each hyperedge, their nodes in one run, and their times."""
    name, _, ending = path.name.rpartition("-nverts")
    counts, members = (read_lines(path.with_name(f"{name}-{part}{ending}"), request.encoding) for part in _RUNS)
    sizes = counts.integers("the number of a hyperedge's nodes")
    counts.require((sizes >= 0) & (sizes <= len(members)), f"at most the {len(members):,} nodes that are listed")
    if sizes.sum() != len(members):
        raise InputError(f"{path} counts {sizes.sum():,} nodes, but {members.path} lists {len(members):,}. Correct it.")
    ids, nodes = np.unique(members.integers("a node's number"), return_inverse=True)
    data = Dataset(
        from_incidences(nodes, np.repeat(np.arange(len(sizes)), sizes), (len(sizes), len(ids)), ids), name=name
    )
    if (times := path.with_name(f"{name}-times{ending}")).exists():
        column = pd.DataFrame(read_number_rows(times, np.float64, len(sizes), 1), columns=["time"])
        return data.with_columns({1: Attributes(column)})
    return data


def read_lists(path: Path, request: Request) -> Dataset:
    """A. Benson's layout: a hyperedge per line, and beside it files whose line i is about node i, from 1."""
    name = re.sub(r"(?i)^hyperedges-|\.txt(\.gz)?$", "", path.name)

    def beside(part: str) -> Pieces | None:
        file = path.with_name(f"{part}-{name}.txt")
        return read_lines(file, request.encoding, r"^\s*#(\s.*)?$") if file.exists() else None  # a name may hold #

    labels, names, classes = beside("node-labels"), beside("node-names"), beside("label-names")
    if labels and names and len(labels) != len(names):
        raise InputError(
            f"{labels.path} has {len(labels):,} lines and {names.path} has {len(names):,}. Give each a line per node."
        )
    words, sizes = read_lines(path, request.encoding).spaced().split()
    members = words.integers("a node's number")
    words.require(members >= 1, "a node's number, counted from 1")
    if listed := labels or names:
        words.require(members <= len(listed), f"a node from 1 to {len(listed):,}, one per line of {listed.path.name}")
    ids = np.arange(1, len(listed) + 1) if listed else np.unique(members)
    hyperedges = np.repeat(np.arange(len(sizes)), sizes)
    K = from_incidences(np.searchsorted(ids, members), hyperedges, (len(sizes), len(ids)), ids)
    attributes = {0: Attributes(text=pd.DataFrame({"name": names.strings()}))} if names else {}
    notes = tuple(
        f"Skipped blank lines or comments within {file.path.name}; they do not stand for nodes."
        for file in (labels, names)
        if file and (np.diff(file.lines) > 1).any()
    )
    target = classes_of(labels, classes) if labels else None
    return Dataset(K, attributes, target, name=name, notes=notes)


def classes_of(labels: Pieces, names: Pieces | None = None) -> Target:
    labels.require(labels.matches("[^,]+"), "one label for the node")
    whole = labels.matches(INTEGER)
    if names is None and 2 * whole.sum() <= len(labels):
        return Target.of(labels.strings(), "label", 0, categorical=True)
    codes = labels.integers("the number of a class")
    if names is not None:
        labels.require((codes >= 1) & (codes <= len(names)), f"a line of {names.path.name}, from 1 to {len(names)}")
    return Target.of(codes if names is None else names.strings()[codes - 1], "label", 0, categorical=True)
