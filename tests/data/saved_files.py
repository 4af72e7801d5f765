"""Files as people save them, and as accidents leave them."""

import io
import json
import random
import re
from pathlib import Path

import numpy as np

import cocycle

SAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "comments": lambda text: "# made by hand\n" + text + "# the end\n",
    "spaces": lambda text: "".join(f"  {line.replace(' ', '  ')} \t\n" for line in text.splitlines()),
    "no last newline": str.rstrip,
}
_DEBRIS = [
    *(bytes([byte]) for byte in b'0123456789 \t\n,;-./"{}[]#~<>&%e\0\xff'),
    b"9" * 30,
    b"9" * 12,
    b"nan",
    b"1e999",
    b"",
]


def save(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def contents(data):
    """All that was read, as plain values."""
    K = data.complex
    columns = {r: (some.numbers.to_dict("list"), some.text.to_dict("list")) for r, some in data.attributes.items()}
    labels = data.target and data.target.labels.astype(object).where(data.target.known, None).tolist()
    return [K.cells(rank) for rank in range(K.rank + 1)], K.structure.counts.tolist(), columns, labels


def assert_survives_mangling(path, load, trials=120, mangle=None):
    """Each damaged copy is refused with an InputError, or gives a complex whose cells lie on its nodes."""
    whole, rng, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(trials):
        path.write_bytes((mangle or _mangled)(whole, rng))
        try:
            data = load()
        except cocycle.InputError:
            refused += 1
            continue
        K = data.complex
        assert json.loads(json.dumps(cocycle.inspect(data), allow_nan=False))["cells"] == list(K.counts)
        for cells in K.structure.cells:
            assert ((cells.columns >= 0) & (cells.columns < K.count(0))).all()
        for rank, some in data.attributes.items():
            assert all(len(frame) == K.count(rank) for frame in (some.numbers, some.text) if len(frame.columns))
        if K.rank >= 2:
            assert not (K.boundary(1) @ (K.boundary(2) @ K.boundary(2).values.new_ones(K.count(2), 1))).any()
    assert refused


def _mangled(whole, rng):
    """Debris in place of some bytes or of a word, or a word or line that is lost, repeated or copied over another."""
    if rng.random() < 0.5:
        start = rng.randrange(len(whole))
        stop = rng.choice([start, start + 1, start + 1, start + 8, len(whole)])
        return whole[:start] + rng.choice(_DEBRIS) + whole[stop:]
    pieces = rng.choice([whole.splitlines(keepends=True), re.findall(rb"\w+|\W", whole)])
    place = rng.randrange(len(pieces))
    pieces[place] = rng.choice([b"", pieces[place] * 2, rng.choice(pieces), rng.choice(_DEBRIS)])
    return b"".join(pieces)


def mangled_arrays(whole, rng):
    """A sound archive, since checksums catch any other, with one array lost, or of another shape, type or value."""
    arrays = dict(np.load(io.BytesIO(whole)))
    name = rng.choice(sorted(arrays))
    given = np.atleast_1d(arrays.pop(name))
    spoilt = given.copy()
    if given.dtype.kind in "if":
        spoilt.flat[rng.randrange(given.size)] = rng.choice(
            [-1, 0, 7, 2**31 - 1, *[np.nan] * (given.dtype.kind == "f")]
        )
    kind = rng.choice([bool, np.uint8, np.uint64, np.float16, complex, str, bytes, ">i4", "datetime64[s]"])
    with np.errstate(all="ignore"):
        retyped = given.astype(kind) if given.dtype.kind in "bif" else np.zeros(given.shape, kind)
    shaped = [given.T, given[:0], given[1:], given[::-1], given[None], given[..., :0], given.flat[0]]
    changed = rng.choice([None, spoilt, spoilt, retyped, retyped, *shaped, *arrays.values()])
    np.savez(file := io.BytesIO(), **arrays, **({} if changed is None else {name: changed}))
    return file.getvalue()
