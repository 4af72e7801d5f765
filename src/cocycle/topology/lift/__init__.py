"""Liftings: from a complex to a richer one on the same nodes. A batch is lifted in one go."""

from cocycle.topology.lift.cellular import cycles
from cocycle.topology.lift.data import sum_features
from cocycle.topology.lift.hypergraphs import hyperedges, khop, knn, singletons
from cocycle.topology.lift.mapper import clusters
from cocycle.topology.lift.names import LIFTINGS, by_name
from cocycle.topology.lift.ranked import combinatorial
from cocycle.topology.lift.simplicial import cliques, rips, simplices

__all__ = [
    "LIFTINGS",
    "by_name",
    "cliques",
    "clusters",
    "combinatorial",
    "cycles",
    "hyperedges",
    "khop",
    "knn",
    "rips",
    "simplices",
    "singletons",
    "sum_features",
]
