"""Liftings beside the libraries that a user would otherwise call, on a small and a large generated input.

Given a CSV file of edges, it times cliques and cycles on that graph instead. The peers need gudhi and igraph.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gudhi
import gudhi.subsampling
import igraph
import networkx
import numpy as np
import pandas as pd
import scipy.sparse
import scipy.spatial
import torch
import xgi
from timing import Job, arguments, medians, print_table
from toponetx import SimplicialComplex
from toponetx.transform import graph_to_clique_complex
from torch_geometric.transforms import GDC
from torch_geometric.utils import get_ppr

import cocycle
from cocycle import lift

LENGTH = 4
SIZES = (1_000, 20_000)
MOST_DENSE = 2_000  # nodes, for a peer that forms a dense matrix

Case = tuple[str, cocycle.Complex, str, Job | None]
"""A lifting, its input, and a peer with its job, which gives the number of cells of the top rank."""


def fresh(K: cocycle.Complex) -> cocycle.Complex:
    """The same complex with nothing cached."""
    return replace(K, structure=replace(K.structure))


def of_points(nodes: int) -> Iterator[Case]:
    x = np.random.default_rng(0).random((nodes, 3))
    K, alpha, radius = cocycle.graph([], x=torch.tensor(x)), nodes ** (-1 / 3), 2 * nodes ** (-1 / 3)
    first = int(np.linalg.norm(x - x.mean(axis=0), axis=1).argmax())

    def triangles(make: Any, **options: float) -> int:
        return int(make(points=x).create_simplex_tree(**options).num_simplices_by_dimension()[2])

    def centres() -> Any:
        return np.array(gudhi.subsampling.choose_n_farthest_points(x, nb_points=nodes // 10, starting_point=first))

    def regions() -> int:
        return len(np.unique(scipy.spatial.KDTree(centres()).query(x)[1]))

    def balls() -> int:
        return len(scipy.spatial.KDTree(x).query_ball_point(centres(), radius))

    yield "delaunay", K, "GUDHI", partial(triangles, gudhi.DelaunayComplex)
    yield f"delaunay:alpha={alpha}", K, "GUDHI", partial(triangles, gudhi.AlphaComplex, max_alpha_square=alpha**2)
    yield "voronoi", K, "GUDHI and SciPy", regions
    yield f"balls:radius={radius}", K, "GUDHI and SciPy", balls


def of_graphs(nodes: int) -> Iterator[Case]:
    """A small world of mean degree 6, with many triangles."""
    G = networkx.watts_strogatz_graph(nodes, 6, 0.2, seed=0)
    K, peer = cocycle.from_networkx(G), igraph.Graph(nodes, list(G.edges))
    edge_index = torch.tensor(np.stack([K.arcs.rows, K.arcs.columns]))

    def hop_rips() -> int:
        A, tree = adjacency + adjacency @ adjacency, gudhi.SimplexTree()
        tree.insert_edges_from_coo_matrix(scipy.sparse.triu(A, 1, "coo").astype(float))
        tree.expansion(2)
        return int(tree.num_simplices_by_dimension()[2])

    def neighbourhoods() -> int:
        tree = gudhi.SimplexTree()
        for node in G:
            tree.insert(list(G[node]))
        tree.prune_above_dimension(2)
        return int(tree.num_simplices_by_dimension()[2])

    def curvature() -> int:
        degree = dict(G.degree)
        kept = networkx.empty_graph(nodes)
        kept.add_edges_from((u, v) for u, v in G.edges if 4 - degree[u] - degree[v] >= -7)
        return len(list(networkx.connected_components(kept)))

    def pagerank() -> int:
        (sources, _), _ = get_ppr(edge_index, alpha=0.15, eps=1e-4)
        return len(sources.unique())  # its top k are not even chosen yet

    def heat() -> int:
        transform, weights = GDC(), torch.ones(edge_index.shape[1])
        walk = transform.transition_matrix(edge_index, weights, nodes, "col")
        kernel = transform.diffusion_matrix_exact(*walk, nodes, "heat", t=3)
        return kernel.topk(6, dim=0).indices.shape[1]

    def cofaces() -> int:
        triangles, adjacent = triangulated.coadjacency_matrix(2, index=True)
        cells, beside = list(triangles), adjacent.tolil().rows
        return len({frozenset(cells[own]).union(*(cells[other] for other in row)) for own, row in enumerate(beside)})

    adjacency, S = networkx.to_scipy_sparse_array(G), lift.cliques(K)
    triangulated = SimplicialComplex(S.cells(2))
    yield "hop_rips", K, "SciPy and GUDHI", hop_rips
    yield "neighbourhoods", K, "GUDHI", neighbourhoods
    yield "curvature:threshold=-7", K, "NetworkX", curvature
    yield "communities", K, "igraph", lambda: len(peer.community_multilevel())
    yield "diffusion", K, "PyG", pagerank
    yield "diffusion:kernel=heat", K, "PyG, dense", heat if nodes <= MOST_DENSE else None
    yield "cofaces", S, "TopoNetX", cofaces


def of_hypergraphs(nodes: int) -> Iterator[Case]:
    """Two hyperedges for each node, of two to six nodes that are numbered close together."""
    rng = np.random.default_rng(0)
    starts, sizes = rng.integers(nodes - 8, size=2 * nodes), rng.integers(2, 7, size=2 * nodes)
    cells = [(start + rng.permutation(8)[:size]).tolist() for start, size in zip(starts, sizes, strict=True)]
    H = xgi.Hypergraph(cells)
    yield "inclusion", cocycle.hypergraph(cells, nodes=nodes), "XGI", partial(highest_hyperedges, H)


def highest_hyperedges(H: xgi.Hypergraph) -> int:
    layers = list(networkx.topological_generations(xgi.to_encapsulation_dag(H).reverse(copy=False)))
    return len(layers[-1])


def compare(nodes: int, name: str, K: cocycle.Complex, peer: str, theirs: Job | None) -> list[str]:
    """Small jobs are repeated, and large ones run once. By then, both sides have compiled what they need."""
    lifting, repeats = lift.by_name(name), 3 if nodes == SIZES[0] else 1
    cells, ours = min((timed(lambda: lifting(fresh(K)).counts[-1]) for _ in range(repeats)), key=lambda run: run[1])
    shown = [f"`{name.partition('=0.')[0]}`", f"{nodes:,}", f"{cells:,}", f"{1000 * ours:,.1f} ms", peer]
    if theirs is None:
        return [*shown, "not run", ""]
    found, seconds = min((timed(theirs) for _ in range(repeats)), key=lambda run: run[1])
    assert found == cells or name == "communities", (name, found, cells)  # which has many good answers
    return [*shown, f"{1000 * seconds:,.1f} ms", f"{seconds / ours:,.1f}"]


def our_cliques(K: cocycle.Complex) -> list[Any]:
    lifted = lift.cliques(K)
    return [lifted, lifted.boundary(1), lifted.boundary(2)]


def their_cliques(G: networkx.Graph) -> list[Any]:
    lifted = graph_to_clique_complex(G, max_rank=2)
    return [lifted, lifted.incidence_matrix(1), lifted.incidence_matrix(2)]


def as_sets(cells: Iterable[Iterable[int]]) -> list[list[int]]:
    return sorted(map(sorted, cells))


def timed(job: Callable[[], Any]) -> tuple[Any, float]:
    """What a job gives, and its processor time."""
    started = time.process_time()
    return job(), time.process_time() - started


def row(name: str, cells: int, ours: float, theirs: float) -> list[str]:
    return [name, f"{cells:,}", f"{1000 * ours:.1f} ms", f"{theirs:.2f} s", f"{theirs / ours:,.0f}"]


def compare_cliques(given: cocycle.Complex, G: networkx.Graph) -> list[str]:
    (K, *ours), ((peer, *theirs), seconds) = our_cliques(fresh(given)), timed(lambda: their_cliques(G))
    for rank in (1, 2):
        assert as_sets(K.cells(rank)) == as_sets(peer.skeleton(rank))
        assert (ours[rank - 1].to_scipy() != theirs[rank - 1]).nnz == 0
    median = medians({"ours": lambda: our_cliques(fresh(given))}, rounds=21)["ours"]
    return row("Triangles, B1 and B2 (TopoNetX)", K.count(2), median, seconds)


def compare_cycles(given: cocycle.Complex, G: networkx.Graph) -> list[str]:
    K, (theirs, seconds) = lift.cycles(fresh(given), LENGTH), timed(lambda: list(networkx.chordless_cycles(G, LENGTH)))
    assert as_sets(K.cells(2)) == as_sets(theirs)
    median = medians({"ours": lambda: lift.cycles(fresh(given), LENGTH)}, rounds=21)["ours"]
    return row(f"Chordless cycles up to length {LENGTH} (NetworkX)", K.count(2), median, seconds)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("edges", type=Path, nargs="?", help="a CSV file with a header, and integer ids in two columns")
    if path := parser.parse_args().edges:
        given = cocycle.graph(pd.read_csv(path).to_numpy()[:, :2].astype(np.int64))
        rows = [each(given, cocycle.to_networkx(given)) for each in (compare_cliques, compare_cycles)]
        print_table(["Lifting (peer)", "Cells of rank 2", "cocycle", "Peer", "Ratio"], rows)
    else:
        inputs = [(nodes, cases) for nodes in SIZES for cases in (of_points, of_graphs, of_hypergraphs)]
        table = (compare(nodes, *case) for nodes, cases in inputs for case in cases(nodes))
        print_table(["Lifting", "Nodes", "Cells of top rank", "cocycle", "Peer", "Its time", "Ratio"], table)
