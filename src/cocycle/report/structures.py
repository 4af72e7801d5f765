"""Some connected sets of nodes, each drawn within its neighbourhood."""

from collections.abc import Sequence
from itertools import chain, islice
from math import ceil
from typing import Any

import networkx as nx
import numpy as np

from cocycle.ops.pattern import Indices
from cocycle.report.charts import Axis
from cocycle.report.drawing import GREY, RED, Array, Drawing, panels, viridis
from cocycle.report.graphs import GraphDrawing, colour_bar
from cocycle.report.page import Plot, Section, Table, page
from cocycle.topology import Complex

NODES_DRAWN, NODES_NAMED, COLUMNS = 64, 12, 3
METHOD = (
    "A node's error is the squared distance between its direction, in its own frame, and the mean of its neighbours' "
    "directions, each in theirs. The nodes of least error in each graph are kept, and a structure is a connected piece "
    "of them."
)


def structures_page(
    headline: str, rows: Sequence[Sequence[str]], K: Complex, errors: Array, structures: Sequence[Indices]
) -> bytes:
    blocks: list[str | Table | Plot] = [METHOD]
    if structures:
        caption = f"Each structure is outlined, among up to {NODES_DRAWN} of the nodes nearest to it."
        blocks += [Plot(draw_structures(K, errors, structures), caption), Table(rows, labels=3)]
    return page("Invariant structures", headline, [Section("Where the frames agree", blocks)])


def draw_structures(K: Complex, errors: Array, structures: Sequence[Indices]) -> Drawing:
    """A panel for each structure, with nodes coloured by their errors."""
    columns = min(COLUMNS, ceil(len(structures) ** 0.5))
    graphs = [_neighbourhood(K, nodes) for nodes in structures]
    errors = np.maximum(errors, 1e-12)
    shown, ids = errors[list(chain(*graphs))], K.ids
    scale = Axis("node error", shown.min(), max(shown.max(), 10 * shown.min()), logarithmic=True)
    drawings: list[Drawing] = []
    for number, (G, structure) in enumerate(zip(graphs, structures, strict=True), 1):
        nodes, G = list(G), nx.convert_node_labels_to_integers(G)
        inner = G.subgraph(np.flatnonzero(np.isin(nodes, structure)).tolist())
        positions = np.array(list(nx.kamada_kawai_layout(G).values()))
        drawing = GraphDrawing(str(number), positions, 740 / columns, min(740 / columns, 500))
        drawing.edges(G.edges, GREY, 0.8)
        drawing.edges(inner.edges, RED, 2.5)
        for i, (x, y) in enumerate(drawing.positions):
            size, rim, width = (9, RED, 1.7) if i in inner else (7, "white", 0.8)
            drawing.marker(x, y, viridis(scale.fraction(errors[nodes[i]])), size, stroke=rim, stroke_width=width)
        for i in islice(inner, NODES_NAMED):
            drawing.label(i, ids[nodes[i]])
        drawings.append(drawing)
    first, *others = (drawings[start : start + columns] for start in range(0, len(drawings), columns))
    return panels([*first, colour_bar(scale, 200)], *others)


def _neighbourhood(K: Complex, nodes: Indices) -> Any:
    """Breadth first from one node through the structure, and then outwards, so that it stays connected."""

    def neighbours(node: int) -> list[int]:
        return K.arcs.columns[K.arcs.indptr[node] : K.arcs.indptr[node + 1]].tolist()

    members, kept = set(nodes.tolist()), [int(nodes[0])]
    for allowed in (members.__contains__, lambda _: True):
        for node in kept:
            new = (other for other in neighbours(node) if allowed(other) and other not in kept)
            kept += islice(new, NODES_DRAWN - len(kept))
    return nx.Graph({node: [other for other in neighbours(node) if other in kept] for node in kept})
