"""From data to a scored model: the runs, their baselines, and the choice among them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from cocycle.catalogue import Architecture, architecture
from cocycle.data import Dataset, Source, Split, as_dataset
from cocycle.data.summary.leaks import leaks
from cocycle.errors import require
from cocycle.training.experiment.journal import Journal
from cocycle.training.experiment.request import Request
from cocycle.training.experiment.result import FILES, Result, Score, Tested
from cocycle.training.experiment.runs import Role, Run, Runner
from cocycle.training.experiment.shortlist import usual_models
from cocycle.training.experiment.trials import Trial
from cocycle.training.fitting.distributed import own_device, together
from cocycle.training.fitting.progress import epochs_bar
from cocycle.training.prediction.predictor import usable
from cocycle.training.pretraining.pretrained import Pretrained, load_pretrained
from cocycle.training.task import Link

SEEDS_NOTE = "Every run tests the same items, so the intervals show the variation between seeds alone."
LABELS_NOTE = "The model reads the training labels, and keeps them when it is saved; labels=false prevents both."


@together()
def train(
    data: Source,
    model: str | None = None,
    *,
    lift: str | None = None,
    runs: int | None = None,
    folds: int | None = None,
    split: str | Sequence[float] | None = None,
    shots: int | None = None,
    task: str | None = None,
    metric: str | None = None,
    pretrained: Pretrained | str | PathLike[str] | None = None,
    seed: int = 0,
    device: str = "cpu",
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    command: Sequence[str] | None = None,
    progress: bool = True,
    **options: Any,
) -> Result:
    """Train a model, stop on validation, and test it beside a constant and a features-only baseline.

    Parameters
    ----------
    data
        A path, a name such as ``"tu:MUTAG"``, a `Dataset`, or PyG's graphs. For a node table, a root or
        other reading options, pass the result of `load`.
    model
        A name from `models`. By default the domain and the task pick one.
    lift
        A lifting with its options, such as ``"cliques:rank=3"``.
    runs
        How many splits to train on: the stored ones if there are any, else random ones.
    folds
        Cross-validate instead, testing each item once.
    split
        Ask for random splits with these shares, such as ``"50/25/25"``.
    shots
        Train on this many random items of each class. With 0, a pretrained network scores links untrained.
    task, metric
        By default they follow from the labels. The task is classification, regression, or link, which needs none.
    pretrained
        What `pretrain` returned or wrote. That network is frozen, and only an input map and a head are trained.
    out, overwrite
        Save the result in this folder. If the call is stopped, the same call goes on from where it was.
    command
        The shell command that the report gives for repeating this, in place of the call.
    options
        Options of the model, the readout, the encodings and the training, as with ``--set``.
        An unknown name is refused.
    """
    data, place = as_dataset(data, labelled=task != Link.kind), usable(own_device(device))
    source = pretrained if pretrained is None or isinstance(pretrained, Pretrained) else load_pretrained(pretrained)
    request = Request(lift, task, metric, runs, folds, split, shots, seed).plain()
    runner = Runner(data, entry_for(data, model, source), options, request, place, source)
    terms = request._replace(runs=None, metric=runner.metric.name)  # so that more runs can follow the same ones
    journal = Journal(out, FILES, overwrite, data, runner.entry.name, options, terms, source)

    def run(trial: Trial, number: int, role: Role) -> Run:
        if found := journal.find((number, role.value)):
            return found
        setup = runner.setup(trial, number, role)
        label = f"{setup.settings.architecture.name}, run {number + 1} of {len(runner.study.plan.splits)}"
        with epochs_bar(label, setup.settings.recipe.epochs, f"validation {runner.metric.name}", progress) as on_epoch:
            done = runner.run(setup, on_epoch, journal.checkpoint((number, role.value)))
        journal.keep((number, role.value), done)
        return done

    with journal:
        result = result_of(runner, run)
        journal.finish(lambda folder, overwrite: result.save(folder, overwrite, command))
    return result


def entry_for(data: Dataset, model: str | None, source: Pretrained | None = None) -> type[Architecture]:
    """The model that was named, or pretrained, or else the usual one for the data."""
    if source is None:
        return architecture(model or usual_models(data)[0])
    entry = type(source.architecture)
    require(model is None or architecture(model) is entry, "The model", model, f"{entry.name}, which was pretrained")
    return entry


def result_of(runner: Runner, run_of: Callable[[Trial, int, Role], Run]) -> Result:
    """Gather the runs of a model and of its baselines, split by split, keeping only the best one's weights."""
    study, merit, source = runner.study, runner.metric.merit, runner.source
    tests, validations, histories, best = [], [], [], None
    for number in range(len(study.plan.splits)):
        trial = runner.trial(number)
        runs = {role.value: run_of(trial, number, role) for role in runner.roles}
        run, truth = runs[Role.MODEL], trial.truth[trial.split.test]
        if best is None or merit(run.validation) > merit(best[2].validation):
            best = number, trial, run
        scores = {Role.FEATURES.value: run.tests} | {name: some.tests for name, some in runs.items()}
        for name, guess in trial.guesses(runner.metric).items():
            scores[name] = {metric.name: metric(guess[trial.split.test], truth) for metric in study.metrics}
        tests.append(scores)
        validations.append(run.validation)
        histories.append(run.history)
    assert best is not None
    number, trial, run = best
    setup = runner.setup(trial, number)
    model, predicted = runner.restored(setup, run)
    first, *others = (_gathered(metric.name, tests) for metric in study.metrics)
    return Result(
        data=runner.data.name,
        task="zero-shot " * runner.zero_shot + study.task,
        splits=study.plan.description,
        metric=first.metric,
        test=first.test,
        validation=Score(tuple(validations)),
        baselines=first.baselines,
        model=model,
        predictions=trial.table(model, predicted),
        best_run=number,
        histories=histories,
        settings=replace(setup.settings, encodings=trial.enrichment.encodings).to_dict()
        | {"lift": trial.enrichment.liftings, "seed": runner.request.seed, "shots": runner.request.shots}
        | {"pretrained": source and source.settings | {"sources": source.sources}},
        notes=(
            *trial.data.notes,
            *_dropped(trial.data),
            *study.plan.notes,
            *[SEEDS_NOTE] * _share_a_test(study.plan.splits),
            *(() if runner.links else leaks(runner.data)),
            *(source.remarks(runner.data, runner.links) if source else ()),
            *runner.batching(trial)[1],
            *run.remarks,
            *[LABELS_NOTE] * setup.inputs.labelled,
        ),
        runner=runner,
        trial=trial,
        predicted=predicted,
        other_metrics=tuple(others),
    )


def _gathered(metric: str, splits: list[dict[str, dict[str, float]]]) -> Tested:
    """From each split's test scores, by contestant and metric."""
    scores = {name: Score(tuple(split[name][metric] for split in splits)) for name in splits[0]}
    return Tested(metric, scores.pop(Role.MODEL), scores)


def _share_a_test(splits: Sequence[Split]) -> bool:
    return len(splits) > 1 and all(np.array_equal(split.test, splits[0].test) for split in splits)


def _dropped(data: Dataset) -> Iterator[str]:
    if loops := data.complex.dropped.get("loops"):
        yield f"Dropped {loops:,} loops."
    if repeats := data.complex.dropped.get("repeats"):
        yield f"Edges are undirected: merged {repeats:,} reversed or repeated pairs."
