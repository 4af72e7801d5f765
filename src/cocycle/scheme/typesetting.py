"""From formulas in plain text to LaTeX and MathML."""

import re
from collections.abc import Iterator
from html import escape

from cocycle.scheme.notation import RAW

_SYMBOLS = {
    "Σ": r"\sum", "σ": r"\sigma ", "ε": r"\varepsilon ", "θ": r"\theta ", "ω": r"\omega ", "‖": r"\,\Vert\,",
    "·": r"\cdot ", "⊙": r"\odot ", "→": r"\to ", "∈": r"\in ", "−": "-", "ᵀ": r"^{\top}", "½": "1/2",
    "⁰": "^{0}", "∪": r"\cup ",
}  # fmt: skip
_TOKEN = re.compile(
    rf"{RAW}(?P<raw>[^{RAW}]*){RAW}|(?P<script>[_^])(?P<index>-?[\d.½]+)|√(?P<root>\w)|(?P<word>(?!x[yz]\b)[A-Za-z]{{2,}})|."
)
_SPELT_OUT = str.maketrans({"ᵀ": "^⊤", "'": "′", "⁰": "^0", "²": "^2", "⁺": "^+", "⁻": "^−", "₁": "_1", "₂": "_2"})
_SHOWN_AS = {"⊤": "T", "Σ": "∑", "Π": "∏", "‖": "∥"}
_SPACED = frozenset("=+−·⊙⊗‖∈∪∝←→")
_SCRIPT = r"([_^])(\{[^}]*\}|-?(?:\d+(?:\.\d+)?|½)|[ijh]+\b|.)"
_SCRIPTED = re.compile(
    rf"(?P<symbol>\d+(?:\.\d+)?(?:e[+−]\d+)?|√\w|(?!(?:x[yz]|[ijh]+)\b)[A-Za-z]{{2,}}′?|.′?)(?P<scripts>(?:{_SCRIPT})*)"
)


def to_latex(text: str) -> str:
    r"""
    >>> print(to_latex("rn(B_1ᵀ) y W_12"))
    \mathrm{rn}(B_{1}^{\top})\,y\,W_{12}
    """

    def translate(token: re.Match[str]) -> str:
        if token["raw"] is not None:
            return token["raw"]
        if token["script"]:
            return f"{token['script']}{{{token['index'].replace('½', '1/2')}}}"
        if token["root"]:
            return rf"\sqrt{{{token['root']}}}"
        if token["word"]:
            return rf"\mathrm{{{token['word']}}}"
        between_factors = token[0] == " " and not set(text[token.start() - 1 : token.end() + 1]) & set("=+−·⊙‖∈")
        return r"\," if between_factors else _SYMBOLS.get(token[0], token[0])

    return _TOKEN.sub(translate, text)


def to_mathml(text: str) -> str:
    """A ``math`` element for each term of a sum, since a browser breaks lines only between elements.

    >>> print(to_mathml("B_1ᵀ"))
    <math><msubsup><mi>B</mi><mn>1</mn><mi mathvariant="normal">T</mi></msubsup></math>
    """
    terms, depth = [""], 0
    for element, symbol in _elements(text.translate(_SPELT_OUT)):
        depth += (symbol in ("(", "[")) - (symbol in (")", "]"))
        if symbol in ("+", "−") and depth == 0 and terms[-1] and not terms[-1].endswith("</mo>"):
            terms.append("<mrow></mrow>")  # so that the sign is spaced as between two terms
        terms[-1] += element
    return "<wbr>".join(f"<math>{term}</math>" for term in terms)


def _elements(text: str) -> Iterator[tuple[str, str]]:
    """Each symbol with its scripts, in MathML; and the bare symbol."""
    for token in _SCRIPTED.finditer(text):
        symbol, scripts = token["symbol"], {"_": "", "^": ""}
        for side, script in re.findall(_SCRIPT, token["scripts"]):
            inner = "".join(element for element, _ in _elements(script.strip("{}").replace("-", "−")))
            scripts[side] += inner.replace("<mo ", '<mo lspace="0" rspace="0" ')
        if symbol == " " and set(text[max(token.start() - 1, 0) : token.end() + 1]) & _SPACED:
            continue
        parts = [f"<mrow>{part}</mrow>" if part.count("</") > 1 else part for part in scripts.values() if part]
        tag = "m" + "".join(name for side, name in (("_", "sub"), ("^", "sup")) if scripts[side])
        yield f"<{tag}>{_symbol(symbol)}{''.join(parts)}</{tag}>" if parts else _symbol(symbol), symbol


def _symbol(symbol: str) -> str:
    if symbol == " ":
        return '<mspace width="0.17em"></mspace>'
    if symbol[1:].endswith("′"):  # fonts raise a prime already
        return f"<mrow>{_symbol(symbol[:-1])}{_symbol('′')}</mrow>"
    if symbol[0].isdigit():
        return f"<mn>{symbol}</mn>"
    if symbol[0] == "√":
        return f"<msqrt>{_symbol(symbol[1:])}</msqrt>"
    if symbol in _SPACED:
        return f'<mo stretchy="false">{_SHOWN_AS.get(symbol, symbol)}</mo>'
    upright = len(symbol) == 1 and not (symbol.isascii() and symbol.isalpha()) and not symbol.islower()
    variant = ' mathvariant="normal"' if upright else ""
    return f"<mi{variant}>{escape(_SHOWN_AS.get(symbol, symbol))}</mi>"
