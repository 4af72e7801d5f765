"""Sharing a budget of wall time among runs."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from cocycle.workers import Workers

SHORTEST = 0.05  # seconds, for a run that must be made although the time is up


@dataclass(frozen=True)
class TimeLimit:
    """Says how long each run may take, as it starts. Each gets an equal share of what is left.

    So if the cheap runs go first, the time that they leave goes to the costly ones.

    Attributes
    ----------
    deadline
        A time of `perf_counter`.
    required
        The names of the models that run whatever the time.
    """

    deadline: float
    workers: Workers
    required: Collection[str] = ()

    @property
    def left(self) -> float:
        return self.deadline - perf_counter()

    def shared_among(self, specs: Sequence[Any]) -> Callable[[Any], float | None]:
        """The seconds that each of these runs may take: None is no limit, and 0 no time.

        They will start in this order. Any that are passed over were done before.
        """
        names = list(map(str, specs))

        def seconds(spec: Any) -> float | None:
            if self.deadline == math.inf:
                return None
            still = len(names) - names.index(str(spec))
            share = self.left / math.ceil(still / self.workers.room)
            return max(share, SHORTEST) if share > 0 or spec.candidate.name in self.required else 0.0

        return seconds
