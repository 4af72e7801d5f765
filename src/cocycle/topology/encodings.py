"""Structural and positional encodings. Each complex of a batch gets what it would get by itself."""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from jaxtyping import Float
from numpy.typing import NDArray
from torch import Tensor

from cocycle.errors import require
from cocycle.ops import Operator
from cocycle.ops.cpu.memory import scratch
from cocycle.ops.cpu.tile import Size, block, put_block, size, zero_block
from cocycle.ops.pattern import Indices
from cocycle.ops.threads import Thread, threaded
from cocycle.topology.complex import Complex
from cocycle.topology.constructors import graph
from cocycle.topology.limits import require_at_most
from cocycle.topology.spectrum import Floats, lowest_modes
from cocycle.topology.structure import ORIENTED

__all__ = ["as_graph", "degrees", "laplacian_eigenvectors", "random_walk_returns"]

MAX_WALK_WORK = 50_000_000_000
WALKS_PER_PASS = 16  # walks that share a pass over the arcs, where most would cross the same ones


def as_graph(K: Complex) -> tuple[Complex, Indices]:
    """A graph to encode, and where K's nodes lie in it.

    That is K itself if it has edges. Otherwise each cell becomes a node, joined to its members.
    """
    if K.domain in ORIENTED:
        return K, np.arange(K.count(0))
    S = K.structure
    order = np.argsort(np.concatenate([K.membership(r).pattern.rows for r in range(K.rank + 1)]), kind="stable")
    nodes, *cells = np.split(np.argsort(order), np.cumsum(K.counts)[:-1])
    pairs = [np.stack([nodes[some.columns], at[some.rows]], axis=1) for some, at in zip(S.cells, cells, strict=True)]
    G = graph(np.concatenate(pairs), nodes=len(order))
    return Complex(G.structure.regrouped(S.counts.sum(axis=1))), nodes


def degrees(K: Complex) -> Float[Tensor, "nodes 1"]:
    """``log(1 + degree)``, where the degree sums the edges' weights."""
    weights = K.weights[1].cpu().double().numpy(force=True).repeat(2) if 1 in K.weights else None
    return _tensor(np.log1p(np.bincount(K.edges.ravel(), weights, K.count(0)))[:, None])


def laplacian_eigenvectors(K: Complex, k: int) -> Float[Tensor, "nodes k"]:
    """The Laplacian positional encoding: the k lowest non-trivial eigenvectors of each normalised Laplacian.

    One trivial vector per connected component is left out, and zeros pad a complex with fewer
    than k others. Each has mean square 1, and the sign that makes the sum of its cubes positive.
    Where that sum is zero, or an eigenvalue repeats, the choice depends on the nodes' order.
    """
    require(k >= 0, "The number of eigenvectors", k, "at least 0")
    sizes = K.structure.sizes(0)
    return _tensor(lowest_modes(_adjacency(K), K.structure.starts(0), k) * np.repeat(np.sqrt(sizes), sizes)[:, None])


def random_walk_returns(K: Complex, steps: int, max_work: int = MAX_WALK_WORK) -> Float[Tensor, "nodes steps"]:
    """The random-walk structural encoding (RWSE): the exact return probabilities after 1, ..., ``steps`` steps.

    >>> from cocycle import graph
    >>> random_walk_returns(graph([(0, 1), (1, 2), (2, 0)]), 3)[0]
    tensor([0.0000, 0.5000, 0.2500])
    """
    require(steps >= 0, "The number of steps", steps, "at least 0")
    finding = f"Walks of {steps} steps from every node may cross {{}} edges"
    require_at_most(work := walk_work(K, steps), max_work, "max_work", finding, "Ask for fewer steps")
    A = _adjacency(K)
    degree = A.sum(axis=1)
    scale = np.divide(1, np.sqrt(degree), out=np.zeros_like(degree), where=degree > 0)
    S = scipy.sparse.diags_array(scale) @ A @ scipy.sparse.diags_array(scale)
    overlap = WALKS_PER_PASS * work >= 2.0 * K.structure.sizes(1) @ K.structure.sizes(
        0
    )  # else each walk is better alone
    lanes = WALKS_PER_PASS if overlap else 1
    returns = np.zeros((groups := -(-K.count(0) // lanes), steps, lanes))
    _returns(S.indptr.astype(np.int64), S.indices.astype(np.int64), S.data, returns, size(lanes))
    return _tensor(returns.mT.reshape(groups * lanes, steps)[: K.count(0)])


def walk_work(K: Complex, steps: int) -> int:
    """A bound on the number of arcs that `random_walk_returns` visits."""
    arcs_in_complex = np.repeat(2.0 * K.structure.sizes(1), K.structure.sizes(0))
    A, walks, work = Operator(K.arcs).to_scipy(), np.ones(K.count(0)), 0.0
    for _ in range((steps + 1) // 2):
        walks = np.minimum(A @ walks, arcs_in_complex)
        work += walks.sum()
    return int(work)


@threaded
def _returns(thread: Thread, indptr: Indices, columns: Indices, S: Floats, returns: Floats, walkers: Size) -> None:
    """For symmetric S, ``(S^(a+b))_vv = ⟨S^a e_v, S^b e_v⟩``, so each walk goes only half way.

    Some consecutive nodes set out together, each in its own lane. ``returns`` is groups × steps × lanes.
    """
    nodes, (groups, steps, lanes) = len(indptr) - 1, returns.shape
    mass, next_mass = scratch(nodes, lanes, S).reshape(nodes, lanes), scratch(nodes, lanes, S).reshape(nodes, lanes)
    reached, next_reached, seen = (
        np.empty(nodes + 1, np.int64),
        np.empty(nodes + 1, np.int64),
        np.zeros(nodes, np.bool_),
    )
    nothing = zero_block(mass, walkers)
    for group in range(thread[0], groups, thread[1]):
        count = min(lanes, nodes - group * lanes)
        for lane in range(count):
            reached[lane], mass[group * lanes + lane, lane] = group * lanes + lane, 1.0
        for step in range(0, steps, 2):
            found = 0
            for v in reached[:count]:
                moving = block(mass, v, walkers)
                for arc in range(indptr[v], indptr[v + 1]):
                    u = next_reached[found] = columns[arc]
                    found, seen[u] = found + (not seen[u]), True
                    put_block(next_mass, u, block(next_mass, u, walkers) + S[arc] * moving)
            odd = even = nothing
            for u in next_reached[:found]:
                arrived, seen[u] = block(next_mass, u, walkers), False
                odd, even = odd + arrived * block(mass, u, walkers), even + arrived * arrived
            put_block(returns[group], step, odd)
            if step + 1 < steps:
                put_block(returns[group], step + 1, even)
            for v in reached[:count]:
                put_block(mass, v, nothing)
            mass, next_mass, reached, next_reached, count = next_mass, mass, next_reached, reached, found
        for v in reached[:count]:
            put_block(mass, v, nothing)


def _adjacency(K: Complex) -> Any:
    weights = K.arcs.from_edges(K.weights[1].cpu()) if 1 in K.weights else None
    A = Operator(K.arcs, weights).to_scipy().astype(np.float64)
    A.eliminate_zeros()
    return A


def _tensor(values: NDArray[Any]) -> Tensor:
    return torch.from_numpy(values).to(torch.get_default_dtype())
