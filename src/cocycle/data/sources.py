"""From whatever the user has to a `Dataset`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cocycle.data.attributes import NoColumn, find_column, key
from cocycle.data.dataset import Dataset
from cocycle.data.edges import with_node_kinds
from cocycle.data.formats import folders
from cocycle.data.formats.packed import unpacked
from cocycle.data.meshes.features import GEOMETRIES
from cocycle.data.meshes.labels import with_label_files
from cocycle.data.pairs import COUNT
from cocycle.data.readers import is_collection, read_source
from cocycle.data.request import Request
from cocycle.data.schema import FEATURE, Columns, Schema, level_key
from cocycle.data.selection import column_names, with_final_targets, without_hyperedges
from cocycle.data.splitting.own_splits import with_own_splits
from cocycle.data.table import TableSource
from cocycle.data.table.columns import TIME, with_saved_kinds
from cocycle.data.table.dates import CLOCK
from cocycle.data.tabular.cells import read_cell_table, with_cells
from cocycle.data.tabular.labels import name_label_columns, with_labels
from cocycle.data.tabular.triples import with_triples
from cocycle.data.target import PAIRS, NoTarget, require_distinct
from cocycle.errors import choose, require
from cocycle.topology.simplify import MERGES

Source = Any
"""A path, a name, a DataFrame of edges, a `Dataset`, a `Complex`, a SciPy matrix, or an object of NetworkX, PyG, XGI or
TopoNetX; or a list or dict of such objects."""

type Names = str | Sequence[str]
type Tables = TableSource | Sequence[TableSource] | None


def load(
    source: Source,
    *,
    nodes: Tables = None,
    features: TableSource | Mapping[Any, Any] | None = None,
    cells: Tables = None,
    labels: TableSource | None = None,
    target: Names | None = None,
    multilabel: str | None = None,
    unlabelled: object = (),
    ends: str | Sequence[str | int] = (),
    node_id: str | None = None,
    smiles: str | None = None,
    geometry: str | None = None,
    names: Names = (),
    node_names: Names = (),
    directed: bool | None = None,
    bipartite: bool | None = None,
    graph_id: str | None = None,
    hyperedge: str | None = None,
    split_column: str | None = None,
    flows: Names = (),
    root: str | PathLike[str] | None = None,
    categorical: Names = (),
    ignore: Names = (),
    keep: Names = (),
    ignore_hyperedges: Sequence[object] = (),
    merge: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    day_first: bool | None = None,
    decimal: str | None = None,
    schema: Schema | None = None,
    needed: Columns | None = None,
) -> Dataset:
    """Read a file, a folder or its archive, a named data set such as ``tu:MUTAG``, or an object of another library.

    An object is a SciPy sparse matrix, or a graph or complex of NetworkX, PyG, XGI or TopoNetX; or a list or dict
    of them. Their attributes become columns. A list of SMILES or of RDKit's molecules is read as molecules.

    A table is delimited text, a Parquet file, a workbook (``book.xlsx``, or ``book.xlsx:Sheet``) or a DataFrame.

    Parameters
    ----------
    nodes
        A table of nodes, or a list of them, joined to the source by their columns of ids.
    features
        Sparse features of the nodes: a table of node, feature and perhaps value; or each node's list of features, in a
        dict or a JSON file.
    cells
        A table of cells of one rank, each given in the first column by its nodes' ids, with spaces between; or
        a list of such tables.
    labels
        A label for each complex: one per line, or a table whose column ``target`` names. For meshes, it may
        instead have a line for each face or vertex, or be a folder of such files.
    target
        The column to predict: of ``labels`` if given, else the first found in ``cells``, ``nodes`` and the source.
        A list names several targets, which must be of the same items.
    multilabel
        The separator between labels, such as ``";"``, if each target lists any number of them for an item.
    unlabelled
        A label that means unknown, such as -1, or a list of them.
    ends, node_id
        The columns of an edge's source and target, by name or by number from 1; and that of the nodes' ids.
    smiles
        The column of SMILES in a table of molecules, if it is not called ``smiles``.
    geometry
        The features of meshes: ``intrinsic`` ones, the default, which no rotation or scaling changes; the
        ``coordinates``; or ``both``.
    names, node_names
        The names of the columns of an edge table, or of a node table, that has no header.
    directed, bipartite
        Whether edges have a direction; and whether sources and targets are two kinds of node, which may share ids.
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
    categorical, ignore, keep
        Columns to read as categories, exactly as written; to leave out; and to keep as features, where they would be
        left out or refused.
    ignore_hyperedges
        The ids of hyperedges to leave out.
    merge
        How to merge repeats of an edge, or of a sparse feature, by one rule: first, sum, mean, max or min; or same,
        to refuse those that differ.
    header
        Whether the edge table has a header, for when that cannot be seen.
    encoding
        The encoding of the text files, if it is not UTF-8.
    day_first, decimal
        Whether 01/02/2024 is in February, and which mark of 1,200 or 1.200 is decimal, where a column does not show it.
    schema
        The `Predictor.schema` of a model. The data is read as its training data was, and may lack the target.
    needed
        The `Predictor.columns` of a model that is to read the data. They stay features, whatever they look like.
    """
    if merge is not None:
        choose("merge", merge, MERGES)
    require(geometry in (None, *GEOMETRIES), "`geometry=`", geometry, "intrinsic, coordinates or both")
    if multilabel is not None:
        require(isinstance(multilabel, str) and multilabel != "", "`multilabel=`", multilabel, 'a separator, like ";"')
    flags = Schema(
        targets=() if target is None else _texts(target),
        multilabel=multilabel,
        unlabelled=_texts(unlabelled),
        ends=_texts(ends, ","),
        node_id=node_id,
        smiles=smiles,
        geometry=geometry,
        names=_texts(names, ","),
        node_names=_texts(node_names, ","),
        header=header,
        encoding=encoding,
        day_first=day_first,
        decimal=decimal,
        graph_id=graph_id,
        hyperedge=hyperedge,
        split_column=split_column,
        directed=directed,
        bipartite=bipartite,
        merge=merge,
        flows=_texts(flows),
        categorical=_texts(categorical),
        ignore=_texts(ignore),
        keep=_texts(keep),
        ignore_hyperedges=_texts(ignore_hyperedges),
    )
    require(decimal in (None, ",", "."), "`decimal=`", decimal, "a comma or a point")
    require_distinct(flags.targets)
    require(len(set(flags.ends)) == len(flags.ends) in (0, 2), "`ends=`", ends, "two columns, like caller,callee")
    features_only = Schema(columns={str(rank): dict.fromkeys(some, FEATURE) for rank, some in (needed or {}).items()})
    saved = schema or (features_only if needed else None)
    request = Request.from_dict((saved.with_flags(flags) if saved else flags).to_dict())
    request = replace(request, nodes=_listed(nodes) or None, saved=saved)
    with unpacked(source) as source:
        try:
            return _read(source, request, features, _listed(cells), labels, root)
        except (NoColumn, NoTarget):
            if flags.targets or not request.targets:
                raise
        return _read(source, replace(request, targets=()), features, _listed(cells), labels, root)


def as_dataset(source: Source, *, labelled: bool = True, schema: Schema | None = None) -> Dataset:
    """Read as a model's ``schema`` says. Unless ``labelled``, its targets and PyG's ``y`` and masks are not read."""
    if isinstance(source, Dataset) and schema is None:
        return source
    if labelled:
        return load(source, schema=schema)
    request = replace(Request.from_dict((schema or Schema()).to_dict()), targets=(), saved=schema)
    with unpacked(source) as source:
        return _read(source, request, labelled=False)


def _read(
    source: Source,
    request: Request,
    features: Any = None,
    cells: Sequence[TableSource] = (),
    labels: TableSource | None = None,
    root: str | PathLike[str] | None = None,
    labelled: bool = True,
) -> Dataset:
    if labels is None and request.targets and is_collection(source):
        labels = folders.own_labels(Path(source), request)
    if isinstance(source, str | PathLike) and labelled:
        guess = not (request.targets or request.saved)
        request, labels = with_label_files(Path(source), labels, request, guess and not (cells or request.nodes))
    of_cells = [read_cell_table(table, request) for table in cells]
    of_complexes = None if labels is None else name_label_columns(request.table(labels, "labels"), request)
    cell_columns = [name for table in of_cells for name in table.cells.columns[1:]]
    request = replace(request, joined=cell_columns + ([] if of_complexes is None else list(of_complexes.cells)))
    for_cells = request if of_complexes is None else replace(request, targets=())
    if isinstance(source, Dataset):
        source = _reread(source, request)
    data = read_source(source, for_cells.without_targets(cell_columns), root, labels, labelled)
    for table in of_cells:
        data = with_cells(data, table, for_cells)
    if of_complexes is not None:
        data = with_labels(data, of_complexes, request)
    data = with_own_splits(with_final_targets(with_saved_kinds(data, request), request), request)
    if features is not None:
        data = with_triples(data, features, request)
    data = with_node_kinds(without_hyperedges(data, request), request.bipartite)
    pa.default_memory_pool().release_unused()  # the text of the tables
    if request.targets and not request.saved:  # this is training data, so every column will be used
        for columns in data.columns.values():
            columns.require_sound(columns.faults)
    if data.meshes is not None and data.target and data.target.rank is not None:
        data = replace(data, metric="iou")  # which applies if the labels are classes
    notes = tuple(dict.fromkeys((*data.notes, *(data.target.notes if data.target else ()))))
    return replace(data, notes=notes, schema=_schema_of(data, request))


def _reread(data: Dataset, request: Request) -> Dataset:
    """Data that was read before, with its edges as the request would have made them."""
    if saved := request.saved:
        saved.with_flags(Schema(merge=data.schema.merge if data.schema.merge != "same" else None))
        for name in ("graph_id", "hyperedge"):
            if key(getattr(saved, name)) in map(key, column_names(data)):
                raise saved.contradicted(name)
        has_kinds = data.node_kinds is not None
        if has_kinds and saved.bipartite is False and pd.Index(data.complex.ids).has_duplicates:
            raise saved.contradicted("bipartite")
    merge = (data.schema.merge or request.merge) if request.merge in (None, "same") else request.merge
    directed = data.directed if request.directed is None else request.directed
    data = replace(data, node_kinds=None) if request.bipartite is False else data
    counted = bool(request.kind_of(COUNT)) and COUNT not in data.columns_of(1).numbers
    if data.pairs is None or (merge == data.schema.merge and directed == data.directed and not counted):
        return data
    again = replace(data, directed=directed, schema=replace(data.schema, merge=merge))
    return replace(again.with_pairs(np.ones(data.count(PAIRS), bool), counted), splits=data.splits)


def _schema_of(data: Dataset, request: Request) -> Schema:
    """What the user said, with what the readers found."""
    rows = data.columns_of(PAIRS)
    days = [name for name, kind in rows.dates.items() if kind != CLOCK]
    timed = [name for name in rows.numeric if TIME.fullmatch(key(name)) and (name in days or name not in rows.dates)]
    times = [name for name in timed if name in days] + days + timed
    is_apart = data.node_kinds is not None and pd.Index(data.complex.ids).has_duplicates
    unsaid = [name for name in ("directed", "bipartite") if data.pairs and getattr(request, name) is None]
    unsaid = [name for name in unsaid if getattr(data.schema, name) is None or name in data.schema.inferred]
    found = Schema(
        inferred=tuple(name for name in unsaid if not (name == "bipartite" and is_apart)),
        directed=data.directed if data.pairs else None,
        bipartite=data.node_kinds is not None if data.pairs else None,
        time=request.time or data.schema.time or next(iter(times), None),
    )
    columns = {level_key(rank): some.kinds for rank, some in data.columns.items() if rank != PAIRS and some.names}
    return replace(request.overlaid(data.schema).overlaid(found), columns=columns)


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
        find_column(name, dict.fromkeys(column for data in loaded for column in column_names(data)), "The data")

    def own(names: Sequence[str], data: Dataset) -> list[str]:
        return [name for name in names if key(name) in map(key, column_names(data))]

    return [load(data, ignore=own(ignore, data), categorical=own(categorical, data)) for data in loaded]


def _listed(values: Any) -> list[Any]:
    if pd.api.types.is_list_like(values) and not isinstance(values, pd.DataFrame | Mapping):
        return list(values)
    return [] if values is None else [values]


def _texts(values: Any, separator: str | None = None) -> tuple[str, ...]:
    texts = tuple(map(str, _listed(values)))
    is_joined = separator and (isinstance(values, str) or all(separator in text for text in texts))
    return tuple(name.strip() for text in texts for name in text.split(separator)) if is_joined else texts
