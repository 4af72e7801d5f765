"""The models that are no network: gradient-boosted trees, and the ensemble of a comparison."""

from collections.abc import Mapping
from dataclasses import dataclass

from cocycle.catalogue.depiction import NODES_IN, Depiction
from cocycle.catalogue.entry import Architecture
from cocycle.errors import InputError, require
from cocycle.nn import Model
from cocycle.topology import Complex

MAX_LEAVES, MAX_ROUNDS = 2**17, 100_000


@dataclass(frozen=True, kw_only=True)
class Trees(Architecture):
    """Gradient-boosted trees (LightGBM) on an item's own columns, statistics of its neighbours', and nearby labels."""

    paper = "Ke et al., 2017 (LightGBM); the features of Bazhenov et al., 2025 (GraphLand)"
    formula = "z_i = Σ_k tree_k(x_i ‖ mean_j x_j ‖ min_j x_j ‖ max_j x_j)"
    trains = False

    rounds: int | None = None
    learning_rate: float | None = None
    leaves: int = 15

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.rounds is None or 1 <= self.rounds <= MAX_ROUNDS, "rounds", self.rounds, f"from 1 to {MAX_ROUNDS}")
        require(self.learning_rate is None or self.learning_rate > 0, "learning_rate", self.learning_rate, "above 0")
        require(2 <= self.leaves <= MAX_LEAVES, "leaves", self.leaves, f"from 2 to {MAX_LEAVES}")

    def build(self, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> Model:
        raise InputError("trees is no network to build: it is fitted to labels. Use `cocycle.train` with it.")

    @property
    def reads(self) -> tuple[int, ...]:
        return tuple(range(8))

    @property
    def reads_flows(self) -> bool:
        return True

    @property
    def oriented(self) -> bool:
        return True

    def depiction(self) -> Depiction:
        key = "x has a node's columns, and j runs over the neighbours of node i. Other items pool those of their nodes."
        return Depiction.of({"output": self.formula}, key, {(NODES_IN, (1, 0)): ["A"]})

    def lifting_for(self, K: Complex) -> None:
        return None


@dataclass(frozen=True, kw_only=True)
class Ensemble(Architecture):
    """A weighted mean of the predictions of several models, which were selected greedily on validation loss."""

    paper = "Caruana et al., 2004"
    formula = "p = Σ_k w_k p_k"
    trains = False
