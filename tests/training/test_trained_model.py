"""Embeddings, refitting, learning curves and callbacks."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from torch.testing import assert_close

import cocycle
from cocycle import Dataset, InputError
from cocycle.audit import audit
from cocycle.training import batches
from cocycle.training.tasks import Classification
from tests.training.team.cases import Stop, collection, graph, stopped_at_step


def train(data, model="gcn", **options):
    return cocycle.train(data, model, **{"epochs": 8, "width": 8, "progress": False} | options)


def vectors(table):
    return torch.tensor(table.filter(regex=r"^e\d").to_numpy())


def edges():
    K = cocycle.from_networkx(nx.relabel_nodes(nx.karate_club_graph(), "n{}".format))
    return Dataset.of(K, np.arange(K.count(1)) % 2, level="edge")


@pytest.mark.parametrize(("make", "model"), [(graph, "nsd"), (collection, "cwn"), (edges, "gcn")])
def test_the_head_turns_each_item_s_embedding_into_its_prediction(make, model):
    result = train(make(), model, pooling="sum", out="run")
    table = cocycle.embed("run", make())
    assert table.id.tolist() == result.predictions.id.tolist() and list(table)[1:3] == ["e0", "e1"]
    probabilities = result.model.task.decode(result.model.network.readout.head(vectors(table)).detach())
    assert probabilities == pytest.approx(result.predictions.filter(like="p_").to_numpy(), abs=1e-5)


def test_the_nodes_of_any_model_are_embedded_and_chunks_change_nothing(monkeypatch):
    model = train(collection()).model
    table = model.embed(collection(), level="node")
    assert list(table)[:3] == ["id", "complex", "e0"]
    assert_close(vectors(table), model.network.model(model.prepare(collection()))[0])
    with pytest.raises(InputError, match="level is 'face'"):
        model.embed(collection(), level="face")
    links = train(graph(), task="link").model
    whole = links.embed(graph())
    monkeypatch.setattr(batches, "FOOTPRINT_PER_PASS", 500)
    assert_frame_equal(links.embed(graph()), whole, atol=1e-6)
    assert whole.shape == (120, 1 + 8)


def test_a_pretrained_network_embeds():
    network = cocycle.pretrain(graph(), width=8, epochs=1, out="net", progress=False)
    assert_close(vectors(cocycle.embed("net", graph())), network.model()(network.prepare(graph())[0].complex)[0])


def test_a_refit_is_the_same_training_on_all_labels_and_changes_no_score(monkeypatch):
    monkeypatch.setattr(Classification, "calibrated", lambda task, *validation: task)
    y = graph().target.numbers.copy()
    y[100:] = np.nan
    data = Dataset.of(graph().complex.with_features({0: torch.randn(120, 3)}), y)
    plain, refitted = (train(data, runs=3, epochs=20, refit=refit) for refit in (False, True))
    assert (refitted.test, refitted.validation) == (plain.test, plain.validation)
    assert refitted.refit_epochs == np.median([history.best_epoch for history in plain.histories])

    # By hand: all the labelled nodes train, and two of the others stand in as parts that choose nothing.
    y[100:102] = 0, 1
    K, epochs = (
        data.complex.with_features({0: torch.tensor(data.attributes[0].numbers.to_numpy())}),
        refitted.refit_epochs,
    )
    fixed = {name: plain.settings[name] for name in ("lr", "dropout", "input_dropout", "weight_decay")}
    split = np.arange(100), [100], [101]
    by_hand = train(Dataset.of(K, y, splits=[split]), epochs=epochs, validate_every=epochs, **fixed).model
    assert_close(refitted.model.network.state_dict(), by_hand.network.state_dict(), rtol=0, atol=0)

    table, held = refitted.predictions, plain.predictions.split.isin(["validation", "test"])
    assert_frame_equal(table[held], plain.predictions[held])
    assert_frame_equal(table[~held].drop(columns="split"), by_hand.predict(data)[~held])


@pytest.mark.parametrize("options", [{"task": "link"}, {"spread": 2}, {"batch_size": 30}, {"optimizer": "muon"}])
def test_a_refit_of_any_kind_is_saved_and_resumes(options):
    with stopped_at_step(None) as steps:
        unbroken = train(graph(), refit=True, **options)
    with pytest.raises(Stop), stopped_at_step(len(steps) - 1):
        train(graph(), refit=True, out="run", **options)
    train(graph(), refit=True, out="run", **options)
    saved = cocycle.load_model("run")
    assert_close(saved.network.state_dict(), unbroken.model.network.state_dict(), rtol=0, atol=0)
    assert not saved.predict(graph()).equals(train(graph(), **options).model.predict(graph()))
    assert "spread" not in options or unbroken.predictions.label_given.all()


def test_the_audit_scores_a_refitted_model_on_nothing_that_it_was_trained_on():
    cocycle.compare(graph(), "nsd", runs=1, refit=True, epochs=5, width=6, jobs=1, progress=False, out="run")
    found = audit("run", graph())
    assert found["score"] is None and "Nothing is scored" in " ".join(found["notes"])


def test_the_audit_knows_that_a_refit_trains_on_labels_outside_the_split():
    K = cocycle.from_networkx(nx.karate_club_graph()).with_features({0: torch.eye(34)})
    data = Dataset.of(K, np.arange(34) % 2, splits=[np.split(np.arange(18), 3)])
    assert audit(train(data, "nsd"), data)["score"] is not None
    assert audit(train(data, "nsd", refit=True), data)["score"] is None


def test_the_curves_hold_every_epoch_that_the_callbacks_saw():
    seen = []
    result = train(
        graph(), runs=2, schedule="halving", half_life=4, validate_every=2, callbacks=[lambda e, _: seen.append(e)]
    )
    result.save("run")
    curves = pd.read_csv("run/curves.csv")
    assert list(curves) == ["model", "run", "epoch", "lr", "loss", "validation", "validation_loss", "seconds"]
    assert curves[["run", "epoch"]].to_numpy().tolist() == [[run, epoch] for run in (1, 2) for epoch in range(1, 9)]
    assert curves.lr.tolist() == ([0.01] * 4 + [0.005] * 4) * 2
    assert curves.loss.tolist() == pytest.approx([epoch.loss for epoch in seen])
    assert curves.validation.notna().tolist() == [False, True] * 8
    assert curves.groupby("run").validation.max().tolist() == pytest.approx(result.validation.runs)


def test_a_callback_stops_a_run_only_by_returning_true():
    callbacks = [lambda epoch, network: "truthy", lambda epoch, network: epoch.number == 3]
    assert len(train(graph(), callbacks=callbacks).curves) == 3
    found = cocycle.compare(graph(), "gcn,mlp", runs=1, epochs=8, callbacks=callbacks, progress=False, out="run")
    assert pd.read_csv("run/curves.csv").groupby("model").size().to_dict() == {"gcn": 3, "mlp": 3}
    assert "callbacks=callbacks" in found.report()
    with pytest.raises(InputError, match="a list of functions"):
        train(graph(), callbacks=print)


def test_tensorboard_reads_the_curves_of_each_run():
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    result = train(graph(), runs=2, tensorboard="logs")
    assert sorted(path.name for path in Path("logs").iterdir()) == ["gcn-run-1-of-2", "gcn-run-2-of-2"]
    for folder, history in zip(sorted(Path("logs").iterdir()), result.histories, strict=True):
        logged = EventAccumulator(str(folder)).Reload().Scalars("loss")
        assert [event.value for event in logged] == pytest.approx(history.losses)


def test_seeding_a_run_touches_no_other_device(monkeypatch):
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda seed: pytest.fail("every GPU was seeded"))
    train(graph(), epochs=1)
