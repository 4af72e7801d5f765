"""The primitives of belief propagation, against exact inference."""

from itertools import product

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from cocycle import graph
from cocycle.errors import InputError
from cocycle.ops.cpu.logarithm import log_above_zero
from cocycle.ops.propagation import beliefs, messages
from tests.ops.cases import node_chunks


def test_beliefs_on_a_tree_are_the_exact_marginals():
    edges = [(0, 1), (1, 2), (1, 3), (3, 4)]
    K, own, trust = graph(edges), torch.randn(5, 3).double(), torch.rand(4).double()
    affinity = torch.rand(3, 3).double()
    affinity = affinity + affinity.T
    exact = torch.zeros(5, 3).double()
    for classes in product(range(3), repeat=5):
        links = torch.stack([affinity[classes[u], classes[v]] for u, v in edges])
        exact[range(5), classes] += own[range(5), classes].sum().exp() * (1 - trust + trust * links).prod()

    graphs, m, incoming = node_chunks(K), torch.ones(8, 3).double(), torch.zeros_like(own)
    for _ in range(4):
        q = beliefs(graphs, own, incoming, torch.zeros(1, 3, 1).double(), torch.ones(5, 1).double())[1]
        m, incoming = messages(graphs, q, m, affinity[None], K.arcs.from_edges(trust))
    assert_close(q, exact / exact.sum(1, keepdim=True))


def test_extreme_logits_stay_finite_and_a_nan_shows():
    K = graph([(0, 1), (1, 2)])
    own = torch.tensor([[-1e4, -2e4], [1e4, 0], [torch.nan, 0]])
    log_q, q, _ = beliefs(node_chunks(K), own, torch.zeros(3, 2), torch.zeros(1, 2, 1), torch.ones(3, 1))
    assert_close(log_q[:2], own[:2].log_softmax(1))
    assert log_q[2].isnan().all()
    assert messages(node_chunks(K), q, torch.ones(4, 2), torch.ones(1, 2, 2), torch.ones(4))[1][1].isnan().all()


def test_the_logarithm_is_good_to_float32():
    x = np.geomspace(1e-30, 1e30, 2001, dtype=np.float32)
    np.testing.assert_allclose([log_above_zero(value, x) for value in x], np.log(x), rtol=1e-6, atol=1e-7)


def test_a_wrong_shape_is_refused():
    with pytest.raises(InputError, match=r"affinity has shape \(2, 2, 2\)"):
        messages(node_chunks(graph([(0, 1)])), torch.ones(2, 2), torch.ones(2, 2), torch.ones(2, 2, 2), torch.ones(2))
