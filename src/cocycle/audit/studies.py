"""Running the study in a folder, from which it resumes, and from which its tables and figures are made."""

import json
from contextlib import nullcontext
from dataclasses import asdict, dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from cocycle import files, layout
from cocycle.audit.experiments import EXPERIMENTS, LETTERS, PRESETS
from cocycle.audit.findings import comparable, findings
from cocycle.audit.readout_runs import ReadoutRun
from cocycle.audit.runs import FEW, NetworkRun, RidgeRun, Row, StudyRun
from cocycle.errors import InputError, choose
from cocycle.report import Plot, Section, Table, page, render
from cocycle.report.study_figures import figures
from cocycle.training.executor import Executor
from cocycle.training.store import RunStore, readable
from cocycle.workers import Workers

FORMAT_VERSION = 1
RESULTS, PAGE, STATISTICS = "results.json", "study.html", "statistics.json"
KINDS: dict[str, Any] = {"networks": NetworkRun, "ridges": RidgeRun, "contests": ReadoutRun}

Done = dict[StudyRun, list[Row]]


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
    store, cache = RunStore(folder, permanent=True), None if root is None else Path(root)
    with Workers(jobs, cluster, threads) as workers:
        preset, done = _open(folder, store, "quick" if quick or name.lower() == "quick" else "full", redraw=not wanted)
        plans = {each: list(runs(PRESETS[preset])) for each, runs in EXPERIMENTS.items()}
        executor = Executor(None, workers, lambda spec: (spec.load(cache), store.weights(spec)), progress=progress)
        for _ in executor.run((spec for each in wanted for spec in plans[each] if spec not in done), store):
            pass

    with store.lock("reports") if wanted else nullcontext():
        others = dict.fromkeys(spec for some in plans.values() for spec in some if spec not in done)
        done |= {spec: measured.rows for spec in others if (measured := store.load(spec))}
        finished = {each: _frame(some, done) for each, some in plans.items() if all(spec in done for spec in some)}
        if not finished:
            raise InputError(
                f"{folder} holds no finished experiment. Run one, as in `cocycle study sweep --out {folder}`."
            )
        found = Study(preset, finished)
        files.write({folder / RESULTS: _results(preset, done)} | _drawn(found, folder), overwrite=True)
    return found


def _open(folder: Path, store: RunStore, preset: str, redraw: bool) -> tuple[str, Done]:
    """The preset and the runs of the study in a folder. A new study claims the folder first."""
    if not (folder / RESULTS).exists():
        if redraw:
            raise InputError(f"There is no {RESULTS} in {folder}. Give the folder that `cocycle study --out` wrote.")
        if taken := [name for name in (PAGE, STATISTICS, "figures") if (folder / name).exists()]:
            raise InputError(f"{folder / taken[0]} already exists, and no study wrote it. Choose another `out=`.")
        files.require_writable(folder / RESULTS, overwrite=True)
        with store.lock("reports"):
            if not (folder / RESULTS).exists():
                files.write({folder / RESULTS: _results(preset, {})})
    done: Done = {}
    with readable(
        folder / RESULTS, (folder / RESULTS).read_bytes(), "Move it away, or choose another `out=`."
    ) as saved:
        for name, kind in KINDS.items():
            for values in saved[name]["rows"]:
                row = dict(zip(saved[name]["columns"], values, strict=True))
                spec = kind(**{field.name: row.pop(field.name) for field in fields(kind) if field.name in row})
                done.setdefault(spec, []).append(row)
        PRESETS[saved["preset"]]
    if saved["preset"] != preset and not redraw:
        raise InputError(f"{folder} holds a {saved['preset']} study, and this one is {preset}. Choose another `out=`.")
    return saved["preset"], done


def _frame(specs: list[StudyRun], done: Done) -> pd.DataFrame:
    rows = [asdict(spec) | {k: v for k, v in row.items() if v is not None} for spec in specs for row in done[spec]]
    return pd.DataFrame([row | {"tested": FEW if row["test"] == "few" else row["many"]} for row in rows])


def _results(preset: str, done: Done) -> bytes:
    """A table for each kind of run, with a line per row."""
    parts = [f'"format_version": {FORMAT_VERSION}', f'"preset": "{preset}"']
    for name, kind in KINDS.items():
        rows = [asdict(spec) | row for spec in done if type(spec) is kind for row in done[spec]]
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
