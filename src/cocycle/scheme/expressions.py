"""Expressions in the features of a receiver x, a sender y and a bridge z.

An expression is a tree, so that it can be printed and read for speed. Any part that involves only
one of the three cells is computed once per cell, and gathered onto the pairs as late as possible.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterator
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from cocycle import ops
from cocycle.errors import InputError, require
from cocycle.scheme.context import Context, Pairs, Place
from cocycle.scheme.notation import Formula, Printer, number

PAIR = "pair"

Terms = dict[str, Tensor]
"""A sum that has not been gathered yet: a tensor per cell for each end, and one per pair."""


class Expression(Formula):
    """Subclasses say how to `combine` the values of their parts, row by row, and how to `show` themselves.

    Attributes
    ----------
    ends
        Which of x, y and z it depends on; with ``"m"`` if it reads a stage's messages.
    key
        Equal for expressions that compute the same thing of a cell, whichever end that cell is.
    """

    def __init__(self, identity: Hashable, *parts: Expression, ends: str = "") -> None:
        self.parts = parts
        self.ends: frozenset[str] = frozenset(ends).union(*(part.ends for part in parts))
        self.key: Hashable = _Key((identity, *(part.key for part in parts)))

    def combine(self, context: Context, *values: Tensor) -> Tensor:
        raise NotImplementedError

    def walk(self) -> Iterator[Expression]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def on_cells(self, context: Context, place: Place) -> Tensor:
        key = self.key, place if "m" in self.ends else place.rank
        return context.once(key, lambda: self._on_cells(context, place))

    def _on_cells(self, context: Context, place: Place) -> Tensor:
        return self.combine(context, *(part.on_cells(context, place) for part in self.parts))

    def terms(self, context: Context, pairs: Pairs) -> Terms:
        if missing := self.ends - {*pairs.ranks, PAIR}:
            raise InputError(
                f"This message or score reads {min(missing)}, but only {', '.join(pairs.ranks)} exist there."
            )
        if len(self.ends) > 1:
            return self._terms(context, pairs)
        end = next(iter(self.ends), "x")
        return {end if self.ends else "": self.on_cells(context, Place(pairs.ranks[end]))}

    def _terms(self, context: Context, pairs: Pairs) -> Terms:
        return {PAIR: self.combine(context, *(part.on_pairs(context, pairs) for part in self.parts))}

    def on_pairs(self, context: Context, pairs: Pairs) -> Tensor:
        terms, gathered = dict(self.terms(context, pairs)), []
        if "x" in terms and "y" in terms and terms["x"].shape[1] == terms["y"].shape[1]:
            gathered.append(ops.pair_sum(pairs.pattern, terms.pop("x"), terms.pop("y")))
        gathered += [value if end in (PAIR, "") else pairs.gather(end, value) for end, value in terms.items()]
        return reduce(operator.add, gathered)

    def __add__(self, other: Expression | float) -> Expression:
        return Addition(self, _wrap(other))

    def __radd__(self, other: float) -> Expression:
        return self if other == 0 else Addition(_wrap(other), self)

    def __sub__(self, other: Expression | float) -> Expression:
        return Operation("{} − {}", torch.sub, self, _wrap(other), binding=1, inner=2)

    def __mul__(self, other: Expression | float) -> Expression:
        return Operation(
            "{} ⊙ {}" if self.ends and _wrap(other).ends else "{} {}", torch.mul, self, _wrap(other), binding=2, inner=2
        )

    def __rmul__(self, other: float) -> Expression:
        return _wrap(other) * self

    def __rsub__(self, other: float) -> Expression:
        return _wrap(other) - self

    def __neg__(self) -> Expression:
        return Operation("−{}", torch.neg, self, binding=1, inner=2)

    def __truediv__(self, other: Expression | float) -> Expression:
        return Operation("{} / {}", torch.div, self, _wrap(other), binding=2, inner=3)

    def __pow__(self, power: float) -> Expression:
        return Operation("({})^{{{}}}", torch.pow, self, _wrap(power))

    def __abs__(self) -> Expression:
        return Operation("|{}|", torch.abs, self)


class _Key(tuple[Hashable, ...]):
    """A tuple that hashes its depths only once."""

    _hash: int | None = None

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = tuple.__hash__(self)
        return self._hash

    def __getstate__(self) -> None:
        """A hash holds in one process only."""


class Constant(Expression):
    def __init__(self, value: float) -> None:
        super().__init__(("constant", value))
        self.value = value

    def combine(self, context: Context, *values: Tensor) -> Tensor:
        return context.like.new_full((), self.value)

    def show(self, printer: Printer) -> str:
        return number(self.value)


def _wrap(value: Expression | float) -> Expression:
    return Constant(value) if isinstance(value, int | float) else _checked(value)


def _checked(part: Expression) -> Expression:
    expected = "an expression of x, y, z or m. Apply a learned part to one, as in Bias(m), and give a width as out=16"
    require(isinstance(part, Expression), "A part of a formula", part, expected)
    return part


class Operation(Expression):
    """A function of rows with no weights, printed by filling its parts into a template."""

    def __init__(
        self,
        template: str,
        function: Callable[..., Tensor],
        *parts: Expression,
        binding: int = 3,
        inner: int = 0,
        rowwise: bool = True,
    ) -> None:
        super().__init__(function, *parts)
        self.template, self.function, self.binding, self.inner = template, function, binding, inner
        self.rowwise = rowwise

    def combine(self, context: Context, *values: Tensor) -> Tensor:
        return self.function(*values)

    def show(self, printer: Printer) -> str:
        return self.template.format(*(part.shown(printer, self.inner) for part in self.parts))


class Addition(Operation):
    def __init__(self, a: Expression, b: Expression) -> None:
        super().__init__("{} + {}", torch.add, a, b, binding=1, inner=1)

    def _terms(self, context: Context, pairs: Pairs) -> Terms:
        return add_terms(*(part.terms(context, pairs) for part in self.parts))


def add_terms(*sums: Terms) -> Terms:
    total: Terms = {}
    for terms in sums:
        for end, value in terms.items():
            total[end] = total[end] + value if end in total else value
    return total


def _side_by_side(*values: Tensor) -> Tensor:
    return torch.cat(values, dim=1)


class Joined(Operation):
    def __init__(self, *parts: Expression) -> None:
        super().__init__(" ‖ ".join(["{}"] * len(parts)), _side_by_side, *parts, binding=0, inner=2)


def join(*parts: Expression) -> Expression:
    """``a ‖ b ‖ ...``: the columns of the parts, side by side."""
    return _checked(parts[0]) if len(parts) == 1 else Joined(*map(_checked, parts))


class Function:
    """A named function of rows: ``relu(x + m)``.

    ``rowwise`` promises that it treats each row by itself, without which the scheme's receptive field is unknown.
    """

    def __init__(self, name: str, function: Callable[[Tensor], Tensor], rowwise: bool = False) -> None:
        self.name, self.function, self.rowwise = name, function, rowwise

    def __reduce_ex__(self, protocol: Any) -> Any:
        name = self.name or "identity"
        return name if globals().get(name) is self else super().__reduce_ex__(protocol)

    def __call__(self, argument: Expression) -> Expression:
        return Operation(f"{self.name}({{}})", self.function, argument, rowwise=self.rowwise) if self.name else argument


def _leaky(values: Tensor) -> Tensor:
    return torch.nn.functional.leaky_relu(values, 0.2)


def _unit(rows: Tensor) -> Tensor:
    square = rows.square().sum(1, keepdim=True)
    return rows * torch.where(square > 0, square, 1).rsqrt()


relu = Function("relu", torch.relu, rowwise=True)
tanh = Function("tanh", ops.tanh, rowwise=True)
sigmoid = Function("sigmoid", torch.sigmoid, rowwise=True)
elu = Function("elu", torch.nn.functional.elu, rowwise=True)
lrelu = Function("lrelu", _leaky, rowwise=True)
identity = Function("", lambda rows: rows, rowwise=True)
unit = Function("unit", _unit, rowwise=True)
"""Each row divided by its own length; a zero row stays zero."""

ACTIVATIONS = {"relu": relu, "tanh": tanh, "sigmoid": sigmoid, "elu": elu, "lrelu": lrelu, "identity": identity}


class Dot(Expression):
    """``a · b`` for a of the receiver and b of the sender, per head; if scaled, over the root of the head's width."""

    binding = 2

    def __init__(self, receiver: Expression, sender: Expression, heads: int = 1, scaled: bool = False) -> None:
        if (receiver.ends, sender.ends) != ({"x"}, {"y"}):
            raise InputError(f"Dot takes an expression of x and then one of y, but got {receiver} and {sender}.")
        super().__init__(("dot", heads, scaled), receiver, sender)
        self.heads, self.scaled = heads, scaled

    def _terms(self, context: Context, pairs: Pairs) -> Terms:
        a, b = (
            split_heads(part.terms(context, pairs)[end], self.heads) for part, end in zip(self.parts, "xy", strict=True)
        )
        scores = ops.pair_dot(pairs.pattern, a, b)
        return {PAIR: scores * a.shape[2] ** -0.5 if self.scaled else scores}

    def show(self, printer: Printer) -> str:
        product = " · ".join(part.shown(printer, 3) for part in self.parts)
        return f"{product} / √d" if self.scaled else product


def split_heads(rows: Tensor, heads: int) -> Tensor:
    if heads < 1 or rows.shape[1] % heads:
        raise InputError(f"{heads} heads cannot share {rows.shape[1]} channels; make the width a multiple of heads.")
    return rows.reshape(len(rows), heads, rows.shape[1] // heads)


class Oriented(Expression):
    """A sender's or bridge's value, turned to the receiver's orientation."""

    def __init__(self, value: Expression) -> None:
        super().__init__("oriented", value, ends="x")
        (self.end,) = value.ends

    def turn(self, pairs: Pairs, values: Tensor) -> Tensor:
        if pairs.signs is None:
            raise InputError("Orientations exist only along faces, cofaces, upper and lower; use one of those.")
        return pairs.gather(self.end, values) * pairs.signs(self.end).to(values.dtype)[:, None]

    def _terms(self, context: Context, pairs: Pairs) -> Terms:
        return {PAIR: self.turn(pairs, self.parts[0].terms(context, pairs)[self.end])}

    def show(self, printer: Printer) -> str:
        return f"s_{{x{self.end}}} {self.parts[0].shown(printer, 2)}"


class Lookup(Expression):
    """Something that is known of the cell at one end: ``fetch(context, rank)``."""

    def __init__(
        self, end: str, identity: Hashable, label: Callable[[Printer], str], fetch: Callable[[Context, Any], Tensor]
    ) -> None:
        super().__init__(identity, ends=end)
        self.end, self.identity, self.label, self.fetch = end, identity, label, fetch

    def _on_cells(self, context: Context, place: Place) -> Tensor:
        return self.fetch(context, place.rank)

    def show(self, printer: Printer) -> str:
        return f"{self.label(printer)}_{self.end}"
