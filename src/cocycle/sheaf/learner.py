"""Learning a sheaf from the state."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import pad

from cocycle import ops
from cocycle.sheaf.maps import Family
from cocycle.sheaf.sheaf import Sheaf


class PairLinear(nn.Module):
    """``A x_v + B x_u`` on each arc. A and B are applied per node, before the gather."""

    def __init__(self, in_channels: int, size: int) -> None:
        super().__init__()
        bound = (2 * in_channels) ** -0.5  # as for one Linear on both states, joined
        self.weight = nn.Parameter(torch.empty(2 * size, in_channels).uniform_(-bound, bound))

    def forward(self, arcs: ops.Pattern, x: Float[Tensor, "nodes in_channels"]) -> Float[Tensor, "arcs size"]:
        return ops.pair_sum(arcs, *(x @ self.weight.T).chunk(2, dim=1))


class SheafLearner(nn.Module):
    """Makes the map ``F_{v,e} = maps(A x_v + B x_u)`` at each end of each edge.

    Parameters
    ----------
    edge_channels
        The number of edge features y. They give the signature ``S_e = diag(tanh(C y_e + c))``.
    learn_weights
        Multiply each edge's weight by a learned number in (0, 1).
    fixed_rows
        Extra stalk rows whose maps are not learned: +1 for a low-pass row (equal signs at the
        two ends), −1 for a high-pass row (opposite signs).
    """

    def __init__(
        self,
        in_channels: int,
        maps: Family,
        edge_channels: int = 0,
        learn_weights: bool = False,
        fixed_rows: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.maps, self.fixed_rows = maps, tuple(fixed_rows)
        self.theta = PairLinear(in_channels, maps.size)
        self.gate = PairLinear(in_channels, 1) if learn_weights else None
        self.signature = nn.Linear(edge_channels, maps.d) if edge_channels else None

    def forward(
        self,
        arcs: ops.Arcs,
        x: Float[Tensor, "nodes in_channels"],
        y: Float[Tensor, "edges edge_channels"] | None = None,
        weights: Float[Tensor, " edges"] | None = None,
    ) -> Sheaf:
        maps = self.maps(self.theta(arcs, x))
        signature = None if self.signature is None else arcs.from_edges(self.signature(y).tanh())
        if self.fixed_rows:
            maps, signature = self._add_fixed_rows(maps, signature)
        w = None if weights is None else arcs.from_edges(weights.to(maps))[:, None]
        if self.gate is not None:
            gate = self.gate(arcs, x).sigmoid()
            w = gate * arcs.mirror(gate) * (1 if w is None else w)
        return Sheaf(arcs, maps, signature, w)

    def _add_fixed_rows(self, maps: Tensor, learned: Tensor | None) -> tuple[Tensor, Tensor]:
        """Opposite signs would need an orientation; a signature of −1 gives the same Laplacian."""
        extra, signs = len(self.fixed_rows), ops.constant((1,) * self.maps.d + self.fixed_rows, maps.device, maps.dtype)
        if maps.ndim == 2:
            maps = pad(maps, (0, extra), value=1.0)
        else:
            maps = pad(maps, (0, extra, 0, extra)) + pad(maps.new_ones(extra), (self.maps.d, 0)).diag()
        return maps, signs.expand(maps.shape[:2]) if learned is None else signs * pad(learned, (0, extra), value=1.0)
