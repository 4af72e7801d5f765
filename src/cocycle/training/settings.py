"""Every option of a run: what the user set, over defaults that follow from the data's shape."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cocycle.catalogue import Architecture
from cocycle.options import typed
from cocycle.training.loop import Recipe
from cocycle.training.network import Head
from cocycle.training.preparation import Encodings


@dataclass(frozen=True)
class Settings:
    architecture: Architecture
    head: Head
    recipe: Recipe
    encodings: Encodings

    @classmethod
    def of(cls, model: type[Architecture], given: Mapping[str, Any]) -> "Settings":
        kinds: tuple[Any, ...] = model, Head, Recipe, Encodings
        return cls(*(kind(**options) for kind, options in zip(kinds, typed(given, *kinds), strict=True)))

    def to_dict(self) -> dict[str, Any]:
        return {name: value for part in asdict(self).values() for name, value in part.items()}


def suited_to(features: int, labels: int, complexes: int) -> dict[str, Any]:
    """Defaults for a training set.

    The more features there are per label, the easier it is to memorise them, and the stronger the
    regularisation: from the lightest at one feature per 100 labels, to the strongest at one per label.
    """
    strength = float(np.clip(np.log10(features / labels) / 2 + 1, 0, 1))
    defaults = {
        "dropout": round(0.1 + 0.4 * strength, 2),
        "input_dropout": round(0.5 * strength**2, 2),
        "weight_decay": round(0.005 * strength**4, 6),
    }
    if complexes > 1:  # an epoch is many steps
        defaults |= {"lr": 0.003, "epochs": 300, "patience": 40}
    return defaults
