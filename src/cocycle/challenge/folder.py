"""The folder of a study. Each finished run is a file, so any number of processes can fill it, and be killed."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cocycle import files
from cocycle.challenge.entry import Entry
from cocycle.challenge.protocol import Protocol, Run, grid
from cocycle.challenge.trial import Outcome
from cocycle.errors import InputError
from cocycle.training.loop import Recipe

FORMAT_VERSION = 1
STUDY_FILE = "study.json"


@dataclass(frozen=True)
class Folder:
    path: Path
    entry: Entry
    protocol: Protocol

    def require_usable(self, reports: Iterable[str]) -> None:
        """Refuse a folder with the runs of another entry, or with other files where the reports would go."""
        files.require_writable(self.path / STUDY_FILE, overwrite=True)
        taken = [name for name in (*reports, "runs") if (self.path / name).exists()]
        if not (self.path / STUDY_FILE).exists():
            if taken:
                raise InputError(f"{self.path / taken[0]} exists, and is not part of a study. Choose another --out.")
            return
        study = self._study()
        if (held := Entry.of(study["model"], None, study["lift"], **study["options"])) != self.entry:
            raise InputError(f"{self.path} holds runs of {held}, not of {self.entry}. Choose another --out.")
        terms = study["protocol"]
        if (terms["graphs"], Recipe(**terms["recipe"])) != (self.protocol.graphs, self.protocol.recipe):
            raise InputError(f"{self.path} holds runs under another protocol. Choose another --out.")
        self.outcomes()

    def claim(self, reports: Iterable[str]) -> None:
        """Start a study here, unless this one has begun already."""
        with self.lock("study"):
            self.require_usable(reports)
            if not (self.path / STUDY_FILE).exists():
                entry = {"model": self.entry.name, "lift": self.entry.lift, "options": self.entry.options}
                terms = {"graphs": self.protocol.graphs, "recipe": asdict(self.protocol.recipe)}
                _write(
                    self.path / STUDY_FILE, {"id": f"{datetime.now():%Y-%m-%d_%H-%M-%S}", **entry, "protocol": terms}
                )

    @property
    def id(self) -> str:
        return self._study()["id"]

    def lock(self, name: object) -> FileLock:
        """The system releases it when its holder dies."""
        return FileLock(self.path / ".locks" / f"{name}.lock")

    def unfinished(self, runs: list[Run]) -> Iterator[Run]:
        """Each run that has no file yet, locked until the next is asked for. Those under way elsewhere come last."""
        for timeout in (0, -1):
            for run in runs:
                try:
                    with self.lock(run).acquire(timeout):
                        if not self.file(run).exists():
                            yield run
                except Timeout:
                    continue

    def file(self, run: Run) -> Path:
        return self.path / "runs" / f"{run}.json"

    def add(self, outcome: Outcome) -> None:
        _write(self.file(outcome.run), asdict(outcome))

    def outcomes(self) -> list[Outcome]:
        """Of the finished runs, in the official order."""
        return [self._outcome(run) for run in grid() if self.file(run).exists()]

    def _outcome(self, run: Run) -> Outcome:
        stored = _read(self.file(run), [*Outcome.__dataclass_fields__], "Delete it, and the run will be made again.")
        return replace(Outcome(**stored), run=run)

    def _study(self) -> dict[str, Any]:
        keys = ["id", "model", "lift", "options", "protocol"]
        return _read(self.path / STUDY_FILE, keys, "Give a folder that `cocycle challenge` wrote, or a new one.")


def _write(path: Path, fields: dict[str, Any]) -> None:
    files.write({path: (json.dumps({"format_version": FORMAT_VERSION} | fields, allow_nan=False) + "\n").encode()})


def _read(path: Path, keys: list[str], remedy: str) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] <= FORMAT_VERSION:
            return {key: stored[key] for key in keys}
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is missing or damaged, or was not written by cocycle. {remedy}") from error
    raise InputError(f"{path} has the newer format version {stored['format_version']}. Upgrade cocycle.")
