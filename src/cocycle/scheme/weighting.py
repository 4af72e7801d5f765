"""Matrices made from others: degrees, normalisations, patterns and signs."""

import numpy as np
import torch
from torch import Tensor

from cocycle.scheme.context import Context, Place, Rank
from cocycle.scheme.expressions import Expression
from cocycle.scheme.matrices import Diagonal, Entrywise, Matrix, Named, Product


def diag(entry: Expression, rank: Rank) -> Diagonal:
    """The diagonal matrix of an expression of x with one column, which must not be negative."""
    return Diagonal(
        rank,
        entry,
        lambda p: f"diag({entry.show(p)})",
        lambda context: entry.on_cells(context, Place(rank)),
        fixed=False,
    )


def degree(matrix: Matrix, name: str | None = None) -> Diagonal:
    """The row sums of ``|matrix|``."""
    unsigned = abs(matrix)

    def entries(context: Context) -> Tensor:
        senders = matrix.columns
        count = (
            context.K.count(senders)
            if isinstance(senders, int)
            else unsigned.chain(context.regime)[-1].operator(context).shape[1]
        )
        return unsigned.apply(
            context, torch.ones(count, 1, dtype=torch.float64) if matrix.fixed else context.like.new_ones(count, 1)
        )

    return Diagonal(matrix.rows, "degree", lambda p: name or f"deg({matrix.show(p)})", entries, matrix)


def row_normalized(matrix: Matrix) -> tuple[Diagonal, Matrix]:
    """The inverse degrees, and their product with the matrix. The matrix keeps them for the next pass."""
    if matrix.normalized is None:
        scale = degree(matrix) ** -1
        matrix.normalized = scale, scale @ matrix
    return matrix.normalized


def rn(matrix: Matrix) -> Matrix:
    """Each row divided by the sum of its magnitudes. An empty row stays empty."""
    return Named(lambda p: f"rn({matrix.show(p)})", degree(matrix) ** -1 @ matrix)


def sn(matrix: Matrix) -> Matrix:
    """``D^-½ M D'^-½``, with the row and column sums of the magnitudes."""
    return Named(lambda p: f"sn({matrix.show(p)})", Product(degree(matrix) ** -0.5, matrix, degree(matrix.T) ** -0.5))


def pat(matrix: Matrix) -> Matrix:
    """1 wherever the matrix is not 0."""
    return Entrywise("pat({})", lambda entries: (entries != 0).astype(np.float64), matrix, nonnegative=True)


def sign(matrix: Matrix) -> Matrix:
    """The sign of each entry."""
    return Entrywise("sign({})", lambda entries: entries.sign(), matrix)
