"""Every option of a run: what the user set, over defaults that follow from the data's shape."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cocycle.catalogue import Architecture
from cocycle.options import typed
from cocycle.training.loop import Recipe
from cocycle.training.network import Head
from cocycle.training.stand_ins import Encodings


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


def suited_to(features: int, cells: int, complexes: int) -> dict[str, Any]:
    """Defaults for a training set, given the number of its cells that a label bears on.

    The more features there are per cell, the easier it is to memorise the labels, and the stronger
    the regularisation: dropout rises from one feature per 100 cells to one per cell, and weight decay up to ten.
    The more steps an epoch has, the fewer epochs are needed.
    """
    strength = float(np.clip(np.log10(features / cells) / 2 + 1, 0, 1))
    steps = -(-complexes // Recipe.batch_size)
    patience = int(np.clip(600 // steps, 20, Recipe.patience))
    return {
        "dropout": round(0.1 + 0.3 * strength, 2),
        "input_dropout": round(0.7 * strength**2, 2),
        "weight_decay": round(0.001 * min(features / cells, 10), 6),
        "lr": Recipe.lr if steps < 10 else 0.003,
        "patience": patience,
        "epochs": 10 * patience,
    }
