"""The ``loops`` readout against a plain wave network, each trained by `train`, with validation."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cocycle.audit.interventions import intervened
from cocycle.audit.ridge import degree_features, ridge
from cocycle.audit.runs import Measured, StudyRun
from cocycle.data import Dataset
from cocycle.training import model_file, train
from cocycle.training.callbacks import Monitor
from cocycle.training.metrics import METRICS
from cocycle.training.predictor import NetworkPredictor

TARGETS = {"regular": "triangles", "universe": "log_triangles", "frustrated": "frustrated"}
_SHARED = {"width": 32, "depth": 2, "pooling": "mean", "lr": 0.01, "schedule": "cosine", "epochs": 60}
_LOOPS = _SHARED | {"readout": "loops"}
_GENERAL = _SHARED | {"depth": 4, "maps": "general", "stalk": 2, "readout": "mlp"}
_ROTATING = _SHARED | {"width": 16, "depth": 5, "maps": "orthogonal", "stalk": 2, "step": 1.2, "dropout": 0}
READOUT_OPTIONS: dict[
    tuple[str, str], dict[str, Any]
] = {  # the options of nsp, chosen on the validation graphs of seed 0
    ("regular", "loops"): _LOOPS,
    ("regular", "plain"): _GENERAL,
    ("universe", "loops"): _LOOPS,
    ("universe", "plain"): _GENERAL | {"degree": True},
    ("frustrated", "loops"): _LOOPS,
    ("frustrated", "plain"): _ROTATING | {"epochs": 150},
}
# Runs with these options were stored before there were variants.
_FIRST_OPTIONS = ("f04b3dd5", "e56ed0bd", "0de80143", "2f8315d9", "e25e284a", "12850c4c")


def variant(data: str, model: str) -> str:
    """A digest of a run's options, so that runs made with others are not taken for its own."""
    digest = hashlib.sha256(
        json.dumps([data, model, READOUT_OPTIONS[data, model]], sort_keys=True).encode()
    ).hexdigest()[:8]
    return "" if digest in _FIRST_OPTIONS else digest


@dataclass(frozen=True)
class ReadoutRun(StudyRun):
    model: str
    epochs: int
    variant: str = ""

    tests = ("many",)

    def load(self, root: Path | None) -> Dataset:
        return self._load(root, TARGETS[self.data], validation=self.many // 2)

    def measure(self, data: Dataset, weights: bytes, monitor: Monitor) -> Measured:
        """R² on the test graphs. The model is saved as any other, so that it can be audited."""
        if not weights:
            options: dict[str, Any] = READOUT_OPTIONS[self.data, self.model].copy()
            options["epochs"] = options["patience"] = self.epochs
            result = train(data, "nsp", seed=self.seed, callbacks=monitor.callbacks, progress=False, **options)
            weights = model_file.serialize(result.model)
        model = model_file.from_contents(*model_file.FORMAT.loads(weights, Path(f"runs/{self}.safetensors")))
        assert data.target is not None and data.target.numbers is not None
        truth, (seen, _, test) = data.target.numbers, data.splits[0]
        assert isinstance(model, NetworkPredictor)
        flattened = replace(model, network=intervened(model.network)["flattened"])
        degrees = degree_features(data.complex)
        predictions = {
            "score": model.predict(data).prediction.to_numpy()[test],
            "flattened": flattened.predict(data).prediction.to_numpy()[test],
            "ridge": ridge(degrees[seen], truth[seen], degrees[test]),
        }
        scores = {name: METRICS["r2"](each, truth[test]) for name, each in predictions.items()}
        return Measured([{"test": "many"} | scores], weights=weights)
