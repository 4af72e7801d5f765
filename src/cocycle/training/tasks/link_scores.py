"""Scores of many pairs of nodes: the Adamic–Adar index, and the new links that a model finds likeliest."""

from itertools import pairwise

import numpy as np
import scipy.sparse
import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.errors import TooLarge, require
from cocycle.ops import Operator
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.training.metrics import Array

MAX_PAIRS = 10**10
MAX_SUGGESTIONS = 50_000_000
PAIRS_AT_A_TIME = 2**23
ARCS_AT_A_TIME = 2**24


def require_searchable(G: Complex, top: int) -> None:
    require(top >= 1, "top", top, "at least 1")
    sizes = G.structure.sizes(0).astype(float)
    if (pairs := sizes @ sizes) > MAX_PAIRS or sizes @ np.minimum(sizes, top) > MAX_SUGGESTIONS:
        raise TooLarge(
            f"Finding {top:,} new links for each node would score {pairs:,.0f} pairs. The limits are {MAX_PAIRS:,} "
            f"pairs and {MAX_SUGGESTIONS:,} links. List the pairs to score, with `pairs=`."
        )


def likeliest(
    G: Complex, vectors: Float[Tensor, "nodes width"], biases: Float[Tensor, " nodes"], top: int
) -> tuple[Indices, Float[Tensor, " pairs"]]:
    """For each node, best first, the ``top`` others in its complex that no edge joins it to; and their logits."""
    arcs, pairs, logits = G.arcs, [], []
    for first, last in pairwise(G.structure.starts(0).tolist()):
        step = max(PAIRS_AT_A_TIME // max(last - first, 1), 1)
        for start, stop in pairwise([*range(first, last, step), last]):
            scores = torch.addmm(biases[first:last], vectors[start:stop], vectors[first:last].T)
            joined = slice(arcs.indptr[start], arcs.indptr[stop])
            scores[arcs.rows[joined] - start, arcs.columns[joined] - first] = -torch.inf
            scores.diagonal(start - first).fill_(-torch.inf)
            best, others = scores.topk(min(top, last - first))
            nodes, places = best.isfinite().nonzero().T
            pairs.append(torch.stack([start + nodes, first + others[nodes, places]], dim=1))
            logits.append(best[nodes, places] + biases[start + nodes])
    return torch.cat(pairs).numpy(), torch.cat(logits)


def adamic_adar(K: Complex, pairs: Indices) -> Array:
    """``Σ 1 / log degree`` over the common neighbours of each pair (Adamic and Adar, 2003)."""
    A, degrees = scipy.sparse.csr_array(Operator(K.arcs).to_scipy()), K.arcs.sizes
    rarity, load = 1 / np.log(np.maximum(degrees, 2)), np.cumsum(degrees[pairs].sum(axis=1)) // ARCS_AT_A_TIME
    chunks = np.split(pairs, np.flatnonzero(np.diff(load)) + 1)
    return np.concatenate([A[some[:, 0]].multiply(A[some[:, 1]]) @ rarity for some in chunks])
