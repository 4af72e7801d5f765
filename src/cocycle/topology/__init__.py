"""`Complex`, its neighbourhoods, liftings, encodings, homology and holonomy."""

from cocycle.topology import encodings, lift
from cocycle.topology.complex import Complex, Features, batch
from cocycle.topology.constructors import cell_complex, combinatorial_complex, graph, hypergraph, simplicial_complex
from cocycle.topology.convert import from_edge_index, from_networkx, from_pyg, to_networkx, to_pyg
from cocycle.topology.geometry import Readouts, readouts
from cocycle.topology.homology import betti
from cocycle.topology.proximity import nearest
from cocycle.topology.structure import Domain
from cocycle.topology.walks import holonomy, polygons

__all__ = [
    "Complex",
    "Domain",
    "Features",
    "Readouts",
    "batch",
    "betti",
    "cell_complex",
    "combinatorial_complex",
    "encodings",
    "from_edge_index",
    "from_networkx",
    "from_pyg",
    "graph",
    "holonomy",
    "hypergraph",
    "lift",
    "nearest",
    "polygons",
    "readouts",
    "simplicial_complex",
    "to_networkx",
    "to_pyg",
]
