from itertools import product

import networkx as nx
import pytest
import torch
from torch.testing import assert_close

import cocycle
from tests.sheaf import dense

EDGES = [(0, 1), (0, 2), (1, 2), (1, 4), (2, 3), (3, 4), (4, 5)]
MAPS, NORMALIZATIONS = ["diagonal", "orthogonal", "general"], ["augmented", "plain", "none"]
SWITCHES = ["fixed_sheaf", "second_linear", "low_pass", "high_pass", "learn_weights"]


def example(edge_features):
    x, y = torch.randn(7, 4).double(), torch.randn(7, 2).double() if edge_features else None
    return cocycle.graph(EDGES, x=x, edge_features=y, weights=torch.rand(7).double() + 0.5)


@pytest.mark.parametrize("name", ["nsd", "nsp"])
@pytest.mark.parametrize("maps", MAPS)
@pytest.mark.parametrize("normalize", NORMALIZATIONS)
@pytest.mark.parametrize("extras", [{"stalk": 3}, {"stalk": 2, "rotation": "exp"} | dict.fromkeys(SWITCHES, True)])
def test_the_network_is_its_equations(name, maps, normalize, extras):
    options = {
        "maps": maps,
        "normalize": normalize,
        "depth": 3,
        "width": 7,
        "step": 1 if name == "nsd" else 0.4,
    } | extras
    K = example(edge_features=len(extras) > 1)
    model = cocycle.build(name, {rank: x.shape[1] for rank, x in K.features.items()}, **options).double()
    parameters = dict(model.named_parameters())
    for parameter in parameters.values():
        parameter.data += 0.3 * torch.randn_like(parameter)
    ours = model(K)[0]
    expected = dense.network(name, options, parameters, K.features[0], EDGES, K.weights[1], K.features.get(1))
    assert_close(ours, expected, rtol=1e-6, atol=1e-6)
    probe = torch.randn_like(ours)
    assert_close(
        *(torch.autograd.grad(out, parameters.values(), probe) for out in (ours, expected)), rtol=1e-5, atol=1e-5
    )


@pytest.mark.parametrize("name", ["nsd", "nsp"])
@pytest.mark.parametrize("maps", MAPS)
def test_every_parameter_gets_a_gradient_under_every_combination(name, maps):
    for normalize, edge_features, *switches in product(NORMALIZATIONS, *[(False, True)] * (1 + len(SWITCHES))):
        options = dict(zip(SWITCHES, switches, strict=True), maps=maps, normalize=normalize, stalk=2, width=8)
        model = cocycle.build(name, {0: 4, 1: 2 * edge_features}, **options).double()
        model(example(edge_features))[0].square().sum().backward()
        idle = [key for key, p in model.named_parameters() if p.grad is None or not 1e-14 < p.grad.norm() < 1e9]
        assert not idle, options


@pytest.mark.parametrize("name", ["nsd", "nsp"])
@pytest.mark.parametrize("G", [nx.star_graph(16), nx.star_graph(500), nx.complete_graph(6), nx.karate_club_graph()])
def test_sixteen_untrained_layers_stay_bounded(name, G):
    K = cocycle.from_networkx(G).with_features({0: torch.randn(len(G), 8)})
    states = cocycle.build(name, 8, depth=16).trace(K).states
    assert len(states) == 17
    assert states[-1].norm() < 100 * states[0].norm()


def test_a_larger_step_gives_a_larger_response():
    K, responses = example(edge_features=False), []
    for step in (0.1, 0.5, 1.0):
        torch.manual_seed(1)
        states = cocycle.build("nsp", 4, step=step).double().trace(K).states
        responses.append((states[-1] - states[0]).norm())
    assert 0 < responses[0] < responses[1] < responses[2]


def test_width_and_stalk():
    K = example(edge_features=False).to(dtype=torch.float32)
    for options, state in (({}, (3, 22)), ({"channels": 21}, (3, 21))):
        model = cocycle.build("nsp", 4, width=64, stalk=3, **options)
        assert model.trace(K).states[-1].shape == (7, *state)
        assert model(K)[0].shape == (7, 64)


@pytest.mark.parametrize(("normalize", "reach"), [("augmented", 2), ("none", 1)])
def test_a_normalised_layer_reaches_two_hops(normalize, reach):
    K = cocycle.from_networkx(nx.path_graph(5)).with_features({0: torch.randn(5, 3, requires_grad=True)})
    cocycle.build("nsd", 3, depth=1, normalize=normalize)(K)[0][0].sum().backward()
    assert K.features[0].grad.any(dim=1).tolist() == [hops <= reach for hops in range(5)]


def test_a_fixed_sheaf_has_one_learner():
    model = cocycle.build("nsp", 4, depth=3, fixed_sheaf=True).double()
    first, *others = model.trace(example(edge_features=False)).sheaves
    assert len(model.learners) == 1
    assert others == [first, first]


@pytest.mark.parametrize("maps", MAPS)
def test_zero_weights_and_features_leave_gradients_finite(maps):
    weights = torch.zeros(7, requires_grad=True)
    K = cocycle.graph(EDGES, x=torch.zeros(7, 4), edge_features=torch.zeros(7, 1), weights=weights)
    model = cocycle.build("nsd", {0: 4, 1: 1}, maps=maps, normalize="plain")
    assert all(g.isfinite().all() for g in torch.autograd.grad(model(K)[0].sum(), [weights, *model.parameters()]))


def test_a_path_of_a_million_nodes():
    nodes = torch.arange(1_000_000)
    K = cocycle.graph(torch.stack([nodes[:-1], nodes[1:]], dim=1), x=torch.ones(len(nodes), 1))
    with torch.no_grad():
        out = cocycle.build("nsp", 1, width=6, depth=1)(K)[0]
    assert_close(out[2:-2], out[500_000].expand(len(nodes) - 4, 6))
