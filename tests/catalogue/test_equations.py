"""Every architecture against a dense transcription of its equation: values, and every gradient."""

import inspect

import pytest
import torch
from torch.testing import assert_close

from cocycle.catalogue import architecture
from cocycle.catalogue.simplicial import bscnet
from cocycle.scheme import C
from tests.catalogue.dense import cell, combinatorial, hypergraph, simplicial
from tests.catalogue.dense.notation import Dense, Weights
from tests.catalogue.examples import COMPLEXES, NAMES, complexes_for, layer_of, perturbed

EQUATIONS = {
    name: function
    for module in (hypergraph, simplicial, cell, combinatorial)
    for name, function in vars(module).items()
    if inspect.isfunction(function) and list(inspect.signature(function).parameters)[:3] == ["K", "h", "w"]
    if not name.startswith("_")
}

# Each value is tried alone, on every architecture that has the option and another default.
VALUES = {
    "aggr": ["mean", "max"],
    "alpha": [0.3],
    "attention": [True, False],
    "beta": [0.7],
    "clusters": [1],
    "edge_aggr": ["sum"],
    "from_nodes": [True],
    "harmonic": [2],
    "heads": [1, 2],
    "hyperedge_features": [True],
    "k": [2],
    "keep": [0.5],
    "lam": [1.5],
    "layer": [3],
    "learn_epsilon": [True],
    "lower": [True],
    "lower_order": [3],
    "maximum": [True],
    "merged": [True],
    "neighbourhoods": ["0~2, 2>0, 2d, 0>2, 3>1, 2~0"],
    "network": ["gin", "sage", "gat"],
    "norm": [False],
    "order": [1, 3],
    "p": [0.5, 3.0],
    "rank": [0, 2],
    "rounds": [0, 2],
    "scale": [False],
    "sigma": ["sigmoid"],
    "signed": [True],
    "top": [1, 3],
    "types": [3],
    "upper_order": [1],
    "variance_floor": [1.0],
}
TOGETHER = [
    ("can", {"keep": 0.5, "layer": 2, "from_nodes": True, "heads": 2}),
    ("can", {"keep": 0.3, "from_nodes": True}),
    ("gccn", {"merged": True, "neighbourhoods": "0u, 0~2, 2>0, 1d"}),
    ("hgtn", {"types": 2, "channels": 4}),
    ("hyperatten", {"hyperedge_features": True, "heads": 2}),
    ("mpsn", {"signed": True, "top": 3}),
    ("san", {"signed": True, "scale": False}),
]
AS_PUBLISHED = {"san": {"signed": False}, "cwn": {"variance_floor": 1e-5}}  # whole models have other defaults
CONSTANT_WIDTH = {"cwn", "edhnn", "ehnn_mlp", "ehnn_transformer", "hmpnn", "unigcnii"}


def defaults(name):
    return {key: option.default for key, option in list(inspect.signature(EQUATIONS[name]).parameters.items())[3:]}


CASES = [
    *((name, {}) for name in EQUATIONS),
    *(
        (name, {key: value})
        for name in EQUATIONS
        for key, default in defaults(name).items()
        for value in VALUES.get(key, ())
        if value != default
    ),
    *TOGETHER,
]


def compare(layer, name, K, options):
    """Returns what the layer writes."""
    h = {r: torch.randn(K.count(r), layer.reads.get(r, 8)).double() for r in range(K.rank + 1)}
    if options.get("layer", 1) > 1:
        h["initial", 0] = torch.randn_like(h[0])
    inputs = {key: values.requires_grad_() for key, values in h.items()} | dict(layer.named_parameters())
    if options.get("layer", 1) > 1 and "keep" in options:
        h["kept", 1] = (torch.arange(K.count(1)) % 3 != 1).double()[:, None]

    weights = Weights(layer.state_dict(keep_vars=True), layer.training)
    if "sigma" in options:
        options = options | {"sigma": getattr(torch, options["sigma"])}
    written = EQUATIONS[name](Dense(K), h, weights, **options)
    found = layer(K, h)
    assert_close(found, h | written, rtol=1e-9, atol=1e-10)
    assert weights.used >= set(dict(layer.named_parameters())), "the layer has parameters that the equation lacks"

    probes = {key: torch.randn_like(values) for key, values in written.items()}

    def gradients(outputs):
        loss = sum((outputs[key] * probe).sum() for key, probe in probes.items())
        return dict(zip(inputs, torch.autograd.grad(loss, list(inputs.values()), materialize_grads=True), strict=True))

    assert_close(gradients(found), gradients(written), rtol=1e-8, atol=1e-9)
    return written


def test_every_architecture_has_a_transcription():
    assert sorted(EQUATIONS) == sorted(NAMES)
    assert len(NAMES) == 58


@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
@pytest.mark.parametrize("crowded", [False, True])
def test_layer_computes_its_equation(monkeypatch, name, options, crowded):
    monkeypatch.setattr("cocycle.scheme.context._is_crowded", lambda _: crowded)
    layer = perturbed(layer_of(name, **AS_PUBLISHED.get(name, {}) | options))
    for number, (label, K) in enumerate(complexes_for(name, options).items()):
        try:
            written = compare(layer, name, K, options)
        except Exception as error:
            error.add_note(f"On the example {label!r}.")
            raise
        assert number or all(values.std() > 1e-3 for values in written.values()), "nothing was compared"


@pytest.mark.parametrize("inputs", [3, 12])
@pytest.mark.parametrize("name", sorted(set(NAMES) - CONSTANT_WIDTH))
def test_layer_changes_width(name, inputs):
    """The engine orders its products by width, so narrowing and widening take different paths."""
    options = {"signed": True} if name == "san" else {}
    compare(perturbed(layer_of(name, inputs=inputs, **options)), name, complexes_for(name, {})["isolated"], options)


@pytest.mark.parametrize("name", ["hmc", "hoan_graph", "sca_hcmps", "mpsn", "sccnn", "sgat"])
def test_ranks_have_different_widths(name):
    compare(perturbed(layer_of(name, inputs={0: 3, 1: 10, 2: 5})), name, complexes_for(name, {})["isolated"], {})


@pytest.mark.parametrize("name", ["cwn", "hmpnn"])
def test_batch_norm_uses_the_batch_in_training(name):
    layer = perturbed(layer_of(name, **AS_PUBLISHED.get(name, {}))).train()
    for K in complexes_for(name, {}).values():
        compare(layer, name, K, {})


def test_bscnet_takes_another_coupling():
    K = COMPLEXES["oriented"]["isolated"]
    compare(perturbed(bscnet(G=C(1, 2)).build(8)), "bscnet", K, {"G": Dense(K).U(2)})


def test_hmpnn_drops_incidences_only_in_training():
    K, layer = COMPLEXES["hypergraph"]["isolated"], perturbed(layer_of("hmpnn", incidence_dropout=0.5))
    compare(layer, "hmpnn", K, {})
    with pytest.raises(AssertionError, match="not close"):
        compare(layer.train(), "hmpnn", K, {})


def test_every_option_of_a_scheme_is_transcribed():
    untried = {
        (name, option)
        for name in NAMES
        for option in inspect.signature(architecture(name).function).parameters
        if option not in VALUES or option not in defaults(name)
    }
    tried_apart = {("bscnet", "G"), ("hgtn", "channels"), ("hmpnn", "incidence_dropout")}
    assert untried == tried_apart | {("dist2cycle", "max_edges"), ("gccn", "module"), ("san", "score")}
