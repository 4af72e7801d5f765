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
from cocycle.training.network import Head, Network
from cocycle.training.predictor import Predictor
from cocycle.training.preparation import Encodings, Enrichment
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
            "task": asdict(model.task),
            "enrichment": asdict(model.enrichment),
            "encoders": {rank: asdict(encoder) for rank, encoder in model.encoders.items()},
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


def predict(model: str | PathLike[str], data: Source, device: str = "cpu") -> pd.DataFrame:
    """The predictions of a saved model: a row per node or complex, with its ``id``."""
    return load_model(model).predict(data, device)


def _rebuild(saved: dict[str, Any]) -> Predictor:
    task: Task = (
        Classification(tuple(saved["task"]["classes"])) if "classes" in saved["task"] else Regression(**saved["task"])
    )
    encoders = {
        int(rank): Encoder(**fields | {"scaling": Scaling(**fields["scaling"])})
        for rank, fields in saved["encoders"].items()
    }
    enrichment = Enrichment(**saved["enrichment"] | {"encodings": Encodings(**saved["enrichment"]["encodings"])})
    channels = {rank: encoder.channels for rank, encoder in encoders.items()}
    options = architecture(saved["model"])(**saved["options"])
    network = Network(options, Head(**saved["head"]), channels, task.outputs, saved["rank"])
    return Predictor(network, task, enrichment, encoders)


def _digest(description: str, weights: dict[str, torch.Tensor]) -> str:
    digest = hashlib.sha256(description.encode())
    for name in sorted(weights):
        digest.update(f"{name} {weights[name].dtype} {list(weights[name].shape)}".encode())
        digest.update(weights[name].reshape(-1).view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
