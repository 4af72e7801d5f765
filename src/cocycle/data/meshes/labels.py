"""Labels that come with a mesh: a property of a PLY file, or a file of its name with a label on each line."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cocycle.data.attributes import Attributes, key
from cocycle.data.dataset import Dataset
from cocycle.data.formats import folders
from cocycle.data.formats.limits import read_bytes
from cocycle.data.formats.lines import read_lines
from cocycle.data.meshes.features import AXES
from cocycle.data.request import Request
from cocycle.data.target import NoTarget, Target
from cocycle.errors import InputError

MESHES, LABEL_FILES = (".off", ".obj", ".ply", ".stl"), (".seg", ".labels", ".label", ".txt")
LABEL = "label"
_PREFIXES = {2: "face", 0: "vertex"}  # of a target, to say whose it is

Properties = Mapping[int, Mapping[str, Any]]
"""The values that a file gives its vertices (0) and its faces (2), by name."""


def with_label_files(source: Path, labels: Any, request: Request, guess: bool) -> tuple[Request, Any]:
    """The request with each mesh's file of labels, and ``labels`` unless that was where they lie.

    With ``guess``, the labels that the meshes come with become the target.
    """
    if not source.is_dir() and folders.suffix_of(source) not in MESHES:
        return request, labels
    files = folders.listed(source, None) if source.is_dir() else [source]
    if not (meshes := [path for path in files if folders.suffix_of(path) in MESHES]) or not source.exists():
        return request, labels
    place = Path(labels) if isinstance(labels, str | Path) else None
    of_columns = not all(_is(LABEL, 0, name) or _is(LABEL, 2, name) for name in request.targets)
    if place and place.is_dir():
        if not (found := _paired(meshes, folders.listed(place, None))):
            raise InputError(
                f"{place} has no file named as a mesh is, like {_stem(meshes[0])}.seg or .txt. Rename them."
            )
    elif place and not source.is_dir() and folders.suffix_of(place) in LABEL_FILES and not of_columns:
        found = {source: place}
    elif labels is not None:
        return request, labels
    else:
        beside = [source.with_name(_stem(source) + suffix) for suffix in LABEL_FILES]
        found = _paired(meshes, files if source.is_dir() else list(filter(Path.is_file, beside)))
    if guess and (found or _has_label_property(meshes[0])):
        request = replace(request, targets=(LABEL,))
    elif guess and source.is_dir() and folders.has_classes(source, meshes):
        request = replace(request, targets=(folders.SUBFOLDER,))
    return replace(request, label_files=found), None


def with_own_labels(data: Dataset, path: Path, properties: Properties, faces: int, request: Request) -> Dataset:
    """With the targets, and the properties that are kept. ``faces`` counts those of the file, which may be more."""
    assert data.meshes is not None
    rows = {2: data.meshes.face_numbers, 0: np.arange(data.count(0)), None: np.zeros(1, np.int64)}
    targets = []
    for name in (name for name in request.targets if key(name) not in AXES):
        held = [(rank, x) for rank, some in properties.items() for own, x in some.items() if _is(own, rank, name)]
        if path in request.label_files and (ranks := [rank for rank in rows if _is(LABEL, rank, name)]):
            held = _of_file(request.label_files[path], data, {0: data.count(0), 2: faces, None: 1}, ranks, request)
        if not held:
            raise NoTarget(_absence(path, name, properties, request.joined))
        if len(held) > 1:
            raise InputError(
                f"The labels {name!r} of {path} fit both its faces and its vertices. Say which is meant, with "
                f'`target="face_{name}"` or `target="vertex_{name}"`.'
            )
        rank, values = held[0]
        whole = np.asarray(values).dtype.kind != "f" and rank is not None
        targets.append(Target.of(values, name, rank, whole or None).on(rank, rows[rank]))
    for rank, some in properties.items():
        kept = {
            own: x
            for own, x in some.items()
            if request.keeps(own) and not any(_is(own, rank, t) for t in request.targets)
        }
        if kept:
            data = data.with_columns(
                {rank: data.columns_of(rank).beside(Attributes(pd.DataFrame(kept)).take(rows[rank]))}
            )
    return replace(data, target=Target.joint(targets)) if targets else data


def _is(own: str, rank: Any, wanted: str) -> bool:
    return key(wanted) in (key(own), key(f"{_PREFIXES.get(rank, '')} {own}"))


def _of_file(
    path: Path, data: Dataset, counts: Mapping[int | None, int], ranks: Sequence[int | None], request: Request
) -> list[tuple[Any, Any]]:
    """The labels, with each rank that has as many cells."""
    lines = read_lines(path, request.encoding)
    if len(lines) == 1 and len(words := lines.spaced().split()[0]) in (counts[0], counts[2]):
        lines = words
    lines.require(~lines.matches(r".*[,;\t].*|[\d.]+ .*"), "one label alone; a table goes with `cells=`")
    fitting = [rank for rank in ranks if counts[rank] == len(lines)]
    if not fitting:
        raise InputError(
            f"{path} has {len(lines):,} labels, but {data.name} has {counts[2]:,} faces and {counts[0]:,} vertices. "
            "Give one for each, with no header; or, if it holds no labels, rename the file."
        )
    values = pd.Series(lines.without('^"|"$').strings())
    with suppress(ValueError):
        values = pd.to_numeric(values.str.replace(r"(?i)^(nan|n/?a)$", "", regex=True), downcast="integer")
    return [(rank, values) for rank in (fitting[:1] if folders.suffix_of(path) == ".seg" else fitting)]


def _absence(path: Path, name: str, properties: Properties, columns: Sequence[str]) -> str:
    held = ", ".join(dict.fromkeys(own for some in (*properties.values(), columns) for own in some)) or "none"
    return (
        f"{path} has no property {name!r}, and no table has such a column; those found are: {held}. For a file such as "
        f'{_stem(path)}.seg, pass `target="{LABEL}"`, and for subfolders, `target="{folders.SUBFOLDER}"`.'
    )


def _stem(path: Path) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def _paired(meshes: Sequence[Path], files: Sequence[Path]) -> dict[Path, Path]:
    """A mesh and a file of its name belong together if they share more folders than either does with another."""
    groups: dict[str, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    for path in meshes:
        groups[_stem(path)][0].append(path)
    for path in files:
        if folders.suffix_of(path) in LABEL_FILES:
            groups[_stem(path)][1].append(path)
    pairs: dict[Path, Path] = {}
    for namesakes, candidates in groups.values():
        beside = {path.parent: path for path in sorted(candidates, key=_suffix_order, reverse=True)}
        pairs |= {mesh: beside[mesh.parent] for mesh in namesakes if mesh.parent in beside}
        apart = [beside[folder] for folder in beside.keys() - {mesh.parent for mesh in namesakes}]
        if apart and (single := [mesh for mesh in namesakes if mesh not in pairs]):
            shared = np.array([[len({*mesh.parent.parts} & {*path.parent.parts}) for path in apart] for mesh in single])
            best = (shared == shared.max(0)) & (shared == shared.max(1, keepdims=True))
            if best.sum(0).max() > 1 or best.sum(1).max() > 1:
                raise InputError(
                    f"Several meshes or files of labels are called as {single[0]}. Put each beside its mesh."
                )
            pairs |= {single[i]: apart[j] for i, j in np.argwhere(best)}
    return pairs


def _suffix_order(path: Path) -> int:
    return LABEL_FILES.index(folders.suffix_of(path))


def _has_label_property(path: Path) -> bool:
    header = read_bytes(path).partition(b"end_header")[0] if folders.suffix_of(path) == ".ply" else b""
    return bool(re.search(rb"(?im)^\s*property\s+\w+\s+label\s*$", header))
