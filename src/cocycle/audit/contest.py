"""The ``loops`` readout against a plain wave network, each trained by `train`, with validation."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cocycle import files
from cocycle.audit.interventions import intervened
from cocycle.audit.protocol import Row, Sample
from cocycle.audit.ridge import degree_features, ridge
from cocycle.training import load_model, train
from cocycle.training.metrics import METRICS
from cocycle.training.storage import serialize

TARGETS = {"regular": "triangles", "universe": "log_triangles", "frustrated": "frustrated"}
_SHARED = {"width": 32, "depth": 2, "pooling": "mean", "lr": 0.01, "schedule": "cosine", "epochs": 60}
_LOOPS = _SHARED | {"readout": "loops"}
_GENERAL = _SHARED | {"depth": 4, "maps": "general", "stalk": 2, "readout": "mlp"}
_ROTATING = _SHARED | {"width": 16, "depth": 5, "maps": "orthogonal", "stalk": 2, "step": 1.2, "dropout": 0}
CONTESTS: dict[tuple[str, str], dict[str, Any]] = {  # the options of nsp, chosen on the validation graphs of seed 0
    ("regular", "loops"): _LOOPS,
    ("regular", "plain"): _GENERAL,
    ("universe", "loops"): _LOOPS,
    ("universe", "plain"): _GENERAL | {"degree": True},
    ("frustrated", "loops"): _LOOPS,
    ("frustrated", "plain"): _ROTATING | {"epochs": 150},
}


@dataclass(frozen=True)
class Contest(Sample):
    model: str
    epochs: int

    def measure(self, root: Path | None, weights: Path) -> list[Row]:
        """R² on the test graphs. The model is saved as any other, so that it can be audited."""
        data = self.load(root, TARGETS[self.data], validation=self.many // 2)
        if not weights.exists():
            options: dict[str, Any] = CONTESTS[self.data, self.model] | {"epochs": self.epochs, "patience": self.epochs}
            trained = train(data, "nsp", seed=self.seed, progress=False, **options).model
            files.write({weights: serialize(trained)}, overwrite=True)
        assert data.target is not None and data.target.numbers is not None
        model, truth, (seen, _, test) = load_model(weights), data.target.numbers, data.splits[0]
        flattened, degrees = (
            replace(model, network=intervened(model.network)["flattened"]),
            degree_features(data.complex),
        )
        predictions = {
            "score": model.predict(data).prediction.to_numpy()[test],
            "flattened": flattened.predict(data).prediction.to_numpy()[test],
            "ridge": ridge(degrees[seen], truth[seen], degrees[test]),
        }
        return [{"test": "many"} | {name: METRICS["r2"](each, truth[test]) for name, each in predictions.items()}]
