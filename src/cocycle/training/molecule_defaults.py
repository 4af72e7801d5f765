"""How networks train on molecules, unless the user says otherwise."""

from typing import Any

import numpy as np

from cocycle.catalogue import Architecture
from cocycle.training.tasks import Fold


def suited_to_molecules(model: Architecture, fold: Fold) -> dict[str, Any]:
    """Their features are exact, so none is dropped."""
    count = len(fold.split.train)
    epochs = int(np.clip(1500 / count**0.5, 15, 80))
    chosen = {"dropout": 0.0, "input_dropout": 0.0, "weight_decay": 0.0, "lr": 0.003, "schedule": "one_cycle"}
    return chosen | {"readout": "mlp", "batch_size": 64 if count < 5000 else 128, "epochs": epochs, "patience": epochs}
