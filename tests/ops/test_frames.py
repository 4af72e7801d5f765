"""The primitives of frames and of feed-forward blocks, against theorems and finite differences."""

from contextlib import nullcontext
from functools import partial

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.nn import functional
from torch.testing import assert_close

from cocycle import ops
from cocycle.errors import InputError
from tests.ops.cases import FRAMES, directed, random, value_and_gradients


@pytest.fixture(params=[nullcontext, ops.plain_torch], ids=["kernel", "definition"])
def both_ways(request):
    with request.param():
        yield


@pytest.mark.parametrize(("r", "d"), FRAMES)
def test_orthonormalize_is_the_qr_with_a_positive_diagonal(r, d, both_ways):
    x = random(20, r, d)
    Q = ops.orthonormalize(x)
    L = x @ Q.mT
    assert_close(Q @ Q.mT, torch.eye(r).double().expand(20, r, r))
    assert_close(L.tril() @ Q, x)
    assert (L.diagonal(dim1=1, dim2=2) > 0).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_dependent_rows_give_the_axes_and_no_gradient(dtype, both_ways):
    x = torch.randn(4, 3, 7, dtype=dtype)
    x[0], x[1, 2], x[2, 0] = 0, x[1, 0] - x[1, 1], 1e-6 * x[2, 0]
    (Q,), (dx,) = value_and_gradients(ops.orthonormalize, [x.requires_grad_()])
    assert_close(Q[:3], torch.eye(3, 7, dtype=dtype).expand(3, 3, 7))
    assert not dx[:3].any() and dx[3].all()


def test_many_copies_of_one_row_give_the_axes(both_ways):
    (Q,), (dx,) = value_and_gradients(ops.orthonormalize, [torch.randn(9, 1, 64).repeat(1, 32, 1).requires_grad_()])
    assert torch.equal(Q, torch.eye(32, 64).expand(9, 32, 64)) and not dx.any()


@pytest.mark.parametrize("autocast", [False, True])
def test_the_definition_orthonormalizes_nearly_dependent_rows_in_float32(autocast):
    x = torch.randn(200, 1, 128) + 3e-4 * torch.randn(200, 16, 128)
    with ops.plain_torch(), torch.autocast("cpu", enabled=autocast):
        Q = ops.orthonormalize(x)
    assert_close(Q @ Q.mT, torch.eye(16).expand(200, 16, 16), atol=2e-6, rtol=0)
    assert_close((x @ Q.mT).tril() @ Q, x)


def test_the_definition_has_the_first_three_derivatives_of_qr():
    def by_lapack(x):
        Q, R = torch.linalg.qr(x.mT)
        return (Q * R.diagonal(dim1=1, dim2=2).sign()[:, None]).mT

    def derivatives(function):
        found = [function(x)]
        for direction in directions:
            found += torch.autograd.grad(found[-1], x, direction, create_graph=True)
        return found

    x, *directions = (random(5, 4, 6) for _ in range(4))
    with ops.plain_torch():
        assert_close(derivatives(ops.orthonormalize), derivatives(by_lapack))


def test_derivatives_match_finite_differences():
    pattern = ops.Pattern([0, 2, 3, 3], [0, 1, 0], 3)

    def chain(weights, x, maps):
        Q = ops.orthonormalize(ops.blend(pattern, ops.head_residuals(pattern, weights, x, maps), 0.3, 2))
        return ops.coordinates(Q, ops.layer_norm(ops.project(Q, x), x[0], x[1])[:, None])

    inputs = random(3, 2), random(3, 3), random(2, 3, 3)
    assert gradcheck(chain, inputs)
    assert gradgradcheck(chain, inputs)


@pytest.mark.parametrize("shape", [(0, 4), (1, 1), (70, 37), (33, 128)])
@pytest.mark.parametrize("rate", [0.0, 0.4])
def test_layer_norm_follows_dropout(shape, rate):
    inputs = random(*shape), random(shape[1]), random(shape[1])
    with torch.random.fork_rng():
        fused = value_and_gradients(partial(ops.layer_norm, dropout=rate), inputs)
    plain = value_and_gradients(lambda x, *own: functional.layer_norm(ops.dropout(x, rate), shape[1:], *own), inputs)
    assert_close(fused, plain)


@pytest.mark.parametrize(("first", "rate"), [("standardize", 0), ("gelu", 0), ("gelu", 0.4), ("relu", 0.4)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 1e-4)])
@pytest.mark.parametrize("roomy", [True, False])
def test_linear_after_an_activation(monkeypatch, first, rate, dtype, tolerance, roomy):
    monkeypatch.setattr("cocycle.ops.cpu.linear._ROOMY", roomy)
    inputs = 3 * random(323, 37, dtype=dtype), random(36, 37, dtype=dtype), random(36, dtype=dtype)
    f = partial(functional.layer_norm, normalized_shape=(37,)) if first == "standardize" else getattr(functional, first)
    with torch.random.fork_rng():
        fused = value_and_gradients(partial(ops.linear, first=first, dropout=rate), inputs)
    plain = value_and_gradients(lambda x, *own: functional.linear(ops.dropout(f(x), rate), *own), inputs)
    assert_close(fused, plain, atol=tolerance, rtol=tolerance)


def test_gelu_is_accurate_over_the_whole_float32_range(monkeypatch):
    monkeypatch.setattr("cocycle.ops.cpu.linear._ROOMY", True)
    x = torch.cat([sign * torch.logspace(-10, 15, 32 * 512) for sign in (1, -1)]).view(-1, 32)
    expected = functional.gelu(x.double()).float()
    assert_close(ops.linear(x, torch.eye(32), first="gelu"), expected, atol=5e-7, rtol=5e-7)


def test_wrong_shapes_never_reach_a_kernel():
    pattern, ones = directed(), torch.ones
    for call in (
        lambda: ops.orthonormalize(ones(2, 4, 3)),
        lambda: ops.blend(pattern, ones(149, 2, 3), 0.1, 1),
        lambda: ops.project(ones(5, 2, 3), ones(5, 2)),
        lambda: ops.coordinates(ones(5, 2, 3), ones(4, 1, 3)),
        lambda: ops.head_residuals(pattern, ones(pattern.entries, 3), ones(150, 4), ones(2, 4, 4)),
        lambda: ops.layer_norm(ones(5, 3), ones(4), ones(3)),
    ):
        with pytest.raises(InputError):
            call()


def test_changing_a_result_that_the_backward_pass_needs_is_an_error():
    with pytest.raises(RuntimeError, match="inplace"):
        ops.orthonormalize(random(2, 2, 3)).mul_(2).sum().backward()
