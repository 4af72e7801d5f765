"""To and from PyTorch Geometric and NetworkX, which are imported only when needed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cocycle.errors import InputError, TooLarge
from cocycle.topology.complex import Complex
from cocycle.topology.constructors import graph

MAX_DENSE = 2**31  # numbers in a sparse x, once it is dense


def from_edge_index(
    edge_index: Tensor,
    nodes: int,
    batch: Tensor | None = None,
    edge_weight: Tensor | None = None,
    edge_attr: Tensor | None = None,
    merge: str | None = None,
    graphs: int = 0,
) -> Complex:
    """The graphs of PyG's tensors. ``graphs`` counts them, in case the last ones have no nodes."""
    if not isinstance(edge_index, Tensor) or edge_index.shape[:-1] != (2,) or edge_index.is_floating_point():
        found = f"{edge_index.dtype} {tuple(edge_index.shape)}" if isinstance(edge_index, Tensor) else edge_index
        raise InputError(f"edge_index must be an integer tensor of shape (2, edges), but is {found}.")
    pairs = edge_index.numpy(force=True).T
    K = graph(pairs, nodes=nodes, edge_features=edge_attr, weights=edge_weight, merge=merge)
    if batch is None:
        return K
    owner = batch.numpy(force=True)
    if owner.shape != (nodes,) or (np.diff(owner, prepend=0) < 0).any():
        raise InputError(f"batch must give each of the {nodes} nodes its graph's number, in ascending order.")
    if (crossing := np.flatnonzero(owner[K.edges[:, 0]] != owner[K.edges[:, 1]])).size:
        raise InputError(f"The edge {K.edges[crossing[0]].tolist()} joins two graphs of the batch; check batch.")
    return replace(K, structure=K.structure.regrouped(np.bincount(owner, minlength=graphs)))


def from_pyg(data: Any, merge: str | None = None) -> Complex:
    """The graph of a PyG ``Data``, or the graphs of a ``Batch``: x, edge_attr and edge_weight.

    Without ``edge_index``, the edges are those of the matrix ``adj_t`` or ``adj``.
    """
    if not hasattr(data, "edge_index"):
        raise InputError(f"Expected a PyG Data, but got a {type(data).__name__}; a HeteroData has to_homogeneous().")
    edge_index, weights, edge_attr = pyg_arcs(data)
    graphs = getattr(data, "num_graphs", 0)
    K = from_edge_index(edge_index, data.num_nodes, data.batch, weights, edge_attr, merge, graphs)
    if data.x is None:
        return K
    if not isinstance(data.x, Tensor):
        raise InputError(f"x must be a tensor, but is a {type(data.x).__name__}. Convert it with torch.as_tensor.")
    if data.x.layout != torch.strided and data.x.numel() > MAX_DENSE:
        raise TooLarge(f"The sparse x has {data.x.numel():,} entries, and the limit is {MAX_DENSE:,}. Narrow it.")
    x = (data.x if data.x.is_floating_point() else data.x.float()).to_dense()
    return K.with_features({0: x[:, None] if x.ndim == 1 else x})


def pyg_arcs(data: Any) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """The edge index, weights and features."""
    weights, features = data.edge_weight, data.edge_attr
    name = next((name for name in ("adj_t", "adj") if name in data), None)
    if data.edge_index is not None or name is None:
        return torch.empty(2, 0, dtype=torch.long) if data.edge_index is None else data.edge_index, weights, features
    matrix = data[name] if isinstance(data[name], Tensor) else data[name].to_torch_sparse_coo_tensor()
    if matrix.shape[:2] != (data.num_nodes, data.num_nodes):
        raise InputError(f"{name} has the shape {tuple(matrix.shape)}, but needs a row and a column for each node.")
    matrix = (matrix.to_sparse(2) if matrix.layout == torch.strided else matrix.to_sparse_coo()).coalesce()
    index, values = matrix.indices(), matrix.values()
    if values.ndim > 1:
        features = values
    elif (values != 1).any():
        weights = values
    return index.flip(0) if name == "adj_t" else index, weights, features


def to_pyg(K: Complex) -> Any:
    """The nodes and edges as a PyG ``Data``, with both directions, and ``batch`` if there are several."""
    from torch_geometric.data import Data

    device = K.features[0].device if 0 in K.features else torch.device("cpu")
    edge_index = torch.stack([K.arcs.index("rows", device), K.arcs.index("columns", device)])
    data = Data(x=K.features.get(0), edge_index=edge_index, num_nodes=K.count(0))
    for name, values in (("edge_attr", K.features), ("edge_weight", K.weights)):
        if 1 in values:
            data[name] = K.arcs.from_edges(values[1])
    if len(K) > 1:
        data.batch = K.membership().pattern.index("rows", device).clone()
    return data


def from_networkx(
    G: Any,
    features: str | Sequence[str] = (),
    edge_features: str | Sequence[str] = (),
    weight: str | None = "weight",
    merge: str | None = None,
) -> Complex:
    """A NetworkX graph, in its own order of nodes, with the named attributes as features.

    As in NetworkX, an edge without the ``weight`` attribute has weight 1.
    """
    edges = list(G.edges(data=True))
    weighted = any(weight in attributes for *_, attributes in edges)
    return graph(
        [(u, v) for u, v, _ in edges],
        nodes=list(G),
        x=_gather(G.nodes(data=True), features),
        edge_features=_gather((((u, v), attributes) for u, v, attributes in edges), edge_features),
        weights=[attributes.get(weight, 1) for *_, attributes in edges] if weighted else None,
        merge=merge,
    )


def _gather(items: Iterable[tuple[Any, dict[str, Any]]], names: str | Sequence[str]) -> list[Any] | None:
    names, rows = [names] if isinstance(names, str) else names, []
    if not names:
        return None
    for item, attributes in items:
        if missing := [name for name in names if name not in attributes]:
            raise InputError(f"{item!r} has no attribute {missing[0]!r}; it has {list(attributes)}.")
        rows.append(np.hstack([attributes[name] for name in names]))
    return rows or None


def to_networkx(K: Complex) -> Any:
    """The nodes and edges of one complex, with the attributes ``x`` and ``weight`` where they exist."""
    import networkx

    if len(K) != 1:
        raise InputError(f"This is a batch of {len(K)} complexes, whose ids may repeat. Convert each: K[0], K[1], ...")
    G, ids = networkx.Graph(), K.ids.tolist()
    edges = [(ids[u], ids[v]) for u, v in K.edges.tolist()]
    G.add_nodes_from(ids)
    G.add_edges_from(edges)
    if 0 in K.features:
        networkx.set_node_attributes(G, dict(zip(ids, K.features[0].tolist(), strict=True)), "x")
    for name, values in (("x", K.features), ("weight", K.weights)):
        if 1 in values:
            networkx.set_edge_attributes(G, dict(zip(edges, values[1].tolist(), strict=True)), name)
    return G
