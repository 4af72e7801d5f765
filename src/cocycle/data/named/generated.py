"""Generated graphs, and the cache that makes each family only once."""

import io
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cocycle import files
from cocycle.data.formats.archives import read_arrays
from cocycle.data.named.turns import turn_to_make
from cocycle.ops.pattern import Indices, offsets
from cocycle.topology import Complex, graph

MAX_GRAPHS = 100_000


class Graphs(NamedTuple):
    """Graphs side by side: nodes are numbered throughout, and ``sizes`` counts those of each graph."""

    x: NDArray[np.float32]
    edges: Indices
    sizes: Indices
    communities: Indices

    @classmethod
    def joined(cls, parts: Sequence["Graphs"]) -> "Graphs":
        shifts = offsets([len(part.x) for part in parts])
        moved = [part._replace(edges=part.edges + shift) for part, shift in zip(parts, shifts, strict=False)]
        return cls(*map(np.concatenate, zip(*moved, strict=True)))

    def first(self, count: int) -> "Graphs":
        nodes = self.sizes[:count].sum()
        return Graphs(
            self.x[:nodes], self.edges[self.edges[:, 0] < nodes], self.sizes[:count], self.communities[:nodes]
        )

    def complex(self) -> Complex:
        K = graph(self.edges, nodes=len(self.x))
        return replace(K, structure=K.structure.regrouped(self.sizes))


def cached(folder: Path, family: str, count: int, version: str, generate: Callable[[], Graphs]) -> Graphs:
    """The first graphs of a family, which are the same however many are made. ``version`` is the generator's."""

    def smallest_enough() -> Path:
        names = (path.name for path in folder.glob(f"{family}-*-{version}.npz"))
        counts = (name.removeprefix(f"{family}-").partition("-")[0] for name in names)
        kept = min((int(text) for text in counts if text.isdecimal() and int(text) >= count), default=count)
        return folder / f"{family}-{kept}-{version}.npz"

    if not (cache := smallest_enough()).exists():
        with turn_to_make(folder, family):
            if not (cache := smallest_enough()).exists():
                logging.getLogger("cocycle").warning("Generating %d graphs, once; they are kept in %s.", count, folder)
                archive = io.BytesIO()
                arrays: dict[str, Any] = generate()._asdict()
                np.savez(archive, **arrays)
                files.write({cache: archive.getvalue()}, overwrite=True)
    return Graphs(*read_arrays(cache, *Graphs._fields)).first(count)
