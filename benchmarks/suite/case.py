"""What the suite measures."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.timing import Job


class Peak(float):
    """The MB of another process, as the result of a job that ran in it."""


@dataclass(frozen=True)
class Case:
    """``prepare(edges)`` does what is not timed, and gives the job. The smallest input has ``edges`` edges.

    A peer is a case too, of the part "peer". Cases that name the same one share its measurements.
    """

    part: str
    name: str
    input: str
    prepare: Callable[[int], Job]
    edges: int
    peers: tuple["Case", ...] = ()

    @property
    def key(self) -> tuple[str, str, str]:
        return self.part, self.name, self.input
