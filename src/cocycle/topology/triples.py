"""Neighbours together with the cells that they share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cocycle.ops import Operator, Pattern
from cocycle.ops.jit import compiled
from cocycle.ops.pattern import Indices, offsets
from cocycle.topology.complex import Complex
from cocycle.topology.neighbourhoods import bridges, require_few_pairs


class Triples(NamedTuple):
    """Each entry is a receiver x, another cell y of its rank, and a bridge z incident to both.

    The two patterns have the same rows; their columns give y and z. A cell's triple with
    itself has no bridge, and names the column after the last one.
    """

    senders: Operator
    bridges: Pattern
    own_incidence: Indices
    sender_incidence: Indices


def triples(K: Complex, rank: int, via: int, itself: bool, max_pairs: int) -> Triples:
    def build() -> Triples:
        bridge = bridges(K.structure, rank, via).pattern
        require_few_pairs(bridge, rank, via, max_pairs)
        members, order = bridge.transposition
        sizes = np.diff(offsets(members.sizes[bridge.columns] - 1)[bridge.indptr]) + itself
        indptr = offsets(sizes)
        found = np.empty((4, indptr[-1]), np.int64)
        _list(bridge.indptr, bridge.columns, members.indptr, members.columns, order, itself, found)
        senders = Operator(Pattern(indptr, found[0], bridge.shape[0]))
        return Triples(senders, Pattern(indptr, found[1], bridge.shape[1] + itself), found[2], found[3])

    return K.structure.remember(("triples", rank, via, itself), build)


def signs(K: Complex, rank: int, via: int, found: Triples) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """What turns y, and what turns z, to x's orientation."""
    B = K.boundary(via) if via > rank else K.boundary(rank).T
    values = np.append(B.values.numpy(), 1.0)  # the last is for a cell's triple with itself
    return values[found.own_incidence] * values[found.sender_incidence], values[found.own_incidence]


@compiled
def _list(
    indptr: Indices, shared: Indices, starts: Indices, members: Indices, order: Indices, itself: bool, found: Indices
) -> None:
    count = 0
    for x in range(len(indptr) - 1):
        for own in range(indptr[x], indptr[x + 1]):
            z = shared[own]
            for slot in range(starts[z], starts[z + 1]):
                if members[slot] != x:
                    found[0, count], found[1, count], found[2, count], found[3, count] = (
                        members[slot],
                        z,
                        own,
                        order[slot],
                    )
                    count += 1
        if itself:
            found[0, count], found[1, count], found[2, count], found[3, count] = x, len(starts) - 1, -1, -1
            count += 1
