"""A predictor as one file: the weights, and all that it needs to read new data."""

import json
from dataclasses import asdict, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cocycle.catalogue import architecture
from cocycle.data import Source
from cocycle.training.fitting.network import Head, Network
from cocycle.training.inputs.encoders import Inputs
from cocycle.training.inputs.evidence import KnownLabels
from cocycle.training.inputs.features import Encoder, Scaling
from cocycle.training.inputs.preparation import Enrichment
from cocycle.training.inputs.recognition import Probes
from cocycle.training.inputs.stand_ins import Encodings, Landmarks
from cocycle.training.prediction.predictor import Predictor
from cocycle.training.task import TASKS
from cocycle.training.tensor_file import Format

FORMAT_VERSION = 3
MODEL_FILE = "model.safetensors"
FORMAT = Format("model", "train", MODEL_FILE, "cocycle", FORMAT_VERSION)
# What grows with the graph is kept in tensors, because a header has a limit.
NODES, ARRAYS = "(nodes)", {"coordinates": "(coordinates)", "local": "(local encodings)"}


def serialize(model: Predictor) -> bytes:
    network = model.network
    description = {
        "model": network.architecture.name,
        "options": asdict(network.architecture),
        "input_width": network.input_width,
        "head": asdict(network.head),
        "rank": network.rank,
        "kind": model.task.kind,
        "task": asdict(model.task),
        "enrichment": asdict(replace(model.enrichment, landmarks=None)),
        "inputs": asdict(replace(model.inputs, labels=None)),
    }
    return FORMAT.dumps(description, network.state_dict() | _of_nodes(model.enrichment.landmarks, model.inputs.labels))


def load_model(path: str | PathLike[str]) -> Predictor:
    """Open what `Result.save` wrote: its folder, or the model file alone. Nothing is unpickled."""
    version, saved, weights = FORMAT.load(path)
    with torch.random.fork_rng(devices=[]):
        model = _rebuild(_migrated(_with_nodes(saved, weights), version))
    model.network.load_state_dict(weights)
    model.network.eval()
    return model


def predict(
    model: Predictor | str | PathLike[str],
    data: Source,
    device: str = "cpu",
    *,
    pairs: Any = None,
    top: int | None = None,
) -> pd.DataFrame:
    """The predictions of a model, or of one saved at a path, as `Predictor.predict` gives them."""
    return (model if isinstance(model, Predictor) else load_model(model)).predict(data, device, pairs=pairs, top=top)


def _of_nodes(landmarks: Landmarks | None, labels: KnownLabels | None) -> dict[str, Tensor]:
    if landmarks is None and labels is None:
        return {}
    parts = {"landmarks": landmarks and {"ids": landmarks.ids, "probes": landmarks.probes}, "labels": labels}
    text = json.dumps(parts, default=vars)
    tensors = {NODES: torch.frombuffer(bytearray(text, "ascii"), dtype=torch.uint8)}
    return tensors | {name: torch.tensor(getattr(landmarks, field)) for field, name in ARRAYS.items() if landmarks}


def _with_nodes(saved: dict[str, Any], tensors: dict[str, Tensor]) -> dict[str, Any]:
    """Move what `_of_nodes` made from the tensors into the description."""
    if NODES in tensors:
        parts = json.loads(tensors.pop(NODES).numpy().tobytes())
        saved["enrichment"]["landmarks"], saved["inputs"]["labels"] = parts["landmarks"], parts["labels"]
        if parts["landmarks"]:
            parts["landmarks"] |= {field: tensors.pop(name).numpy() for field, name in ARRAYS.items()}
    return saved


def _migrated(saved: dict[str, Any], version: int) -> dict[str, Any]:
    if version < 2:
        saved |= {"input_width": None, "kind": "classification" if "classes" in saved["task"] else "regression"}
    if version < 3 and (landmarks := saved["enrichment"]["landmarks"]):
        landmarks |= {"coordinates": np.array(landmarks["coordinates"]), "local": np.zeros(0), "probes": None}
    if version < 3 and (known := saved["inputs"].get("labels")):
        known["probes"] = {"ids": known["probes"], "neighbours": known.pop("neighbours"), "sums": known.pop("sums")}
    return saved


def _rebuild(saved: dict[str, Any]) -> Predictor:
    def encoders(kind: str) -> dict[int, Encoder]:
        stored = saved["inputs"][kind].items()
        return {int(rank): Encoder(**fields | {"scaling": Scaling(**fields["scaling"])}) for rank, fields in stored}

    def probed(fields: dict[str, Any]) -> dict[str, Any]:
        return fields | {"probes": fields["probes"] and Probes(**fields["probes"])}

    steps = saved["enrichment"]
    goal: dict[str, Any] = {name: tuple(x) if isinstance(x, list) else x for name, x in saved["task"].items()}
    task = TASKS[saved["kind"]](**goal)
    landmarks = steps["landmarks"] and Landmarks(**probed(steps["landmarks"]))
    enrichment = Enrichment(**steps | {"encodings": Encodings(**steps["encodings"]), "landmarks": landmarks})
    known = saved["inputs"].get("labels")
    inputs = Inputs(encoders("features"), encoders("flows"), known and KnownLabels(**probed(known)))
    model, head = architecture(saved["model"])(**saved["options"]), Head(**saved["head"])
    network = Network(
        model, head, inputs, task.outputs, saved["rank"], task.oriented, saved["input_width"], "classes" in goal
    )
    return Predictor(network, task, enrichment, inputs)
