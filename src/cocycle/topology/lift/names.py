"""Liftings by name, for the command line and for saved models."""

import re
from collections.abc import Callable
from functools import partial
from inspect import signature

from cocycle.errors import InputError, choose
from cocycle.options import assignments, typed
from cocycle.topology.complex import Complex
from cocycle.topology.lift.cellular import cycles
from cocycle.topology.lift.hypergraphs import hyperedges, khop, knn, singletons
from cocycle.topology.lift.mapper import clusters
from cocycle.topology.lift.ranked import combinatorial
from cocycle.topology.lift.simplicial import cliques, rips, simplices

LIFTINGS: dict[str, Callable[..., Complex]] = {
    "cliques": cliques,
    "cycles": cycles,
    "khop": khop,
    "knn": knn,
    "rips": rips,
    "simplices": simplices,
    "hyperedges": hyperedges,
    "singletons": singletons,
    "combinatorial": combinatorial,
    "clusters": clusters,
}


def by_name(text: str) -> Callable[[Complex], Complex]:
    """The lifting that a name such as ``cliques`` or ``cliques:rank=3`` stands for."""
    name, *options = filter(None, re.split("[:,]", text)) if text.strip(":,") else [text]
    lifting = choose("lifting", name.lower(), LIFTINGS)
    given, (_, *parameters) = typed(assignments(options), lifting)[0], signature(lifting).parameters.values()
    if missing := [option.name for option in parameters if option.default is option.empty and option.name not in given]:
        raise InputError(f"The lifting {text!r} has no default {missing[0]}. Give one, as in {name}:{missing[0]}=1.")
    return partial(lifting, **given)
