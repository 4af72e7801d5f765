"""An entry: the one configuration of a model that serves every run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from cocycle.catalogue import Architecture, architecture
from cocycle.errors import InputError, choose
from cocycle.options import typed
from cocycle.training.fitting.network import Head
from cocycle.training.fitting.recipe import Recipe
from cocycle.training.inputs.stand_ins import Encodings


@dataclass(frozen=True)
class Ends:
    """Whether the challenge's encoder comes before the model, and its MLP readout after."""

    challenge_encoder: bool = False
    challenge_readout: bool = False


PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "submission": {
        "nsp": {
            "challenge_encoder": True,
            "challenge_readout": True,
            "width": 64,
            "depth": 2,
            "maps": "diagonal",
            "stalk": 3,
            "channels": 21,
            "step": 0.5,
            "normalize": "none",
            "orthogonal_start": True,
            "dropout": 0.4,
        },
        "gauge": {
            "challenge_encoder": True,
            "width": 128,
            "depth": 2,
            "gated_steps": 2,
            "gamma": 0.01,
            "tau": 1.0,
            "scorer": "head",
            "residual_depth": 0,
            "dirichlet": 0.1,
            "dropout": 0.1,
        },
    }
}


@dataclass(frozen=True)
class Entry:
    architecture: Architecture
    head: Head
    encodings: Encodings
    ends: Ends
    lift: str | None = None

    @classmethod
    def of(cls, model: str, preset: str | None = None, lift: str | None = None, /, **options: Any) -> Entry:
        """A model's defaults, under a preset's options, under the given ones."""
        kinds: tuple[Any, ...] = architecture(model), Head, Encodings, Ends
        if fixed := [field.name for field in fields(Recipe) if field.name in options]:
            raise InputError(f"The challenge fixes how models are trained, so {fixed[0]} cannot be set. Leave it out.")
        given = {**_preset(preset, kinds[0].name), **options}
        chosen, head, encodings, ends = (kind(**some) for kind, some in zip(kinds, typed(given, *kinds), strict=True))
        if ends.challenge_readout and head != Head():
            raise InputError("challenge_readout replaces the readout and its pooling. Set either it or those.")
        return cls(chosen, head, encodings, ends, lift)

    @property
    def name(self) -> str:
        return self.architecture.name

    @property
    def options(self) -> dict[str, Any]:
        parts = self.architecture, self.head, self.encodings, self.ends
        return {name: value for part in parts for name, value in asdict(part).items()}

    @property
    def choices(self) -> dict[str, Any]:
        """The options, and the lifting."""
        return self.options | {"lift": self.lift}

    def __str__(self) -> str:
        """The model, with what sets it apart from its defaults.

        >>> print(Entry.of("nsp", "submission"), "|", Entry.of("nsp", maps="general"))
        nsp (submission) | nsp (maps=general)
        """
        presets = [name for name, models in PRESETS.items() if self.name in models]
        names = ([*filter(None, [preset]), *self._changes(Entry.of(self.name, preset))] for preset in (None, *presets))
        shortest = min(names, key=len)
        return f"{self.name} ({', '.join(shortest)})" if shortest else self.name

    def _changes(self, base: Entry) -> list[str]:
        usual = base.choices
        return [f"{name}={str(value).lower()}" for name, value in self.choices.items() if value != usual[name]]


def _preset(name: str | None, model: str) -> Mapping[str, Any]:
    if name is None:
        return {}
    models = choose("preset", name, PRESETS)
    if model not in models:
        raise InputError(f"The preset {name!r} is for {' and '.join(models)}, not {model}. Leave the preset out.")
    return models[model]
