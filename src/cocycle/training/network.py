"""A model with its readout."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

from cocycle.catalogue import Architecture
from cocycle.nn import Readout
from cocycle.topology import Complex
from cocycle.training.inputs import Inputs


@dataclass(frozen=True)
class Head:
    """How embeddings become predictions. Pooling applies to whole complexes only."""

    readout: Literal["linear", "mlp"] = "linear"
    pooling: Literal["sum", "mean", "max"] = "sum"


class Network(nn.Module):
    """Gives a row of outputs per item, and the model's own loss."""

    def __init__(
        self, architecture: Architecture, head: Head, inputs: Inputs, outputs: int, rank: int | None, oriented: bool
    ) -> None:
        super().__init__()
        self.architecture, self.head, self.rank = architecture, head, rank
        self.model = architecture.build(inputs.channels, inputs.flow_channels)
        self.readout = Readout(
            self.model,
            outputs,
            rank,
            pooling=head.pooling,
            hidden=head.readout == "mlp",
            oriented=oriented,
            own_channels=inputs.channels.get(rank, 0) if rank else 0,
            own_flows=inputs.flow_channels.get(rank, 0) if rank else 0,
            dropout=architecture.dropout,
        )

    def forward(self, K: Complex, seeds: Tensor | None = None) -> tuple[Tensor, Tensor]:
        embeddings, loss = self.model.with_loss(K, seeds=seeds)
        return self.readout(K, embeddings), loss
