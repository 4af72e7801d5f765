"""A folder with a file for each finished run, so that any number of commands can fill it, and be killed."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from cocycle import files
from cocycle.errors import InputError
from cocycle.workers.pool import Workers

Run = TypeVar("Run")


class Ledger:
    """A run's file is named by ``str(run)``. ``version`` is that of every file's format."""

    def __init__(self, path: Path, version: int) -> None:
        self.path, self.version = path, version

    def file(self, run: object, suffix: str = ".json") -> Path:
        return self.path / "runs" / f"{run}{suffix}"

    def missing(self, runs: Iterable[Run]) -> list[Run]:
        return [run for run in runs if not self.file(run).exists()]

    def lock(self, name: object) -> FileLock:
        """The system releases it when its holder dies."""
        return FileLock(self.path / ".locks" / f"{name}.lock")

    def write(self, path: Path, fields: dict[str, Any]) -> None:
        files.write({path: (json.dumps({"format_version": self.version} | fields, allow_nan=False) + "\n").encode()})

    def read(self, path: Path, keys: Iterable[str], remedy: str) -> dict[str, Any]:
        try:
            stored = json.loads(path.read_bytes())
            if stored["format_version"] <= self.version:
                return {key: stored[key] for key in keys}
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is missing or damaged, or was not written by cocycle. {remedy}") from error
        raise InputError(f"{path} has the newer format version {stored['format_version']}. Upgrade cocycle.")

    def record(self, run: object, keys: Iterable[str]) -> dict[str, Any]:
        return self.read(self.file(run), keys, "Delete it, and the run will be made again.")

    def fill(
        self,
        runs: list[Run],
        workers: Workers,
        function: Callable[[Any, tuple[Run, Any]], Any],
        shared: Any,
        supplies: Callable[[Run], Any],
        keep: Callable[[Run, Any], None],
    ) -> None:
        """Make the missing runs, and wait for those that another command is making.

        A worker calls ``function(shared, (run, supplies(run)))``. Its result goes to ``keep``, in this process,
        which must write the run's file.
        """
        held: dict[Run, FileLock] = {}

        def reserved(runs: list[Run]) -> Iterator[tuple[Run, Any]]:
            for run in runs:
                try:
                    (lock := self.lock(run)).acquire(timeout=0)
                except Timeout:
                    continue
                if self.missing([run]):
                    held[run] = lock
                    yield run, supplies(run)
                else:
                    lock.release()

        try:
            while missing := self.missing(runs):
                for (run, _), result in workers.run(function, shared, reserved(missing), len(missing)):
                    keep(run, result)
                    held.pop(run).release()
                for run in self.missing(missing)[:1]:
                    with self.lock(run):  # waiting is safe only now, with no lock held
                        pass
        finally:
            for lock in held.values():
                lock.release()
