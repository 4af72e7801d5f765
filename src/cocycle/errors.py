"""The errors that users can put right themselves."""

from collections.abc import Mapping
from difflib import get_close_matches


class InputError(ValueError):
    """Data or options that cannot be used. The message says what came and what to do."""


class TooLarge(InputError):
    """A job past a stated limit of size, refused before the memory is taken."""


class Diverged(ArithmeticError):
    """Training or prediction produced numbers that are not finite."""


def choose[T](what: str, name: str, choices: Mapping[str, T]) -> T:
    """Look a name up, or refuse it with the names that exist."""
    if name in choices:
        return choices[name]
    near = get_close_matches(str(name), choices, n=1)
    guess = f" Did you mean {near[0]!r}?" if near else ""
    raise InputError(f"Unknown {what} {name!r}; expected one of: {', '.join(choices)}.{guess}")


def require(holds: bool, name: str, value: object, expected: str) -> None:
    """Refuse the value of an option unless a condition on it holds."""
    if not holds:
        raise InputError(f"{name} is {value!r}, but must be {expected}.")


def require_seed(seed: int) -> None:
    require(0 <= seed < 2**32, "seed", seed, "from 0 to 2³² − 1")


def require_rate(name: str, rate: float) -> None:
    """Refuse a chance of dropping that is negative, or that would leave nothing."""
    require(0 <= rate < 1, name, rate, "at least 0 and below 1")
