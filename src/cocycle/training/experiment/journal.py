"""Finished runs, kept beside the results to come, so that a command that was stopped goes on from there."""

import shutil
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any, Self

import torch

from cocycle import files
from cocycle.training.experiment.runs import Run
from cocycle.training.fingerprint import fingerprint
from cocycle.training.fitting.checkpoint import reserved, salvage
from cocycle.training.fitting.distributed import team
from cocycle.training.fitting.loop import History
from cocycle.training.tensor_file import Format
from cocycle.workers import release

FORMAT = Format("run", "train", "run.safetensors", "cocycle_run", 1)
UNFINISHED, TRIALS = ".unfinished", ".trials"
SAVING = ".saving"  # names the job that is writing its results, and may write them again if it is stopped
_PREDICTED = "(predicted)"


class Journal:
    """Entries are named by all that they depend on, so those of other data or options are never taken for these.

    Within ``with journal:``, no other command can use the folder.

    Parameters
    ----------
    out
        The folder of the results. Without one, nothing is kept.
    results
        The names of the files that will be written there.
    shared
        What every entry depends on.
    """

    def __init__(self, out: str | PathLike[str] | None, results: Iterable[str], overwrite: bool, *shared: Any) -> None:
        self.out = None if out is None else Path(out)
        self.results, self.overwrite, self._held = list(results), overwrite, ExitStack()
        self._shared = fingerprint(release(), *shared) if out is not None or team().size > 1 else ""
        team().require_same(self._shared)

    def __enter__(self) -> Self:
        self.overwrite |= team().read(self.out and self.out / SAVING) == self._shared.encode()
        self._held.enter_context(reserved(self.out, self.results, self.overwrite))
        if self.out is not None and team().leads:
            for folder in (UNFINISHED, TRIALS):
                files.sweep(self.out / folder)
        return self

    def __exit__(self, *error: object) -> None:
        self._held.close()

    def find(self, key: Any, lasting: bool = False) -> Run | None:
        if (found := salvage(FORMAT, self._path(key, lasting))) is None:
            return None
        plain, weights = found
        predicted = weights.pop(_PREDICTED).numpy() if _PREDICTED in weights else None
        return Run(history=History(*plain.pop("history")), **plain, weights=weights, predicted=predicted)

    def keep(self, key: Any, run: Run, lasting: bool = False) -> None:
        """``lasting`` entries stay after the results are written."""

        def write() -> None:
            if (path := self._path(key, lasting)) and (checkpoint := self.checkpoint(key)):
                plain = run._asdict()
                weights, predicted = plain.pop("weights"), plain.pop("predicted")
                tensors = weights if predicted is None else weights | {_PREDICTED: torch.from_numpy(predicted)}
                files.write({path: FORMAT.dumps(plain, tensors)}, overwrite=True)
                checkpoint.unlink(missing_ok=True)

        team().first(write)

    def checkpoint(self, key: Any) -> Path | None:
        """Where a run that is under way keeps its state."""
        return self._path((key, "checkpoint"), lasting=False)

    def finish(self, save: Callable[[Path, bool], None]) -> None:
        """Write the results by ``save(out, overwrite)``, and drop the entries that do not last."""

        def write() -> None:
            if self.out is None:
                return
            files.write({self.out / SAVING: self._shared.encode()}, overwrite=True)
            try:
                save(self.out, self.overwrite)
            except Exception:
                (self.out / SAVING).unlink()
                raise
            shutil.rmtree(self.out / UNFINISHED, ignore_errors=True)
            (self.out / SAVING).unlink()

        team().first(write)

    def _path(self, key: Any, lasting: bool) -> Path | None:
        if self.out is None:
            return None
        return self.out / (TRIALS if lasting else UNFINISHED) / f"{fingerprint(self._shared, key)}.safetensors"
