"""The text of a file, perhaps gzipped, within limits of size."""

import codecs
import gzip
import zlib
from pathlib import Path

from cocycle.errors import InputError, TooLarge

MAX_BYTES = 4 * 2**30
MAX_UNPACKED = 2**28


def read_text(path: Path, encoding: str | None = None) -> str:
    return read_utf8(path, encoding, MAX_UNPACKED).decode()


def read_utf8(path: Path, encoding: str | None, most_unpacked: int) -> bytes:
    """Valid UTF-8 with no byte-order mark, in which every line ends with a line feed alone."""
    require_file(path)
    try:
        text = _unpack(path, most_unpacked) if path.suffix.lower() == ".gz" else path.read_bytes()
        if encoding or not text.isascii():
            wide = text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # Excel's "Unicode text"
            text = text.decode(encoding or ("utf-16" if wide else "utf-8")).removeprefix("\ufeff").encode()
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text ({error}). Save it as CSV in UTF-8, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from error
    if b"\0" in text:
        raise InputError(
            f"{path} holds zero bytes, so it is not plain text. Save it as CSV in UTF-8, or pass --encoding."
        )
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise TooLarge(
            f"{path} has {size:,} bytes, and the limit is {MAX_BYTES:,}. Build the graph from arrays instead."
        )


def _unpack(path: Path, most: int) -> bytes:
    pieces, size = [], 0
    try:
        with gzip.open(path) as file:
            while size <= most and (piece := file.read(2**24)):
                pieces.append(piece)
                size += len(piece)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Copy or compress it again.") from error
    if size > most:
        raise TooLarge(f"{path} unpacks to more than the limit of {most:,} bytes. Unpack it first.")
    return b"".join(pieces)
