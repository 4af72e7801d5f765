"""Label masking: training batches for nodes whose labels are inputs. No step sees the labels that it learns from."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from cocycle.ops import upload
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.training.batches import EVERYTHING, Batch, Batches, Shard
from cocycle.training.features.label_inputs import LabelInputs
from cocycle.training.features.propagation import Propagation
from cocycle.training.network import Network

GROUPS = 4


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
