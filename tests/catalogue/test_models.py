"""What must hold for every whole model, on the lifting that it asks for."""

import copy
import pickle
from functools import cache
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import cocycle
from cocycle.catalogue import architecture
from cocycle.errors import TooLarge
from cocycle.testing import assert_batch_independent, random_features
from cocycle.topology import batch, lift
from tests.catalogue.examples import NAMES, layer_of, lifted, perturbed

every_model = pytest.mark.parametrize("name", NAMES)


def graph(edges, nodes, offset=0):
    return cocycle.graph(list(edges), x=torch.randn(nodes, 3) + offset)


def loss_of(outputs):
    return sum((values * torch.randn_like(values)).sum() for values in outputs.values())


def assert_finite(model, K):
    """One row per cell, and finite values and gradients."""
    x = K.features[0].detach().requires_grad_()
    outputs = model(K, {0: x})
    loss_of(outputs).backward()
    assert {r: values.shape for r, values in outputs.items()} == {r: (K.count(r), model.width) for r in outputs}
    for values in [*outputs.values(), x.grad, *(p.grad for p in model.parameters() if p.grad is not None)]:
        assert values.isfinite().all()


@every_model
def test_a_large_neighbour_in_the_batch_changes_nothing(name):
    triangle, star = graph(combinations(range(3), 2), 3), graph(((0, i) for i in range(1, 51)), 51, offset=1000)
    triangle, star = lifted(name, triangle), lifted(name, star)
    assert_batch_independent(cocycle.build(name, 3, width=8), triangle, star, triangle)


def idle(name, parameter):
    """Whether the equations themselves keep a parameter of a two-layer model from its output."""
    if name == "dhgnn":  # a softmax ignores a shift of all its scores
        return parameter.endswith("MLP_1_out.bias")
    # The clusters that a pooling layer writes are not read by the next.
    unread = {"hoan_mog1": ("layers.0.",), "hoan_mog2": ("layers.0.W_3.",)}
    return parameter.startswith(unread.get(name, ()))


@pytest.fixture(scope="module")
def tangle():
    return cocycle.graph(list(nx.gnm_random_graph(14, 40, seed=0).edges))


@every_model
def test_every_parameter_gets_a_gradient(name, tangle):
    """A receiver's score cancels in the softmax unless a row straddles lrelu's kink, so weights are drawn again."""
    K, trained = lifted(name, tangle), set()
    for _ in range(30):
        model = perturbed(cocycle.build(name, 3, width=16, depth=2))
        loss_of(model(K, {0: torch.randn(14, 3).double()})).backward()
        trained |= {key for key, p in model.named_parameters() if p.grad is not None and p.grad.abs().max() > 1e-8}
        if trained >= (expected := {key for key, _ in model.named_parameters() if not idle(name, key)}):
            break
    assert trained == expected


@every_model
def test_the_output_depends_on_the_features_and_on_registered_parameters_alone(name, tangle):
    K, x = lifted(name, tangle), torch.randn(14, 3).double()
    model, twin = (cocycle.build(name, 3, width=16, depth=2).double().eval() for _ in range(2))
    given = x.clone()
    outputs, others = model(K, {0: given}), model(K, {0: torch.randn_like(x)})
    assert torch.equal(given, x)
    assert not any(torch.allclose(outputs[r], others[r]) for r in outputs)
    for own, other in zip(twin.parameters(), model.parameters(), strict=True):
        own.data.copy_(other)
    assert_close(twin(K, {0: x}), outputs)


@every_model
def test_layer_leaves_its_inputs_alone(name):
    K = lifted(name, graph(combinations(range(5), 2), 5))
    h = random_features(K, 8)
    layer_of(name)(K, h)
    assert_close(h, random_features(K, 8), rtol=0, atol=0)


@every_model
def test_sixteen_layers_stay_finite(name):
    assert_finite(cocycle.build(name, 3, depth=16), lifted(name, graph(combinations(range(6), 2), 6)))


@every_model
def test_nothing_to_lift(name):
    assert_finite(cocycle.build(name, 3, width=8), lifted(name, graph([(0, 1), (1, 2)], 3)))


@every_model
def test_no_hyperedges_alone_or_last_in_a_batch(name):
    bare, full = (cocycle.hypergraph(cells, x=torch.randn(3, 3)) for cells in ([], [(0, 1, 2)]))
    for K in (bare, batch([full, bare])):
        assert_finite(cocycle.build(name, 3, width=8), lifted(name, K))


@every_model
def test_model_forgets_the_last_complex(name):
    path, star = (lifted(name, graph(edges, 4)) for edges in ([(0, 1), (1, 2), (2, 3)], [(0, 1), (0, 2), (0, 3)]))
    used, fresh = (cocycle.build(name, 3, width=8).eval() for _ in range(2))
    used(path)
    fresh.load_state_dict(used.state_dict())
    assert_close(used(star), fresh(star), rtol=0, atol=0)


@every_model
def test_copies_and_pickles_give_the_same_outputs(name):
    K = lifted(name, graph(combinations(range(5), 2), 5)).to(dtype=torch.float64)
    model = perturbed(cocycle.build(name, 3, width=8))
    expected = model(K)
    twins = [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    for values in model.parameters():
        values.data.zero_()
    for twin in twins:
        assert_close(twin(K), expected, rtol=0, atol=0)


@cache
def long_path(lifting, nodes=100_000):
    K = cocycle.graph(np.stack([np.arange(nodes - 1), np.arange(1, nodes)], axis=1))
    return lift.by_name(lifting)(K)


@pytest.fixture(scope="module")
def paths():
    yield long_path
    long_path.cache_clear()


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize("name", [name for name in NAMES if name != "dist2cycle"])
def test_layer_runs_on_a_long_path_in_linear_memory(name, paths):
    lifting = architecture(name)().lifting_for(cocycle.graph([(0, 1)]))
    K = paths(lifting, 30_000) if name == "dhgnn" else paths(lifting)  # nearest neighbours take quadratic time
    layer = layer_of(name, width=4)
    outputs = layer(K, random_features(K, 4))
    written = [outputs[r] for r in layer.scheme.writes]
    sum(values.sum() for values in written).backward()
    assert all(values.isfinite().all() for values in written)


@pytest.mark.usefixtures("little_memory")
def test_dist2cycle_refuses_a_long_path(paths):
    K = paths("cliques")
    with pytest.raises(TooLarge, match=r"99,999 edges.*15,000.*max_edges"):
        layer_of("dist2cycle", width=4)(K, random_features(K, 4))
