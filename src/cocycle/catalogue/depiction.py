"""One layer of any architecture, at its options, as equations and as a diagram."""

from itertools import groupby
from typing import NamedTuple

from cocycle.catalogue.belief import Belief
from cocycle.catalogue.entry import Architecture
from cocycle.catalogue.gauge import Gauge
from cocycle.catalogue.graphs import MLP, NSD, NSP
from cocycle.catalogue.survey import SchemeArchitecture
from cocycle.scheme.diagram import Arrows, Dot, draw_arrows
from cocycle.scheme.equations import Line

_NODES_IN: Dot = 0, 0
_NORMALIZED = {"augmented": "(D + I)^-½ L (D + I)^-½", "plain": "D^-½ L D^-½", "none": "L"}
_SCHEME_KEY = (
    "h holds the features of a cell: x receives, y sends, and z is a cell that they share. B is an incidence matrix, "
    "and L, A and C are Laplacians, adjacencies and containments. rn and sn normalise by rows and on both sides, "
    "sm is a softmax over a neighbourhood, and ‖ joins vectors."
)


class Depiction(NamedTuple):
    """Lines of formulas under their headings, a key to their symbols, and the diagram as SVG."""

    equations: list[tuple[str, list[Line]]]
    key: str
    diagram: str


def depict(model: Architecture) -> Depiction:
    """A scheme writes itself out. The models of graphs are written out here."""
    match model:
        case SchemeArchitecture():
            scheme = model.scheme()
            written = scheme.writing.lines
            ranks = groupby(written, scheme.writing.heading)
            equations = [(heading, [line for stage in stages for line in written[stage]]) for heading, stages in ranks]
            return Depiction(equations, _SCHEME_KEY, scheme.diagram())
        case NSD() | NSP():
            return _sheaf(model)
        case Gauge():
            return _gauge(model)
        case Belief():
            return _belief(model)
        case MLP():
            return _written({"update": "X ← ReLU(X W + b)"}, "X has a row per node.", {(_NODES_IN, (1, 0)): [""]})
    key = "X has a row per node. A is the adjacency matrix, and D holds the row sums of A + I."
    return _written({"update": model.formula}, key, {(_NODES_IN, (1, 0)): ["A + I"]})


def _written(formulas: dict[str, str], key: str, arrows: Arrows) -> Depiction:
    return Depiction([("", [Line(*line) for line in formulas.items()])], key, draw_arrows(arrows))


def _sheaf(model: NSD | NSP) -> Depiction:
    squash = model.squashed_by
    theta = "A x_v + B x_u" if squash == "none" else f"{squash}(A x_v + B x_u)"
    maps = {"diagonal": "diag({})", "general": "matrix({})", "orthogonal": model.rotation + "(skew({}))"}
    formulas = {
        "restriction": "F_{v,e} = " + maps[model.maps].format(theta),
        "Laplacian": "(L X)_v = Σ_{e=(v,u)} w_e F_{v,e}ᵀ (|S_e| F_{v,e} X_v − S_e F_{u,e} X_u)",
        "normalised": f"Δ = {_NORMALIZED[model.normalize]}",
        "update": model.formula.replace("step", "τ"),
    }
    key = (
        "Node v holds a matrix X with a row for each dimension of its stalk; x is the same as a vector. The edge e "
        "has the weight w, and S is learned from its features; without those, each is 1. D is the block diagonal "
        f"of L, and the step τ is {model.step:g}."
        + " The maps are learned once, from the first state." * model.fixed_sheaf
        + " The stalk has rows with fixed maps too." * (model.low_pass or model.high_pass)
        + " A learned gate scales each weight." * model.learn_weights
    )
    arrows: dict[tuple[Dot, Dot], list[str]] = {
        (_NODES_IN, (1, 1)): ["F_{v,e}"],
        ((1, 1), (2, 0)): ["F_{v,e}ᵀ"],
        (_NODES_IN, (2, 0)): [""],
    }
    return _written(formulas, key, arrows | ({((0, "step before"), (2, 0)): [""]} if isinstance(model, NSP) else {}))


def _gauge(model: Gauge) -> Depiction:
    formulas = {
        "paths": "u_ih = W_h z_i" + " + b_h" * model.bias,
        "attention": "α_ijh = softmax_h(σ(score_ijh) / τ)",
        "residual": "m_ih = z_i − Σ_j α_ijh u_jh / Σ_j α_ijh",
        "frame": "Q_i = qr(LN(FF(m_i)))",
    }
    if model.gated_steps:
        formulas["gate"] = "g_ij = softmax_j(−tr(I − Q_iᵀ Q_j) / τ)"
        formulas[f"flatten × {model.gated_steps}"] = "Q_i ← qr((1 − γ) Q_i + γ Σ_j g_ij Q_j)"
    formulas["update"] = model.formula if model.residual else model.formula.partition(" + ")[0]
    flat: Dot = 1 + bool(model.gated_steps), "frames"
    out: Dot = flat[0] + 1, 0
    arrows: dict[tuple[Dot, Dot], list[str]] = {
        (_NODES_IN, (1, "frames")): ["α_{ijh}"],
        (flat, out): ["Q_j Q_jᵀ"],
        (_NODES_IN, out): ["mean_j"],
    }
    key = f"Node i has the embedding z and neighbours j. Its frame Q has a column for each of {model.heads} heads h."
    return _written(formulas, key, arrows | ({((1, "frames"), flat): ["g_{ij}"]} if model.gated_steps else {}))


def _belief(model: Belief) -> Depiction:
    formulas = {
        "cavity": "c_ij ∝ q_j / m_{i→j}",
        "message": "m_{j→i} = 1 − t_ij + t_ij Ψᵀ c_ij",
        "belief": f"q_i ∝ exp(u_i{' + B s_i' * model.top_cell}) Π_j m_{{j→i}}",
    }
    key = "q is a node's belief in each class, and u its own evidence. t is the trust in an arc, and Ψ the affinities."
    if not model.top_cell:
        return _written(formulas, key, {(_NODES_IN, (1, 1)): ["c_{ij}"], ((1, 1), (2, 0)): ["m_{j→i}"]})
    key += " The top cell covers a whole graph, and revises Ψ and the slopes B on the traits s of the degree."
    top: Dot = 1, "top cell"
    arrows: Arrows = {
        (_NODES_IN, top): ["qᵀ A q"],
        (_NODES_IN, (2, 1)): ["c_{ij}"],
        (top, (2, 1)): ["Ψ"],
        ((2, 1), (3, 0)): ["m_{j→i}"],
        (top, (3, 0)): ["B"],
    }
    return _written(formulas, key, arrows)
