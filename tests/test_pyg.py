"""What every model of graphs promises, on a Complex and through the PyG adapter."""

import copy

import networkx as nx
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.nn import GCNConv

import cocycle
from cocycle import InputError
from cocycle.pyg import Backbone

MODELS = [("mlp", {}), ("gcn", {}), ("csnn", {}), ("bunn", {}), ("polynsd", {})]
MODELS += [(name, {"maps": maps}) for name in ("nsd", "nsp") for maps in ("diagonal", "orthogonal", "general")]
every_model = pytest.mark.parametrize(("name", "options"), MODELS)


def featured(G, scale=1.0):
    return cocycle.from_networkx(G).with_features({0: (scale * torch.randn(len(G), 4)).requires_grad_()})


@every_model
def test_relabelling_permutes_the_output(name, options):
    data, order = cocycle.to_pyg(featured(nx.karate_club_graph())), torch.randperm(34)
    edge_attr = data.edge_index.sum(0).cos()[:, None]
    model = Backbone(name, 4, edge_dim=1, **options)
    expected = model(data.x, data.edge_index, None, data.edge_weight, edge_attr)[order]
    assert_close(model(data.x[order], order.argsort()[data.edge_index], None, data.edge_weight, edge_attr), expected)


@every_model
@pytest.mark.parametrize("first", [True, False])
def test_no_leaks_within_a_batch(name, options, first):
    triangle, star = cocycle.lift.cliques(featured(nx.complete_graph(3))), featured(nx.star_graph(50), 1000)
    model = cocycle.build(name, 4, dropout=0.5, **options).eval()
    out = model(cocycle.batch([triangle, star] if first else [star, triangle]))[0]
    out = out[:3] if first else out[-3:]
    assert_close(out, model(triangle)[0])
    assert not torch.autograd.grad(out.sum(), star.features[0])[0].any()


@every_model
def test_every_layer_counts_and_inputs_are_left_alone(name, options):
    K, model = featured(nx.karate_club_graph()), cocycle.build(name, 4, **options)
    before = K.features[0].clone()
    out = model(K)[0]
    assert all(gradient.any() for gradient in torch.autograd.grad(out.square().sum(), list(model.parameters())))
    assert_close(K.features[0], before, rtol=0, atol=0)
    assert not torch.allclose(out, model(K, {0: before + 1})[0])


@every_model
def test_layers_forget_structure(name, options):
    model, x = Backbone(name, 4, **options), torch.randn(4, 4)
    fresh, edge_index = copy.deepcopy(model), torch.tensor([[0, 1, 2], [1, 2, 3]])
    model(x, edge_index)
    edge_index[0] = 0  # the same tensor, now a star
    assert_close(model(x, edge_index), fresh(x, edge_index.clone()), rtol=0, atol=0)


@every_model
@pytest.mark.parametrize("nodes", [0, 3])
def test_graphs_without_edges(name, options, nodes):
    model = Backbone(name, 4, dropout=0.1, **options)
    out, loss = model.forward_with_loss(torch.randn(nodes, 4), torch.empty(2, 0, dtype=torch.long))
    (out.sum() + loss).backward()
    assert (out.shape, loss.item()) == ((nodes, 64), 0)
    assert all(p.grad.isfinite().all() for p in model.parameters())


@every_model
def test_kernels_and_plain_torch_agree_and_no_tensor_is_tied_to_the_cpu(name, options):
    K, model = featured(nx.karate_club_graph()), cocycle.build(name, 4, **options)
    with cocycle.ops.plain_torch():
        expected = model(K)[0]
    assert_close(model(K)[0], expected)
    assert model.to("meta")(K.to("meta"))[0].shape == expected.shape


def test_inference_mode_leaves_nothing_that_breaks_training():
    K, model = cocycle.lift.cliques(featured(nx.karate_club_graph())), cocycle.build("gcn", 4)

    def run():
        return cocycle.nn.pool(K, K.incidence(0, 2).T @ model(K)[0], "mean", rank=2).sum()

    with torch.inference_mode():
        expected = run().item()
    run().backward()
    assert run().item() == expected


def test_gcn_is_pyg_s():
    data, model = cocycle.to_pyg(featured(nx.karate_club_graph())), Backbone("gcn", 4, depth=1)
    layer, peer = model.model.linears[0], GCNConv(4, 64)
    torch.nn.init.normal_(layer.bias)
    peer.load_state_dict({"lin.weight": layer.weight, "bias": layer.bias})
    assert_close(
        model(data.x, data.edge_index, None, data.edge_weight), peer(data.x, data.edge_index, data.edge_weight).relu()
    )


def test_direction_loops_and_repeats_make_no_difference():
    model, x = Backbone("nsp", 4), torch.randn(3, 4)
    assert_close(model(x, torch.tensor([[0, 1], [1, 2]])), model(x, torch.tensor([[1, 2, 1, 1, 0], [0, 1, 2, 1, 1]])))


def test_it_passes_through_torch_compile():
    model, x, edge_index = Backbone("nsp", 4), torch.randn(3, 4), torch.tensor([[0, 1], [1, 2]])
    assert_close(torch.compile(model, backend="eager")(x, edge_index), model(x, edge_index))


def test_mistakes_are_explained():
    model, x, edge_index = Backbone("nsp", 4), torch.randn(3, 4), torch.tensor([[0, 1], [1, 2]])
    for call, message in [
        (lambda: Backbone("nsp", 4, stalks=2), "Did you mean 'stalk'"),
        (lambda: Backbone("nsp", 4, maps="orthogonal", stalk=1), "at least 2"),
        (lambda: Backbone("nsp", 4, depth=1.5), "whole number"),
        (lambda: model(x[:2], edge_index), "2 nodes"),
        (lambda: model(x[:, :3], edge_index), r"\(3, 4\)"),
        (lambda: model(x, edge_index.float()), "integer"),
        (lambda: model(x, edge_index, torch.tensor([0, 0, 1])), "joins two graphs"),
        (lambda: model(x, edge_index, edge_attr=torch.ones(2, 5)), "edge_dim=5"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
