"""The text layout of Geom-GCN (Pei et al., 2020): one graph, with its splits as NumPy files."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset, Split, Target
from cocycle.data.formats.arrays import read_arrays
from cocycle.data.request import Request
from cocycle.data.table import read_text
from cocycle.errors import InputError, TooLarge
from cocycle.topology import graph

MARKER = "out1_node_feature_label.txt"
MAX_FEATURES = 2**31


def read_geom_gcn(path: Path, request: Request) -> Dataset:
    header, *rows = _rows(path) or [[]]
    _, *pairs = _rows(path.with_name("out1_graph_edges.txt")) or [[]]
    try:
        nodes = sorted((int(node), features, int(label)) for node, features, label in rows)
        ids, features, labels = zip(*nodes, strict=True)
        x = _listed(features, header[1]) if "feature_amount" in header[1] else _dense(features)
        edges = [(int(u), int(v)) for u, v in pairs]
    except (ValueError, IndexError) as error:
        raise InputError(
            f"{path.parent} is not in the Geom-GCN layout, with tab-separated rows of (id, features, label) "
            f"and of (id, id) under a header: {error}"
        ) from error
    name = path.parent.parent.name if path.parent.name == "raw" else path.parent.name
    target = Target.of(labels, "label", 0, categorical=True)
    return Dataset(graph(edges, nodes=ids), {0: Attributes.of(x, str(path))}, target, read_splits(path.parent), name)


def read_splits(folder: Path) -> tuple[Split, ...]:
    files = sorted(folder.glob("*_split_*.npz"), key=lambda file: (len(file.name), file.name))
    masks = (read_arrays(file, "train_mask", "val_mask", "test_mask") for file in files)
    return tuple(Split.of(*(mask.astype(bool) for mask in parts)) for parts in masks)


def _rows(path: Path) -> list[list[str]]:
    return [line.strip().split("\t") for line in read_text(path).splitlines() if line.strip()]


def _dense(features: tuple[str, ...]) -> NDArray[Any]:
    return np.loadtxt(features, np.float32, delimiter=",", ndmin=2)


def _listed(features: tuple[str, ...], heading: str) -> NDArray[Any]:
    """Each row lists the features that are 1. The heading gives the highest number among them."""
    ones = [[int(number) for number in row.split(",") if number] for row in features]
    width = 1 + max([int(re.sub(r"\D", "", heading)), *(max(row, default=0) for row in ones)])
    if width * len(ones) > MAX_FEATURES:
        raise TooLarge(
            f"{len(ones):,} nodes with {width:,} features each are past the limit of {MAX_FEATURES:,} numbers."
        )
    x = np.zeros((len(ones), width), np.float32)
    for node, row in enumerate(ones):
        x[node, row] = 1
    return x
