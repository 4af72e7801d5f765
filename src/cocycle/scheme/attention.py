"""Attention is a matrix: the softmax of scores within each row of a neighbourhood."""

from dataclasses import replace

import numpy as np

from cocycle import ops
from cocycle.scheme.context import Context, Pairs
from cocycle.scheme.expressions import Expression, lrelu
from cocycle.scheme.learned import Query
from cocycle.scheme.matrices import Entrywise, Matrix, Sparse
from cocycle.scheme.notation import Printer


class Softmax(Matrix):
    """``sm(P; score)``. A score with several columns gives as many heads, which share out the message's columns."""

    def __init__(self, neighbourhood: Matrix, score: Expression, factor: Matrix | None = None) -> None:
        super().__init__(neighbourhood.rows, neighbourhood.columns, (score, factor), neighbourhood, fixed=False)
        self.neighbourhood, self.score, self.factor, self.nonnegative = neighbourhood, score, factor, factor is None
        self._aligned = factor and Entrywise("on({}, {})", _sample, neighbourhood, factor)

    def pairs(self, context: Context) -> Pairs:
        return replace(self.neighbourhood.pairs(context), operator=self.operator(context))

    def _operator(self, context: Context) -> ops.Operator:
        pairs = self.neighbourhood.pairs(context)
        scores, kept = self.score.on_pairs(context, pairs), self.neighbourhood.kept(context)
        if kept is None:
            weights = ops.softmax(pairs.pattern, scores)
        else:
            weights = ops.softmax(pairs.pattern, scores.masked_fill(~kept[:, None], -1e4)) * kept[:, None]
        if self._aligned:
            weights = weights * self._aligned.operator(context).like(weights).values[:, None]
        return pairs.operator.with_values(weights)

    def __mul__(self, other: Matrix) -> Matrix:
        """The weights times the entries of a fixed matrix, such as signs."""
        return Softmax(self.neighbourhood, self.score, other if self.factor is None else self.factor * other)

    def show(self, printer: Printer) -> str:
        def formula() -> str:
            weights = f"sm({self.neighbourhood.show(printer)}; {self.score.show(printer)})"
            return weights if self.factor is None else f"{weights} ⊙ {self.factor.shown(printer, 3)}"

        return printer.abbreviate(self, "T", formula)


def _sample(pattern: Sparse, values: Sparse) -> Sparse:
    """The values on exactly the pattern's entries, zeros included."""
    sampled = pattern.copy()
    sampled.sum_duplicates()
    rows = np.repeat(np.arange(pattern.shape[0]), np.diff(sampled.indptr))
    if sampled.nnz:
        sampled.data = np.asarray(values[rows, sampled.indices], np.float64)
    return sampled


def gat(neighbourhood: Matrix, receiver: Expression, sender: Expression, heads: int = 1) -> Matrix:
    """``sm(P; lrelu(a · receiver + a' · sender))``, with new vectors a and a'."""
    return Softmax(neighbourhood, lrelu(Query(heads)(receiver) + Query(heads)(sender)))
