"""How the arguments of a function become the options of an entry."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import field, fields, make_dataclass
from typing import Any, NamedTuple

from cocycle import user_code
from cocycle.catalogue.entry import Architecture
from cocycle.errors import InputError
from cocycle.options import is_plain


class Option(NamedTuple):
    hint: Any
    default: Any


def parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Those that have names of their own, and so not ``*args`` and ``**kwargs``."""
    found = user_code.signature(function).parameters
    return {name: each for name, each in found.items() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}


def options_of(function: Callable[..., Any]) -> dict[str, Option]:
    """The arguments that have a default, and are annotated with a type that can be typed in a shell."""
    hints = user_code.type_hints(function)
    return {
        name: Option(hints[name] | None if each.default is None else hints[name], each.default)
        for name, each in parameters(function).items()
        if is_plain(hints.get(name)) and each.default is not each.empty
    }


def subclass[A: Architecture](
    base: type[A], name: str, options: Mapping[str, Option], doc: str | None, **attributes: Any
) -> type[A]:
    """A new entry, with more options or other defaults, and with class attributes."""
    inherited = {option.name for option in fields(base)}
    if taken := [key for key in options if key not in inherited and (hasattr(base, key) or key in attributes)]:
        raise InputError(
            f"{name} has an argument called {taken[0]}, which already means something in every model. Rename it."
        )
    declared = [(key, option.hint, field(default=option.default)) for key, option in options.items()]
    namespace = {"name": name, "__module__": __name__, **attributes}
    made = make_dataclass(name, declared, bases=(base,), namespace=namespace, frozen=True, kw_only=True)
    made.__module__, made.__doc__ = __name__, inspect.cleandoc(doc or "")
    return made
