"""The liftings of points, against all distances and spheres worked out one by one."""

from itertools import combinations, product

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from cocycle import batch, betti, graph, lift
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


def lattice(side, dimensions):
    return np.array(list(product(range(side), repeat=dimensions)), float)


def cloud(x, order=None):
    order = np.arange(len(x)) if order is None else order
    return graph([], nodes=order.tolist(), x=torch.tensor(x[order]))


def farthest_points(x, count):
    """Sorted first, so that argmax breaks ties by the lowest coordinates."""
    order = np.lexsort(x.T[::-1])
    centres = [order[cdist(x[order], [x.mean(0)]).argmax()]]
    left = cdist(x, x[centres])[:, 0]
    while len(centres) < count and left.max() > 0:
        centres.append(order[left[order].argmax()])
        left = np.minimum(left, cdist(x, x[centres[-1:]])[:, 0])
    return cdist(x[centres], x)


@pytest.mark.parametrize("kind", ["random", "wide", "ties", "copies"])
def test_voronoi_and_balls_surround_the_farthest_points(kind):
    x = torch.randn(sum(SIZES), 24 if kind == "wide" else 2).double()
    x = {"ties": (4 * x).round(), "copies": (x > 0).double()}.get(kind, x)
    K = clouds(x)
    for part, *found in zip(K, lift.voronoi(K, 0.25), lift.balls(K, ratio=0.25), lift.balls(K, 5, 0.25), strict=True):
        if part.count(0):
            apart = farthest_points(part.features[0].numpy(), part.count(0) / 4)
            regions = apart.argmin(0) == np.arange(len(apart))[:, None]
            for ours, inside in zip(found, (regions, apart <= apart.min(0).max(), apart <= 5), strict=True):
                assert ours.cells(1) == [tuple(np.flatnonzero(row)) for row in inside]


def test_the_number_of_centres():
    K = graph([], x=torch.arange(100.0))
    assert [lift.voronoi(K, ratio).count(1) for ratio in (1e-9, 0.07, 0.071, 1)] == [1, 7, 8, 100]
    assert lift.voronoi(K, centres=10**30).count(1) == 100
    assert lift.voronoi(graph([], x=torch.ones(100_000, 2))).count(1) == 1
    for options, message in (({"ratio": 0}, "ratio is 0"), ({"centres": 0}, "centres is 0")):
        with pytest.raises(InputError, match=message):
            lift.voronoi(K, **options)


def empty_spheres(x, size):
    """The sets of points whose smallest circumsphere has no point inside, with its radius."""
    for cell in combinations(range(len(x)), size):
        sides = x[list(cell[1:])] - x[cell[0]]
        centre = np.linalg.pinv(sides) @ (sides**2).sum(1) / 2
        if np.linalg.norm(x - x[cell[0]] - centre, axis=1).min() > np.linalg.norm(centre) * (1 - 1e-9):
            yield cell, np.linalg.norm(centre)


@pytest.mark.parametrize("dimensions", [1, 2, 3, 4])
def test_delaunay_and_alpha_are_the_faces_of_empty_spheres(dimensions):
    for seed in range(3):
        x = np.random.default_rng(seed).normal(size=(11, dimensions))
        spheres = [found for size in range(2, dimensions + 2) for found in empty_spheres(x, size)]
        for alpha, top in product([None, 0, 0.5, 0.8, 1.2, 2], [1, 4]):
            K, cells = lift.delaunay(cloud(x), alpha, top), [c for c, r in spheres if alpha is None or r <= alpha]
            for rank in range(1, top + 1):
                assert K.cells(rank) == sorted({face for cell in cells for face in combinations(cell, rank + 1)})


@pytest.mark.parametrize("dimensions", [2, 3])
def test_alpha_matches_gudhi(dimensions):
    gudhi, x = pytest.importorskip("gudhi"), np.random.default_rng(0).random((500, dimensions))
    tree = gudhi.AlphaComplex(points=x).create_simplex_tree()  # its iterators crash unless it is kept
    for alpha in (0.03, 0.1, np.inf):
        K = lift.delaunay(cloud(x), alpha, dimensions)
        ours = {cell for rank in range(dimensions + 1) for cell in K.cells(rank)}
        assert ours == {tuple(cell) for cell, square in tree.get_filtration() if square <= alpha**2}


@pytest.mark.parametrize(("alpha", "holes"), [(0.49, (64, 0, 0, 0)), (0.5, (1, 81, 0, 0)), (0.75, (1, 0, 27, 0))])
def test_an_alpha_complex_of_a_lattice_has_the_holes_of_the_balls_union(alpha, holes):
    assert betti(lift.delaunay(cloud(lattice(4, 3)), alpha, rank=3)) == holes


@pytest.mark.parametrize("name", ["delaunay:rank=3", "delaunay:alpha=0.75", "voronoi", "balls"])
def test_ties_among_points_do_not_depend_on_numbering(name):
    for x in (lattice(13, 2), lattice(6, 3)):
        K, other = (lift.by_name(name)(cloud(x, order)) for order in (None, np.random.permutation(len(x))))
        for rank in range(1, K.rank + 1):
            assert sorted(map(sorted, K.cells(rank))) == sorted(map(sorted, other.cells(rank)))


def test_flat_points_are_triangulated_within_their_span():
    rng = np.random.default_rng(0)
    for span in (1, 2):
        x = rng.normal(size=(30, span))
        tilted = x @ np.linalg.qr(rng.normal(size=(4, 4)))[0][:span] + 1
        for alpha, moved in product([None, 0.5], [tilted, tilted.astype(np.float32)]):
            K, flat = lift.delaunay(cloud(moved), alpha, rank=3), lift.delaunay(cloud(x), alpha, rank=3)
            assert all(K.cells(rank) == flat.cells(rank) for rank in (1, 2, 3))


def test_the_scale_and_place_of_points_do_not_matter():
    x = np.random.default_rng(0).normal(size=(30, 2))
    for moved in (x * 1e-140, x * 1e140, x + 1e8):
        assert lift.delaunay(cloud(moved)).cells(2) == lift.delaunay(cloud(x)).cells(2)
    assert lift.delaunay(cloud(x * [1, 1e7])).count(2) > 30


def test_copies_hang_from_the_first_of_them():
    K = lift.delaunay(graph([], x=[[0, 0], [1, 0], [0, 0], [0, 1], [0, 0]]))
    assert (K.cells(1), K.cells(2)) == ([(0, 1), (0, 2), (0, 3), (0, 4), (1, 3)], [(0, 1, 3)])
    assert lift.delaunay(graph([], x=torch.ones(3, 2)), alpha=0).cells(1) == [(0, 1), (0, 2)]


def test_any_few_points_give_a_complex_with_no_holes():
    """They are copies, nearly copies, collinear, cocircular and nearly flat, in every mixture."""
    for rng in map(np.random.default_rng, range(400)):
        shape = rng.integers(1, 12), rng.integers(1, 4)
        x = rng.integers(3, size=shape) + rng.normal(size=shape) * rng.choice([0, 1e-14, 1e-11, 1e-9, 1e-5])
        x *= rng.choice([1, 1, 1e-7], shape[1])
        assert betti(lift.delaunay(cloud(x), rank=3)) == (1, 0, 0, 0)


@pytest.mark.parametrize("count", [3, 4, 9])
def test_points_too_thin_for_qhull_stay_connected(count):
    x = np.linspace(0, 1, count)[:, None] * [1, 2**-24]
    x[1, 1] += 1e-12
    assert betti(lift.delaunay(cloud(x))) == (1, 0, 0)


def test_delaunay_refuses_a_cloud_that_an_outlier_shrinks_to_a_point():
    x = np.random.default_rng(0).random((200, 2))
    with pytest.raises(InputError, match="far outliers"):
        lift.delaunay(graph([], x=np.vstack([x, [1e9, 1e9]])))
