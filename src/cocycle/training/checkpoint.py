"""The state of a run that is under way, from which it goes on as if it had never stopped."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import Tensor

from cocycle import files
from cocycle.errors import InputError
from cocycle.training.distributed import team
from cocycle.training.tensor_file import Format

FORMAT = Format("checkpoint", "train", "checkpoint.safetensors", "cocycle_checkpoint", 2)
SECONDS_BETWEEN = 10.0
MOST_OF_THE_TIME = 0.01  # that saving may take

State = tuple[dict[str, Any], dict[str, Tensor]]


class Checkpoint:
    """A file that is renewed every so often. In a team, only the first process's path counts."""

    def __init__(self, path: Path | None) -> None:
        self.path, self._due = path, time.monotonic() + SECONDS_BETWEEN

    def load(self) -> State | None:
        if (content := team().read(self.path)) is None:
            return None
        try:
            return FORMAT.loads(content, self.path)[1:]
        except InputError:
            warn_of_damage(self.path)
            return None

    def offer(self, state: Callable[[], State]) -> None:
        """Save the state, if it is time to."""

        def save() -> None:
            if self.path is not None and (started := time.monotonic()) >= self._due:
                files.write({self.path: FORMAT.dumps(*state())}, overwrite=True)
                ended = time.monotonic()
                self._due = ended + max(SECONDS_BETWEEN, (ended - started) / MOST_OF_THE_TIME)

        team().first(save)


def warn_of_damage(path: Path | None) -> None:
    """What a stopped command left is only named if it is damaged, since its work can be done again."""
    if team().leads:
        logging.getLogger("cocycle").warning(f"{path} is damaged, so that run starts again.")
