import networkx as nx
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import cocycle
from cocycle import InputError, lift
from cocycle.sheaf import Diagonal, General, Loops, Orthogonal, Sheaf, SheafNetwork, holonomy_readout, identity_maps

FAMILIES = [Diagonal(3), Orthogonal(2), General(2), General(3)]


def random_graph(seed, nodes=9):
    edges = list(nx.gnp_random_graph(nodes, 0.45, seed=seed).edges)
    return cocycle.graph(edges, x=torch.randn(nodes, 3, dtype=torch.float64))


def reader(maps, rank):
    model = SheafNetwork(3, 8, 2, maps=maps).double()
    return model, Loops(model, rank).double().eval()


@pytest.mark.parametrize("maps", FAMILIES, ids=lambda maps: f"{type(maps).__name__}{maps.d}")
def test_a_relabelling_moves_the_base_and_direction_of_cycles_and_changes_nothing(maps):
    K, order, (model, read) = random_graph(1), np.random.default_rng(0).permutation(9), reader(maps, 0)
    moved = cocycle.graph(order[K.edges], x=K.features[0][np.argsort(order)])
    K, moved = lift.cycles(K), lift.cycles(moved)
    assert len(set(map(len, K.cells(2)))) > 1
    assert_close(read(moved, model.trace(moved).sheaves)[order], read(K, model.trace(K).sheaves))


@pytest.mark.parametrize("maps", FAMILIES, ids=lambda maps: f"{type(maps).__name__}{maps.d}")
def test_a_gauge_changes_nothing_and_flattening_does(maps):
    K, (model, read) = random_graph(2), reader(maps, None)
    sheaves, rows = model.trace(K).sheaves, torch.tensor(K.arcs.rows)
    if isinstance(maps, Diagonal):
        gauge = torch.randn(9, maps.d).sign()[rows]
        gauged = [Sheaf(K.arcs, sheaf.maps * gauge) for sheaf in sheaves]
    else:
        gauge = torch.linalg.qr(torch.randn(9, maps.d, maps.d, dtype=torch.float64)).Q[rows]
        gauged = [Sheaf(K.arcs, sheaf.maps @ gauge.mT) for sheaf in sheaves]
    assert_close(read(K, gauged), read(K, sheaves))
    assert not torch.allclose(read(K, [identity_maps(sheaf) for sheaf in sheaves]), read(K, sheaves), atol=1e-7, rtol=0)


@pytest.mark.parametrize("rank", [0, 1, None])
def test_each_item_gets_the_sum_over_its_cells_and_a_batch_equals_its_graphs(rank):
    graphs = [lift.cycles(random_graph(seed)) for seed in (3, 4)]
    K, (model, read), per_cell = cocycle.batch(graphs), reader(General(2), rank), reader(General(2), 2)[1]
    per_cell.load_state_dict(read.state_dict())
    sheaves = model.trace(K).sheaves
    gather = K.membership(2) if rank is None else K.incidence(rank, 2)
    assert_close(read(K, sheaves)[:, :16], gather @ per_cell(K, sheaves)[:, :16])
    assert_close(read(K, sheaves), torch.cat([read(G, model.trace(G).sheaves) for G in graphs]))


def test_chunks_give_the_same_values_and_gradients(monkeypatch):
    K, (model, read) = random_graph(5), reader(Diagonal(3), 0)

    def run():
        output = read(K, model.trace(K).sheaves)
        return output, torch.autograd.grad(output.square().sum(), [*model.learners.parameters(), *read.parameters()])

    whole = run()
    monkeypatch.setattr(holonomy_readout, "NUMBERS_PER_CHUNK", 128)
    assert_close(run(), whole)


@pytest.mark.parametrize("maps", FAMILIES, ids=lambda maps: f"{type(maps).__name__}{maps.d}")
@pytest.mark.parametrize("edges", [[], [(0, 1), (1, 2)], [(i, (i + 1) % 300) for i in range(300)]], ids=len)
@pytest.mark.parametrize("zero", [False, True])
def test_it_is_finite_with_no_cells_with_a_long_one_and_with_zero_maps(maps, edges, zero):
    K = lift.cycles(cocycle.graph(edges, x=torch.ones(300, 3)), length=None)
    model = SheafNetwork(3, 8, 1, maps=maps)
    if zero:
        torch.nn.init.zeros_(model.learners[0].theta.weight)
    states, sheaves = model.trace(K)
    output = Loops(model)(K, sheaves)
    (output.sum() + states[-1].sum()).backward()
    assert output.isfinite().all() and model.learners[0].theta.weight.grad.isfinite().all()
    assert bool(output.any()) == (len(edges) == 300)


def test_after_training_on_no_cells_it_ignores_them():
    path, (model, read) = cocycle.graph([(0, 1), (1, 2)], x=torch.ones(3, 3).double()), reader(Diagonal(3), 0)
    read.train()(path, model.trace(path).sheaves)
    K = random_graph(1)
    assert not read.eval()(K, model.trace(K).sheaves).any()


def test_a_model_with_no_sheaf_is_refused():
    with pytest.raises(InputError, match="gcn has none"):
        cocycle.train("triangles:frustrated:train=4:validation=4:test=4", "gcn", readout="loops")
