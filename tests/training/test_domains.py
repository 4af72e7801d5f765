"""Training beyond node and graph labels on graphs."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal

import cocycle
from cocycle import Dataset, InputError
from cocycle.testing import Relabel
from examples import ocean_drifters

GRAPHS = [cocycle.from_networkx(nx.gnp_random_graph(5 + seed % 4, 0.6, seed)) for seed in range(12)]
SMALL = cocycle.batch(GRAPHS)


def train(data, model=None, **options):
    return cocycle.train(data, model, **{"epochs": 2, "width": 8, "progress": False} | options)


@pytest.mark.parametrize("name", [entry.name for entry in cocycle.models() if entry.trains])
@pytest.mark.parametrize("level", ["node", "complex"])
def test_every_model_trains_in_batches_and_predicts_from_its_file(name, level):
    K = SMALL.with_features({0: torch.randn(SMALL.count(0), 3), 1: torch.randn(SMALL.count(1), 2)})
    result = train(Dataset.of(K, np.arange(len(K) if level == "complex" else K.count(0)) % 2), name, batch_size=3)
    result.save("run")
    assert_frame_equal(cocycle.predict("run", K), result.predictions.drop(columns="split"), atol=1e-5)
    assert bool(result.settings["lift"]) == any("as is usual" in note for note in result.notes)


DOMAINS = {
    "hypergraph": lambda: cocycle.lift.khop(SMALL),
    "simplicial": lambda: cocycle.lift.cliques(SMALL),
    "cell": lambda: cocycle.lift.cycles(SMALL),
    "combinatorial": lambda: cocycle.lift.combinatorial(SMALL),
}


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("name", [None, "nsp", "hnhn", "sccn", "cwn", "hmc", "hoan_mog1"])
def test_featureless_data_of_any_domain_reaches_a_model_of_any_other(domain, name):
    K = DOMAINS[domain]()
    result = train(Dataset.of(K, np.arange(12) % 2), name)
    assert_frame_equal(result.model.predict(K), result.predictions.drop(columns="split"), atol=1e-5)


@pytest.mark.parametrize(("name", "rank"), [("ccxn_hcmps", 2), ("gcn", 1), ("hnhn", 1)])
def test_labels_on_faces_edges_and_hyperedges_are_learned(name, rank):
    K = cocycle.from_networkx(nx.triangular_lattice_graph(14, 20))
    K = cocycle.lift.khop(K) if name == "hnhn" else cocycle.lift.cliques(K)
    x = torch.randn(K.count(0), 1)
    labels = (K.incidence(0, rank).T @ x)[:, 0] > 0
    result = train(Dataset.of(K.with_features({0: x}), labels, level=rank), name, epochs=80, width=16, depth=1)
    assert result.test.mean > result.baselines["constant"].mean + 0.15
    assert len(result.predictions) == K.count(rank)


@pytest.mark.parametrize("name", [None, "scone", "cwn", "gcn"])
def test_predicted_flows_turn_with_their_edges(name):
    K = cocycle.lift.cliques(cocycle.from_networkx(nx.triangular_lattice_graph(8, 12)))
    x = torch.randn(K.count(0), 1)
    K = K.with_features({0: x})
    data = Dataset.of(K, 5 * (K.boundary(1).T @ x)[:, 0], level="edge", oriented=True)
    result = train(data, name, epochs=120, width=16, depth=1, dropout=0, input_dropout=0)
    assert name == "gcn" or result.test.mean < 0.5 * result.baselines["constant"].mean
    change = Relabel()(K)
    expected = result.predictions.prediction.to_numpy()[change.order[1]] * change.signs[1]
    np.testing.assert_allclose(result.model.predict(change.complex).prediction, expected, atol=1e-3)


def test_given_flows_are_read_and_travel_with_the_model():
    edges, flows = np.array(nx.gnm_random_graph(60, 200, 0).edges), torch.randn(200, 1)
    K = cocycle.graph(edges, flows=100 * flows, x=torch.ones(60, 1))
    result = train(Dataset.of(K, K.flows[1][:, 0] / 50, level="edge", oriented=True), epochs=100, dropout=0, width=16)
    assert result.test.mean < 0.3 * result.baselines["constant"].mean
    with pytest.raises(InputError, match="flows"):
        result.model.predict(cocycle.graph(edges, x=torch.ones(60, 1)))


@pytest.mark.parametrize("kind", ["edge_features", "flows"])
def test_labelled_edges_show_their_own_data_to_every_model_and_to_the_baseline(kind):
    K = cocycle.graph(list(nx.gnm_random_graph(60, 200, 0).edges), x=torch.randn(60, 1), **{kind: torch.randn(200, 1)})
    data = Dataset.of(K, 2 * (K.flows or K.features)[1][:, 0], level="edge", oriented=kind == "flows")
    result = train(data, "nsd", epochs=150, dropout=0, input_dropout=0)
    assert max(result.test.mean, result.baselines["features"].mean) < 0.2 * result.baselines["constant"].mean


def test_weights_that_a_lifting_drops_are_reported_and_not_asked_for_again():
    edges, x = GRAPHS[3].edges, torch.randn(8, 2)
    result = train(Dataset.of(cocycle.graph(edges, x=x, weights=torch.rand(len(edges))), np.arange(8) % 2), "hyperconv")
    assert any("leaves out the weights" in note for note in result.notes)
    assert len(result.model.predict(cocycle.graph(edges, x=x))) == 8


def test_a_lifting_may_not_replace_the_labelled_cells():
    with pytest.raises(InputError, match="khop replaces"):
        train(Dataset.of(SMALL, np.arange(SMALL.count(1)) % 2, level="edge"), "unigcn")
    with pytest.raises(InputError, match="no orientation"):
        train(Dataset.of(SMALL, torch.randn(SMALL.count(1)), level="edge", oriented=True), "hmc")


def test_liftings_of_points_read_the_same_columns_in_new_data():
    K = cocycle.graph([], x=torch.randn(40, 2))
    result = train(Dataset.of(K, K.features[0][:, 0] > 0), "unigcn", lift="knn:k=3")
    assert result.model.prepare(K).cells(1) == cocycle.lift.knn(K, 3).cells(1)


def test_positions_in_another_graph_come_with_a_warning(caplog):
    first, second = (cocycle.from_networkx(nx.gnm_random_graph(200, 800, seed)) for seed in (0, 1))
    model = train(Dataset.of(first, np.arange(200) % 2), eigenvectors=4, labels=False).model
    model.predict(first)
    assert "unreliable" not in caplog.text
    model.predict(second)
    assert "eigenvectors=0" in caplog.text


def test_categories_spelt_another_way_are_the_same_categories(caplog):
    def data(values):
        pd.DataFrame({"id": range(20), "kind": values * 10, "y": ["p", "q"] * 10}).to_csv("nodes.csv", index=False)
        pd.DataFrame({"source": [0], "target": [1]}).to_csv("edges.csv", index=False)
        return cocycle.load("edges.csv", nodes="nodes.csv", target="y")

    model = train(data(["True", "False"])).model
    expected = model.predict(data(["True", "False"]))
    for values in (["TRUE", "FALSE"], ["1", "0.0"]):
        assert_frame_equal(model.predict(data(values)), expected)
    model.predict(data(["True", "maybe"]))
    assert "'maybe', in 10 rows" in caplog.text
    with pytest.raises(InputError, match="in every row"):
        model.predict(data(["yes", "no"]))


def test_unnamed_features_must_be_as_many_as_in_training():
    model = train(Dataset.of(SMALL.with_features({0: torch.randn(SMALL.count(0), 4)}), np.arange(12) % 2)).model
    for width in (3, 5):
        with pytest.raises(InputError):
            model.predict(SMALL.with_features({0: torch.randn(SMALL.count(0), width)}))


def test_the_drifters_example_ignores_orientations(real_data):
    sea, paths = ocean_drifters.read(real_data / "simplicial/ocean-drifters/ocean_drifters.npz")
    assert (sea.counts, len(paths)) == ((133, 320, 186), 200)
    scores = [ocean_drifters.accuracy(K, paths, epochs=25) for K in (sea, cocycle.testing.Reorient()(sea).complex)]
    assert scores[0] == scores[1] > 0.25


def test_knn_joins_nodes_of_one_category_where_there_are_no_numbers():
    nodes = pd.DataFrame({"id": range(30), "kind": list("abc") * 10, "constant": "k", "label": list("uv") * 15})
    data = cocycle.load(pd.DataFrame({"source": range(29), "target": range(1, 30)}), nodes=nodes, target="label")
    hyperedges = train(data, "unigcn", lift="knn:k=3").model.prepare(data).cells(1)
    assert hyperedges and all(len(cell) == 4 and len({node % 3 for node in cell}) == 1 for cell in hyperedges)
