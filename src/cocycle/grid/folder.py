"""The folder of a benchmark. Its tables are replaced each time, but only where they are as it last wrote them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from hashlib import sha256
from os import PathLike
from pathlib import Path

from cocycle import files
from cocycle.errors import InputError
from cocycle.training.store import RunStore, readable, to_json

RESULTS, MARKDOWN, LATEX, PAGE, UNFINISHED = FILES = (
    "results.csv",
    "table.md",
    "table.tex",
    "report.html",
    "unfinished.csv",
)
STORE = ".benchmark"


@dataclass(frozen=True)
class Folder:
    """With no ``path``, nothing is kept."""

    path: Path | None
    overwrite: bool

    @property
    def store(self) -> RunStore:
        return RunStore(self.path and self.path / STORE)

    def require_writable(self) -> None:
        if self.path is not None:
            ours = self._ours(self.path)
            for name in FILES:
                files.require_writable(self.path / name, self.overwrite or name in ours)

    def write(self, contents: Mapping[str, bytes]) -> None:
        """The checksums go first, old and new, so that wherever this is stopped the files are known to be ours."""
        if self.path is None:
            return
        self.require_writable()
        checksums = [*self._ours(self.path).values(), *map(_checksum, contents.values())]
        files.write({_record(self.path): to_json({"sha256": checksums})}, overwrite=True)
        files.write({self.path / name: content for name, content in contents.items()}, True, [self.path / UNFINISHED])

    @staticmethod
    def _ours(path: Path) -> dict[str, str]:
        """The checksum of each file that a benchmark wrote, and nobody has changed."""
        if not _record(path).is_file():
            return {}
        remedy = "Delete it, and pass `overwrite=True`; the runs are kept."
        with readable(_record(path), _record(path).read_bytes(), remedy) as record:
            written = set(record["sha256"])
        present = {name: _checksum((path / name).read_bytes()) for name in FILES if (path / name).is_file()}
        return {name: checksum for name, checksum in present.items() if checksum in written}


@contextmanager
def claimed_folder(out: str | PathLike[str] | None, overwrite: bool, inputs: Sequence[Path]) -> Iterator[Folder]:
    folder = Folder(None if out is None else Path(out), overwrite)
    for path in [folder.path / name for name in FILES if folder.path]:
        if any(path.resolve().is_relative_to(read.resolve()) for read in inputs):
            raise InputError(
                f"{path} is, or lies in, data of the grid, which is never written to. Choose another `out=`."
            )
    folder.require_writable()
    with nullcontext() if folder.path is None else files.claimed(folder.path):
        yield folder


def _record(path: Path) -> Path:
    return path / STORE / "written.json"


def _checksum(content: bytes) -> str:
    return sha256(content).hexdigest()
