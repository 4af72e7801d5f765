"""A zip or tar archive, read as the folder that it holds."""

import lzma
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any

from cocycle.data.formats.folders import MAX_FILES, is_hidden
from cocycle.errors import InputError, TooLarge

MAX_UNPACKED = 2**33  # bytes
_SUFFIX = re.compile(r"\.(zip|tgz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)


@contextmanager
def unpacked(source: Any) -> Iterator[Any]:
    """A temporary folder of an archive's files, or its only file; or else the source. Errors name the archive."""
    if not (isinstance(source, str | Path) and _SUFFIX.search(str(source)) and Path(source).is_file()):
        yield source
        return
    with TemporaryDirectory() as temporary:
        folder = Path(temporary, _SUFFIX.sub("", Path(source).name).strip(".") or "archive")
        _unpack(Path(source), folder)
        while len(inside := list(folder.iterdir())) == 1 and inside[0].is_dir():
            folder = inside[0]
        try:
            yield inside[0] if len(inside) == 1 else folder
        except InputError as error:
            error.args = (str(error).replace(str(folder), str(source)),)
            raise


def _unpack(path: Path, folder: Path) -> None:
    folder.mkdir()
    total = 0
    try:
        for count, (name, size, content) in enumerate(_files(path), 1):
            if (total := total + size) > MAX_UNPACKED or count > MAX_FILES:
                raise TooLarge(
                    f"{path} is over the limit of {MAX_UNPACKED:,} bytes or {MAX_FILES:,} files. Unpack it first."
                )
            parts = PurePosixPath(name.replace("\\", "/").lstrip("/")).parts
            place = folder.joinpath(*parts)
            if ".." in parts or not place.is_relative_to(folder):
                raise InputError(
                    f"{path} has the file {name!r}, which lies outside the archive. Pack the folder again."
                )
            if not is_hidden(parts):
                place.parent.mkdir(parents=True, exist_ok=True)
                with place.open("wb") as file:
                    shutil.copyfileobj(content, file)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError) as error:
        problem = str(error).partition("\n")[0].rstrip(":")
        raise InputError(f"{path} cannot be unpacked ({problem}). Copy it again, or unpack it yourself.") from error


def _files(path: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    """The name, size and content of each."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                if not entry.is_dir():
                    with archive.open(entry) as content:
                        yield entry.filename, entry.file_size, content
        return
    with tarfile.open(path) as tar:
        for member in tar:
            if member.issym() or member.islnk():
                raise InputError(
                    f"{path} has the link {member.name!r}. Unpack it yourself, or pack the files themselves."
                )
            if member.isfile() and (file := tar.extractfile(member)):
                yield member.name, member.size, file
