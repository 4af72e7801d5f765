"""To and from PyTorch Geometric and NetworkX, which are imported only when needed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cocycle.errors import InputError
from cocycle.topology.complex import Complex
from cocycle.topology.constructors import graph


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
    """The graph of a PyG ``Data``, or the graphs of a ``Batch``: x, edge_attr and edge_weight."""
    edge_index = torch.empty(2, 0, dtype=torch.long) if data.edge_index is None else data.edge_index
    graphs = getattr(data, "num_graphs", 0)
    K = from_edge_index(edge_index, data.num_nodes, data.batch, data.edge_weight, data.edge_attr, merge, graphs)
    if data.x is None:
        return K
    x = data.x if data.x.is_floating_point() else data.x.float()
    return K.with_features({0: x[:, None] if x.ndim == 1 else x})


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
