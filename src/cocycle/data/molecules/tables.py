"""Tables of molecules: with a column of SMILES, from an SDF file, or from a list."""

import gzip
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cocycle.data.attributes import find_column, key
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
MOST_NAMED = 5


def smiles_header(table: Table, request: Request) -> int | None:
    """The row that names a column of SMILES, if this is a table of molecules."""
    if request.smiles is None and (request.nodes or request.ends or request.hyperedge or request.saved):
        return None
    return table.find_header(lambda names: _smiles_column(names, request) is not None)


def read_molecules(table: Table, request: Request) -> Dataset:
    """Other columns are no features unless they are kept, since files often hold predictions or copies of a target."""
    from cocycle.data.molecules.complexes import dataset_of

    table = _with_header(table, request)
    column = _smiles_column(list(table.cells), request) or find_column(str(request.smiles), table.cells, table.path)
    if request.nodes or not len(table.cells):
        raise InputError(f"{table.path} is a table of molecules, so it needs a row for each, and takes no `nodes=`.")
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
        data = data.with_target(labels.on(None, np.where(valid, np.arange(len(valid)), -1)))
    rest = table.without(column, *targets)
    naming = next((name for name in rest.cells if _NAME.fullmatch(key(name)) and not request.keeps(name)), None)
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
        notes=(*table.notes, *_notes(table, valid, unused)),
    )


def read_sdf(path: Path, request: Request) -> Dataset:
    """The properties are the columns. Coordinates count only for the stereochemistry that they show."""
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        records = list(chemistry.sdf_records(file))
    if not records:
        raise InputError(f"{path} holds no molecule.")
    return _from_records(records, path, request)


def read_smi(path: Path, request: Request) -> Dataset:
    """A SMILES on each line, and perhaps a name after a space."""
    lines = [line.split(maxsplit=1) for line in read_text(path, request.encoding).splitlines() if line.strip()]
    lines = lines[1:] if lines and _SMILES.fullmatch(key(lines[0][0])) else lines
    return _from_records([dict(zip(("smiles", "name"), line, strict=False)) for line in lines], path, request)


def are_molecules(source: Any) -> bool:
    """Whether it is a list of SMILES or of RDKit's molecules, among which None or NaN is a missing one."""
    if not isinstance(source, list | tuple | pd.Series | np.ndarray) or np.ndim(source[:0]) != 1:
        return False
    first = next((each for each in source if pd.isna(each) is not True), None)
    return isinstance(first, str) or chemistry.is_molecule(first)


def read_list(source: Sequence[Any], request: Request) -> Dataset:
    records = [
        chemistry.record(each) if chemistry.is_molecule(each) else {"smiles": each if isinstance(each, str) else ""}
        for each in source
    ]
    return _from_records(records, Path("the list of molecules"), request)


def labelled_list(source: Any, y: Any, splits: Sequence[Any]) -> Dataset:
    """For `Dataset.of`."""
    data = read_list(source, Request())
    if y is None or data.molecules is None:
        return data
    valid, target = data.molecules.smiles != "", Target.of(y, "y", None)
    stored = tuple(Split.of(train, validation, test, len(data)) for train, validation, test in splits)
    data = data.with_target(target)  # which refuses the wrong number of labels
    return replace(data, target=target.on(None, np.where(valid, np.arange(len(data)), -1)), splits=stored)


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
    written = [chemistry.record(mol if chemistry.is_molecule(mol) else None)["smiles"] for mol in frame[held[0]]]
    return rest.assign(smiles=written)


def _from_records(records: list[dict[str, str]], path: Path, request: Request) -> Dataset:
    frame = pd.DataFrame(records, columns=None if records else ["smiles"]).fillna("")
    frame["smiles"] = frame["smiles"].replace("", "?")  # an empty row would be dropped
    table = replace(read_frame(frame, path, "molecules", request.targets), decimal=request.decimal)
    return read_molecules(table, replace(request, smiles="smiles"))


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


def _notes(table: Table, valid: Any, unused: list[str]) -> list[str]:
    notes, wrong = [], np.flatnonzero(~valid)
    if len(wrong):
        places = "; ".join(table.where(row).removeprefix(f"{table.path}, ") for row in wrong[:MOST_NAMED])
        notes.append(
            f"{len(wrong):,} of {len(valid):,} molecules cannot be read, or have over {chemistry.MAX_ATOMS:,} atoms, "
            f"so they do not train and get no prediction: {places}{'; ...' if len(wrong) > MOST_NAMED else ''}."
        )
    if unused:
        shown = ", ".join(map(repr, unused[: 2 * MOST_NAMED])) + (", ..." if len(unused) > 2 * MOST_NAMED else "")
        notes.append(f"These columns are no features, unless named with `keep=`: {shown}.")
    return notes
