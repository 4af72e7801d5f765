"""Training batches that hide something: the labels that a step learns from, or most of the graph around its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from cocycle.data.target import PAIRS
from cocycle.nn.inputs import Inputs, edges_between, pairs_of
from cocycle.ops import upload
from cocycle.ops.pattern import Indices, Pattern
from cocycle.topology import Complex, Domain
from cocycle.topology.complex import KINDS
from cocycle.topology.structure import Structure
from cocycle.training.batches import EVERYTHING, Batch, Batches, Shard
from cocycle.training.features.label_inputs import LabelInputs
from cocycle.training.features.propagation import Propagation
from cocycle.training.network import Network
from cocycle.training.randomness import draw_seed

GROUPS = 4
MOST_SCATTERED = 4096  # rows in a step on the whole graph, whose memory their copies add to


class MaskedBatches(Batches):
    """For nodes whose last features are their labels. A step masks the labels of the nodes that it learns from.

    Those are all of a batch that holds at most half of the items, and otherwise a random half of the batch.

    A propagated label is in its neighbours' features too, so masking it takes propagating the others anew. Each epoch
    then deals the items into groups. A group learns while the labels of the others are shown: on the whole graph only
    the first group, and with sampling each in turn.
    """

    def __init__(
        self,
        K: Complex,
        items: Indices,
        device: torch.device,
        network: Network,
        fanouts: Sequence[int] | None,
        labels: LabelInputs,
    ) -> None:
        super().__init__(K, 0, items, device, network, fanouts)
        self.labels, self.propagation = labels, Propagation(K, self.K.features[0].device) if labels.steps else None

    def shuffled(self, size: int, shard: Shard = EVERYTHING) -> Iterator[Batch]:
        if self.propagation is None:
            yield from super().shuffled(size, shard)
            return
        x, labels = self.K.features[0], self.labels
        groups = np.array_split(self.items[torch.randperm(len(self.items)).numpy()], min(GROUPS, len(self.items)))
        for masked in map(np.sort, groups[:1] if self.fanouts is None else groups):
            shown = x[:, -labels.width :].index_fill(0, upload(masked, x.device), 0)
            features = torch.cat([x[:, : -labels.channels], labels.propagated(self.propagation, shown)], 1)
            K = self.K.with_features({0: features})
            yield from Batches(K, 0, masked, self.device, fanouts=self.fanouts).shuffled(size, shard)

    def _in_loss(self, count: int) -> Indices:
        return torch.randperm(count)[: count if 2 * count <= len(self.items) else -(-count // 2)].numpy()

    def _masked(self, K: Complex, rows: Indices) -> Complex:
        x = K.features[0].clone()
        x[:, -self.labels.width :].index_fill_(0, upload(rows, x.device), 0)
        return K.with_features({0: x})


class ScatteredBatches(Batches):
    """For rows of an edge list that must be predicted as well in a short list of new ones as in the whole graph.

    Each epoch deals half of the rows into lists of every length, and each list makes a graph of its own.
    """

    def shuffled(self, size: int, shard: Shard = EVERYTHING) -> Iterator[Batch]:
        rng, count, K = np.random.default_rng(draw_seed()), len(self.items), self.K
        assert isinstance(K, Inputs)
        dealt = rng.permutation(self.items)[: min(count // 2, MOST_SCATTERED if self.fanouts is None else count)]
        lists = (len(dealt) ** rng.random(len(dealt)) ** 2).astype(np.int64)
        pairs, nodes = pairs_of(K).copy(), K.count(0)
        copies, ends = np.unique(lists[:, None] * nodes + pairs[dealt], return_inverse=True)
        pairs[dealt] = ends = nodes + ends.reshape(-1, 2)
        edges = np.unique(np.sort(ends), axis=0)
        originals = np.concatenate([np.arange(nodes), copies % nodes])
        found = edges_between(K, originals[edges])
        rows = {0: originals, 1: np.concatenate([np.arange(K.count(1)), found[found >= 0]])}
        scattered = Inputs.of(_copied(K, np.concatenate([K.edges, edges[found >= 0]]), rows), pairs, K.columns)
        return Batches(scattered, PAIRS, self.items, self.device, self.network, self.fanouts).shuffled(size, shard)


def _copied(K: Complex, edges: Indices, rows: dict[int, Indices]) -> Complex:
    """A graph with these edges, whose nodes and edges have the data of those ``rows`` of K."""
    count = len(rows[0])
    data: dict[str, Any] = {
        kind: {rank: x[upload(rows[rank], x.device)] for rank, x in getattr(K, kind).items()} for kind in KINDS
    }
    structure = Structure.single(Domain.GRAPH, count, [Pattern.uniform(edges, count)])
    structure = replace(structure, signs={rank: x[rows[rank]] for rank, x in K.structure.signs.items()})
    return Complex(structure, **data, sparse=K.sparse and K.sparse.take(rows[0]))
