"""Fill a folder with an entry's runs, and report on all that it then holds."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from cocycle import files
from cocycle.challenge import reports
from cocycle.challenge.entry import Entry
from cocycle.challenge.families import Families
from cocycle.challenge.folder import Folder
from cocycle.challenge.protocol import OFFICIAL, Protocol, grid
from cocycle.challenge.summary import Summary
from cocycle.challenge.trial import OBJECTIVES, rehearse, trial
from cocycle.training.predictor import usable
from cocycle.training.progress import epochs_bar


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
    protocol
        With any but the official one, the scores are not set beside the entrants'.
    """
    entry, runs, place = Entry.of(model, preset, lift, **options), grid(tasks, settings, seeds), usable(device)
    folder, families = Folder(Path(out), entry, protocol), Families(entry, protocol, root)
    folder.require_usable(reports.FILES)
    rehearse(runs, families)  # so that a mistaken entry does not take the folder
    folder.claim(reports.FILES)
    for chosen in folder.unfinished(runs):
        label = f"{chosen.task}, {chosen.setting}, seed {chosen.seed} ({runs.index(chosen) + 1} of {len(runs)})"
        families.tests()  # generating them is no part of the run's time
        measure = f"validation {OBJECTIVES[chosen.task].metric.name}"
        with epochs_bar(label, protocol.recipe.epochs, measure, progress) as on_epoch:
            outcome = trial(chosen, families, place, on_epoch)
        folder.add(outcome)
    with folder.lock("reports"):
        summary = Summary(entry, folder.outcomes(), official=protocol == OFFICIAL)
        written = reports.contents(summary, folder.id)
        files.write({folder.path / name: content for name, content in written.items()}, overwrite=True)
    return summary
