"""The text of a file, perhaps gzipped, within limits of size."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from cocycle.errors import InputError, TooLarge

MAX_BYTES = 4 * 2**30
MAX_UNPACKED = 2**28
PIECE = 2**16


def read_text(path: Path, encoding: str | None = None) -> str:
    return "".join(text_pieces(path, encoding, MAX_UNPACKED))


def text_pieces(path: Path, encoding: str | None, most_unpacked: int) -> Iterator[str]:
    """Small ones, which stay in the processor's cache while they are searched."""
    require_file(path)
    packed = path.suffix.lower() == ".gz"
    try:
        with (gzip.open if packed else open)(path, "rt", encoding=encoding or "utf-8") as file:
            for number, piece in enumerate(iter(lambda: file.read(PIECE), "")):
                if packed and number * PIECE + len(piece) > most_unpacked:
                    raise TooLarge(
                        f"{path} unpacks to more than the limit of {most_unpacked:,} characters. Unpack it first."
                    )
                if "\0" in piece:
                    raise InputError(f"{path} holds zero bytes, so it is not plain text. Pass `encoding=`.")
                yield piece if number else piece.removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text ({error}). Save it in UTF-8, or name its "
            'encoding, as in `encoding="cp1252"` or `encoding="utf-16"`.'
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Copy or compress it again.") from error


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise TooLarge(
            f"{path} has {size:,} bytes, and the limit is {MAX_BYTES:,}. Build the graph from arrays instead."
        )
