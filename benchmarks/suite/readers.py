"""`cocycle.load` on each format, beside a library that reads it. Some peers only parse, and build no graph."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import pandas as pd

import cocycle
from benchmarks.suite import inputs, writers
from benchmarks.suite.case import Case
from benchmarks.timing import Job

Writer = Callable[[int], writers.Arguments]
Peer = tuple[str, Callable[[Any, writers.Arguments], Any]]  # a module, and how to read with it


def _call(module: str, function: str, *arguments: Any, **options: Any) -> Peer:
    return module, lambda library, given: getattr(library, function)(str(given["source"]), *arguments, **options)


_TABLES = "pandas", lambda _, given: [pd.read_csv(given[name]) for name in ("source", "nodes") if name in given]
_FILES = "pandas", lambda _, given: [pd.read_csv(path) for path in given["source"].iterdir()]
_MESH = _call("trimesh", "load_mesh", process=False)

FORMATS: dict[tuple[str, str], tuple[Writer, int, Peer | None]] = {
    ("csv", "hubs"): (writers.csv, 3000, _TABLES),
    ("csv with nodes", "hubs"): (writers.labelled_csv, 2000, _TABLES),
    ("csv with nodes", "wide"): (partial(writers.labelled_csv, shape="wide"), 50, _TABLES),
    ("csv of graphs", "tiny"): (writers.csv_of_graphs, 2000, _TABLES),
    ("csv of incidences", "hubs"): (writers.csv_of_incidences, 2000, _TABLES),
    ("parquet", "hubs"): (writers.parquet, 3000, _call("pandas", "read_parquet")),
    ("xlsx", "hubs"): (writers.xlsx, 200, _call("pandas", "read_excel")),
    ("graphml", "hubs"): (writers.graphml, 500, _call("networkx", "read_graphml")),
    ("gml", "hubs"): (writers.gml, 500, _call("networkx", "read_gml")),
    ("matrix market", "hubs"): (writers.matrix_market, 2000, _call("scipy.io", "mmread")),
    ("npz", "hubs"): (writers.npz, 2000, ("numpy", lambda numpy, given: dict(numpy.load(given["source"])))),
    ("graph6", "tiny"): (writers.graph6, 1000, _call("networkx", "read_graph6")),
    ("folder", "tiny"): (writers.folder, 50, _FILES),
    ("tu", "tiny"): (writers.tu, 1000, _call("torch_geometric.io", "read_tu_data", "T")),
    ("geom-gcn", "hubs"): (writers.geom_gcn, 1000, None),
    ("content", "hubs"): (writers.content, 1000, None),
    ("hyperedge lists", "mesh"): (
        writers.hyperedge_lists,
        1000,
        ("xgi", lambda xgi, given: xgi.read_edgelist(given["source"] / "hyperedges-l.txt", delimiter=",")),
    ),
    ("hif", "hubs"): (writers.hif, 1000, _call("xgi", "read_hif")),
    ("off", "mesh"): (writers.off, 1000, _MESH),
    ("obj", "mesh"): (writers.obj, 1000, _MESH),
    ("facets", "mesh"): (writers.facets, 1000, None),
    ("networkx", "hubs"): (
        lambda edges: {"source": writers.network(edges)},
        500,
        ("torch_geometric.utils", lambda utils, given: utils.from_networkx(given["source"])),
    ),
    ("pyg", "tiny"): (
        lambda edges: {"source": [*map(cocycle.to_pyg, inputs.graph("tiny", edges))]},
        300,
        ("torch_geometric.data", lambda data, given: data.Batch.from_data_list(given["source"])),
    ),
}


def cases() -> Iterator[Case]:
    for (name, shape), (write, edges, peer) in FORMATS.items():
        peers = []
        if peer and find_spec(library := peer[0].partition(".")[0]):
            peers.append(Case("peer", f"{library} on {name}", shape, partial(_theirs, write, peer), edges))
        yield Case("reader", name, shape, partial(_ours, write), edges, tuple(peers))


@lru_cache(1)
def _written(write: Writer, edges: int) -> writers.Arguments:
    return write(edges)


def _ours(write: Writer, edges: int) -> Job:
    given = _written(write, edges)
    return lambda: cocycle.load(**given).complex


def _theirs(write: Writer, peer: Peer, edges: int) -> Job:
    return partial(peer[1], import_module(peer[0]), _written(write, edges))
