import pytest
import torch
from torch.testing import assert_close
from torch_geometric.nn import GraphNorm

import cocycle
from cocycle.challenge import OFFICIAL
from cocycle.challenge.entry import Entry
from cocycle.challenge.network import EntryNetwork, InputEncoder, alpha_dropout


@pytest.mark.parametrize(
    ("model", "outputs", "rank", "logged", "idle"),
    [("nsp", 20, 0, 12_424, 2 * 64), ("gauge", 1, None, 680_014, 2 * 128)],
)
def test_presets_have_the_parameters_that_the_entries_logged_less_the_idle_layer_norm(
    model, outputs, rank, logged, idle
):
    network = EntryNetwork(Entry.of(model, "submission"), 15, outputs, rank)
    assert sum(p.numel() for p in network.parameters()) == logged - idle


def test_the_encoder_is_pygs_graph_norm():
    K = cocycle.batch([cocycle.graph([], nodes=nodes) for nodes in (7, 1, 30)])
    x, encoder, norm = 1 + torch.randn(38, 5), InputEncoder(5), GraphNorm(5)
    for ours, theirs in ((encoder.share, norm.mean_scale), (encoder.gain, norm.weight), (encoder.bias, norm.bias)):
        theirs.data.copy_(ours.data.normal_())
    assert_close(encoder(K, x), encoder.linear(norm(x, cocycle.to_pyg(K).batch)).relu())


def test_alpha_dropout_is_pytorchs():
    x = torch.full((20_000,), 0.7)
    ours, theirs = alpha_dropout(x, 0.2), torch.nn.functional.alpha_dropout(x, 0.2, training=True)
    assert_close(ours.unique(), theirs.unique())
    assert (ours < 0).float().mean() == pytest.approx(0.2, abs=0.01)


def test_the_learning_rate_halves_every_fifty_epochs():
    assert [OFFICIAL.recipe.learning_rate(epoch) for epoch in (1, 50, 51, 101)] == [1e-3, 1e-3, 5e-4, 2.5e-4]
