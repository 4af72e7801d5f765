"""Every option of a run: what the user set, over defaults that follow from the data's shape."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cocycle.catalogue import Architecture
from cocycle.data.splitting.sampling import ALL
from cocycle.errors import require
from cocycle.options import typed
from cocycle.topology import Complex
from cocycle.training.fitting.batches import FOOTPRINT_PER_PASS, why_whole
from cocycle.training.fitting.network import Head
from cocycle.training.fitting.recipe import Recipe
from cocycle.training.inputs.evidence import Evidence
from cocycle.training.inputs.stand_ins import Encodings

USUAL_FANOUTS = (10, 5, 2)  # and then 1 for each further hop
MAX_FOOTPRINT = 2**29  # over all layers of a graph that is trained whole: about 14 GB
MOST_SEEDS = 1024


@dataclass(frozen=True)
class Sampling:
    """How many edges each node draws, hop by hop, as in ``10,5,2`` or ``all,10``; ``off`` takes complexes whole."""

    fanouts: str | None = None

    def __post_init__(self) -> None:
        _ = self.counts

    def settled(self, model: Architecture) -> "Sampling":
        """By default a hop per layer, and one more for the farthest senders' degrees or for the model's own loss.

        ``all`` alone stands for the model's whole reach.
        """
        reach = model.hops or 1
        if self.fanouts is None:
            return Sampling(",".join(map(str, [*USUAL_FANOUTS, *[1] * model.depth][: min(reach, model.depth + 1)])))
        return Sampling(",".join(["all"] * reach)) if self.counts == (ALL,) else self

    @property
    def counts(self) -> tuple[int, ...] | None:
        if self.fanouts is None or self.fanouts.lower() in ("off", "false"):
            return None
        words = re.split(r"\s*[,/]\s*", self.fanouts.lower().strip("()[], ").replace("'", ""))
        sound = all(re.fullmatch(r"all|-1|[1-9][0-9]{0,8}", word) for word in words)
        require(sound, "fanouts", self.fanouts, "a count above 0, or all, for each hop, like 10,5,2; or off")
        return tuple(ALL if word in ("all", "-1") else int(word) for word in words)

    def __str__(self) -> str:
        return ",".join("all" if count == ALL else str(count) for count in self.counts or ()) or "off"


@dataclass(frozen=True)
class Settings:
    architecture: Architecture
    head: Head
    recipe: Recipe
    encodings: Encodings
    sampling: Sampling = field(default_factory=Sampling)
    evidence: Evidence = field(default_factory=Evidence)

    @classmethod
    def of(cls, model: type[Architecture], given: Mapping[str, Any]) -> "Settings":
        return cls(*(kind(**options) for kind, options in cls.typed(model, given)))

    @staticmethod
    def typed(model: type[Architecture], given: Mapping[str, Any]) -> list[tuple[Any, dict[str, Any]]]:
        """Each part's class, with the options that are its own. An unknown one is refused."""
        kinds = model, Head, Recipe, Encodings, Sampling, Evidence
        return list(zip(kinds, typed(given, *kinds), strict=True))

    def to_dict(self) -> dict[str, Any]:
        return {name: value for part in asdict(self).values() for name, value in part.items()}


class Extent(NamedTuple):
    """How many cells the training labels bear on, and how many complexes they lie in."""

    cells: int
    complexes: int


def suited_to(features: int, cells: int, complexes: int, seeds_per_step: int | None = None) -> dict[str, Any]:
    """Defaults for a training set, given the number of its cells that a label bears on.

    The more features there are per cell, the easier it is to memorise the labels, and the stronger
    the regularisation: dropout rises from one feature per 100 cells to one per cell, and weight decay up to ten.
    The more steps an epoch has, the fewer epochs are needed.
    """
    strength = float(np.clip(np.log10(features / cells) / 2 + 1, 0, 1))
    steps = -(-cells // seeds_per_step) if seeds_per_step else -(-complexes // Recipe.batch_size)
    patience = int(np.clip(600 // steps, 5 if seeds_per_step else 20, Recipe.patience))
    return {
        "dropout": round(0.1 + 0.3 * strength, 2),
        "input_dropout": round(0.7 * strength**2, 2),
        "weight_decay": round(0.001 * min(features / cells, 10), 6),
        "lr": Recipe.lr if steps < 10 else 0.003,
        "patience": patience,
        "epochs": 10 * patience,
    }


def complexes_within(limit: int, model: Architecture, K: Complex) -> int:
    """How many of the largest complexes can be trained on together."""
    footprints: Any = model.footprint(*(K.structure.sizes(rank) for rank in (0, 1)))  # type: ignore[arg-type]
    return int(np.searchsorted(model.depth * np.sort(footprints)[::-1].cumsum(), limit, side="right"))


def batching(wanted: Settings, sized: bool, K: Complex, rank: int | None) -> tuple[dict[str, Any], list[str]]:
    """The options that settle whether training is on samples, and notes. ``sized`` says that a batch size was given."""
    model, nodes = wanted.architecture, K.structure.sizes(0)
    if wanted.sampling.fanouts is not None and not wanted.sampling.counts:
        return {"fanouts": "off"}, []
    asked = wanted.sampling.fanouts is not None or (sized and len(K) == 1)
    why, most = why_whole(model, wanted.head, K, rank), complexes_within(MAX_FOOTPRINT, model, K)
    if why or (most and not asked):
        notes = [f"{why}, so nothing is sampled or cut into chunks."] * asked
        if sized or (size := max(most, 1)) >= min(len(K), Recipe.batch_size):
            return {"fanouts": "off"}, notes
        return {"fanouts": "off", "batch_size": size}, [*notes, f"To bound the memory, a batch holds {size} complexes."]
    sampling = wanted.sampling.settled(model)
    reached = 1 + int(np.cumprod(np.minimum(sampling.counts or (), 100.0)[:32]).sum().clip(max=nodes.max()))
    fitting = int(np.clip(FOOTPRINT_PER_PASS // model.footprint(reached, reached), Recipe.batch_size, MOST_SEEDS))
    size = wanted.recipe.batch_size if sized else fitting
    notes = [f"Trained on samples round {size:,} items at a time, with fanouts={sampling}; scored exactly."]
    if not asked:
        notes.insert(0, "The graph is too large to train whole, unless you set fanouts=off.")
    if len(sampling.counts or ()) < min(model.depth, model.hops or 0):
        notes.append(f"The fanouts stop short of the {model.depth} layers, so training never sees the farther hops.")
    return {"fanouts": str(sampling), "batch_size": size}, notes
