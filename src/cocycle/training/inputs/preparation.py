"""The steps that use no labels and no split, so that all runs share their result."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from cocycle.catalogue import Architecture
from cocycle.data import Attributes, Dataset
from cocycle.data.lifting import coordinates, lifted
from cocycle.errors import InputError
from cocycle.topology import Domain
from cocycle.topology.structure import ORIENTED
from cocycle.training.inputs.encoders import ranks_read
from cocycle.training.inputs.features import uninformative
from cocycle.training.inputs.stand_ins import Encodings, Landmarks, is_encoding

Encoded = dict[Encodings, pd.DataFrame]
"""The encodings of one data set that have been computed so far."""


@dataclass(frozen=True)
class Enrichment:
    """Encodings of the data as it came, and then its liftings. ``coordinates`` are the columns that those measure."""

    domain: str
    weighted: bool
    encodings: Encodings
    landmarks: Landmarks | None
    liftings: list[str]
    coordinates: list[str]

    def __call__(self, data: Dataset) -> Dataset:
        K = _require_nodes(data).complex
        if (K.domain == Domain.HYPERGRAPH) != (self.domain == Domain.HYPERGRAPH):
            raise InputError(
                f"The model was trained on the {self.domain} domain, but {data.name} is of the {K.domain} domain."
            )
        if self.weighted and 1 not in K.weights and K.count(1):
            raise InputError(f"The model was trained on weighted edges, but {data.name} has no weight column.")
        data = data if self.weighted else replace(data, complex=replace(K, weights={}))
        data = _with_columns(replace(data, target=None), self.encodings.columns(data.complex, self.landmarks))
        for lifting in self.liftings:
            data = lifted(data, lifting, self.coordinates)
        return data


def enrich(
    data: Dataset, model: Architecture, lifting: str | None, wanted: Encodings, encoded: Encoded | None = None
) -> tuple[Enrichment, Dataset]:
    """Choose the enrichment of training data and apply it, noting each choice in the data set.

    Encodings are taken from ``encoded``, or else added to it.
    """
    K, measured = _require_nodes(data).complex, coordinates(data, lifting)
    data = _without_idle_columns(data)
    nodes = data.attributes.get(0, Attributes())
    nodes.require_sound(nodes.numeric)
    featureless = is_featureless(data)
    encodings = wanted.settled(K, featureless)
    if featureless and str(encodings):
        data = _noting(data, f"The nodes have no features that vary, so these stand in: {encodings}.")
    elif not nodes.numeric + nodes.categorical:
        raise InputError("The nodes have no features, and all encodings are off. Set degree, eigenvectors or walk.")
    encoded = {} if encoded is None else encoded
    if encodings not in encoded:
        encoded[encodings] = encodings.columns(K, None)
    made = encoded[encodings]
    liftings: list[str] = []
    data = _with_columns(data, made)
    while step := (lifting if lifting and not liftings else model.lifting_for(data.complex)):
        data = lifted(data, step, measured)
        cells = " / ".join(f"{count:,}" for count in data.complex.counts)
        why = "" if step == lifting else f", as is usual for {model.name}"
        data = _noting(data, f"Lifted by {step}{why}: {cells} cells.")
        liftings.append(step)
    if data.target and data.target.oriented and data.complex.domain not in ORIENTED:
        raise InputError(
            f"The target is a flow, but {model.name} runs here on the {data.complex.domain} domain, whose cells "
            "have no orientation. Use a model of graphs, or of simplicial or cell complexes, such as sccnn."
        )
    weighted = 1 in K.weights and (1 in data.complex.weights or bool(str(encodings)))
    data = replace(data, notes=(*data.notes, *_unread(data, model)))
    return Enrichment(str(K.domain), weighted, encodings, Landmarks.of(K, made), liftings, measured), data


def is_featureless(data: Dataset) -> bool:
    """Whether no column of the nodes varies, but for encodings."""
    nodes = data.attributes.get(0, Attributes())
    varies = nodes.numbers.max() > nodes.numbers.min()
    return not nodes.categorical and all(map(is_encoding, varies.index[varies]))


def _unread(data: Dataset, model: Architecture) -> Iterator[str]:
    ranks, flow_ranks = ranks_read(data, model)
    for rank, some in data.attributes.items():
        if rank not in ranks and some.numeric + some.categorical:
            yield f"{model.name} does not read the columns of {data.level(rank, plural=True)}."
    if set(data.complex.flows) - flow_ranks:
        yield f"{model.name} does not read these flows."
    elif data.complex.flows and not model.oriented:
        yield f"The layers of {model.name} do not pass on the directions of flows; those of sccnn do."


def _require_nodes(data: Dataset) -> Dataset:
    if data.complex.count(0) == 0:
        raise InputError(f"{data.name} has no nodes, so there is nothing to learn from or to predict.")
    return data


def _noting(data: Dataset, note: str) -> Dataset:
    return replace(data, notes=(*data.notes, note))


def _without_idle_columns(data: Dataset) -> Dataset:
    idle = {rank: uninformative(some) for rank, some in data.attributes.items()}
    if names := ", ".join(repr(name) for some in idle.values() for name in some):
        data = _noting(data, f"Left out, with one value throughout or a new one in each row: {names}.")
    return replace(data, attributes={rank: some.without(idle[rank]) for rank, some in data.attributes.items()})


def _with_columns(data: Dataset, made: pd.DataFrame) -> Dataset:
    nodes = data.attributes.get(0, Attributes())
    if len(made.columns):
        nodes = replace(nodes, numbers=pd.concat([nodes.numbers, made], axis=1) if nodes.numeric else made)
    return replace(data, attributes={**data.attributes, 0: nodes})
