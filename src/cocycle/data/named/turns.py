"""Processes that share a cache take turns to fill it. Reading needs no turn, so a full cache may be read-only."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cocycle.errors import InputError


@contextmanager
def turn_to_make(folder: Path, name: str) -> Iterator[None]:
    """Wait for any other process that is making the same. The system ends the turn of one that dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder.parent / ".locks" / f"{folder.name}-{name}.lock")
    try:
        turn = lock.acquire(timeout=0)
    except Timeout:
        logging.getLogger("cocycle").warning("Waiting for another process, which is putting %s in %s.", name, folder)
        turn = lock.acquire()
    except OSError as error:
        raise InputError(f"Cannot write {name} in {folder} ({error.strerror}). Choose another `root=`.") from error
    with turn:
        yield
