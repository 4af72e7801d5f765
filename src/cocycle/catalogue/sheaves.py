"""The sheaf networks that followed `nsd`: cooperative, bundle and polynomial ones, and one for hypergraphs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from cocycle import sheaf
from cocycle.catalogue.depiction import NODES_IN, Depiction
from cocycle.catalogue.entry import MAX_DEPTH, MAX_WIDTH, Architecture, lifting_to_hypergraph
from cocycle.catalogue.graphs import NSD, require_state
from cocycle.errors import require
from cocycle.scheme.diagram import Dot
from cocycle.sheaf.maps import Family
from cocycle.topology import Complex, Domain

MAX_ORDER = 64


@dataclass(frozen=True, kw_only=True)
class _NodeMaps(Architecture):
    """A network whose maps lie on the nodes, and come from a `NodeLearner`."""

    learner_width: int = 32
    learner_hops: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= self.learner_width <= MAX_WIDTH, "learner_width", self.learner_width, f"from 1 to {MAX_WIDTH}")
        require(0 <= self.learner_hops <= MAX_DEPTH, "learner_hops", self.learner_hops, f"from 0 to {MAX_DEPTH}")

    @property
    def _learner(self) -> str:
        return f"a GraphSAGE network of depth {self.learner_hops}" if self.learner_hops else "an MLP"


@dataclass(frozen=True, kw_only=True)
class CSNN(_NodeMaps):
    """Each node learns a map for what it sends and another for what it receives, and so may opt out of either."""

    name = "csnn"
    has_sheaf = True
    paper = "Ribeiro et al., 2025, Cooperative Sheaf Neural Networks"
    formula = "X ← (1 + tanh ε) X − GELU(Δ_s Δ_t (I ⊗ W₁) X W₂)"

    stalk: int = 3
    channels: int | None = None
    left_weights: bool = True
    layer_norm: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_state(sheaf.Orthogonal(self.stalk), self.channels)

    @property
    def hops(self) -> int:
        """Two a layer, after the learners'. The farthest senders' degrees take one more, unless a learner covers it."""
        return self.depth * (2 + self.learner_hops) + (0 if self.learner_hops else 1)

    def footprint(self, nodes: int, edges: int) -> int:
        state = self.stalk * self.channels if self.channels else self.width
        return 2 * (state + self.learner_width * (1 + self.learner_hops)) * nodes + 2 * edges

    def build(self, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> sheaf.CooperativeNetwork:
        return sheaf.CooperativeNetwork(
            channels[0],
            self.width,
            self.depth,
            maps=sheaf.Orthogonal(self.stalk),
            channels=self.channels,
            learner_width=self.learner_width,
            learner_hops=self.learner_hops,
            left_weights=self.left_weights,
            layer_norm=self.layer_norm,
            dropout=self.dropout,
            input_dropout=self.input_dropout,
        )

    def depiction(self) -> Depiction:
        update = self.formula if self.left_weights else self.formula.replace("(I ⊗ W₁) ", "")
        formulas = {
            "maps": "S_i = s_i Q_i, T_i = t_i R_i",
            "normalisers": "a_i = (deg_i t_i² + 1)^-½, b_i = (deg_i s_i² + 1)^-½",
            "first Laplacian": "(Δ_t Z)_i = Σ_j w_ij (a_i² t_i² Z_i − a_i a_j T_iᵀ S_j Z_j)",
            "second Laplacian": "(Δ_s U)_i = Σ_j w_ij (b_i² s_i² U_i − b_i b_j T_iᵀ S_j U_j)",
            "update": update.replace("X W₂", "LN(X) W₂") if self.layer_norm else update,
        }
        key = (
            "Node i holds a matrix X with a row for each dimension of its stalk, and has neighbours j, by edges of "
            f"weight w. The scales s and t and the rotations Q and R come from two learners, each {self._learner}."
        )
        arrows: dict[tuple[Dot, Dot], list[str]] = {
            (NODES_IN, (1, 0)): ["Δ_t"],
            ((1, 0), (2, 0)): ["Δ_s"],
            (NODES_IN, (2, 0)): [""],
        }
        return Depiction.of(formulas, key, arrows)


@dataclass(frozen=True, kw_only=True)
class BuNN(_NodeMaps):
    """Each node turns its channels, in pairs, into a common frame, in which they diffuse as heat."""

    name = "bunn"
    has_sheaf = True
    paper = "Bamberger et al., 2024, Bundle Neural Networks"
    formula = "x ← x + GELU(Oᵀ exp(−t L) (W O x + b))"

    time: float = 1.0
    order: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.order <= MAX_ORDER, "order", self.order, f"at most {MAX_ORDER}")
        sheaf.HeatKernel(self.time, self.order)

    @property
    def hops(self) -> int:
        return self.depth * (self.order + self.learner_hops)

    def footprint(self, nodes: int, edges: int) -> int:
        return (self.width * (1 + self.order // 2) + self.learner_width * (1 + self.learner_hops)) * nodes + 2 * edges

    def build(self, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> sheaf.BundleNetwork:
        return sheaf.BundleNetwork(
            channels[0],
            self.width,
            self.depth,
            time=self.time,
            order=self.order,
            learner_width=self.learner_width,
            learner_hops=self.learner_hops,
            dropout=self.dropout,
            input_dropout=self.input_dropout,
        )

    def depiction(self) -> Depiction:
        formulas = {
            "encode": "h_i = W O_i x_i + b",
            "diffuse": f"z = Σ_{{k=0}}^{{{self.order}}} (−t L)^k h / k!",
            "update": "x_i ← x_i + GELU(O_iᵀ z_i)",
        }
        key = (
            f"O turns each pair of node i's channels x by an angle, which comes from {self._learner}. L is the "
            f"random-walk Laplacian, and the time t is {self.time:g}."
        )
        arrows: dict[tuple[Dot, Dot], list[str]] = {
            (NODES_IN, (1, "common frame")): ["O_i"],
            ((1, "common frame"), (2, "common frame")): ["exp(−t L)"],
            ((2, "common frame"), (3, 0)): ["O_iᵀ"],
            (NODES_IN, (3, 0)): [""],
        }
        return Depiction.of(formulas, key, arrows)


@dataclass(frozen=True, kw_only=True)
class PolyNSD(NSD):
    """Sheaf diffusion by a learned polynomial of the Laplacian Δ, so that one layer reaches many hops."""

    name = "polynsd"
    paper = "Borgi et al., 2025, Polynomial Neural Sheaf Diffusion"
    formula = "X ← (1 + tanh ε) X − step · ELU((Σ_k softmax(η)_k T_k(Δ − I) + α (I − Δ / 2)) (I ⊗ W₁) X W₂)"

    depth: int = 2
    order: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.order <= MAX_ORDER, "order", self.order, f"at most {MAX_ORDER}")
        require(not self.trunk, "trunk", self.trunk, "false for polynsd. For a deep sheaf network, use nsd")
        self.dynamics().require_bounded(sheaf.Normalization(self.normalize))

    @property
    def hops(self) -> int:
        """Each layer reaches ``order`` hops, where one of `NSD` reaches one."""
        return super().hops + self.depth * (self.order - 1)

    def footprint(self, nodes: int, edges: int) -> int:
        return super().footprint(nodes, edges) + self.width * (self.order // 2) * nodes

    def dynamics(self) -> sheaf.PolynomialHeat:
        return sheaf.PolynomialHeat(self.step, self.order)

    def depiction(self) -> Depiction:
        drawn = super().depiction()
        return drawn._replace(key=f"{drawn.key} T are the Chebyshev polynomials of orders 0 to {self.order}.")


@dataclass(frozen=True, kw_only=True)
class SheafHyper(Architecture):
    """A hypergraph convolution under the Laplacian Δ of a sheaf, with a learned map on each incidence."""

    name = "sheafhyper"
    has_sheaf = True
    paper = "Duta et al., 2023, Sheaf Hypergraph Networks"
    formula = "X ← ELU((I − Δ) (I ⊗ W₁) X W₂)"
    domain = Domain.HYPERGRAPH

    stalk: int = 3
    channels: int | None = None
    maps: Literal["diagonal", "orthogonal", "general"] = "diagonal"
    normalize: Literal["augmented", "plain"] = "augmented"
    authors_diagonal: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_state(self.family(), self.channels)

    def family(self) -> Family:
        return NSD(stalk=self.stalk, maps=self.maps).family()

    def footprint(self, nodes: int, edges: int) -> int:
        """Each hyperedge holds a state too."""
        return (self.stalk * self.channels if self.channels else self.width) * (nodes + edges) + 8 * edges

    def lifting_for(self, K: Complex) -> str | None:
        return lifting_to_hypergraph(K)

    def build(self, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> sheaf.HypergraphSheafNetwork:
        return sheaf.HypergraphSheafNetwork(
            channels[0],
            self.width,
            self.depth,
            maps=self.family(),
            normalize=sheaf.Normalization(self.normalize),
            channels=self.channels,
            authors_diagonal=self.authors_diagonal,
            dropout=self.dropout,
            input_dropout=self.input_dropout,
        )

    def depiction(self) -> Depiction:
        maps = {"diagonal": "diag(tanh({}))", "general": "matrix(tanh({}))", "orthogonal": "cayley(skew({}))"}
        root = "(D + I)^-½" if self.normalize == "augmented" else "D^-½"
        factor = "/ δ_e" if self.authors_diagonal else "(δ_e − 1) / δ_e"
        formulas = {
            "restriction": "F_{v,e} = " + maps[self.maps].format("A x_v + B h_e + c"),
            "between nodes": "L_{uv} = −Σ_e w_e F_{u,e}ᵀ F_{v,e} / δ_e",
            "on a node": "L_{vv} = Σ_e w_e F_{v,e}ᵀ F_{v,e} " + factor,
            "degree": "D_v = Σ_e w_e F_{v,e}ᵀ F_{v,e}",
            "normalised": f"Δ = {root} L {root}",
            "update": self.formula,
        }
        key = (
            "Node v holds a matrix X with a row for each dimension of its stalk; x is the same as a vector. The "
            "hyperedge e has the weight w and δ members, whose mean state is h."
        )
        arrows: dict[tuple[Dot, Dot], list[str]] = {
            (NODES_IN, (1, 1)): ["F_{v,e}"],
            ((1, 1), (2, 0)): ["F_{v,e}ᵀ"],
            (NODES_IN, (2, 0)): [""],
        }
        return Depiction.of(formulas, key, arrows)
