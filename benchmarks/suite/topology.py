"""Liftings, encodings, and the making and batching of complexes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import networkx
import numpy as np
import scipy
from torch_geometric import transforms, utils
from torch_geometric.data import Batch

import cocycle
from benchmarks.suite import inputs
from benchmarks.suite.case import Case
from benchmarks.timing import Job
from cocycle import Complex, lift
from cocycle.topology.encodings import degrees, laplacian_eigenvectors, random_walk_returns

EDGES = 1000
SHAPES = ("hubs", "dense", "tiny", "mesh")

JobFactory = Callable[[Complex], Job]
"""From a graph, whatever a job may take for granted; and then the job."""


def liftings() -> Iterator[Case]:
    def of(name: str, before: Callable[[Complex], Complex] = lambda K: K) -> JobFactory:
        return _on(before, lambda K: lift.by_name(name)(inputs.fresh(K)))

    cycles = _on(_network, lambda G: list(networkx.chordless_cycles(G, 4)))
    balls = _on(
        _adjacency, lambda A: (A + scipy.sparse.eye_array(A.shape[0])) @ (A + scipy.sparse.eye_array(A.shape[0]))
    )
    yield from _cases("lifting", "cliques", of("cliques"), {"NetworkX": _on(_network, _triangles)})
    yield from _cases("lifting", "cycles", of("cycles:length=4"), {"NetworkX": cycles})
    yield from _cases("lifting", "khop", of("khop:k=2"), {"SciPy": balls})
    for name in ("combinatorial", "clusters"):
        yield from _cases("lifting", name, of(name))
    for name, before in {"hyperedges": lift.cliques, "singletons": lift.khop}.items():
        yield from _cases("lifting", name, of(name, before))
    yield from _cases("lifting", "simplices", of("simplices", lambda K: lift.hyperedges(lift.cliques(K))))
    near = {"scikit-learn": _on(_points, _neighbours)} if find_spec("sklearn") else {}
    yield from _cases("lifting", "knn", of("knn"), near, ("uniform", "tiny"))
    yield from _cases("lifting", "knn", of("knn"), near, ("wide",), EDGES // 5)
    yield from _cases("lifting", "rips", of("rips:radius=1", _scattered), shapes=("uniform", "tiny"))


def encodings() -> Iterator[Case]:
    def pyg(transform: Callable[[Any], Any], least: int = 0) -> dict[str, JobFactory]:
        return {"PyG": _on(_graphs, lambda some: [transform(data) for data in some if data.num_nodes > least])}

    def ours(encode: Callable[..., Any], *arguments: int) -> JobFactory:
        return lambda K: lambda: encode(inputs.fresh(K), *arguments)

    counts = _on(cocycle.to_pyg, lambda data: utils.degree(data.edge_index[0], data.num_nodes).log1p())
    eigenvectors, walks = transforms.AddLaplacianEigenvectorPE(4, is_undirected=True), transforms.AddRandomWalkPE(8)
    yield from _cases("encoding", "degrees", ours(degrees), {"PyG": counts})
    yield from _cases("encoding", "eigenvectors", ours(laplacian_eigenvectors, 4), pyg(eigenvectors, 5), edges=300)
    yield from _cases("encoding", "walks", ours(random_walk_returns, 8), pyg(walks), edges=300)
    yield from _cases("encoding", "betti", _on(lift.cliques, lambda K: cocycle.betti(inputs.fresh(K))), edges=300)


def complexes() -> Iterator[Case]:
    def pairs(K: Complex) -> Any:
        return cocycle.to_pyg(K).edge_index

    def epoch(K: Complex) -> list[np.ndarray]:
        return np.array_split(np.random.default_rng(0).permutation(len(K)), -(-len(K) // 32))

    def our_batches(K: Complex) -> Job:
        return lambda: [K[chosen].arcs for chosen in epoch(K)]

    def their_batches(K: Complex) -> Job:
        graphs = _graphs(K)
        return lambda: [Batch.from_data_list([graphs[number] for number in chosen]) for chosen in epoch(K)]

    simple = _on(pairs, lambda index: utils.to_undirected(utils.remove_self_loops(index)[0]))
    yield from _cases("complex", "graph", _on(pairs, lambda index: cocycle.graph(index.T).arcs), {"PyG": simple})
    apart = _on(lambda K: Batch.from_data_list(_graphs(K)), Batch.to_data_list)
    for name, ours, theirs in (
        ("batch", _on(list, cocycle.batch), _on(_graphs, Batch.from_data_list)),
        ("unbatch", lambda K: partial(list, K), apart),
        ("epoch of batches", our_batches, their_batches),
    ):
        yield from _cases("complex", name, ours, {"PyG": theirs}, ("tiny",), EDGES // 2)


def _cases(
    part: str,
    name: str,
    ours: JobFactory,
    peers: Mapping[str, JobFactory] | None = None,
    shapes: Sequence[str] = SHAPES,
    edges: int = EDGES,
) -> Iterator[Case]:
    def prepare(factory: JobFactory, shape: str, edges: int) -> Job:
        return factory(inputs.graph(shape, edges))

    for shape in shapes:
        others = [
            Case("peer", f"{library}'s {name}", shape, partial(prepare, factory, shape), edges)
            for library, factory in (peers or {}).items()
        ]
        yield Case(part, name, shape, partial(prepare, ours, shape), edges, tuple(others))


def _on(convert: Callable[[Complex], Any], job: Callable[[Any], Any]) -> JobFactory:
    return lambda K: partial(job, convert(K))


def _graphs(K: Complex) -> list[Any]:
    return [cocycle.to_pyg(one) for one in K]


def _network(K: Complex) -> networkx.Graph:
    return networkx.Graph(K.edges.tolist())


def _adjacency(K: Complex) -> Any:
    return K.upper(0).to_scipy()


def _triangles(G: networkx.Graph) -> list[Any]:
    return list(networkx.all_triangles(G))


def _points(K: Complex) -> list[np.ndarray]:
    return [one.features[0].numpy() for one in K]


def _neighbours(clouds: list[np.ndarray]) -> list[Any]:
    from sklearn.neighbors import kneighbors_graph

    return [kneighbors_graph(points, min(5, len(points) - 1)) for points in clouds if len(points) > 1]


def _scattered(K: Complex) -> Complex:
    """Points in space, with a few others within 1 of each."""
    return K.with_features({0: K.features[0][:, :3].erf() * (K.count(0) / len(K)) ** (1 / 3) / 2})
