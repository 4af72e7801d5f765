"""The graphs of each setting, checked, and prepared as an entry reads them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from os import PathLike
from typing import NamedTuple

import numpy as np
import torch

from cocycle.challenge.entry import Entry
from cocycle.challenge.protocol import COMMUNITIES, SETTINGS, TRIANGLES, Checksum, Protocol
from cocycle.data import Dataset, load
from cocycle.errors import InputError
from cocycle.ops.pattern import Indices
from cocycle.topology import Complex, lift
from cocycle.training.features.structure import StructureTransform
from cocycle.training.metrics import Array


class LabelledGraphs(NamedTuple):
    """Graphs with their features, and the right answers of each task."""

    complex: Complex
    truth: dict[str, Array]

    @property
    def checksum(self) -> Checksum:
        return Checksum(self.complex.count(0), int(self.truth[TRIANGLES].sum()))


class Development(NamedTuple):
    """The training graphs followed by the validation graphs, and the number of the former."""

    graphs: LabelledGraphs
    training: int


class Families:
    """Reads each setting when it is first needed. It keeps every test set, and the last training set."""

    def __init__(self, entry: Entry, protocol: Protocol, root: str | PathLike[str] | None = None) -> None:
        self.entry, self.protocol, self.root = entry, protocol, root
        self.test = cache(self._test)
        self.development = lru_cache(maxsize=1)(self._development)

    def tests(self) -> dict[str, LabelledGraphs]:
        return {setting: self.test(setting) for setting in SETTINGS}

    def _development(self, setting: str) -> Development:
        family = self._family(setting)
        return Development(family.part(np.concatenate(family.parts[:2]), self.entry), len(family.parts[0]))

    def _test(self, setting: str) -> LabelledGraphs:
        family = self._family(setting)
        graphs = family.part(family.parts[2], self.entry)
        if graphs.checksum != (expected := self.protocol.checksums.get(setting, graphs.checksum)):
            raise InputError(
                f"The test graphs of {setting} have {graphs.checksum.nodes:,} nodes and {graphs.checksum.triangles:,} "
                f"triangles, but the challenge's have {expected.nodes:,} and {expected.triangles:,}. Install "
                "graph-universe 0.1.2, and delete this setting's file from the folder universe under `root=`."
            )
        return graphs

    def _family(self, setting: str) -> _Family:
        data = load(f"universe:{setting}:graphs={self.protocol.graphs}", root=self.root)
        return _Family(data, [np.unique(data.owners(0)[nodes]) for nodes in data.splits[0]])


@dataclass(frozen=True)
class _Family:
    data: Dataset
    parts: list[Indices]

    def part(self, graphs: Indices, entry: Entry) -> LabelledGraphs:
        """The features stay as they were generated: any scaling is the entry's to learn."""
        assert self.data.target is not None and self.data.target.numbers is not None
        columns = np.column_stack([self.data.attributes[0].numbers, self.data.target.numbers])
        K = self.data.complex.with_features({0: torch.from_numpy(columns)})[graphs]
        K = replace(K, structure=replace(K.structure, origin=None))  # or its neighbourhoods would be cut from the whole
        x, communities = K.features[0][:, :-1].float(), K.features[0][:, -1].long().numpy()
        data = Dataset.of(K.with_features({0: x}))
        _, data = StructureTransform.fit(data, entry.architecture, entry.lift, entry.encodings)
        features = torch.from_numpy(data.attributes[0].numbers.to_numpy(np.float32).copy(order="C"))
        triangles = lift.cliques(K).structure.sizes(2).astype(np.float64)
        return LabelledGraphs(
            data.complex.with_features({0: features}), {COMMUNITIES: communities, TRIANGLES: triangles}
        )
