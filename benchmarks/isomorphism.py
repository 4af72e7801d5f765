"""Telling graphs apart with GAUGE, on randomly signed Laplacian eigenvectors, beside an MLP on the same."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.stats import binomtest
from timing import arguments, print_table

import cocycle
from cocycle.data import Attributes, Split, Target
from cocycle.testing import Relabel

FAMILIES = ["csl", "sr16622", "sr251256", "sr261034", "sr281264", "sr291467", "sr351899"]
EIGENVECTORS, FOLDS = 16, 5
TRAINING, VALIDATION, TEST = 900, 100, 300  # copies
OPTIONS = {"epochs": 10, "pooling": "mean", "progress": False}


def copies(K: cocycle.Complex, labels: np.ndarray, parts: list[np.ndarray]) -> cocycle.Dataset:
    """Each mention of a graph is a new copy, with its own numbering, and so its own eigenvectors, and its own signs."""
    chosen = np.concatenate(parts)
    K = replace(Relabel()(K[chosen]).complex, given_ids=None)
    signs = 2.0 * torch.randint(2, (len(K), EIGENVECTORS)) - 1
    x = cocycle.encodings.laplacian_eigenvectors(K, EIGENVECTORS) * (K.membership().T @ signs)
    data = cocycle.Dataset(K, {0: Attributes.of(x.numpy(), "x")}, Target.of(labels[chosen], "graph", None, True))
    return replace(data, splits=(Split(*np.split(np.arange(len(K)), np.cumsum([len(part) for part in parts[:2]]))),))


def datasets(folder: Path, name: str) -> Iterator[cocycle.Dataset]:
    """CSL is cross-validated. A strongly regular graph is its own class, so only its copies can be held out."""
    torch.manual_seed(0)
    K = cocycle.load(folder / f"{name}.g6").complex
    if name != "csl":
        yield copies(K, np.arange(len(K)), [np.arange(count) % len(K) for count in (TRAINING, VALIDATION, TEST)])
        return
    labels = np.loadtxt(folder / "csl_labels.txt", int)
    folds = [np.argsort(labels, kind="stable")[k::FOLDS] for k in range(FOLDS)]
    for k in range(FOLDS):
        test, validation, *rest = folds[k:] + folds[:k]
        yield copies(K, labels, [np.resize(np.concatenate(rest), TRAINING), validation, test])


def row(name: str) -> list[str]:
    source, right, tested = cocycle.load_pretrained(given.pretrained), np.zeros(4), 0
    size = {key: source.settings[key] for key in ("width", "frame_rank")}
    for data in datasets(given.folder, name):
        adapted = cocycle.train(data, pretrained=source, **OPTIONS)
        scratch = cocycle.train(data, "gauge", **size, **OPTIONS)
        scores = adapted.baselines["constant"], adapted.baselines["features"], adapted.test, scratch.test
        count = len(data.splits[0].test)
        right, tested = right + [count * score.mean for score in scores], tested + count
    tests = [binomtest(round(count), tested) for count in right]
    cells = ["{:.1f} ({:.0f}–{:.0f})".format(*100 * np.array([t.statistic, *t.proportion_ci()])) for t in tests]
    return [f"`{name}`", str(len(adapted.model.task.classes)), cells[0].split()[0], *cells[1:]]


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("folder", type=Path, help="holds the graph6 files and csl_labels.txt")
    parser.add_argument("pretrained", type=Path, help="what cocycle pretrain wrote")
    parser.add_argument("--data", nargs="+", default=FAMILIES, choices=FAMILIES)
    given = parser.parse_args()
    print_table(["Family", "Classes", "Constant", "MLP", "Pretrained, adapted", "From scratch"], map(row, given.data))
