"""How networks train on molecules and on meshes, unless the user says otherwise. Validation scores chose the rules."""

from typing import Any

import numpy as np

from cocycle.catalogue import Architecture
from cocycle.topology import Domain
from cocycle.training.tasks import Fold

VERTICES_PER_STEP, MESH_STEPS = 2048, 1200
MOLECULE_STEPS = 250
EXACT_FEATURES = {"dropout": 0.0, "input_dropout": 0.0, "weight_decay": 0.0, "lr": 0.01, "schedule": "one_cycle"}


def suited_to_molecules(model: Architecture, fold: Fold) -> dict[str, Any]:
    """Few molecules get more epochs, so that there are enough steps."""
    count = len(fold.split.train)
    size = 64 if count < 5000 else 128
    epochs = int(np.clip(MOLECULE_STEPS // -(-count // size), 20, 80))
    chosen = EXACT_FEATURES | {"optimizer": "muon", "readout": "mlp"}
    chosen |= {"batch_size": size, "epochs": epochs, "patience": epochs}
    return chosen | {"width": 48} if _is_deep_and_built_in(model) else chosen


def suited_to_meshes(model: Architecture, fold: Fold) -> dict[str, Any]:
    """A part of a shape is known by a wide region around it."""
    K, meshes = fold.data.complex, fold.training_size()[1]
    size = int(np.clip(min(VERTICES_PER_STEP * len(K) // K.count(0), meshes // 8), 1, 32))
    epochs = int(np.clip(MESH_STEPS * size // meshes, 20, 300))
    chosen = EXACT_FEATURES | {"pooling": "mean", "batch_size": size, "epochs": epochs, "patience": epochs}
    if _is_deep_and_built_in(model):
        chosen |= {"width": 32, "depth": 8 if model.on_trunk and fold.rank is not None else 3}
    return chosen


def _is_deep_and_built_in(model: Architecture) -> bool:
    """The size of any other model is its author's choice."""
    return model.plugin is None and (model.on_trunk or model.domain is Domain.CELL)
