from dataclasses import asdict, replace
from itertools import combinations, permutations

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
from cocycle.data.splitting.pairs import NonEdges, Sides
from cocycle.data.splitting.splits import Plan, SplitOptions
from cocycle.nn import Inputs
from cocycle.training.tasks import link_scores, links
from cocycle.training.tasks.link_features import PairFeatures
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


def ratings(users=150, items=80, rows=2500, tastes=1):
    """The two kinds share ids. A user takes the items of their own taste, uniformly."""
    user, item = np.random.default_rng(0).integers([users, items // tastes], size=(rows, 2)).T
    return pd.DataFrame({"user": user, "item": item * tastes + user % tastes}).drop_duplicates()


@pytest.mark.parametrize("group", [None, "user"])
def test_random_links_between_two_kinds_cannot_be_predicted(group):
    result = train(cocycle.load(ratings(), bipartite=True), epochs=10, split="60/10/30", split_by=group)
    assert result.test.mean == pytest.approx(0.5, abs=0.05)


def test_negatives_suggestions_and_listed_pairs_go_from_a_user_to_an_item():
    table = ratings(rows=1200, tastes=4)
    data, taken = cocycle.load(table, bipartite=True), set(zip(table.user, table.item, strict=True))
    result = train(data)
    held, suggested = result.predictions, result.model.predict(data, top=2)
    assert held.linked.tolist() == [(int(user), int(item)) in taken for user, item in pairs_of(held)]
    assert held.target.astype(int).max() < 80
    user, item = suggested.source.astype(int), suggested.target.astype(int)
    assert sorted(user) == sorted([*set(table.user)] * 2)
    assert (user % 4 == item % 4).all() and item.max() < 80 and not taken & set(zip(user, item, strict=True))
    listed = pd.DataFrame({"item": item, "user": user})
    listed.to_csv("pairs.csv", index=False)
    for pairs in ("pairs.csv", listed, list(zip(user, item, strict=True))):
        assert_frame_equal(result.model.predict(data, pairs=pairs), suggested, atol=1e-5)
    with pytest.raises(InputError, match="140, which is not in the column 'item'"):
        result.model.predict(data, pairs=[(3, 140)])


def test_directed_links_have_a_direction_and_their_reverses_are_held_out_with_them():
    rng = np.random.default_rng(0)
    arcs = np.stack([rng.integers(20, 150, 900), rng.integers(20, size=900)], axis=1)  # fans follow 20 stars
    arcs[-20:, 0] = (arcs[-20:, 1] + 1) % 20  # as do some stars, so the nodes are of one kind
    arcs = (arcs + 65) % 150  # and the ids are in no order
    table = pd.DataFrame(np.concatenate([arcs, arcs[:90, ::-1], arcs[:200]]), columns=["source", "target"])
    data = cocycle.load(table)
    result = train(data)
    held, rows = result.predictions.query("linked"), set(map(tuple, table.to_numpy(str)))
    assert data.directed and {(str(u), str(v)) for u, v in pairs_of(held)} <= rows
    assert held.groupby([frozenset(pair) for pair in pairs_of(held)]).split.nunique().max() == 1
    fold = result.model.task.fold(data, result.model.task.plan(data, SplitOptions()), 0, SplitOptions())
    assert not set(map(frozenset, fold.data.complex.cells(1))) & set(map(frozenset, pairs_of(held)))
    suggested = result.model.predict(data, top=1)
    suggested = suggested[~suggested.source.astype(int).between(65, 84)]
    forwards, backwards = (result.model.predict(data, pairs=np.array(pairs_of(suggested))[:, ::k]) for k in (1, -1))
    assert forwards.p_link.tolist() == pytest.approx(suggested.p_link.tolist(), abs=1e-5)
    assert (forwards.p_link > backwards.p_link).mean() > 0.95


def test_pair_features_count_paths_and_degrees_without_the_pair_s_own_edge():
    H = nx.gnp_random_graph(25, 0.2, seed=0)
    features, pairs = PairFeatures(Dataset.of(cocycle.from_networkx(H))), np.array(list(permutations(H, 2)))
    for (u, v), found in zip(pairs, features(pairs), strict=True):
        rest = nx.restricted_view(H, [], [(u, v)])
        longer = [path[1:3] for path in nx.all_simple_paths(rest, u, v, 3) if len(path) == 4]
        paths = [
            next(nx.adamic_adar_index(rest, [(u, v)]))[2],
            sum((H.degree[a] * H.degree[b]) ** -0.5 for a, b in longer),
        ]
        counts = np.array([[paths[0], 10 * paths[1]], [rest.degree[u]] * 2, [rest.degree[v]] * 2])
        assert found[:-1] == pytest.approx(np.hstack([counts > 0, np.log1p(counts)]).ravel())


def labelled(yes=1, no=0):
    """All of G's edges, as many pairs that are no links, and 30 blanks."""
    unjoined = np.random.default_rng(0).permutation(list(nx.non_edges(G)))[: G.number_of_edges() + 30]
    labels = [yes] * G.number_of_edges() + [no] * G.number_of_edges() + [None] * 30
    return pd.DataFrame([*G.edges, *unjoined[:, ::-1]], columns=["source", "target"]).assign(label=labels)


@pytest.mark.parametrize("labels", [(1, 0), ("Yes", "No"), (True, False), (1, -1)])
def test_given_negatives_are_scored_and_carry_no_messages(labels):
    table, nodes = labelled(*labels), pd.DataFrame({"id": range(120), "x": np.arange(120) % 7})
    table.to_csv("edges.csv", index=False)
    data = cocycle.load("edges.csv", nodes=nodes, target="label")
    result = train(data)
    written = table.assign(id=table.source.astype(str) + " " + table.target.astype(str)).set_index("id").label
    scored, asked = result.predictions.query("split != ''"), result.predictions.query("split == ''")
    assert scored.linked.tolist() == (written[scored.id] == labels[0]).tolist()
    assert len(scored) == pytest.approx(0.15 * 2 * G.number_of_edges(), abs=2) and result.test.mean > 0.9
    assert asked.id.tolist() == written.index[-30:].tolist()
    links_alone = cocycle.load(table[["source", "target"]][: G.number_of_edges()], nodes=nodes)
    expected = result.model.predict(links_alone, pairs=table[["source", "target"]][-30:])
    assert result.model.predict(data).p_link.tolist() == pytest.approx(expected.p_link.tolist())
    assert_frame_equal(*(result.model.embed(each).drop(columns="id") for each in (data, links_alone)))
    assert not set(result.model.predict(data, top=119).id) & set(written.dropna().index)


def test_labels_that_are_unnamed_or_not_of_links_are_refused():
    with pytest.raises(InputError, match="target='label'"):
        train(cocycle.load(labelled()))
    train(cocycle.load(labelled(), keep="label"), epochs=1)
    with pytest.raises(InputError, match="1 for a link"):
        train(cocycle.load(labelled(5, 2), target="label"))


def test_a_stored_split_cannot_train_on_the_reverse_of_a_test_row():
    table = labelled().dropna().sample(frac=1, random_state=0)
    table["split"] = np.repeat(["test", "val", "train"], [200, 100, len(table) - 300])
    reverses = table[:200].rename(columns={"source": "target", "target": "source"}).assign(split="train")
    nodes = pd.DataFrame({"id": range(120), "x": np.arange(120) % 7})
    plain, leaky = (
        train(cocycle.load(rows, nodes=nodes, target="label", directed=True)).predictions
        for rows in (table, pd.concat([table, reverses]))
    )
    assert_frame_equal(*(each.query("split == 'validation'") for each in (plain, leaky)))


@pytest.mark.parametrize("given", [False, True])
def test_by_time_no_later_row_changes_a_fitted_value(given):
    def trained(seed):
        early = labelled().dropna().sample(900, replace=True, random_state=0)
        late = np.random.default_rng(seed).integers([60, 60, 2], size=(100, 3)) + np.array([0, 60, 0])
        table = pd.concat([early, pd.DataFrame(late, columns=early.columns)]).assign(time=np.arange(1000) // 10)
        if not given:  # so that as many edges are new in each period
            table = table[
                ~pd.DataFrame(np.sort(table[["source", "target"]])).duplicated().to_numpy() | (table.time < 90)
            ]
            table = table.drop(columns="label")[:980]
        nodes = pd.DataFrame({"id": range(120), "x": np.arange(120) % 7})
        data = cocycle.load(table, nodes=nodes, target="label" if given else None, directed=False)
        return train(data, split_by_time="time", split="60/10/30")

    first, second = trained(1), trained(2)
    assert_close(first.model.network.state_dict(), second.model.network.state_dict(), rtol=0, atol=0)
    assert (first.model.task, first.validation) == (second.model.task, second.validation)
    assert first.test.mean != second.test.mean


def test_a_network_that_only_adds_noise_is_shrunk():
    data = Dataset.of(cocycle.graph(G.edges, x=np.random.default_rng(0).normal(size=(120, 200))))
    result = train(data, "nsd", epochs=1, lr=0.1, split="60/20/20")
    assert result.model.task.shrinkage < 1
    assert result.validation.mean > result.histories[0].scores[0]


def sorted_links():
    edges = np.sort(list(nx.gnm_random_graph(300, 2000, seed=1).edges))
    return pd.DataFrame(edges, columns=["source", "target"])


def reverse(table):
    return table.rename(columns={"source": "target", "target": "source"})


@pytest.mark.parametrize("stray", ["negatives", "two links", "many links"])
def test_sorted_ids_do_not_give_links_away(stray):
    table, target = sorted_links(), "label" if stray == "negatives" else None
    if target:
        drawn = pd.DataFrame(np.random.default_rng(0).integers(300, size=(2000, 2)), columns=table.columns)
        table = pd.concat([table.assign(label=1), drawn.assign(label=0)]).drop_duplicates(["source", "target"])
    elif stray == "two links":  # sorted in an order that the ids do not show
        table = pd.concat([table, reverse(table[:2])]).sample(frac=1, random_state=0) * 97 % 307
    else:
        table = pd.concat([table, reverse(table[::5])])
    data = cocycle.load(table, target=target)
    result = train(data, split="60/10/30")
    assert data.directed and result.test.mean == pytest.approx(0.5, abs=0.05)
    result.save("run")
    forwards, backwards = (cocycle.predict("run", data, pairs=[pair]).p_link[0] for pair in [(0, 97), (97, 0)])
    assert forwards == pytest.approx(backwards) and not result.model.read(table).directed
    assert train(cocycle.load(table, target=target, directed=True), epochs=1).model.task.directed


def likes(order):
    table = ratings(rows=1500).astype(str).radd(["u", "i"]).set_axis(["source", "target"], axis=1)
    table.loc[-1] = ["u-apart", "i-apart"]
    if order == "mirrored":
        return pd.concat([table, reverse(table)])
    return pd.concat([table[::2], reverse(table[1::2])]).sample(frac=1, random_state=0)


@pytest.mark.parametrize("form", ["mirrored", "mixed", "networkx", "marked"])
def test_two_kinds_are_found_in_any_order(form):
    data = likes(form) if form in ("mirrored", "mixed") else nx.from_pandas_edgelist(likes(form))
    if form == "marked":
        nx.set_node_attributes(data, {node: int(node[0] == "i") for node in data}, "bipartite")
    result = train(data, split="60/10/30")
    assert result.test.mean == pytest.approx(0.5, abs=0.05)
    suggested = result.model.predict(data, top=3)
    for table in (result.predictions, suggested):
        assert (table.source.str[0] != table.target.str[0]).all()
    assert {f"u{user}" for user in range(150)} <= set(suggested.source)


def test_a_tree_has_no_sides_and_the_user_may_deny_them():
    assert Sides.of(cocycle.load(nx.balanced_tree(3, 4))).kinds is None
    assert Sides.of(cocycle.load(likes("mixed"), bipartite=False)).kinds is None


@pytest.mark.parametrize("order", ["mirrored", "mixed"])
def test_rows_between_two_stated_kinds_may_go_either_way(order):
    table = likes(order)
    data, H = cocycle.load(table, bipartite=True), nx.from_pandas_edgelist(table)
    assert data.complex.counts == (len(H), H.number_of_edges())
    assert [name[0] for name in data.complex.ids] == ["ui"[kind] for kind in data.node_kinds]
