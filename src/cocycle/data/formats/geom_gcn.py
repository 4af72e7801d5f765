"""The text layout of Geom-GCN (Pei et al., 2020): one graph, with its splits as NumPy files."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset, Split, Target
from cocycle.data.edges import Pairs, graph_of
from cocycle.data.formats.archives import read_arrays, require_masks, splits_of_masks
from cocycle.data.formats.limits import require_few_features
from cocycle.data.request import Request
from cocycle.data.table.text import read_text
from cocycle.errors import InputError, TooLarge

MARKER = "out1_node_feature_label.txt"
_MASKS = ("train_mask", "val_mask", "test_mask")


def read_geom_gcn(path: Path, request: Request) -> Dataset:
    header, *rows = _rows(path, request)
    if header[0].isdigit():
        raise InputError(f"{path} has no header, as the Geom-GCN layout does. Name its columns in a first line.")
    first, *pairs = _rows(path.with_name("out1_graph_edges.txt"), request)
    pairs = [first, *pairs] if first[0].isdigit() else pairs
    try:
        nodes = sorted((int(node), features, int(label)) for node, features, label in rows)
        ids, features, labels = zip(*nodes, strict=True)
        x = _listed(features, header[1], path) if "feature_amount" in header[1] else _dense(features)
        ends = pd.Index(ids).get_indexer([int(end) for u, v in pairs for end in (u, v)]).reshape(-1, 2)
        if (ends < 0).any():
            raise ValueError(f"the edge {pairs[ends.min(axis=1).argmin()]} has an end that is no node")
    except TooLarge:
        raise
    except (ValueError, IndexError, pd.errors.InvalidIndexError) as error:
        raise InputError(
            f"{path.parent} is not in the Geom-GCN layout, with tab-separated rows of (id, features, label) "
            f"and of (id, id) under a header: {error}"
        ) from error
    name = path.parent.parent.name if path.parent.name == "raw" else path.parent.name
    target = Target.of(labels, "label", 0, categorical=True)
    data = graph_of(Pairs(ends), np.array(ids), request, str)
    nodes_only = {0: Attributes.of(x, str(path))}  # the benchmark counts a repeated row once
    return replace(data, attributes=nodes_only, target=target, splits=read_splits(path.parent), name=name)


def read_splits(folder: Path) -> tuple[Split, ...]:
    splits: tuple[Split, ...] = ()
    for file in sorted(folder.glob("*_split_*.npz"), key=lambda file: (len(file.name), file.name)):
        masks = read_arrays(file, *_MASKS)
        nodes = masks[0].size
        splits += splits_of_masks(
            *(require_masks(mask, name, file, nodes) for mask, name in zip(masks, _MASKS, strict=True)), items=nodes
        )
    return splits


def _rows(path: Path, request: Request) -> list[list[str]]:
    rows = [line.strip().split("\t") for line in read_text(path, request.encoding).splitlines() if line.strip()]
    if not rows:
        raise InputError(f"{path} is empty, but the Geom-GCN layout has a header and then a row on each line.")
    return rows


def _dense(features: tuple[str, ...]) -> NDArray[Any]:
    if not all(map(str.strip, features)):
        raise ValueError("a row has no features")
    return np.loadtxt(features, np.float32, comments=None, delimiter=",", ndmin=2)


def _listed(features: tuple[str, ...], heading: str, path: Path) -> NDArray[Any]:
    """Each row lists the features that are 1. The heading gives the highest number among them."""
    ones = [[int(number) for number in row.split(",") if number] for row in features]
    width = 1 + max([int(re.sub(r"\D", "", heading)), *(max(row, default=0) for row in ones)])
    if (lowest := min(min(row, default=0) for row in ones)) < 0:
        raise ValueError(f"features count from 0, but one is {lowest}")
    require_few_features(len(ones), width, path)
    x = np.zeros((len(ones), width), np.float32)
    for node, row in enumerate(ones):
        x[node, row] = 1
    return x
