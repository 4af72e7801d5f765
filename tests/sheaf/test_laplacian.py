"""The operator and the linear dynamics, against dense matrices and theorems."""

import math
from itertools import pairwise

import networkx as nx
import pytest
import torch
from torch.testing import assert_close

import cocycle
from cocycle.sheaf import Diagonal, General, Heat, Normalization, Orthogonal, Sheaf, Wave
from tests.sheaf import dense

K = cocycle.graph([(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (1, 4), (4, 5)], nodes=7)
STAR = cocycle.from_networkx(nx.star_graph(16))
FAMILIES = [Diagonal(1), Diagonal(3), Orthogonal(2), Orthogonal(3), General(2), General(3)]
TINY = 1e-14  # at this amplitude ELU is the identity, to rounding


def random_sheaf(family):
    return Sheaf(K.arcs, family(torch.randn(K.arcs.entries, family.size).double()))


def evolve(dynamics, L, x, steps):
    advance, state = dynamics.stepper(x.shape[1]).double().requires_grad_(False), (TINY * x,)
    for _ in range(steps):
        state = advance(L @ state[0], *state)
        yield state[0] / TINY


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("normalize", Normalization)
def test_the_laplacian_is_the_weighted_square_of_the_coboundary(family, normalize):
    theta = torch.randn(K.arcs.entries, family.size).double().requires_grad_()
    weights, signatures = torch.rand(7).double().requires_grad_(), torch.randn(7, family.d).double().requires_grad_()
    maps = family(theta)
    at = dict(zip(zip(K.arcs.rows.tolist(), K.arcs.columns.tolist(), strict=True), maps, strict=True))
    ours = Sheaf(K.arcs, maps, K.arcs.from_edges(weights[:, None] * signatures)).laplacian(normalize).to_dense()
    expected = dense.laplacian(
        7, K.cells(1), lambda v, u: at[v, u].diag() if maps.ndim == 2 else at[v, u], weights, signatures, normalize
    )
    assert_close(ours, expected)
    probe = torch.randn_like(ours)
    assert_close(
        *(torch.autograd.grad(L, (theta, weights, signatures), probe, retain_graph=True) for L in (ours, expected))
    )
    spectrum = torch.linalg.eigvalsh(ours)
    assert spectrum.min() > -1e-9
    assert normalize == "none" or spectrum.max() < 2 + 1e-9


def test_identity_maps_give_the_graph_laplacian():
    L = torch.tensor(nx.laplacian_matrix(cocycle.to_networkx(K)).toarray()).float()
    sheaf = Sheaf(K.arcs, torch.eye(3).expand(K.arcs.entries, 3, 3))
    assert_close(sheaf.laplacian("none").to_dense(), torch.kron(L, torch.eye(3)))


@pytest.mark.parametrize("normalize", Normalization)
def test_a_change_of_bases_conjugates_the_laplacian(normalize):
    sheaf, G = random_sheaf(General(3)), torch.linalg.qr(torch.randn(7, 3, 3).double()).Q
    turned = Sheaf(K.arcs, sheaf.maps @ G[K.arcs.rows.tolist()].mT)
    whole = torch.block_diag(*G)
    assert_close(turned.laplacian(normalize).to_dense(), whole @ sheaf.laplacian(normalize).to_dense() @ whole.T)


@pytest.mark.parametrize("family", FAMILIES)
def test_heat_lowers_the_dirichlet_energy(family):
    L = random_sheaf(family).laplacian()
    energies = torch.stack(
        [(x * (L @ x)).sum() for x in evolve(Heat(0.2), L, torch.randn(7, family.d, 2).double(), 40)]
    )
    assert (energies.diff() < 0).all()


def test_the_wave_follows_the_cosine_to_first_order():
    L, x = random_sheaf(General(2)).laplacian(), torch.randn(7, 2, 1).double()
    values, U = torch.linalg.eigh(L.to_dense())
    exact = U @ torch.diag(torch.cos(2 * values.clamp(min=0).sqrt())) @ U.T @ x.ravel()
    coarse, fine = ((list(evolve(Wave(2 / n), L, x, n))[-1].ravel() - exact).norm() for n in (100, 200))
    assert fine < 0.02
    assert coarse / fine == pytest.approx(2, rel=0.02)


def test_the_wave_conserves_its_discrete_energy():
    L, h = random_sheaf(Orthogonal(3)).laplacian(), 0.5
    X = list(evolve(Wave(h), L, torch.randn(7, 3, 2).double(), 1001))
    energy = torch.stack([((new - old) / h).square().sum() + (new * (L @ old)).sum() for old, new in pairwise(X)])
    assert_close(energy, energy[0].expand(1000), rtol=1e-10, atol=0)


def test_leapfrog_on_a_star():
    sheaf, x = Sheaf(STAR.arcs, torch.ones(32, 1).double()), torch.eye(17).double()[0].view(17, 1, 1)
    for normalize, largest in {"none": 17, "plain": 2, "augmented": 1.4412}.items():
        assert torch.linalg.eigvalsh(sheaf.laplacian(normalize).to_dense()).max() == pytest.approx(largest, abs=1e-4)
    assert list(evolve(Wave(0.5), sheaf.laplacian("none"), 1e-10 * x, 50))[-1].norm() == pytest.approx(14, rel=0.05)
    assert max(state.norm() for state in evolve(Wave(0.5), sheaf.laplacian(), x, 1000)) < 1.04


@pytest.mark.parametrize("rotation", [cocycle.ops.cayley, cocycle.ops.exponential])
@pytest.mark.parametrize("degrees", [90, 170])
def test_rotations_reach_far(rotation, degrees):
    theta = torch.zeros(1, 1).double().requires_grad_()

    def angle():
        R = Orthogonal(2, rotation=rotation)(theta)[0]
        return torch.atan2(R[1, 0], R[0, 0]).rad2deg()

    for _ in range(20):  # Newton's method, on the map's own gradient
        theta.data -= (angle().detach() - degrees) / torch.autograd.grad(angle(), theta)[0]
    assert angle().item() == pytest.approx(degrees, abs=0.1)


def test_tanh_stops_a_rotation_short():
    R = Orthogonal(2, squash=torch.tanh)(torch.full((1, 1), 50.0))[0]
    assert math.degrees(math.atan2(R[1, 0], R[0, 0])) == pytest.approx(53.13, abs=0.01)


def test_twist_is_visible():
    triangle, maps = cocycle.graph([(0, 1), (1, 2), (0, 2)]), torch.ones(6, 1)
    for first, spectrum in ((1, [0.0, 3, 3]), (-1, [1.0, 1, 4])):
        maps[0] = first
        L = Sheaf(triangle.arcs, maps).laplacian("none").to_dense()
        assert_close(torch.linalg.eigvalsh(L), torch.tensor(spectrum))
        assert -L[0, 1] * L[1, 2] * L[2, 0] == first
