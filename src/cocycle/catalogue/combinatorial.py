"""Networks on combinatorial complexes.

A wiring lists neighbourhoods: ``1→0`` from rank 1 to rank 0 by containment, ``1u`` and ``1d`` upper and lower
adjacency on rank 1, and ``0~2`` adjacency on rank 0 through rank 2. A slash starts the next level.
"""

import re
from collections.abc import Callable
from functools import partial, reduce
from typing import Literal

from torch import nn

from cocycle.catalogue.custom import graph_network
from cocycle.catalogue.survey import entry
from cocycle.errors import InputError
from cocycle.scheme import (
    Ad,
    Au,
    C,
    Custom,
    Expression,
    Function,
    GraphNetwork,
    Matrix,
    Named,
    Query,
    Route,
    Scheme,
    Softmax,
    Stage,
    Sum,
    Weight,
    adjacent,
    lrelu,
    m,
    pat,
    relu,
    select,
    x,
    y,
)
from cocycle.topology import Domain


def neighbourhood(text: str) -> Matrix:
    match = re.fullmatch(r"(\d)(?:(u|d)|(→|->|>|~)(\d))", text)
    if not match or text == "0d" or match[1] == match[4]:
        raise InputError(f"{text!r} is not a neighbourhood; write them like 0u, 1d, 1>0 or 0~2, with commas between.")
    s = int(match[1])
    if match[2]:
        return Au(s) if match[2] == "u" else Ad(s)
    t = int(match[4])
    return adjacent(s, t) if match[3] == "~" else C(t, s) if t < s else C(s, t).T


def _level(text: str) -> list[Matrix]:
    return [neighbourhood(word) for word in re.findall(r"[^\s,]+", text) or [text]]


def _into(matrices: list[Matrix]) -> dict[int, list[Matrix]]:
    return {rank: [G for G in matrices if G.rows == rank] for rank in sorted({int(G.rows) for G in matrices})}


def hoan(wiring: str, reads: tuple[int, ...], writes: tuple[int, ...], attention: bool, sigma: Function) -> Scheme:
    """Each level sets ``H_t ← σ(Σ σ(F))`` over its blocks F into t, and the next level reads the result."""
    latest: dict[int, Stage | None] = dict.fromkeys(reads)
    for text in wiring.split("/"):
        block = partial(_block, dict(latest), {}, attention)
        for rank, matrices in _into(_level(text)).items():
            total = Sum().between(*(sigma(m[i]) for i in range(len(matrices))))
            latest[rank] = Stage(*map(block, matrices), update=sigma(total))
    return Scheme(*(stage for rank, stage in latest.items() if stage and rank in writes))


def _block(
    latest: dict[int, Stage | None], shared: dict[object, tuple[Weight, Query]], attention: bool, G: Matrix
) -> Route:
    """Within a level, the two directions between a pair of ranks share their weights, and so their scores."""

    def mapped(cell: Expression, rank: int, end: str) -> tuple[Expression, Expression]:
        W, a = shared.setdefault(
            (rank, frozenset((G.rows, G.columns))) if G.rows != G.columns else G, (Weight(), Query())
        )
        a = shared.setdefault((G, end), (W, Query()))[1] if G.rows == G.columns else a
        Z = W(cell if latest[rank] is None else cell[latest[rank]])  # type: ignore[index]
        return Z, a(Z)

    sent, score = mapped(y, int(G.columns), "y")
    if not attention:
        return Route(G, sent)
    return Route(Softmax(G, lrelu(mapped(x, int(G.rows), "x")[1] + score if G.rows in latest else score)), sent)


def hmc(attention: bool = True, sigma: Function = relu) -> Scheme:
    """The higher-order attention network for classifying meshes. Scores go through a softmax, not a plain sum."""
    return hoan("0u, 1→0, 0→1, 2→1, 1→2 / 0u, 0→1, 1u, 1→2, 2d", (0, 1, 2), (0, 1, 2), attention, sigma)


def hoan_faces(attention: bool = True, sigma: Function = relu) -> Scheme:
    """The higher-order attention network for segmenting faces."""
    return hoan("0→1, 1d, 2→1, 1→2, 2d / 1→2, 2d", (0, 1, 2), (2,), attention, sigma)


def hoan_edges(attention: bool = True, sigma: Function = relu) -> Scheme:
    """The higher-order attention network for segmenting edges."""
    return hoan("0→1, 1u, 2→1, 1→2, 2d / 1u, 2→1", (0, 1, 2), (1,), attention, sigma)


def hoan_graph(attention: bool = False, sigma: Function = relu) -> Scheme:
    """The higher-order network for classifying graphs."""
    wiring = "0u, 1→0, 2→0, 0→1, 2→1, 0→2, 1→2 / 0→1, 1u, 1→2, 2d / 1u, 1→2, 2d"
    return hoan(wiring, (0, 1, 2), (0, 1, 2), attention, sigma)


def hoan_mog1(attention: bool = False, sigma: Function = relu) -> Scheme:
    """Pools nodes and edges into two ranks of clusters. It does not read what it writes, so depth adds nothing."""
    return hoan("0u, 1→0, 0→1 / 0u, 1→2 / 0→3", (0, 1), (2, 3), attention, sigma)


def hoan_mog2(attention: bool = False, sigma: Function = relu) -> Scheme:
    """Pools nodes into clusters."""
    return hoan("0u / 0u / 0→2", (0,), (0, 2), attention, sigma)


def gccn(
    neighbourhoods: str = "0u, 1>0, 0>1, 1u, 2>1, 1>2",
    network: Literal["gcn", "gin", "sage", "gat"] = "gcn",
    merged: bool = False,
    sigma: Function = relu,
    module: Callable[[int, int], nn.Module] | None = None,
) -> Scheme:
    """A copy of a graph network ω on each neighbourhood or, merged, one on their union.

    ω is PyG's layer of that name, unless ``module(in_channels, channels)`` makes another.
    """

    def omega(matrix: Matrix, message: Expression = y) -> Route:
        return Route(matrix, message, GraphNetwork(Custom(module or graph_network(network), "ω")))

    matrices = _level(neighbourhoods)
    if not merged:
        return Scheme(*(Stage(*map(omega, into), update=sigma(m)) for into in _into(matrices).values()))
    among = tuple(sorted({int(rank) for G in matrices for rank in (G.rows, G.columns)}))
    S = {rank: select(rank, among) for rank in among}
    union = Named("U", pat(reduce(Matrix.__add__, (S[int(G.rows)].T @ G @ S[int(G.columns)] for G in matrices))))
    together = Stage(omega(union, y[Stage(*(Route(pick.T) for pick in S.values()))]), update=sigma(m))
    return Scheme(*(Stage(Route(S[rank], y[together])) for rank in _into(matrices)))


_entry = partial(entry, Domain.COMBINATORIAL)
_HOAN = "Hajij et al., 2022, revised 2023"

ENTRIES = (
    _entry(hmc, _HOAN, depth=1),
    _entry(hoan_faces, _HOAN, depth=1),
    _entry(hoan_edges, _HOAN, depth=1),
    _entry(hoan_graph, _HOAN, depth=1, layer_norm=True),
    _entry(hoan_mog1, _HOAN, depth=1, layer_norm=True, lifting="clusters"),
    _entry(hoan_mog2, _HOAN, depth=1, layer_norm=True, lifting="clusters"),
    _entry(gccn, "Papillon et al., 2024"),
)
