"""Link prediction: edges are held out before anything else is made from the graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse
import torch

from cocycle.catalogue import Architecture
from cocycle.data import Dataset, Split
from cocycle.data.splitting.pairs import NonEdges, name_pairs
from cocycle.data.splitting.splits import plan_edges
from cocycle.errors import InputError
from cocycle.ops import Operator
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex, Domain
from cocycle.training.experiment.request import Request
from cocycle.training.experiment.trials import Study, Trial
from cocycle.training.fitting.batches import Batch, Batches
from cocycle.training.fitting.network import Network
from cocycle.training.fitting.randomness import draw_seed
from cocycle.training.fitting.settings import Extent, Sampling, Settings
from cocycle.training.fitting.shares import EVERYTHING, Share
from cocycle.training.inputs.encoders import Inputs
from cocycle.training.inputs.preparation import enrich
from cocycle.training.metrics import METRICS, Array, Metric, metric_named
from cocycle.training.prediction.predictor import Predictor
from cocycle.training.task import Link, as_two_classes

LINK_METRICS = ("roc_auc", "average_precision")
ARCS_AT_A_TIME = 2**24


class LinkBatches(Batches):
    """The items are the edges of K, and then as many pairs that K does not join, drawn anew in every epoch.

    Those may be held-out edges. Avoiding them would tell the network where they are.
    """

    def __init__(
        self, K: Complex, G: Complex, device: torch.device, network: Network, fanouts: Sequence[int] | None
    ) -> None:
        """G is the graph of the edges, and K what the network reads, which may be a lifting of it."""
        super().__init__(K, 0, np.arange(2 * G.count(1)), device, network, fanouts, np.tile(G.edges, (2, 1)))
        self.edges, self.non_edges = G.edges, NonEdges(G)

    def shuffled(self, size: int, share: Share = EVERYTHING) -> Iterator[Batch]:
        pairs = np.concatenate([self.edges, self.non_edges.beside(self.edges, np.random.default_rng(draw_seed()))])
        return Batches(self.K, 0, self.items, self.device, fanouts=self.fanouts, pairs=pairs).shuffled(size, share)


@dataclass(frozen=True, eq=False)
class LinkTrial(Trial):
    """Each part has its edges, and then as many non-edges. ``graph`` has the training edges alone.

    Attributes
    ----------
    at_test
        The training and validation edges, which carry the messages when the test pairs are scored.
    validation_pairs, test_pairs
        The nodes of those parts' items.
    """

    at_test: Dataset
    validation_pairs: Indices
    test_pairs: Indices

    def inputs(self, model: Architecture) -> Inputs:
        return Inputs.fit(self.data, np.arange(self.data.count(0)), model)

    def extent(self) -> Extent:
        return Extent(len(self.split.train), int(np.count_nonzero(self.graph.structure.sizes(1))))

    def batches(
        self, K: Complex, device: torch.device, model: Predictor, sampling: Sampling
    ) -> tuple[Batches, Batches]:
        validation = Batches(K, 0, self.split.validation, device, model.network, pairs=self.validation_pairs)
        return LinkBatches(K, self.graph, device, model.network, sampling.counts), validation

    def predicted(self, model: Predictor, K: Complex, device: torch.device) -> Array:
        validation = model.run(K, device, self.validation_pairs)
        test = model.run(model.inputs(self.enrichment(self.at_test)), device, self.test_pairs)
        return self._of_all(validation, test)

    def guesses(self, metric: Metric) -> dict[str, Array]:
        shared = adamic_adar(self.graph, self.validation_pairs), adamic_adar(self.at_test.complex, self.test_pairs)
        guess = self._of_all(*(as_two_classes(some / (1 + some)) for some in shared))
        return {"adamic_adar": guess} | super().guesses(metric)

    def table(self, model: Predictor, predicted: Array) -> pd.DataFrame:
        held, pairs = slice(len(self.split.train), None), np.concatenate([self.validation_pairs, self.test_pairs])
        columns = name_pairs(self.data, pairs) | {"linked": self.truth[held] == 1} | self.task.columns(predicted[held])
        return pd.DataFrame({"id": columns["id"], "split": self.parts()[held]} | columns)

    def _of_all(self, validation: Array, test: Array) -> Array:
        """The training pairs change from epoch to epoch, so they have no predictions."""
        return np.concatenate([np.full((len(self.split.train), 2), np.nan), validation, test])


def study_of_links(data: Dataset, wanted: Settings, request: Request) -> Study:
    K = data.complex
    if K.domain is not Domain.GRAPH:
        raise InputError(
            f"Link prediction holds out edges of a graph, but {data.name} is of the {K.domain} domain, whose cells "
            "would give them away. Give a table of edges; a model of another domain lifts it after the split."
        )
    if K.count(1) < 3:
        raise InputError(f"{data.name} has {K.count(1)} edges, too few to train, validate and test on.")
    planned = plan_edges(data, runs=request.runs, folds=request.folds, shares=request.shares, seed=request.seed)
    notes = ["Each held-out edge is set against one non-edge. Validation edges carry messages at the test."]
    notes += ["Every training edge is an example, so --shots is not used."] * bool(request.shots)
    metric = metric_named(request.metric or LINK_METRICS[0], Link.kind, LINK_METRICS)
    metrics = [metric, *(METRICS[name] for name in LINK_METRICS if name != metric.name)]
    non_edges = NonEdges(K)

    def trial(number: int) -> LinkTrial:
        train, validation, test = edges = planned.splits[number]
        held, rng = K.edges[np.concatenate([validation, test])], np.random.default_rng([request.seed, number, 1])
        kinds = (np.split(pairs, [len(validation)]) for pairs in (held, non_edges.beside(held, rng, distinct=True)))
        pairs = map(np.concatenate, zip(*kinds, strict=True))
        truth = np.concatenate([np.repeat([1, 0], len(part)) for part in edges])
        items = Split(*np.split(np.arange(len(truth)), 2 * np.cumsum([len(train), len(validation)])))
        seen, at_test = data.with_edges(train), data.with_edges(np.sort(np.concatenate([train, validation])))
        enrichment, enriched = enrich(seen, wanted.architecture, request.lift, wanted.encodings)
        task = Link(wanted.architecture.width)
        return LinkTrial(enriched, enrichment, task, truth, items, 0, seen.complex, at_test, *pairs)

    return Study("link prediction", planned._replace(notes=tuple(notes)), metrics, trial)


def adamic_adar(K: Complex, pairs: Indices) -> Array:
    """``Σ 1 / log degree`` over the common neighbours of each pair (Adamic and Adar, 2003)."""
    A, degrees = scipy.sparse.csr_array(Operator(K.arcs).to_scipy()), K.arcs.sizes
    rarity, load = 1 / np.log(np.maximum(degrees, 2)), np.cumsum(degrees[pairs].sum(axis=1)) // ARCS_AT_A_TIME
    chunks = np.split(pairs, np.flatnonzero(np.diff(load)) + 1)
    return np.concatenate([A[some[:, 0]].multiply(A[some[:, 1]]) @ rarity for some in chunks])
