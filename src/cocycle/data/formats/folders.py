"""A folder with a mesh or a graph in each file. The files' names, within the folder, are the complexes' ids."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from cocycle.data.collection import read_each, side_by_side
from cocycle.data.dataset import Dataset
from cocycle.data.request import Request
from cocycle.data.selection import has_heading
from cocycle.data.target import Target, named
from cocycle.errors import InputError, TooLarge

MAX_FILES = 1_000_000
KEYS = ("file",)
SUBFOLDER = "folder"  # as a target, the subfolder that each file lies in
TABLES = (".csv", ".tsv", ".txt", ".edges", ".edgelist", ".parquet", ".xlsx")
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
    by_folder = request.predicts(SUBFOLDER) and all("/" in name for name in names)
    request = request.without_targets([SUBFOLDER]) if by_folder else request
    parts = read_each(lambda path, asked: _one(path, read, asked), files, request)
    parts = [replace(part, name=name) for part, name in zip(parts, names, strict=True)]
    data = side_by_side(parts, folder.resolve().name, names)
    if by_folder:
        target = Target.of([name.partition("/")[0] for name in names], SUBFOLDER, None, True)
        others = [one for name in request.targets for one in named(data.targets, name)]
        data = data.with_target(Target.joint([target, *others]))
    notes = [f"Read {len(files):,} files as one complex each."]
    notes += [f"Skipped {len(skipped):,} other files, like {path.name}." for path in skipped[:1]]
    if data.target is None and (unread := [path.name for path in skipped if _LABELS.fullmatch(path.name)]):
        notes.append(f"To read {unread[0]}, name one of its columns with `target=`.")
    return replace(data, keys=KEYS, notes=(*notes, *data.notes))


def _one(path: Path, read: Callable[[Path, Request], Dataset], request: Request) -> Dataset:
    try:
        data = read(path, request)
    except InputError as error:
        if str(path) in str(error):
            raise
        raise type(error)(f"In {path}: {error}") from error
    if len(data.complex) != 1:
        raise InputError(
            f"{path} holds {len(data.complex):,} complexes, but in a folder each file is one. Give it alone."
        )
    return data


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__"))]
        yield from (Path(parent, name) for name in files if not name.startswith((".", "~$")))
