"""Telling graphs apart with GAUGE, on randomly signed Laplacian eigenvectors, beside an MLP on the same."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from timing import arguments, print_table

import cocycle
from cocycle.data import Attributes, Target
from cocycle.testing import Relabel
from cocycle.training import load_pretrained

EIGENVECTORS = 16
FAMILIES = {"sr16622": 50, "sr251256": 10, "sr261034": 10, "sr281264": 25, "sr291467": 5, "sr351899": 5}  # copies
RECIPE = {"folds": 5, "epochs": 100, "patience": 30, "validate_every": 5, "pooling": "mean", "progress": False}


def with_eigenvectors(K: cocycle.Complex, labels: np.ndarray) -> cocycle.Dataset:
    signs = 2.0 * torch.randint(2, (len(K), EIGENVECTORS)) - 1
    x = cocycle.encodings.laplacian_eigenvectors(K, EIGENVECTORS) * (K.membership().T @ signs)
    return cocycle.Dataset(K, {0: Attributes.of(x.numpy(), "eigenvectors")}, Target.of(labels, "graph", None, True))


def dataset(folder: Path, name: str) -> cocycle.Dataset:
    """A strongly regular graph is its own class, so its held-out copies are random relabellings."""
    torch.manual_seed(0)
    K = cocycle.load(folder / f"{name}.g6").complex
    if name == "csl":
        return with_eigenvectors(K, np.loadtxt(folder / "csl_labels.txt", int))
    copies = [replace(Relabel(seed)(K).complex, given_ids=None) for seed in range(FAMILIES[name])]
    return with_eigenvectors(cocycle.batch(copies), np.tile(np.arange(len(K)), len(copies)))


def row(name: str) -> list[str]:
    data, source = dataset(given.folder, name), load_pretrained(given.pretrained)
    adapted, size = cocycle.train(data, pretrained=source, **RECIPE), ("width", "frame_rank")
    scratch = name == "csl" and cocycle.train(data, "gauge", **{key: source.settings[key] for key in size}, **RECIPE)
    scores = adapted.baselines["features"], adapted.test, scratch.test if scratch else ""
    return [f"`{name}`", str(len(data.complex)), f"{1 / len(adapted.model.task.classes):.4f}", *map(str, scores)]


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("folder", type=Path, help="holds the graph6 files and csl_labels.txt")
    parser.add_argument("pretrained", type=Path, help="what cocycle pretrain wrote")
    parser.add_argument("--data", nargs="+", default=["csl", *FAMILIES], choices=["csl", *FAMILIES])
    given = parser.parse_args()
    print_table(["Family", "Graphs", "Chance", "MLP", "Pretrained, adapted", "From scratch"], map(row, given.data))
