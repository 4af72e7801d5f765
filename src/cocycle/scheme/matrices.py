"""An algebra of the matrices between cells, which stay symbolic until they meet a complex.

A product of two sparse matrices is applied as its factors, and formed only if something needs its
entries. Whatever depends on the structure alone is built once and cached on the complex.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray
from torch import Tensor

from cocycle.errors import InputError, TooLarge, require
from cocycle.ops import Operator, Pattern
from cocycle.scheme.context import Context, Pairs, Rank, Regime
from cocycle.scheme.notation import Formula, Printer, number
from cocycle.topology import Complex
from cocycle.topology.structure import Structure

Sparse = Any  # a SciPy sparse array
Chain = tuple["Matrix", ...]


class Matrix(Formula):
    """Rows receive and columns send.

    Attributes
    ----------
    key
        Equal for equal matrices, so that layers and models share what is cached.
    fixed
        Whether it depends on nothing but the structure.
    """

    nonnegative = False
    normalized: tuple[Diagonal, Matrix] | None = None
    _hash: int | None = None

    def __init__(self, rows: Rank, columns: Rank, identity: Hashable, *parts: Matrix, fixed: bool = True) -> None:
        self.rows, self.columns, self.identity, self.parts = rows, columns, identity, parts
        self.fixed: bool = fixed and all(part.fixed for part in parts)
        self.key: Hashable = (identity, rows, columns, *parts)
        self._chains: dict[Regime, Chain] = {}

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(self.key)
        return self._hash

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached: a hash holds in one process only."""
        return {key: value for key, value in vars(self).items() if key not in ("_hash", "normalized")} | {"_chains": {}}

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Matrix) and self.key == other.key)

    def sparse(self, context: Context) -> Sparse:
        """The entries of a fixed matrix."""
        raise NotImplementedError

    def form(self, context: Context) -> Operator:
        """The same as an operator, made anew."""
        return Operator.of(self.sparse(context))

    def operator(self, context: Context) -> Operator:
        return context.once((self, "operator"), lambda: self._operator(context))

    def _operator(self, context: Context) -> Operator:
        if not self.fixed:
            raise InputError(
                f"The entries of {self} are never formed, so it can carry only messages of y alone, summed."
            )
        S = context.K.structure
        if isinstance(self.rows, int) and isinstance(self.columns, int):
            return S.operator(_form, self.rows, self.columns, self, context.max_pairs)
        return S.remember(self, lambda: _form(S, self.rows, self.columns, self, context.max_pairs))

    def pairs(self, context: Context) -> Pairs:
        return Pairs(self.operator(context), {"x": self.rows, "y": self.columns})

    def kept(self, context: Context) -> Tensor | None:
        """Which of its `pairs` are neighbours, if some are only in its pattern."""
        return None

    def chain(self, regime: Regime) -> Chain:
        """The factors through which a product is cheapest, from left to right."""
        if regime not in self._chains:
            self._chains[regime] = self._chain(regime)
        return self._chains[regime]

    def _chain(self, regime: Regime) -> Chain:
        return (self,)

    def is_light(self, regime: Regime) -> bool:
        """Whether it is fixed, and no dearer to form than to apply."""
        return self.fixed and len(self.chain(regime)) == 1

    def step(self, context: Context, values: Tensor) -> Tensor:
        """The product with one factor of a chain."""
        return self.operator(context) @ values

    def apply(self, context: Context, values: Tensor) -> Tensor:
        return through(self.chain(context.regime), context, values)

    @property
    def T(self) -> Matrix:
        return Transposed(self)

    def __matmul__(self, other: Matrix) -> Matrix:
        return Product(self, other)

    def __pow__(self, power: float) -> Matrix:
        require(power == int(power) >= 1, "The power of a matrix", power, "a whole number from 1")
        return (
            self
            if power == 1
            else Named(lambda p: f"{self.shown(p, 3)}^{power}", Product(*[self] * int(power)), binding=2)
        )

    def __add__(self, other: Matrix) -> Matrix:
        return Plus(self, other)

    def __sub__(self, other: Matrix) -> Matrix:
        return Named(lambda p: f"{self.shown(p, 1)} − {other.shown(p, 2)}", self + -1 * other, binding=1)

    def __rmul__(self, factor: float) -> Matrix:
        return Named(lambda p: f"{number(factor)} {self.shown(p, 2)}", (factor * I(self.rows)) @ self, binding=2)

    def __mul__(self, other: Matrix) -> Matrix:
        return Entrywise("{} ⊙ {}", lambda a, b: a.multiply(b), self, other, binding=2)

    def __abs__(self) -> Matrix:
        return self if self.nonnegative else Entrywise("|{}|", abs, self, nonnegative=True)


def fixed_operator(pattern: Pattern, values: NDArray[np.float64]) -> Operator:
    with torch.inference_mode(False):  # it is cached, and may later meet autograd
        return Operator(pattern, torch.from_numpy(values))


def _form(S: Structure, rows: Rank, columns: Rank, matrix: Matrix, max_pairs: int) -> Operator:
    return matrix.form(Context(Complex(S), max_pairs=max_pairs))


def through(chain: Chain, context: Context, values: Tensor) -> Tensor:
    """Apply factors from the right. Each step is remembered, so that a power reuses the one below it."""
    for factor in reversed(chain):
        values = context.once((factor, id(values)), lambda: (factor.step(context, values), values))[0]  # noqa: B023
    return values


class Fixed(Matrix):
    """``make(K, *options)``, an `Operator` or SciPy matrix that depends only on the structure.

    Between two ranks, it must treat each complex of a batch by itself.
    """

    def __init__(
        self,
        name: str,
        rows: Rank,
        columns: Rank,
        make: Callable[..., Any],
        *options: Hashable,
        nonnegative: bool = False,
    ) -> None:
        super().__init__(rows, columns, (make, options))
        self.name, self.make, self.options, self.nonnegative = name, make, options, nonnegative

    def sparse(self, context: Context) -> Sparse:
        made = self.make(context.K, *self.options)
        return made.to_scipy().astype(np.float64) if isinstance(made, Operator) else made

    def show(self, printer: Printer) -> str:
        return self.name


class Computed(Matrix):
    """``make(context)``, an `Operator` made anew at each pass."""

    def __init__(
        self, label: Callable[[Printer], str], rows: Rank, columns: Rank, make: Callable[[Context], Operator]
    ) -> None:
        super().__init__(rows, columns, make, fixed=False)
        self.label, self.make, self.nonnegative = label, make, True

    def _operator(self, context: Context) -> Operator:
        return self.make(context)

    def show(self, printer: Printer) -> str:
        return self.label(printer)


class Named(Matrix):
    """A matrix under a name of its own. ``relay`` gives an equal one that is cheaper to apply, in some regimes."""

    def __init__(
        self,
        label: str | Callable[[Printer], str],
        body: Matrix,
        binding: int = 3,
        relay: Callable[[Regime], Matrix | None] = lambda _: None,
    ) -> None:
        super().__init__(body.rows, body.columns, "named", body)
        self.label, self.body, self.binding, self.relay, self.nonnegative = (
            label,
            body,
            binding,
            relay,
            body.nonnegative,
        )

    def sparse(self, context: Context) -> Sparse:
        return self.body.sparse(context)

    def _operator(self, context: Context) -> Operator:
        return self.body.operator(context)

    def _chain(self, regime: Regime) -> Chain:
        return (self.relay(regime) or self.body).chain(regime)

    def is_light(self, regime: Regime) -> bool:
        return (self.relay(regime) or self.body).is_light(regime)

    @property
    def T(self) -> Matrix:
        def relay(regime: Regime) -> Matrix | None:
            return (cheaper := self.relay(regime)) and cheaper.T

        return Named(lambda p: f"{self.shown(p, 3)}ᵀ", self.body.T, relay=relay)

    def show(self, printer: Printer) -> str:
        return self.label if isinstance(self.label, str) else self.label(printer)


class Transposed(Matrix):
    def __init__(self, matrix: Matrix) -> None:
        super().__init__(matrix.columns, matrix.rows, "transposed", matrix)
        self.nonnegative = matrix.nonnegative

    def sparse(self, context: Context) -> Sparse:
        return self.T.sparse(context).T

    def _operator(self, context: Context) -> Operator:
        return super()._operator(context) if self.fixed else self.T.operator(context).T

    @property
    def T(self) -> Matrix:
        return self.parts[0]

    def show(self, printer: Printer) -> str:
        return f"{self.T.shown(printer, 3)}ᵀ"


class Product(Matrix):
    binding = 2

    def __init__(self, *parts: Matrix) -> None:
        for left, right in zip(parts, parts[1:], strict=False):  # noqa: RUF007
            if left.columns != right.rows:
                raise InputError(
                    f"{left} reads rank {left.columns}, but {right} gives rank {right.rows}; they have no product."
                )
        super().__init__(parts[0].rows, parts[-1].columns, "product", *parts)
        self.nonnegative = all(part.nonnegative for part in parts)

    def sparse(self, context: Context) -> Sparse:
        def multiply(a: Sparse, b: Sparse) -> Sparse:
            a, b = a.tocsr(), b.tocsr()
            if (pairs := int(np.diff(b.indptr)[a.indices].sum(dtype=np.int64))) > max(context.max_pairs, a.nnz + b.nnz):
                raise TooLarge(
                    f"This layer needs the entries of {self}, up to {pairs:,} pairs, "
                    f"and the limit is {context.max_pairs:,}. Raise max_pairs, or use a layer that only multiplies by "
                    "incidences and Laplacians, such as sccn, which costs linear time."
                )
            return a @ b

        return reduce(multiply, (part.sparse(context) for part in self.parts))

    def _chain(self, regime: Regime) -> Chain:
        """A fixed diagonal is folded into a neighbouring factor."""
        chain: list[Matrix] = []
        for factor in (factor for part in self.parts for factor in part.chain(regime)):
            pair = (*chain[-1:], factor)
            if len(pair) == 2 and any(isinstance(f, Diagonal) for f in pair) and all(f.is_light(regime) for f in pair):
                chain[-1] = pair[0] @ pair[1] if all(isinstance(f, Diagonal) for f in pair) else _Folded(*pair)
            else:
                chain.append(factor)
        return tuple(chain)

    def is_light(self, regime: Regime) -> bool:
        return super().is_light(regime) and all(part.is_light(regime) for part in self.parts)

    @property
    def T(self) -> Matrix:
        return Product(*(part.T for part in reversed(self.parts)))

    def show(self, printer: Printer) -> str:
        return " ".join(part.shown(printer, 2) for part in self.parts)


class _Folded(Product):
    """A diagonal and another factor, in either order, applied as one matrix."""

    def _chain(self, regime: Regime) -> Chain:
        return (self,)

    def form(self, context: Context) -> Operator:
        """It shares the other factor's pattern. Each sampled batch forms it anew, so this must be quick."""
        on_left = isinstance(self.parts[0], Diagonal)
        diagonal, other = self.parts if on_left else self.parts[::-1]
        assert isinstance(diagonal, Diagonal)
        base = other.operator(context)
        scales = diagonal.entries(context)[:, 0].numpy()[base.pattern.rows if on_left else base.pattern.columns]
        return fixed_operator(base.pattern, scales * base.values.numpy())


class Plus(Matrix):
    binding = 1

    def __init__(self, a: Matrix, b: Matrix) -> None:
        if (a.rows, a.columns) != (b.rows, b.columns):
            raise InputError(f"{a} and {b} join different ranks, so they have no sum.")
        super().__init__(a.rows, a.columns, "plus", a, b)
        self.nonnegative = a.nonnegative and b.nonnegative

    def sparse(self, context: Context) -> Sparse:
        return reduce(add, (part.sparse(context) for part in self.parts))

    def is_light(self, regime: Regime) -> bool:
        if all(part.is_light(regime) for part in self.parts):
            return True
        chains = [part.chain(regime) for part in self.parts]
        return not regime.crowded and all(len(c) <= 2 and all(f.is_light(regime) for f in c) for c in chains)

    def step(self, context: Context, values: Tensor) -> Tensor:
        if self.is_light(context.regime):
            return super().step(context, values)
        return reduce(add, (part.apply(context, values) for part in self.parts))

    @property
    def T(self) -> Matrix:
        return Plus(*(part.T for part in self.parts))

    def show(self, printer: Printer) -> str:
        return " + ".join(part.shown(printer, 1) for part in self.parts)


class Entrywise(Matrix):
    """A function of the entries of fixed matrices, which the template names."""

    def __init__(
        self,
        template: str,
        function: Callable[..., Sparse],
        *parts: Matrix,
        binding: int = 3,
        nonnegative: bool = False,
    ) -> None:
        super().__init__(parts[0].rows, parts[0].columns, template, *parts)
        self.template, self.function, self.binding, self.nonnegative = template, function, binding, nonnegative

    def sparse(self, context: Context) -> Sparse:
        return self.function(*(part.sparse(context).tocsr() for part in self.parts))

    def show(self, printer: Printer) -> str:
        return self.template.format(*(part.shown(printer, 0 if self.binding == 3 else 2) for part in self.parts))


class Diagonal(Matrix):
    """One number per cell, ``entries(context)``. Powers are entrywise, and those of 0 are 0."""

    def __init__(
        self,
        rank: Rank,
        identity: Hashable,
        label: Callable[[Printer], str],
        entries: Callable[[Context], Tensor],
        *parts: Matrix,
        fixed: bool = True,
        binding: int = 3,
        nonnegative: bool = True,
    ) -> None:
        super().__init__(rank, rank, identity, *parts, fixed=fixed)
        self.rank, self.label, self._entries, self.binding, self.nonnegative = (
            rank,
            label,
            entries,
            binding,
            nonnegative,
        )

    def entries(self, context: Context) -> Tensor:
        """A column. A fixed one is in float64, on the CPU."""
        return context.once((self, "entries"), lambda: self._entries(context))

    def value(self, context: Context) -> Tensor:
        return (
            self.operator(context).like(context.like).values[:, None]
            if self.fixed
            else self.entries(context).to(context.like)
        )

    def sparse(self, context: Context) -> Sparse:
        entries = self.entries(context)[:, 0].numpy()
        return scipy.sparse.csr_array(
            (entries, np.arange(len(entries)), np.arange(len(entries) + 1)), (len(entries),) * 2
        )

    def step(self, context: Context, values: Tensor) -> Tensor:
        return context.once((self, "value"), lambda: self.value(context)) * values

    def derived(
        self, template: str, function: Callable[..., Tensor], *others: Diagonal, binding: int, nonnegative: bool = True
    ) -> Diagonal:
        """An entrywise function of diagonals, which the template must identify."""
        parts = self, *others
        fixed = all(part.fixed for part in parts)
        return Diagonal(
            self.rank,
            template,
            lambda p: template.format(*(part.shown(p, binding + (binding == 2 and not others)) for part in parts)),
            lambda context: function(*(part.entries(context) if fixed else part.value(context) for part in parts)),
            *parts,
            binding=binding,
            nonnegative=nonnegative and all(part.nonnegative for part in parts),
        )

    @property
    def T(self) -> Matrix:
        return self

    def __pow__(self, power: float) -> Diagonal:
        def raised(entries: Tensor) -> Tensor:
            return torch.where(entries == 0, 0, torch.where(entries == 0, 1, entries) ** power)

        return self.derived("{}^" + ("-½" if power == -0.5 else f"{power:g}"), raised, binding=2)

    def __add__(self, other: Matrix) -> Any:
        return (
            self.derived("{} + {}", torch.add, other, binding=1) if isinstance(other, Diagonal) else Plus(self, other)
        )

    def __matmul__(self, other: Matrix) -> Matrix:
        return (
            self.derived("{} {}", torch.mul, other, binding=2) if isinstance(other, Diagonal) else Product(self, other)
        )

    def __rmul__(self, factor: float) -> Diagonal:
        return self.derived(f"{factor:.12g} {{}}", lambda entries: factor * entries, binding=2, nonnegative=factor >= 0)

    def called(self, letter: str) -> Diagonal:
        """The same, printed under a short name that is defined once."""
        short = copy.copy(self)
        short.label, short.binding, short._chains = lambda p: p.abbreviate(self, letter, lambda: self.show(p)), 3, {}
        return short

    def at_least(self, floor: float) -> Diagonal:
        return self.derived(f"max({{}}, {floor:g})", lambda entries: entries.clamp(min=floor), binding=3)

    def show(self, printer: Printer) -> str:
        return self.label(printer)


def I(rank: Any) -> Diagonal:  # noqa: E743
    """The identity on the cells of a rank."""
    return Diagonal(
        rank, "identity", lambda _: "I", lambda context: torch.ones(context.K.count(rank), 1, dtype=torch.float64)
    )
