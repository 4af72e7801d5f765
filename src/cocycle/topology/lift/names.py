"""Liftings by name, for the command line and for saved models."""

import re
from collections.abc import Callable
from dataclasses import make_dataclass
from functools import partial

from cocycle import plugins, user_code
from cocycle.errors import InputError, choose
from cocycle.options import assignments, typed
from cocycle.topology.complex import Complex
from cocycle.topology.lift.cellular import cycles
from cocycle.topology.lift.hypergraphs import balls, hyperedges, khop, knn, singletons, voronoi
from cocycle.topology.lift.kernels import diffusion
from cocycle.topology.lift.mapper import clusters
from cocycle.topology.lift.partitions import communities, curvature
from cocycle.topology.lift.ranked import cofaces, combinatorial, inclusion
from cocycle.topology.lift.simplicial import cliques, delaunay, hop_rips, neighbourhoods, rips, simplices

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
    "delaunay": delaunay,
    "voronoi": voronoi,
    "balls": balls,
    "hop_rips": hop_rips,
    "neighbourhoods": neighbourhoods,
    "curvature": curvature,
    "communities": communities,
    "diffusion": diffusion,
    "cofaces": cofaces,
    "inclusion": inclusion,
}
OF_POINTS = ("knn", "rips", "delaunay", "voronoi", "balls")  # those that read the node features


def by_name(text: str) -> Callable[[Complex], Complex]:
    """The built-in or registered lifting that a name such as ``cliques`` or ``cliques:rank=3`` stands for."""
    name, *options = filter(None, re.split("[:,]", text)) if text.strip(":,") else [text]
    lifting = choose("lifting", name.lower(), LIFTINGS | plugins.registered("lifting"))
    given = typed(assignments(options), make_dataclass("Options", user_code.type_hints(lifting).items()))[0]
    named = [each for each in user_code.signature(lifting).parameters.values() if each.kind is not each.VAR_KEYWORD]
    if missing := [each.name for each in named[1:] if each.default is each.empty and each.name not in given]:
        raise InputError(f"The lifting {text!r} has no default {missing[0]}. Give one, as in {name}:{missing[0]}=1.")
    return partial(lifting, **given)
