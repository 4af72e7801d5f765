import shutil
import signal
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from pandas.testing import assert_frame_equal
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from torch.testing import assert_close

import cocycle
from cocycle import Dataset, InputError
from cocycle.gauge import GaugeNetwork
from cocycle.training import load_pretrained, pretrain
from cocycle.training.pretraining.projection import FeatureProjection

SMALL = {"width": 12, "frame_rank": 3, "input_width": 16, "batch_size": 32, "epochs": 3, "lr": 0.01}
KILLED_IN_EPOCH_2 = """
import os, signal, sys
from cocycle.cli import app
from cocycle.training import loop

descend, steps = loop.descend, iter(range(99))
loop.descend = lambda *given: os.kill(os.getpid(), signal.SIGKILL) if next(steps) == 4 else descend(*given)
app(sys.argv[1:])
"""


def communities(labels=None):
    truth, rng = np.arange(90) % 2, np.random.default_rng(0)
    edges = rng.integers(45, size=(300, 2)) * 2 + rng.integers(2, size=(300, 1))
    K = cocycle.graph(edges, x=rng.normal(size=(90, 5)) + truth[:, None])
    return Dataset.of(K, truth if labels is None else labels)


def shapes():
    graphs = [make(n) for n in range(4, 24) for make in (nx.cycle_graph, nx.star_graph)]
    return Dataset.of([cocycle.from_networkx(G) for G in graphs], np.arange(40) % 2)


def small(*data, **options):
    return pretrain(*data, **SMALL | {"progress": False} | options)


@pytest.fixture(scope="module")
def pretrained():
    return small(communities(), shapes())


def adapt(data, source, **options):
    return cocycle.train(data, pretrained=source, **{"epochs": 30, "progress": False} | options)


@pytest.mark.parametrize("procedure", ["diffusion", "published"])
def test_the_loss_falls_on_every_source(procedure):
    first, *_, last = small(communities(), shapes(), epochs=12, procedure=procedure).log  # fewer are within the noise
    assert (np.array(last.losses) < np.array(first.losses) - 0.2).all()


def test_no_label_is_read(pretrained):
    assert_close(small(communities(np.arange(90) % 7), shapes()).weights, pretrained.weights, rtol=0, atol=0)


def test_each_step_has_a_batch_of_each_source_and_a_collection_s_loss_has_all_its_nodes(monkeypatch):
    seen, with_loss = [], GaugeNetwork.with_loss

    def watched(model, K, seeds):
        seen.append((len(K), seeds if seeds is None else len(seeds), model.dirichlet))
        return with_loss(model, K, seeds=seeds)

    monkeypatch.setattr(GaugeNetwork, "with_loss", watched)
    small(communities(), shapes(), epochs=1, dirichlet=0, procedure="published")
    assert seen == [(1, 32, 1), (32, None, 1), (1, 32, 1), (8, None, 1), (1, 26, 1), (32, None, 1)]


def test_unification():
    x, rng = torch.randn(50, 6) * torch.arange(6) + 3, np.random.default_rng(0)
    gaussian = torch.from_numpy(np.random.default_rng(0).standard_normal((6, 8), np.float32))
    assert_close(
        FeatureProjection.fit(ring(50).arcs, x, 8, "projection", rng)(x), (x - x.mean(0)) / (x.std(0) + 1e-6) @ gaussian
    )
    components = FeatureProjection.fit(ring(50).arcs, x, 8, "svd", rng)(x).abs().numpy()
    assert components == pytest.approx(np.pad(abs(PCA().fit_transform(x)), [(0, 0), (0, 2)]), abs=1e-3)


def test_collapse_and_shallow_samples_are_reported(pretrained):
    assert "collapsed" not in str(pretrained)
    assert "need 3 fanouts" not in str(pretrained)
    ring = cocycle.from_networkx(nx.cycle_graph(40))  # all of whose nodes are alike
    collapsed = small(ring, eigenvectors=0, epochs=1)
    assert "collapsed" in str(collapsed)
    assert collapsed.log[0].coordinate_spreads[0] < 1e-3 < 0.1 < min(pretrained.log[-1].coordinate_spreads)
    assert "need 3 fanouts" in str(small(communities(), fanouts="20,10", epochs=1, procedure="published"))
    assert "takes 9 steps here" in str(pretrained)


def test_a_killed_run_goes_on_to_the_weights_of_an_unbroken_one():
    for name, G in [("a.txt", nx.gnm_random_graph(90, 300, seed=0)), ("b.txt", nx.wheel_graph(20))]:
        nx.write_edgelist(G, name, data=False)
    options = [f"--set={key}={value}" for key, value in SMALL.items()]
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_IN_EPOCH_2, "pretrain", "a.txt", "b.txt", "--out=run", *options]
    )
    assert (killed.returncode, len(load_pretrained("run").log)) == (-signal.SIGKILL, 1)
    assert "1 of its 3 epochs" in " ".join(adapt(communities(), "run", epochs=1).notes)
    small("a.txt", "b.txt", out="run")
    resumed, unbroken = load_pretrained("run"), small("a.txt", "b.txt")
    assert_close(resumed.weights, unbroken.weights, rtol=0, atol=0)
    assert resumed.log == unbroken.log


def test_another_job_is_refused_and_the_same_one_is_not_repeated():
    small(communities(), out="run", epochs=1)
    file, other = (
        Path("run/pretrained.safetensors"),
        Dataset.of(communities().complex.with_features({0: torch.randn(90, 5)})),
    )
    written = file.stat().st_mtime_ns
    small(communities(), out="run", epochs=1)
    for data, options, message in [
        (communities(), {"epochs": 2}, "epochs=1, not 2"),
        (other, {"epochs": 1}, "other data"),
    ]:
        with pytest.raises(InputError, match=message):
            small(data, out="run", **options)
    assert file.stat().st_mtime_ns == written
    assert len(small(other, out="run", epochs=2, overwrite=True).log) == 2


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (communities, {"shots": 5}),
        (communities, {"shots": 5, "adaptation": "gradient"}),
        (shapes, {"shots": 3}),
        (communities, {"task": "link"}),
    ],
)
def test_adaptation_learns_around_frozen_weights_and_is_saved_whole(pretrained, make, options):
    Path("source").write_bytes(pretrained.serialize())
    result = adapt(make(), "source", lr=0.03, **options)
    assert_close(result.model.network.model.frozen.state_dict(), pretrained.weights, rtol=0, atol=0)
    assert result.test.mean > result.baselines["constant"].mean + 0.1
    result.save("run")
    Path("source").unlink()
    shutil.move("run/model.safetensors", "alone")
    assert_frame_equal(cocycle.predict("alone", make()), result.model.predict(make()))


def test_whole_graphs_keep_their_features_beside_the_input_map(pretrained):
    model = adapt(shapes(), pretrained, epochs=1).model
    K = model.prepare(shapes())
    assert_close(model.network.model.eval().unified(K)[0][:, -K.features[0].shape[1] :], K.features[0])
    assert model.network.head.pooling == "mean"


def test_zero_shot_links_are_ranked_by_the_cosine_of_untrained_embeddings(pretrained):
    result = adapt(communities(), pretrained, task="link", shots=0)
    K = result.model.prepare(communities())
    z = pretrained.model()(K, result.model.network.model.unified(K))[0].detach()
    u, v = np.triu_indices(90, 1)
    scored = result.model.predict(communities(), pairs=np.stack([u, v], 1))
    assert scored.p_link.to_numpy() == pytest.approx((5 * torch.cosine_similarity(z[u], z[v])).sigmoid(), abs=1e-5)
    control = adapt(communities(), pretrained.unpretrained(), task="link", shots=0)
    tested = control.predictions.query("split == 'test'")
    assert result.baselines["unpretrained"].mean == pytest.approx(roc_auc_score(tested.linked, tested.p_link))
    assert result.test != control.test
    assert result.histories[0].losses == []


def test_links_of_a_graph_that_was_pretrained_on_carry_a_warning(pretrained):
    K = communities().complex
    for graph, warned in [(K, True), (K.subgraph(np.arange(200)), False)]:
        assert ("held-out edges too" in str(adapt(graph, pretrained, task="link", shots=0, epochs=1))) == warned


def test_options_must_fit_the_pretrained_weights(pretrained):
    assert adapt(communities(), pretrained, epochs=1, dirichlet=1, dropout=0).settings["dirichlet"] == 1
    for options, message in [({"width": 16}, "width=12"), ({"model": "gcn"}, "gauge"), ({"shots": 0}, 'task="link"')]:
        with pytest.raises(InputError, match=message):
            adapt(communities(), pretrained, **options)


def test_adaptation_and_training_from_scratch_each_have_their_own_learning_rate():
    K = cocycle.graph([(i, (i + 1) % 20) for i in range(20)], x=torch.randn(20, 3))
    data, source = cocycle.Dataset.of(K, [0, 1] * 10), cocycle.pretrain(K, width=4, epochs=1, progress=False)
    ways = {"model": "gauge", "width": 4}, {"pretrained": source}, {"pretrained": source, "lr": 0.5}
    assert [cocycle.train(data, epochs=1, progress=False, **way).settings["lr"] for way in ways] == [0.003, 0.01, 0.5]


def ring(nodes=20):
    return cocycle.graph([(i, (i + 1) % nodes) for i in range(nodes)], x=torch.randn(nodes, 3))


def test_a_source_is_recognised_however_it_is_numbered():
    pairs = [(i, j) for i in range(30) for j in range(i) if (i * j + i) % 7 == 1]
    source = cocycle.pretrain(cocycle.graph(pairs), width=4, epochs=1, progress=False)
    for edges, seen in (([(f"v{j}", f"v{i}") for i, j in reversed(pairs)], True), (pairs[1:], False)):
        result = cocycle.train(cocycle.graph(edges), task="link", shots=0, pretrained=source, epochs=1, progress=False)
        assert any("held-out edges too" in note for note in result.notes) is seen


def test_batches_of_a_collection_are_cut_to_fit_the_memory(monkeypatch):
    K, sizes, with_loss = cocycle.batch([ring() for _ in range(12)]), set(), cocycle.gauge.GaugeNetwork.with_loss
    model = cocycle.catalogue.architecture("gauge")(width=4)
    for limit in ("pretraining.pretrain.FOOTPRINT_PER_BATCH", "config.MAX_FOOTPRINT"):
        monkeypatch.setattr(f"cocycle.training.{limit}", 3 * model.depth * model.footprint(20, 20))

    def watched(net, K, *rest, **named):
        sizes.update([len(K)] * net.training)
        return with_loss(net, K, *rest, **named)

    monkeypatch.setattr(cocycle.gauge.GaugeNetwork, "with_loss", watched)
    cocycle.pretrain(K, width=4, epochs=1, procedure="published", progress=False)
    result = cocycle.train(cocycle.Dataset.of(K, [0, 1] * 6), "gauge", width=4, epochs=1, progress=False)
    assert max(sizes) == result.settings["batch_size"] == 3


def test_dependent_heads_are_counted():
    K = cocycle.graph([(i, i + 1) for i in range(17)], x=torch.randn(20, 3))  # the last two nodes are alone
    options = {"width": 8, "bias": False, "residual": False, "dropout": 0, "epochs": 1, "progress": False}
    for done in (cocycle.pretrain(K, **options), cocycle.train(cocycle.Dataset.of(K, [0, 1] * 10), "gauge", **options)):
        assert any("At 2 of 20 nodes" in note for note in done.notes)


def test_shots_do_not_hide_that_classes_are_unbalanced():
    data = cocycle.Dataset.of(ring(200), [0] * 20 + [1] * 180)
    options = {"shots": 2, "epochs": 1, "progress": False}
    assert cocycle.train(data, "mlp", **options).metric == "roc_auc"
    assert cocycle.train(data, "mlp", metric="accuracy", **options).baselines["constant"].mean > 0.85
