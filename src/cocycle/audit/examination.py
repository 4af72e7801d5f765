"""The audit of one trained model on one data set."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from cocycle import files, layout
from cocycle.audit.excerpt import excerpt, most_twisted
from cocycle.audit.held_out import held_out, read_record
from cocycle.audit.interventions import intervened
from cocycle.audit.layers import read_layers
from cocycle.audit.plain import plain
from cocycle.audit.ridge import degree_features
from cocycle.audit.scores import baselines, compared
from cocycle.audit.verdict import verdict
from cocycle.data import Dataset, Source, as_dataset
from cocycle.errors import InputError, choose
from cocycle.gauge import GaugeNetwork
from cocycle.report import audit_page
from cocycle.sheaf import SheafNetwork
from cocycle.topology import Complex, Domain, polygons
from cocycle.topology.lift import by_name
from cocycle.topology.structure import ORIENTED
from cocycle.training import Predictor, Result, load_model
from cocycle.training.metrics import METRICS, NEED_VARIETY, Array
from cocycle.training.network import Network
from cocycle.training.task import Classification

FORMAT_VERSION = 1
FILES = ("audit.html", "audit.json")
CPU = torch.device("cpu")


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


@torch.no_grad()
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
    predictor, record, usual_metric = _open(model)
    architecture, network = predictor.network.architecture, predictor.network.to(CPU).eval().model
    if not isinstance(network, SheafNetwork | GaugeNetwork):
        raise InputError(f"{architecture.name} learns no transports, so it has no holonomy. Audit nsd, nsp or gauge.")
    given = as_dataset(data)
    data = replace(predictor.enrichment(given), target=given.target)
    K = predictor.inputs(data, warn=True)
    filled = K if lift is None else _lifted(K, lift)
    cells = polygons(filled)
    kind = "triangles" if filled.domain != Domain.CELL else "cycles"

    channels = predictor.inputs.channels, predictor.inputs.flow_channels
    reading = read_layers(network, lambda: architecture.build(*channels), filled)
    networks = {"model": predictor.network} | intervened(predictor.network)
    predictions = {name: replace(predictor, network=each).run(K, CPU) for name, each in networks.items()}
    scored, how = _score(predictor, data, K, predictions, record, metric, usual_metric)

    found = {
        "format_version": FORMAT_VERSION,
        "model": architecture.name,
        "data": data.name,
        "triangles": cells.shape[0] if filled.rank < 2 else by_name("cliques")(K).count(2),
        "kind": kind,
        "cells": cells.shape[0],
        "layers": reading.layers,
        **scored,
        "moved": {name: _moved(predictions["model"], each) for name, each in predictions.items() if name != "model"},
        "notes": [*_notes(predictor.network, kind, cells.shape[0], len(reading.cells)), how],
        "most_twisted": most_twisted(filled, data.names, reading.cells, reading.last.twist) if cells.entries else [],
        "excerpt": excerpt(filled, reading.cells, reading.last.twist) if cells.entries else None,
    }
    return Audit(plain(found | {"verdict": verdict(found)}))


def _open(model: Result | Predictor | str | PathLike[str]) -> tuple[Predictor, pd.DataFrame | None, str | None]:
    """The model, the record of its split, and its metric."""
    if isinstance(model, Result):
        return model.model, model.predictions, model.metric
    if isinstance(model, Predictor):
        return model, None, None
    predictor, folder = load_model(model), Path(model) if Path(model).is_dir() else Path(model).parent
    try:
        metric = str(json.loads((folder / "metrics.json").read_bytes())["metric"])
    except (OSError, ValueError, LookupError, TypeError):  # the task has a default
        metric = None
    return predictor, read_record(folder / "predictions.csv"), metric


def _lifted(K: Complex, lift: str) -> Complex:
    filled = by_name(lift)(K)
    if filled.domain not in ORIENTED or filled.rank < 2 or not np.array_equal(filled.edges, K.edges):
        raise InputError(f"The lifting {lift} does not put 2-cells on the graph's own edges. Use cliques or cycles.")
    return filled


def _score(
    model: Predictor,
    data: Dataset,
    K: Complex,
    predictions: dict[str, Array],
    record: pd.DataFrame | None,
    asked: str | None,
    usual: str | None,
) -> tuple[dict[str, Any], str]:
    """The scores, and a sentence on how they were got."""
    task, rank, target = model.task, model.network.rank, data.target
    fitting = {name: m for name, m in METRICS.items() if m.for_classes == isinstance(task, Classification)}
    metric = choose(f"{task.kind} metric", asked, fitting) if asked else fitting.get(usual or "")
    nothing: dict[str, Any] = dict.fromkeys(["metric", "score", "flattened_score", "nearest_flat_score"])
    nothing |= {"baselines": {}, "scores": {}}
    if target is None or not target.known.any():
        return nothing, "The data has no labels, so nothing is scored. Name them with --target."
    readable = target.rank == rank and (isinstance(task, Classification) or target.numbers is not None)
    truth = task.truth(target) if readable else np.full(len(target.known), -1)
    known = target.known & (truth >= 0 if isinstance(task, Classification) else readable)
    if not known.any():
        raise InputError(
            f"The model is for {data.level(rank)} {task.kind}, and cannot be scored on the {data.level(target.rank)} "
            f"labels {target.name!r}, such as {target.labels[target.known].tolist()[0]!r}. Check --target."
        )
    held = held_out(data, known, model.table(data, predictions["model"]), record)
    strangers = int((target.known & ~known).sum())
    how = held.description + f" {strangers:,} labels of classes that the model lacks are left out." * bool(strangers)
    if len(held.items) == 0:
        return nothing, how
    metric = metric or fitting[task.default_metric(truth[known])]
    if metric.name in NEED_VARIETY and np.ptp(truth[held.items]) == 0:
        raise InputError(f"{metric.name} is undefined, because the scored labels are all alike. Use another --metric.")
    others = baselines(task, metric, truth, degree_features(K, rank), held)
    scores = compared(predictions | others, metric, truth, held.items, data.owners(rank))
    named = {f"{name}_score": scores[name]["score"] for name in predictions if name != "model"}
    named |= {"baselines": {name: scores[name]["score"] for name in others}}
    return nothing | {"metric": metric.name, "score": scores.pop("model")["score"], **named, "scores": scores}, how


def _moved(before: Array, after: Array) -> str:
    if before.ndim == 2:
        return f"changes {np.mean(before.argmax(1) != after.argmax(1)):.1%} of the predicted classes"
    return f"moves the predictions by {np.sqrt(np.mean((before - after) ** 2)):.4g} (root mean square)"


def _notes(network: Network, kind: str, cells: int, read: int) -> Iterator[str]:
    if cells == 0:
        longer = "--lift cycles reads chordless cycles of up to 6 nodes" if kind == "triangles" else "Try longer ones"
        yield f"There are no {kind}, so there is no holonomy to read. {longer}; --lift cycles:length=10 reads up to 10."
    if read < cells:
        yield f"With transports this large, a random {read:,} of the {kind} are read."
    if network.loops is not None:
        yield "The loops readout is told how many cells there are: a mere count of them owes nothing to the geometry."
    if isinstance(network.model, GaugeNetwork):
        yield (
            "The transports between GAUGE's frames are contractions, not rotations, and the network is not gauge "
            "equivariant. These readouts describe how its frames lie, not a connection that it computes with."
        )
