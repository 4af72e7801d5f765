"""Reading a grid file. Every mistake that shows without the data is refused here."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from inspect import signature
from itertools import product
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

from cocycle import catalogue, plugins
from cocycle.catalogue.incontext import InContext
from cocycle.data import Source, load
from cocycle.data.lifting import Lifting
from cocycle.data.named.names import is_name
from cocycle.data.splitting.splits import SplitOptions
from cocycle.errors import InputError, choose, require
from cocycle.training.candidates import applicable, require_known
from cocycle.training.config import FEATURES_ONLY, Candidate
from cocycle.training.tasks import task_class
from cocycle.training.trials import trial_count

SURVEY, STORED = "survey", "stored"
MOST_ROWS = 10_000  # of one data set

SPLITTING = tuple(field.name for field in fields(SplitOptions))
SHARED = ("models", "lift", "options", "task", "metric", "tune", "root", *SPLITTING)  # a data entry may set its own
READING = tuple(name for name in signature(load).parameters if name not in ("source", "schema", "needed"))
PATHS = ("nodes", "features", "cells", "labels", "root")
KINDS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("runs", "folds", "shots", "seed", "tune"), (int, "a whole number")),
    **dict.fromkeys(("directed", "bipartite", "header", "day_first", "group_duplicates"), (bool, "true or false")),
    **dict.fromkeys(("name", "label", "metric", "merge", "encoding"), (str, "text in quotes")),
    **dict.fromkeys(("node_id", "smiles", "graph_id", "hyperedge", "split_column"), (str, "the name of a column")),
    "task": (str | type, "the name of a task"),
    "split": (str | list | tuple, f'like "50/25/25", or "{STORED}"'),
    "options": (Mapping, "a table, like { width = 64 }"),
}

type GridSource = str | PathLike[str] | Mapping[str, Any]


class Row(NamedTuple):
    """A model with one choice of its options and lifting. A ``shared_lift`` is only for models that need one."""

    label: str
    candidate: Candidate
    lift: Lifting | None
    shared_lift: bool
    available: bool = True


@dataclass(frozen=True, eq=False)
class DataEntry:
    """One data set, with how it is read and split, and the rows that run on it."""

    name: str
    source: Source
    reading: dict[str, Any]
    splitting: SplitOptions
    task: Any
    metric: str | None
    tune: int
    rows: list[Row]

    @property
    def paths(self) -> list[Path]:
        """The files and folders that it names."""
        named = [self.source, *(value for key, value in self.reading.items() if key != "root")]
        return [one for some in named for one in (some if isinstance(some, list) else [some]) if isinstance(one, Path)]


def read_grid(source: GridSource) -> list[DataEntry]:
    """From a file, to whose folder its paths are relative, or from the same keys in a dict."""
    grid, folder = (dict(source), Path()) if isinstance(source, Mapping) else (_parse(source), Path(source).parent)
    _require_keys(grid, ("data", "plugins", *SHARED))
    for plugin in _listed("plugins", grid["plugins"]) if grid.get("plugins") else ():
        require(isinstance(plugin, str | PathLike), "A plugin", plugin, "the path of a Python file")
        plugins.load_file(_beside(folder, plugin))
    if "data" not in grid:
        raise InputError('The grid has no data. List some, as in data = ["tu:MUTAG"].')
    entries: dict[str, DataEntry] = {}
    for given in _listed("data", grid["data"]):
        own = dict(given) if isinstance(given, Mapping) else {"path": given}
        path = own.get("path")
        name = own.get("name", fspath(path) if isinstance(path, str | PathLike) else getattr(path, "name", "data"))
        with within(f"data {name!r}"):
            if (entry := _data_entry(name, own, grid, folder)).name in entries:
                raise InputError('It is listed twice. Give each entry a name of its own, as in name = "second".')
        entries[entry.name] = entry
    every_model = [row.candidate for entry in entries.values() for row in entry.rows if row.available]
    require_known(grid.get("options", ()), every_model)
    return list(entries.values())


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say in which entry a mistake lies."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {place}: {as_keys(str(error))}") from error


def as_keys(message: str) -> str:
    """Messages name Python's keywords, in backticks. This gives them as a grid file takes them.

    >>> print(as_keys('Pass `target=`, `task="link"` or `directed=False`.'))
    Pass 'target', task = "link" or directed = false.
    """

    def key(found: re.Match[str]) -> str:
        name, value = found.groups()
        return f"{name} = {value.lower() if value in ('True', 'False') else value}" if value else repr(name)

    return re.sub(r"`([a-z_]+)=([^`]*)`", key, message)


def _parse(path: str | PathLike[str]) -> dict[str, Any]:
    require(isinstance(path, str | PathLike), "The grid", path, "the path of a TOML file, or a dict")
    if not Path(path).is_file():
        raise InputError(f"There is no grid file {path}. Give a TOML file that lists data and models.")
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"The encoding of {path} is not UTF-8, which TOML requires. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error


def _data_entry(name: str, own: dict[str, Any], grid: dict[str, Any], folder: Path) -> DataEntry:
    _require_keys(own, ("path", "name", *READING, *SHARED))
    if "path" not in own:
        raise InputError('It has no path. Give a file, a folder or a name, as in path = "tu:MUTAG".')
    settings = _inherited(grid, own) | own
    if settings.get("split") == STORED:
        del settings["split"]
    if "models" not in settings:
        raise InputError('There are no models. List some, as in models = ["gcn", "cwn"].')
    if "task" in settings:
        task_class(settings["task"])
    source = own["path"]
    if not (isinstance(source, str) and is_name(source) and not (folder / source).exists()):
        source = _located("path", source, folder)
    reading = {key: settings[key] for key in READING if key in settings}
    reading |= {key: _located(key, reading[key], folder) for key in PATHS if key in reading}
    options = {**grid.get("options", {}), **own.get("options", {})}
    rows = [
        row
        for model in _listed("models", settings["models"])
        for row in _rows(model, options, settings.get("lift"), folder)
    ]
    require_known(own.get("options", ()), (row.candidate for row in rows if row.available))
    splitting = SplitOptions(**{key: settings[key] for key in SPLITTING if key in settings})
    tune = trial_count(settings.get("tune", 0))
    return DataEntry(name, source, reading, splitting, settings.get("task"), settings.get("metric"), tune, rows)


def _inherited(grid: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """The grid's settings, but for those that a data entry's own way of splitting rules out."""
    excludes = {
        "folds": ("runs", "split", "shots"),
        "runs": ("folds",),
        "split": ("folds", "shots"),
        "shots": ("folds", "split"),
        "split_by": ("split_by_time",),
        "split_by_time": ("split_by", "shots"),
    }
    excluded = {other for key in own for other in excludes.get(key, ())}
    return {key: grid[key] for key in SHARED if key in grid and key not in excluded}


def _rows(given: Any, shared: Mapping[str, Any], shared_lift: Any, folder: Path) -> Iterator[Row]:
    """Those of one entry of ``models``. Its other keys are options."""
    entry = dict(given) if isinstance(given, Mapping) else {"name": given}
    if "name" not in entry:
        raise InputError(f'The model {given} has no name. Write it like {{ name = "gin", depth = 4 }}.')
    model = entry.pop("name")
    with within(f"model {getattr(model, '__name__', model)!r}"):
        _require_kinds(entry)
        label, lift, options = entry.pop("label", None), entry.pop("lift", None), entry.pop("options", {})
        own, is_survey = {**options, **entry}, isinstance(model, str) and model.lower() == SURVEY
        lifts = [Lifting.of(one) for one in _listed("lift", shared_lift if lift is None else lift)]
        candidates = [] if is_survey else [Candidate.of(model, {})]
        for member in _survey() if is_survey else ():
            try:
                candidates.append(Candidate.of(member, {}))
            except InputError:  # it cannot be built in this environment, and its runs will say why
                yield Row(member.name, Candidate(member.name, member, {}), None, False, available=False)
        for key in own:
            known = {name: None for candidate in candidates for name in candidate.wanted.to_dict()}
            choose("option", key, dict.fromkeys(("label", "lift", "options")) | known)
        for candidate in candidates:
            name = f"{label} {candidate.name}" if label and is_survey else label or candidate.name
            choices = applicable(shared, candidate) | (applicable(own, candidate) if is_survey else own)
            for chosen, lifting in product(_combinations(choices), lifts):
                yield Row(name, _with_options(candidate, chosen, folder), lifting, shared_lift=lift is None)


def _survey() -> list[type[catalogue.Architecture]]:
    domains = catalogue.hypergraph, catalogue.simplicial, catalogue.cell, catalogue.combinatorial
    return [entry for domain in domains for entry in domain.ENTRIES]


def _combinations(options: Mapping[str, Any]) -> list[dict[str, Any]]:
    """
    >>> _combinations({"depth": [2, 4], "lr": 0.1})
    [{'depth': 2, 'lr': 0.1}, {'depth': 4, 'lr': 0.1}]
    """
    found: list[dict[str, Any]] = [{}]
    for name, given in options.items():
        if len(found) * len(values := _listed(name, given)) > MOST_ROWS:
            raise InputError(f"Its lists multiply to over {MOST_ROWS:,} rows. Shorten them, or search with tune.")
        found = [chosen | {name: value} for chosen in found for value in values]
    return found


def _with_options(candidate: Candidate, options: Mapping[str, Any], folder: Path) -> Candidate:
    if candidate.entry.in_context and options.get("weights", InContext.weights) != InContext.weights:
        options = {**options, "weights": str(_located("weights", options["weights"], folder))}
    found = candidate.with_options(options)
    for name, value in options.items():  # Python would take true for 1, and anything for text
        require(not isinstance(value, Mapping | list), name, value, "one value, or a list of values to try")
        require(not isinstance(value, bool) or isinstance(found.options[name], bool | str), name, value, "a number")
    return found


def _require_keys(table: Mapping[str, Any], known: tuple[str, ...]) -> None:
    options = Candidate.of(FEATURES_ONLY, {}).wanted.to_dict()
    for key in table:
        if key not in known and key in options:
            raise InputError(f"{key} is an option, so write it as options = {{ {key} = ... }}.")
        choose("key", key, dict.fromkeys(known))
    _require_kinds(table)


def _require_kinds(table: Mapping[str, Any]) -> None:
    for key in table.keys() & KINDS.keys():
        (kind, expected), value = KINDS[key], table[key]
        require(isinstance(value, kind) and isinstance(value, bool) == (kind is bool), key, value, expected)


def _listed(key: str, given: Any) -> list[Any]:
    values = list(given) if isinstance(given, list | tuple | range) else [given]
    require(len(values) > 0, key, given, "one value, or a list of at least one")
    return values


def _located(key: str, given: Any, folder: Path) -> Any:
    """A path, or each of a list, as seen from the grid's folder. Python's objects stay as they are."""
    require(not isinstance(given, int | float), key, given, "a path in quotes")
    if isinstance(given, list) and key != "path":
        return [_located(key, one, folder) for one in given]
    return _beside(folder, given) if isinstance(given, str | PathLike) else given


def _beside(folder: Path, path: str | PathLike[str]) -> Path:
    return folder / Path(path).expanduser()
