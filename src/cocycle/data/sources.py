"""From whatever the user has to a `Dataset`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from cocycle.data import named
from cocycle.data.attributes import Attributes, key
from cocycle.data.cells import read_cell_table, with_cells
from cocycle.data.columns import find_column
from cocycle.data.dataset import Dataset, Target
from cocycle.data.formats import arrays, facets, geom_gcn, graph6, hif, hypergraphs, meshes, tu
from cocycle.data.formats.csv_graph import read_csv_graph
from cocycle.data.labels import name_label_columns, with_labels
from cocycle.data.own_splits import with_own_splits
from cocycle.data.pyg_data import read_pyg
from cocycle.data.request import Request
from cocycle.data.table import TableSource, is_table, read_table
from cocycle.data.triples import with_triples
from cocycle.errors import InputError, choose
from cocycle.topology import Complex
from cocycle.topology.simplify import MERGES

Source = Any
"""A path, a name, a DataFrame of edges, a `Dataset`, a `Complex` or a list of them, or PyG's graphs."""

Reader = Callable[[Path, Request], Dataset]

_ARRAYS: dict[str, Reader] = {
    "hyperedge_index": hypergraphs.read_npz_hypergraph,
    "node_features": arrays.read_npz_graph,
    "triangles": facets.read_npz_triangles,
}


def _read_npz(path: Path, request: Request) -> Dataset:
    held = arrays.array_names(path)
    for name, read in _ARRAYS.items():
        if name in held:
            return read(path, request)
    raise InputError(
        f"{path} has no array {' or '.join(map(repr, _ARRAYS))}, so its layout is unknown; found {', '.join(held)}."
    )


_SUFFIXES: dict[str, Reader] = {
    ".npz": _read_npz,
    ".json": hif.read_hif,
    ".hif": hif.read_hif,
    ".off": meshes.read_off,
    ".obj": meshes.read_obj,
    ".facets": facets.read_facets,
    ".g6": graph6.read_graph6,
}
_LAYOUTS: dict[str, Reader] = {
    tu.MARKER: tu.read_tu,
    geom_gcn.MARKER: geom_gcn.read_geom_gcn,
    hypergraphs.CONTENT_MARKER: hypergraphs.read_content,
    hypergraphs.LISTS_MARKER: hypergraphs.read_lists,
    arrays.MARKER: _read_npz,
}
_NOT_TABLES = {".pt", ".pth", ".pkl", ".pickle", ".zip", ".gml", ".graphml", ".mtx"}


def load(
    source: TableSource,
    *,
    nodes: TableSource | None = None,
    features: TableSource | None = None,
    cells: TableSource | None = None,
    labels: TableSource | None = None,
    target: str | None = None,
    graph_id: str | None = None,
    hyperedge: str | None = None,
    split_column: str | None = None,
    flows: Sequence[str] = (),
    root: str | PathLike[str] | None = None,
    categorical: Sequence[str] = (),
    ignore: Sequence[str] = (),
    merge: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read a file, a folder in a known layout, or a named data set such as ``tu:MUTAG``.

    A table is delimited text, a Parquet file, a workbook (``book.xlsx``, or ``book.xlsx:Sheet``) or a DataFrame.

    Parameters
    ----------
    nodes
        A table of nodes, joined to the edge table by its first column.
    features
        Sparse features of the nodes: a table of node, feature and perhaps value.
    cells
        A table of cells of one rank, each given in the first column by its nodes' ids, with spaces between.
    labels
        A label for each complex: one per line, or a table whose column ``target`` names.
    target
        The column to predict: of ``labels`` if given, else the first found in ``cells``, ``nodes`` and the source.
    graph_id
        The column that says which of many graphs a row belongs to, if it is not called ``graph_id`` or the like.
    hyperedge
        The column of hyperedges in a table of incidences, if it is not called ``hyperedge`` or the like.
    split_column
        The column of train, val and test to use, if several could be meant.
    flows
        Columns of the edge table that are measured from source to target, and so change sign with direction.
    root
        Where named data sets are kept; by default ``~/.cache/cocycle``.
    categorical, ignore
        Columns to read as categories, exactly as written, and columns to leave out.
    merge
        How to merge repeats of an edge, or of a sparse feature, that disagree: first, sum, mean, max or min.
    header
        Whether the edge table has a header, for when that cannot be seen.
    encoding
        The encoding of the text files, if it is not UTF-8.
    """
    if merge is not None:
        choose("merge", merge, MERGES)
    categorical, ignore, flows = (
        [names] if isinstance(names, str) else names for names in (categorical, ignore, flows)
    )
    request = Request(
        nodes, target, categorical, ignore, merge, header, encoding, flows, graph_id, hyperedge, split_column
    )
    of_cells = None if cells is None else read_cell_table(cells, encoding)
    of_complexes = None if labels is None else name_label_columns(read_table(labels, encoding, "labels"), request)
    cell_columns = [] if of_cells is None else list(of_cells.cells.columns[1:])
    on_cells = labels is None and target is not None and key(target) in map(key, cell_columns)
    joined = cell_columns + ([] if of_complexes is None else list(of_complexes.cells))
    request = replace(request, joined=joined)
    data = _read(source, root, replace(request, target=None if of_complexes or on_cells else target))
    if of_cells is not None:
        data = with_cells(data, of_cells, replace(request, target=target if on_cells else None))
    if of_complexes is not None:
        data = with_labels(data, of_complexes, request)
    data = with_own_splits(data, request)
    if features is not None:
        data = with_triples(data, read_table(features, encoding, "features"), request)
    if target is not None:  # this is training data, so every column will be used
        for attributes in data.attributes.values():
            attributes.require_sound(attributes.numeric)
    return replace(data, notes=(*data.notes, *data.target.notes)) if data.target else data


def load_several(
    sources: Sequence[str],
    nodes: Mapping[str, Path],
    categorical: Sequence[str] = (),
    ignore: Sequence[str] = (),
    **reading: Any,
) -> list[Dataset]:
    """`load` each, with its own table of ``nodes``. A column that is named need be in only one of them."""
    loaded = [load(source, nodes=nodes.get(source), **reading) for source in sources]
    for name in (*ignore, *categorical):
        find_column(name, dict.fromkeys(column for data in loaded for column in _columns(data)), "The data")
    return [_with_columns_as(data, ignore, categorical) for data in loaded]


def as_dataset(source: Source, *, labelled: bool = True) -> Dataset:
    """Unless ``labelled``, as for prediction, the ``y`` and masks of PyG graphs are not read."""
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str | PathLike | pd.DataFrame):
        return load(source)
    if isinstance(source, Complex) or (isinstance(source, list | tuple) and source and isinstance(source[0], Complex)):
        return Dataset.of(source)
    return read_pyg(source, labelled=labelled)


def _read(source: TableSource, root: str | PathLike[str] | None, request: Request) -> Dataset:
    if is_table(source):
        return read_csv_graph(source, request)
    path = Path(source)
    if not path.exists() and not named.is_name(str(source)):
        raise InputError(
            f"There is no file or folder {source}. Give an edge table, a {', '.join(_SUFFIXES)} file, a folder in a "
            "known layout, or a name like tu:MUTAG, planetoid:Cora, webkb:Texas, actor, heterophilous:Minesweeper "
            "or universe:h_mid__d_hi__pl_hi."
        )
    read = _file_reader(path, request) if path.is_file() else _read_layout
    if read is read_csv_graph:
        return read(path, request)
    if options := request.for_edge_tables():
        raise InputError(f"{options[0]} goes with a table of edges, but {source} is not one. Leave it out.")
    if path.exists():
        return _select_columns(read(path, request), request)
    data = named.read_named(str(source), named.default_root() if root is None else Path(root), request)
    return _select_columns(data, request)


def _file_reader(path: Path, request: Request) -> Reader:
    unpacked = Path(path.name.lower().removesuffix(".gz"))
    suffix = unpacked.suffix
    if suffix in _NOT_TABLES:
        raise InputError(f"{path} is a {suffix} file, which cannot be read. Save its edges as CSV.")
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    if marker := next(filter(unpacked.match, _LAYOUTS), None):
        return _LAYOUTS[marker]
    if suffix == ".edges" and path.with_suffix(".content").exists():  # alone, it is an ordinary edge list
        return hypergraphs.read_content
    return facets.read_library if suffix == ".txt" and facets.is_library(path, request.encoding) else read_csv_graph


def _read_layout(path: Path, request: Request) -> Dataset:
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
    targets = [*([] if data.target is None else [data.target.name]), *request.joined]
    if request.target is not None:
        nodes = data.attributes.get(0, Attributes())
        name = find_column(request.target, [*nodes.numeric, *nodes.categorical, *targets], data.name)
        if name not in targets:
            target = Target.of((nodes.numbers if name in nodes.numeric else nodes.text)[name], name, 0)
            data = replace(data.with_target(target), attributes={**data.attributes, 0: nodes.without([name])})
            targets.append(name)
    for name in (*request.ignore, *request.categorical):
        find_column(name, _columns(data) + targets, data.name)
    if data.target is not None and key(data.target.name) in map(key, request.categorical):
        data = replace(data, target=replace(data.target, categorical=True))
    return _with_columns_as(data, request.ignore, request.categorical)


def _columns(data: Dataset) -> list[str]:
    return [name for some in data.attributes.values() for name in some.numeric + some.categorical]


def _with_columns_as(data: Dataset, ignored: Sequence[str], as_text: Sequence[str]) -> Dataset:
    ignore, categorical = (
        [name for name in _columns(data) if key(name) in map(key, names)] for names in (ignored, as_text)
    )
    return replace(
        data, attributes={r: some.without(ignore).as_categories(categorical) for r, some in data.attributes.items()}
    )
