"""A pretrained network, with all that is needed to go on pretraining it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cocycle import layout
from cocycle.catalogue import Architecture, architecture
from cocycle.catalogue.entry import MAX_WIDTH
from cocycle.data import Attributes, Dataset, Source, as_dataset, load
from cocycle.data.schema import Schema
from cocycle.errors import InputError, require
from cocycle.nn import Model
from cocycle.training.config import TrainConfig
from cocycle.training.features.encodings import Encodings
from cocycle.training.features.preprocessor import Preprocessor
from cocycle.training.features.structure import StructureTransform, is_featureless, without_uninformative_columns
from cocycle.training.network import Head, Network, Shapes
from cocycle.training.predictor import embeddings
from cocycle.training.pretraining.projection import FeatureProjection, Method
from cocycle.training.tensor_file import Contents, Format, flattened, group

FORMAT = Format("pretrained network", "pretrain", "pretrained.safetensors", "cocycle_pretrained", 2)
COLLAPSED = 0.05
USUAL_EIGENVECTORS, MOST_EIGENVECTOR_NODES = 8, 200_000  # those of a larger graph take minutes
PUBLISHED: dict[str, Any] = {"input_width": 128, "unify": "projection", "lr": 3e-4, "batch_size": 256, "fanouts": None}


@dataclass(frozen=True)
class PretrainConfig:
    """The options of pretraining. A batch is ``batch_size`` nodes of one graph, or that many graphs.

    The ``procedure`` chooses the loss: `diffusion_loss`, or the paper's Dirichlet loss with the defaults `PUBLISHED`.
    """

    procedure: Literal["diffusion", "published"] = "diffusion"
    input_width: int = 32
    unify: Method = "components"
    lr: float = 0.003
    weight_decay: float = 0.0
    epochs: int = 20
    batch_size: int = 64
    schedule: Literal["constant", "cosine"] = "cosine"
    fanouts: str | None = "5,3"

    def __post_init__(self) -> None:
        require(2 <= self.input_width <= MAX_WIDTH, "input_width", self.input_width, f"from 2 to {MAX_WIDTH}")
        _ = self.training

    @property
    def published(self) -> bool:
        return self.procedure == "published"

    @property
    def training(self) -> TrainConfig:
        return TrainConfig(self.lr, self.weight_decay, self.epochs, batch_size=self.batch_size, schedule=self.schedule)


class Fingerprint(NamedTuple):
    """Checksums of a data set: of its degrees, in a form that no order changes; and of all that pretraining reads.

    They are stored with the network, so unlike `fingerprint` they must be the same in every release.
    """

    degrees: str
    contents: str

    @classmethod
    def of(cls, data: Dataset) -> Fingerprint:
        S, nodes = data.complex.structure, data.attributes.get(0, Attributes())
        ends = S.members(1)
        degrees = np.sort(np.bincount(ends.rows, np.bincount(ends.columns)[ends.columns] ** 2))
        tables = [table for table in (nodes.numbers, nodes.text[nodes.categorical]) if table.size]
        read = [S.counts, *(x for rank in S.cells for x in (rank.indptr, rank.columns))]
        read += [pd.util.hash_pandas_object(table).to_numpy() for table in tables]
        read += [weights.numpy(force=True) for weights in data.complex.weights.values()]
        digests = b"".join(sha256(x.tobytes()).digest() for x in read)
        return cls(sha256(degrees.tobytes()).hexdigest(), sha256(digests).hexdigest())


class PretrainingEpoch(NamedTuple):
    """For each source, the mean training loss; and after the epoch, the `spreads` of a fixed batch.

    Equal embeddings would minimise the Dirichlet loss whatever the edges are, and so would equal coordinates.
    """

    losses: list[float]
    spreads: list[float]
    coordinate_spreads: list[float]

    def __str__(self) -> str:
        spread = f"{min(self.spreads):.3f} of embeddings and {min(self.coordinate_spreads):.3f} of coordinates"
        return f"loss {np.mean(self.losses):.4f}, least spread {spread}"


@dataclass(frozen=True, eq=False, repr=False)
class Pretrained:
    """What `pretrain` returns, and `train` takes as ``pretrained``.

    Attributes
    ----------
    sources, fingerprints, unifiers
        The name of each data set, checksums of its contents, and the map of its features to the input width.
    log
        The epochs done so far.
    moments
        Adam's state.
    schemas
        How each data set was read.
    robust
        Whether columns are scaled as in training. The projections of format 1 expect them merely standardised.
    """

    architecture: Architecture
    course: PretrainConfig
    encodings: Encodings
    seed: int
    sources: list[str]
    fingerprints: list[Fingerprint]
    notes: list[str]
    log: list[PretrainingEpoch]
    unifiers: list[FeatureProjection]
    weights: dict[str, Tensor]
    moments: dict[str, Tensor]
    schemas: list[Schema] = field(default_factory=list)
    robust: bool = True

    @property
    def settings(self) -> dict[str, Any]:
        return asdict(self.architecture) | asdict(self.course) | asdict(self.encodings) | {"seed": self.seed}

    def model(self) -> Model:
        """The network, in evaluation mode. It reads ``course.input_width`` features."""
        with torch.random.fork_rng(devices=[]):
            return self.fill(self.architecture.build({0: self.course.input_width}, {})).eval()

    @property
    def columns(self) -> dict[int, list[str]]:
        """Unlike a `Predictor`, it needs no column by name, and takes whatever features there are."""
        return {}

    def read(self, source: Source, **reading: Any) -> Dataset:
        """One of its own sources is read as it was in pretraining. Other data need have none of their columns."""
        if isinstance(source, str | PathLike):
            for name, schema, fingerprint in zip(self.sources, self.schemas, self.fingerprints, strict=False):
                if name not in (str(source), Path(source).name):
                    continue
                with suppress(InputError):  # other data of the same name
                    if Fingerprint.of(data := load(source, schema=schema, **reading)) == fingerprint:
                        return data
        return load(source, **reading) if reading else unlabelled(source)

    def prepare(self, data: Source, number: int | None = None) -> tuple[Dataset, FeatureProjection]:
        """The data as the network reads it. One of its sources keeps its projection, and other data gets a new one."""
        data = unlabelled(self.read(data))
        if number is None:
            own = Fingerprint.of(data)
            number = [*self.fingerprints, own].index(own)
        structure, data = StructureTransform.fit(data, self.architecture, None, self._encodings(data), summarise=False)
        data = Preprocessor.fit(
            structure, data, np.arange(data.count(0)), self.architecture, sparse=False, robust=self.robust
        ).encode(data)
        x, rng = data.complex.features[0], np.random.default_rng([self.seed, number])
        if number < len(self.unifiers):
            projection = self.unifiers[number]
        else:
            projection = FeatureProjection.fit(data.complex.arcs, x, self.course.input_width, self.course.unify, rng)
        return replace(data, complex=data.complex.with_features({0: projection(x)})), projection

    def _encodings(self, data: Dataset) -> Encodings:
        """Each graph has a projection of its own, so eigenvectors need not carry over from one to another."""
        K, wanted = data.complex, self.encodings
        if wanted.eigenvectors is None and len(K) == 1 and K.count(0) <= MOST_EIGENVECTOR_NODES:
            bare = is_featureless(without_uninformative_columns(data))
            return replace(wanted, eigenvectors=USUAL_EIGENVECTORS if bare else 0)
        return wanted

    def embed(self, data: Source, device: str = "cpu", *, level: str | None = None) -> pd.DataFrame:
        """A row for each node: its ``id``, and then its embedding, as ``e0``, ``e1``, ..."""
        with torch.random.fork_rng(devices=[]):
            network = Network(self.architecture, Head(), Shapes({0: self.course.input_width}, outputs=1, rank=0))
        self.fill(network.model)
        return embeddings(network, self.prepare(data)[0], device, level)

    def require_same_weights(self, wanted: Architecture) -> None:
        """Refuse options under which the weights would have other shapes."""

        def shapes(model: Architecture) -> dict[str, torch.Size]:
            with torch.device("meta"):
                return {name: value.shape for name, value in model.build({0: 1}, {}).state_dict().items()}

        if shapes(wanted) != shapes(self.architecture):
            was = asdict(self.architecture)
            changed = ", ".join(f"{name}={was[name]}" for name, value in asdict(wanted).items() if value != was[name])
            raise InputError(
                f"The network was pretrained with {changed}, and its weights do not fit these other options. "
                "Leave them out, or pretrain again."
            )

    def fill(self, model: Model) -> Model:
        """Give a fresh model the weights, if there are any."""
        if self.weights:
            model.load_state_dict(self.weights)
        return model

    def unpretrained(self) -> Pretrained:
        """The control: the same architecture, which each run then freezes at random weights."""
        return replace(self, log=[], weights={}, moments={})

    def remarks(self, data: Dataset, links: bool) -> list[str]:
        """What a result on some data should say of this network."""
        if not self.weights:
            return ["The network is frozen at random weights."]
        done = len(self.log) if len(self.log) == self.course.epochs else f"{len(self.log)} of its {self.course.epochs}"
        notes = [f"The network is frozen after {done} epochs on {', '.join(self.sources)}.", *self._collapse()]
        if Fingerprint.of(data).degrees in {source.degrees for source in self.fingerprints}:
            seen = "the test items, unlabelled"
            if links:
                seen = "the held-out edges too, so these scores may be too high"
            notes.append(f"Pretraining saw this very data, to judge by its degrees: {seen}.")
        return notes

    def _collapse(self) -> list[str]:
        warning = f"Its embeddings have collapsed: their spread is under {COLLAPSED}. Pretrain with a smaller lr."
        return [warning] if self.log and min(self.log[-1].spreads) < COLLAPSED else []

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.architecture.name,
            "sources": self.sources,
            "parameters": sum(value.numel() for value in self.weights.values()),
            "epochs": [epoch._asdict() for epoch in self.log],
            "settings": self.settings,
            "notes": self.notes + self._collapse(),
        }

    def serialize(self) -> bytes:
        description: dict[str, Any] = {name: asdict(getattr(self, name)) for name in _OPTIONS}
        description |= {name: getattr(self, name) for name in _PLAIN} | {"model": self.architecture.name}
        description["schemas"] = [schema.to_dict() for schema in self.schemas]
        unifiers = {f"{i}.{name}": getattr(some, name) for i, some in enumerate(self.unifiers) for name in _MAP}
        groups = {"weights": self.weights, "moments": self.moments, "unifiers": unifiers}
        return FORMAT.dumps(description, flattened(groups))

    def __repr__(self) -> str:
        head = f"{self.architecture.name}, pretrained for {len(self.log)} of {self.course.epochs} epochs"
        if not self.log:
            return head
        columns = zip(self.sources, self.log[0].losses, *self.log[-1], strict=True)
        rows = [("", name, *(f"{value:.4f}" for value in values)) for name, *values in columns]
        table = layout.table([("", "", "first loss", "last loss", "spread", "of coordinates"), *rows])
        return "\n".join([head, *self.notes, *self._collapse(), "", table])


_MAP = ("mean", "matrix")
_OPTIONS, _PLAIN = (
    ("architecture", "course", "encodings"),
    ("seed", "sources", "fingerprints", "notes", "log", "robust"),
)


def unlabelled(data: Source) -> Dataset:
    return replace(as_dataset(data, labelled=False), target=None, splits=())


def load_pretrained(path: str | PathLike[str]) -> Pretrained:
    """Open what `pretrain` wrote: its folder, or the file alone. Nothing is unpickled."""
    return pretrained_from(FORMAT.load(path))


def pretrained_from(contents: Contents) -> Pretrained:
    version, saved, tensors = contents
    saved |= {"schemas": [], "robust": False} if version < 2 else {}
    weights, moments, maps = (group(tensors, title) for title in ("weights", "moments", "unifiers"))
    saved["log"] = [PretrainingEpoch(*epoch) for epoch in saved["log"]]
    saved["fingerprints"] = [Fingerprint(*some) for some in saved["fingerprints"]]
    course = PretrainConfig(**{"procedure": "published"} | saved["course"])  # the only one that older files know
    return Pretrained(
        architecture(saved["model"])(**saved["architecture"]),
        course,
        Encodings(**saved["encodings"]),
        **{name: saved[name] for name in _PLAIN},
        unifiers=[
            FeatureProjection(maps[f"{i}.mean"], maps[f"{i}.matrix"], course.unify)
            for i in range(len(saved["sources"]))
        ],
        weights=weights,
        moments=moments,
        schemas=list(map(Schema.from_dict, saved["schemas"])),
    )
