"""Fitted trees on users' data."""

from __future__ import annotations

import json
import logging
from dataclasses import asdict, dataclass, replace
from typing import Self, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cocycle.catalogue.trees import Trees
from cocycle.data import Dataset, Source
from cocycle.ops.pattern import Indices
from cocycle.training.features.label_inputs import NoLabels
from cocycle.training.features.preprocessor import Preprocessor
from cocycle.training.metrics import Array
from cocycle.training.predictor import LinkLogits, Predictor, embedded_rank, embedding_table
from cocycle.training.tasks import LinkPrediction, Task
from cocycle.training.tasks.fold import finite
from cocycle.training.tasks.link_features import PairFeatures
from cocycle.training.trees.boosting import Forest
from cocycle.training.trees.table import Table, Tabulation, spread_labels

WITHOUT_LABELS = "The trees also read the known labels of other nodes. None is given, so they are less accurate."


@dataclass(frozen=True, eq=False)
class TreesPredictor(Predictor):
    """It runs on the CPU. With ``optional_labels``, it has learned to do without the labels that it reads."""

    options: Trees
    tabulation: Tabulation
    forest: Forest
    optional_labels: bool

    screens_links = True

    @classmethod
    def from_state(cls, task: Task, preprocessor: Preprocessor, options: Trees, state: dict[str, Tensor]) -> Self:
        plain, text = (state[name].numpy().tobytes().decode() for name in ("settings", "trees"))
        settings = json.loads(plain)
        tabulation = Tabulation(**settings["table"], own=state.get("own"), components=state.get("components"))
        forest = Forest(text, state["bias"].numpy())
        return cls(task, preprocessor, options, tabulation, forest, settings["optional_labels"])

    def state_dict(self) -> dict[str, Tensor]:
        """The trees are in LightGBM's text format."""
        table = asdict(self.tabulation)
        arrays = {name: x for name in ("own", "components") if (x := table.pop(name)) is not None}
        settings = json.dumps({"table": table, "optional_labels": self.optional_labels})
        texts = {"settings": settings, "trees": self.forest.text}
        arrays |= {name: torch.tensor(np.frombuffer(text.encode(), np.uint8)) for name, text in texts.items()}
        return arrays | {"bias": torch.from_numpy(self.forest.bias)}

    def embed(self, data: Source, device: str = "cpu", *, level: str | None = None) -> pd.DataFrame:
        """The columns that the trees read, without the labels, and with 0 in their gaps."""
        rank, data = embedded_rank(self.rank, level), self.task.visible(self.read(data))
        encoded = replace(self.preprocessor, labels=None)(data)
        table = replace(self.tabulation, rank=rank)(data, encoded.complex)
        return embedding_table(encoded, rank, np.nan_to_num(table.x))

    @property
    def architecture(self) -> Trees:
        return self.options

    @property
    def rank(self) -> int | None:
        return self.tabulation.rank

    @property
    def parameters(self) -> int:
        return self.forest.leaves

    def showing(self, data: Dataset) -> Self:
        try:
            return super().showing(data)
        except NoLabels:
            if not self.optional_labels:
                raise
        logging.getLogger("cocycle").warning(WITHOUT_LABELS)
        return replace(self, preprocessor=self.preprocessor.without_labels())

    def apply(
        self, data: Dataset, lifted: Dataset, device: torch.device, pairs: Indices | None, warn: bool = False
    ) -> Array:
        return self.decoded(self.table(data, lifted, pairs, warn))

    def table(self, data: Dataset, lifted: Dataset, pairs: Indices | None, warn: bool = False) -> Table:
        K, labels = replace(self.preprocessor, labels=None).encode(lifted, warn).complex, self.preprocessor.labels
        table = self.tabulation(data, K, pairs)
        if labels is None:
            return table
        if len(labels.nodes):
            return table.beside(spread_labels(labels, K))
        return table.beside(torch.full((K.count(0), 2 * labels.width), torch.nan, dtype=torch.float32))

    def decoded(self, table: Table) -> Array:
        return finite(self.task.decode((table.signs * self.forest(table.x)).view(len(table.x), *self.task.item_shape)))

    def link_logits(self, G: Dataset, device: torch.device) -> LinkLogits:
        """Trees are too slow for every pair, so the task's logistic regression picks the candidates."""
        task, features = cast(LinkPrediction, self.task), PairFeatures(G)
        return lambda sources, targets: torch.from_numpy(features.all_logits(task.weights, sources, targets))
