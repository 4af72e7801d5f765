"""Predict where a drifting buoy goes next, with SCoNe, and show that the edges' orientations do not matter.

Usage: python examples/ocean_drifters.py ocean_drifters.npz
"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch

import cocycle
from cocycle.catalogue.simplicial import scone
from cocycle.testing import Reorient


def without_backtracks(path: list[int]) -> list[int]:
    kept: list[int] = []
    for node in path:
        kept = kept[:-1] if kept[-2:-1] == [node] else [*kept, node]
    return kept


def read(file: Path) -> tuple[cocycle.Complex, list[list[int]]]:
    with np.load(file) as arrays:
        sea = cocycle.simplicial_complex([*arrays["edges"], *arrays["triangles"]], nodes=len(arrays["pos"]))
        paths = [
            without_backtracks(arrays["trajectory_nodes"][a:b].tolist()) for a, b in pairwise(arrays["trajectory_ptr"])
        ]
    return sea, [path for path in paths if len(path) >= 5]


def flow(sea: cocycle.Complex, path: list[int]) -> torch.Tensor:
    """+1 on an edge for each step along it, and −1 for each step against it."""
    B, steps = sea.boundary(1).to_dense(), torch.tensor(list(pairwise(path)))
    on_edge = B[steps[:, 0]].abs() * B[steps[:, 1]]
    return on_edge.sum(0)[:, None]


def accuracy(sea: cocycle.Complex, paths: list[list[int]], epochs: int = 200, seed: int = 0) -> float:
    """Train on 80% of the paths to pick the last node among the neighbours of the one before; test on the rest."""
    torch.manual_seed(seed)
    order = [paths[i] for i in torch.randperm(len(paths))]
    layers = torch.nn.ModuleList(scone(scale=False).build(16, inputs) for inputs in (1, 16, 16)).double()
    score = torch.nn.Linear(16, 1, bias=False).double()
    adjacent = sea.upper(0).to_dense() > 0

    def problem(some: list[list[int]]) -> tuple[cocycle.Complex, torch.Tensor, torch.Tensor]:
        K = cocycle.batch([sea.with_features({1: flow(sea, path[:-1])}) for path in some])
        return K, adjacent[[path[-2] for path in some]], torch.tensor([path[-1] for path in some])

    def logits(K: cocycle.Complex, allowed: torch.Tensor) -> torch.Tensor:
        h = K.features
        for layer in layers:
            h = layer(K, h)
        return (K.boundary(1) @ score(h[1])).view_as(allowed).masked_fill(~allowed, -torch.inf)

    cut = len(paths) * 4 // 5
    (*train, train_truth), (*test, test_truth) = problem(order[:cut]), problem(order[cut:])
    optimizer = torch.optim.Adam([*layers.parameters(), *score.parameters()], lr=0.01)
    for _ in range(epochs):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits(*train), train_truth).backward()
        optimizer.step()
    return (logits(*test).argmax(1) == test_truth).double().mean().item()


if __name__ == "__main__":
    sea, paths = read(Path(sys.argv[1]))
    chance = np.mean([1 / sea.arcs.sizes[path[-2]] for path in paths])
    print(f"{len(paths)} paths; a random neighbour is right with probability {chance:.3f}")
    print(
        f"accuracy {accuracy(sea, paths):.3f}; with the edges reoriented {accuracy(Reorient()(sea).complex, paths):.3f}"
    )
