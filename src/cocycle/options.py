"""Options arrive as text from the command line and as values from Python; both are checked here."""

import json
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
_STRING = r'"(?:[^"\\]|\\["\\bfnrt]|\\u[0-9a-f]{4})*"'  # as both JSON and Python write it
_KEYWORD = rf"`(?P<name>[a-z_]+)=(?:(?P<text>{_STRING}|\[{_STRING}(?:, {_STRING})*\])|(?P<word>\w*))`"
_QUOTED_FLAG = r"""--[a-z-]+ (?:'[^']*'|"'")+"""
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


def keyword(name: str, value: str | list[str]) -> str:
    """A keyword argument as a message names it, for a value from the user's data, which may need escaping.

    >>> print(keyword("ignore", ["age", "size (cm)"]))
    `ignore=["age", "size (cm)"]`
    """
    return f"`{name}={json.dumps(value, ensure_ascii=False)}`"


def as_flags(message: str) -> str:
    """Messages name Python's keywords, in backticks. This gives them as the command line takes them.

    A flag's quoted value is left as it is, so a message that is translated twice stays safe to paste into a shell.

    >>> as_flags('Pass `overwrite=True`, `graph_id=`, `task="link"` or `ignore=["a", "b c"]`.')
    "Pass --overwrite, --graph-id, --task link or --ignore a --ignore 'b c'."
    """

    def flag(found: re.Match[str]) -> str:
        if found["name"] is None:
            return found[0]
        name = _FLAGS.get(found["name"], found["name"]).replace("_", "-")
        if (name, found["word"]) == ("directed", "False"):
            return "--undirected"
        if found["word"] in ("", "True", "False"):
            return f"--no-{name}" if found["word"] == "False" else f"--{name}"
        value = found["word"] or json.loads(found["text"], strict=False)
        values = value if isinstance(value, list) else [value]
        return " ".join(f"--{name} {shlex.quote(one)}" for one in values)

    return re.sub(f"{_KEYWORD}|{_QUOTED_FLAG}", flag, message)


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
