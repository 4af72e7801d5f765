"""A cellular sheaf on a graph, and its Laplacian."""

from dataclasses import dataclass
from enum import StrEnum

from jaxtyping import Float
from torch import Tensor

from cocycle import ops


class Normalization(StrEnum):
    """With D the diagonal blocks of L. Both normalised forms have their spectrum in [0, 2]."""

    AUGMENTED = "augmented"  # (D + I)^-½ L (D + I)^-½
    PLAIN = "plain"  # D^-½ L D^-½, and 0 on a null direction
    NONE = "none"  # L


@dataclass(frozen=True, eq=False)
class Sheaf:
    """Restriction maps on the arcs of a graph.

    Attributes
    ----------
    maps
        On the arc in row v of the edge e, the map ``F_{v,e}``.
    signature
        On both arcs of the edge e, the diagonal of ``S_e``. None stands for the identity.
    weights
        On both arcs of the edge e, ``w_e``. None stands for 1.
    """

    arcs: ops.Arcs
    maps: ops.Blocks
    signature: Float[Tensor, "arcs d"] | None = None
    weights: Float[Tensor, "arcs 1"] | None = None

    def laplacian(self, normalize: Normalization = Normalization.AUGMENTED) -> ops.Operator:
        """``(L X)_v = Σ_e w_e F_{v,e}ᵀ (|S_e| F_{v,e} X_v − S_e F_{u,e} X_u)``, normalised.

        ``D^-½ L D^-½`` is itself the Laplacian of the sheaf with maps ``F_{v,e} D_v^-½``.
        """
        maps, coupling = self.maps, self.signature
        if self.weights is not None:
            coupling = self.weights.expand(maps.shape[:2]) if coupling is None else self.weights * coupling
        if Normalization(normalize) is not Normalization.NONE:
            weights = None if coupling is None else coupling.abs()
            maps = ops.whiten(self.arcs, maps, weights, shift=float(normalize == Normalization.AUGMENTED))
        return ops.Operator(self.arcs, *ops.laplacian_blocks(self.arcs, maps, coupling))

    def transports(self) -> ops.Blocks:
        """On the arc in row v and column u, ``T_vu = F_{v,e}ᵀ S_e F_{u,e}``. The way back is its transpose.

        It is minus a block of L, without the edge's weight and before any normalisation.
        """
        return -ops.laplacian_blocks(self.arcs, self.maps, self.signature)[0]
