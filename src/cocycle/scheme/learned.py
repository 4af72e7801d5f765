"""The parts of a scheme that have weights.

An object such as ``W = Weight()`` stands for one set of weights, shared wherever it is applied:
``W(x)``, ``W(y)``. Given expressions, as in ``Linear(x)`` or ``LayerNorm(x + m)``, a part applies fresh ones.
No weights exist until the scheme is built, and their sizes then follow from what they are applied to.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from cocycle import ops
from cocycle.errors import InputError, require
from cocycle.nn import Dense, statistics
from cocycle.scheme.context import Context, Pairs, Place
from cocycle.scheme.expressions import PAIR, Expression, Joined, Oriented, Terms, add_terms, join, relu, split_heads
from cocycle.scheme.notation import Printer


class Part:
    """``Part(**options)`` can be applied many times, and ``Part(x, **options)`` is short for applying a new one."""

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        if arguments and isinstance(arguments[0], Expression):
            return cls(**options)(*arguments)
        return super().__new__(cls)

    def __init__(self, *parts: Expression) -> None:
        if parts:
            name = type(self).__name__
            raise InputError(f"{name} finds its own width, but was given {parts[0]!r}. Write {name}(x), or {name}().")

    def __call__(self, *parts: Expression) -> Expression:
        raise NotImplementedError


class Learned(Part):
    letter: str

    def create(self, width: int, channels: int) -> nn.Module:
        """The module, for an input of some width in a layer with some number of channels."""
        raise NotImplementedError

    def apply(self, module: nn.Module, value: Tensor) -> Tensor:
        return module(value)

    def show(self, printer: Printer, argument: Expression) -> str:
        return f"{printer.name(self, self.letter)}({argument.show(printer)})"

    def __call__(self, *parts: Expression) -> Expression:
        return Application(self, join(*parts))


class Application(Expression):
    def __init__(self, learned: Learned, argument: Expression, binding: int = 3) -> None:
        super().__init__(learned, argument)
        self.learned, self.argument, self.binding = learned, argument, binding

    def combine(self, context: Context, *values: Tensor) -> Tensor:
        return self.learned.apply(context.weights(self.learned, values[0].shape[1]), values[0])

    def show(self, printer: Printer) -> str:
        return self.learned.show(printer, self.argument)


class Weight(Learned):
    """A matrix, and perhaps a bias. It gives ``out`` columns: by default the layer's channels, over ``divided``."""

    def __init__(self, out: int | None = None, bias: bool = False, divided: int = 1) -> None:
        self.out, self.bias, self.divided, self.letter = out, bias, divided, "Lin" if bias else "W"

    def create(self, width: int, channels: int) -> nn.Module:
        linear = Dense(width, self.out or split_heads(torch.empty(0, channels), self.divided).shape[2], self.bias)
        nn.init.xavier_uniform_(linear.weight)
        return linear

    def show(self, printer: Printer, argument: Expression) -> str:
        return (
            super().show(printer, argument) if self.bias else f"{argument.shown(printer, 2)} {printer.name(self, 'W')}"
        )

    def __call__(self, *parts: Expression) -> LinearMap:
        return LinearMap(self, join(*parts), binding=3 if self.bias else 2)


class LinearMap(Application):
    learned: Weight

    @property
    def pieces(self) -> tuple[Expression, ...]:
        return self.argument.parts if isinstance(self.argument, Joined) else (self.argument,)

    def _terms(self, context: Context, pairs: Pairs) -> Terms:
        """The map of joined parts is a sum of maps, each applied per cell before any gather."""
        inputs = [(piece, self._input(piece, context, pairs)) for piece in self.pieces]
        widths = [value.shape[1] for _, (_, value) in inputs]
        linear, sums = context.weights(self.learned, sum(widths)), []
        bias = linear.bias
        for (piece, (end, value)), weight in zip(inputs, linear.weight.split(widths, dim=1), strict=True):
            if isinstance(piece, Oriented):
                sums.append({PAIR: piece.turn(pairs, ops.linear(value, weight))})
            elif end == "z":  # a triple may lack a bridge, and must not lose the bias with it
                sums.append({end: ops.linear(value, weight)})
            else:
                sums.append({end: ops.linear(value, weight, bias)})
                bias = None
        return add_terms(*sums, {} if bias is None else {"": bias})

    @staticmethod
    def _input(piece: Expression, context: Context, pairs: Pairs) -> tuple[str, Tensor]:
        piece = piece.parts[0] if isinstance(piece, Oriented) else piece
        return (
            next(iter(piece.terms(context, pairs).items()))
            if len(piece.ends) == 1
            else (PAIR, piece.on_pairs(context, pairs))
        )


class Perceptron(Part):
    """Affine, ReLU, affine."""

    def __init__(self, out: int | None = None) -> None:
        self.first, self.second = Weight(bias=True), Weight(out, bias=True)

    def __call__(self, *parts: Expression) -> Expression:
        return _Perceived(self, join(*parts), self.second(relu(self.first(*parts))))


class _Perceived(LinearMap):
    """The last map of a perceptron, printed as the whole."""

    def __init__(self, perceptron: Perceptron, source: Expression, body: LinearMap) -> None:
        super().__init__(body.learned, body.argument)
        self.perceptron, self.source = perceptron, source

    def show(self, printer: Printer) -> str:
        name = printer.name(self.perceptron, "MLP")
        printer.names |= {self.perceptron.first: f"{name}_in", self.perceptron.second: f"{name}_out"}
        return f"{name}({self.source.show(printer)})"


def Linear(*parts: Expression, out: int | None = None) -> Expression:
    """``(a ‖ b ‖ ...) W``, with a new W."""
    return Weight(out)(*parts)


def Affine(*parts: Expression, out: int | None = None) -> Expression:
    """``(a ‖ b ‖ ...) W + b``, with a new W and b."""
    return Weight(out, bias=True)(*parts)


def MLP(*parts: Expression, out: int | None = None) -> Expression:
    """A new `Perceptron` of the joined parts."""
    return Perceptron(out)(*parts)


class _Values(nn.Module):
    def __init__(self, start: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(start)


class Bias(Learned):
    """Adds a learned vector b."""

    letter = "b"

    def create(self, width: int, channels: int) -> nn.Module:
        return _Values(torch.zeros(width))

    def apply(self, module: nn.Module, value: Tensor) -> Tensor:
        return value + module.get_parameter("weight")

    def show(self, printer: Printer, argument: Expression) -> str:
        return f"{argument.shown(printer, 1)} + {printer.name(self, self.letter)}"

    def __call__(self, *parts: Expression) -> Expression:
        return Application(self, join(*parts), binding=1)


class Query(Learned):
    """``a · v`` with a learned vector a, whose columns the heads share out; if scaled, over √(a head's width)."""

    letter = "a"

    def __init__(self, heads: int = 1, scaled: bool = False) -> None:
        require(heads >= 1, "heads", heads, "at least 1")
        self.heads, self.scaled = heads, scaled

    def create(self, width: int, channels: int) -> nn.Module:
        return _Values(torch.randn(width) * (self.heads / width) ** 0.5)

    def apply(self, module: nn.Module, value: Tensor) -> Tensor:
        per_head = split_heads(module.get_parameter("weight")[None], self.heads)[0]
        scores = value @ (per_head if self.heads == 1 else torch.block_diag(*per_head)).T
        return scores * per_head.shape[1] ** -0.5 if self.scaled else scores

    def show(self, printer: Printer, argument: Expression) -> str:
        product = f"{printer.name(self, self.letter)} · {argument.shown(printer, 3)}"
        return f"{product} / √d" if self.scaled else product

    def plus(self, value: Expression) -> Expression:
        """``a + v``, with the same a."""
        return _Shifted(self, value)


class _Shifted(Expression):
    binding = 1

    def __init__(self, query: Query, value: Expression) -> None:
        super().__init__((query, "plus"), value)
        self.query = query

    def combine(self, context: Context, *values: Tensor) -> Tensor:
        return values[0] + context.weights(self.query, values[0].shape[1]).weight

    def show(self, printer: Printer) -> str:
        return f"{printer.name(self.query, self.query.letter)} + {self.parts[0].shown(printer, 1)}"


class Scalar(Expression):
    """A learned number."""

    def __init__(self, start: float = 0.0, letter: str = "ε") -> None:
        super().__init__(self)
        self.start, self.letter = start, letter

    def create(self, width: int, channels: int) -> nn.Module:
        return _Values(torch.tensor(float(self.start)))

    def _on_cells(self, context: Context, place: Place) -> Tensor:
        return context.weights(self, 1).weight

    def show(self, printer: Printer) -> str:
        return printer.name(self, self.letter)


class Mixture(Learned):
    """``v · softmax(θ)``: with a one-hot v, the learned share of its class."""

    letter = "θ"

    def create(self, width: int, channels: int) -> nn.Module:
        return _Values(torch.randn(width))

    def apply(self, module: nn.Module, value: Tensor) -> Tensor:
        return value @ module.get_parameter("weight").softmax(0)[:, None]

    def show(self, printer: Printer, argument: Expression) -> str:
        return f"{argument.shown(printer, 3)} · softmax({printer.name(self, self.letter)})"


class LayerNorm(Learned):
    """Normalises each row, with a learned scale and shift."""

    letter = "LN"

    def create(self, width: int, channels: int) -> nn.Module:
        return nn.LayerNorm(width)


class BatchNorm(Learned):
    """A batch with fewer than two cells has no statistics of its own, and uses the running ones."""

    letter = "BN"

    def __init__(self, variance_floor: float = 1e-5) -> None:
        require(variance_floor > 0, "variance_floor", variance_floor, "above 0")
        self.variance_floor = variance_floor

    def create(self, width: int, channels: int) -> nn.Module:
        return statistics.BatchNorm(width, self.variance_floor)


class Custom(Learned):
    """Any module of rows: an instance, copied at each build, or a function ``(in_channels, channels) -> module``.

    ``rowwise`` promises that, in evaluation, it treats each row by itself, or each receiver if it aggregates.
    Without that, the scheme's receptive field is unknown.
    """

    def __init__(
        self,
        module: nn.Module | Callable[[int, int], nn.Module],
        name: str = "f",
        latex: str | None = None,
        rowwise: bool = False,
    ) -> None:
        self.module, self.letter, self.latex, self.rowwise = module, name, latex, rowwise

    def create(self, width: int, channels: int) -> nn.Module:
        return copy.deepcopy(self.module) if isinstance(self.module, nn.Module) else self.module(width, channels)

    def label(self, printer: Printer) -> str:
        return printer.raw(printer.name(self, self.letter), self.latex)

    def show(self, printer: Printer, argument: Expression) -> str:
        return f"{self.label(printer)}({argument.show(printer)})"
