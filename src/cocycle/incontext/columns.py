"""Any features as a bounded number of well-scaled columns."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch.nn.functional import normalize

from cocycle.incontext.neighbours import Rows
from cocycle.ops import Operator

COMPONENTS = 256
FEW_COLUMNS = 80  # up to this many are read one by one, and not as words or by their principal components
FLAG = 0.4  # the least deviation that a column of two values counts as having, as a share of its range
NUMBER = 2.0  # the variance of a number beside words, over that of the strongest word
DENSE = 0.05  # with this share of entries, dense products are the faster


class Columns(NamedTuple):
    """The principal components, partly whitened; and a few columns for nonlinear functions to read."""

    components: Rows
    single: Rows

    @classmethod
    def of(cls, x: Rows, sparse: Operator | None = None) -> "Columns":
        """Among many columns, flags and those that are mostly at their minimum are taken for counts of words."""
        x = x[:, x.amax(0) > x.amin(0)]
        if sparse is None and x.shape[1] <= FEW_COLUMNS:
            x = standardised(x)
            return cls(_components([x]) if x.shape[1] else x, x)
        above = x - x.amin(0)
        counts = (above > 0).sum(0)
        worded = (counts <= len(x) / 2) | ((x == x.amax(0)).sum(0) == counts)
        words, strongest = _tf_idf(above[:, worded] / above.amax(0)[worded], sparse)
        numbers = standardised(x[:, ~worded])
        # A number or two beside thousands of words would otherwise be all that the leading components show.
        numbers = numbers * min(1 / max(numbers.shape[1], 1), NUMBER * strongest or 1) ** 0.5
        components = _components([block for block in (numbers, words) if block.shape[1]])
        single = numbers if numbers.shape[1] <= FEW_COLUMNS else numbers[:, :0]
        return cls(components, standardised(torch.cat([single, components[:, :16]], dim=1)))


def _tf_idf(dense: Rows, sparse: Operator | None) -> tuple[Rows | Operator, float]:
    """With rows of length 1; and the largest mean square of a column."""
    parts = [scipy.sparse.csr_array(dense.numpy()), *([sparse.to_scipy()] if sparse else [])]
    counts = scipy.sparse.hstack(parts, "csr", np.float32)
    nodes, width = counts.shape
    counts.data *= np.log((nodes + 1) / np.bincount(counts.indices, minlength=width).clip(1))[counts.indices]
    lengths = np.sqrt(counts.power(2).sum(1))
    counts.data /= lengths.clip(1e-12).repeat(np.diff(counts.indptr))
    words = torch.from_numpy(counts.toarray()) if counts.nnz >= DENSE * nodes * width else Operator.of(counts)
    return words, float(counts.power(2).sum(0).max(initial=0)) / nodes


def _components(blocks: list[Rows | Operator]) -> Rows:
    """By subspace iteration on the side of the columns, so that the order of the nodes plays no part."""
    widths = [block.shape[1] for block in blocks]

    def projected(basis: Tensor) -> Rows:
        rows = torch.stack([block @ part for block, part in zip(blocks, basis.split(widths), strict=True)]).sum(0)
        return rows - rows.mean(0)

    columns = sum(widths)
    basis = torch.eye(columns) if columns <= COMPONENTS else gaussian(columns, COMPONENTS)
    rows = projected(basis)
    for _ in range(0 if columns <= COMPONENTS else 3):
        basis = whitened(torch.cat([block.T @ rows for block in blocks]), 1e-9)
        rows = projected(basis)
    variances, axes = torch.linalg.eigh((rows.T @ rows).double())
    kept = torch.nonzero(variances > 1e-5 * variances[-1])[:, 0].flip(0)
    signs = (gaussian(1, columns) @ basis @ axes[:, kept].float()).sign()
    return rows @ (axes[:, kept] * variances[kept] ** -0.25).float() * signs


def whitened(x: Rows, ridge: float) -> Rows:
    """With uncorrelated columns, but for directions that have less than ``ridge`` of the mean variance."""
    gram = x.double().T @ x.double()
    gram += torch.eye(len(gram)) * (ridge * gram.diagonal().mean() + 1e-30)
    return torch.linalg.solve_triangular(torch.linalg.cholesky(gram).T, x.double(), upper=True, left=False).float()


def gaussian(rows: int, columns: int) -> Tensor:
    """From NumPy's legacy generator, whose stream never changes, so that saved models predict the same."""
    return torch.from_numpy(np.random.RandomState(rows).standard_normal((rows, columns))).float()


def standardised(x: Rows) -> Rows:
    """But a rare flag, such as one of many categories, is not blown up to the variance of a number."""
    low, high, centred = x.amin(0), x.amax(0), x - x.mean(0)
    least = torch.where(((x == low) | (x == high)).all(0), FLAG, 1e-3) * (high - low) + 1e-4
    return (centred / centred.square().mean(0).sqrt().maximum(least)).clamp(-5, 5)


def scaled(x: Rows) -> Rows:
    """Centred, with rows of mean square length 1. What is constant but for rounding becomes 0."""
    centred, size = x - x.mean(0), x.square().sum(1).mean()
    spread = centred.square().sum(1).mean()
    return centred * ((spread > 1e-8 * size) / (spread + 1e-6 * size + 1e-20).sqrt())


def unit(x: Rows) -> Rows:
    return normalize(scaled(x), eps=0.05)
