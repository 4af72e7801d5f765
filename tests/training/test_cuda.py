"""Whole jobs on a GPU, with and without the Triton kernels. They are skipped without one."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal

import cocycle
from cocycle import Dataset, ops
from tests.training.team.cases import Stop, collection, stopped_at_step
from tests.training.test_users_objects import Smoother, sage

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")

BLOCK = np.arange(120) // 40
EDGES = list(nx.planted_partition_graph(3, 40, 0.25, 0.01, seed=0).edges)
FEATURES = np.random.default_rng(0).normal(size=(120, 3)) + np.eye(3)[BLOCK]
SEVERAL = pd.DataFrame(
    {"team": np.array(list("abc"))[BLOCK], "height": np.where(np.arange(120) % 4, BLOCK / 3, np.nan)}
)


def nodes(y=BLOCK, x=FEATURES):
    return Dataset.of(cocycle.graph(EDGES, nodes=120, x=x), y)


JOBS = {
    "classes": (nodes, "nsp", {"maps": "general"}),
    "sampled": (nodes, "nsd", {"batch_size": 24}),
    "label inputs": (lambda: nodes(x=None), "gcn", {}),
    "belief": (nodes, "belief", {}),
    "numbers, refitted": (lambda: nodes(BLOCK / 3), "gauge", {"refit": True}),
    "labels": (lambda: nodes([{"a", "b"} if block else {"c"} for block in BLOCK], None), "gcn", {}),
    "several targets": (lambda: nodes(SEVERAL, None), "gcn", {"batch_size": 24}),
    "links": (nodes, "gcn", {"task": "link"}),
    "hypergraph": (nodes, "unigcnii", {}),
    "scheme": (nodes, sage, {"batch_size": 24}),
    "module": (nodes, Smoother, {}),
}


@pytest.fixture(params=[False, True], ids=["plain", "triton"], autouse=True)
def kernels(request):
    with ops.triton_kernels(request.param):
        yield


def train(data, model, **options):
    return cocycle.train(data, model, **{"epochs": 40, "width": 16, "device": "cuda", "progress": False} | options)


@pytest.mark.parametrize("name", JOBS)
def test_a_job_learns_and_its_saved_model_predicts_and_embeds_alike_on_the_cpu(name):
    make, model, options = JOBS[name]
    before = torch.cuda.get_rng_state()
    result = train(make(), model, out="run", **options)
    assert torch.equal(torch.cuda.get_rng_state(), before)
    constant = result.baselines["constant"].mean
    assert result.fold.metric.signed(result.test.mean - constant) > 0.25 * abs(constant)
    saved, query = cocycle.load_model("run", model=model), {"pairs": EDGES} if name == "links" else {}
    assert_frame_equal(saved.predict(make(), **query), result.model.predict(make(), "cuda", **query), atol=1e-3)
    assert_frame_equal(saved.embed(make()), result.model.embed(make(), "cuda"), atol=1e-3)


def test_a_stopped_run_goes_on_with_the_device_s_random_state():
    options = {"lift": "cliques", "batch_size": 7, "dropout": 0.3, "epochs": 4}
    with pytest.raises(Stop), stopped_at_step(5):
        train(collection(), "sccn", out="run", **options)
    resumed, unbroken = train(collection(), "sccn", out="run", **options), train(collection(), "sccn", **options)
    assert resumed.histories[0].losses == pytest.approx(unbroken.histories[0].losses, rel=1e-3)


def test_without_dropout_pretraining_and_adaptation_follow_the_cpu():
    def losses(device):
        options = {"dropout": 0, "input_dropout": 0, "device": device, "progress": False}
        source = cocycle.pretrain(nodes(), collection(), width=16, epochs=2, **options)
        adapted = train(nodes(), None, pretrained=source, epochs=5, **options).histories[0].losses
        assert adapted[-1] < adapted[0]
        return [*source.log[0].losses, *source.log[1].losses, *adapted]

    assert losses("cuda") == pytest.approx(losses("cpu"), rel=1e-2)


def test_a_comparison_learns():
    found = cocycle.compare(nodes(), "gcn,nsd", runs=2, epochs=30, device="cuda", progress=False)
    assert found.winner.test.mean > 0.8


def test_more_matrices_than_one_call_of_the_solver_takes():
    K = cocycle.graph(np.random.default_rng(0).integers(70_000, size=(200_000, 2)), x=torch.randn(70_000, 4))
    model = cocycle.build("nsd", 4, maps="general", width=6, depth=1).eval()
    expected = model(K)[0]
    torch.testing.assert_close(model.cuda()(K.to("cuda"))[0].cpu(), expected, rtol=1e-3, atol=1e-3)
