"""Fill a folder with an entry's runs, and report on all that it then holds."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Console

from cocycle import files
from cocycle.challenge import reports
from cocycle.challenge.entry import Entry
from cocycle.challenge.families import Development, Families, Graphs
from cocycle.challenge.folder import Folder
from cocycle.challenge.protocol import OFFICIAL, Protocol, Run, grid
from cocycle.challenge.summary import Summary
from cocycle.challenge.trial import OBJECTIVES, Outcome, Terms, rehearse, trial
from cocycle.training.fitting.progress import epochs_bar
from cocycle.training.prediction.predictor import usable
from cocycle.workers import Workers, on_threads


def run(
    model: str,
    out: str | PathLike[str],
    *,
    preset: str | None = None,
    tasks: Iterable[str] = (),
    settings: Iterable[str] = (),
    seeds: Iterable[int] = (),
    lift: str | None = None,
    root: str | PathLike[str] | None = None,
    device: str = "cpu",
    jobs: int | None = None,
    cluster: str | None = None,
    threads: int | None = 1,
    progress: bool = True,
    protocol: Protocol = OFFICIAL,
    **options: Any,
) -> Summary:
    """Make the runs that ``out`` lacks, and write ``results.json``, the heat maps and the summary there.

    Parameters
    ----------
    model, options
        A name from `models`, and options of the model, its readout and its encodings.
    out
        A new folder, or one that this entry has begun. Several processes may fill it at once.
    preset
        "submission" is the configuration that was entered for ``nsp`` or ``gauge``.
    tasks, settings, seeds
        Only these; by default all. The reports still cover every run in the folder.
    root
        Where the generated graphs are kept.
    jobs, cluster, threads
        Where the runs are made: see `cocycle.workers.Workers`. By default, on one thread each, in a process per core.
    protocol
        With any but the official one, the scores are not set beside the entrants'.
    """
    entry, runs = Entry.of(model, preset, lift, **options), grid(tasks, settings, seeds)
    if cluster is None:
        usable(device)
    folder, families = Folder(Path(out), entry, protocol), Families(entry, protocol, root)
    folder.require_usable(reports.FILES)
    with Workers(jobs, cluster, threads, device) as workers, on_threads(threads):  # encodings are rounded too
        rehearse(runs, families)  # so that a mistaken entry does not take the folder
        folder.claim(reports.FILES)
        if missing := folder.missing(runs):
            here = workers.stays_here(len(missing))
            console = Console(stderr=True, quiet=here or not progress, markup=False, highlight=False, soft_wrap=True)

            def keep(made: Run, outcome: Outcome) -> None:
                folder.add(outcome)
                console.print(f"{_label(made, runs)}: {len(outcome.validation)} epochs, score {outcome.score():.4g}")

            shared = _Shared(Terms(entry, protocol.recipe, device), families.tests(), runs, here and progress)
            console.print(f"Making {len(missing)} runs, up to {workers.room} at a time.")
            folder.fill(runs, workers, _make, shared, lambda chosen: families.development(chosen.setting), keep)
    with folder.lock("reports"):
        summary = Summary(entry, folder.outcomes(), official=protocol == OFFICIAL)
        written = reports.contents(summary, folder.id)
        files.write({folder.path / name: content for name, content in written.items()}, overwrite=True)
    return summary


class _Shared(NamedTuple):
    terms: Terms
    tests: dict[str, Graphs]
    runs: list[Run]
    bar: bool


def _make(shared: _Shared, item: tuple[Run, Development]) -> Outcome:
    (terms, tests, runs, bar), (chosen, development) = shared, item
    measure = f"validation {OBJECTIVES[chosen.task].metric.name}"
    with epochs_bar(_label(chosen, runs), terms.recipe.epochs, measure, bar) as on_epoch:
        return trial(chosen, terms, development, tests, on_epoch)


def _label(chosen: Run, runs: list[Run]) -> str:
    return f"{chosen.task}, {chosen.setting}, seed {chosen.seed} ({runs.index(chosen) + 1} of {len(runs)})"
