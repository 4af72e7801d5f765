"""The invariant structures that a trained or pretrained GAUGE finds in some data."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cocycle import files, layout
from cocycle.catalogue import Architecture
from cocycle.data import Dataset, Source
from cocycle.data.export import to_csv
from cocycle.data.splitting.sampling import ALL, Sampler
from cocycle.errors import InputError
from cocycle.gauge import GaugeNetwork, Invariant, invariant_structures
from cocycle.gauge.structures import require_sizes
from cocycle.topology import Complex
from cocycle.training.batches import FOOTPRINT_PER_PASS
from cocycle.training.model_file import open_model
from cocycle.training.network import Adapted
from cocycle.training.predictor import NetworkPredictor, Predictor
from cocycle.training.pretraining.pretrained import Pretrained

FORMAT_VERSION = 1
FILES = ("nodes.csv", "structures.html")
SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class Invariants:
    """The structures in order of error, and the error of every node of the data."""

    data: Dataset
    structures: list[Invariant]
    errors: Tensor

    @property
    def nodes(self) -> pd.DataFrame:
        """A row per node: its ``id``, its ``error``, and the number of its ``structure``, from 1, if it is in one."""
        numbers = pd.array([None] * len(self.errors), "Int64")
        for number, structure in enumerate(self.structures, 1):
            numbers[structure.nodes] = number
        return pd.DataFrame(self.data.identify(0) | {"error": self.errors.numpy(), "structure": numbers})

    def to_dict(self) -> dict[str, Any]:
        graphs = self.data.identify(None)["id"]
        found = [
            {
                "graph": str(graphs[some.graph]),
                "nodes": list(map(str, some.subgraph.ids)),
                "edges": [list(map(str, edge)) for edge in some.subgraph.cells(1)],
                "error": some.error,
            }
            for some in self.structures
        ]
        return {"format_version": FORMAT_VERSION, "data": self.data.name, "structures": found}

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write ``nodes.csv``, and ``structures.html``, which draws the first few."""
        from cocycle.report.structures import structures_page

        drawn = [some.nodes for some in self.structures[:SHOWN]]
        page = structures_page(self._headline(), self._rows(), self.data.complex, self.errors.numpy(), drawn)
        contents = to_csv(self.nodes), page
        files.write({Path(folder) / name: data for name, data in zip(FILES, contents, strict=True)}, overwrite)

    def __repr__(self) -> str:
        return f"{self._headline()}\n{layout.table(self._rows())}" if self.structures else self._headline()

    def _headline(self) -> str:
        count = len(self.structures)
        if count == 0:
            return f"No invariant structure in {self.data.name}: its nodes of least error lie apart. Keep more of them."
        rest = f"; these are the {SHOWN} of least error" if count > SHOWN else ""
        return f"{count:,} invariant structure{'s' if count > 1 else ''} in {self.data.name}{rest}."

    def _rows(self) -> list[tuple[str, str, str, str, str]]:
        rows = [("", "graph", "nodes", "edges", "mean error")]
        for number, some in enumerate(replace(self, structures=self.structures[:SHOWN]).to_dict()["structures"], 1):
            names = ", ".join(some["nodes"][:10]) + (", ..." if len(some["nodes"]) > 10 else "")
            rows.append((str(number), some["graph"], names, str(len(some["edges"])), f"{some['error']:.3g}"))
        return rows


@torch.no_grad()
def invariants(
    model: Predictor | Pretrained | str | PathLike[str], data: Source, keep: int = 10, smallest: int = 3
) -> Invariants:
    """Find the connected pieces of each graph on which a GAUGE network's frames and embeddings agree best.

    Parameters
    ----------
    model
        A trained ``gauge`` model, a pretrained network, or the folder of either.
    keep, smallest
        Of each graph, the ``keep`` nodes of least error are kept, and of the components that they induce, those
        of at least ``smallest`` nodes.
    """
    require_sizes(keep, smallest)
    model = model if isinstance(model, Predictor | Pretrained) else open_model(model)
    data = model.read(data)
    network, architecture, K = _prepared(model, data)
    errors = _errors(network.eval(), architecture, K)
    data = replace(data, complex=K)
    return Invariants(data, invariant_structures(K, errors, keep, smallest), errors)


def _prepared(source: Predictor | Pretrained, data: Dataset) -> tuple[GaugeNetwork, Architecture, Complex]:
    if isinstance(source, Pretrained):
        model, architecture, K = source.model(), source.architecture, source.prepare(data)[0].complex
    elif not isinstance(source, NetworkPredictor):
        raise InputError(
            f"Invariant structures come from frames, and {source.architecture.name} has none. Train gauge."
        )
    else:
        model, architecture, K = source.network.cpu().model, source.network.architecture, source.prepare(data)
        K = source.network.inputs(K)
    if isinstance(model, Adapted):
        K = K.with_features(model.eval().unified(K))
        model = model.frozen
    if not isinstance(model, GaugeNetwork):
        raise InputError(f"Invariant structures come from frames, and {architecture.name} has none. Train gauge.")
    return model, architecture, K


def _errors(model: GaugeNetwork, architecture: Architecture, K: Complex) -> Tensor:
    """In chunks, where that saves memory. An error reads one hop farther than an embedding."""
    sampler, nodes, hops = Sampler(K), np.arange(K.count(0)), (architecture.hops or 0) + 1
    errors = torch.empty(len(nodes))
    for chunk in sampler.chunks(nodes[:, None], hops, architecture.footprint, FOOTPRINT_PER_PASS) or [nodes]:
        reached = sampler(chunk, [ALL] * hops)
        errors[chunk] = model.trace(reached.of(K)).errors()[np.searchsorted(reached.nodes, chunk)]
    return errors
