"""A predictor as one file: the weights, the schema and the fitted transforms. It holds no ids, labels or edges.

A file names its model, liftings and task. Those of a user must be registered or passed in before it is opened, since
nothing is ever imported or run because a file says so.
"""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cocycle import plugins, user_code
from cocycle.catalogue import Architecture, architecture, resolve
from cocycle.catalogue.trees import Trees
from cocycle.data import Source
from cocycle.data.lifting import Lift, Lifting
from cocycle.data.schema import Schema
from cocycle.errors import InputError
from cocycle.training.ensemble_predictor import EnsemblePredictor, Member
from cocycle.training.features.columns import ColumnEncoder
from cocycle.training.features.edge_summary import EdgeSummary
from cocycle.training.features.encodings import Encodings
from cocycle.training.features.item_columns import ItemEncoder
from cocycle.training.features.label_inputs import LabelInputs
from cocycle.training.features.preprocessor import Extent, Preprocessor
from cocycle.training.features.stored_nodes import StoredPositions
from cocycle.training.features.structure import StructureTransform
from cocycle.training.incontext.predictor import InContextPredictor
from cocycle.training.network import Head, Network
from cocycle.training.predictor import NetworkPredictor, Predictor
from cocycle.training.pretraining import pretrained
from cocycle.training.tasks import Task, saved_task, task_class, task_digest
from cocycle.training.tensor_file import Format, flattened, group
from cocycle.training.trees.predictor import TreesPredictor

FORMAT = Format("model", "train", "model.safetensors", "cocycle", 4)
STRUCTURE_FIELDS = ("domain", "weighted", "coordinates", "skews", "constant", "direction")
LABEL_FIELDS = ("targets", "width", "steps", "centre", "gain", "density")

Place = str | PathLike[str]


def serialize(model: Predictor) -> bytes:
    return FORMAT.dumps(*_contents(model))


def _contents(model: Predictor) -> tuple[dict[str, Any], dict[str, Tensor]]:
    task = {"kind": model.task.kind, "task": model.task.to_dict(), "task_digest": task_digest(type(model.task))}
    if isinstance(model, EnsemblePredictor):
        saved = {member.name: (member.weight, *_contents(member.model)) for member in model.members}
        members = [{"name": name, "weight": weight} | own for name, (weight, own, _) in saved.items()]
        return task | {"members": members}, flattened({str(k): own[2] for k, own in enumerate(saved.values())})
    preprocessor, structure = model.preprocessor, model.preprocessor.structure
    entry, labels = type(model.architecture), preprocessor.labels
    description = task | {
        "model": entry.name,
        "plugin": entry.plugin and {"name": entry.plugin, "digest": entry.digest()},
        "options": asdict(model.architecture),
        "rank": model.rank,
        "structure": {name: getattr(structure, name) for name in STRUCTURE_FIELDS},
        "encodings": asdict(structure.encodings),
        "liftings": [[lifting.name, lifting.digest] for lifting in structure.liftings],
        "summary": asdict(structure.summary),
        "features": {rank: encoder.to_dict() for rank, encoder in preprocessor.features.items()},
        "flows": {rank: encoder.to_dict() for rank, encoder in preprocessor.flows.items()},
        "label_inputs": labels and {name: getattr(labels, name) for name in LABEL_FIELDS},
        "items": preprocessor.items and preprocessor.items.to_dict(),
        "schema": preprocessor.schema.to_dict(),
        "extent": preprocessor.extent and asdict(preprocessor.extent),
    }
    if isinstance(model, TreesPredictor):
        return description, model.state_dict()
    assert isinstance(model, NetworkPredictor)
    network = model.network
    description |= {"input_width": network.input_width, "adaptation": network.adaptation, "head": asdict(network.head)}
    return description, network.state_dict()


def load_model(path: Place, *, model: Any = None, lift: Lift = None, task: type[Task] | None = None) -> Predictor:
    """Open what `Result.save` wrote: its folder, or the model file alone. Nothing is unpickled or imported.

    If it was trained with a ``model``, ``lift`` or ``task`` of your own that is not registered, pass the same here.
    For an ensemble, ``model`` may be the list or the dict of models that `compare` was given.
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
    if version < 4:
        _migrate(saved, tensors, version)
    task = _task(saved, own_task)
    if "members" in saved:
        members = [
            Member(
                own["name"], own["weight"], from_contents(version, own, group(tensors, str(k)), model, lift, own_task)
            )
            for k, own in enumerate(saved["members"])
        ]
        return EnsemblePredictor.of(task, members)
    preprocessor = _preprocessor(saved, task, lift)
    if saved["model"] == Trees.name and saved["plugin"] is None:
        return TreesPredictor.from_state(task, preprocessor, Trees(**saved["options"]), tensors)
    if version < 4:
        preprocessor = _with_stored_nodes(preprocessor, saved, tensors, task)
    entry, shapes = _entry(saved, model), task.shapes(preprocessor, saved["rank"])
    adapted = saved["input_width"], saved.get("adaptation", "published")
    try:
        with torch.random.fork_rng(devices=[]):
            network = Network(entry(**saved["options"]), Head(**saved["head"]), shapes, *adapted)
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
    return (InContextPredictor if entry.in_context else NetworkPredictor)(task, preprocessor, network.eval())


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
    if isinstance(model, Mapping):
        model = model.get(saved.get("name"), list(model.values()))
    if isinstance(model, list | tuple):
        model = next((each for each in model if resolve(each)[0].name == name), None)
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


def _preprocessor(saved: dict[str, Any], task: Task, lift: Lift) -> Preprocessor:
    def encoders(kind: str) -> dict[int, ColumnEncoder]:
        return {int(rank): ColumnEncoder.from_dict(own) for rank, own in saved[kind].items()}

    liftings: Any = [_lifting(name, digest, lift) for name, digest in saved["liftings"]]
    encodings, summary = Encodings(**saved["encodings"]), EdgeSummary(**saved["summary"])
    return Preprocessor(
        StructureTransform(**saved["structure"], encodings=encodings, liftings=liftings, summary=summary),
        encoders("features"),
        encoders("flows"),
        saved["label_inputs"] and LabelInputs(task, **saved["label_inputs"]),
        Schema.from_dict(saved["schema"]),
        saved["extent"] and Extent(**saved["extent"]),
        saved["items"] and ItemEncoder.from_dict(saved["items"]),
    )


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
    saved |= {"landmarks": structure.pop("landmarks"), "labels": inputs.pop("labels", None)}
    saved |= json.loads(tensors.pop("(nodes)").numpy().tobytes()) if "(nodes)" in tensors else {}
    if version < 2:
        saved |= {"input_width": None, "kind": "classification" if "classes" in saved["task"] else "regression"}
    if counts := saved["task"].pop("counts", None):  # the probabilities themselves were shifted
        saved["task"]["bias"] = (-saved["task"].pop("balance") * np.log(counts)).tolist()
    liftings, encodings = [[name, None] for name in structure.pop("liftings")], structure.pop("encodings")
    saved |= inputs | {"plugin": None, "structure": structure, "encodings": encodings, "liftings": liftings}
    columns = {rank: [*own["numeric"], *own["categories"]] for rank, own in saved["features"].items()}
    schema = Schema.of_columns(columns, {rank: list(own["categories"]) for rank, own in saved["features"].items()})
    saved |= {"schema": schema.to_dict(), "summary": {}} | dict.fromkeys(["label_inputs", "extent", "items"])


def _with_stored_nodes(
    fitted: Preprocessor, saved: dict[str, Any], tensors: dict[str, Tensor], task: Task
) -> Preprocessor:
    """With the positions and labels that an earlier version kept of its training graph."""
    if nodes := saved["landmarks"]:
        if "coordinates" in nodes:
            arrays: Any = np.array(nodes["coordinates"], np.float32), None
        else:
            arrays = tensors.pop("(coordinates)").numpy(), tensors.pop("(local encodings)").numpy()
        fitted = replace(fitted, structure=replace(fitted.structure, positions=StoredPositions(nodes["ids"], *arrays)))
    if nodes := saved["labels"]:
        shown = task.as_inputs(torch.tensor(nodes["labels"]))
        labels = LabelInputs(task, (), shown.shape[1], nodes.get("spread", 0), shown=shown, ids=nodes["ids"])
        fitted = replace(fitted, labels=labels)
    return fitted
