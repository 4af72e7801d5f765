"""What users can do with schemes of their own, and how the engine chooses to evaluate them."""

import pickle
import re
import xml.etree.ElementTree as ET
from pathlib import Path

import networkx as nx
import pytest
import torch
from matplotlib.mathtext import MathTextParser
from torch import nn
from torch.testing import assert_close
from torch_geometric.nn import aggr

import cocycle
from cocycle import InputError, ops
from cocycle.scheme import (
    MLP,
    Au,
    B,
    BatchNorm,
    Bias,
    Concat,
    Custom,
    LayerNorm,
    Ld,
    Linear,
    Max,
    Mean,
    Mixture,
    Perceptron,
    PowerMean,
    Query,
    Route,
    Scheme,
    SchemeNetwork,
    Stage,
    Weight,
    cofaces,
    faces,
    m,
    relu,
    upper,
    x,
    y,
    z,
)
from cocycle.testing import random_features
from tools.catalogue_page import pages

K = cocycle.lift.cliques(cocycle.from_networkx(nx.karate_club_graph()))
H = random_features(K, 4)


@pytest.fixture
def products(monkeypatch):
    """The shape of each sparse matrix that is multiplied."""
    seen, product = [], ops.operator.product
    monkeypatch.setattr(
        ops.operator, "product", lambda pattern, *rest: seen.append(pattern.shape) or product(pattern, *rest)
    )
    return seen


def rows_mapped(layer):
    seen = []
    for module in layer.children():
        module.register_forward_hook(lambda _, inputs, __: seen.append(len(inputs[0])))
    layer(K, H)
    return seen


def test_a_linear_message_under_a_sum_is_one_product(products):
    layer = Scheme(Stage(Route(faces(1), Linear(y)))).build(4)
    products.clear()
    assert rows_mapped(layer) == [34]
    assert products == [(78, 34)]


def test_a_laplacian_is_two_products_with_its_map_on_the_fewest_rows(products):
    layer = Scheme(Stage(Route(Ld(1), Linear(y)))).build(4)
    products.clear()
    assert rows_mapped(layer) == [34]
    assert products == [(34, 78), (78, 34)]


def test_powers_and_last_factors_are_shared(products):
    layer = Scheme(Stage(*(Route(matrix, Linear(y)) for matrix in (B(1).T, Ld(1), Ld(1) ** 2)))).build(4)
    products.clear()
    layer(K, H)
    assert len(products) == 4


def test_a_perceptron_on_triples_never_makes_a_row_per_triple():
    layer, rows = Scheme(Stage(Route(upper(1), MLP(x, y, z)))).build(4), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: rows.append(t.shape) or t, lambda t: t):
        layer(K, H)
    assert (78, 4) in rows
    assert (6 * K.count(2), 4) not in rows


def test_any_module_at_any_step():
    message, between, update = nn.Linear(8, 5), nn.Linear(9, 3), nn.Sequential(nn.Linear(7, 2), nn.Softplus())
    scheme = Scheme(
        Stage(
            Route(Au(0), Custom(message, "f")(x, y), within=Custom(aggr.MinAggregation(), "min")),
            Route(cofaces(0), y, within=Mean()),
            between=Custom(between, "g", latex=r"\bigotimes"),
            update=Custom(update, "u")(x, m),
        )
    )
    A, U = K.upper(0).to_dense() > 0, K.incidence(0).to_dense().float()
    pairs = torch.cat([H[0][:, None].expand(34, 34, 4), H[0].expand(34, 34, 4)], dim=2)
    least = message(pairs).masked_fill(~A[..., None], torch.inf).amin(1)
    expected = update(torch.cat([H[0], between(torch.cat([least, U @ H[1] / U.sum(1, keepdim=True)], dim=1))], dim=1))
    layer = scheme.build(4)
    assert_close(layer(K, H)[0], expected)
    assert layer.f_1.weight is not message.weight
    assert r"\bigotimes(" in scheme.equations()


@pytest.mark.parametrize(
    ("between", "merge"),
    [(Mean(), lambda a, b: (a + b) / 2), (Max(), torch.maximum), (Concat(), lambda a, b: torch.cat([a, b], dim=1))],
)
def test_aggregations_between_neighbourhoods(between, merge):
    layer = Scheme(Stage(Route(faces(1)), Route(cofaces(1)), between=between)).build(4)
    assert_close(layer(K, H)[1], merge(K.incidence(0).T @ H[0], K.incidence(1) @ H[2]))


@pytest.mark.parametrize(
    ("part", "options"),
    [(part, {}) for part in (LayerNorm, Bias, Mixture, Perceptron)]
    + [(BatchNorm, {"variance_floor": 2.0}), (Query, {"heads": 2}), (Weight, {"out": 3})],
)
def test_a_part_given_expressions_is_a_new_one_applied_to_them(part, options):
    short, long = (
        Scheme(Stage(Route(Au(0)), update=update)).build(4)
        for update in (part(x + m, x, **options), part(**options)(x + m, x))
    )
    short.load_state_dict(long.state_dict())
    assert_close(short(K, H)[0], long(K, H)[0], rtol=0, atol=0)


def test_a_layer_of_any_scheme_can_be_pickled_and_still_shares_its_weights():
    W = Weight()
    layer = Scheme(Stage(Route(Au(0), W(y), Mean()), update=LayerNorm(W(x) + m))).build(4)
    expected, copy = layer(K, H)[0], pickle.loads(pickle.dumps(layer))
    assert_close(copy(K, H)[0], expected, rtol=0, atol=0)
    assert str(copy.scheme) == str(layer.scheme)


def test_the_guide_covers_every_export():
    guide = (Path(__file__).parents[2] / "docs/schemes.md").read_text(encoding="utf-8")
    first_cells = re.findall(r"^\| (.*?) \|", guide, re.MULTILINE)
    assert set(cocycle.scheme.__all__) <= set(re.findall(r"`(\w+)", " ".join(first_cells)))


def test_arithmetic():
    layer = Scheme(Stage(Route(faces(1), (y - x) ** 2), update=(1 - m) / 2 + -x)).build(4)
    squares = (H[0][torch.tensor(K.edges)] - H[1][:, None]).square().sum(1)
    assert_close(layer(K, H)[1], (1 - squares) / 2 - H[1])


def test_widths_may_differ_by_rank_and_other_ranks_pass_through():
    layer = Scheme(Stage(Route(faces(1), relu(Linear(x, y))))).build(6, inputs={0: 2, 1: 3})
    h = {0: H[0][:, :2], 1: H[1][:, :3]}
    assert layer(K, h)[1].shape == (78, 6)
    assert layer(K, h)[0] is h[0]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Stage(Route(faces(1)), Route(faces(2))), "one rank"),
        (lambda: Stage(Route(faces(1)), update=y), "update is an expression of x"),
        (lambda: B(1) @ B(1), "no product"),
        (lambda: Route(B(0)), "ranks from 0"),
        (lambda: Route(faces(1), within=Mean), "brackets"),
        (lambda: Linear(y, 16), "out=16"),
        (lambda: LayerNorm(16), "finds its own width"),
        (lambda: Stage(Route(faces(1)), update=m[1]), "1 routes"),
        (lambda: Stage(Route(faces(1)), between=PowerMean(2)), "cannot aggregate between"),
        (lambda: Scheme(Route(faces(1))), "a Stage"),
        (lambda: SchemeNetwork([Scheme(Stage(Route(P))) for P in (Au(0), faces(1))], {0: 4}), "same ranks"),
        (lambda: Scheme(Stage(Route(faces(1), MLP(y, z)))).build(4), "reads z"),
        (lambda: Scheme(Stage(Route(faces(2), y[Stage(Route(cofaces(0)))]))).build(4), "rank 0"),
        (lambda: Scheme(Stage(Route(cofaces(1)))).build(4)(cocycle.graph([(0, 1)])), "stops at rank 1. Lift"),
        (lambda: Scheme(Stage(Route(cofaces(1)))).build(5)(K, H), r"\(45, 5\) on rank 2"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


def test_the_catalogue_page_is_current_and_well_formed():
    formulas = set()
    for path, text in pages().items():
        assert path.read_text(encoding="utf-8") == text, "run tools/catalogue_page.py"
        if path.suffix == ".svg":
            assert ET.fromstring(text).findall("{*}circle")
        formulas |= set(re.findall(r"&& (.*?)(?: \\\\)?$", text, re.MULTILINE))
    assert len(formulas) > 200
    for formula in formulas:
        assert formula.isascii()
        MathTextParser("path").parse(f"${formula}$")
