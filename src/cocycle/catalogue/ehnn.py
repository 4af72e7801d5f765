"""Equivariant hypergraph networks, which count each node as a hyperedge too and know every hyperedge's size."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from cocycle.scheme import (
    MLP,
    Bias,
    C,
    Expression,
    Function,
    LayerNorm,
    Linear,
    Matrix,
    Named,
    Perceptron,
    Query,
    Route,
    Scheme,
    Softmax,
    Stage,
    Weight,
    degree,
    identity,
    m,
    relu,
    rn,
    select,
    whole,
    x,
    y,
)
from cocycle.scheme.expressions import Operation

OWN = select(0, among=(0, 1))
P = Named("P", OWN + C(0, 1) @ select(1, among=(0, 1)))  # [I ‖ B]
SIZE = x[degree(P.T, "k")]
CODE_WIDTH = 32

Average = Callable[[Matrix, Expression], Route]


def position_code(k: Tensor) -> Tensor:
    """Sines, then cosines, of ``k / 10000^(2i / width)``."""
    angles = k * 10_000 ** -(torch.arange(0, CODE_WIDTH, 2, dtype=k.dtype, device=k.device) / CODE_WIDTH)
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def _fixed_code(rows: Tensor, k: int) -> Tensor:
    return position_code(rows.new_full((1, 1), k)).expand(len(rows), -1)


pe = Function("pe", position_code)


class _Residual:
    """``R(X, k) = X + MLP(LN(X) ‖ pe(k))``, with no code if k is absent."""

    def __init__(self) -> None:
        self.mlp, self.norm = Perceptron(), LayerNorm()

    def __call__(self, X: Expression, k: Expression | int | None = None) -> Expression:
        if k is None:
            return X + self.mlp(self.norm(X))
        code = Operation(f"pe({k})", partial(_fixed_code, k=k), X) if isinstance(k, int) else pe(k)
        return X + self.mlp(self.norm(X), code)


def _half(local: Matrix, senders: Matrix, receivers: Matrix, X: Stage, average: Average) -> Stage:
    """``R(g(X), 0) + R(local average of X, 1)``, where g averages over the whole complex."""
    R = _Residual()
    everywhere = Stage(average(senders, y[X]), update=R(m, 0))
    return Stage(Route(receivers.T, y[everywhere]), average(local, y[X]), update=m[0] + R(m[1], 1))


def _up(H: Expression, average: Average, sigma: Function) -> Stage:
    received = _half(P.T, whole(0), whole(0, 1), Stage(rank=0, update=_Residual()(H)), average)
    return Stage(rank=P.columns, update=sigma(_Residual()(x[received], SIZE) + MLP(pe(SIZE))))


def _down(E: Expression, average: Average) -> Stage:
    received = _half(P, whole(0, 1), whole(0), Stage(rank=P.columns, update=_Residual()(E, SIZE)), average)
    return Stage(rank=0, update=Bias()(_Residual()(x[received])))


def ehnn_mlp(sigma: Function = relu) -> Scheme:
    """P is [I ‖ B], k its column sums, and G joins a complex to its cells.

    The last mean includes the node's own row (ours).
    """

    def mean(matrix: Matrix, rows: Expression) -> Route:
        return Route(rn(matrix), rows)

    return Scheme(_down(x[_up(x, mean, sigma)], mean))


def ehnn_transformer(heads: int = 4) -> Scheme:
    """As ehnn_mlp, with attention for each mean, in two residual blocks. The values' map is shared within a half."""

    def attention() -> Average:
        values = Weight()
        return lambda matrix, rows: Route(Softmax(matrix, Query(heads, scaled=True)(Linear(rows))), values(rows))

    up = Stage(Route(OWN.T, y), update=x[_up(LayerNorm()(x), attention(), identity)] + m)
    E = Stage(rank=P.columns, update=_Residual()(x[up]))
    down = Stage(Route(OWN, y[E]), update=x[_down(LayerNorm()(x[E]), attention())] + m)
    return Scheme(Stage(rank=0, update=_Residual()(x[down])))
