"""From data to a scored model: its runs, their baselines, and the choice among them."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cocycle import files
from cocycle.catalogue import resolve
from cocycle.catalogue.trees import Ensemble, Trees
from cocycle.data import Dataset, Source, as_dataset
from cocycle.data.export import to_csv, to_parquet
from cocycle.data.lifting import Lift
from cocycle.data.splitting.splits import SplitOptions
from cocycle.errors import require
from cocycle.options import as_flags, typed
from cocycle.training import model_file
from cocycle.training.callbacks import Callback, with_tensorboard
from cocycle.training.config import Candidate
from cocycle.training.distributed import together, usable
from cocycle.training.executor import Executor
from cocycle.training.experiment import FEATURES, TREES, UNPRETRAINED, Experiment, FitResult, FitSpec
from cocycle.training.fitted import Fitted, combine, refitted, restore
from cocycle.training.incontext.estimator import usual_splitting
from cocycle.training.metrics import Array
from cocycle.training.model_estimator import held_out_predictions
from cocycle.training.pretraining.adaptation import AdaptationOptions, ridge_defaults
from cocycle.training.pretraining.pretrained import Pretrained, load_pretrained
from cocycle.training.results import Evaluation, Score, Scores
from cocycle.training.shortlist import usual_model
from cocycle.training.store import RunStore, output_folder
from cocycle.training.tasks import Fold, Task
from cocycle.training.time_limit import TimeLimit
from cocycle.training.trees.estimator import why_no_trees

FILES = (model_file.FORMAT.name, "predictions.csv", "predictions.parquet", "curves.csv", "report.html", "metrics.json")
COMPARISON_FILE = "comparison.json"
RIDGE_NOTE = (
    "It reads principal components of the features, and its head is a ridge regression, so it has no epoch to "
    "choose. To train both instead, set adaptation=gradient."
)
SEEDS_NOTE = "Every run tests the same items, so the interval of a score shows the variation between seeds alone."
NO_PART_OF_THE_RESULT = ("data", "out", "overwrite", "command", "progress", "jobs", "cluster", "tensorboard")

Runs = dict[tuple[str, str | None], list[Any]]
"""By the name of a candidate and of its baseline, if any: each fold's `FitResult`, or why there is none."""


@dataclass(frozen=True, eq=False, repr=False)
class Result(Evaluation):
    """Scores over all runs, and the model and predictions of the run that validated best.

    Attributes
    ----------
    test, validation
        The ``metric`` in each of the ``runs``, with its ``mean`` and ``interval``.
    baselines
        The test scores, on the same splits, of the best ``constant``, an MLP on the ``features`` alone, and ``trees``.
        The nodes of one complex also have ``label_propagation``, links ``adamic_adar``, and zero-shot links the
        network ``unpretrained``.
    targets
        With several targets or labels, each one's ``metric``, ``test``, ``validation`` and ``baselines``.
    model, predictions
        Of the run that validated best, or of the refit. The table has a row for each item, with its split.
    other_metrics
        For links, several labels and unbalanced classes, metrics that did not choose the epoch.
    settings
        Every option as that run used it, defaults included.
    fold, predicted
        The best run's split; and its prediction for each item of that fold's ``truth``.
    """

    def report(self, command: Sequence[str] | None = None) -> str:
        """A self-contained HTML page. It shows the ``command``, given as words, or else the call that repeats this."""
        from cocycle.training.report import result_page

        return result_page(self, command)

    def save(self, folder: str | PathLike[str], overwrite: bool = False, command: Sequence[str] | None = None) -> None:
        """Write ``model.safetensors``, ``predictions.csv`` and ``.parquet``, ``curves.csv``, ``report.html`` and
        ``metrics.json``.

        If they overwrite the winner of a comparison, its ``comparison.json`` goes too.
        """
        table = Path(folder) / COMPARISON_FILE
        outdated = [table] if overwrite and _is_ours(table) else []
        files.write(self.contents(folder, self.report(command)), overwrite, outdated)

    def contents(self, folder: str | PathLike[str], report: str) -> dict[Path, bytes]:
        """The files that `save` writes, in their order."""
        tables = to_csv(self.predictions), to_parquet(self.predictions), to_csv(self.curves)
        metrics = json.dumps(self.to_dict(), indent=2)
        made = model_file.serialize(self.model), *tables, report.encode(), metrics.encode()
        return {Path(folder) / name: content for name, content in zip(FILES, made, strict=True)}


@together()
def train(
    data: Source,
    model: Any = None,
    *,
    lift: Lift = None,
    runs: int | None = None,
    folds: int | None = None,
    split: str | Sequence[float] | None = None,
    split_by: str | None = None,
    split_by_time: str | None = None,
    group_duplicates: bool = True,
    shots: int | None = None,
    task: str | type[Task] | None = None,
    metric: str | None = None,
    pretrained: Pretrained | str | PathLike[str] | None = None,
    refit: bool = False,
    callbacks: Sequence[Callback] = (),
    tensorboard: str | PathLike[str] | None = None,
    seed: int = 0,
    device: str = "cpu",
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    command: Sequence[str] | None = None,
    progress: bool = True,
    **options: Any,
) -> Result:
    """Train a model with early stopping on validation, and test it beside baselines.

    Parameters
    ----------
    data
        A path, a name such as ``"tu:MUTAG"``, a `Dataset`, or PyG's graphs. For a node table, a root or
        other reading options, pass the result of `load`.
    model
        A name from `models`, a `Scheme`, an `Architecture`, or a function that builds a module. By default the
        domain and the task pick one.
    lift
        A lifting with its options, such as ``"cliques:rank=3"``, or a function from a complex to a complex.
    runs
        How many splits to train on: the stored ones if there are any, else random ones.
    folds
        Cross-validate instead, testing each item once.
    split
        Ask for random splits with these shares, such as ``"50/25/25"``. With ``"100/0/0"`` the model is scored by
        cross-validation, and then trained on all the labels.
    split_by
        A column whose groups are each kept within one part. It is then no feature.
    split_by_time
        A column of times, by which the latest items validate and test. If the edges have times too, each part sees
        only those that exist by its end.
    group_duplicates
        Whether identical graphs or items are kept within one part. Published random splits mostly do not.
    shots
        Train on this many random items of each class. With 0, a pretrained network scores links untrained.
    task, metric
        By default they follow from the labels. The task is classification, regression, multilabel, or link, which
        needs no labels; or a `Task` of your own.
    pretrained
        What `pretrain` returned or wrote. That network is frozen, and only an input map and a head are fitted:
        with ``adaptation="closed_form"`` (usual for a few labelled nodes), by ``"gradient"``, or as ``"published"``.
    refit
        After scoring, train the model that is returned and saved on all the labels.
    callbacks, tensorboard
        Functions that are called after each of the model's epochs, as ``callback(epoch, network)``, and stop the run by
        returning True; and a folder in which to log the learning curves for TensorBoard.
    out, overwrite
        Save the result in this folder. If the call is stopped, the same call goes on from where it was.
    command
        The shell command that the report gives for repeating this, in place of the call.
    options
        Hyperparameters of the model, the readout, the encodings and the training, as with ``--set``.
        An unknown name is refused.
    """
    arguments = dict(locals())
    usable(device)
    source = pretrained if pretrained is None or isinstance(pretrained, Pretrained) else load_pretrained(pretrained)
    splitting = SplitOptions(runs, folds, split, shots, seed, split_by, split_by_time, group_duplicates)
    if model is not None and resolve(model)[0].in_context:
        splitting = usual_splitting(data := as_dataset(data), splitting)
    experiment = Experiment.of(data, task, metric, splitting, lift, device, source)
    candidate = _candidate(experiment, model, options)
    call = call_text(train, arguments | {"model": candidate.name if model is None else model})
    executor = Executor(experiment, callbacks=with_tensorboard(callbacks, tensorboard), progress=progress)
    with output_folder(out, FILES, overwrite, experiment.key, candidate.key) as output:
        baselines = [*_trained_baselines(experiment, candidate), *experiment.baselines(candidate, experiment.fold(0))]
        done = run_folds(executor, output.store(), [candidate], [None, *baselines])
        chosen = Chosen.single(experiment, candidate, done[candidate.name, None])
        others = {FEATURES: chosen.runs} | {name: done[candidate.name, name] for name in baselines}
        result = evaluate(executor, output.store(), chosen, others, refit, call, command is not None)
        output.finish(lambda folder, overwrite: result.save(folder, overwrite, command))
    return result


class Chosen(NamedTuple):
    """The model to save, its runs, the number of the one that is saved, and the single models that it is made of."""

    candidate: Candidate
    runs: list[FitResult]
    number: int
    parts: list[tuple[float, Candidate, list[FitResult]]]

    @classmethod
    def single(cls, experiment: Experiment, candidate: Candidate, runs: list[FitResult]) -> "Chosen":
        return cls(candidate, runs, best_run(experiment, runs), [(1.0, candidate, runs)])


def best_run(experiment: Experiment, runs: Sequence[Any]) -> int:
    """Of folds by time it is the last, which has seen the most."""
    if experiment.rolls:
        return max(k for k, run in enumerate(runs) if isinstance(run, FitResult))
    scores = {k: run.validation for k, run in enumerate(runs) if isinstance(run, FitResult)}
    return max(scores, key=lambda k: experiment.metrics[0].signed(scores[k]))


def run_folds(
    executor: Executor,
    store: RunStore,
    candidates: Sequence[Candidate],
    baselines: Sequence[str | None] = (None,),
    held_out: dict[tuple[str, int], Array] | None = None,
    limit: TimeLimit | None = None,
) -> Runs:
    """Fit some models, or their baselines, on every fold. Only the weights of each model's best run are kept.

    For an ensemble, ``held_out`` is filled as `blend` takes it, and the weights of the last fold are kept too.
    """
    experiment: Experiment = executor.shared
    folds = len(experiment.plan.splits)
    done: Runs = {(candidate.name, name): [None] * folds for candidate in candidates for name in baselines}
    specs = [FitSpec(candidate, k, folds, name) for candidate in candidates for k in range(folds) for name in baselines]
    if limit is not None:
        executor = replace(executor, inputs=limit.shared_among(specs))
    for spec, result in executor.run(specs, store):
        runs, number = done[spec.candidate.name, spec.baseline], spec.fold or 0
        runs[number] = result
        if not (isinstance(result, FitResult) and result.weights):
            continue
        if held_out is not None:
            held_out[spec.candidate.name, number] = held_out_predictions(result.weights)
        kept = best_run(experiment, runs), None if held_out is None else folds - 1
        runs[:] = [
            replace(run, weights=b"") if isinstance(run, FitResult) and k not in kept else run
            for k, run in enumerate(runs)
        ]
    return done


def evaluate(
    executor: Executor,
    store: RunStore,
    chosen: Chosen,
    others: Mapping[str, list[FitResult]],
    refit: bool,
    call: str,
    from_shell: bool,
) -> Result:
    """Gather the runs of a model and of its baselines, restore its best run, and refit it if that is asked for."""
    experiment: Experiment = executor.shared
    candidate, runs, best, parts = chosen

    def combined(fitted: dict[str, Fitted], fold: Fold) -> Fitted:
        if candidate.entry is not Ensemble:
            return fitted[candidate.name]
        return combine(fitted, {part.name: weight for weight, part, _ in parts}, fold.task.from_dict(runs[best].task))

    restored = {part.name: restore(experiment, part, own[best], best) for _, part, own in parts}
    saved = scored = combined(restored, fold := experiment.fold(best))
    fold, lifted, predicted = replace(fold, task=scored.model.task), scored.lifted, scored.predicted
    notes, table = [*_notes(experiment, fold, candidate, scored)], fold.table(lifted, predicted)
    target = experiment.data.target
    refit |= candidate.entry.in_context and target is not None and not target.known.all()  # it costs so little
    if refit or experiment.plan.refit is not None:
        again = {part.name: refitted(executor, store, part, own, restored[part.name]) for _, part, own in parts}
        saved, whole = combined(again, fold), experiment.fold(None)
        notes += [note for note in saved.notes if note not in notes]
        length = f" for {saved.epochs} epochs" if saved.epochs else ""
        said = f"The saved model was refitted on all the labels{length}. The scores"
        if experiment.plan.refit is not None and experiment.task.needs_labels:
            table = replace(whole, task=saved.model.task).table(lifted, saved.predicted)
            notes.append(f"{said} are those of the splits before that.")
        else:
            rest = replace(fold, task=saved.model.task).table(lifted, fold.with_held_out(saved.predicted, predicted))
            table = table.where(table["split"].isin(["validation", "test"]), rest, axis=0)
            notes.append(f"{said}, and the predictions for the validation and test items, are from before that.")

    def scores(metric: str, test: Callable[[FitResult], float], validation: Iterable[float] | None = None) -> Scores:
        def score(some: list[FitResult]) -> Score:
            is_main = metric == experiment.metrics[0].name and validation is None
            return Score.of(map(test, some), [run.left_out for run in some if is_main])

        baselines = {name: score(some) for name, some in others.items()}
        return Scores(metric, score(runs), baselines, None if validation is None else Score.of(validation))

    def of_metric(name: str) -> Scores:
        return scores(name, lambda run: run.tests[name])

    def of_target(name: str, metric: str) -> Scores:
        return scores(metric, lambda run: run.targets[name][1], [run.targets[name][0] for run in runs])

    (first, *more), source = experiment.metrics, experiment.pretrained
    main = of_metric(first.name)
    return Result(
        data=experiment.data.name,
        task=("zero-shot " if experiment.zero_shot else "") + experiment.task.title(experiment.data),
        splits=experiment.plan.description,
        split_sizes=[{name: len(part) for name, part in split._asdict().items()} for split in experiment.plan.splits],
        metric=main.metric,
        test=main.test,
        validation=Score.of(run.validation for run in runs),
        baselines=main.baselines,
        other_metrics=tuple(of_metric(metric.name) for metric in more),
        targets={name: of_target(name, metric.name) for name, metric in first.per_target.items()},
        model=saved.model,
        predictions=lifted.blanked(table.assign(**saved.marks), saved.model.rank),
        best_run=best,
        histories=[run.history for run in runs],
        refit_epochs=saved.epochs,
        settings=scored.settings
        | {"seed": experiment.options.seed, "shots": experiment.options.shots}
        | {"pretrained": source and source.settings | {"sources": source.sources}}
        | ({"adaptation": candidate.adaptation} if source else {}),
        notes=tuple(map(as_flags, notes) if from_shell else notes),
        experiment=experiment,
        candidate=candidate,
        fold=fold,
        lifted=lifted,
        predicted=predicted,
        scored_model=scored.model,
        call=call,
    )


def call_text(function: Callable[..., Any], arguments: Mapping[str, Any]) -> str:
    """The Python call with the arguments that bear on the result. One that is no plain value is shown as a variable."""
    defaults = {name: parameter.default for name, parameter in signature(function).parameters.items()}
    words = ["data"]
    for name, value in ({**arguments, **arguments["options"]}).items():
        value = value.tolist() if hasattr(value, "tolist") else value
        if name not in (*NO_PART_OF_THE_RESULT, "options") and (name not in defaults or value != defaults[name]):
            words.append(f"{name}={value!r}" if _is_literal(value) else f"{name}={name}")
    return f"cocycle.{function.__name__}({', '.join(words)})"


def _is_literal(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return all(map(_is_literal, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | int | float | None)


def _candidate(experiment: Experiment, model: Any, options: dict[str, Any]) -> Candidate:
    """The model that was given, or pretrained, or else the usual one for the data."""
    if (source := experiment.pretrained) is None:
        return Candidate.of(usual_model(experiment.fold(0), options) if model is None else model, options)
    entry = type(source.architecture)
    require(model is None or resolve(model)[0] is entry, "The model", model, f"{entry.name}, which was pretrained")
    untrained = {"fanouts": "off", "readout": "linear"} if experiment.zero_shot else {}
    options = options | untrained
    (how,) = typed({"adaptation": options.pop("adaptation", None)}, AdaptationOptions)
    candidate, fold = Candidate.of(entry if model is None else model, options, source.architecture), experiment.fold(0)
    source.require_same_weights(candidate.wanted.architecture)
    adaptation = AdaptationOptions(**how).chosen(candidate, fold, experiment.zero_shot, source.course.published)
    defaults = ridge_defaults(fold) if adaptation == "closed_form" and not experiment.zero_shot else {}
    return replace(candidate, adaptation=adaptation).with_options(defaults | candidate.options)


def _trained_baselines(experiment: Experiment, candidate: Candidate) -> Iterator[str]:
    if not candidate.is_own_baseline:
        yield FEATURES
    if experiment.zero_shot:
        yield UNPRETRAINED
    if candidate.entry is not Trees and not why_no_trees(experiment.fold(0)):
        yield TREES


def _notes(experiment: Experiment, fold: Fold, candidate: Candidate, fitted: Fitted) -> Iterator[str]:
    data, (first, *others), supervised = experiment.data, experiment.plan.splits, experiment.task.needs_labels
    yield from fitted.lifted.notes
    yield from _dropped(fitted.lifted)
    yield _sizes(experiment)
    yield from experiment.plan.notes
    if others and all(np.array_equal(split.test, first.test) for split in others):
        yield SEEDS_NOTE
    if experiment.pretrained:
        yield from experiment.pretrained.remarks(data, links=not supervised)
    if candidate.adaptation == "closed_form" and supervised:
        yield RIDGE_NOTE
    if why := why_no_trees(fold):
        yield f"There is no baseline of trees: {why}"
    yield from fitted.notes


def _sizes(experiment: Experiment) -> str:
    """Those of the splits that were used, which need not be the ones that came with the data."""
    sizes, data = np.array([list(map(len, split)) for split in experiment.plan.splits]), experiment.data
    ranges = zip(sizes.min(0), sizes.max(0), strict=True)
    train, validation, test = (f"{low:,}" if low == high else f"{low:,} to {high:,}" for low, high in ranges)
    items = data.level(data.target.rank if data.target and experiment.task.needs_labels else 1, plural=True)
    where = "each run" if len(sizes) > 1 else "the split"
    said = f"In {where}, {train} {items} train, {validation} validate and {test} test."
    unused = data.splits and not experiment.options.takes_stored
    return f"{said} The data's own split is not used." if unused else said


def _dropped(data: Dataset) -> Iterator[str]:
    if loops := data.complex.dropped.get("loops"):
        yield f"Dropped {loops:,} self-loops."
    if repeats := data.complex.dropped.get("repeats"):
        yield f"{repeats:,} reversed or repeated pairs were merged into their edges."


def _is_ours(path: Path) -> bool:
    try:
        return "cocycle_version" in json.loads(path.read_bytes())
    except (OSError, ValueError, TypeError):
        return False
