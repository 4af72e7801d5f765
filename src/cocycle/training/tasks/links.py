"""Link prediction: edges are held out before anything else is made from the graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import torch
from jaxtyping import Float
from torch import Tensor

from cocycle import ops
from cocycle.data import Dataset, Split
from cocycle.data.splitting.pairs import NonEdges, Sides, name_pairs, read_pairs
from cocycle.data.splitting.splits import EDGE_SHARES, Plan, SplitOptions, plan, plan_edges
from cocycle.data.target import PAIRS
from cocycle.errors import InputError, require
from cocycle.nn.inputs import Inputs, columns_of, pairs_of
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex, Domain
from cocycle.training.batches import EVERYTHING, Batch, Batches, Shard
from cocycle.training.estimator import Estimator
from cocycle.training.features.label_inputs import LabelInputs
from cocycle.training.metrics import METRICS, Array, Metric, as_two_classes
from cocycle.training.network import Network
from cocycle.training.randomness import draw_seed
from cocycle.training.tasks.base import Naming, Task
from cocycle.training.tasks.baselines import Constant
from cocycle.training.tasks.fold import Fold, Scorer, finite
from cocycle.training.tasks.link_examples import LINK, NO_LINK, UNKNOWN, LinkRows
from cocycle.training.tasks.link_features import PairFeatures
from cocycle.training.tasks.link_scores import likeliest, require_searchable

if TYPE_CHECKING:
    from cocycle.training.predictor import Predictor

SUGGESTIONS = 10
SCREENED = 30  # more candidates for each node, for a model that is too slow to score every pair
SHRINKAGES = (1.0, 0.5, 0.25, 0.1)


@dataclass(frozen=True)
class LinkPrediction(Task):
    """Whether a source is joined to a target. A node has ``width`` outputs, compared by their cosine, and a bias.

    The logit of a pair is ``sharpness · cosine + both biases``; a cosine alone could give no probability above 0.73.
    To it is added a logistic regression on the `PairFeatures`, whose ``weights`` are fitted first, so that the network
    learns what those leave open. Its part is then multiplied by the ``shrinkage``. If links are ``directed``, a node
    has as many outputs again, which it adds to the first when it is the target.
    """

    width: int = 0
    sharpness: float = 5.0
    weights: tuple[float, ...] = ()
    directed: bool = False
    shrinkage: float = 1.0

    kind = "link"
    needs_labels = False
    id_columns = ("source", "target", "complex")

    @property
    def outputs(self) -> int:
        return (self.width + 1) * (2 if self.directed else 1)

    @property
    def item_shape(self) -> tuple[int, ...]:
        return ()

    def for_width(self, width: int) -> Self:
        return replace(self, width=width)

    def validated(self, network: Network, batches: Batches, truth: Array, metric: Metric) -> Self:
        """A training link carries messages and a held-out one does not, so the network is apt to be overconfident."""
        if not self._reads_structure(network):
            return self
        network.eval()
        own = batches.collect(lambda b: self.logits(network(b.complex)[0], pairs_of(b.complex)).numpy(force=True))
        logits, offsets = torch.from_numpy(finite(own)), columns_of(batches.K)[:, 0].cpu()[batches.items]
        scores = [metric.signed(metric(self.decode(each * logits + offsets), truth)) for each in SHRINKAGES]
        return replace(self, shrinkage=SHRINKAGES[int(np.argmax(scores))])

    def initialize_head(self, network: Network) -> None:
        """As the identity: untrained, the network then ranks pairs by the cosine of their embeddings."""
        if network.head.readout == "linear":
            weight, bias = network.readout.parameters()
            torch.nn.init.eye_(weight)
            torch.nn.init.zeros_(bias)

    def select(self, batch: Batch, output: Tensor) -> Tensor:
        return self.shrinkage * self.logits(output, pairs_of(batch.complex)) + columns_of(batch.complex)[:, 0]

    def logits(self, output: Float[Tensor, "nodes outputs"], pairs: Indices) -> Float[Tensor, " pairs"]:
        """The network's part. On CPU, no tensor of pairs × outputs is formed."""
        (sources, of_source), (targets, of_target) = self._factors(output)
        first, second = ops.upload(pairs, output.device).T
        biases = of_source.index_select(0, first) + of_target.index_select(0, second)
        if not output.is_cpu:  # where making a pattern would wait for the device at every step
            return biases + (sources[first] * targets[second]).sum(1)
        listed = ops.Pattern.uniform(pairs[:, :1], len(output)).transposition  # the pairs, by their first node
        pattern = ops.Pattern(listed.pattern.indptr, pairs[listed.order, 1], len(output))
        products = ops.pair_dot(pattern, sources[:, None], targets[:, None])
        return biases.index_add(0, listed.pattern.index("columns", output.device), products.flatten())

    def offsets(self, network: Network, features: PairFeatures, pairs: Indices) -> Float[Tensor, "pairs 1"]:
        """The part of the logits that the pair features give."""
        if not self._reads_structure(network):
            return torch.zeros(len(pairs), 1)
        return torch.from_numpy(features.logits(self.weights, pairs)).float()[:, None]

    def loss(self, output: Tensor, encoded: Tensor) -> Tensor:
        return torch.nn.functional.binary_cross_entropy_with_logits(output, encoded)

    def decode(self, output: Tensor) -> Array:
        return as_two_classes(output.cpu().double().sigmoid().numpy())

    def columns(self, predicted: Array) -> dict[str, Any]:
        return {"prediction": predicted[:, 1] > 0.5, "p_link": predicted[:, 1]}

    def infer_all(self, network: Network, G: Dataset, K: Complex, device: torch.device, pairs: Indices | None) -> Array:
        assert pairs is not None
        K = Inputs.of(K, pairs, self.offsets(network, PairFeatures(G), pairs))
        return finite(self.infer(network, Batches.of_all(K, PAIRS, device, network)))

    def visible(self, data: Dataset) -> Dataset:
        rows = LinkRows.of(_require_graph(data))
        return rows.graph(rows.labels == LINK)

    def predict(self, model: Predictor, data: Dataset, device: torch.device, pairs: Any, top: Any) -> pd.DataFrame:
        require(top is None or pairs is None, "top", top, "left out where pairs are given")
        G, rows = self.visible(data), LinkRows.of(data)
        if pairs is None and (top is not None or not len(rows.asked)):
            known = rows.graph(rows.labels != UNKNOWN) if rows.given else G
            pairs, predicted = self._suggested(model, G, known, device, SUGGESTIONS if top is None else top)
        else:
            pairs = rows.asked if pairs is None else read_pairs(pairs, data)
            predicted = model.infer(G, device, pairs).predicted
        return pd.DataFrame(name_pairs(data, pairs) | self.columns(predicted))

    def _suggested(
        self, model: Predictor, G: Dataset, known: Dataset, device: torch.device, top: int
    ) -> tuple[Indices, Array]:
        """The likeliest new links of each node, best first, and their predictions."""
        require_searchable(sides := Sides.of(G), top)
        pairs, logits = likeliest(known, sides, model.link_logits(G, device), top + SCREENED * model.screens_links)
        if not model.screens_links or not len(pairs):
            return pairs, self.decode(logits)
        predicted = model.infer(G, device, pairs).predicted
        sources = np.cumsum(np.diff(pairs[:, 0], prepend=-1) != 0)
        best = np.lexsort((-predicted[:, 1], sources))[np.arange(len(pairs)) - np.searchsorted(sources, sources) < top]
        return pairs[best], predicted[best]

    def plan(self, data: Dataset, options: SplitOptions) -> Plan:
        rows = LinkRows.of(_require_graph(data))
        rows.require_no_stray_labels()
        if (links := len(rows.distinct(rows.labels == LINK))) < 3:
            raise InputError(f"{data.name} has {links} edges, too few to train, validate and test on.")
        notes = ["Each held-out edge is set against one non-edge."]
        if given := int((rows.labels == NO_LINK).sum()):
            notes = [f"The {given:,} rows that are labelled as no links are the negatives, and carry no messages."]
        notes[0] += " Validation edges carry messages at the test."
        if rows.has_stray_direction:
            notes.append("The links are read as undirected, as their order may be that of sorted ids. See `directed=`.")
        if options.shots:
            notes.append("Every training edge is an example, so `shots=` is not used.")
        options = replace(options, shots=None)
        planned = plan(rows.data, rows.labels, options, EDGE_SHARES) if rows.given else plan_edges(data, options)
        return planned._replace(notes=(*notes, *planned.notes))

    def fold(self, data: Dataset, planned: Plan, number: int | None, options: SplitOptions) -> Fold:
        """A part that was given no negatives gets one for each link.

        By time, they are drawn among the nodes that exist, and nothing later has a say. By groups, they are drawn
        among the part's own nodes: those of a new group have no edges yet, which would tell its links apart.
        """
        rows, timeline = LinkRows.of(data), None if number is None else planned.timeline
        if rows.has_stray_direction:  # the model keeps this schema, and so reads new data in the same way
            data = replace(rows.data, directed=False, schema=replace(data.schema, directed=False))
            rows = replace(rows, data=(data := data.with_pairs(np.ones(len(rows.labels), bool))))
        links = rows.labels == LINK
        if number is None:
            parts = np.where(rows.labels == UNKNOWN, -1, 0)
        else:
            parts = rows.parts(planned.splits[number], timed=timeline is not None)
        so_far = [timeline.rows(number or 0, k) if timeline else (parts >= 0) & (parts <= k) for k in range(3)]
        G, at_test = (rows.graph(links & shown) for shown in so_far[:2])
        rngs = [np.random.default_rng([options.seed, number or 0, 1 + k]) for k in range(3)]
        examples: list[Indices] = []
        non_edges, held_out = None, np.empty((0, 2), np.int64)
        for k, name in enumerate(Split._fields):
            own = so_far[k] & (parts == k)
            positives, negatives = rows.distinct(own & links), rows.distinct(own & ~links)
            if len(positives) == 0 and (own.any() or number is not None):
                raise InputError(f"The {name} part has no link. Give more of them, or split them another way.")
            if len(negatives) == 0 and k == 0:
                non_edges = NonEdges(G, positives if options.by_column else None)
                negatives = non_edges.beside(positives, rngs[k])
            elif len(negatives) == 0 < len(positives):
                known = rows.graph(so_far[k]) if timeline else data
                among = known.complex.edges if timeline else positives if options.by_column else None
                held_out = negatives = NonEdges(known, among).beside(positives, rngs[k], unlike=held_out)
            examples += [positives, negatives]
        sizes = [len(some) for some in (*examples, rows.asked)]
        pairs, truth = np.concatenate([*examples, rows.asked]), np.repeat([LINK, NO_LINK] * 3 + [UNKNOWN], sizes)
        split = Split(*np.split(np.arange(len(pairs)), np.cumsum(sizes)[1::2])[:3])
        task = replace(self, directed=data.directed and data.node_kinds is None)
        if options.shots != 0:
            weights = PairFeatures(G).fit(pairs[split.train], truth[split.train], rows.ordered, rngs[0])
            task = replace(task, weights=weights)
        return LinkFold(G, task, truth, split, pairs=pairs, at_test=at_test, non_edges=non_edges, timed=bool(timeline))

    @property
    def metrics(self) -> Mapping[str, Metric]:
        """Every part has both edges and non-edges, so both are always defined."""
        return {name: replace(METRICS[name], needs_variety=False) for name in ("roc_auc", "average_precision")}

    @property
    def loss_metric(self) -> Metric:
        return METRICS["log_loss"]

    def other_metrics(self, truth: Array, metric: Metric) -> list[Metric]:
        return [other for other in self.metrics.values() if other.name != metric.name]

    def constant(self, truth: Array, metric: Metric) -> Array:
        return np.full(2, 0.5)

    def baselines(self, fold: Fold, K: Complex) -> dict[str, Estimator]:
        return {"adamic_adar": AdamicAdar(), "constant": Constant()}

    def title(self, data: Dataset) -> str:
        return "link prediction"

    def prediction_plots(self, predicted: Array, truth: Array, naming: Naming) -> list[Any]:
        from cocycle.report import predictions

        return predictions.of_links(predicted[:, 1], truth == 1, naming)

    def _reads_structure(self, network: Network) -> bool:
        """The features-only baseline must not."""
        return bool(self.weights) and network.architecture.hops != 0

    def _factors(self, output: Tensor) -> list[tuple[Tensor, Tensor]]:
        """For sources and for targets: the vectors whose products, and the biases whose sums, make up the logits."""

        def split(x: Tensor) -> tuple[Tensor, Tensor]:
            return torch.nn.functional.normalize(x[:, :-1], dim=1) * self.sharpness**0.5, x[:, -1]

        if not self.directed:
            return [split(output)] * 2
        as_source, change = output.chunk(2, dim=1)
        return [split(as_source), split(as_source + change)]

    def all_logits(
        self, network: Network, G: Dataset, K: Complex, device: torch.device
    ) -> Callable[[Indices, Indices], Tensor]:
        """The function that gives the logits of some sources with some targets."""
        batches, features = Batches.of_all(K, 0, device, network.eval()), PairFeatures(G)
        nodes = finite(batches.collect(lambda batch: batch.pick(network(batch.complex)[0]).numpy(force=True)))
        (first, of_source), (second, of_target) = self._factors(torch.from_numpy(nodes))

        def logits(sources: Indices, targets: Indices) -> Tensor:
            found = torch.addmm(of_target[targets], first[sources], second[targets].T).add_(of_source[sources, None])
            if self._reads_structure(network):
                found.mul_(self.shrinkage)
                found += torch.from_numpy(features.all_logits(self.weights, sources, targets))
            return found

        return logits


def _require_graph(data: Dataset) -> Dataset:
    if (domain := data.complex.domain) is not Domain.GRAPH:
        raise InputError(
            f"Link prediction holds out edges of a graph, but {data.name} is of the {domain} domain, whose cells "
            "would give them away. Give a table of edges; a model of another domain lifts it after the split."
        )
    return data


@dataclass(frozen=True, eq=False)
class LinkFold(Fold):
    """Each part has its links, and then its negatives. ``data`` has the training links alone.

    Attributes
    ----------
    pairs
        Those of the three parts, and then those whose labels are blank.
    at_test
        The training and validation links, which carry the messages when the pairs after theirs are scored.
    non_edges
        Where the training negatives are drawn from, unless they were given.
    """

    task: LinkPrediction
    pairs: Indices = field(kw_only=True)
    at_test: Dataset = field(kw_only=True)
    non_edges: NonEdges | None = field(kw_only=True)
    timed: bool = field(kw_only=True)

    items = "pairs"

    @property
    def identities(self) -> Indices:
        return self.pairs[:, 0] * self.data.count(0) + self.pairs[:, 1]

    @property
    def fitted_pairs(self) -> Indices:
        return self.pairs[: len(self.split.train) + len(self.split.validation)]

    def scaling_items(self) -> Indices:
        return np.flatnonzero(self.data.complex.arcs.sizes) if self.timed else np.arange(self.data.count(0))

    def training_size(self) -> tuple[int, int]:
        return len(self.split.train), int(np.count_nonzero(self.data.complex.structure.sizes(1)))

    def batches(
        self,
        K: Complex,
        device: torch.device,
        network: Network,
        fanouts: Sequence[int] | None,
        labels: LabelInputs | None,
    ) -> tuple[Batches, Batches]:
        train, validation, _ = self.split
        offsets = partial(self.task.offsets, network, PairFeatures(self.data))
        K = Inputs.of(K, self.fitted_pairs, offsets(self.fitted_pairs))
        held_out = Batches(K, PAIRS, validation, device, network)
        if self.non_edges is None:
            return Batches(K, PAIRS, train, device, network, fanouts), held_out
        return LinkBatches(K, train, device, network, fanouts, self.non_edges, offsets), held_out

    def table(self, lifted: Dataset, predicted: Array) -> pd.DataFrame:
        held = slice(len(self.split.train), None)
        linked = pd.Series(self.truth[held] == LINK).where(self.truth[held] != UNKNOWN)
        columns = name_pairs(lifted, self.pairs[held]) | {"linked": linked} | self.task.columns(predicted[held])
        return pd.DataFrame({"id": columns["id"], "split": self.parts()[held]} | columns)

    def with_held_out(self, predicted: Array, held_out: Array) -> Array:
        """Only the pairs with blank labels are in both."""
        asked = int((self.truth == UNKNOWN).sum())
        return np.concatenate([held_out[: len(held_out) - asked], predicted[len(predicted) - asked :]])

    def predict(self, score: Scorer) -> Array:
        """Each pair's score on its graph. Training pairs carry messages or change every epoch, so they get none."""
        _, validation, later = np.split(self.pairs, np.cumsum([len(part) for part in self.split[:2]]))
        found = [score(G, pairs) for G, pairs in [(self.data, validation), (self.at_test, later)] if len(pairs)]
        return np.concatenate([np.full((len(self.split.train), 2), np.nan), *found])


class LinkBatches(Batches):
    """The items are some links, and then as many negative samples, drawn anew in every epoch.

    Those may be held-out edges. Avoiding them would tell the network where they are.
    """

    def __init__(
        self,
        K: Inputs,
        items: Indices,
        device: torch.device,
        network: Network | None,
        fanouts: Sequence[int] | None,
        non_edges: NonEdges,
        offsets: Callable[[Indices], Tensor],
    ) -> None:
        super().__init__(K, PAIRS, items, device, network, fanouts)
        self.non_edges, self.offsets = non_edges, offsets

    def shuffled(self, size: int, shard: Shard = EVERYTHING) -> Iterator[Batch]:
        links, offsets = self.rows[: len(self.items) // 2], columns_of(self.K)[: len(self.items) // 2]
        drawn = self.non_edges.beside(links, np.random.default_rng(draw_seed()))
        offsets = torch.cat([offsets, ops.upload(self.offsets(drawn), offsets.device)])
        K = Inputs.of(self.K, np.concatenate([links, drawn]), offsets)
        return Batches(K, PAIRS, self.items, self.device, fanouts=self.fanouts).shuffled(size, shard)


class AdamicAdar(Estimator):
    def predict(self, fold: Fold) -> Array:
        def score(G: Dataset, pairs: Any) -> Array:
            index = PairFeatures(G).paths(pairs)[:, 0]
            return as_two_classes(index / (1 + index))

        return fold.predict(score)
