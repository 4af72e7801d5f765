"""Each architecture has the symmetries claimed for it, as a layer and as a whole model."""

from dataclasses import replace

import pytest
import torch

import cocycle
from cocycle.catalogue import architecture
from cocycle.scheme import Orientation
from cocycle.testing import Relabel, Reorient, assert_batch_independent, assert_equivariant, random_features
from cocycle.topology.symmetry import reorient
from tests.catalogue.examples import COMPLEXES, NAMES, complexes_for, layer_of, lifted, perturbed

E, I, NONE = Orientation.EQUIVARIANT, Orientation.INVARIANT, Orientation.NONE  # noqa: E741
FLOWS = [
    *("mpsn_linear", "scconv", "bscnet", "snn", "sat", "dist2cycle", "scone", "scnn", "sccnn", "scn", "sccn"),
    *("cellcnn_poly", "cellcnn_updown", "cellcnn_cross"),
]
CASES = [
    *((name, {}, E if name in FLOWS else I) for name in NAMES if name != "san"),
    ("san", {"signed": True}, E),
    ("mpsn", {"signed": True}, E),
    ("mpsn", {"signed": True, "top": 3}, E),
    ("sccnn", {"top": 3}, E),
    ("sat", {"rank": 2, "heads": 2}, E),
    ("can", {"from_nodes": True, "keep": 0.5}, I),
    ("cwn", {"top": 3}, I),
    ("hhnn", {"types": 3}, I),
    ("hgtn", {"types": 3}, I),
    ("hoan_graph", {"attention": True}, I),
    ("gccn", {"merged": True}, I),
]
SIGNED = [case for case in CASES if architecture(case[0]).domain in ("simplicial", "cell")]
TRIANGLES = COMPLEXES["oriented"]["isolated"]


def with_features(K, width=8, seed=0):
    return K.with_features(random_features(K, width, seed))


def cases(which):
    return pytest.mark.parametrize(("name", "options", "tag"), which, ids=str)


@cases(CASES)
def test_layer_follows_relabelling(name, options, tag):
    layer = perturbed(layer_of(name, **options))
    assert layer.scheme.orientation is tag
    for seed, K in enumerate(complexes_for(name, options).values()):
        assert_equivariant(layer, with_features(K), under=Relabel(seed), oriented=tag is E)


@cases(SIGNED)
def test_layer_follows_reorientation(name, options, tag):
    layer = perturbed(layer_of(name, **options))
    for seed, K in enumerate(complexes_for(name, options).values()):
        assert_equivariant(layer, with_features(K), under=Reorient(seed), oriented=tag is E)


@pytest.mark.parametrize("sigma", ["relu", "sigmoid"])
@cases([case for case in CASES if case[2] is E])
def test_flows_need_an_odd_activation(name, options, tag, sigma):
    layer, K = perturbed(layer_of(name, sigma=sigma, **options)), complexes_for(name, options)["isolated"]
    with pytest.raises(AssertionError, match="Under Reorient"):
        assert_equivariant(layer, with_features(K), under=Reorient(), oriented=True)


@pytest.mark.parametrize("oriented", [False, True])
def test_unsigned_san_depends_on_orientations(oriented):
    layer = perturbed(layer_of("san", signed=False, sigma="tanh"))
    assert layer.scheme.orientation is NONE
    with pytest.raises(AssertionError, match="Under Reorient"):
        assert_equivariant(layer, with_features(TRIANGLES), under=Reorient(), oriented=oriented)


def test_unsigned_san_follows_relabelling_that_carries_the_signs_along():
    layer, K = perturbed(layer_of("san", signed=False)), with_features(TRIANGLES).to(dtype=torch.float64)
    change = Relabel()(K)
    turned_back = reorient(change.complex, {r: change.signs[r] for r in (1, 2)})
    torch.testing.assert_close(layer(turned_back.complex), change.carry(layer(K)))


@cases([*CASES, ("san", {"signed": False}, NONE), ("dhgnn", {"clusters": 2}, I)])
def test_layer_keeps_the_complexes_of_a_batch_apart(name, options, tag):
    parts = [with_features(K, seed=seed) for seed, K in enumerate(complexes_for(name, options).values())]
    parts = [K for K in parts if K.domain is parts[0].domain]
    assert_batch_independent(perturbed(layer_of(name, **options)), *parts, with_features(parts[0], seed=9))


@pytest.mark.parametrize("name", NAMES)
def test_model_has_the_symmetries_of_its_layers(name):
    model, K = perturbed(cocycle.build(name, 3, width=16)), complexes_for(name, {})["isolated"]
    K = lifted(name, K.with_features({0: torch.randn(K.count(0), 3)}))
    assert model.oriented == (name in [*FLOWS, "san"])
    for change in [Relabel(), Reorient()] if K.domain == "simplicial" else [Relabel()]:
        assert_equivariant(model, K, under=change, oriented=model.oriented)


@pytest.mark.parametrize("name", ["scone", "sccn", "cwn"])
def test_model_reads_given_features_and_flows_symmetrically(name):
    model = perturbed(cocycle.build(name, {0: 3, 1: 3, 2: 3}, {1: 2}, width=8))
    K = replace(with_features(TRIANGLES, 3), flows={1: torch.randn(TRIANGLES.count(1), 2)})
    for change in (Relabel(), Reorient()):
        assert_equivariant(model, K, under=change, oriented=model.oriented)


@pytest.mark.parametrize(
    ("broken", "under", "oriented"),
    [
        (lambda K, h: {0: h[0].cumsum(0)}, Relabel(), False),
        (lambda K, h: {2: h[2].cumsum(0)}, Relabel(1), False),
        (lambda K, h: {1: h[0][torch.tensor(K.edges[:, 0])]}, Relabel(), False),
        (lambda K, h: {1: K.boundary(1).T @ h[0]}, Relabel(), False),
        (lambda K, h: {1: K.boundary(1).T @ h[0]}, Reorient(), False),
        (lambda K, h: {2: K.boundary(2).T @ h[1]}, Reorient(), False),
        (lambda K, h: {1: h[1] + 1}, Reorient(), True),
        (lambda K, h: {2: h[2] + 1}, Reorient(), True),
        (lambda K, h: {0: K.incidence(0) @ h[1]}, Reorient(), True),
    ],
)
def test_the_check_fails_on_a_layer_that_breaks_the_symmetry(broken, under, oriented):
    with pytest.raises(AssertionError, match="Under Re"):
        assert_equivariant(broken, with_features(TRIANGLES), under=under, oriented=oriented)


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (lambda K, h: {0: h[0] - h[0].mean(0)}, "other values in a batch"),
        (lambda K, h: {0: h[0] + (h[0].sum() - h[0].sum().detach())}, "gradient in the features of another"),
    ],
)
def test_the_check_fails_on_a_layer_that_leaks(broken, message):
    with pytest.raises(AssertionError, match=message):
        assert_batch_independent(broken, with_features(TRIANGLES), with_features(TRIANGLES, seed=1))
