"""Several models on the same splits, tuned if asked, and the winner on validation."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from os import PathLike
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from cocycle import files, user_code
from cocycle.catalogue.trees import Ensemble
from cocycle.data import Dataset, Source, as_dataset
from cocycle.data.export import to_csv
from cocycle.data.lifting import Lift
from cocycle.data.splitting.splits import MOST_STORED_RUNS, SplitOptions
from cocycle.errors import require
from cocycle.options import as_flags
from cocycle.topology import Domain
from cocycle.training import evaluate
from cocycle.training.callbacks import Callback, with_tensorboard
from cocycle.training.candidates import named, rivals, shortlisted, with_options
from cocycle.training.config import FEATURES_ONLY, Candidate
from cocycle.training.distributed import usable
from cocycle.training.ensemble import blend
from cocycle.training.evaluate import COMPARISON_FILE, Chosen, Result, Runs, call_text, run_folds
from cocycle.training.executor import Executor
from cocycle.training.experiment import FEATURES, TREES, Experiment, FitResult, FitSpec
from cocycle.training.leaderboard import WITHOUT_EDGES, Leaderboard, ModelScores
from cocycle.training.metrics import Array
from cocycle.training.results import Score
from cocycle.training.store import TRIALS, RunStore, output_folder
from cocycle.training.tasks import Task, task_class
from cocycle.training.time_limit import TimeLimit
from cocycle.training.trials import searches_for, trial_count, tuned, tuning_notes
from cocycle.training.tune import Search
from cocycle.workers import Workers, on_threads

FILES = (*evaluate.FILES, COMPARISON_FILE)
MOST_TIMED_RUNS = 3
BEFORE_SAVING, BEFORE_REFIT = 0.9, 0.6  # shares of a budget of time
FOR_MODELS, FOR_TUNING = 0.93, 0.5  # shares of that
SHORT_TIME = 30  # seconds, in which starting workers does not pay
NUMBERS_PER_CELL = 32
LARGE = 2**25  # numbers in a run, above which it takes all the threads, and runs go one at a time


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Leaderboard):
    """Several models on the same splits.

    Attributes
    ----------
    models
        By mean validation score, the winner first.
    winner
        Its scores, baselines, best model and predictions, as `train` gives them.
    skipped
        Why each model that could not run did not.
    arguments
        The keywords that `compare` was given.
    """

    winner: Result

    def report(self, command: Sequence[str] | None = None) -> str:
        """A self-contained HTML page of all the models, as `Result.report` gives of one."""
        from cocycle.training.report import comparison_page

        return comparison_page(self, call_text(compare, self.arguments), command)

    def save(self, folder: str | PathLike[str], overwrite: bool = False, command: Sequence[str] | None = None) -> None:
        """Write ``comparison.json``, every model's curves, ``report.html``, and the winner as `Result.save` does."""
        contents = self.winner.contents(folder, self.report(command))
        contents[Path(folder) / "curves.csv"] = to_csv(self.curves)
        contents[Path(folder) / COMPARISON_FILE] = json.dumps(self.to_dict(), indent=2).encode()
        files.write(contents, overwrite)


def compare(
    data: Source,
    models: Any = None,
    *,
    time: float | None = None,
    ensemble: bool = True,
    tune: int = 0,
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
    refit: bool = False,
    callbacks: Sequence[Callback] = (),
    tensorboard: str | PathLike[str] | None = None,
    seed: int = 0,
    device: str = "cpu",
    jobs: int | None = None,
    cluster: str | None = None,
    threads: int | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    command: Sequence[str] | None = None,
    progress: bool = True,
    **options: Any,
) -> Comparison:
    """Train several models on the same splits, and choose one by its mean validation score.

    The arguments that are not described here are those of `train`.

    Parameters
    ----------
    models
        A list of anything that `train` takes as a model, or a dict that gives each a name. By default a short list that
        suits the data.
    time
        A budget of wall time, in seconds. The cheap models run first, and each run shortens its schedule to its share.
        There is always a winner.
    ensemble
        Whether a weighted mean of the models competes too.
    tune
        The number of trials for each model, scored on the first split's validation part. The best runs on every split.
    lift
        A lifting for the models that need one. A model of graphs gets the graph as it came, if that has edges.
    runs
        By default the stored splits, up to ten, or else five; with a ``time``, at most three.
    jobs, cluster, threads
        The number of local processes, or the address of a Ray cluster; and the threads of each run. By default a run
        has one thread and each core a process, unless the data is large. ``callbacks`` are called in the process that
        makes the run, so with them the default is this one.
    out, overwrite
        Save the comparison and its winner in this folder. If the call is stopped, the same call goes on from there.
    options
        Each goes to the models that have it, and is not tuned. ``nsp={"stalk": 2}`` sets one model's.
    """
    arguments = {name: value for name, value in locals().items() if name not in ("data", "command")}
    started, tune = perf_counter(), trial_count(tune)
    require(time is None or (isinstance(time, Real) and time > 0), "time", time, "a number of seconds above 0")
    labelled = task is None or task_class(task).needs_labels
    data = as_dataset(data, labelled=labelled)
    splitting = SplitOptions(runs, folds, split, shots, seed, split_by, split_by_time, group_duplicates)
    splitting = splitting.for_comparison(
        len(data.splits) if labelled else 0, MOST_TIMED_RUNS if time else MOST_STORED_RUNS
    )
    threads = _usual_threads(data) if threads is None else threads
    is_short = cluster is None and (time or np.inf) < SHORT_TIME
    workers = Workers(1 if jobs is None and (callbacks or is_short) else jobs, cluster, threads, device)
    here = str(usable(device)) if cluster is None else "cpu"  # the driver of a cluster needs no GPU
    with on_threads(threads):  # what is computed here must round as it does in the runs
        experiment = Experiment.of(data, task, metric, splitting, lift, here, lifts_graphs=False)
        listed = shortlisted(experiment.fold(0), options) if models is None else named(models)
        candidates = with_options(listed | rivals(experiment.fold(0)), options)
        experiment.lifted(candidates[FEATURES_ONLY], experiment.fold(0))  # so that workers are sent the encodings
        executor = Executor(experiment, callbacks=with_tensorboard(callbacks, tensorboard), progress=progress)
        parallel = replace(executor, workers=workers, keep_going=True)
        if cluster is not None:
            parallel = replace(parallel, shared=replace(experiment, device=device), checkpoints=False)
        seconds = (time or np.inf) * (BEFORE_REFIT if refit or experiment.plan.refit is not None else BEFORE_SAVING)
        job = experiment.key, user_code.digest(*callbacks), *([time] if time else [])
        with output_folder(out, FILES, overwrite, *job) as output:
            searches, held_out = searches_for(experiment, candidates, tune), dict[tuple[str, int], Array]()
            with workers:
                limit = TimeLimit(started + FOR_TUNING * seconds, workers)
                candidates |= _tuned_within(limit, parallel, output.store(TRIALS), candidates, searches)
                limit = TimeLimit(started + FOR_MODELS * seconds, workers, _required(listed))
                order, kept = sorted(candidates.values(), key=_cost), held_out if ensemble else None
                done = run_folds(parallel, output.store(), order, held_out=kept, limit=limit)
                choices, failures = _choices(experiment, {name: candidates[name] for name in listed}, done, held_out)
                limit = TimeLimit(started + seconds, workers, candidates)
                single = _best_single(choices)
                blind = _without_edges(limit, parallel, output.store(), single)
            best, leading = choices[0], max(choices[0].parts, key=lambda part: part[0])[1]
            others = {FEATURES: done[FEATURES_ONLY, None]} | blind
            others |= {TREES: done[TREES, None]} if TREES in candidates and TREES not in failures else {}
            untrained = run_folds(
                executor, output.store(), [leading], [*experiment.baselines(leading, experiment.fold(0))]
            )
            others |= {str(name): some for (_, name), some in untrained.items()}
            call = call_text(compare, arguments)
            if best.candidate.entry is not Ensemble:
                shown = arguments | {"runs": splitting.runs, "lift": experiment.lift_for(leading) and lift}
                call = _winner_call(leading, shown, models)
            winner = evaluate.evaluate(executor, output.store(), best, others, refit, call, command is not None)
            rows = [_scores(choice, winner.metric, searches.get(choice.candidate.name)) for choice in choices]
            skipped = {name: as_flags(str(why)) if command else str(why) for name, why in failures.items()}
            notes = (
                *winner.notes,
                *_notes(experiment, searches, candidates),
                *_time_notes(rows, searches, tune, time, started),
            )
            best_single = next(row for row in rows if row.name == single.name)
            comparison = Comparison(rows, winner, skipped, notes, arguments, best_single)
            output.finish(lambda folder, overwrite: comparison.save(folder, overwrite, command))
    return comparison


def _required(listed: Mapping[str, Candidate]) -> list[str]:
    """The models that run however short the time. The in-context model may refuse the data, so it is not one."""
    able = sorted((model for model in listed.values() if not model.entry.in_context), key=_cost) or [*listed.values()]
    return [FEATURES_ONLY, TREES, able[0].name]


def _best_single(choices: Sequence[Chosen]) -> Candidate:
    """The best model that reads the structure, if any does, and is no ensemble."""
    singles = [choice.candidate for choice in choices if choice.candidate.entry is not Ensemble]
    return next((candidate for candidate in singles if not candidate.features_only), singles[0])


def _without_edges(
    limit: TimeLimit, executor: Executor, store: RunStore, best: Candidate
) -> dict[str, list[FitResult]]:
    """The runs of the best single model's own baseline of the features alone, where that is not the plain MLP."""
    if best.features_only or (best.entry.trains and not best.wanted.architecture.on_trunk):
        return {}
    runs = run_folds(executor, store, [best], [FEATURES], limit=limit)[best.name, FEATURES]
    return {WITHOUT_EDGES: runs} if all(isinstance(run, FitResult) for run in runs) else {}


def _cost(candidate: Candidate) -> tuple[bool, ...]:
    """Orders models from the cheap to the costly, roughly."""
    model = candidate.wanted.architecture
    return model.trains, model.hops != 0, model.has_sheaf, model.domain is not Domain.GRAPH, model.on_trunk


def _tuned_within(
    limit: TimeLimit,
    executor: Executor,
    store: RunStore,
    candidates: Mapping[str, Candidate],
    searches: Mapping[str, Search],
) -> dict[str, Candidate]:
    def run(specs: list[FitSpec]) -> dict[FitSpec, Any]:
        return dict(replace(executor, inputs=limit.shared_among(specs)).run(specs, store))

    return tuned(candidates, searches, run, lambda: limit.left > 0)


def _choices(
    experiment: Experiment, listed: Mapping[str, Candidate], done: Runs, held_out: Mapping[tuple[str, int], Array]
) -> tuple[list[Chosen], dict[str, Exception]]:
    """The models that ran on every split and their ensemble, best first; and why the others did not run.

    The validation loss settles ties.
    """
    failures = {name: why for (name, _), runs in done.items() for why in runs if not isinstance(why, FitResult)}
    if FEATURES_ONLY in failures or set(listed) <= set(failures):
        raise failures.get(FEATURES_ONLY) or failures[next(iter(listed))]
    ran = {name: done[name, None] for name in listed if name not in failures}
    choices = [Chosen.single(experiment, listed[name], runs) for name, runs in ran.items()]
    if held_out and len(ran) > 1 and all(some.dtype.kind == "f" for some in held_out.values()):
        runs, weights = blend(experiment, ran, held_out)
        parts = [(weight, listed[name], ran[name]) for name, weight in weights[-1].items()]
        if len({name for some in weights for name in some}) > 1:
            choices.append(Chosen(Candidate(Ensemble.name, Ensemble, {}), runs, len(runs) - 1, parts))

    def rank(choice: Chosen) -> tuple[float, float]:
        score, loss = np.mean([(run.validation, run.validation_loss) for run in choice.runs], axis=0)
        return -experiment.metrics[0].signed(score), loss

    return sorted(choices, key=rank), failures


def _scores(choice: Chosen, metric: str, search: Search | None) -> ModelScores:
    candidate, runs = choice.candidate, choice.runs
    return ModelScores(
        name=candidate.name,
        options=candidate.options,
        validation=Score.of(run.validation for run in runs),
        test=Score.of((run.tests[metric] for run in runs), (run.left_out for run in runs)),
        parameters=runs[choice.number].parameters,
        hurried=any(run.hurried for run in runs),
        seconds=float(np.mean([run.seconds for run in runs])),
        histories=[run.history for run in runs],
        trials=search.trials if search else [],
        architecture=candidate.wanted.architecture,
        weights={part.name: weight for weight, part, _ in choice.parts if part is not candidate},
        targets={name: Score.of(run.targets[name][1] for run in runs) for name in runs[0].targets},
    )


def _winner_call(best: Candidate, arguments: Mapping[str, Any], models: Any) -> str:
    splitting = (option.name for option in fields(SplitOptions) if option.name != "seed")
    shared = {name: arguments[name] for name in ("lift", *splitting, "task", "metric", "refit", "seed")}
    model = best.entry.name if best.entry.plugin is None or isinstance(models, str) else best.entry
    return call_text(evaluate.train, {"model": model, **shared, "options": best.options})


def _notes(
    experiment: Experiment, searches: Mapping[str, Search], candidates: Mapping[str, Candidate]
) -> Iterator[str]:
    yield from tuning_notes(experiment.plan.splits, searches)
    plain = [
        name
        for name, model in candidates.items()
        if not experiment.lift_for(model) and name not in (FEATURES_ONLY, TREES)
    ]
    if experiment.lift and plain:
        yield f"The graph is not lifted by {experiment.lift.name} for the models of graphs: {', '.join(plain)}."


def _time_notes(
    rows: Sequence[ModelScores], searches: Mapping[str, Search], tune: int, time: float | None, started: float
) -> Iterator[str]:
    if time is None:
        return
    if names := ", ".join(row.name for row in rows if row.hurried):
        yield f"These were cut short to keep to the time, and may do better with more: {names}."
    if made := [len(search.trials) for search in searches.values() if search.unfinished]:
        yield f"There was time for {max(made)} of the {tune} trials of each model."
    if (taken := perf_counter() - started) > time:
        yield f"It took {taken:.0f} s, which is over the time, since preparing the data and trees cannot be cut short."


def _usual_threads(data: Dataset) -> int | None:
    """Rounding depends on the threads, so their number follows from the data, and not from where a run is done."""
    columns = sum(some.numbers.size + some.text.size for some in data.attributes.values())
    return None if columns + NUMBERS_PER_CELL * sum(data.complex.counts) > LARGE else 1
