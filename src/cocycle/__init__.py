"""Topological deep learning: sheaf networks on graphs and complexes.

Names are imported when first used, so that the command line starts without PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cocycle import audit, belief, catalogue, challenge, gauge, nn, ops, plugins, pyg, scheme, sheaf, testing
    from cocycle.catalogue import build, models
    from cocycle.data import Dataset, inspect, load
    from cocycle.errors import Diverged, InputError, TooLarge
    from cocycle.grid import Benchmark, benchmark
    from cocycle.plugins import register
    from cocycle.topology import (
        Complex,
        batch,
        betti,
        cell_complex,
        combinatorial_complex,
        encodings,
        from_networkx,
        from_pyg,
        graph,
        hypergraph,
        lift,
        simplicial_complex,
        to_networkx,
        to_pyg,
    )
    from cocycle.training import (
        Comparison,
        Predictor,
        Pretrained,
        Result,
        compare,
        embed,
        invariants,
        load_model,
        load_pretrained,
        predict,
        pretrain,
        pretrain_incontext,
        train,
    )

__all__ = [
    "Benchmark",
    "Comparison",
    "Complex",
    "Dataset",
    "Diverged",
    "InputError",
    "Predictor",
    "Pretrained",
    "Result",
    "TooLarge",
    "audit",
    "batch",
    "belief",
    "benchmark",
    "betti",
    "build",
    "catalogue",
    "cell_complex",
    "challenge",
    "combinatorial_complex",
    "compare",
    "embed",
    "encodings",
    "from_networkx",
    "from_pyg",
    "gauge",
    "graph",
    "hypergraph",
    "inspect",
    "invariants",
    "lift",
    "load",
    "load_model",
    "load_pretrained",
    "models",
    "nn",
    "ops",
    "plugins",
    "predict",
    "pretrain",
    "pretrain_incontext",
    "pyg",
    "register",
    "scheme",
    "sheaf",
    "simplicial_complex",
    "testing",
    "to_networkx",
    "to_pyg",
    "train",
]  # fmt: skip

_SUBMODULES = (
    "audit",
    "belief",
    "catalogue",
    "challenge",
    "gauge",
    "nn",
    "ops",
    "plugins",
    "pyg",
    "scheme",
    "sheaf",
    "testing",
)
_HOMES = ("errors", "plugins", "topology", "data", "catalogue", "training", "grid")  # lightest first


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"cocycle.{name}")
    if name in __all__:
        homes = (import_module(f"cocycle.{home}") for home in _HOMES)
        return next(getattr(home, name) for home in homes if hasattr(home, name))
    raise AttributeError(f"module 'cocycle' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
