"""GraphUniverse families of graphs, and the twelve settings of the TDL Challenge 2026."""

import io
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import product
from pathlib import Path

import numpy as np

from cocycle.data.attributes import Attributes
from cocycle.data.dataset import Dataset, Split, Target
from cocycle.data.named.generated import MAX_GRAPHS, Graphs, cached
from cocycle.errors import choose, require
from cocycle.options import assignments, typed
from cocycle.topology import lift

SEED = 42
HOMOPHILY = {"h_lo": (0.0, 0.1), "h_mid": (0.4, 0.6), "h_hi": (0.9, 1.0)}
DEGREE = {"d_lo": (1.0, 2.5), "d_hi": (4.0, 5.0)}
EXPONENT = {"pl_lo": (1.5, 2.0), "pl_hi": (4.0, 5.0)}
SETTINGS = {"__".join(levels): levels for levels in product(HOMOPHILY, DEGREE, EXPONENT)}


@dataclass(frozen=True)
class Family:
    """The ranges from which each graph's properties are drawn, in a universe of 20 communities."""

    homophily: tuple[float, float]
    degree: tuple[float, float]
    exponent: tuple[float, float]
    nodes: tuple[int, int] = (50, 300)
    communities: tuple[int, int] = (5, 10)
    propensity_variance: float = 0.5
    seed: int = SEED

    def graphs(self, count: int, root: Path, name: str) -> Graphs:
        return cached(root / "universe", name, count, version("graph-universe"), lambda: self._generate(count))

    def _generate(self, count: int) -> Graphs:
        from graph_universe import GraphFamilyGenerator, GraphUniverse
        from torch_geometric.data import Batch

        state = np.random.get_state()  # the package seeds NumPy's global generator
        try:
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                universe = GraphUniverse(
                    K=20,
                    feature_dim=15,
                    center_variance=0.2,
                    cluster_variance=0.4,
                    edge_propensity_variance=self.propensity_variance,
                    seed=SEED,
                )
                family = GraphFamilyGenerator(
                    universe,
                    n_graphs=count,
                    n_nodes_range=self.nodes,
                    n_communities_range=self.communities,
                    degree_separation_range=(0.5, 1.0),
                    homophily_range=self.homophily,
                    avg_degree_range=self.degree,
                    power_law_exponent_range=self.exponent,
                    seed=self.seed,
                )
                family.generate_family(show_progress=False)
                data = Batch.from_data_list(family.to_pyg_graphs("community_detection"))
        finally:
            np.random.set_state(state)
        arcs = data.edge_index.numpy().T
        return Graphs(data.x.numpy(), arcs[arcs[:, 0] < arcs[:, 1]], data.ptr.diff().numpy(), data.y.numpy())


@dataclass(frozen=True)
class _Options:
    graphs: int = 1000


def read_universe(name: str, root: Path, target: str | None) -> Dataset:
    """``name`` is a setting, perhaps followed by ``:graphs=N``. The target is community or triangles."""
    setting, *given = name.split(":")
    homophily, degree, exponent = choose("setting", setting, SETTINGS)
    count = _Options(**typed(assignments(given), _Options)[0]).graphs
    require(1 <= count <= MAX_GRAPHS, "graphs", count, f"from 1 to {MAX_GRAPHS:,}")
    rank = choose("target", target or "community", {"community": 0, "triangles": None})
    made = Family(HOMOPHILY[homophily], DEGREE[degree], EXPONENT[exponent]).graphs(count, root, setting)
    K = made.complex()
    labels = made.communities if rank == 0 else lift.cliques(K).structure.sizes(2)
    attributes = {0: Attributes.of(made.x, name)}
    data = Dataset(K, attributes, Target.of(labels, target or "community", rank, rank == 0), name=name)
    parts = np.split(np.random.RandomState(SEED).permutation(count), [count * 70 // 100, count * 85 // 100])
    return replace(data, splits=(Split(*(np.flatnonzero(np.isin(data.owners(rank), part)) for part in parts)),))
