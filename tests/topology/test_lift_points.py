"""The three searches among points, against all distances worked out one by one."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from cocycle import batch, graph, lift
from cocycle.errors import InputError, TooLarge
from cocycle.topology import nearest, proximity

SIZES = [5, 300, 0, 1, 128, 40, 129, 17]
BY_TREE_AND_BY_PRODUCTS = pytest.mark.parametrize("dimensions", [3, 24])


@pytest.fixture(autouse=True)
def panels_that_split_complexes(monkeypatch):
    monkeypatch.setattr(proximity, "PANEL", 50 * proximity.SMALL)


def clouds(x, sizes=SIZES):
    return batch([graph([], x=part) for part in x.split(sizes)])


def distances(K, metric="euclidean"):
    owner = K.membership().pattern.rows
    return np.where(owner[:, None] == owner, cdist(K.features[0], K.features[0], metric), np.inf)


def assert_nearest(K, k, metric="euclidean"):
    """Compares distances, not nodes, so that any way of breaking ties passes."""
    found, apart = nearest(K, K.features[0], k, metric), distances(K, metric)
    for node, row in enumerate(np.split(found.columns, found.indptr[1:-1])):
        assert node in row and (np.diff(row) > 0).all()
        assert np.sort(apart[node, row]).tolist() == [d for d in np.sort(apart[node])[: k + 1] if d < np.inf]


@BY_TREE_AND_BY_PRODUCTS
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("k", [1, 6, 200])
def test_nearest_is_exact(dimensions, metric, k):
    assert_nearest(clouds(torch.randn(sum(SIZES), dimensions)), k, metric)


@BY_TREE_AND_BY_PRODUCTS
def test_copies_do_not_crowd_a_node_out_of_its_own_row(dimensions):
    assert_nearest(clouds(torch.randn(12, dimensions)[torch.randint(12, (sum(SIZES),))]), 4)


@BY_TREE_AND_BY_PRODUCTS
@pytest.mark.parametrize("spread", [0, 1e9])
def test_searches_are_exact_even_among_groups_far_apart(dimensions, spread):
    K = clouds(torch.randn(sum(SIZES), dimensions).double() + spread * torch.randint(2, (sum(SIZES), 1)).double())
    assert_nearest(K, 3)
    radius = 0.5 if dimensions == 3 else 5.5
    expected = np.argwhere(np.triu(distances(K) <= radius, 1)).tolist()
    assert len(expected) > 100
    assert lift.rips(K, radius, rank=1, max_cells=len(expected)).edges.tolist() == expected
    with pytest.raises(TooLarge, match=f"{len(expected):,} pairs.*max_cells"):
        lift.rips(K, radius, rank=1, max_cells=len(expected) - 1)


def test_near_ties_are_settled_by_summing_in_order():
    """Bags of words tie but for rounding, which must not depend on the processor, nor on the method of search."""
    words = (torch.rand(400, 100) < 0.1).double()
    x = words / words.sum(1, keepdim=True).clamp(min=1)
    squares = sum((column[:, None] - column) ** 2 for column in x.T).fill_diagonal_(-1)
    expected = squares.argsort(stable=True)[:, :6].sort().values
    assert nearest(graph([], nodes=400), x, 5).columns.tolist() == expected.ravel().tolist()


def test_points_far_from_the_origin():
    K = graph([], x=100_000 + torch.tensor([0.0, 1, 3, 7]))
    assert lift.knn(K, 1).cells(1) == [(0, 1), (0, 1), (1, 2), (2, 3)]


def test_neighbours_stay_within_their_complex():
    K = lift.knn(batch([graph([], x=[0, 10]), graph([], x=[1, 11])]), 1)
    assert K.structure.members(1).columns.tolist() == [0, 1, 0, 1, 2, 3, 2, 3]


def test_rows_of_zeros_are_at_right_angles_to_the_rest():
    x = torch.tensor([[1.0, 0], [0, 0], [1, 5], [0, 0]], requires_grad=True)
    assert nearest(graph([], nodes=4), x, 1, "cosine").columns.tolist() == [0, 2, 1, 3, 0, 2, 1, 3]


def test_many_copies_of_one_point_cost_linear_time():
    assert lift.knn(graph([], x=torch.ones(200_000, 2))).structure.members(1).entries == 6 * 200_000


def test_bad_points_are_refused():
    K = graph([("a", "b")])
    with pytest.raises(InputError, match="Node 'b' has the coordinate nan"):
        nearest(K, torch.tensor([[0.0], [torch.nan]]), 1)
    with pytest.raises(InputError, match=r"shape \(3, 1\).* 2 nodes"):
        nearest(K, torch.zeros(3, 1), 1)
    with pytest.raises(InputError, match="radius is -1"):
        lift.rips(graph([], x=[0, 1]), -1)
