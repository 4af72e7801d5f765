"""What the challenge fixes, and no parameter count would reveal."""

import numpy as np
import pytest
import torch

import cocycle
from cocycle.challenge import OFFICIAL
from cocycle.challenge.entry import Entry
from cocycle.training.batches import Batches
from cocycle.training.callbacks import Monitor
from cocycle.training.config import TrainConfig
from cocycle.training.loop import SupervisedTrainer
from cocycle.training.metrics import METRICS


def test_the_recipe_and_the_presets_are_those_entered():
    recipe, nsp, gauge = OFFICIAL.recipe, *(Entry.of(name, "submission").options for name in ("nsp", "gauge"))
    assert (recipe.lr, recipe.weight_decay, recipe.epochs, recipe.patience, recipe.batch_size) == (1e-3, 0, 500, 10, 16)
    assert [nsp[key] for key in ("dropout", "input_dropout", "normalize", "step")] == [0.4, 0, "none", 0.5]
    assert [gauge[key] for key in ("dropout", "dirichlet", "gamma", "gated_steps")] == [0.1, 0.1, 0.01, 2]


@pytest.mark.parametrize(("break_ties", "epochs"), [(False, 4), (True, 9)])
def test_only_a_strictly_better_score_counts_unless_ties_are_broken(break_ties, epochs):
    y, cpu = np.arange(20) % 2, torch.device("cpu")
    data = cocycle.Dataset.of(cocycle.graph([], x=torch.tensor(y[:, None]).float()), y)
    model = cocycle.train(data, "mlp", epochs=10, dropout=0, input_dropout=0, progress=False).model
    batches, recipe = Batches(model.prepare(data), 0, np.arange(20), cpu), TrainConfig(lr=1e-4, epochs=9, patience=3)
    trainer = SupervisedTrainer(model.network, model.task, METRICS["accuracy"], y, batches, batches, recipe, break_ties)
    assert trainer.fit(Monitor()).scores == [1] * epochs
