from dataclasses import asdict, replace
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from sklearn.metrics import average_precision_score, roc_auc_score
from torch.testing import assert_close

import cocycle
from cocycle import Dataset, InputError, TooLarge
from cocycle.data import Split
from cocycle.data.splitting.pairs import NonEdges
from cocycle.data.splitting.splits import Plan
from cocycle.nn import Inputs
from cocycle.training.tasks import link_scores, links
from cocycle.training.tasks.links import LinkBatches

G = nx.random_geometric_graph(120, 0.2, seed=0)


def train(data, model="gcn", **options):
    return cocycle.train(data, model, **{"task": "link", "epochs": 3, "width": 12, "progress": False} | options)


def pairs_of(table):
    return list(zip(table.source, table.target, strict=True))


@pytest.fixture(scope="module")
def data():
    return Dataset.of(cocycle.graph(G.edges, x=np.random.default_rng(0).normal(size=(120, 12))))


@pytest.fixture(scope="module")
def result(data):
    return train(data, epochs=60)


def test_the_protocol_and_its_scores(result):
    table, edges = result.predictions, G.number_of_edges()
    assert table.groupby(["split", "linked"]).size().tolist() == [round(s * edges) for s in (0.1, 0.1, 0.05, 0.05)]
    assert table.id.is_unique
    assert table.linked.tolist() == list(map(G.has_edge, table.source, table.target))
    tested, (precision,) = table.query("split == 'test'"), result.other_metrics
    assert result.test.mean == pytest.approx(roc_auc_score(tested.linked, tested.p_link))
    assert precision.test.mean == pytest.approx(average_precision_score(tested.linked, tested.p_link))
    pairs = pairs_of(tested)
    shared = [score for *_, score in nx.adamic_adar_index(nx.restricted_view(G, [], pairs), pairs)]
    assert result.baselines["adamic_adar"].mean == pytest.approx(roc_auc_score(tested.linked, shared), abs=1e-3)
    assert result.test.mean > 0.9 > result.baselines["features"].mean
    assert result.baselines["constant"].mean == 0.5


def test_a_random_graph_cannot_be_predicted():
    result = train(cocycle.from_networkx(nx.gnm_random_graph(400, 2000, seed=0)), epochs=40, split="60/10/30")
    assert result.test.mean < 0.56


@pytest.mark.parametrize(
    ("model", "options"), [("nsd", {}), ("gcn", {"batch_size": 200}), ("cwn", {"lift": "cliques"})]
)
def test_held_out_edges_leave_no_trace_in_training(model, options, monkeypatch):
    """The nodes have no features, so that encodings stand in; the edges have features and weights."""
    kept, unjoined = list(G.edges), list(nx.non_edges(G))

    def trained(held, size):
        values = np.concatenate([np.linspace(1, 2, len(kept)), np.full(len(held), size)])
        K = cocycle.graph(kept + held, nodes=120, edge_features=values, weights=values)
        hidden = np.flatnonzero(K.weights[1] == size)
        split = Split(np.setdiff1d(np.arange(K.count(1)), hidden), hidden[:20], hidden[20:])
        monkeypatch.setattr(links, "plan_edges", lambda *_, **__: Plan([split], ""))
        return train(K, model, epochs=2, validate_every=2, **options).model

    first, second = trained(unjoined[:300], 7), trained(unjoined[-500:], 900)
    assert_close(first.network.state_dict(), second.network.state_dict(), rtol=0, atol=0)
    one, other = first.preprocessor, second.preprocessor
    assert (one.features, one.flows, one.structure.liftings) == (other.features, other.flows, other.structure.liftings)
    np.testing.assert_equal(*(asdict(replace(each.structure, liftings=[])) for each in (one, other)))


@pytest.mark.parametrize(("part", "absent"), [("validation", ["validation", "test"]), ("test", ["test"])])
def test_a_pair_is_scored_without_its_own_part_s_edges(data, result, part, absent):
    table = result.predictions
    hidden = pairs_of(table[table.split.isin(absent)])
    K = cocycle.graph(nx.restricted_view(G, [], hidden).edges, x=data.attributes[0].numbers.to_numpy())
    scored = table[table.split == part]
    assert result.model.predict(K, pairs=scored).p_link.tolist() == pytest.approx(scored.p_link.tolist(), abs=1e-6)


@pytest.mark.parametrize("fanouts", [None, (2, 2)])
def test_each_epoch_has_every_edge_and_new_non_edges(fanouts):
    K = cocycle.batch([cocycle.from_networkx(nx.cycle_graph(n)) for n in (9, 30, 14)])
    K, drawn = K.with_features({0: torch.arange(53.0)[:, None]}), []
    inputs, non_edges = Inputs.of(K, np.tile(K.edges, (2, 1)), torch.zeros(106, 1)), NonEdges(Dataset.of(K))
    loader = LinkBatches(
        inputs, np.arange(106), torch.device("cpu"), None, fanouts, non_edges, lambda _: torch.zeros(53, 1)
    )
    for _ in range(2):
        pairs = np.zeros((106, 2))
        for batch in loader.shuffled(2):
            pairs[batch.items] = batch.complex.features[0][batch.complex.pairs, 0]
        assert (pairs[:53] == K.edges).all()
        drawn.append(set(map(tuple, pairs[53:])))
        assert not drawn[-1] & {(0, 0), *map(tuple, K.edges)}
    assert drawn[0] != drawn[1]


def test_suggestions_are_each_node_s_best_unjoined_pairs(data, result, monkeypatch):
    monkeypatch.setattr(link_scores, "PAIRS_AT_A_TIME", 5000)
    result.save("run")
    unjoined = [pair for u, v in combinations(G, 2) if not G.has_edge(u, v) for pair in ((u, v), (v, u))]
    scored = cocycle.predict("run", data, pairs=unjoined).sort_values(["source", "p_link"], ascending=[True, False])
    suggested = cocycle.predict("run", data, top=3)
    assert suggested.p_link.tolist() == pytest.approx(scored.groupby("source").head(3).p_link.tolist(), abs=1e-5)
    assert_frame_equal(suggested, scored.set_index("id").loc[suggested.id].reset_index(), atol=1e-5)
    monkeypatch.setattr(link_scores, "MAX_PAIRS", 10_000)
    with pytest.raises(TooLarge, match="pairs="):
        result.model.predict(data)


def test_links_of_a_collection_stay_within_each_graph():
    graphs = [cocycle.from_networkx(nx.wheel_graph(n)) for n in range(4, 16)]
    result = train(graphs, "unigcnii", folds=2, batch_size=4)
    table = pd.concat([result.predictions, result.model.predict(graphs)])
    assert (table.target < table.complex + 4).all()


@pytest.mark.parametrize(
    ("K", "options", "message"),
    [
        (cocycle.hypergraph([(0, 1, 2), (2, 3)]), {}, "edges of a graph"),
        (cocycle.graph([(0, 1)]), {}, "too few"),
        (cocycle.from_networkx(nx.complete_graph(9)), {}, "sparser"),
        (cocycle.from_networkx(G), {"metric": "accuracy"}, "link metric"),
        (cocycle.from_networkx(G), {"shots": 0}, "pretrained="),
        (cocycle.from_networkx(G), {"task": "links"}, "Did you mean 'link'"),
    ],
)
def test_what_cannot_be_done_is_refused(K, options, message):
    with pytest.raises(InputError, match=message):
        train(K, **options)
