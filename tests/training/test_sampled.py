from itertools import product

import networkx as nx
import numpy as np
import pytest
import torch
from pandas.testing import assert_frame_equal
from torch.testing import assert_close

import cocycle
from cocycle import Dataset, InputError
from cocycle.catalogue import architecture
from cocycle.data.target import PAIRS
from cocycle.nn import Inputs
from cocycle.topology import Domain
from cocycle.training import batches, config
from cocycle.training.batches import Batches
from cocycle.training.network import Head, Network, Shapes

CPU = torch.device("cpu")
SHEAVES = [
    *({"normalize": n, "fixed_sheaf": f} for n, f in product(["augmented", "plain", "none"], [False, True])),
    {"maps": "orthogonal", "stalk": 2, "learn_weights": True},
    {"maps": "general", "stalk": 2, "second_linear": True},
    {"low_pass": True, "high_pass": True, "stalk": 1, "depth": 3},
]
FRAMES = [
    {"gated_steps": 0},
    {"gated_steps": 1, "scorer": "raw", "residual": False},
    {"gated_steps": 2, "scorer_depth": 1, "depth": 1},
]
OPTIONS = {
    "mlp": [{}, {"trunk": True}],
    "gcn": [{"depth": 1}, {"depth": 3}],
    **{name: [{}, {"directed": True}] for name in ("sage", "gat", "gin", "resgcn", "dirgcn")},
    "nsd": [*SHEAVES, {"trunk": True}],
    "nsp": SHEAVES,
    "gauge": [{"frame_rank": 3, "gamma": 0.3} | some for some in FRAMES],
    "csnn": [{}, {"learner_hops": 1}],
    "bunn": [{"order": 2, "time": 0.4, "learner_hops": 1}],
    "polynsd": [{"order": 2}, {"order": 3, "fixed_sheaf": True}],
}
MODELS = [
    pytest.param(architecture(name)(**{"width": 12, "depth": 2} | some), id=f"{name}{some}")
    for name, choices in OPTIONS.items()
    for some in choices
]


def ladder(rungs, shuffled=False):
    """With diagonals, a leaf and an isolated node, and with every kind of data."""
    rng, G = np.random.default_rng(0), nx.ladder_graph(rungs)
    edges = np.array([*G.edges, *((i, rungs + i + 1) for i in range(0, rungs - 1, 3)), (5, 2 * rungs)])
    edges = rng.permutation(2 * rungs + 2)[edges] if shuffled else edges
    x, (y, flows, weights) = rng.normal(size=(2 * rungs + 2, 3)), rng.uniform(0.5, 2, (3, len(edges)))
    return cocycle.graph(edges, x=x, edge_features=y, flows=flows, weights=weights)


def test_every_model_of_graphs_is_tested_here_and_no_other_claims_a_receptive_field():
    graphs = {entry.name for entry in cocycle.models() if entry.domain is Domain.GRAPH}
    assert (
        graphs - {"belief", "incontext", "trees"}
        == set(OPTIONS)
        == {entry.name for entry in cocycle.models() if entry().hops is not None}
    )


@pytest.mark.parametrize("model", MODELS)
def test_gradients_reach_exactly_the_stated_hops(model):
    K = ladder(12).to(dtype=torch.float64)
    distance = nx.shortest_path_length(nx.Graph(K.edges.tolist()), 0)
    given = [x.requires_grad_() for x in (K.features[0], K.features[1], K.weights[1])]
    output = model.build({0: 3, 1: 1}, {}).double().eval()(K)[0][0]
    gradients = torch.autograd.grad(output @ torch.randn_like(output), given, materialize_grads=True)
    nodes, *edges = (np.flatnonzero(x.reshape(len(x), -1).any(1)) for x in gradients)
    crossed = [1 + min(distance[u], distance[v]) for u, v in K.edges[np.concatenate(edges)]]
    assert max([distance[v] for v in nodes] + crossed) == model.hops


@pytest.mark.parametrize("model", MODELS)
def test_chunks_give_what_one_pass_gives(model, monkeypatch):
    monkeypatch.setattr(batches, "FOOTPRINT_PER_PASS", 1)
    K = ladder(40, shuffled=True).to(dtype=torch.float64)
    pairs = np.concatenate([K.edges, K.edges[::3, ::-1], [[5, 5]]])
    K = Inputs.of(K, pairs, torch.randn(len(pairs), 2, dtype=torch.float64))
    for rank, oriented in [(0, False), (PAIRS, False), (1, False), (1, True)]:
        shapes = Shapes({0: 3, 1: 1}, 2, rank, None, oriented, {1: 1}, item_channels=2 * (rank == PAIRS))
        network = Network(model, Head(), shapes)
        whole, chunked = (Batches.of_all(K, rank, CPU, some) for some in (None, network.double()))
        assert max(batch.complex.count(0) for batch in chunked.in_order()) < K.count(0)
        assert_close(*(outputs(network, some) for some in (chunked, whole)), rtol=1e-9, atol=1e-11)


def outputs(network, batches):
    return batches.collect(lambda batch: batch.pick(network.eval()(batch.complex)[0]).numpy())


def communities():
    truth, rng = np.arange(300) % 2, np.random.default_rng(0)
    edges = rng.integers(150, size=(3000, 2)) * 2 + rng.integers(2, size=(3000, 1))
    return Dataset.of(cocycle.graph(edges, x=rng.normal(size=(300, 3)) + 0.5 * truth[:, None]), truth)


def train(data, model, **options):
    return cocycle.train(data, model, **{"epochs": 2, "width": 12, "progress": False} | options)


@pytest.mark.parametrize("model", ["gcn", "nsd", "gauge"])
def test_sampled_training_learns_from_the_structure(model):
    result = train(communities(), model, batch_size=16, epochs=8, fanouts=(8, 3, 1), depth=2)
    assert result.test.mean > 0.88 > result.baselines["features"].mean
    assert result.settings["fanouts"] == "8,3,1"


def test_an_epoch_serves_each_item_once_and_the_model_s_loss_is_taken_at_its_nodes():
    K = ladder(30)
    for rank in (0, 1):
        items = np.arange(1, K.count(rank), 2)
        loader = Batches(K, rank, items, CPU, fanouts=[1, 1])
        served = list(loader.shuffled(8))
        assert sorted(torch.cat([batch.items for batch in served]).tolist()) == items.tolist()
        assert len(served) == loader.steps(8)
        for batch in served:
            assert_close(batch.pick(batch.complex.features[rank]), K.features[rank][batch.items])
            wanted = {node for item in batch.items for node in K.cells(rank)[item]}
            assert set(batch.complex.ids[batch.target_nodes.numpy()]) == wanted


def test_one_graph_is_sampled_only_if_asked_or_too_large(monkeypatch):
    assert train(communities(), "gcn").settings["fanouts"] == "off"
    first, again = (train(communities(), "gcn", batch_size=50) for _ in range(2))
    assert (first.settings["fanouts"], first.histories[0].losses) == ("10,5,2", again.histories[0].losses)
    monkeypatch.setattr(config, "MAX_FOOTPRINT", 1000)
    assert "too large" in " ".join(train(communities(), "gcn").notes)
    assert train(communities(), "gcn", fanouts="off").settings["fanouts"] == "off"
    assert train(communities(), "gcn", fanouts="all").settings["fanouts"] == "all,all,all"
    with pytest.raises(InputError, match="fanouts is '10,0'"):
        train(communities(), "gcn", fanouts="10,0")


@pytest.mark.parametrize(("model", "options"), [("unigcn", {}), ("nsd", {"readout": "loops"})])
def test_what_reads_more_than_its_hops_says_so_and_stays_whole(model, options, monkeypatch):
    monkeypatch.setattr(batches, "FOOTPRINT_PER_PASS", 1)
    monkeypatch.delattr(batches, "Sampler")
    result = train(Dataset.of(ladder(30), np.arange(62) % 2), model, batch_size=5, **options)
    assert any("nothing is sampled" in note for note in result.notes)


def test_predict_is_chunked_too(monkeypatch):
    data = Dataset.of(ladder(100, shuffled=True), np.arange(202) % 2)
    model, sizes = train(data, "nsp").model, []
    whole = model.predict(data)
    model.network.register_forward_pre_hook(lambda _, given: sizes.append(given[0].count(0)))
    monkeypatch.setattr(batches, "FOOTPRINT_PER_PASS", 2500)
    assert_frame_equal(model.predict(data), whole, atol=1e-6)
    assert max(sizes) < 120


def test_validation_may_skip_epochs():
    result = train(communities(), "gcn", epochs=12, validate_every=5, metric="log_loss")
    history = result.histories[0]
    assert (len(history.losses), len(history.scores)) == (12, 3)
    assert history.best_epoch == (5, 10, 12)[np.argmin(history.scores)]


def test_a_few_shots_do_not_silence_the_columns_that_they_lack():
    x = np.eye(40)[:, :20]
    result = train(Dataset.of(cocycle.graph(nx.path_graph(40).edges, x=x), np.arange(40) % 2), "gcn", shots=1)
    assert (result.predictions.split == "train").sum() == 2
    assert all(result.model.preprocessor.features[0].scaling.factor)
