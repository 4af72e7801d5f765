"""Generated families of graphs: the twelve GraphUniverse settings of the TDL Challenge 2026."""

import io
import logging
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from cocycle import files
from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset, Split, Target
from cocycle.data.formats.arrays import read_arrays
from cocycle.errors import choose, require
from cocycle.options import assignments, typed
from cocycle.topology import graph, lift

SEED = 42
HOMOPHILY = {"h_lo": (0.0, 0.1), "h_mid": (0.4, 0.6), "h_hi": (0.9, 1.0)}
DEGREE = {"d_lo": (1.0, 2.5), "d_hi": (4.0, 5.0)}
EXPONENT = {"pl_lo": (1.5, 2.0), "pl_hi": (4.0, 5.0)}
SETTINGS = {"__".join(levels): levels for levels in product(HOMOPHILY, DEGREE, EXPONENT)}


@dataclass(frozen=True)
class _Options:
    graphs: int = 1000


def read_universe(name: str, root: Path, target: str | None) -> Dataset:
    """``name`` is a setting, perhaps followed by ``:graphs=N``. The target is community or triangles."""
    setting, *given = name.split(":")
    choose("setting", setting, SETTINGS)
    count = _Options(**typed(assignments(given), _Options)[0]).graphs
    require(1 <= count <= 100_000, "graphs", count, "from 1 to 100,000")
    rank = choose("target", target or "community", {"community": 0, "triangles": None})
    cache = root / "universe" / f"{setting}-{count}-{version('graph-universe')}.npz"
    if not cache.exists():
        files.require_writable(cache, overwrite=True)
        logging.getLogger("cocycle").warning("Generating %d graphs, once; they are kept in %s.", count, cache.parent)
        archive = io.BytesIO()
        np.savez(archive, **_generate(setting, count))
        files.write({cache: archive.getvalue()}, overwrite=True)
    x, edges, sizes, communities = read_arrays(cache, "x", "edges", "sizes", "communities")
    K = graph(edges, nodes=len(x))
    K = replace(K, structure=K.structure.regrouped(sizes))
    labels = communities if rank == 0 else lift.cliques(K).structure.sizes(2)
    data = Dataset(K, {0: Attributes.of(x, name)}, Target.of(labels, target or "community", rank, rank == 0), name=name)
    parts = np.split(np.random.RandomState(SEED).permutation(count), [count * 70 // 100, count * 85 // 100])
    return replace(data, splits=(Split(*(np.flatnonzero(np.isin(data.owners(rank), part)) for part in parts)),))


def _generate(setting: str, count: int) -> dict[str, Any]:
    from graph_universe import GraphFamilyGenerator, GraphUniverse
    from torch_geometric.data import Batch

    homophily, degree, exponent = SETTINGS[setting]
    state = np.random.get_state()  # the package seeds NumPy's global generator
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            universe = GraphUniverse(
                K=20, feature_dim=15, center_variance=0.2, cluster_variance=0.4, edge_propensity_variance=0.5, seed=SEED
            )
            family = GraphFamilyGenerator(
                universe,
                n_graphs=count,
                n_nodes_range=(50, 300),
                n_communities_range=(5, 10),
                degree_separation_range=(0.5, 1.0),
                homophily_range=HOMOPHILY[homophily],
                avg_degree_range=DEGREE[degree],
                power_law_exponent_range=EXPONENT[exponent],
                seed=SEED,
            )
            family.generate_family(show_progress=False)
            data = Batch.from_data_list(family.to_pyg_graphs("community_detection"))
    finally:
        np.random.set_state(state)
    arcs = data.edge_index.numpy().T
    edges = arcs[arcs[:, 0] < arcs[:, 1]]
    return {"x": data.x.numpy(), "edges": edges, "sizes": data.ptr.diff().numpy(), "communities": data.y.numpy()}
