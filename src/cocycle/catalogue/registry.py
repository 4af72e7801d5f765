"""Architectures by name, and from users' own objects."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from cocycle import plugins
from cocycle.catalogue.belief import Belief
from cocycle.catalogue.entry import Architecture, Entry, ModelLike
from cocycle.catalogue.gauge import Gauge
from cocycle.catalogue.graphs import GCN, MLP, NSD, NSP
from cocycle.catalogue.incontext import InContext
from cocycle.catalogue.trees import Trees
from cocycle.errors import InputError, choose, require
from cocycle.nn import Model
from cocycle.options import typed

ALIASES = {"cin": "cwn"}


def _entries() -> Iterator[Entry]:
    """Most models are imported only when a search gets to them, so that a command starts sooner."""
    yield from (NSD, NSP, Gauge, Belief, InContext, Trees, GCN, MLP)
    from cocycle.catalogue import directed, residual, sheaves

    yield from (residual.Sage, residual.GAT, residual.GIN, residual.ResGCN, directed.DirGCN)
    yield from (sheaves.CSNN, sheaves.BuNN, sheaves.PolyNSD, sheaves.SheafHyper)
    from cocycle.catalogue import cell, combinatorial, hypergraph, simplicial

    yield from (*hypergraph.ENTRIES, *simplicial.ENTRIES, *cell.ENTRIES, *combinatorial.ENTRIES)


def __getattr__(name: str) -> Entry:
    """Where pickle finds the survey's entries."""
    if name not in plugins.BUILT_IN["model"]:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return next(entry for entry in _entries() if entry.name == name)


def models() -> list[Entry]:
    """Every architecture, each with its ``name``, ``domain`` and ``paper``. The registered ones come last."""
    entries = list(_entries())
    for name in plugins.registered("model"):
        try:
            entries.append(architecture(name))
        except InputError as error:
            warnings.warn(f"The registered model {name} is left out. {error}", stacklevel=2)
    return entries


def architecture(name: ModelLike) -> Entry:
    """The entry that has this name, in any letter case. It also takes whatever `resolve` does."""
    return resolve(name)[0]


def resolve(model: ModelLike) -> tuple[Entry, dict[str, Any]]:
    """The entry for anything that can stand for a model, and the options that it fixes.

    Parameters
    ----------
    model
        A built-in or registered name; a `Scheme`; an `Architecture`, all of whose options are then fixed, or a
        subclass of it; a function that returns either; or a function or a class that builds an ``nn.Module``.

    >>> entry, options = resolve(NSD(stalk=2))
    >>> entry.name, options["stalk"]
    ('nsd', 2)
    """
    registered = plugins.registered("model")
    if isinstance(model, str) and model.lower() not in registered:
        model = ALIASES.get(model.lower(), model)
    if isinstance(model, str) and model.lower() not in registered:
        found = next((entry for entry in _entries() if entry.name == model.lower()), None)
        return found or choose("model", model.lower(), {entry.name: entry for entry in _entries()} | registered), {}
    if isinstance(model, type) and model.__module__.startswith("cocycle.") and model in _entries():
        return model, {}
    from cocycle.catalogue.users import resolve_object

    if isinstance(model, str):
        return resolve_object(registered[model.lower()], model.lower())
    return resolve_object(model)


def configure(model: ModelLike, options: Mapping[str, Any]) -> Architecture:
    """A model at some options, which override those that it fixes."""
    entry, fixed = resolve(model)
    return entry(**typed({**fixed, **options}, entry)[0])


def build(
    name: ModelLike,
    in_channels: int | Mapping[int, int],
    flow_channels: Mapping[int, int] | None = None,
    **options: Any,
) -> Model:
    """A fresh model, for a number of node features or a number of features per rank, and of flows.

    In place of a name it takes a scheme, an `Architecture`, or a function that returns one or builds a module.

    >>> build("nsp", 16, maps="orthogonal", stalk=2).shape
    (2, 32)
    """
    chosen = configure(name, options)
    channels = in_channels if isinstance(in_channels, Mapping) else {0: in_channels}
    require(channels.get(0, 0) >= 1, "in_channels", in_channels, "at least 1 for the nodes")
    return chosen.build(channels, flow_channels or {})
