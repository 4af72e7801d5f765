"""The neighbourhoods that routes run along."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from cocycle import ops
from cocycle.errors import require_rate
from cocycle.scheme.context import Context, Pairs, Rank, Regime
from cocycle.scheme.matrices import Computed, Diagonal, Entrywise, Fixed, Matrix, Named, Sparse, fixed_operator
from cocycle.scheme.notation import Printer
from cocycle.scheme.weighting import degree
from cocycle.topology import Complex, Domain, triples
from cocycle.topology.structure import ORIENTED

WHOLE = "complex"


def B(rank: int) -> Matrix:
    """The signed incidence: faces receive, and cells of the rank send. ``B(rank).T`` goes upward."""
    return Fixed(f"B_{rank}", rank - 1, rank, Complex.boundary, rank)


def C(lower: int, higher: int, name: str | None = None) -> Matrix:
    """Containment, without signs: the lower rank receives, and the higher sends."""
    return Fixed(name or f"C_{{{lower},{higher}}}", lower, higher, Complex.incidence, lower, higher, nonnegative=True)


class _Incident(Named):
    """Unsigned, but able to tell an oriented message the signs."""

    def __init__(self, name: str, unsigned: Matrix, signed: Matrix) -> None:
        super().__init__(name, unsigned)
        self.signed = signed

    def pairs(self, context: Context) -> Pairs:
        return replace(super().pairs(context), signs=lambda _: self.signed.operator(context).like(context.like).values)


def faces(rank: int) -> Matrix:
    """Each cell of a rank receives messages from the cells of its boundary."""
    return _Incident(f"|B_{rank}|ᵀ", C(rank - 1, rank).T, B(rank).T)


def cofaces(rank: int) -> Matrix:
    """Each cell of a rank receives messages from the cells that it bounds."""
    return _Incident(f"|B_{rank + 1}|", C(rank, rank + 1), B(rank + 1))


class Triples(Matrix):
    nonnegative = True

    def __init__(self, rank: int, via: int, itself: bool) -> None:
        super().__init__(rank, rank, ("triples", via, itself), fixed=False)
        self.rank, self.via, self.itself = rank, via, itself

    def pairs(self, context: Context) -> Pairs:
        found = triples.triples(context.K, self.rank, self.via, self.itself, context.max_pairs)

        def signed() -> list[ops.Operator]:
            with torch.inference_mode(False):  # they are cached, and may later meet autograd
                both = map(torch.from_numpy, triples.signs(context.K, self.rank, self.via, found))
                return [found.senders.with_values(some) for some in both]

        def signs(end: str) -> Tensor:
            return context.K.structure.remember((self, "signs"), signed)[end == "z"].like(context.like).values

        return Pairs(found.senders, {"x": self.rank, "y": self.rank, "z": self.via}, found.bridges, signs)

    def _operator(self, context: Context) -> ops.Operator:
        return self.pairs(context).operator

    def show(self, printer: Printer) -> str:
        name = f"{'up' if self.via > self.rank else 'down'}_{self.rank}"
        return f"{name} ∪ I" if self.itself else name


def upper(rank: int, itself: bool = False) -> Matrix:
    """Each cell x receives messages from every other cell y of each coface z. With ``itself``, also x, with z = 0."""
    return Triples(rank, rank + 1, itself)


def lower(rank: int, itself: bool = False) -> Matrix:
    """Each cell x receives messages from every other cell y that has a face z of x."""
    return Triples(rank, rank - 1, itself)


def _off_diagonal(shared: Sparse) -> Sparse:
    entries = shared.tocoo()
    other = entries.row != entries.col
    return scipy.sparse.csr_array((np.ones(other.sum()), (entries.row[other], entries.col[other])), shared.shape)


class _Adjacency(Entrywise):
    def __init__(self, shared: Matrix, along_edges: bool) -> None:
        super().__init__("offdiag({})", _off_diagonal, shared, nonnegative=True)
        self.along_edges = along_edges

    def form(self, context: Context) -> ops.Operator:
        if self.along_edges and context.K.domain in ORIENTED:
            return fixed_operator(context.K.arcs, np.ones(context.K.arcs.entries))
        return super().form(context)


def _relays(regime: Regime, rank: int) -> bool:
    """Whether lower neighbours are many, and share only one face, so that going through it counts each once."""
    return regime.crowded and (regime.domain is Domain.SIMPLICIAL or (rank == 1 and regime.domain in ORIENTED))


def adjacent(rank: int, via: int, name: str | None = None) -> Matrix:
    """1 between distinct cells of a rank that share any cell of rank ``via``."""
    bridge = C(rank, via) if rank < via else C(via, rank).T
    shared = bridge @ bridge.T

    def relay(regime: Regime) -> Matrix | None:  # pairs through a lower rank are quadratic at a hub
        return shared - degree(bridge) if via == rank - 1 and _relays(regime, rank) else None

    body = _Adjacency(shared, along_edges=(rank, via) == (0, 1))
    return Named(name or f"A_{{{rank},{via}}}", body, relay=relay)


def Au(rank: int) -> Matrix:
    """The 0/1 adjacency of cells that share a coface."""
    return adjacent(rank, rank + 1, f"Au_{rank}")


def Ad(rank: int) -> Matrix:
    """The 0/1 adjacency of cells that share a face."""
    return adjacent(rank, rank - 1, f"Ad_{rank}")


def spectral_bound(rank: int, on: int) -> Diagonal:
    """For the cells of rank ``on``, their complex's largest row sum of ``|B_r|ᵀ|B_r| + |B_r+1||B_r+1|ᵀ``."""
    sums = degree(cofaces(rank) @ cofaces(rank).T + faces(rank) @ faces(rank).T)

    def entries(context: Context) -> Tensor:
        largest = ops.maximum(context.K.membership(rank).pattern, sums.entries(context))
        return context.K.membership(on).T @ largest

    return Diagonal(on, ("bound", rank), lambda _: f"s_{rank}", entries)


def _laplacian(name: str, rank: int, via: int, scale: bool) -> Matrix:
    incidence = B(via) if via > rank else B(rank).T
    back = spectral_bound(rank, via) ** -1 @ incidence.T if scale else incidence.T
    return _named_laplacian(name, rank, incidence @ back, scale)


def _named_laplacian(name: str, rank: int, body: Matrix, scale: bool) -> Matrix:
    return Named(f"{name} / s_{rank}", body, binding=2) if scale else Named(name, body)


def Ld(rank: int, scale: bool = False) -> Matrix:
    """``B_rᵀ B_r``. With ``scale``, divided by a bound s_r on the spectrum of each complex's L_r."""
    return _laplacian(f"Ld_{rank}", rank, rank - 1, scale)


def Lu(rank: int, scale: bool = False) -> Matrix:
    """``B_r+1 B_r+1ᵀ``."""
    return _laplacian(f"Lu_{rank}", rank, rank + 1, scale)


def L(rank: int, scale: bool = False) -> Matrix:
    """The Hodge Laplacian."""
    body = Ld(rank, scale) + Lu(rank, scale) if rank else Lu(rank, scale)
    return _named_laplacian(f"L_{rank}", rank, body, scale)


def unsigned_Ld(rank: int) -> Matrix:
    """``|Ld_r|``, entrywise."""
    shared = faces(rank) @ faces(rank).T
    return Named(f"|Ld_{rank}|", abs(Ld(rank)), relay=lambda regime: shared if _relays(regime, rank) else None)


def _membership(K: Complex, ranks: tuple[int, ...]) -> Any:
    return scipy.sparse.hstack([K.membership(rank).to_scipy() for rank in ranks])


def _selection(K: Complex, rank: int, ranks: tuple[int, ...]) -> Any:
    before = sum(K.count(other) for other in ranks[: ranks.index(rank)])
    own = np.arange(K.count(rank))
    return ops.Operator(ops.Pattern.uniform(before + own[:, None], sum(map(K.count, ranks))))


UNSIGNED = (Complex.incidence, _membership, _selection)
"""What makes the fixed matrices that need no orientations."""


def union(*ranks: int) -> Rank:
    """The name of the rows that list the cells of several ranks, one rank after another."""
    return ranks[0] if len(ranks) == 1 else "+".join(map(str, ranks))


def whole(*ranks: int) -> Matrix:
    """Each complex of a batch receives messages from all of its cells of these ranks. The transpose sends back."""
    return Fixed(f"G_{{{union(*ranks)}}}", WHOLE, union(*ranks), _membership, ranks, nonnegative=True)


def select(rank: int, among: tuple[int, ...]) -> Matrix:
    """Picks the rows of one rank from a `union`."""
    return Fixed(f"S_{rank}", rank, union(*among), _selection, rank, among, nonnegative=True)


class Dropped(Computed):
    def __init__(self, matrix: Matrix, rate: float) -> None:
        def make(context: Context) -> ops.Operator:
            whole = matrix.operator(context)
            return whole.with_values(ops.dropout(whole.like(context.like).values, rate, context.training))

        super().__init__(lambda p: f"drop({matrix.show(p)})", matrix.rows, matrix.columns, make)
        self.parts = (matrix,)


def dropped(matrix: Matrix, rate: float) -> Matrix:
    """In training, each entry is left out with some probability, and the others are scaled up."""
    require_rate("The rate of dropped incidences", rate)
    return Dropped(matrix, rate) if rate else matrix
