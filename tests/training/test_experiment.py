from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close

import cocycle
from cocycle import Dataset, Diverged, InputError
from cocycle.data import Attributes, Split
from cocycle.data.export import table_files
from cocycle.training import batches
from cocycle.training.features.columns import ColumnEncoder
from cocycle.training.loop import EarlyStopping
from cocycle.training.metrics import METRICS
from cocycle.training.tasks import Classification

SPLIT = np.arange(60), np.arange(60, 90), np.arange(90, 120)


def train(data, model="nsp", **options):
    return cocycle.train(data, model, **{"epochs": 8, "width": 12, "progress": False} | options)


def communities(labels=None, x=None):
    """Two interleaved groups, whose features alone say little."""
    truth, rng = np.arange(120) % 2, np.random.default_rng(0)
    edges = rng.integers(60, size=(700, 2)) * 2 + rng.integers(2, size=(700, 1))
    x = rng.normal(size=(120, 3)) + 0.7 * truth[:, None] if x is None else x
    return Dataset.of(cocycle.graph(edges, x=x), truth if labels is None else labels, splits=[SPLIT])


def paths(y=None):
    graphs = [cocycle.from_networkx(nx.path_graph(n)) for n in range(2, 42)]
    return Dataset.of(graphs, [100.5 + 3 * n for n in range(2, 42)] if y is None else y)


@pytest.mark.parametrize("model", ["nsd", "nsp", "gcn"])
def test_structure_helps_where_it_should(model):
    result = train(communities(), model, epochs=120, runs=2)
    assert result.test.mean > 0.85 > result.baselines["features"].mean > result.baselines["constant"].mean == 0.5


@pytest.mark.parametrize("readout", ["linear", "mlp"])
def test_regression_of_whole_complexes_is_in_the_user_s_units(readout):
    result = train(paths(), epochs=80, readout=readout, dropout=0, input_dropout=0, metric="mae")
    assert result.test.mean < 0.2 * result.baselines["constant"].mean
    tested = result.predictions.query("split == 'test'")
    assert (tested.prediction - (106.5 + 3 * tested.id)).abs().mean() == pytest.approx(result.test.mean)
    assert any("get encodings" in note for note in result.notes)


@pytest.mark.parametrize(("metric", "stop", "best"), [("mae", 4, 2), ("accuracy", 3, 1)])
def test_direction_of_best(metric, stop, best):
    network = torch.nn.Linear(1, 1)
    stopping = EarlyStopping(network, patience=2)
    for epoch, score in enumerate([0.9, 0.5, 0.7, 0.8], 1):
        network.bias.data.fill_(epoch)
        if stopping.should_stop(METRICS[metric].signed(score), epoch):
            break
    stopping.restore()
    assert (epoch, network.bias.item()) == (stop, best)


@pytest.mark.parametrize(("metric", "pick"), [("log_loss", min), ("accuracy", max)])
def test_the_best_epoch_and_run_are_the_ones_kept(metric, pick, monkeypatch):
    monkeypatch.setattr(Classification, "calibrated", lambda task, *validation: task)
    result = train(communities(), epochs=200, patience=5, metric=metric, runs=3)
    assert result.validation.runs == pytest.approx([pick(history.scores) for history in result.histories])
    assert all(len(history.scores) == history.best_epoch + 5 for history in result.histories)
    assert result.validation.runs[result.best_run] == pick(result.validation.runs)


def test_test_labels_are_unseen():
    shuffled = np.arange(120) % 2
    np.random.default_rng(0).shuffle(shuffled[90:])
    honest, other = train(communities(), epochs=30), train(communities(shuffled), epochs=30)
    assert_close(honest.model.network.state_dict(), other.model.network.state_dict(), rtol=0, atol=0)
    assert honest.histories[0].best_epoch == other.histories[0].best_epoch
    assert honest.test != other.test


def test_scaling_is_fitted_on_training_rows():
    K = cocycle.graph([(0, 1), (2, 3)], x=[[1, 5], [3, 5], [9, 5], [50, 5]])
    result = train(Dataset.of(K, [0, 2, 1.5, 100], splits=[([0, 1], [2], [3])]), metric="mae", labels=False)
    assert result.model.task.mean == 1
    assert result.baselines["constant"].mean == 99
    assert result.model.prepare(K).features[0].tolist() == [[-1, 0], [1, 0], [7, 0], [1, 0]]


def test_large_offsets_survive_scaling():
    attributes = Attributes(pd.DataFrame({"time": 1.7e12 + np.array([0.0, 100])}))
    assert ColumnEncoder.fit(attributes, np.arange(2))(attributes, 2, "here").ravel().tolist() == [-1, 1]


def test_scores_do_not_depend_on_how_evaluation_is_batched(monkeypatch):
    data = paths(np.arange(40) % 3 == 0)
    whole = train(data)
    monkeypatch.setattr(batches, "CELLS_PER_PASS", 130)
    uneven = train(data)
    tested = uneven.predictions.query("split == 'test'")
    assert uneven.test == whole.test
    assert uneven.test.mean == (tested.prediction == (tested.id % 3 == 0)).mean()


def test_divergence_names_the_epoch_and_the_option():
    star = cocycle.from_networkx(nx.star_graph(200)).with_features({0: torch.randn(201, 2)})
    with pytest.raises(Diverged, match=r"epoch \d+.*normalize=none"):
        train(Dataset.of(star, np.arange(201) % 2), normalize="none", depth=50, orthogonal_start=True)


def test_unlabelled_nodes_are_predicted_but_in_no_split():
    labels = np.array(["cat", None, "dog"] * 40)
    table = train(replace(communities(labels), splits=())).predictions
    assert list(table.columns) == ["id", "split", "prediction", "p_cat", "p_dog", "out_of_range"]
    assert ((table.split == "") == pd.isna(labels)).all()
    assert table.prediction.isin(["cat", "dog"]).all()


def test_the_metric_suits_the_task():
    assert train(communities(), epochs=1).metric == "accuracy"
    assert train(communities(np.arange(120) % 5 == 0), epochs=1).metric == "roc_auc"
    assert train(communities(np.linspace(0, 1, 120)), epochs=1).metric == "rmse"
    with pytest.raises(InputError, match="regression metric 'accuracy'"):
        train(communities(np.linspace(0, 1, 120)), metric="accuracy")


def test_node_tasks_over_many_graphs_train_in_batches():
    graphs = [cocycle.from_networkx(nx.star_graph(n)) for n in range(3, 23)]
    result = train(Dataset.of(graphs, np.concatenate([K.ids == 0 for K in graphs])), epochs=20, batch_size=4)
    assert result.test.mean == 1
    assert (result.predictions.groupby("complex").split.nunique() == 1).all()


def test_pyg_graphs_train_with_their_own_masks():
    data = cocycle.to_pyg(communities().complex.with_features({0: torch.randn(120, 2)}))
    data.y = torch.arange(120) % 3
    data.train_mask, data.val_mask, data.test_mask = (torch.arange(120) // 40 == part for part in range(3))
    assert train(data).predictions.split.tolist() == ["train"] * 40 + ["validation"] * 40 + ["test"] * 40


def test_training_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    train(communities())
    assert torch.equal(torch.get_rng_state(), before)


def test_features_that_are_not_finite_are_refused():
    x = np.ones((120, 2))
    x[7, 1] = np.inf
    with pytest.raises(InputError, match="row 7, column 1"):
        train(communities(x=x))


def test_copies_of_graphs_with_coin_flips_for_labels_cannot_be_learned():
    rng = np.random.default_rng(0)
    graphs = [cocycle.graph([(0, 1), (1, 2)], x=rng.normal(size=(3, 30))) for _ in range(80)]
    data = Dataset.of(graphs * 4, np.tile(rng.integers(2, size=80), 4))
    options = {"model": "mlp", "epochs": 25, "width": 64, "batch_size": 320, "dropout": 0, "input_dropout": 0}
    assert train(data, folds=3, **options).test.mean < 0.65
    leaky = train(replace(data, splits=(Split.of(*np.split(np.arange(320), [160, 240])),)), **options)
    assert leaky.test.mean > 0.9 and any("80 of the 80 test items have a copy" in note for note in leaky.notes)


def test_the_split_that_was_used_is_the_one_reported():
    result = train(communities(), "mlp", folds=4, epochs=1)
    assert result.to_dict()["split_sizes"] == [{"train": 76, "validation": 14, "test": 30}] * 4
    assert "In each run, 76 nodes train, 14 validate and 30 test. The data's own split is not used." in result.notes
    assert result.predictions.split.value_counts().to_dict() == result.split_sizes[0]


def test_five_labels_of_each_class_all_train():
    labels = np.where(np.arange(120) < 10, 7.0 * (np.arange(120) % 2), np.nan)
    data, seen = replace(communities(labels), splits=()), []
    result = train(data, "gcn", callbacks=[lambda epoch, network: seen.append(epoch[0])])
    assert result.splits == "5 folds of the nodes" and seen.count("gcn, refit on all labels") == result.refit_epochs
    assert result.predictions.split.tolist() == ["train"] * 10 + [""] * 110 and "are right" in result.report()


def test_the_column_of_groups_is_no_feature():
    data = communities()
    result = train(
        data.with_columns({0: Attributes(data.attributes[0].numbers.assign(site=np.arange(120) // 6))}), split_by="site"
    )
    assert (result.predictions.groupby(np.arange(120) // 6).split.nunique() == 1).all()
    assert len(result.model.predict(data)) == 120


def test_ids_that_csv_must_escape_are_exact_in_parquet():
    ids = [f"@n{number}" for number in range(40)]
    train(Dataset.of(cocycle.graph(list(pairwise(ids))), ["-ve", "+ve"] * 20), "mlp", epochs=1, out="run")
    exact = pd.read_parquet("run/predictions.parquet")
    assert exact.id.tolist() == ids and set(exact.prediction) <= {"-ve", "+ve"}
    assert pd.read_csv("run/predictions.csv").id[0] == "'@n0"
    assert list(table_files(Path("new.csv"), exact, False)) == [Path("new.csv"), Path("new.parquet")]
    assert list(table_files(Path("new.csv"), exact[["split"]], False)) == [Path("new.csv")]
    assert list(table_files(Path("run/predictions.tsv"), exact, False)) == [Path("run/predictions.tsv")]


def test_in_a_comparison_a_model_of_graphs_gets_the_graph_unless_there_is_none():
    options, data = {"epochs": 3, "runs": 1, "width": 8, "progress": False}, communities()
    found = cocycle.compare(data, "gcn,unigcnii", lift="khop", jobs=1, threads=torch.get_num_threads(), **options)
    losses = {model.name: model.histories[0].losses for model in found.models}
    assert losses["gcn"] == cocycle.train(data, "gcn", **options).histories[0].losses
    assert losses["gcn"] != cocycle.train(data, "gcn", lift="khop", **options).histories[0].losses
    points = Dataset.of(cocycle.graph([], x=data.attributes[0].numbers.to_numpy()), np.arange(120) % 2)
    assert cocycle.compare(points, "gcn", lift="knn:k=3", jobs=1, **options).winner.settings["lift"][0] == "knn:k=3"
