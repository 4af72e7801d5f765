"""Some connected sets of nodes, each drawn within its surroundings."""

from collections.abc import Sequence
from itertools import chain, islice
from math import ceil
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from numpy.typing import NDArray

from cocycle.ops.pattern import Indices
from cocycle.report.figures import GREY, RED, panels, plain_numbers, printable, styled
from cocycle.report.page import Plot, Section, Table, page
from cocycle.topology import Complex

NODES_DRAWN, NODES_NAMED, COLUMNS = 64, 12, 3
METHOD = (
    "A node's error is the squared distance between its direction, in its own frame, and the mean of its neighbours' "
    "directions, each in theirs. The nodes of least error in each graph are kept, and a structure is a connected piece "
    "of them."
)


def structures_page(
    headline: str, rows: Sequence[Sequence[str]], K: Complex, errors: NDArray[Any], structures: Sequence[Indices]
) -> bytes:
    blocks: list[str | Table | Plot] = [METHOD]
    if structures:
        caption = f"Each structure is outlined, among up to {NODES_DRAWN} of the nodes nearest to it."
        blocks += [Plot(draw_structures(K, errors, structures), caption), Table(rows, labels=3)]
    return page("Invariant structures", headline, [Section("Where the frames agree", blocks)])


@styled
def draw_structures(K: Complex, errors: NDArray[Any], structures: Sequence[Indices]) -> Figure:
    """A panel for each structure, with nodes coloured by their errors."""
    columns = min(COLUMNS, ceil(len(structures) ** 0.5))
    rows = ceil(len(structures) / columns)
    figure, axes = panels(columns, rows, height=rows * min(7 / columns, 5))
    graphs = [_surroundings(K, nodes) for nodes in structures]
    errors = np.maximum(errors, 1e-12)
    shown = errors[list(chain(*graphs))]
    scale, ids = LogNorm(shown.min(), max(shown.max(), 10 * shown.min())), K.ids
    for number, (panel, G, nodes) in enumerate(zip(axes, graphs, structures, strict=False), 1):
        at, inner = nx.kamada_kawai_layout(G), G.subgraph(nodes.tolist())
        for part, colour, width in ((G, GREY, 0.6), (inner, RED, 2.0)):
            panel.add_collection(LineCollection([(at[u], at[v]) for u, v in part.edges], color=colour, lw=width))
        for part, size, rim in ((G, 22, "white"), (inner, 46, RED)):
            x, y = np.array([at[node] for node in part]).T
            dots = panel.scatter(x, y, size, errors[list(part)], norm=scale, edgecolor=rim, lw=size / 36, zorder=3)
        for node in islice(inner, NODES_NAMED):
            panel.annotate(printable(str(ids[node])[:16]), at[node], (4, 4), textcoords="offset points", fontsize=7.5)
        panel.set_title(str(number))
    for panel in axes:
        panel.set_axis_off()
    plain_numbers(figure.colorbar(dots, ax=axes, shrink=0.7 / rows**0.5, label="node error").ax.yaxis)
    return figure


def _surroundings(K: Complex, nodes: Indices) -> Any:
    """Breadth first from one node through the structure, and then outwards, so that it stays connected."""

    def neighbours(node: int) -> list[int]:
        return K.arcs.columns[K.arcs.indptr[node] : K.arcs.indptr[node + 1]].tolist()

    members, kept = set(nodes.tolist()), [int(nodes[0])]
    for allowed in (members.__contains__, lambda _: True):
        for node in kept:
            new = (other for other in neighbours(node) if allowed(other) and other not in kept)
            kept += islice(new, NODES_DRAWN - len(kept))
    return nx.Graph({node: [other for other in neighbours(node) if other in kept] for node in kept})
