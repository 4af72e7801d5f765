"""How a scheme is written down, as plain text. `typesetting` translates that."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

RAW = "\0"  # brackets LaTeX that a user wrote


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
        return f"{RAW}{latex}{RAW}" if self.latex and latex else text


class Formula:
    """What a `Printer` writes: an expression, or a matrix."""

    binding = 3  # how tightly it holds together in print: a sum is 1, a product 2

    def show(self, printer: Printer) -> str:
        raise NotImplementedError

    def shown(self, printer: Printer, within: int) -> str:
        """As `show`, in brackets if it binds less tightly than what surrounds it."""
        return f"({self.show(printer)})" if self.binding < within else self.show(printer)

    def __repr__(self) -> str:
        return self.show(Printer())


def number(value: float) -> str:
    return f"{value:.4g}".replace("-", "−")
