import json
import os
import shutil
import subprocess
from dataclasses import replace
from html import unescape
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

import cocycle
from cocycle import InputError
from cocycle.audit import audit, layers, subgraph
from cocycle.audit.verdict import _used
from cocycle.cli import app
from cocycle.topology import readouts

SMALL = {"depth": 2, "width": 12, "epochs": 8, "progress": False}
MARKUP = "<img src=x onerror=document.title='ran'>"


def people(G, prefix="p"):
    """Their label is whether their degree is high, and their one feature is noise."""
    names = {node: f"{prefix}{node}" for node in G}
    pd.DataFrame([(names[u], names[v]) for u, v in G.edges], columns=["source", "target"]).to_csv("e.csv", index=False)
    degree, rng = np.array([G.degree[node] for node in G]), np.random.default_rng(0)
    table = {
        "id": names.values(),
        "a": rng.normal(size=len(G)),
        "label": np.where(degree > np.median(degree), "hi", "lo"),
    }
    pd.DataFrame(table).to_csv("n.csv", index=False)
    return cocycle.load("e.csv", nodes="n.csv", target="label")


def run(command, status=0):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def trained():
    data = people(nx.gnp_random_graph(120, 0.08, seed=0), prefix="=")  # such ids are saved after an apostrophe
    result = cocycle.train(data, "nsp", maps="orthogonal", stalk=2, **SMALL)
    result.save("model")
    return data, result


def test_the_command_scores_the_test_part_and_reads_every_layer(trained):
    data, result = trained
    saved = Path("model/model.safetensors").read_bytes()
    found = json.loads(run("audit model e.csv --nodes n.csv --target label --json --out model").stdout)
    assert found == json.loads(Path("model/audit.json").read_text()) == audit(result, data).to_dict()
    assert (found["score"], found["baselines"]["constant"]) == (result.test.mean, result.baselines["constant"].mean)
    assert found["triangles"] == sum(nx.triangles(nx.Graph(data.complex.edges.tolist())).values()) // 3
    K = result.model.prepare(data)
    for layer, sheaf in zip(found["layers"], result.model.network.model.trace(K).sheaves, strict=True):
        assert layer["twist"] == readouts(K, sheaf.transports()).twist.mean()
    assert found["baselines"]["ridge"] > 0.9 and found["verdict"]["beats_shortcut"]["answer"] is False
    assert {"flattened", "nearest_flat"} < set(found["scores"]) and Path(
        "model/model.safetensors"
    ).read_bytes() == saved
    assert "already exists" in run("audit model e.csv --nodes n.csv --out model", status=2).stderr


def test_the_ridge_never_sees_a_scored_label(trained):
    data, result = trained
    labels = data.target.labels.mask(
        result.predictions.split == "test", data.target.labels.map({"hi": "lo", "lo": "hi"})
    )
    inverted = audit("model", replace(data, target=replace(data.target, labels=labels)))
    assert inverted["baselines"]["ridge"] == pytest.approx(1 - audit("model", data)["baselines"]["ridge"])


def test_other_data_is_scored_only_where_training_has_not_been(trained):
    _, result = trained
    grown = audit("model", people(nx.gnp_random_graph(150, 0.08, seed=0), prefix="="))
    assert "Scored on 54 labelled nodes" in grown["notes"][-1] and "96 more have ids seen there" in grown["notes"][-1]
    strangers = people(nx.gnp_random_graph(120, 0.08, seed=1))
    assert "Scored on 120 labelled nodes. This is not the data" in audit("model", strangers)["notes"][-1]
    assert "no record of the model's split" in audit(result.model, strangers)["notes"][-1]
    unlabelled = audit("model", replace(strangers, target=None))
    assert unlabelled["score"] is unlabelled["verdict"]["used"]["answer"] is None and unlabelled["layers"][0]["twist"]
    with pytest.raises(InputError, match="these are the node labels 'id'"):
        audit("model", replace(strangers, target=cocycle.data.Target.of(np.arange(120), "id", 0)))


def test_another_target_of_the_same_data_is_refused():
    name = "triangles:regular:train=4:validation=2:test=2"
    result = cocycle.train(cocycle.load(name, root="cache", target="log_triangles"), "nsp", **SMALL)
    with pytest.raises(
        InputError, match=r"regression of 'log_triangles', .*, but these are the complex labels 'triangles'"
    ):
        audit(result, cocycle.load(name, root="cache"))


def test_a_model_of_links_has_its_geometry_read():
    data = people(nx.karate_club_graph())
    found = audit(cocycle.train(data, "nsd", task="link", **SMALL), data)
    assert (found["triangles"], found["score"]) == (45, None) and "only the geometry" in str(found)


def test_a_model_that_counts_with_its_geometry_is_found_to_use_it_after_saving():
    data = cocycle.load("triangles:frustrated:train=96:validation=24:test=40")
    result = cocycle.train(data, "nsp", **SMALL | {"readout": "loops", "epochs": 40, "batch_size": 8, "dropout": 0})
    result.save("model")
    found = audit("model", data)
    assert found["score"] == pytest.approx(result.test.mean) and found["score"] > 0.95
    assert max(found["flattened_score"], result.baselines["features"].mean) < 0.1
    assert found["verdict"]["learned"]["answer"] is not False
    assert found["verdict"]["used"]["answer"] and found["verdict"]["beats_shortcut"]["answer"]


def test_learning_is_told_from_chance(trained):
    data, result = trained
    assert audit(result, data)["verdict"]["learned"]["answer"] is False
    with torch.no_grad():
        result.model.network.model.learners[1].theta.weight.mul_(30)
    learned = audit(result, data)["verdict"]["learned"]
    assert learned["answer"] and "In layer 2 the twist" in learned["reason"]
    stretched = cocycle.train(data, "nsp", **SMALL | {"epochs": 1})
    with torch.no_grad():
        stretched.model.network.model.learners[1].theta.weight.mul_(30)  # which changes no sign of a diagonal map
    assert audit(stretched, data)["verdict"]["learned"]["reason"].startswith("Only in its gain. In layer 2")


def test_with_no_triangles_it_says_so_and_offers_cycles():
    data = people(nx.convert_node_labels_to_integers(nx.davis_southern_women_graph()))
    result = cocycle.train(data, "nsd", **SMALL)
    found = audit(result, data)
    found.save("page")
    assert (
        found["triangles"] == 0
        and "no triangles" in str(found)
        and 'lift="cycles"' in unescape(Path("page/audit.html").read_text())
    )
    assert json.loads(Path("page/audit.json").read_text(), parse_constant=pytest.fail)["layers"][0]["twist"] is None
    squares = audit(result, data, lift="cycles:length=4")
    assert (squares["triangles"], squares["cells"], squares["score"]) == (0, 341, found["score"])
    with pytest.raises(InputError, match="does not put 2-cells"):
        audit(result, data, lift="khop")


def test_frames_are_read_with_their_caveat_and_other_models_are_refused():
    data = people(nx.gnp_random_graph(40, 0.2, seed=0))
    with cocycle.ops.plain_torch():
        found = audit(cocycle.train(data, "gauge", frame_rank=3, **SMALL | {"epochs": 1}), data)
    assert "contractions" in str(found) and found["flattened_score"] is None and 0 < found["layers"][1]["gain"] < 1
    with pytest.raises(InputError, match="gcn learns no transports"):
        audit(cocycle.train(data, "gcn", **SMALL), data)


def test_passes_change_nothing_and_a_sample_is_declared(monkeypatch):
    data = cocycle.load("triangles:frustrated:train=4:validation=2:test=2")
    result = cocycle.train(data, "nsp", **SMALL)
    whole = audit(result, data)
    monkeypatch.setattr(layers, "NODES_PER_PASS", 150)
    assert audit(result, data)["layers"][1]["magnitude"] == pytest.approx(whole["layers"][1]["magnitude"])
    monkeypatch.setattr(layers, "MAX_WORK", 900)
    sampled = audit(result, data)
    assert sampled["layers"][1]["cells"] == 100 and "a random 100 of the triangles" in str(sampled)


def test_the_picture_of_a_dense_graph_is_small_and_true():
    K = cocycle.from_networkx(nx.gnp_random_graph(300, 0.4, seed=0))
    triangles = cocycle.lift.cliques(K).cells(2)
    part = subgraph.subgraph(K, np.arange(len(triangles)), np.arange(len(triangles), dtype=float))
    assert 100 < len(part["cells"]) <= subgraph.MAX_CELLS and not part["whole"]
    for cell, number in zip(part["cells"], part["twist"], strict=True):
        assert tuple(int(part["ids"][node]) for node in cell) == triangles[int(number)]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_in_a_browser_ids_stay_text():
    data = people(nx.karate_club_graph(), prefix=MARKUP)
    audit(cocycle.train(data, "nsd", **SMALL), data).save("page")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync user-data-dir=profile dump-dom" + " no-sandbox" * (
        hasattr(os, "geteuid") and os.geteuid() == 0
    )
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), Path("page/audit.html").resolve().as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert "<title>Holonomy audit</title>" in dom and dom.count("<img") == 3 and MARKUP in unescape(dom)


def test_training_graphs_are_recognised_in_any_order():
    graphs = [cocycle.graph(list(nx.gnm_random_graph(9, 16, seed=i).edges), x=torch.randn(9, 3)) for i in range(40)]
    y = np.arange(40) * 0.37

    def data(order):
        return cocycle.Dataset.of(cocycle.batch([graphs[i] for i in order]), y[order])

    result = cocycle.train(data(np.arange(40)), "nsp", **SMALL)
    shuffled = audit(result, data(np.random.default_rng(0).permutation(40)))
    assert shuffled["score"] == pytest.approx(result.test.mean, rel=1e-4)
    assert audit(result, data(np.flatnonzero(result.predictions.split == "train")[::-1]))["score"] is None


@pytest.mark.parametrize(
    ("cells", "intervals", "answer"),
    [
        (9, {"flattened": [0.1, 0.3]}, True),
        (0, {"flattened": [0.1, 0.3]}, None),
        (9, {"flattened": [-0.01, 0.01]}, False),
        (9, {"flattened": [-0.01, 0.6]}, None),
        (9, {"flattened": [0.1, 0.3], "nearest_flat": [-0.01, 0.01]}, False),
        (9, {"flattened": [-0.01, 0.01], "nearest_flat": [0.1, 0.3]}, True),
    ],
)
def test_use_is_judged_by_the_intervention_that_removes_least(cells, intervals, answer):
    scores = {name: {"score": 0.8 - np.mean(some), "interval": some} for name, some in intervals.items()}
    assert _used({"cells": cells, "kind": "triangles", "metric": "f1", "score": 0.8, "scores": scores})[0] is answer


@pytest.mark.parametrize("labels", [False, True])
def test_a_model_that_reads_labels_is_said_to_have_that_advantage(labels):
    data = cocycle.Dataset.of(cocycle.from_networkx(nx.karate_club_graph()), np.arange(34) % 2)
    result = cocycle.train(data, "nsd", labels=labels, epochs=3, depth=1, metric="log_loss", progress=False)
    found = audit(result, data)
    assert found["score"] == pytest.approx(result.test.mean)  # so it was shown no other labels
    assert any("reads the training labels" in note for note in found["notes"]) == labels


@pytest.mark.parametrize("of_rows", [False, True])
def test_a_model_that_was_split_by_time_is_scored_on_its_own_test_part(of_rows):
    rng = np.random.default_rng(0)
    edges = pd.DataFrame(rng.integers(60, size=(600, 2)), columns=["source", "target"])  # many pairs repeat
    edges["time"] = edges.max(axis=1) + rng.random(600)
    nodes = pd.DataFrame({"id": range(60), "x": rng.normal(size=60), "time": np.arange(60) + 0.999})
    labelled = edges if of_rows else nodes
    labelled["y"] = (nodes.x.to_numpy()[edges.source] if of_rows else nodes.x) + rng.normal(size=len(labelled))
    data = cocycle.load(edges, nodes=nodes.drop(columns=["time"] * of_rows), target="y")
    result = cocycle.train(data, "nsd", split_by_time="time", degree=True, **SMALL)
    result.save("run")
    found = audit("run", data)
    assert found["score"] == pytest.approx(result.test.mean, rel=1e-4)
    assert "of the model's split" in found["notes"][-1] and "differs" not in found["notes"][-1]
