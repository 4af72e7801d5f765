"""The search for the new links that a model finds likeliest."""

from collections.abc import Callable, Iterator
from itertools import chain, pairwise

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from cocycle.data import Dataset
from cocycle.data.splitting.pairs import Sides
from cocycle.errors import TooLarge, require
from cocycle.ops.pattern import Indices, ranges

MAX_PAIRS = 10**10
MAX_SUGGESTIONS = 50_000_000
PAIRS_AT_A_TIME = 2**23


def require_searchable(sides: Sides, top: int) -> None:
    require(top >= 1, "top", top, "at least 1")
    sources, targets = np.hstack([[ends.sizes for ends in way] for way in sides.ways()]).astype(float)
    if (pairs := sources @ targets) > MAX_PAIRS or sources @ np.minimum(targets, top) > MAX_SUGGESTIONS:
        raise TooLarge(
            f"Finding {top:,} new links for each node would score {pairs:,.0f} pairs. The limits are {MAX_PAIRS:,} "
            f"pairs and {MAX_SUGGESTIONS:,} links. List the pairs to score, with `pairs=`."
        )


def likeliest(
    data: Dataset, sides: Sides, logits: Callable[[Indices, Indices], Tensor], top: int
) -> tuple[Indices, Float[Tensor, " pairs"]]:
    """For each source, best first, the ``top`` targets in its group that no edge joins it to; and their logits.

    ``logits`` gives a matrix for some sources and targets.
    """
    arcs, pairs, found = data.complex.arcs, [np.empty((0, 2), np.int64)], [torch.empty(0)]
    for sources, targets in _blocks(sides):
        scores, rows = logits(sources, targets), np.arange(len(sources))
        neighbours = arcs.columns[ranges(arcs.indptr[sources], arcs.sizes[sources])]
        rows, barred = np.concatenate([rows, rows.repeat(arcs.sizes[sources])]), np.concatenate([sources, neighbours])
        places = np.searchsorted(targets, barred).clip(max=len(targets) - 1)
        listed = targets[places] == barred
        scores[rows[listed], places[listed]] = -torch.inf
        best, others = scores.topk(min(top, len(targets)))
        rows, places = best.isfinite().numpy().nonzero()
        pairs.append(np.stack([sources[rows], targets[others.numpy()[rows, places]]], axis=1))
        found.append(best[rows, places])
    return np.concatenate(pairs), torch.cat(found)


def _blocks(sides: Sides) -> Iterator[tuple[Indices, Indices]]:
    """Some sources of a group, with all of its targets."""
    ways = (zip(*(np.split(ends.nodes, ends.starts[1:-1]) for ends in way), strict=True) for way in sides.ways())
    for sources, targets in chain(*ways):
        step = max(PAIRS_AT_A_TIME // max(len(sources), len(targets), 1), 1)
        for start, stop in pairwise([*range(0, len(sources), step), len(sources)] if len(targets) else []):
            yield sources[start:stop], targets
