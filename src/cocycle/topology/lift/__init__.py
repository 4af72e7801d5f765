"""Liftings: from a complex to a richer one on the same nodes. A batch is lifted in one go."""

from cocycle.topology.lift.cellular import cycles
from cocycle.topology.lift.data import sum_features
from cocycle.topology.lift.hypergraphs import balls, hyperedges, khop, knn, singletons, voronoi
from cocycle.topology.lift.kernels import diffusion
from cocycle.topology.lift.mapper import clusters
from cocycle.topology.lift.names import LIFTINGS, by_name
from cocycle.topology.lift.partitions import communities, curvature
from cocycle.topology.lift.ranked import cofaces, combinatorial, inclusion
from cocycle.topology.lift.simplicial import cliques, delaunay, hop_rips, neighbourhoods, rips, simplices

__all__ = [
    "LIFTINGS",
    "balls",
    "by_name",
    "cliques",
    "clusters",
    "cofaces",
    "combinatorial",
    "communities",
    "curvature",
    "cycles",
    "delaunay",
    "diffusion",
    "hop_rips",
    "hyperedges",
    "inclusion",
    "khop",
    "knn",
    "neighbourhoods",
    "rips",
    "simplices",
    "singletons",
    "sum_features",
    "voronoi",
]
