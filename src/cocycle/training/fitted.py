"""The model that a command saves, from the stored runs: one that was scored, or its refit on all the labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cocycle.data import Dataset
from cocycle.training.config import Candidate, RunConfig
from cocycle.training.ensemble_predictor import EnsemblePredictor, Member, joint_marks, weighted_mean
from cocycle.training.executor import Executor
from cocycle.training.experiment import Experiment, FitResult, FitSpec
from cocycle.training.metrics import Array
from cocycle.training.predictor import Predictor
from cocycle.training.store import RunStore
from cocycle.training.tasks import Task
from cocycle.training.trees.predictor import TreesPredictor

LABELS_NOTE = "The model reads the labels of other nodes, so `predict` needs them too; labels=false prevents that."
OPTIONAL_NOTE = "The model reads the labels of other nodes, so it predicts best if `predict` is given them too."
CONTEXT_NOTE = "The model is pretrained and reads the labels of other nodes, so `predict` needs them too."


class Fitted(NamedTuple):
    """A model with its prediction for each item of a fold, and the data as it read it.

    Attributes
    ----------
    marks
        The columns that follow the predictions.
    epochs
        Those of a refit.
    """

    model: Predictor
    predicted: Array
    lifted: Dataset
    marks: dict[str, Any]
    notes: list[str]
    settings: dict[str, Any]
    config: RunConfig | None = None
    epochs: int | None = None


def restore(experiment: Experiment, candidate: Candidate, run: FitResult, number: int) -> Fitted:
    estimator, fold = experiment.estimator(FitSpec(candidate, number)), experiment.fold(number)
    model, predicted = estimator.restored(fold, run.weights, run.task)
    lifted, structure = estimator.lifted_of(fold.data), estimator.preprocessor.structure
    settings = replace(estimator.config, encodings=structure.encodings).in_effect()
    settings["lift"] = [lifting.name for lifting in structure.liftings]
    notes = [*estimator.setup_notes, *run.notes, *_label_notes(model)]
    return Fitted(model, predicted, lifted, model.preprocessor.marks(lifted), notes, settings, estimator.config)


def refitted(
    executor: Executor, store: RunStore, candidate: Candidate, runs: Sequence[FitResult], scored: Fitted
) -> Fitted:
    """For the median of the runs' best epochs, with the options of one that was ``scored``."""
    experiment: Experiment = executor.shared
    usual, config = round(float(np.median([run.best_epoch for run in runs]))), scored.config
    alike = min(runs, key=lambda run: abs(run.best_epoch - usual))  # confidence grows with the epochs
    if config and alike.epochs:  # a limit of time may have shortened the schedule
        config = replace(config, training=replace(config.training, epochs=max(alike.history.epochs[-1].most, usual)))
    spec = FitSpec(candidate, None, epochs=usual, config=config, task=scored.model.task.from_dict(alike.task))
    ((_, run),) = executor.run([spec], store)
    whole, estimator = experiment.fold(None), experiment.estimator(spec)
    model, predicted = estimator.restored(whole, run.weights, run.task)
    marks = model.preprocessor.marks(scored.lifted) | estimator.more_columns(model, whole, predicted)
    return scored._replace(model=model, predicted=predicted, marks=marks, notes=run.notes, epochs=len(run.epochs))


def combine(parts: Mapping[str, Fitted], weights: Mapping[str, float], task: Task) -> Fitted:
    """The ensemble of some models."""
    model = EnsemblePredictor.of(task, [Member(name, weights[name], part.model) for name, part in parts.items()])
    predicted = weighted_mean([part.predicted for part in parts.values()], [weights[name] for name in parts])
    shares = {member.name: member.weight for member in model.members}
    notes = [f"The ensemble is {' + '.join(f'{weight:g} {name}' for name, weight in shares.items())}."]
    if readers := [name for name, part in parts.items() if part.model.preprocessor.labels]:
        notes.append(f"Give `predict` the known labels too, which these members read: {', '.join(readers)}.")
    settings = {"weights": shares, "labels": bool(readers)} | {name: parts[name].settings for name in shares}
    marks, first = joint_marks([part.marks for part in parts.values()]), parts[model.members[0].name]
    return Fitted(model, predicted, first.lifted, marks, notes, settings, epochs=first.epochs and 0)


def _label_notes(model: Predictor) -> Iterator[str]:
    if model.preprocessor.labels and isinstance(model, TreesPredictor) and model.optional_labels:
        yield OPTIONAL_NOTE
    elif model.preprocessor.labels:
        yield CONTEXT_NOTE if model.architecture.in_context else LABELS_NOTE
