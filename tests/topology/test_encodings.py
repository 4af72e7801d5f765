import networkx as nx
import numpy as np
import pytest
import scipy.sparse.linalg
import torch
from torch.testing import assert_close

import cocycle
from cocycle import encodings

GRAPHS = {
    "small, in pieces": nx.disjoint_union_all([nx.karate_club_graph(), nx.path_graph(4), nx.empty_graph(2)]),
    "long path": nx.path_graph(1500),
    "grid, with double eigenvalues": nx.grid_2d_graph(25, 25),
    "expander, in pieces": nx.disjoint_union_all(
        [nx.gnm_random_graph(900, 8000, 0), nx.path_graph(3), nx.empty_graph(1)]
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_eigenvectors_are_the_lowest_non_trivial_ones(name):
    G = GRAPHS[name]
    L = nx.normalized_laplacian_matrix(G).toarray()
    values = np.linalg.eigvalsh(L)[nx.number_connected_components(G) :][:6]
    V = encodings.laplacian_eigenvectors(cocycle.from_networkx(G), 6).double().numpy()
    np.testing.assert_allclose(L @ V, V * values, atol=1e-4)
    np.testing.assert_allclose(V.T @ V / len(G), np.eye(6), atol=1e-4)
    np.testing.assert_allclose(np.diag(V.T @ L @ V) / len(G), values, rtol=1e-3)


def test_a_repeated_eigenvalue_keeps_the_basis_that_saved_models_read():
    """Rounding picks the basis, so this spells out the arithmetic that they were trained on."""
    G = nx.convert_node_labels_to_integers(nx.hypercube_graph(11))
    n, root = len(G), np.full(len(G), np.sqrt(11))
    scale, piece = scipy.sparse.diags_array(1 / root), np.zeros(n, int)
    shifted = 2 * scipy.sparse.eye_array(n) + (scale @ nx.to_scipy_sparse_array(G, dtype=float) @ scale).tocsr()
    trivial = root / np.sqrt(np.bincount(piece, root**2))

    def deflate(x):
        return x - trivial * np.bincount(piece, trivial * x)

    matrix = scipy.sparse.linalg.LinearOperator((n, n), lambda x: deflate(shifted @ deflate(x)), dtype=float)
    start = deflate(np.random.default_rng(0).standard_normal(n))
    expected = scipy.sparse.linalg.eigsh(matrix, 8, which="LA", v0=start, ncv=32, tol=1e-8)[1][:, ::-1]
    V = encodings.laplacian_eigenvectors(cocycle.graph(list(G.edges), nodes=n), 8).double().numpy()
    np.testing.assert_allclose(abs(V.T @ expected) / np.sqrt(n), np.eye(8), atol=1e-4)


def test_eigenvectors_are_padded_and_ignore_the_numbering():
    assert not encodings.laplacian_eigenvectors(cocycle.graph([(0, 1), (1, 2)]), 4)[:, 2:].any()
    G = nx.karate_club_graph()
    order = np.random.default_rng(0).permutation(34).tolist()
    plain, shuffled = (cocycle.graph(list(G.edges), nodes=nodes) for nodes in (34, order))
    assert_close(encodings.laplacian_eigenvectors(shuffled, 4), encodings.laplacian_eigenvectors(plain, 4)[order])


@pytest.mark.parametrize("steps", [1, 6, 7])
@pytest.mark.parametrize("G", [GRAPHS["small, in pieces"], nx.lollipop_graph(3, 300)], ids=["together", "alone"])
def test_returns_are_the_diagonals_of_the_walk_matrix_powers(G, steps):
    A = torch.tensor(nx.to_numpy_array(G))
    P = A / A.sum(1, keepdim=True).clamp(min=1)
    expected = torch.stack([P.matrix_power(k + 1).diag() for k in range(steps)], dim=1)
    assert_close(encodings.random_walk_returns(cocycle.from_networkx(G), steps), expected.float())


def test_each_complex_of_a_batch_is_encoded_alone():
    alike = [nx.gnm_random_graph(7, edges, seed=edges) for edges in range(12)]  # in pieces, and with isolated nodes
    graphs = nx.karate_club_graph(), nx.empty_graph(1), *alike, nx.lollipop_graph(4, 300), nx.empty_graph(0)
    parts = [cocycle.from_networkx(G) for G in graphs]
    for encode in (
        encodings.degrees,
        lambda K: encodings.laplacian_eigenvectors(K, 3),
        lambda K: encodings.random_walk_returns(K, 4),
    ):
        assert_close(encode(cocycle.batch(parts)), torch.cat([encode(K) for K in parts]))


def test_long_walks_through_a_hub_are_refused():
    star = cocycle.graph(np.stack([np.zeros(200_000, int), np.arange(1, 200_001)], axis=1))
    with pytest.raises(cocycle.TooLarge, match="max_work"):
        encodings.random_walk_returns(star, 8)
