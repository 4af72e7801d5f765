"""A training step of sage, gat and gin, beside the same networks in PyG at its best."""

import copy
from itertools import product

import numpy as np
import torch
from timing import WIDTH, arguments, medians, print_table, training_step
from torch import nn
from torch_geometric.nn import GATConv, SimpleConv
from torch_geometric.utils import to_torch_csr_tensor

import cocycle

DEPTH, FEATURES, DROPOUT = 4, 32, 0.2
GRAPHS = {"sparse": (10_000, 20_000), "dense": (2_200, 47_000)}
LAYERS = {
    "sage": lambda: SimpleConv("mean"),
    "gat": lambda: GATConv(WIDTH, WIDTH // 4, heads=4, add_self_loops=False, bias=False),
    "gin": lambda: SimpleConv("sum"),
}


class Peer(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(FEATURES, WIDTH), nn.Dropout(DROPOUT), nn.GELU())
        self.layers = nn.ModuleList(LAYERS[name]() for _ in range(DEPTH))
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(DEPTH + 1))
        parts = nn.GELU(), nn.Dropout(DROPOUT), nn.Linear(WIDTH, WIDTH), nn.Dropout(DROPOUT)
        self.mixes = nn.ModuleList(
            nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), *copy.deepcopy(parts)) for _ in range(DEPTH)
        )

    def forward(self, x: torch.Tensor, graph: torch.Tensor) -> torch.Tensor:
        h = self.encode(x)
        for layer, norm, mix in zip(self.layers, self.norms, self.mixes, strict=False):
            u = norm(h)
            h = h + mix(torch.cat([u, layer(u, graph)], dim=1))
        return self.norms[-1](h)


def row(name: str, shape: str) -> list[str]:
    nodes, edges = GRAPHS[shape]
    K = cocycle.graph(np.random.default_rng(0).integers(nodes, size=(edges, 2)), x=torch.randn(nodes, FEATURES))
    x, index = K.features[0], torch.tensor(np.concatenate([K.edges, K.edges[:, ::-1]]).T)
    csr = to_torch_csr_tensor(index, size=(nodes, nodes))
    ours = cocycle.build(name, FEATURES, width=WIDTH, depth=DEPTH, dropout=DROPOUT)
    jobs = {
        "cocycle": training_step(ours, lambda model: model(K)[0]),
        "edge_index": training_step(Peer(name), lambda model: model(x, index)),
        "CSR": training_step(Peer(name), lambda model: model(x, csr)),
    }
    if given.compile:
        jobs["compiled"] = training_step(torch.compile(Peer(name)), lambda model: model(x, index))
    own, *peers = medians(jobs, given.rounds).values()
    return [f"`{name}`", shape, *(f"{1000 * seconds:.0f}" for seconds in (own, *peers)), f"{min(peers) / own:.1f}"]


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--no-compile", dest="compile", action="store_false", help="leave out torch.compile")
    given = parser.parse_args()
    peers = ["PyG, `edge_index`", "PyG, CSR", *(["PyG, compiled"] if given.compile else [])]
    print_table(["ms", "Graph", "cocycle", *peers, "Lead"], (row(*case) for case in product(LAYERS, GRAPHS)))
