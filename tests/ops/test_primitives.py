"""The primitives against dense formulas, theorems and finite differences."""

from functools import partial

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from cocycle import ops
from cocycle.errors import InputError
from cocycle.ops.definitions import inverse_root
from tests.ops.cases import awkward_arcs, random, rectangle, value_and_gradients


@pytest.mark.parametrize("learned", [False, True])
def test_rectangular_product_is_the_dense_product(learned):
    pattern = rectangle()
    values = random(pattern.entries).requires_grad_(learned)

    def dense(values, x):
        index = torch.tensor(pattern.rows), torch.tensor(pattern.columns)
        return torch.zeros(9, 13, dtype=x.dtype).index_put(index, values) @ x

    inputs = values, random(5, 13).T
    assert_close(
        value_and_gradients(lambda v, x: ops.product(pattern, v, x), inputs), value_and_gradients(dense, inputs)
    )


@pytest.mark.parametrize("d", [3, 17])
def test_whitened_blocks_have_the_identity_as_their_gram_matrix(d):
    pattern = ops.Pattern([0, 3], [0, 1, 2], 3)
    white = ops.whiten(pattern, random(3, d, d))
    assert_close((white.mT @ white).sum(0), torch.eye(d).double())


def test_whiten_is_zero_on_null_directions():
    pattern = ops.Pattern([0, 1, 2], [0, 1], 2)
    blocks = torch.tensor([[[3.0, 3], [4, 4]], [[0, 0], [0, 0]]], dtype=torch.float64, requires_grad=True)
    white = ops.whiten(pattern, blocks)
    assert_close(torch.linalg.svdvals(white), torch.tensor([[1.0, 0], [0, 0]]).double())


@pytest.mark.parametrize("d", [2, 3, 4])
def test_rotations_match_their_formulas(d):
    theta = torch.cat([3 * random(20, d * (d - 1) // 2), torch.zeros(1, d * (d - 1) // 2)])
    identity = torch.eye(d).double()

    def skew(theta):
        lower = torch.zeros(len(theta), d, d).double()
        lower[:, *torch.tril_indices(d, d, -1)] = theta
        return lower - lower.mT

    for rotation, formula in (
        (ops.cayley, lambda t: torch.linalg.inv(identity - skew(t) / 2) @ (identity + skew(t) / 2)),
        (ops.exponential, lambda t: torch.linalg.matrix_exp(skew(t))),
    ):
        assert_close(value_and_gradients(partial(rotation, d=d), [theta]), value_and_gradients(formula, [theta]))


@pytest.mark.parametrize("shape", [(0, 3, 22), (1, 3, 1), (150, 3, 22), (67, 2, 32), (70, 3, 37), (5, 2, 130)])
@pytest.mark.parametrize("rate", [0.0, 0.4])
def test_mix_is_two_products_after_dropout(shape, rate):
    _, d, f = shape
    inputs = random(*shape), random(d, d), random(f, f)
    with torch.random.fork_rng():
        fused = value_and_gradients(lambda x, left, right: ops.mix(x, left, right, rate), inputs)
    assert_close(fused, value_and_gradients(lambda x, left, right: left @ ops.dropout(x, rate) @ right, inputs))


def test_inverse_root_at_repeated_eigenvalues():
    D, E = 4 * torch.eye(2).double(), torch.tensor([[0.0, 1], [1, 0]]).double()
    assert_close(torch.autograd.functional.jvp(inverse_root, D, E), (D / 8, -E / 16))
    assert_close(torch.autograd.functional.jvp(inverse_root, 0 * D, E), (0 * D, 0 * D))
    pattern = ops.Pattern([0, 1, 1], [0], 1)
    assert gradcheck(lambda F: ops.whiten(pattern, F, shift=1), (D / 2)[None].requires_grad_())


@pytest.mark.parametrize("block", [(3,), (3, 3)])
def test_first_and_second_derivatives_match_finite_differences(block):
    arcs = ops.Arcs(np.array([[0, 1], [0, 2], [1, 2], [2, 3]]), 5)

    def chain(maps, coupling, x):
        between, within = ops.laplacian_blocks(arcs, ops.whiten(arcs, maps, coupling.abs(), 1), coupling)
        torch.manual_seed(0)
        mixed = ops.mix(x[..., None], x[:3], x[:1, :1], dropout=0.3)
        y = ops.elu_step(ops.product(arcs, between, mixed, within), 0.5, mixed, gain=x[0])[..., 0]
        return ops.pair_sum(arcs, y, y.square())

    inputs = random(8, *block), random(8, 3), random(5, 3)
    assert gradcheck(chain, inputs)
    assert gradgradcheck(chain, inputs)


def test_differentiable_gradient_equals_the_plain_one_when_inputs_depend_on_each_other():
    arcs, x = awkward_arcs(), random(150, 2)
    loss = ops.pair_sum(arcs, x, x.square()).square().sum()
    assert_close(torch.autograd.grad(loss, x, create_graph=True), torch.autograd.grad(loss, x))


def test_results_do_not_depend_on_the_number_of_threads():
    arcs = awkward_arcs()
    inputs = random(arcs.entries, 3, 3), random(150, 66)

    def layer(maps, x):
        torch.manual_seed(0)
        between, within = ops.laplacian_blocks(arcs, ops.whiten(arcs, maps, shift=1))
        return ops.product(arcs, between, ops.dropout(x, 0.5), within)

    threads, expected = torch.get_num_threads(), value_and_gradients(layer, inputs)
    torch.set_num_threads(1)
    try:
        assert_close(value_and_gradients(layer, inputs), expected, rtol=0, atol=0)
        assert torch.get_num_threads() == 1
    finally:
        torch.set_num_threads(threads)


def test_dropout_draws_independent_masks_and_reuses_them_backward():
    x = torch.ones(2000, 64, requires_grad=True)
    first, second = ops.dropout(x, 0.25), ops.dropout(x, 0.25)
    assert_close(first.unique(), torch.tensor([0, 4 / 3]))
    assert first.mean().item() == pytest.approx(1, abs=0.01)
    shifted = [first.flatten().roll(step) for step in (0, 1, 2, 64)]
    correlations = torch.corrcoef(torch.stack([*shifted, second.flatten()])) - torch.eye(5)
    assert correlations.abs().max() < 0.015
    assert_close(torch.autograd.grad(first.sum(), x)[0], first)
    assert ops.dropout(x, 0.25, training=False) is x


def test_other_dtypes_and_function_transforms_use_the_definition():
    pattern = rectangle()
    A, x = ops.Operator(pattern, torch.rand(pattern.entries)), torch.rand(13)
    assert_close((A @ x.bfloat16()).float(), A @ x, atol=0.05, rtol=0.05)
    assert_close(torch.func.jacrev(lambda x: A @ x)(x), A.to_dense())


@pytest.mark.parametrize("block", [(), (3,), (3, 3)])
def test_operator_transposes_and_converts(block):
    arcs = awkward_arcs(12)
    A = ops.Operator(arcs, random(arcs.entries, *block), random(12, *block))
    assert_close(A.T.to_dense(), A.to_dense().T)
    assert_close(torch.tensor(A.to_scipy().toarray()), A.to_dense())


def test_wrong_shapes_never_reach_a_kernel():
    pattern = rectangle()
    values = torch.ones(pattern.entries)
    for call in (
        lambda: ops.product(pattern, values, torch.ones(12, 2)),
        lambda: ops.product(pattern, values[1:], torch.ones(13, 2)),
        lambda: ops.product(pattern, torch.ones(pattern.entries, 3, 2), torch.ones(13, 6)),
        lambda: ops.product(pattern, torch.ones(pattern.entries, 3), torch.ones(13, 4)),
        lambda: ops.pair_sum(pattern, torch.ones(9, 2), torch.ones(13, 3)),
        lambda: ops.Pattern.from_pairs([0], [3], (1, 3)),
    ):
        with pytest.raises(InputError):
            call()


def test_the_maximum_of_an_empty_row_is_zero():
    assert ops.maximum(ops.Pattern([0, 2, 2], [0, 1], 2), torch.tensor([[-5.0], [-3]])).tolist() == [[-3], [0]]


def test_softmax_range():
    weights = ops.softmax(ops.Pattern([0, 2, 4], [0, 1, 0, 1], 2), torch.tensor([[1000.0], [1001], [-1000], [-999]]))
    assert_close(weights.ravel(), torch.tensor([0.2689, 0.7311] * 2), atol=1e-4, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_tanh(dtype):
    sizes = torch.logspace(-30, 30, 40_000, dtype=dtype)
    x = torch.cat([sizes, -sizes, torch.tensor([0, torch.inf, torch.nan])])
    assert_close(ops.tanh(x), x.double().tanh().to(dtype), rtol=4 * torch.finfo(dtype).eps, atol=0, equal_nan=True)
