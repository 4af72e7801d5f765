"""Sparse matrices that read like the formula."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from cocycle.ops.devices import upload
from cocycle.ops.pattern import Indices, Pattern
from cocycle.ops.primitives import product


class Operator:
    """A pattern with values: numbers or blocks, fixed or learned, and an optional diagonal.

    ``A @ x`` is differentiable in x and in the values, and follows the dtype and device of x.
    """

    def __init__(self, pattern: Pattern, values: Tensor | None = None, diagonal: Tensor | None = None) -> None:
        self.pattern = pattern
        self.values = _constant(np.ones(pattern.entries, np.float32)) if values is None else values
        self.diagonal = diagonal
        self._copies: dict[tuple[torch.dtype, torch.device], Operator] = {}

    @classmethod
    def of(cls, matrix: Any) -> Operator:
        """The operator of a SciPy sparse matrix."""
        matrix = scipy.sparse.csr_array(matrix, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        return cls(Pattern.of(matrix), _constant(matrix.data))

    @classmethod
    def block_diagonal(cls, blocks: Sequence[Operator]) -> Operator:
        diagonals = [block.diagonal for block in blocks if block.diagonal is not None]
        return cls(
            Pattern.block_diagonal([block.pattern for block in blocks]),
            torch.cat([block.values for block in blocks]),
            torch.cat(diagonals) if diagonals else None,
        )

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns, counted in blocks."""
        return self.pattern.shape

    @cached_property
    def T(self) -> Operator:
        def flip(blocks: Tensor) -> Tensor:
            return blocks.mT if blocks.ndim == 3 else blocks

        pattern, order = (
            self.pattern.transposition.pattern,
            self.pattern.index("transposition.order", self.values.device),
        )
        with torch.inference_mode(False):
            values = self.values.index_select(0, order)
        return Operator(pattern, flip(values), None if self.diagonal is None else flip(self.diagonal))

    def with_values(self, values: Tensor) -> Operator:
        return Operator(self.pattern, values)

    def restricted(self, pattern: Pattern, entries: Indices, rows: Indices) -> Operator:
        """The values of some entries, and the diagonal of some rows, on the pattern that they form."""
        with torch.inference_mode(False):
            diagonal = None if self.diagonal is None else self.diagonal[torch.from_numpy(rows)]
            return Operator(pattern, self.values[torch.from_numpy(entries)], diagonal)

    def take(self, rows: Indices) -> Operator:
        """Some rows of a matrix that has no diagonal."""
        pattern, entries = self.pattern.take(rows, np.zeros_like(rows), self.shape[1])
        return self.restricted(pattern, entries, rows)

    def __abs__(self) -> Operator:
        return Operator(self.pattern, self.values.abs(), None if self.diagonal is None else self.diagonal.abs())

    def __matmul__(self, x: Tensor) -> Tensor:
        like = self.like(x)
        return product(self.pattern, like.values, x, like.diagonal)

    def like(self, x: Tensor) -> Operator:
        """The same matrix, with the dtype and device of x. Copies of fixed values are kept."""
        key = x.dtype, x.device
        if key == (self.values.dtype, self.values.device):
            return self
        if key in self._copies:
            return self._copies[key]
        with torch.inference_mode(False):
            diagonal = None if self.diagonal is None else upload(self.diagonal, x.device, x.dtype)
            copy = Operator(self.pattern, upload(self.values, x.device, x.dtype), diagonal)
        if not any(part is not None and part.requires_grad for part in (self.values, self.diagonal)):
            self._copies[key] = copy
        return copy

    def to_dense(self) -> Tensor:
        """The whole matrix, with its blocks written out. For small examples and tests."""
        d = 1 if self.values.ndim == 1 else self.values.shape[1]
        (rows, columns), values = self.shape, self.values
        identity = torch.eye(columns * d, dtype=values.dtype, device=values.device)
        return (self @ identity.view(columns, d, columns * d)).view(rows * d, columns * d)

    def to_scipy(self) -> Any:
        """A copy as a `scipy.sparse.csr_array`, with its blocks written out."""

        def sparse(values: Tensor, columns: Any, indptr: Any) -> Any:
            values = values[:, None] if values.ndim == 1 else values
            blocks = (torch.diag_embed(values) if values.ndim == 2 else values).numpy(force=True)
            shape = tuple(count * blocks.shape[1] for count in self.shape)
            if blocks.shape[1] == 1:
                return scipy.sparse.csr_array((blocks.ravel(), columns, indptr), shape, copy=True)
            return scipy.sparse.bsr_array((blocks, columns, indptr), shape).tocsr()

        matrix = sparse(self.values, self.pattern.columns, self.pattern.indptr)
        if self.diagonal is None:
            return matrix
        return matrix + sparse(self.diagonal, np.arange(self.shape[0]), np.arange(self.shape[0] + 1))

    def __repr__(self) -> str:
        return f"Operator(shape={self.shape}, values={tuple(self.values.shape)})"


def _constant(values: Any) -> Tensor:
    with torch.inference_mode(False):  # operators are cached, and may later meet autograd
        return torch.from_numpy(values)
