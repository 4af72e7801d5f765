"""``report.html``, for a result and for a comparison."""

import platform
import shlex
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from inspect import getdoc
from typing import Any

import numpy as np
import torch

from cocycle.catalogue.depiction import depict
from cocycle.data.molecules import chemistry
from cocycle.data.summary import statistics
from cocycle.data.summary.inspection import inspect, summary_rows
from cocycle.options import as_flags
from cocycle.report import distributions, scores
from cocycle.report.drawing import clipped
from cocycle.report.page import Block, Charts, Code, Equations, Facts, Pairs, Picture, Section, Table, page
from cocycle.training import verdicts
from cocycle.training.callbacks import History
from cocycle.training.experiment import FEATURES
from cocycle.training.importance import FEWEST_PASSES, affordable_passes
from cocycle.training.leaderboard import Leaderboard
from cocycle.training.metrics import Array
from cocycle.training.results import TITLES, Evaluation, Score
from cocycle.training.verdicts import Scale

MOST_NOTES, MOST_TARGETS, MOST_INPUTS, LONGEST_TEXT = 40, 50, 15, 1000
MOST_DRAWN, MOST_RANKED = 6, 20_000  # molecules
PACKAGES = ("cocycle", "torch", "numpy", "scipy", "numba", "pandas")

_PAIRED = (
    "A lead is the difference on the same split, signed so that more is better. Intervals are at 95%. "
    "A score's shows only how the runs vary; a lead's also allows for the size and overlap of the test sets."
)


def result_page(result: Evaluation, command: Sequence[str] | None = None) -> str:
    sections = [
        _summary(verdicts.of_result(result), command),
        _notes(result.notes),
        Section("Scores", _scores(result)),
        *_details(result, _learning(result)),
        _repetition(command, result.call, result, [("threads", str(torch.get_num_threads()))]),
    ]
    return _page(f"{result.name} on {result.data}", result, sections)


def comparison_page(comparison: Leaderboard, call: str, command: Sequence[str] | None = None) -> str:
    won, skipped = comparison.winner, [f"{name} was skipped: {why}" for name, why in comparison.skipped.items()]
    sections = [
        _summary(verdicts.of_comparison(comparison), command),
        _notes([*skipped, *comparison.notes]),
        Section("Scores", _leaderboard(comparison)),
        Section("Tuning", _tuning(comparison)),
        *_details(won, [*_every_curve(comparison), *_learning(won)]),
        _repetition(command, call, won, []),
    ]
    return _page(f"Models compared on {won.data}", won, sections)


def _summary(answers: dict[str, str], command: Sequence[str] | None) -> Section:
    return Section(
        "Summary", [Facts({ask: as_flags(answer) if command else answer for ask, answer in answers.items()})]
    )


def _page(title: str, result: Evaluation, sections: Sequence[Section]) -> str:
    subtitle = clipped(f"{result.task[0].upper()}{result.task[1:]}; {result.splits}", LONGEST_TEXT)
    return page(clipped(title, 200), subtitle, sections).decode()


def _notes(notes: Sequence[str]) -> Section:
    more = [f"... and {len(notes) - MOST_NOTES:,} more, in metrics.json."] if len(notes) > MOST_NOTES else []
    return Section("Notes", [*(clipped(note, LONGEST_TEXT) for note in notes[:MOST_NOTES]), *more])


def _details(result: Evaluation, learning: Sequence[Block]) -> list[Section]:
    """What both pages say of the model that was saved."""
    name = result.name
    run = f", in run {result.best_run + 1}" if len(result.histories) > 1 else ""
    settings = [(key, _setting(value)) for key, value in result.settings.items()]
    return [
        Section(f"The test scores of {name} on each target", _targets(result)),
        Section(f"The test predictions of {name}{run}", _tested(result)),
        Section("The worst-predicted molecules", _worst_molecules(result)),
        Section(f"What {name} relies on{run}", _importance(result)),
        Section("Learning curves", learning),
        Section("The data", _data(result)),
        Section(f"The model: {name}", _model(result)),
        Section(f"The settings of {name}{run}", [Pairs(settings, dense=True)]),
    ]


def _scores(result: Evaluation) -> list[Block]:
    name, scale = result.name, Scale.of(result)
    rivals = [key for key in result.baselines if key != FEATURES or not result.candidate.is_own_baseline]
    tests = {name: result.test} | {TITLES.get(key, key): result.baselines[key] for key in rivals}
    columns = {"validation": {name: scale.spread(result.validation)}}
    for other in result.other_metrics:
        some = {name: other.test} | {TITLES.get(key, key): other.baselines[key] for key in rivals}
        columns[f"test {other.metric}"] = {title: scale.spread(score) for title, score in some.items()}
    return _score_table(result, tests, columns, "")


def _leaderboard(comparison: Leaderboard) -> list[Block]:
    won, scale, models = comparison.winner, Scale.of(comparison.winner), comparison.models
    tests = {model.name: model.test for model in models}
    columns = {
        "validation": {model.name: scale.spread(model.validation) for model in models},
        "s per run": {model.name: f"{model.seconds:,.2f}" for model in models},
        "parameters": {model.name: f"{model.parameters:,}" for model in models},
    }
    tests |= comparison.baselines
    return _score_table(won, tests, columns, "Models are in the order of their validation scores. ")


def _score_table(
    result: Evaluation, tests: Mapping[str, Score], columns: Mapping[str, Mapping[str, str]], remark: str
) -> list[Block]:
    """The test scores of the result's model and its rivals, with further ``columns`` for some of them."""
    name, scale, runs = result.name, Scale.of(result), len(result.test.runs)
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
    if runs == 1:
        return [Table(rows, remark), Charts(charts, "")]
    caption = "Small dots are runs. A bar wholly to the right of the dashed line is a clear lead."
    return [Table(rows, remark + _PAIRED), Charts(charts, caption)]


def _tuning(comparison: Leaderboard) -> list[Block]:
    models, scale = [model for model in comparison.models if model.trials], Scale.of(comparison.winner)
    if not models:
        return []
    rows = [["", "options chosen", "trials", "pruned", "failed"]]
    for model in models:
        chosen = ", ".join(f"{key}={_setting(value)}" for key, value in model.options.items()) or "the defaults"
        counts = len(model.trials), sum(t.pruned for t in model.trials), sum(t.validation is None for t in model.trials)
        rows.append([model.name, chosen, *map(str, counts)])
    tried = {model.name: [trial.validation for trial in model.trials] for model in models}
    return [Table(rows, labels=2), scores.search(tried, comparison.winner.metric, scale.sign)]


def _targets(result: Evaluation) -> list[Block]:
    if not result.targets:
        return []
    caption = f"The first {MOST_TARGETS}; metrics.json has all." if len(result.targets) > MOST_TARGETS else ""
    rows = [[clipped(cell, 100) for cell in row] for row in result.target_rows()[: MOST_TARGETS + 1]]
    return [Table(rows, caption, labels=2)]


def _tested(result: Evaluation) -> list[Block]:
    test, task = np.sort(result.fold.split.test), result.fold.task
    table = result.fold.table(result.lifted, result.predicted)
    rows, ids = np.flatnonzero(table["split"] == "test"), [name for name in task.id_columns if name in table]

    def naming(items: Array) -> list[Sequence[object]]:
        return [ids, *table.iloc[rows[items]][ids].itertuples(index=False)]

    return task.prediction_plots(result.predicted[test], result.fold.truth[test], naming)


def _worst_molecules(result: Evaluation) -> list[Block]:
    fold, molecules = result.fold, result.lifted.molecules
    if molecules is None or fold.rank is not None:
        return []
    test, loss = fold.split.test[:MOST_RANKED], fold.task.loss_metric
    merits = [loss.signed(loss(result.predicted[[item]], fold.truth[[item]])) for item in test]
    worst = test[np.argsort(merits, kind="stable")[:MOST_DRAWN]]
    legends = [clipped(str(name), 30) for name in result.lifted.identify(None)["id"][worst]]
    if fold.task.single_valued:
        predicted, (target,) = fold.task.columns(result.predicted[worst])["prediction"], result.experiment.data.targets
        shown = (f"{guess:.3g}" if isinstance(guess, float) else guess for guess in predicted)
        pairs = zip(legends, target.labels[worst], shown, strict=True)
        legends = [
            f"{name}\ntrue {clipped(str(true), 12)}, predicted {clipped(str(guess), 12)}" for name, true, guess in pairs
        ]
    return [
        Picture(chemistry.drawing(molecules.smiles[worst].tolist(), legends), "The test molecules of highest loss.")
    ]


def _importance(result: Evaluation) -> list[Block]:
    if affordable_passes(result.scored_model, result.fold.data) < FEWEST_PASSES:
        return ["On data of this size, permutation importance takes long. In Python, `result.importance` gives it."]
    if result.importance.empty:
        return []
    drops = {clipped(str(name), 40): Score((drop,)) for name, drop in result.importance.dropna()[:MOST_INPUTS].items()}
    chart = scores.intervals("Permutation importance", f"loss of validation {result.metric}", drops, zero=True)
    caption = (
        "How much worse the validation score is once one input is shuffled. Columns that repeat each other share "
        "their importance, and a value near 0 may be chance."
    )
    return [Charts([chart], caption)]


def _curve(history: History) -> scores.Curve:
    validated = [epoch.number for epoch in history.epochs if epoch.validation is not None]
    return scores.Curve(history.losses, validated, history.scores, history.best_epoch)


def _learning(result: Evaluation) -> list[Block]:
    if not result.histories[result.best_run].scores:  # as in zero-shot prediction
        return []
    curves = list(map(_curve, result.histories))
    blocks: list[Block] = [scores.learning_curves(curves, result.best_run, result.metric, result.name)]
    if curves[result.best_run].best_epoch > 0.9 * result.settings["epochs"]:
        blocks.append("It was still improving near the last epoch, so more epochs may help.")
    return blocks


def _every_curve(comparison: Leaderboard) -> list[Block]:
    curves = {model.name: _curve(model.histories[0]) for model in comparison.models if model.histories[0].scores}
    return [scores.validation_curves(curves, comparison.winner.metric)] if len(curves) > 1 else []


def _data(result: Evaluation) -> list[Block]:
    fold, data = result.fold, result.experiment.data
    rows = [(name, clipped(text, LONGEST_TEXT)) for name, text in summary_rows(inspect(data))]
    parts = ", ".join(f"{len(part):,} {name}" for name, part in fold.split._asdict().items())
    rows.append((f"{fold.items} in run {result.best_run + 1}", parts))
    charts = [distributions.degrees(statistics.degrees(data.complex))] if any(data.complex.counts[1:]) else []
    return [Pairs(rows), Charts(charts + (fold.task.target_plots(data.target) if data.target else []), "")]


def _model(result: Evaluation) -> list[Block | None]:
    model, network = result.model.architecture, getattr(result.model, "network", None)
    depiction = depict(model)
    about = " ".join((getdoc(model) or "").replace("`", "").split())
    size = " ".join(f"Its {key} is {result.settings[key]}." for key in ("depth", "width") if key in result.settings)
    if network is not None and hasattr(network, "readout"):
        pooled = f", after {network.head.pooling} pooling over each complex" if network.rank is None else ""
        size += f" {'An MLP' if network.head.readout == 'mlp' else 'A linear'} readout follows{pooled}."
    caption = "One layer, from top to bottom. A dashed arrow carries a cell's own features."
    return [
        f"{about} Source: {model.paper}." if model.paper else about,
        f"{size} In all there are {result.parameters:,} parameters. The model is {model.symmetry}.",
        Picture(depiction.diagram, caption) if depiction.diagram else None,
        Equations(depiction.equations, depiction.key) if depiction.equations else None,
    ]


def _setting(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_setting, value)) or "–"
    if isinstance(value, Mapping):
        return clipped(", ".join(f"{name}={_setting(some)}" for name, some in value.items()), LONGEST_TEXT)
    return "–" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _repetition(command: Sequence[str] | None, call: str, result: Evaluation, more: list[tuple[str, str]]) -> Section:
    said, code = "In Python, on the same data:", call
    if command is not None:
        said, code = "From the same folder, with another --out:", shlex.join(command)
    versions = [(name, version(name)) for name in PACKAGES] + [("Python", platform.python_version())]
    machine = [("system", f"{platform.system()} {platform.machine()}"), ("device", result.experiment.device)]
    return Section("To repeat this", [said, Code(code), Pairs(versions + machine + more, dense=True)])
