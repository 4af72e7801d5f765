"""Test scores of belief away from the challenge, beside gcn and nsp, all with the defaults of `cocycle.train`."""

import io
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from graph_universe import GraphFamilyGenerator, GraphUniverse
from timing import arguments, print_table

import cocycle
from cocycle.data import as_dataset

DATA = ["universe", "planetoid:Cora", "actor", "heterophilous:Minesweeper", "lastfm"]
MODELS = {
    "belief": {"model": "belief"},
    "belief, labels=false": {"model": "belief", "labels": False},
    "gcn": {"model": "gcn"},
    "nsp": {"model": "nsp"},
}


def another_universe() -> cocycle.Dataset:
    """Another seed, 8 classes and 32 features, and ranges that match none of the challenge's settings."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        universe = GraphUniverse(K=8, feature_dim=32, center_variance=0.15, cluster_variance=0.5, seed=7)
        family = GraphFamilyGenerator(
            universe,
            n_graphs=300,
            n_nodes_range=(40, 160),
            n_communities_range=(3, 6),
            homophily_range=(0.2, 0.8),
            avg_degree_range=(2.0, 6.0),
            power_law_exponent_range=(2.0, 4.0),
            seed=7,
        )
        family.generate_family(show_progress=False)
        return as_dataset(family.to_pyg_graphs("community_detection"))


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--data", nargs="+", default=DATA)
    parser.add_argument("--lastfm", type=Path, help="the folder of LastFM Asia's edges.csv and target.csv")
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    if "lastfm" in given.data and given.lastfm is None:
        parser.error("give --lastfm, or leave lastfm out of --data")

    def row(name: str) -> list[str]:
        if name == "lastfm":
            data = cocycle.load(given.lastfm / "edges.csv", nodes=given.lastfm / "target.csv", target="target")
        else:
            data = another_universe() if name == "universe" else cocycle.load(name, root=given.root)
        results = {
            label: cocycle.train(data, runs=given.runs, progress=False, **options)
            for label, options in MODELS.items()
            if len(data.complex) == 1 or label != "belief"  # on many graphs it has no labels to read
        }
        scores = [str(results[label].test) if label in results else "" for label in MODELS]
        return [name, results["gcn"].metric, *scores, str(results["gcn"].baselines["features"])]

    print_table(["Data", "Metric", *MODELS, "features only"], map(row, given.data))
