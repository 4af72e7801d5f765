"""Neural sheaf diffusion and propagation: one network, two dynamics."""

from collections.abc import Iterator
from typing import cast

from torch import Tensor, nn

from cocycle.nn import Dense
from cocycle.sheaf.base import Mixing, SheafTrace, StalkNetwork
from cocycle.sheaf.dynamics import Dynamics, PolynomialHeat, State, Stepper, Wave
from cocycle.sheaf.learner import SheafLearner
from cocycle.sheaf.maps import Diagonal, Family
from cocycle.sheaf.sheaf import Normalization, Sheaf
from cocycle.topology import Complex, Features

Trace = SheafTrace
"""Another name for `SheafTrace`."""


class SheafNetwork(StalkNetwork[Sheaf]):
    """Moves each node's d × f state by the force ``ELU(Δ (I ⊗ W₁) X W₂)`` of a learned sheaf.

    With `Heat` this is Neural Sheaf Diffusion (Bodnar et al., 2022), and with `Wave` it is Neural
    Sheaf Propagation (Suk et al., 2022). `PolynomialHeat` puts a polynomial of Δ in its place. It reads node
    features, the weights of K's edges and, if ``edge_channels`` is not 0, edge features; it gives node embeddings.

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
        fixed_rows = [1] if low_pass else []
        if high_pass:
            fixed_rows.append(-1)
        super().__init__(in_channels, width, depth, maps.d + len(fixed_rows), channels, dropout, input_dropout)
        if isinstance(dynamics, PolynomialHeat):
            dynamics.require_bounded(normalize)
        self.edge_channels, self.maps, self.dynamics, self.normalize = edge_channels, maps, dynamics, normalize
        d, f = self.shape
        if second_linear:
            self.encode.append(Dense(d * f, d * f))
        self.learners = nn.ModuleList(
            SheafLearner(d * f, maps, edge_channels, learn_weights, fixed_rows)
            for _ in range(1 if fixed_sheaf else depth)
        )
        self.mixings = nn.ModuleList(Mixing(d, f, orthogonal_start, dropout) for _ in range(depth))
        self.steppers = nn.ModuleList(dynamics.stepper(d) for _ in range(depth))
        self.decode = Dense(d * f, width)

    def _propagate(self, K: Complex, h: Features | None, x: Tensor) -> Iterator[tuple[Tensor, Sheaf]]:
        y = self.read(K, h, 1, self.edge_channels) if self.edge_channels else None
        state: State = (x,)
        for t, (mix, advance) in enumerate(zip(self.mixings, self.steppers, strict=True)):
            if t < len(self.learners):
                inputs = self.drop(state[0]) if t else state[0]
                sheaf = self._intervened(self.learners[t](K.arcs, inputs.flatten(1), y, K.weights.get(1)))
                laplacian = sheaf.laplacian(self.normalize)
            state = advance(cast(Stepper, advance).drive(laplacian, mix(state[0])), *state)
            yield state[0], sheaf
