"""Public data sets by name. PyG downloads them into its usual folders; our own readers open them."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cocycle.data.dataset import Dataset
from cocycle.data.formats import arrays, geom_gcn, tu
from cocycle.data.pyg_data import read_pyg
from cocycle.data.request import Request
from cocycle.data.triangles import read_triangles
from cocycle.data.universe import read_universe
from cocycle.errors import InputError, choose


def _read_planetoid(marker: Path, request: Request) -> Dataset:
    """These files are pickles, so this reader serves names only, and never a user's path."""
    from torch_geometric.io import read_planetoid_data

    data = read_pyg(read_planetoid_data(str(marker.parent), marker.name.split(".")[1]))
    return replace(data, splits=geom_gcn.read_splits(marker.parent))


@dataclass(frozen=True)
class _Collection:
    downloader: str  # a class of torch_geometric.datasets
    folder: str
    marker: str
    read: Callable[[Path, Request], Dataset]
    names: tuple[str, ...] = ()
    last_download: str = "*_split_0.6_0.2_9.npz"


COLLECTIONS = {
    "tu": _Collection("TUDataset", "{name}/raw", tu.MARKER, tu.read_tu, last_download="*_A.txt"),
    "planetoid": _Collection(
        "Planetoid", "{name}/geom-gcn/raw", "ind.*.graph", _read_planetoid, ("Cora", "CiteSeer", "PubMed")
    ),
    "webkb": _Collection(
        "WebKB", "{lower}/raw", geom_gcn.MARKER, geom_gcn.read_geom_gcn, ("Cornell", "Texas", "Wisconsin")
    ),
    "actor": _Collection("Actor", "raw", geom_gcn.MARKER, geom_gcn.read_geom_gcn, ("",)),
    "heterophilous": _Collection(
        "HeterophilousGraphDataset",
        "{lower}/raw",
        arrays.MARKER,
        arrays.read_npz_graph,
        ("Roman_empire", "Amazon_ratings", "Minesweeper", "Tolokers", "Questions"),
        arrays.MARKER,
    ),
}


def is_name(text: str) -> bool:
    return text.partition(":")[0].lower() in (*COLLECTIONS, "triangles", "universe")


def default_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cocycle"


def read_named(text: str, root: Path, request: Request) -> Dataset:
    family, _, name = text.partition(":")
    family = family.lower()
    if family == "universe":
        return replace(read_universe(name, root, request.target), name=text)
    if family == "triangles":
        return replace(read_triangles(name, root, request.target), name=text)
    collection = COLLECTIONS[family]
    if collection.names:
        name = choose(f"{family} data set", name.lower().replace("-", "_"), {n.lower(): n for n in collection.names})
    elif not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"{text!r} does not name a data set; write it like tu:MUTAG.")
    folder = root / family / collection.folder.format(name=name, lower=name.lower())
    if not (any(folder.glob(collection.marker)) and any(folder.glob(collection.last_download))):
        _download(collection, root / family, name, text)
    return replace(collection.read(next(folder.glob(collection.marker)), request), name=text)


def _download(collection: _Collection, root: Path, name: str, text: str) -> None:
    from torch_geometric import datasets

    options: dict[str, Any] = {"split": "geom-gcn"} if collection.downloader == "Planetoid" else {}
    try:
        with redirect_stdout(sys.stderr):
            getattr(datasets, collection.downloader)(str(root), *([name] if name else []), **options)
    except Exception as error:  # urllib, aiohttp and zipfile share no narrower base
        raise InputError(
            f"{text} is not under {root}, and could not be downloaded ({type(error).__name__}: {error}). Check the "
            "name and the network, or point --root at a folder that holds it."
        ) from error
