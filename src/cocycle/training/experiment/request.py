"""What a user asks to have predicted, and how it is to be split and scored."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

from cocycle.errors import require


class Request(NamedTuple):
    """Those arguments of `train`, of which ``shares`` is its ``split``."""

    lift: str | None
    task: str | None
    metric: str | None
    runs: int | None
    folds: int | None
    shares: str | Sequence[float] | None
    shots: int | None
    seed: int

    def plain(self) -> "Request":
        """With counts that can be written as JSON, as NumPy's cannot."""
        return self._replace(**{name: whole(name, getattr(self, name)) for name in ("runs", "folds", "shots", "seed")})


def whole(name: str, count: Any) -> Any:
    """A Python integer, or None for None."""
    sound = count is None or isinstance(count, Integral) or (isinstance(count, Real) and float(count).is_integer())
    require(sound, name, count, "whole")
    return None if count is None else int(count)
