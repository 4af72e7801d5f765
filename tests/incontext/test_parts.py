"""The closed-form parts of the in-context model, each against a direct computation."""

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from torch.nn.functional import cosine_similarity, cross_entropy, one_hot
from torch.testing import assert_close

import cocycle
from cocycle.incontext import Columns, Context, Neighbours, Views, worth_labelling
from cocycle.incontext.prior.tasks import random_problem
from cocycle.incontext.scores import PREDICTORS, _propagated, base_scores, centre_cosines, ridge
from cocycle.incontext.stacking import stacked
from cocycle.ops import Operator


def random_graph(nodes=40, arcs=90):
    pairs = np.unique(np.random.default_rng(0).integers(nodes - 1, size=(arcs, 2)), axis=0)  # the last node is alone
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    return cocycle.graph(pairs, nodes=nodes), pairs


def test_means_and_maxima_are_those_of_the_dense_adjacency():
    (K, arcs), x = random_graph(), torch.randn(40, 3)
    directed = torch.zeros(40, 40).index_put_(tuple(torch.tensor(arcs.T)), torch.tensor(1.0))
    A, N = directed.maximum(directed.T), Neighbours(K, arcs)
    scale = (A.sum(1, keepdim=True) + 1) ** -0.5
    assert_close(N.smooth(x), scale * ((A + torch.eye(40)) @ (scale * x)))
    for mean, matrix in zip([N.mean(x), *(side @ x for side in N.directions)], [A, directed, directed.T], strict=True):
        assert_close(mean, matrix @ x / matrix.sum(1, keepdim=True).clamp(min=1))
    assert_close(N.largest(x)[:5], torch.stack([x[row > 0].amax(0) for row in A[:5]]))


def test_in_a_hypergraph_a_node_is_not_its_own_neighbour():
    N = Neighbours(cocycle.hypergraph([(0, 1, 2), (0, 3), (4,)], nodes=6))
    expected = torch.zeros(6, 6)
    expected[0, 1:4], expected[3, 0] = torch.tensor([2, 2, 3]) / 7, 1
    expected[1, [0, 2]] = expected[2, [0, 1]] = 0.5
    assert_close(N.mean(torch.eye(6)), expected)


def test_the_unit_of_weights_does_not_matter():
    edges, weights, x = random_graph()[0].edges, torch.rand(len(random_graph()[0].edges)), torch.randn(40, 2)
    small, large = (Neighbours(cocycle.graph(edges, nodes=40, weights=unit * weights)) for unit in (1e-4, 1e5))
    assert_close(small.smooth(x), large.smooth(x))


@pytest.mark.parametrize("labelled", [6, 25], ids=["dual", "primal"])
def test_ridge_gives_each_labelled_node_the_fit_without_it(labelled):
    x, nodes, y = torch.randn(30, 10), torch.randperm(30)[:labelled], torch.randn(labelled, 3)
    (found,) = ridge([x[:, :4], x[:, 4:]], nodes, y, [0.7])
    for node in range(30):
        others = nodes != node
        expected = Ridge(0.7, fit_intercept=False).fit(x[nodes[others]], y[others]).predict(x[node, None].numpy())
        assert found[node].numpy() == pytest.approx(expected[0], abs=1e-4)


def test_a_class_centre_leaves_out_the_node_that_it_is_compared_with():
    x, nodes, y = torch.nn.functional.normalize(torch.randn(20, 8)), torch.arange(9), torch.arange(9) % 3
    found = centre_cosines(x, nodes, one_hot(y).float())
    for node in range(20):
        centres = torch.stack([x[nodes[(y == label) & (nodes != node)]].sum(0) for label in range(3)])
        assert_close(found[node], cosine_similarity(x[node], centres), atol=0.01, rtol=0)


def test_no_label_is_propagated_back_to_its_node():
    N, nodes, y = Neighbours(*random_graph()), torch.arange(25), torch.randn(25, 1)
    before, after = (torch.cat(_propagated(N, nodes, y + (nodes == 3)[:, None] * shift)[1], 1) for shift in (0, 9))
    assert_close(before[3], after[3])
    assert not torch.allclose(before, after)


def test_stacking_finds_the_optimum_and_its_derivative():
    y, precision = torch.arange(60) % 4, torch.rand(5) + 0.1
    scores = torch.randn(60, 4, 5) + one_hot(y)[..., None] * torch.rand(5)

    def optimum(proposed):
        def cost(w):
            w = torch.from_numpy(w)
            return cross_entropy(scores.double() @ w, y, reduction="sum") + (precision * (w - proposed) ** 2).sum() / 2

        return torch.from_numpy(minimize(lambda w: float(cost(w)), np.zeros(5), tol=1e-9).x).float()

    proposed = torch.full((5,), 3.0, requires_grad=True)
    found = stacked(scores, one_hot(y).float(), proposed, precision)
    assert_close(found, optimum(proposed.detach()), atol=1e-4, rtol=0)
    moved = (optimum(proposed.detach() + 0.1) - optimum(proposed.detach() - 0.1)).sum() / 0.2
    assert_close(torch.autograd.grad(found.sum(), proposed)[0].sum(), moved, atol=1e-3, rtol=0)


@pytest.mark.parametrize("density", [0.02, 0.2])
def test_wide_words_get_the_principal_components_of_their_tf_idf(density):
    topics = torch.rand(3, 400).pow(4)[torch.arange(500) % 3]
    x = (torch.rand(500, 400) < 5 * density * topics).float()
    weighted = torch.nn.functional.normalize(x * (501 / x.sum(0).clamp(min=1)).log())
    expected = PCA(2, svd_solver="full").fit_transform(weighted)
    for columns in Columns.of(x), Columns.of(x[:, :0], Operator.of(x.numpy())):
        assert np.abs(np.corrcoef(expected.T, columns.components[:, :2].T).diagonal(2)).min() > 0.999


def test_a_number_beside_many_words_does_not_take_the_leading_component():
    topic = torch.arange(500) % 2
    words = (torch.rand(500, 400) < 0.01 + 0.04 * (torch.arange(400) % 2 == topic[:, None])).float()
    leading = Columns.of(torch.cat([words, torch.randn(500, 1)], 1)).components[:, 0]
    assert abs(np.corrcoef(leading, topic)[0, 1]) > 0.8


def test_the_next_labels_go_to_the_clusters_that_have_none():
    cluster = torch.arange(120) // 20
    x = one_hot(cluster) + 0.1 * torch.randn(120, 6)
    views = Views.of(Neighbours(cocycle.graph([], nodes=120)), Columns.of(x))
    chosen = worth_labelling(views, torch.tensor([0, 1, 20, 21]), torch.ones(120), 500)
    assert len(set(cluster[chosen[:3]].tolist()) - {0, 1}) == 3
    assert sorted(chosen) == [node for node in range(120) if node not in (0, 1, 20, 21)]


@pytest.mark.parametrize("seed", range(6))
def test_a_synthetic_task_repeats_and_has_every_class_labelled(seed):
    problem, again = (random_problem(np.random.default_rng(seed), regression=seed == 0) for _ in range(2))
    assert torch.equal(problem.x, again.x) and torch.equal(problem.y, again.y)
    context = problem.context(np.random.default_rng(seed), few=True)
    assert isinstance(context, Context) and context.labels.any(0).all() and len(context.nodes) < len(problem.y)
    scores = base_scores(Views.of(problem.neighbours, Columns.of(problem.x)), context)
    assert scores.shape == (*problem.y.shape, PREDICTORS) and scores.isfinite().all()
