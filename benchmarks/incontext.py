"""The in-context model beside its controls. Finished scores are kept under --out, so it can be resumed."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import torch
from timing import arguments, medians, memory_rise, print_table

import cocycle
from cocycle import Dataset, files
from cocycle.data import Split
from cocycle.data.splitting.splits import SplitOptions
from cocycle.incontext.scores import centre_cosines
from cocycle.training.callbacks import Monitor
from cocycle.training.config import Candidate
from cocycle.training.experiment import Experiment, FitSpec

DRAWS, SPLITS = 10, 3
COLUMNS = ("incontext", "untrained", "nearest centre", "label propagation", "gcn")


def table(folder: str, edges: str, nodes: str, target: str, **reading: Any) -> Dataset:
    return cocycle.load(given.data / folder / edges, nodes=given.data / folder / nodes, target=target, **reading)


def counties() -> Dataset:
    """Every fifth row tests, and the rows after those validate."""
    data = table("tabular/us-county", "edges.csv", "nodes.csv", "UnemploymentRate")
    place = np.arange(data.count(0)) % 5
    return replace(data, splits=(Split.of(place > 1, place == 1, place == 0),), metric="r2")


def block_model(classes: int, size: int, degree: int, homophily: float, signal: float, features: int) -> Dataset:
    rng, y = np.random.default_rng(0), np.arange(classes * size) // size
    sources = np.arange(len(y)).repeat(degree // 2)
    inside, anywhere = (
        y[sources] * size + rng.integers(size, size=len(sources)),
        rng.integers(len(y), size=len(sources)),
    )
    edges = np.column_stack([sources, np.where(rng.random(len(sources)) < homophily, inside, anywhere)])
    x = signal * rng.normal(size=(classes, features))[y] / features**0.5 + rng.normal(size=(len(y), features))
    return Dataset.of(cocycle.graph(edges, x=x.astype(np.float32)), y)


def regions(G: nx.Graph, classes: int) -> Dataset:
    """The class of a node is the nearest of some random nodes, and its heavy-tailed features say a little of that."""
    G, rng = nx.convert_node_labels_to_integers(G), np.random.default_rng(0)
    cells = nx.voronoi_cells(G, rng.choice(len(G), classes, replace=False).tolist())
    y = np.zeros(len(G), np.int64)
    for label, members in enumerate(cells.values()):
        y[list(members)] = label
    x = 0.3 * rng.normal(size=(classes, 16))[y] + rng.standard_t(3, size=(len(y), 16))
    return Dataset.of(cocycle.graph(list(G.edges), x=x), y)


SETS: dict[str, dict[str, Callable[[], Dataset]]] = {
    "main": {
        "Cora": lambda: cocycle.load("planetoid:Cora", root=given.root),
        "Photo": lambda: cocycle.load(given.data / "amazon/photo.npz", directed=False),
        "Computers": lambda: cocycle.load(given.data / "amazon/computers.npz", directed=False),
        "Minesweeper": lambda: cocycle.load("heterophilous:Minesweeper", root=given.root),
        "Tolokers": lambda: cocycle.load("heterophilous:Tolokers", root=given.root),
    },
    "more": {
        "Cora co-authorship": lambda: cocycle.load(given.data / "hypergraphs/cora-coauthorship.npz"),
        "LastFM": lambda: table("graphs/lastfm-asia", "edges.csv", "target.csv", "target"),
        "US counties": counties,
        "Cora-ML": lambda: cocycle.load(given.data / "directed/cora_ml.npz"),
        "Wisconsin": lambda: cocycle.load("webkb:Wisconsin", root=given.root),
        "Filtered Chameleon": lambda: cocycle.load(given.data / "heterophilous/chameleon_filtered"),
        "High school": lambda: cocycle.load(given.data / "hypergraphs/contact-high-school-classes"),
        "Senate": lambda: cocycle.load(given.data / "hypergraphs/senate-committees"),
    },
    "synthetic": {
        "200 classes": lambda: block_model(200, 15, 8, 0.8, 3, 64),
        "Degree 120": lambda: block_model(6, 400, 120, 0.25, 1, 32),
        "2,000 dense features": lambda: block_model(6, 300, 6, 0.6, 4, 2000),
        "Tree": lambda: regions(nx.barabasi_albert_graph(2000, 1, seed=0), 6),
        "Cubic grid": lambda: regions(nx.grid_graph((13, 13, 13)), 8),
    },
}
ONLY_ALL_LABELS = ("Minesweeper", "Tolokers", "US counties")


@cache
def experiment(group: str, name: str, shots: int | None) -> Experiment:
    data = loaded(group, name)
    runs, split = DRAWS if shots else 1 if name == "US counties" else SPLITS, None
    if name == "Cora co-authorship" and not shots:  # as is usual for hypergraphs
        split = "50/25/25"
    metric = data.metric if name in ONLY_ALL_LABELS else "accuracy"
    return Experiment.of(data, None, metric, SplitOptions(runs, split=split, shots=shots))


@cache
def loaded(group: str, name: str) -> Dataset:
    return SETS[group][name]()


def measure(shared: Experiment, number: int, column: str) -> list[float]:
    """The test score; and for probabilities of the in-context model, the mean confidence and the calibration error."""
    fold, model = shared.fold(number), Candidate.of("incontext", {"weights": given.weights})
    train, _, test = fold.split
    if column == "nearest centre":
        if not fold.task.num_classes:
            return [np.nan]
        views = shared.estimator(FitSpec(model, number)).views()
        view = views.cosine["far" if shared.data.columns_of(0).names else "position"]
        cosines = centre_cosines(
            view, torch.from_numpy(train), fold.task.as_inputs(fold.task.encode(fold.truth[train]))
        )
        return [fold.metric(cosines.softmax(1).numpy()[test], fold.truth[test])]
    if column == "incontext":
        (estimator := shared.estimator(FitSpec(model, number))).fit(fold, Monitor())
        p, truth = estimator.predict(fold)[test], fold.truth[test]
        if not fold.task.num_classes:
            return [fold.metric(p, truth)]
        gaps = np.bincount((10 * p.max(1)).astype(int), p.max(1) - (p.argmax(1) == truth))
        return [fold.metric(p, truth), gaps.sum() / len(p), np.abs(gaps).sum() / len(p)]
    if column == "untrained":
        spec = FitSpec(model.with_options({"weights": "untrained"}), number)
    elif column == "label propagation":
        spec = FitSpec(model, number, baseline="label_propagation")
    else:
        spec = FitSpec(Candidate.of("unigcnii" if shared.data.complex.domain == "hypergraph" else "gcn", {}), number)
    return [spec.run(shared, None, Monitor()).tests[shared.metric_name]]


def stored(group: str, name: str, shots: int | None, column: str) -> np.ndarray:
    file = given.out / f"{name}-{shots or 'all'}-{column}.json"
    if not file.exists():
        shared = experiment(group, name, shots)
        runs = [measure(shared, number, column) for number in range(len(shared.plan.splits))]
        files.write({file: json.dumps(runs).encode()})
    return 100 * np.mean(json.loads(file.read_text()), axis=0)


def scores(group: str) -> Iterator[list[str]]:
    yield ["%", "Labels a class", *given.columns, "Confidence − accuracy", "Calibration error"]
    for name in (name for name in SETS[group] if not given.sets or name in given.sets):
        for shots in (None,) if name in ONLY_ALL_LABELS else (1, 5, None):
            found = [stored(group, name, shots, column)[0] for column in given.columns]
            calibration = stored(group, name, shots, "incontext")[1:] if "incontext" in given.columns else ()
            yield [name, str(shots or "all"), *(f"{x:.1f}".replace("nan", "") for x in (*found, *calibration))]
        experiment.cache_clear()


def speed() -> Iterator[list[str]]:
    yield ["Seconds", "Nodes", "Edges", "`train`", "`predict`", "Its memory, MB"]
    generated = {f"Generated {size}": block_model(10, size, 20, 0.6, 2, 64) for size in (1000, 10_000)}
    for name, data in {"Photo": loaded("main", "Photo"), **generated}.items():
        model = cocycle.train(data, "incontext", progress=False).model
        jobs = {
            "train": lambda data=data: cocycle.train(data, "incontext", progress=False),
            "predict": lambda data=data, model=model: model.predict(data),
        }
        seconds = medians(jobs, rounds=1 if data.count(0) > 50_000 else 3, warm_up=0).values()
        memory = memory_rise(jobs["predict"])[1]
        yield [name, *(f"{n:,}" for n in data.complex.counts), *(f"{s:.1f}" for s in seconds), f"{memory:,.0f}"]


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", choices=[*SETS, "speed"], default=[*SETS, "speed"])
    parser.add_argument("--columns", nargs="+", choices=COLUMNS, default=COLUMNS)
    parser.add_argument("--sets", nargs="+", help="only these data sets")
    parser.add_argument("--weights", default="shipped")
    given = parser.parse_args()
    for title in given.tables:
        rows = speed() if title == "speed" else scores(title)
        print_table(next(rows), rows)
        print()
