"""Files as people save them, and as accidents leave them."""

import random
from pathlib import Path

import cocycle

SAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "comments": lambda text: "# made by hand\n" + text + "# the end\n",
    "spaces": lambda text: "".join(f"  {line.replace(' ', '  ')} \t\n" for line in text.splitlines()),
    "no last newline": str.rstrip,
}
_DEBRIS = [*(bytes([byte]) for byte in b'0123456789 \t\n,;-./"{}[]#~e\0\xff'), b"9" * 30, b"nan", b"1e999", b""]


def save(name, text):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


def contents(data):
    """All that was read, as plain values."""
    K = data.complex
    columns = {r: (some.numbers.to_dict("list"), some.text.to_dict("list")) for r, some in data.attributes.items()}
    labels = data.target and data.target.labels.astype(object).where(data.target.known, None).tolist()
    return [K.cells(rank) for rank in range(K.rank + 1)], K.structure.counts.tolist(), columns, labels


def assert_survives_mangling(path, load, trials=120):
    """Each damaged copy is refused with an InputError, or gives a complex whose cells lie on its nodes."""
    whole, rng, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(trials):
        start = rng.randrange(len(whole))
        stop = rng.choice([start, start + 1, start + 1, start + 8, len(whole)])
        path.write_bytes(whole[:start] + rng.choice(_DEBRIS) + whole[stop:])
        try:
            data = load()
        except cocycle.InputError:
            refused += 1
            continue
        K = data.complex
        assert cocycle.inspect(data)["cells"] == list(K.counts)
        for cells in K.structure.cells:
            assert ((cells.columns >= 0) & (cells.columns < K.count(0))).all()
        if K.rank >= 2:
            assert not (K.boundary(1) @ (K.boundary(2) @ K.boundary(2).values.new_ones(K.count(2), 1))).any()
    assert refused
