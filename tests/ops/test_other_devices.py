"""The limits of CUDA's batched solvers, and MPS's lack of float64. The meta device stands in for both."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import cocycle
from cocycle import ops
from cocycle.gauge import invariant_structures
from cocycle.ops import devices
from cocycle.ops.polar import polar
from cocycle.sheaf import General, Loops, Orthogonal, SheafNetwork, nearest_flat
from cocycle.topology.walks import determinant
from tests.ops.steps import MODELS, Step

DEVICE = torch.device("meta")


class Device(TorchDispatchMode):
    """Refuses float64, and notes the batch size of each solver call. Whatever is read back is 1."""

    def __init__(self):
        super().__init__()
        self.batches = []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        name, options = function.overloadpacket.__name__, options or {}
        if name == "_local_scalar_dense" and arguments[0].is_meta:
            return True
        if name == "_to_copy" and arguments[0].is_meta and options.get("device") == torch.device("cpu"):
            return torch.ones(arguments[0].shape, dtype=options.get("dtype", arguments[0].dtype))
        if "linalg" in name and name != "linalg_vector_norm":
            self.batches.append(len(arguments[0]))
        result = function(*arguments, **options)
        if any(isinstance(x, torch.Tensor) and x.is_meta and x.dtype == torch.float64 for x in tree_leaves(result)):
            raise TypeError(f"{name} made float64 on the device")
        return result


@pytest.fixture
def device(monkeypatch):
    monkeypatch.setattr(devices, "WITHOUT_FLOAT64", ("meta",))
    with Device() as mode:
        yield mode


def ring(nodes):
    edges = [(i, (i + 1) % nodes) for i in range(nodes)]
    K = cocycle.graph(edges, x=torch.randn(nodes, 3), weights=torch.rand(nodes))
    return cocycle.lift.cycles(K, length=None).to(DEVICE)


def test_float64_is_noticed(device):
    with pytest.raises(TypeError, match="float64"):
        torch.ones(1, device=DEVICE).double()


@pytest.mark.parametrize("label", MODELS)
def test_no_training_step_needs_float64(label, device):
    step = Step(label).to(DEVICE)
    output, _ = step(step.K.to(DEVICE))
    assert (output.device, output.dtype) == (DEVICE, torch.float32)


@pytest.mark.parametrize("nodes", [3, 40])
def test_the_holonomy_readout_needs_no_float64(nodes, device):
    K, model = ring(nodes), SheafNetwork(3, 8, 2, maps=General(2)).to(DEVICE)
    output = Loops(model).to(DEVICE)(K, model.trace(K).sheaves)
    (gradient,) = torch.autograd.grad(output.sum(), model.input_weights())
    assert {(x.device, x.dtype) for x in (output, gradient)} == {(DEVICE, torch.float32)}


def test_work_on_the_host_converts_after_copying(device):
    K, model = ring(5), SheafNetwork(3, 8, 1, maps=Orthogonal(2)).to(DEVICE)
    assert nearest_flat(model.trace(K).sheaves[0]).maps.is_meta
    assert_close(cocycle.encodings.degrees(K), torch.full((5, 1), 3.0).log())
    assert len(invariant_structures(cocycle.graph(K.edges), torch.ones(5, device=DEVICE))) == 1


@pytest.mark.parametrize(
    "solve",
    [
        lambda A: ops.whiten(ops.Pattern(range(len(A) + 1), range(len(A)), len(A)), A, shift=1),
        lambda A: ops.cayley(A.flatten(1)[:, :6], 4),
        lambda A: ops.exponential(A.flatten(1)[:, :6], 4),
        lambda A: polar(A)[0],
        determinant,
    ],
)
def test_solvers_get_at_most_16384_matrices(solve, device):
    assert len(solve(torch.ones(40_000, 4, 4, device=DEVICE))) == 40_000
    assert device.batches == [16_384, 16_384, 7_232]


def test_chunks_are_joined_in_order(monkeypatch):
    monkeypatch.setattr(devices, "LARGEST_BATCH", 3)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    A, B = torch.randn(2, 8, 4, 4, dtype=torch.float64)
    assert_close(A @ devices.in_chunks(torch.linalg.solve, A, B), B)
    values, U = devices.in_chunks(torch.linalg.eigh, A + A.mT)
    assert_close(U * values[:, None] @ U.mT, A + A.mT)


def test_orthonormalize_calls_no_solver(device):
    x = torch.ones(9, 3, 5, device=DEVICE, requires_grad=True)
    ops.orthonormalize(x).sum().backward()
    assert x.grad.shape == x.shape and not device.batches
