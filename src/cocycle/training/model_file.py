"""A predictor as one file: the weights, and all that it needs to read new data.

A file names its model, liftings and task. Those of a user must be registered or passed in before it is opened, since
nothing is ever imported or run because a file says so.
"""

import json
import logging
from contextlib import suppress
from dataclasses import asdict
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cocycle import plugins, user_code
from cocycle.catalogue import Architecture, architecture, resolve
from cocycle.data import Source
from cocycle.data.lifting import Lift, Lifting
from cocycle.errors import InputError
from cocycle.training.features.columns import ColumnEncoder
from cocycle.training.features.encodings import Encodings, Landmarks
from cocycle.training.features.label_inputs import LabelInputs
from cocycle.training.features.preprocessor import Preprocessor
from cocycle.training.features.recognition import Probes
from cocycle.training.features.structure import StructureTransform
from cocycle.training.network import Head, Network
from cocycle.training.predictor import Predictor
from cocycle.training.pretraining import pretrained
from cocycle.training.tasks import Task, saved_task, task_class, task_digest
from cocycle.training.tensor_file import Format

FORMAT = Format("model", "train", "model.safetensors", "cocycle", 4)
# What grows with the graph is kept in tensors, because a header has a limit.
NODES, LABELS, ARRAYS = "(nodes)", "(labels)", {"coordinates": "(coordinates)", "local": "(local encodings)"}

Place = str | PathLike[str]


def serialize(model: Predictor) -> bytes:
    network, preprocessor, structure = model.network, model.preprocessor, model.preprocessor.structure
    entry, landmarks, labels = type(network.architecture), structure.landmarks, preprocessor.labels
    description = {
        "model": entry.name,
        "plugin": entry.plugin and {"name": entry.plugin, "digest": entry.digest()},
        "options": asdict(network.architecture),
        "input_width": network.input_width,
        "head": asdict(network.head),
        "rank": network.rank,
        "kind": model.task.kind,
        "task": model.task.to_dict(),
        "task_digest": task_digest(type(model.task)),
        "structure": {name: getattr(structure, name) for name in ("domain", "weighted", "coordinates")},
        "encodings": asdict(structure.encodings),
        "liftings": [[lifting.name, lifting.digest] for lifting in structure.liftings],
        **{kind: {r: asdict(e) for r, e in getattr(preprocessor, kind).items()} for kind in ("features", "flows")},
    }
    tensors, nodes = dict(network.state_dict()), dict[str, Any]()
    if landmarks:
        nodes["landmarks"] = {"ids": landmarks.ids, "probes": landmarks.probes}
        tensors |= {name: torch.tensor(getattr(landmarks, field)) for field, name in ARRAYS.items()}
    if labels:
        nodes["labels"] = {"ids": labels.ids, "probes": labels.probes, "steps": labels.steps}
        tensors[LABELS] = labels.labels
    if nodes:
        tensors[NODES] = torch.frombuffer(bytearray(json.dumps(nodes, default=vars), "ascii"), dtype=torch.uint8)
    return FORMAT.dumps(description, tensors)


def load_model(path: Place, *, model: Any = None, lift: Lift = None, task: type[Task] | None = None) -> Predictor:
    """Open what `Result.save` wrote: its folder, or the model file alone. Nothing is unpickled or imported.

    If it was trained with a ``model``, ``lift`` or ``task`` of your own that is not registered, pass the same here.
    """
    return from_contents(*FORMAT.load(path), model, lift, task)


def open_model(path: Place) -> Predictor | pretrained.Pretrained:
    """Open what `train` or `pretrain` wrote."""
    file = pretrained.FORMAT.path(path)
    is_pretrained = file.name == pretrained.FORMAT.name and file.exists()
    return pretrained.load_pretrained(path) if is_pretrained else load_model(path)


def predict(
    model: Predictor | Place, data: Source, device: str = "cpu", *, pairs: Any = None, top: int | None = None
) -> pd.DataFrame:
    """The predictions of a model, or of one saved at a path, as `Predictor.predict` gives them."""
    return (model if isinstance(model, Predictor) else load_model(model)).predict(data, device, pairs=pairs, top=top)


def embed(
    model: Predictor | pretrained.Pretrained | Place, data: Source, device: str = "cpu", *, level: str | None = None
) -> pd.DataFrame:
    """The embeddings of a trained or pretrained model, or of one saved at a path, as `Predictor.embed` gives them."""
    return (open_model(model) if isinstance(model, str | PathLike) else model).embed(data, device, level=level)


def from_contents(
    version: int,
    saved: dict[str, Any],
    tensors: dict[str, Tensor],
    model: Any = None,
    lift: Lift = None,
    own_task: type[Task] | None = None,
) -> Predictor:
    saved |= json.loads(tensors.pop(NODES).numpy().tobytes()) if NODES in tensors else {}
    if version < 4:
        _migrate(saved, tensors, version)
    task = _task(saved, own_task)
    preprocessor = _preprocessor(saved, tensors, task, lift)
    entry, shapes = _entry(saved, model), task.shapes(preprocessor, saved["rank"])
    try:
        with torch.random.fork_rng(devices=[]):
            network = Network(entry(**saved["options"]), Head(**saved["head"]), shapes, saved["input_width"])
        network.load_state_dict(tensors)
    except (RuntimeError, TypeError) as error:
        if not saved["plugin"]:
            raise
        raise InputError(
            f"The saved options and weights do not fit {entry.name} as it is now defined ({error}). "
            "Use the definition that it was trained with, or train it again."
        ) from error
    if saved["plugin"]:
        _warn_if_changed(saved["model"], saved["plugin"]["digest"], entry.digest())
    return Predictor(network.eval(), task, preprocessor)


def _task(saved: dict[str, Any], given: type[Task] | None) -> Task:
    name, digest = saved["kind"], saved.get("task_digest")
    if (kind := task_class(given) if digest and given else saved_task(name, own=bool(digest))) is None:
        raise _unknown("task", name, "")
    _warn_if_changed(name, digest, task_digest(kind))
    return kind.from_dict(saved["task"])


def _entry(saved: dict[str, Any], model: Any) -> type[Architecture]:
    name, plugin = saved["model"], saved["plugin"]
    if plugin is None:
        return architecture(name)
    if model is not None:
        return resolve(model)[0]
    with suppress(InputError):
        if (entry := architecture(name)).plugin:  # and so not a built-in model of the same name
            return entry
    raise _unknown("model", name, f" (in {plugin['name']})")


def _lifting(name: str, digest: str | None, given: Lift) -> Lifting | None:
    """Only the first lifting can have been passed to `train`."""
    if digest is not None and given is None and Lifting.stem(name) not in plugins.registered("lifting"):
        raise _unknown("lifting", name, "")
    lifting = Lifting.of(name if digest is None or Lifting.stem(name) in plugins.registered("lifting") else given)
    _warn_if_changed(name, digest, lifting.digest if lifting else None)
    return lifting


def _preprocessor(saved: dict[str, Any], tensors: dict[str, Tensor], task: Task, lift: Lift) -> Preprocessor:
    def encoders(kind: str) -> dict[int, ColumnEncoder]:
        return {int(rank): ColumnEncoder.from_dict(own) for rank, own in saved[kind].items()}

    landmarks, labels = saved.get("landmarks"), saved.get("labels")
    if landmarks:
        arrays = {field: tensors.pop(name).numpy() for field, name in ARRAYS.items()}
        landmarks = Landmarks(landmarks["ids"], probes=landmarks["probes"] and Probes(**landmarks["probes"]), **arrays)
    if labels:
        labels = LabelInputs(task, labels["ids"], tensors.pop(LABELS), Probes(**labels["probes"]), labels["steps"])
    liftings: Any = [_lifting(name, digest, lift) for name, digest in saved["liftings"]]
    encodings = Encodings(**saved["encodings"])
    structure = StructureTransform(**saved["structure"], encodings=encodings, landmarks=landmarks, liftings=liftings)
    return Preprocessor(structure, encoders("features"), encoders("flows"), labels)


def _unknown(kind: str, name: str, where: str) -> InputError:
    keyword = "lift" if kind == "lifting" else kind
    return InputError(
        f"This model was trained with the {kind} {name!r}{where}, which is not part of cocycle, and a model file never "
        "imports code. From the shell, give the file that registers it with --plugin FILE.py. In Python, import that "
        f"file first, or pass it as load_model(path, {keyword}=...)."
    )


def _warn_if_changed(name: str, then: str | None, now: str | None) -> None:
    if then and now and user_code.has_changed(then, now):
        message = "The code of %s is not what this model was trained with, so its predictions may have changed."
        logging.getLogger("cocycle").warning(message, name)


def _migrate(saved: dict[str, Any], tensors: dict[str, Tensor], version: int) -> None:
    """Bring the contents of an earlier version up to version 4."""
    structure, inputs = saved.pop("enrichment"), saved.pop("inputs")
    landmarks, labels = structure.pop("landmarks"), inputs.pop("labels", None)
    if version < 2:
        saved |= {"input_width": None, "kind": "classification" if "classes" in saved["task"] else "regression"}
    if version < 3 and landmarks:
        saved["landmarks"] = landmarks | {"probes": None}
        tensors[ARRAYS["coordinates"]] = torch.from_numpy(np.array(landmarks["coordinates"]))
        tensors[ARRAYS["local"]] = torch.zeros(0)
    if version < 3 and labels:
        probes = {"ids": labels["probes"], "neighbours": labels["neighbours"], "sums": labels["sums"]}
        saved["labels"] = labels | {"probes": probes}
    if labels := saved.get("labels"):
        labels["steps"], tensors[LABELS] = labels.get("spread", 0), torch.tensor(labels["labels"])
    liftings, encodings = [[name, None] for name in structure.pop("liftings")], structure.pop("encodings")
    saved |= inputs | {"plugin": None, "structure": structure, "encodings": encodings, "liftings": liftings}
