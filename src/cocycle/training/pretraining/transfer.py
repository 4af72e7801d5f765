"""How a pretrained network enters an experiment."""

from dataclasses import asdict
from typing import Any

import torch

from cocycle.catalogue import Architecture
from cocycle.errors import InputError
from cocycle.training.fitting.adapter import Adapted
from cocycle.training.fitting.network import Network
from cocycle.training.fitting.settings import Settings
from cocycle.training.inputs.encoders import Inputs
from cocycle.training.pretraining.pretrained import Pretrained
from cocycle.training.task import Classification, Link, Task

ADAPTATION = {"lr": 0.01, "pooling": "mean"}


def inherited(source: Pretrained) -> dict[str, Any]:
    """The defaults for adapting a network. The input map is new, so its dropout is suited to the data as usual."""
    return {name: value for name, value in asdict(source.architecture).items() if name != "input_dropout"} | ADAPTATION


def require_same_weights(source: Pretrained, wanted: Architecture) -> None:
    def shapes(model: Architecture) -> dict[str, torch.Size]:
        with torch.device("meta"):
            return {name: value.shape for name, value in model.build({0: 1}, {}).state_dict().items()}

    if shapes(wanted) != shapes(source.architecture):
        was = asdict(source.architecture)
        changed = ", ".join(f"{name}={was[name]}" for name, value in asdict(wanted).items() if value != was[name])
        raise InputError(
            f"The network was pretrained with {changed}, and its weights do not fit these other options. "
            "Leave them out, or pretrain again."
        )


def fresh_network(
    settings: Settings, inputs: Inputs, task: Task, rank: int | None, source: Pretrained | None
) -> Network:
    """From a source, a head for links starts as the identity: untrained, it ranks pairs by the embeddings' cosine."""
    input_width = source.course.input_width if source else None
    classifies = isinstance(task, Classification)
    network = Network(
        settings.architecture, settings.head, inputs, task.outputs, rank, task.oriented, input_width, classifies
    )
    if source and isinstance(network.model, Adapted):
        source.fill(network.model.frozen)
        if isinstance(task, Link) and settings.head.readout == "linear":
            weight, bias = network.readout.parameters()
            torch.nn.init.eye_(weight), torch.nn.init.zeros_(bias)
    return network
