"""Users' own models, liftings and tasks, by name.

Code is loaded only from a file that the user names, or from an installed package's entry points. Looking a name up
never decides what is imported, so a saved model cannot cause an import.

An entry point of the group ``cocycle.plugins`` names a module that registers things, or else one model, which takes
the entry point's name. One that fails gives a warning.
"""

import hashlib
import os
import pickle
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple, overload

from cocycle.errors import InputError, choose, require
from cocycle.user_code import FILE_PREFIX, digest, failure, pickle_by_value, unwrapped

__all__ = ["digest", "load_file", "register", "registered", "restore", "snapshot"]

Kind = Literal["model", "lifting", "task"]

GROUP = "cocycle.plugins"

# Listed here so that a clash is refused at once, without importing the catalogue. A test checks the first two lists.
BUILT_IN = {
    "model": """
        nsd nsp gauge belief incontext trees gcn mlp sage gat gin resgcn dirgcn
        csnn bunn polynsd sheafhyper
        hypersage hyperconv hyperatten alldeepsets allsettransformer hypergat hnhn hmpnn unigcn unigat unigin unisage
        unigcnii dhgnn ehnn_mlp ehnn_transformer hhnn hgtn share hgcrnn_m hgcrnn_a edhnn
        mpsn mpsn_linear scconv bscnet snn san sat hsn_link hsn_node hsn_embed sca_amps sca_cmps sca_hcmps dist2cycle
        sgat scone scnn sccnn scn sccn
        cwn can ccxn_amps ccxn_cmps ccxn_hcmps cellcnn_poly cellcnn_updown cellcnn_cross cccn
        hmc hoan_faces hoan_edges hoan_graph hoan_mog1 hoan_mog2 gccn
    """.split(),  # noqa: SIM905
    "lifting": """
        cliques cycles khop knn rips simplices hyperedges singletons combinatorial clusters
        delaunay voronoi balls hop_rips neighbourhoods curvature communities diffusion cofaces inclusion
    """.split(),  # noqa: SIM905
    "task": ["classification", "regression", "multilabel", "multitarget", "link"],
}


class _Plugin(NamedTuple):
    """The ``token`` tells one registration from another, in any process."""

    value: Any
    origin: str
    token: bytes


Snapshot = dict[tuple[str, str], _Plugin]
"""By kind and name, with each value pickled."""

_plugins: dict[tuple[str, str], _Plugin] = {}
_files: dict[str, list[_Plugin]] = {}  # what each loaded file registered, by the name of its module
_siblings: dict[str, Path] = {}  # the modules that those files imported from their own folders
_entry_points_loaded = False
_loading: ContextVar[str | None] = ContextVar("loading", default=None)


@overload
def register[T](value: T, /, *, name: str | None = None, kind: Kind = "model") -> T: ...
@overload
def register[T](*, name: str | None = None, kind: Kind = "model") -> Callable[[T], T]: ...
def register(value: Any = None, /, *, name: str | None = None, kind: Kind = "model") -> Any:
    """Give a model, a lifting or a task a name, by which commands, workers and saved models know it.

    Use it as ``@register`` or ``@register(name=..., kind=...)``. It returns its argument unchanged. Registering a name
    again replaces it, and the name of a built-in one is refused.

    Parameters
    ----------
    value
        A model is a function that returns a `Scheme`, an `Architecture` or a new ``nn.Module``; or a subclass of
        `Architecture` or of ``nn.Module``. A lifting is a function of a `Complex`. A task is a class.
    name
        By default that of the function or class, in lower case; for a task, its attribute ``kind``.
    """
    built_in = choose("kind", kind, BUILT_IN)
    if value is None:
        return lambda value: register(value, name=name, kind=kind)
    if isinstance(value, str):
        raise InputError(f"register takes a function or a class. Give the name by keyword: @register(name={value!r}).")
    usable = callable(value) or (kind == "model" and type(value).__module__ != "builtins")
    require(usable, f"The {kind} to register", value, "a function or a class")
    name = name or (getattr(value, "kind", None) if kind == "task" else default_name(value))
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w-]*", name):
        given = "has no name" if name is None else f"is called {name!r}"
        raise InputError(
            f'This {kind} {given}. Give it a name of letters, digits, _ and -: register(..., name="mine").'
        )
    if (name := name.lower()) in built_in:
        raise InputError(f'{name} is the name of a built-in {kind}. Choose another: @register(name="my_{name}").')
    _plugins[kind, name] = _Plugin(value, _loading.get() or _home(value), os.urandom(8))
    return value


def registered(kind: Kind) -> dict[str, Any]:
    """The objects of one kind, by name. The first call loads the entry points of all installed plugins."""
    choose("kind", kind, BUILT_IN)
    _load_entry_points()
    return {name: plugin.value for (its_kind, name), plugin in _plugins.items() if its_kind == kind}


def default_name(value: Any) -> str | None:
    """The name that a class states, or else that of the function or class itself."""
    inner = unwrapped(value)
    name = vars(inner).get("name") if isinstance(inner, type) else None
    name = name if isinstance(name, str) else getattr(inner, "__name__", None)
    return None if name in (None, "<lambda>") else str(name).lower()


def origin(value: Any) -> str:
    """The file, module or distribution that an object came from, to mention in a message. It is never a path."""
    origins = [plugin.origin for plugin in _plugins.values() if plugin.value is value]
    return origins[-1] if origins else _loading.get() or _home(value)


def _home(value: Any) -> str:
    inner = unwrapped(value)
    module = inner.__module__ if hasattr(inner, "__qualname__") else "__main__"
    file = getattr(sys.modules.get(module), "__file__", None)
    return Path(file).name if file and module.startswith(("__main__", FILE_PREFIX)) else module


def load_file(path: str | os.PathLike[str]) -> None:
    """Run a Python file, so that it can register things. It may import the modules beside it.

    A file is run again only if it has changed, or if what it registered has been replaced.
    """
    file = Path(path).expanduser().resolve()
    if not file.is_file():
        raise InputError(f"The plugin {os.fspath(path)} is not a file. Give the path of a Python file.")
    try:
        source = file.read_bytes()
    except OSError as error:
        raise InputError(f"The plugin {os.fspath(path)} cannot be read: {error.strerror}.") from error
    name = FILE_PREFIX + hashlib.sha256(bytes(file) + source).hexdigest()[:12]
    if name in _files and {plugin.token for plugin in _files[name]} <= _tokens():
        return
    module, before = ModuleType(name), _tokens()
    module.__file__, sys.modules[name] = str(file), module
    try:
        with _registering_for(file.name), _importing_from(file.parent):
            exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise InputError(f"The plugin {file.name} failed to load. {failure(error)}") from error
    _files[name] = [plugin for plugin in _plugins.values() if plugin.token not in before]


def _tokens() -> set[bytes]:
    return {plugin.token for plugin in _plugins.values()}


@contextmanager
def _registering_for(origin: str) -> Iterator[None]:
    token = _loading.set(origin)
    try:
        yield
    finally:
        _loading.reset(token)


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """The folder comes first meanwhile, as a script's does. Afterwards it comes last, so that it hides no library."""

    def is_there(module: str) -> bool:
        package = module.partition(".")[0]
        return (folder / f"{package}.py").exists() or (folder / package / "__init__.py").exists()

    for module, home in list(_siblings.items()):
        if home != folder and is_there(module):  # another plugin's module of the same name
            sys.modules.pop(module, None)
    before = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        _siblings.update({module: folder for module in set(sys.modules) - before if is_there(module)})
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))


def _load_entry_points() -> None:
    global _entry_points_loaded
    if _entry_points_loaded:
        return
    _entry_points_loaded = True
    from importlib.metadata import entry_points

    users_own = dict(_plugins)
    for point in entry_points(group=GROUP):
        distribution = point.dist.name if point.dist else point.module
        try:
            with _registering_for(distribution):
                value = point.load()
                if not isinstance(value, ModuleType) and all(value is not known.value for known in _plugins.values()):
                    register(value, name=point.name)
        except (Exception, SystemExit) as error:
            warnings.warn(f"The plugin {point.name} of {distribution} failed to load. {failure(error)}", stacklevel=2)
    _plugins.update(users_own)


def snapshot() -> Snapshot:
    """All that is registered, with its code, for `restore` in a process that need not have the plugins' files.

    A plugin that is an installed package must be installed there too. One that cannot be pickled is left out.
    """
    _load_entry_points()
    pickled = {}
    for (kind, name), plugin in _plugins.items():
        import cloudpickle

        try:
            pickle_by_value(plugin.value)
            pickled[kind, name] = plugin._replace(value=cloudpickle.dumps(plugin.value))
        except Exception as error:
            warnings.warn(f"The {kind} {name} cannot be sent to workers. {failure(error)}", stacklevel=2)
    return pickled


def restore(value: Snapshot) -> None:
    """Register what another process of the same job gave as its `snapshot`. It unpickles, so never give it a file's."""
    for (kind, name), plugin in value.items():
        if plugin.token in _tokens():
            continue
        try:
            _plugins[kind, name] = plugin._replace(value=pickle.loads(plugin.value))
        except Exception as error:
            warnings.warn(f"The {kind} {name} of {plugin.origin} is missing here. {failure(error)}", stacklevel=2)
