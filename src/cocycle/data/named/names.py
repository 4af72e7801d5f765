"""Public data sets by name. PyG downloads them into its usual folders; our own readers open them."""

import os
import re
import shutil
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cocycle.data.dataset import Dataset
from cocycle.data.formats import arrays, geom_gcn, tu
from cocycle.data.named.triangles import read_triangles
from cocycle.data.named.turns import turn_to_make
from cocycle.data.named.universe import read_universe
from cocycle.data.objects.pyg import pyg_dataset
from cocycle.data.request import Request
from cocycle.data.target import Target
from cocycle.errors import InputError, choose


def _read_planetoid(marker: Path, request: Request) -> Dataset:
    """These files are pickles, so this reader serves names only, and never a user's path."""
    from torch_geometric.io import read_planetoid_data

    data = pyg_dataset(read_planetoid_data(str(marker.parent), marker.name.split(".")[1]), request, labelled=True)
    return replace(data, splits=geom_gcn.read_splits(marker.parent))


@dataclass(frozen=True)
class _Collection:
    downloader: str  # a class of torch_geometric.datasets
    folder: str
    marker: str
    read: Callable[[Path, Request], Dataset]
    names: tuple[str, ...] = ()
    last_file: str = "*_split_0.6_0.2_9.npz"

    def raw(self, name: str) -> str:
        return self.folder.format(name=name, lower=name.lower())

    def is_whole(self, folder: Path) -> bool:
        return any(folder.glob(self.marker)) and any(folder.glob(self.last_file))


COLLECTIONS = {
    "tu": _Collection("TUDataset", "{name}/raw", tu.MARKER, tu.read_tu, last_file="*_A.txt"),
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
    if read := {"universe": read_universe, "triangles": read_triangles}.get(family):
        made = [read(name, root, target) for target in request.targets] or [read(name, root, None)]
        return replace(made[0], target=Target.joint([one for data in made for one in data.targets]), name=text)
    collection = COLLECTIONS[family]
    if collection.names:
        name = choose(f"{family} data set", name.lower().replace("-", "_"), {n.lower(): n for n in collection.names})
    elif not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"{text!r} does not name a data set; write it like tu:MUTAG.")
    folder = root / family / collection.raw(name)
    if not collection.is_whole(folder):
        with turn_to_make(root / family, name or family):
            if not collection.is_whole(folder):
                _download(collection, root / family, name, text)
    return replace(collection.read(next(folder.glob(collection.marker)), request), name=text)


def _download(collection: _Collection, root: Path, name: str, text: str) -> None:
    """PyG writes in place, so it gets a folder of its own. The file that marks the rest as whole is moved last."""
    from torch_geometric import datasets

    options: dict[str, Any] = {"split": "geom-gcn"} if collection.downloader == "Planetoid" else {}
    draft, folder = root / ".unfinished" / (name or "data"), root / collection.raw(name)
    shutil.rmtree(draft, ignore_errors=True)  # what a killed download left
    try:
        with redirect_stdout(sys.stderr):
            getattr(datasets, collection.downloader)(str(draft), *([name] if name else []), **options)
        folder.mkdir(parents=True, exist_ok=True)
        for path in sorted((draft / collection.raw(name)).iterdir(), key=lambda path: path.match(collection.last_file)):
            shutil.move(path, folder / path.name)
    except Exception as error:  # urllib, aiohttp and zipfile share no narrower base
        raise InputError(
            f"{text} is not under {root}, and could not be downloaded ({type(error).__name__}: {error}). Check the "
            "name and the network, or point `root=` at a folder that holds it."
        ) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
