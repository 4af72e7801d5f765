"""From data to a scored model: the runs, their baselines, and the choice among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, NamedTuple

import torch

from cocycle.catalogue import Architecture, architecture
from cocycle.data import Dataset, Source, as_dataset
from cocycle.errors import choose, require
from cocycle.topology import Domain
from cocycle.training.inputs import Inputs
from cocycle.training.links import study_of_links
from cocycle.training.loop import History, fit, seeded
from cocycle.training.metrics import Array, Metric
from cocycle.training.predictor import Predictor, usable
from cocycle.training.pretrained import Pretrained, load_pretrained
from cocycle.training.progress import epochs_bar
from cocycle.training.result import Result, Score, Tested
from cocycle.training.settings import Settings, batching, suited_to
from cocycle.training.task import TASKS, Link
from cocycle.training.transfer import fresh_network, inherited, require_same_weights
from cocycle.training.trials import Request, Trial, study_of_labels

USUAL_MODELS = {
    Domain.GRAPH: "nsd",
    Domain.HYPERGRAPH: "unigcnii",
    Domain.SIMPLICIAL: "cwn",
    Domain.CELL: "cwn",
    Domain.COMBINATORIAL: "hmc",
}
MODEL_OF_FLOWS = "sccnn"
FEATURES_ONLY = "mlp"
LABELS_NOTE = "The model reads the training labels, and keeps them when it is saved; labels=false prevents both."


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
    options
        Options of the model, the readout, the encodings and the training, as with ``--set``.
        An unknown name is refused.
    """
    require(0 <= seed < 2**32, "seed", seed, "from 0 to 2³² − 1")
    data, place = as_dataset(data, labelled=task != Link.kind), usable(device)
    source = pretrained if pretrained is None or isinstance(pretrained, Pretrained) else load_pretrained(pretrained)
    entry = entry_for(data, model, source)
    links = task is not None and choose("task", task, TASKS) is Link
    zero_shot = shots == 0 and links and source is not None
    require(
        shots is None or (shots >= 1 and shots % 1 == 0) or zero_shot,
        "shots",
        shots,
        "whole, at least 1; or 0, with --task link and --from",
    )
    wanted = Settings.of(entry, (inherited(source) if source else {}) | options)
    blind = entry.name == FEATURES_ONLY
    require(not blind or wanted.head.readout != "loops", "readout", "loops", "linear or mlp for a model with no sheaf")
    if source is not None:
        require_same_weights(source, wanted.architecture)
    request = Request(lift, task, metric, runs, folds, split, shots, seed)
    study = (study_of_links if links else study_of_labels)(data, wanted, request)
    experiment = _Experiment(wanted, options, source, zero_shot, study.metrics[0], place, progress)

    tests, validations, histories, best, merit = [], [], [], None, study.metrics[0].merit
    for number, trial in enumerate(study.trials):
        label = f"run {number + 1} of {len(study.plan.splits)}"
        run, baselines = experiment.run_with_baselines(trial, seed * 10_000 + number, label)
        if best is None or merit(run.validation) > merit(best[2].validation):
            best = number, trial, run
        tested, truth = {"": run.predicted[trial.split.test]} | baselines, trial.truth[trial.split.test]
        tests.append({m.name: {name: m(guess, truth) for name, guess in tested.items()} for m in study.metrics})
        validations.append(run.validation)
        histories.append(run.history)
    assert best is not None
    number, trial, run = best
    first, *others = (_gathered(m.name, [test[m.name] for test in tests]) for m in study.metrics)
    return Result(
        data=data.name,
        task="zero-shot " * zero_shot + study.task,
        splits=study.plan.description,
        metric=first.metric,
        test=first.test,
        validation=Score(tuple(validations)),
        baselines=first.baselines,
        model=run.model,
        predictions=trial.table(run.model, run.predicted),
        best_run=number,
        histories=histories,
        settings=replace(run.settings, encodings=trial.enrichment.encodings).to_dict()
        | {"lift": trial.enrichment.liftings, "seed": seed, "shots": shots}
        | {"pretrained": source and source.settings | {"sources": source.sources}},
        notes=(
            *trial.data.notes,
            *_dropped(trial.data),
            *study.plan.notes,
            *(source.remarks(data, links) if source else ()),
            *experiment.batching(trial)[1],
            *run.remarks,
            *[LABELS_NOTE] * experiment.shows_labels(trial),
        ),
        other_metrics=tuple(others),
    )


def entry_for(data: Dataset, model: str | None, source: Pretrained | None = None) -> type[Architecture]:
    """The model that was named, or pretrained, or else the usual one for the data."""
    if source is None:
        flows = data.complex.flows or (data.target is not None and data.target.oriented)
        return architecture(model or (MODEL_OF_FLOWS if flows else USUAL_MODELS[data.complex.domain]))
    entry = type(source.architecture)
    require(model is None or architecture(model) is entry, "The model", model, f"{entry.name}, which was pretrained")
    return entry


class _Run(NamedTuple):
    model: Predictor
    settings: Settings
    history: History
    predicted: Array
    validation: float
    remarks: list[str]


@dataclass(frozen=True)
class _Experiment:
    """What all the runs share. ``options`` are the user's, and ``wanted`` has them over the fixed defaults."""

    wanted: Settings
    options: dict[str, Any]
    source: Pretrained | None
    zero_shot: bool
    metric: Metric
    device: torch.device
    progress: bool

    def batching(self, trial: Trial) -> tuple[dict[str, Any], list[str]]:
        if self.zero_shot:
            return {"fanouts": "off", "readout": "linear"}, []
        return batching(self.wanted, "batch_size" in self.options, trial.data.complex, trial.rank)

    def shows_labels(self, trial: Trial) -> bool:
        asked, possible = self.wanted.evidence.labels, trial.can_show_labels and self.source is None
        require(possible or not asked, "labels", asked, "off, but to classify one graph's nodes without --from")
        return possible and self.wanted.architecture.reads_labels if asked is None else asked

    def run_with_baselines(self, trial: Trial, seed: int, label: str) -> tuple[_Run, dict[str, Array]]:
        """The run, and the test predictions of its baselines.

        The MLP gets the same width, dropout, readout and training as the model, but for defaults of the model's own.
        """
        inputs, (batched, _) = trial.inputs(self.wanted.architecture), self.batching(trial)
        seeds = None if batched["fanouts"] == "off" else batched["batch_size"]
        suited = suited_to(inputs.channels[0], *trial.extent(), seeds)
        suited |= inherited(self.source) if self.source else {}
        entry, labels = type(self.wanted.architecture), self.shows_labels(trial)
        own = {} if self.source else entry.usual_training
        settings = Settings.of(entry, {**suited, **own, **self.options, **batched, "labels": labels})
        run = self._run(trial, settings, trial.with_labels(inputs) if labels else inputs, self.source, seed, label)
        baselines = {"features": run}
        if settings.architecture.name != FEATURES_ONLY:
            shared = {name: getattr(settings.architecture, name) for name in ("width", "dropout", "input_dropout")}
            usual = Settings.of(entry, suited | self.options | batched)
            blind = replace(usual, architecture=architecture(FEATURES_ONLY)(**shared))
            baselines["features"] = self._run(trial, blind, trial.inputs(blind.architecture), None, seed, label)
        if self.source and self.zero_shot:
            baselines["unpretrained"] = self._run(trial, settings, inputs, self.source.unpretrained(), seed, label)
        tested = {name: other.predicted[trial.split.test] for name, other in baselines.items()}
        return run, tested | trial.guesses(self.metric)

    def _run(
        self, trial: Trial, settings: Settings, inputs: Inputs, source: Pretrained | None, seed: int, label: str
    ) -> _Run:
        task, K, recipe = trial.task.fitted(trial.truth[trial.split.train]), inputs(trial.data), settings.recipe
        remarks: list[str] = []
        history, label = History([], [], 0, 0.0, []), f"{settings.architecture.name}, {label}"
        with seeded(seed, self.device):
            network = fresh_network(settings, inputs, task, trial.rank, source).to(self.device, torch.float32)
            if not (self.zero_shot and source):
                with epochs_bar(label, recipe.epochs, f"validation {self.metric.name}", self.progress) as on_epoch:
                    batches = trial.batches(K, self.device, network, settings.sampling)
                    history = fit(network, task, self.metric, trial.truth, *batches, recipe, on_epoch)
                remarks = network.model.remarks(next(iter(batches[1].in_order)).complex)
        model = Predictor(network, task, trial.enrichment, inputs)
        predicted, validation = trial.predicted(model, K, self.device), trial.split.validation
        score = self.metric(predicted[validation], trial.truth[validation])
        return _Run(model, settings, history, predicted, score, remarks)


def _gathered(metric: str, runs: list[dict[str, float]]) -> Tested:
    """From each run's test scores by baseline, with the model's own under no name."""
    scores = {name: Score(tuple(run[name] for run in runs)) for name in runs[0]}
    return Tested(metric, scores.pop(""), scores)


def _dropped(data: Dataset) -> Iterator[str]:
    if loops := data.complex.dropped.get("loops"):
        yield f"Dropped {loops:,} loops."
    if repeats := data.complex.dropped.get("repeats"):
        yield f"Edges are undirected: merged {repeats:,} reversed or repeated pairs."
