"""Sheaves on hypergraphs: a restriction map from each node into each of its hyperedges."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import elu

from cocycle import ops
from cocycle.nn import Dense
from cocycle.sheaf.base import Mixing, StalkNetwork
from cocycle.sheaf.learner import PairLinear
from cocycle.sheaf.maps import Diagonal, Family, General
from cocycle.sheaf.sheaf import Normalization
from cocycle.topology import Complex, Features


@dataclass(frozen=True, eq=False)
class HypergraphSheaf:
    """Restriction maps on the incidences of a hypergraph.

    Attributes
    ----------
    incidences
        The pattern of nodes by hyperedges.
    maps, weights
        On the entry in row v and column e, the map ``F_{v,e}`` and the hyperedge's weight ``w_e``.
    """

    incidences: ops.Pattern
    maps: ops.Blocks
    weights: Float[Tensor, " entries"]

    def diffuse(
        self,
        z: Float[Tensor, "nodes d f"],
        normalize: Normalization = Normalization.AUGMENTED,
        authors_diagonal: bool = False,
    ) -> Float[Tensor, "nodes d f"]:
        """``(L Z)_v = Σ_e w_e F_{v,e}ᵀ (F_{v,e} Z_v − mean_{u ∈ e} F_{u,e} Z_u)``, normalised.

        It takes one pass to the hyperedges and one back, so the cost is linear in their sizes δ. The normalisation is
        by ``D_v = Σ_e w_e F_{v,e}ᵀ F_{v,e}``, and leaves the spectrum in [0, 1]. The diagonal blocks of L have the
        factor ``(δ − 1) / δ``; with ``authors_diagonal`` it is ``1 / δ``, and L is then not a Laplacian.
        """
        pattern, F, w = self.incidences, self.maps, self.weights
        if Normalization(normalize) is not Normalization.NONE:
            shift = float(normalize == Normalization.AUGMENTED)
            F = ops.whiten(pattern, F, w[:, None].expand(F.shape[:2]), shift)
        diagonal, share = F.ndim == 2, _shares(pattern, F)
        column = (-1, 1) if diagonal else (-1, 1, 1)
        means = ops.Operator(pattern, share.view(column) * (F if diagonal else F.mT)).T @ z
        received = ops.product(pattern, w.view(column) * (F if diagonal else F.mT), means)
        own = ops.product(pattern.runs, 2 * share * w if authors_diagonal else w, F * F if diagonal else F.mT @ F)
        return (own[..., None] * z if diagonal else own @ z) - received


class IncidenceLearner(PairLinear):
    """Makes the map ``F_{v,e} = maps(A x_v + B h_e + c)``, where ``h_e`` is the mean of the hyperedge's members.

    The bias c starts where every map is a multiple of I, so training starts near a hypergraph convolution.
    """

    def __init__(self, in_channels: int, maps: Family) -> None:
        super().__init__(in_channels, maps.size)
        start = torch.ones(maps.d) if isinstance(maps, Diagonal) else torch.zeros(maps.size)
        self.maps, self.bias = maps, nn.Parameter(torch.eye(maps.d).flatten() if isinstance(maps, General) else start)

    def forward(self, incidences: ops.Pattern, x: Float[Tensor, "nodes in_channels"]) -> ops.Blocks:
        own, sent = (x @ self.weight.T).chunk(2, dim=1)
        means = ops.Operator(incidences, _shares(incidences, x)).T @ sent
        return self.maps(ops.pair_sum(incidences, own + self.bias, means))


class HypergraphSheafNetwork(StalkNetwork[HypergraphSheaf]):
    """``X ← ELU((I − Δ) (I ⊗ W₁) X W₂)``, for the normalised Laplacian Δ of a learned `HypergraphSheaf`.

    This is SheafHyperGNN (Duta et al., 2023). It reads node features and the weights of K's hyperedges.

    Parameters
    ----------
    authors_diagonal
        Give the diagonal blocks the factor ``1 / δ``, as the authors' code does, in place of ``(δ − 1) / δ``.
    """

    def __init__(
        self,
        in_channels: int,
        width: int = 64,
        depth: int = 2,
        *,
        maps: Family = Diagonal(),
        normalize: Normalization = Normalization.AUGMENTED,
        channels: int | None = None,
        authors_diagonal: bool = False,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__(in_channels, width, depth, maps.d, channels, dropout, input_dropout)
        self.normalize, self.authors_diagonal, (d, f) = normalize, authors_diagonal, self.shape
        self.learners = nn.ModuleList(IncidenceLearner(d * f, maps) for _ in range(depth))
        self.mixings = nn.ModuleList(Mixing(d, f, False, dropout) for _ in range(depth))
        self.decode = Dense(d * f, width)

    def _propagate(self, K: Complex, h: Features | None, x: Tensor) -> Iterator[tuple[Tensor, HypergraphSheaf]]:
        incidences = K.incidence(0, 1).pattern
        weights = K.weights[1].to(x) if 1 in K.weights else x.new_ones(K.count(1))
        weights = weights.index_select(0, incidences.index("columns", x.device))
        for learner, mix in zip(self.learners, self.mixings, strict=True):
            sheaf = self._intervened(HypergraphSheaf(incidences, learner(incidences, x.flatten(1)), weights))
            z = mix(x)
            x = elu(z - sheaf.diffuse(z, self.normalize, self.authors_diagonal))
            yield x, sheaf


def _shares(incidences: ops.Pattern, like: Tensor) -> Float[Tensor, " entries"]:
    """For each incidence, 1 over the size of its hyperedge."""
    sizes = incidences.transposition.pattern.index("sizes", like.device)
    return 1 / sizes.index_select(0, incidences.index("columns", like.device)).to(like.dtype)
