"""A training step keeps its data on the device, and never waits for it.

The meta device stands in for a GPU. It holds no numbers, so whatever reads one fails; `Traffic` notices the rest.
"""

from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from cocycle import Dataset, batch, graph, ops
from cocycle.catalogue import architecture
from cocycle.data.splitting.pairs import NonEdges
from cocycle.nn import Inputs
from cocycle.training import loop
from cocycle.training.batches import Batches
from cocycle.training.callbacks import Monitor
from cocycle.training.masking import MaskedBatches
from cocycle.training.network import Head, Network, Shapes
from cocycle.training.tasks import Classification, LinkPrediction
from cocycle.training.tasks.links import LinkBatches
from tests.ops.steps import MODELS, Step

DEVICE = torch.device("meta")
SYNCHRONISING = {"_linalg_check_errors", "_linalg_eigh", "_linalg_svd", "linalg_matrix_exp"}  # on CUDA


class Traffic(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.waits, self.uploads = [], 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        name, options = function.overloadpacket.__name__, options or {}
        tensors = [x for x in tree_leaves((arguments, options)) if isinstance(x, torch.Tensor)]
        moved = name == "_to_copy" and tensors[0].is_cpu and options.get("device") == DEVICE
        mixed = any(x.is_meta for x in tensors) and any(x.is_cpu and x.ndim for x in tensors)
        masked = name.startswith("index") and any(x.is_meta and x.dtype == torch.bool for x in tensors[1:])
        self.uploads += moved
        if mixed or masked or (moved and not options.get("non_blocking")) or name in SYNCHRONISING:
            self.waits.append(name)
        return function(*arguments, **options)


class Constructors(TorchFunctionMode):
    """These copy to the device, and wait, without passing through the dispatcher."""

    def __init__(self, waits):
        super().__init__()
        self.waits = waits

    def __torch_function__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        copies = function in (torch.tensor, torch.as_tensor) and not isinstance(arguments[0], torch.Tensor)
        if (copies or function is torch.Tensor.new_tensor) and result.is_meta:
            self.waits.append(function.__name__)
        return result


@contextmanager
def watched():
    with Traffic() as traffic, Constructors(traffic.waits):
        yield traffic


@pytest.mark.parametrize(
    "careless",
    [
        lambda x: torch.ones(3).to(x),
        lambda x: torch.tensor([1.0], device=x.device),
        lambda x: x.new_tensor([1.0]),
        lambda x: x[torch.arange(2)],
        lambda x: torch.linalg.solve(x, x),
    ],
)
def test_waiting_is_noticed(careless):
    with watched() as traffic:
        careless(torch.ones(3, 3, device=DEVICE))
    assert traffic.waits


@pytest.mark.parametrize("label", [label for label in MODELS if label != "dhgnn"])  # it finds neighbours on the host
def test_a_step_never_waits_and_the_next_copies_nothing(label):
    step = Step(label, dropout=0.1).to(DEVICE)
    with watched() as first:
        K = step.K[[1, 0]].to(DEVICE)
        step(K)
    with watched() as second:
        output, _ = step(K)
    assert output.is_meta and first.uploads > 0
    unavoidable = {"_linalg_eigh"} if label == "nsp:maps=general,stalk=2" else set()  # without the Triton kernels
    assert (set(first.waits), set(second.waits), second.uploads) == (unavoidable, unavoidable, 0)


@pytest.mark.parametrize("kind", ["graphs", "sampled nodes", "hidden labels", "links"])
def test_the_training_loop_first_waits_at_the_end_of_an_epoch(kind, monkeypatch):
    K = graph([(i, (i + 1) % 6) for i in range(6)], x=torch.randn(6, 3))
    task, rank = LinkPrediction(4) if kind == "links" else Classification((0, 1)), None if kind == "graphs" else 0
    model, head = architecture("gauge")(width=4, depth=1), Head(pooling="learned")
    network = Network(model, head, Shapes({0: 3}, task.outputs, rank)).to(DEVICE)
    batches = {
        "graphs": lambda: Batches(batch([K] * 6), None, np.arange(6), DEVICE),
        "sampled nodes": lambda: Batches(K, 0, np.arange(6), DEVICE, network, [2]),
        "hidden labels": lambda: MaskedBatches(
            K, np.arange(6), DEVICE, network, [2], SimpleNamespace(width=2, steps=0)
        ),
        "links": lambda: LinkBatches(
            Inputs.of(K, np.tile(K.edges, (2, 1)), torch.zeros(12, 1)),
            np.arange(12),
            DEVICE,
            network,
            [2],
            NonEdges(Dataset.of(K)),
            lambda pairs: torch.zeros(len(pairs), 1),
        ),
    }[kind]()
    waits = []
    monkeypatch.setattr(loop.Adam, "step", lambda *_: waits.append(list(traffic.waits)))  # fused, so not for meta
    with watched() as traffic, pytest.raises(RuntimeError, match="item"):
        config = loop.TrainConfig(batch_size=3)
        loop.SupervisedTrainer(network, task, None, np.zeros(12, int), batches, None, config).fit(Monitor())
    assert waits == [["_to_copy"]] * (len(batches.items) // 3)  # that of the labels, before the first step


def test_upload_casts_and_leaves_frozen_arrays_alone():
    pattern = ops.Pattern([0, 2], [0, 1], 2)
    ops.upload(pattern.columns, "cpu").add_(1)
    assert pattern.columns.tolist() == [0, 1]
    assert ops.upload(np.ones(2), DEVICE, torch.float32).dtype == torch.float32
