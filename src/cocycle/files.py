"""Writing files so that each is whole or absent, and nothing is overwritten unasked."""

import os
from collections.abc import Mapping
from pathlib import Path
from uuid import uuid4

from cocycle.errors import InputError


def require_writable(path: Path, overwrite: bool) -> None:
    """Refuse a destination now, before any work is spent on what will go there."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, but a file is to be written there. Choose another name.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists. Choose another place, or pass --overwrite.")
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"Cannot write {path}: {parent} is not a writable folder. Choose another place.")


def write(contents: Mapping[Path, bytes], overwrite: bool = False) -> None:
    """Write some files. None takes its name until all are on the disk."""
    drafts = {path: path.with_name(f".{uuid4().hex}.part") for path in contents}
    for path in contents:
        require_writable(path, overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        for path, draft in drafts.items():
            with draft.open("xb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
