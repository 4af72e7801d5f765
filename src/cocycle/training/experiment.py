"""What the runs of `train` and `compare` share, and the specification of one of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np
import safetensors.torch
import torch

from cocycle.data import Dataset, Source, as_dataset
from cocycle.data.lifting import Lift, Lifting
from cocycle.data.splitting.by_column import without_column
from cocycle.data.splitting.splits import Plan, SplitOptions
from cocycle.data.summary.leaks import require_no_leaks
from cocycle.data.target import PAIRS
from cocycle.errors import InputError, require
from cocycle.incontext import Views
from cocycle.topology import Domain
from cocycle.training.callbacks import Epoch, History, Monitor
from cocycle.training.config import Candidate, RunConfig
from cocycle.training.distributed import usable
from cocycle.training.estimator import Estimator
from cocycle.training.features.preprocessor import Preprocessor
from cocycle.training.features.structure import EncodingCache, StructureTransform
from cocycle.training.fingerprint import fingerprint
from cocycle.training.incontext.estimator import InContextEstimator, require_suitable
from cocycle.training.incontext.predictor import columns_of, views_of
from cocycle.training.jackknife import left_out_scores
from cocycle.training.metrics import Array, Metric
from cocycle.training.network_estimator import PREDICTED, NetworkEstimator
from cocycle.training.pretraining.pretrained import Pretrained
from cocycle.training.store import RunResult, RunSpec
from cocycle.training.tasks import Fold, Task, require_storable, task_class, task_digest, task_for
from cocycle.training.tasks.fold import TRAIN
from cocycle.training.tensor_file import on_host
from cocycle.training.tune import Pruner

FEATURES, UNPRETRAINED = "features", "unpretrained"
SCATTERED_NOTE = "The graph adds little to the columns of a row and its ends, so the model learns to do without it."


@dataclass(frozen=True, eq=False)
class Experiment:
    """A task on a data set, with its splits and its metric.

    ``typical`` is that of the first fold, and settles which metrics all the folds report.
    ``encodings`` travel with the data to workers. They may take longer than a run, and rounding can turn eigenvectors,
    which must be the same where a model is trained and where it is saved. Unless it ``lifts_graphs``, a model of
    graphs gets a graph as it came, and ``lift`` is for the others.
    """

    data: Dataset
    task: Task
    options: SplitOptions
    plan: Plan
    metric_name: str
    typical: Array
    lift: Lifting | None
    device: str
    pretrained: Pretrained | None
    lifts_graphs: bool = True
    encodings: EncodingCache = field(default_factory=dict)
    _latest: dict[str, tuple[Any, Any]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        source: Source,
        task: str | type[Task] | None,
        metric: str | None,
        options: SplitOptions,
        lift: Lift = None,
        device: str = "cpu",
        pretrained: Pretrained | None = None,
        lifts_graphs: bool = True,
    ) -> Experiment:
        kind = None if task is None else task_class(task)
        needs_labels = kind is None or kind.needs_labels
        data, shots = as_dataset(source, labelled=needs_labels), options.shots
        sound = shots is None or shots >= 1 or (shots == 0 and pretrained is not None and not needs_labels)
        require(sound, "shots", shots, 'whole, at least 1; or 0, with `task="link"` and `pretrained=`')
        if needs_labels and data.target is None:
            raise InputError(
                f"{data.name} has no labels to learn from. Name their column with `target=`, in a table of `nodes=`, "
                "`cells=` or `labels=`; a TU folder holds them in NAME_graph_labels.txt. "
                'Or predict its edges: `task="link"`.'
            )
        chosen = task_for(data.target, kind, metric)
        plan, data = chosen.plan(data, options), without_column(data, options.split_by)
        kept_leaks = require_no_leaks(data)
        first = chosen.fold(data, plan, 0, options)
        first = first.scored_by(_metric_for(first, plan, metric))
        require_storable(first.task)
        notes = (*first.task.notes(first, guessed=task is None and metric is None), *plan.notes)
        notes += tuple(kept_leaks) if needs_labels else ()
        assert first.metric_name is not None
        found = data, chosen, options, plan._replace(notes=notes), first.metric_name, first.typical
        return cls(*found, Lifting.of(lift), device, pretrained, lifts_graphs, _latest={"fold": (0, first)})

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | {"_latest": {}}

    @property
    def key(self) -> tuple[Any, ...]:
        """All that its runs depend on. Their number is left out, so that more can follow the same ones."""
        task = self.task.kind, self.task.to_dict(), task_digest(type(self.task))
        lift = self.lift and (self.lift.name, self.lift.digest, self.lifts_graphs)
        return self.data, task, replace(self.options, runs=None), self.metric_name, lift, self.pretrained

    @property
    def zero_shot(self) -> bool:
        return self.options.shots == 0

    @cached_property
    def metrics(self) -> list[Metric]:
        """The first chooses epochs, runs and models, and the others are reported beside it."""
        first = self.task.metric(self.metric_name)
        return [first, *self.task.other_metrics(self.typical, first)]

    def lift_for(self, candidate: Candidate) -> Lifting | None:
        """The lifting that the user named, if it is for this model. Points with no edges need it for any."""
        K = self.data.complex
        has_its_graph = K.domain is Domain.GRAPH and K.count(1) and candidate.entry.domain is Domain.GRAPH
        reads_cells = candidate.wanted.head.readout == "loops"
        return self.lift if self.lifts_graphs or reads_cells or not has_its_graph else None

    def fold(self, number: int | None) -> Fold:
        """The split of this number, counted from 0; for None, all the labels."""

        def make() -> Fold:
            return self.task.fold(self.data, self.plan, number, self.options).scored_by(self.metric_name)

        return self._cached("fold", number, make)

    def lifted(
        self, candidate: Candidate, fold: Fold, config: RunConfig | None = None
    ) -> tuple[StructureTransform, Dataset]:
        """The fold's training data with the encodings and liftings that a model needs."""
        fold, lift = fold.at(TRAIN), self.lift_for(candidate)
        model, cache = candidate.wanted.architecture, self.encodings if fold.data is self.data else None
        encodings = config.encodings if config else candidate.encodings(fold)

        def make() -> tuple[StructureTransform, Dataset]:
            return StructureTransform.fit(fold.data, model, lift, encodings, cache)

        return self._cached("lifted", (fold.data, model, encodings), make)

    def baselines(self, candidate: Candidate, fold: Fold) -> dict[str, Estimator]:
        """Those that have no network. Points with no cells are joined by the model's lifting."""
        K = fold.data.complex
        return fold.task.baselines(fold, K if any(K.counts[1:]) else self.lifted(candidate, fold)[1].complex)

    def estimator(self, spec: FitSpec) -> NetworkEstimator:
        if not spec.candidate.entry.trains:
            return self._in_context(spec)
        fold, pretrained = self.fold(spec.fold).at(TRAIN), self.pretrained
        structure, lifted = self.lifted(spec.candidate, fold, spec.config)
        adaptation = "published" if spec.baseline == FEATURES else spec.candidate.adaptation
        closed_form = adaptation == "closed_form"
        scaled = (replace(fold, few_shot=True) if closed_form and fold.transductive else fold).scaling_items()
        preprocessor = Preprocessor.fit(structure, lifted, scaled, spec.candidate.wanted.architecture, not closed_form)
        features = preprocessor.channels[0] + preprocessor.sparse_channels
        config, notes = spec.candidate.config(fold, lifted, features, spec.baseline == FEATURES)
        config = spec.config or config
        if spec.baseline == FEATURES:
            preprocessor = Preprocessor.fit(structure, lifted, fold.scaling_items(), config.architecture)
            pretrained = None
        elif pretrained and spec.baseline == UNPRETRAINED:
            pretrained = pretrained.unpretrained()
        if config.label_inputs.labels:  # those of the training part, and never any other
            labels, steps = fold.task.encode(fold.truth[fold.split.train]), config.label_inputs.spread or 0
            preprocessor = preprocessor.with_labels(lifted, fold.task, fold.split.train, labels, steps)
        scatters = False
        if fold.rank == PAIRS and fold.task.needs_labels:
            K, needed = lifted.complex, spec.candidate.needs_graph(fold, config.encodings)
            passes_messages = config.architecture.hops != 0
            scatters = passes_messages and not needed and K.domain is Domain.GRAPH and len(K) == 1
            if needed or (passes_messages and not scatters):
                preprocessor = preprocessor.with_density(fold.data, self.data)
        seed, epochs = (
            self.options.seed * 10_000 + (spec.fold or 0),
            0 if self.zero_shot and pretrained else spec.epochs,
        )
        task = (fold.task if spec.task is None else spec.task.fit(fold.typical, fold.metric)).for_width(
            config.architecture.width
        )
        notes, device = [*notes, SCATTERED_NOTE] if scatters else notes, usable(self.device)
        return NetworkEstimator(
            config, task, preprocessor, fold.data, lifted, pretrained, seed, device, epochs, notes, scatters, adaptation
        )

    def _in_context(self, spec: FitSpec) -> InContextEstimator:
        """A few labelled nodes could not scale the columns, so all the nodes do, and the folds share that."""
        fold, model = self.fold(spec.fold).at(TRAIN), spec.candidate.wanted.architecture
        require_suitable(fold)
        structure, lifted = self.lifted(spec.candidate, fold)
        nodes, train, edges = np.arange(lifted.count(0)), fold.split.train, spec.baseline != FEATURES
        fitted = self._cached("scaling", (lifted,), lambda: Preprocessor.fit(structure, lifted, nodes, model))
        config, _ = spec.candidate.config(fold, lifted, fitted.channels[0])
        idle = [name for name in spec.candidate.options if name not in config.in_effect()]

        def views() -> Views:
            columns = self._cached("columns", (lifted,), lambda: columns_of(fitted, lifted))
            return self._cached("views" if edges else "own views", (lifted,), lambda: views_of(lifted, columns, edges))

        return InContextEstimator(
            config,
            fold.task,
            fitted.with_labels(lifted, fold.task, train, fold.task.encode(fold.truth[train]), 0),
            fold.data,
            lifted,
            pretrained=None,
            seed=self.options.seed,
            device=torch.device("cpu"),
            epochs=0,
            batching_notes=[f"incontext is not trained, so it ignores {', '.join(idle)}."] if idle else [],
            views=views,
            edges=edges,
            pools=self.plan.refit is not None,
        )

    def _cached(self, what: str, key: Any, make: Callable[[], Any]) -> Any:
        """Runs that follow one another mostly share their fold or their lifting, and keeping all would take memory."""
        if what not in self._latest or self._latest[what][0] != key:
            self._latest.pop(what, None)
            self._latest[what] = key, make()
        return self._latest[what][1]


def _metric_for(fold: Fold, plan: Plan, asked: str | None) -> str:
    """The metric that was asked for; or else the data's, the task's, or the first that is defined on every part."""
    task = fold.task
    usual = str(fold.data.metric) if fold.data.metric in task.metrics else task.default_metric(fold.typical)
    for name in [asked] if asked else [usual, *task.metrics]:
        if not (metric := task.metric(name)).needs_variety:
            return name
        guess, parts = task.constant(fold.typical, metric), [part for split in plan.splits for part in split[1:]]
        scores = [metric(np.broadcast_to(guess, (len(part), *guess.shape)), fold.truth[part]) for part in parts]
        if not np.isnan(scores).any():
            return name
    raise InputError(
        f"{metric.name} is undefined, because a validation or test part has one target value throughout. "
        "Use larger parts, or another `metric=`."
    )


@dataclass(frozen=True)
class FitResult(RunResult):
    """``tests`` has the test score by each metric, and ``targets`` the validation and test score of each target.

    ``task`` holds the fields of the task, as the run calibrated it, and ``left_out`` the test's `left_out_scores`.
    """

    validation: float
    validation_loss: float
    tests: dict[str, float]
    targets: dict[str, list[float]]
    epochs: list[Any]
    best_epoch: int
    seconds: float
    parameters: int
    notes: list[str]
    pruned: bool
    task: dict[str, Any]
    left_out: list[float]

    @property
    def history(self) -> History:
        return History([Epoch(*epoch) for epoch in self.epochs], self.best_epoch)

    def __str__(self) -> str:
        if not self.epochs:
            return ""
        score = "" if np.isnan(self.validation) else f", validation {self.validation:.4g}"
        return f"{'pruned after ' if self.pruned else ''}{len(self.epochs)} epochs{score}"


@dataclass(frozen=True, eq=False)
class FitSpec(RunSpec[FitResult]):
    """One fit of an experiment.

    Attributes
    ----------
    fold, folds
        The number of the split, and how many there are. With None all the labels train, for so many ``epochs``,
        with the ``config`` and the calibrated ``task`` of a run that was scored.
    baseline
        The name of the baseline that is fitted in the candidate's place.
    trial, thresholds
        The number of a tuning trial, which gives no test score, and its `Pruner`'s thresholds.
    """

    candidate: Candidate
    fold: int | None = 0
    folds: int = 1
    baseline: str | None = None
    epochs: int | None = None
    config: RunConfig | None = None
    task: Task | None = None
    trial: int | None = None
    thresholds: Mapping[int, float] = field(default_factory=dict)

    result_type = FitResult

    def __str__(self) -> str:
        return self._name

    @cached_property
    def _name(self) -> str:
        model = self.candidate.name, self.candidate.key
        return fingerprint(
            model, self.fold, self.baseline, self.epochs, self.config, self.task, self.trial, self.thresholds
        )

    @property
    def observed(self) -> bool:
        return self.baseline is None

    @property
    def title(self) -> str:
        name = (
            "mlp" if self.baseline == FEATURES and self.candidate.entry.trains else self.baseline or self.candidate.name
        )
        if self.fold is None:
            return f"{name}, refit on all labels"
        return (
            f"{name}, run {self.fold + 1} of {self.folds}" if self.trial is None else f"{name}, trial {self.trial + 1}"
        )

    def run(self, shared: Experiment, inputs: None, monitor: Monitor) -> FitResult:
        started, fold = perf_counter(), shared.fold(self.fold)
        pruner, estimator = Pruner(fold.metric, self.thresholds), self._estimator(shared, fold)
        if self.trial is not None:
            monitor = monitor.calling(pruner)._replace(checkpoint=None)
        history = estimator.fit(fold, monitor)
        predicted, task = fold.staged(estimator.predict), estimator.task or fold.task
        first = task.metric(shared.metric_name)
        metrics = first, *task.other_metrics(shared.typical, first)
        validation, test = ((predicted[part], fold.truth[part]) for part in fold.split[1:])
        scored, weights = self.trial is None, b""
        if scored and self.baseline is None:
            weights = safetensors.torch.save(on_host(estimator.state_dict()) | {PREDICTED: torch.from_numpy(predicted)})
        return FitResult(
            validation=first(*validation),
            validation_loss=fold.task.loss_metric(*validation),
            tests={metric.name: metric(*test) for metric in metrics if scored},
            targets={name: [m(*validation), m(*test)] for name, m in first.per_target.items() if scored},
            epochs=list(history.epochs),
            best_epoch=history.best_epoch,
            seconds=max(perf_counter() - started, len(history.epochs) * history.seconds_per_epoch),  # if resumed
            parameters=estimator.parameters,
            notes=list(estimator.notes),
            pruned=pruner.pruned,
            task=task.to_dict() if weights else {},
            left_out=left_out_scores(first, *test, fold.identities[fold.split.test]) if scored else [],
            weights=weights,
        )

    def _estimator(self, experiment: Experiment, fold: Fold) -> Estimator:
        if self.baseline in (None, FEATURES, UNPRETRAINED):
            return experiment.estimator(self)
        return experiment.baselines(self.candidate, fold)[str(self.baseline)]
