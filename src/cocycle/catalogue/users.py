"""How a user's object becomes an entry of the catalogue."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any, get_type_hints

import torch
from torch import nn

from cocycle import plugins, user_code
from cocycle.catalogue.entry import Architecture, Entry
from cocycle.catalogue.functions import Option, options_of, parameters, subclass
from cocycle.catalogue.modules import SUPPLIED, example_arguments, module_entry
from cocycle.catalogue.survey import scheme_entry
from cocycle.errors import InputError
from cocycle.options import is_plain
from cocycle.scheme import Scheme

Resolved = tuple[Entry, dict[str, Any]]

_EXPECTED = "a name, a Scheme, an Architecture, or a function that returns a Scheme, an Architecture or an nn.Module"

# So that one object always gives one class, and equal options give equal architectures. It holds the objects too,
# so that their ids stay theirs.
_made: dict[tuple[int, str, str, str], tuple[Any, Resolved]] = {}


def resolve_object(model: Any, name: str | None = None) -> Resolved:
    """Without a ``name``, the model takes the one under which it is registered, or else its own."""
    if isinstance(model, nn.Module):
        kind = type(model).__name__
        raise InputError(
            f"The model is an instance of {kind}, but each run needs fresh weights. "
            f"Pass a function that builds one, such as lambda in_channels, width: {kind}(...)."
        )
    if not callable(model) and not isinstance(model, Scheme | Architecture):
        raise InputError(f"The model is of type {type(model).__name__}, but must be {_EXPECTED}.")
    names = [key for key, value in plugins.registered("model").items() if value is model]
    name = name or (names[-1] if names else None)
    if name is None and isinstance(model, Architecture):
        entry = type(model) if model.plugin is None else resolve_object(type(model))[0]
        return entry, _fixed_by(model)
    if _is_entry(model):
        _check(model)
        user_code.pickle_by_value(model, *model._source)
        if name is None or (name, plugins.origin(model)) == (model.name, model.plugin):
            return model, {}
    name = name or plugins.default_name(model) or ("scheme" if isinstance(model, Scheme) else "model")
    plugin = plugins.origin(model)
    key = id(model), name, plugin, plugins.digest(model)
    if key not in _made:
        _made[key] = model, _make(model, name, {"plugin": plugin, "_source": (model,)})
    user_code.pickle_by_value(model)
    entry, fixed = _made[key][1]
    return entry, dict(fixed)


def _is_entry(model: Any) -> bool:
    return isinstance(model, type) and issubclass(model, Architecture)


def _make(model: Any, name: str, about: dict[str, Any]) -> Resolved:
    if _is_entry(model):
        return type(name, (model,), {"name": name, "__module__": __name__, "__doc__": model.__doc__, **about}), {}
    function = model if callable(model) else partial(_itself, model)
    doc = user_code.unwrapped(model).__doc__ if callable(model) else None
    example = _example(function, name)
    if isinstance(example, nn.Module):
        return module_entry(function, name, doc, **about), {}
    if not isinstance(example, Scheme | Architecture):
        kind = type(example).__name__
        raise InputError(
            f"{name} returned a value of type {kind}, but must return a Scheme, an Architecture or an nn.Module."
        )
    supplied = ("width", "depth", "dropout", "layer") if isinstance(example, Scheme) else ()
    _require_defaults(function, name, supplied)
    if isinstance(example, Scheme):
        return scheme_entry(function, name, doc, example.domain, infers_domain=True, **about), {}
    entry = _preset(function, example, name, doc or type(example).__doc__, about)
    return entry, _fixed_by(entry())


def _itself(value: Any, /) -> Any:
    return value


def _example(function: Callable[..., Any], name: str) -> Any:
    """What the function returns at its defaults, which shows what kind of function it is."""
    _require_defaults(function, name, (*SUPPLIED, "layer"))
    arguments = example_arguments(function)
    if "layer" in parameters(function) and parameters(function)["layer"].default is inspect.Parameter.empty:
        arguments["layer"] = 1
    try:
        with torch.random.fork_rng(devices=[]):
            return function(**arguments)
    except Exception as error:
        shown = ", ".join(f"{key}={value}" for key, value in arguments.items())
        raise InputError(f"The call {name}({shown}) failed. {user_code.failure(error)}") from error


def _require_defaults(function: Callable[..., Any], name: str, supplied: tuple[str, ...]) -> None:
    for key, parameter in parameters(function).items():
        if parameter.default is parameter.empty and key not in supplied:
            raise InputError(
                f"The argument {key} of {name} has no default. Give it one, or rename it: "
                "a function that builds a module is given in_channels, width, depth and dropout, by those names."
            )


def _check(entry: Entry) -> None:
    if entry.build is Architecture.build and entry.build_for is Architecture.build_for:
        raise InputError(f"{entry.__name__} builds no model. Give it a method build(self, channels, flow_channels).")
    options = {option.name for option in fields(entry)}
    for cls in entry.__mro__[: entry.__mro__.index(Architecture)]:
        annotated = {key for key, hint in user_code.annotations(cls).items() if "ClassVar" not in str(hint)}
        declared = annotated if "__dataclass_fields__" in vars(cls) else set()
        if ignored := sorted(((annotated - declared) - _ATTRIBUTES) | (options & vars(cls).keys() - declared)):
            raise InputError(
                f"{cls.__name__} sets {ignored[0]}, but not as an option, so it would be ignored. Annotate it, as in "
                "depth: int = 4, and put @dataclass(frozen=True, kw_only=True) above the class."
            )


_ATTRIBUTES = inspect.get_annotations(Architecture).keys() - {option.name for option in fields(Architecture)}


def _fixed_by(model: Architecture) -> dict[str, Any]:
    hints, fixed = get_type_hints(type(model)), {}
    for option in fields(model):
        if option.init and is_plain(hints[option.name]):
            fixed[option.name] = getattr(model, option.name)
        elif option.init and getattr(model, option.name) != option.default:
            raise InputError(
                f"The option {option.name} of {model.name} cannot be stored with a model. "
                "Options must be annotated as bool, int, float, str or Literal."
            )
    return fixed


def _preset(
    function: Callable[..., Architecture], example: Architecture, name: str, doc: str | None, about: dict[str, Any]
) -> Entry:
    """The class of the architecture that a function returns, with its values as defaults, and its arguments too."""
    base, usual, arguments = type(example), _fixed_by(example), options_of(function)
    _check(base)

    def follow_arguments(self: Architecture) -> None:
        made = function(**{key: getattr(self, key) for key in arguments})
        if type(made) is not base:
            raise InputError(f"{name} must always return the same class of architecture. Register one for each.")
        for key, value in _fixed_by(made).items():
            if key in arguments and value != getattr(self, key):
                raise InputError(
                    f"{name} changes its argument {key}, which is also an option of its result. Rename it."
                )
            if getattr(self, key) == usual[key]:
                object.__setattr__(self, key, value)
        base.__post_init__(self)

    hints = get_type_hints(base)
    options = {key: Option(hints[key], value) for key, value in usual.items()} | arguments
    return subclass(base, name, options, doc, __post_init__=follow_arguments, **about)
