"""Trees that are fitted on a fold."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from cocycle.catalogue.trees import Trees
from cocycle.data import Dataset
from cocycle.data.target import PAIRS
from cocycle.errors import TooLarge
from cocycle.nn.inputs import pairs_of
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex
from cocycle.training.callbacks import History, Monitor
from cocycle.training.metrics import Array
from cocycle.training.model_estimator import ModelEstimator
from cocycle.training.randomness import seeded
from cocycle.training.tasks import Fold, Task
from cocycle.training.tasks.fold import TRAIN, VALIDATION
from cocycle.training.trees.boosting import Examples, Forest, boost
from cocycle.training.trees.predictor import TreesPredictor
from cocycle.training.trees.table import Table, Tabulation, spread_labels

CPU = torch.device("cpu")
MOST_OUTPUTS = 500
MOST_ROWS, MOST_SCORES = 200_000, 2**23  # a sample of the items keeps to these; a score is an item's output
GROUPS, FEW_GROUPS, MANY_MESSAGES = 10, 3, 2**26
UNLABELLED_SHARE = 0.1


def why_no_trees(fold: Fold) -> str | None:
    if (outputs := math.prod(fold.task.item_shape)) > MOST_OUTPUTS:
        return f"trees grows a tree for each output in each round, and takes up to {MOST_OUTPUTS}, not {outputs:,}."
    own_items = type(fold.task).select is not Task.select or len(fold.truth) != fold.data.count(fold.rank)
    if own_items and fold.fitted_pairs is None:
        return f"trees predicts cells, complexes and links, but the task {fold.task.kind} has other items."
    return None


@dataclass(eq=False, kw_only=True)
class TreesEstimator(ModelEstimator):
    """Its ``epochs`` are rounds of boosting. Without ``edges``, it is its own baseline of the features alone.

    Its work is bounded, and a few trees are of no use, so it ignores a deadline.
    """

    edges: bool
    optional_labels: bool

    def fit(self, fold: Fold, monitor: Monitor) -> History:
        if why := why_no_trees(fold.at(TRAIN)):
            raise TooLarge(f"{why} Use a network.")
        training, validating, labels = fold.at(TRAIN), fold.at(VALIDATION), self.preprocessor.labels
        K, pairs = replace(self.preprocessor, labels=None).encode(self.lifted).complex, training.fitted_pairs
        with seeded(self.seed, CPU):
            tabulation = self._tabulation(training, K)
            table = tabulation(self.data, K, pairs)
            if labels is not None:
                messages = labels.width * sum(cells.entries for cells in K.structure.cells)
                spread = spread_labels(labels, K, GROUPS if messages < MANY_MESSAGES else FEW_GROUPS)
                if self.optional_labels:
                    spread[labels.nodes[(torch.rand(len(labels.nodes)) < UNLABELLED_SHARE).numpy()]] = torch.nan
                table = table.beside(spread)
            train, outputs = self._examples(table, training, TRAIN), math.prod(self.task.item_shape)
            bare = Forest("", np.zeros(outputs))
            model = TreesPredictor(self.task, self.preprocessor, self._options, tabulation, bare, self.optional_labels)
            if validating.data is not self.data:
                table = model.table(validating.data, self.lifted_of(validating.data), None)
            validation = self.epochs or self._examples(table, validating, VALIDATION)
            forest, rounds = boost(self._options, outputs, train, validation)
        self.model, self.parameters = replace(model, forest=forest), forest.leaves
        if not self.epochs:
            rows = validating.split.validation
            self.task = self.task.calibrated(self.model.decoded(table.take(rows)), validating.truth[rows], fold.metric)
            self.model = replace(self.model, task=self.task)
        return History((), rounds)

    def predict(self, fold: Fold) -> Array:
        def score(data: Dataset, pairs: Indices | None) -> Array:
            return self.model.apply(data, self.lifted_of(data), CPU, pairs)

        return fold.predict(score)

    def state_dict(self) -> dict[str, Tensor]:
        return self.model.state_dict()

    def predictor(self, fold: Fold, task: Task, state: dict[str, Tensor]) -> TreesPredictor:
        return TreesPredictor.from_state(task, self.preprocessor, self._options, state)

    @property
    def _options(self) -> Trees:
        assert isinstance(self.config.architecture, Trees)
        return self.config.architecture

    def _tabulation(self, fold: Fold, K: Complex) -> Tabulation:
        data, rank, train, pairs = self.data, fold.rank, fold.split.train, fold.fitted_pairs
        ordered = data.directed or (data.node_kinds is not None and (pairs is not None or rank == PAIRS))
        oriented = bool(data.target and data.target.oriented)
        tabulation = Tabulation(rank, max(K.rank, 1) if self.edges else 0, ordered, 1 in K.weights, oriented)
        output = torch.zeros(len(train), *self.task.item_shape, dtype=torch.float32, requires_grad=True)
        (gradient,) = torch.autograd.grad(self.task.loss(output, self.task.encode(fold.truth[train])), output)
        if pairs is not None or rank == PAIRS:
            nodes, items = (pairs_of(K) if pairs is None else pairs)[train].ravel(), np.arange(len(train)).repeat(2)
        else:
            members = K.membership().pattern if rank is None else K.structure.members(rank)
            members = members.take(train, np.zeros_like(train), K.count(0))[0]
            nodes, items = members.columns, members.rows
        return tabulation.reducing(K, nodes, gradient.view(len(train), -1)[torch.tensor(items)])

    def _examples(self, table: Table, fold: Fold, part: int) -> Examples:
        task, rows = self.task, fold.split[part]
        if len(rows) > (most := min(MOST_ROWS, MOST_SCORES // math.prod(task.item_shape))):
            rows = rows[torch.randperm(len(rows))[:most].numpy()]
        (x, signs), truth = table.take(rows), task.encode(fold.truth[rows])
        return Examples(x, lambda output: task.loss((signs * output).view(len(rows), *task.item_shape), truth))
