"""``report.html``, for a result and for a comparison."""

import platform
import shlex
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from inspect import getdoc, signature
from typing import Any

import numpy as np
import torch

from cocycle.catalogue.depiction import depict
from cocycle.data.summary import statistics
from cocycle.data.summary.inspection import inspect, summary_rows
from cocycle.report import distributions, predictions, scores
from cocycle.report.charts import clipped
from cocycle.report.page import Block, Charts, Code, Equations, Facts, Pairs, Picture, Section, Table, page
from cocycle.training.comparison.compare import compare
from cocycle.training.comparison.standings import Comparison
from cocycle.training.experiment.result import TITLES, Result, Score
from cocycle.training.experiment.runs import Role
from cocycle.training.experiment.train import train
from cocycle.training.fitting.loop import History
from cocycle.training.fitting.recipe import Recipe
from cocycle.training.metrics import Array
from cocycle.training.reporting import verdicts
from cocycle.training.reporting.verdicts import Scale
from cocycle.training.task import Classification, Link

MOST_NOTES, LONGEST_TEXT = 40, 1000
PACKAGES = ("cocycle", "torch", "numpy", "scipy", "numba", "pandas")

_NO_PART_OF_THE_RESULT = ("out", "overwrite", "progress", "jobs", "cluster")
_PAIRED = (
    "A lead is the difference on the same split, signed so that more is better. Intervals are Student's, at 95%. "
    "Runs share data, so they show the variation between splits and seeds, not the uncertainty about other data."
)


def result_page(result: Result, command: Sequence[str] | None = None) -> str:
    runner = result.runner
    asked = runner.request._asdict()
    keywords = {"model": runner.entry.name, "split": asked.pop("shares"), **asked, **runner.options}
    keywords |= {"device": str(runner.device), "pretrained": runner.source and _Variable("pretrained")}
    sections = [
        Section("Summary", [Facts(verdicts.of_result(result))]),
        _notes(result.notes),
        Section("Scores", _scores(result)),
        *_details(result, _learning(result)),
        _repetition(command, train, keywords, result),
    ]
    return _page(f"{runner.entry.name} on {result.data}", result, sections)


def comparison_page(comparison: Comparison, command: Sequence[str] | None = None) -> str:
    won, arguments = comparison.winner, dict(comparison.arguments)
    options = arguments.pop("options")
    keywords = {name: value for name, value in arguments.items() if name not in _NO_PART_OF_THE_RESULT} | options
    skipped = [f"{name} was skipped: {why}" for name, why in comparison.skipped.items()]
    sections = [
        Section("Summary", [Facts(verdicts.of_comparison(comparison))]),
        _notes([*skipped, *comparison.notes]),
        Section("Scores", _standings(comparison)),
        Section("Tuning", _tuning(comparison)),
        *_details(won, [*_race(comparison), *_learning(won)]),
        _repetition(command, compare, keywords, won),
    ]
    return _page(f"Models compared on {won.data}", won, sections)


def _page(title: str, result: Result, sections: Sequence[Section]) -> str:
    subtitle = clipped(f"{result.task[0].upper()}{result.task[1:]}; {result.splits}", LONGEST_TEXT)
    return page(clipped(title, 200), subtitle, [section for section in sections if section.blocks]).decode()


def _notes(notes: Sequence[str]) -> Section:
    more = [f"... and {len(notes) - MOST_NOTES:,} more, in metrics.json."] * (len(notes) > MOST_NOTES)
    return Section("Notes", [*(clipped(note, LONGEST_TEXT) for note in notes[:MOST_NOTES]), *more])


def _details(result: Result, learning: Sequence[Block]) -> list[Section]:
    """What both pages say of the model that was saved."""
    name = result.runner.entry.name
    run = f", in run {result.best_run + 1}" * (len(result.histories) > 1)
    settings = [(key, _setting(value)) for key, value in result.settings.items()]
    return [
        Section(f"The test predictions of {name}{run}", _tested(result)),
        Section("Learning curves", learning),
        Section("The data", _data(result)),
        Section(f"The model: {name}", _model(result)),
        Section(f"The settings of {name}{run}", [Pairs(settings, dense=True)]),
    ]


def _scores(result: Result) -> list[Block]:
    name, scale = result.runner.entry.name, Scale.of(result)
    rivals = [key for key in result.baselines if key != Role.FEATURES or Role.FEATURES in result.runner.roles]
    tests = {name: result.test} | {TITLES.get(key, key): result.baselines[key] for key in rivals}
    columns = {"validation": {name: scale.spread(result.validation)}}
    for other in result.other_metrics:
        some = {name: other.test} | {TITLES.get(key, key): other.baselines[key] for key in rivals}
        columns[f"test {other.metric}"] = {title: scale.spread(score) for title, score in some.items()}
    return _league(result, tests, columns, "")


def _standings(comparison: Comparison) -> list[Block]:
    won, scale, models = comparison.winner, Scale.of(comparison.winner), comparison.models
    tests = {model.name: model.test for model in models}
    columns = {
        "validation": {model.name: scale.spread(model.validation) for model in models},
        "s per run": {model.name: f"{model.seconds:,.2f}" for model in models},
        "parameters": {model.name: f"{model.parameters:,}" for model in models},
    }
    tests |= comparison.baselines
    return _league(won, tests, columns, "Models are in the order of their validation scores. ")


def _league(
    result: Result, tests: Mapping[str, Score], columns: Mapping[str, Mapping[str, str]], remark: str
) -> list[Block]:
    """The test scores of the result's model and its rivals, with further ``columns`` for some of them."""
    name, scale, runs = result.runner.entry.name, Scale.of(result), len(result.test.runs)
    leads = {rival: scale.lead(result.test, test) for rival, test in tests.items() if rival != name}
    paired = {
        f"test {result.metric}": {rival: scale.spread(test) for rival, test in tests.items()},
        f"lead of {name}": {rival: scale.spread(lead, signed=True) for rival, lead in leads.items()},
    }
    if runs > 1:
        paired["runs won"] = {rival: f"{sum(run > 0 for run in lead.runs)} of {runs}" for rival, lead in leads.items()}
    every = paired | dict(columns)
    rows = [["", *every], *([rival, *(column.get(rival, "") for column in every.values())] for rival in tests)]
    charts = [
        scores.intervals("Test scores", result.metric, tests, marked=name),
        scores.intervals(f"The lead of {name} over each", f"lead in {result.metric}", leads, zero=True),
    ]
    caption = "Small dots are runs. A bar wholly to the right of the dashed line is a clear lead."
    return [Table(rows, remark + _PAIRED * (runs > 1)), Charts(charts, caption * (runs > 1))]


def _tuning(comparison: Comparison) -> list[Block]:
    models, scale = [model for model in comparison.models if model.trials], Scale.of(comparison.winner)
    if not models:
        return []
    rows = [["", "options chosen", "trials", "stopped early", "failed"]]
    for model in models:
        chosen = ", ".join(f"{key}={_setting(value)}" for key, value in model.options.items()) or "the defaults"
        counts = len(model.trials), sum(t.pruned for t in model.trials), sum(t.validation is None for t in model.trials)
        rows.append([model.name, chosen, *map(str, counts)])
    tried = {model.name: [trial.validation for trial in model.trials] for model in models}
    return [Table(rows, labels=2), scores.search(tried, comparison.winner.metric, scale.sign)]


def _tested(result: Result) -> list[Block]:
    test, task, table = np.sort(result.trial.split.test), result.model.task, result.predictions
    predicted, truth = result.predicted[test], result.trial.truth[test]
    named_by = ("source", "target", "complex") if isinstance(task, Link) else ("id", "hyperedge", "complex")
    rows, ids = np.flatnonzero(table["split"] == "test"), [name for name in named_by if name in table]

    def naming(items: Array) -> list[Sequence[object]]:
        return [ids, *table.iloc[rows[items]][ids].itertuples(index=False)]

    if isinstance(task, Link):
        return predictions.of_links(predicted[:, 1], truth == 1, naming)
    if isinstance(task, Classification):
        return predictions.of_classes(predicted, truth, list(map(str, task.classes)), naming)
    return predictions.of_values(predicted, truth, naming, flows=task.oriented)


def _curve(history: History, every: int) -> scores.Curve:
    validated = np.minimum(every * np.arange(1, len(history.scores) + 1), len(history.losses))
    return scores.Curve(history.losses, validated.tolist(), history.scores, history.best_epoch)


def _learning(result: Result) -> list[Block]:
    if not result.histories[result.best_run].losses:  # zero-shot
        return []
    curves = [_curve(history, result.settings["validate_every"]) for history in result.histories]
    blocks: list[Block] = [scores.learning_curves(curves, result.best_run, result.metric, result.runner.entry.name)]
    saved = curves[result.best_run]
    if saved.best_epoch > 0.9 * result.settings["epochs"]:
        blocks.append("It was still improving near the last epoch, so more --epochs may help.")
    return blocks


def _race(comparison: Comparison) -> list[Block]:
    curves = {
        model.name: _curve(model.histories[0], model.options.get("validate_every", Recipe.validate_every))
        for model in comparison.models
    }
    return [scores.validation_curves(curves, comparison.winner.metric)] * (len(curves) > 1)


def _data(result: Result) -> list[Block]:
    trial, data = result.trial, result.runner.data
    rows = [(name, clipped(text, LONGEST_TEXT)) for name, text in summary_rows(inspect(data))]
    parts = ", ".join(f"{len(part):,} {name}" for name, part in trial.split._asdict().items())
    rows.append((f"{'pairs' if isinstance(trial.task, Link) else 'items'} in run {result.best_run + 1}", parts))
    charts = [distributions.degrees(statistics.degrees(data.complex))] * any(data.complex.counts[1:])
    if isinstance(trial.task, Classification):
        sizes = np.bincount(trial.truth[trial.truth >= 0], minlength=trial.task.outputs)
        charts.append(distributions.class_sizes(dict(zip(map(str, trial.task.classes), sizes, strict=True))))
    elif data.target is not None and not isinstance(trial.task, Link):
        charts.append(distributions.values(trial.truth[data.target.known], clipped(data.target.name, 50)))
    return [Pairs(rows), Charts(charts, "")]


def _model(result: Result) -> list[Block]:
    network = result.model.network
    model, depiction = network.architecture, depict(network.architecture)
    pooled = f", after the {network.head.pooling} over each complex" * (network.rank is None)
    readout = f" A{'n MLP' if network.head.readout == 'mlp' else ' linear'} readout follows{pooled}."
    about = " ".join((getdoc(model) or "").replace("`", "").split())
    return [
        f"{about} Source: {model.paper}.",
        f"It has {model.depth} layer{'s' * (model.depth > 1)} like the one below, of width {model.width}."
        + readout * hasattr(network, "readout")
        + f" In all there are {result.parameters:,} parameters. The model is {model.symmetry}.",
        Picture(depiction.diagram, "One layer, from top to bottom. A dashed arrow carries a cell's own features."),
        Equations(depiction.equations, depiction.key),
    ]


def _setting(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_setting, value)) or "–"
    if isinstance(value, Mapping):
        return clipped(", ".join(f"{name}={_setting(some)}" for name, some in value.items()), LONGEST_TEXT)
    return "–" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


class _Variable(str):
    """Stands in a call for a value that cannot be written out."""

    __repr__ = str.__str__


def _repetition(
    command: Sequence[str] | None, function: Callable[..., Any], keywords: Mapping[str, Any], result: Result
) -> Section:
    if command is None:
        usual = {name: some.default for name, some in signature(function).parameters.items()}
        given = {name: value.tolist() if hasattr(value, "tolist") else value for name, value in keywords.items()}
        words = [f"{name}={value!r}" for name, value in given.items() if name not in usual or value != usual[name]]
        said, code = "In Python, on the same data:", f"cocycle.{function.__name__}({', '.join(['data', *words])})"
    else:
        said, code = "From the same folder, with another --out:", shlex.join(command)
    versions = [(name, version(name)) for name in PACKAGES] + [("Python", platform.python_version())]
    machine = [("system", f"{platform.system()} {platform.machine()}"), ("device", str(result.runner.device))]
    threads = [("threads", str(torch.get_num_threads()))] * (function is train)
    return Section("To repeat this", [said, Code(code), Pairs(versions + machine + threads, dense=True)])
