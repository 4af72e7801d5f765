"""From a grid to its results: list the runs, make those that the store lacks, and gather them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from time import monotonic
from typing import Any

from cocycle.data.export import to_csv
from cocycle.errors import InputError
from cocycle.grid.file import DataEntry, GridSource, Row, as_keys, read_grid, within
from cocycle.grid.folder import LATEX, MARKDOWN, PAGE, RESULTS, UNFINISHED, claimed_folder
from cocycle.grid.loading import Loader
from cocycle.grid.page import benchmark_page
from cocycle.grid.results import Benchmark, DataScores, RowScores, spelt
from cocycle.grid.runs import RunScores, ScoredSpec, TrialSpec, reason
from cocycle.grid.tables import latex, markdown
from cocycle.training.distributed import usable
from cocycle.training.executor import Executor
from cocycle.training.experiment import Experiment, FitSpec
from cocycle.training.fingerprint import fingerprint
from cocycle.training.store import RunStore
from cocycle.training.trials import searches_for, tuned, tuning_notes
from cocycle.training.tune import Search
from cocycle.workers import Workers, on_threads

UNFINISHED_EVERY = 30  # seconds


def benchmark(
    grid: GridSource,
    out: str | PathLike[str] | None = None,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    threads: int = 1,
    device: str = "cpu",
    overwrite: bool = False,
    progress: bool = True,
) -> Benchmark:
    """Train every model of a grid on each of its data sets, with each lifting and choice of options.

    Parameters
    ----------
    grid
        The path of a TOML file, or a dict with the same keys. A dict may also hold whatever `train` takes as data, as
        a model or as a lifting.
    out
        The folder for results.csv, the tables and the page. It keeps each run's scores, so that none is repeated.
    jobs, cluster, threads, device
        As for `compare`.
    overwrite
        Replace files in ``out`` that a benchmark did not write, or that were edited since.
    """
    entries, workers = read_grid(grid), Workers(jobs, cluster, threads, device)
    loader = Loader(str(usable(device)) if cluster is None else "cpu")  # the driver of a cluster needs no GPU
    read = [path for entry in entries for path in entry.paths]
    with claimed_folder(out, overwrite, read) as folder, on_threads(threads):
        plans = {entry.name: _Plan.of(entry, loader) for entry in entries}

        def inputs(spec: TrialSpec) -> Experiment | str:
            plan = plans[spec.data]
            try:
                return replace(loader(plan.entry).prepared(plan.rows[spec.fit.candidate.name]), device=device)
            except Exception as error:
                return reason(error)

        executor = Executor(None, workers, inputs, progress=progress, checkpoints=cluster is None, keep_going=True)
        done: dict[str, RunScores] = {}
        written = monotonic()
        with workers:
            for specs in _stages(list(plans.values()), loader, executor, folder.store):
                for spec, result in executor.run(specs, folder.store):
                    done[str(spec)] = result if isinstance(result, RunScores) else RunScores(failure=reason(result))
                    if monotonic() - written > UNFINISHED_EVERY:
                        folder.write({UNFINISHED: to_csv(_gathered(plans, done).results)})
                        written = monotonic()
        found = _gathered(plans, done)
        if out is not None:
            tables = {RESULTS: to_csv(found.results), MARKDOWN: markdown(found).encode(), LATEX: latex(found).encode()}
            folder.write(tables | {PAGE: benchmark_page(found)})
    return found


@dataclass
class _Plan:
    """The runs on one data set, which need not be in memory. ``rows`` are by their titles."""

    entry: DataEntry
    rows: dict[str, Row]
    fingerprints: list[str]
    scores: DataScores

    @classmethod
    def of(cls, entry: DataEntry, loader: Loader) -> "_Plan":
        with within(f"data {entry.name!r}"):
            loaded = loader(entry)
        experiment, metric = loaded.experiment, loaded.experiment.metrics[0]
        rows = _titled([row._replace(lift=loaded.lift_for(row)) for row in entry.rows])
        described = entry.name, experiment.task.title(experiment.data), experiment.plan.description
        notes = tuple(map(as_keys, (*experiment.data.notes, *experiment.plan.notes)))
        return cls(
            entry, rows, loader.fingerprints[entry], DataScores(*described, metric.name, metric.signed(1), notes, [])
        )

    def spec[Spec: TrialSpec](self, kind: type[Spec], fit: FitSpec) -> Spec:
        lift = self.rows[fit.candidate.name].lift
        setting = fingerprint(self.fingerprints[fit.fold or 0], lift and (lift.name, lift.digest))
        return kind(self.entry.name, setting, fit)

    def specs(self, row: Row) -> list[ScoredSpec]:
        folds = len(self.fingerprints)
        return [self.spec(ScoredSpec, FitSpec(row.candidate, fold, folds)) for fold in range(folds)]

    def tune(self, loader: Loader, executor: Executor, store: RunStore) -> None:
        """Give each row its best options."""

        def run(fits: list[FitSpec]) -> dict[FitSpec, Any]:
            specs = {fit: self.spec(TrialSpec, fit) for fit in fits}
            results = {str(spec): result for spec, result in executor.run(specs.values(), store)}
            return {fit: results[str(spec)] for fit, spec in specs.items()}

        loaded, searches = loader(self.entry), dict[str, Search]()
        for title, row in self.rows.items():
            with suppress(Exception):  # its runs will give the reason
                searches |= searches_for(loaded.prepared(row), {title: row.candidate}, self.entry.tune)
        best = tuned({title: row.candidate for title, row in self.rows.items()}, searches, run)
        self.rows |= {title: self.rows[title]._replace(candidate=candidate) for title, candidate in best.items()}
        notes = tuning_notes(loaded.experiment.plan.splits, searches)
        self.scores = replace(self.scores, notes=(*self.scores.notes, *notes))


def _titled(rows: Sequence[Row]) -> dict[str, Row]:
    """Each distinct row, under its label, its lifting, and the options that tell it from others with that label."""
    found: dict[str, Row] = {}
    for label in dict.fromkeys(row.label for row in rows):
        alike = [row for row in rows if row.label == label]
        options = [row.candidate.options for row in alike]
        agreed = {name for name, value in options[0].items() if all(some.get(name, ...) == value for some in options)}
        for row in {
            fingerprint(row.candidate.key, row.lift and (row.lift.name, row.lift.digest)): row for row in alike
        }.values():
            differing = spelt({name: value for name, value in row.candidate.options.items() if name not in agreed})
            details = ", ".join(filter(None, [row.lift.name if row.lift else "", differing]))
            title = f"{label} ({details})" if details else label
            if title in found:
                raise InputError(f'Two different models are both called {title}. Give one a label = "...".')
            found[title] = row._replace(candidate=replace(row.candidate, name=title))
    return found


def _stages(plans: Sequence[_Plan], loader: Loader, executor: Executor, store: RunStore) -> Iterator[list[ScoredSpec]]:
    """The runs, in lists that each keep all the workers busy. A search must end before its runs can be listed."""
    untuned = [plan for plan in plans if not plan.entry.tune]
    yield [spec for plan in untuned for row in plan.rows.values() for spec in plan.specs(row)]
    for plan in plans:
        if plan.entry.tune:
            plan.tune(loader, executor, store)
            yield [spec for row in plan.rows.values() for spec in plan.specs(row)]


def _gathered(plans: Mapping[str, _Plan], done: Mapping[str, RunScores]) -> Benchmark:
    def scores(plan: _Plan, row: Row) -> RowScores:
        names = map(str, plan.specs(row))
        runs = {number: done[name] for number, name in enumerate(names, 1) if name in done}
        lift = row.lift.name if row.lift else next((run.lift for run in runs.values() if run.lift), "")
        return RowScores(row.candidate.name, row.label, lift, row.candidate.options, runs)

    return Benchmark(
        {
            name: replace(plan.scores, rows=[scores(plan, row) for row in plan.rows.values()])
            for name, plan in plans.items()
        }
    )
