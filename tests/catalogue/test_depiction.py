import re
import unicodedata
from collections import Counter
from xml.etree import ElementTree

import pytest

import cocycle
from cocycle.catalogue import architecture
from cocycle.catalogue.depiction import depict
from cocycle.scheme.typesetting import to_mathml

CHILDREN = {"msub": 2, "msup": 2, "msubsup": 3}


def parsed(formula):
    return ElementTree.fromstring(f"<p>{to_mathml(formula).replace('<wbr>', '')}</p>")


def symbols(text):
    alike = str.maketrans("-'∑∏∥", "−′ΣΠ‖", " _^{}√")
    return Counter(unicodedata.normalize("NFKC", text).translate(alike))


def outline(formula):
    """As LaTeX would have it, with every script in braces."""

    def written(element):
        parts = [written(child) for child in element]
        marks = {"msub": "_", "msup": "^", "msubsup": "_^"}.get(element.tag)
        if marks:
            return parts[0] + "".join(f"{mark}{{{part}}}" for mark, part in zip(marks, parts[1:], strict=True))
        return element.text or "".join(parts)

    return written(parsed(formula))


@pytest.mark.parametrize("entry", cocycle.models(), ids=lambda entry: entry.name)
def test_every_model_is_typeset_whole_and_drawn(entry):
    depiction = depict(entry())
    formulas = [formula for _, lines in depiction.equations for _, formula in lines]
    assert formulas and len(ElementTree.fromstring(depiction.diagram).findall("{*}circle")) >= 2
    for formula in formulas:
        tree = parsed(formula)
        shown = "".join(tree.itertext())
        assert symbols(shown) == symbols(formula) and not re.search(r"[_^{}]", shown)
        assert all(len(element) == CHILDREN.get(element.tag, len(element)) for element in tree.iter())


@pytest.mark.parametrize(
    "formula, expected",
    [
        ("m^{(12)}_{y→x} = [rn(B_1ᵀ)]_{xy} h'_y W_12", "m_{y→x}^{(12)}=[rn(B_{1}^{T})]_{xy}h′_{y}W_{12}"),
        ("D^-½ de^-1.5 X⁻ τ² W₁", "D^{−½}de^{−1.5}X^{−}τ^{2}W_{1}"),
        ("Σ_j α_ijh u_jh", "∑_{j}α_{ijh}u_{jh}"),
        ("a < b & c", "a<b&c"),
    ],
)
def test_scripts_go_with_their_symbols(formula, expected):
    assert outline(formula) == expected


def test_lines_may_break_only_between_terms():
    assert [len(parsed(formula)) for formula in ("a = b + c − f(d + e)", "a = −b", "X⁺")] == [3, 1, 1]


def test_equations_follow_the_options():
    def written(name, **options):
        return dict(depict(architecture(name)(**options)).equations[0][1])

    assert written("nsd")["restriction"].endswith("diag(tanh(A x_v + B x_u))")
    assert written("nsp", maps="orthogonal")["restriction"].endswith("cayley(skew(A x_v + B x_u))")
    assert written("nsd", normalize="none")["normalised"] == "Δ = L"
    assert "φ" in written("gauge")["update"] and "φ" not in written("gauge", residual=False)["update"]
    assert "gate" not in written("gauge", gated_steps=0) and "B" not in written("belief", top_cell=False)["belief"]
