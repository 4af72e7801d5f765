"""The named architectures, and the plain options that build each of them."""

from importlib import import_module
from types import ModuleType

from cocycle.catalogue.entry import Architecture
from cocycle.catalogue.registry import architecture, build, models, resolve

__all__ = ["Architecture", "architecture", "build", "models", "resolve"]


def __getattr__(name: str) -> ModuleType:
    """The survey's schemes are imported when first used, as in ``cocycle.catalogue.simplicial.scone()``."""
    if name not in ("cell", "combinatorial", "hypergraph", "simplicial"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
