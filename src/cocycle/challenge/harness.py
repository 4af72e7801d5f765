"""Fill a folder with an entry's runs, and report on all that it then holds."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from cocycle import files
from cocycle.challenge import reports
from cocycle.challenge.entry import Entry
from cocycle.challenge.families import Families
from cocycle.challenge.folder import Folder
from cocycle.challenge.protocol import OFFICIAL, Protocol, grid
from cocycle.challenge.runs import ChallengeSpec
from cocycle.challenge.summary import Summary
from cocycle.data.lifting import Lift
from cocycle.training.distributed import usable
from cocycle.training.executor import Executor
from cocycle.workers import Workers, on_threads


def run(
    model: Any,
    out: str | PathLike[str],
    *,
    preset: str | None = None,
    tasks: Iterable[str] = (),
    settings: Iterable[str] = (),
    seeds: Iterable[int] = (),
    lift: Lift = None,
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
        Anything that `train` takes as a model, and options of the model, its readout and its encodings.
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
    entry = Entry.of(model, preset, lift, **options)
    specs = [ChallengeSpec(run, entry, protocol.recipe, device) for run in grid(tasks, settings, seeds)]
    if cluster is None:
        usable(device)
    folder, families = Folder(Path(out), entry, protocol), Families(entry, protocol, root)
    folder.require_usable(reports.FILES)
    with Workers(jobs, cluster, threads, device) as workers, on_threads(threads):  # encodings are rounded too
        graph = families.test(specs[0].id.setting).complex[:1]
        with torch.random.fork_rng([]):  # a dry run of each task, so that a mistaken entry does not take the folder
            for spec in {spec.id.task: spec for spec in specs}.values():
                spec.network(graph).eval()(graph)
        study_id = folder.claim(reports.FILES)
        if missing := [spec for spec in specs if folder.store.load(spec) is None]:
            executor = Executor(families.tests(), workers, lambda s: families.development(s.id.setting), (), progress)
            list(executor.run(missing, folder.store))
    with folder.store.lock("reports"):
        summary = Summary(entry, folder.outcomes(), official=protocol == OFFICIAL)
        written = reports.contents(summary, study_id)
        files.write({folder.path / name: content for name, content in written.items()}, overwrite=True)
    return summary
