"""The preprocessing that uses no labels and no split: encodings of the structure, and liftings."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from cocycle.catalogue import Architecture
from cocycle.data import Attributes, Dataset
from cocycle.data.lifting import Lifting
from cocycle.data.target import PAIRS
from cocycle.errors import InputError
from cocycle.topology import Domain
from cocycle.topology.structure import ORIENTED
from cocycle.training.features.columns import uninformative
from cocycle.training.features.direction import with_direction
from cocycle.training.features.edge_summary import EdgeSummary
from cocycle.training.features.encodings import Encodings, is_encoding
from cocycle.training.features.stored_nodes import StoredPositions

EncodingCache = dict[Encodings, pd.DataFrame]
"""The encodings of one data set that have been computed so far."""


@dataclass(frozen=True)
class StructureTransform:
    """Encodings of the data as it came, and then its liftings. ``coordinates`` are the columns that those read.

    ``skews`` are the third moments of one training graph's eigenvectors, which show whether new data has the same.
    The nodes get a ``constant`` feature if they have no other, and the rows of the edge list are what is predicted.
    With ``direction``, the edges get theirs as a last flow.
    """

    domain: str
    weighted: bool
    encodings: Encodings
    liftings: list[Lifting]
    coordinates: list[str]
    summary: EdgeSummary = field(default_factory=EdgeSummary)
    skews: list[float] = field(default_factory=list)
    positions: StoredPositions | None = None
    constant: bool = False
    direction: bool = False

    @classmethod
    def fit(
        cls,
        data: Dataset,
        model: Architecture,
        lift: Lifting | None,
        wanted: Encodings,
        cache: EncodingCache | None = None,
        summarise: bool = True,
    ) -> tuple[StructureTransform, Dataset]:
        """Choose the transform for training data and apply it, with a note on each choice."""
        data = without_uninformative_columns(_require_nodes(data))
        K, coordinates = data.complex, lift.coordinates(data) if lift else []
        nodes = data.columns_of(0)
        nodes.require_sound(nodes.numeric)
        featureless = is_featureless(data)
        encodings = wanted.with_defaults(K, featureless)
        constant = not (str(encodings) or nodes.names or nodes.sparse)
        if featureless and str(encodings):
            data = _noting(data, f"The nodes have no features that vary, so they get encodings: {encodings}.")
        elif str(encodings):
            data = _noting(data, f"Beside their features, the nodes get encodings: {encodings}.")
        elif constant and model.trains and not _of_pairs(data):
            raise InputError("The nodes have no features, and all encodings are off. Set degree, eigenvectors or walk.")
        summary = EdgeSummary.of(data) if summarise and wanted.degree is not False else EdgeSummary()
        if str(summary):
            data = _noting(data, f"Each node also gets these from the edge list: {summary}.")
        cache = {} if cache is None else cache
        if encodings not in cache:
            cache[encodings] = encodings.columns(K)
        data = with_node_columns(data, cache[encodings], summary.columns(data), _ones(data, constant))
        liftings: list[Lifting] = []
        arcs = data.arcs() if directs(model, data) else None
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
        skews = _skews(cache[encodings]) if len(K) == 1 else []
        fitted = cls(str(K.domain), weighted, encodings, liftings, coordinates, summary, skews)
        data = _noting(data, *_unread(data, model, summary))
        fitted = replace(fitted, constant=constant, direction=arcs is not None)
        return fitted, data if arcs is None else with_direction(data, arcs)

    def __call__(self, data: Dataset) -> Dataset:
        K = _require_nodes(data).complex
        if (K.domain == Domain.HYPERGRAPH) != (self.domain == Domain.HYPERGRAPH):
            raise InputError(
                f"The model was trained on the {self.domain} domain, but {data.name} is of the {K.domain} domain."
            )
        if self.weighted and 1 not in K.weights and K.count(1):
            raise InputError(f"The model was trained on weighted edges, but {data.name} has no weight column.")
        data = data if self.weighted else replace(data, complex=replace(K, weights={}))
        made = self.encodings.columns(data.complex, self.positions), self.summary.columns(data)
        if self.skews and not np.allclose(_skews(made[0]), self.skews, rtol=0.05, atol=0.05):
            logging.getLogger("cocycle").warning(
                "This model reads the Laplacian eigenvectors of its training graph, and those of this graph differ, so "
                "its predictions are unreliable. For a model that carries over, train with eigenvectors=0."
            )
        data = with_node_columns(replace(data, target=None), *made, _ones(data, self.constant))
        arcs = data.arcs() if self.direction else None
        for lifting in self.liftings:
            data = lifting(data, self.coordinates)
        return data if arcs is None else with_direction(data, arcs)


def directs(model: Architecture, data: Dataset) -> bool:
    """Whether the model's layers will tell the two directions of an edge apart."""
    return model.reads_direction and (data.directed or bool(getattr(model, "directed", None)))


def is_featureless(data: Dataset) -> bool:
    """Whether no column of the nodes varies, but for encodings."""
    nodes = data.columns_of(0)
    varies = nodes.numbers.max() > nodes.numbers.min()
    return nodes.text.empty and nodes.sparse is None and all(map(is_encoding, varies.index[varies]))


def ranks_read(data: Dataset, model: Architecture) -> tuple[set[int], set[int]]:
    """The ranks whose features, and whose flows, are used: by the model, or by the readout of the labelled cells."""
    labelled = {0, data.target.rank or 0} if data.target else {0}
    return labelled | set(model.reads), labelled | set(model.reads if model.reads_flows else ())


def _unread(data: Dataset, model: Architecture, summary: EdgeSummary) -> Iterator[str]:
    ranks, flow_ranks = ranks_read(data, model)
    if _of_pairs(data):  # the readout reads each row's own
        ranks, flow_ranks = ranks | {1}, flow_ranks | {1}
    for rank, some in data.attributes.items():
        if rank not in ranks and some.names and not (rank == 1 and (summary.means or summary.counts)):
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


def without_uninformative_columns(data: Dataset) -> Dataset:
    idle = {rank: uninformative(some) for rank, some in data.columns.items() if rank != PAIRS or _of_pairs(data)}
    if names := ", ".join(dict.fromkeys(repr(name) for some in idle.values() for name in some)):
        data = _noting(data, f"Left out, with one value throughout or a new one in each row: {names}.")
    return data.with_columns({rank: data.columns_of(rank).without(names) for rank, names in idle.items() if names})


def with_node_columns(data: Dataset, *made: pd.DataFrame) -> Dataset:
    nodes = data.columns_of(0)
    for columns in made:
        nodes = nodes.beside(Attributes(columns))
    return replace(data, attributes={**data.attributes, 0: nodes})


def _ones(data: Dataset, wanted: bool) -> pd.DataFrame:
    return pd.DataFrame({"(constant)": np.ones(data.count(0), np.float32)} if wanted else {})


def _skews(encodings: pd.DataFrame) -> list[float]:
    return [float(np.mean(column**3)) for name, column in encodings.items() if "eigenvector" in str(name)]


def _of_pairs(data: Dataset) -> bool:
    return data.target is not None and data.target.rank == PAIRS
