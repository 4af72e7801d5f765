"""Routes that the simplicial and cell networks share. Terms on a rank that does not exist are left out."""

from collections.abc import Callable

from cocycle.errors import require
from cocycle.scheme import B, Function, Ld, Linear, Lu, Matrix, Orientation, Route, Scheme, Stage, m, x, y


def ranks(top: int) -> range:
    require(top >= 1, "top", top, "at least 1")
    return range(top + 1)


def equivariant(*stages: Stage) -> Scheme:
    return Scheme(*stages, orientation=Orientation.EQUIVARIANT)


def linear(*matrices: Matrix) -> list[Route]:
    """``M H W`` for each matrix, each with its own W."""
    return [Route(matrix, Linear(y)) for matrix in matrices]


def convolution(sigma: Function, *matrices: Matrix, own: bool = False) -> Stage:
    """``σ(Σ M H W)``; with ``own``, one more term ``H W``."""
    return Stage(*linear(*matrices), update=sigma(Linear(x) + m if own else m))


def around(rank: int, top: int, below: Callable[[int], Matrix], above: Callable[[int], Matrix]) -> list[Matrix]:
    """A neighbourhood through the rank below, and one through the rank above, where those exist."""
    return ([below(rank)] if rank > 0 else []) + ([above(rank)] if rank < top else [])


def across(rank: int, top: int) -> list[Matrix]:
    """The signed incidences from the rank below and from the rank above."""
    return around(rank, top, lambda r: B(r).T, lambda r: B(r + 1))


def powers(matrix: Matrix, order: int) -> list[Matrix]:
    require(order >= 1, "The order", order, "at least 1")
    return [matrix**k for k in range(1, order + 1)]


def laplacians(rank: int, top: int, scale: bool) -> list[Matrix]:
    return around(rank, top, lambda r: Ld(r, scale), lambda r: Lu(r, scale))
