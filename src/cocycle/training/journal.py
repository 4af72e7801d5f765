"""Finished runs, kept beside the results to come, so that a command that was stopped goes on from there."""

import shutil
from collections.abc import Iterable
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from cocycle import files
from cocycle.errors import InputError
from cocycle.training.fingerprint import fingerprint
from cocycle.training.loop import History
from cocycle.training.runs import Run
from cocycle.training.tensor_file import Format

FORMAT = Format("run", "train", "run.safetensors", "cocycle_run", 1)
_PREDICTED = "(predicted)"


class Journal:
    """Entries are named by all that they depend on, so those of other data or options are never taken for these.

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
        self.overwrite = overwrite
        if self.out is not None:
            for name in results:
                files.require_writable(self.out / name, overwrite)
            self._shared = fingerprint(version("cocycle"), *shared)

    def find(self, key: Any, lasting: bool = False) -> Run | None:
        """A damaged entry counts as none, and is made again."""
        if (path := self._path(key, lasting)) is None:
            return None
        try:
            _, plain, weights = FORMAT.load(path)
        except InputError:
            return None
        predicted = weights.pop(_PREDICTED).numpy() if _PREDICTED in weights else None
        return Run(history=History(*plain.pop("history")), **plain, weights=weights, predicted=predicted)

    def keep(self, key: Any, run: Run, lasting: bool = False) -> None:
        """``lasting`` entries stay after the results are written."""
        if (path := self._path(key, lasting)) is None:
            return
        plain = run._asdict()
        weights, predicted = plain.pop("weights"), plain.pop("predicted")
        tensors = weights if predicted is None else weights | {_PREDICTED: torch.from_numpy(predicted)}
        files.write({path: FORMAT.dumps(plain, tensors)}, overwrite=True)

    def checkpoint(self, key: Any) -> Path | None:
        """Where a run that is under way keeps its state."""
        return self._path((key, "checkpoint"), lasting=False)

    def finish(self) -> None:
        if self.out is not None:
            shutil.rmtree(self.out / ".unfinished", ignore_errors=True)

    def _path(self, key: Any, lasting: bool) -> Path | None:
        if self.out is None:
            return None
        return self.out / (".trials" if lasting else ".unfinished") / f"{fingerprint(self._shared, key)}.safetensors"
