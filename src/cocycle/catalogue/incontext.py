"""The pretrained in-context model, by name."""

from collections.abc import Mapping
from dataclasses import dataclass

from cocycle.catalogue.depiction import NODES_IN, Depiction
from cocycle.catalogue.entry import Architecture, Goal
from cocycle.errors import InputError
from cocycle.nn import Model
from cocycle.scheme.diagram import Arrows
from cocycle.topology import Complex


@dataclass(frozen=True, kw_only=True)
class InContext(Architecture):
    """Pretrained on synthetic graphs, it predicts nodes from the known labels in one forward pass, with no training."""

    name = "incontext"
    paper = "this project, after Zhao et al., 2025 (GraphAny), and Müller et al., 2022 (prior-fitted networks)"
    formula = "q = refine(Σ_k w_k score_k(X, Y))"
    reads_labels = True
    trains, in_context = False, True

    weights: str = "shipped"

    def build(self, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> Model:
        raise InputError("incontext is no layer to build and train: it reads labels. Use `cocycle.train` with it.")

    def build_for(self, goal: Goal, channels: Mapping[int, int], flow_channels: Mapping[int, int]) -> Model:
        from cocycle.incontext import InContextModel

        return InContextModel()

    def depiction(self) -> Depiction:
        formulas = {"stack": "z = Σ_k w_k score_k(X, Y)", "refine": "z ← z + MLP(z, S q, centres(q))"}
        key = (
            "Each score is a simple predictor, fitted to the known labels Y. The network proposes their weights w, and "
            "then refines z in rounds. q is softmax(z) with the known labels put in, and S averages over neighbours."
        )
        arrows: Arrows = {
            (NODES_IN, (1, "scores")): ["S, Y"],
            ((1, "scores"), (2, 0)): ["w_k"],
            ((2, 0), (3, 0)): ["S"],
        }
        return Depiction.of(formulas, key, arrows)

    @property
    def symmetry(self) -> str:
        return "equivariant to relabelling the nodes and the classes"

    def lifting_for(self, K: Complex) -> None:
        return None
