"""How far twist can be trusted: the gains of the study's trained waves, and how much noise in H moves the twist."""

from pathlib import Path

import numpy as np
import torch
from timing import arguments, print_table

import cocycle
from cocycle.audit.runs import FEW, NetworkRun
from cocycle.topology import holonomy, readouts
from cocycle.training.callbacks import Monitor

TRIANGLES, DRAWS, NOISES = 40, 50, (1e-4, 1e-6, 1e-8)


def twists(H: torch.Tensor) -> np.ndarray:
    """Of given holonomies: each is laid on one edge of a triangle of its own."""
    K = cocycle.batch([cocycle.graph([(0, 1), (0, 2), (1, 2)])] * len(H))
    transports = torch.eye(2, dtype=H.dtype).repeat(len(H), 6, 1, 1)
    transports[:, 2], transports[:, 0] = H, H.mT  # the arcs from node 0 to node 1, and back
    return readouts(K, transports.flatten(0, 1)).twist


def measure(maps: str, root: Path | None) -> list[str]:
    run = NetworkRun("universe", seed=0, graphs=30, many=1, task="counting", dynamics="wave", maps=maps, epochs=60)
    problem = run.problem(run.load(root))
    network = run.trained(problem, b"", Monitor())
    K = problem.complex[run.graphs : run.graphs + FEW]
    transports = network.model.trace(K).sheaves[-1].transports().detach().double()
    gain, H = readouts(K, transports).gain, holonomy(K, transports)
    H = (H.diag_embed() if H.ndim == 2 else H)[torch.randperm(len(H))[:TRIANGLES]].repeat(DRAWS, 1, 1)
    deviations = [twists(H + noise * torch.randn_like(H)).reshape(DRAWS, -1).std(0).mean() for noise in NOISES]
    return [
        maps,
        f"{np.median(gain):.2g}",
        f"{np.mean(gain < 1e-3):.2f}",
        *(f"{deviation:.2g}" for deviation in deviations),
    ]


if __name__ == "__main__":
    root = arguments(__doc__).parse_args().root
    header = ["Maps", "Median gain", "Share under 1e-3", *(f"Twist s.d. at noise {noise:g}" for noise in NOISES)]
    print_table(header, (measure(maps, root) for maps in ("bundle", "diagonal", "general")))
