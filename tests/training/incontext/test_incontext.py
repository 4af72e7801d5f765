"""The shipped in-context model, as users meet it."""

import json
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import cocycle
from cocycle import Dataset, InputError, TooLarge
from cocycle.cli import app
from cocycle.data import Split
from cocycle.training import checkpoint
from cocycle.training.incontext import predictor, pretrain, weights


def blocks(classes=4, size=50, signal=1.5, features=12, seed=0):
    """The edges, features and classes of a plain block model, which the prior never draws."""
    rng, y = np.random.default_rng(seed), np.arange(classes * size) // size
    sources = np.arange(len(y)).repeat(3)
    inside = y[sources] * size + rng.integers(size, size=len(sources))
    targets = np.where(rng.random(len(sources)) < 0.85, inside, rng.integers(len(y), size=len(sources)))
    x = signal * rng.normal(size=(classes, features))[y] / features**0.5 + rng.normal(size=(len(y), features))
    return np.column_stack([sources, targets]), x, y


def few(y, shots):
    """The labels as text, with all but the first few of each class blank."""
    return pd.Series([f"class {label}" for label in y]).where(pd.Series(y).groupby(y).cumcount() < shots)


def train(K, y, **options):
    return cocycle.train(Dataset.of(K, y), "incontext", progress=False, **options)


def shown(K, y, nodes, **options):
    """With the labels of these nodes alone."""
    rest = np.setdiff1d(np.arange(len(y)), nodes)
    data = Dataset.of(K, y, splits=[Split.of(nodes, rest[::2], rest[1::2])])
    return cocycle.train(data, "incontext", progress=False, **options)


def test_five_labels_a_class_label_the_rest_from_the_shell():
    edges, x, y = blocks()
    pd.DataFrame(edges, columns=["source", "target"]).to_csv("edges.csv", index=False)
    pd.DataFrame(x).add_prefix("f").assign(label=few(y, 5)).to_csv("nodes.csv", index_label="id")
    for command in (
        "train edges.csv --undirected --target label --model incontext --out run",
        "predict run edges.csv --out again.csv",
        "embed run edges.csv --out embeddings.csv",
    ):
        assert CliRunner().invoke(app, f"{command} --nodes nodes.csv".split(), catch_exceptions=False).exit_code == 0
    table, metrics = pd.read_csv("run/predictions.csv"), json.loads(Path("run/metrics.json").read_text())
    accuracy = (table.prediction == few(y, 50))[~table.label_given].mean()
    assert accuracy > 0.85 and table.label_given.sum() == 20
    assert metrics["test"]["mean"] == pytest.approx(accuracy, abs=0.15) and len(metrics["test"]["runs"]) == 5
    assert sorted(table.label_next.dropna()) == list(range(1, 51)) and table.label_next[table.label_given].isna().all()
    assert_frame_equal(pd.read_csv("again.csv"), table.drop(columns="split"), atol=1e-4)
    scores = pd.read_csv("embeddings.csv")[["e0", "e1", "e2", "e3"]].to_numpy()
    assert np.exp(scores) == pytest.approx(table.filter(like="p_").to_numpy(), abs=1e-4)
    assert "without edges" in Path("run/report.html").read_text()


def test_one_label_a_class_is_kept_and_its_score_is_explained():
    edges, x, y = blocks(classes=6)
    result = train(cocycle.graph(edges, x=x), few(y, 1))
    table = result.predictions
    assert (table.prediction == few(y, 50))[table.label_given].all() and (table.prediction == few(y, 50)).mean() > 0.5
    assert any("has a single label" in note for note in result.notes)


@pytest.mark.parametrize("shots", [2, 30])
@pytest.mark.parametrize("features", [12, 300])
def test_renumbering_nodes_and_classes_or_scrambling_hidden_labels_changes_nothing(shots, features):
    edges, x, y = blocks(features=features)
    rng, nodes = np.random.default_rng(1), np.flatnonzero(few(y, shots).notna())
    before = shown(cocycle.graph(edges, x=x), y, nodes).predicted
    place, name = rng.permutation(len(y)), np.array([2, 0, 3, 1])
    scrambled, order = np.where(few(y, shots).notna(), name[y], rng.permutation(y)), np.argsort(place)
    after = shown(cocycle.graph(place[edges], x=x[order]), scrambled[order], np.sort(place[nodes])).predicted
    assert after[place][:, name] == pytest.approx(before, abs=2e-3)


def test_two_labels_are_enough_to_predict_though_not_to_score():
    G = nx.karate_club_graph()
    clubs = pd.Series(nx.get_node_attributes(G, "club"))
    result = train(cocycle.graph(list(G.edges), nodes=34), clubs.where(clubs.index.isin([0, 33])))
    assert (result.predictions.prediction == clubs).mean() > 0.7 and result.test.mean == 0


def test_on_a_regular_graph_the_features_still_count():
    _, x, y = blocks(signal=4)
    K = cocycle.graph(list(nx.random_regular_graph(4, len(y), seed=0).edges), x=x)
    result = train(K, y, runs=2)
    assert result.test.mean > result.baselines["features"].mean - 0.03


def test_the_default_dtype_changes_nothing():
    edges, x, y = blocks()
    data = Dataset.of(cocycle.graph(edges, x=x), few(y, 2))
    before = cocycle.train(data, "incontext", runs=1, out="run").predictions.drop(columns="split")
    torch.set_default_dtype(torch.float64)
    try:
        after = cocycle.predict("run", data)
    finally:
        torch.set_default_dtype(torch.float32)
    assert_frame_equal(before[~before.label_given], after[~after.label_given], atol=1e-4)


def test_pretraining_beats_the_untrained_network():
    edges, x, y = blocks(classes=6, size=80)
    shipped, untrained = (
        train(cocycle.graph(edges, x=x), y, shots=1, runs=3, weights=name) for name in ("shipped", "untrained")
    )
    assert shipped.test.mean > untrained.test.mean + 0.05


def test_a_hundred_and_fifty_classes_are_more_than_it_ever_saw():
    edges, x, y = blocks(classes=150, size=8, signal=4, features=40)
    assert train(cocycle.graph(edges, x=x), y, shots=3).test.mean > 0.9


@pytest.mark.parametrize("lift", [None, "khop", "cliques", "cycles", "combinatorial"])
def test_any_domain_needs_no_features(lift):
    K = cocycle.from_networkx(nx.planted_partition_graph(3, 30, 0.25, 0.01, seed=0))
    K = replace(getattr(cocycle.lift, lift)(K) if lift else K, features={})
    assert train(K, np.arange(90) // 30, shots=3).test.mean > 0.85


def test_a_label_that_only_direction_shows_is_learned():
    rng = np.random.default_rng(0)
    arcs, x = np.column_stack([np.arange(600).repeat(3), rng.integers(600, size=1800)]), rng.normal(size=600)
    sides = [
        np.bincount(own, x[other], 600) / np.bincount(own, None, 600).clip(1) for own, other in (arcs.T, arcs.T[::-1])
    ]
    nodes = pd.DataFrame({"id": range(600), "x": x, "y": sides[0] > sides[1]})
    edges = pd.DataFrame(arcs, columns=["source", "target"])
    directed, undirected = (
        cocycle.train(cocycle.load(edges, nodes=nodes, target="y", directed=kept), "incontext", runs=1).test.mean
        for kept in (True, False)
    )
    assert directed > 0.9 and undirected < 0.75


def test_regression_in_the_users_units_reads_the_neighbours():
    edges, x, _ = blocks(size=100, features=3)
    K = cocycle.graph(edges, x=x)
    A = K.upper(0).to_scipy()
    result = train(K, 5000 + 100 * (np.abs(x[:, 0]) + 2 * A @ x[:, 1] / A.sum(1)), runs=1, metric="r2")
    assert result.test.mean > 0.85 and result.baselines["features"].mean < 0.6


def test_sparse_features_and_text_are_read():
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    words = [" ".join(f"w{word}" for word in rng.integers(150 * label, 150 * label + 200, 12)) for label in y]
    nodes = pd.DataFrame({"id": range(300), "memo": words, "y": y})
    data = cocycle.load(pd.DataFrame({"source": range(299), "target": rng.permutation(299)}), nodes=nodes, target="y")
    result = cocycle.train(data, "incontext", shots=10)
    assert result.model.preprocessor.sparse_channels and result.test.mean > 0.9


def test_new_data_may_lack_labels_of_some_classes():
    edges, x, y = blocks()
    model = train(K := cocycle.graph(edges, x=x), few(y, 5), runs=1).model
    for kept in (1, 2):
        table = model.predict(Dataset.of(K, few(y, 5).where(y < kept)))
        assert set(table.prediction) == {f"class {label}" for label in range(kept)} and table["p_class 3"].min() > 0
    with pytest.raises(InputError, match="known labels of other nodes"):
        model.predict(K)


def test_it_competes_in_a_tuned_comparison_and_is_saved_as_its_winner():
    edges, x, y = blocks()
    data = Dataset.of(cocycle.graph(edges, x=x), y)
    found = cocycle.compare(data, "incontext,gcn", shots=2, runs=2, tune=1, epochs=2, jobs=1, out="best")
    assert found.models[0].name == "incontext" and not found.models[0].trials
    assert found.models[0].options == {}
    assert (cocycle.predict("best", data).prediction == y).mean() > 0.9


def test_other_tasks_and_huge_graphs_are_refused(monkeypatch):
    edges, x, y = blocks()
    K = cocycle.graph(edges, x=x)
    for data, task in [
        (Dataset.of(K, y), "link"),
        (Dataset.of(K, np.arange(K.count(1)) % 2, level="edge"), None),
        (Dataset.of(K, np.column_stack([y, y % 2])), None),
    ]:
        with pytest.raises(InputError, match="each node of a single graph"):
            cocycle.train(data, "incontext", task=task)
    with pytest.raises(InputError, match="predicts from them"):
        train(K, y, labels=False)
    monkeypatch.setattr(predictor, "MOST_SCORES", 799)
    with pytest.raises(TooLarge, match="200 nodes and 4 outputs"):
        train(K, y)


def test_stopped_pretraining_goes_on_to_the_same_weights(monkeypatch):
    monkeypatch.setattr(pretrain, "GRAPHS", 1)
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    monkeypatch.setattr(checkpoint, "MOST_OF_THE_TIME", np.inf)
    seen = []

    def interrupt(epoch, network):
        seen.append(epoch.number)
        if seen == [1, 2]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cocycle.pretrain_incontext("broken", epochs=2, callbacks=[interrupt])
    cocycle.pretrain_incontext("broken", epochs=2, callbacks=[interrupt])
    assert CliRunner().invoke(app, ["pretrain", "--model=incontext", "--epochs=2", "--out=whole"]).exit_code == 0
    broken, whole = (weights.FORMAT.load(folder)[2] for folder in ("broken", "whole"))
    assert seen == [1, 2, 2] and all(torch.equal(broken[name], whole[name]) for name in whole)
    edges, x, y = blocks()
    used = train(cocycle.graph(edges, x=x), y, runs=1, weights="whole").model.network.model.state_dict()
    assert all(torch.equal(used[name], whole[name]) for name in whole)


def test_the_shipped_weights_are_those_of_the_documented_command():
    file = Path(cocycle.__file__).parent / "incontext" / weights.FORMAT.name
    record = weights.FORMAT.load(file)[1]
    assert record["settings"] == vars(pretrain.SyntheticCourse()) | {"seed": 0} and file.stat().st_size < 5e6


def test_on_cora_one_label_a_class_beats_label_propagation_by_far(real_data):
    result = cocycle.train(real_data / "hypergraphs/cora-coauthorship.npz", "incontext", shots=1, runs=2)
    assert result.test.mean > result.baselines["label_propagation"].mean + 0.15
