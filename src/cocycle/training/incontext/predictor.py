"""The in-context model on users' data: its limits, and its predictions as a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from cocycle.data import Dataset, Source
from cocycle.errors import TooLarge, require
from cocycle.incontext import Columns, InContextModel, Neighbours, Views, worth_labelling
from cocycle.ops.pattern import Indices
from cocycle.topology import graph
from cocycle.training.features.preprocessor import Preprocessor
from cocycle.training.metrics import Array
from cocycle.training.predictor import Inference, NetworkPredictor, embedding_table
from cocycle.training.tasks import Task
from cocycle.training.tasks.fold import finite

MOST_NODES, MOST_SCORES, MOST_CLASSES = 500_000, 2**24, 1000
SUGGESTED = 50  # nodes to label next


def require_size(data: Dataset, task: Task) -> None:
    nodes, outputs = data.count(0), task.outputs
    if nodes > MOST_NODES or nodes * outputs > MOST_SCORES or outputs > MOST_CLASSES:
        raise TooLarge(
            f"{data.name} has {nodes:,} nodes and {outputs:,} outputs for each. incontext takes up to {MOST_NODES:,} "
            f"nodes, {MOST_CLASSES:,} classes and {MOST_SCORES:,} nodes × classes. Use a model that samples, like gcn."
        )


@contextmanager
def _single_precision() -> Iterator[None]:
    usual = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        torch.set_default_dtype(usual)


@_single_precision()
def columns_of(preprocessor: Preprocessor, data: Dataset, warn: bool = False) -> Columns:
    """Of data that has had the preprocessor's structure transform."""
    K = replace(preprocessor, labels=None).encode(data, warn).complex.to("cpu")
    return Columns.of(K.features[0], K.sparse)


@_single_precision()
def views_of(data: Dataset, columns: Columns, edges: bool = True) -> Views:
    if not edges:
        return Views.of(Neighbours(graph([], nodes=data.count(0))), columns)
    return Views.of(Neighbours(data.complex, data.arcs() if data.directed else None), columns)


@dataclass(frozen=True, eq=False)
class InContextPredictor(NetworkPredictor):
    """It reads the whole complex and its known labels at once, on the CPU."""

    def infer(self, data: Dataset, device: torch.device, pairs: Indices | None = None) -> Inference:
        (lifted, views), (nodes, shown) = self._seen(data), _labels(self.preprocessor)
        predicted = self.given(views, nodes, shown)
        marks = self.preprocessor.marks(lifted) | self.label_next(views, torch.from_numpy(nodes), predicted)
        return Inference(predicted, lifted.identify(0), marks)

    def apply(
        self, data: Dataset, lifted: Dataset, device: torch.device, pairs: Indices | None, warn: bool = False
    ) -> Array:
        return self.given(views_of(lifted, columns_of(self.preprocessor, lifted, warn)), *_labels(self.preprocessor))

    def embed(self, data: Source, device: str = "cpu", *, level: str | None = None) -> pd.DataFrame:
        """The scores of the classes, or the standardised value; and then the node's smoothed features and position."""
        require(level in (None, "node"), "level", level, "node, or left out")
        data = self.read(data)
        labels, (lifted, views) = _labels(self.preprocessor.showing(data)), self._seen(data)
        parts = self._outputs(views, *labels), views.cosine["middle"], views.cosine["position"]
        return embedding_table(lifted, 0, torch.cat(parts, dim=1).numpy())

    def given(self, views: Views, nodes: Indices, shown: Tensor) -> Array:
        """From the labels of some nodes, as `Task.as_inputs` writes them."""
        return finite(self.task.decode(self._outputs(views, nodes, shown)))

    def label_next(self, views: Views, labelled: Tensor, predicted: Array) -> dict[str, Any]:
        """A column with the ranks of the nodes that are most worth labelling, if any have no label."""
        doubt = 1 - predicted.max(1) if self.task.num_classes else torch.ones(len(predicted))
        best = worth_labelling(views, labelled, torch.as_tensor(doubt), SUGGESTED) if len(labelled) < len(doubt) else []
        ranks = pd.Series(range(1, len(best) + 1), best, "Int64").reindex(range(len(predicted)))
        return {"label_next": ranks.array} if best else {}

    @_single_precision()
    def _outputs(self, views: Views, nodes: Indices, shown: Tensor) -> Tensor:
        model = self.network.model
        assert isinstance(model, InContextModel)
        return model.float().predict(views, torch.from_numpy(nodes), shown[:, : self.task.outputs].float())

    def _seen(self, data: Dataset) -> tuple[Dataset, Views]:
        require_size(data, self.task)
        lifted = self.preprocessor.structure(data)
        return lifted, views_of(lifted, columns_of(self.preprocessor, lifted, warn=True))


def _labels(showing: Preprocessor) -> tuple[Indices, Tensor]:
    assert showing.labels is not None and showing.labels.shown is not None
    return showing.labels.nodes, showing.labels.shown
