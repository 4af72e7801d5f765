"""Step 2, and where the engine chooses how to evaluate a route.

A message of the sender alone, under a sum, is a sparse product, and never becomes a row per pair.
Its linear map is applied wherever along the product there are fewest rows.
"""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor, nn

from cocycle import ops
from cocycle.errors import InputError, require
from cocycle.scheme.context import Context, Pairs, Place
from cocycle.scheme.expressions import Expression, Operation, join
from cocycle.scheme.learned import Custom, LinearMap
from cocycle.scheme.matrices import Chain, Matrix, through
from cocycle.scheme.notation import Printer, number
from cocycle.scheme.weighting import row_normalized


class Pending(NamedTuple):
    """Values with some factors still to be applied. A stage sums routes before applying what they share."""

    chain: Chain
    values: Tensor


class Aggregation:
    """Combines the messages within a neighbourhood or, where it defines `between`, those of several."""

    def within(self, context: Context, matrix: Matrix, message: Expression) -> Pending:
        raise InputError(f"{type(self).__name__} cannot aggregate within a neighbourhood; use Sum, Mean or Max.")

    def between(self, *messages: Expression) -> Expression:
        raise InputError(
            f"{type(self).__name__} cannot aggregate between neighbourhoods; use Sum, Mean, Max or Concat."
        )

    def show(self, printer: Printer) -> str:
        return type(self).__name__


class Sum(Aggregation):
    """Adds the messages within a neighbourhood, or the results of several."""

    def within(self, context: Context, matrix: Matrix, message: Expression) -> Pending:
        if message.ends == {"y"}:
            return _product(context, matrix.chain(context.regime), message)
        return Pending((), _sum_of_pairs(context, matrix.pairs(context), message))

    def between(self, *messages: Expression) -> Expression:
        return reduce(Expression.__add__, messages)

    def show(self, printer: Printer) -> str:
        return "Σ"


class Mean(Aggregation):
    """The sum over the row's total weight, and 0 for an empty row."""

    def within(self, context: Context, matrix: Matrix, message: Expression) -> Pending:
        scale, normalized = row_normalized(matrix)
        if message.ends == {"y"}:
            return Sum().within(context, normalized, message)
        return Pending((scale,), Sum().within(context, matrix, message).values)

    def between(self, *messages: Expression) -> Expression:
        return 1 / len(messages) * Sum().between(*messages)

    def show(self, printer: Printer) -> str:
        return "mean"


class Max(Aggregation):
    """Entrywise, and 0 for an empty row."""

    def within(self, context: Context, matrix: Matrix, message: Expression) -> Pending:
        pairs = matrix.pairs(context)
        return Pending((), ops.maximum(pairs.pattern, _weighted(context, pairs, message)))

    def between(self, *messages: Expression) -> Expression:
        return reduce(lambda a, b: Operation("max({}, {})", torch.maximum, a, b), messages)

    def show(self, printer: Printer) -> str:
        return "max"


class PowerMean(Mean):
    """``mean(max(m, 1e-7)^p)^(1/p)``, and 0 for an empty row."""

    def __init__(self, p: float) -> None:
        require(p > 0, "p", p, "above 0")
        self.p = p

    between = Aggregation.between

    def _raise(self, values: Tensor) -> Tensor:
        return values.clamp(min=1e-7) ** self.p

    def within(self, context: Context, matrix: Matrix, message: Expression) -> Pending:
        chain, values = super().within(context, matrix, Operation("", self._raise, message))
        mean = through(chain, context, values)
        return Pending((), torch.where(mean > 0, torch.where(mean > 0, mean, 1) ** (1 / self.p), 0))

    def show(self, printer: Printer) -> str:
        return f"powermean^{number(self.p)}"


class Concat(Aggregation):
    """Between neighbourhoods only: their columns side by side."""

    def between(self, *messages: Expression) -> Expression:
        return join(*messages)


class Reduction(Aggregation):
    """Any module called like PyG's aggregations: ``module(messages, index, dim_size=receivers)``."""

    def __init__(self, module: Custom) -> None:
        self.module = module

    def within(self, context: Context, matrix: Matrix, message: Expression) -> Pending:
        pairs = matrix.pairs(context)
        messages, pattern = _weighted(context, pairs, message), pairs.pattern
        module = context.weights(self.module, messages.shape[1])
        return Pending((), module(messages, pattern.index("rows", messages.device), dim_size=pattern.shape[0]))

    def show(self, printer: Printer) -> str:
        return f"({self.module.label(printer)})"


class GraphNetwork(Reduction):
    """Hands the neighbourhood to ``module(features, edge_index)``, with senders in row 0 of the arcs.

    Between two ranks it runs on both, the receivers first and starting at zero.
    """

    def within(self, context: Context, matrix: Matrix, message: Expression) -> Pending:
        values, pattern = message.on_cells(context, Place(matrix.columns)), matrix.operator(context).pattern
        receivers = pattern.shape[0]
        skipped = 0 if matrix.rows == matrix.columns else receivers
        arcs = torch.stack([pattern.index("columns", values.device) + skipped, pattern.index("rows", values.device)])
        module = context.weights(self.module, values.shape[1])
        return Pending((), module(nn.functional.pad(values, (0, 0, skipped, 0)), arcs)[:receivers])


def _product(context: Context, chain: Chain, message: Expression) -> Pending:
    senders = Place(chain[-1].columns)
    if not isinstance(message, LinearMap) or message.learned.bias or not all(factor.fixed for factor in chain):
        return Pending(chain, message.on_cells(context, senders))
    values = message.argument.on_cells(context, senders)
    linear = context.weights(message.learned, values.shape[1])
    rows = [context.K.count(f.rows) if isinstance(f.rows, int) else len(values) for f in chain] + [len(values)]
    at = len(chain) if linear.out_features < linear.in_features else rows.index(min(rows))
    return Pending(
        chain[:at],
        linear(through(chain[at:], context, values)) if at < len(chain) else message.on_cells(context, senders),
    )


def _sum_of_pairs(context: Context, pairs: Pairs, message: Expression) -> Tensor:
    pattern, weights = pairs.pattern, pairs.operator.like(context.like).values
    if weights.ndim == 1 and isinstance(message, LinearMap) and len(message.pieces) == 1:  # map after summing
        total = _sum_of_pairs(context, pairs, message.argument)
        linear = context.weights(message.learned, total.shape[1])
        if linear.bias is None:
            return linear(total)
        return torch.addcmul(
            ops.linear(total, linear.weight), pairs.operator @ total.new_ones(pattern.shape[1], 1), linear.bias
        )
    if weights.ndim == 1 and isinstance(message, Operation) and message.function is torch.relu:
        terms = message.parts[0].terms(context, pairs)
        if "y" in terms and set(terms) <= set("xyz") and len({term.shape[1] for term in terms.values()}) == 1:
            own = terms["x"] if "x" in terms else terms["y"].new_zeros(pattern.shape[0], terms["y"].shape[1])
            bridged = pairs.bridged(terms["z"]) if "z" in terms else None
            return ops.relu_sum(pattern, weights, own, terms["y"], pairs.bridges, bridged)
    return ops.product(pattern.runs, weights, message.on_pairs(context, pairs))


def _weighted(context: Context, pairs: Pairs, message: Expression) -> Tensor:
    messages, weights = message.on_pairs(context, pairs), pairs.operator.like(context.like).values
    return messages * (
        weights[:, None] if weights.ndim == 1 else weights.repeat_interleave(messages.shape[1] // weights.shape[1], 1)
    )
