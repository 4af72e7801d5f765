"""The classic layers of graphs, as schemes in the residual trunk."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cocycle.catalogue.depiction import Depiction
from cocycle.catalogue.entry import Architecture
from cocycle.errors import require
from cocycle.nn import Model, ResidualNetwork
from cocycle.scheme import Concat, Query, Route, Scheme, Softmax, Stage, Weight, arcs, lrelu, relu, x, y, z
from cocycle.scheme.arcs import Way

TRUNK = "h ← h + W₂ GELU(W₁ [u ‖ m]), u = LN(h)"


@dataclass(frozen=True, kw_only=True)
class _Residual(Architecture):
    """In `train`, ``directed`` follows the data unless it is set."""

    depth: int = 4
    directed: bool | None = None

    def route(self, way: Way, edges: bool) -> Route:
        raise NotImplementedError

    def scheme(self, edges: bool = False) -> Scheme:
        """One layer; with ``edges``, for a graph whose edges have features."""
        ways: tuple[Way, ...] = ("in", "out") if self.directed else (None,)
        return Scheme(Stage(*(self.route(way, edges) for way in ways), between=Concat() if self.directed else None))

    def build(self, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> Model:
        layers = [self.scheme(bool(channels.get(1))).build(self.width) for _ in range(self.depth)]
        rates: dict[str, Any] = {"dropout": self.dropout, "input_dropout": self.input_dropout}
        received = layers[0].widths[0]
        return ResidualNetwork(
            layers, channels[0], self.width, received=received, edge_channels=channels.get(1, 0), **rates
        )

    @property
    def reads(self) -> tuple[int, ...]:
        return 0, 1

    @property
    def on_trunk(self) -> bool:
        return True

    @property
    def reads_direction(self) -> bool:
        return self.directed is not False

    @property
    def hops(self) -> int:
        return self.depth

    def depiction(self) -> Depiction:
        key = "u is a node's normalised state, and m what it receives. A is the weighted adjacency matrix."
        return Depiction.of({"layer": self.formula, "trunk": TRUNK}, key)._replace(diagram=self.scheme().diagram())


@dataclass(frozen=True, kw_only=True)
class Sage(_Residual):
    """GraphSAGE in the residual trunk: a node reads the mean of its neighbours beside its own state."""

    paper = "Hamilton et al., 2017; the trunk of Platonov et al., 2023"
    formula = "m_i = mean_j u_j"

    def route(self, way: Way, edges: bool) -> Route:
        return Route(arcs(way, "mean"), relu(y + z) if edges else y)


@dataclass(frozen=True, kw_only=True)
class ResGCN(_Residual):
    """The graph convolution in the residual trunk."""

    paper = "Kipf and Welling, 2017; the trunk of Platonov et al., 2023"
    formula = "m = D^-½ A D^-½ u"

    def route(self, way: Way, edges: bool) -> Route:
        return Route(arcs(way, "symmetric"), relu(y + z) if edges else y)

    @property
    def hops(self) -> int:
        """The last hop gives only the degrees of the farthest senders."""
        return self.depth + 1


@dataclass(frozen=True, kw_only=True)
class GIN(_Residual):
    """The graph isomorphism network in the residual trunk, whose perceptron reads the sum of the neighbours."""

    paper = "Xu et al., 2019; with edge features, Hu et al., 2020"
    formula = "m_i = Σ_j u_j"

    def route(self, way: Way, edges: bool) -> Route:
        return Route(arcs(way), relu(y + z) if edges else y)


@dataclass(frozen=True, kw_only=True)
class GAT(_Residual):
    """Graph attention in the residual trunk."""

    paper = "Veličković et al., 2018; the trunk of Platonov et al., 2023"
    formula = "m_i = Σ_j softmax_j(lrelu(a W u_i + b W u_j)) W u_j"

    heads: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.heads >= 1 and not self.width % self.heads, "heads", self.heads, f"a divisor of {self.width}")

    def route(self, way: Way, edges: bool) -> Route:
        W = Weight()
        score = Query(self.heads)(W(x)) + Query(self.heads)(W(y))
        return Route(Softmax(arcs(way), lrelu(score + Query(self.heads)(z) if edges else score)), W(y))
