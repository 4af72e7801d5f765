"""A predictor as one file: the weights, and all that it needs to read new data."""

from dataclasses import asdict
from os import PathLike
from typing import Any

import pandas as pd
import torch

from cocycle.catalogue import architecture
from cocycle.data import Source
from cocycle.training.evidence import KnownLabels
from cocycle.training.features import Encoder, Scaling
from cocycle.training.inputs import Inputs
from cocycle.training.network import Head, Network
from cocycle.training.predictor import Predictor
from cocycle.training.preparation import Enrichment
from cocycle.training.stand_ins import Encodings, Landmarks
from cocycle.training.task import TASKS
from cocycle.training.tensor_file import Format

FORMAT_VERSION = 2
MODEL_FILE = "model.safetensors"
FORMAT = Format("model", "train", MODEL_FILE, "cocycle", FORMAT_VERSION)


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
        "enrichment": asdict(model.enrichment),
        "inputs": asdict(model.inputs),
    }
    return FORMAT.dumps(description, network.state_dict())


def load_model(path: str | PathLike[str]) -> Predictor:
    """Open what `Result.save` wrote: its folder, or the model file alone. Nothing is unpickled."""
    version, saved, weights = FORMAT.load(path)
    with torch.random.fork_rng(devices=[]):
        model = _rebuild(_migrated(saved, version))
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


def _migrated(saved: dict[str, Any], version: int) -> dict[str, Any]:
    if version < 2:
        saved |= {"input_width": None, "kind": "classification" if "classes" in saved["task"] else "regression"}
    return saved


def _rebuild(saved: dict[str, Any]) -> Predictor:
    def encoders(kind: str) -> dict[int, Encoder]:
        stored = saved["inputs"][kind].items()
        return {int(rank): Encoder(**fields | {"scaling": Scaling(**fields["scaling"])}) for rank, fields in stored}

    goal, steps = saved["task"], saved["enrichment"]
    task = TASKS[saved["kind"]](**goal | ({"classes": tuple(goal["classes"])} if "classes" in goal else {}))
    landmarks = steps["landmarks"] and Landmarks(**steps["landmarks"])
    enrichment = Enrichment(**steps | {"encodings": Encodings(**steps["encodings"]), "landmarks": landmarks})
    known = saved["inputs"].get("labels")
    inputs = Inputs(encoders("features"), encoders("flows"), known and KnownLabels(**known))
    model, head = architecture(saved["model"])(**saved["options"]), Head(**saved["head"])
    network = Network(
        model, head, inputs, task.outputs, saved["rank"], task.oriented, saved["input_width"], "classes" in goal
    )
    return Predictor(network, task, enrichment, inputs)
