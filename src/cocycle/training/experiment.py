"""What the runs of `train` and `compare` share, and the specification of one of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np

from cocycle.catalogue.trees import Trees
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
from cocycle.training.config import Candidate, RunConfig, TrainConfig
from cocycle.training.distributed import usable
from cocycle.training.estimator import Estimator
from cocycle.training.features.preprocessor import Preprocessor
from cocycle.training.features.structure import EncodingCache, StructureTransform
from cocycle.training.fingerprint import fingerprint
from cocycle.training.incontext.estimator import InContextEstimator, require_suitable
from cocycle.training.incontext.predictor import columns_of, views_of
from cocycle.training.jackknife import left_out_scores
from cocycle.training.metrics import Array, Metric
from cocycle.training.model_estimator import ModelEstimator
from cocycle.training.network_estimator import NetworkEstimator
from cocycle.training.pretraining.pretrained import Pretrained
from cocycle.training.store import RunResult, RunSpec
from cocycle.training.tasks import Fold, Task, require_storable, task_class, task_digest, task_for
from cocycle.training.tasks.fold import TRAIN
from cocycle.training.trees.estimator import TreesEstimator
from cocycle.training.tune import Pruner

FEATURES, UNPRETRAINED, TREES = "features", "unpretrained", "trees"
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

    @property
    def rolls(self) -> bool:
        """Whether the folds follow one another in time."""
        return self.options.split_by_time is not None and self.options.folds is not None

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

        slot = "tabulated" if isinstance(model, Trees) else "lifted"  # trees run between a model's folds
        return self._cached(slot, (fold.data, model, encodings, lift), make)

    def baselines(self, candidate: Candidate, fold: Fold) -> dict[str, Estimator]:
        """Those that have no network. Points with no cells are joined by the model's lifting."""
        K = fold.data.complex
        return fold.task.baselines(fold, K if any(K.counts[1:]) else self.lifted(candidate, fold)[1].complex)

    def estimator(self, spec: FitSpec) -> ModelEstimator:
        if spec.baseline == TREES:
            plain = Candidate.of(TREES, {"labels": False} if spec.candidate.options.get("labels") is False else {})
            return replace(self, lifts_graphs=False)._trees(replace(spec, candidate=plain))
        if spec.candidate.entry is Trees:
            return self._trees(spec)
        return self._in_context(spec) if spec.candidate.entry.in_context else self.network(spec)

    def network(self, spec: FitSpec) -> NetworkEstimator:
        fold, pretrained = self.fold(spec.fold).at(TRAIN), self.pretrained
        structure, lifted = self.lifted(spec.candidate, fold, spec.config)
        adaptation = "published" if spec.baseline == FEATURES else spec.candidate.adaptation
        closed_form = adaptation == "closed_form"
        scaled = (replace(fold, few_shot=True) if closed_form and fold.transductive else fold).scaling_items()
        preprocessor = Preprocessor.fit(structure, lifted, scaled, spec.candidate.wanted.architecture, not closed_form)
        config, notes = spec.candidate.config(fold, lifted, preprocessor.node_width, spec.baseline == FEATURES)
        config = spec.config or config
        if spec.baseline == FEATURES:
            preprocessor = Preprocessor.fit(structure, lifted, fold.scaling_items(), config.architecture)
            pretrained = None
        elif pretrained and spec.baseline == UNPRETRAINED:
            pretrained = pretrained.unpretrained()
        preprocessor = _with_labels(preprocessor, lifted, fold, config)
        scatters = False
        if fold.rank == PAIRS and fold.task.needs_labels:
            K, needed = lifted.complex, spec.candidate.needs_graph(fold, config.encodings)
            passes_messages = config.architecture.hops != 0
            scatters = passes_messages and not needed and K.domain is Domain.GRAPH and len(K) == 1
            if needed or (passes_messages and not scatters):
                preprocessor = preprocessor.with_density(fold.data, self.data)
        return NetworkEstimator(
            config,
            _task_for(spec, fold).for_width(config.architecture.width),
            preprocessor,
            fold.data,
            lifted,
            self._seed(spec),
            epochs=0 if self.zero_shot and pretrained else spec.epochs,
            setup_notes=[*notes, SCATTERED_NOTE] if scatters else notes,
            pretrained=pretrained,
            device=usable(self.device),
            scatters=scatters,
            adaptation=adaptation,
        )

    def _trees(self, spec: FitSpec) -> TreesEstimator:
        fold, candidate, edges = self.fold(spec.fold).at(TRAIN), spec.candidate, spec.baseline != FEATURES
        structure, lifted = self.lifted(candidate, fold, spec.config)
        preprocessor = Preprocessor.fit(structure, lifted, fold.scaling_items(), candidate.wanted.architecture)
        config = spec.config or candidate.config(fold, lifted, preprocessor.node_width)[0]
        if edges:
            preprocessor = _with_labels(preprocessor, lifted, fold, config)
        if fold.rank == PAIRS and (edges := edges and candidate.needs_graph(fold, config.encodings)):
            preprocessor = preprocessor.with_density(fold.data, self.data)
        return TreesEstimator(
            config,
            _task_for(spec, fold),
            preprocessor,
            fold.data,
            lifted,
            self._seed(spec),
            spec.epochs,
            _idle_notes(candidate, config),
            edges=edges,
            optional_labels=preprocessor.labels is not None and not candidate.rests_on_labels(fold),
        )

    def _seed(self, spec: FitSpec) -> int:
        return self.options.seed * 10_000 + (spec.fold or 0)

    def _in_context(self, spec: FitSpec) -> InContextEstimator:
        """A few labelled nodes could not scale the columns, so all the nodes do, and the folds share that."""
        fold, model = self.fold(spec.fold).at(TRAIN), spec.candidate.wanted.architecture
        require_suitable(fold)
        structure, lifted = self.lifted(spec.candidate, fold)
        nodes, edges = np.arange(lifted.count(0)), spec.baseline != FEATURES
        fitted = self._cached("scaling", (lifted,), lambda: Preprocessor.fit(structure, lifted, nodes, model))
        config, _ = spec.candidate.config(fold, lifted, fitted.node_width)

        def views() -> Views:
            columns = self._cached("columns", (lifted,), lambda: columns_of(fitted, lifted))
            return self._cached("views" if edges else "own views", (lifted,), lambda: views_of(lifted, columns, edges))

        return InContextEstimator(
            config,
            fold.task,
            _with_labels(fitted, lifted, fold, config),
            fold.data,
            lifted,
            self.options.seed,
            epochs=0,
            setup_notes=_idle_notes(spec.candidate, config),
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


def _with_labels(preprocessor: Preprocessor, lifted: Dataset, fold: Fold, config: RunConfig) -> Preprocessor:
    """If the model reads labels: those of the training part, and never any other."""
    if not config.label_inputs.labels:
        return preprocessor
    train, steps = fold.split.train, config.label_inputs.spread or 0
    return preprocessor.with_labels(lifted, fold.task, train, fold.task.encode(fold.truth[train]), steps)


def _task_for(spec: FitSpec, fold: Fold) -> Task:
    return fold.task if spec.task is None else spec.task.fit(fold.typical, fold.metric)


def _idle_notes(candidate: Candidate, config: RunConfig) -> list[str]:
    idle = [name for name in candidate.options if name not in config.in_effect()]
    return [f"{candidate.entry.name} has no training loop, so it ignores {', '.join(idle)}."] if idle else []


def _was_hurried(history: History, config: TrainConfig) -> bool:
    """At a constant learning rate, a run that stopped early by itself lost nothing to a shorter plan."""
    if not history.epochs or (last := history.epochs[-1]).most == config.epochs:
        return False
    return last.number == last.most or config.schedule != "constant"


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
    It was ``hurried`` if a limit of time shortened its schedule.
    """

    validation: float
    validation_loss: float
    tests: dict[str, float]
    targets: dict[str, list[float]]
    left_out: list[float]
    epochs: list[Any] = field(default_factory=list)
    best_epoch: int = 0
    seconds: float = 0.0
    parameters: int = 0
    notes: list[str] = field(default_factory=list)
    pruned: bool = False
    hurried: bool = False
    task: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, experiment: Experiment, fold: Fold, task: Task, predicted: Array, tested: bool = True) -> FitResult:
        """The scores of some predictions, with nothing of how they were made."""
        first = task.metric(experiment.metric_name)
        metrics = first, *task.other_metrics(experiment.typical, first)
        validation, test = ((predicted[part], fold.truth[part]) for part in fold.split[1:])
        return cls(
            validation=first(*validation),
            validation_loss=fold.task.loss_metric(*validation),
            tests={metric.name: metric(*test) for metric in metrics if tested},
            targets={name: [m(*validation), m(*test)] for name, m in first.per_target.items() if tested},
            left_out=left_out_scores(first, *test, fold.identities[fold.split.test]) if tested else [],
        )

    @property
    def history(self) -> History:
        return History([Epoch(*epoch) for epoch in self.epochs], self.best_epoch)

    def __str__(self) -> str:
        if not self.epochs:
            return ""
        score = "" if np.isnan(self.validation) else f", validation {self.validation:.4g}"
        length = f"{len(self.epochs)} epochs" if len(self.epochs) > 1 else "1 epoch"
        return f"{'pruned after ' if self.pruned else ''}{length}{score}"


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

    def run(self, shared: Experiment, inputs: float | None, monitor: Monitor) -> FitResult:
        """``inputs`` are the seconds that it may take."""
        if inputs == 0:
            raise InputError("No time was left for it. Give more `time=`.")
        started, fold = perf_counter(), shared.fold(self.fold)
        pruner, estimator = Pruner(fold.metric, self.thresholds), self._estimator(shared, fold)
        if self.trial is not None:
            monitor = monitor.calling(pruner)._replace(checkpoint=None)
        history = estimator.fit(fold, monitor._replace(deadline=started + (inputs or np.inf)))
        predicted, task = fold.staged(estimator.predict), estimator.task or fold.task
        kept = estimator if self.trial is self.baseline is None and isinstance(estimator, ModelEstimator) else None
        return replace(
            FitResult.of(shared, fold, task, predicted, tested=self.trial is None),
            epochs=list(history.epochs),
            best_epoch=history.best_epoch,
            seconds=max(perf_counter() - started, len(history.epochs) * history.seconds_per_epoch),  # if resumed
            parameters=estimator.parameters,
            notes=list(estimator.notes),
            pruned=pruner.pruned,
            hurried=bool(kept and self.epochs is None and _was_hurried(history, kept.config.training)),
            task=task.to_dict() if kept else {},
            weights=kept.stored(fold, predicted) if kept else b"",
        )

    def _estimator(self, experiment: Experiment, fold: Fold) -> Estimator:
        if self.baseline in (None, FEATURES, UNPRETRAINED, TREES):
            return experiment.estimator(self)
        return experiment.baselines(self.candidate, fold)[str(self.baseline)]
