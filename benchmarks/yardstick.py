"""A training step of each sheaf network, in steps of PyG's GCN(64, 64, 2) on the same batch."""

import torch
from timing import WIDTH, Job, arguments, medians, print_table, training_step
from torch_geometric.nn import GCN

import cocycle
from cocycle.pyg import Backbone

BATCHES = {  # the data, how many of its graphs, and how many rounds to time
    "universe:h_mid__d_lo__pl_hi:graphs=16": (16, 150),
    "universe:h_mid__d_hi__pl_lo:graphs=16": (16, 150),
    "tu:PROTEINS": (128, 60),
    "heterophilous:Tolokers": (1, 7),
}
FAMILIES = {"diagonal": 3, "orthogonal": 2, "general": 3}


def jobs(K: cocycle.Complex, name: str) -> dict[str, Job]:
    K = K.with_features({0: torch.randn(K.count(0), WIDTH)})
    data = cocycle.to_pyg(K)
    found = {"GCN": training_step(GCN(WIDTH, WIDTH, 2, dropout=0.1), lambda model: model(data.x, data.edge_index))}
    for maps, stalk in FAMILIES.items():
        options = {"maps": maps, "stalk": stalk, "depth": 2, "dropout": 0.1}
        found[maps] = training_step(cocycle.build(name, WIDTH, **options), lambda model: model(K)[0])
        found[f"{maps} Backbone"] = training_step(
            Backbone(name, WIDTH, **options), lambda model: model(data.x, data.edge_index, data.batch)
        )
    return found


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--model", default="nsp")
    parser.add_argument("--data", nargs="+", default=BATCHES, choices=BATCHES)
    given, rows = parser.parse_args(), []
    for name in given.data:
        graphs, rounds = BATCHES[name]
        K = cocycle.load(name, root=given.root).complex[:graphs]
        seconds = medians(jobs(K, given.model), rounds)
        unit = seconds["GCN"]
        ratios = [f"{seconds[maps] / unit:.2f} / {seconds[f'{maps} Backbone'] / unit:.2f}" for maps in FAMILIES]
        label = name.split(":")[1]
        rows.append([f"`{label}`", f"{K.count(0):,} / {2 * K.count(1):,}", f"{1000 * unit:.1f} ms", *ratios])
    families = [f"{maps}, stalk {stalk}" for maps, stalk in FAMILIES.items()]
    print_table(["Batch", "Nodes / arcs", "GCN step", *families], rows)
