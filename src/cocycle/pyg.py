"""Any model of graphs as a PyTorch Geometric module."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from cocycle.catalogue.entry import ModelLike
from cocycle.catalogue.registry import build, configure
from cocycle.errors import InputError
from cocycle.topology import Complex, Domain, from_edge_index

__all__ = ["Backbone"]


class Backbone(torch.nn.Module):
    """Gives node embeddings of ``out_channels`` numbers, from PyG's tensors.

    The graph is read as undirected and simple, afresh at every call.

    Parameters
    ----------
    name
        A model from `cocycle.models`, or a scheme or function as `cocycle.build` takes; ``options`` are its options.
    edge_dim
        The number of columns of ``edge_attr``, for a model that reads edge features.
    merge
        How to merge weights or features that differ between the repeats or directions of an edge.

    >>> backbone = Backbone("nsp", in_channels=5, width=32, maps="general")
    >>> backbone(torch.randn(3, 5), torch.tensor([[0, 1], [1, 2]])).shape
    torch.Size([3, 32])
    """

    def __init__(
        self, name: ModelLike, in_channels: int, *, edge_dim: int = 0, merge: str | None = None, **options: Any
    ):
        super().__init__()
        if (chosen := configure(name, options)).domain is not Domain.GRAPH:
            raise InputError(
                f"{chosen.name} is a model of the {chosen.domain} domain, not of graphs. "
                "Use cocycle.build on a lifted Complex."
            )
        self.edge_dim, self.merge, self.reads_edges = edge_dim, merge, 1 in chosen.reads
        self._build = partial(build, name, {0: in_channels, 1: edge_dim if self.reads_edges else 0}, **options)
        self.model = self._build()
        self.in_channels, self.out_channels = in_channels, self.model.width

    def reset_parameters(self) -> None:
        self.model.load_state_dict(self._build().state_dict())

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Tensor | None = None,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
    ) -> Tensor:
        """A row of ``out_channels`` numbers for each node. ``batch`` numbers each node's graph, as in PyG."""
        return self.model(self._complex(x, edge_index, batch, edge_weight, edge_attr))[0]

    def forward_with_loss(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Tensor | None = None,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The embeddings, and the model's own loss (0 if it has none) to add to the task's."""
        embeddings, loss = self.model.with_loss(self._complex(x, edge_index, batch, edge_weight, edge_attr))
        return embeddings[0], loss

    @torch.compiler.disable
    def _complex(
        self, x: Tensor, edge_index: Tensor, batch: Tensor | None, weights: Tensor | None, edge_attr: Tensor | None
    ) -> Complex:
        if not self.reads_edges:
            edge_attr = None
        elif edge_attr is not None and not self.edge_dim:
            columns = edge_attr.shape[1] if edge_attr.ndim > 1 else 1
            raise InputError(
                f"edge_attr was given, but this Backbone was built without edge features. "
                f"Build it with edge_dim={columns}, or leave edge_attr out."
            )
        return from_edge_index(edge_index, len(x), batch, weights, edge_attr, self.merge).with_features({0: x})
