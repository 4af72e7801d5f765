"""Hypergraph layers. Each takes a `Dense`, the features and the `Weights`, and returns the ranks that it writes."""

from math import log

import torch
from torch import relu, sigmoid

from tests.catalogue.dense.notation import D, dot, gat, join, lrelu, mix, pairs, power, reduce, rn, sm


def hypersage(K, h, w, p=1, maximum=False, sigma=relu):
    def pm(P, X):
        if maximum or p == 1:
            return reduce(P, X, "max" if maximum else "mean")
        return power(rn(P) @ X.clamp(min=1e-7) ** p, 1 / p)

    M = h[0] + pm(K.U(1), pm(K.U(1).T, h[0]))
    return {0: sigma(M / M.norm(dim=1, keepdim=True) @ w.W())}


def hyperconv(K, h, w, sigma=relu):
    B = K.U(1)
    return {0: sigma(rn(B @ D(K.weights)) @ rn(B.T) @ h[0] @ w.W() + w.b())}


def hyperatten(K, h, w, heads=1, hyperedge_features=False, sigma=relu):
    B, W = K.U(1), w.W()
    Z = h[0] @ W
    T = gat(B, Z, h[1] @ W if hyperedge_features else rn(B.T) @ Z, w.a(), w.a(), heads)
    return {0: sigma(mix(D(B @ K.weights, -1) @ T @ D(K.weights) @ D(B.sum(0), -1) @ T.mT, Z) + w.b())}


def alldeepsets(K, h, w, aggr="sum"):
    def f(P, X):
        inner, outer = w.MLP(), w.MLP()
        return relu(outer(reduce(P, relu(inner(X)), aggr)))

    E = f(K.U(1).T, h[0])
    return {1: E, 0: f(K.U(1), E)}


def allsettransformer(K, h, w, heads=4):
    def f(P, X):
        q, Wk, Wv, last, first = w.a(), w.W(), w.W(), w.LN(), w.LN()
        Y = first(q + mix(sm(P, lrelu(dot(q, X @ Wk, heads))), X @ Wv))
        return relu(last(Y + relu(w.MLP()(Y))))

    E = f(K.U(1).T, h[0])
    return {1: E, 0: f(K.U(1), E)}


def hypergat(K, h, w, heads=1, sigma=relu):
    B, Z = K.U(1), h[0] @ w.W()
    E = sigma(mix(sm(B.T, lrelu(dot(w.a(), Z, heads))), Z))
    Y = E @ w.W()
    return {1: E, 0: sigma(mix(gat(B, Z, Y, w.a(), w.a(), heads), Y))}


def hnhn(K, h, w, alpha=-1.5, beta=-0.5, sigma=relu):
    B = K.U(1)
    E = sigma(rn(B.T @ D(B.sum(1), beta)) @ h[0] @ w.W() + w.b())
    return {1: E, 0: sigma(rn(B @ D(B.sum(0), alpha)) @ E @ w.W() + w.b())}


def hmpnn(K, h, w, aggr="sum"):
    G = reduce(K.U(1).T, sigmoid(w.Lin(2)(h[0])), aggr)
    N = sigmoid(w.Lin(1)(h[1], G))
    return {0: sigmoid(w.BN()(h[0]) + reduce(K.U(1), N, aggr)), 1: sigmoid(w.BN()(h[1]) + G)}


def _N(B):
    return D(B.sum(1), -0.5) @ B @ D(rn(B.T) @ B.sum(1), -0.5)


def unigcn(K, h, w, edge_aggr="mean", norm=True):
    B = K.U(1)
    return {0: (_N(B) if norm else B) @ reduce(B.T, h[0] @ w.W(), edge_aggr)}


def unigat(K, h, w, edge_aggr="mean", heads=1):
    Z = h[0] @ w.W()
    Y = reduce(K.U(1).T, Z, edge_aggr)
    return {0: mix(gat(K.U(1), Z, Y, w.a(), w.a(), heads), Y)}


def unigin(K, h, w, edge_aggr="mean"):
    return {0: w.Lin()((1 + w.of("epsilon")) * h[0] + K.U(1) @ reduce(K.U(1).T, h[0], edge_aggr))}


def unisage(K, h, w, edge_aggr="mean", aggr="sum"):
    Z = w.Lin()(h[0])
    return {0: Z + reduce(K.U(1), reduce(K.U(1).T, Z, edge_aggr), aggr)}


def unigcnii(K, h, w, alpha=0.1, lam=0.5, edge_aggr="mean", layer=1):
    B, beta = K.U(1), log(1 + lam / layer)
    Y = (1 - alpha) * _N(B) @ reduce(B.T, h[0], edge_aggr) + alpha * h.get(("initial", 0), h[0])
    return {0: (1 - beta) * Y + beta * Y @ w.W()}


def dhgnn(K, h, w, k=5, clusters=0, sigma=relu):
    assert clusters <= 1, "only one cluster, of all the nodes, does not depend on the random start"
    directions = h[0].detach() / h[0].detach().norm(dim=1, keepdim=True)
    nearest = (directions @ directions.T).argsort(dim=0, descending=True)[: k + 1]
    B = join(K.U(1), K.I(0).scatter(0, nearest, 1), torch.ones(K.n(0), clusters))
    E = sigma(rn(B.T) @ h[0] @ w.W())
    T = sm(B, w.MLP()(E).T)
    return {0: w.MLP()(T @ E)}


def _pe(k, rows):
    angles = torch.as_tensor(k).double().expand(rows)[:, None] / 10_000 ** (torch.arange(16).double() / 16)
    return join(angles.sin(), angles.cos())


def _R(w):
    LN, MLP = w.LN(), w.MLP()
    return lambda X, k=None: X + (MLP(LN(X)) if k is None else MLP(LN(X), _pe(k, len(X))))


def _half(R, P, X, average):
    everywhere = average(torch.ones_like(P), X)
    return R(everywhere, 0) + R(average(P, X), 1)


def _up(w, P, H, average):
    R1, R2, R3, k = _R(w), _R(w), _R(w), P.sum(0)
    return R3(_half(R2, P.T, R1(H), average), k) + w.MLP()(_pe(k, len(k)))


def _down(w, P, E, average):
    R4, R5, R6 = _R(w), _R(w), _R(w)
    return R6(_half(R5, P, R4(E, P.sum(0)), average)) + w.b()


def ehnn_mlp(K, h, w, sigma=relu):
    def mean(pattern, X):
        return rn(pattern) @ X

    P = join(K.I(0), K.U(1))
    return {0: _down(w, P, sigma(_up(w, P, h[0], mean)), mean)}


def ehnn_transformer(K, h, w, heads=4):
    def attention():
        global_keys, Wv, local_keys = w.W(), w.W(), w.W()
        keys, root = iter([global_keys, local_keys]), (len(Wv) / heads) ** 0.5
        return lambda pattern, X: mix(sm(pattern, dot(w.a(), X @ next(keys), heads) / root), X @ Wv)

    P, H = join(K.I(0), K.U(1)), h[0]
    up = _up(w, P, w.LN()(H), attention()) + torch.cat([H, H.new_zeros(K.n(1), H.shape[1])])
    E = _R(w)(up)
    down = _down(w, P, w.LN()(E), attention()) + E[: len(H)]
    return {0: _R(w)(down)}


def hhnn(K, h, w, types=1, sigma=relu):
    B, Z = K.U(1), w.Lin()(h[0])
    E = sm(B.T, lrelu(w.of("W")[K.types[1]] @ Z.T)) @ Z
    return {0: sigma(sm(B, lrelu(w.of("W")[K.types[0]] @ E.T)) @ E)}


def hgtn(K, h, w, types=1, channels=2, sigma=relu):
    B, W, b = K.U(1), w.W(), w.b()
    if types == 1:  # every channel would be the same, so the layer has one
        return {0: sigma(rn(B) @ rn(B.T) @ h[0] @ W + b)}
    omegas = [w.of("theta").softmax(0)[K.types[1]].diag() for _ in range(channels)]
    return {0: join(*(sigma(rn(B @ omega) @ rn(B.T) @ h[0] @ W + b) for omega in omegas))}


def share(K, h, w):
    B, keys = K.U(1), h[0] @ w.W()
    root = keys.shape[1] ** 0.5
    E = sm(B.T, keys @ w.a() / root) @ h[0] @ w.W()
    return {1: E, 0: sm(B, keys @ (E @ w.W()).T / root) @ E}


def hgcrnn_m(K, h, w):
    E = rn(K.U(1).T) @ h[0] @ w.W()
    return {0: w.Lin()(h[0], rn(K.U(1)) @ E @ w.W())}


def hgcrnn_a(K, h, w, heads=1):
    E = rn(K.U(1).T) @ h[0] @ w.W()
    return {0: w.Lin()(h[0], mix(gat(K.U(1), h[0], E, w.a(), w.a(), heads), E @ w.W()))}


def edhnn(K, h, w, alpha=0.5, aggr="sum", sigma=relu, layer=1):
    E = reduce(K.U(1).T, w.MLP(2)(h[0]), aggr)
    into, x, z, _ = pairs(K.U(1))
    M = reduce(into, w.MLP(1)(h[0][x], E[z]), aggr)
    return {0: sigma(w.MLP(3)((1 - alpha) * M + alpha * h.get(("initial", 0), h[0])))}
