"""Running the study in a folder, from which it resumes, and from which its tables and figures are made."""

import json
import time
from contextlib import nullcontext
from dataclasses import asdict, dataclass, fields
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console

from cocycle import files, layout
from cocycle.audit.contest import Contest
from cocycle.audit.experiments import EXPERIMENTS, LETTERS, PRESETS, Job
from cocycle.audit.findings import comparable, findings
from cocycle.audit.plain import plain
from cocycle.audit.protocol import FEW, Measured, Row, Run, Shortcut
from cocycle.data import Dataset
from cocycle.errors import Diverged, InputError, choose
from cocycle.report import Plot, Section, Table, page, render
from cocycle.report.study_figures import figures
from cocycle.workers import Workers
from cocycle.workers.ledger import Ledger

FORMAT_VERSION = 1
RESULTS, PAGE, STATISTICS = "results.json", "study.html", "statistics.json"
KINDS: dict[str, Any] = {"networks": Run, "ridges": Shortcut, "contests": Contest}
DIGITS = 5

Done = dict[Job, list[Row]]


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """For each finished experiment, a row per run and set of test graphs. A run that ``diverged`` has no scores."""

    preset: str
    experiments: dict[str, pd.DataFrame]

    def tables(self) -> dict[str, list[Table]]:
        return {name: findings(name, rows) for name, rows in self.experiments.items()}

    def to_dict(self) -> dict[str, Any]:
        tables = {name: [{"caption": t.caption, "rows": t.rows} for t in some] for name, some in self.tables().items()}
        return {"format_version": FORMAT_VERSION, "preset": self.preset, "experiments": tables}

    def __repr__(self) -> str:
        tables = [(name, table) for name, some in self.tables().items() for table in some]
        return "\n\n".join(f"{name}: {t.caption}\n{layout.table([('', *row) for row in t.rows])}" for name, t in tables)


def study(
    name: str,
    out: str | PathLike[str],
    *,
    quick: bool = False,
    root: str | PathLike[str] | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    threads: int | None = 1,
    progress: bool = True,
) -> Study:
    """Do the runs of an experiment that ``out`` lacks, and redraw all that it then holds.

    Parameters
    ----------
    name
        sweep, flattening, regular, ridge, scaling or recheck (also A to F), controls, loops, or all.
        ``quick`` is all with the quick preset, and ``redraw`` trains nothing.
    root
        Where generated graphs are kept.
    jobs, cluster, threads
        Where the runs are made: see `cocycle.workers.Workers`. By default, on one thread each, in a process per core.
    """
    choices = {each: [each] for each in EXPERIMENTS} | {letter: [each] for letter, each in LETTERS.items()}
    choices |= {"all": list(EXPERIMENTS), "quick": list(EXPERIMENTS), "redraw": []}
    wanted, folder = choose("study", name.lower(), choices), Path(out)
    ledger = Ledger(folder, FORMAT_VERSION)
    with Workers(jobs, cluster, threads) as workers:
        preset, done = _open(ledger, "quick" if quick or name.lower() == "quick" else "full", redraw=not wanted)
        plans = {each: list(runs(PRESETS[preset])) for each, runs in EXPERIMENTS.items()}
        needed = dict.fromkeys(job for each in wanted for job in plans[each] if job not in done)
        _make(ledger.missing(needed), ledger, workers, None if root is None else Path(root), progress)

    with ledger.lock("reports") if wanted else nullcontext():
        others = dict.fromkeys(job for some in plans.values() for job in some if job not in done)
        done |= {job: ledger.record(job, ["rows"])["rows"] for job in others if ledger.file(job).exists()}
        finished = {each: _frame(some, done) for each, some in plans.items() if all(job in done for job in some)}
        if not finished:
            raise InputError(
                f"{folder} holds no finished experiment. Run one, as in `cocycle study sweep --out {folder}`."
            )
        found = Study(preset, finished)
        files.write({folder / RESULTS: _results(preset, done)} | _drawn(found, folder), overwrite=True)
    return found


def _make(missing: list[Job], ledger: Ledger, workers: Workers, root: Path | None, progress: bool) -> None:
    console, numbers = Console(stderr=True, quiet=not progress, markup=False, highlight=False), count(1)

    def supplies(job: Job) -> tuple[Dataset, bytes | None]:
        weights = ledger.file(job, ".safetensors")
        return job.load(root), weights.read_bytes() if weights.exists() else None

    def keep(job: Job, made: tuple[Measured, float]) -> None:
        (rows, weights), seconds = made
        if weights is not None:
            files.write({ledger.file(job, ".safetensors"): weights}, overwrite=True)
        ledger.write(ledger.file(job), {"rows": plain(rows, DIGITS)})
        console.print(
            f"{next(numbers)} of {len(missing)}: {job}{' diverged' * ('diverged' in rows[0])} in {seconds:.1f} s"
        )

    ledger.fill(missing, workers, _measure, None, supplies, keep)


def _measure(_: None, item: tuple[Job, tuple[Dataset, bytes | None]]) -> tuple[Measured, float]:
    (job, supplies), started = item, time.perf_counter()
    try:
        measured = job.measure(*supplies)
    except Diverged:
        measured = Measured([{"test": test, "diverged": True} for test in job.tests])
    return measured, time.perf_counter() - started


def _open(ledger: Ledger, preset: str, redraw: bool) -> tuple[str, Done]:
    """The preset and the runs of the study in a folder. A new study claims the folder first."""
    folder = ledger.path
    if not (folder / RESULTS).exists():
        if redraw:
            raise InputError(f"There is no {RESULTS} in {folder}. Give the folder that `cocycle study --out` wrote.")
        if taken := [name for name in (PAGE, STATISTICS, "figures") if (folder / name).exists()]:
            raise InputError(f"{folder / taken[0]} already exists, and no study wrote it. Choose another --out.")
        files.require_writable(folder / RESULTS, overwrite=True)
        with ledger.lock("reports"):
            if not (folder / RESULTS).exists():
                files.write({folder / RESULTS: _results(preset, {})})
    saved = ledger.read(folder / RESULTS, ["preset", *KINDS], "Move it away, or choose another --out.")
    done: Done = {}
    try:
        for name, kind in KINDS.items():
            for values in saved[name]["rows"]:
                row = dict(zip(saved[name]["columns"], values, strict=True))
                job = kind(**{field.name: row.pop(field.name) for field in fields(kind) if field.name in row})
                done.setdefault(job, []).append(row)
        PRESETS[saved["preset"]]
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{folder / RESULTS} does not hold the results of a study. Choose another --out.") from error
    if saved["preset"] != preset and not redraw:
        raise InputError(f"{folder} holds a {saved['preset']} study, and this one is {preset}. Choose another --out.")
    return saved["preset"], done


def _frame(jobs: list[Job], done: Done) -> pd.DataFrame:
    rows = [asdict(job) | {k: v for k, v in row.items() if v is not None} for job in jobs for row in done[job]]
    return pd.DataFrame([row | {"tested": FEW if row["test"] == "few" else row["many"]} for row in rows])


def _results(preset: str, done: Done) -> bytes:
    """A table for each kind of run, with a line per row."""
    parts = [f'"format_version": {FORMAT_VERSION}', f'"preset": "{preset}"']
    for name, kind in KINDS.items():
        rows = [asdict(job) | row for job in done if type(job) is kind for row in done[job]]
        columns = list(dict.fromkeys(column for row in rows for column in row))
        lines = ",\n".join(json.dumps([row.get(column) for column in columns], separators=(",", ":")) for row in rows)
        parts.append(f'"{name}": {{"columns": {json.dumps(columns)}, "rows": [\n{lines}]}}')
    return ("{" + ",\n".join(parts) + "}\n").encode()


def _drawn(found: Study, folder: Path) -> dict[Path, bytes]:
    plots: dict[str, list[Plot]] = {"holonomy": [], **{name: [] for name in found.experiments}}
    contents = {folder / STATISTICS: json.dumps(found.to_dict(), indent=1, ensure_ascii=False).encode()}
    kept = {name: comparable(rows) for name, rows in found.experiments.items()}
    whole = {name: rows for name, rows in kept.items() if "diverged" not in rows or rows.diverged.isna().all()}
    for name, section, plot in figures(whole):
        plots[section].append(plot)
        contents |= {folder / "figures" / f"{name}.{kind}": render(plot.figure, kind) for kind in ("svg", "pdf")}
    tables = found.tables()
    sections = [Section(name.capitalize(), [*tables.get(name, []), *some]) for name, some in plots.items()]
    size = "At full size." if found.preset == "full" else "The quick preset: too small to conclude anything from."
    return contents | {folder / PAGE: page("The holonomy study", f"{size} ± is the s.d. over seeds.", sections)}
