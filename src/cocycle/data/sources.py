"""From whatever the user has to a `Dataset`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from cocycle.data.dataset import Dataset
from cocycle.data.formats import folders
from cocycle.data.multilabel import split_labels, with_separator_hint
from cocycle.data.readers import is_collection, read_source
from cocycle.data.request import Columns, Request
from cocycle.data.selection import column_names, with_columns_as
from cocycle.data.splitting.own_splits import with_own_splits
from cocycle.data.summary.leaks import without_hyperedges
from cocycle.data.table import TableSource, read_table
from cocycle.data.table.columns import find_column
from cocycle.data.tabular.cells import read_cell_table, with_cells
from cocycle.data.tabular.labels import name_label_columns, with_labels
from cocycle.data.tabular.triples import with_triples
from cocycle.data.target import Target, named, require_distinct
from cocycle.errors import InputError, choose, require
from cocycle.topology.simplify import MERGES

Source = Any
"""A path, a name, a DataFrame of edges, a `Dataset`, a `Complex`, a SciPy matrix, or an object of NetworkX, PyG, XGI or
TopoNetX; or a list or dict of such objects."""


def load(
    source: Source,
    *,
    nodes: TableSource | None = None,
    features: TableSource | None = None,
    cells: TableSource | None = None,
    labels: TableSource | None = None,
    target: str | Sequence[str] | None = None,
    multilabel: str | None = None,
    graph_id: str | None = None,
    hyperedge: str | None = None,
    split_column: str | None = None,
    flows: Sequence[str] = (),
    root: str | PathLike[str] | None = None,
    categorical: Sequence[str] = (),
    ignore: Sequence[str] = (),
    ignore_hyperedges: Sequence[object] = (),
    merge: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    needed: Columns | None = None,
) -> Dataset:
    """Read a file, a folder, a named data set such as ``tu:MUTAG``, or an object of another library.

    An object is a SciPy sparse matrix, or a graph or complex of NetworkX, PyG, XGI or TopoNetX; or a list or dict
    of them. Their attributes become columns.

    A table is delimited text, a Parquet file, a workbook (``book.xlsx``, or ``book.xlsx:Sheet``) or a DataFrame.

    Parameters
    ----------
    nodes
        A table of nodes, joined to the source by its column of ids.
    features
        Sparse features of the nodes: a table of node, feature and perhaps value.
    cells
        A table of cells of one rank, each given in the first column by its nodes' ids, with spaces between.
    labels
        A label for each complex: one per line, or a table whose column ``target`` names.
    target
        The column to predict: of ``labels`` if given, else the first found in ``cells``, ``nodes`` and the source.
        A list names several targets, which must be of the same items.
    multilabel
        The separator between labels, such as ``";"``, if each target lists any number of them for an item.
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
    ignore_hyperedges
        The ids of hyperedges to leave out.
    merge
        How to merge repeats of an edge, or of a sparse feature, that disagree: first, sum, mean, max or min.
    header
        Whether the edge table has a header, for when that cannot be seen.
    encoding
        The encoding of the text files, if it is not UTF-8.
    needed
        The `Predictor.columns` of a model that is to read the data. They stay features, whatever they look like.
    """
    if merge is not None:
        choose("merge", merge, MERGES)
    if multilabel is not None:
        require(isinstance(multilabel, str) and multilabel != "", "`multilabel=`", multilabel, 'a separator, like ";"')
    targets = [] if target is None else list(map(str, _listed(target)))
    require_distinct(targets)
    categorical, ignore, flows = map(_listed, (categorical, ignore, flows))
    request = Request(
        nodes, targets, categorical, ignore, merge, header, encoding, flows, graph_id, hyperedge, split_column
    )
    request = replace(request, multilabel=multilabel)
    if labels is None and targets and is_collection(source):
        labels = folders.own_labels(Path(source), request)
    of_cells = None if cells is None else read_cell_table(cells, request)
    of_complexes = None if labels is None else name_label_columns(request.table(labels, "labels"), request)
    cell_columns = [] if of_cells is None else list(of_cells.cells.columns[1:])
    joined = cell_columns + ([] if of_complexes is None else list(of_complexes.cells))
    request = replace(request, joined=joined, needed=needed or {})
    for_cells = request if of_complexes is None else replace(request, targets=())
    data = read_source(source, for_cells.without_targets(cell_columns), root, labels)
    if of_cells is not None:
        data = with_cells(data, of_cells, for_cells)
    if of_complexes is not None:
        data = with_labels(data, of_complexes, request)
    data = with_own_splits(_with_final_targets(data, request), request)
    if features is not None:
        data = with_triples(data, read_table(features, encoding, "features"), request)
    if len(ignore_hyperedges):
        data = without_hyperedges(data, _listed(ignore_hyperedges))
    pa.default_memory_pool().release_unused()  # the text of the tables
    if targets:  # this is training data, so every column will be used
        for attributes in data.attributes.values():
            attributes.require_sound(attributes.numeric)
    return replace(data, notes=tuple(dict.fromkeys((*data.notes, *data.target.notes)))) if data.target else data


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
    return [with_columns_as(data, ignore, categorical) for data in loaded]


def as_dataset(source: Source, *, labelled: bool = True, needed: Columns | None = None) -> Dataset:
    """Unless ``labelled``, as for prediction, the ``y`` and masks of PyG graphs are not read."""
    if isinstance(source, Dataset):
        return source
    if labelled or isinstance(source, str | PathLike):
        return load(source, needed=needed)
    request = Request(needed=needed or {})
    return with_own_splits(read_source(source, request, labelled=False), request)


def _with_final_targets(data: Dataset, request: Request) -> Dataset:
    """In the user's order, whichever tables they came from, and with their lists of labels split."""
    targets = [target for name in request.targets for target in named(data.targets, name)] or list(data.targets)
    if request.multilabel is None:
        targets = list(map(with_separator_hint, targets))
    elif not targets:
        raise InputError("`multilabel=` needs a target that lists labels. Name that column with `target=`.")
    else:
        targets = [split_labels(one, request.multilabel, request.keeps_as_written(one.name)) for one in targets]
    return data if tuple(targets) == data.targets else replace(data, target=Target.joint(targets))


def _listed(names: Any) -> Sequence[Any]:
    return list(names) if pd.api.types.is_list_like(names) else [names]
