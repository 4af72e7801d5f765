"""Architectures by name."""

from collections.abc import Iterator, Mapping
from typing import Any

from cocycle.catalogue.belief import Belief
from cocycle.catalogue.entry import Architecture
from cocycle.catalogue.gauge import Gauge
from cocycle.catalogue.graphs import GCN, MLP, NSD, NSP
from cocycle.errors import choose, require
from cocycle.nn import Model
from cocycle.options import typed


def _entries() -> Iterator[type[Architecture]]:
    """The survey's schemes are imported only when a search gets to them, so that a command starts sooner."""
    yield from (NSD, NSP, Gauge, Belief, GCN, MLP)
    from cocycle.catalogue import cell, combinatorial, hypergraph, simplicial

    yield from (*hypergraph.ENTRIES, *simplicial.ENTRIES, *cell.ENTRIES, *combinatorial.ENTRIES)


def models() -> list[type[Architecture]]:
    """Every architecture, each with its ``name``, ``domain`` and ``paper``."""
    return list(_entries())


def architecture(name: str) -> type[Architecture]:
    """The entry of the catalogue that has this name, in any letter case."""
    require(
        isinstance(name, str), "The model", type(name).__name__, "a name; train a scheme of your own with SchemeNetwork"
    )
    found = next((entry for entry in _entries() if entry.name == name.lower()), None)
    return found or choose("model", name.lower(), {entry.name: entry for entry in _entries()})


def build(
    name: str, in_channels: int | Mapping[int, int], flow_channels: Mapping[int, int] | None = None, **options: Any
) -> Model:
    """A fresh model, for a number of node features or a number of features per rank, and of flows.

    >>> build("nsp", 16, maps="orthogonal", stalk=2).shape
    (2, 32)
    """
    entry = architecture(name)
    channels = in_channels if isinstance(in_channels, Mapping) else {0: in_channels}
    require(channels.get(0, 0) >= 1, "in_channels", in_channels, "at least 1 for the nodes")
    return entry(**typed(options, entry)[0]).build(channels, flow_channels or {})
