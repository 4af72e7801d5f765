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
    coupling
        On both arcs of the edge e, the diagonal of ``w_e S_e``: its weight times its signature.
        None stands for the identity.
    """

    arcs: ops.Arcs
    maps: ops.Blocks
    coupling: Float[Tensor, "arcs d"] | None = None

    def laplacian(self, normalize: Normalization = Normalization.AUGMENTED) -> ops.Operator:
        """``(L X)_v = Σ_e w_e F_{v,e}ᵀ (|S_e| F_{v,e} X_v − S_e F_{u,e} X_u)``, normalised.

        ``D^-½ L D^-½`` is itself the Laplacian of the sheaf with maps ``F_{v,e} D_v^-½``.
        """
        maps = self.maps
        if Normalization(normalize) is not Normalization.NONE:
            weights = None if self.coupling is None else self.coupling.abs()
            maps = ops.whiten(self.arcs, maps, weights, shift=float(normalize == Normalization.AUGMENTED))
        return ops.Operator(self.arcs, *ops.laplacian_blocks(self.arcs, maps, self.coupling))
