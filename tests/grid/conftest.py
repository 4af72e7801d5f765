from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from cocycle.training.experiment import FitSpec


@pytest.fixture
def study():
    """A folder, other than the working one, with edges.csv and nodes.csv."""
    folder, rng, label = Path("study"), np.random.default_rng(0), np.arange(60) // 30
    folder.mkdir()
    edges = nx.planted_partition_graph(2, 30, 0.2, 0.05, seed=0).edges
    pd.DataFrame(edges, columns=["source", "target"]).to_csv(folder / "edges.csv", index=False)
    nodes = {"id": range(60), "a": rng.normal(label), "b": rng.normal(size=60), "label": label}
    pd.DataFrame(nodes).to_csv(folder / "nodes.csv", index=False)
    return folder


@pytest.fixture
def fits(monkeypatch):
    """The title and split of each fit that this process starts."""
    started, run = [], FitSpec.run

    def counted(self, *arguments):
        started.append((self.candidate.name, self.fold))
        return run(self, *arguments)

    monkeypatch.setattr(FitSpec, "run", counted)
    return started
