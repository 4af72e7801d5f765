"""The raw layout of the Open Graph Benchmark (Hu et al., 2020): headerless CSV files, with a row for each item."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset, Split
from cocycle.data.edges import Pairs
from cocycle.data.formats.limits import require_few_cells
from cocycle.data.formats.lines import read_number_rows
from cocycle.data.formats.numbered import numbered_graphs
from cocycle.data.request import Request
from cocycle.data.target import Target
from cocycle.errors import InputError
from cocycle.ops.pattern import offsets

MARKER = "num-node-list.csv*"


def read_ogb(marker: Path, request: Request) -> Dataset:
    suffix, raw = "".join(marker.suffixes), marker.resolve().parent
    home = raw.parent if raw.name == "raw" else raw

    def path(part: str) -> Path:
        return marker.with_name(part + suffix)

    def features(kind: str, rows: int) -> Attributes:
        file = path(f"{kind}-feat")
        return (
            Attributes.of(read_number_rows(file, np.float32, rows, gaps=True), str(file))
            if file.exists()
            else Attributes()
        )

    sizes = read_number_rows(marker, np.int64, columns=1)[:, 0]
    listed = read_number_rows(path("num-edge-list"), np.int64, len(sizes), 1)[:, 0]
    if not len(sizes) or sizes.min() < 1 or listed.min() < 0:
        raise InputError(f"{marker} and {path('num-edge-list').name} must count the nodes and edges of each graph.")
    require_few_cells(nodes := sum(sizes.tolist()), "nodes", marker)
    pairs = read_number_rows(path("edge"), np.int64, sum(listed.tolist()), 2)
    owners = np.repeat(np.arange(len(sizes)), listed)
    ends = Pairs(pairs + offsets(sizes)[owners, None], features("edge", len(pairs)))
    if (outside := ((pairs < 0) | (pairs >= sizes[owners, None])).any(axis=1)).any():
        raise InputError(f"{path('edge')}, row {outside.argmax() + 1} has a node that its graph lacks. Count from 0.")
    data = numbered_graphs(ends, sizes, request, path("edge")).with_columns({0: features("node", nodes)})
    data = replace(data, name=home.name)
    for kind, rank in (("graph", None), ("node", 0)):
        if (file := path(f"{kind}-label")).exists():
            labels = read_number_rows(file, np.float64, data.count(rank), gaps=True)
            # One column of whole numbers is classes. Several may as well be counts, so their values decide.
            categorical = not (np.floor(labels) < labels).any() if labels.shape[1] == 1 else None
            return replace(data, target=Target.of(labels, "label", rank, categorical), splits=_splits(home, suffix))
    return data


def _splits(home: Path, suffix: str) -> tuple[Split, ...]:
    def part(file: Path, name: str) -> NDArray[np.int64]:
        return read_number_rows(file.with_name(name + suffix), np.int64, columns=1)[:, 0]

    files = sorted(home.glob(f"split/*/train{suffix}"))
    return tuple(Split(part(file, "train"), part(file, "valid"), part(file, "test")) for file in files)
