"""The one store of finished runs, from which a command that was stopped goes on."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

from filelock import FileLock

from cocycle import files
from cocycle.errors import InputError
from cocycle.training.callbacks import Monitor
from cocycle.training.checkpoint import warn_of_damage
from cocycle.training.distributed import team
from cocycle.training.fingerprint import fingerprint

FORMAT_VERSION = 1
UNFINISHED, TRIALS = ".unfinished", ".trials"
SAVING = ".saving"  # names the job that is writing its results, and may write them again if it is stopped


@dataclass(frozen=True)
class RunResult:
    """What a run found. A subclass adds fields of plain values, which are stored as JSON.

    ``weights`` is a safetensors file, or empty. The result as text is the run's line in the log.
    """

    weights: bytes = field(default=b"", kw_only=True, repr=False, compare=False)


class RunSpec[Result: RunResult]:
    """One run to be made, as values that can be sent to another process. As text, it is its name in a `RunStore`."""

    result_type: ClassVar[Any]

    @property
    def observed(self) -> bool:
        """Whether the user's callbacks follow it."""
        return True

    @property
    def title(self) -> str:
        """Its name in the log."""
        return str(self)

    def run(self, shared: Any, inputs: Any, monitor: Monitor) -> Result:
        """``shared`` is what all the runs of a command have in common, and ``inputs`` is this run's own data."""
        raise NotImplementedError


@dataclass(frozen=True)
class RunStore:
    """A folder with a JSON record for each finished run, and its weights beside it. With no folder, nothing is kept.

    A ``permanent`` store is a result in itself: several commands may fill it at once, and a damaged record is an error.
    Any other belongs to one command, also keeps checkpoints, and makes a damaged run again.
    """

    folder: Path | None = None
    permanent: bool = False

    def path(self, spec: RunSpec[Any], suffix: str = ".json") -> Path | None:
        return self.folder and self.folder / "runs" / f"{spec}{suffix}"

    def checkpoint(self, spec: RunSpec[Any]) -> Path | None:
        return None if self.permanent else self.path(spec, ".checkpoint")

    def weights(self, spec: RunSpec[Any]) -> bytes:
        return team().read(self.path(spec, ".safetensors")) or b""

    def load[Result: RunResult](self, spec: RunSpec[Result]) -> Result | None:
        """A permanent store gives results without their weights."""
        if (content := team().read(path := self.path(spec))) is None:
            return None
        try:
            with readable(path, content, "Delete it, and the run will be made again.") as record:
                weights = b"" if self.permanent else self.weights(spec)
                if not self.permanent and record.pop("sha256") != _checksum(record, weights):
                    raise ValueError(path)
                return spec.result_type(**record, weights=weights)
        except InputError:
            if self.permanent:
                raise
            warn_of_damage(path)
            return None

    def save[Result: RunResult](self, spec: RunSpec[Result], result: Result) -> None:
        def write() -> None:
            if (path := self.path(spec)) is None:
                return
            record = {name: value for name, value in vars(result).items() if name != "weights"}
            if not self.permanent:
                record["sha256"] = _checksum(record, result.weights)
            if result.weights:
                files.write({path.with_suffix(".safetensors"): result.weights}, overwrite=True)
            files.write({path: to_json(record)}, overwrite=not self.permanent)
            path.with_suffix(".checkpoint").unlink(missing_ok=True)

        team().first(write)

    def lock(self, name: object) -> FileLock:
        """The system releases it when its holder dies."""
        assert self.folder is not None
        return FileLock(self.folder / ".locks" / f"{name}.lock")


def to_json(record: dict[str, Any]) -> bytes:
    return (json.dumps({"format_version": FORMAT_VERSION} | record) + "\n").encode()


@contextmanager
def readable(path: Path | None, content: bytes, remedy: str) -> Iterator[dict[str, Any]]:
    """Give the record in a file's content. If it turns out not to be one, in the block too, the file is refused."""
    try:
        record = json.loads(content)
        if (found := record.pop("format_version")) > FORMAT_VERSION:
            raise InputError(f"{path} has the newer format version {found}. Upgrade cocycle.")
        yield record
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or was not written by cocycle. {remedy}") from error


def _checksum(record: dict[str, Any], weights: bytes) -> str:
    return sha256(json.dumps(record).encode() + weights).hexdigest()


@dataclass(frozen=True)
class OutputFolder:
    """Where a command will write its results. Until it has, the folder keeps its runs, under the job's ``key``."""

    path: Path | None
    overwrite: bool
    key: str

    def store(self, name: str = UNFINISHED) -> RunStore:
        return RunStore(self.path and self.path / name / self.key)

    def finish(self, save: Callable[[Path, bool], None]) -> None:
        """Write the results by ``save(path, overwrite)``, and drop the runs."""

        def write() -> None:
            if self.path is None:
                return
            files.write({self.path / SAVING: self.key.encode()}, overwrite=True)
            try:
                save(self.path, self.overwrite)
            except Exception:
                (self.path / SAVING).unlink()
                raise
            shutil.rmtree(self.path / UNFINISHED, ignore_errors=True)
            (self.path / SAVING).unlink()

        team().first(write)


@contextmanager
def output_folder(
    out: str | PathLike[str] | None, results: Iterable[str], overwrite: bool, *job: Any
) -> Iterator[OutputFolder]:
    """Hold a folder for some results, or refuse it now. A team has one, on its first process's machine.

    ``job`` is all that the runs depend on, so that those of other data or options are never taken for these.
    """
    path = None if out is None else Path(out)
    key = fingerprint(version("cocycle"), *job) if path or team().size > 1 else ""
    team().require_same(key)
    overwrite |= team().read(path and path / SAVING) == key.encode()

    def claim() -> None:
        if path is not None:
            for name in results:
                files.require_writable(path / name, overwrite)
            held.enter_context(files.claimed(path))

    with ExitStack() as held:
        team().first(claim)
        yield OutputFolder(path, overwrite, key)
