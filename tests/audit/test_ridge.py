import networkx as nx
import numpy as np
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cocycle
from cocycle.audit.ridge import degree_features, ridge


def test_the_ridge_is_scikit_learns():
    rng = np.random.default_rng(0)
    x, asked = rng.normal(size=(40, 3)) * [1, 100, 0], rng.normal(size=(9, 3))
    y, classes = x[:, 0] + rng.normal(size=40), np.digitize(x[:, 0], [-0.5, 0.5])
    peer = make_pipeline(StandardScaler(), Ridge(alpha=1))
    assert_allclose(ridge(x, y, asked), peer.fit(x, y).predict(asked), rtol=1e-6)
    probabilities = ridge(x, classes, asked, classes=3)
    assert_allclose(probabilities.sum(1), 1)
    assert_allclose(probabilities.argsort(1), peer.fit(x, np.eye(3)[classes]).predict(asked).argsort(1))


def test_the_features_describe_the_degrees():
    graphs = [nx.barabasi_albert_graph(30, 2, seed=0), nx.star_graph(13)]
    K = cocycle.batch([cocycle.from_networkx(G) for G in graphs])
    for G, moments, histogram in zip(graphs, degree_features(K), degree_features(K, chosen="histogram"), strict=True):
        d = np.array([degree for _, degree in G.degree])
        assert_allclose(moments, [len(G), G.size(), d.mean(), d.var(ddof=1), d.max(), *stats.moment(d, [3, 4])])
        assert_allclose(histogram[5:], np.histogram(d, [0, 2, 4, 6, 8, 12, 99])[0] / len(G))
    nodes = degree_features(K, 0)
    assert_allclose(nodes[31, 7:], [1, np.log(2), np.log(14), 0, np.log(14)])
    assert_allclose(np.split(degree_features(K, 1), 3, axis=1)[1], nodes[K.edges].mean(1))
