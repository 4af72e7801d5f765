"""A folder with a mesh or a graph in each file. The files' names, within the folder, are the complexes' ids."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence, Sized
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from cocycle.data.attributes import Attributes
from cocycle.data.collection import read_each, side_by_side
from cocycle.data.dataset import Dataset
from cocycle.data.formats.attributed import read_listings
from cocycle.data.formats.graph_files import FORMATS, listings_of
from cocycle.data.request import Request
from cocycle.data.selection import has_heading
from cocycle.data.target import Target, named
from cocycle.errors import InputError, TooLarge

MAX_FILES = 1_000_000
KEYS = ("file",)
SUBFOLDER = "folder"  # as a target, the subfolder that each file lies in
TABLES = (".csv", ".tsv", ".txt", ".edges", ".edgelist", ".parquet", ".xlsx")
_PARTS = ("train", "training", "val", "valid", "validation", "dev", "test", "testing")
_LABELS = re.compile(r"labels?\.(csv|tsv|txt|parquet|xlsx)", re.IGNORECASE)
_PROSE = re.compile(r"(readme|licen[cs]e|metadata)\b", re.IGNORECASE)
_OF_ONE_GRAPH = re.compile(r"node|vert|feature|target|label|split", re.IGNORECASE)


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def own_labels(folder: Path, request: Request) -> Path | None:
    """The folder's labels.csv, or the like, if a target is one of its columns."""
    for path in sorted(folder.iterdir()):
        if _LABELS.fullmatch(path.name):
            table = request.table(path, "labels")
            if any(has_heading(table, name) for name in request.targets):
                return path
    return None


def listed(folder: Path, labels: object) -> list[Path]:
    """The files at any depth, but for hidden ones, prose and the labels in use; g2 comes before g10."""
    files = list(islice(_walk(folder), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise TooLarge(f"{folder} holds more than the limit of {MAX_FILES:,} files. Give the folder of the data alone.")
    used = Path(labels).resolve() if isinstance(labels, str | os.PathLike) else Path()
    files = [
        path for path in files if not (_PROSE.match(path.name) or (path.name == used.name and path.samefile(used)))
    ]
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(20), path.as_posix()))


def members(files: list[Path], suffixes: Collection[str]) -> list[Path]:
    """Those with one of the suffixes or, failing that, the tables, unless these are the parts of one graph."""
    if chosen := [path for path in files if suffix_of(path) in suffixes]:
        return [path for path in chosen if suffix_of(path) != ".json"] or chosen  # beside others, JSON is settings
    tables = [path for path in files if suffix_of(path) in TABLES and not _LABELS.fullmatch(path.name)]
    return [] if any(_OF_ONE_GRAPH.search(path.name) for path in tables) else tables


def read_folder(
    folder: Path, files: list[Path], read: Callable[[Path, Request], Dataset], request: Request, skipped: list[Path]
) -> Dataset:
    names = [path.relative_to(folder).as_posix() for path in files]
    split, classes = _subfolders(folder, files)
    by_folder = request.predicts(SUBFOLDER) and bool(classes)
    request = request.without_targets([SUBFOLDER]) if by_folder else request
    if all(suffix_of(path) in FORMATS for path in files):
        found = [_one(path, listings_of(*FORMATS[suffix_of(path)], path, request))[0] for path in files]
        data = replace(read_listings(found, folder.resolve().name, request), names=np.array(names, object))
    else:
        parts = read_each(lambda path, asked: _one(path, _read(path, read, asked)), files, request)
        parts = [replace(part, name=name) for part, name in zip(parts, names, strict=True)]
        data = side_by_side(parts, folder.resolve().name, names)
    if split and "split" not in data.complex_attributes.names:
        column = Attributes(text=pd.DataFrame({"split": split}))
        data = data.with_columns({None: data.complex_attributes.beside(column)})
    if by_folder:
        target = Target.of(classes, SUBFOLDER, None, True)
        others = [one for name in request.targets for one in named(data.targets, name)]
        data = data.with_target(Target.joint([target, *others]))
    notes = [f"Read {len(files):,} files as one complex each."]
    notes += [f"Skipped {len(skipped):,} other files, like {path.name}." for path in skipped[:1]]
    if data.target is None and (unread := [path.name for path in skipped if _LABELS.fullmatch(path.name)]):
        notes.append(f"To read {unread[0]}, name one of its columns with `target=`.")
    return replace(data, keys=KEYS, notes=(*notes, *data.notes))


def has_classes(folder: Path, files: list[Path]) -> bool:
    """Whether the files lie in several subfolders that hold several each, with no table of labels to say otherwise."""
    classes = _subfolders(folder, files)[1]
    return 1 < len(set(classes)) < len(classes) and not any(_LABELS.fullmatch(path.name) for path in folder.iterdir())


def is_hidden(parts: Sequence[str]) -> bool:
    """Whether the file at this relative path is the system's or an editor's."""
    return any(name.startswith((".", "__")) for name in parts[:-1]) or "".join(parts[-1:]).startswith((".", "~$"))


def _subfolders(folder: Path, files: list[Path]) -> tuple[list[str], list[str]]:
    """Each file's part of the split, and its class. Either list is empty unless every file has one."""
    places = [path.relative_to(folder).parts[:-1] for path in files]
    split = [[part for part in place if part.lower() in _PARTS] for place in places]
    is_split = all(len(parts) == 1 for parts in split) and len({parts[0].lower() for parts in split}) > 1
    classes = [[part for part in place if not (is_split and part.lower() in _PARTS)] for place in places]
    return [parts[0] for parts in split if is_split], [place[0] for place in classes] if all(classes) else []


def _read(path: Path, read: Callable[[Path, Request], Dataset], request: Request) -> Dataset:
    try:
        return read(path, request)
    except InputError as error:
        if str(path) in str(error):
            raise
        raise type(error)(f"In {path}: {error}") from error


def _one[Held: Sized](path: Path, held: Held) -> Held:
    if len(held) != 1:
        raise InputError(f"{path} holds {len(held):,} complexes, but in a folder each file is one. Give it alone.")
    return held


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not is_hidden([name, ""])]
        yield from (Path(parent, name) for name in files if not is_hidden([name]))
