from itertools import combinations

import networkx as nx
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import cocycle
from cocycle.belief import BeliefClassifier, BeliefNetwork, Propagation
from cocycle.errors import InputError, TooLarge
from cocycle.nn import Answers
from cocycle.pyg import Backbone
from cocycle.testing import Relabel, assert_batch_independent, assert_equivariant


def tangle(nodes=9, edges=16, seed=0):
    pairs = list(nx.gnm_random_graph(nodes - 1, edges, seed=seed).edges)  # the last node is isolated
    return cocycle.graph(pairs, x=torch.randn(nodes, 3), weights=0.1 + torch.rand(edges)).to(dtype=torch.float64)


def shaken(module):
    """No parameter is left at its start, where much of the model is silent."""
    for name, part in module.double().named_modules():
        if hasattr(part, "lr_multiplier"):
            part.stored.data += 0.2 * torch.randn_like(part.stored) / part.lr_multiplier * (10 if "gain" in name else 1)
    return module.eval()


def transcription(net, K):
    """The equations of the manual, on one graph, with a dense adjacency matrix and a loop over arcs."""
    x, n, C, top = K.features[0], K.count(0), net.classes, net.top_cell
    A = torch.zeros(n, n).double()
    A[K.edges[:, 0].tolist(), K.edges[:, 1].tolist()] = (K.weights[1] / K.weights[1].mean()).clamp(max=1)
    A, one = A + A.T, torch.ones(n).double()
    degree = A.sum(1)
    usual = degree.mean().log1p()
    rho = 2 * (degree.log1p() - usual)
    around = A @ rho / degree.clamp(min=1)
    profile = torch.stack([degree.log1p() - 1.3, (usual - 1.3) * one, rho, around], 1)
    s = torch.stack([one, rho, rho.tanh() ** 2, around], 1)
    u = net.direct(x) + net.indirect(net.hidden(torch.cat([x, profile], 1)).relu())
    own, other = net.ends(profile).chunk(2, 1)
    trust = A * (2 + net.trust((own[:, None] + other).relu())[..., 0]).sigmoid()
    m, B, L, memory = torch.ones(n, n, C).double(), torch.zeros(C, 4).double(), 0, top.first_memory()
    summary, found = torch.tensor([np.log(n) - 5, usual - 1.3]).expand(C, 2), []

    def believe():
        return (u + s @ B.T + m.log().sum(1)).softmax(1)

    for t in range(net.rounds + 1):
        q = believe()
        count = q.sum(0)[:, None]
        share = (count + 0.1) * C / n
        means = torch.cat([q.T @ s[:, 1:], torch.stack([(q * q).sum(0), (q * m.log().sum(1)).sum(0)], 1)], 1)
        seen = torch.cat([share.log(), share, means / (count + 1), B, summary, memory], 1)
        memory = (seen @ top.hidden.weight()[t].T + top.hidden.bias()[t]).relu()
        said = memory @ top.output.weight()[t].T + top.output.bias()[t]
        B = B + said[:, :4] * torch.tensor([1, 0.3, 0.3, 0.3], dtype=torch.float64)
        if t < net.rounds:
            W, k, sure = q.T @ A @ q, top.log_smoothing()[t].exp(), said[:, 5].sigmoid()
            v = W.sum(1) + 1e-3
            L = top.carry()[t] * L + top.gain()[t] * sure.outer(sure) * ((W + k) / (v.outer(v) / v.sum() + k)).log()
            shared = net.sharpness()[t] * (net.affinity() + net.affinity().T + net.homophily() * torch.eye(C).double())
            psi = (shared + L + said[:, 4].diag()).exp()
            psi, before = psi / (v / v.sum() @ psi), m.clone()
            for i, j in A.nonzero():
                cavity = q[j] / before[j, i]
                m[i, j] = 1 - trust[i, j] + trust[i, j] * (cavity / cavity.sum()) @ psi
        found.append(believe().log())
    return found


def test_the_rounds_are_their_equations():
    K, net = tangle(), shaken(Propagation(3, 4, rounds=3))
    with torch.no_grad():
        assert_close(net(K, K.features[0]).log_beliefs, transcription(net, K))


def test_the_own_loss_is_the_mean_cross_entropy_of_the_rounds_and_changes_no_output():
    K, model = tangle(), shaken(BeliefClassifier(Propagation(3, 4, rounds=2), rounds_loss=0.5))
    answers = Answers(torch.tensor([1, 4]), torch.tensor([3, 0]))
    output, loss = model.with_answers(K, answers)
    each = [torch.nn.functional.cross_entropy(z[answers.rows], answers.truth) for z in model.trace(K).log_beliefs]
    assert_close(loss, 0.5 * torch.stack(each).mean())
    assert_close(output, model(K)[0])


@pytest.mark.parametrize("options", [{}, {"top_cell": False}, {"triangles": True}])
def test_symmetries_and_gradients(options):
    model, K = shaken(cocycle.build("belief", 3, depth=3, **options)), tangle()
    assert_equivariant(model, K, under=Relabel())
    assert_batch_independent(model, K, tangle(20, 30, seed=1), tangle(4, 2))
    model(K)[0].square().sum().backward()
    assert [name for name, p in model.named_parameters() if not p.grad.any()] == []


@pytest.mark.parametrize("top_cell", [True, False])
def test_only_the_top_cell_reaches_another_component(top_cell):
    K = cocycle.graph([(0, 1), (2, 3)])
    x = torch.randn(4, 3).double().requires_grad_()
    shaken(Propagation(3, 4, top_cell=top_cell))(K, x).log_beliefs[-1][0, 0].backward()
    assert x.grad[1].any() and bool(x.grad[2:].any()) == top_cell


@pytest.mark.parametrize("edges", [[], [(0, leaf) for leaf in range(1, 3000)], list(combinations(range(60), 2))])
def test_no_edges_a_hub_and_a_clique_stay_finite(edges):
    model = cocycle.build("belief", 3, triangles=True)
    output = model(cocycle.graph(edges, x=100 * torch.randn(3000, 3)))[0]
    output.sum().backward()
    assert output.isfinite().all() and all(p.grad.isfinite().all() for p in model.parameters())


def test_with_the_gate_shut_each_node_holds_its_number_of_triangles():
    K, model = tangle(), BeliefNetwork(Propagation(3, 4), triangles=True).double()
    model.triangles.gate.data.zero_()
    counts = nx.triangles(cocycle.to_networkx(K))
    assert_close(model(K)[0], torch.tensor([counts[v] for v in range(9)])[:, None] * model.triangles.from_count())


def test_the_top_cell_finds_which_classes_a_graph_holds():
    """Classes 0 and 1 look alike, and so do 2 and 3; but 0 comes only with 4, and so on."""
    rng, looks, pairs = np.random.default_rng(0), torch.eye(4)[[0, 0, 1, 1, 2, 3]], [(0, 2, 4), (1, 3, 5)]
    labels = [rng.choice(pairs[number % 2], 12) for number in range(40)]
    graphs = [cocycle.graph([(0, 1)], x=looks[y] + 0.05 * torch.randn(12, 4)) for y in labels]
    data = cocycle.Dataset.of(graphs, np.concatenate(labels))
    options = {"depth": 2, "epochs": 60, "progress": False}
    assert cocycle.train(data, "belief", **options).test.mean > 0.95
    assert cocycle.train(data, "belief", top_cell=False, **options).test.mean < 0.8


def test_other_tasks_have_latent_classes():
    graphs = [tangle(9, 8 + seed % 9, seed) for seed in range(40)]
    counts = [cocycle.lift.cliques(K).count(2) for K in graphs]
    options = {"depth": 1, "epochs": 80, "progress": False}
    result = cocycle.train(cocycle.Dataset.of(graphs, counts), "belief", task="regression", **options)
    assert result.test.mean < 0.5 * result.baselines["constant"].mean
    links = cocycle.train(cocycle.Dataset.of(tangle(30, 90)), "belief", task="link", epochs=2, progress=False)
    assert isinstance(links.model.network.model, BeliefNetwork)


def test_the_backbone_is_the_model():
    backbone, x = Backbone("belief", 3).eval(), torch.randn(3, 3)
    expected = backbone.model(cocycle.graph([(0, 1), (1, 2)], x=x))[0]
    assert_close(backbone(x, torch.tensor([[0, 1], [1, 2]])), expected)


def test_limits():
    with pytest.raises(InputError, match="latent_classes is 1"):
        cocycle.build("belief", 3, latent_classes=1)
    with pytest.raises(TooLarge, match="2,000 classes"):
        cocycle.build("belief", 1, latent_classes=2000)(cocycle.graph([], x=torch.zeros(30_000, 1)))
