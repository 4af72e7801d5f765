"""The text of a file, perhaps gzipped, within limits of size."""

import gzip
import zlib
from pathlib import Path

from cocycle.errors import InputError, TooLarge

MAX_BYTES = 4 * 2**30
MAX_UNPACKED = 2**28


def read_text(path: Path, encoding: str | None = None, most_unpacked: int | None = None) -> str:
    require_file(path)
    packed, most = path.suffix.lower() == ".gz", most_unpacked or MAX_UNPACKED
    try:
        with (gzip.open if packed else open)(path, "rt", encoding=encoding or "utf-8") as file:
            text = file.read(most + 1 if packed else -1)
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text ({error}). Save it as CSV in UTF-8, or name its "
            'encoding, as in `encoding="cp1252"` or `encoding="utf-16"`.'
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Copy or compress it again.") from error
    if packed and len(text) > most:
        raise TooLarge(f"{path} unpacks to more than the limit of {most:,} characters. Unpack it first.")
    if "\0" in text:
        raise InputError(f"{path} holds zero bytes, so it is not plain text. Save it as CSV, or pass `encoding=`.")
    return text.removeprefix("\ufeff")


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise TooLarge(
            f"{path} has {size:,} bytes, and the limit is {MAX_BYTES:,}. Build the graph from arrays instead."
        )
