"""Several models on the same splits, tuned if asked, and the winner on validation."""

import sys
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from cocycle.catalogue import architecture
from cocycle.data import Dataset, Source, as_dataset
from cocycle.errors import InputError, choose, require
from cocycle.training.comparison.contest import Contest, Failure, Field, Options
from cocycle.training.comparison.search import Search, require_optuna
from cocycle.training.comparison.standings import FILES, Comparison, Contender
from cocycle.training.experiment.journal import Journal
from cocycle.training.experiment.request import Request, whole
from cocycle.training.experiment.result import Score
from cocycle.training.experiment.runs import FEATURES_ONLY, Role, Run
from cocycle.training.experiment.shortlist import shortlist
from cocycle.training.experiment.train import result_of
from cocycle.training.fitting.settings import Settings
from cocycle.training.metrics import Metric
from cocycle.training.task import Link
from cocycle.workers import Workers, on_threads

USUAL_RUNS, MOST_STORED_RUNS = 5, 10
MOST_TRIALS = 10_000
NUMBERS_PER_CELL = 32
LARGE = 2**25  # numbers in a run, above which it takes all the threads, and runs go one at a time
TUNING_NOTE = (
    "Options were tuned on the first split's validation part. Other splits test some of those items, "
    "which flatters their scores a little."
)


def compare(
    data: Source,
    models: str | Sequence[str] | None = None,
    *,
    tune: int = 0,
    lift: str | None = None,
    runs: int | None = None,
    folds: int | None = None,
    split: str | Sequence[float] | None = None,
    shots: int | None = None,
    task: str | None = None,
    metric: str | None = None,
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
        Names from `models`. By default a short list for the domain.
    tune
        The number of trials for each model, scored on the first split's validation part. The best runs on every split.
    runs
        By default the stored splits, up to ten, or else five.
    jobs, cluster, threads
        The number of local processes, or the address of a Ray cluster; and the threads of each run. By default a run
        has one thread and each core a process, unless the data is large.
    out, overwrite
        Save the comparison and its winner in this folder. If the call is stopped, the same call goes on from there.
    options
        Each goes to the models that have it, and is not tuned. ``nsp={"stalk": 2}`` sets one model's.
    """
    arguments = {name: value for name, value in locals().items() if name not in ("data", "command")}
    tune = whole("tune", tune)
    require(0 <= tune <= MOST_TRIALS, "tune", tune, f"from 0 to {MOST_TRIALS:,}")
    data = as_dataset(data, labelled=task != Link.kind)
    names = shortlist(data) if models is None else _named(models)
    fixed = _shared_out(options, list(dict.fromkeys([*names, FEATURES_ONLY])))
    if runs is None and folds is None:
        stored = len(data.splits) * (split is None and shots is None and task != Link.kind)
        runs = min(stored, MOST_STORED_RUNS) if stored > 1 else USUAL_RUNS
    request = Request(lift, task, metric, runs, folds, split, shots, seed).plain()
    threads = _usual_threads(data) if threads is None else threads
    workers, say = Workers(jobs, cluster, threads, device), _say if progress else lambda line: None
    with on_threads(threads):  # what is computed here must round as it does in the runs
        field = Field(data, request, "cpu" if cluster else device, {})  # the driver of a cluster needs no GPU
        baseline = field.runner(FEATURES_ONLY, fixed[FEATURES_ONLY])  # refuses what is wrong for every model
        terms = request._replace(runs=None, metric=baseline.metric.name)
        with Journal(out, FILES, overwrite, data, terms) as journal:
            searches = _searches(field, fixed, tune) if tune else {}
            contest = Contest(field._replace(device=device), workers, journal, cluster is None, say)
            with workers:
                contest.tune(searches, fixed)
                chosen = {name: (searches[name].best if name in searches else {}) | dict(fixed[name]) for name in fixed}
                outcomes = contest.on_every_split(chosen, len(baseline.study.plan.splits))
            comparison = _judged(field, names, chosen, outcomes, searches, baseline.metric, arguments)
            journal.finish(lambda folder, overwrite: comparison.save(folder, overwrite, command))
    return comparison


def _judged(
    field: Field,
    names: list[str],
    chosen: Mapping[str, dict[str, Any]],
    outcomes: Mapping[str, list[Run | Failure]],
    searches: Mapping[str, Search],
    metric: Metric,
    arguments: dict[str, Any],
) -> Comparison:
    """Rank the named models that ran on every split. The mean validation loss settles a tie."""
    done = {name: [run for run in some if isinstance(run, Run)] for name, some in outcomes.items()}
    failures = {name: why for name, some in outcomes.items() for why in some if not isinstance(why, Run)}
    if FEATURES_ONLY in failures or set(names) <= set(failures):
        raise failures.get(FEATURES_ONLY) or failures[names[0]]

    def standing(name: str) -> tuple[float, float]:
        score, loss = np.mean([(run.validation, run.validation_loss) for run in done[name]], axis=0)
        return -metric.merit(score), loss

    ranked = sorted((name for name in names if name not in failures), key=standing)
    runs = {Role.MODEL: done[ranked[0]], Role.FEATURES: done[FEATURES_ONLY]}
    winner = result_of(field.runner(ranked[0], chosen[ranked[0]]), lambda trial, number, role: runs[role][number])
    contenders = [_contender(name, chosen[name], done[name], metric.name, searches.get(name)) for name in ranked]
    first, *others = winner.runner.study.plan.splits
    flattered = bool(searches) and any(np.isin(first.validation, other.test).any() for other in others)
    notes = (*winner.notes, *[TUNING_NOTE] * flattered)
    return Comparison(contenders, winner, {name: str(why) for name, why in failures.items()}, notes, arguments)


def _named(models: str | Sequence[str]) -> list[str]:
    listed = models.replace(",", " ").split() if isinstance(models, str) else models
    require(len(listed) > 0, "models", models, "some names, like nsp,gcn")
    return list(dict.fromkeys(architecture(name).name for name in listed))


def _shared_out(options: Options, names: list[str]) -> dict[str, Options]:
    """Each model's options. One that no model has is refused."""
    own: dict[str, dict[str, Any]] = {}
    for name, some in options.items():
        if isinstance(some, Mapping):  # a model may be spelt in several ways
            own.setdefault(architecture(name).name, {}).update(some)
    common = {name: value for name, value in options.items() if not isinstance(value, Mapping)}
    known = {name: Settings.of(architecture(name), {}).to_dict() for name in names}
    for name in own:
        choose("model to set options of", name, known)
    for option in common:
        choose("option", option, {key: None for some in known.values() for key in some})
    shared: dict[str, Options] = {}
    for name in names:
        given = {key: value for key, value in common.items() if key in known[name]}
        if name == FEATURES_ONLY:
            given = {key: value for key, value in given.items() if key not in ("labels", "spread") and value != "loops"}
        given |= own.get(name, {})
        if Settings.of(architecture(name), given).evidence.asked_for and name == FEATURES_ONLY:
            raise InputError(f"In a comparison {name} is the baseline of the features alone, so it takes no labels.")
        shared[name] = {
            key: value for _, part in Settings.typed(architecture(name), given) for key, value in part.items()
        }
    return shared


def _searches(field: Field, fixed: Mapping[str, Options], trials: int) -> dict[str, Search]:
    require_optuna()
    searches = {}
    for name, options in fixed.items():
        try:
            runner = field.runner(name, options)
            trial, settings, *_ = runner.setup(runner.trial(0), 0)
        except InputError:  # its runs will give the reason
            continue
        idle = {*options, *["pooling"] * (trial.rank is not None)}
        usual = {key: value for key, value in settings.to_dict().items() if key not in idle}
        searches[name] = Search(usual, runner.metric, len(trial.split.validation), trials, field.request.seed)
    return searches


def _usual_threads(data: Dataset) -> int | None:
    """Rounding depends on the threads, so their number follows from the data, and not from where a run is done."""
    columns = sum(some.numbers.size + some.text.size for some in data.attributes.values())
    return None if columns + NUMBERS_PER_CELL * sum(data.complex.counts) > LARGE else 1


def _contender(name: str, options: dict[str, Any], runs: list[Run], metric: str, search: Search | None) -> Contender:
    return Contender(
        name=name,
        options=options,
        validation=Score(tuple(run.validation for run in runs)),
        test=Score(tuple(run.tests[metric] for run in runs)),
        parameters=runs[0].parameters,
        seconds=float(np.mean([run.seconds for run in runs])),
        histories=[run.history for run in runs],
        trials=search.attempts if search else [],
    )


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
