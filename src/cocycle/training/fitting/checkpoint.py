"""The state of a run that is under way, from which it goes on as if it had never stopped."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from torch import Tensor

from cocycle import files
from cocycle.errors import InputError
from cocycle.training.fitting.adam import Adam
from cocycle.training.fitting.distributed import team
from cocycle.training.tensor_file import Format, flattened, group

FORMAT = Format("checkpoint", "train", "checkpoint.safetensors", "cocycle_checkpoint", 1)
SECONDS_BETWEEN = 10.0
MOST_OF_THE_TIME = 0.01  # that saving may take

State = tuple[dict[str, Any], dict[str, dict[str, Tensor]]]
"""Plain values, and named groups of tensors."""


class Checkpoint:
    """A file that is renewed every so often. In a team, only the first process's path counts."""

    def __init__(self, path: Path | None) -> None:
        self.path, self._due = path, time.monotonic() + SECONDS_BETWEEN

    def load(self, *groups: str) -> State | None:
        found = salvage(FORMAT, self.path)
        return None if found is None else (found[0], {name: group(found[1], name) for name in groups})

    def offer(self, state: Callable[[], State]) -> None:
        """Save the state, if it is time to."""

        def save() -> None:
            if self.path is not None and (started := time.monotonic()) >= self._due:
                plain, groups = state()
                files.write({self.path: FORMAT.dumps(plain, flattened(groups))}, overwrite=True)
                ended = time.monotonic()
                self._due = ended + max(SECONDS_BETWEEN, (ended - started) / MOST_OF_THE_TIME)

        team().first(save)


def salvage(kind: Format, path: Path | None) -> tuple[dict[str, Any], dict[str, Tensor]] | None:
    """What a stopped command left at a path. A damaged file is named and passed over, since its work can be redone."""
    if (content := team().read(path)) is None:
        return None
    try:
        return kind.loads(content, path)[1:]
    except InputError:
        if team().leads:
            logging.getLogger("cocycle").warning(f"{path} is damaged, so that run starts again.")
        return None


def moments_of(optimizer: Adam) -> dict[str, Tensor]:
    return {f"{i}.{name}": x for i, some in optimizer.state.items() for name, x in some.items()}


def restore_moments(optimizer: Adam, moments: Mapping[str, Tensor]) -> None:
    state: dict[int, dict[str, Tensor]] = {}
    for key, value in moments.items():
        number, name = key.split(".")
        state.setdefault(int(number), {})[name] = value
    optimizer.load(state)


@contextmanager
def reserved(out: str | PathLike[str] | None, results: Iterable[str], overwrite: bool) -> Iterator[None]:
    """Hold the folder for some results, or refuse it now. A team has one, on its first process's machine."""

    def claim() -> None:
        if out is not None:
            for name in results:
                files.require_writable(Path(out) / name, overwrite)
            held.enter_context(files.claimed(Path(out)))

    with ExitStack() as held:
        team().first(claim)
        yield
