"""What gives the label away, and what does not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cocycle
from cocycle import Dataset, InputError
from cocycle.data import Attributes
from cocycle.data.summary.leaks import leaks

N = 600
RNG = np.random.default_rng(0)
NOISE, CLASSES, VALUES = RNG.normal(size=N), RNG.integers(4, size=N), RNG.lognormal(size=N)
SWAPPED = RNG.random(N) < 0.03


def with_columns(data, rank, **columns):
    table = pd.DataFrame(columns)
    numbers = table.select_dtypes("number")
    return replace(data, attributes={rank: Attributes(numbers, table.drop(columns=numbers.columns))})


def nodes(y, **columns):
    return with_columns(Dataset.of(cocycle.graph([], nodes=len(y)), y), 0, **columns)


def words(codes):
    return [f"w{code}" for code in codes]


@pytest.mark.parametrize(
    ("y", "column"),
    [
        (CLASSES, CLASSES),
        (words(CLASSES), np.array([7, -1, 3.5, 0])[CLASSES]),
        (CLASSES, words(3 - CLASSES)),
        (CLASSES, words(CLASSES + 4 * RNG.integers(20, size=N))),
        (CLASSES, np.where(SWAPPED, 3 - CLASSES, CLASSES)),
        (CLASSES % 2, words((CLASSES + SWAPPED) % 2)),
        (CLASSES, CLASSES + 0.1 * NOISE),
        (VALUES > 6, VALUES),
        (VALUES, -np.log(VALUES)),
        (VALUES, VALUES * (1 + 0.03 * NOISE)),
        (np.where(SWAPPED, np.nan, VALUES), VALUES.round(1)),
    ],
)
def test_a_copy_recoding_or_near_copy_is_named(y, column):
    (note,) = leaks(nodes(y, noise=RNG.normal(size=N), **{"the culprit": column}, name=words(range(N))))
    assert "column 'the culprit' gives" in note and note.endswith('`ignore="the culprit"`')


def test_a_one_hot_code_is_named_whole():
    (note,) = leaks(nodes(CLASSES, noise=NOISE, a=1.0 * (CLASSES == 1), b=CLASSES == 2, c=1.0 * (CLASSES == 3)))
    assert note.endswith('`ignore=["a", "c", "b"]`')


def test_labels_of_edges_and_of_whole_graphs():
    path = cocycle.graph([(i, i + 1) for i in range(N)])
    assert "'copy'" in leaks(with_columns(Dataset.of(path, CLASSES, level="edge"), 1, copy=CLASSES))[0]
    graphs = Dataset.of([cocycle.graph([(0, 1), (1, 2)])] * 59 + [cocycle.graph([], nodes=3)], CLASSES[:60])
    assert "'copy'" in leaks(with_columns(graphs, 0, copy=np.repeat(CLASSES[:60], 3)))[0]
    assert "'copy'" in leaks(with_columns(graphs, 1, copy=words(np.repeat(CLASSES[:59], 2))))[0]


@pytest.mark.parametrize("y", [CLASSES, np.sort(CLASSES), VALUES, SWAPPED, np.zeros(N), np.full(N, np.nan)])
def test_ids_and_merely_good_features_pass(y):
    good = y + 0.6 * NOISE
    honest = {"number": RNG.permutation(N), "name": words(range(N)), "one": np.ones(N), "first": 1.0 * (CLASSES == 0)}
    assert leaks(nodes(y, good=good, **honest)) == []


def test_labels_dealt_out_by_a_usual_seed_pass():
    y = np.argsort(np.random.default_rng(0).permutation(N)) < 100
    assert leaks(nodes(y, unrelated=CLASSES)) == []


@pytest.mark.parametrize("count", [2, 6, 12, 20, 30, 45])
def test_chance_matches_in_small_samples_pass(count):
    rng = np.random.default_rng(count)
    K = cocycle.graph([], x=np.c_[rng.integers(2, size=(count, 1000)), rng.normal(size=(count, 1000))])
    for y in (rng.integers(2, size=count), rng.integers(5, size=count), rng.normal(size=count), np.arange(count) == 0):
        assert leaks(Dataset.of(K, y)) == []


def test_hyperedges_that_are_nearly_the_classes_are_named_and_can_be_left_out():
    classes = [np.flatnonzero(label == CLASSES)[2:].tolist() for label in range(4)]
    K = cocycle.hypergraph([range(N), [], *classes, [0, 1]], nodes=N, weights=range(7), edge_features=np.eye(7))
    data = Dataset.of(K, CLASSES)
    assert leaks(data)[0].endswith('`ignore_hyperedges="2,3,4,5"`')
    rest = cocycle.load(data, ignore_hyperedges=["2,3", 4])
    assert leaks(rest) == [] and rest.complex.cells(1) == [K.cells(1)[kept] for kept in (0, 1, 5, 6)]
    assert rest.hyperedge_ids.tolist() == rest.complex.weights[1].tolist() == [0, 1, 5, 6]
    assert rest.attributes[1].numbers.to_numpy().argmax(1).tolist() == [0, 1, 5, 6]
    with pytest.raises(InputError, match="no hyperedge '2'"):
        cocycle.load(rest, ignore_hyperedges=[2])


def test_the_labels_and_splits_of_hyperedges_follow_them():
    K = cocycle.hypergraph([[0], [0, 1], [1, 2], [2]])
    rest = cocycle.load(Dataset.of(K, list("abcd"), level=1, splits=[([0, 1], [2], [3])]), ignore_hyperedges=[0])
    assert rest.target.labels.tolist() == list("bcd") and np.concatenate(rest.splits[0]).tolist() == [0, 1, 2]


def test_training_points_it_out_and_changes_nothing():
    data = Dataset.of(cocycle.graph([(0, 1)], x=np.c_[CLASSES, NOISE]), CLASSES)
    result = cocycle.train(data, "mlp", epochs=1, progress=False)
    assert '`ignore="x0"`' in str(result) and result.model.preprocessor.channels[0] == 2


def test_of_the_public_hypergraphs_only_zoo_leaks(real_data):
    zoo = cocycle.load(real_data / "hypergraphs" / "zoo")
    (note,) = leaks(zoo)
    assert note.endswith('`ignore_hyperedges="137,138,139,140,141,142,143"`')
    assert leaks(cocycle.load(zoo, ignore_hyperedges=range(137, 144))) == []
    for name in ("Mushroom", "house-committees", "cora-cocitation.npz"):
        assert leaks(cocycle.load(real_data / "hypergraphs" / name)) == []
