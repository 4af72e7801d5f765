"""Everything that happens to data before a network sees it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch

from cocycle.data import Attributes, Dataset
from cocycle.errors import InputError, require
from cocycle.ops import Operator
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex, encodings, lift
from cocycle.training.features import Encoder, uninformative

STAND_IN = 8  # eigenvectors, and steps of the walk
STAND_IN_WALK_WORK = 5_000_000_000
STAND_IN_NODES = 200_000  # in one complex; eigenvectors of a larger one take minutes
MAX_ENCODINGS = 1024


@dataclass(frozen=True)
class Encodings:
    """Node features made from the edges. What is left at None stands in for missing features."""

    degree: bool | None = None
    eigenvectors: int | None = None
    walk: int | None = None

    def __post_init__(self) -> None:
        for name, count in (("eigenvectors", self.eigenvectors), ("walk", self.walk)):
            require(0 <= (count or 0) <= MAX_ENCODINGS, name, count, f"from 0 to {MAX_ENCODINGS}")

    def settled(self, K: Complex, stand_in: bool) -> Encodings:
        eigenvectors, walk = self.eigenvectors, self.walk
        if eigenvectors is None:
            eigenvectors = STAND_IN if stand_in and K.structure.sizes(0).max() <= STAND_IN_NODES else 0
        if walk is None:
            walk = STAND_IN if stand_in else 0
            while walk > 2 and encodings.walk_work(K, walk) > STAND_IN_WALK_WORK:
                walk -= 2
        return Encodings(stand_in if self.degree is None else self.degree, eigenvectors, walk)

    def columns(self, K: Complex) -> pd.DataFrame:
        made = {
            "log degree": encodings.degrees(K) if self.degree else None,
            "eigenvector": encodings.laplacian_eigenvectors(K, self.eigenvectors) if self.eigenvectors else None,
            "return": encodings.random_walk_returns(K, self.walk) if self.walk else None,
        }
        return pd.DataFrame(
            {f"({name} {i})": x for name, xs in made.items() if xs is not None for i, x in enumerate(xs.numpy().T, 1)}
        )

    def __str__(self) -> str:
        counts = {"degrees": self.degree, f"{self.eigenvectors} Laplacian eigenvectors": self.eigenvectors}
        counts[f"returns of {self.walk}-step random walks"] = self.walk
        return ", ".join(name for name, wanted in counts.items() if wanted)


@dataclass(frozen=True)
class Enrichment:
    """The steps that use no labels and no split, so that all runs share their result."""

    lifting: str | None
    encodings: Encodings
    weighted: bool

    def __call__(self, data: Dataset) -> Dataset:
        K = data.complex
        if self.weighted and 1 not in K.weights and K.count(1):
            raise InputError(f"The model was trained on weighted edges, but {data.name} has no weight column.")
        K = K if self.weighted else replace(K, weights={})
        nodes, made = data.attributes.get(0, Attributes()), self.encodings.columns(K)
        if len(made.columns):
            nodes = replace(nodes, numbers=pd.concat([nodes.numbers, made], axis=1) if nodes.numeric else made)
        K = K if self.lifting is None else lift.by_name(self.lifting)(K)
        return replace(data, complex=K, attributes={**data.attributes, 0: nodes})


def enrich(data: Dataset, lifting: str | None, wanted: Encodings, reads: tuple[int, ...]) -> tuple[Enrichment, Dataset]:
    """Choose the enrichment of training data and apply it, noting each choice in the data set."""
    notes, attributes = list(data.notes), {}
    for rank, some in data.attributes.items():
        some.require_sound(some.numeric if rank in reads else [])
        if rank not in reads and some.numeric + some.categorical:
            notes.append(f"This model does not read the features of rank {rank}.")
        elif idle := uninformative(some):
            notes.append(f"Left out, with one value throughout or a new one in each row: {', '.join(map(repr, idle))}.")
        attributes[rank] = some.without(uninformative(some))
    nodes = attributes.get(0, Attributes())
    featureless = not nodes.categorical and not (nodes.numeric and np.ptp(nodes.numbers.to_numpy() * 1.0, axis=0).any())
    enrichment = Enrichment(lifting, wanted.settled(data.complex, featureless), 1 in data.complex.weights)
    if featureless and str(enrichment.encodings):
        notes.append(f"The nodes have no features that vary, so these stand in: {enrichment.encodings}.")
    elif not nodes.numeric + nodes.categorical:
        raise InputError("The nodes have no features, and all encodings are off. Set degree, eigenvectors or walk.")
    return enrichment, enrichment(replace(data, attributes=attributes, notes=tuple(notes)))


def fit_encoders(data: Dataset, train: Indices, reads: tuple[int, ...]) -> dict[int, Encoder]:
    """Fit on the training nodes, or the nodes of the training complexes, and on the cells that touch them."""
    assert data.target is not None
    chosen = np.zeros(data.count(data.target.rank), np.float32)
    chosen[train] = 1
    nodes = torch.from_numpy(chosen[data.owners(0)] if data.target.rank is None else chosen)
    encoders = {}
    for rank in reads:
        if rank in data.attributes:
            touching = Operator(data.complex.structure.members(rank)) @ nodes
            encoders[rank] = Encoder.fit(data.attributes[rank], np.flatnonzero(touching.numpy()))
    return {rank: encoder for rank, encoder in encoders.items() if encoder.channels}


def encode(data: Dataset, encoders: dict[int, Encoder]) -> Complex:
    features = {}
    for rank, encoder in encoders.items():
        where = f"the {'node' if rank == 0 else 'edge'} table of {data.name}"
        features[rank] = encoder(data.attributes.get(rank, Attributes()), data.count(rank), where)
    return data.complex.with_features(features).to(dtype=torch.float32)
