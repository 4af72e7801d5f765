from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import cocycle
from cocycle import Dataset, InputError
from cocycle.data import Attributes, Split, Target
from cocycle.data.edges import Pairs, graph_of
from cocycle.data.schema import Schema
from cocycle.data.splitting.duplicates import copies
from cocycle.data.splitting.splits import SplitOptions, plan, plan_edges
from cocycle.data.splitting.units import Units
from cocycle.data.target import PAIRS


def nodes(labels, **options):
    return Dataset.of(cocycle.graph([], nodes=len(labels)), labels, **options)


@pytest.mark.parametrize("classes", [np.arange(10) % 2, np.arange(10) // 9, None])
def test_folds(classes):
    splits = plan(nodes(np.arange(10)), classes, SplitOptions(folds=5)).splits
    for split in splits:
        assert sorted(np.concatenate(split)) == list(range(10))
        assert len(split.test) == 2
        assert len(split.validation) > 0
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(10))


def test_random_splits_are_stratified_seeded_and_different():
    classes = np.repeat([0, 1, 2, 3], [100, 50, 20, 1])
    first, second = plan(nodes(classes), classes, SplitOptions(runs=2)).splits
    for part, share in zip(first, (0.6, 0.2, 0.2), strict=True):
        assert np.abs(np.bincount(classes[part], minlength=4) - share * np.bincount(classes)).max() <= 2
    assert set(first.test) != set(second.test)
    assert np.array_equal(plan(nodes(classes), classes, SplitOptions()).splits[0].test, first.test)


def test_stored_splits_are_used_and_given_a_validation_part():
    data = nodes([0, 1] * 19 + [None, 1], splits=[(np.arange(20), None, np.arange(20, 40))])
    train, validation, test = plan(data, np.arange(40) % 2, SplitOptions()).splits[0]
    assert (sorted([*train, *validation]), len(validation)) == (list(range(20)), 3)
    assert test.tolist() == [*range(20, 38), 39]
    assert [len(part) for part in plan(data, None, SplitOptions(split="50/25/25")).splits[0]] == [19, 10, 10]


def test_the_nodes_of_many_graphs_are_split_by_graph():
    data = Dataset.of([cocycle.graph([(0, 1), (1, 2)])] * 10, [0, 1, 0] * 10)
    assert [set(np.bincount(part // 3)) - {0} for part in plan(data, None, SplitOptions()).splits[0]] == [{3}] * 3


@pytest.mark.parametrize(
    "options",
    [{"folds": 1}, {"folds": 11}, {"runs": 0}, {"folds": 2, "runs": 2}, {"split": "60/40"}, {"split": "50/20/20"}],
)
def test_impossible_plans_are_refused(options):
    with pytest.raises(InputError):
        plan(nodes(np.arange(10)), None, SplitOptions(**options))


def test_overlapping_stored_splits_are_refused():
    with pytest.raises(InputError, match="disjoint"):
        nodes([0, 1, 0], splits=[([0, 1], [1], [2])])


def test_few_shot_splits():
    classes = np.repeat([0, 1, 2], [50, 48, 2])
    data = nodes(classes)
    (first, second), _, notes, *_ = plan(data, classes, SplitOptions(shots=3, runs=2))
    assert np.bincount(classes[first.train]).tolist() == [3, 3, 2]
    assert len(first.validation) == 10
    assert sorted(np.concatenate(first)) == list(range(100))
    assert first.train.tolist() != second.train.tolist()
    assert "more labels than the shots" in notes[0]
    assert "never tested" in notes[1]
    with pytest.raises(InputError, match="fewer `shots=`"):
        plan(data, classes, SplitOptions(shots=48))


def table(labels, edges=(), **columns):
    """Nodes with named columns."""
    frame = pd.DataFrame(columns)
    own = Attributes(frame.select_dtypes("number"), frame.select_dtypes(exclude="number"))
    return replace(Dataset.of(cocycle.graph(edges, nodes=len(labels)), labels), attributes={0: own})


def rows(ends, labels=None, **columns):
    """An edge list with named columns, and a label on each row or else on each node."""
    ends = np.asarray(ends)
    data = graph_of(Pairs(ends, Attributes(pd.DataFrame(columns))), int(ends.max()) + 1, Schema(), str)
    return data.with_target(
        Target.of(np.arange(data.count(0)) % 2, "y", 0) if labels is None else Target.of(labels, "y", PAIRS)
    )


def crossing(split, groups):
    return sum(len(np.intersect1d(groups[a], groups[b])) for a, b in combinations(split, 2))


WAYS = [{"runs": 3}, {"folds": 3}, {"shots": 3}, {"split": "100/0/0"}]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("written", [str, float])
def test_groups_stay_whole(way, written):
    site, classes = np.random.default_rng(0).integers(30, size=300), np.arange(300) % 2
    data = table(classes, Site=list(map(written, site)))
    for split in plan(data, classes, SplitOptions(split_by="site", **way)).splits:
        assert crossing(split, site) == 0 and all(map(len, split))
        assert np.bincount(classes[split.train]).tolist() == [3, 3] if "shots" in way else sum(map(len, split)) == 300


def test_shares_count_items_and_an_item_with_no_group_is_on_its_own():
    site = np.repeat([0, 1, 2, 3, 4, np.nan], [500, 20, 20, 20, 20, 420])
    for split in plan(table(np.arange(1000.0), site=site), None, SplitOptions(split_by="site", runs=5)).splits:
        assert np.abs(np.array(list(map(len, split))) - [600, 200, 200]).max() <= 20


def test_a_group_may_be_of_another_rank_if_that_is_one_group():
    ends = np.c_[np.arange(0, 40, 2), np.arange(1, 40, 2)]
    of_nodes = plan(rows(ends, batch=np.arange(20) // 2), None, SplitOptions(split_by="batch")).splits[0]
    assert crossing(of_nodes, np.arange(40) // 4) == 0
    with pytest.raises(InputError, match="node '1' has edges with several values of 'batch'"):
        plan(rows([(0, 1), (1, 2)], batch=[5, 6]), None, SplitOptions(split_by="batch"))
    graphs = Dataset.of([cocycle.graph([(0, 1)], x=[[i // 4, i], [i // 4, 0]]) for i in range(40)], np.arange(40.0))
    assert crossing(plan(graphs, None, SplitOptions(split_by="x0")).splits[0], np.arange(40) // 4) == 0
    ends = np.c_[np.arange(60) // 6, 10 + np.arange(60)]
    payments = replace(rows(ends, np.arange(60.0)), schema=Schema(ends=("payer", "payee")))
    assert crossing(plan(payments, None, SplitOptions(split_by="payer")).splits[0], ends[:, 0]) == 0


@pytest.mark.parametrize("written", [lambda year: year, lambda year: f"{year:.0f}-03", lambda year: f"{year:.0f}"])
def test_the_latest_are_tested_and_equal_times_stay_together(written):
    year = np.random.default_rng(0).permutation(
        np.repeat([2001.0, 2002, 2003, 2004, 2005, np.nan], [30, 25, 8, 15, 22, 3])
    )
    data = table(np.arange(103.0), year=[None if np.isnan(one) else written(one) for one in year])
    found = plan(data, None, SplitOptions(split_by_time="year", runs=2))
    for split in found.splits:
        assert [set(year[part]) for part in split] == [{2001, 2002}, {2003, 2004}, {2005}]
    assert "no time for 3 of the nodes" in found.notes[0] and found.timeline is None


def test_folds_by_time_move_forward():
    found = plan(table(np.arange(10.0), t=np.arange(10)[::-1]), None, SplitOptions(split_by_time="t", folds=3))
    assert [[part.tolist() for part in split] for split in found.splits] == [
        [[8, 9], [6, 7], [4, 5]],
        [[6, 7, 8, 9], [4, 5], [2, 3]],
        [[4, 5, 6, 7, 8, 9], [2, 3], [0, 1]],
    ]


def test_nodes_and_edges_date_from_their_first_rows_and_each_part_sees_its_past():
    data = rows([(0, 1), (1, 2), (0, 1), (2, 3), (0, 1), (3, 4), (0, 2)], t=[1, 2, 2, 3, 4, 5, np.nan])
    found = plan(data, None, SplitOptions(split_by_time="t"))
    assert [part.tolist() for part in found.splits[0]] == [[0, 1, 2], [3], [4]]
    graphs = [found.timeline.graph(data, 0, part) for part in range(3)]
    assert [graph.attributes[1].numbers["(count)"].tolist() for graph in graphs] == [[2, 1], [2, 1, 1], [3, 1, 1, 1, 1]]
    edges = plan_edges(data, SplitOptions(split_by_time="t")).splits[0]
    assert [data.complex.edges[part].tolist() for part in edges] == [[[0, 1], [1, 2]], [[2, 3]], [[3, 4]]]


@pytest.mark.parametrize(("joined", "hidden"), [(np.arange(5.0), True), (2000 + np.arange(5.0), False)])
def test_the_times_of_edges_count_if_they_are_on_the_scale_of_the_nodes(joined, hidden):
    data = rows([(0, 1), (1, 2), (2, 3), (3, 4)], sent=[1, 2, 3, 4])
    data = replace(data.with_columns({0: Attributes(pd.DataFrame({"joined": joined}))}), schema=Schema(time="sent"))
    timeline = plan(data, None, SplitOptions(split_by_time="joined")).timeline
    assert timeline.graph(data, 0, 0).count(1) == 2 if hidden else timeline is None


def test_later_hyperedges_are_hidden():
    data = Dataset.of(cocycle.hypergraph([[0, 1, 2], [2, 3], [0, 3, 4]]), np.arange(5.0))
    data = data.with_columns({1: Attributes(pd.DataFrame({"t": [1, 2, 3]}))})
    timeline = plan(data, None, SplitOptions(split_by_time="t")).timeline
    assert [timeline.graph(data, 0, part).count(1) for part in range(3)] == [1, 2, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split_by": "nowhere"}, "no column 'nowhere'; its columns are: 'two', 'day'"),
        ({"split_by": "y"}, "names the target"),
        ({"split_by": "two"}, "2 labelled groups of 'two'"),
        ({"split_by_time": "two"}, "2 distinct times"),
        ({"split_by_time": "day"}, "needs numbers or dates"),
        ({"split_by_time": "two", "split_by": "day"}, "leave out `split_by=`"),
    ],
)
def test_columns_that_cannot_split_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        plan(table(np.arange(12.0), two=[0, 1] * 6, day=["01/02/2024", "Monday"] * 6), None, SplitOptions(**options))


def renumbered(graph, x, rng):
    order = rng.permutation(len(graph))
    return cocycle.graph(order[np.array(graph.edges)], x=None if x is None else x[np.argsort(order)])


def copied(kind):
    """Forty items, four times each; and the number of each one's original."""
    rng, original = np.random.default_rng(0), np.arange(160) % 40
    classes, ends = original % 2, np.array(nx.random_regular_graph(2, 40, seed=0).edges)
    if kind in ("graphs", "regular graphs"):
        graphs = [nx.random_regular_graph(4, 16, seed=seed) for seed in range(40)]
        x = rng.integers(2, size=(40, 16, 1)) if kind == "graphs" else [None] * 40
        return Dataset.of([renumbered(graphs[i], x[i], rng) for i in original], classes), original
    if kind in ("nodes", "featureless nodes"):
        edges = [(a + 40 * i, b + 40 * j) for a, b in ends for i in range(4) for j in range(4)]
        x = rng.normal(size=(40, 2))[original] if kind == "nodes" else None
        return Dataset.of(cocycle.graph(np.array(edges), x=x), classes), original
    if kind == "rows":
        return rows(np.concatenate([ends, ends[:, ::-1]] * 2), classes), original
    return Dataset.of(cocycle.hypergraph(ends[original].tolist()), classes, level="hyperedge"), original


@pytest.mark.parametrize("kind", ["graphs", "regular graphs", "nodes", "featureless nodes", "rows", "hyperedges"])
def test_copies_stay_on_one_side(kind):
    data, original = copied(kind)
    assert np.array_equal(copies(data, data.target.rank), original)
    for way in WAYS:
        assert not any(crossing(split, original) for split in plan(data, original % 2, SplitOptions(**way)).splits)
    stored = replace(data, splits=(Split.of(np.r_[:30, 40:70], None, np.r_[30:40, 80:87]),))
    found = plan(stored, original % 2, SplitOptions())
    train, validation, test = found.splits[0]
    assert crossing((train, validation), original) == 0
    assert f"{np.isin(original[test], original[train]).sum()} of the 17 test items have a copy" in found.notes[-1]


def test_twins_by_chance_are_no_copies():
    rng, tree = np.random.default_rng(0), np.array(nx.barabasi_albert_graph(2000, 1, seed=0).edges)
    for x in (None, rng.integers(2, size=(2000, 4)), rng.integers(500, size=(2000, 1))):
        assert copies(Dataset.of(cocycle.graph(tree, x=x)), 0).max() == 1999
    assert copies(cocycle.load(nx.karate_club_graph()), 0).max() == 33


def test_graphs_that_are_each_a_class_are_split_from_their_copies():
    rng, classes = np.random.default_rng(0), np.arange(120) % 8
    graphs = [renumbered(nx.circulant_graph(41, [1, skip + 2]), None, rng) for skip in classes]
    for part in plan(Dataset.of(graphs, classes), classes, SplitOptions()).splits[0]:
        assert set(classes[part]) == set(range(8))


def test_later_copies_are_not_tested_by_time():
    data = Dataset.of([cocycle.from_networkx(nx.path_graph(n)) for n in [*range(2, 11), 2]], np.arange(10.0))
    data = data.with_columns({None: Attributes(pd.DataFrame({"t": range(10)}))})
    assert plan(data, None, SplitOptions(split_by_time="t")).splits[0].test.tolist() == [8]


@pytest.mark.parametrize(
    ("count", "options", "stored"),
    [(15, {}, ()), (15, {"shots": 5}, ()), (60, {"split": "100/0/0"}, ()), (60, {}, [(np.arange(45), None, [])])],
)
def test_all_labels_can_train(count, options, stored):
    classes = np.arange(count) % 3
    found, used = plan(nodes(classes, splits=stored), classes, SplitOptions(**options)), 45 if stored else count
    assert found.refit.tolist() == sorted(np.concatenate([split.test for split in found.splits])) == list(range(used))
    assert len(found.splits) == 5


def test_copies_do_not_chain_most_groups_into_one():
    ring = np.c_[np.arange(40), (np.arange(40) + 1) % 40]
    ends = np.concatenate([ring, ring[:, ::-1], 40 + ring[:6]])
    data = replace(rows(ends, np.arange(86.0)), schema=Schema(ends=("payer", "payee")))
    found = plan(data, None, SplitOptions(split_by="payer"))
    assert len(found.splits[0].test) >= 15 and "the test may hold some" in found.notes[0]


def test_duplicates_can_be_split_like_any_graphs():
    data = Dataset.of([cocycle.graph(list(nx.path_graph(2 + k // 4).edges)) for k in range(40)], np.arange(40) % 2)

    def crossing(**options):
        train, _, test = plan(data, None, SplitOptions(split="50/25/25", **options)).splits[0]
        return len(set(train // 4) & set(test // 4)), len(test)

    assert crossing()[0] == 0 < crossing(group_duplicates=False)[0] and crossing(group_duplicates=False)[1] == 10


@pytest.mark.parametrize("seed", range(5))
def test_groups_that_would_overfill_a_part_train(seed):
    groups = np.repeat(np.arange(52), [28, 22, *[1] * 50])
    units = Units.of("items", np.arange(100), np.ones(100, bool), None).joined(groups)
    parts = units.divide(units.all, (0.6, 0.2, 0.2), seed)
    assert [len(units.items(part)) for part in parts] == [60, 20, 20]
