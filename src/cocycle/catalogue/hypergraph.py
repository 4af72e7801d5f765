"""Hypergraph networks. B is the 0/1 matrix of nodes by hyperedges; most layers go up it and back."""

from functools import partial
from math import log

from cocycle.catalogue.custom import nearest_hyperedges
from cocycle.catalogue.ehnn import ehnn_mlp, ehnn_transformer
from cocycle.catalogue.survey import AGGREGATIONS, Aggr, entry
from cocycle.errors import require
from cocycle.scheme import (
    MLP,
    Affine,
    BatchNorm,
    Bias,
    C,
    Concat,
    Dot,
    Expression,
    Function,
    LayerNorm,
    Linear,
    Matrix,
    Max,
    Mean,
    Mixture,
    Named,
    PowerMean,
    Query,
    Route,
    Scalar,
    Scheme,
    Softmax,
    Stage,
    Weight,
    degree,
    diag,
    dropped,
    gat,
    lrelu,
    m,
    relu,
    rn,
    sigmoid,
    unit,
    x,
    y,
)
from cocycle.topology import Domain

B = C(0, 1, name="B")
dv, de = degree(B, "dv"), degree(B.T, "de")


def hypersage(p: float = 1.0, maximum: bool = False, sigma: Function = relu) -> Scheme:
    """Power means up and down; ``maximum`` is p = ∞. The default p = 1 is ours."""
    mean = Max() if maximum else Mean() if p == 1 else PowerMean(p)
    E = Stage(Route(B.T, y, mean))
    return Scheme(Stage(Route(B, y[E], mean), update=sigma(Linear(unit(x + m)))))


def hyperconv(sigma: Function = relu) -> Scheme:
    """Hyperedge weights count in the product as well as in the degrees."""
    E = Stage(Route(rn(B.T), Linear(y)))
    return Scheme(Stage(Route(rn(B @ diag(x.weight, 1)), y[E]), update=sigma(Bias()(m))))


def hyperatten(heads: int = 1, hyperedge_features: bool = False, sigma: Function = relu) -> Scheme:
    """One attention matrix serves both ways. Without features of its own, a hyperedge has its nodes' mean (ours)."""
    W, weights = Weight(), diag(x.weight, 1)
    T = gat(B, W(x), W(y) if hyperedge_features else y[Stage(Route(rn(B.T), W(y)))], heads)
    E = Stage(Route(de**-1 @ T.T, W(y)))
    return Scheme(Stage(Route(degree(B @ weights) ** -1 @ T @ weights, y[E]), update=sigma(Bias()(m))))


def alldeepsets(aggr: Aggr = "sum") -> Scheme:
    """A deep set from nodes to hyperedges, and then another back."""

    def deep_set(P: Matrix, members: Expression) -> Stage:
        return Stage(Route(P, relu(MLP(members)), AGGREGATIONS[aggr]()), update=relu(MLP(m)))

    E = deep_set(B.T, y)
    return Scheme(E, deep_set(B, y[E]))


def allsettransformer(heads: int = 4) -> Scheme:
    """Pooling by attention, up and then down. The query is a learned seed, not the receiver."""

    def pooled(P: Matrix, members: Expression) -> Stage:
        seed = Query(heads)
        Y = Stage(Route(Softmax(P, lrelu(seed(Linear(members)))), Linear(members)), update=LayerNorm()(seed.plus(m)))
        return Stage(rank=P.rows, update=relu(LayerNorm()(x[Y] + relu(MLP(x[Y])))))

    E = pooled(B.T, y)
    return Scheme(E, pooled(B, y[E]))


def hypergat(heads: int = 1, sigma: Function = relu) -> Scheme:
    """Hyperedges attend to their nodes, and then nodes to their hyperedges."""
    Z, W = Weight(), Weight()
    E = Stage(Route(Softmax(B.T, lrelu(Query(heads)(Z(y)))), Z(y)), update=sigma(m))
    return Scheme(E, Stage(Route(gat(B, Z(x), W(y[E]), heads), W(y[E])), update=sigma(m)))


def hnhn(alpha: float = -1.5, beta: float = -0.5, sigma: Function = relu) -> Scheme:
    """Means weighted by powers of the senders' degrees."""
    E = Stage(Route(rn(B.T @ dv**beta), Linear(y)), update=sigma(Bias()(m)))
    return Scheme(E, Stage(Route(rn(B @ de**alpha), Linear(y[E])), update=sigma(Bias()(m))))


def hmpnn(aggr: Aggr = "sum", incidence_dropout: float = 0.0) -> Scheme:
    """Message passing through hyperedges that keep a state. Incidences that are kept are scaled up (ours)."""
    P, within = dropped(B, incidence_dropout), AGGREGATIONS[aggr]()
    G = Stage(Route(P.T, sigmoid(Affine(y)), within))
    return Scheme(
        Stage(Route(P, sigmoid(Affine(y, y[G])), within), update=sigmoid(BatchNorm()(x) + m)),
        Stage(rank=1, update=sigmoid(BatchNorm()(x) + x[G])),
    )


def _hyperedges(message: Expression, edge_aggr: Aggr) -> Stage:
    return Stage(Route(B.T, message, AGGREGATIONS[edge_aggr]()))


N = Named("N", dv**-0.5 @ B @ degree(rn(B.T) @ dv) ** -0.5)


def unigcn(edge_aggr: Aggr = "mean", norm: bool = True) -> Scheme:
    """N is B between the inverse roots of a node's degree and of a hyperedge's mean degree."""
    return Scheme(Stage(Route(N if norm else B, y[_hyperedges(Linear(y), edge_aggr)])))


def unigat(edge_aggr: Aggr = "mean", heads: int = 1) -> Scheme:
    """Nodes attend to their hyperedges, and the node's own term stays in the score."""
    W = Weight()
    Y = y[_hyperedges(W(y), edge_aggr)]
    return Scheme(Stage(Route(gat(B, W(x), Y, heads), Y)))


def unigin(edge_aggr: Aggr = "mean") -> Scheme:
    """GIN through hyperedges; ε is learned from 0."""
    return Scheme(Stage(Route(B, y[_hyperedges(y, edge_aggr)]), update=Affine((1 + Scalar()) * x + m)))


def unisage(edge_aggr: Aggr = "mean", aggr: Aggr = "sum") -> Scheme:
    """GraphSAGE through hyperedges."""
    Z = Weight(bias=True)
    return Scheme(Stage(Route(B, y[_hyperedges(Z(y), edge_aggr)], AGGREGATIONS[aggr]()), update=Z(x) + m))


def unigcnii(alpha: float = 0.1, lam: float = 0.5, edge_aggr: Aggr = "mean", layer: int = 1) -> Scheme:
    """Mixes in the first layer's input h⁰, and keeps W nearer the identity the deeper the layer.

    N is B between the inverse roots of a node's degree and of a hyperedge's mean degree.
    """
    require(lam >= 0, "lam", lam, "at least 0")
    beta = log(1 + lam / layer)
    Y = Stage(Route(N, y[_hyperedges(y, edge_aggr)]), update=(1 - alpha) * m + alpha * x.initial)
    return Scheme(Stage(rank=0, update=(1 - beta) * x[Y] + beta * Linear(x[Y])))


def dhgnn(k: int = 5, clusters: int = 0, sigma: Function = relu) -> Scheme:
    """R adds to B a hyperedge of each node's k nearest by cosine, and k-means clusters, rebuilt at each layer.

    Members are averaged (ours): the authors' weights by position are not equivariant. Nor is k-means.
    """
    rebuilt = nearest_hyperedges(k, clusters)
    E = Stage(Route(rn(rebuilt.T), Linear(y)), update=sigma(m))
    return Scheme(Stage(Route(Softmax(rebuilt, MLP(y[E], out=1)), y[E]), update=MLP(m)))


def hhnn(types: int = 1, sigma: Function = relu) -> Scheme:
    """Attention with one vector for each type of receiver."""

    def by_type(P: Matrix, sent: Expression) -> Route:
        return Route(Softmax(P, lrelu(Dot(x.type(types), Linear(sent, out=types)))), sent)

    require(types >= 1, "types", types, "at least 1")
    E = Stage(by_type(B.T, Affine(y)))
    return Scheme(Stage(by_type(B, y[E]), update=sigma(m)))


def hgtn(types: int = 1, channels: int = 2, sigma: Function = relu) -> Scheme:
    """Each channel learns a weight per type of hyperedge (ours). With one type it is hyperconv, in one channel."""
    require(min(types, channels) >= 1, "types and channels", (types, channels), "at least 1")
    mixed = [B @ diag(Mixture()(x.type(types)), 1) for _ in range(channels)] if types > 1 else [B]
    E, b = Stage(Route(rn(B.T), Weight(divided=len(mixed))(y))), Bias()
    each = [Stage(Route(rn(P), y[E]), update=sigma(b(m))) for P in mixed]
    return Scheme(Stage(rank=0, update=Concat().between(*(x[channel] for channel in each))))


def share() -> Scheme:
    """Scaled dot-product attention: a learned query going up, and the node's own coming down."""
    K = Weight()
    E = Stage(Route(Softmax(B.T, Query(scaled=True)(K(y))), Linear(y)))
    return Scheme(E, Stage(Route(Softmax(B, Dot(K(x), Linear(y[E]), scaled=True)), y[E])))


def hgcrnn_m() -> Scheme:
    """The convolution of HGC-RNN, with means. Its recurrence over time lies outside the layer."""
    E = Stage(Route(rn(B.T), Linear(y)))
    return Scheme(Stage(Route(rn(B), Linear(y[E])), update=Affine(x, m)))


def hgcrnn_a(heads: int = 1) -> Scheme:
    """The convolution of HGC-RNN, with attention. The score is ours."""
    E = Stage(Route(rn(B.T), Linear(y)))
    return Scheme(Stage(Route(gat(B, x, y[E], heads), Linear(y[E])), update=Affine(x, m)))


def edhnn(alpha: float = 0.5, aggr: Aggr = "sum", sigma: Function = relu) -> Scheme:
    """Each hyperedge sends each of its nodes a message of its own. All layers of a stack share their weights."""
    within = AGGREGATIONS[aggr]()
    E = Stage(Route(B.T, MLP(y), within))
    return Scheme(Stage(Route(B, MLP(x, y[E]), within), update=sigma(MLP((1 - alpha) * m + alpha * x.initial))))


_entry = partial(entry, Domain.HYPERGRAPH)

ENTRIES = (
    _entry(hypersage, "Arya et al., 2020"),
    _entry(hyperconv, "Bai et al., 2021", singletons=True),
    _entry(hyperatten, "Bai et al., 2021", singletons=True),
    _entry(alldeepsets, "Chien et al., 2022", singletons=True, layer_norm=True, depth=1),
    _entry(allsettransformer, "Chien et al., 2022", singletons=True, depth=1),
    _entry(hypergat, "Ding et al., 2020", singletons=True),
    _entry(hnhn, "Dong et al., 2020", singletons=True),
    _entry(hmpnn, "Heydari and Livi, 2022"),
    _entry(unigcn, "Huang and Yang, 2021", singletons=True, activate=True),
    _entry(unigat, "Huang and Yang, 2021", singletons=True, activate=True),
    _entry(unigin, "Huang and Yang, 2021", activate=True, layer_norm=True),
    _entry(unisage, "Huang and Yang, 2021", activate=True, layer_norm=True),
    _entry(unigcnii, "Huang and Yang, 2021", singletons=True, activate=True),
    _entry(dhgnn, "Jiang et al., 2019", activate=True),
    _entry(ehnn_mlp, "Kim et al., 2022", activate=True, layer_norm=True, depth=1),
    _entry(ehnn_transformer, "Kim et al., 2022", activate=True, layer_norm=True, depth=1),
    _entry(hhnn, "Li (Yongkang) et al., 2022", singletons=True),
    _entry(hgtn, "Li (Mengran) et al., 2022", singletons=True),
    _entry(share, "Wang et al., 2021", singletons=True, activate=True),
    _entry(hgcrnn_m, "Yi and Park, 2020", activate=True),
    _entry(hgcrnn_a, "Yi and Park, 2020", activate=True),
    _entry(edhnn, "Wang et al., 2023", singletons=True, shared=True, layer_norm=True),
)
