"""Several fitted models whose predictions are averaged."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch

from cocycle.catalogue.trees import Ensemble
from cocycle.data import Dataset, Source
from cocycle.ops.pattern import Indices
from cocycle.training.features.label_inputs import NoLabels
from cocycle.training.metrics import Array
from cocycle.training.predictor import Inference, LinkLogits, Predictor
from cocycle.training.tasks import Task


class Member(NamedTuple):
    name: str
    weight: float
    model: Predictor


@dataclass(frozen=True, eq=False)
class EnsemblePredictor(Predictor):
    """The weighted mean of its ``members``, the heaviest first. Its embeddings are those of the first network."""

    members: tuple[Member, ...]

    screens_links = True

    @classmethod
    def of(cls, task: Task, members: Sequence[Member]) -> Self:
        ordered = sorted(members, key=lambda member: -member.weight)
        return cls(task, ordered[0].model.preprocessor, tuple(ordered))

    @property
    def columns(self) -> dict[int, list[str]]:
        found: dict[int, list[str]] = {}
        for member in self.members:
            for rank, names in member.model.columns.items():
                found[rank] = list(dict.fromkeys([*found.get(rank, []), *names]))
        return found

    def embed(self, data: Source, device: str = "cpu", *, level: str | None = None) -> pd.DataFrame:
        return self._leading.embed(data, device, level=level)

    @property
    def architecture(self) -> Ensemble:
        return Ensemble()

    @property
    def rank(self) -> int | None:
        return self._leading.rank

    @property
    def parameters(self) -> int:
        return sum(member.model.parameters for member in self.members)

    @property
    def parts(self) -> Sequence[tuple[float, Predictor]]:
        return [(member.weight, member.model) for member in self.members]

    def showing(self, data: Dataset) -> Self:
        """Members that need labels sit out where there are none."""
        able, unable = [], {}
        for member in self.members:
            try:
                able.append(member._replace(model=member.model.showing(data)))
            except NoLabels as error:
                unable[member.name] = error
        if not able:
            raise next(iter(unable.values()))
        if unable:
            message = "No label is given, so the ensemble does without %s, and may be less accurate than it tested."
            logging.getLogger("cocycle").warning(message, " and ".join(unable))
        return replace(self, members=tuple(able))

    def infer(self, data: Dataset, device: torch.device, pairs: Indices | None = None) -> Inference:
        found = [member.model.infer(data, device, pairs) for member in self.members]
        predicted = weighted_mean([each.predicted for each in found], [member.weight for member in self.members])
        return Inference(predicted, found[0].ids, joint_marks([each.marks for each in found]))

    def link_logits(self, G: Dataset, device: torch.device) -> LinkLogits:
        return self._leading.link_logits(G, device)

    @property
    def _leading(self) -> Predictor:
        return max((member.model for member in self.members), key=lambda model: model.architecture.trains)


def weighted_mean(predictions: Sequence[Array], weights: Sequence[float] | Array) -> Array:
    return np.average(predictions, axis=0, weights=weights)


def joint_marks(marks: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """An item has a mark if any member gives it one."""
    names = [name for name in ("label_given", "out_of_range") if any(name in some for some in marks)]
    return {name: np.any([some[name] for some in marks if name in some], axis=0) for name in names}
