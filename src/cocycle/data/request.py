"""What the user says about how to read their data."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Request:
    """The arguments of `load`, as every reader gets them."""

    nodes: Path | None = None
    target: str | None = None
    categorical: Sequence[str] = ()
    ignore: Sequence[str] = ()
    merge: str | None = None
    header: bool | None = None
    encoding: str | None = None
    flows: Sequence[str] = ()
    joined: Sequence[str] = ()  # columns of the tables joined later, which `categorical` and `ignore` may name too
