from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
import torch
from pandas.testing import assert_frame_equal
from sklearn.linear_model import Ridge

import cocycle
from cocycle import Dataset, InputError
from cocycle.data.attributes import SPARSE, SparseColumns

CLASSES = np.arange(150) % 3


def blocks(seed=1, features=6):
    """Neighbours mostly share their class, of which a node's own features say little."""
    rng = np.random.default_rng(seed)
    edges = rng.integers(50, size=(600, 2)) * 3 + rng.integers(3, size=(600, 1))
    return cocycle.graph(edges, x=rng.normal(size=(150, features)) + np.eye(3, features)[CLASSES])


@pytest.fixture(scope="module")
def pretrained():
    options = {"width": 12, "frame_rank": 3, "input_width": 6, "gated_steps": 0, "batch_size": 50, "lr": 0.02}
    return cocycle.pretrain(blocks(0, 9), epochs=30, progress=False, **options)


def adapt(source, data=None, **options):
    data = Dataset.of(blocks(), CLASSES) if data is None else data
    return cocycle.train(data, pretrained=source, **{"epochs": 1, "progress": False} | options)


def test_pretraining_on_another_graph_beats_random_weights(pretrained):
    found, control = (adapt(source, shots=3, runs=3).test.mean for source in (pretrained, pretrained.unpretrained()))
    assert found > max(0.85, control + 0.2)


def test_the_head_is_a_ridge_regression_on_the_shots_and_is_saved(pretrained):
    result = adapt(pretrained, shots=3, out="run")
    z, train = cocycle.embed("run", blocks()).drop(columns="id").to_numpy(), result.fold.split.train
    expected = Ridge(fit_intercept=False).fit(z[train], np.eye(3)[CLASSES[train]] - 1 / 3).predict(z)
    table = cocycle.predict("run", blocks())
    logits = np.log(table.filter(like="p_").to_numpy()) * result.model.task.temperature
    assert logits - logits.mean(1, keepdims=True) == pytest.approx(10 * expected, abs=1e-3)
    assert_frame_equal(table, result.model.predict(blocks()))
    assert len(cocycle.invariants("run", blocks()).errors) == 150


def test_a_refit_is_solved_on_all_the_labels(pretrained):
    model = adapt(pretrained, shots=3, refit=True).model
    z = model.embed(blocks()).drop(columns="id").to_numpy()
    expected = Ridge(fit_intercept=False).fit(z, np.eye(3)[CLASSES] - 1 / 3).coef_
    assert next(model.network.readout.parameters()).detach().numpy() == pytest.approx(10 * expected, abs=1e-3)


def test_wide_sparse_features_are_read(pretrained):
    data = Dataset.of(blocks(), CLASSES)
    words = np.random.default_rng(0).random((150, 300)) < 0.02 + 0.1 * (np.arange(300) % 3 == CLASSES[:, None])
    sparse = SparseColumns([f"{SPARSE}{i}" for i in range(300)], scipy.sparse.csr_array(words.astype(np.float32)))
    data = replace(data, attributes={0: cocycle.data.Attributes(sparse=sparse)})
    result = adapt(pretrained, data, shots=2)
    assert result.settings["adaptation"] == "closed_form" and result.test.mean > 0.85


def test_zero_shot_links_gain_from_the_components(pretrained):
    found, control = (adapt(pretrained, task="link", shots=0, adaptation=how) for how in (None, "published"))
    assert found.settings["adaptation"] == "closed_form"
    assert found.test.mean > max(control.test.mean, found.baselines["unpretrained"].mean)


def test_a_target_of_a_node_s_own_features_is_not_smoothed_away(pretrained):
    data = Dataset.of(blocks(), blocks().features[0][:, 5].numpy())
    found, without = (adapt(pretrained, data, epochs=40, adaptation=how).test.mean for how in (None, "published"))
    assert found < min(0.5, without)  # the RMSE of a constant is 1


def test_gradients_adapt_wherever_the_closed_form_does_not_suit(pretrained):
    published = replace(pretrained, course=replace(pretrained.course, procedure="published"))
    numbers = Dataset.of(blocks(), torch.linspace(0, 1, 150).numpy())
    for source, data, options in [
        (pretrained, None, {}),
        (pretrained, None, {"shots": 3, "readout": "mlp"}),
        (pretrained, Dataset.of(replace(blocks(), features={}), CLASSES), {"shots": 3}),
        (pretrained, Dataset.of(blocks(features=3), CLASSES), {"shots": 3}),
        (pretrained, Dataset.of(blocks(), np.arange(150) // 50), {"shots": 8}),  # which the edges ignore
        (pretrained, numbers, {}),
    ]:
        result = adapt(source, data, **options)
        assert (result.settings["adaptation"], len(result.histories[0].epochs)) == ("gradient", 1)
    assert adapt(published, shots=3).settings["adaptation"] == "published"
    assert not adapt(published, adaptation="closed_form").histories[0].epochs
    with pytest.raises(InputError, match="gradient or published, except for"):
        adapt(pretrained, numbers, adaptation="closed_form")
