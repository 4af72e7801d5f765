"""An entry: the one configuration of a model that serves every run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from cocycle.catalogue import Architecture, resolve
from cocycle.data.lifting import Lift, Lifting
from cocycle.errors import InputError, choose
from cocycle.options import typed
from cocycle.training.config import TrainConfig
from cocycle.training.features.encodings import Encodings
from cocycle.training.network import Head


@dataclass(frozen=True)
class ChallengeLayers:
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
    layers: ChallengeLayers
    lift: Lifting | None = None

    @classmethod
    def of(cls, model: Any, preset: str | None = None, lift: Lift = None, /, **options: Any) -> Entry:
        """A model's defaults, under a preset's options, under the given ones."""
        entry, own = resolve(model)
        kinds: tuple[Any, ...] = entry, Head, Encodings, ChallengeLayers
        if fixed := [field.name for field in fields(TrainConfig) if field.name in options]:
            raise InputError(f"The challenge fixes how models are trained, so {fixed[0]} cannot be set. Leave it out.")
        given = {**_preset(preset, entry.name), **own, **options}
        chosen, head, encodings, layers = (kind(**some) for kind, some in zip(kinds, typed(given, *kinds), strict=True))
        if layers.challenge_readout and head != Head():
            raise InputError("challenge_readout replaces the readout and its pooling. Set either it or those.")
        return cls(chosen, head, encodings, layers, Lifting.of(lift))

    @property
    def name(self) -> str:
        return self.architecture.name

    @property
    def options(self) -> dict[str, Any]:
        parts = self.architecture, self.head, self.encodings, self.layers
        return {name: value for part in parts for name, value in asdict(part).items()}

    @property
    def choices(self) -> dict[str, Any]:
        """The options, and the lifting."""
        return self.options | {"lift": self.lift and self.lift.name}

    @property
    def code(self) -> list[str]:
        """Digests of the user's own model and lifting, if there are any."""
        model = type(self.architecture)
        return [digest for digest in (model.plugin and model.digest(), self.lift and self.lift.digest) if digest]

    def __str__(self) -> str:
        """The model, with what sets it apart from its defaults.

        >>> print(Entry.of("nsp", "submission"), "|", Entry.of("nsp", maps="general"))
        nsp (submission) | nsp (maps=general)
        """
        model, presets = type(self.architecture), [name for name, models in PRESETS.items() if self.name in models]
        names = ([*filter(None, [preset]), *self._changes(Entry.of(model, preset))] for preset in (None, *presets))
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
