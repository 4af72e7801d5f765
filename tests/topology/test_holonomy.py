"""The instrument checks: the readouts against angles that are known, and against a transcription in NumPy."""

import math
from functools import reduce

import networkx as nx
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.stats import ortho_group

import cocycle
from cocycle import InputError, lift, ops
from cocycle.ops.polar import polar
from cocycle.topology import holonomy, polygons, readouts, walks

TRIANGLE = cocycle.graph([(0, 1), (1, 2), (0, 2)])


def rotation(angle):
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def on_arcs(K, carry):
    """``carry[u, v]`` is the map from u to v, and the way back is its transpose."""
    pairs = zip(K.arcs.columns.tolist(), K.arcs.rows.tolist(), strict=True)
    return torch.tensor(np.array([carry[u, v] if (u, v) in carry else carry[v, u].T for u, v in pairs]))


def round_the_triangle(*steps):
    return readouts(TRIANGLE, on_arcs(TRIANGLE, dict(zip([(0, 1), (1, 2), (2, 0)], steps, strict=True))))


def random_sheaf(d, diagonal, seed=0):
    rng, K = np.random.default_rng(seed), lift.cycles(cocycle.from_networkx(nx.gnp_random_graph(11, 0.35, seed=1)))
    return K, {(u, v): rng.normal(size=(d,) if diagonal else (d, d)) for u, v in K.edges.tolist()}


def gauged(K, transports, G):
    return G[K.arcs.rows.copy()] @ transports @ G[K.arcs.columns.copy()].mT


def test_three_turns_of_40_degrees_make_120():
    found = round_the_triangle(*[rotation(math.radians(40))] * 3)
    assert_allclose([found.twist, found.angle, found.gain, found.flip], [[2 * math.pi / 3]] * 2 + [[1]] * 2)
    assert_allclose(found.magnitude, math.sqrt(6))


def test_a_stretch_has_no_twist_a_mirror_a_quarter_turn_and_minus_i_no_flip():
    stretch, mirror, opposite = (
        round_the_triangle(np.diag(diagonal), np.eye(2), np.eye(2)) for diagonal in ([2.0, 3], [1.0, -4], [-1.0, -1])
    )
    assert [found.twist[0] for found in (stretch, mirror, opposite)] == [0, math.pi / 2, math.pi]
    assert [(found.gain[0], found.flip[0]) for found in (stretch, mirror, opposite)] == [(6, 1), (4, -1), (1, 1)]


def test_a_thousand_random_gauges_move_no_readout():
    K = cocycle.batch([TRIANGLE] * 1000)
    T = on_arcs(TRIANGLE, {(0, 1): rotation(0.61), (1, 2): rotation(-0.87), (2, 0): rotation(1.40)}).repeat(1000, 1, 1)
    turns, mirrors = np.random.default_rng(0).random((2, 3000))
    G = torch.tensor(np.array([rotation(7 * a) * [1, 1 - 2 * (m < 0.5)] for a, m in zip(turns, mirrors, strict=True)]))
    assert (holonomy(K, gauged(K, T, G)) - holonomy(K, T)).abs().max() > 1  # the gauge is not undone
    found = readouts(K, gauged(K, T, G))
    assert max(abs(found.twist - 1.14).max(), abs(found.gain - 1).max()) < 3e-15 and (found.flip == 1).all()


@pytest.mark.parametrize("d", [2, 3])
def test_gauges_and_relabelling_move_no_readout_of_general_maps(d):
    (K, carry), order = random_sheaf(d, False), np.random.default_rng(1).permutation(11)
    before, G = readouts(K, on_arcs(K, carry)), torch.tensor(ortho_group.rvs(d, 11, random_state=0))
    moved = lift.cycles(cocycle.graph(order[K.edges], nodes=11))
    relabelled = readouts(moved, on_arcs(moved, {(order[u], order[v]): T for (u, v), T in carry.items()}))
    for name in ("magnitude", "angle", "gain", "flip", "twist"):
        assert_allclose(getattr(readouts(K, gauged(K, on_arcs(K, carry), G)), name), getattr(before, name), atol=1e-7)
        assert_allclose(np.sort(getattr(relabelled, name)), np.sort(getattr(before, name)), atol=1e-7)


@pytest.mark.parametrize(("d", "diagonal"), [(1, True), (2, True), (3, True), (2, False), (3, False), (9, False)])
def test_all_six_readouts_match_their_formulas_on_cycles_of_any_length(d, diagonal, monkeypatch):
    monkeypatch.setattr(walks, "NUMBERS_PER_CHUNK", 40)
    K, carry = random_sheaf(d, diagonal)
    dense = {edge: np.diag(T) if diagonal else T for edge, T in carry.items()}
    dense |= {(v, u): T.T for (u, v), T in dense.items()}
    found, products = readouts(K, on_arcs(K, carry)), holonomy(K, on_arcs(K, carry))

    def ang(M):
        return np.arccos(np.clip((np.trace(M) - d + 2) / 2, -1, 1))

    assert {3, 4, 5} <= set(map(len, K.cells(2)))
    for i, cell in enumerate(K.cells(2)):
        steps = [dense[pair] for pair in zip(cell, cell[1:] + cell[:1], strict=True)]
        based = [reduce(lambda H, T: T @ H, steps[k:] + steps[:k]) for k in range(len(cell))]
        H, twists = based[0], [ang(U @ Vt) for U, _, Vt in map(np.linalg.svd, based)]
        assert_allclose(products[i], H.diagonal() if diagonal else H)
        assert_allclose(found.magnitude[i], np.mean([np.linalg.norm(H - np.eye(d)) for H in based]))
        assert_allclose([found.angle[i], found.twist[i]], [ang(H), np.mean(twists)], atol=1e-6)
        assert_allclose(found.gain[i] * found.flip[i], np.linalg.det(H), rtol=1e-6)
        assert found.frustration[i].tolist() == np.sign(H.diagonal()).tolist() if diagonal else not found.frustration


@pytest.mark.parametrize("shape", ["diagonal", 2, 3])
def test_singular_holonomy_is_counted_and_left_out_but_a_tiny_one_is_not(shape):
    K = cocycle.batch([TRIANGLE] * 3)
    entries = torch.tensor([[1e-20, -1e-20, 1e-20], [1, 1e-5, 1], [0, 0, 0]], dtype=torch.float64)
    T = entries.repeat_interleave(6, 0)
    found = readouts(K, T if shape == "diagonal" else T[:, :shape].diag_embed())
    assert found.flip.tolist() == [-1, 0, 0] and np.isnan(found.twist).tolist() == [False, True, True]
    summary = found.summary()
    assert (summary["singular"], summary["flipped"], summary["twist"]) == (2, 1, pytest.approx(math.pi / 2))


def test_no_triangles_give_a_count_of_zero_and_nan():
    K = cocycle.graph([(0, 1), (1, 2)])
    summary = readouts(K, torch.ones(4, 2, 2)).summary()
    assert summary["cells"] == 0 and math.isnan(summary["twist"]) and holonomy(K, torch.ones(4, 2)).shape == (0, 2)


def test_transports_of_another_graph_and_complexes_without_boundaries_are_refused():
    with pytest.raises(InputError, match="each of the 6 arcs"):
        readouts(TRIANGLE, torch.ones(3, 2, 2))
    with pytest.raises(InputError, match="hypergraph domain"):
        polygons(cocycle.hypergraph([(0, 1, 2)]))


def test_the_polar_kernel_matches_its_definition_at_any_scale():
    H = torch.randn(200, 3, 3, dtype=torch.float64) * 10.0 ** torch.randint(-200, 200, (200, 1, 1)).double()
    with ops.plain_torch():
        expected = polar(H)
    torch.testing.assert_close(polar(H), expected)
