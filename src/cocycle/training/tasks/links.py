"""Link prediction: edges are held out before anything else is made from the graph."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from jaxtyping import Float, Int
from torch import Tensor

from cocycle import ops
from cocycle.data import Dataset, Split
from cocycle.data.splitting.pairs import NonEdges, name_pairs, read_pairs
from cocycle.data.splitting.splits import Plan, SplitOptions, plan_edges
from cocycle.data.target import PAIRS
from cocycle.errors import InputError, require
from cocycle.nn.inputs import Inputs, pairs_of
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex, Domain
from cocycle.training.batches import EVERYTHING, Batch, Batches, Shard
from cocycle.training.estimator import Estimator
from cocycle.training.features.label_inputs import LabelInputs
from cocycle.training.features.preprocessor import Preprocessor
from cocycle.training.metrics import METRICS, Array, Metric, as_two_classes
from cocycle.training.network import Network
from cocycle.training.randomness import draw_seed
from cocycle.training.tasks.base import Naming, Task
from cocycle.training.tasks.baselines import Constant
from cocycle.training.tasks.fold import Fold, finite
from cocycle.training.tasks.link_scores import adamic_adar, likeliest, require_searchable

SUGGESTIONS = 10


@dataclass(frozen=True)
class LinkPrediction(Task):
    """Whether two nodes are joined. A node has ``width`` outputs that are compared by their cosine, and a bias.

    The logit of a pair is ``sharpness · cosine + both biases``; a cosine alone could give no probability above 0.73.
    """

    width: int = 0
    sharpness: float = 5.0

    kind = "link"
    needs_labels = False
    id_columns = ("source", "target", "complex")

    @property
    def outputs(self) -> int:
        return self.width + 1

    def for_width(self, width: int) -> Self:
        return replace(self, width=width)

    def initialize_head(self, network: Network) -> None:
        """As the identity: untrained, the network then ranks pairs by the cosine of their embeddings."""
        if network.head.readout == "linear":
            weight, bias = network.readout.parameters()
            torch.nn.init.eye_(weight)
            torch.nn.init.zeros_(bias)

    def select(self, batch: Batch, output: Tensor) -> Tensor:
        return self.logits(output, ops.upload(pairs_of(batch.complex), output.device))

    def logits(self, output: Float[Tensor, "nodes outputs"], pairs: Int[Tensor, "pairs 2"]) -> Float[Tensor, " pairs"]:
        """On CPU, no tensor of pairs × outputs is formed."""
        if not pairs.is_cpu:  # where making a pattern would wait for the device at every step
            vectors, biases = self._factors(output[pairs])
            return (vectors[:, 0] * vectors[:, 1]).sum(1) + biases.sum(1)
        (vectors, biases), (first, second) = self._factors(output), pairs.numpy(force=True).T
        listed = ops.Pattern.uniform(first[:, None], len(output)).transposition  # the pairs, by their first node
        pattern = ops.Pattern(listed.pattern.indptr, second[listed.order], len(output))
        products = ops.pair_dot(pattern, vectors[:, None], vectors[:, None])
        order = listed.pattern.index("columns", output.device)
        return biases.index_select(0, pairs.flatten()).view(-1, 2).sum(1).index_add(0, order, products.flatten())

    def loss(self, output: Tensor, encoded: Tensor) -> Tensor:
        return torch.nn.functional.binary_cross_entropy_with_logits(output, encoded)

    def decode(self, output: Tensor) -> Array:
        return as_two_classes(output.cpu().double().sigmoid().numpy())

    def columns(self, predicted: Array) -> dict[str, Any]:
        return {"prediction": predicted[:, 1] > 0.5, "p_link": predicted[:, 1]}

    def score_pairs(self, network: Network, K: Complex, device: torch.device, pairs: Indices) -> Array:
        return finite(self.infer(network, Batches.of_all(Inputs.of(K, pairs, None), PAIRS, device, network)))

    def predict(
        self, network: Network, preprocessor: Preprocessor, data: Dataset, device: torch.device, pairs: Any, top: Any
    ) -> pd.DataFrame:
        if pairs is None:
            top = SUGGESTIONS if top is None else top
            require_searchable(data.complex, top)
            batches = Batches.of_all(preprocessor(data).complex, 0, device, network.eval())
            nodes = finite(batches.collect(lambda batch: batch.pick(network(batch.complex)[0]).numpy(force=True)))
            pairs, logits = likeliest(data.complex, *self._factors(torch.from_numpy(nodes)), top)
            predicted = self.decode(logits)
        else:
            require(top is None, "top", top, "left out where pairs are given")
            pairs = read_pairs(pairs, data)
            predicted = self.score_pairs(network, preprocessor(data).complex, device, pairs)
        return pd.DataFrame(name_pairs(data, pairs) | self.columns(predicted))

    def plan(self, data: Dataset, options: SplitOptions) -> Plan:
        K = data.complex
        if K.domain is not Domain.GRAPH:
            raise InputError(
                f"Link prediction holds out edges of a graph, but {data.name} is of the {K.domain} domain, whose cells "
                "would give them away. Give a table of edges; a model of another domain lifts it after the split."
            )
        if K.count(1) < 3:
            raise InputError(f"{data.name} has {K.count(1)} edges, too few to train, validate and test on.")
        notes = ["Each held-out edge is set against one non-edge. Validation edges carry messages at the test."]
        if options.shots:
            notes.append("Every training edge is an example, so `shots=` is not used.")
        return plan_edges(data, options)._replace(notes=tuple(notes))

    def fold(self, data: Dataset, planned: Plan, number: int | None, options: SplitOptions) -> Fold:
        K = data.complex
        edges = Fold.training_on(np.arange(K.count(1))) if number is None else planned.splits[number]
        train, validation, test = edges
        held, rng = K.edges[np.concatenate([validation, test])], np.random.default_rng([options.seed, number or 0, 1])
        negatives = NonEdges(K).beside(held, rng, distinct=True)
        kinds = (np.split(pairs, [len(validation)]) for pairs in (held, negatives))
        validation_pairs, test_pairs = map(np.concatenate, zip(*kinds, strict=True))
        return LinkFold(
            data.with_edges(train),
            self,
            truth=np.concatenate([np.repeat([1, 0], len(part)) for part in edges]),
            split=Split(*np.split(np.arange(2 * sum(map(len, edges))), 2 * np.cumsum([len(train), len(validation)]))),
            at_test=data.with_edges(np.sort(np.concatenate([train, validation]))),
            validation_pairs=validation_pairs,
            test_pairs=test_pairs,
        )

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

    def _factors(self, output: Tensor) -> tuple[Tensor, Tensor]:
        """The vectors whose products, and the biases whose sums, make up the logits."""
        return torch.nn.functional.normalize(output[..., :-1], dim=-1) * self.sharpness**0.5, output[..., -1]


@dataclass(frozen=True, eq=False)
class LinkFold(Fold):
    """Each part has its edges, and then as many non-edges. ``data`` has the training edges alone.

    ``at_test`` has the training and validation edges, which carry the messages when the test pairs are scored.
    """

    at_test: Dataset = field(kw_only=True)
    validation_pairs: Indices = field(kw_only=True)
    test_pairs: Indices = field(kw_only=True)

    items = "pairs"

    def scaling_items(self) -> Indices:
        return np.arange(self.data.count(0))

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
        pairs = np.concatenate([np.zeros((len(self.split.train), 2), np.int64), self.validation_pairs])
        validation = Batches(Inputs.of(K, pairs, None), PAIRS, self.split.validation, device, network)
        return LinkBatches(K, self.data.complex, device, network, fanouts), validation

    def predict(
        self, task: Task, network: Network, preprocessor: Preprocessor, K: Complex, device: torch.device
    ) -> Array:
        assert isinstance(task, LinkPrediction)
        if len(self.test_pairs) == 0:
            return self.of_all()
        validation = task.score_pairs(network, K, device, self.validation_pairs)
        at_test = preprocessor.encode(preprocessor.structure(self.at_test)).complex
        return self.of_all(validation, task.score_pairs(network, at_test, device, self.test_pairs))

    def table(self, lifted: Dataset, predicted: Array) -> pd.DataFrame:
        held, pairs = slice(len(self.split.train), None), np.concatenate([self.validation_pairs, self.test_pairs])
        columns = name_pairs(lifted, pairs) | {"linked": self.truth[held] == 1} | self.task.columns(predicted[held])
        return pd.DataFrame({"id": columns["id"], "split": self.parts()[held]} | columns)

    def with_held_out(self, predicted: Array, held_out: Array) -> Array:
        return held_out

    def of_all(self, *held_out: Array) -> Array:
        """The training pairs change from epoch to epoch, so they have no predictions."""
        return np.concatenate([np.full((len(self.split.train), 2), np.nan), *held_out])


class LinkBatches(Batches):
    """The items are the edges of K, and then as many negative samples, drawn anew in every epoch.

    Those may be held-out edges. Avoiding them would tell the network where they are.
    """

    def __init__(
        self, K: Complex, G: Complex, device: torch.device, network: Network, fanouts: Sequence[int] | None
    ) -> None:
        """G is the graph of the edges, and K what the network reads, which may be a lifting of it."""
        K = Inputs.of(K, np.tile(G.edges, (2, 1)), None)
        super().__init__(K, PAIRS, np.arange(2 * G.count(1)), device, network, fanouts)
        self.edges, self.non_edges = G.edges, NonEdges(G)

    def shuffled(self, size: int, shard: Shard = EVERYTHING) -> Iterator[Batch]:
        pairs = np.concatenate([self.edges, self.non_edges.beside(self.edges, np.random.default_rng(draw_seed()))])
        K = Inputs.of(self.K, pairs, None)
        return Batches(K, PAIRS, self.items, self.device, fanouts=self.fanouts).shuffled(size, shard)


class AdamicAdar(Estimator):
    def predict(self, fold: Fold) -> Array:
        assert isinstance(fold, LinkFold)
        parts = (fold.data.complex, fold.validation_pairs), (fold.at_test.complex, fold.test_pairs)
        indices = [adamic_adar(K, pairs) for K, pairs in parts]
        return fold.of_all(*(as_two_classes(index / (1 + index)) for index in indices))
