"""The audit of one trained model on one data set."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cocycle import files, layout
from cocycle.audit.held_out import Record, opened, shown_labels
from cocycle.audit.layers import core, read_layers
from cocycle.audit.plain import plain
from cocycle.audit.scores import CPU, scores
from cocycle.audit.subgraph import most_twisted, subgraph
from cocycle.audit.verdict import verdict
from cocycle.data import Dataset, Source, as_dataset
from cocycle.errors import InputError
from cocycle.gauge import GaugeNetwork
from cocycle.nn import Model
from cocycle.report import audit_page
from cocycle.sheaf import BundleNetwork, CooperativeNetwork, HypergraphSheafNetwork, SheafNetwork
from cocycle.topology import Complex, Domain, polygons
from cocycle.topology.lift import by_name
from cocycle.topology.structure import ORIENTED
from cocycle.training import Predictor, Result
from cocycle.training.ensemble_predictor import EnsemblePredictor, weighted_mean
from cocycle.training.metrics import Array
from cocycle.training.network import Head, Network, Shapes
from cocycle.training.predictor import NetworkPredictor

FORMAT_VERSION = 1
FILES = ("audit.html", "audit.json")


@dataclass(frozen=True, repr=False)
class Audit:
    """What an audit found. Index it as its JSON: ``found["layers"][-1]["twist"]``, ``found["verdict"]["used"]``."""

    found: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.found[key]

    def to_dict(self) -> dict[str, Any]:
        """Without the data of the plots."""
        layers = [{k: v for k, v in layer.items() if k != "histograms"} for layer in self["layers"]]
        return {key: value for key, value in self.found.items() if key != "excerpt"} | {"layers": layers}

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write ``audit.html`` and ``audit.json``."""
        contents = audit_page.audit_page(self.found), json.dumps(self.to_dict(), indent=2).encode()
        files.write({Path(folder) / name: data for name, data in zip(FILES, contents, strict=True)}, overwrite)

    def __repr__(self) -> str:
        tables = [rows for rows in (audit_page.layer_rows(self.found), audit_page.score_rows(self.found)) if rows[1:]]
        answers = [f"{question} {answer}" for question, answer in audit_page.answers(self.found).items()]
        shown = [layout.table([("", *row) for row in rows]) for rows in tables]
        return "\n\n".join(["\n".join([audit_page.headline(self.found), *self["notes"]]), *shown, "\n".join(answers)])


def audit(
    model: Result | Predictor | str | PathLike[str], data: Source, *, lift: str | None = None, metric: str | None = None
) -> Audit:
    """Has a sheaf network learned holonomy, does it use it, and does it beat a guess from the degrees?

    Parameters
    ----------
    model
        The result of `train`, or the folder that it was saved in. Both record the split, so that
        the model is scored only on what it has not seen.
    lift
        The lifting whose 2-cells are read, such as ``"cycles"``. By default they are those that the
        model was given, or else the triangles. It changes nothing that the model sees.
    metric
        By default, that of training.
    """
    return examine(*opened(model), data, lift, metric)


@torch.no_grad()
def examine(predictor: Predictor, record: Record, data: Source, lift: str | None, metric: str | None) -> Audit:
    """`audit`, of a model that is already open."""
    whole, predictor = predictor, _audited(predictor)
    network = predictor.network.to(CPU).eval()
    architecture = network.architecture
    given = as_dataset(data, schema=predictor.schema)
    shown = shown_labels(predictor, given, record)
    data = replace(predictor.preprocessor.showing(given, shown)(given), target=given.target)
    K = data.complex
    filled = K if lift is None else _lifted(K, lift)
    cells = polygons(filled)
    kind = "triangles" if filled.domain != Domain.CELL or cells.entries == 3 * cells.shape[0] > 0 else "cycles"

    def untrained() -> Model:
        shapes = Shapes(network.shapes.channels, 1, 0, sparse_channels=network.shapes.sparse_channels)
        return Network(architecture, Head(), shapes, network.input_width).model

    scored, how = scores(predictor, record, data, metric, shown, _of_ensemble(whole, given, record))
    if whole is not predictor:
        how.insert(0, f"The model is an ensemble, and this is the audit of its member {architecture.name} alone.")
    reading = read_layers(network.model, untrained, network.inputs(filled))
    found = {
        "format_version": FORMAT_VERSION,
        "model": architecture.name,
        "data": data.name,
        "triangles": cells.shape[0] if filled.rank < 2 else by_name("cliques")(K).count(2),
        "kind": kind,
        "cells": cells.shape[0],
        "layers": reading.layers,
        **scored,
        "notes": [*_notes(network, kind, cells.shape[0], len(reading.cells)), *how],
        "most_twisted": most_twisted(filled, data.names, reading.cells, reading.last.twist) if cells.entries else [],
        "excerpt": subgraph(filled, reading.cells, reading.last.twist) if cells.entries else None,
    }
    return Audit(plain(found | {"verdict": verdict(found)}))


def _audited(predictor: Predictor) -> NetworkPredictor:
    """The model; or of an ensemble, the heaviest member that has holonomy."""
    model, name = None, predictor.architecture.name
    for _, part in predictor.parts:
        if not isinstance(part, NetworkPredictor):
            continue
        if isinstance(model := core(part.network.model), SheafNetwork | CooperativeNetwork | GaugeNetwork):
            return part
    reason = "learns no transports, so it has no holonomy"
    if isinstance(model, BundleNetwork):
        reason = "learns one frame per node, so its transports cancel around every cycle and its holonomy is trivial"
    elif isinstance(model, HypergraphSheafNetwork):
        reason = "learns its maps on a hypergraph, which has no edges or 2-cells to read holonomy around"
    raise InputError(f"{name} {reason}. Audit nsd, nsp, polynsd, csnn or gauge.")


def _of_ensemble(model: Predictor, data: Dataset, record: Record) -> Array | None:
    """Its predictions, by which the data of training is recognised. None for a single model."""
    if (
        not isinstance(model, EnsemblePredictor)
        or not model.task.single_valued
        or not (data.target and data.target.known.any())
    ):
        return None
    found = []
    for _, part in model.parts:
        showing = part.preprocessor.showing(data, shown_labels(part, data, record))
        found.append(replace(part, preprocessor=showing).infer(data, CPU).predicted)
    return weighted_mean(found, [weight for weight, _ in model.parts])


def _lifted(K: Complex, lift: str) -> Complex:
    filled = by_name(lift)(K)
    if filled.domain not in ORIENTED or filled.rank < 2 or not np.array_equal(filled.edges, K.edges):
        raise InputError(f"The lifting {lift} does not put 2-cells on the graph's own edges. Use cliques or cycles.")
    return filled


def _notes(network: Network, kind: str, cells: int, read: int) -> Iterator[str]:
    if cells == 0:
        offer = '`lift="cycles"`' if kind == "triangles" else 'a greater length, as in `lift="cycles:length=10"`'
        yield f"There are no {kind}, so there is no holonomy to read. To read it around longer cycles, give {offer}."
    if read < cells:
        yield f"With transports this large, a random {read:,} of the {kind} are read."
    if network.shapes.label_inputs:
        yield "The model reads the training labels of other nodes, which the degree ridge cannot."
    if network.loops is not None:
        yield "The loops readout is told how many cells there are: a mere count of them owes nothing to the geometry."
    if isinstance(core(network.model), CooperativeNetwork):
        yield (
            "In a cooperative sheaf, the transport back along an edge is not the transpose of the transport out. Each "
            "cell is read in one direction, and the other may give another twist."
        )
    if isinstance(core(network.model), GaugeNetwork):
        yield (
            "The transports between GAUGE's frames are contractions, not rotations, and the network is not gauge "
            "equivariant. These readouts describe how its frames lie, not a connection that it computes with."
        )
