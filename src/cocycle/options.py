"""Options arrive as text from the command line and as values from Python; both are checked here."""

import math
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from inspect import signature
from numbers import Integral, Real
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from cocycle.errors import InputError, choose, require

_FLAGS = {"pretrained": "from", "flows": "flow"}
_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def assignments(texts: Iterable[str]) -> dict[str, str]:
    """
    >>> assignments(["stalk=2", "maps = general"])
    {'stalk': '2', 'maps': 'general'}
    """
    found = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"Expected KEY=VALUE, such as depth=3, but got {text!r}.")
        found[key.strip().replace("-", "_")] = value.strip()
    return found


def typed(given: Mapping[str, Any], *takers: Callable[..., Any]) -> list[dict[str, Any]]:
    """Share options out among dataclasses or functions, each converted to its annotated type."""
    hints = [_options_of(taker) for taker in takers]
    known = {key: hint for some in hints for key, hint in some.items()}
    values = {key: _convert(key, value, choose("option", key, known)) for key, value in given.items()}
    return [{key: value for key, value in values.items() if key in some} for some in hints]


def whole(name: str, count: Any) -> Any:
    """A Python integer, which JSON can hold as NumPy's cannot; or None for None."""
    sound = count is None or isinstance(count, Integral) or (isinstance(count, Real) and float(count).is_integer())
    require(sound, name, count, "whole")
    return None if count is None else int(count)


def as_flags(message: str) -> str:
    """Messages name Python's keywords, in backticks. This gives them as the command line takes them.

    >>> as_flags('Pass `overwrite=True`, `graph_id=` or `task="link"`.')
    'Pass --overwrite, --graph-id or --task link.'
    """

    def flag(found: re.Match[str]) -> str:
        name, value = _FLAGS.get(found[1], found[1]).replace("_", "-"), found[2]
        if value in ("", "True", "False"):
            return f"--no-{name}" if value == "False" else f"--{name}"
        return f"--{name} {shlex.quote(value.strip(chr(34)))}"

    return re.sub(r'`([a-z_]+)=("[^"`]*"|\w*)`', flag, message)


def _options_of(taker: Callable[..., Any]) -> dict[str, Any]:
    hints = get_type_hints(taker)
    return {name: hints[name] for name in signature(taker).parameters if is_plain(hints.get(name))}


def is_plain(hint: Any) -> bool:
    """Whether values of this type can be typed in a shell and stored as JSON."""
    if get_origin(hint) in (Union, UnionType):
        return is_plain(get_args(hint)[0])
    return get_origin(hint) is Literal or hint in (bool, int, float, str)


def _convert(key: str, value: Any, hint: Any) -> Any:
    if get_origin(hint) is Literal:
        return choose(key, str(value).lower(), {str(name).lower(): name for name in get_args(hint)})
    if kinds := get_args(hint):  # something or None
        return None if value is None or value == "auto" else _convert(key, value, kinds[0])
    if hint is bool:
        return choose(key, str(value).lower(), _TRUTH)
    if hint is str:
        return str(value)
    try:
        if isinstance(value, str | (Integral if hint is int else Real)) and math.isfinite(hint(value)):
            return hint(value)
    except (ValueError, OverflowError):
        pass
    raise InputError(f"{key} is {value!r}, but must be a {'whole' if hint is int else 'finite'} number.")
