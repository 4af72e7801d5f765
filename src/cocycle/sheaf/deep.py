"""Sheaf layers in the residual trunk."""

from collections.abc import Iterator
from typing import Any

from jaxtyping import Float
from torch import Tensor, nn

from cocycle.nn.trunk import State, Trunk, trunk_input
from cocycle.ops import Operator
from cocycle.sheaf.dynamics import Wave
from cocycle.sheaf.network import SheafNetwork
from cocycle.sheaf.sheaf import Sheaf
from cocycle.topology import Complex, Features


class DeepSheafNetwork(SheafNetwork):
    """A `Trunk` whose layers are ``Δ (I ⊗ W₁) U W₂``, with sheaves that are learned from U. With `Wave` it has inertia.

    It takes the arguments of `SheafNetwork`.
    """

    def __init__(self, *arguments: Any, input_dropout: float = 0.0, **options: Any) -> None:
        super().__init__(*arguments, **options)
        size, step = self.decode.in_features, self.dynamics.step if isinstance(self.dynamics, Wave) else None
        more = list(self.encode)[4:]  # the second linear map, if any
        self.encode, self.steppers = trunk_input(self.in_channels, size, self.drop.rate, input_dropout), nn.ModuleList()
        self.encode.extend(more)
        self.trunk = Trunk(size, len(self.mixings), {0: size}, self.drop.rate, wave_step=step)

    def embeddings(self, state: Float[Tensor, "nodes d f"]) -> Features:
        return {0: self.decode(self.trunk.finish({0: state.flatten(1)})[0])}

    def _propagate(self, K: Complex, h: Features | None, x: Tensor) -> Iterator[tuple[Tensor, Sheaf]]:
        y = self.read(K, h, 1, self.edge_channels) if self.edge_channels else None
        sheaf: Sheaf
        laplacian: Operator

        def layer(number: int, u: State) -> State:
            nonlocal sheaf, laplacian
            if number < len(self.learners):
                sheaf = self._intervened(self.learners[number](K.arcs, u[0], y, K.weights.get(1)))
                laplacian = sheaf.laplacian(self.normalize)
            mixed = self.mixings[number](u[0].view(-1, *self.shape))
            return {0: (laplacian @ mixed).flatten(1)}

        for state in self.trunk.states({0: x.flatten(1)}, layer):
            yield state[0].view(-1, *self.shape), sheaf
