"""What liftings need of a complex, and what becomes of the data on its cells."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from cocycle.errors import InputError, require
from cocycle.ops import Pattern
from cocycle.topology.complex import KINDS, Complex
from cocycle.topology.limits import MAX_RANK
from cocycle.topology.structure import Domain, Structure


def sum_features(K: Complex) -> Complex:
    """Give each rank that has no features the sum of its faces' features."""
    features: dict[int, Tensor] = dict(K.features)
    require(0 in features, "The number of node features", 0, "at least 1")
    for rank in range(1, K.rank + 1):
        if rank not in features:
            features[rank] = K.incidence(rank - 1).T @ features[rank - 1]
    return K.with_features(features)


def keeping(K: Complex, structure: Structure, up_to: int, **new: dict[int, Tensor]) -> Complex:
    """New cells, with the data of the ranks that they leave as they were, and any new data of each kind."""
    data: dict[str, Any] = {
        kind: {rank: values for rank, values in getattr(K, kind).items() if rank <= up_to} | new.get(kind, {})
        for kind in KINDS
    }
    return replace(K, structure=structure, **data)


def as_hypergraph(K: Complex, hyperedges: Pattern) -> Complex:
    return keeping(K, K.structure.with_cells(Domain.HYPERGRAPH, [hyperedges]), up_to=0)


def require_rank(rank: int) -> None:
    require(1 <= rank <= MAX_RANK, "rank", rank, f"from 1 to {MAX_RANK}")


def points(K: Complex, lifting: str) -> Tensor:
    if 0 not in K.features:
        raise InputError(
            f"The lifting {lifting} measures distances between node features, but this complex has none. "
            "Build it with x, or use with_features."
        )
    return K.features[0]


def require_hypergraph(K: Complex, lifting: str) -> None:
    if K.domain != Domain.HYPERGRAPH:
        raise InputError(
            f"The lifting {lifting} takes a hypergraph, but got a complex of the {K.domain} domain. "
            "Lift it first, with hyperedges or khop."
        )
