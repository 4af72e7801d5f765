"""The residual trunk and the classic layers in it, against dense transcriptions."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.functional import gelu, layer_norm, leaky_relu, linear
from torch.testing import assert_close

import cocycle
from cocycle import Dataset, InputError
from cocycle.audit import audit
from cocycle.nn import ResidualNetwork
from cocycle.testing import Relabel, Reorient, assert_equivariant
from tests.catalogue.examples import COMPLEXES, perturbed

CLASSIC = ["sage", "resgcn", "gin", "gat"]
ARCS = [(0, 1), (2, 1), (1, 2), (3, 0), (3, 2), (4, 3), (0, 2)]  # node 5 is alone


def example(weighted):
    """A directed graph, and as dense arrays its weights from column to row and its edges' features."""
    A = torch.zeros(6, 6, dtype=torch.float64)
    A[[v for _, v in ARCS], [u for u, _ in ARCS]] = 1
    K = cocycle.graph(ARCS, x=torch.randn(6, 3), flows=np.ones(len(ARCS)), merge="sum")
    weights, y = torch.rand(K.count(1)) + 0.5 if weighted else None, torch.randn(K.count(1), 2)
    K = cocycle.graph(K.edges, x=K.features[0], flows=K.flows[1], weights=weights, edge_features=y).to(dtype=A.dtype)
    W, Y, (u, v) = torch.ones_like(A), A.new_zeros(6, 6, 2), torch.tensor(K.edges.T)
    Y[u, v] = Y[v, u] = K.features[1]
    if weighted:
        W[u, v] = W[v, u] = K.weights[1]
    return K, A, W, Y


def dense_trunk(trunk, h, layer, step=None):
    def norm(module, x):
        return layer_norm(x, x.shape[1:], module.weight, module.bias)

    before = h
    for number, (block,) in enumerate(trunk.blocks):
        u = norm(block.norm, h)
        hidden = gelu(linear(torch.cat([u, layer(number, u)], 1), block.mix.weight, block.mix.bias))
        change = linear(hidden, block.output.weight, block.output.bias)
        h, before = h + change if step is None else 2 * h - before + step**2 * change, h
    return norm(trunk.norms[0], h)


def dense_route(name, A, u, z, weights):
    if name == "gat":
        W, *queries = (next(weights) for _ in range(3 if z is None else 4))
        sent = u @ W.T
        products = (a * value for a, value in zip(queries, (sent[:, None], sent[None], z), strict=False))
        scores = sum(products).view(6, 6, 2, -1).sum(3)
        shares = leaky_relu(scores, 0.2).exp() * (A > 0)[..., None]
        shares = shares / shares.sum(1, keepdim=True).clamp(min=1e-300)
        return torch.einsum("ijh,jhc->ihc", shares, sent.view(6, 2, -1)).flatten(1)
    rows, columns = (A.sum(side, keepdim=True).clamp(min=1e-100) for side in (1, 0))
    A = {"sage": A / rows, "resgcn": A / (rows * columns).sqrt(), "gin": A}[name]
    return A @ u if z is None else (A[..., None] * (u[None] + z).relu()).sum(1)


def assert_same(found, expected, inputs):
    probe = torch.randn_like(found)
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad((x * probe).sum(), inputs, materialize_grads=True) for x in (found, expected)))


@pytest.mark.parametrize("name", CLASSIC)
@pytest.mark.parametrize(
    ("directed", "weighted", "edges"), [(False, False, 0), (True, False, 2), (False, True, 2), (True, True, 0)]
)
def test_a_classic_network_is_its_equations(name, directed, weighted, edges):
    K, A, W, Y = example(weighted)
    options = {"heads": 2} if name == "gat" else {}
    model = perturbed(cocycle.build(name, {0: 3, 1: edges}, width=4, depth=2, directed=directed, **options))
    x, z = K.features[0].requires_grad_(), model.encode_edges(Y.flatten(0, 1)).view(6, 6, 4) if edges else None

    def layer(number, u):
        weights = model.layers[number].parameters()
        sides = [A, A.T] if directed else [A.maximum(A.T)]
        return torch.cat([dense_route(name, W * side, u, z, weights) for side in sides], 1)

    expected = dense_trunk(model.trunk, gelu(model.encode[1](x)), layer)
    assert_same(model(K)[0], expected, [x, *model.parameters()])


@pytest.mark.parametrize(("name", "step"), [("nsd", None), ("nsp", 0.5)])
def test_a_deep_sheaf_network_is_its_equations(name, step):
    K = example(weighted=False)[0]
    model = perturbed(cocycle.build(name, 3, width=6, depth=3, trunk=True))
    x = K.features[0].requires_grad_()

    def layer(number, u):
        mixing, sheaf = model.mixings[number], model.learners[number](K.arcs, u)
        mixed = mixing.left @ u.view(6, 3, 2) @ mixing.right
        return (sheaf.laplacian(model.normalize).to_dense() @ mixed.flatten(0, 1)).view(6, 6)

    expected = model.decode(dense_trunk(model.trunk, gelu(model.encode[1](x)), layer, step))
    assert_same(model(K)[0], expected, [x, *model.parameters()])


def test_a_users_layer_goes_deep():
    class Mean(torch.nn.Module):
        def forward(self, K, h):
            return {0: h[0].mean(0).expand_as(h[0])}

    K, model = example(weighted=False)[0], perturbed(ResidualNetwork([Mean(), Mean()], 3, width=4))
    expected = dense_trunk(model.trunk, gelu(model.encode[1](K.features[0])), lambda _, u: u.mean(0).expand_as(u))
    assert_close(model(K)[0], expected)


@pytest.mark.parametrize("name", ["sccnn", "cwn", "allsettransformer", "unigcnii"])
def test_the_trunk_takes_schemes_of_any_rank_and_keeps_their_symmetry(name):
    domain = "hypergraph" if cocycle.catalogue.architecture(name).domain == "hypergraph" else "oriented"
    K, model = COMPLEXES[domain]["isolated"], perturbed(cocycle.build(name, 3, width=8, depth=3, trunk=True))
    K = K.with_features({0: torch.randn(K.count(0), 3)})
    assert set(model.trunk.ranks) == set(model.ranks)
    if domain == "hypergraph":
        assert_equivariant(model, K, under=Relabel())
    else:
        assert_equivariant(model, K, under=Reorient(), oriented=model.oriented)


def test_a_label_that_only_direction_shows_is_learned_and_saved():
    rng = np.random.default_rng(0)
    arcs, x = np.column_stack([np.arange(400).repeat(3), rng.integers(400, size=1200)]), rng.normal(size=400)
    out, into = (
        np.bincount(own, x[other], 400) / np.bincount(own, None, 400).clip(1) for own, other in (arcs.T, arcs.T[::-1])
    )
    nodes, edges = (
        pd.DataFrame({"id": range(400), "x": x, "y": out > into}),
        pd.DataFrame(arcs, columns=["source", "target"]),
    )
    data, options = (
        cocycle.load(edges, nodes=nodes, target="y", directed=True),
        {"depth": 1, "epochs": 60, "dropout": 0},
    )
    result = cocycle.train(data, "sage", out="run", **options)
    assert result.settings["directed"] and result.test.mean > 0.9
    assert cocycle.train(data, "sage", directed=False, **options).test.mean < 0.75
    again = cocycle.predict("run", cocycle.load(edges[::-1], nodes=nodes[::-1], directed=True)).set_index("id")
    assert again.p_True[result.predictions.id].to_numpy() == pytest.approx(result.predictions.p_True, abs=1e-4)


@pytest.mark.parametrize("way", ["in", "out"])
def test_the_convolution_along_one_direction_is_its_equations(way):
    K, A, W, _ = example(weighted=True)
    model = perturbed(cocycle.build("dirgcn", 3, width=4, depth=3, way=way, directed=True))
    A = W * (A if way == "in" else A.T)
    A = (A / A.sum(1, keepdim=True).sqrt() / A.sum(0).sqrt()).nan_to_num()
    states = [x := K.features[0].requires_grad_()]
    for layer, bias in zip(model.linears, model.biases, strict=True):
        states.append(torch.nn.functional.normalize((A @ states[-1] @ layer.weight.T + bias).relu()))
    assert_same(model(K)[0], torch.stack(states[1:]).amax(0), [x, *model.parameters()])


@pytest.mark.parametrize(("informative", "depth"), [(True, 3), (False, 15)])
def test_a_long_graph_gets_a_deep_network_only_if_own_features_tell_little(informative, depth):
    x = torch.randn(300, 1)
    y = x[:, 0] if informative else x[:, 0].roll(1) + x[:, 0].roll(-1)
    ring = cocycle.graph([(i, (i + 1) % 300) for i in range(300)], nodes=300, x=x)
    assert cocycle.train(Dataset.of(ring, y + torch.randn(300) / 2), epochs=1).settings["depth"] == depth


def test_a_directed_network_asks_for_directions():
    with pytest.raises(InputError, match="directions from their last flow"):
        cocycle.build("sage", 3, directed=True)(cocycle.graph(ARCS, x=torch.randn(5, 3)))


def test_the_audit_reads_the_sheaves_inside_the_trunk():
    K = cocycle.graph([(i, (i + k) % 30) for i in range(30) for k in (1, 2)], x=torch.randn(30, 3))
    data = Dataset.of(K, np.arange(30) % 2)
    result = cocycle.train(data, "nsd", trunk=True, maps="orthogonal", depth=3, width=6, epochs=2)
    assert len(audit(result.model, data).to_dict()["layers"]) == 3
