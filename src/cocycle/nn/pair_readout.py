"""From embeddings to predictions for ordered pairs of nodes, such as the rows of an edge table."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from cocycle.nn.inputs import columns_of, edges_between, pairs_of
from cocycle.nn.layers import MLP, Dense, Dropout
from cocycle.nn.model import Model
from cocycle.ops import upload
from cocycle.topology import Complex, Features
from cocycle.topology.neighbourhoods import mean_over

NUMBERS_PER_CHUNK = 2**24


class PairReadout(nn.Module):
    """Predicts for each of the ``pairs`` of `Inputs`.

    It reads the source's and the target's embeddings in that order, and their product, which tells how alike they are.
    Message passing blurs the two ends together, so each embedding has a skip connection from its node's features.
    Then come the pair's own ``columns``; the embedding of its edge, if the model computes one, and if that is a flow,
    along the pair; and ``extra_channels`` more numbers per edge, passed to each call.
    """

    def __init__(
        self,
        model: Model,
        outputs: int,
        node_channels: int,
        *,
        hidden: bool = False,
        own_channels: int = 0,
        extra_channels: int = 0,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.reads_edges, self.reads_flows = 1 in model.ranks, model.oriented
        self.on_edges = self.reads_edges or extra_channels > 0
        self.above = () if 0 in model.ranks else model.ranks
        self.skip = nn.Sequential(Dropout(input_dropout), Dense(node_channels, model.width))
        self.own = nn.Sequential(Dense(own_channels, model.width), nn.ReLU()) if own_channels else None
        of_edges = (2 if self.reads_flows else 1) if self.reads_edges else 0
        self.width = model.width * (3 + of_edges + bool(own_channels)) + extra_channels
        self.head = MLP(self.width, *[model.width] * hidden, outputs, dropout=dropout)

    def forward(self, K: Complex, h: Features, extra: Tensor | None = None) -> Tensor:
        """Pairs may far outnumber nodes, so only one chunk of their vectors is in memory at a time."""
        tables, rows = self._tables(K, h, extra), self._rows(K, h[0].device)
        size = max(NUMBERS_PER_CHUNK // self.width, 1)

        def predict(*chunk: Tensor) -> Tensor:
            return self.head(self._vectors(*tables, *chunk))

        if len(rows[0]) <= size:
            return predict(*rows)
        chunks = zip(*(column.split(size) for column in rows), strict=True)
        return torch.cat([checkpoint(predict, *chunk, use_reentrant=False) for chunk in chunks])

    def embed(self, K: Complex, h: Features, extra: Tensor | None = None) -> Tensor:
        """The vector of each pair, which the head turns into its prediction."""
        return self._vectors(*self._tables(K, h, extra), *self._rows(K, h[0].device))

    def _tables(self, K: Complex, h: Features, extra: Tensor | None) -> tuple[Tensor, Tensor, int]:
        """A row per node; and one per edge, with a first of zeros for pairs without one, and how many are flows."""
        nodes = h[0] + self.skip(K.features[0])
        for rank in self.above:
            nodes = nodes + mean_over(K.structure, 0, rank) @ (h[rank].abs() if self.reads_flows else h[rank])
        flows = self.reads_edges and self.reads_flows
        parts = [h[1], h[1].abs()] if flows else [h[1]] if self.reads_edges else []
        parts += [] if extra is None else [extra]
        edges = torch.cat(parts, dim=1) if parts else nodes.new_zeros(0, 0)
        return nodes, nn.functional.pad(edges, (0, 0, 1, 0)), h[1].shape[1] if flows else 0

    def _rows(self, K: Complex, device: torch.device) -> list[Tensor]:
        """For each pair its source, its target, its row in the table of edges, and any columns."""
        pairs = pairs_of(K)
        edges = edges_between(K, pairs) + 1 if self.on_edges else np.zeros(len(pairs), np.int64)
        rows = [upload(np.ascontiguousarray(column), device) for column in (*pairs.T, edges)]
        return [*rows, columns_of(K)] if self.own else rows

    def _vectors(
        self, nodes: Tensor, edges: Tensor, flows: int, source: Tensor, target: Tensor, edge: Tensor, *columns: Tensor
    ) -> Tensor:
        first, second = nodes.index_select(0, source), nodes.index_select(0, target)
        parts = [first, second, first * second]
        if self.on_edges:
            signed, unsigned = edges.index_select(0, edge).tensor_split([flows], dim=1)
            parts += [signed * (target - source).sign()[:, None], unsigned]  # an edge runs from its lower node
        return torch.cat([*parts, self.own(*columns)] if self.own else parts, dim=1)
