"""Other libraries' layers, set up to compute what ours compute. The tests and the layer benchmark share them.

A recipe takes a complex and our layer, and returns the peer's module, with our weights, and a call of it.
The peer's operators are built beforehand with SciPy, from the incidence matrices alone. Where the peer is
a special case of our layer, the recipe moves our weights into that case.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from math import log
from types import SimpleNamespace

import numpy as np
import torch
import torch_geometric
from scipy import sparse
from torch import nn

from cocycle import lift
from cocycle.catalogue import architecture
from cocycle.scheme import Scheme
from cocycle.scheme.expressions import ACTIVATIONS

RANKS = (0, 1, 2)
INITIAL = ("initial", 0)
CYCLE_LENGTH = 4


@dataclass(frozen=True)
class Side:
    """A module, and a call of it from features to the outputs that are compared, both by rank."""

    module: nn.Module
    call: Callable


@dataclass(frozen=True)
class Oracle:
    name: str
    recipe: Callable
    options: dict
    library: str = "topomodelx"
    variant: str = ""
    ranks: tuple = ()  # if the peer agrees on some ranks only, our other stages are left out
    after: Callable = lambda output: output  # what the peer applies to our output
    positive: bool = False
    initial: bool = False

    def __call__(self, K, width):
        ours = self.ours(K, width)
        return ours, self.peer(K, ours)

    def ours(self, K, width):
        """Biases, gains and running statistics are moved off 0 and 1, where a mistake would not show."""
        scheme = architecture(self.name).function(**self.options)
        if self.ranks:
            scheme = Scheme(*(stage for stage in scheme.stages if stage.rank in self.ranks))
        layer = scheme.build(width).eval()
        for values in layer.state_dict().values():
            if values.ndim < 2 and values.is_floating_point():
                values += torch.empty_like(values).uniform_(-0.2, 0.2)

        def call(h):
            outputs = layer(K, h)
            return {rank: self.after(outputs[rank]) for rank in scheme.writes}

        return Side(layer, call)

    def peer(self, K, ours):
        with torch.no_grad():
            module, call = self.recipe(K, ours.module)
        return Side(module.eval(), call)

    def features(self, K, ours):
        h = {rank: torch.randn(K.count(rank), width) for rank, width in ours.module.reads.items()}
        if self.initial:
            h[INITIAL] = torch.randn_like(h[0])
        return {key: (values.abs() + 0.01 if self.positive else values).requires_grad_() for key, values in h.items()}


ORACLES = []


def oracle(name, options=None, **traits):
    def register(recipe):
        given = {key: ACTIVATIONS[v] if key in ("sigma", "score") else v for key, v in (options or {}).items()}
        ORACLES.append(Oracle(name, recipe, given, **traits))
        return recipe

    return register


def lifted(name, K):
    """A graph, with the usual lifting for an architecture."""
    entry = architecture(name)()
    while lifting := entry.lifting_for(K):
        K = lift.cycles(K, CYCLE_LENGTH) if lifting == "cycles" else lift.by_name(lifting)(K)
    return K


# Operators


def coo(matrix):
    matrix = sparse.coo_array(matrix)
    kept = matrix.data != 0
    indices = torch.from_numpy(np.stack([matrix.row[kept], matrix.col[kept]])).long()
    values = torch.from_numpy(matrix.data[kept]).float()
    return torch.sparse_coo_tensor(indices, values, matrix.shape, check_invariants=True).coalesce()


def incidence(K, rank=1):
    return sparse.csr_array(K.incidence(rank - 1).to_scipy(), dtype=float)


def boundaries(K):
    return [sparse.csr_array(K.boundary(rank).to_scipy(), dtype=float) for rank in (1, 2)]


def laplacians(K):
    B1, B2 = boundaries(K)
    return [B1 @ B1.T, B1.T @ B1 + B2 @ B2.T, B2.T @ B2]


def eye(size):
    return sparse.eye_array(size, format="csr")


def diagonal(values, power=1):
    return sparse.diags_array(np.power(values, power, out=np.zeros(len(values)), where=values != 0), format="csr")


def degrees(matrix):
    return abs(matrix).sum(axis=1)


def rn(matrix):
    return diagonal(degrees(matrix), -1) @ matrix


def sn(matrix):
    return diagonal(degrees(matrix), -0.5) @ matrix @ diagonal(degrees(matrix.T), -0.5)


def adjacency(matrix):
    """Which distinct rows share a column."""
    shared = abs(matrix) @ abs(matrix).T
    return (shared - diagonal(shared.diagonal()) > 0).astype(float)


# Weights


def topomodelx(domain, name):
    return import_module(f"topomodelx.nn.{domain}.{name}_layer")


def W(layer, number):
    """In × out, as in the equations."""
    return layer.get_parameter(f"W_{number}.weight").T


def a(layer, *numbers):
    return torch.cat([layer.get_parameter(f"a_{number}.weight") for number in numbers])


def stacked(layer, numbers, dim=2):
    return torch.stack([W(layer, number) for number in numbers], dim)


def set_convolutions(layer, peer, numbers):
    for name, number in numbers.items():
        peer.get_submodule(name).weight.copy_(W(layer, number))


def set_module(theirs, ours):
    theirs.load_state_dict(ours.state_dict())


def set_mlp(theirs, layer, number):
    """The peer's have no biases."""
    for linear, end in zip((part for part in theirs if isinstance(part, nn.Linear)), ("in", "out"), strict=True):
        ours = layer.get_submodule(f"MLP_{number}_{end}")
        linear.weight.copy_(ours.weight)
        ours.bias.zero_()


def by_rank(outputs, ranks=RANKS):
    return {rank: values for rank, values in enumerate(outputs) if rank in ranks}


# Hypergraphs


def hypergraph_conv(K, layer, heads=1, **options):
    peer = torch_geometric.nn.HypergraphConv(layer.channels, layer.channels // heads, heads=heads, **options)
    set_module(peer.lin, layer.W_1)
    peer.bias.copy_(layer.b_1.weight)
    return peer, coo(incidence(K)).indices()


@oracle("hyperconv", library="torch_geometric")
def hyperconv(K, layer):
    peer, pairs = hypergraph_conv(K, layer)
    return peer, lambda h: {0: peer(h[0], pairs).relu()}


@oracle("hyperatten", {"heads": 2}, library="torch_geometric")
@oracle("hyperatten", {"heads": 2, "hyperedge_features": True}, library="torch_geometric", variant="features")
def hyperatten(K, layer):
    peer, pairs = hypergraph_conv(K, layer, heads=2, use_attention=True, attention_mode="edge")
    peer.att.copy_(torch.cat([a(layer, number).view(1, 2, -1) for number in (1, 2)], dim=2))
    mean = coo(rn(incidence(K).T))
    return peer, lambda h: {0: peer(h[0], pairs, hyperedge_attr=h[1] if 1 in h else mean @ h[0]).relu()}


@oracle("alldeepsets", {"aggr": "mean"})
def alldeepsets(K, layer):
    peer, B = topomodelx("hypergraph", "allset").AllSetLayer(layer.channels, layer.channels), coo(incidence(K))
    for block, first in ((peer.vertex2edge, 1), (peer.edge2vertex, 3)):
        set_mlp(block.encoder, layer, first)
        set_mlp(block.decoder, layer, first + 1)
        nn.init.eye_(block.conv.weight)
    return peer, lambda h: by_rank(peer(h[0], B))


def allset_transformer_module():
    """It imports one function from torch-scatter, and PyG has an equal one."""
    if find_spec("torch_scatter"):
        return topomodelx("hypergraph", "allset_transformer")
    sys.modules["torch_scatter"] = SimpleNamespace(scatter=torch_geometric.utils.scatter)
    try:
        return topomodelx("hypergraph", "allset_transformer")
    finally:
        del sys.modules["torch_scatter"]


@oracle("allsettransformer", {"heads": 4})
def allsettransformer(K, layer):
    width, B = layer.channels, coo(incidence(K))
    peer = allset_transformer_module().AllSetTransformerLayer(width, width, heads=4, mlp_num_layers=2)
    for half, block in enumerate((peer.vertex2edge, peer.edge2vertex), start=1):
        attention, odd, even = block.multihead_att, 2 * half - 1, 2 * half
        attention.K_weight.copy_(torch.stack(W(layer, odd).chunk(4, dim=1)))
        attention.V_weight.copy_(torch.stack(W(layer, even).chunk(4, dim=1)))
        attention.Q_weight.copy_(a(layer, half).view(4, 1, -1))
        set_mlp(block.mlp, layer, half)
        set_module(block.ln0, layer.get_submodule(f"LN_{even}"))
        set_module(block.ln1, layer.get_submodule(f"LN_{odd}"))
    return peer, lambda h: by_rank(peer(h[0], B))


@oracle("hnhn")
@oracle("hnhn", ranks=(1,), variant="hyperedges")
def hnhn(K, layer):
    """The peer sends the nodes its hyperedges' values before σ, so for the nodes those must be positive.

    It normalises by dense products, in cubic time. On a large complex it is handed the finished operators.
    """
    make, width, B = topomodelx("hypergraph", "hnhn").HNHNLayer, layer.channels, incidence(K)
    if max(B.shape) <= 500:
        peer = make(width, width, coo(B))
    else:
        peer = make(width, width, coo(rn(B @ diagonal(degrees(B.T), -1.5))), use_normalized_incidence=False)
        peer.incidence_1_transpose = coo(rn(B.T @ diagonal(degrees(B), -0.5)))
    if 0 in layer.scheme.writes:
        layer.b_1.weight += 8
        peer.conv_1_to_0.weight.copy_(W(layer, 2))
        peer.bias_1_to_0.copy_(layer.b_2.weight)
    peer.conv_0_to_1.weight.copy_(W(layer, 1))
    peer.bias_0_to_1.copy_(layer.b_1.weight)
    return peer, lambda h: by_rank(peer(h[0]), layer.scheme.writes)


@oracle("hmpnn")
def hmpnn(K, layer):
    peer, B = topomodelx("hypergraph", "hmpnn").HMPNNLayer(layer.channels), coo(incidence(K))
    set_module(peer.node_to_hyperedge_messenger.messaging_func[0], layer.Lin_2)
    set_module(peer.hyperedge_to_node_messenger.messaging_func.linear, layer.Lin_1)
    set_module(peer.node_batchnorm, layer.BN_1)
    set_module(peer.hyperedge_batchnorm, layer.BN_2)
    return peer, lambda h: by_rank(peer(h[0], h[1], B))


@oracle("unigcn", {"edge_aggr": "sum", "norm": False})
def unigcn(K, layer):
    peer, B = topomodelx("hypergraph", "unigcn").UniGCNLayer(layer.channels, layer.channels), coo(incidence(K))
    peer.conv_level2_1_to_0.weight.copy_(W(layer, 1))
    return peer, lambda h: {0: peer(h[0], B)[0]}


@oracle("unigin", {"edge_aggr": "sum"})
def unigin(K, layer):
    peer, B = topomodelx("hypergraph", "unigin").UniGINLayer(layer.channels, train_eps=True), coo(incidence(K))
    peer.eps.copy_(layer.epsilon_1.weight)
    set_module(peer.linear, layer.Lin_1)
    return peer, lambda h: {0: peer(h[0], B)[0]}


@oracle("unisage")
def unisage(K, layer):
    width, B = layer.channels, coo(incidence(K))
    peer = topomodelx("hypergraph", "unisage").UniSAGELayer(width, width, e_aggr="mean", v_aggr="sum")
    set_module(peer.linear, layer.Lin_1)
    return peer, lambda h: {0: peer(h[0], B)[0]}


@oracle("unigcnii", {"edge_aggr": "sum", "layer": 2}, initial=True)
def unigcnii(K, layer):
    width, B = layer.channels, coo(incidence(K))
    peer = topomodelx("hypergraph", "unigcnii").UniGCNIILayer(width, width, alpha=0.1, beta=log(1 + 0.5 / 2))
    set_module(peer.linear, layer.W_1)
    return peer, lambda h: {0: peer(h[0], B, x_skip=h[INITIAL])[0]}


# Simplicial complexes


@oracle("mpsn_linear", {"scale": False})
def mpsn_linear(K, layer):
    """The parts of the peer's SCCN that write rank 1."""
    peer = topomodelx("simplicial", "sccn").SCCNLayer(layer.channels, 2, update_func="tanh")
    parts = [ranked["rank_1"] for ranked in (peer.convs_low_to_high, peer.convs_same_rank, peer.convs_high_to_low)]
    B1, B2 = boundaries(K)
    operators = [coo(B1.T), coo(B1.T @ B1 + B2 @ B2.T), coo(B2)]
    for rank in RANKS:
        parts[rank].weight.copy_(W(layer, rank + 1))
    return peer, lambda h: {1: peer.aggregations["rank_1"]([parts[r](h[r], operators[r]) for r in RANKS])}


@oracle("scconv", {"sigma": "sigmoid"})
def scconv(K, layer):
    peer = topomodelx("simplicial", "scconv").SCConvLayer(*[layer.channels] * 3)
    routes = ("0_to_0", "1_to_0", "0_to_1", "1_to_1", "2_to_1", "1_to_2", "2_to_2")
    set_convolutions(layer, peer, {f"conv_{route}": number for number, route in enumerate(routes, start=1)})
    (B1, B2), (I0, I1, I2) = boundaries(K), (eye(K.count(rank)) for rank in RANKS)
    d2 = np.maximum(degrees(B2), 1)
    over_D1, over_D5 = diagonal(2 * degrees(B1), -1), diagonal(degrees(B2) + 1, -1)
    across = [over_D1 @ B1, diagonal(d2) @ B1.T @ over_D1, B2 / 3, B2.T @ over_D5]
    within = [
        rn(adjacency(B1) + I0),
        I1 - B2 @ B2.T @ diagonal(d2 + 1, -1) / 3,
        diagonal(d2 + 1) @ (diagonal(d2, -1) + I1 - B1.T @ over_D1 @ B1),
        2 * I2 + B2.T @ over_D5 @ B2,
    ]
    operators = [coo(matrix.T) for matrix in across] + [coo(matrix) for matrix in within]
    return peer, lambda h: by_rank(peer(h[0], h[1], h[2], *operators))


def scnn_layer(layer, down, up, numbers):
    peer = topomodelx("simplicial", "scnn").SCNNLayer(layer.channels, layer.channels, down, up, update_func="relu")
    peer.weight.copy_(stacked(layer, numbers))
    return peer


@oracle("snn", {"scale": False, "sigma": "relu"})
def snn(K, layer):
    """One SCNN per rank, with the lower and upper weights tied."""
    peer = nn.ModuleList(
        [
            scnn_layer(layer, 0, 2, (3, 1, 2)),
            scnn_layer(layer, 2, 2, (6, 4, 5, 4, 5)),
            scnn_layer(layer, 2, 0, (9, 7, 8)),
        ]
    )
    B1, B2 = boundaries(K)
    down, up = [None, coo(B1.T @ B1), coo(B2.T @ B2)], [coo(B1 @ B1.T), coo(B2 @ B2.T), None]
    return peer, lambda h: {rank: peer[rank](h[rank], down[rank], up[rank]) for rank in RANKS}


@oracle("san", {"scale": False, "sigma": "identity", "score": "elu"})
def san(K, layer):
    """The projector of one graph is nearly full, and so is passed dense; that of a batch is sparse."""
    peer = topomodelx("simplicial", "san").SANLayer(layer.channels, layer.channels, n_filters=2)
    for side, first in ((peer.conv_down, 1), (peer.conv_up, 3)):
        side.weight.copy_(stacked(layer, (first, first + 1), dim=0))
        side.att_weight.copy_(a(layer, first + 1, first))
    peer.conv_harmonic.weight.copy_(W(layer, 5))
    B1, B2 = boundaries(K)
    down, up = B1.T @ B1, B2 @ B2.T
    step = (eye(K.count(1)) - 0.1 * (down + up)).astype(np.float32)
    projector = step.toarray() if len(K) == 1 else step
    for _ in range(4):
        projector = step @ projector
    operators = coo(up), coo(down), torch.from_numpy(projector) if len(K) == 1 else coo(projector)
    return peer, lambda h: {1: peer(h[1], *operators)}


@oracle("hsn_link", {"sigma": "sigmoid"}, after=torch.sigmoid)
def hsn_link(K, layer):
    peer, U = topomodelx("simplicial", "hsn").HSNLayer(layer.channels), incidence(K)
    routes = ("level1_0_to_0", "level2_0_to_0", "level1_0_to_1", "level2_1_to_0")
    set_convolutions(layer, peer, {f"conv_{route}": number for number, route in enumerate(routes, start=1)})
    operators = coo(U), coo(adjacency(U))
    return peer, lambda h: {0: peer(h[0], *operators)}


@oracle("cellcnn_updown", {"scale": False})
@oracle("scone", {"scale": False})
def scone(K, layer):
    peer = topomodelx("simplicial", "scone").SCoNeLayer(layer.channels, layer.channels)
    for theirs, number in ((peer.weight_0, 1), (peer.weight_1, 3), (peer.weight_2, 2)):
        theirs.copy_(W(layer, number))
    B1, B2 = map(coo, boundaries(K))
    return peer, lambda h: {1: peer(h[1], B1, B2)}


@oracle("scnn", {"scale": False, "sigma": "relu"})
def scnn(K, layer):
    peer, (B1, B2) = scnn_layer(layer, 2, 2, (5, 1, 2, 3, 4)), boundaries(K)
    down, up = coo(B1.T @ B1), coo(B2 @ B2.T)
    return peer, lambda h: {1: peer(h[1], down, up)}


@oracle("sccnn", {"scale": False, "sigma": "relu"})
def sccnn(K, layer):
    widths, (B1, B2) = [layer.channels] * 3, boundaries(K)
    peer = topomodelx("simplicial", "sccnn").SCCNNLayer(widths, widths, conv_order=2, sc_order=2, update_func="relu")
    peer.weight_0.copy_(stacked(layer, (6, 4, 5, 1, 2, 3)))
    peer.weight_1.copy_(stacked(layer, (7, 8, 9, 17, 10, 11, 15, 16, 12, 13, 14)))
    peer.weight_2.copy_(stacked(layer, (23, 21, 22, 18, 19, 20)))
    within, across = [coo(L) for L in (B1 @ B1.T, B1.T @ B1, B2 @ B2.T, B2.T @ B2)], [coo(B1), coo(B2)]
    return peer, lambda h: by_rank(peer((h[0], h[1], h[2]), within, across))


@oracle("scn", {"sigma": "relu"})
def scn(K, layer):
    peer = topomodelx("simplicial", "scn2").SCN2Layer(*[layer.channels] * 3)
    set_convolutions(layer, peer, {f"conv_{rank}_to_{rank}": rank + 1 for rank in RANKS})
    operators = [coo(sn(2 * eye(L.shape[0]) + L)) for L in laplacians(K)]
    return peer, lambda h: by_rank(peer(h[0], h[1], h[2], *operators))


@oracle("sccn", {"scale": False})
def sccn(K, layer):
    peer = topomodelx("simplicial", "sccn").SCCNLayer(layer.channels, 2, update_func="tanh")
    numbers = {"same_rank": {0: 1, 1: 3, 2: 6}, "low_to_high": {1: 4, 2: 7}, "high_to_low": {0: 2, 1: 5}}
    for route, ranked in numbers.items():
        set_convolutions(layer, peer, {f"convs_{route}.rank_{rank}": number for rank, number in ranked.items()})
    across = {f"rank_{rank}": coo(B) for rank, B in enumerate(boundaries(K), start=1)}
    within = {f"rank_{rank}": coo(L) for rank, L in enumerate(laplacians(K))}
    return peer, lambda h: by_rank(peer({f"rank_{rank}": h[rank] for rank in RANKS}, across, within).values())


# Cell and combinatorial complexes


@oracle("can")
@oracle("can", {"heads": 2}, variant="heads")
def can(K, layer):
    heads = next(part.heads for part, name in layer.scheme.names.items() if name == "a_1")
    width, activation = layer.channels, nn.LeakyReLU(0.2)
    peer = topomodelx("cell", "can").CANLayer(width, width, heads, att_activation=activation, add_self_loops=False)
    for number, side in enumerate((peer.lower_att, peer.upper_att), start=1):
        side.lin.weight.copy_(W(layer, number).T)
        side.att_weight_dst.copy_(a(layer, 2 * number - 1).view(1, heads, -1))
        side.att_weight_src.copy_(a(layer, 2 * number).view(1, heads, -1))
    set_module(peer.lin, layer.W_3)
    down, up = (coo(adjacency(U) + eye(K.count(1))) for U in (incidence(K).T, incidence(K, 2)))
    return peer, lambda h: {1: peer(h[1], down, up)}


def ccxn_layer(layer, route):
    """The peer has no self term. It writes ranks 0 and 2, and is given no cells for the one that is not compared."""
    peer = topomodelx("cell", "ccxn").CCXNLayer(*[layer.channels] * 3)
    set_convolutions(layer, peer, {route: 1})
    layer.W_2.weight.zero_()
    return peer, torch.empty(0, layer.channels), coo(sparse.coo_array((0, 0)))


@oracle("ccxn_amps", ranks=(0,), positive=True)
def ccxn_amps(K, layer):
    (peer, no_cells, no_operator), A = ccxn_layer(layer, "conv_0_to_0"), coo(sn(adjacency(incidence(K))))
    return peer, lambda h: {0: peer(h[0], no_cells, A, no_operator)[0]}


@oracle("ccxn_hcmps", ranks=(2,), positive=True)
def ccxn_hcmps(K, layer):
    (peer, no_cells, no_operator), faces = ccxn_layer(layer, "conv_1_to_2"), coo(incidence(K, 2).T)
    return peer, lambda h: {2: peer(no_cells, h[1], no_operator, faces)[2]}


@oracle("hmc")
def hmc(K, layer):
    widths = [layer.channels] * 3
    peer = topomodelx("combinatorial", "hmc").HMCLayer(widths, widths, widths, 0.2, True, "relu", "relu")
    within = {"0_level1": (1, 2, 3), "0_level2": (4, 1, 6), "1_level2": (9, 11, 12), "2_level2": (12, 15, 16)}
    for name, (weight, receiver, sender) in within.items():
        block = peer.get_submodule(f"hbs_{name}")
        block.weight[0].copy_(W(layer, weight))
        block.att_weight[0].copy_(a(layer, receiver, sender)[:, None])
    across = {  # W of the higher rank and of the lower, and then their a
        "0_1_level1": (3, 2, 5, 4),
        "1_2_level1": (6, 5, 9, 8),
        "0_1_level2": (7, 8, 7, 10),
        "1_2_level2": (10, 11, 13, 14),
    }
    for name, (higher, lower, *vectors) in across.items():
        block = peer.get_submodule(f"hbns_{name}")
        block.w_s.copy_(W(layer, higher))
        block.w_t.copy_(W(layer, lower))
        block.att_weight.copy_(a(layer, *vectors)[:, None])
    C01, C12 = incidence(K), incidence(K, 2)
    operators = [coo(matrix) for matrix in (adjacency(C01), adjacency(C12), adjacency(C12.T), C01, C12)]
    return peer, lambda h: by_rank(peer(h[0], h[1], h[2], *operators))
