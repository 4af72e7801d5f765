"""Belief propagation, by name."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from cocycle import belief
from cocycle.catalogue.depiction import NODES_IN, Depiction
from cocycle.catalogue.entry import MAX_WIDTH, Architecture, Goal
from cocycle.errors import require
from cocycle.nn import Model
from cocycle.scheme.diagram import Arrows, Dot


@dataclass(frozen=True, kw_only=True)
class Belief(Architecture):
    """Learned belief propagation, with a top cell that infers each graph's classes and how they link."""

    name = "belief"
    paper = "this project, after Pearl, 1988, and Decelle et al., 2011"
    formula = "q_i ∝ exp(u_i + B s_i) Π_j (1 − t_ij + t_ij Ψ c_ij)"
    reads_labels = True
    usual_training = MappingProxyType({"lr": 0.002})

    width: int = 32
    depth: int = 6
    top_cell: bool = True
    rounds_loss: float = 0.3
    latent_classes: int = 8
    triangles: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(2 <= self.latent_classes <= MAX_WIDTH, "latent_classes", self.latent_classes, f"from 2 to {MAX_WIDTH}")
        require(self.rounds_loss >= 0, "rounds_loss", self.rounds_loss, "at least 0")

    def build(self, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> Model:
        return self.build_for(Goal(rank=0), channels, flow_channels)

    def build_for(self, goal: Goal, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> Model:
        if goal.rank == 0 and goal.classes and not self.triangles:
            propagation = self._propagation(channels[0] - goal.labels * goal.classes, goal.classes)
            return belief.BeliefClassifier(propagation, self.rounds_loss, goal.labels)
        triangles = goal.rank is None if self.triangles is None else self.triangles
        return belief.BeliefNetwork(self._propagation(channels[0], self.latent_classes), triangles, self.dropout)

    def depiction(self) -> Depiction:
        evidence = "u_i + B s_i" if self.top_cell else "u_i"
        formulas = {
            "cavity": "c_ij ∝ q_j / m_{i→j}",
            "message": "m_{j→i} = 1 − t_ij + t_ij Ψᵀ c_ij",
            "belief": f"q_i ∝ exp({evidence}) Π_j m_{{j→i}}",
        }
        key = (
            "q is a node's belief in each class, and u its own evidence. "
            "t is the trust in an arc, and Ψ the affinities."
        )
        if not self.top_cell:
            return Depiction.of(formulas, key, {(NODES_IN, (1, 1)): ["c_{ij}"], ((1, 1), (2, 0)): ["m_{j→i}"]})
        key += " The top cell covers a whole graph, and revises Ψ and the slopes B on the traits s of the degree."
        top: Dot = 1, "top cell"
        arrows: Arrows = {
            (NODES_IN, top): ["qᵀ A q"],
            (NODES_IN, (2, 1)): ["c_{ij}"],
            (top, (2, 1)): ["Ψ"],
            ((2, 1), (3, 0)): ["m_{j→i}"],
            (top, (3, 0)): ["B"],
        }
        return Depiction.of(formulas, key, arrows)

    def _propagation(self, channels: int, classes: int) -> belief.Propagation:
        rates = {"dropout": self.dropout, "input_dropout": self.input_dropout}
        return belief.Propagation(channels, classes, self.depth, self.width, top_cell=self.top_cell, **rates)
