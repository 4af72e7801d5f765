"""Targets on the rows of an edge table, columns of whole graphs, and pooling."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score
from torch.testing import assert_close

import cocycle
from cocycle import Dataset
from cocycle.data.target import PAIRS
from cocycle.nn import Inputs, pair_readout
from cocycle.nn.readout import SizeExponent
from cocycle.training.network import Head, Network, Shapes


def train(data, model="gcn", **options):
    return cocycle.train(data, model, **{"width": 16, "progress": False} | options)


def matches(rows=900, teams=60):
    """Teams meet several times, at home and away."""
    rng = np.random.default_rng(0)
    rating, (source, step) = rng.permutation(teams), rng.integers([0, 1], [teams, 9], size=(rows, 2)).T
    target = (source + step * rng.choice([-1, 1], rows)) % teams
    table = pd.DataFrame({"source": source, "target": target, "wind": rng.normal(size=rows)})
    return table.assign(lead=rating[source] - rating[target]), pd.DataFrame({"id": range(teams), "rating": rating})


@pytest.mark.parametrize("model", ["nsd", "gcn"])
def test_a_result_that_ratings_decide_is_learned_for_each_row_as_written(model):
    table, nodes = matches()
    table = table[abs(table.lead) > 3].copy()  # a few matches cannot settle the order of near equals
    table["result"] = np.where(table.pop("lead") > 0, "win", "loss")
    result = train(cocycle.load(table, nodes=nodes, target="result"), model, epochs=60)
    assert result.test.mean > 0.97
    result.save("run")
    later = table[::-1].rename(columns={"source": "target", "target": "source"}).drop(columns="result")
    predicted = cocycle.predict("run", cocycle.load(later, nodes=nodes))
    for found, rows in ((result.predictions, table), (predicted, later)):
        assert (found[["source", "target"]].to_numpy(int) == rows[["source", "target"]].to_numpy()).all()
    assert (predicted.prediction.to_numpy() != table.result.to_numpy()[::-1]).mean() > 0.95


@pytest.mark.parametrize(("column", "options"), [("wind", {}), ("weight", {"batch_size": 100})])
def test_repeats_of_a_pair_are_told_apart_by_their_own_columns(column, options):
    table, nodes = matches()
    table = table.assign(y=table.pop("lead") / 25 + table.wind, wind=table.wind + 5).rename(columns={"wind": column})
    result = train(cocycle.load(table, nodes=nodes, target="y"), epochs=15 if options else 80, **options)
    assert result.test.mean < 0.3


def test_a_symmetric_target_of_both_ends_is_learned():
    table, nodes = matches()
    nodes["side"] = np.array(list("abc"))[nodes.rating % 3]
    table["alike"] = table.pop("lead") % 3 == 0
    assert train(cocycle.load(table, nodes=nodes, target="alike"), epochs=60).test.mean > 0.95


@pytest.mark.parametrize(
    ("model", "options", "reading"),
    [
        ("cwn", {"lift": "cliques"}, {"target": ["lead", "tags"]}),
        ("sccnn", {"readout": "mlp"}, {"target": "tags", "multilabel": ";"}),
        ("unigcnii", {}, {"target": "lead"}),
        ("nsd", {"readout": "loops"}, {"target": "tags"}),
    ],
)
def test_rows_are_predicted_and_embedded_by_saved_models_of_every_kind(model, options, reading):
    table, nodes = matches(200, 30)
    table = table.assign(
        tags=np.resize(["a", "a;b", "c"], 200), target=table.target.mask(table.index == 0, table.source)
    )
    data = cocycle.load(table, nodes=nodes, **reading)
    result = train(data, model, epochs=2, **options)
    result.save("run")
    predicted = cocycle.predict("run", data)
    shared = predicted.columns.intersection(result.predictions.columns)
    assert_frame_equal(predicted[shared], result.predictions[shared], atol=1e-5)
    assert cocycle.embed("run", data).id.tolist() == [
        f"{u} {v}" for u, v in zip(table.source, table.target, strict=True)
    ]


def payments(rows, seed, by_degree=False):
    """Later seeds are later years. The amount decides, and perhaps the number of the payer's payments too."""
    rng = np.random.default_rng(seed)
    activity, amount = rng.lognormal(0, by_degree, 150), rng.lognormal(3, 1, rows)
    payer = rng.choice(150, rows, p=activity / activity.sum())
    risk = np.log(amount) + rng.normal(0, 0.7, rows) + by_degree * 2 * np.log(np.bincount(payer)[payer] / 13)
    time = pd.Timestamp(2020 + seed, 1, 1) + pd.to_timedelta(rng.integers(300, size=rows), "D")
    table = {"source": payer, "target": rng.integers(150, size=rows), "amount": amount, "time": time}
    return pd.DataFrame(table | {"fraud": (risk > 3.9).astype(int)})


def test_a_few_new_rows_are_predicted_as_well_as_their_own_columns_allow():
    train(cocycle.load(payments(1200, 0), target="fraud"), "nsd", split_by_time="time", epochs=60).save("run")
    new, model = payments(150, 2), cocycle.load_model("run")
    new.loc[0, ["amount", "fraud"]] = 1e6, 1
    found = model.predict(model.read(new.drop(columns="fraud")))
    assert roc_auc_score(new.fraud, found.p_1) > roc_auc_score(new.fraud, new.amount) - 0.02
    assert found.p_1.mean() == pytest.approx(new.fraud.mean(), abs=0.07)
    assert np.flatnonzero(found.out_of_range).tolist() == [0]


def test_fixtures_are_predicted_alike_in_a_file_of_any_length():
    table, nodes = matches()
    table = table[abs(table.lead) > 3].drop(columns="wind")
    won = np.where(table.pop("lead") > 0, "yes", "no")
    model = train(cocycle.load(table.assign(won=won), nodes=nodes, target="won"), "nsd", epochs=60).model
    found = [model.predict(model.read(table[at : at + 10], nodes=nodes)).prediction for at in range(0, 100, 10)]
    assert (np.concatenate(found) == won[:100]).mean() > 0.97


def test_a_row_target_that_degrees_decide_is_learned_and_a_sparse_graph_is_marked(caplog):
    result = train(cocycle.load(payments(1200, 0, by_degree=True), target="fraud"), epochs=40, metric="auc")
    full = payments(1200, 1, by_degree=True)
    found = result.model.predict(result.model.read(full.drop(columns="fraud")))
    assert roc_auc_score(full.fraud, found.p_1) > 0.9 > 0.8 > roc_auc_score(full.fraud, full.amount)
    assert found.out_of_range.mean() < 0.05 and "unreliable" not in caplog.text
    assert result.model.predict(result.model.read(full[:100].drop(columns="fraud"))).out_of_range.all()
    assert "together with earlier ones" in caplog.text


def test_a_missing_column_is_named_beside_the_users_own_alone():
    table, nodes = matches(100, 30)
    model = train(cocycle.load(table, nodes=nodes, target="lead"), epochs=1, walk=2).model
    with pytest.raises(cocycle.InputError, match=r"no column 'rating'; its columns are: 'age'\.$"):
        model.predict(cocycle.load(table, nodes=nodes.rename(columns={"rating": "age"}), target="lead"))


def test_a_pair_reads_the_flow_of_its_edge_in_its_own_direction_and_chunks_change_nothing(monkeypatch):
    edges = np.array(nx.wheel_graph(7).edges)
    flows, x, pairs = torch.randn(12, 1), torch.randn(7, 2), np.concatenate([edges, edges[:, ::-1], [[3, 3]]])
    shapes = Shapes({0: 2}, 1, PAIRS, flow_channels={1: 1})
    network = Network(cocycle.catalogue.architecture("scnn")(width=4), Head(), shapes).eval()

    def outputs(names):
        K = cocycle.graph(names[edges], nodes=7, x=x[np.argsort(names)], flows=flows)
        found = network(Inputs.of(K, names[pairs], None))[0]
        return found, torch.autograd.grad(found.square().sum(), network.readout.parameters())

    expected = outputs(np.arange(7))
    monkeypatch.setattr(pair_readout, "NUMBERS_PER_CHUNK", 100)
    assert_close(outputs(np.arange(6, -1, -1)), expected)


def graphs(count, sizes, seed):
    """With a target that is a mean over the nodes, and one that is a count of them."""
    rng, found, y = np.random.default_rng(seed), [], []
    for n in rng.integers(*sizes, count).tolist():
        x = np.stack([rng.normal(rng.uniform(35, 70), 8, n), rng.random(n) < rng.uniform(0.2, 0.6)], axis=1)
        found.append(cocycle.graph(rng.integers(n, size=(2 * n, 2)), nodes=n, x=x))
        y.append([x[:, 0].mean(), x[:, 1].sum()])
    return found, pd.DataFrame(y, columns=["mean", "count"])


def test_a_mean_and_a_count_both_carry_over_to_graphs_ten_times_as_large():
    """Sum pooling misses the mean by about 100, and mean pooling misses the count by as much."""
    large, truth = graphs(20, (200, 300), 1)
    result = train(Dataset.of(*graphs(160, (10, 30), 0)), "mlp", task="regression", epochs=60)
    predicted = result.model.predict(large).filter(like="prediction").to_numpy()
    assert (np.sqrt(np.mean((predicted - truth.to_numpy()) ** 2, axis=0)) < [2, 10]).all()


def test_learned_pooling_evaluates_as_it_trains_on_the_sizes_of_training():
    K, growth = cocycle.batch(graphs(50, (10, 30), 0)[0]), SizeExponent(1, [0])
    growth.weight.data.fill_(0.015)
    sizes = torch.tensor(K.structure.sizes(0)).float()
    expected = (sizes.log().mean().exp() / sizes) ** 0.15
    for training in (True, False):
        torch.testing.assert_close(growth.train(training)(K).flatten(), expected)


def test_columns_of_whole_graphs_reach_the_readout_and_the_baseline():
    rng = np.random.default_rng(0)
    edges = pd.DataFrame(
        [(g, v, v + 1) for g in range(120) for v in range(3 + g)[:9]], columns=["graph_id", "source", "target"]
    )
    labels = pd.DataFrame(
        {"graph_id": range(120), "heat": rng.normal(size=120), "solvent": rng.choice(["oil", "water"], 120)}
    )
    labels["y"] = labels.heat + 2 * (labels.solvent == "oil")
    result = train(cocycle.load(edges, labels=labels, target="y"), epochs=40)
    assert max(result.test.mean, result.baselines["features"].mean) < 0.3 * result.baselines["constant"].mean
    result.save("run")
    hotter = cocycle.load(
        edges, labels=labels.drop(columns="y").assign(heat=labels.heat + 0.5)[::-1], schema=result.model.schema
    )
    assert (cocycle.predict("run", hotter).prediction - result.predictions.prediction).mean() == pytest.approx(
        0.5, abs=0.15
    )
    with pytest.raises(cocycle.InputError, match="'heat'"):
        cocycle.predict("run", cocycle.load(edges))
