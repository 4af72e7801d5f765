"""Whatever a user may give in place of a model's name."""

import pickle
from dataclasses import asdict, dataclass
from functools import partial

import cloudpickle
import networkx as nx
import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch_geometric import nn as pyg

import cocycle
from cocycle import InputError
from cocycle.catalogue import Architecture, architecture, resolve
from cocycle.catalogue.depiction import depict
from cocycle.catalogue.graphs import GCN, NSD
from cocycle.catalogue.registry import configure
from cocycle.pyg import Backbone
from cocycle.scheme import Au, Concat, LayerNorm, Linear, Mean, Route, Scheme, Stage, m, relu, x, y
from tests.catalogue.examples import NAMES

EDGES = list(nx.karate_club_graph().edges)
RANDOM = torch.Generator().manual_seed(0)
K = cocycle.graph(
    EDGES,
    x=torch.randn(34, 5, generator=RANDOM),
    edge_features=torch.randn(78, 3, generator=RANDOM),
    weights=torch.rand(78, generator=RANDOM),
)
DATA = cocycle.to_pyg(K)


def sage(gain: float = 1.0):
    """Residual GraphSAGE."""
    return Scheme(Stage(Route(Au(0), y, within=Mean()), update=LayerNorm(x + gain * relu(Linear(x, m)))))


class Plain(nn.Module):
    def __init__(self, in_channels, width=12, as_dict: bool = False):
        super().__init__()
        self.linear, self.as_dict = nn.Linear(in_channels, 2 * width), as_dict

    def forward(self, K, h):
        nodes = K.upper(0) @ self.linear(h[0])
        return {0: nodes, 1: K.incidence(0).T @ nodes} if self.as_dict else nodes


class Bare(Architecture):
    def build(self, channels, flow_channels):
        return cocycle.nn.NodeMLP(channels[0], self.width)


def deep(times: int = 2):
    return NSD(depth=2 * times, stalk=2)


def graph_sage(in_channels, width, depth, dropout):
    module = pyg.GraphSAGE(in_channels, width, depth, dropout=dropout)
    module.receptive_field = depth
    return module


MODELS = {
    "scheme": sage(),
    "sage": sage,
    "plain": Plain,
    "bare": Bare,
    "deep": deep,
    "graph_sage": graph_sage,
    "graphsage": pyg.GraphSAGE,
    "gcn": cocycle.nn.GCN,
    "model": lambda width: pyg.SAGEConv(-1, width),
    "gat": partial(pyg.GAT, heads=2),
}


@pytest.mark.parametrize(("name", "model"), MODELS.items())
def test_every_kind_resolves_builds_and_can_be_registered(name, model):
    state = torch.get_rng_state()
    entry, options = resolve(model)
    assert torch.equal(torch.get_rng_state(), state)
    assert entry.name == name and entry.plugin and "/" not in entry.plugin and entry.digest() != GCN.digest()
    assert resolve(model) == (entry, options) and resolve(entry)[0] is entry
    assert configure(entry, asdict(entry(**options))) == entry(**options)

    built = cocycle.build(model, 5)
    assert built(K)[0].shape == (34, built.width) and entry().lifting_for(K) is None
    assert not torch.equal(built(K)[0], cocycle.build(model, 5)(K)[0])
    assert Backbone(model, 5)(DATA.x, DATA.edge_index).shape == (34, built.width)

    cocycle.register(model, name="Mine")
    assert architecture("MINE") is resolve(model)[0] is cocycle.models()[-1]
    assert architecture("mine").name == "mine" and architecture("mine").plugin
    cocycle.build("mine", 5).load_state_dict(built.state_dict())


def test_built_in_entries_are_pickled_by_name():
    for entry in cocycle.models():
        assert entry.plugin is None and entry.digest() == "built-in" and resolve(entry) == (entry, {})
        assert len(cloudpickle.dumps(entry)) < 80 and pickle.loads(pickle.dumps(entry)) is entry
    model = architecture("cwn")(top=3)
    assert len(cloudpickle.dumps(model)) < 300 and pickle.loads(pickle.dumps(model)) == model


def test_any_scheme_keeps_its_digest_and_its_outputs_through_use_and_pickling():
    lifted = cocycle.lift.cliques(K, 3)
    h = cocycle.testing.random_features(lifted, 8)
    for name in NAMES:
        scheme = architecture(name)().scheme()
        scheme.remake, before, layer = None, cocycle.plugins.digest(scheme), scheme.build(8).eval()
        expected, copy = layer(lifted, h), pickle.loads(pickle.dumps(layer))
        assert_close(copy(lifted, h), expected, rtol=0, atol=0)
        assert cocycle.plugins.digest(scheme) == cocycle.plugins.digest(copy.scheme) == before, name


def test_an_instance_fixes_all_its_options_and_a_call_overrides_them():
    assert resolve(NSD(stalk=2)) == (NSD, asdict(NSD(stalk=2)))
    assert configure(NSD(stalk=2), {"depth": "3"}) == NSD(stalk=2, depth=3)


def test_another_name_for_a_built_in_model_leaves_it_as_it_was():
    cocycle.register(NSD, name="alias")
    cocycle.register(NSD(stalk=2), name="narrow")
    assert resolve(NSD)[0] is resolve(NSD())[0] is NSD
    assert (configure("alias", {}).stalk, configure("narrow", {}).stalk, resolve("narrow")[1]["stalk"]) == (3, 2, 2)


def test_a_scheme_s_function_may_take_the_width_and_a_sigma_of_its_own():
    def bottleneck(width=12, sigma: float = 0.5):
        return Scheme(Stage(rank=0, update=Linear(sigma * Linear(x, out=width // 2))))

    assert cocycle.build(bottleneck, 5, sigma="2").layers[0].W_1.out_features == 6


def test_a_function_that_returns_an_architecture_has_its_own_options_and_that_one_s():
    chosen = [configure(deep, options) for options in ({}, {"times": 3}, {"times": 3, "depth": 5, "stalk": 4})]
    assert [(each.depth, each.stalk) for each in chosen] == [(4, 2), (6, 2), (5, 4)]
    assert resolve(deep)[1] == asdict(NSD(depth=4, stalk=2)) | {"times": 2}
    assert depict(chosen[0]) == depict(NSD(stalk=2))


def test_a_builder_gets_its_options_and_the_width_is_that_of_the_output():
    assert cocycle.build(Plain, 5).width == 24
    model = cocycle.build(Plain, 5, width="3", as_dict="yes")
    assert (model.width, model.ranks, model(K)[1].shape) == (6, (0, 1), (78, 6))
    assert cocycle.build(pyg.GraphSAGE, 5, depth=3, width=7, dropout=0.2).module.num_layers == 3
    assert [configure(each, {"depth": 3}).hops for each in (graph_sage, pyg.GraphSAGE)] == [3, None]


@pytest.mark.parametrize("option", ["dropout", "input_dropout"])
@pytest.mark.parametrize("builder", [Plain, graph_sage, cocycle.nn.GCN, lambda: cocycle.nn.GCN(5)])
def test_dropout_acts_whether_or_not_the_builder_takes_it(builder, option):
    model = cocycle.build(builder, 5, **{option: 0.5})
    assert not torch.equal(model.with_loss(K)[0][0], model.with_loss(K)[0][0])
    assert torch.equal(model.eval()(K)[0], model(K)[0])


def test_a_pyg_module_gets_what_it_names():
    model = cocycle.build(lambda in_channels: pyg.GCNConv(in_channels, 4, cached=True), 5)
    model(cocycle.graph([(0, 1)], x=torch.ones(2, 5)))
    assert_close(model(K)[0], model.module(DATA.x, DATA.edge_index, DATA.edge_weight))

    model = cocycle.build(lambda in_channels, edge_dim: pyg.GAT(in_channels, 4, 2, edge_dim=edge_dim), {0: 5, 1: 3})
    assert_close(model(K)[0], model.module(DATA.x, DATA.edge_index, edge_attr=DATA.edge_attr))
    assert architecture(pyg.GraphSAGE)().reads == (0,)

    layers = [(pyg.GraphNorm(5), "x, batch -> x"), (pyg.SAGEConv(5, 4), "x, edge_index -> x")]
    model = cocycle.build(lambda: pyg.Sequential("x, edge_index, batch", pickle.loads(pickle.dumps(layers))), 5)
    assert_close(model(cocycle.batch([K, K.with_features({0: 9 + K.features[0]})]))[0][:34], model(K)[0])


def test_a_model_keeps_its_own_loss_and_its_input_weights():
    model = cocycle.build(lambda in_channels: cocycle.build("gauge", in_channels, width=8), 5).eval()
    assert model.with_loss(K)[1] == model.module.with_loss(K)[1] != 0
    assert len(cocycle.build(cocycle.nn.GCN, 5).input_weights()) == 1


def test_no_model_is_shown_as_another():
    class Changed(GCN):
        def build(self, channels, flow_channels):
            return Bare().build(channels, flow_channels)

    @dataclass(frozen=True, kw_only=True)
    class Wider(GCN):
        width: int = 128

    class Stated(Bare):
        formula = "X ← f(X)"

    for model in (Bare, Changed, Plain, cocycle.nn.GCN):
        assert depict(architecture(model)()) == ([], "", None) and architecture(model).paper == ""
    assert depict(Stated()) == ([("", [("update", "X ← f(X)")])], "", None)
    assert depict(Wider()) == depict(GCN()) and (Wider.name, Wider.plugin is None) == ("wider", False)
    assert depict(architecture(sage)()).diagram == sage().diagram()


def test_a_broken_model_does_not_hide_the_others():
    cocycle.register(lambda: 1 / 0, name="broken")
    with pytest.warns(UserWarning, match="broken is left out.*ZeroDivisionError"):
        assert len(cocycle.models()) == len(cocycle.plugins.BUILT_IN["model"])


class Undecorated(Bare):
    width: int = 8


class Pooled(Plain):
    def forward(self, K, h):
        return super().forward(K, h).sum(0, keepdim=True)


def sgc(hops: int = 2):
    return Scheme(Stage(Route(Au(0) ** hops)))


SHARED = Plain(5)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (SHARED, {}, "fresh weights. Pass a function"),
        (lambda: SHARED, {}, "reuses a module"),
        (3, {}, "of type int, but must be a name"),
        (lambda: None, {}, "returned a value of type NoneType"),
        (Plain, {"depth": 3}, "Unknown option 'depth'"),
        (lambda: Plain(5), {"width": 3}, "Unknown option 'width'"),
        (lambda in_channels, heads: Plain(5), {}, "heads of model has no default"),
        (lambda in_channels: sage(), {}, "in_channels of model has no default"),
        (pyg.GAT, {"width": 0}, "width is 0"),
        (partial(pyg.GAT, heads=2), {"width": 3}, "failed to build its module. ValueError"),
        (lambda: nn.Linear(5, 2), {}, r"must take \(K, h\) or \(x, edge_index\)"),
        (Pooled, {}, "Leave out pooling"),
        (sgc, {}, "argument called hops"),
        (Scheme(Stage(Route(Au(0)), Route(Au(0)), between=Concat())), {}, "writes on rank 0 is 128"),
        (Undecorated, {}, "sets width, but not as an option"),
        (Architecture, {}, "builds no model"),
    ],
)
def test_mistakes_are_explained(model, options, message):
    with pytest.raises(InputError, match=message):
        cocycle.build(model, 5, **options)
