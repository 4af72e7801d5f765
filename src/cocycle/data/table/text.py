"""The text of a file, perhaps gzipped, within limits of size."""

import codecs
import gzip
import io
import mmap
import zlib
from collections import deque
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cocycle.errors import InputError, TooLarge

MAX_BYTES = 4 * 2**30
MAX_UNPACKED = 2**28
MAPPED_BYTES = 2**24
PIECE = 2**16
MARKS = (b"\0", b"\r", b'"', b"#", b"%")

type Bytes = bytes | mmap.mmap


def read_text(path: Path, encoding: str | None = None) -> str:
    return str(read_utf8(path, encoding, MAX_UNPACKED).data, "utf-8")


class Text(NamedTuple):
    """Valid UTF-8 with no byte-order mark, in which each line ends with a line feed alone.

    ``marks`` are those of `MARKS` that occur in it, so that what is absent need not be searched for.
    """

    data: Bytes
    lines: int
    marks: set[bytes]
    is_ascii: bool

    @classmethod
    def of(cls, data: Bytes) -> "Text":
        """One pass, in pieces that stay in the processor's cache."""
        lines, marks, is_ascii = int(data[-1:] != b"\n"), set[bytes](), True
        for start in range(0, len(data), PIECE):
            piece = data[start : start + PIECE]
            lines += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n")))
            marks.update(mark for mark in MARKS if mark in piece)
            is_ascii = is_ascii and piece.isascii()
        return cls(data, lines, marks, is_ascii)


def read_utf8(path: Path, encoding: str | None, most_unpacked: int) -> Text:
    """A large file that needs no change is only mapped, and so takes no memory of its own."""
    require_file(path)
    text = Text.of(_unpack(path, most_unpacked) if path.suffix.lower() == ".gz" else mapped(path))
    if text.data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):  # Excel's "Unicode text"
        encoding = encoding or "utf-16"
    try:
        if encoding or text.data[:3] == codecs.BOM_UTF8:
            text = Text.of(str(text.data, encoding or "utf-8").removeprefix("\ufeff").encode())
        elif not text.is_ascii:
            pieces = (text.data[start : start + PIECE] for start in range(0, len(text.data), PIECE))
            deque(codecs.iterdecode(pieces, "utf-8"), maxlen=0)
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text ({error}). Save it as CSV in UTF-8, or name its "
            'encoding, as in `encoding="cp1252"` or `encoding="utf-16"`.'
        ) from error
    if b"\0" in text.marks:
        raise InputError(
            f"{path} holds zero bytes, so it is not plain text. Save it as CSV in UTF-8, or pass `encoding=`."
        )
    return Text.of(text.data[:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")) if b"\r" in text.marks else text


def mapped(path: Path) -> Bytes:
    with path.open("rb") as file:
        if path.stat().st_size < MAPPED_BYTES:
            return file.read()
        try:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except OSError:  # not every file system can
            return file.read()


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise TooLarge(
            f"{path} has {size:,} bytes, and the limit is {MAX_BYTES:,}. Build the graph from arrays instead."
        )


def _unpack(path: Path, most: int) -> bytes:
    text = io.BytesIO()
    try:
        with gzip.open(path) as file:
            while text.tell() <= most and (piece := file.read(2**22)):
                text.write(piece)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Copy or compress it again.") from error
    if text.tell() > most:
        raise TooLarge(f"{path} unpacks to more than the limit of {most:,} bytes. Unpack it first.")
    return text.getvalue()
