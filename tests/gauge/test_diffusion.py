import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

import cocycle
from cocycle.gauge.diffusion import diffusion_loss, on_components, smooth_components

G = nx.gnm_random_graph(40, 90, seed=0)
G.add_node(40)
ARCS = cocycle.from_networkx(G).arcs
MEANS = normalize(nx.to_numpy_array(G), "l1")


@pytest.mark.parametrize(("features", "width"), [(30, 4), (3, 5)])
def test_components_are_those_of_the_neighbours_means(features, width):
    rng = np.random.default_rng(0)
    x, kept = rng.normal(size=(41, features)) * 0.9 ** np.arange(features), min(features, width)
    centred = normalize(x) - normalize(x).mean(0)
    expected = normalize(centred @ PCA(kept).fit(MEANS @ centred).components_.T) * width**0.5
    given = torch.tensor(x).float()
    found = on_components(given, *smooth_components(ARCS, given, width, rng))
    assert found.abs().numpy() == pytest.approx(np.pad(abs(expected), [(0, 0), (0, width - kept)]), abs=1e-3)


@pytest.mark.parametrize("width", [3, 6])
def test_the_loss_is_the_cosine_distance_to_a_power_of_the_lazy_walk(width):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(41, 4)), rng.normal(size=(41, width))
    target = np.linalg.matrix_power((np.eye(41) + 2 * MEANS) / 3, 4) @ x @ np.eye(4, width)
    errors, joined = 1 - (normalize(z) * normalize(target)).sum(1), MEANS.any(1)
    given = ARCS, torch.tensor(x), torch.tensor(z), 4
    assert float(diffusion_loss(*given)) == pytest.approx(errors[joined].mean())
    assert float(diffusion_loss(*given, torch.tensor([1, 2, 40]))) == pytest.approx(errors[1:3].mean())
