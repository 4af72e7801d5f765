"""Every option of a run, and the one place where the user's options meet the defaults."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from cocycle.catalogue import Architecture, architecture, resolve
from cocycle.catalogue.registry import ALIASES
from cocycle.data import Dataset
from cocycle.data.meshes.features import is_measured
from cocycle.data.splitting.sampling import ALL
from cocycle.data.target import PAIRS
from cocycle.errors import require
from cocycle.options import typed
from cocycle.topology import Complex
from cocycle.topology.adjacency import typical_distance
from cocycle.training.batches import FOOTPRINT_PER_PASS, why_whole
from cocycle.training.defaults import suited_to_meshes, suited_to_molecules
from cocycle.training.features.edge_summary import EdgeSummary
from cocycle.training.features.encodings import Encodings
from cocycle.training.features.label_inputs import USUAL_STEPS, LabelOptions
from cocycle.training.features.probe import MOST_WALK_WORK, Probe, RowProbe
from cocycle.training.features.structure import (
    directs,
    is_featureless,
    with_node_columns,
    without_uninformative_columns,
)
from cocycle.training.network import Adaptation, Head
from cocycle.training.tasks import Fold

FEATURES_ONLY = "mlp"
ADAPTATION = {"lr": 0.01, "pooling": "mean"}
USUAL_FANOUTS = (10, 5, 2)  # and then 1 for each further hop
MAX_FOOTPRINT = 2**29  # over all layers of a graph that is trained whole: about 14 GB
MOST_TARGET_NODES = 1024
MANY_FEATURES, LABELS_PER_FEATURE = 256, 5
SHALLOWEST, DEEPEST = 3, 15

_advice: WeakKeyDictionary[Fold, Advice] = WeakKeyDictionary()


@dataclass(frozen=True)
class TrainConfig:
    """Adam or `Muon`, with early stopping once the validation score has not improved for ``patience`` epochs.

    The learning rate stays constant, falls along a cosine to 1% by the last epoch, rises for a tenth of the epochs
    before that (``one_cycle``), or is halved every ``half_life`` epochs.
    The last epoch is always validated. With ``own_samples``, each process of ``torchrun`` samples a graph by
    itself. ``input_decay`` adds to the ``weight_decay`` of the first map of the features.
    """

    lr: float = 0.01
    weight_decay: float = 0.0
    epochs: int = 1000
    patience: int = 100
    batch_size: int = 32
    schedule: Literal["constant", "cosine", "one_cycle", "halving"] = "constant"
    half_life: int = 50
    validate_every: int = 1
    own_samples: bool = False
    input_decay: float = 0.0
    optimizer: Literal["adam", "muon"] = "adam"

    def __post_init__(self) -> None:
        require(self.lr > 0, "lr", self.lr, "above 0")
        for name in ("weight_decay", "input_decay"):
            require(getattr(self, name) >= 0, name, getattr(self, name), "at least 0")
        for name in ("epochs", "patience", "batch_size", "half_life", "validate_every"):
            require(getattr(self, name) >= 1, name, getattr(self, name), "at least 1")

    def learning_rate(self, epoch: int) -> float:
        """Epochs count from 1."""
        if self.schedule in ("cosine", "one_cycle"):
            warm_up = min(10 * epoch / self.epochs, 1) if self.schedule == "one_cycle" else 1
            return self.lr * warm_up * (0.505 + 0.495 * math.cos(math.pi * (epoch - 1) / self.epochs))
        return self.lr * 0.5 ** ((epoch - 1) // self.half_life) if self.schedule == "halving" else self.lr


@dataclass(frozen=True)
class Sampling:
    """How many edges each node draws, hop by hop, as in ``10,5,2`` or ``all,10``; ``off`` takes complexes whole."""

    fanouts: str | None = None

    def __post_init__(self) -> None:
        _ = self.counts

    def with_defaults(self, model: Architecture) -> Sampling:
        """By default a hop per layer, and one more for the farthest senders' degrees or for the model's own loss.

        ``all`` alone stands for the model's whole receptive field.
        """
        hops = model.hops or 1
        if self.fanouts is None:
            return Sampling(",".join(map(str, [*USUAL_FANOUTS, *[1] * model.depth][: min(hops, model.depth + 1)])))
        return Sampling(",".join(["all"] * hops)) if self.counts == (ALL,) else self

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
class RunConfig:
    """Every option of a run, in groups."""

    architecture: Architecture
    head: Head
    training: TrainConfig
    encodings: Encodings
    sampling: Sampling
    label_inputs: LabelOptions

    @classmethod
    def of(cls, model: type[Architecture], options: Mapping[str, Any]) -> RunConfig:
        """Share the options out among the groups. An unknown one is refused."""
        groups: Any = model, Head, TrainConfig, Encodings, Sampling, LabelOptions
        return cls(*(group(**own) for group, own in zip(groups, typed(options, *groups), strict=True)))

    def to_dict(self) -> dict[str, Any]:
        return {name: value for group in asdict(self).values() for name, value in group.items()}

    def in_effect(self) -> dict[str, Any]:
        """All the options; but of a model that has no training loop, only its own and those of its inputs."""
        if self.architecture.trains:
            return self.to_dict()
        own = {name: value for name, value in asdict(self.architecture).items() if not hasattr(Architecture, name)}
        return own | asdict(self.encodings) | {"labels": bool(self.label_inputs.labels)}


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model with the ``options`` that the user set. Its `config` for a fold takes, from weakest to strongest:

    the defaults of each group, those that suit the data's shape, the model's own or those of adaptation, and the
    user's. The ``adaptation`` matters only if it is ``pretrained``.
    """

    name: str
    entry: type[Architecture]
    options: dict[str, Any]
    pretrained: Architecture | None = None
    adaptation: Adaptation = "published"

    @classmethod
    def of(cls, model: Any, options: Mapping[str, Any], pretrained: Architecture | None = None) -> Candidate:
        """From anything that `train` takes as a model."""
        entry, fixed = resolve(model)
        is_alias = isinstance(model, str) and ALIASES.get(model.lower()) == entry.name
        return cls(model.lower() if is_alias else entry.name, entry, fixed, pretrained).with_options(options)

    def with_options(self, options: Mapping[str, Any]) -> Candidate:
        """With these options too, checked and converted to their types."""
        given = replace(self, options={**self.options, **options})
        wanted = given.wanted.to_dict()
        sound = not self.features_only or wanted["readout"] != "loops"
        require(sound, "readout", wanted["readout"], "linear or mlp for a model with no sheaf")
        return replace(self, options={name: wanted[name] for name in given.options})

    @property
    def key(self) -> tuple[Any, ...]:
        """What tells it from any other."""
        return self.entry.name, self.entry.digest(), self.options, self.adaptation

    @cached_property
    def wanted(self) -> RunConfig:
        """The user's options, over the defaults that do not depend on the data."""
        return RunConfig.of(self.entry, self._inherited | self.options)

    @property
    def features_only(self) -> bool:
        return self.entry is architecture(FEATURES_ONLY)

    @property
    def is_own_baseline(self) -> bool:
        """An MLP sees the features alone, unless it is given labels."""
        return self.features_only and not self.wanted.label_inputs.asked_for

    def config(self, fold: Fold, lifted: Dataset, features: int, baseline: bool = False) -> tuple[RunConfig, list[str]]:
        """The options for a fold whose nodes have so many ``features``, and notes on how it is batched.

        The ``baseline`` is an MLP with the model's width, dropout, readout and training, but not its own defaults.
        That of a model in the trunk is in the trunk too.
        """
        wanted = self.wanted
        of_meshes = suited_to_meshes(wanted.architecture, fold) if is_measured(lifted) and not self.pretrained else {}
        usual_size = of_meshes.get("batch_size", TrainConfig.batch_size)
        batching, notes = _batching(wanted, "batch_size" in self.options, lifted.complex, fold.rank, usual_size)
        per_step = None if batching["fanouts"] == "off" else batching["batch_size"]
        defaults = _suited_to(features, *fold.training_size(), per_step) | self._inherited
        if lifted.columns_of(0).documents:  # one word often decides, and without it the others are memorised
            defaults["input_dropout"] = 0.0
        if lifted.molecules is not None and not self.pretrained:
            defaults |= suited_to_molecules(wanted.architecture, fold)
        if per_step is None:
            defaults |= of_meshes
        own = {} if self.pretrained else self.entry.usual_training
        if wanted.architecture.on_trunk and len(lifted.complex) == 1 and per_step is None:
            own = {**own, **_suited_to_trunk(wanted.architecture, features, fold)}
        if wanted.architecture.reads_direction:
            batching["directed"] = directs(wanted.architecture, fold.data)
        inputs = asdict(self._label_inputs(fold)) | asdict(self.encodings(fold))
        config = RunConfig.of(self.entry, {**defaults, **own, **self.options, **batching, **inputs})
        if not baseline:
            return config, notes
        shared = {name: getattr(config.architecture, name) for name in ("width", "dropout", "input_dropout")}
        if config.architecture.on_trunk:  # more blocks would only cost time, with no messages to pass
            shared |= {"trunk": True, "depth": min(config.architecture.depth, SHALLOWEST)}
        else:
            config = RunConfig.of(self.entry, defaults | self.options | batching | asdict(config.encodings))
        return replace(config, architecture=architecture(FEATURES_ONLY)(**shared), label_inputs=LabelOptions()), []

    def encodings(self, fold: Fold) -> Encodings:
        """Where the nodes have no features, or the structure tells more than they do.

        Beside labels that tell far more, random walks would only let the network memorise the nodes.
        """
        wanted = self.wanted.encodings
        if self.entry.in_context:  # it was pretrained without random walks
            return replace(wanted, walk=wanted.walk or 0)
        if not self.entry.trains and fold.fitted_pairs is not None:  # they would show trees a training link's own edge
            return Encodings(bool(wanted.degree), wanted.eigenvectors or 0, wanted.walk or 0)
        if None not in (wanted.degree, wanted.walk):
            return wanted
        advice = _advised(fold)
        chosen = replace(wanted, degree=advice.degrees) if wanted.degree is None else wanted
        if wanted.walk is wanted.degree is None and not advice.walks_beside_labels and self._label_inputs(fold).labels:
            return replace(chosen, walk=0, eigenvectors=wanted.eigenvectors or 0)
        return chosen if chosen.degree is None else chosen.with_defaults(fold.data.complex, needed=advice.walks)

    def needs_graph(self, fold: Fold, encodings: Encodings) -> bool:
        """Whether a model of rows has more to learn from than the columns of a row and of its two ends."""
        return bool(str(encodings)) or (self.wanted.architecture.hops != 0 and _advised(fold).neighbours)

    def rests_on_labels(self, fold: Fold) -> bool:
        """Whether the labels of other nodes tell far more than anything else."""
        return _advised(fold).labels

    @property
    def _inherited(self) -> dict[str, Any]:
        """The input map of a pretrained network is new, so its dropout is suited to the data as usual."""
        if self.pretrained is None:
            return {}
        return {name: value for name, value in asdict(self.pretrained).items() if name != "input_dropout"} | ADAPTATION

    def _label_inputs(self, fold: Fold) -> LabelOptions:
        """For a model that is made to read them; and where they help, for any that passes messages."""
        model, steps = self.wanted.architecture, self.wanted.label_inputs.spread
        labels = True if steps else self.wanted.label_inputs.labels
        if model.in_context:
            require(labels is not False, "labels", labels, f"on, since {model.name} predicts from them")
            return LabelOptions(True, 0)
        possible = fold.transductive and fold.task.propagates
        expected = "off: label inputs need node prediction on a single graph"
        if not fold.task.propagates:
            expected = f"off: the task {fold.task.kind} has no label inputs"
        require(possible or not labels, "labels", labels, expected)
        if not model.trains:  # a new group has no labels nearby
            labels = possible and (not fold.inductive or _advised(fold).labels) if labels is None else labels
            return LabelOptions(labels, steps or USUAL_STEPS if labels else 0)
        if labels is None:
            made_to = model.reads_labels and fold.task.num_classes is not None
            labels = possible and model.hops != 0 and (made_to or _advised(fold).labels)
        if steps is None:  # a model that is made to read labels propagates them itself
            steps = (
                USUAL_STEPS if labels and model.hops != 0 and not model.reads_labels and _advised(fold).labels else 0
            )
        return LabelOptions(labels, steps)


class Advice(NamedTuple):
    """Whether a fold's nodes need these inputs. With ``degrees`` at None they get the `EdgeSummary` alone.

    ``depth`` says whether a deep network may pay, since a node's own features tell little.
    """

    labels: bool
    degrees: bool | None
    walks: bool
    walks_beside_labels: bool = True
    neighbours: bool = True
    depth: bool = True


def _advised(fold: Fold) -> Advice:
    """A `Probe` decides, once for all the models."""
    if fold not in _advice:
        data = without_uninformative_columns(fold.data)
        bare, measurable = is_featureless(data), data.target is not None and fold.task.propagates
        if data.molecules is not None or is_measured(data):  # their own features describe their structure
            _advice[fold] = Advice(labels=False, degrees=False, walks=False)
        elif not measurable or (bare and not fold.transductive and fold.rank != PAIRS):
            _advice[fold] = Advice(labels=bare, degrees=bare or None, walks=bare)
        else:
            advise = _advised_for_rows if fold.rank == PAIRS else _advised_for_cells
            _advice[fold] = advise(fold, data, EdgeSummary.of(data).columns(data), bare)
    return _advice[fold]


def _advised_for_cells(fold: Fold, data: Dataset, summary: pd.DataFrame, bare: bool) -> Advice:
    """Nodes with no features need encodings and labels."""
    probe = Probe(data, fold.task, fold.truth, *fold.split[:2], fold.inductive)
    idle = not (summary.empty or bare) and probe.features_help and not probe.columns_help(summary)
    if not (summary.empty or idle):
        data = with_node_columns(data, summary)
        probe = Probe(data, fold.task, fold.truth, *fold.split[:2], fold.inductive)
    unexplained = bare and (is_featureless(data) or not probe.features_help)
    labels = fold.transductive and (unexplained or probe.labels_help)
    depth = not probe.own_features_dominate
    if bare or labels or probe.encodings_help:
        return Advice(labels, True, True, not (labels and probe.labels_dwarf_encodings), depth=depth)
    return Advice(labels=False, degrees=False if idle else None, walks=False, depth=depth)


def _advised_for_rows(fold: Fold, data: Dataset, summary: pd.DataFrame, bare: bool) -> Advice:
    """The structure is left out only where the columns are seen to do without it."""
    K, probe = data.complex, RowProbe(data, fold.task, fold.truth, *fold.split[:2], fold.inductive)
    if bare and not probe.features_help:
        return Advice(labels=False, degrees=True, walks=True)
    counted = pd.concat([Encodings(degree=True).columns(K), summary], axis=1)
    if degrees := probe.columns_help(counted):
        probe = RowProbe(with_node_columns(data, counted), fold.task, fold.truth, *fold.split[:2], fold.inductive)
    walks = probe.columns_help(Encodings(degree=False).with_defaults(K, True, MOST_WALK_WORK).columns(K))
    return Advice(False, degrees, walks, neighbours=probe.neighbours_help or not probe.features_help)


def complexes_within(limit: int, model: Architecture, K: Complex) -> int:
    """How many of the largest complexes can be trained on together."""
    footprints: Any = model.footprint(*(K.structure.sizes(rank) for rank in (0, 1)))  # type: ignore[arg-type]
    return int(np.searchsorted(model.depth * np.sort(footprints)[::-1].cumsum(), limit, side="right"))


def _suited_to(features: int, cells: int, complexes: int, items_per_step: int | None) -> dict[str, Any]:
    """Defaults for a training set, given the number of its cells that a label bears on.

    The more features there are per cell, the easier it is to memorise the labels, and the stronger
    the regularisation: dropout rises from one feature per 100 cells to one per cell, and weight decay up to ten.
    The more steps an epoch has, the fewer epochs are needed.
    """
    strength = float(np.clip(np.log10(features / cells) / 2 + 1, 0, 1))
    steps = -(-cells // items_per_step) if items_per_step else -(-complexes // TrainConfig.batch_size)
    patience = int(np.clip(600 // steps, 5 if items_per_step else 20, TrainConfig.patience))
    return {
        "dropout": round(0.1 + 0.3 * strength, 2),
        "input_dropout": round(0.7 * strength**2, 2),
        "weight_decay": round(0.001 * min(features / cells, 10), 6),
        "lr": TrainConfig.lr if steps < 10 else 0.003,
        "pooling": "learned",
        "patience": patience,
        "epochs": 10 * patience,
    }


def _suited_to_trunk(model: Architecture, features: int, fold: Fold) -> dict[str, Any]:
    """For one complex that is trained whole. Many features are easily memorised, the more so with few labels.

    With few that tell little by themselves, there are enough blocks to reach from one node to a typical other.
    """
    K, labels = fold.data.complex, len(fold.split.train)
    if features <= MANY_FEATURES:
        affordable = MAX_FOOTPRINT // 8 // model.footprint(K.count(0), K.count(1))
        wanted = round(typical_distance(K)) if model.hops and _advised(fold).depth else 0
        depth = int(np.clip(min(wanted, affordable), SHALLOWEST, DEEPEST))
        epochs, lr = (np.interp(depth, (SHALLOWEST, DEEPEST), ends) for ends in ((300, 500), (0.02, 0.03)))
        chosen = {"depth": depth, "width": 32, "epochs": round(epochs), "lr": round(float(lr), 3), "dropout": 0.2}
        chosen |= {"input_dropout": 0.0, "weight_decay": 0.0}
    elif labels > LABELS_PER_FEATURE * features:
        chosen = {"depth": 3, "epochs": 200, "lr": 0.01, "dropout": 0.3, "input_dropout": 0.2, "weight_decay": 5e-5}
    else:
        chosen = {"depth": 2, "epochs": 150, "lr": 0.005, "dropout": 0.5, "input_dropout": 0.5, "weight_decay": 5e-4}
    return chosen | {"schedule": "one_cycle", "patience": chosen["epochs"] // 2, "validate_every": 5}


def _batching(
    wanted: RunConfig, sized: bool, K: Complex, rank: int | None, usual_size: int
) -> tuple[dict[str, Any], list[str]]:
    """The options that settle whether neighbours are sampled, and notes. ``sized`` says that a batch size was given."""
    model = wanted.architecture
    if wanted.sampling.fanouts is not None and not wanted.sampling.counts:
        return {"fanouts": "off"}, []
    asked = wanted.sampling.fanouts is not None or (sized and len(K) == 1)
    why, most = why_whole(model, wanted.head, K, rank), complexes_within(MAX_FOOTPRINT, model, K)
    if why or (most and not asked):
        notes = [f"{why}, so nothing is sampled or cut into chunks."] if asked else []
        if sized or (size := max(most, 1)) >= min(len(K), usual_size):
            return {"fanouts": "off"}, notes
        return {"fanouts": "off", "batch_size": size}, [*notes, f"To bound the memory, a batch holds {size} complexes."]
    sampling = wanted.sampling.with_defaults(model)
    per_hop = np.cumprod(np.minimum(sampling.counts or (), 100.0)[:32])
    reached = 1 + int(per_hop.sum().clip(max=K.structure.sizes(0).max()))
    fitting = int(
        np.clip(FOOTPRINT_PER_PASS // model.footprint(reached, reached), TrainConfig.batch_size, MOST_TARGET_NODES)
    )
    size = wanted.training.batch_size if sized else fitting
    notes = [f"Trained on mini-batches of {size:,} items with neighbour sampling, fanouts={sampling}; scored exactly."]
    if not asked:
        notes.insert(0, "The graph is too large to train whole, unless you set fanouts=off.")
    if len(sampling.counts or ()) < min(model.depth, model.hops or 0):
        notes.append(f"The fanouts stop short of the {model.depth} layers, so training never sees the farther hops.")
    return {"fanouts": str(sampling), "batch_size": size}, notes
