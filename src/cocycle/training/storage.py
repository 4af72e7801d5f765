"""A predictor as one safetensors file: the weights, and a JSON description in its header."""

import hashlib
import json
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import safetensors.torch
import torch

from cocycle.catalogue import architecture
from cocycle.data import Source
from cocycle.errors import InputError
from cocycle.training.features import Encoder, Scaling
from cocycle.training.inputs import Inputs
from cocycle.training.network import Head, Network
from cocycle.training.predictor import Predictor
from cocycle.training.preparation import Enrichment
from cocycle.training.stand_ins import Encodings, Landmarks
from cocycle.training.task import Classification, Regression, Task

FORMAT_VERSION = 1
MODEL_FILE = "model.safetensors"


def serialize(model: Predictor) -> bytes:
    network = model.network
    description = json.dumps(
        {
            "model": network.architecture.name,
            "options": asdict(network.architecture),
            "head": asdict(network.head),
            "rank": network.rank,
            "oriented": network.readout.oriented,
            "task": asdict(model.task),
            "enrichment": asdict(model.enrichment),
            "inputs": asdict(model.inputs),
        },
        default=str,  # a class may be named by any Python value
    )
    weights = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    metadata = {"format_version": str(FORMAT_VERSION), "cocycle": description, "sha256": _digest(description, weights)}
    return safetensors.torch.save(weights, metadata)


def load_model(path: str | PathLike[str]) -> Predictor:
    """Open what `Result.save` wrote: its folder, or the model file alone. Nothing is unpickled."""
    file = Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"There is no model at {file}. Give the folder that `cocycle train --out` wrote.")
    try:
        with safetensors.safe_open(file, "pt") as opened:
            metadata, names = opened.metadata() or {}, opened.keys()
            weights = {name: opened.get_tensor(name).clone() for name in names}
    except safetensors.SafetensorError as error:
        raise InputError(
            f"{file} is truncated or damaged, or is not a model ({error}). Copy or train it again."
        ) from error
    version = metadata.get("format_version", "")
    if "cocycle" not in metadata or not version.isdecimal():
        raise InputError(f"{file} was not written by cocycle. Give the folder that `cocycle train --out` wrote.")
    if int(version) > FORMAT_VERSION:
        raise InputError(
            f"{file} has the newer format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade cocycle."
        )
    if metadata.get("sha256") != _digest(metadata["cocycle"], weights):
        raise InputError(f"{file} is damaged: its contents do not match its checksum. Copy or train it again.")
    with torch.random.fork_rng(devices=[]):
        model = _rebuild(json.loads(metadata["cocycle"]))
    model.network.load_state_dict(weights)
    model.network.eval()
    return model


def predict(model: Predictor | str | PathLike[str], data: Source, device: str = "cpu") -> pd.DataFrame:
    """The predictions of a model, or of one saved at a path: a row per cell or complex, with its ``id``."""
    return (model if isinstance(model, Predictor) else load_model(model)).predict(data, device)


def _rebuild(saved: dict[str, Any]) -> Predictor:
    def encoders(kind: str) -> dict[int, Encoder]:
        stored = saved["inputs"][kind].items()
        return {int(rank): Encoder(**fields | {"scaling": Scaling(**fields["scaling"])}) for rank, fields in stored}

    goal, steps = saved["task"], saved["enrichment"]
    task: Task = Classification(tuple(goal["classes"])) if "classes" in goal else Regression(**goal)
    landmarks = steps["landmarks"] and Landmarks(**steps["landmarks"])
    enrichment = Enrichment(**steps | {"encodings": Encodings(**steps["encodings"]), "landmarks": landmarks})
    inputs, model = Inputs(encoders("features"), encoders("flows")), architecture(saved["model"])(**saved["options"])
    network = Network(model, Head(**saved["head"]), inputs, task.outputs, saved["rank"], saved["oriented"])
    return Predictor(network, task, enrichment, inputs)


def _digest(description: str, weights: dict[str, torch.Tensor]) -> str:
    digest = hashlib.sha256(description.encode())
    for name in sorted(weights):
        digest.update(f"{name} {weights[name].dtype} {list(weights[name].shape)}".encode())
        digest.update(weights[name].reshape(-1).view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
