"""The low end of the spectrum of a graph's normalised Laplacian, and of a surface's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from cocycle.ops.pattern import Indices

DENSE_NODES = 200  # below this, LAPACK beats the set-up of a sparse solver
DENSE_VERTICES = 400  # likewise, for the many modes of a surface
FEW_CYCLES = 5000  # a forest factors with no fill, and each further edge adds little
THIN = 4  # a grid's band is about √n wide, an expander's about n
STACK = 2**20  # numbers in a stack of dense matrices

Floats = NDArray[np.float64]


def lowest_modes(A: Any, starts: Indices, k: int) -> Floats:
    """Up to k unit eigenvectors of each graph, lowest first, leaving out those of eigenvalue 0. Zeros pad the rest.

    A holds the graphs side by side, and ``starts`` says where each begins and where the last one ends.
    """
    degree = A.sum(axis=1)
    modes, linked = np.zeros((len(degree), k)), np.flatnonzero(degree)
    if k == 0 or len(linked) == 0:
        return modes
    A, root = A if len(linked) == len(degree) else A[linked][:, linked], np.sqrt(degree[linked])
    _, component = scipy.sparse.csgraph.connected_components(A, directed=False)
    starts = np.searchsorted(linked, starts)
    sizes, pieces = np.diff(starts), np.diff(np.searchsorted(np.unique(component, return_index=True)[1], starts))
    dense = sizes <= np.maximum(DENSE_NODES, 4 * np.minimum(k, sizes - pieces))
    for graphs in _stacks(np.flatnonzero(dense & (sizes > 0)), sizes):
        nodes = starts[graphs, None] + np.arange(sizes[graphs[0]])
        modes[linked[nodes]] = _signed(_dense_modes(A, root, nodes, pieces[graphs], k))
    for graph in np.flatnonzero(~dense):
        own = slice(*starts[graph : graph + 2])
        vectors = _sparse_modes(A[own, own], root[own], component[own] - component[own].min(), k)
        modes[linked[own]] = _signed(vectors)
    return modes


def _stacks(graphs: Indices, sizes: Indices) -> Iterator[Indices]:
    """Graphs of one size, which LAPACK can take in one call."""
    for size in np.unique(sizes[graphs]):
        alike = graphs[sizes[graphs] == size]
        yield from np.array_split(alike, min(len(alike), -(-len(alike) * size**2 // STACK)))


def _dense_modes(A: Any, root: Floats, nodes: Indices, pieces: Indices, k: int) -> Floats:
    """Graphs × nodes × k, for a row of nodes and a number of components for each graph."""
    size, stack = nodes.shape[1], _blocks(A, nodes)
    vectors = np.linalg.eigh(-stack / (root[nodes][:, :, None] * root[nodes][:, None]))[1]
    wanted = pieces[:, None, None] + np.arange(k)
    return np.take_along_axis(vectors, wanted.clip(max=size - 1), axis=2) * (wanted < size)


def _sparse_modes(A: Any, root: Floats, component: Indices, k: int) -> Floats:
    """Lanczos on a matrix whose top eigenvectors are the wanted ones.

    Thin graphs (paths, meshes, trees) have tiny eigenvalue gaps, on which Lanczos stalls, but
    cheap factors: for them the matrix is the inverse Laplacian. The others would fill a factor
    in, and converge on ``2I + S`` itself.
    """
    n, scale = len(root), scipy.sparse.diags_array(1 / root)
    S, identity = (scale @ A @ scale).tocsr(), scipy.sparse.eye_array(n)
    mass = np.bincount(component, root**2)
    trivial = scipy.sparse.csr_array((root / np.sqrt(mass)[component], (component, np.arange(n))))
    back = trivial.T.tocsr()

    def deflate(x: Floats) -> Floats:
        return x - back @ (trivial @ x)

    apply = _solver((1 + 1e-12) * identity - S) if _is_thin(S) else (2 * identity + S).tocsr().dot

    def multiply(x: Floats) -> Floats:
        # The inverse magnifies any trace of the trivial vectors. And rounding picks the basis of a repeated
        # eigenvalue, so leaving out either deflation would change what saved models read.
        return deflate(apply(deflate(x)))

    start = deflate(np.random.default_rng(0).standard_normal(n))
    matrix = scipy.sparse.linalg.LinearOperator((n, n), multiply, dtype=np.float64)
    _, vectors = scipy.sparse.linalg.eigsh(matrix, k, which="LA", v0=start, ncv=min(n, max(3 * k, 32)), tol=1e-8)
    return vectors[:, ::-1]


def _is_thin(S: Any) -> bool:
    """Whether the graph is nearly a forest, or has an ordering with a narrow band."""
    n, entries = S.shape[0], S.tocoo()
    position = np.argsort(scipy.sparse.csgraph.reverse_cuthill_mckee(S, symmetric_mode=True))
    band = np.abs(position[entries.row] - position[entries.col]).mean()
    return S.nnz / 2 - n < FEW_CYCLES or band <= THIN * np.sqrt(n)


def _signed(vectors: Floats) -> Floats:
    """Each column with the sign that makes the sum of its cubes positive, or else its first large entry."""
    cubes, sizes = vectors * vectors * vectors, np.abs(vectors)
    skew, whole = cubes.sum(axis=-2, keepdims=True), np.abs(cubes).sum(axis=-2, keepdims=True)
    first = np.argmax(sizes > 1e-3 * sizes.max(axis=-2, keepdims=True), axis=-2, keepdims=True)
    return vectors * np.sign(np.where(np.abs(skew) > 1e-6 * whole, skew, np.take_along_axis(vectors, first, axis=-2)))


def surface_modes(stiffness: Any, mass: Floats, k: int) -> Iterator[tuple[Indices, Floats, Floats]]:
    """The k lowest solutions of ``S φ = λ M φ`` on each connected piece, or all that it has, with ``φᵀ M φ = 1``.

    Pieces of one size come together, as their vertices (pieces × n), λ (pieces × k) and φ (pieces × n × k).
    Both solvers invert the matrix, since slivers give it eigenvalues so large that they would drown the low ones.
    """
    _, piece = scipy.sparse.csgraph.connected_components(stiffness, directed=False)
    order, sizes, areas = np.argsort(piece, kind="stable"), np.bincount(piece), np.bincount(piece, mass)
    share, starts = mass / areas[piece], np.cumsum(sizes) - sizes
    shifted = (stiffness + scipy.sparse.diags_array(share)).tocsr()[order][:, order]
    for pieces in _stacks(np.arange(len(sizes)), sizes):
        places = starts[pieces, None] + np.arange(size := sizes[pieces[0]])
        nodes = order[places]
        root = np.sqrt(share[nodes])[:, :, None]
        if size <= DENSE_VERTICES:
            values, vectors = np.linalg.eigh(root * np.linalg.inv(_blocks(shifted, places)) * root.mT)
        else:
            found = [_top_of_inverse(shifted[own][:, own], r[:, 0], k) for own, r in zip(places, root, strict=True)]
            values, vectors = map(np.stack, zip(*found, strict=True))
        values, vectors = values[:, : -k - 1 : -1].clip(1e-12, 1), vectors[:, :, : -k - 1 : -1]
        yield nodes, (1 / values - 1) / areas[pieces, None], vectors / np.sqrt(mass[nodes])[:, :, None]


def _top_of_inverse(A: Any, root: Floats, k: int) -> tuple[Floats, Floats]:
    """The k largest eigenpairs of ``root · A⁻¹ · root``, ascending.

    Lanczos can miss copies of a repeated eigenvalue, so the search goes on beside what is found until it finds no more.
    """
    solve, n, random = _solver(A), len(root), np.random.default_rng(0)
    values, vectors = np.empty(0), np.empty((n, 0))

    def multiply(x: Floats) -> Floats:
        return root * solve(root * x) - vectors @ (values * (x @ vectors))

    def top(count: int, tolerance: float) -> Any:
        matrix = scipy.sparse.linalg.LinearOperator((n, n), multiply, dtype=np.float64)
        return scipy.sparse.linalg.eigsh(matrix, count, which="LA", v0=random.standard_normal(n), tol=tolerance)

    while not len(values) or top(1, 1e-3)[0][0] > values[0] * (1 + 1e-7):
        values, vectors = map(np.hstack, zip((values, vectors), top(k, 1e-10), strict=True))
        best = np.argsort(values)[-k:]
        values, vectors = values[best], vectors[:, best]
    return values, vectors


def _solver(A: Any) -> Any:
    """For a positive definite matrix."""
    return scipy.sparse.linalg.splu(
        A.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
    ).solve


def _blocks(A: Any, nodes: Indices) -> Floats:
    """The dense diagonal block of each row of consecutive nodes."""
    entries, stack = A[nodes.ravel()].tocoo(), np.zeros((*nodes.shape, nodes.shape[1]))
    graph, row = np.divmod(entries.row, nodes.shape[1])
    stack[graph, row, entries.col - nodes[graph, 0]] = entries.data
    return stack
