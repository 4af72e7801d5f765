"""The residual trunk, in which any layer can go deep (Platonov et al., 2023)."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from torch import Tensor, nn

from cocycle import ops
from cocycle.nn.layers import Dense, Dropout
from cocycle.nn.model import Model
from cocycle.topology import Complex, Features

State = Mapping[Any, Tensor]
Layers = Callable[[int, State], State]
"""Applies the layer of a block, counted from 0."""


class _Norm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) if self.bias is None else ops.layer_norm(input, self.weight, self.bias)


class _Block(nn.Module):
    """An ``odd`` one has no biases, and tanh in place of GELU, so that flows change sign with their cells."""

    def __init__(self, width: int, received: int, dropout: float, odd: bool) -> None:
        super().__init__()
        self.odd, self.norm, self.drop = odd, _Norm(width, bias=not odd), Dropout(dropout)
        self.mix, self.output = Dense(width + received, width, not odd), Dense(width, width, not odd)

    def forward(self, own: Tensor, received: Tensor) -> Tensor:
        # Two products take less time than a concatenation and one.
        of_own, of_received = self.mix.weight.split([own.shape[1], received.shape[1]], dim=1)
        mixed = ops.linear(own, of_own, self.mix.bias) + ops.linear(received, of_received)
        rate = self.drop.rate * self.training
        if self.odd:
            return self.drop(self.output(self.drop(ops.tanh(mixed))))
        return self.drop(ops.linear(mixed, self.output.weight, self.output.bias, "gelu", rate))


class Trunk(nn.Module):
    """``h ← h + drop(Linear(drop(GELU(Linear([u ‖ layer(u)])))))`` with ``u = LayerNorm(h)``, and a last LayerNorm.

    Parameters
    ----------
    received
        For each rank that the layers write, the width that they give.
    flows
        The ranks whose states change sign with their cells.
    wave_step
        With it, a block changes the velocity of h, by the square of this step.
    """

    def __init__(
        self,
        width: int,
        depth: int,
        received: Mapping[int, int],
        dropout: float = 0.0,
        flows: Collection[int] = (),
        wave_step: float | None = None,
    ) -> None:
        super().__init__()
        self.ranks, self.wave_step = tuple(received), wave_step
        self.blocks = nn.ModuleList(
            nn.ModuleList(_Block(width, received[rank], dropout, rank in flows) for rank in self.ranks)
            for _ in range(depth)
        )
        self.norms = nn.ModuleList(_Norm(width, bias=rank not in flows) for rank in self.ranks)

    def forward(self, h: State, layers: Layers) -> State:
        for h in self.states(h, layers):  # noqa: B007, B020
            pass
        return self.finish(h)

    def states(self, h: State, layers: Layers) -> Iterator[State]:
        """After each block."""
        velocity: dict[int, Tensor] = {}
        each: Any
        for number, each in enumerate(self.blocks):
            blocks = dict(zip(self.ranks, each, strict=True))
            normalized = {rank: block.norm(h[rank]) for rank, block in blocks.items()}
            made = layers(number, {**h, **normalized})
            changes = {rank: block(normalized[rank], made[rank]) for rank, block in blocks.items()}
            if self.wave_step is not None:
                changes = velocity = {r: self.wave_step**2 * x + velocity.get(r, 0) for r, x in changes.items()}
            yield (h := {**made, **{rank: h[rank] + change for rank, change in changes.items()}})

    def finish(self, h: State) -> State:
        return {**h, **{rank: norm(h[rank]) for rank, norm in zip(self.ranks, self.norms, strict=True)}}


def trunk_input(in_channels: int, width: int, dropout: float, input_dropout: float) -> nn.Sequential:
    """``GELU(drop(Linear(drop(x))))``."""
    return nn.Sequential(Dropout(input_dropout), Dense(in_channels, width), Dropout(dropout), nn.GELU())


class ResidualNetwork(Model):
    """A `Trunk` on the nodes, with a block for each of some modules ``layer(K, h)``.

    A layer reads ``h[0]``, and with ``edge_channels`` also ``h[1]``, both of ``width`` numbers. On rank 0 it gives
    ``received`` numbers, by default as many.
    """

    def __init__(
        self,
        layers: Sequence[nn.Module],
        in_channels: int,
        width: int = 64,
        *,
        received: int | None = None,
        edge_channels: int = 0,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.width, self.in_channels, self.edge_channels = width, in_channels, edge_channels
        self.encode = trunk_input(in_channels, width, dropout, input_dropout)
        self.encode_edges = Dense(edge_channels, width) if edge_channels else None
        self.layers, self.trunk = nn.ModuleList(layers), Trunk(width, len(layers), {0: received or width}, dropout)

    def input_weights(self) -> list[Tensor]:
        return [self.encode.get_parameter("1.weight")]

    def embed(self, K: Complex, h: Features) -> Features:
        state = {0: self.encode(self.read(K, h, 0, self.in_channels))}
        if self.encode_edges is not None:
            state[1] = self.encode_edges(self.read(K, h, 1, self.edge_channels))
        return {0: self.trunk(state, lambda number, u: {**u, **self.layers[number](K, u)})[0]}
