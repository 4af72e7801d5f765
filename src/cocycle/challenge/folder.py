"""The folder of a study: whose runs it holds, and their outcomes."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from cocycle import files
from cocycle.challenge.entry import Entry
from cocycle.challenge.protocol import Protocol, Run, grid
from cocycle.challenge.trial import Outcome
from cocycle.errors import InputError
from cocycle.training.fitting.recipe import Recipe
from cocycle.workers.ledger import Ledger

FORMAT_VERSION = 1
STUDY_FILE = "study.json"


class Folder(Ledger):
    def __init__(self, path: Path, entry: Entry, protocol: Protocol) -> None:
        super().__init__(path, FORMAT_VERSION)
        self.entry, self.protocol = entry, protocol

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
                self.write(
                    self.path / STUDY_FILE, {"id": f"{datetime.now():%Y-%m-%d_%H-%M-%S}", **entry, "protocol": terms}
                )

    @property
    def id(self) -> str:
        return self._study()["id"]

    def add(self, outcome: Outcome) -> None:
        self.write(self.file(outcome.run), asdict(outcome))

    def outcomes(self) -> list[Outcome]:
        """Of the finished runs, in the official order."""
        return [self._outcome(run) for run in grid() if self.file(run).exists()]

    def _outcome(self, run: Run) -> Outcome:
        return replace(Outcome(**self.record(run, Outcome.__dataclass_fields__)), run=run)

    def _study(self) -> dict[str, Any]:
        keys = ["id", "model", "lift", "options", "protocol"]
        return self.read(self.path / STUDY_FILE, keys, "Give a folder that `cocycle challenge` wrote, or a new one.")
