"""Which reader a file, a folder, a name or an object goes to."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cocycle.data.dataset import Dataset
from cocycle.data.formats import (
    arrays,
    content,
    facets,
    folders,
    geom_gcn,
    graph_text,
    hypergraphs,
    matrix_market,
    meshes,
    ogb,
    solids,
    tu,
)
from cocycle.data.formats.graph_files import FORMATS, read_graphs, read_json
from cocycle.data.meshes.features import MEASURED, with_geometry
from cocycle.data.molecules import tables as molecules
from cocycle.data.named.names import default_root, is_name, read_named
from cocycle.data.objects.libraries import read_object
from cocycle.data.request import Request
from cocycle.data.selection import select_columns
from cocycle.data.table import is_table
from cocycle.data.tabular.graph import read_csv_graph
from cocycle.data.tabular.nodes import with_node_tables
from cocycle.errors import InputError
from cocycle.options import keyword

Reader = Callable[[Path, Request], Dataset]


_SUFFIXES: dict[str, Reader] = {
    **{suffix: partial(read_graphs, *format) for suffix, format in FORMATS.items()},
    ".mtx": matrix_market.read_matrix_market,
    ".npz": arrays.read_npz_graph,
    ".json": read_json,
    ".hif": read_json,
    ".off": meshes.read_off,
    ".obj": meshes.read_obj,
    ".ply": solids.read_ply,
    ".stl": solids.read_stl,
    ".facets": facets.read_facets,
    ".g6": graph_text.read_graph6,
    ".s6": graph_text.read_graph6,
}
_MOLECULES: dict[str, Reader] = {
    **dict.fromkeys((".sdf", ".sd", ".mol"), molecules.read_sdf),
    **dict.fromkeys((".smi", ".smiles"), molecules.read_smi),
}
_LAYOUTS: dict[str, Reader] = {
    tu.MARKER: tu.read_tu,
    geom_gcn.MARKER: geom_gcn.read_geom_gcn,
    ogb.MARKER: ogb.read_ogb,
    content.MARKER: content.read_content,
    hypergraphs.NVERTS_MARKER: hypergraphs.read_nverts,
    hypergraphs.LISTS_MARKER: hypergraphs.read_lists,
}
_UNREAD = {
    **dict.fromkeys((".pt", ".pth", ".pkl", ".pickle", ".gpickle"), "If you trust it, open it in Python and pass that"),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z", ".rar"), "Unpack it first"),
    ".dot": "Export it as GraphML",
    **dict.fromkeys((".npy", ".mat"), "Save its arrays with numpy.savez"),
}


def read_source(
    source: Any, request: Request, root: str | PathLike[str] | None = None, labels: object = None, labelled: bool = True
) -> Dataset:
    """``labels`` is not among a folder's complexes. Unless ``labelled``, the ``y`` of PyG graphs is not read."""
    if molecules.are_molecules(source):
        return molecules.read_list(source, request)
    if not isinstance(source, str | PathLike | pd.DataFrame):
        return _as_asked(lambda asked: read_object(source, asked, labelled), request, "a Python object")
    if is_table(source):
        return read_csv_graph(source, request)
    path = Path(source)
    if path.is_dir():
        return _read_folder(path, request, labels)
    if path.exists():
        return _read_file(path, request)
    if request.smiles:
        raise InputError(
            f"There is no file {source}. Give a table, an SDF or a .smi file; or in Python, a list of SMILES."
        )
    if not is_name(str(source)):
        raise InputError(
            f"There is no file or folder {source}. Give an edge table, a {', '.join(_SUFFIXES)} file, a folder of "
            "those or in a known layout, or a name like tu:MUTAG, planetoid:Cora, webkb:Texas, actor, "
            "heterophilous:Minesweeper or universe:h_mid__d_hi__pl_hi."
        )
    cache = default_root() if root is None else Path(root)
    return _as_asked(lambda asked: read_named(str(source), cache, asked), request, source)


def is_collection(source: Any) -> bool:
    """Whether it is a folder in no known layout, whose files may then be a complex each."""
    return isinstance(source, str | PathLike) and Path(source).is_dir() and _marker(Path(source)) is None


def _as_asked(read: Callable[[Request], Dataset], request: Request, source: object) -> Dataset:
    """Do for any reader what that of edge tables does by itself."""
    if request.nodes is not None:
        return _without_metadata(with_node_tables(lambda asked: _as_asked(read, asked, source), request), request)
    if options := replace(request, flows=()).for_edge_tables():
        raise InputError(f"{options[0]} goes with a table of edges, but {source} is not one. Leave it out.")
    with _without_collections():
        data = with_geometry(read(request), request)
    if request.flows and not request.saved and not (data.flow_names or (data.target and data.target.oriented)):
        raise InputError(f"`flows=` goes with a table of edges, or with their attributes, but {source} has neither.")
    for name in ("directed", "bipartite"):
        if getattr(request, name) and not request.saved and data.pairs is None:
            raise InputError(f"`{name}=True` goes with a list of edges, but {source} has none. Leave it out.")
    return _without_metadata(select_columns(data, request), request)


def _without_metadata(data: Dataset, request: Request) -> Dataset:
    """The attributes of a single graph cannot tell its own nodes or edges apart."""
    if len(data) > 1 or data.target is None or data.target.rank is None:
        return data
    kept = [name for name in data.complex_attributes.names if request.keeps(name) or name in MEASURED]
    return data.with_columns({None: data.complex_attributes.only(kept)})


@contextmanager
def _without_collections() -> Iterator[None]:
    """A parser makes millions of objects and no garbage. Searching them again and again would double its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _read_file(path: Path, request: Request) -> Dataset:
    read = _file_reader(path, request)
    if read in (read_csv_graph, *_MOLECULES.values()):
        return read(path, request)
    data = _as_asked(lambda asked: read(path, asked), request, path)
    alone = len(data.complex) == 1 and data.names is None and read is not graph_text.read_graph6
    return replace(data, names=np.array([path.name], object)) if alone else data  # as it is called in a folder


def _file_reader(path: Path, request: Request) -> Reader:
    unpacked = Path(path.name.lower().removesuffix(".gz"))
    suffix = unpacked.suffix
    if suffix in _UNREAD:
        raise InputError(f"{path} is a {suffix} file, which cannot be read. {_UNREAD[suffix]}.")
    if read := (_SUFFIXES | _MOLECULES).get(suffix):
        return read
    if marker := next(filter(unpacked.match, _LAYOUTS), None):
        return _LAYOUTS[marker]
    if suffix in (".edges", ".cites") and path.with_suffix(".content").exists():  # alone, it is an ordinary edge list
        return content.read_content
    if path.is_file() and graph_text.has_edge_dicts(path):
        return partial(read_graphs, "NetworkX edges", graph_text.edge_dicts)
    return facets.read_library if suffix == ".txt" and facets.is_library(path, request.encoding) else read_csv_graph


def _marker(path: Path) -> Path | None:
    """The file that shows a folder to be one data set in a known layout."""
    for folder in (path, path / "raw"):
        if any(folder.glob("ind.*.graph")):
            raise InputError(
                f"{path} holds Planetoid's pickles, and a path is never unpickled. If you trust them, use the "
                f"name: planetoid:{path.resolve().name} with {keyword('root', str(path.resolve().parent.parent))}"
            )
        for marker in _LAYOUTS:
            if len(found := sorted(folder.glob(marker))) > 1:
                raise InputError(
                    f"{folder} holds both {found[0].name} and {found[1].name}. Keep one data set per folder."
                )
            if found:
                return found[0]
        if len(found := list(folder.glob(arrays.MARKER))) == 1:
            return found[0]
    return None


def _read_folder(path: Path, request: Request, labels: object) -> Dataset:
    if marker := _marker(path):
        return _read_file(marker, request)
    files = folders.listed(path, labels)
    if not (members := folders.members(files, _SUFFIXES)):
        raise InputError(
            f"The folder {path} has no {' or '.join(_LAYOUTS)}, and no {', '.join(_SUFFIXES)} files. For the tables "
            "of one graph, give the table of edges itself, and the table of nodes with `nodes=`."
        )
    skipped = sorted(set(files) - {*members, *request.label_files.values()})

    def read(asked: Request) -> Dataset:
        return folders.read_folder(path, members, lambda file, how: _file_reader(file, how)(file, how), asked, skipped)

    tables = folders.suffix_of(members[0]) in folders.TABLES and request.nodes is None
    return read(request) if tables else _as_asked(read, request, path)
