"""The low end of the spectrum of a graph's normalised Laplacian."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

DENSE_NODES = 200  # below this, LAPACK beats the set-up of a sparse solver
FEW_CYCLES = 5000  # a forest factors with no fill, and each further edge adds little
THIN = 4  # a grid's band is about √n wide, an expander's about n


def lowest_modes(A: Any, k: int) -> NDArray[np.float64]:
    """Up to k unit eigenvectors, lowest first, leaving out those of eigenvalue 0."""
    degree = A.sum(axis=1)
    linked = np.flatnonzero(degree)
    if k == 0 or len(linked) == 0:
        return np.zeros((len(degree), 0))
    A, root = A if len(linked) == len(degree) else A[linked][:, linked], np.sqrt(degree[linked])
    components, component = scipy.sparse.csgraph.connected_components(A, directed=False)
    k = min(k, len(linked) - components)
    if len(linked) <= max(DENSE_NODES, 4 * k):
        vectors = np.linalg.eigh(-A.toarray() / np.outer(root, root))[1][:, components : components + k]
    else:
        scale = scipy.sparse.diags_array(1 / root)
        trivial = root / np.sqrt(np.bincount(component, root**2))[component]
        vectors = _sparse_modes((scale @ A @ scale).tocsr(), k, trivial, component)
    modes = np.zeros((len(degree), k))
    modes[linked] = vectors * _signs(vectors)
    return modes


def _sparse_modes(S: Any, k: int, trivial: NDArray[Any], component: NDArray[Any]) -> NDArray[np.float64]:
    """Lanczos on a matrix whose top eigenvectors are the wanted ones.

    Thin graphs (paths, meshes, trees) have tiny eigenvalue gaps, on which Lanczos stalls, but
    cheap factors: for them the matrix is the inverse Laplacian. The others would fill a factor
    in, and converge on ``2I + S`` itself.
    """
    n = S.shape[0]
    identity = scipy.sparse.eye_array(n)
    if _is_thin(S):
        shifted = ((1 + 1e-12) * identity - S).tocsc()
        options = {"SymmetricMode": True}
        apply = scipy.sparse.linalg.splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).solve
    else:
        apply = (2 * identity + S).dot

    def deflate(x: NDArray[Any]) -> NDArray[Any]:
        return x - trivial * np.bincount(component, trivial * x)[component]

    start = deflate(np.random.default_rng(0).standard_normal(n))
    matrix = scipy.sparse.linalg.LinearOperator((n, n), lambda x: deflate(apply(deflate(x))), dtype=np.float64)
    _, vectors = scipy.sparse.linalg.eigsh(matrix, k, which="LA", v0=start, ncv=min(n, max(3 * k, 32)), tol=1e-8)
    return vectors[:, ::-1]


def _is_thin(S: Any) -> bool:
    """Whether the graph is nearly a forest, or has an ordering with a narrow band."""
    n, entries = S.shape[0], S.tocoo()
    position = np.argsort(scipy.sparse.csgraph.reverse_cuthill_mckee(S, symmetric_mode=True))
    band = np.abs(position[entries.row] - position[entries.col]).mean()
    return S.nnz / 2 - n < FEW_CYCLES or band <= THIN * np.sqrt(n)


def _signs(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    skew, size = (vectors**3).sum(axis=0), (np.abs(vectors) ** 3).sum(axis=0)
    first = np.argmax(np.abs(vectors) > 1e-3 * np.abs(vectors).max(axis=0), axis=0)
    return np.sign(np.where(np.abs(skew) > 1e-6 * size, skew, vectors[first, np.arange(vectors.shape[1])]))
