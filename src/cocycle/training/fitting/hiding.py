"""Training batches for nodes whose labels are inputs. No step sees the labels that it learns from."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from cocycle.ops import upload
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.training.fitting.batches import Batch, Batches
from cocycle.training.fitting.network import Network
from cocycle.training.fitting.shares import EVERYTHING, Share
from cocycle.training.inputs.evidence import KnownLabels
from cocycle.training.inputs.spreading import Spreading

FOLDS = 4


class HidingBatches(Batches):
    """For nodes whose last features are their labels. A step hides the labels of the nodes that it learns from.

    Those are all of a batch that holds at most half of the items, and else a random half of the batch.
    """

    def __init__(
        self,
        K: Complex,
        items: Indices,
        device: torch.device,
        network: Network,
        fanouts: Sequence[int] | None,
        classes: int,
    ) -> None:
        super().__init__(K, 0, items, device, network, fanouts)
        self.classes = classes

    def _taught(self, count: int) -> Indices:
        return torch.randperm(count)[: count if 2 * count <= len(self.items) else -(-count // 2)].numpy()

    def _without_answers(self, K: Complex, rows: Indices) -> Complex:
        x = K.features[0].clone()
        x[:, -self.classes :].index_fill_(0, upload(rows, x.device), 0)
        return K.with_features({0: x})


class SpreadingBatches(Batches):
    """A label that has spread is in its neighbours' features too, so hiding it takes spreading the others anew.

    Each epoch deals the items into folds. A fold learns while the labels of the others are shown: on the whole graph
    only the first, and with samples each in turn.
    """

    def __init__(
        self,
        K: Complex,
        items: Indices,
        device: torch.device,
        network: Network,
        fanouts: Sequence[int] | None,
        known: KnownLabels,
    ) -> None:
        super().__init__(K, 0, items, device, network, fanouts)
        self.known, self.spreading = known, Spreading(K, self.K.features[0].device)

    def shuffled(self, size: int, share: Share = EVERYTHING) -> Iterator[Batch]:
        x, known = self.K.features[0], self.known
        folds = np.array_split(self.items[torch.randperm(len(self.items)).numpy()], min(FOLDS, len(self.items)))
        for hidden in map(np.sort, folds[:1] if self.fanouts is None else folds):
            shown = x[:, -known.width :].index_fill(0, upload(hidden, x.device), 0)
            K = self.K.with_features({0: torch.cat([x[:, : -known.channels], known.columns(self.spreading, shown)], 1)})
            yield from Batches(K, 0, hidden, self.device, fanouts=self.fanouts).shuffled(size, share)
