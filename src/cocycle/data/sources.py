"""From whatever the user has to a `Dataset`."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from cocycle.data import named
from cocycle.data.columns import find_column
from cocycle.data.dataset import Dataset
from cocycle.data.formats import arrays, geom_gcn, tu
from cocycle.data.formats.csv_graph import read_csv_graph
from cocycle.data.pyg_data import read_pyg
from cocycle.data.request import Request
from cocycle.errors import InputError, choose
from cocycle.topology import Complex
from cocycle.topology.simplify import MERGES

Source = Any
"""A path, a name, a `Dataset`, a `Complex` or a list of them, or PyG's graphs."""

_LAYOUTS = {tu.MARKER: tu.read_tu, geom_gcn.MARKER: geom_gcn.read_geom_gcn, arrays.MARKER: arrays.read_npz_graph}
_NOT_TABLES = {
    *(".pt", ".pth", ".pkl", ".pickle", ".xlsx", ".xls", ".parquet", ".json", ".gz", ".zip"),
    *(".gml", ".graphml", ".mtx", ".obj", ".off", ".g6"),
}


def load(
    source: str | PathLike[str],
    *,
    nodes: str | PathLike[str] | None = None,
    target: str | None = None,
    root: str | PathLike[str] | None = None,
    categorical: Sequence[str] = (),
    ignore: Sequence[str] = (),
    merge: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read an edge table, a folder in a known layout, or a named data set such as ``tu:MUTAG``.

    Parameters
    ----------
    nodes
        A table of nodes, joined to the edge table by its first column.
    target
        The column to predict.
    root
        Where named data sets are kept; by default ``~/.cache/cocycle``.
    categorical, ignore
        Columns to read as categories even if they hold numbers, and columns to leave out.
    merge
        How to merge repeats of an edge that disagree: first, sum, mean, max or min.
    header
        Whether the edge table has a header, for when that cannot be seen.
    encoding
        The encoding of the tables, if it is not UTF-8.
    """
    if merge is not None:
        choose("merge", merge, MERGES)
    categorical, ignore = ([names] if isinstance(names, str) else names for names in (categorical, ignore))
    request = Request(None if nodes is None else Path(nodes), target, categorical, ignore, merge, header, encoding)
    path = Path(source)
    if path.is_file() and path.suffix.lower() != ".npz":
        if path.suffix.lower() in _NOT_TABLES:
            raise InputError(f"{path} is a {path.suffix} file, which cannot be read. Save its edges as CSV.")
        data = read_csv_graph(path, request)
    elif nodes is not None and (path.exists() or named.is_name(str(source))):
        raise InputError(f"--nodes goes with a table of edges, but {source} is not one. Leave it out.")
    elif path.exists():
        data = _select_columns(_read_layout(path, request), request)
    elif named.is_name(str(source)):
        data = named.read_named(str(source), named.default_root() if root is None else Path(root), request)
        data = _select_columns(data, request)
    else:
        raise InputError(
            f"There is no file or folder {source}. Give an edge table, a folder in the TU or Geom-GCN layout, or a "
            "name like tu:MUTAG, planetoid:Cora, webkb:Texas, actor, heterophilous:Minesweeper or "
            "universe:h_mid__d_hi__pl_hi."
        )
    if target is not None:  # this is training data, so every column will be used
        for attributes in data.attributes.values():
            attributes.require_sound(attributes.numeric)
    return data


def as_dataset(source: Source) -> Dataset:
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str | PathLike):
        return load(source)
    if isinstance(source, Complex) or (isinstance(source, list | tuple) and source and isinstance(source[0], Complex)):
        return Dataset.of(source)
    return read_pyg(source)


def _read_layout(path: Path, request: Request) -> Dataset:
    if path.is_file():
        return arrays.read_npz_graph(path, request)
    for folder in (path, path / "raw"):
        if any(folder.glob("ind.*.graph")):
            raise InputError(
                f"{path} holds Planetoid's pickles, and a path is never unpickled. If you trust them, use the "
                f"name: planetoid:{path.resolve().name} --root {path.resolve().parent.parent}"
            )
        for marker, read in _LAYOUTS.items():
            if len(found := sorted(folder.glob(marker))) > 1:
                raise InputError(
                    f"{folder} holds both {found[0].name} and {found[1].name}. Keep one data set per folder."
                )
            if found:
                return read(found[0], request)
    raise InputError(
        f"The folder {path} has no {' or '.join(_LAYOUTS)}, so its layout is unknown. For CSV files, give "
        "the table of edges itself, and the table of nodes with --nodes."
    )


def _select_columns(data: Dataset, request: Request) -> Dataset:
    """Apply the request to a layout whose columns are fixed."""
    if request.target is not None:
        find_column(request.target, [] if data.target is None else [data.target.name], f"The target of {data.name}")
    columns = [name for some in data.attributes.values() for name in some.numeric + some.categorical]
    ignore, categorical = (
        [find_column(n, columns, data.name) for n in names] for names in (request.ignore, request.categorical)
    )
    return replace(
        data, attributes={r: some.without(ignore).as_categories(categorical) for r, some in data.attributes.items()}
    )
