"""A search for one model's hyperparameters, which sees validation scores and nothing else."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from cocycle.errors import InputError
from cocycle.training.callbacks import Epoch
from cocycle.training.metrics import Metric

ROUND = 4  # trials that are proposed together, however many processes there are, so that the search is the same
RANDOM_TRIALS = 8
RUNGS = (100, 200, 400, 800)  # validations after which a trial must keep up with the median

COUNTING = ("accuracy", "balanced_accuracy", "f1")  # these move in steps, as single items change sides

FACTORS = {
    "lr": (1 / 4, 3),
    "weight_decay": (1 / 10, 10),
    "dropout": (1 / 3, 2),
    "input_dropout": (0, 3 / 2),
    "step": (1 / 2, 3 / 2),
}
MOST_DROPOUT = 0.85
INPUT_DECAYS = (0, 5, 15)  # times the usual weight decay
CHOICES: dict[str, Sequence[Any]] = {
    "maps": ("diagonal", "orthogonal", "general"),
    "stalk": (2, 3, 4),
    "second_linear": (False, True),
    "layer_norm": (False, True),
    "pooling": ("learned", "sum", "mean", "max"),
}


class Trial(NamedTuple):
    """One trial. ``validation`` is None if it failed, and the best so far if it was ``pruned``."""

    options: dict[str, Any]
    validation: float | None
    pruned: bool


@dataclass
class Pruner:
    """A callback that stops a trial at a rung where its best validation score is below that rung's threshold."""

    metric: Metric
    thresholds: Mapping[int, float]
    scores: list[float] = field(default_factory=list)
    pruned: bool = False

    def __call__(self, epoch: Epoch, network: object) -> bool:
        if epoch.validation is not None:
            self.scores.append(self.metric.signed(epoch.validation))
            self.pruned = len(self.scores) in self.thresholds and max(self.scores) < self.thresholds[len(self.scores)]
        return self.pruned


class Search:
    """Optuna's TPE, in a box around the ``usual`` options, which are the first trial.

    It is seeded, so telling it the same scores again brings it to the same state. That is how a search resumes.
    """

    def __init__(self, usual: Mapping[str, Any], metric: Metric, items: int, trials: int, seed: int) -> None:
        """``items`` is the size of the validation part."""
        optuna = require_optuna()
        sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed, constant_liar=True)
        self._space, self._study = _box(usual), optuna.create_study(direction="maximize", sampler=sampler)
        self._study.enqueue_trial({name: usual[name] for name in self._space})
        self._metric, self._items, self._left = metric, items, trials if self._space else 1
        self._open: list[tuple[Any, dict[str, Any]]] = []
        self._curves: list[list[float]] = []
        self._finished: list[tuple[float, float, dict[str, Any]]] = []
        self.trials: list[Trial] = []

    @property
    def best(self) -> dict[str, Any]:
        """Of the trials within a standard error of the best score, the one with the lowest validation loss.

        The highest of many accuracies on few items is mostly luck, and favours the least steady trials.
        """
        top = max((merit for merit, _, _ in self._finished), default=0.0)
        error = math.sqrt(top * (1 - top) / self._items) if self._metric.name in COUNTING else 0.0
        near = [(loss, options) for merit, loss, options in self._finished if merit >= top - error]
        return min(near, key=lambda trial: trial[0], default=(0.0, {}))[1]

    @property
    def unfinished(self) -> bool:
        """Whether it has options to try, and trials left."""
        return bool(self._space and self._left)

    def ask(self) -> dict[int, dict[str, Any]]:
        """The options of the next round's trials, by their numbers; none once the search is over."""
        trials = [self._study.ask(self._space) for _ in range(min(ROUND, self._left))]
        self._left -= len(trials)
        self._open = [(trial, _rounded(trial.params) if trial.number else {}) for trial in trials]
        return {trial.number: options for trial, options in self._open}

    @property
    def thresholds(self) -> dict[int, float]:
        """For each rung, the median of the best merits that the earlier trials had by then."""
        return {rung: float(np.median([max(c[:rung]) for c in self._curves])) for rung in RUNGS if self._curves}

    def tell(self, scores: Sequence[float], loss: float | None) -> None:
        """The validation scores of the next open trial, and its best epoch's loss, or None if it did not finish."""
        (trial, options), merits = self._open.pop(0), [self._metric.signed(score) for score in scores]
        worst = min((min(curve) for curve in self._curves), default=-math.inf)
        self._study.tell(trial, max(merits, default=worst))
        best = max(scores, key=self._metric.signed, default=None)
        self.trials.append(Trial(options, best, pruned=bool(scores) and loss is None))
        if merits:
            self._curves.append(merits)
        if merits and loss is not None:
            self._finished.append((max(merits), loss, options))


def require_optuna() -> ModuleType:
    try:
        import optuna
    except ImportError as error:
        raise InputError('`tune=` needs Optuna, which is not installed. Run: pip install "optuna>=4"') from error
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna


def _box(usual: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults already follow from the data's shape, so a few trials do most good near them."""
    kinds = require_optuna().distributions
    box = {name: kinds.CategoricalDistribution(CHOICES[name]) for name in CHOICES if name in usual}
    for name, (down, up) in FACTORS.items():
        if value := usual.get(name):
            most = min(up * value, MOST_DROPOUT) if name.endswith("dropout") else up * value
            box[name] = kinds.FloatDistribution(down * value, most, log=down > 0)
    if "input_decay" in usual and usual.get("input_dropout") and (decay := usual.get("weight_decay")):  # many features
        box["input_decay"] = kinds.CategoricalDistribution([float(factor * decay) for factor in INPUT_DECAYS])
    if depth := usual.get("depth"):
        box["depth"] = kinds.IntDistribution(max(depth // 2, 1), 2 * depth, log=True)
    if width := usual.get("width"):
        box["width"] = kinds.CategoricalDistribution([max(width // 2, 1), width, 2 * width])
    return box


def _rounded(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: float(f"{value:.2g}") if isinstance(value, float) else value for name, value in options.items()}
