"""How a scheme is written down. Formulas are made as plain text, and LaTeX is a translation of that."""

import re
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

_SYMBOLS = {
    "Σ": r"\sum", "σ": r"\sigma ", "ε": r"\varepsilon ", "θ": r"\theta ", "ω": r"\omega ", "‖": r"\,\Vert\,",
    "·": r"\cdot ", "⊙": r"\odot ", "→": r"\to ", "∈": r"\in ", "−": "-", "ᵀ": r"^{\top}", "½": "1/2",
    "⁰": "^{0}", "∪": r"\cup ",
}  # fmt: skip
_RAW = "\0"  # brackets LaTeX that a user wrote
_TOKEN = re.compile(
    rf"{_RAW}(?P<raw>[^{_RAW}]*){_RAW}|(?P<script>[_^])(?P<index>-?[\d.½]+)|√(?P<root>\w)|(?P<word>(?!x[yz]\b)[A-Za-z]{{2,}})|."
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


class Printer:
    """Numbers things as they first appear: W_1, W_2, ... A layer's weights go by the same names."""

    def __init__(self, latex: bool = False) -> None:
        self.latex = latex
        self.names: dict[Hashable, str] = {}
        self.definitions: list[str] = []
        self.meet: Callable[[Any], object] = lambda stage: self.names.setdefault(stage, "e")
        self._counts: Counter[str] = Counter()

    def name(self, thing: Hashable, letter: str) -> str:
        if thing not in self.names:
            self._counts[letter] += 1
            self.names[thing] = f"{letter}_{self._counts[letter]}"
        return self.names[thing]

    def abbreviate(self, thing: Hashable, letter: str, formula: Callable[[], str]) -> str:
        """A name for a long formula, which is then given once, below the stage."""
        if thing not in self.names:
            name = self.name(thing, letter)
            self.definitions.append(f"{name} = {formula()}")
        return self.names[thing]

    def raw(self, text: str, latex: str | None) -> str:
        return f"{_RAW}{latex}{_RAW}" if self.latex and latex else text


def number(value: float) -> str:
    return f"{value:.4g}".replace("-", "−")
