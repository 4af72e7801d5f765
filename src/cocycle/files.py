"""Writing files so that each is whole or absent, and nothing is overwritten unasked."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from cocycle.errors import InputError

ABANDONED_AFTER = 3600  # seconds without a write, after which a draft's author is taken for dead

_LOCK = ".cocycle.lock"
_DRAFTS = f".{'[0-9a-f]' * 32}.part"


def require_writable(path: Path, overwrite: bool) -> None:
    """Refuse a destination now, before any work is spent on what will go there."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, but a file is to be written there. Choose another name.")
    if path.exists() and not overwrite and not _pending(path):
        raise InputError(f"{path} already exists. Choose another place, or pass `overwrite=True`.")
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"Cannot write {path}: {parent} is not a writable folder. Choose another place.")


def write(contents: Mapping[Path, bytes], overwrite: bool = False, outdated: Iterable[Path] = ()) -> None:
    """Write some files that belong together. None takes its name until all are on the disk.

    Wherever this is stopped, no new file stands beside an old one of the set, and the files of an incomplete set
    may be written again without ``overwrite``. The ``outdated`` files are deleted with the old set.
    """
    drafts = {path: path.with_name(f".{uuid4().hex}.part") for path in contents}
    together = list(contents) if len(contents) > 1 else []
    for path in contents:
        require_writable(path, overwrite)
    try:
        for path, draft in drafts.items():
            with _writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                sweep(path.parent, ABANDONED_AFTER)
                _store(draft, contents[path])
        for path in together:
            if _pending(path):  # it is about to lose the mark that says so
                path.unlink(missing_ok=True)
            with _writing(path):
                _store(_mark(path), sha256(contents[path]).digest())
        for path in (*outdated, *reversed(together)):
            path.unlink(missing_ok=True)
        for path, draft in drafts.items():
            with _writing(path):
                draft.replace(path)
        for path in contents:
            _mark(path).unlink(missing_ok=True)
    finally:
        for path, draft in drafts.items():
            with suppress(OSError):
                draft.unlink(missing_ok=True)
                if not _pending(path):
                    _mark(path).unlink(missing_ok=True)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other commands out of a folder of results. The system ends the claim if its holder dies."""
    from filelock import FileLock

    lock, new = FileLock(folder / _LOCK, timeout=0), not folder.exists()
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with suppress(TimeoutError):
            lock.acquire()
    if not lock.is_locked:
        raise InputError(f"Another command is writing to {folder}. Wait for it to end, or choose another `out=`.")
    try:
        sweep(folder)
        yield
    finally:
        with suppress(OSError):
            (folder / _LOCK).unlink()
        lock.release()
        if new:
            with suppress(OSError):
                folder.rmdir()


def sweep(folder: Path, idle_seconds: float = 0) -> None:
    """Delete the drafts that killed writers left."""
    for draft in folder.glob(_DRAFTS):
        with suppress(OSError):
            if not idle_seconds or time.time() - draft.stat().st_mtime > idle_seconds:
                draft.unlink()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """The system's own error names a draft, or no file at all."""
    try:
        yield
    except OSError as error:
        named = OSError(f"Cannot write {path}: {error.strerror or error}. Put that right, and repeat the command.")
        named.errno = error.errno
        raise named from error


def _store(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _mark(path: Path) -> Path:
    """Holds the file's checksum for as long as its set is incomplete."""
    return path.with_name(f".{sha256(os.fsencode(path.name)).hexdigest()[:16]}.pending")


def _pending(path: Path) -> bool:
    """Whether this very file was left by a `write` that did not end."""
    try:
        return _mark(path).read_bytes() == sha256(path.read_bytes()).digest()
    except FileNotFoundError:
        return False
