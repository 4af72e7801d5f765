"""The folder of an entry: whose runs it holds, and their outcomes."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path

from cocycle import files
from cocycle.challenge.entry import Entry
from cocycle.challenge.protocol import Protocol, grid
from cocycle.challenge.runs import ChallengeSpec, Outcome
from cocycle.errors import InputError
from cocycle.training.config import TrainConfig
from cocycle.training.store import RunStore, readable, to_json

STUDY_FILE = "study.json"


class Folder:
    def __init__(self, path: Path, entry: Entry, protocol: Protocol) -> None:
        self.path, self.entry, self.protocol, self.store = path, entry, protocol, RunStore(path, permanent=True)

    def require_usable(self, reports: Iterable[str]) -> str | None:
        """Refuse a folder with the runs of another entry, or with other files where the reports would go.

        Return the id of its study, if one has begun.
        """
        file, entry, protocol = self.path / STUDY_FILE, self.entry, self.protocol
        files.require_writable(file, overwrite=True)
        taken = [name for name in (*reports, "runs") if (self.path / name).exists()]
        if not file.exists():
            if taken:
                raise InputError(f"{self.path / taken[0]} exists, and is not part of a study. Choose another `out=`.")
            return None
        with readable(file, file.read_bytes(), "Give a folder that `cocycle challenge` wrote, or a new one.") as study:
            held, terms = study["model"], study["protocol"]
            if (held, study["lift"], study.get("code", [])) == (entry.name, entry.choices["lift"], entry.code):
                held = replace(Entry.of(type(entry.architecture), None, None, **study["options"]), lift=entry.lift)
            elif held == entry.name:
                held = f"{held} with another lifting or other code"
            if held != entry:
                raise InputError(f"{self.path} holds runs of {held}, not of {entry}. Choose another `out=`.")
            if (terms["graphs"], TrainConfig(**terms["recipe"])) != (protocol.graphs, protocol.recipe):
                raise InputError(f"{self.path} holds runs under another protocol. Choose another `out=`.")
            self.outcomes()
            return str(study["id"])

    def claim(self, reports: Iterable[str]) -> str:
        """Start a study here, unless this one has begun already, and return its id."""
        with self.store.lock("study"):
            if (study_id := self.require_usable(reports)) is None:
                entry, study_id = self.entry, f"{datetime.now():%Y-%m-%d_%H-%M-%S}"
                study = {"id": study_id, "model": entry.name, "lift": entry.choices["lift"], "options": entry.options}
                terms = {"graphs": self.protocol.graphs, "recipe": asdict(self.protocol.recipe)}
                files.write({self.path / STUDY_FILE: to_json(study | {"code": entry.code, "protocol": terms})})
        return study_id

    def outcomes(self) -> list[Outcome]:
        """Those of the finished runs, in the official order."""
        found = (self.store.load(ChallengeSpec(run, self.entry, self.protocol.recipe)) for run in grid())
        return [outcome for outcome in found if outcome is not None]
