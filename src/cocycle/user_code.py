"""A user's functions and classes: what they depend on, whether they have changed, and how they reach a worker."""

import copy
import copyreg
import dis
import hashlib
import inspect
import re
import sys
import traceback
import typing
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

FILE_PREFIX = "cocycle_plugin_"
"""It starts the name of each module that was loaded from a plugin's file."""

_LIBRARIES = frozenset({"cocycle", "torch", "torch_geometric", *sys.stdlib_module_names})
_MUTATORS = frozenset({"add", "append", "extend", "setdefault", "update"})
_STATE = (list, dict, set, int, float, type(None))

# By id, each container that the user's code fills as it runs, with a copy of what it first held.
_filled: dict[int, tuple[Any, Any]] = {}


def digest(*values: Any) -> str:
    """A hash of functions, classes or schemes, and of all the user's code and constants that they refer to.

    It reads bytecode, so it is the same in every process of one version of Python, with or without the source file.
    Comments, docstrings, the code of libraries, and modules imported inside a function play no part.
    """
    hashed = hashlib.sha256(repr(_Dependencies(values).descriptions).encode()).hexdigest()[:16]
    return f"{hashed}.{sys.implementation.cache_tag}"


def has_changed(then: str, now: str) -> bool:
    """Whether two digests show an edit. Those of different versions of Python cannot."""
    return then != now and then.partition(".")[2] == now.partition(".")[2]


def pickle_by_value(*values: Any) -> None:
    """Have cloudpickle send the user's code behind these values, since a worker may be unable to import it.

    Installed packages still go by name.
    """
    import cloudpickle

    pickle_torch_modules_by_name()
    for definition in _Dependencies(values).definitions:
        if not definition.__module__ or _is_installed(definition.__module__):
            continue
        try:
            definition.__cocycle_module__ = _Module(definition.__module__)
        except TypeError:  # a compiled class, which can go only by name
            continue
        # Annotations that are strings could no longer be evaluated, away from their module.
        if written := annotations(definition):
            definition.__annotations__ = written | _evaluated(written, definition)
        for name in list(sys.modules):
            if name == definition.__module__ or name.startswith(_generated_prefix(definition)):
                cloudpickle.register_pickle_by_value(sys.modules[name])


def pickle_torch_modules_by_name() -> None:
    """Without this, cloudpickle fails on any function that uses `torch` and the word ``ops`` or ``classes``.

    It takes the function to need ``torch.ops`` or ``torch.classes``, which are not of the type of other modules.
    """
    for name, module in list(sys.modules.items()):
        if name.startswith("torch.") and isinstance(module, ModuleType) and type(module) is not ModuleType:
            copyreg.pickle(type(module), lambda module: (import_module, (module.__name__,)))


def unwrapped(function: Any) -> Any:
    """The function or class inside any `functools.partial`."""
    return unwrapped(function.func) if isinstance(function, partial) else function


def signature(function: Callable[..., Any]) -> inspect.Signature:
    """With the annotations as strings, if one of them names what only a type checker imports."""
    try:
        return inspect.signature(function)
    except NameError:
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.STRING)


def annotations(definition: Any) -> dict[str, Any]:
    """Those of a function or class; as strings, if one of them names what only a type checker imports."""
    try:
        return inspect.get_annotations(definition)
    except NameError:
        from annotationlib import Format, get_annotations

        return get_annotations(definition, format=Format.STRING)


def type_hints(function: Callable[..., Any]) -> dict[str, Any]:
    """The annotations of the arguments, without those that cannot be evaluated, such as a type checker's imports."""
    parameters = signature(function).parameters.values()
    written = {each.name: each.annotation for each in parameters if each.annotation is not each.empty}
    inner = unwrapped(function)
    return _evaluated(written, inspect.getattr_static(inner, "__init__") if isinstance(inner, type) else inner)


def failure(error: BaseException) -> str:
    """An exception, with the last line of the user's own code that it passed through."""
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not _is_installed(frame.f_globals.get("__name__", ""))
    ]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places, message = [(error.filename, error.lineno)], error.msg
    where = f" on line {places[-1][1]} of {Path(places[-1][0]).name}" if places else ""
    return f"{type(error).__name__}{where}: {message}"


def _evaluated(written: dict[str, Any], owner: Any) -> dict[str, Any]:
    module = sys.modules.get(getattr(owner, "__module__", ""))
    names = vars(typing) | getattr(inspect.unwrap(owner), "__globals__", vars(module) if module else {})
    hints = {}
    for name, hint in written.items():
        with suppress(Exception):
            hints[name] = eval(hint, names) if isinstance(hint, str) else hint
    return hints


def _is_installed(module: str) -> bool:
    package = module.partition(".")[0]
    if package == "__main__" or package.startswith(FILE_PREFIX):
        return False
    files = (getattr(sys.modules.get(name), "__file__", None) or "" for name in (package, module))
    return package in _LIBRARIES or any(re.search(r"[/\\](site|dist)-packages[/\\]", file) for file in files)


def _generated_prefix(definition: Any) -> str:
    """PyG writes modules with such names for a `MessagePassing` class, and adds their functions to the class."""
    return f"{definition.__module__}_{definition.__name__}_"


class _Module:
    """Unpickling it puts a module of this name in `sys.modules`, where PyG looks up the module of each layer."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __setstate__(self, state: dict[str, str]) -> None:
        self.name = state["name"]
        try:
            import_module(self.name)
        except Exception:
            sys.modules[self.name] = ModuleType(self.name)


class _Dependencies:
    """Everything that some values refer to, numbered in the order in which it is found.

    Attributes
    ----------
    descriptions
        Each object in plain values, with numbers in place of the others. They show which objects are shared.
    definitions
        The user's functions and classes among them.
    """

    def __init__(self, roots: tuple[Any, ...]) -> None:
        # The code of an installed plugin is the user's too.
        modules = (getattr(unwrapped(root), "__module__", None) or "" for root in roots)
        self.packages = {module.partition(".")[0] for module in modules} - _LIBRARIES
        self.numbers: dict[int, int] = {}
        self.found: list[Any] = []
        self.definitions: list[Any] = []
        self.descriptions = [self._refer(roots)]
        for value in self.found:  # it grows meanwhile
            self.descriptions.append(self._refer(self._contents(value)))

    def _is_users(self, module: str) -> bool:
        return module.partition(".")[0] in self.packages or not _is_installed(module)

    def _refer(self, value: Any) -> Any:
        if id(value) in _filled:
            value = _filled[id(value)][1]
        if value is None or isinstance(value, int | float | str | bytes):
            return repr(value)
        if isinstance(value, tuple):
            return [self._refer(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(self._refer(item)) for item in value)
        if isinstance(value, MethodType):
            return self._refer((value.__func__, value.__self__))
        if isinstance(value, CodeType):
            arguments = value.co_varnames[: value.co_argcount + value.co_kwonlyargcount]
            return self._refer((arguments, *_instructions(value)))
        if isinstance(value, ModuleType):
            return "module" if self._is_users(value.__name__) else value.__name__
        if type(value).__module__ in ("typing", "types"):  # equal annotations may or may not be one object
            return _without_addresses(value)
        if id(value) not in self.numbers:
            self.numbers[id(value)] = len(self.found)
            self.found.append(value)
        return self.numbers[id(value)]

    def _contents(self, value: Any) -> Any:
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, list):
            return tuple(value)
        if isinstance(value, dict):
            return tuple(value.items())
        if isinstance(value, partial):
            return value.func, value.args, value.keywords
        if isinstance(value, property):
            return value.fget
        if isinstance(value, cached_property):
            return value.func
        return self._instance(value)

    def _function(self, function: FunctionType) -> Any:
        cells = {}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                cells[name] = cell.cell_contents
        if not self._is_users(module := function.__globals__.get("__name__", "")):
            return module, function.__qualname__, tuple(cells.values())
        self.definitions.append(function)
        steps = [step for code in _nested(function.__code__) for step in _instructions(code)]
        names = {name for _, name in steps if isinstance(name, str)}
        loaded = {name for operation, name in steps if operation in ("LOAD_GLOBAL", "LOAD_NAME")}
        read = {name: function.__globals__[name] for name in loaded if name in function.__globals__} | cells
        state = {name for operation, name in steps if operation in ("STORE_GLOBAL", "STORE_DEREF")}  # as a counter is
        for name in _mutated(steps) & read.keys():
            if isinstance(value := read[name], list | dict | set):
                _filled.setdefault(id(value), (value, copy.copy(value)))
        constants = tuple(
            (name, self._attributes(value, names))
            for name, value in sorted(read.items())
            if name not in ("__name__", "__file__") and not (name in state and isinstance(value, _STATE))
        )
        return function.__code__, function.__defaults__, tuple((function.__kwdefaults__ or {}).items()), constants

    def _attributes(self, value: Any, names: set[str]) -> Any:
        """In place of one of the user's modules, the attributes that a function may read of it."""
        if not isinstance(value, ModuleType) or not self._is_users(value.__name__):
            return value
        used = sorted(names & vars(value).keys())
        return tuple((name, self._attributes(vars(value)[name], names - {name})) for name in used)

    def _class(self, cls: type) -> Any:
        if not self._is_users(cls.__module__):
            return cls.__module__, cls.__qualname__
        self.definitions.append(cls)
        return cls.__bases__, tuple(item for item in sorted(vars(cls).items()) if _is_written_in(cls, *item))

    def _instance(self, value: Any) -> Any:
        cls = type(value)
        if self._is_users(cls.__module__):
            with suppress(Exception):  # a class may refuse to be pickled
                return cls, value.__getstate__()
        if cls.__module__.startswith(("cocycle.scheme", "cocycle.catalogue")):
            exported = [name for name, other in vars(sys.modules[cls.__module__]).items() if other is value]
            return cls, exported[0] if exported else value.__getstate__()
        with suppress(Exception):
            if getattr(value, "requires_grad", False):  # weights start at random
                return tuple(value.shape)
            if hasattr(value, "tocoo"):
                entries = value.tocoo()
                return value.shape, entries.coords, entries.data
            array = value.__array__()
            content = _without_addresses(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
            return array.shape, hashlib.sha256(content).hexdigest()
        if isinstance(value, staticmethod | classmethod) or "__wrapped__" in getattr(value, "__dict__", ()):
            return value.__wrapped__
        of_torch = (getattr(value, name, None) for name in ("_modules", "_parameters", "_buffers"))
        return _without_addresses(value), *of_torch


def _without_addresses(value: Any) -> str:
    return re.sub(rf" at 0x\w+|{FILE_PREFIX}\w+\.|__main__\.", "", repr(value))


def _is_written_in(cls: type, name: str, member: Any) -> bool:
    """Whether an attribute is the user's own, and not the bookkeeping of Python, PyG or this package."""
    if name.startswith(("__annotate", "_abc_", "_orig_", "_jinja_")) or name == "plugin":
        return False
    if any(name in vars(base) and vars(base)[name] is member for base in cls.__bases__):  # cloudpickle drops it
        return False
    if isinstance(member, FunctionType):
        return not (member.__module__ or "").startswith(_generated_prefix(cls))
    return not name.startswith("__")


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _instructions(code: CodeType) -> list[tuple[str, Any]]:
    steps: list[tuple[str, Any]] = []
    for step in dis.get_instructions(code):
        if step.opname == "STORE_NAME" and step.argval in ("__doc__", "__firstlineno__"):  # of a class in a function
            steps.pop()
        elif step.opname not in ("NOP", "EXTENDED_ARG"):
            steps.append((step.opname, step.argval))
    return steps


def _mutated(steps: list[tuple[str, Any]]) -> set[str]:
    """The outer variables that code may add to as it runs, such as a log or a cache."""
    return {
        name
        for (first, name), (second, attribute), (third, _) in zip(steps, steps[1:], steps[2:], strict=False)
        if first in ("LOAD_GLOBAL", "LOAD_DEREF")
        and ((second == "LOAD_ATTR" and attribute in _MUTATORS) or third == "STORE_SUBSCR")
    }
