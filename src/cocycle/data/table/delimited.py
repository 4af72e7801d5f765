"""Delimited text, as people save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cocycle.data.attributes import key
from cocycle.data.table.grid import Table, require_size, title_note
from cocycle.data.table.strings import TEXT
from cocycle.data.table.text import text_pieces
from cocycle.errors import InputError

MAX_UNPACKED = 2**30
SAMPLE_ROWS = 200
SAMPLE_BYTES = 2**22
SEPARATORS = "\t;|, "  # on a tie the first wins: commas also occur in numbers, and spaces in anything
_COMMENT = re.compile(rb"^[#%] .*", re.MULTILINE)
_COMMENT_OR_QUOTED = re.compile(rb'^([#%] .*)|(?<![^\n\t;|, ])"[^"]*(?:""[^"]*)*"', re.MULTILINE)

Rows = list[tuple[int, list[str]]]
"""The cells of each row, after the line on which it ends."""


def read_delimited(
    path: Path, encoding: str | None, role: str, multilabel: str | None = None, targets: Sequence[str] = ()
) -> Table:
    whole, lines = io.BytesIO(), 0
    for piece in map(str.encode, text_pieces(path, encoding, MAX_UNPACKED)):
        whole.write(piece)
        lines += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n")))
    text = whole.getvalue()
    separators, top = SEPARATORS, _sample(text)
    if multilabel and _only_within_cells(multilabel, targets, top):
        separators = "".join(mark for mark in SEPARATORS if mark not in multilabel)
    if role == "nodes" and top and re.fullmatch(r"\w+\n", top[0]) and not re.search(r"(?i)\bid\b", "".join(top[1:3])):
        separators = separators.replace("|", "")  # one column, with ids like sp|P04637
    if top and all(re.fullmatch(r"[^:]+(::[^:]+)+", line) for line in top):  # as MovieLens has it
        text = text.replace(b"::", b"\t")
    return _parse_table(path, text, lines + (text[-1:] != b"\n"), separators)


def _only_within_cells(multilabel: str, targets: Sequence[str], lines: list[str]) -> bool:
    """Whether the separator of labels is not that of the columns too, as a header that names a target would show."""
    if not targets:
        return True
    wanted = set(map(key, targets))
    headers = [
        line for line in lines for mark in SEPARATORS if wanted & {key(n.strip('"\n')) for n in line.split(mark)}
    ]
    return bool(headers) and not any(set(multilabel) & set(header.strip()) for header in headers)


def _parse_table(path: Path, text: bytes, lines: int, separators: str) -> Table:
    require_size(path, lines, 1)
    top = _sample(text)
    comments = _leading_comments(top)
    text, later = _without_comments(text, _size(comments))
    text = _without_alignment(text, _size(comments))
    top = _sample(text)[len(comments) :]
    try:
        separator, width, rows = _layout("".join(top), separators)
    except csv.Error as error:
        raise InputError(f"{path} is not a table of text: {error}. Check its quotation marks.") from error
    require_size(path, lines, width)
    skipped = comments + top[: _title_lines(rows, width)]
    body = pa.py_buffer(text)[_size(skipped) :]
    if _lacks_corner(rows, width):
        skipped, body = comments, pa.py_buffer(separator.encode() + text[_size(comments) :].lstrip(b"\n"))
    columns = _parse(path, body, separator, width, len(skipped), quoted=b'"' in text)
    numbers = _line_numbers(columns, len(skipped) + 1, lines)
    if not text.isascii() or any(space.encode() in text for space in {" ", "\t", '"'} - {separator}):
        columns = list(map(pc.utf8_trim_whitespace, columns))
    titles = [line.strip() for line in skipped if line.strip(SEPARATORS + "\n")]
    notes = [title_note(path, title) for title in titles[:1]]
    notes += [f"Skipped {len(later):,} comment lines in {path.name}, like {line[:60]!r}." for line in later[:1]]
    words = [word.strip() for word in titles[-1].lstrip("#% ").split(separator)] if comments and titles else []
    table = Table.of(path, columns, numbers, separator=separator, notes=tuple(notes), titles=tuple(titles))
    fits = len(words) == len(set(map(key, words))) == table.cells.shape[1]
    return replace(table, comment=tuple(words)) if fits else table


def _sample(text: bytes, start: int = 0) -> list[str]:
    lines = islice(io.BytesIO(text[start : start + SAMPLE_BYTES]), SAMPLE_ROWS)
    return [line.decode(errors="ignore") for line in lines]


def _size(lines: list[str]) -> int:
    return len("".join(lines).encode())


def _leading_comments(lines: list[str]) -> list[str]:
    """A comment starts with # or % and a space. Several that stand above numbers alone need no space."""
    spaced = list(takewhile(re.compile(r"\s*$|[#%][ \n]|%%").match, lines))
    marked = list(takewhile(re.compile(r"\s*$|[#%][^\t;|,]").match, lines))
    below = "".join(lines[len(marked) :])
    several = sum(bool(line.strip()) for line in marked) > 1
    return marked if several and re.fullmatch(rf"[-+.\d\n{SEPARATORS}]+", below) else spaced


def _without_comments(text: bytes, start: int) -> tuple[bytes, list[str]]:
    """The text with its later comment lines emptied, so that the others keep their numbers, and those comments."""
    firsts = {mark: text.find(mark, start) for mark in (b"#", b"%")}
    if not any(first > 0 and text.find(b"\n%b " % mark, first - 1) >= 0 for mark, first in firsts.items()):
        return text, []
    head, body = text[:start], text[start:]
    if b'"' not in text:
        return head + _COMMENT.sub(b"", body), [line.decode() for line in _COMMENT.findall(body)]
    comments = [line.decode() for line in _COMMENT_OR_QUOTED.findall(body) if line]
    return head + _COMMENT_OR_QUOTED.sub(lambda match: b"" if match[1] else match[0], body), comments


def _without_alignment(text: bytes, start: int) -> bytes:
    """Single spaces for runs of them, where spaces alone separate the same number of cells in every row."""
    lines = [line for line in _sample(text, start) if line.strip()]
    widths = {len(line.split()) for line in lines}
    if len(widths) != 1 or widths == {1} or any(mark in line for line in lines for mark in '\t;|,"'):
        return text
    if all(line == " ".join(line.split()) + "\n" for line in lines) and len(text) >= SAMPLE_BYTES:
        return text  # not worth three searches of so large a file
    body = text[start:]
    while b"  " in body:
        body = body.replace(b"  ", b" ")
    return text[:start] + body.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")


def _rows(text: io.TextIOBase, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(text, delimiter=separator)
    return ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)


def _layout(sample: str, separators: str) -> tuple[str, int, Rows]:
    """The separator on which most rows agree, their width, and the rows that it gives."""
    best: tuple[str, int, Rows] = "," if "," in separators else "\t", 1, []
    agreement = 0
    for separator in separators:
        if separator not in sample:
            continue
        try:
            rows = [(line, cells) for line, cells in _rows(io.StringIO(sample), separator) if any(cells)]
        except csv.Error:
            if separator == "," and not agreement:
                raise
            continue
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        if not widths or (separator == " " and (agreement or not _are_spaced(rows))):
            continue
        width, count = max(widths.items(), key=lambda item: (item[1], item[0]))
        if count > agreement and 2 * widths.total() >= min(len(rows), 2 * count + 1) - 1:
            best, agreement = (separator, width, rows), count
    return best


def _are_spaced(rows: Rows) -> bool:
    """Whether all rows have several cells, or all but a title above numbers."""
    first, *rest = (cells for _, cells in rows)
    numbers = all(re.fullmatch(r"[-+.\d]*", cell) for cells in rest for cell in cells)
    return all(len(cells) > 1 for cells in rest) and (len(first) > 1 or numbers)


def _title_lines(rows: Rows, width: int) -> int:
    """Titles are not as wide as the table or, from a spreadsheet, fill only their first cell.

    A row of the wrong width that starts with the id of a later row is no title, and nor are several numbers.
    """
    lines = 0
    for row, (line, cells) in enumerate(rows):
        if len(cells) == width and any(cells[1:]):
            return lines
        words = [cell for cell in cells if not re.fullmatch(r"[-+.\d]+", cell)]
        ids = {cells[0], *(cell for cell in cells[1:2] if cell in words)} - {""}
        if (len(cells) > 1 and not words) or any(ids.intersection(later[:2]) for _, later in rows[row + 1 :]):
            return lines
        lines = line
    return 0


def _lacks_corner(rows: Rows, width: int) -> bool:
    """Whether the header has no name for a first column of row names, as R's ``write.table`` leaves it."""
    if width < 3 or len(rows) < 2 or len(rows[0][1]) != width - 1 or any(name.isdigit() for name in rows[0][1]):
        return False
    header, firsts = rows[0][1], [cells[0] for _, cells in rows[1:]]
    counts = firsts == [str(row) for row in range(1, len(rows))]
    return all(header) and (counts or (len(firsts) > 2 and firsts == header[: len(firsts)]))


def _parse(path: Path, body: pa.Buffer, separator: str, width: int, above: int, quoted: bool) -> list[pa.ChunkedArray]:
    """Columns with a cell for every row, even an empty one. ``above`` counts the lines before the body."""
    names = [str(column) for column in range(width)]

    def parse(text: pa.Buffer) -> list[pa.ChunkedArray]:
        return pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**21),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        ).columns

    try:
        columns = parse(body if body.size and body[body.size - 1] == ord("\n") else body.to_pybytes() + b"\n")
    except pa.ArrowInvalid:
        text = re.sub(rb"(?m)^[ \t%b]+$" % separator.encode(), b"", body.to_pybytes().removesuffix(b"\n")) + b"\n"
        try:
            columns = parse(text)
        except pa.ArrowInvalid as error:
            raise InputError(_explain(path, text, separator, width, above) or f"{path} is no table: {error}") from error
    if columns[-1][-1].as_py().endswith("\n"):
        line = above + len(columns[-1])
        raise InputError(f"{path} has a quotation mark that is never closed, in its row {line}. Remove it.")
    return columns


def _line_numbers(columns: list[pa.ChunkedArray], first: int, last: int) -> pd.Index:
    """The line on which each row starts. A quoted cell may take several."""
    numbers = pd.RangeIndex(first, first + len(columns[0]))
    if numbers[-1] == last:
        return numbers
    breaks = sum(np.asarray(pc.count_substring(column, "\n")) for column in columns)
    return numbers + np.cumsum(breaks) - breaks


def _explain(path: Path, text: bytes, separator: str, width: int, above: int) -> str | None:
    try:
        for line, cells in _rows(io.TextIOWrapper(io.BytesIO(text), "utf-8"), separator):
            if cells and len(cells) != width:
                return (
                    f"{path}, line {above + line} has {len(cells)} cells, but most rows have {width}, separated by "
                    f"{separator!r}. Complete or remove it, and put quotation marks round any cell that holds the "
                    "separator."
                )
    except csv.Error:
        return f"{path} has a quotation mark that is never closed. Remove it."
    return None
