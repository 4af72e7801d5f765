"""Neural sheaf diffusion and propagation: one network, two dynamics."""

from collections.abc import Iterator
from copy import deepcopy
from math import ceil
from typing import NamedTuple, Self

import torch
from jaxtyping import Float
from torch import Tensor, nn

from cocycle import ops
from cocycle.errors import require
from cocycle.nn import Dense, Dropout, Model
from cocycle.sheaf.dynamics import Dynamics, State, Wave
from cocycle.sheaf.interventions import Intervention
from cocycle.sheaf.learner import SheafLearner
from cocycle.sheaf.maps import Diagonal, Family
from cocycle.sheaf.sheaf import Normalization, Sheaf
from cocycle.topology import Complex, Features


class SheafTrace(NamedTuple):
    """The state before each layer and after the last, and the sheaf of each layer."""

    states: list[Float[Tensor, "nodes d f"]]
    sheaves: list[Sheaf]


Trace = SheafTrace
"""Another name for `SheafTrace`."""


class Mixing(nn.Module):
    """``(I ⊗ W₁) drop(X) W₂``. W₁ starts as I, and W₂ as I or as a random orthogonal matrix."""

    def __init__(self, d: int, f: int, orthogonal: bool, dropout: float) -> None:
        super().__init__()
        self.dropout, self.left = dropout, nn.Parameter(torch.eye(d))
        self.right = nn.Parameter(nn.init.orthogonal_(torch.empty(f, f)) if orthogonal else torch.eye(f))

    def forward(self, x: Float[Tensor, "nodes d f"]) -> Float[Tensor, "nodes d f"]:
        return ops.mix(x, self.left, self.right, self.dropout if self.training else 0.0)


class SheafNetwork(Model):
    """Moves each node's d × f state by the force ``ELU(Δ (I ⊗ W₁) X W₂)`` of a learned sheaf.

    With `Heat` this is Neural Sheaf Diffusion (Bodnar et al., 2022), and with `Wave` it is Neural
    Sheaf Propagation (Suk et al., 2022). It reads node features, the weights of K's edges and,
    if ``edge_channels`` is not 0, edge features; it gives node embeddings.

    Parameters
    ----------
    channels
        f. By default ``⌈width / d⌉``, where d counts the stalk's rows, the fixed ones included.
    fixed_sheaf
        Learn one sheaf from the first state, in place of one per layer.
    second_linear
        Put a second affine map after the first.
    low_pass, high_pass
        Add a stalk row with fixed maps of equal, or of opposite, signs.
    learn_weights
        Learn a weight in (0, 1) for each edge.
    orthogonal_start
        Initialise W₂ as a random orthogonal matrix, not as the identity.
    """

    def __init__(
        self,
        in_channels: int,
        width: int = 64,
        depth: int = 4,
        *,
        maps: Family = Diagonal(),
        dynamics: Dynamics = Wave(),
        normalize: Normalization = Normalization.AUGMENTED,
        channels: int | None = None,
        edge_channels: int = 0,
        fixed_sheaf: bool = False,
        second_linear: bool = False,
        low_pass: bool = False,
        high_pass: bool = False,
        learn_weights: bool = False,
        orthogonal_start: bool = True,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        fixed_rows = [1] if low_pass else []
        if high_pass:
            fixed_rows.append(-1)
        d = maps.d + len(fixed_rows)
        f = ceil(width / d) if channels is None else channels
        for name, value in (("width", width), ("depth", depth), ("channels", f)):
            require(value >= 1, name, value, "at least 1")
        self.in_channels, self.edge_channels, self.width, self.shape = (in_channels, edge_channels, width, (d, f))
        self.maps, self.dynamics, self.normalize, self.drop = maps, dynamics, normalize, Dropout(dropout)
        self.intervention: Intervention | None = None
        self.encode = nn.Sequential(Dropout(input_dropout), Dense(in_channels, d * f), nn.ELU(True), self.drop)
        if second_linear:
            self.encode.append(Dense(d * f, d * f))
        self.learners = nn.ModuleList(
            SheafLearner(d * f, maps, edge_channels, learn_weights, fixed_rows)
            for _ in range(1 if fixed_sheaf else depth)
        )
        self.mixings = nn.ModuleList(Mixing(d, f, orthogonal_start, dropout) for _ in range(depth))
        self.steppers = nn.ModuleList(dynamics.stepper(d) for _ in range(depth))
        self.decode = Dense(d * f, width)

    def input_weights(self) -> list[Tensor]:
        return [self.encode.get_parameter("1.weight")]

    def embed(self, K: Complex, h: Features) -> Features:
        x = self._encoded(K, h)
        for x, _ in self._propagate(K, h, x):  # noqa: B007, B020
            pass
        return self.embeddings(x)

    def embeddings(self, state: Float[Tensor, "nodes d f"]) -> Features:
        return {0: self.decode(state.flatten(1))}

    def under(self, intervention: Intervention) -> Self:
        """A copy whose layers use ``intervention(sheaf)`` in place of each sheaf that they learn."""
        changed = deepcopy(self)
        changed.intervention = intervention
        return changed

    def trace(self, K: Complex, h: Features | None = None) -> SheafTrace:
        """Run the layers, and return their intermediate values."""
        first = self._encoded(K, h)
        states, sheaves = zip(*self._propagate(K, h, first), strict=True)
        return SheafTrace([first, *states], list(sheaves))

    def _encoded(self, K: Complex, h: Features | None) -> Tensor:
        return self.encode(self.read(K, h, 0, self.in_channels)).view(-1, *self.shape)

    def _propagate(self, K: Complex, h: Features | None, x: Tensor) -> Iterator[tuple[Tensor, Sheaf]]:
        y = self.read(K, h, 1, self.edge_channels) if self.edge_channels else None
        state: State = (x,)
        for t, (mix, advance) in enumerate(zip(self.mixings, self.steppers, strict=True)):
            if t < len(self.learners):
                inputs = self.drop(state[0]) if t else state[0]
                sheaf = self.learners[t](K.arcs, inputs.flatten(1), y, K.weights.get(1))
                sheaf = sheaf if self.intervention is None else self.intervention(sheaf)
                laplacian = sheaf.laplacian(self.normalize)
            state = advance(laplacian @ mix(state[0]), *state)
            yield state[0], sheaf
