"""Tuning several models side by side, on the first split of an experiment."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cocycle.data import Split
from cocycle.errors import InputError, require
from cocycle.options import whole
from cocycle.training.config import Candidate
from cocycle.training.experiment import Experiment, FitResult, FitSpec
from cocycle.training.tune import Search, require_optuna

MOST_TRIALS = 10_000
TUNING_NOTE = (
    "Hyperparameters were tuned on the first split's validation part. Other splits test some of those items, "
    "which flatters their scores a little."
)


def trial_count(tune: Any) -> int:
    """The argument ``tune``, checked."""
    count = whole("tune", tune)
    require(0 <= count <= MOST_TRIALS, "tune", count, f"from 0 to {MOST_TRIALS:,}")
    if count:
        require_optuna()
    return int(count)


def searches_for(experiment: Experiment, candidates: Mapping[str, Candidate], trials: int) -> dict[str, Search]:
    """A search for each network, over the options that the user did not set."""
    searches = {}
    for name, candidate in candidates.items():
        if not (trials and candidate.entry.trains):
            continue
        fold = experiment.fold(0)
        try:
            estimator = experiment.network(FitSpec(candidate))
            applies = {"pooling": fold.rank is None, "input_decay": estimator.takes_input_decay(fold)}
        except InputError:  # its runs will give the reason
            continue
        defaults = estimator.config.to_dict().items()
        usual = {key: value for key, value in defaults if key not in candidate.options and applies.get(key, True)}
        searches[name] = Search(usual, fold.metric, len(fold.split.validation), trials, experiment.options.seed)
    return searches


def tuned(
    candidates: Mapping[str, Candidate],
    searches: Mapping[str, Search],
    run: Callable[[list[FitSpec]], Mapping[FitSpec, FitResult | Exception]],
    has_time: Callable[[], bool] = lambda: True,
) -> dict[str, Candidate]:
    """The searched models at their best options. ``run`` makes one round of all the models' trials."""

    def trying(name: str, options: Mapping[str, Any]) -> Candidate:
        return replace(candidates[name], options={**options, **candidates[name].options})

    while has_time() and (
        specs := [
            FitSpec(trying(name, options), trial=number, thresholds=search.thresholds)
            for name, search in searches.items()
            for number, options in search.ask().items()
        ]
    ):
        results = run(specs)
        for spec in specs:
            search = searches[spec.candidate.name]
            if isinstance(result := results[spec], FitResult):
                search.tell(result.history.scores, None if result.pruned else result.validation_loss)
            else:
                search.tell([], None)
    return {name: trying(name, search.best) for name, search in searches.items()}


def tuning_notes(splits: Sequence[Split], searches: Mapping[str, Search]) -> Iterator[str]:
    first, *others = splits
    scored = any(trial.validation is not None for search in searches.values() for trial in search.trials)
    if scored and any(np.isin(first.validation, other.test).any() for other in others):
        yield TUNING_NOTE
