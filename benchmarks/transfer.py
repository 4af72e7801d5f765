"""Whether pretraining GAUGE, and its Dirichlet loss, help. Finished work is kept under --out, so it can be resumed."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from timing import arguments, print_table

import cocycle
from cocycle import files
from cocycle.training import Pretrained, Score, pretrain
from cocycle.training.pretraining.pretrain import spreads
from cocycle.training.pretraining.projection import FeatureProjection

SIZE = {"width": 64, "frame_rank": 8}
SOURCES = ("actor", "graphs/lastfm-asia/edges.csv", "webkb:Wisconsin", "tu:MUTAG")
TARGETS = {"Cora": "planetoid:Cora", "Chameleon": "heterophilous/chameleon_filtered"}
CONFIGS = {
    "usual": {},
    "brief": {"epochs": 2},
    "fast": {"epochs": 2, "lr": 0.003},
    "shallow": {"epochs": 2, "lr": 0.003, "fanouts": "20,10"},
    "bare": {"epochs": 2, "lr": 0.003, "residual": False},
    "bare-brief": {"epochs": 2, "residual": False},
}
METHODS = ("pretrained", "random", "scratch", "gcn")
LEARNING_RATES = (0.001, 0.003, 0.01, 0.03)
RUNS, TUNING_RUNS, TUNING_SEED = 5, 2, 1
FEW_SHOT = {"epochs": 200, "patience": 60, "validate_every": 10, "batch_size": 512}


@cache
def load(name: str) -> cocycle.Dataset:
    return cocycle.load(given.data / name if "/" in name else name, root=given.root)


@cache
def pretrained(config: str) -> Pretrained:
    return pretrain(*map(load, SOURCES), out=given.out / "pretrained" / config, **SIZE, **CONFIGS[config])


def result(target: str, method: str, **options: Any) -> dict[str, Any]:
    """What `cocycle train --json` would print. A method is one of `METHODS` or of `CONFIGS`, or random-CONFIG."""
    file = given.out / ("-".join([target, method, *(f"{key}={options[key]}" for key in sorted(options))]) + ".json")
    if not file.exists():
        if method in ("scratch", "gcn"):
            options |= {"model": "gcn", "width": SIZE["width"]} if method == "gcn" else {"model": "gauge", **SIZE}
        else:
            config = method.removeprefix("random-")
            source = pretrained(config if config in CONFIGS else "usual")
            options["pretrained"] = source.unpretrained() if method.startswith("random") else source
        found = cocycle.train(load(TARGETS[target]), progress=False, **options).to_dict()
        files.write({file: json.dumps(found).encode()}, overwrite=True)
    return json.loads(file.read_text())


def percent(runs: Any, sign: str = "") -> str:
    score = Score(tuple(100 * np.asarray(runs)))
    return f"{score.mean:{sign}.1f} ± {score.interval[1] - score.mean:.1f}"


def gain(score: dict[str, Any], over: dict[str, Any]) -> str:
    """Both saw the same splits, so the interval is that of the paired differences."""
    return percent(np.subtract(score["runs"], over["runs"]), "+")


def learning_rate(target: str, method: str) -> float:
    def validation(lr: float) -> float:
        return result(target, method, shots=5, lr=lr, seed=TUNING_SEED, runs=TUNING_RUNS, **FEW_SHOT)["validation"][
            "mean"
        ]

    return max(LEARNING_RATES, key=validation)


def few_shot(target: str, method: str, shots: int, like: str | None = None) -> dict[str, Any]:
    return result(target, method, shots=shots, lr=learning_rate(target, like or method), runs=RUNS, **FEW_SHOT)


def zero_shot(target: str, config: str) -> dict[str, Any]:
    return result(target, config, task="link", shots=0, runs=RUNS, epochs=100, patience=20, validate_every=5)


def shots() -> Iterator[list[str]]:
    yield ["Accuracy, %", *METHODS, "pretrained − random"]
    for target in given.targets:
        for count in (1, 5):
            scores = [few_shot(target, method, count)["test"] for method in METHODS]
            yield [f"{target}, {count}-shot", *(percent(score["runs"]) for score in scores), gain(*scores[:2])]
        yield [f"{target}, learning rate", *(str(learning_rate(target, method)) for method in METHODS), ""]


def links() -> Iterator[list[str]]:
    yield ["%", "pretrained", "random", "pretrained − random", "scratch", "gcn", "Adamic–Adar"]
    for target in given.targets:
        trained = {"task": "link", "runs": RUNS, "lr": 0.01, "epochs": 100, "validate_every": 5}
        results = [zero_shot(target, "usual"), *(result(target, method, **trained) for method in METHODS[2:])]
        for name, metric in (("AUC", None), ("AP", "average_precision")):
            zero, *others = (found["other_metrics"][metric] if metric else found for found in results)
            pair, heuristic = (zero["test"], zero["baselines"]["unpretrained"]), zero["baselines"]["adamic_adar"]
            rest = [percent(score["runs"]) for score in (*(found["test"] for found in others), heuristic)]
            yield [f"{target}, {name}", *(percent(score["runs"]) for score in pair), gain(*pair), *rest]


def dirichlet() -> Iterator[list[str]]:
    yield ["λ", "Validation accuracy, %", "Test accuracy, %", "Test − that of λ = 0"]
    options = {"runs": RUNS, "lr": 0.01, "epochs": 60, "patience": 20, "validate_every": 2}
    for weight in (0, 0.01, 0.1, 1):
        found, without = (result("Cora", "scratch", dirichlet=some, **options) for some in (weight, 0))
        scores = (percent(found[part]["runs"]) for part in ("validation", "test"))
        yield [str(weight), *scores, gain(found["test"], without["test"]) if weight else ""]


def ablations() -> Iterator[list[str]]:
    yield ["On Cora, %", "5-shot accuracy", "− random", "Zero-shot AUC", "− random"]
    for config in CONFIGS:
        method = "pretrained" if config == "usual" else config
        bare = "residual" in CONFIGS[config]  # another architecture, so it has its own learning rate and control
        adapted = few_shot("Cora", method, 5, None if bare else "pretrained")["test"]
        control = few_shot("Cora", "random-bare" if bare else "random", 5)["test"]
        zero = zero_shot("Cora", config)
        pairs = (adapted, control), (zero["test"], zero["baselines"]["unpretrained"])
        yield [config, *(text for score, over in pairs for text in (percent(score["runs"]), gain(score, over)))]


@torch.no_grad()
def collapse() -> Iterator[list[str]]:
    """Shuffling the nodes' features leaves the edges with nothing to say about them."""
    yield ["On Cora", "Loss", "Loss, features shuffled", "Spread of embeddings", "Spread of coordinates"]
    data, networks = load(TARGETS["Cora"]), {config: pretrained(config) for config in CONFIGS}
    x, rng = torch.tensor(data.attributes[0].numbers.to_numpy()).float(), np.random.default_rng(0)
    x = FeatureProjection.fit(x, networks["usual"].course.input_width, "projection", rng)(x)
    graphs = [data.complex.with_features({0: rows}) for rows in (x, x[rng.permutation(len(x))])]
    for name, source in {"random": networks["usual"].unpretrained(), **networks}.items():
        model = source.model()
        losses = (model.with_loss(K)[1] / source.architecture.dirichlet for K in graphs)
        yield [name, *(f"{value:.3f}" for value in (*losses, *spreads(model.eval().trace(graphs[0]))))]


if __name__ == "__main__":
    tables = {table.__name__: table for table in (shots, links, dirichlet, ablations, collapse)}
    parser = arguments(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    given = parser.parse_args()
    for name in given.tables:
        rows = tables[name]()
        print_table(next(rows), rows)
        print()
