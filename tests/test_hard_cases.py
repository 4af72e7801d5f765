"""Hard cases that cross the layers, or that concern the models which are not schemes."""

import ast
import copy
import pickle
import re
from importlib.metadata import requires
from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest
import torch
from torch.testing import assert_close

import cocycle
from cocycle import TooLarge
from cocycle.catalogue.survey import SchemeArchitecture
from cocycle.sheaf import Sheaf
from cocycle.testing import assert_batch_independent
from tests.catalogue.examples import lifted

other_models = pytest.mark.parametrize(
    "name", [m.name for m in cocycle.models() if m.trains and not issubclass(m, SchemeArchitecture)]
)


def graph(edges, nodes, offset=0):
    return cocycle.graph(list(edges), x=torch.randn(nodes, 3) + offset)


def assert_finite(model, K):
    x = K.features[0].detach().requires_grad_()
    out = model(K, {0: x})[0]
    gradients = torch.autograd.grad(
        (out * torch.randn_like(out)).sum(), [x, *model.parameters()], materialize_grads=True
    )
    assert len(out) == K.count(0) and all(values.isfinite().all() for values in (out, *gradients))


@other_models
def test_no_leaks(name):
    triangle, star = graph(combinations(range(3), 2), 3), graph(((0, i) for i in range(1, 51)), 51, offset=1000)
    assert_batch_independent(cocycle.build(name, 3), triangle, star, triangle)


@other_models
def test_no_hyperedges_an_empty_one_and_an_isolated_node(name):
    bare, gaps = (cocycle.hypergraph(cells, x=torch.randn(n, 3)) for cells, n in (([], 3), ([(0, 1), (1, 2), ()], 4)))
    for K in (bare, gaps, cocycle.batch([gaps, bare])):
        assert_finite(cocycle.build(name, 3), lifted(name, K))


@other_models
def test_sixteen_layers(name):
    assert_finite(cocycle.build(name, 3, depth=16), cocycle.lift.cliques(graph(combinations(range(6), 2), 6)))


@other_models
def test_layers_forget_structure(name):
    used = cocycle.build(name, 3).eval()
    fresh, star = copy.deepcopy(used), graph([(0, 1), (0, 2), (0, 3)], 4)
    used(graph([(0, 1), (1, 2), (2, 3)], 4))
    assert_close(used(star), fresh(star), rtol=0, atol=0)


def test_one_negated_map_is_a_holonomy_of_minus_one():
    K, maps = cocycle.simplicial_complex([(0, 1, 2)]), torch.ones(6, 1)
    maps[0] = -1
    assert cocycle.topology.holonomy(K, Sheaf(K.arcs, maps).transports()).item() == -1


def test_forty_nodes_as_a_cell_and_as_a_simplex():
    assert cocycle.combinatorial_complex({2: [range(40)]}).counts == (40, 0, 1)
    assert cocycle.simplicial_complex([range(40)], rank=2).counts == (40, 780, 9880)
    with pytest.raises(TooLarge, match=r"limit is 50,000,000.*max_cells"):
        cocycle.simplicial_complex([range(40)])


def test_from_files_to_files_without_unpickling(monkeypatch):
    ids = ["007", "7", "NA", "9007199254740992", "9007199254740993", *"cabdefg"]
    labels = ["cat", "", "dog"] * 4
    Path("edges.csv").write_text("007,7\n7,NA\n9007199254740992,9007199254740993\nc,a\n")
    pd.DataFrame({"id": ids, "size": range(12), "pet": labels}).to_csv("nodes.csv", index=False)
    data = cocycle.load("edges.csv", nodes="nodes.csv", target="pet")
    cocycle.train(data, "gcn", epochs=1, progress=False).save("run")
    written = pd.read_csv("run/predictions.csv", dtype=str, keep_default_na=False)
    assert (written.id.tolist(), list(written.columns[-3:])) == (ids, ["p_cat", "p_dog", "out_of_range"])
    assert (written.split == "").tolist() == [label == "" for label in labels]

    with monkeypatch.context() as patch:
        for module, name in ((pickle, "load"), (pickle, "loads"), (pickle, "Unpickler"), (torch, "load")):
            patch.setattr(module, name, None)
        model = cocycle.load_model("run")
    assert {values.device.type for values in model.network.parameters()} == {"cpu"}
    before = model.predict(data).p_cat
    Path("edges.csv").write_text("9007199254740992,9007199254740993\nc,a\n007,NA\n")  # 7 passed messages to 007
    assert model.predict(cocycle.load("edges.csv", nodes="nodes.csv")).p_cat[0] != before[0]


def test_nothing_needs_a_compiled_extension_of_pyg():
    extensions = re.compile(r"torch.(scatter|sparse|cluster|spline.conv)|pyg.lib")
    assert not any(map(extensions.match, requires("cocycle")))
    for path in Path(cocycle.__file__).parent.rglob("*"):
        assert path.suffix not in (".c", ".cpp", ".cu", ".pyx")
        for node in ast.walk(ast.parse(path.read_text())) if path.suffix == ".py" else ():
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
                assert not any(extensions.fullmatch(name.partition(".")[0]) for name in names), path
