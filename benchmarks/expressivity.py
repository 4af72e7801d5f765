"""Which strongly regular graphs untrained networks tell apart, and CWN on circular skip-link graphs."""

from pathlib import Path

import torch
from timing import arguments, print_table

import cocycle
from cocycle.testing import Relabel

FAMILIES = ["sr16622", "sr251256", "sr261034", "sr281264", "sr291467"]
CSL_OPTIONS = {"width": 32, "dropout": 0, "pooling": "mean", "epochs": 100}
THRESHOLD = 1e-10  # on the distance between two embeddings, relative to their length, in float64


@torch.no_grad()
def embed(name: str, K: cocycle.Complex) -> torch.Tensor:
    torch.manual_seed(0)
    model = cocycle.build(name, 1, width=16, depth=3, **({"sigma": "elu"} if name == "cwn" else {})).double().eval()
    K = cocycle.lift.cycles(K, length=6) if name == "cwn" else K
    h = model(K, {0: torch.ones(K.count(0), 1, dtype=torch.float64)})
    return torch.cat([cocycle.nn.pool(K, values, "sum", rank) for rank, values in h.items()], dim=1)


def row(file: Path) -> list[str]:
    K = cocycle.load(file).complex
    first, second = torch.triu_indices(len(K), len(K), 1)
    found = [f"`{file.stem}`", str(len(first))]
    for name in ("gcn", "cwn"):
        own, copies = embed(name, K), embed(name, Relabel()(K).complex)
        apart = (own[first] - own[second]).norm(dim=1) / own[first].norm(dim=1)
        found.append(str(int((apart > THRESHOLD).sum())))
    return [*found, f"{apart.min():.0e}", f"{((own - copies).norm(dim=1) / own.norm(dim=1)).max():.0e}"]


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("folder", type=Path, help="holds the graph6 files and csl_labels.txt")
    folder = parser.parse_args().folder
    header = ["Family", "Pairs", "gcn tells apart", "cwn tells apart", "Nearest pair", "Farthest relabelled copy"]
    print_table(header, (row(folder / f"{family}.g6") for family in FAMILIES))
    data = cocycle.load(folder / "csl.g6", labels=folder / "csl_labels.txt")
    for model, lift in (("gcn", None), ("cwn", "cycles:length=8")):
        # Random-walk encodings alone would tell these graphs apart, so the nodes get no features.
        result = cocycle.train(data, model, lift=lift, folds=5, walk=0, progress=False, **CSL_OPTIONS)
        print(f"CSL, {model}: {result.test}")
