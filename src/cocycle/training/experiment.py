"""From data to a scored model: the runs, their baselines, and the choice among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from cocycle.catalogue import Architecture, architecture
from cocycle.data import Dataset, Source, Split, as_dataset
from cocycle.data.splits import plan
from cocycle.errors import InputError, choose, require
from cocycle.topology import Domain
from cocycle.training.batches import Batches
from cocycle.training.inputs import Inputs
from cocycle.training.loop import History, fit
from cocycle.training.metrics import METRICS, NEED_VARIETY, Array, Metric
from cocycle.training.network import Network
from cocycle.training.predictor import Predictor, usable
from cocycle.training.preparation import Enrichment, enrich
from cocycle.training.progress import epochs_bar
from cocycle.training.result import Result, Score
from cocycle.training.settings import Settings, suited_to
from cocycle.training.task import Classification, Task, task_for

USUAL_MODELS = {
    Domain.GRAPH: "nsd",
    Domain.HYPERGRAPH: "unigcnii",
    Domain.SIMPLICIAL: "cwn",
    Domain.CELL: "cwn",
    Domain.COMBINATORIAL: "hmc",
}
MODEL_OF_FLOWS = "sccnn"
FEATURES_ONLY = "mlp"


def train(
    data: Source,
    model: str | None = None,
    *,
    lift: str | None = None,
    runs: int | None = None,
    folds: int | None = None,
    split: str | Sequence[float] | None = None,
    task: str | None = None,
    metric: str | None = None,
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
    task, metric
        By default they follow from the labels. The task is classification or regression.
    options
        Options of the model, the readout, the encodings and the training, as with ``--set``.
        An unknown name is refused.
    """
    require(0 <= seed < 2**32, "seed", seed, "from 0 to 2³² − 1")
    data, place = as_dataset(data), usable(device)
    if (target := data.target) is None:
        raise InputError(
            f"{data.name} has no labels to learn from. Name their column with --target, in a table of --nodes, "
            "--cells or --labels; a TU folder holds them in NAME_graph_labels.txt."
        )
    entry = architecture(model or usual_model(data))
    wanted = Settings.of(entry, options)
    if task is None and target.categorical is None and metric in METRICS and not METRICS[metric].for_classes:
        task = "regression"
    goal = task_for(target, task)
    truth = goal.truth(target)
    classes = truth if isinstance(goal, Classification) else None
    splits, description = plan(data, classes, runs=runs, folds=folds, shares=split, seed=seed)
    score = _metric(metric, data, goal, truth, splits)
    enrichment, data = enrich(data, wanted.architecture, lift, wanted.encodings)
    experiment = _Experiment(data, enrichment, goal, truth, score, place, progress)

    done, features_only, constant, best = [], [], [], None
    for number, parts in enumerate(splits):
        label, run_seed = f"run {number + 1} of {len(splits)}", seed * 10_000 + number
        run, baseline = experiment.run_with_baseline(entry, options, parts, run_seed, label)
        if best is None or score.merit(run.validation) > score.merit(best[1].validation):
            best = number, run
        done.append((run.test, run.validation, run.history))
        features_only.append(baseline.test)
        constant.append(experiment.constant(parts))
    assert best is not None
    (tests, validations, histories), (number, run) = zip(*done, strict=True), best
    return Result(
        data=data.name,
        task=_describe(goal, data.level(target.rank), target.name),
        splits=description,
        metric=score.name,
        test=Score(tests),
        validation=Score(validations),
        baselines={"constant": Score(tuple(constant)), "features": Score(tuple(features_only))},
        model=run.model,
        predictions=experiment.predictions(run, splits[number]),
        best_run=number,
        histories=list(histories),
        settings=replace(run.settings, encodings=enrichment.encodings).to_dict()
        | {"lift": enrichment.liftings, "seed": seed},
        notes=(*data.notes, *_remarks(data, goal, guessed=task is None)),
    )


def usual_model(data: Dataset) -> str:
    flows = data.complex.flows or (data.target is not None and data.target.oriented)
    return MODEL_OF_FLOWS if flows else USUAL_MODELS[data.complex.domain]


class _Run(NamedTuple):
    model: Predictor
    settings: Settings
    history: History
    predicted: Array
    validation: float
    test: float


@dataclass(frozen=True)
class _Experiment:
    """What all the runs share."""

    data: Dataset
    enrichment: Enrichment
    task: Task
    truth: Array
    metric: Metric
    device: torch.device
    progress: bool

    @property
    def rank(self) -> int | None:
        assert self.data.target is not None
        return self.data.target.rank

    def run_with_baseline(
        self, entry: type[Architecture], options: dict[str, Any], split: Split, seed: int, label: str
    ) -> tuple[_Run, _Run]:
        """The baseline gets the same width, dropout, readout and training as the model."""
        inputs = Inputs.fit(self.data, split.train, Settings.of(entry, options).architecture)
        complexes = len(np.unique(self.data.owners(self.rank)[split.train]))
        cells = int(self.data.complex.structure.sizes(0)[split.train].sum()) if self.rank is None else len(split.train)
        settings = Settings.of(entry, suited_to(inputs.channels[0], cells, complexes) | options)
        run = self._run(settings, inputs, split, seed, label)
        if entry.name == FEATURES_ONLY:
            return run, run
        shared = {name: getattr(settings.architecture, name) for name in ("width", "dropout", "input_dropout")}
        blind = replace(settings, architecture=architecture(FEATURES_ONLY)(**shared))
        return run, self._run(blind, Inputs.fit(self.data, split.train, blind.architecture), split, seed, label)

    def _run(self, settings: Settings, inputs: Inputs, split: Split, seed: int, label: str) -> _Run:
        task, K = self.task.fitted(self.truth[split.train]), inputs(self.data)
        train, validation = (Batches(K, self.rank, part, self.device) for part in split[:2])
        label = f"{settings.architecture.name}, {label}"
        accelerators = [] if self.device.type == "cpu" else [self.device]
        with (
            torch.random.fork_rng(accelerators, device_type=self.device.type),
            torch.enable_grad(),
            epochs_bar(label, settings.recipe.epochs, self.metric.name, self.progress) as on_epoch,
        ):
            torch.manual_seed(seed)
            network = Network(settings.architecture, settings.head, inputs, task.outputs, self.rank, task.oriented)
            network.to(self.device, torch.float32)
            history = fit(network, task, self.metric, self.truth, train, validation, settings.recipe, on_epoch)
        model = Predictor(network, task, self.enrichment, inputs)
        predicted = model.run(K, self.device)
        scores = (self.metric(predicted[part], self.truth[part]) for part in split[1:])
        return _Run(model, settings, history, predicted, *scores)

    def constant(self, split: Split) -> float:
        guess = self.task.constant(self.truth[split.train], self.metric)
        return self.metric(np.broadcast_to(guess, (len(split.test), *guess.shape)), self.truth[split.test])

    def predictions(self, run: _Run, split: Split) -> Any:
        parts = np.full(len(self.truth), "", object)
        for name, part in split._asdict().items():
            parts[part] = name
        table = run.model.table(self.data, run.predicted)
        table.insert(1, "split", parts)
        return table


def _metric(asked: str | None, data: Dataset, task: Task, truth: Array, splits: list[Split]) -> Metric:
    fitting = {name: m for name, m in METRICS.items() if m.for_classes == isinstance(task, Classification)}
    uniform = any(np.ptp(truth[part]) == 0 for split in splits for part in split[1:])
    usual = data.metric if data.metric in fitting else task.default_metric(truth[splits[0].train])
    name = asked or ("accuracy" if uniform and usual in NEED_VARIETY else usual)
    metric = choose(
        f"{task.kind} metric", {"auc": "roc_auc"}.get(name.lower(), name.lower().replace("-", "_")), fitting
    )
    if uniform and metric.name in NEED_VARIETY:
        raise InputError(
            f"{metric.name} is undefined, because a validation or test part has one target value throughout. "
            "Use larger parts, or another --metric."
        )
    return metric


def _describe(task: Task, level: str, name: str) -> str:
    classes = f" ({task.outputs} classes)" if isinstance(task, Classification) else ""
    return f"{level} {task.kind} of {name!r}{classes}"


def _remarks(data: Dataset, task: Task, guessed: bool) -> Iterator[str]:
    if loops := data.complex.dropped.get("loops"):
        yield f"Dropped {loops:,} loops."
    if repeats := data.complex.dropped.get("repeats"):
        yield f"Edges are undirected: merged {repeats:,} reversed or repeated pairs."
    target = data.target
    assert target is not None
    whole = target.numbers is not None and not (target.numbers[target.known] % 1).any()
    if guessed and whole and target.categorical is None and task.outputs != 2:
        yield f"The target holds whole numbers, taken for {task.kind}; --task changes that."
