import numpy as np
import pytest

import cocycle
from cocycle import Dataset, InputError
from cocycle.data.splitting.splits import SplitOptions, plan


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
