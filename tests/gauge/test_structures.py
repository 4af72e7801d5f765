import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close
from typer.testing import CliRunner

import cocycle
from cocycle.cli import app
from cocycle.errors import InputError
from cocycle.gauge import invariant_structures

PRETRAINED = Path(__file__).parents[1] / "stored" / "pretrained-1"


@pytest.mark.parametrize("seed", range(10))
def test_structures_are_the_components_that_networkx_finds(seed):
    rng = np.random.default_rng(seed)
    graphs = [nx.gnm_random_graph(n, 2 * n, seed=seed) for n in (20, 1, 4, 30)]
    errors = [rng.choice([0, 1, 2, 3, np.nan], len(G)) for G in graphs]
    expected = []
    for number, (G, e) in enumerate(zip(graphs, errors, strict=True)):
        kept = G.subgraph(sorted((v for v in G if not np.isnan(e[v])), key=lambda v: (e[v], v))[:10])
        for piece in (sorted(piece) for piece in nx.connected_components(kept) if len(piece) >= 3):
            expected.append((e[piece].mean(), number, piece, sorted(map(tuple, map(sorted, G.subgraph(piece).edges)))))
    K = cocycle.batch([cocycle.graph(list(G.edges), nodes=len(G)) for G in graphs])
    found = invariant_structures(K, torch.tensor(np.concatenate(errors)))
    assert [(s.error, s.graph, s.subgraph.ids.tolist(), s.subgraph.cells(1)) for s in found] == sorted(expected)
    assert all(K.ids[s.nodes].tolist() == s.subgraph.ids.tolist() for s in found)


def test_finding_none_is_an_empty_result(tmp_path):
    assert invariant_structures(cocycle.graph([], nodes=4), torch.full((4,), torch.nan)) == []
    found = cocycle.invariants(PRETRAINED, cocycle.graph([(0, 1), (2, 3)], x=torch.randn(4, 2)))
    found.save(tmp_path)
    assert "No invariant structure" in str(found) and found.nodes["structure"].isna().all()


def test_errors_in_chunks_are_those_of_the_whole_graph(monkeypatch):
    K, source = (
        cocycle.graph(list(nx.path_graph(400).edges), x=torch.randn(400, 3)),
        cocycle.load_pretrained(PRETRAINED),
    )
    whole = source.model().trace(source.prepare(K)[0].complex).errors()
    sizes, trace = [], cocycle.gauge.GaugeNetwork.trace
    monkeypatch.setattr("cocycle.training.invariant_structures.FOOTPRINT_PER_PASS", 1)
    monkeypatch.setattr(cocycle.gauge.GaugeNetwork, "trace", lambda net, K: sizes.append(K.count(0)) or trace(net, K))
    assert_close(cocycle.invariants(source, K).errors, whole)
    assert max(sizes) < 100


@pytest.mark.parametrize("how", [{"model": "gauge", "width": 8}, {"pretrained": PRETRAINED}, {"model": "gcn"}])
def test_command_reads_trained_and_adapted_models_and_keeps_ids_as_text(tmp_path, how):
    names = ["<script>alert(1)</script>", "=1+1", "$x^2$", *"abcdefghi"]
    pd.DataFrame({"source": names, "target": np.roll(names, 1)}).to_csv(tmp_path / "edges.csv", index=False)
    pd.DataFrame({"id": names, "x": np.sin(range(12)), "y": [0, 1] * 6}).to_csv(tmp_path / "nodes.csv", index=False)
    data = cocycle.load(tmp_path / "edges.csv", nodes=tmp_path / "nodes.csv", target="y")
    cocycle.train(data, epochs=2, progress=False, **how).save(tmp_path / "run")
    words = ["run", "edges.csv", "--nodes", "nodes.csv", "--out", "found"]
    arguments = ["structures", *(w if w[0] == "-" else str(tmp_path / w) for w in words), "--keep", "12", "--json"]
    result = CliRunner().invoke(app, arguments)
    if how.get("model") == "gcn":
        assert result.exit_code == 2 and "gcn has none" in result.stderr
        return
    (ring,) = json.loads(result.stdout)["structures"]
    assert ring["nodes"] == names and len(ring["edges"]) == 12
    assert "<script>" not in (tmp_path / "found" / "structures.html").read_text()
    table = pd.read_csv(tmp_path / "found" / "nodes.csv")
    assert table["id"][1] == "'=1+1" and table["error"].mean() == pytest.approx(ring["error"], rel=1e-5)
    assert CliRunner().invoke(app, arguments).exit_code == 2


def test_bad_sizes_are_refused():
    K = cocycle.graph([(0, 1)])
    for arguments in ((torch.zeros(3),), (torch.zeros(2), 0), (torch.zeros(2), 2, 3)):
        with pytest.raises(InputError):
            invariant_structures(K, *arguments)
