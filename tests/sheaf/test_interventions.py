import networkx as nx
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import cocycle
from cocycle import InputError, ops
from cocycle.sheaf import Diagonal, General, Orthogonal, Sheaf, SheafNetwork, identity_maps, nearest_flat
from cocycle.topology import holonomy, readouts

EDGES = [*nx.gnp_random_graph(12, 0.4, seed=0).edges, (12, 13), (13, 14), (12, 14)]  # node 15 is alone


def graph(**data):
    return cocycle.graph(EDGES, x=torch.randn(16, 3, dtype=torch.float64), **data)


def turning(K, angles):
    return Sheaf(K.arcs, ops.exponential(angles[:, None].double(), 2))


def angles_of(sheaf):
    T = sheaf.transports()
    return torch.atan2(T[:, 1, 0], T[:, 0, 0]).numpy()


@pytest.mark.parametrize("maps", [Diagonal(3), Orthogonal(2), General(3)], ids=lambda maps: type(maps).__name__)
def test_transports_are_minus_the_blocks_of_the_unweighted_laplacian(maps):
    K = graph(edge_features=torch.randn(len(EDGES), 2, dtype=torch.float64), weights=torch.full([len(EDGES)], 2.0))
    sheaf = SheafNetwork(3, 8, 1, maps=maps, edge_channels=2).double().trace(K).sheaves[0]
    L, T = sheaf.laplacian("none").to_dense().view(16, maps.d, 16, maps.d), sheaf.transports()
    assert_close(T.diag_embed() if T.ndim == 2 else T, -L[K.arcs.rows.copy(), :, K.arcs.columns.copy()] / 2)


def test_a_bundles_transports_are_orthogonal():
    K = graph().to(dtype=torch.float32)
    T = SheafNetwork(3, 8, 1, maps=Orthogonal(2)).trace(K).sheaves[0].transports()
    assert (T.mT @ T - torch.eye(2)).abs().max() < 1e-4


@pytest.mark.parametrize("maps", [Diagonal(3), Orthogonal(2), General(3)], ids=lambda maps: type(maps).__name__)
def test_flattening_leaves_the_weighted_graph_laplacian_and_the_model_untouched(maps):
    weights = torch.rand(len(EDGES), dtype=torch.float64)
    K = graph(edge_features=torch.randn(len(EDGES), 2, dtype=torch.float64), weights=weights)
    model = SheafNetwork(3, 8, 2, maps=maps, edge_channels=2).double()
    before, flat, B = model(K)[0], model.under(identity_maps), K.boundary(1).to_dense()
    for sheaf in flat.trace(K).sheaves:
        assert not readouts(K, sheaf.transports()).magnitude.any()
        assert_close(sheaf.laplacian("none").to_dense(), (B * K.weights[1] @ B.T).kron(torch.eye(maps.d)))
    assert not torch.allclose(flat(K)[0], before) and torch.equal(model(K)[0], before)


def test_the_nearest_flat_connection_is_the_least_squares_fit_and_has_no_holonomy():
    K = graph()
    sheaf = turning(K, 0.3 * torch.randn(K.arcs.entries))
    difference = np.eye(16)[K.arcs.rows] - np.eye(16)[K.arcs.columns]
    expected = difference @ np.linalg.lstsq(difference, angles_of(sheaf), rcond=None)[0]
    np.testing.assert_allclose(angles_of(nearest_flat(sheaf)), expected, atol=1e-7)
    assert (
        readouts(K, nearest_flat(sheaf).transports()).twist.max() < 1e-12 < readouts(K, sheaf.transports()).twist.min()
    )


def test_a_flat_connection_is_its_own_nearest_however_far_its_angles_wrap():
    K = graph()
    sheaf = turning(K, 10 * torch.randn(16)[K.arcs.rows.copy()])
    assert_close(holonomy(K, sheaf.transports())[0], torch.eye(2, dtype=torch.float64))
    assert_close(nearest_flat(sheaf).transports(), sheaf.transports())


def test_other_maps_have_no_nearest_flat_connection():
    with pytest.raises(InputError, match="plane rotations"):
        SheafNetwork(3, 8, 1, maps=General(2)).double().under(nearest_flat)(graph())
