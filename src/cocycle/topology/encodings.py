"""Features made from the edges alone. Each complex of a batch gets what it would get by itself."""

from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse
import torch
from jaxtyping import Float
from numpy.typing import NDArray
from torch import Tensor

from cocycle.errors import require
from cocycle.ops import Operator
from cocycle.ops.jit import prange, threaded
from cocycle.ops.pattern import Indices
from cocycle.topology.complex import Complex
from cocycle.topology.constructors import graph
from cocycle.topology.limits import require_at_most
from cocycle.topology.spectrum import lowest_modes
from cocycle.topology.structure import ORIENTED

__all__ = ["as_graph", "degrees", "laplacian_eigenvectors", "random_walk_returns"]

MAX_WALK_WORK = 50_000_000_000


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
    return _tensor(np.log1p(_adjacency(K).sum(axis=1))[:, None])


def laplacian_eigenvectors(K: Complex, k: int) -> Float[Tensor, "nodes k"]:
    """The k lowest non-trivial eigenvectors of each complex's normalised Laplacian.

    One trivial vector per connected component is left out, and zeros pad a complex with fewer
    than k others. Each has mean square 1, and the sign that makes the sum of its cubes positive.
    Where that sum is zero, or an eigenvalue repeats, the choice depends on the nodes' order.
    """
    require(k >= 0, "The number of eigenvectors", k, "at least 0")
    A, bounds = _adjacency(K), K.structure.starts(0)
    vectors = np.zeros((K.count(0), k))
    for start, stop in pairwise(bounds):
        modes = lowest_modes(A[start:stop, start:stop], k) * np.sqrt(stop - start)
        vectors[start:stop, : modes.shape[1]] = modes
    return _tensor(vectors)


def random_walk_returns(K: Complex, steps: int, max_work: int = MAX_WALK_WORK) -> Float[Tensor, "nodes steps"]:
    """The exact probability that a random walk is back at its start after 1, ..., ``steps`` steps.

    >>> from cocycle import graph
    >>> random_walk_returns(graph([(0, 1), (1, 2), (2, 0)]), 3)[0]
    tensor([0.0000, 0.5000, 0.2500])
    """
    require(steps >= 0, "The number of steps", steps, "at least 0")
    finding = f"Walks of {steps} steps from every node may cross {{}} edges"
    require_at_most(walk_work(K, steps), max_work, "max_work", finding, "Ask for fewer steps")
    A = _adjacency(K)
    degree = A.sum(axis=1)
    scale = np.divide(1, np.sqrt(degree), out=np.zeros_like(degree), where=degree > 0)
    S = scipy.sparse.diags_array(scale) @ A @ scipy.sparse.diags_array(scale)
    returns = np.zeros((K.count(0), steps))
    _returns(S.indptr.astype(np.int64), S.indices.astype(np.int64), S.data, returns)
    return _tensor(returns)


def walk_work(K: Complex, steps: int) -> int:
    """A bound on the number of arcs that `random_walk_returns` visits."""
    arcs_in_complex = np.repeat(2.0 * K.structure.sizes(1), K.structure.sizes(0))
    A, walks, work = Operator(K.arcs).to_scipy(), np.ones(K.count(0)), 0.0
    for _ in range((steps + 1) // 2):
        walks = np.minimum(A @ walks, arcs_in_complex)
        work += walks.sum()
    return int(work)


@threaded
def _returns(threads: int, indptr: Indices, columns: Indices, S: NDArray[Any], returns: NDArray[Any]) -> None:
    """For symmetric S, ``(S^(a+b))_vv = ⟨S^a e_v, S^b e_v⟩``, so each walk goes only half way."""
    nodes, steps = returns.shape
    for thread in prange(threads):
        mass, reached = np.zeros((2, nodes)), np.empty((2, nodes + 1), np.int64)
        for origin in range(thread, nodes, threads):
            now, count = 0, 1
            mass[now, origin], reached[now, 0] = 1.0, origin
            for step in range(0, steps, 2):
                new, found = 1 - now, 0
                for v in reached[now, :count]:
                    for arc in range(indptr[v], indptr[v + 1]):
                        u, moved = columns[arc], S[arc] * mass[now, v]
                        reached[new, found] = u
                        found += (mass[new, u] == 0) & (moved > 0)
                        mass[new, u] += moved
                odd = even = 0.0
                for u in reached[new, :found]:
                    odd, even = odd + mass[new, u] * mass[now, u], even + mass[new, u] ** 2
                returns[origin, step] = odd
                if step + 1 < steps:
                    returns[origin, step + 1] = even
                for v in reached[now, :count]:
                    mass[now, v] = 0
                now, count = new, found
            for v in reached[now, :count]:
                mass[now, v] = 0


def _adjacency(K: Complex) -> Any:
    weights = K.arcs.from_edges(K.weights[1].cpu()) if 1 in K.weights else None
    A = Operator(K.arcs, weights).to_scipy().astype(np.float64)
    A.eliminate_zeros()
    return A


def _tensor(values: NDArray[Any]) -> Tensor:
    return torch.from_numpy(values).to(torch.get_default_dtype())
