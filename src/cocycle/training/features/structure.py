"""The preprocessing that uses no labels and no split: encodings of the structure, and liftings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from cocycle.catalogue import Architecture
from cocycle.data import Attributes, Dataset
from cocycle.data.lifting import Lifting
from cocycle.errors import InputError
from cocycle.topology import Domain
from cocycle.topology.structure import ORIENTED
from cocycle.training.features.columns import uninformative
from cocycle.training.features.encodings import Encodings, Landmarks, is_encoding

EncodingCache = dict[Encodings, pd.DataFrame]
"""The encodings of one data set that have been computed so far."""


@dataclass(frozen=True)
class StructureTransform:
    """Encodings of the data as it came, and then its liftings. ``coordinates`` are the columns that those read."""

    domain: str
    weighted: bool
    encodings: Encodings
    landmarks: Landmarks | None
    liftings: list[Lifting]
    coordinates: list[str]

    @classmethod
    def fit(
        cls,
        data: Dataset,
        model: Architecture,
        lift: Lifting | None,
        wanted: Encodings,
        cache: EncodingCache | None = None,
    ) -> tuple[StructureTransform, Dataset]:
        """Choose the transform for training data and apply it, with a note on each choice."""
        K, coordinates = _require_nodes(data).complex, lift.coordinates(data) if lift else []
        data = _without_uninformative_columns(data)
        nodes = data.attributes.get(0, Attributes())
        nodes.require_sound(nodes.numeric)
        featureless = is_featureless(data)
        encodings = wanted.with_defaults(K, featureless)
        if featureless and str(encodings):
            data = _noting(data, f"The nodes have no features that vary, so they get encodings: {encodings}.")
        elif not nodes.numeric + nodes.categorical:
            raise InputError("The nodes have no features, and all encodings are off. Set degree, eigenvectors or walk.")
        cache = {} if cache is None else cache
        if encodings not in cache:
            cache[encodings] = encodings.columns(K, None)
        data = _with_columns(data, cache[encodings])
        liftings: list[Lifting] = []
        while step := (lift if lift and not liftings else Lifting.of(model.lifting_for(data.complex))):
            data = step(data, coordinates)
            cells = " / ".join(f"{count:,}" for count in data.complex.counts)
            why = "" if step is lift else f", as is usual for {model.name}"
            data = _noting(data, f"Lifted by {step.name}{why}: {cells} cells.")
            liftings.append(step)
        if data.target and data.target.oriented and data.complex.domain not in ORIENTED:
            raise InputError(
                f"The target is a flow, but {model.name} runs here on the {data.complex.domain} domain, whose cells "
                "have no orientation. Use a model of graphs, or of simplicial or cell complexes, such as sccnn."
            )
        weighted = 1 in K.weights and (1 in data.complex.weights or bool(str(encodings)))
        fitted = cls(str(K.domain), weighted, encodings, Landmarks.of(K, cache[encodings]), liftings, coordinates)
        return fitted, _noting(data, *_unread(data, model))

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
            data = lifting(data, self.coordinates)
        return data


def is_featureless(data: Dataset) -> bool:
    """Whether no column of the nodes varies, but for encodings."""
    nodes = data.attributes.get(0, Attributes())
    varies = nodes.numbers.max() > nodes.numbers.min()
    return not nodes.categorical and all(map(is_encoding, varies.index[varies]))


def ranks_read(data: Dataset, model: Architecture) -> tuple[set[int], set[int]]:
    """The ranks whose features, and whose flows, are used: by the model, or by the readout of the labelled cells."""
    labelled = {0, data.target.rank or 0} if data.target else {0}
    return labelled | set(model.reads), labelled | set(model.reads if model.reads_flows else ())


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


def _noting(data: Dataset, *notes: str) -> Dataset:
    return replace(data, notes=(*data.notes, *notes))


def _without_uninformative_columns(data: Dataset) -> Dataset:
    idle = {rank: uninformative(some) for rank, some in data.attributes.items()}
    if names := ", ".join(repr(name) for some in idle.values() for name in some):
        data = _noting(data, f"Left out, with one value throughout or a new one in each row: {names}.")
    return replace(data, attributes={rank: some.without(idle[rank]) for rank, some in data.attributes.items()})


def _with_columns(data: Dataset, made: pd.DataFrame) -> Dataset:
    nodes = data.attributes.get(0, Attributes())
    if len(made.columns):
        nodes = replace(nodes, numbers=pd.concat([nodes.numbers, made], axis=1) if nodes.numeric else made)
    return replace(data, attributes={**data.attributes, 0: nodes})
