"""Tables of molecules: with a column of SMILES, from an SDF file, or from a list."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cocycle.data.attributes import NoColumn, find_column, key
from cocycle.data.dataset import Dataset, Split
from cocycle.data.molecules import chemistry
from cocycle.data.request import Request
from cocycle.data.schema import Schema
from cocycle.data.splitting.own_splits import split_columns
from cocycle.data.table import Table, read_text
from cocycle.data.table.columns import read_attributes, read_target
from cocycle.data.table.typed import read_frame
from cocycle.data.target import Target
from cocycle.errors import InputError

DESCRIPTORS = "descriptors"
_SMILES = re.compile(r"(?:(?:canonical|isomeric) ?)?smiles")
_NAME = re.compile(r"(?:.* )?(?:id|name)|title|cas|.*chemblid")
_SDF_END = re.compile(r"(?m)^\$\$\$\$.*\n?")
_SDF_PROPERTY = re.compile(r"(?m)^>[^<\n]*<(.*)>.*\n((?:[ \t]*\S.*\n?)*)")
_SPACE = re.compile(r"\s+(?![\s|])")  # what stands between bars is the rest of a CXSMILES
MOST_NAMED = 5


def smiles_header(table: Table, request: Request) -> int | None:
    """The row that names a column of SMILES, if this is a table of molecules."""
    if request.smiles is None and (request.saved or request.for_edge_tables()):
        return None
    return table.find_header(lambda names: _smiles_column(names, request) is not None)


def read_molecules(table: Table, request: Request) -> Dataset:
    """Other columns are no features unless they are kept, since files often hold predictions or copies of a target."""
    from cocycle.data.molecules.complexes import dataset_of

    table = _with_header(table, request)
    if (column := _smiles_column(list(table.cells), request)) is None:
        shown = ", ".join(map(repr, table.cells.columns[:20]))
        raise NoColumn(
            f"{table.path} has no column {request.smiles!r}; its columns are: {shown}. Name that of the SMILES with "
            "`smiles=`; or, if it has no header, end the file's name in .smi."
        )
    if request.nodes:
        raise InputError(f"{table.path} is a table of molecules, so it takes no `nodes=`. Leave that out.")
    if not len(table.cells):
        raise InputError(f"{table.path} has a header, but no molecule. Check that it was saved whole.")
    for name in request.keep:
        find_column(name, [*table.cells, *request.joined], table.path)
    wanted = request.without_targets(request.joined).targets
    targets = [find_column(name, table.cells, table.path) for name in wanted]
    spellings = table.text(column).str.strip().to_numpy(object)
    data = dataset_of(spellings.tolist(), descriptors=not request.ignores(DESCRIPTORS))
    molecules = data.molecules
    assert molecules is not None
    valid, known = molecules.smiles != "", [*table.cells, *data.complex_attributes.names, DESCRIPTORS]
    if not valid.any():
        raise InputError(f"No {column!r} in {table.path} is a valid SMILES, such as {spellings[0]!r:.60}.")
    for name in request.named_columns:
        find_column(name, [*known, *request.joined], table.path)
    if targets:
        labels = Target.joint([read_target(table, name, request) for name in targets])
        data = data.with_target(labels.on(None, np.arange(len(data))))
    rest = table.without(column, *targets)
    naming = _naming_column(rest, molecules.smiles, request)
    names = spellings if naming is None else np.where(rest.text(naming) == "", spellings, rest.text(naming))
    others = read_attributes(rest.without(*filter(request.ignores, rest.cells)), request.at(None))
    used = [*filter(request.keeps, others.names), *split_columns(others, request, None)]
    unused = [name for name in others.names if name not in (*used, naming)]
    own = data.complex_attributes
    return replace(
        data,
        name=table.path.name,
        names=names.astype(object),
        keys=(naming or column,),
        complex_attributes=own.without([*used, *filter(request.ignores, own.names)]).beside(others.only(used)),
        molecules=molecules._replace(other_columns=others.without(used)),
        roles={"smiles": column} | ({"id": naming} if naming else {}),
        schema=Schema(smiles=column),
        notes=(*table.notes, *_notes(table, valid, unused, request)),
    )


def read_sdf(path: Path, request: Request) -> Dataset:
    """The properties are the columns. RDKit's own reader would lose them for a structure that it cannot read."""
    from cocycle.data.molecules.complexes import require_few

    blocks = _SDF_END.split(read_text(path, request.encoding))
    require_few(len(blocks) - 1)
    records, line = {}, 1
    for block in blocks:
        if block.strip():
            own = {"_Name": block.partition("\n")[0], **dict(_SDF_PROPERTY.findall(block))}
            records[line] = _record(chemistry.from_mol_block(block), own)
        line += block.count("\n") + 1
    return _from_records(records, path, request, in_lines=True)


def read_smi(path: Path, request: Request) -> Dataset:
    """A SMILES on each line, and perhaps a name; or else the columns that a header names."""
    lines = enumerate(read_text(path, request.encoding).split("\n"), 1)
    rows = {number: line for number, line in lines if line.strip() and not line.startswith("#")}
    names = _fields(next(iter(rows.values()), ""))
    if column := _smiles_column(names, request):
        del rows[min(rows)]
    else:
        names = [column := "smiles", "name"]
    records = {number: dict(zip(names, _fields(line, len(names)), strict=False)) for number, line in rows.items()}
    records = {number: _record(own.pop(column, ""), own) for number, own in records.items()}
    return _from_records(records, path, request, in_lines=True)


def are_molecules(source: Any) -> bool:
    """Whether it is a list of SMILES or of RDKit's molecules, among which None or NaN is a missing one."""
    kinds = list | tuple | np.ndarray | pd.Series | pd.Index | pd.api.extensions.ExtensionArray
    if not isinstance(source, kinds) or np.ndim(source[:0]) != 1:
        return False
    first = next((each for each in source if pd.isna(each) is not True), None)
    return isinstance(first, str) or chemistry.is_molecule(first)


def read_list(source: Iterable[Any], request: Request) -> Dataset:
    records = (
        _record(chemistry.written(each), chemistry.properties(each))
        if chemistry.is_molecule(each)
        else _record(each if isinstance(each, str) else "", {})
        for each in source
    )
    return _from_records(dict(enumerate(records)), Path("the list of molecules"), request)


def labelled_list(source: Any, y: Any, splits: Sequence[Any]) -> Dataset:
    """For `Dataset.of`."""
    data = read_list(source, Request())
    if y is None:
        return data
    stored = tuple(Split.of(train, validation, test, len(data)) for train, validation, test in splits)
    return replace(data.with_target(Target.of(y, "y", None)), splits=stored)


def with_smiles(frame: pd.DataFrame, request: Request) -> pd.DataFrame:
    """With a column of RDKit's molecules, as ``PandasTools`` makes it, written as SMILES."""
    held = [
        name for name, column in frame.items() if column.dtype == object and any(map(chemistry.is_molecule, column[:9]))
    ]
    if not held:
        return frame
    rest = frame.drop(columns=held)
    if _smiles_column(list(map(str, rest.columns)), request):
        return rest
    return rest.assign(smiles=list(map(chemistry.written, frame[held[0]])))


def _fields(line: str, count: int = 0) -> list[str]:
    """Between tabs if it has any, and else between spaces, where the last of ``count`` fields may hold more."""
    fields = line.split("\t") if "\t" in line.strip() else _SPACE.split(line.strip(), max(count - 1, 0))
    return [field.strip() for field in fields]


def _record(smiles: str, properties: dict[str, str]) -> dict[str, str]:
    """RDKit calls a molecule's title ``_Name``. An empty row would be dropped, so a missing SMILES is a "?"."""
    own = {name: value.strip() for name, value in properties.items() if key(name) != "smiles"}
    title = own.pop("_Name", "")
    return ({"name": title} if title and "name" not in map(key, own) else {}) | own | {"smiles": smiles or "?"}


def _from_records(records: dict[int, dict[str, str]], path: Path, request: Request, in_lines: bool = False) -> Dataset:
    """The records are by their numbers, which may be those of their lines."""
    if not records:
        raise InputError(f"{path} holds no molecule. Check that it was saved whole.")
    table = read_frame(pd.DataFrame(list(records.values())).fillna(""), path, "molecules", request.targets)
    cells = table.cells.set_axis(list(records))
    table = replace(table, cells=cells, decimal=request.decimal, separator=" " if in_lines else "")
    return read_molecules(table, replace(request, smiles="smiles"))


def _naming_column(table: Table, smiles: Any, request: Request) -> str | None:
    """The first that is called like an id and tells the molecules apart, as that of an assay does not."""
    candidates = [name for name in table.cells if _NAME.fullmatch(key(name)) and not request.keeps(name)]
    valid = smiles != ""

    def is_shared(name: str) -> bool:
        pairs = pd.DataFrame({"name": table.text(name), "smiles": smiles})[valid].drop_duplicates()
        return 2 * pairs["name"].nunique() <= len(pairs)

    return min(candidates, key=is_shared, default=None)


def _smiles_column(names: Sequence[str], request: Request) -> str | None:
    """A model's own column may have another name in new data, but one that the user has just named may not."""
    named = [name for name in names if request.smiles and key(name) == key(request.smiles)]
    if named or (request.smiles and not (request.saved and request.saved.smiles == request.smiles)):
        return next(iter(named), None)
    return min((name for name in names if _SMILES.fullmatch(key(name))), key=len, default=None)


def _with_header(table: Table, request: Request) -> Table:
    """A model also reads a bare column of SMILES."""
    row = smiles_header(table, request)
    if row is None and request.saved and table.cells.shape[1] == 1 and chemistry.canonical(table.first_row[0]):
        return table.named([str(request.smiles)])
    return table.with_header(row or 0)


def _notes(table: Table, valid: Any, unused: list[str], request: Request) -> list[str]:
    notes, wrong = [], np.flatnonzero(~valid)
    if len(wrong):
        places = "; ".join(table.where(row).removeprefix(f"{table.path}, ") for row in wrong[:MOST_NAMED])
        notes.append(
            f"{len(wrong):,} of {len(valid):,} molecules cannot be read, or have over {chemistry.MAX_ATOMS:,} atoms, "
            f"so they do not train and get no prediction: {places}{'; ...' if len(wrong) > MOST_NAMED else ''}."
        )
        if request.saved:  # predictions come with no notes
            logging.getLogger("cocycle").warning("%s", notes[0])
    if unused:
        shown = ", ".join(map(repr, unused[: 2 * MOST_NAMED])) + (", ..." if len(unused) > 2 * MOST_NAMED else "")
        notes.append(f"These columns are no features, unless named with `keep=`: {shown}.")
    return notes
