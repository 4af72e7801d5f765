"""Matrix Market files, which count rows and columns from 1."""

import io
from pathlib import Path

import scipy.sparse

from cocycle.data.dataset import Dataset
from cocycle.data.formats.lines import INTEGER, read_lines
from cocycle.data.formats.matrices import read_matrix, require_shape
from cocycle.data.request import Request
from cocycle.data.table.columns import NUMBER
from cocycle.errors import InputError

_BANNER = r"(?i)%+\s*MatrixMarket\s+matrix\s+(coordinate|array)\s+(real|double|integer|pattern)\s+[a-z-]+"


def read_matrix_market(path: Path, request: Request) -> Dataset:
    """The lines are checked first, as SciPy reads 0,5 as 0, and takes the memory that the header calls for."""
    from scipy.io import mmread

    lines = read_lines(path, request.encoding)
    banner, lines = lines[:1], lines[~lines.matches("%.*")]
    banner.require(
        banner.matches(_BANNER), "a banner like %%MatrixMarket matrix coordinate real general, without complex numbers"
    )
    layout, field, symmetry = banner.strings()[0].lower().split()[-3:]
    if not len(lines):
        raise InputError(f"{path} ends before the line of its sizes. Check that it was saved whole.")
    header, body, listed = lines[:1], lines[1:], layout == "coordinate"
    header.require(header.split()[1] == 2 + listed, "the numbers of rows and columns, and of entries if it is sparse")
    rows, columns, *count = header.split()[0].integers("a size").tolist()
    require_shape((rows, columns), header.where(0))
    if symmetry != "general" and rows != columns:
        raise InputError(f"{header.where(0)} must give a square size, as the matrix is {symmetry}. Correct it.")
    stored = {"symmetric": rows * (rows + 1) // 2, "skew-symmetric": rows * (rows - 1) // 2}
    if len(body) != (expected := count[0] if listed else stored.get(symmetry, rows * columns)):
        raise InputError(
            f"{header.where(0)} calls for {expected:,} entries, but {len(body):,} lines follow. Check that the file "
            "was saved whole, or correct the count."
        )
    fields = {"a row": INTEGER, "a column": INTEGER} if listed else {}
    fields |= {} if field == "pattern" else {"a value like 1234.5": NUMBER}
    body.require(body.matches(r"\s+".join(fields.values())), " and ".join(fields))
    kind = f"%%MatrixMarket matrix {layout} {'pattern' if field == 'pattern' else 'real'} {symmetry}"
    text = "\n".join([kind, *["%"] * (header.lines[0] - 2), *lines.without(r"\+").strings(), ""])
    try:
        matrix = scipy.sparse.coo_array(mmread(io.BytesIO(text.encode()), spmatrix=False))
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path} is not a {rows:,} by {columns:,} matrix, numbered from 1: {error}") from error
    return read_matrix(matrix, path.name, request, first=1)
