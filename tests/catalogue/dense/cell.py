"""Layers on cell complexes."""

from math import ceil

import torch
from torch import relu, tanh

from tests.catalogue.dense.notation import gat, join, mix, sn, triples
from tests.catalogue.dense.simplicial import beside, powers, total


def cwn(K, h, w, top=2, learn_epsilon=False, variance_floor=1e-5, lower=False, sigma=relu):
    def new_f():
        Lin, BN = w.Lin(), w.BN(floor=variance_floor)
        return lambda *X: sigma(BN(Lin(*X)))

    def branch(H, received):
        outer, inner = new_f(), new_f()
        return outer(inner((1 + (w.of("epsilon") if learn_epsilon else 0)) * H + received))

    def update(r):
        f = new_f()
        into, _, y, z = triples(K.U(r + 1))
        U = branch(h[r], into @ sigma(w.Lin()(h[r][y], h[r + 1][z])) if r < top else 0)
        V = branch(h[r], K.U(r).T @ h[r - 1] if r > 0 else 0)
        if not lower or r == 0:
            return f(U, V)
        into, _, y, z = triples(K.U(r).T)
        return f(U, V, branch(h[r], into @ sigma(w.Lin()(h[r][y], h[r - 1][z]))))

    return {r: update(r) for r in range(top + 1)}


def can(K, h, w, heads=1, from_nodes=False, keep=1, sigma=relu, layer=1):
    """Pooling computes on the edges that are left, and writes 0 on the others."""
    H = join(h[1], sigma(K.U(1).T @ h[0] @ w.W())) if from_nodes and layer == 1 else h[1]
    left = h["kept", 1][:, 0].nonzero()[:, 0] if ("kept", 1) in h else torch.arange(len(H))
    H, a = H[left], w.a() if keep < 1 else None

    def side(A):
        Z = H @ w.W()
        return mix(gat((A + K.I(1))[left][:, left], Z, Z, w.a(), w.a(), heads), Z)

    H = sigma(side(K.Ad(1)) + side(K.Au(1)) + (1 + 1e-6) * H @ w.W())
    if keep == 1:
        return {1: H}
    s = tanh(H @ a)
    best = s.argsort(descending=True)[: ceil(keep * len(H))]
    back = K.I(1)[:, left[best]]
    return {1: back @ (s[:, None] * H)[best], ("kept", 1): back.sum(1, keepdim=True)}


def ccxn_amps(K, h, w, top=2, sigma=relu):
    return {r: sigma(total(w, sn(K.Au(r)) @ h[r], h[r])) for r in range(top)}


def ccxn_cmps(K, h, w, top=2, sigma=relu):
    return {r: sigma(total(w, sn(K.Ad(r)) @ h[r], h[r])) for r in range(1, top + 1)}


def ccxn_hcmps(K, h, w, top=2, sigma=relu):
    return {r: sigma(total(w, *beside(h, r, top, K.U), h[r])) for r in range(top + 1)}


def cellcnn_poly(K, h, w, rank=1, order=2, scale=True, sigma=tanh):
    return {rank: sigma(sum(w.of("w") * X for X in powers(K.L(rank, scale), h[rank], order, first=0)) @ w.W())}


def cellcnn_updown(K, h, w, scale=True, sigma=tanh):
    return {1: sigma(total(w, K.Ld(1, scale) @ h[1], K.Lu(1, scale) @ h[1], h[1]))}


def cellcnn_cross(K, h, w, top=2, scale=True, sigma=tanh):
    def update(r):
        laplacians = [K.Ld(r, scale)] * (r > 0) + [K.Lu(r, scale)] * (r < top)
        return sigma(total(w, *(L @ h[r] for L in laplacians), *beside(h, r, top, K.B), h[r]))

    return {r: update(r) for r in range(top + 1)}


def cccn(K, h, w, sigma=relu):
    return {1: sigma(w.Lin()(h[1]) + total(w, sn(K.Ld(1).abs()) @ h[1], sn(K.Lu(1).abs()) @ h[1]))}
